// Package diagram writes a topology as text and as a Mermaid flowchart.
package diagram

import (
	"fmt"
	"strings"
	"unicode"

	"github.com/agenttrace/agenttrace/internal/selector"
	"github.com/agenttrace/agenttrace/internal/text"
)

// A Graph is a topology. An edge that names no node of the graph is left out.
type Graph struct {
	Nodes        []Node
	Edges, Loops []Edge
}

// A Node is all runs of one kind and name.
type Node struct {
	ID, Kind, Name string
	Calls, Errors  int
}

// An Edge is all calls from one node to another.
type Edge struct {
	From, To       string
	Calls, Reached int
}

// An arrow is an edge between the nodes at two positions.
type arrow struct {
	from, to int
	back     bool
	label    string
}

func (g Graph) arrows() []arrow {
	position := make(map[string]int, len(g.Nodes))
	for i, n := range g.Nodes {
		position[n.ID] = i
	}
	var arrows []arrow
	for list, edges := range [][]Edge{g.Edges, g.Loops} {
		for _, e := range edges {
			from, okFrom := position[e.From]
			to, okTo := position[e.To]
			if !okFrom || !okTo {
				continue
			}
			a := arrow{from, to, list == 1, times(e.Calls)}
			if n := g.Nodes[from]; !a.back && n.Kind != "mcp" && e.Reached < n.Calls {
				a.label += fmt.Sprintf(", in %d of %d runs", e.Reached, n.Calls)
			}
			arrows = append(arrows, a)
		}
	}
	return arrows
}

func times(calls int) string {
	if calls == 0 {
		return "never called"
	}
	return fmt.Sprintf("×%d", calls)
}

// Text lists each node, and under it the calls that it made.
func (g Graph) Text() string {
	out := make([][]arrow, len(g.Nodes))
	for _, a := range g.arrows() {
		out[a.from] = append(out[a.from], a)
	}
	var b strings.Builder
	for i, n := range g.Nodes {
		fmt.Fprintf(&b, "%s %s", selector.Format(n.Kind, n.Name), times(n.Calls))
		if n.Errors > 0 {
			fmt.Fprintf(&b, ", %d failed", n.Errors)
		}
		b.WriteByte('\n')
		for _, a := range out[i] {
			to, verb := g.Nodes[a.to], "->"
			if a.back {
				verb = "back to"
			}
			fmt.Fprintf(&b, "  %s %s %s\n", verb, selector.Format(to.Kind, to.Name), a.label)
		}
	}
	return b.String()
}

type style struct{ kind, open, close, fill string }

// The last style is also for any kind that is not listed.
var styles = []style{
	{"agent", "([", "])", "#dbeafe"},
	{"tool", "{{", "}}", "#dcfce7"},
	{"llm", "(", ")", "#f3e8ff"},
	{"embedding", "[/", "/]", "#fce7f3"},
	{"retriever", "[(", ")]", "#fef3c7"},
	{"mcp", "[[", "]]", "#ccfbf1"},
	{"prompt", "[/", `\]`, "#f1f5f9"},
	{"parser", `[\`, "/]", "#f1f5f9"},
	{"chain", "[", "]", "#f1f5f9"},
}

// Mermaid returns the graph as a flowchart.
func (g Graph) Mermaid() string {
	var b strings.Builder
	b.WriteString("flowchart LR\n")
	members := make([][]string, len(styles))
	for i, n := range g.Nodes {
		s := 0
		for s < len(styles)-1 && styles[s].kind != n.Kind {
			s++
		}
		id, label := fmt.Sprintf("n%d", i), escape(n.Kind)+":"+escape(n.Name)
		if n.Errors > 0 {
			label += fmt.Sprintf(" ✗%d", n.Errors)
		}
		fmt.Fprintf(&b, "    %s%s\"%s\"%s\n", id, styles[s].open, label, styles[s].close)
		members[s] = append(members[s], id)
	}
	for _, a := range g.arrows() {
		line := "-->"
		if a.back {
			line = "-.->"
		}
		fmt.Fprintf(&b, "    n%d %s|\"%s\"| n%d\n", a.from, line, a.label, a.to)
	}
	for s, ids := range members {
		if len(ids) > 0 {
			fmt.Fprintf(&b, "    classDef %s fill:%s,stroke:#475569,color:#0f172a\n", styles[s].kind, styles[s].fill)
			fmt.Fprintf(&b, "    class %s %s\n", strings.Join(ids, ","), styles[s].kind)
		}
	}
	return b.String()
}

// escape writes as entities the characters that Mermaid acts on even within
// quotes: those of HTML, Markdown, directives (%%), maths ($$) and icons (fa:).
func escape(name string) string {
	runes := []rune(text.Escape(name))
	inWord := func(i int) bool {
		return i >= 0 && i < len(runes) && (unicode.IsLetter(runes[i]) || unicode.IsDigit(runes[i]))
	}
	var b strings.Builder
	for i, r := range runes {
		switch {
		case r == '"':
			b.WriteString("#quot;")
		case strings.ContainsRune("#&<>`*~%$:\\", r),
			r == '_' && (!inWord(i-1) || !inWord(i+1)),
			r == '(' && i > 0 && runes[i-1] == ']':
			fmt.Fprintf(&b, "#%d;", r)
		default:
			b.WriteRune(r)
		}
	}
	return b.String()
}
