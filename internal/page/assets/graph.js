// The topology, at the coordinates that Go chose.

const camera = { x: 0, y: 0, scale: 1, moved: false };
const graph = { drawing: null, nodes: new Map(), edges: [], hovered: null };
const ruler = document.createElement("canvas").getContext("2d");

// shortened cuts text to a width in pixels.
function shortened(text, width) {
  if (ruler.measureText(text).width <= width) return text;
  const letters = [...text].slice(0, 80);
  while (letters.length && ruler.measureText(letters.join("") + "…").width > width) letters.pop();
  return letters.join("") + "…";
}

const edgeStyle = (edge) => (edge.back ? "back" : edge.overlay ? "overlay" : edge.sometimes ? "sometimes" : "always");

function drawGraph() {
  const view = scope.view, drawing = (graph.drawing = trace.value(view.drawing));
  const focused = [...graph.nodes.values()].find(({ element }) => element === document.activeElement)?.node.key;
  const entries = (view.nodes ?? []).map((counts, i) => ({ ...counts, node: trace.nodes[counts.id], box: drawing.nodes[i], servers: [] }));
  graph.nodes = new Map(entries.map((entry) => [entry.node, entry]));
  graph.edges = view.edges.map((edge, i) => ({ ...edge, from: entries[edge.from], to: entries[edge.to], route: drawing.edges[i] }));
  graph.hasServers = entries.some(({ node }) => node.kind === "mcp");
  graph.hovered = null;
  for (const edge of graph.edges) if (edge.from.node.kind === "mcp") edge.to.servers.push(edge);

  ruler.font = `600 13px ${getComputedStyle(document.body).fontFamily}`;
  show($("scene"), graph.edges.map(drawEdge), graph.edges.map(drawEdgeLabel), entries.map(drawNode));
  entries[0]?.element.setAttribute("tabindex", 0);
  entries.find(({ node }) => node.key === focused)?.element.focus();
  const hidden = view.hiddenNodes || view.hiddenEdges;
  $("graph-note").textContent = `${count(entries.length, "node")}, ${count(graph.edges.length, "edge")}` +
    (hidden ? `: the busiest only. ${count(view.hiddenNodes ?? 0, "more node")} and ${count(view.hiddenEdges ?? 0, "more edge")} are not drawn.` : "") +
    (scope.borrowsView ? " of all roots: the trace is too large to draw each alone." : "");
  $("scene").classList.toggle("tangled", graph.edges.filter((edge) => edge.back).length > 15);
  drawLegend(entries);
  drawMap(entries);
  if (camera.moved) aim(camera.x, camera.y, camera.scale);
  else frameGraph();
}

// role says what a node is, and tells local tools from served ones.
function role({ node, servers, calls }) {
  if (node.kind === "mcp") return "MCP server";
  if (node.kind !== "tool" || !graph.hasServers) return node.kind;
  if (!servers.length) return "local tool";
  return servers.reduce((sum, edge) => sum + edge.calls, 0) < calls ? "MCP + local" : "MCP tool";
}

function drawNode(entry) {
  const { node, box, calls, errors } = entry;
  const caption = `${role(entry)} · ${calls ? count(calls, "call") : "unused"}`;
  const failures = errors && `✕ ${number(errors)} failed`;
  const description = [oneLine(node.name, 500), caption, failures].filter(Boolean).join(", ");
  const badgeWidth = failures && 10 + 6 * failures.length;
  const captionWidth = box.w - 40, nameWidth = box.w - 42, name = shortened(oneLine(node.name), nameWidth);
  entry.element = svg("g", {
    class: classes({ node: true, [kindClass(node.kind)]: true, uncalled: !calls, failed: errors }),
    transform: `translate(${box.x} ${box.y})`, role: "button", tabindex: -1, "aria-label": description, "data-node": head(node.key, 200),
    click: () => select({ node }), keydown: (event) => moveInGraph(event, entry), focus: () => focusNode(entry),
    pointerenter: () => hover(node), pointerleave: () => hover(null),
  },
  svg("title", {}, description),
  svg("rect", { class: "card", width: box.w, height: box.h, rx: 7 }),
  shape(node.kind, { transform: "translate(10 13)" }),
  svg("text", { class: "name", x: 34, y: 18 }, name),
  svg("text", { class: "caption", x: 34, y: 33, textLength: caption.length * 5.5 > captionWidth ? captionWidth : null, lengthAdjust: "spacingAndGlyphs" }, caption),
  failures && svg("g", { class: "badge", transform: `translate(${box.w - badgeWidth - 6} -9)` },
    svg("rect", { width: badgeWidth, height: 14, rx: 7 }), svg("text", { x: badgeWidth / 2, y: 10.5 }, failures)));
  entry.element.style.setProperty("--growth", clamp(nameWidth / ruler.measureText(name).width, 1, 1.4));
  return entry.element;
}

