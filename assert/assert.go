// Package assert checks what an agent did, from a Go test.
//
//	func TestAnswer(t *testing.T) {
//		ctx, tr := assert.Record(t)
//		Answer(ctx, "why is the sky blue?")
//		assert.Always(t, tr, "agent:answer -> tool:cite_sources")
//		assert.Costed(t, tr)
//		assert.Golden(t, tr)
//	}
//
// Each check reports with t.Errorf and returns whether it held. A failure gives
// the claim, the first few runs that broke it, and their trees.
//
// # Selectors and edges
//
// A selector, such as "tool:search" or "llm:*[failed]", picks out runs; see
// [agenttrace.ParseFilter]. An edge joins two. "a -> b" means that a called b,
// directly or through chain, prompt and parser runs; "a ->> b" means at any
// depth. A required call counts only if it succeeded, and a forbidden one even
// if it failed.
//
// # No check passes on nothing
//
// An empty trace fails every check, and so does a selector that must match and
// does not. A check of absence or of totals fails while runs are open or after
// any were dropped. A check on a [agenttrace.Tracer] first waits for open runs,
// for at most a second, and once for each run.
package assert

import (
	"fmt"
	"slices"
	"testing"

	"github.com/agenttrace/agenttrace"
	"github.com/agenttrace/agenttrace/internal/selector"
)

// A Source is what a check looks at: an [agenttrace.Tracer] or an [agenttrace.Trace].
type Source interface {
	Snapshot() *agenttrace.Trace
}

// A subject is the trace under one check.
type subject struct {
	*agenttrace.Trace
	claim string // what the check asserts, to begin its failure with
}

// check runs judge on a settled, non-empty snapshot of src, and reports its failure.
func check(t testing.TB, src Source, claim string, judge func(subject) *failure) bool {
	t.Helper()
	tracer, _ := src.(*agenttrace.Tracer)
	settle(tracer)
	s := subject{claim: claim}
	if src != nil {
		s.Trace = src.Snapshot()
	}
	if s.Trace == nil {
		s.Trace = new(agenttrace.Trace)
	}
	var f *failure
	if s.Len() > 0 {
		f = judge(s)
	} else if f = s.incomplete(); f == nil {
		f = s.cannot("the trace is empty; was the agent given the context from assert.Record?")
	}
	if f == nil {
		return true
	}
	message := f.render(s.Trace)
	remember(t, tracer, failedCheck{message, f.runIDs()})
	t.Errorf("%s", message)
	return false
}

// fail returns a failure whose first line is the claim and then the verdict.
func (s subject) fail(format string, args ...any) *failure {
	return &failure{headline: s.claim + " " + fmt.Sprintf(format, args...)}
}

// cannot returns the failure of a check that has nothing sound to judge by.
func (s subject) cannot(format string, args ...any) *failure {
	return &failure{headline: s.claim + " cannot be checked: " + fmt.Sprintf(format, args...)}
}

func (s subject) problems(kind agenttrace.ProblemKind) []agenttrace.Problem {
	return slices.DeleteFunc(s.Problems(), func(p agenttrace.Problem) bool { return p.Kind != kind })
}

// dropped fails a check if MaxRuns dropped runs that it would have judged.
func (s subject) dropped() *failure {
	if dropped := s.problems(agenttrace.ProblemDropped); len(dropped) > 0 {
		return s.cannot("%s", dropped[0].Text)
	}
	return nil
}

// incomplete fails a check that needs every run, if the trace may lack some.
func (s subject) incomplete() *failure {
	if f := s.dropped(); f != nil {
		return f
	}
	var open []string
	for _, p := range s.problems(agenttrace.ProblemUnfinished) {
		open = append(open, p.Text)
	}
	if len(open) == 0 {
		return nil
	}
	f := s.cannot("the trace is not complete while runs are open")
	f.details = open
	return f
}

// A selection is a selector and the runs that it matches.
type selection struct {
	selector.Selector
	runs agenttrace.Runs
}

func (s subject) pick(sel selector.Selector) selection {
	f, _ := agenttrace.ParseFilter(sel.Text) // it has parsed once
	return selection{sel, s.Runs(f)}
}

func (s subject) parse(text string) (selection, *failure) {
	sel, err := selector.Parse(text)
	if err != nil {
		return selection{}, s.cannot("%v", err)
	}
	return s.pick(sel), nil
}

// require is parse for a selector that must match.
func (s subject) require(text string) (selection, *failure) {
	sel, f := s.parse(text)
	if f == nil && len(sel.runs) == 0 {
		f = s.unmatched(sel)
	}
	return sel, f
}

func succeeded(r agenttrace.Run) bool { return r.Done() && r.Err() == nil }
