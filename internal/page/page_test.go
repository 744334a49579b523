package page

import (
	"encoding/json"
	"strings"
	"testing"
)

func newPage() *Page { return New(func(s string) string { return s }) }

func line[T any](t *testing.T, p *Page, ref Ref) (v T) {
	t.Helper()
	if err := json.Unmarshal([]byte(strings.Split(p.lines.String(), "\n")[ref]), &v); err != nil {
		t.Fatal(err)
	}
	return v
}

func TestCodeIsSmall(t *testing.T) {
	var html strings.Builder
	if err := newPage().Write(&html); err != nil {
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
	if p.Text(first) != p.Text(first) {
		t.Error("one text was stored twice")
	}
	if got := line[string](t, p, p.Text(first)); got != first {
		t.Errorf("a text within the budget became %q", got)
	}
	want := strings.Repeat("€", 66) + "… [2802 more bytes did not fit in this page]"
	if got := line[string](t, p, p.Text(second)); got != want || p.clipped != 1 {
		t.Errorf("%d clipped, to %q; want 1, to %q", p.clipped, got, want)
	}
}

func TestEdgeLabels(t *testing.T) {
	p := newPage()
	a, b, server := p.Node("agent", "a"), p.Node("agent", "b"), p.Node("mcp", "s")
	for _, tc := range []struct {
		name  string
		edges []Edge
		want  string
	}{
		{"every run", []Edge{{a, b, 5, 3, false}}, "×5"},
		{"some runs, once each", []Edge{{a, b, 2, 2, false}}, "2 of 3 runs"},
		{"some runs, repeatedly", []Edge{{a, b, 4, 2, false}}, "2 of 3 runs · ×4"},
		{"a server has no runs of its own", []Edge{{server, b, 1, 1, false}}, "×1"},
		{"recursion is drawn once", []Edge{{b, a, 2, 2, false}, {b, a, 2, 2, true}}, "back ×2"},
		{"unless only some calls recurse", []Edge{{b, a, 3, 3, false}, {b, a, 1, 1, true}}, "×3, back ×1"},
	} {
		var labels []string
		for _, e := range line[view](t, p, p.AddView([]Node{{a, 3, 0}, {b, 3, 0}, {server, 3, 0}}, tc.edges)).Edges {
			labels = append(labels, e.Label)
		}
		if got := strings.Join(labels, ", "); got != tc.want {
			t.Errorf("%s: got %q, want %q", tc.name, got, tc.want)
		}
	}
}

func TestOneShapeIsDrawnOnce(t *testing.T) {
	p := newPage()
	add := func(tool string, calls int) view {
		a, b := p.Node("agent", "a"), p.Node("tool", tool)
		return line[view](t, p, p.AddView([]Node{{a, 1, 0}, {b, calls, 0}}, []Edge{{a, b, calls, 1, false}}))
	}
	if x, y := add("x", 1), add("y", 2); x.Drawing != y.Drawing || x.Edges[0].Calls == y.Edges[0].Calls {
		t.Errorf("got %+v and %+v, want one drawing with different counts", x, y)
	}
}