function drawEdge(edge) {
  return (edge.line = svg("path", { class: classes({ edge: true, [edgeStyle(edge)]: true, uncalled: !edge.calls }), d: edge.route.path }));
}

function drawEdgeLabel(edge) {
  const { x, y, w, h } = edge.route.label;
  edge.tag = svg("g", { class: `edge-label ${edgeStyle(edge)}`, click: () => select({ edge }) },
    svg("title", {}, `${oneLine(edge.from.node.key)} → ${oneLine(edge.to.node.key)}`),
    svg("rect", { x, y, width: w, height: h, rx: h / 2 }), svg("text", { x: x + w / 2, y: y + 12 }, edge.label));
  return edge.tag;
}

function drawLegend(entries) {
  const meanings = { always: "in every run", sometimes: "in some runs", back: "back-edge", overlay: "through MCP" };
  const styles = new Set(graph.edges.map(edgeStyle));
  show($("legend"),
    kindsOf(entries.map(({ node }) => node)).map((kind) => html("li", {}, glyph(kind), kind)),
    entries.some(({ calls }) => !calls) && html("li", {}, html("span", { class: "unused" }), "unused"),
    Object.keys(meanings).filter((style) => styles.has(style)).map((style) =>
      html("li", {}, svg("svg", { class: "sample", viewBox: "0 0 30 10" }, svg("path", { class: `edge ${style}`, d: "M0 5H29" })), meanings[style])));
}

// drawMap draws the whole graph in small, for when the pane shows only a part.
function drawMap(entries) {
  const { width, height } = graph.drawing, scale = 130 / Math.max(width, height, 1);
  fill($("map"), { viewBox: `0 0 ${width} ${height}`, width: Math.max(width * scale, 44), height: Math.max(height * scale, 24) }, []);
  show($("map-nodes"), [...Map.groupBy(entries, ({ node }) => node.kind)].map(([kind, alike]) =>
    svg("path", { class: kindClass(kind), d: alike.map(({ box }) => `M${box.x} ${box.y}h${box.w}v${box.h}h${-box.w}z`).join("") })));
}

function followMap(event) {
  if (!(event.buttons & 1)) return;
  const at = new DOMPoint(event.clientX, event.clientY).matrixTransform($("map").getScreenCTM().inverse()), { scale } = camera;
  $("map").setPointerCapture(event.pointerId);
  camera.moved = true;
  aim($("graph").clientWidth / 2 - at.x * scale, $("graph").clientHeight / 2 - at.y * scale, scale);
}

function hover(node) {
  graph.hovered = node;
  lightGraph();
}

// shadeGraph fades the nodes that have no run passing the filter.
function shadeGraph() {
  const matching = new Set(scope.runs.map(scope.nodeOf));
  const servers = new Set(scope.runs.map((run) => trace.text(run.server)));
  for (const [node, entry] of graph.nodes) entry.excluded = (scope.narrowed || scope.borrowsView) && !(node.kind === "mcp" ? servers.has(node.name) : matching.has(node));
}

// lightGraph marks what is selected, filtered out, or running at this point of the replay.
function lightGraph() {
  const chosen = selection.node ?? (selection.run && scope.nodeOf(selection.run));
  const centre = graph.hovered ?? selection.node;
  const moment = replay.moment;
  $("scene").classList.toggle("centred", Boolean(selection.node && !moment));
  for (const [node, entry] of graph.nodes) {
    entry.faded = entry.excluded || Boolean(moment && !moment.reached.has(node));
    entry.element.classList.toggle("faded", entry.faded);
    entry.element.classList.toggle("selected", node === chosen);
    entry.element.classList.toggle("running", Boolean(moment?.running.has(node)));
  }
  const caller = selection.run?.parent && scope.nodeOf(selection.run.parent);
  for (const edge of graph.edges) {
    const from = edge.from.node, to = edge.to.node;
    let lit = edge === selection.edge || (!edge.back && from === caller && to === chosen);
    if (moment) lit = !edge.back && Boolean(moment.calls.get(from)?.has(to));
    else if (centre) lit = from === centre || to === centre;
    for (const element of [edge.line, edge.tag]) {
      element.classList.toggle("lit", lit);
      element.classList.toggle("faded", !lit && (edge.from.faded || edge.to.faded));
    }
  }
}

function aim(x, y, scale) {
  Object.assign(camera, { x, y, scale });
  const width = $("graph").clientWidth / scale, height = $("graph").clientHeight / scale;
  $("scene").setAttribute("transform", `translate(${x} ${y}) scale(${scale})`);
  $("scene").classList.toggle("far", scale < 0.68); // too small to read captions, so names take their room
  fill($("map-window"), { x: -x / scale, y: -y / scale, width, height }, []);
  $("map").classList.toggle("needed", graph.drawing.width > width || graph.drawing.height > height);
}

