package assert

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/agenttrace/agenttrace"
	"github.com/agenttrace/agenttrace/internal/selector"
	"github.com/agenttrace/agenttrace/internal/text"
)

// unmatched fails a check because a selector that must match does not.
func (s subject) unmatched(sel selection) *failure {
	return s.cannot("no run matches %s%s", sel.Text, s.hint(sel.Selector))
}

// hint says what the trace has that is most like a selector that matches nothing.
func (s subject) hint(sel selector.Selector) string {
	named := s.Runs(agenttrace.Filter{Kind: agenttrace.Kind(sel.Kind), Name: sel.Name})
	if len(named) > 0 {
		return fmt.Sprintf("; %s of that name, but none meets the rest of the selector", text.Count(len(named), "run"))
	}
	var nodes []agenttrace.Node
	for _, n := range s.Topology().Nodes {
		if n.Calls > 0 {
			nodes = append(nodes, n)
		}
	}
	if near := nearest(nodes, sel, 3); len(near) > 0 {
		return "; did you mean " + list(near, " or ") + "?"
	}
	if sameKind := slices.DeleteFunc(slices.Clone(nodes), func(n agenttrace.Node) bool { return string(n.Kind) != sel.Kind }); len(sameKind) > 0 {
		nodes = sameKind
	}
	return "; the trace has " + list(nodes, ", ")
}

// nearest returns the nodes whose names are within so many edits of the selector's, nearest first.
func nearest(nodes []agenttrace.Node, sel selector.Selector, edits int) []agenttrace.Node {
	name, literal := selector.Compile(sel.Name).Literal()
	if !literal {
		return nil
	}
	edits = min(edits, 1+len(name)/4)
	var near []agenttrace.Node
	for _, n := range nodes {
		if selector.Distance(name, n.Name, edits) <= edits {
			near = append(near, n)
		}
	}
	slices.SortStableFunc(near, func(a, b agenttrace.Node) int {
		return cmp.Compare(selector.Distance(name, a.Name, edits), selector.Distance(name, b.Name, edits))
	})
	return near[:min(len(near), 3)]
}

func list(nodes []agenttrace.Node, separator string) string {
	const most = 6
	var names []string
	for _, n := range nodes[:min(len(nodes), most)] {
		names = append(names, selector.Format(string(n.Kind), n.Name))
	}
	if len(nodes) > most {
		names = append(names, fmt.Sprintf("and %d more", len(nodes)-most))
	}
	return strings.Join(names, separator)
}

// slip fails a check of absence whose target is absent most likely because it
// is misspelt: the name ran under another kind, or is one edit from one that ran,
// or the selector is written in a syntax that we do not have.
func (s subject) slip(sel selection) *failure {
	if len(sel.runs) > 0 {
		return nil
	}
	if f := s.foreignSyntax(sel.Selector); f != nil {
		return f
	}
	nodes := s.Topology().Nodes
	if f := s.slipIn(nodes, sel.Selector); f != nil || sel.Server == "" {
		return f
	}
	servers := slices.DeleteFunc(nodes, func(n agenttrace.Node) bool { return n.Kind != agenttrace.MCP })
	return s.slipIn(servers, selector.Selector{Kind: string(agenttrace.MCP), Name: sel.Server, Quoted: sel.ServerQuoted})
}

// notMetadata holds the keys that, in a qualifier, are more likely meant as a run's own properties.
var notMetadata = []string{"status", "error", "err", "ok", "failed", "kind", "type", "name", "model", "tags"}

func (s subject) foreignSyntax(sel selector.Selector) *failure {
	if at := strings.IndexAny(sel.Name, "|,<>⇒⟶"); at >= 0 && !sel.Quoted {
		mark, _ := utf8.DecodeRuneInString(sel.Name[at:])
		return s.cannot(`%q is read as part of the name %q; an edge is "a -> b", and each name needs a check of its own; if the name is right, write it in quotes`, string(mark), sel.Name)
	}
	if strings.HasPrefix(sel.Name, "'") && !sel.Quoted {
		return s.cannot("the single quotes are read as part of the name; use double quotes")
	}
	for _, key := range notMetadata {
		if _, asked := sel.Meta[key]; asked && !slices.ContainsFunc(s.Runs(agenttrace.Filter{}), func(r agenttrace.Run) bool {
			_, has := r.Meta()[key]
			return has
		}) {
			return s.cannot("no run has the metadata %q; the other qualifiers are [ok], [failed], [tag=…] and [server=…]", key)
		}
	}
	return nil
}

func (s subject) slipIn(nodes []agenttrace.Node, sel selector.Selector) *failure {
	name, literal := selector.Compile(sel.Name).Literal()
	if !literal {
		return nil
	}
	var otherKind, ran []agenttrace.Node
	for _, n := range nodes {
		switch {
		case n.Name == name && (string(n.Kind) == sel.Kind || sel.Kind == "" && n.Kind != agenttrace.MCP):
			return nil // the name is right, even if only a server lists it
		case n.Calls == 0:
		case n.Name == name, sel.Kind == "" && !sel.Quoted && selector.Distance(name, n.ID, 1) <= 1:
			otherKind = append(otherKind, n)
		default:
			ran = append(ran, n)
		}
	}
	asked := strings.TrimPrefix(selector.Format(sel.Kind, name), ":")
	if len(otherKind) > 0 {
		return s.cannot("%s never ran, but %s did; is the kind wrong?", asked, list(otherKind, " and "))
	}
	if near := nearest(ran, sel, 1); len(near) > 0 && !sel.Quoted {
		return s.cannot("%s never ran, but %s did; if the name is right, write it in quotes: %q", asked, list(near, " and "), name)
	}
	return nil
}
