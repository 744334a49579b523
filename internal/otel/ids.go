package otel

import (
	"crypto/sha256"
	"crypto/subtle"
	"encoding/binary"
	"iter"

	"github.com/agenttrace/agenttrace/internal/tracefile"
)

// An identity places a run among spans.
type identity struct {
	trace      traceID
	id, parent spanID
	parentRun  int // an index, NoParent or MissingParent
	// billed says that a backend may add up the run's usage: it is a model call, and no wrapper around another.
	billed          bool
	isLLM, hasUsage bool
}

// identify gives each tree of runs a trace id, and each run a span id. Both come from the tree's ids,
// names and times: sending a tree again repeats its ids, and trees of different tracers do not collide.
func identify(runs iter.Seq[*tracefile.Run]) []identity {
	var (
		ids   []identity
		text  []byte
		index = map[string]int{}
		later = map[int]string{} // the parents that did not come before their child
	)
	for r := range runs {
		text = append(append(append(text[:0], r.ID...), 0), r.Name...)
		text = binary.BigEndian.AppendUint64(text, uint64(r.Start.UnixNano()))
		text = binary.BigEndian.AppendUint64(text, uint64(r.End.UnixNano()))
		sum := sha256.Sum256(text)
		parent, ok := index[r.ParentID]
		if r.ParentID == "" {
			parent = NoParent
		} else if !ok {
			later[len(ids)] = r.ParentID
		}
		index[r.ID] = len(ids)
		ids = append(ids, identity{
			trace: traceID(sum[:]), parentRun: parent,
			billed: tracefile.IsModel(r.Kind), isLLM: r.Kind == tracefile.LLM, hasUsage: r.Usage != nil,
		})
	}
	for i, id := range later {
		parent, ok := index[id]
		if !ok {
			parent = MissingParent
		}
		ids[i].parentRun = parent
	}
	unbillWrappers(ids)

	tops := findTops(ids)
	for i, top := range tops {
		if trace := ids[top].trace[:]; i != top {
			subtle.XORBytes(trace, trace, ids[i].trace[:])
		}
	}
	counts := make([]uint64, len(ids))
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

func unbillWrappers(ids []identity) {
	above := make([]bool, len(ids))
	for _, id := range ids {
		for p := id.parentRun; id.isLLM && id.hasUsage && p >= 0 && !above[p]; p = ids[p].parentRun {
			above[p], ids[p].billed = true, ids[p].billed && !ids[p].isLLM
		}
	}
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
