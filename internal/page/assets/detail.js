// The side panel for a run, a node or an edge.

function section(title, action, ...children) {
  return html("section", {}, html("div", { class: "heading" }, html("h3", {}, title), action), children);
}

// facts lays out [name, value] pairs, leaving out those with no value.
function facts(pairs, style = "tiles") {
  return html("dl", { class: `facts ${style}` }, pairs.filter(([, value]) => value).map(([name, value]) => html("div", {}, html("dt", {}, name), html("dd", {}, value))));
}

// paged shows a long list a part at a time.
function paged(items, draw, size = 50) {
  const list = html("div", { class: "list" });
  let shown = 0;
  const more = link(() => {
    const part = items.slice(shown, shown + size).map((item, i) => draw(item, shown + i));
    shown += part.length;
    more.before(...part);
    more.textContent = `Show more (${number(items.length - shown)} left)`;
    if (shown === items.length) more.remove();
  });
  list.append(more);
  more.click();
  return list;
}

function panelHead(title, caption) {
  return html("div", { class: "panel-head" },
    html("div", {}, html("h2", {}, title), html("p", { class: "muted" }, caption)),
    html("button", { class: "icon", "aria-label": "Back to the overview", title: "Back to the overview (Esc)", click: () => select({}) },
      svg("svg", { viewBox: "0 0 16 16" }, svg("path", { d: "M4 4l8 8M12 4l-8 8" }))));
}

const longName = (node) => node.name.length > 200 && section("Full name", null, prose(node.name, "prose boxed"));
const rootNumber = (run) => `#${number(run.top.bounds.number)}`;

// opener returns a listener that opens a run, even after a live update has replaced the trace.
function opener(run) {
  const id = trace.text(run.id);
  return () => openRun(trace.runs[run.index] === run ? run : trace.runWithID(id));
}

function runList(runs, named) {
  return paged(runs, (run) => html("button", { class: "item", click: opener(run) },
    named ? nodeLabel(scope.nodeOf(run)) : html("span", { class: "ordinal", title: "Root" }, rootNumber(run)),
    html("span", { class: "gist" }, gist(run)), html("span", { class: "time" }, elapsed(run))), 20);
}

function payloadSection(title, ref) {
  const json = trace.text(ref);
  return json && section(title, copyButton("Copy", json), payload(json));
}

function runPanel(run) {
  const node = scope.nodeOf(run), detail = trace.detail(run), children = trace.children(run), labels = trace.labels(run);
  const status = run.open ? html("span", { class: "warn" }, elapsed(run)) : run.failed ? html("span", { class: "bad" }, "✕ failed") : "✓ succeeded";
  const rootID = trace.text(run.top.id);
  return [
    panelHead(nodeLabel(node), [node.kind, " run · ", status, !run.open && ` in ${duration(run.duration)}`]),
    run.blamed && section("Failed checks", null, paged(trace.checks.filter(({ runs }) => runs?.includes(run.index)),
      ({ text }) => prose(trace.text(text).trim().split("\n", 1)[0], "prose boxed error"), 5)),
    run.failed && section("Error", null, prose(trace.text(detail.error) || "(no message)", "prose boxed error")),
    facts(modelFacts(run, detail)),
    runBody(node.kind, detail),
    labels.length > 0 && section("Tags and metadata", null, html("div", { class: "chips" },
      paged(labels, (text) => html("button", { class: "chip", title: "Filter by this", click: () => refilter(() => filter.labels.add(text)) }, label(text))))),
    children.length > 0 && section(`Called (${number(children.length)})`, spentBelow(run), runList(children, true)),
    longName(node),
    section("Run", !scope.root && trace.tops.length > 1 && html("button", { class: "small", click: () => refilter(() => (filter.root = rootID)) }, `Show only root ${rootNumber(run)}`),
      facts([
        ["Called by", run.parent ? link(opener(run.parent), label(scope.nodeOf(run.parent).key, 60)) : run.orphan && "a run that was never seen"],
        ["Call site", detail.caller && label(trace.text(detail.caller))],
        ["Started", detail.started && new Date(detail.started).toLocaleString(undefined, { dateStyle: "medium", timeStyle: "medium" })],
        ["Order", detail.parallel && "in a parallel group"],
        ["ID", label(trace.text(run.id))],
      ], "lines")),
  ];
}

// spentBelow adds up a run and all under it.
function spentBelow(run) {
  const sum = addUp(trace.runs.slice(run.index, run.after)), tokens = sum.tokensIn + sum.tokensOut;
  return Boolean(tokens || sum.cost || sum.otherCost || sum.uncosted) && muted(tokens && `${count(tokens, "token")}, `, spend(sum), " in all");
}

function modelFacts(run, { usage, cost, stream, retries }) {
  const tokens = (n) => n && number(n);
  const counted = run.tokensIn || run.tokensOut || run.cost || run.otherCost;
  return [
    ["Model", run.model && label(trace.text(run.model))],
    ["MCP server", run.server && label(trace.text(run.server))],
    ["Tokens", usage && `${number(usage.input)} in, ${number(usage.output)} out`],
    ["Cost", run.uncosted ? html("span", { class: "warn" }, usage ? "⚠ unknown: no price" : "⚠ unknown: no usage")
      : cost !== undefined && [dollars(cost), cost > 0 && !counted && muted(" (counted in its children)")]],
    ["Cache read", tokens(usage?.cacheRead)],
    ["Cache write", tokens(usage?.cacheWrite)],
    ["Reasoning", tokens(usage?.reasoning)],
    ["First chunk", stream && duration(stream.firstChunk)],
    ["Chunks", stream && number(stream.chunks)],
    ["Speed", stream?.tokensPerSecond && `${number(Math.round(stream.tokensPerSecond * 10) / 10)} tokens/s`],
    ["Attempts", retries && number(retries + 1)],
  ];
}

