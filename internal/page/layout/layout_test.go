package layout

import (
	"fmt"
	"math/rand/v2"
	"reflect"
	"strings"
	"testing"
)

func randomGraph(rng *rand.Rand, nodeCount, edgeCount int) ([]Node, []Edge) {
	nodes := make([]Node, nodeCount)
	for i := range nodes {
		nodes[i] = Node{Width: 160 + rng.IntN(100), Aligned: rng.IntN(8) == 0}
	}
	var edges []Edge
	seen := map[[2]int]bool{}
	for range edgeCount {
		e := Edge{From: rng.IntN(nodeCount), To: rng.IntN(nodeCount), LabelWidth: 20 + rng.IntN(100), Back: rng.IntN(6) == 0}
		if !seen[[2]int{e.From, e.To}] {
			seen[[2]int{e.From, e.To}] = true
			edges = append(edges, e)
		}
	}
	return nodes, edges
}

func TestNothingOverlaps(t *testing.T) {
	for seed := range uint64(200) {
		rng := rand.New(rand.NewPCG(seed, 1))
		nodes, edges := randomGraph(rng, 1+rng.IntN(20), rng.IntN(40))
		d := Arrange(nodes, edges)
		if !reflect.DeepEqual(d, Arrange(nodes, edges)) {
			t.Fatalf("seed %d: two drawings of one graph differ", seed)
		}
		boxes := d.Nodes
		for i, route := range d.Edges {
			boxes = append(boxes, route.Label)
			var x, y int
			if _, err := fmt.Sscanf(route.Path, "M%d %d", &x, &y); err != nil || !overlap(Box{x - 1, y - 1, 2, 2}, d.Nodes[edges[i].From]) {
				t.Fatalf("seed %d: path %q does not start at its source %v", seed, route.Path, d.Nodes[edges[i].From])
			}
		}
		for i, a := range boxes {
			if a.X < 0 || a.Y < 0 || a.X+a.W > d.Width || a.Y+a.H > d.Height {
				t.Fatalf("seed %d: %v lies outside %d by %d", seed, a, d.Width, d.Height)
			}
			for _, b := range boxes[:i] {
				if overlap(a, b) {
					t.Fatalf("seed %d: %v overlaps %v", seed, a, b)
				}
			}
		}
	}
}

func overlap(a, b Box) bool {
	return a.X < b.X+b.W && b.X < a.X+a.W && a.Y < b.Y+b.H && b.Y < a.Y+a.H
}

// parse reads edges such as "a>b", and back-edges such as "b^a", between nodes named from a.
func parse(graph string) ([]Node, []Edge) {
	var edges []Edge
	count := 0
	for e := range strings.FieldsSeq(graph) {
		from, to := int(e[0]-'a'), int(e[2]-'a')
		edges = append(edges, Edge{From: from, To: to, LabelWidth: 24, Back: e[1] == '^'})
		count = max(count, from+1, to+1)
	}
	return make([]Node, count), edges
}

func TestCrossings(t *testing.T) {
	for _, tc := range []struct {
		name, graph string
		want        int
	}{
		{"a tree given in a bad order", "a>b a>c a>d d>e b>f c>g b>h d>i", 0},
		{"a shared model between private tools", "a>b a>c b>d b>e c>d c>f", 0},
		{"a loop between siblings", "a>b a>c b>d c>d c>e c^b", 0},
		{"two callers of the same two tools must cross", "a>c a>d b>c b>d", 1},
	} {
		g := newGrid(parse(tc.graph))
		g.order()
		if got := g.crossings(); got != tc.want {
			t.Errorf("%s: %d crossings, want %d", tc.name, got, tc.want)
		}
	}
}

func TestCallersStandLeft(t *testing.T) {
	nodes, edges := parse("a>b a>c b>d c>d a>d c^b")
	d := Arrange(nodes, edges)
	for _, e := range edges {
		if leftward := d.Nodes[e.To].X < d.Nodes[e.From].X; leftward != e.Back {
			t.Errorf("edge %+v runs leftward: %t", e, leftward)
		}
	}
}

func TestHandOversStayInOneColumn(t *testing.T) {
	d := Arrange(parse("a>b a>c a>d a>e a>f c^b d^c e^d f^e"))
	for _, n := range d.Nodes[2:] {
		if n.X != d.Nodes[1].X {
			t.Errorf("the agents stand at %v, want one column", d.Nodes[1:])
			break
		}
	}
}

func TestBendsAreBounded(t *testing.T) {
	const depth = 1000
	var edges []Edge
	for i := 1; i < depth; i++ {
		edges = append(edges, Edge{From: i - 1, To: i}, Edge{From: 0, To: i})
	}
	cells := 0
	for _, column := range newGrid(make([]Node, depth), edges).columns {
		cells += len(column)
	}
	if limit := maxBends + 5*depth; cells > limit {
		t.Errorf("%d cells, want at most %d", cells, limit)
	}
}

func BenchmarkArrange(b *testing.B) {
	for _, size := range []int{12, 300} {
		nodes, edges := randomGraph(rand.New(rand.NewPCG(1, 1)), size, size*3/2)
		b.Run(fmt.Sprint(size, "nodes"), func(b *testing.B) {
			for b.Loop() {
				Arrange(nodes, edges)
			}
		})
	}
}
