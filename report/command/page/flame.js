
const FRAME_HEIGHT = 20, NARROWEST_FRAME = 0.001;
const WEIGHTS = [
  ["bytes", "Bytes requested", showBytes],
  ["bytes_at_peak", "Bytes held at the peak", showBytes],
  ["live_bytes", "Bytes never freed", showBytes],
  ["calls", "Calls", showCount],
  ["driver_ns", "Time in the driver", showTime],
  ["wait_ns", "Time waiting in free", showTime],
];
const chosenWeight = () => WEIGHTS[byId("weight").selectedIndex];
const isStartUp = (label) => /^(_start\+|__libc_start|libc\.so\.6\+|start_thread\+|_*clone3?\+)/.test(label);
let flameRoot, flameFocus;

// [label, style] from the outermost frame in.
function framesOf(site) {
  const frames = [[site.kind, "beneath"]];
  if (site.tag) frames.push([`[${site.tag}]`, "beneath"]);
  if (!site.stack.length) frames.push([site.function, "blamed"]);
  const blamed = site.blamed_frame, last = byId("whole").checked ? 0 : blamed;
  let i = site.stack.length - 1;
  while (i > blamed && isStartUp(site.stack[i])) i--;
  for (; i >= last; i--) frames.push([site.stack[i], i > blamed ? "caller" : i === blamed ? "blamed" : "beneath"]);
  if (site.via && last) frames.push([site.via, "beneath"]);
  return frames;
}

function growFlame() {
  const branch = (label, style, parent) => ({ label, style, parent, value: 0, children: new Map() });
  flameRoot = flameFocus = branch("all", "beneath", null);
  for (const site of report.sites) {
    const value = site[chosenWeight()[0]];
    let node = flameRoot;
    node.value += value;
    for (const [label, style] of value ? framesOf(site) : []) {
      if (!node.children.has(label)) node.children.set(label, branch(label, style, node));
      node = node.children.get(label);
      node.value += value;
      if (style === "blamed") node.style = style;
    }
  }
  drawFlame();
}

function frameOf(node, depth, left, width, words) {
  const label = node.label.toLowerCase();
  const matches = words.some((word) => label.includes(word));
  const frame = element("div", `frame ${node.style}${matches ? " match" : ""}`, node.label);
  Object.assign(frame.style, { top: `${depth * FRAME_HEIGHT}px`, left: `${100 * left}%`, width: `${100 * width}%` });
  addTip(frame, () => `${node.label}\n${chosenWeight()[2](node.value)}, ${showShare(node.value, flameRoot.value)} of all`);
  frame.addEventListener("click", () => { flameFocus = node; drawFlame(); });
  return frame;
}

function drawFlame() {
  const box = byId("flame"), words = searchWords(), above = [];
  byId("tip").hidden = true;
  box.style.height = "";
  box.replaceChildren();
  if (!flameRoot.value) return box.append(element("p", "empty", "Nothing to show for this measure."));
  for (let node = flameFocus.parent; node; node = node.parent) above.unshift(node);
  above.forEach((node, depth) => box.append(frameOf(node, depth, 0, 1, words)));
  const pending = [[flameFocus, above.length, 0]];
  for (let [node, depth, left] of pending) {
    box.append(frameOf(node, depth, left, node.value / flameFocus.value, words));
    for (const child of [...node.children.values()].sort((a, b) => b.value - a.value)) {
      const width = child.value / flameFocus.value;
      if (width >= NARROWEST_FRAME) pending.push([child, depth + 1, left]);
      left += width;
    }
  }
  box.style.height = `${(pending[pending.length - 1][1] + 1) * FRAME_HEIGHT}px`;
}

byId("weight").append(...WEIGHTS.map(([name, title]) => new Option(title, name)));
byId("weight").addEventListener("change", growFlame);
byId("whole").addEventListener("change", growFlame);
byId("search").addEventListener("input", drawFlame);
growFlame();
