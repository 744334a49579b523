package agenttrace

import (
	"cmp"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/agenttrace/agenttrace/internal/diagram"
	"github.com/agenttrace/agenttrace/internal/list"
)

// A Topology is a trace folded into a graph: who called whom, and how often.
// Secrets in its names are masked.
type Topology struct {
	Nodes []Node // one per kind and name, sorted by ID
	Edges []Edge // parent to child, and the MCP overlay; sorted by From, then To; no self-edges
	// Loops are the back-edges, sorted likewise: recursion, where a node runs
	// under itself, and returns among sibling agents, where A, B, then A again
	// gives B -> A. Roots and runs in a [Parallel] group make no returns.
	Loops []Edge
}

// A Node stands for all runs of one kind and name, or for an MCP server.
type Node struct {
	ID            string // "agent:answer"
	Kind          Kind
	Name          string
	Calls, Errors int
	Duration      time.Duration // the sum over its runs; 0 for a server
	Servers       []string      // the MCP servers that offer or served a tool, sorted
	Usage         Usage         // of an llm or embedding node
	Cost          float64       // the known part, in US dollars
	Uncosted      int           // runs whose cost is unknown
}

// An Edge stands for all direct calls from one node to another.
type Edge struct {
	From, To string // node IDs
	Calls    int
	Reached  int // how many runs of From made this direct call, failed or not
}

// Topology folds the trace into a graph. For one root alone, use [Run.Subtree].
func (tr *Trace) Topology() Topology {
	g := graphers.Get().(*grapher)
	defer g.release()
	g.tr, g.nodeOf = tr, slices.Grow(g.nodeOf, len(tr.runs))[:len(tr.runs)]
	g.addNodes()
	g.addEdges()
	g.overlayRegistry()
	g.addRecursion()
	return g.topology()
}

// A grapher builds a Topology. Until the end, nodes go by their index.
type grapher struct {
	tr           *Trace
	nodeOf       []int32                // by run
	names        list.Numbering[string] // an index of byName
	byName       [][len(kinds)]int32    // for each kind, 1 more than the node
	nodes        []nodeSum
	edges, loops edgeSet
	siblings     []int32 // scratch
}

// Most traces are small, and for those the grapher's memory would be half the cost.
var graphers = sync.Pool{New: func() any { return new(grapher) }}

func (g *grapher) release() {
	if len(g.nodeOf) > 1024 || len(g.nodes) > 64 {
		return
	}
	clear(g.nodes)
	g.names = list.Numbering[string]{}
	g.edges.reset()
	g.loops.reset()
	g.tr, g.nodeOf, g.byName, g.nodes = nil, g.nodeOf[:0], g.byName[:0], g.nodes[:0]
	graphers.Put(g)
}

type nodeSum struct {
	name                    string
	kind                    kindCode
	calls, errors, uncosted int32
	duration                time.Duration
	usage                   Usage
	cost                    money

	onPath      int32 // how many of its runs are above the one being visited
	under, turn int32 // 1 more than the parent it last ran under, and when it first did
	rank        int32 // its place in the Topology
}

func (n *nodeSum) count(r *record) {
	n.calls++
	if r.has(failed) {
		n.errors++
	}
}

func (g *grapher) node(kind kindCode, name string) int32 {
	at := g.nameIndex(name)
	if g.byName[at][kind] == 0 {
		// Names that are masked alike make one node.
		shown, same := cmp.Or(g.tr.redactor.Text(name), unnamed), at
		if shown != name {
			same = g.nameIndex(shown)
		}
		if g.byName[same][kind] == 0 {
			n := list.Extend(&g.nodes)
			n.name, n.kind = shown, kind
			g.byName[same][kind] = int32(len(g.nodes))
		}
		g.byName[at][kind] = g.byName[same][kind]
	}
	return g.byName[at][kind] - 1
}

func (g *grapher) nameIndex(name string) int32 {
	at, isNew := g.names.Number(name)
	if isNew {
		list.Extend(&g.byName)
	}
	return at
}

