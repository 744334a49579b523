package assert

import (
	"fmt"
	"strings"
	"testing"

	"github.com/agenttrace/agenttrace"
	"github.com/agenttrace/agenttrace/internal/selector"
	"github.com/agenttrace/agenttrace/internal/text"
)

// Never checks that no run matches the selector or, for the edge "a -> b", that
// a ran and no run of a called b. A failed call counts.
//
// A target that never ran passes, unless it looks like a slip: its name ran
// under another kind, or is unquoted and either one edit from a name that ran or
// like an expression, such as "a|b". An edge also fails if b ran with no parent
// to judge by.
func Never(t testing.TB, src Source, edgeOrSelector string) bool {
	t.Helper()
	return check(t, src, "never "+edgeOrSelector, func(s subject) *failure {
		if selector.IsEdge(edgeOrSelector) {
			return s.neverEdge(edgeOrSelector)
		}
		return s.count(edgeOrSelector, 0, 0)
	})
}

// Count checks that exactly n runs match the selector, failed ones included.
// With none matching, it fails on a likely slip as [Never] does.
func Count(t testing.TB, src Source, selector string, n int) bool {
	t.Helper()
	claim := fmt.Sprintf("exactly %s of %s", text.Count(n, "run"), selector)
	return check(t, src, claim, func(s subject) *failure { return s.count(selector, n, n) })
}

// AtMost checks that at most n runs match the selector, failed ones included.
// With none matching, it fails on a likely slip as [Never] does.
func AtMost(t testing.TB, src Source, selector string, n int) bool {
	t.Helper()
	claim := fmt.Sprintf("at most %s of %s", text.Count(n, "run"), selector)
	return check(t, src, claim, func(s subject) *failure { return s.count(selector, 0, n) })
}

func (s subject) count(selector string, least, most int) *failure {
	sel, f := s.parse(selector)
	if f != nil {
		return f
	}
	if most < 0 {
		return s.cannot("the count is negative")
	}
	got := len(sel.runs)
	point := func(r agenttrace.Run) evidence { return s.pointAt(r, "run "+nth(sel.runs, r)) }
	if got > most {
		return s.fail("does not hold: got %s", text.Count(got, "run")).blame(sel.runs[most:], point)
	}
	if f := s.incomplete(); f != nil {
		return f
	}
	switch {
	case got >= least:
		return s.slip(sel)
	case got == 0:
		return s.fail("does not hold: no run matches%s", s.hint(sel.Selector))
	}
	return s.fail("does not hold: got %s", text.Count(got, "run")).blame(sel.runs, point)
}

// NoErrors checks that every run ended well or, given selectors, every run that
// they match. Each selector must match a run.
func NoErrors(t testing.TB, src Source, selectors ...string) bool {
	t.Helper()
	claim := "no errors"
	if len(selectors) > 0 {
		claim += " in " + strings.Join(selectors, ", ")
	}
	return check(t, src, claim, func(s subject) *failure {
		runs := s.Runs(agenttrace.Filter{})
		if len(selectors) > 0 {
			selected := map[agenttrace.Run]bool{}
			for _, selector := range selectors {
				sel, f := s.require(selector)
				if f != nil {
					return f
				}
				for _, r := range sel.runs {
					selected[r] = true
				}
			}
			runs = where(runs, func(r agenttrace.Run) bool { return selected[r] })
		}
		bad := where(runs, func(r agenttrace.Run) bool { return !succeeded(r) })
		if len(bad) == 0 {
			return s.dropped()
		}
		// An error is passed upwards, so the runs to show are those where one began.
		passedOn := map[agenttrace.Run]bool{}
		for _, r := range bad {
			if parent, ok := r.Parent(); ok {
				passedOn[parent] = true
			}
		}
		causes := where(bad, func(r agenttrace.Run) bool { return !passedOn[r] })
		return s.fail("held in %d of %s", len(runs)-len(bad), text.Count(len(runs), "run")).blame(causes, func(r agenttrace.Run) evidence {
			if r.Err() == nil {
				return s.pointAt(r, "not finished")
			}
			return s.pointAt(r, "failed")
		})
	})
}
