// The page's state, the filter bar, and live updates.

let trace, scope;
let selection = {}; // a run, a node, an edge, or nothing
const live = Boolean($("data").dataset.version);
const filter = noFilter();
const mostChoices = 1000; // in a menu; any other root can be chosen from its runs, any other label typed

function select(chosen) {
  // A panel drawn before a live update holds the nodes of the trace before.
  selection = chosen.node ? { node: trace.nodes.includes(chosen.node) ? chosen.node : trace.nodes.find((node) => node.key === chosen.node.key) } : chosen;
  if (selection.run) scrollToRun(selection.run);
  panTo(selection.run ? scope.nodeOf(selection.run) : selection.node);
  lightGraph();
  repaintRows();
  drawDetail();
  $("detail").scrollTop = 0;
}

// openRun selects a run, lifting any filter that hides it.
function openRun(run) {
  if (!run) return;
  if (!timeline.matching[run.index]) refilter(() => Object.assign(filter, noFilter(), { root: scope.has(run) ? filter.root : null }));
  select({ run });
}

function refilter(change) {
  const root = filter.root;
  change();
  if (filter.root !== root) camera.moved = false;
  $("tree").scrollTop = 0;
  refresh(filter.root !== root, 0);
  if (selection.run) scrollToRun(selection.run);
  drawDetail();
}

// refresh applies the filter to all but the side panel, and drops a selection that is no longer in sight.
function refresh(newGraph, replayPosition) {
  scope = new Scope(trace, filter);
  if (newGraph) drawGraph();
  const { run, node, edge } = selection;
  const same = (a, b) => a.node.key === b.node.key;
  selection = {
    run: run && scope.has(run) ? run : undefined,
    node: node && [...graph.nodes.keys()].find(({ key }) => key === node.key),
    edge: edge && graph.edges.find((other) => same(other.from, edge.from) && same(other.to, edge.to) && other.back === edge.back),
  };
  resetReplay(replayPosition);
  shadeGraph();
  lightGraph();
  listRows();
  drawTotals();
  drawFilter();
}

function rootOption(top) {
  const input = preview(trace.text(trace.detail(top).input), 50);
  const text = `${top.failed ? "✕ " : ""}${rootNumber(top)} ${oneLine(trace.nodes[top.node].name, 40)}${top.orphan ? " (orphan)" : ""}${input && ": "}${input}`;
  return html("option", { value: top.index }, text);
}

// drawChoices fills the filter bar with what the trace offers.
function drawChoices() {
  show($("root"), html("option", { value: "" }, `All roots (${number(trace.tops.length)})`), trace.tops.slice(0, mostChoices).map(rootOption));
  const labels = new Set();
  for (const run of trace.runs) {
    if (labels.size >= mostChoices) break;
    if (run.tags || run.meta) for (const text of trace.labels(run)) if (text.length <= 200) labels.add(text);
  }
  show($("labels"), [...labels].slice(0, mostChoices).sort().map((value) => html("option", { value })));
  $("label").hidden = !trace.runs.some((run) => run.tags || run.meta);
  const kinds = kindsOf(trace.nodes);
  if (kinds.join() === [...$("kinds").children].map((chip) => chip.value).join()) return;
  show($("kinds"), kinds.map((kind) => html("button", { class: "chip", value: kind, click: () => refilter(() => filter.kinds.delete(kind) || filter.kinds.add(kind)) },
    glyph(kind), kind)));
}

function drawFilter() {
  const root = scope.root?.index ?? "";
  if (!$("root").querySelector(`[value="${root}"]`)) $("root").append(rootOption(scope.root));
  $("root").value = root;
  if ($("name").value !== filter.name) $("name").value = filter.name;
  for (const chip of $("kinds").children) chip.setAttribute("aria-pressed", filter.kinds.has(chip.value));
  $("failed").setAttribute("aria-pressed", filter.failed);
  const applied = (text, remove) => html("button", { class: "chip", "aria-pressed": true, title: "Remove this filter", click: () => refilter(remove) }, label(text, 60), "×");
  show($("applied"), [...filter.labels].map((text) => applied(text, () => filter.labels.delete(text))),
    filter.uncosted && applied("cost unknown", () => (filter.uncosted = false)));
  $("clear").hidden = !(scope.root || filter.name || filter.kinds.size || filter.labels.size || filter.failed || filter.uncosted);
}

