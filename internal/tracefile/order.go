package tracefile

import (
	"cmp"
	"fmt"
	"slices"
	"time"
)

// order sorts the runs by their start, after working out the order of events if the file gave none.
func (t *Trace) order() error {
	if slices.ContainsFunc(t.Runs, func(r *Run) bool { return r.StartSeq == 0 }) {
		if err := sequence(t.Runs); err != nil {
			return err
		}
	}
	t.Runs = sorted(t.Runs, func(a, b *Run) int { return cmp.Compare(a.StartSeq, b.StartSeq) })
	return nil
}

// sortedIndexes returns the indexes of items in their stable order.
func sortedIndexes[T any](items []*T, compare func(a, b *T) int) []int {
	indexes := make([]int, len(items))
	for i := range indexes {
		indexes[i] = i
	}
	slices.SortFunc(indexes, func(a, b int) int { return cmp.Or(compare(items[a], items[b]), a-b) })
	return indexes
}

// sorted returns items in their stable order, sooner than slices.SortStableFunc would.
func sorted[T any](items []*T, compare func(a, b *T) int) []*T {
	if slices.IsSortedFunc(items, compare) {
		return items
	}
	result := make([]*T, len(items))
	for to, from := range sortedIndexes(items, compare) {
		result[to] = items[from]
	}
	return result
}

// An instant is a time that is cheap to compare, for any year.
type instant struct {
	sec  int64
	nsec int32
}

func instantOf(t time.Time) instant { return instant{t.Unix(), int32(t.Nanosecond())} }

func (a instant) compare(b instant) int {
	if a.sec != b.sec {
		return cmp.Compare(a.sec, b.sec)
	}
	return int(a.nsec - b.nsec)
}

func later(a, b instant) instant {
	if a.compare(b) < 0 {
		return b
	}
	return a
}

// sequence sets StartSeq and EndSeq from the times. Ties go as if each run had made its calls one after
// another, in the file's order, and a clock that was set back never puts a run before its parent.
func sequence(runs []*Run) error {
	index := make(map[string]int, len(runs))
	for i := range runs {
		if index[runs[i].ID] = i; len(index) <= i {
			return fmt.Errorf("two runs have the id %.80q", runs[i].ID)
		}
	}
	const none = -1
	type links struct{ child, sibling int }
	tree := slices.Repeat([]links{{none, none}}, len(runs))
	var tops []int
	byStart := sortedIndexes(runs, func(a, b *Run) int { return a.Start.Compare(b.Start) })
	for _, i := range slices.Backward(byStart) {
		if p, ok := index[runs[i].ParentID]; ok && runs[i].ParentID != "" {
			tree[i].sibling, tree[p].child = tree[p].child, i
		} else {
			tops = append(tops, i)
		}
	}

	type step struct {
		at   instant
		tour int // the place in a depth-first tour
		seq  *uint64
	}
	type visit struct {
		run   int
		start instant
	}
	steps := make([]step, 0, 2*len(runs))
	seen := make([]bool, len(runs))
	var path []visit
	enter := func(i int, earliest instant) {
		if !seen[i] {
			seen[i] = true
			start := later(instantOf(runs[i].Start), earliest)
			path = append(path, visit{i, start})
			steps = append(steps, step{start, len(steps), &runs[i].StartSeq})
		}
	}
	tour := func(top int) {
		for enter(top, instantOf(runs[top].Start)); len(path) > 0; {
			v := path[len(path)-1]
			if child := tree[v.run].child; child != none {
				tree[v.run].child = tree[child].sibling
				enter(child, v.start)
				continue
			}
			path = path[:len(path)-1]
			if r := runs[v.run]; !r.Open {
				steps = append(steps, step{later(instantOf(r.End), v.start), len(steps), &r.EndSeq})
			}
		}
	}
	for _, top := range slices.Backward(tops) {
		tour(top)
	}
	for _, i := range byStart { // those in or under a cycle of parents
		tour(i)
	}

	slices.SortFunc(steps, func(a, b step) int { return cmp.Or(a.at.compare(b.at), a.tour-b.tour) })
	for n, s := range steps {
		*s.seq = uint64(n) + 1
	}
	return nil
}
