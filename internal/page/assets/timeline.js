// The run tree as a waterfall. Only the rows in sight exist as elements.

const rowHeight = 26, deepestIndent = 12;
const tallest = 8_000_000; // pixels; browsers cannot scroll much further, so longer lists scroll faster
const timeline = { rows: [], matching: null, collapsed: new Set(), painted: new Map() };

const isCollapsed = (run) => timeline.collapsed.size > 0 && timeline.collapsed.has(trace.text(run.id));

// listRows lists the runs that pass the filter, under their ancestors.
function listRows() {
  const listed = new Uint8Array(trace.runs.length);
  timeline.matching = new Uint8Array(trace.runs.length);
  for (const run of scope.runs) {
    timeline.matching[run.index] = 1;
    for (let up = run; up && !listed[up.index]; up = up.parent) listed[up.index] = 1;
  }
  timeline.rows = [];
  for (let i = 0; i < trace.runs.length; ) {
    const run = trace.runs[i];
    if (listed[i]) timeline.rows.push(run);
    i = listed[i] && !isCollapsed(run) ? i + 1 : run.after;
  }
  $("extent").style.height = `${Math.min(timeline.rows.length * rowHeight, tallest)}px`;
  repaintRows();
}

// scrollRatio is the distance that the rows move for each pixel scrolled.
function scrollRatio() {
  const height = timeline.rows.length * rowHeight, room = $("tree").clientHeight;
  return height > tallest ? (height - room) / (tallest - room) : 1;
}

function repaintRows() {
  timeline.painted.clear();
  paintRows();
}

function paintRows() {
  const tree = $("tree"), scrolled = tree.scrollTop, offset = scrolled * scrollRatio();
  const first = Math.max(0, Math.floor(offset / rowHeight) - 8);
  const runs = timeline.rows.slice(first, first + Math.ceil(tree.clientHeight / rowHeight) + 17);
  const painted = new Map(runs.map((run) => [run, timeline.painted.get(run) ?? drawRow(run)]));
  timeline.painted = painted;

  // Rows that stay are left in place, which spares the browser their layout.
  const list = $("rows"), kept = new Set(painted.values());
  for (const row of [...list.children]) if (!kept.has(row)) row.remove();
  let at = list.firstChild;
  for (const row of kept) {
    if (row === at) at = at.nextSibling;
    else list.insertBefore(row, at);
  }
  list.style.transform = `translateY(${first * rowHeight - offset + scrolled}px)`;
  if (painted.has(selection.run)) tree.setAttribute("aria-activedescendant", `run-${selection.run.index}`);
  else tree.removeAttribute("aria-activedescendant");
}

// Where the clock stood still, as under testing/synctest, only order can be shown.
const byTime = ({ top }) => $("axis").value === "time" && top.bounds.to > top.bounds.from;

// span returns where a run's bar begins and ends, as shares of its root's length.
function span(run) {
  const { from, to, first, last } = run.top.bounds;
  if (byTime(run)) {
    return [(run.start - from) / (to - from), run.open ? 1 : (run.start + run.duration - from) / (to - from)];
  }
  const steps = last - first + 1;
  return [(run.began - first) / steps, run.open ? 1 : (run.ended - first + 1) / steps];
}

// The round distances between ticks, in nanoseconds: decimal up to seconds, then parts of minutes and hours.
const tickSteps = [
  ...Array.from({ length: 10 }, (_, power) => [1, 2, 5].map((n) => n * 10 ** power)).flat(),
  ...[10, 15, 30, 60, 120, 300, 600, 900, 1800].map((seconds) => seconds * 1e9),
];

// drawScale rules a track at round times, and may label the lines that have room for it.
function drawScale(track, length, labelled) {
  const least = length / 5, hour = 3600e9;
  const step = tickSteps.find((step) => step >= least) ?? Math.ceil(least / hour) * hour;
  track.style.setProperty("--step", `${(100 * step) / length}%`);
  for (let at = 0; labelled && at < 0.87 * length; at += step) track.append(html("span", { class: "tick", "aria-hidden": true }, at ? duration(at) : "0"));
}

// gist says in a few words what happened in a run.
function gist(run) {
  const detail = trace.detail(run);
  if (run.failed) return html("span", { class: "bad" }, "✕ ", label(trace.text(detail.error) || "failed"));
  if (run.orphan) return html("span", { class: "warn" }, "⚠ parent never seen");
  const tokens = detail.usage && `${number(detail.usage.input)} in, ${number(detail.usage.output)} out`;
  if (run.uncosted && !run.open) return [tokens && muted(`${tokens}, `), html("span", { class: "warn" }, "⚠ cost unknown")];
  if (tokens) return muted(tokens, detail.cost !== undefined && `, ${dollars(detail.cost)}`);
  if (detail.documents) return muted(count(detail.documents.length, "document"));
  return muted(html("bdi", {}, preview(trace.text(detail.input))));
}

