
const PAGE_SIZE = 200, STACKS_SHOWN = 5;
const keyOf = (site) => JSON.stringify([site.function, site.file, site.line, site.offset, site.via, site.tag, site.kind]);
const imbalanceOf = (row) => row.bytes_spread.sum ? row.bytes_spread.most * data.files / row.bytes_spread.sum : 0;
const counter = (title, name, show) => ({ title, value: (row) => row[name], show: (row) => row[name] ? show(row[name]) : "\u2013" });

function nameOf(row) {
  const name = element("span", "", element("code", "", row.function), element("span", "where", placeOf(row)));
  if (row.via) name.append(element("span", "where", `via ${row.via}`));
  if (row.tag) name.append(element("span", "chip", row.tag));
  return name;
}

const sizesOf = (row) => [...new Set([row.min_size, row.max_size].map(showBytes))].join(" \u2013 ");
const COLUMNS = [
  { title: "Site", value: (row) => `${row.function} ${placeOf(row)}`, show: nameOf, isText: true },
  { title: "Kind", value: (row) => row.kind, show: (row) => row.kind, isText: true },
  counter("Calls", "calls", showCount),
  { title: "Hit rate", value: (row) => row.hits / (row.calls || 1), show: (row) => showShare(row.hits, isCached(row) ? row.calls : 0) },
  counter("Bytes", "bytes", showBytes),
  { title: "Sizes", value: (row) => row.max_size, show: sizesOf },
  { title: "Peak", value: (row) => row.peak_live_bytes, show: (row) => (row.peak_is_bound ? "\u2264 " : "") + showBytes(row.peak_live_bytes) },
  counter("At peak", "bytes_at_peak", showBytes),
  counter(report.final ? "Never freed" : "Not yet freed", "live_bytes", (bytes) => element("span", "warn", showBytes(bytes))),
  counter("Driver", "driver_ns", showTime),
  counter("Waiting", "wait_ns", showTime),
];
if (data.files > 1) {
  COLUMNS.push({ title: "Max/mean", value: imbalanceOf, show: (row) => `${imbalanceOf(row).toFixed(2)}\u00d7` });
}
const table = { column: COLUMNS[4], isAscending: false, limit: PAGE_SIZE };

function attachStacks() {
  const rows = new Map(data.rows.map((row) => [keyOf(row), Object.assign(row, { sites: [] })]));
  for (const site of report.sites) rows.get(keyOf(site))?.sites.push(site);
}

function matchesSearch(row, words) {
  if (!words.length) return true;
  row.text ??= [row.function, row.file, placeOf(row), row.module, row.via, row.tag, row.kind,
    ...new Set(row.sites.flatMap((site) => site.stack))].join("\n").toLowerCase();
  return words.every((word) => row.text.includes(word));
}

function factsOf(row) {
  const facts = [row.file ? `${row.file}:${row.line}` : row.module], spread = row.bytes_spread;
  if (row.frees) facts.push(`lifetime ${showTime(row.lifetime_ns / row.frees)} on average, ${showTime(row.max_lifetime_ns)} at most`);
  if (row.estimated_saved_ns) facts.push(`${showTime(row.estimated_saved_ns)} saved (estimate)`);
  if (row.failures) facts.push(`${showCount(row.failures)} failed`);
  if (data.files > 1) facts.push(`from ${showBytes(spread.least)} to ${showBytes(spread.most)} (${spread.most_at}) a process`);
  return facts.filter(Boolean).join(" \u00b7 ");
}

function detailOf(row) {
  const cell = element("td", "", element("p", "", factsOf(row)));
  cell.colSpan = COLUMNS.length;
  row.sites.sort((a, b) => b.bytes - a.bytes).slice(0, STACKS_SHOWN).forEach((site, i) => {
    const frames = element("ol");
    site.stack.forEach((label, j) => frames.append(element("li", j === site.blamed_frame ? "here" : "", label)));
    cell.append(element("p", "", `Stack ${i + 1} of ${row.sites.length}: ${showBytes(site.bytes)}, calls: ${showCount(site.calls)}`), frames);
  });
  return element("tr", "detail", cell);
}

function lineOf(row) {
  const line = element("tr", "site", ...COLUMNS.map((column) => element("td", "", column.show(row))));
  const toggle = () => line.nextSibling?.className === "detail" ? line.nextSibling.remove() : line.after(detailOf(row));
  line.tabIndex = 0;
  line.addEventListener("click", toggle);
  line.addEventListener("keydown", (event) => event.key === "Enter" && toggle());
  return line;
}

function drawSites() {
  const words = searchWords(), { value } = table.column, sign = table.isAscending ? 1 : -1;
  const rows = data.rows.filter((row) => matchesSearch(row, words))
    .sort((a, b) => sign * ((value(a) > value(b)) - (value(a) < value(b))));
  byId("sites").tBodies[0].replaceChildren(...rows.slice(0, table.limit).map(lineOf));
  byId("count").textContent = `${showCount(rows.length)} of ${showCount(data.rows.length)}; click one for its stacks`;
  byId("more").hidden = rows.length <= table.limit;
  for (const column of COLUMNS) column.heading.removeAttribute("aria-sort");
  table.column.heading.setAttribute("aria-sort", table.isAscending ? "ascending" : "descending");
}

function headingOf(column) {
  column.heading = element("th", "", element("button", "", column.title));
  column.heading.addEventListener("click", () => {
    table.isAscending = table.column === column ? !table.isAscending : Boolean(column.isText);
    table.column = column;
    drawSites();
  });
  return column.heading;
}

attachStacks();
byId("sites").tHead.append(element("tr", "", ...COLUMNS.map(headingOf)));
byId("search").addEventListener("input", drawSites);
byId("more").addEventListener("click", () => { table.limit += 5 * PAGE_SIZE; drawSites(); });
drawSites();
