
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
  return `M${x(0)},${y(0)}${steps.join("")}V${y(0)}Z`;
}

function timeStep(end) {
  const power = 10 ** Math.floor(Math.log10(end / 6));
  return Math.max(1, power * [1, 2, 5, 10].find((factor) => factor * power >= end / 6.01));
}

function drawAxes(chart, end, top, x, y) {
  const step = Math.max(1, 2 ** Math.ceil(Math.log2(top / 3.5)));
  for (let value = 0; value <= top; value += step) {
    chart.append(shape("line", { x1: x(0), x2: x(end), y1: y(value), y2: y(value) }),
      shape("text", { x: x(0) - 6, y: y(value) + 4, "text-anchor": "end" }, showBytes(value)));
  }
  for (let time = 0; time <= end * 0.96; time += timeStep(end)) {
    chart.append(shape("text", { x: x(time), y: y(0) + 15, "text-anchor": "middle" }, time ? showTime(time) : "0"));
  }
}

function chartOf(kind, width, height) {
  const { time_ns: times, [`${kind}_live`]: live, [`${kind}_held`]: held } = report.timeline;
  const end = Math.max(1, times[times.length - 1]);
  const top = live.concat(held).reduce((a, b) => Math.max(a, b), 1);
  const x = (time) => MARGIN.left + (width - MARGIN.left - MARGIN.right) * time / end;
  const y = (bytes) => height - MARGIN.bottom - (height - MARGIN.top - MARGIN.bottom) * bytes / top;
  const chart = shape("svg", { viewBox: `0 0 ${width} ${height}`, role: "img", "aria-label": `${kind} memory over time` });
  drawAxes(chart, end, top, x, y);
  chart.append(shape("path", { class: "held", d: staircase(times, held, x, y) }),
    shape("path", { class: "live", d: staircase(times, live, x, y) }),
    shape("text", { class: "name", x: x(0), y: 14 }, kind));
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
