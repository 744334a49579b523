package assert

import (
	"cmp"
	"slices"

	"github.com/agenttrace/agenttrace"
)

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

// A precedence finds, for any run, the earliest candidate among those
// that have an order with it. It takes linear time however wide the fan-out.
type precedence struct {
	when     func(agenttrace.Run) int64 // started or ended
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

func newPrecedence(candidates agenttrace.Runs, when func(agenttrace.Run) int64) precedence {
	p := precedence{when, map[agenttrace.Run]*podium{}, map[agenttrace.Run]agenttrace.Run{}}
	slices.SortFunc(candidates, func(a, b agenttrace.Run) int { return cmp.Compare(when(a), when(b)) })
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
			if candidate.Done() && (!earliest.Done() || p.when(candidate) < p.when(earliest)) {
				earliest = candidate
			}
		}
		if r = child; i > 0 {
			p.earliest[r] = earliest
		}
	}
	return earliest
}

// A race is two of a list of runs, by position, whose order is chance.
type race struct{ a, b int }

// findRace looks under root for two of the runs that are side by side and not alike.
func findRace(root agenttrace.Run, runs agenttrace.Runs, alike func(i, j int) bool) (race, bool) {
	// A sample stands for the runs of a subtree or a group: any one, and one unlike it if there is such.
	samples, groups := map[agenttrace.Run][]int{}, map[int][]int{}
	merge := func(sample, more []int) []int {
		for _, i := range more {
			if len(sample) == 0 || len(sample) == 1 && !alike(sample[0], i) {
				sample = append(sample, i)
			}
		}
		return sample
	}
	for i, r := range runs {
		samples[r] = []int{i}
	}
	for _, r := range slices.Backward(within(root)[1:]) {
		if group := r.Group(); group != 0 {
			for _, i := range samples[r] {
				for _, j := range groups[group] {
					if !alike(i, j) {
						return race{min(i, j), max(i, j)}, true
					}
				}
			}
			groups[group] = merge(groups[group], samples[r])
		}
		parent, _ := r.Parent()
		samples[parent] = merge(samples[parent], samples[r])
	}
	return race{}, false
}

// chained reports whether, however Parallel groups are scheduled, some of the runs
// start one after another such that the kth of them fits, for each k below n.
func chained(runs agenttrace.Runs, n int, fits func(k, i int) bool) bool {
	before := newPrecedence(nil, started)
	for k := range n {
		var reached agenttrace.Runs
		for i, r := range runs {
			if !fits(k, i) {
				continue
			}
			if prev := before.earliestFor(r); k == 0 || prev.Done() && started(prev) < started(r) {
				reached = append(reached, r)
			}
		}
		if len(reached) == 0 {
			return false
		}
		before = newPrecedence(reached, started)
	}
	return true
}