// load shows a trace, keeping the reader's place from the one before.
function load(data) {
  const before = selection.run, id = before && trace.text(before.id);
  const tree = $("tree"), following = tree.scrollTop > 0 && tree.scrollTop + tree.clientHeight >= tree.scrollHeight - 2;
  trace = new Trace(data);
  if (before) selection = { run: trace.runWithID(id) };
  const title = oneLine(trace.text(trace.title));
  $("title").textContent = title;
  document.title = title ? `${title} · agenttrace` : "agenttrace";
  const empty = !trace.runs.length;
  $("empty").hidden = !empty;
  document.body.classList.toggle("ready", !empty);
  if (!live && trace.tops.every(({ bounds }) => bounds.to === bounds.from)) Object.assign($("axis"), { value: "order", disabled: true, title: "The clock stood still" });
  drawChoices();
  refresh(true, replay.position);
  drawNotices();
  if (following) tree.scrollTop = tree.scrollHeight;
  // Leave the panel of a finished run alone: someone may be reading it.
  const { run } = selection;
  if (!run || before.open || run.after - run.index !== before.after - before.index) drawDetail();
}

// watch asks the handler for newer data. A large trace is asked for less often, to spare the program that serves it.
async function watch(version) {
  const setStatus = (text, style) => Object.assign($("live"), { hidden: false, className: style }, $("live").textContent !== text && { textContent: text });
  setStatus("● Live", "good");
  for (let rest = 0; ; ) {
    await new Promise((resume) => setTimeout(resume, Math.max(rest, 1000)));
    // An open menu would close if it were filled again.
    if (document.hidden || (CSS.supports("selector(:open)") && $("root").matches(":open"))) continue;
    const began = performance.now(), address = new URL(location.href);
    address.username = address.password = "";
    address.searchParams.set("after", version);
    const response = await fetch(address, { cache: "no-store" }).catch(() => null);
    const latest = response?.ok && response.headers.get("Agenttrace-Version");
    const data = latest && (await response.text().catch(() => null));
    if (data) {
      load(data);
      version = latest;
    }
    if (latest === version) setStatus("● Live", "good");
    else setStatus("⚠ Not updating; trying again", "warn");
    rest = Math.min(5 * (performance.now() - began), 30_000);
  }
}

function startSplitter() {
  const splitter = $("splitter");
  let share = 56;
  const move = (percent) => {
    share = clamp(share + percent, 10, 90);
    splitter.setAttribute("aria-valuenow", Math.round(share));
    $("topology").style.flexBasis = `${share}%`;
  };
  if (trace.runs.length) {
    // Start with the height that the graph needs, within reason.
    const { width, height } = graph.drawing, around = $("topology").clientHeight - $("graph").clientHeight + 32;
    const needed = (100 * (height * clamp($("graph").clientWidth / width, 0.5, 1) + around)) / $("panes").clientHeight;
    move(clamp(needed, live ? 56 : 40, 66) - share);
  }
  splitter.addEventListener("pointerdown", (event) => splitter.setPointerCapture(event.pointerId));
  onDrag(splitter, (_, dy) => move((100 * dy) / $("panes").clientHeight));
  splitter.addEventListener("keydown", (event) => move({ ArrowUp: -5, ArrowDown: 5 }[event.key] ?? 0));
}

function shortcut(event) {
  if (event.target.matches("input:not([type=range]), select") || event.metaKey || (event.ctrlKey && !event.altKey)) return;
  if (event.key === "/") $("name").focus();
  else if (event.key === "]") $("step-on").click();
  else if (event.key === "[") $("step-back").click();
  else if (event.key === "Escape") pauseAt(0);
  else return;
  event.preventDefault();
}

$("root").onchange = ({ target }) => refilter(() => (filter.root = target.value ? trace.text(trace.runs[target.value].id) : null));
$("name").oninput = ({ target }) => {
  refilter(() => (filter.name = target.value));
  if (scope.runs.length) panTo(scope.nodeOf(scope.runs[0]));
};
$("label").onchange = ({ target }) => {
  if (target.value) refilter(() => filter.labels.add(target.value));
  target.value = "";
};
$("failed").onclick = () => refilter(() => (filter.failed = !filter.failed));
$("clear").onclick = () => refilter(() => Object.assign(filter, noFilter()));
$("theme").onclick = () => {
  const style = document.documentElement.style;
  const dark = style.colorScheme ? style.colorScheme === "dark" : matchMedia("(prefers-color-scheme: dark)").matches;
  style.colorScheme = dark ? "light" : "dark";
};
document.addEventListener("keydown", shortcut);

load($("data").textContent);
startGraph();
startTimeline();
startReplay();
startSplitter();
openRun(trace.runs[trace.checks.find((check) => check.runs)?.runs[0]]);
if (live) watch($("data").dataset.version);
$("data").remove();
