package page

import (
	"cmp"
	"fmt"
	"slices"
	"unicode"
	"unicode/utf8"

	"github.com/agenttrace/agenttrace/internal/diagram"
	"github.com/agenttrace/agenttrace/internal/page/layout"
)

// A graph larger than this is too slow to pan and too dense to read, so only its busiest part is drawn.
const (
	maxDrawnNodes = 1500
	maxDrawnEdges = 4000
)

// maxEffort bounds the work of drawing each root on its own, which could be asked for a million times.
// A view counts for its nodes and edges, and a drawing that is new for the steps that it took.
const (
	maxEffort     = 200_000_000
	effortPerItem = 500
)

type drawnNode struct {
	ID     nodeID `json:"id"`
	Calls  int    `json:"calls"`
	Errors int    `json:"errors,omitempty"`

	key string // as edges name it
}

type view struct {
	Nodes       []drawnNode `json:"nodes"`
	Edges       []drawnEdge `json:"edges"`
	Drawing     ref         `json:"drawing"`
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

// view lays out a topology and stores it. Topologies of one shape share a drawing.
func (b *builder) view(g diagram.Graph) ref {
	nodes := make([]drawnNode, len(g.Nodes))
	for i, n := range g.Nodes {
		nodes[i] = drawnNode{b.node(n.Kind, n.Name), n.Calls, n.Errors, n.ID}
	}
	v := view{Nodes: busiest(nodes, maxDrawnNodes, func(n drawnNode) int { return n.Calls }, func(a, b drawnNode) int { return int(a.ID - b.ID) })}
	place := make(map[string]int, len(v.Nodes))
	boxes := make([]layout.Node, len(v.Nodes))
	for i, n := range v.Nodes {
		place[n.key] = i
		boxes[i] = layout.Node{Width: b.Names[n.ID].width, Aligned: b.Names[n.ID].isServer()}
	}

	// A call that is recursion every time is in both of a topology's lists; it is drawn once, as a back-edge.
	back := make(map[diagram.Edge]bool, len(g.Loops))
	for _, e := range g.Loops {
		back[e] = true
	}
	forward := slices.DeleteFunc(g.Edges, func(e diagram.Edge) bool { return back[e] })
	edges := []drawnEdge{}
	for i, list := range [...][]diagram.Edge{forward, g.Loops} {
		for _, e := range list {
			from, hasFrom := place[e.From]
			to, hasTo := place[e.To]
			if hasFrom && hasTo {
				d := drawnEdge{From: from, To: to, Calls: e.Calls, Back: i == 1, Overlay: boxes[from].Aligned || boxes[to].Aligned}
				edges = append(edges, d.labelled(e.Reached, v.Nodes[from].Calls))
			}
		}
	}
	v.Edges = busiest(edges, maxDrawnEdges, func(e drawnEdge) int { return e.Calls }, func(a, b drawnEdge) int { return cmp.Or(a.From-b.From, a.To-b.To) })
	v.HiddenNodes, v.HiddenEdges = len(nodes)-len(v.Nodes), len(forward)+len(g.Loops)-len(v.Edges)
	lines := make([]layout.Edge, len(v.Edges))
	for i, e := range v.Edges {
		lines[i] = layout.Edge{From: e.From, To: e.To, Back: e.Back, LabelWidth: 14 + utf8.RuneCountInString(e.Label)*13/2}
	}

	shape := string(b.marshal([]any{boxes, lines}))
	if v.Drawing = b.drawings[shape]; v.Drawing == 0 {
		drawing := layout.Arrange(boxes, lines)
		v.Drawing = b.add(b.marshal(drawing))
		b.drawings[shape] = v.Drawing
		b.effort += drawing.Steps
	}
	b.effort += effortPerItem * (1 + len(boxes) + len(lines))
	return b.value(v)
}

func (e drawnEdge) labelled(reached, callerRuns int) drawnEdge {
	e.Label = fmt.Sprintf("×%d", e.Calls)
	if e.Back {
		e.Label = "back " + e.Label
	} else if !e.Overlay && reached < callerRuns {
		e.Sometimes = true
		e.Label = fmt.Sprintf("%d of %d runs", reached, callerRuns)
		if e.Calls > reached {
			e.Label += fmt.Sprintf(" · ×%d", e.Calls)
		}
	}
	return e
}

// busiest returns the limit items with the most calls, in the given order, which also settles ties.
func busiest[T any](items []T, limit int, calls func(T) int, order func(a, b T) int) []T {
	if len(items) > limit {
		slices.SortFunc(items, func(a, b T) int { return cmp.Or(calls(b)-calls(a), order(a, b)) })
		items = items[:limit]
	}
	slices.SortStableFunc(items, order)
	return items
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
