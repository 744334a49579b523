// The data that Go wrote (see page.go), and the choice of runs by the filters.

class Trace {
  #data;
  #lineStarts = [0];
  #parsed = new Map();

  constructor(data) {
    this.#data = data;
    for (let at = data.indexOf("\n"); at >= 0; at = data.indexOf("\n", at + 1)) this.#lineStarts.push(at + 1);
    const page = this.#parse(0);
    Object.assign(this, { runs: [], checks: [], problems: [] }, page);
    this.nodes = (page.names ?? []).map(({ kind, name }) => ({ kind, name: this.text(name), key: `${kind}:${this.text(name)}` }));
    this.#linkRuns();
    for (const { runs = [] } of this.checks) for (const index of runs) this.runs[index].blamed = true;
  }

  #parse(ref) {
    return JSON.parse(this.#data.slice(this.#lineStarts[ref], this.#lineStarts[ref + 1]));
  }

  // linkRuns gives each run its parent, the top of its tree, and the index after its last descendant.
  #linkRuns() {
    const path = [];
    this.tops = [];
    this.runs.forEach((run, index) => {
      run.depth ??= 0;
      run.start ??= 0;
      run.duration ??= 0;
      while (path.length > run.depth) path.pop().after = index;
      run.index = index;
      run.parent = path.at(-1);
      path.push(run);
      const top = (run.top = path[0]);
      if (top === run) {
        this.tops.push(run);
        run.bounds = { number: this.tops.length, from: 0, to: 0, first: run.began, last: run.began };
      }
      const bounds = top.bounds;
      bounds.from = Math.min(bounds.from, run.start);
      bounds.to = Math.max(bounds.to, run.start + run.duration);
      bounds.first = Math.min(bounds.first, run.began);
      bounds.last = Math.max(bounds.last, run.began, run.ended ?? 0);
    });
    for (const run of path) run.after = this.runs.length;
  }

  value(ref) {
    if (!ref) return undefined;
    if (!this.#parsed.has(ref)) this.#parsed.set(ref, this.#parse(ref));
    return this.#parsed.get(ref);
  }

  text(ref) { return this.value(ref) ?? ""; }
  detail(run) { return this.value(run.detail) ?? {}; }
  runWithID(id) { return this.runs.find((run) => this.text(run.id) === id); }

  children(run) {
    const children = [];
    for (let i = run.index + 1; i < run.after; i = this.runs[i].after) children.push(this.runs[i]);
    return children;
  }

  // labels returns a run's tags, and its metadata as key=value.
  labels(run) {
    const key = `${run.tags} ${run.meta}`;
    if (!this.#parsed.has(key)) {
      const meta = Object.entries(parseOr(this.text(run.meta), {})).map(([name, value]) => `${name}=${value}`);
      this.#parsed.set(key, [...parseOr(this.text(run.tags), []), ...meta]);
    }
    return this.#parsed.get(key);
  }
}

// parseOr parses a payload, which is not JSON if it is absent or was cut to fit the page.
function parseOr(text, fallback) {
  try {
    return text ? JSON.parse(text) : fallback;
  } catch {
    return fallback;
  }
}

const noFilter = () => ({ root: null, name: "", kinds: new Set(), labels: new Set(), failed: false, uncosted: false });

// hasParts reports whether text holds the parts in order.
function hasParts(text, parts) {
  let at = 0;
  return parts.every((part) => {
    const found = text.indexOf(part, at);
    at = found + part.length;
    return found >= 0;
  });
}

// A Scope is one root or all of them, with the runs there that pass the filter.
class Scope {
  constructor(trace, filter) {
    this.root = filter.root === null ? undefined : trace.tops.find((top) => trace.text(top.id) === filter.root);
    this.all = this.root ? trace.runs.slice(this.root.index, this.root.after) : trace.runs;
    this.view = trace.value(this.root?.view ?? trace.view);
    this.borrowsView = Boolean(this.root && !this.root.view);
    this.nodeOf = this.root?.view ? (run) => trace.nodes[run.rootNode ?? run.node] : (run) => trace.nodes[run.node];

    const parts = filter.name.trim().toLowerCase().split("*");
    const labels = [...filter.labels];
    const nodes = new Set(trace.nodes.filter((node) => (!filter.kinds.size || filter.kinds.has(node.kind)) && hasParts(node.key.toLowerCase(), parts)));
    const servers = new Set([...nodes].filter((node) => node.kind === "mcp").map((node) => node.name));
    this.runs = this.all.filter((run) =>
      (nodes.has(this.nodeOf(run)) || (run.server && servers.has(trace.text(run.server)))) &&
      (!filter.failed || run.failed) && (!filter.uncosted || run.uncosted) &&
      labels.every((wanted) => trace.labels(run).includes(wanted)));
    this.narrowed = this.runs.length < this.all.length;
  }

  has(run) { return !this.root || run.top === this.root; }

  // runsOf returns a node's runs; for a server, the tool calls that went to it.
  runsOf(node) {
    return this.all.filter(node.kind === "mcp" ? (run) => run.server && trace.text(run.server) === node.name : (run) => this.nodeOf(run) === node);
  }
}

// addUp sums what Go says each run adds to the totals.
function addUp(runs) {
  const sum = { runs: runs.length, failed: 0, tokensIn: 0, tokensOut: 0, cost: 0, otherCost: 0, uncosted: 0 };
  for (const run of runs) {
    if (run.failed) sum.failed++;
    if (run.uncosted) sum.uncosted++;
    sum.tokensIn += run.tokensIn ?? 0;
    sum.tokensOut += run.tokensOut ?? 0;
    sum.cost += run.cost ?? 0;
    sum.otherCost += run.otherCost ?? 0;
  }
  return sum;
}

// latency returns p50 and p95 of the runs that ended, by nearest rank.
function latency(runs) {
  const sorted = Float64Array.from(runs.filter((run) => !run.open).map((run) => run.duration)).sort();
  return [50, 95].map((p) => (sorted.length ? duration(sorted[Math.ceil((p * sorted.length) / 100) - 1]) : "–"));
}
