// The replay: the starts and ends of the selected runs, one at a time, in the order they were recorded.

const replay = { events: null, total: 0, position: 0, moment: null, timer: 0 };

// resetReplay is called when the selected runs change. Position 0 means that no replay is under way.
function resetReplay(position) {
  replay.events = null;
  replay.total = scope.runs.reduce((total, run) => total + (run.open ? 1 : 2), 0);
  $("scrub").max = replay.total;
  if (!position) pause();
  setPosition(position);
}

function events() {
  replay.events ??= scope.runs
    .flatMap((run) => [{ run, time: run.began }, ...(run.open ? [] : [{ run, time: Math.max(run.began, run.ended ?? 0), ends: true }])])
    .sort((a, b) => a.time - b.time);
  return replay.events;
}

// momentOf returns the nodes reached so far, and the nodes and calls under way, at an event.
function momentOf({ run: current, time }) {
  const moment = { time, reached: new Set(), running: new Set(), calls: new Map() };
  const servers = new Map(trace.nodes.filter((node) => node.kind === "mcp").map((node) => [node.name, node]));
  const call = (from, to) => moment.calls.set(from, (moment.calls.get(from) ?? new Set()).add(to));
  for (const run of scope.all) {
    if (run.began > time) continue;
    const node = scope.nodeOf(run), server = run.server && servers.get(trace.text(run.server));
    moment.reached.add(node).add(server);
    if (!run.open && run.ended <= time && run !== current) continue;
    const caller = run.parent && scope.nodeOf(run.parent);
    moment.running.add(node).add(server);
    call(caller, node);
    if (server) {
      call(caller, server);
      call(server, node);
    }
  }
  return moment;
}

function setPosition(position) {
  $("scrub").value = replay.position = clamp(position, 0, replay.total);
  const event = replay.position ? events()[replay.position - 1] : null;
  replay.moment = event && momentOf(event);
  $("stop").hidden = !event;
  if (!event) show($("event"), replay.total ? count(replay.total, "event") : "No run passes the filters");
  else {
    const verb = !event.ends ? "starts" : event.run.failed ? "fails" : "ends";
    show($("event"), `${number(replay.position)} of ${number(replay.total)}: `, label(scope.nodeOf(event.run).key, 60), ` ${verb}`);
  }
  return event;
}

function stepTo(position) {
  const event = setPosition(position);
  select(event ? { run: event.run } : {});
}

function pause() {
  clearInterval(replay.timer);
  replay.timer = 0;
  $("play").textContent = "Replay";
}

function play() {
  if (replay.timer) return pause();
  stepTo(replay.position < replay.total ? replay.position + 1 : 1);
  replay.timer = setInterval(() => (replay.position < replay.total ? stepTo(replay.position + 1) : pause()), 600);
  $("play").textContent = "Pause";
}

function pauseAt(position) {
  pause();
  stepTo(position);
}

function startReplay() {
  $("play").onclick = play;
  $("step-back").onclick = () => pauseAt(replay.position - 1);
  $("step-on").onclick = () => pauseAt(replay.position + 1);
  $("stop").onclick = () => pauseAt(0);
  $("scrub").oninput = () => pauseAt($("scrub").valueAsNumber);
}
