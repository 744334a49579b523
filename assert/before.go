package assert

import (
	"cmp"
	"slices"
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
		order := newPrecedence(where(firsts.runs, succeeded))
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
	return a.Done() && ended(a) < started(b) && !a.Start().Add(a.Duration()).After(b.Start())
}

// sideBySide reports whether a and b are in different branches of a Parallel group.
func sideBySide(a, b agenttrace.Run) bool {
	branches := map[int]agenttrace.Run{}
	for r, ok := a, true; ok; r, ok = r.Parent() {
		branches[r.Group()] = r
	}
	for r, ok := b, true; ok; r, ok = r.Parent() {
		if other, shared := branches[r.Group()]; shared && r.Group() != 0 && other != r {
			return true
		}
	}
	return false
}

// A precedence finds, for any run, the candidate that ended first among those
// that have an order with it. It takes linear time however wide the fan-out.
type precedence struct {
	under    map[agenttrace.Run]*podium
	earliest map[agenttrace.Run]agenttrace.Run // earliestFor, remembered
}

// A podium holds the two earliest candidates at or below a run that are in
// different lanes. Whichever lane another run is in, one of them is outside it.
type podium struct {
	first, second agenttrace.Run
	firstLane     lane
}

// A lane is a Parallel group of children, or one child that is in none.
type lane struct {
	group int
	child agenttrace.Run
}

func laneOf(r agenttrace.Run) lane {
	if r.Group() != 0 {
		return lane{group: r.Group()}
	}
	return lane{child: r}
}

func newPrecedence(candidates agenttrace.Runs) precedence {
	p := precedence{map[agenttrace.Run]*podium{}, map[agenttrace.Run]agenttrace.Run{}}
	slices.SortFunc(candidates, func(a, b agenttrace.Run) int { return cmp.Compare(ended(a), ended(b)) })
	for _, candidate := range candidates {
		from := lane{}
		for r, ok := candidate, true; ok; r, ok = r.Parent() {
			if best := p.under[r]; best != nil {
				if !best.second.Done() && best.firstLane != from {
					best.second = candidate
				}
				break
			}
			p.under[r] = &podium{first: candidate, firstLane: from}
			from = laneOf(r)
		}
	}
	return p
}

// earliestFor returns the zero Run, which is never done, if there is no such candidate.
func (p precedence) earliestFor(r agenttrace.Run) agenttrace.Run {
	var path agenttrace.Runs
	var earliest agenttrace.Run
	for known := false; !known; {
		parent, ok := r.Parent()
		if !ok {
			break
		}
		path, r = append(path, r), parent
		earliest, known = p.earliest[r]
	}
	for i, child := range slices.Backward(path) {
		if best := p.under[r]; best != nil {
			candidate := best.first
			if best.firstLane == laneOf(child) {
				candidate = best.second
			}
			if ended(candidate) < ended(earliest) {
				earliest = candidate
			}
		}
		if r = child; i > 0 {
			p.earliest[r] = earliest
		}
	}
	return earliest
}