const elapsed = (run) => (run.open ? (live ? "running" : "not ended") : duration(run.duration));

function drawRow(run) {
  const node = scope.nodeOf(run), branches = run.after > run.index + 1, open = !isCollapsed(run);
  const twisty = html("span", { class: classes({ twisty: true, branches, open }), click: (event) => {
    if (!branches) return;
    event.stopPropagation();
    setCollapsed(run, open);
  } });
  twisty.style.marginLeft = `${Math.min(run.depth, deepestIndent) * 14}px`;
  const [from, to] = span(run);
  const { bounds } = run.top, timed = byTime(run), stream = timed && run.duration && trace.detail(run).stream;
  const title = timed ? `Starts at ${duration(run.start - bounds.from)}${stream ? `; first chunk after ${duration(stream.firstChunk)}` : ""}` : null;
  const bar = html("span", { class: classes({ span: true, streamed: stream, failed: run.failed, open: run.open }) });
  if (stream) bar.style.setProperty("--waited", `${(100 * stream.firstChunk) / run.duration}%`);
  bar.style.left = `min(${from * 100}%, 100% - 3px)`;
  bar.style.width = `${Math.max(to - from, 0) * 100}%`;
  const track = html("span", { class: "track", title }, bar);
  if (timed) drawScale(track, bounds.to - bounds.from, branches && !run.parent);
  return html("div", {
    id: `run-${run.index}`, role: "treeitem", "aria-level": run.depth + 1, "aria-expanded": branches ? open : null, "aria-selected": run === selection.run,
    class: classes({ row: true, [kindClass(node.kind)]: true, top: !run.parent, faded: !timeline.matching[run.index] || run.began > replay.moment?.time }),
    click: () => select({ run }),
  },
  html("span", { class: "what" }, twisty, run.depth > deepestIndent && html("span", { class: "depth", title: "Depth" }, number(run.depth)),
    nodeLabel(node), !run.parent && trace.tops.length > 1 && html("span", { class: "ordinal" }, rootNumber(run)),
    run.blamed && html("span", { class: "blamed" }, "check failed"), html("span", { class: "gist" }, gist(run))),
  html("span", { class: classes({ time: true, warn: run.open }) }, elapsed(run)),
  track);
}

function setCollapsed(run, collapsed) {
  timeline.collapsed[collapsed ? "add" : "delete"](trace.text(run.id));
  listRows();
}

// scrollToRun opens a run's ancestors and brings its row into sight.
function scrollToRun(run) {
  let opened = false;
  for (let up = run.parent; up && timeline.collapsed.size; up = up.parent) opened = timeline.collapsed.delete(trace.text(up.id)) || opened;
  if (opened) listRows();
  const tree = $("tree"), y = timeline.rows.indexOf(run) * rowHeight, ratio = scrollRatio();
  const below = y - tree.scrollTop * ratio, room = tree.clientHeight - rowHeight;
  if (y < 0 || (below >= 0 && below <= room)) return;
  const adjacent = below >= -rowHeight && below <= room + rowHeight;
  tree.scrollTop = (y - (adjacent ? clamp(below, 0, room) : room / 2)) / ratio;
}

function moveInTree(event) {
  const { rows } = timeline, run = selection.run, at = rows.indexOf(run);
  const page = Math.floor($("tree").clientHeight / rowHeight);
  const step = { ArrowDown: 1, ArrowUp: -1, PageDown: page, PageUp: -page, Home: -Infinity, End: Infinity }[event.key];
  if (!rows.length || event.altKey) return;
  if (step !== undefined) select({ run: rows[clamp(at + step, 0, rows.length - 1)] });
  else if (at < 0) return;
  else if (event.key === "ArrowRight") setCollapsed(run, false);
  else if (event.key === "ArrowLeft" && rows[at + 1]?.parent === run) setCollapsed(run, true);
  else if (event.key === "ArrowLeft") select({ run: run.parent ?? run });
  else if (event.key === "Enter") $("detail").focus();
  else return;
  event.preventDefault();
}

function startTimeline() {
  $("tree").addEventListener("scroll", paintRows, { passive: true });
  $("tree").addEventListener("keydown", moveInTree);
  $("axis").onchange = repaintRows;
  new ResizeObserver(paintRows).observe($("timeline"));
}
