
function drawHeading() {
  const who = report.processes > 1 ? [`${showCount(report.processes)} processes, summed`]
    : [report.rank === null ? "" : `rank ${report.rank}`, `pid ${report.pid}`, report.host];
  const card = report.accounts.find((account) => account.name)?.name;
  const time = showTime(report.elapsed_ns) + (report.final ? "" : " so far");
  const command = report.command.replace(/^\/\S*\//, "");
  byId("command").textContent = command;
  byId("about").textContent = [...who, card, `${report.mode} mode`, time].filter(Boolean).join(" \u00b7 ");
  document.title = `poolshim: ${command}`;
}

function drawCards() {
  const rows = data.rows, cached = rows.filter(isCached);
  const devices = report.accounts.filter((account) => account.kind === "device");
  const observed = report.mode === "observe", saved = sum(rows, "estimated_saved_ns");
  const cards = [
    ["Allocations", showCount(sum(rows, "calls")), `${showBytes(sum(rows, "bytes"))} requested`],
    [observed ? "Hit rate if cached" : "Hit rate", showShare(sum(cached, "hits"), sum(cached, "calls")),
      `${showCount(sum(cached, "calls") - sum(cached, "hits"))} misses`],
    ["Peak device memory", showBytes(sum(devices, "peak_live_bytes")), `${showBytes(sum(devices, "peak_held_bytes"))} held`],
    ["In the driver", showTime(sum(rows, "driver_ns")), `${showTime(sum(rows, "wait_ns"))} waiting in free`],
    [observed ? "Caching would save" : "Time saved", saved ? showTime(saved) : "\u2013",
      saved ? "an estimate, from misses" : "nothing to estimate from"],
    [report.final ? "Never freed" : "Not yet freed", showBytes(sum(rows, "live_bytes")), `blocks: ${showCount(sum(rows, "live_blocks"))}`],
  ];
  const peaks = data.device_peak_spread;
  if (data.files > 1 && peaks.sum) {
    cards.push(["Peak imbalance", `${(peaks.most * data.files / peaks.sum).toFixed(2)}\u00d7`, `${peaks.most_at}: ${showBytes(peaks.most)}`]);
  }
  byId("cards").append(...cards.map(([name, value, note]) =>
    element("div", "card", element("span", "", name), element("b", "", value), element("small", "", note))));
}

function accountCells(account) {
  const backing = account.backing + (account.backing_reason ? ` (${account.backing_reason})` : "");
  return [
    account.device < 0 ? account.kind : `${account.kind} ${account.device}`,
    showCount(account.calls),
    showShare(account.hits, isCached(account) ? account.calls : 0),
    showBytes(account.bytes),
    showBytes(account.peak_live_bytes),
    isCached(account) ? showBytes(account.peak_held_bytes) : "\u2013",
    isCached(account) ? backing : "not cached",
  ];
}

function drawAccounts() {
  const line = (tag, cells) => element("tr", "", ...cells.map((cell) => element(tag, "", cell)));
  byId("accounts").append(line("th", ["Memory", "Calls", "Hit rate", "Requested", "Peak live", "Peak held", "Backing"]));
  for (const account of report.accounts) byId("accounts").append(line("td", accountCells(account)));
}

function drawAdvice() {
  const lines = data.advice.replace(/^Advice:/, "").split("\n").map((line) => line.trim()).filter(Boolean);
  if (!report.accounts.length) lines.push("CUDA ran, but no allocation was intercepted.");
  const check = report.cross_check;
  if (check) {
    lines.push(`CUPTI: the driver saw ${showCount(check.driver_calls)} allocations and the shim made ${showCount(check.shim_calls)}.`);
    for (const site of check.bypasses.slice(0, 10)) {
      lines.push(`${site.function} ${placeOf(site)} went around the shim ${showCount(site.calls)} times.`);
    }
  }
  byId("advice").append(...lines.map((line) => element("li", "", line)));
}

drawHeading();
drawCards();
drawAccounts();
drawAdvice();
