package otel

import (
	"crypto/sha256"
	"encoding/binary"

	"github.com/agenttrace/agenttrace/internal/tracefile"
)

// An identity places a run among spans.
type identity struct {
	trace      traceID
	id, parent spanID
	parentRun  int // an index, NoParent or MissingParent
}

// identify gives each tree of runs a trace id, and each run a span id. Both come from the tree's ids,
// names and times: sending a tree again repeats its ids, and trees of different tracers do not collide.
func identify(runs []tracefile.Run) []identity {
	index := make(map[string]int, len(runs))
	for i := range runs {
		index[runs[i].ID] = i
	}
	ids := make([]identity, len(runs))
	for i := range runs {
		parent, ok := index[runs[i].ParentID]
		if runs[i].ParentID == "" {
			parent = NoParent
		} else if !ok {
			parent = MissingParent
		}
		ids[i].parentRun = parent
	}

	tops := findTops(ids)
	var text []byte
	for i := range runs {
		r, trace := &runs[i], &ids[tops[i]].trace
		text = append(append(append(append(text[:0], trace[:]...), r.ID...), 0), r.Name...)
		text = binary.BigEndian.AppendUint64(text, uint64(r.Start.UnixNano()))
		text = binary.BigEndian.AppendUint64(text, uint64(r.End.UnixNano()))
		sum := sha256.Sum256(text)
		copy(trace[:], sum[:])
	}
	counts := make([]uint64, len(runs))
	for i := range ids {
		counts[tops[i]]++
		ids[i].trace = ids[tops[i]].trace
		ids[i].id = nthSpan(ids[i].trace, counts[tops[i]])
	}
	for i := range ids {
		switch id := &ids[i]; id.parentRun {
		case NoParent:
		case MissingParent:
			id.parent = nthSpan(id.trace, 0)
		default:
			id.parent = ids[id.parentRun].id
		}
	}
	return ids
}

// nthSpan returns a span id that differs for each n and is never zero.
func nthSpan(trace traceID, n uint64) (id spanID) {
	binary.BigEndian.PutUint64(id[:], binary.BigEndian.Uint64(trace[:])>>1+1+n)
	return id
}

// findTops returns for each run the top of its tree: a root, an orphan, or one run of a cycle.
func findTops(ids []identity) []int {
	const unseen, onPath = -1, -2
	tops := make([]int, len(ids))
	for i := range tops {
		tops[i] = unseen
	}
	var path []int
	for i := range ids {
		at := i
		for path = path[:0]; tops[at] == unseen; {
			tops[at], path = onPath, append(path, at)
			if parent := ids[at].parentRun; parent >= 0 {
				at = parent
			}
		}
		if tops[at] != onPath {
			at = tops[at]
		}
		for _, run := range path {
			tops[run] = at
		}
	}
	return tops
}