function runBody(kind, detail) {
  const [inputTitle, outputTitle] = kind === "tool" ? ["Arguments", "Result"] : kind === "retriever" ? ["Query", "Output"] : ["Input", "Output"];
  const input = () => payloadSection(inputTitle, detail.input), output = () => payloadSection(outputTitle, detail.output);
  const raw = (title, ...parts) => html("details", { class: "raw" }, html("summary", {}, title), parts);
  const copyRequest = detail.request && copyButton("Copy request", trace.text(detail.request));
  if (detail.messages) {
    const asked = detail.messages.filter((message) => !message.reply), replies = detail.messages.filter((message) => message.reply);
    return [
      !asked.length && input(),
      section("Conversation", copyRequest, paged(asked, drawMessage), paged(replies, drawMessage)),
      !replies.length && output(),
      raw("Raw input and output", input(), output()),
    ];
  }
  if (detail.documents) {
    return [input(), section(`Documents (${number(detail.documents.length)})`, null, paged(detail.documents, drawDocument)), raw("Raw output", output())];
  }
  if (detail.omitted) return html("p", { class: "warn" }, "⚠ This run's input and output did not fit in the page.");
  if (!detail.input && !detail.output) return html("p", { class: "muted" }, "No input or output was recorded.");
  return [copyRequest && section("Request", copyRequest), input(), output()];
}

function drawMessage({ role, content, toolCalls = [], answers, finish, reply }) {
  return html("article", { class: classes({ message: true, reply }) },
    html("div", { class: "heading" }, html("h4", {}, label(trace.text(role) || "message", 30)),
      answers && muted("answers ", label(trace.text(answers), 40)), finish && muted("finish reason: ", label(trace.text(finish), 40))),
    content && textOrJSON(trace.text(content), "prose"),
    paged(toolCalls, ({ id, name, args }) => html("div", { class: "tool-call" },
      html("div", { class: "heading" }, html("strong", {}, nodeLabel({ kind: "tool", name: trace.text(name) })), muted(label(trace.text(id), 40))),
      args && payload(trace.text(args)))));
}

function drawDocument({ id, content, score, meta }, i) {
  return html("article", { class: "document" },
    html("div", { class: "heading" }, html("h4", {}, `${i + 1}. `, label(trace.text(id) || "document", 80)),
      score !== undefined && html("span", { class: "score" }, `score ${Number(score.toPrecision(4))}`)),
    prose(trace.text(content)), meta && metadata(trace.text(meta)));
}

// metadata lists a few short entries, and shows more or longer ones as JSON.
function metadata(json) {
  const entries = json.length < 400 && Object.entries(parseOr(json, {}));
  return entries.length ? facts(entries.map(([key, value]) => [label(key, 400), label(value, 400)]), "lines") : payload(json);
}

function edgeList(title, edges, end) {
  return edges.length > 0 && section(title, null, paged(edges, (edge) =>
    html("button", { class: "item", click: () => select({ edge }) }, nodeLabel(edge[end].node), html("span", { class: classes({ time: true, warn: edge.sometimes }) }, edge.label))));
}

function nodePanel(node) {
  const runs = scope.runsOf(node), entry = graph.nodes.get(node);
  return [
    panelHead(nodeLabel(node), entry ? role(entry) : node.kind),
    runs.length ? facts(totalsOf(runs)) : html("p", { class: "muted" }, "Registered, but never called."),
    runs.length > 0 && section("Runs", null, runList(runs, node.kind === "mcp")),
    edgeList("From", graph.edges.filter((edge) => edge.to === entry), "from"),
    edgeList("To", graph.edges.filter((edge) => edge.from === entry), "to"),
    longName(node),
  ];
}

function edgePanel(edge) {
  const from = edge.from.node, to = edge.to.node;
  const title = panelHead([nodeLabel(from), muted(" → "), nodeLabel(to)], edge.label);
  const ends = section("Ends", null, [from, to].map((node) => html("button", { class: "item", click: () => select({ node }) }, nodeLabel(node))));
  if (edge.back) return [title, html("p", {}, "A back-edge: the work returned to a node that had already started, by recursion or in a loop."), ends];
  const callers = scope.runsOf(from), isCaller = new Set(callers);
  const calls = scope.runsOf(to).filter((run) => isCaller.has(from.kind === "mcp" ? run : run.parent));
  const reached = new Set(calls.map((run) => run.parent));
  return [
    title,
    edge.sometimes && section("Runs that did not make this call", null, runList(callers.filter((run) => !reached.has(run)))),
    calls.length > 0 && section("Calls", null, runList(calls)),
    ends,
  ];
}

function drawDetail() {
  const { run, node, edge } = selection, panel = $("detail"), hadFocus = panel.contains(document.activeElement);
  show(panel, run ? runPanel(run) : node ? nodePanel(node) : edge ? edgePanel(edge) : overview());
  panel.classList.toggle("chosen", Boolean(run || node || edge));
  if (hadFocus) panel.focus({ preventScroll: true });
}
