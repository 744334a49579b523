package assert

import (
	"fmt"
	"strconv"
	"testing"

	"github.com/agenttrace/agenttrace"
	"github.com/agenttrace/agenttrace/internal/selector"
	"github.com/agenttrace/agenttrace/internal/text"
)

// Edge checks that, for the edge "a -> b", some run of a made a successful call to b.
func Edge(t testing.TB, src Source, edge string) bool {
	t.Helper()
	return check(t, src, edge, func(s subject) *failure {
		return s.reaches(edge, ", want at least 1", func(held, _ int) bool { return held > 0 })
	})
}

// Always checks that, for the edge "a -> b", every run of a made a successful call to b.
func Always(t testing.TB, src Source, edge string) bool {
	t.Helper()
	return check(t, src, edge, func(s subject) *failure {
		return s.reaches(edge, "", func(held, of int) bool { return held == of })
	})
}

// Rate checks that, for the edge "a -> b", at least the given share of the runs
// of a made a successful call to b. The share is above 0 and at most 1.
func Rate(t testing.TB, src Source, edge string, atLeast float64) bool {
	t.Helper()
	return check(t, src, edge, func(s subject) *failure {
		if !(atLeast > 0 && atLeast <= 1) {
			return s.cannot("the rate is %v; want a share above 0 and at most 1, such as 0.9", atLeast)
		}
		want := ", want at least " + strconv.FormatFloat(100*atLeast, 'g', 10, 64) + "%"
		return s.reaches(edge, want, func(held, of int) bool { return float64(held)/float64(of) >= atLeast })
	})
}

// A relation is an edge with the runs at its two ends.
type relation struct {
	from, to selection
	deep     bool
}

func (s subject) relate(edge string) (relation, *failure) {
	e, err := selector.ParseEdge(edge)
	if err != nil {
		return relation{}, s.cannot("%v", err)
	}
	rel := relation{s.pick(e.From), s.pick(e.To), e.Deep}
	if len(rel.from.runs) == 0 {
		return rel, s.unmatched(rel.from)
	}
	return rel, nil
}

// looksThrough reports whether a call made by r counts as its parent's too.
func (rel relation) looksThrough(r agenttrace.Run) bool {
	kind := r.Kind()
	return rel.deep || kind == agenttrace.Chain || kind == agenttrace.Prompt || kind == agenttrace.Parser
}

// callers maps each run that called one of the targets to the first that it called.
func (rel relation) callers(targets agenttrace.Runs) map[agenttrace.Run]agenttrace.Run {
	called := make(map[agenttrace.Run]agenttrace.Run, min(len(targets), len(rel.from.runs)))
	for _, target := range targets {
		for r, ok := target.Parent(); ok; r, ok = r.Parent() {
			if _, seen := called[r]; seen {
				break
			}
			if called[r] = target; !rel.looksThrough(r) {
				break
			}
		}
	}
	// A server's runs are its tool calls, so "mcp:a -> tool:b" is a call that is both.
	if rel.from.Kind == string(agenttrace.MCP) {
		if !rel.deep {
			clear(called)
		}
		for _, target := range targets {
			called[target] = target
		}
	}
	return called
}

func (s subject) reaches(edge, want string, enough func(held, of int) bool) *failure {
	rel, f := s.relate(edge)
	if f != nil {
		return f
	}
	called := rel.callers(where(rel.to.runs, succeeded))
	missed := where(rel.from.runs, func(r agenttrace.Run) bool {
		_, ok := called[r]
		return !ok
	})
	held, of := len(rel.from.runs)-len(missed), len(rel.from.runs)
	if enough(held, of) {
		return nil
	}
	f = s.fail("held in %d of %s%s", held, text.Count(of, "run"), want)
	if len(rel.to.runs) == 0 {
		f.details = []string{"no run matches " + rel.to.Text + s.hint(rel.to.Selector)}
	} else if alone := where(rel.to.runs, parentless); len(alone) > 0 && isCall(alone[0]) {
		f.details = []string{fmt.Sprintf("%s of %s had no parent; was it given the caller's context?", text.Count(len(alone), "run"), rel.to.Text)}
	}
	tried := rel.callers(rel.to.runs)
	deeper := relation{rel.from, rel.to, true}.callers(rel.to.runs)
	return f.blame(missed, func(r agenttrace.Run) evidence {
		e := evidence{title: "missed in run " + nth(rel.from.runs, r) + s.origin(r), top: r}
		if call, ok := tried[r]; ok && call.Done() {
			e.marks = []mark{{call, "called, but failed"}}
		} else if ok {
			e.marks = []mark{{call, "called, but not finished"}}
		} else if call, ok := deeper[r]; ok {
			e.marks = []mark{{call, `not a direct call; "->>" matches at any depth`}}
		}
		return e
	})
}

// neverEdge is Never for an edge.
func (s subject) neverEdge(edge string) *failure {
	rel, f := s.relate(edge)
	if f != nil {
		return f
	}
	called := rel.callers(rel.to.runs)
	guilty := where(rel.from.runs, func(r agenttrace.Run) bool {
		_, ok := called[r]
		return ok
	})
	if len(guilty) > 0 {
		return s.fail("does not hold: it happened in %d of %s", len(guilty), text.Count(len(rel.from.runs), "run")).blame(guilty, func(r agenttrace.Run) evidence {
			return evidence{title: "in run " + nth(rel.from.runs, r) + s.origin(r), top: r, marks: []mark{{called[r], "forbidden"}}}
		})
	}
	if f := s.incomplete(); f != nil {
		return f
	}
	if len(rel.to.runs) == 0 || rel.from.Kind == string(agenttrace.MCP) && !rel.deep {
		return s.slip(rel.to)
	}
	// A target whose line of callers breaks off may have been called by anyone.
	roots, strays := s.tops()
	_, loose := splitCalls(roots, strays)
	var unjudged agenttrace.Runs
	targets, isStray := setOf(rel.to.runs), setOf(strays)
	hosts := relation{deep: true}.callers(rel.from.runs) // a tool that runs the caller is a true root
	for _, top := range loose {
		if _, hosting := hosts[top]; hosting && !isStray[top] && !targets[top] {
			continue
		}
		if target, ok := called[top]; ok && rel.looksThrough(top) {
			unjudged = append(unjudged, target)
		} else if targets[top] {
			unjudged = append(unjudged, top)
		}
	}
	if len(unjudged) == 0 {
		return nil
	}
	return s.cannot("%s of %s had no parent to judge by", text.Count(len(unjudged), "run"), rel.to.Text).blame(unjudged, func(r agenttrace.Run) evidence {
		return s.pointAt(r, "its caller is unknown; was it given the caller's context?")
	})
}
