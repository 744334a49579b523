package layout

import (
	"cmp"
	"fmt"
	"math"
	"slices"
)

const (
	selfLoopRise = 20
	backOffset   = 13 // back-edges meet a node this far from its middle, clear of the other edges
)

// An extent is a column's left edge and width.
type extent struct{ x, width int }

func (g *grid) draw(edges []Edge) Drawing {
	top, bottom := math.Inf(1), math.Inf(-1)
	for _, column := range g.columns {
		for _, c := range column {
			top, bottom = min(top, c.y-c.above), max(bottom, c.y+c.below)
		}
	}
	if len(g.columns) == 0 {
		return Drawing{}
	}
	extents := g.extents()
	last := extents[len(extents)-1]
	d := Drawing{Width: last.x + last.width, Height: int(math.Ceil(bottom - top))}
	level := func(c *cell) int { return int(math.Round(c.y - top)) }

	for _, c := range g.nodes {
		d.Nodes = append(d.Nodes, Box{extents[c.column].x, level(c) - NodeHeight/2, extents[c.column].width, NodeHeight})
	}
	for i, e := range edges {
		t := g.tracks[i]
		if t.cells == nil {
			d.Edges = append(d.Edges, selfLoop(d.Nodes[e.From], e.LabelWidth))
			continue
		}
		gap := extents[t.cells[1].column]
		label := Box{gap.x + (gap.width-e.LabelWidth)/2, level(t.cells[1]) - LabelHeight/2, e.LabelWidth, LabelHeight}
		if t.cells[0].column == t.cells[2].column {
			d.Edges = append(d.Edges, uTurn(d.Nodes[e.From], d.Nodes[e.To], label, gap.x))
			continue
		}
		var points []point
		for _, c := range t.cells {
			at := extents[c.column]
			points = append(points, point{at.x, level(c)}, point{at.x + at.width, level(c)})
		}
		points = points[1 : len(points)-1] // start and end at the nodes' sides
		if e.Back || t.leftward {
			n := len(t.cells)
			points[0].y += aside(t.cells[1], t.cells[0].right)
			points[len(points)-1].y += aside(t.cells[n-2], t.cells[n-1].left)
		}
		if t.leftward {
			slices.Reverse(points)
		}
		d.Edges = append(d.Edges, Route{curve(points), label})
	}
	return d
}

// extents spaces the columns, leaving more room where edges climb steeply.
func (g *grid) extents() []extent {
	extents := make([]extent, len(g.columns))
	x := 0
	for i, column := range g.columns {
		width, climb := 0, 0.0
		for _, c := range column {
			width = max(width, c.width)
			for _, next := range c.right {
				climb = max(climb, math.Abs(next.y-c.y))
			}
		}
		extents[i] = extent{x, width}
		x += width + 24 + int(min(climb/3, 400))
	}
	return extents
}

type point struct{ x, y int }

// aside says where a back-edge meets its node: on the side of the node's other edges that it comes from.
func aside(from *cell, all []*cell) int {
	if float64(from.row) < meanRow(all) {
		return -backOffset
	}
	return backOffset
}

// curve joins the points with curves that are level at both ends.
func curve(points []point) string {
	path := fmt.Appendf(nil, "M%d %d", points[0].x, points[0].y)
	for i := 1; i < len(points); i++ {
		from, to := points[i-1], points[i]
		switch {
		case from.y != to.y:
			mid := (from.x + to.x) / 2
			path = fmt.Appendf(path, "C%d %d %d %d %d %d", mid, from.y, mid, to.y, to.x, to.y)
		case i+1 == len(points) || points[i+1].y != to.y:
			path = fmt.Appendf(path, "H%d", to.x)
		}
	}
	return string(path)
}

// uTurn joins two nodes of one column by way of a label in the gap that begins at x.
func uTurn(from, to, label Box, x int) Route {
	down := cmp.Compare(to.Y, from.Y)
	mid, y := label.X+label.W/2, label.Y+LabelHeight/2
	out, back := y-3*down, y+3*down
	return Route{curve([]point{
		{from.X + from.W, from.Y + NodeHeight/2 + down*backOffset}, {x, out}, {mid, out},
		{mid, back}, {x, back}, {to.X + to.W, to.Y + NodeHeight/2 - down*backOffset},
	}), label}
}

// selfLoop arches over the left of the node, with the label at its top. The right is for the count of failures.
func selfLoop(n Box, labelWidth int) Route {
	reach := labelWidth/2 + 10
	mid := n.X + 10 + reach
	return Route{
		Path:  fmt.Sprintf("M%d %dv-10q0 -10 -10 -10H%dq-10 0 -10 10v10", mid+reach, n.Y, mid-reach+10),
		Label: Box{mid - labelWidth/2, n.Y - selfLoopRise - LabelHeight/2, labelWidth, LabelHeight},
	}
}
