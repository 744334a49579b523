package assert

import (
	"testing"

	"github.com/agenttrace/agenttrace"
	"github.com/agenttrace/agenttrace/internal/text"
)

// Before checks that each run of then started after some run of first, in the
// same root, had ended well. It fails if no run of then matches.
//
// Runs in different branches of one [agenttrace.Parallel] group have no order,
// however they happened to be scheduled.
func Before(t testing.TB, src Source, first, then string) bool {
	t.Helper()
	return check(t, src, first+" before "+then, func(s subject) *failure {
		firsts, f := s.parse(first)
		if f != nil {
			return f
		}
		thens, f := s.require(then)
		if f != nil {
			return f
		}
		order := newPrecedence(where(firsts.runs, succeeded), ended)
		early := where(thens.runs, func(r agenttrace.Run) bool { return !endedBefore(order.earliestFor(r), r) })
		if len(early) == 0 {
			return nil
		}
		f = s.fail("held in %d of %s", len(thens.runs)-len(early), text.Count(len(thens.runs), "run"))
		if len(firsts.runs) == 0 {
			f.details = []string{"no run matches " + firsts.Text + s.hint(firsts.Selector)}
		}
		isFirst := setOf(firsts.runs)
		return f.blame(early, func(r agenttrace.Run) evidence {
			e := s.pointAt(r, "no "+firsts.Text+" ran before it")
			e.top = topOf(r)
			e.details = bareRootAdvice(e.top)
			for _, other := range within(e.top) {
				if !isFirst[other] || other == r {
					continue
				}
				says := "had not ended by then"
				switch {
				case sideBySide(other, r):
					says = "in the same Parallel group, so in no order"
				case started(other) > started(r):
					says = "started later"
				case other.Err() != nil:
					says = "failed"
				}
				e.marks[0].says = "too early"
				if e.marks = append(e.marks, mark{other, says}); len(e.marks) == maxMarks {
					break
				}
			}
			return e
		})
	})
}

// endedBefore also asks the clock, since events may arrive later than they happened.
func endedBefore(a, b agenttrace.Run) bool {
	return ended(a) < started(b) && !a.Start().Add(a.Duration()).After(b.Start())
}
