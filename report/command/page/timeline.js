
const MARGIN = { left: 62, right: 8, top: 22, bottom: 20 };

function shape(tag, attributes, ...children) {
  const node = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
  node.append(...children);
  return node;
}

// A point holds the highest value since the point before it, so the outline is a staircase.
function staircase(times, values, x, y) {
  const steps = times.map((time, i) => `V${y(values[i]).toFixed(1)}H${x(time).toFixed(1)}`);
  return `M${MARGIN.left},${y(0)}${steps.join("")}V${y(0)}Z`;
}

function timeStep(span) {
  const power = 10 ** Math.floor(Math.log10(span / 6));
  return Math.max(1, power * [1, 2, 5, 10].find((factor) => factor * power >= span / 6.01));
}

// With as many decimals as it takes to tell the ticks apart.
function tickLabel(time, step, end) {
  const [unit, name] = [[3.6e12, "h"], [1e9, "s"], [1e6, "ms"], [1, "ns"]].find(([size]) => end >= 2 * size || size === 1);
  return `${(time / unit).toFixed(Math.max(0, -Math.floor(Math.log10(step / unit) + 1e-9)))} ${name}`;
}

function drawAxes(chart, start, end, top, x, y) {
  const step = Math.max(1, 2 ** Math.ceil(Math.log2(top / 3.5))), tick = timeStep(end - start);
  for (let value = 0; value <= top; value += step) {
    chart.append(shape("line", { x1: x(start), x2: x(end), y1: y(value), y2: y(value) }),
      shape("text", { x: x(start) - 6, y: y(value) + 4, "text-anchor": "end" }, showBytes(value)));
  }
  const ticks = Array.from({ length: 7 }, (_, i) => (Math.ceil(start / tick) + i) * tick);
  for (const time of ticks.filter((each) => x(each) <= x(end) - 16)) {
    chart.append(shape("text", { x: x(time), y: y(0) + 15, "text-anchor": "middle" }, tickLabel(time, tick, end)));
  }
}

// Starting CUDA can take most of a short run, so the charts begin at the first allocation.
function usedTimeline() {
  const { time_ns: times, ...amounts } = report.timeline;
  const first = Math.max(0, times.findIndex((_, i) => Object.values(amounts).some((column) => column[i])));
  const columns = Object.entries(report.timeline).map(([name, column]) => [name, column.slice(first)]);
  return { start: times[first - 1] ?? 0, ...Object.fromEntries(columns) };
}

function chartOf(kind, width, height) {
  const { start, time_ns: times, [`${kind}_live`]: live, [`${kind}_held`]: held } = usedTimeline();
  const end = Math.max(start + 1, times[times.length - 1]);
  const top = live.concat(held).reduce((a, b) => Math.max(a, b), 1);
  const x = (time) => MARGIN.left + (width - MARGIN.left - MARGIN.right) * (time - start) / (end - start || 1);
  const y = (bytes) => height - MARGIN.bottom - (height - MARGIN.top - MARGIN.bottom) * bytes / top;
  const chart = shape("svg", { viewBox: `0 0 ${width} ${height}`, role: "img", "aria-label": `${kind} memory over time` });
  drawAxes(chart, start, end, top, x, y);
  chart.append(shape("path", { class: "held", d: staircase(times, held, x, y) }),
    shape("path", { class: "live", d: staircase(times, live, x, y) }),
    shape("text", { class: "name", x: x(start), y: 14 }, kind));
  addTip(chart, (event) => {
    const pointer = event.clientX - chart.getBoundingClientRect().left;
    const found = times.findIndex((time) => x(time) >= pointer), i = found < 0 ? times.length - 1 : found;
    return `${showTime(times[i])}\nlive ${showBytes(live[i])}\nheld ${showBytes(held[i])}`;
  });
  return chart;
}

function drawTimeline() {
  const isUsed = (kind) => ["live", "held"].some((part) => report.timeline[`${kind}_${part}`].some(Boolean));
  const kinds = ["device", "pinned"].filter(isUsed), box = byId("timeline");
  const heights = kinds.length === 1 ? [200] : [130, 100];
  box.replaceChildren(...kinds.map((kind, i) => chartOf(kind, box.clientWidth, heights[i])));
  if (!kinds.length) box.append(element("p", "empty", "No device or pinned memory was recorded."));
}

drawTimeline();
addEventListener("resize", drawTimeline);