func (g *grapher) addNodes() {
	for i, r := range g.tr.runs {
		g.nodeOf[i] = g.node(g.tr.links[i].kind, r.name)
		n := &g.nodes[g.nodeOf[i]]
		n.count(r)
		n.duration += r.duration()
		if r.kind.isModel() || r.has(hasCost) {
			s := g.tr.run(i).share()
			n.usage.add(s.usage)
			n.cost.add(s.cost)
			if s.uncosted {
				n.uncosted++
			}
		}
	}
}

type edgeSum struct {
	from, to       int32
	calls, reached int32
	lastCaller     int32
}

// count adds a call by the given run. One run's calls must be counted together.
func (e *edgeSum) count(caller int32) {
	e.calls++
	if e.lastCaller != caller {
		e.reached, e.lastCaller = e.reached+1, caller
	}
}

type edgeSet struct {
	list []edgeSum
	ends list.Numbering[uint64] // an index of list
}

func (s *edgeSet) get(from, to int32) *edgeSum {
	i, isNew := s.ends.Number(uint64(from)<<32 | uint64(to))
	if isNew {
		e := list.Extend(&s.list)
		e.from, e.to, e.lastCaller = from, to, none
	}
	return &s.list[i]
}

func (s *edgeSet) reset() { s.list, s.ends = s.list[:0], list.Numbering[uint64]{} }

func (g *grapher) edge(from, to int32) *edgeSum { return g.edges.get(from, to) }

func (g *grapher) addEdges() {
	links := g.tr.links
	for p := range int32(len(links)) {
		if links[p].parent == none && links[p].served {
			g.overlayCall(p, g.tr.runs[p].rare().server)
		}
		g.siblings = g.siblings[:0]
		for c := links[p].firstChild; c != none; c = links[c].nextSibling {
			if g.nodeOf[c] != g.nodeOf[p] {
				g.edge(g.nodeOf[p], g.nodeOf[c]).count(p)
			}
			if links[c].served {
				g.overlayCall(c, g.tr.runs[c].rare().server)
			}
			if links[c].kind == agentCode && !links[c].grouped {
				g.siblings = append(g.siblings, c)
			}
		}
		if len(g.siblings) > 2 {
			g.addReturns(p)
		}
	}
}

// addReturns finds the back-edges among g.siblings, the agents under one parent.
func (g *grapher) addReturns(parent int32) {
	runs := g.tr.runs
	// Events may arrive in any order, so their own times are the better guide.
	byTime := !slices.ContainsFunc(g.siblings, func(i int32) bool { return runs[i].read().textID == "" })
	if byTime {
		slices.SortStableFunc(g.siblings, func(a, b int32) int { return cmp.Compare(runs[a].start, runs[b].start) })
	}
	follows := func(next, prev *record) bool {
		if byTime && prev.end != next.start {
			return prev.has(ended) && prev.end < next.start
		}
		return prev.has(ended) && (byTime && prev.start < prev.end || prev.endOrder < next.order)
	}
	for turn, i := range g.siblings {
		n := &g.nodes[g.nodeOf[i]]
		if n.under != parent+1 {
			n.under, n.turn = parent+1, int32(turn)
			continue
		}
		if prev := g.siblings[turn-1]; g.nodes[g.nodeOf[prev]].turn > n.turn && follows(runs[i], runs[prev]) {
			g.loops.get(g.nodeOf[prev], g.nodeOf[i]).count(prev)
		}
	}
}

// addRecursion finds the calls to a node that is already running further up.
func (g *grapher) addRecursion() {
	links, path := g.tr.links, g.siblings[:0]
	g.tr.walkAll(func(i, depth int) {
		if links[i].firstChild == none {
			return
		}
		for _, n := range path[depth:] {
			g.nodes[n].onPath--
		}
		from := g.nodeOf[i]
		path = append(path[:depth], from)
		g.nodes[from].onPath++
		for c := links[i].firstChild; c != none; c = links[c].nextSibling {
			// A model run under itself is one call seen twice.
			if to := g.nodeOf[c]; g.nodes[to].onPath > 0 && (to != from || !links[c].kind.isModel()) {
				g.loops.get(from, to).count(int32(i))
			}
		}
	})
}

