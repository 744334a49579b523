package page

import (
	"cmp"
	"fmt"
	"slices"
	"unicode"
	"unicode/utf8"

	"github.com/agenttrace/agenttrace/internal/page/layout"
)

// A graph larger than this is too slow to pan and too dense to read, so only its busiest part is drawn.
const (
	maxDrawnNodes = 1500
	maxDrawnEdges = 4000
)

// A Node is a node of a topology.
type Node struct {
	ID     NodeID `json:"id"`
	Calls  int    `json:"calls"`
	Errors int    `json:"errors,omitempty"`
}

// An Edge is an edge of a topology.
type Edge struct {
	From, To       NodeID
	Calls, Reached int
	Back           bool
}

type view struct {
	Nodes       []Node      `json:"nodes"`
	Edges       []drawnEdge `json:"edges"`
	Drawing     Ref         `json:"drawing"`
	HiddenNodes int         `json:"hiddenNodes,omitempty"`
	HiddenEdges int         `json:"hiddenEdges,omitempty"`
}

type drawnEdge struct {
	From      int    `json:"from"` // indexes in view.Nodes
	To        int    `json:"to"`
	Calls     int    `json:"calls"`
	Label     string `json:"label"`
	Back      bool   `json:"back,omitempty"`
	Overlay   bool   `json:"overlay,omitempty"` // to or from an MCP server
	Sometimes bool   `json:"sometimes,omitempty"`
}

// AddView lays out a topology and stores it. Topologies of one shape share a drawing.
// It reorders both slices.
func (p *Page) AddView(nodes []Node, edges []Edge) Ref {
	v := view{Nodes: busiest(nodes, maxDrawnNodes, func(n Node) int { return n.Calls }), Edges: []drawnEdge{}}
	slices.SortFunc(v.Nodes, func(a, b Node) int { return cmp.Compare(a.ID, b.ID) })
	index := make(map[NodeID]int, len(v.Nodes))
	boxes := make([]layout.Node, len(v.Nodes))
	for i, n := range v.Nodes {
		index[n.ID] = i
		boxes[i] = layout.Node{Width: p.names[n.ID].width, Aligned: p.names[n.ID].isServer()}
	}

	// A call that is recursion every time is in both of a topology's lists; it is drawn once, as a back-edge.
	back := map[Edge]bool{}
	for _, e := range edges {
		if e.Back {
			e.Back = false
			back[e] = true
		}
	}
	edges = slices.DeleteFunc(edges, func(e Edge) bool { return back[e] })
	for _, e := range edges {
		from, hasFrom := index[e.From]
		to, hasTo := index[e.To]
		if hasFrom && hasTo {
			v.Edges = append(v.Edges, p.describe(e, from, to, v.Nodes[from].Calls))
		}
	}
	v.Edges = busiest(v.Edges, maxDrawnEdges, func(e drawnEdge) int { return e.Calls })
	slices.SortStableFunc(v.Edges, func(a, b drawnEdge) int { return cmp.Or(a.From-b.From, a.To-b.To) })
	v.HiddenNodes, v.HiddenEdges = len(nodes)-len(v.Nodes), len(edges)-len(v.Edges)
	lines := make([]layout.Edge, len(v.Edges))
	for i, e := range v.Edges {
		lines[i] = layout.Edge{From: e.From, To: e.To, Back: e.Back, LabelWidth: 14 + utf8.RuneCountInString(e.Label)*13/2}
	}

	shape := fmt.Sprint(boxes, lines)
	if v.Drawing = p.layouts[shape]; v.Drawing == 0 {
		v.Drawing = p.value(layout.Arrange(boxes, lines))
		p.layouts[shape] = v.Drawing
	}
	return p.value(v)
}

func (p *Page) describe(e Edge, from, to, callerRuns int) drawnEdge {
	d := drawnEdge{From: from, To: to, Calls: e.Calls, Back: e.Back, Label: fmt.Sprintf("×%d", e.Calls)}
	d.Overlay = p.names[e.From].isServer() || p.names[e.To].isServer()
	if e.Back {
		d.Label = "back " + d.Label
	} else if !d.Overlay && e.Reached < callerRuns {
		d.Sometimes = true
		d.Label = fmt.Sprintf("%d of %d runs", e.Reached, callerRuns)
		if e.Calls > e.Reached {
			d.Label += fmt.Sprintf(" · ×%d", e.Calls)
		}
	}
	return d
}

// busiest returns the limit items with the most calls.
func busiest[T any](items []T, limit int, calls func(T) int) []T {
	if len(items) <= limit {
		return items
	}
	slices.SortStableFunc(items, func(a, b T) int { return cmp.Compare(calls(b), calls(a)) })
	return items[:limit]
}

// boxWidth estimates the room that a name needs. The browser, which knows the font, shortens a name that overflows.
func boxWidth(name string) int {
	const padding, narrowest, widest, step = 48, 168, 264, 16
	width := padding
	for _, r := range name {
		switch {
		case width >= widest:
			return widest
		case r >= 0x1100: // East Asian scripts and emoji
			width += 15
		case unicode.IsUpper(r):
			width += 10
		default:
			width += 8
		}
	}
	return min(max((width+step-1)/step*step, narrowest), widest) // in steps, so that more topologies share a drawing
}
