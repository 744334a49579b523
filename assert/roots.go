package assert

import (
	"cmp"
	"slices"

	"github.com/agenttrace/agenttrace"
)

func topOf(r agenttrace.Run) agenttrace.Run {
	for {
		parent, ok := r.Parent()
		if !ok {
			return r
		}
		r = parent
	}
}

func parentless(r agenttrace.Run) bool {
	_, ok := r.Parent()
	return !ok
}

// tops returns the roots, and the strays: the runs that have no parent in the
// trace and yet are no roots, being orphans or calls that lost their context.
func (s subject) tops() (roots, strays agenttrace.Runs) {
	roots = s.Runs(agenttrace.Filter{Root: true})
	next := 0
	for _, r := range s.Runs(agenttrace.Filter{}) {
		if next < len(roots) && r == roots[next] {
			next++
		} else if parentless(r) {
			strays = append(strays, r)
		}
	}
	return roots, strays
}

// within returns the tops and all runs below them, in no particular order.
func within(tops ...agenttrace.Run) agenttrace.Runs {
	runs := agenttrace.Runs(slices.Clone(tops))
	for i := 0; i < len(runs); i++ {
		runs = append(runs, runs[i].Children()...)
	}
	return runs
}

// ofKind returns the runs of the given kinds, in start order.
func ofKind(runs agenttrace.Runs, kinds ...agenttrace.Kind) agenttrace.Runs {
	var kept agenttrace.Runs
	for _, r := range runs {
		if slices.Contains(kinds, r.Kind()) {
			kept = append(kept, r)
		}
	}
	slices.SortFunc(kept, func(a, b agenttrace.Run) int { return cmp.Compare(started(a), started(b)) })
	return kept
}

func started(r agenttrace.Run) int64 {
	start, _ := r.Order()
	return start
}

func ended(r agenttrace.Run) int64 {
	_, end := r.Order()
	return end
}

// isCall reports whether r is of a kind that something is expected to call.
// As a root, such a run was most likely given the wrong context.
func isCall(r agenttrace.Run) bool {
	switch r.Kind() {
	case agenttrace.Tool, agenttrace.LLM, agenttrace.Retriever, agenttrace.Embedding:
		return true
	}
	return false
}

// bareRootAdvice explains a check within one root that failed because the root is a lone call.
func bareRootAdvice(root agenttrace.Run) []string {
	if !isCall(root) || len(root.Children()) > 0 {
		return nil
	}
	return []string{"this call is a root, and each root is judged apart; put a task's calls under one run, with agenttrace.Wrap"}
}

// splitCalls moves the roots that are calls to the strays. With no agent's run
// around them, one task's model calls and tools are roots side by side.
func splitCalls(roots, strays agenttrace.Runs) (tasks, loose agenttrace.Runs) {
	return where(roots, func(r agenttrace.Run) bool { return !isCall(r) }), append(where(roots, isCall), strays...)
}

func setOf(runs agenttrace.Runs) map[agenttrace.Run]bool {
	set := make(map[agenttrace.Run]bool, len(runs))
	for _, r := range runs {
		set[r] = true
	}
	return set
}

func where(runs agenttrace.Runs, keep func(agenttrace.Run) bool) agenttrace.Runs {
	var kept agenttrace.Runs
	for _, r := range runs {
		if keep(r) {
			kept = append(kept, r)
		}
	}
	return kept
}
