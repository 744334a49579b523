package layout

import "slices"

// maxBends bounds the cells spent on leading long edges around nodes. A deep graph could need
// one for every pair of nodes; past the bound, the remaining edges take the direct way.
const maxBends = 50_000

// laneHeight is the room that an edge takes, with or without its label, so that edges side by side stay level.
const laneHeight = LabelHeight + 3

// A cell is a place in a column: a node in an even column, a label in an odd one, or a bend in either.
type cell struct {
	role        role
	column, row int
	width       int
	above       float64 // room taken above y
	below       float64
	y           float64
	left, right []*cell // neighbours in the adjacent columns
}

type role int

const (
	nodeCell role = iota
	labelCell
	bendCell
)

// A track is the cells that an edge passes through, from left to right. A self-edge has none,
// and an edge within one column turns back at its label.
type track struct {
	cells    []*cell
	leftward bool
}

type grid struct {
	columns [][]*cell
	nodes   []*cell
	tracks  []track
	steps   int
}

func newGrid(nodes []Node, edges []Edge) *grid {
	rank := layer(nodes, edges)
	g := &grid{tracks: make([]track, len(edges))}
	for i, n := range nodes {
		g.nodes = append(g.nodes, g.add(nodeCell, 2*rank[i], n.Width, NodeHeight+12))
	}

	// Long edges to one node share their bends, and so merge into one line.
	type bendKey struct {
		end    *cell
		column int
		back   bool
	}
	bends := map[bendKey]*cell{}
	for i, e := range edges {
		start, end := g.nodes[e.From], g.nodes[e.To]
		leftward := end.column < start.column
		if leftward {
			start, end = end, start
		}
		if start == end {
			start.above = NodeHeight/2 + selfLoopRise + LabelHeight
			continue
		}
		last := g.add(labelCell, start.column+1, e.LabelWidth, laneHeight)
		link(start, last)
		cells := []*cell{start, last}
		if start.column == end.column {
			link(end, last)
		} else if len(bends) < maxBends {
			linked := false // whether last already leads on to the end
			for column := last.column + 1; column < end.column; column++ {
				key := bendKey{end, column, e.Back || leftward}
				bend, shared := bends[key]
				if !shared {
					bend = g.add(bendCell, column, 0, laneHeight)
					bends[key] = bend
				}
				if !linked {
					link(last, bend)
				}
				last, linked = bend, shared
				cells = append(cells, bend)
			}
			if !linked {
				link(last, end)
			}
		}
		g.tracks[i] = track{append(cells, end), leftward}
	}
	return g
}

func (g *grid) add(r role, column, width int, height float64) *cell {
	for len(g.columns) <= column {
		g.columns = append(g.columns, nil)
	}
	c := &cell{role: r, column: column, row: len(g.columns[column]), width: width, above: height / 2, below: height / 2}
	g.columns[column] = append(g.columns[column], c)
	return c
}

func link(left, right *cell) {
	left.right = append(left.right, right)
	right.left = append(right.left, left)
}

// layer gives each node a rank. A back-edge reads best if it runs right to left, which takes a rank
// for each step of a loop. Where many agents hand over to one another, that would stretch the
// graph beyond reading, so there the calls alone decide.
func layer(nodes []Node, edges []Edge) []int {
	const mostAdded = 2
	all := ranks(nodes, edges)
	calls := ranks(nodes, slices.DeleteFunc(slices.Clone(edges), func(e Edge) bool { return e.Back }))
	if len(nodes) > 0 && slices.Max(all) > slices.Max(calls)+mostAdded {
		return calls
	}
	return all
}

// direct chooses the edges that run right to left, so that the graph has no cycle,
// and sorts the nodes so that each comes before those to its right.
func direct(n int, edges []Edge) (leftward []bool, sorted []int) {
	leftward = make([]bool, len(edges))
	out := make([][]int, n)
	for i, e := range edges {
		left := e.From
		if e.Back && e.To < e.From {
			left, leftward[i] = e.To, true
		}
		out[left] = append(out[left], i)
	}
	seen, onPath := make([]bool, n), make([]bool, n)
	var visit func(v int)
	visit = func(v int) {
		seen[v], onPath[v] = true, true
		for _, i := range out[v] {
			switch w := edges[i].From + edges[i].To - v; {
			case onPath[w]:
				leftward[i] = !leftward[i]
			case !seen[w]:
				visit(w)
			}
		}
		onPath[v] = false
		sorted = append(sorted, v)
	}
	for v := range n {
		if !seen[v] {
			visit(v)
		}
	}
	slices.Reverse(sorted)
	return leftward, sorted
}

// ranks puts each node one step right of the rightmost node that leads to it.
func ranks(nodes []Node, edges []Edge) []int {
	leftward, sorted := direct(len(nodes), edges)
	next := make([][]int, len(nodes))
	for i, e := range edges {
		if leftward[i] {
			e.From, e.To = e.To, e.From
		}
		if e.From != e.To {
			next[e.From] = append(next[e.From], e.To)
		}
	}
	rank := make([]int, len(nodes))
	reached := make([]bool, len(nodes))
	push := func() {
		for _, v := range sorted {
			for _, w := range next[v] {
				rank[w], reached[w] = max(rank[w], rank[v]+1), true
			}
		}
	}
	push()
	aligned := 0
	for v, n := range nodes {
		if n.Aligned {
			aligned = max(aligned, rank[v])
		}
	}
	for v, n := range nodes {
		if n.Aligned && !reached[v] {
			rank[v] = aligned
		}
	}
	push()
	return rank
}
