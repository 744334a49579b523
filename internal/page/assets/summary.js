// What describes the selected runs as a whole: totals, notices and the overview.

// spend never lets an unknown cost pass for zero.
function spend({ cost, otherCost, uncosted }) {
  const known = cost + otherCost;
  if (!uncosted) return dollars(known);
  return html("span", { class: "warn" }, known ? `⚠ ${dollars(known)} + unknown` : "⚠ unknown");
}

function totalsOf(runs, always) {
  const sum = addUp(runs), [p50, p95] = latency(runs);
  return [
    ["Runs", number(sum.runs) + (always && runs.length < trace.runs.length ? ` of ${number(trace.runs.length)}` : "")],
    ["Errors", sum.failed ? html("span", { class: "bad" }, `✕ ${number(sum.failed)}`) : "0"],
    ["Tokens", sum.tokensIn + sum.tokensOut ? `${number(sum.tokensIn)} in, ${number(sum.tokensOut)} out` : always && "–"],
    ["Cost", (always || sum.cost + sum.otherCost + sum.uncosted) && spend(sum)],
    ["p50", p50],
    ["p95", p95],
  ];
}

function drawTotals() {
  show($("totals"), [...facts(totalsOf(scope.runs, true)).children]);
}

function drawNotice(style, title, { text, runs = [] }) {
  const message = trace.text(text).trim(), first = message.split("\n", 1)[0];
  const links = runs.slice(0, 5).map((index) => {
    const run = trace.runs[index];
    return html("button", { class: "chip", click: opener(run) }, nodeLabel(trace.nodes[run.node]), muted(rootNumber(run)));
  });
  const summary = [html("strong", {}, title), label(first, 400)];
  const rest = first.length > 400 ? message : message.slice(first.length + 1);
  const more = rest || runs.length > links.length;
  return html("div", { class: `notice ${style}` },
    more ? html("details", {}, html("summary", {}, summary), rest && prose(rest, "json"), runs.length > links.length && runList(runs.map((index) => trace.runs[index]), true))
      : html("p", {}, summary),
    html("span", { class: "chips" }, links));
}

function drawNotices() {
  const uncosted = trace.runs.filter((run) => run.uncosted && !(live && run.open));
  const models = [...new Set(uncosted.map((run) => trace.text(run.model) || trace.nodes[run.node].name))];
  const warning = (title, text, action) => html("div", { class: "notice caution" }, html("p", {}, html("strong", {}, title), text), action);
  show($("notices"),
    paged(trace.checks, (check) => drawNotice("failure", "✕ Check failed", check), 10),
    uncosted.length > 0 && warning("⚠ Cost unknown",
      [`for ${count(uncosted.length, "run")} of `, models.slice(0, 5).flatMap((model, i) => [i && ", ", label(model, 50)]), models.length > 5 && ` and ${number(models.length - 5)} more`, ". The true total may be higher."],
      html("button", { class: "chip", click: () => refilter(() => Object.assign(filter, noFilter(), { uncosted: true })) }, "Show these runs")),
    trace.clipped && warning("⚠ Payloads cut", `${count(trace.clipped, "payload")} did not fit in this page. Trace.WriteJSON keeps everything.`),
    paged(trace.problems, (problem) => drawNotice("caution", "⚠ Problem", problem), 3));
}

function table(headings, rows) {
  const cells = (tag, values) => html("tr", {}, values.map((value) => html(tag, {}, value)));
  const most = 100;
  return [
    html("table", {}, html("thead", {}, cells("th", headings)), html("tbody", {}, rows.slice(0, most).map((row) => cells("td", row())))),
    rows.length > most && html("p", { class: "muted" }, `and ${number(rows.length - most)} more; filter to see them`),
  ];
}

function spendPerModel() {
  const billed = scope.runs.filter((run) => run.tokensIn || run.tokensOut || run.cost || run.otherCost || run.uncosted);
  const models = [...Map.groupBy(billed, (run) => trace.text(run.model) || scope.nodeOf(run).name)].map(([model, runs]) => ({ model, ...addUp(runs) }));
  models.sort((a, b) => b.uncosted - a.uncosted || b.cost + b.otherCost - a.cost - a.otherCost);
  return models.length > 0 && section("Spend per model", null, table(["Model", "Runs", "In", "Out", "Cost"],
    models.map((sum) => () => [label(sum.model), number(sum.runs), ...[sum.tokensIn, sum.tokensOut].map((n) => (n ? number(n) : "–")), spend(sum)])));
}

function latencyPerKind() {
  const kinds = [...Map.groupBy(scope.runs, (run) => scope.nodeOf(run).kind)];
  return kinds.length > 0 && section("Latency per kind", null, table(["Kind", "Runs", "p50", "p95"],
    kinds.map(([kind, runs]) => () => [nodeLabel({ kind, name: kind }), number(runs.length), ...latency(runs)])));
}

function serverList() {
  if (!graph.hasServers) return null;
  const entries = [...graph.nodes.values()];
  const item = (node, calls) => html("button", { class: classes({ item: true, uncalled: !calls }), click: () => select({ node }) },
    nodeLabel(node), html("span", { class: "time" }, calls ? count(calls, "call") : "never called"));
  const offers = Map.groupBy(graph.edges, (edge) => edge.from);
  const local = entries.filter(({ node }) => node.kind === "tool")
    .map(({ node, calls, servers }) => [node, servers.reduce((left, edge) => left - edge.calls, calls)]).filter(([, calls]) => calls > 0);
  return [
    section("MCP servers", null, paged(entries.filter(({ node }) => node.kind === "mcp"), (server) =>
      html("div", { class: "server" }, item(server.node, server.calls), paged(offers.get(server) ?? [], (edge) => item(edge.to.node, edge.calls))))),
    local.length > 0 && section("Local tools", null, paged(local, ([node, calls]) => item(node, calls))),
  ];
}

function overview() {
  const failed = scope.runs.filter((run) => run.failed);
  const where = scope.root ? `root ${rootNumber(scope.root)}` : count(trace.tops.filter((top) => !top.orphan).length, "root");
  return [
    html("div", { class: "panel-head" }, html("div", {}, html("h2", {}, "Overview"),
      html("p", { class: "muted" }, `${count(scope.runs.length, scope.narrowed ? "matching run" : "run")} in ${where}. Select one for its detail.`))),
    failed.length > 0 && section("Failed runs", null, runList(failed, true)),
    serverList(), spendPerModel(), latencyPerKind(),
  ];
}
