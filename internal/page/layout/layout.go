// Package layout arranges a directed graph in columns, left to right, with few crossings.
//
// It follows the layered method of Sugiyama, Tagawa and Toda: direct the edges so that no cycle
// is left, give each node a column, order each column, then choose coordinates. Every edge label
// takes a cell of its own in the gap between two columns, so no label can cover a node or another label.
package layout

// Heights of what is drawn, in pixels.
const (
	NodeHeight  = 42
	LabelHeight = 16
)

// A Node is a box to place. Earlier nodes tend to be placed higher.
type Node struct {
	Width int
	// Aligned nodes that nothing points to join the column of the other aligned nodes.
	Aligned bool
}

// An Edge joins two nodes, given by index. They may be the same.
type Edge struct {
	From, To   int
	LabelWidth int
	// Back says that the edge returns to an earlier step. It is kept apart from the other edges.
	Back bool
}

// A Box is a rectangle, given by its top left corner.
type Box struct {
	X int `json:"x"`
	Y int `json:"y"`
	W int `json:"w"`
	H int `json:"h"`
}

// A Route is the course of an edge.
type Route struct {
	Path  string `json:"path"` // SVG path data, from the edge's source to its target
	Label Box    `json:"label"`
}

// A Drawing has a box for each node and a route for each edge, in the order given.
type Drawing struct {
	Width  int     `json:"width"`
	Height int     `json:"height"`
	Nodes  []Box   `json:"nodes"`
	Edges  []Route `json:"edges"`
	Steps  int     `json:"-"` // roughly how many times a cell was looked at, for callers that ration their work
}

// Arrange draws the graph. The same graph always gives the same drawing.
func Arrange(nodes []Node, edges []Edge) Drawing {
	g := newGrid(nodes, edges)
	g.order()
	g.place()
	d := g.draw(edges)
	d.Steps = g.steps
	return d
}
