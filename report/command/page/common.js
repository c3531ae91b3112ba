"use strict";
// The scripts are joined in one scope. Text from the report enters the page only as text nodes.

const byId = (id) => document.getElementById(id);
const data = JSON.parse(byId("data").textContent);
const report = data.report;

function element(tag, className, ...children) {
  const node = document.createElement(tag);
  if (className) node.className = className;
  node.append(...children);
  return node;
}

function scaled(value, step, units) {
  let unit = 0;
  for (; value >= step && unit < units.length - 1; unit++) value /= step;
  return `${value.toFixed(unit && value < 99.95 ? 1 : 0)} ${units[unit]}`;
}

const showBytes = (bytes) => scaled(bytes, 1024, ["B", "KiB", "MiB", "GiB", "TiB", "PiB", "EiB"]);
const showTime = (ns) => ns >= 7.2e12 ? `${(ns / 3.6e12).toFixed(1)} h` : scaled(ns, 1000, ["ns", "\u00b5s", "ms", "s"]);
const showCount = (count) => count.toLocaleString("en-US");
const showShare = (part, whole) => whole ? `${Math.floor(1000 * part / whole) / 10}%` : "\u2013";
const sum = (items, name) => items.reduce((total, item) => total + item[name], 0);
const isCached = (item) => item.kind === "device" || item.kind === "pinned";
const searchWords = () => byId("search").value.toLowerCase().split(/\s+/).filter(Boolean);

function addTip(node, describe) {
  const tip = byId("tip");
  node.addEventListener("mousemove", (event) => {
    tip.textContent = describe(event);
    tip.hidden = false;
    tip.style.left = `${Math.max(0, Math.min(event.clientX + 14, innerWidth - tip.offsetWidth - 20))}px`;
    tip.style.top = `${Math.min(event.clientY + 16, innerHeight - tip.offsetHeight - 4)}px`;
  });
  node.addEventListener("mouseleave", () => { tip.hidden = true; });
}

function placeOf(site) {
  if (site.file) return `${site.file.split("/").pop()}:${site.line}`;
  return site.offset ? `+0x${site.offset.toString(16)}` : "";
}
