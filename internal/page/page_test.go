package page

import (
	"encoding/json"
	"errors"
	"strings"
	"testing"

	"github.com/agenttrace/agenttrace/internal/diagram"
)

func newPage() *builder {
	same := func(s string) string { return s }
	return newBuilder(Trace{Redact: same, RedactName: same})
}

func line[T any](t *testing.T, p *builder, at ref) (v T) {
	t.Helper()
	if err := json.Unmarshal([]byte(strings.Split(p.lines.String(), "\n")[at]), &v); err != nil {
		t.Fatal(err)
	}
	return v
}

func TestCodeIsSmall(t *testing.T) {
	var html strings.Builder
	if err := writeHTML(&html, nil, ""); err != nil {
		t.Fatal(err)
	}
	if html.Len() >= 100_000 {
		t.Errorf("an empty page has %d bytes, want under 100,000", html.Len())
	}
}

func TestTextBudget(t *testing.T) {
	p := newPage()
	p.budget = 3000
	first, second := strings.Repeat("a", 2000), strings.Repeat("€", 1000)
	if stored := p.text(first); p.text(first) != stored {
		t.Error("one text was stored twice")
	}
	if got := line[string](t, p, p.text(first)); got != first {
		t.Errorf("a text within the budget became %q", got)
	}
	want := strings.Repeat("€", 66) + "… [2802 more bytes did not fit in this page]"
	if got := line[string](t, p, p.text(second)); got != want || p.clipped != 1 {
		t.Errorf("%d clipped, to %q; want 1, to %q", p.clipped, got, want)
	}
}

func TestSpentBudget(t *testing.T) {
	p := newPage()
	p.budget = 1
	run := Run{Input: []byte(`"hi"`), Err: errors.New("no"), Attempts: 1}
	if d := line[detail](t, p, p.detail(run)); !d.Omitted || d.Input != 0 || line[string](t, p, d.Error) != "no" || p.clipped != 1 {
		t.Errorf("got %+v with %d clipped, want the error, no input, and a word of it", d, p.clipped)
	}
}

func node(kind, name string, calls int) diagram.Node {
	return diagram.Node{ID: name, Kind: kind, Name: name, Calls: calls}
}

func edge(from, to string, calls, reached int) []diagram.Edge {
	return []diagram.Edge{{From: from, To: to, Calls: calls, Reached: reached}}
}

func TestEdgeLabels(t *testing.T) {
	p := newPage()
	nodes := []diagram.Node{node("agent", "a", 3), node("agent", "b", 3), node("mcp", "s", 3)}
	for _, tc := range []struct {
		name         string
		edges, loops []diagram.Edge
		want         string
	}{
		{"every run", edge("a", "b", 5, 3), nil, "×5"},
		{"some runs, once each", edge("a", "b", 2, 2), nil, "2 of 3 runs"},
		{"some runs, repeatedly", edge("a", "b", 4, 2), nil, "2 of 3 runs · ×4"},
		{"a server has no runs of its own", edge("s", "b", 1, 1), nil, "×1"},
		{"recursion is drawn once", edge("b", "a", 2, 2), edge("b", "a", 2, 2), "back ×2"},
		{"unless only some calls recurse", edge("b", "a", 3, 3), edge("b", "a", 1, 1), "×3, back ×1"},
	} {
		var labels []string
		for _, e := range line[view](t, p, p.view(diagram.Graph{Nodes: nodes, Edges: tc.edges, Loops: tc.loops})).Edges {
			labels = append(labels, e.Label)
		}
		if got := strings.Join(labels, ", "); got != tc.want {
			t.Errorf("%s: got %q, want %q", tc.name, got, tc.want)
		}
	}
}

func pair(tool string, calls int) diagram.Graph {
	return diagram.Graph{Nodes: []diagram.Node{node("agent", "a", 1), node("tool", tool, calls)}, Edges: edge("a", tool, calls, 1)}
}

func TestOneShapeIsDrawnOnce(t *testing.T) {
	p := newPage()
	x, y := p.view(pair("x", 1)), p.view(pair("y", 2))
	if x, y := line[view](t, p, x), line[view](t, p, y); x.Drawing != y.Drawing || x.Edges[0].Calls == y.Edges[0].Calls {
		t.Errorf("got %+v and %+v, want one drawing with different counts", x, y)
	}
}

func TestOffendersAreDrawnFirst(t *testing.T) {
	p := newPage()
	p.Runs = make([]row, 2)
	costly := func() Topology {
		p.effort += maxEffort
		return Topology{Graph: pair("x", 1)}
	}
	p.addTreeViews([]tree{{0, costly, false}, {1, costly, true}})
	if p.Runs[0].View != 0 || p.Runs[1].View == 0 {
		t.Errorf("the roots have views %d and %d, want only the second, which a notice mentions", p.Runs[0].View, p.Runs[1].View)
	}
}