// frameGraph fits the graph in its pane. Unless whole is set, one too large to read that way is shown from its first node.
function frameGraph(whole) {
  const pane = $("graph").getBoundingClientRect(), { width, height, nodes } = graph.drawing;
  if (!nodes || pane.width < 60 || pane.height < 40) return;
  const fitting = Math.min((pane.width - 40) / width, (pane.height - 16) / height, 1.1);
  const scale = whole || fitting >= 0.5 ? fitting : 0.75;
  const offset = (room, size, wanted) => (size <= room ? (room - size) / 2 : clamp(wanted, room - size - 20, 20));
  aim(offset(pane.width, width * scale, 20 - nodes[0].x * scale), offset(pane.height, height * scale, pane.height / 2 - nodes[0].y * scale), scale);
}

function zoom(factor, x = $("graph").clientWidth / 2, y = $("graph").clientHeight / 2) {
  const scale = clamp(camera.scale * factor, Math.min(camera.scale, 0.02), 3), ratio = scale / camera.scale;
  camera.moved = true;
  aim(x - (x - camera.x) * ratio, y - (y - camera.y) * ratio, scale);
}

// panTo brings a node into sight.
function panTo(node) {
  const box = graph.nodes.get(node)?.box, pane = $("graph").getBoundingClientRect(), { x, y, scale } = camera;
  if (!box) return;
  const along = (offset, at, size, room) => (offset + at * scale >= 0 && offset + (at + size) * scale <= room ? offset : room / 2 - (at + size / 2) * scale);
  aim(along(x, box.x, box.w, pane.width), along(y, box.y, box.h, pane.height), scale);
  camera.moved ||= camera.x !== x || camera.y !== y;
}

// focusNode makes a node the graph's one tab stop.
function focusNode(entry) {
  $("scene").querySelector('[tabindex="0"]')?.setAttribute("tabindex", -1);
  entry.element.setAttribute("tabindex", 0);
  if (entry.element.matches(":focus-visible")) panTo(entry.node);
}

function moveInGraph(event, entry) {
  const direction = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] }[event.key];
  if (event.ctrlKey || event.metaKey || event.altKey) return;
  if (event.key === "Enter" || event.key === " ") select({ node: entry.node });
  else if (event.key === "+" || event.key === "=") zoom(1.25);
  else if (event.key === "-") zoom(0.8);
  else if (!direction) return;
  else {
    let nearest, least = Infinity;
    for (const other of graph.nodes.values()) {
      const dx = other.box.x - entry.box.x, dy = other.box.y - entry.box.y;
      const distance = Math.abs(dx) * 1e6 + Math.abs(dy); // the nearest column first, so that every node can be reached
      if (dx * direction[0] + dy * direction[1] > 0 && distance < least) [nearest, least] = [other, distance];
    }
    nearest?.element.focus({ preventScroll: true });
  }
  event.preventDefault();
}

// onDrag reports the pointer's movement while it is held down. A drag does not end in a click on what is under it.
function onDrag(element, move) {
  let last;
  element.addEventListener("pointerdown", (event) => (last = event));
  element.addEventListener("pointermove", (event) => {
    if (!(event.buttons & 1)) last = null;
    if (last?.pointerId !== event.pointerId) return;
    const dx = event.clientX - last.clientX, dy = event.clientY - last.clientY;
    if (!element.hasPointerCapture(event.pointerId) && Math.hypot(dx, dy) < 3) return;
    element.setPointerCapture(event.pointerId);
    last = event;
    move(dx, dy);
  });
}

function startGraph() {
  onDrag($("graph"), (dx, dy) => {
    camera.moved = true;
    aim(camera.x + dx, camera.y + dy, camera.scale);
  });
  $("graph").addEventListener("wheel", (event) => {
    event.preventDefault();
    const pane = $("graph").getBoundingClientRect();
    zoom(Math.exp(-clamp(event.deltaY * (event.ctrlKey ? 5 : 1), -100, 100) / 400), event.clientX - pane.left, event.clientY - pane.top);
  }, { passive: false });
  $("map").onpointerdown = $("map").onpointermove = followMap;
  $("expand").onclick = () => $("expand").setAttribute("aria-pressed", $("panes").classList.toggle("expanded"));
  $("zoom-in").onclick = () => zoom(1.25);
  $("zoom-out").onclick = () => zoom(0.8);
  $("fit").onclick = () => frameGraph(true);
  new ResizeObserver(() => camera.moved || frameGraph()).observe($("topology"));
}