func (g *grapher) topology() Topology {
	if len(g.nodes) == 0 {
		return Topology{}
	}
	order, size := g.nodeOf[:0], 0
	for i := range g.nodes {
		n := &g.nodes[i]
		order = append(order, int32(i))
		size += len(kinds[n.kind]) + 1 + len(n.name)
	}
	slices.SortFunc(order, func(i, j int32) int {
		a, b := &g.nodes[i], &g.nodes[j]
		if a.kind != b.kind {
			return cmp.Compare(a.kind, b.kind) // the codes are in alphabetical order
		}
		return strings.Compare(a.name, b.name)
	})
	var ids strings.Builder // one allocation for all
	ids.Grow(size)
	t := Topology{Nodes: make([]Node, len(order))}
	for rank, i := range order {
		n, from := &g.nodes[i], ids.Len()
		n.rank = int32(rank)
		ids.WriteString(string(kinds[n.kind]))
		ids.WriteByte(':')
		ids.WriteString(n.name)
		out := &t.Nodes[rank]
		out.ID, out.Kind, out.Name = ids.String()[from:], kinds[n.kind], n.name
		out.Calls, out.Errors, out.Duration = int(n.calls), int(n.errors), n.duration
		out.Usage, out.Cost, out.Uncosted = n.usage, n.cost.usd(), int(n.uncosted)
	}
	t.Edges, t.Loops = g.sorted(g.edges.list, t.Nodes), g.sorted(g.loops.list, t.Nodes)
	g.listServers(t.Nodes)
	return t
}

// listServers needs the edges that sorted has renumbered.
func (g *grapher) listServers(nodes []Node) {
	for _, e := range g.edges.list {
		if from, to := &nodes[e.from], &nodes[e.to]; from.Kind == MCP {
			to.Servers = append(to.Servers, from.Name)
		}
	}
	for i := range nodes {
		if len(nodes[i].Servers) > 1 {
			slices.Sort(nodes[i].Servers)
		}
	}
}

// sorted renumbers the ends of sums by rank, and returns them as edges, by a counting sort on To and then From.
func (g *grapher) sorted(sums []edgeSum, nodes []Node) []Edge {
	if len(sums) == 0 {
		return nil
	}
	size := len(nodes) + 1
	g.siblings = append(g.siblings[:0], make([]int32, 2*size+len(sums))...)
	nextFrom, nextTo, byTo := g.siblings[:size], g.siblings[size:2*size], g.siblings[2*size:]
	for i := range sums {
		e := &sums[i]
		e.from, e.to = g.nodes[e.from].rank, g.nodes[e.to].rank
		nextFrom[e.from+1]++
		nextTo[e.to+1]++
	}
	var froms, tos int32
	for n := range size {
		froms, tos = froms+nextFrom[n], tos+nextTo[n]
		nextFrom[n], nextTo[n] = froms, tos
	}
	for i := range sums {
		byTo[nextTo[sums[i].to]] = int32(i)
		nextTo[sums[i].to]++
	}
	edges := make([]Edge, len(sums))
	for _, i := range byTo {
		e := &sums[i]
		out := &edges[nextFrom[e.from]]
		nextFrom[e.from]++
		out.From, out.To, out.Calls, out.Reached = nodes[e.from].ID, nodes[e.to].ID, int(e.calls), int(e.reached)
	}
	return edges
}

// String returns each node with its counts, and under it the calls it made.
func (t Topology) String() string { return t.diagram().Text() }

// Mermaid returns the topology as a Mermaid flowchart, with a shape and colour
// per kind. Back-edges are dotted.
func (t Topology) Mermaid() string { return t.diagram().Mermaid() }

func (t Topology) diagram() diagram.Graph {
	var g diagram.Graph
	for _, n := range t.Nodes {
		g.Nodes = append(g.Nodes, diagram.Node{ID: n.ID, Kind: string(n.Kind), Name: n.Name, Calls: n.Calls, Errors: n.Errors})
	}
	for _, e := range t.Edges {
		g.Edges = append(g.Edges, diagram.Edge(e))
	}
	for _, e := range t.Loops {
		g.Loops = append(g.Loops, diagram.Edge(e))
	}
	return g
}
