package otel

import (
	"cmp"
	"encoding/binary"
	"encoding/hex"
	"errors"
	"fmt"
	"slices"

	"github.com/agenttrace/agenttrace/internal/tracefile"
)

// Finish links the spans, which may have come in any order, and returns those that are runs.
func (d *decoder) Finish() (*tracefile.Trace, error) {
	d.trace.Release = d.release
	if !d.hasTraces {
		return nil, errors.New("the file is OTLP, but holds only logs or metrics")
	}
	entries, nodes, distinct := d.link()
	Arrange(nodes)
	d.noteStrays(entries, nodes)
	mergeWrappers(entries, nodes)

	type placed struct {
		start int64
		node  int
	}
	runs := make([]placed, 0, len(nodes))
	for i := range nodes {
		if n := &nodes[i]; n.SameCall && n.Parent >= 0 {
			mergeCall(entries[n.Parent].run, entries[i].run)
		} else if !n.Drop {
			runs = append(runs, placed{n.Start, i})
		}
	}
	var taken map[string]bool
	if !distinct {
		taken = make(map[string]bool, len(runs))
	}
	ordered := true
	for _, run := range runs {
		e := entries[run.node]
		ordered = d.name(e, taken) && e.run.StartSeq != 0 && ordered
	}

	// The reader sorts the runs, which is cheaper when they nearly are.
	slices.SortFunc(runs, func(a, b placed) int {
		if a.start != b.start {
			return cmp.Compare(a.start, b.start)
		}
		return a.node - b.node
	})
	d.trace.Runs = make([]*tracefile.Run, len(runs))
	for i, run := range runs {
		n, r := &nodes[run.node], entries[run.node].run
		d.trace.Runs[i] = r
		switch n.Parent {
		case NoParent:
			r.ParentID = ""
		case MissingParent:
			r.ParentID = entries[n.Via].missingParent(taken)
		default:
			r.ParentID = entries[n.Parent].run.ID
		}
		if r.Usage = n.Usage; !ordered {
			r.StartSeq, r.EndSeq = 0, 0 // they order one export, not a mix
		}
	}

	// A collector that splits a request repeats the scope's attributes.
	d.trace.Problems = tracefile.Distinct(d.trace.Problems)
	for server, tools := range d.trace.Servers {
		d.trace.Servers[server] = tracefile.Distinct(tools)
	}
	return &d.trace, nil
}

// mergeWrappers merges each wrapper into the call inside it, if there is just one besides attempts that failed.
func mergeWrappers(entries []*entry, nodes []Node) {
	standsIn := func(i int) bool {
		w := nodes[i].Wrapper
		return w != NoParent && (!entries[i].run.Failed || entries[w].run.Failed)
	}
	calls := map[int]int{}
	for i := range nodes {
		if standsIn(i) {
			calls[nodes[i].Wrapper]++
		}
	}
	for i := range nodes {
		for at := i; !nodes[i].Drop && standsIn(at) && calls[nodes[at].Wrapper] == 1; at = nodes[at].Wrapper {
			mergeWrapper(entries[i].run, entries[nodes[at].Wrapper].run)
		}
	}
	for i := range nodes {
		if w := nodes[i].FailsFor; w != NoParent {
			entries[i].run.Failed, entries[i].run.Err = true, entries[w].run.Err
		}
	}
}

// noteStrays reports a missing parent that no run would show, since all the spans under it are dropped.
// Children are exported first, so they are what is left of a trace in a file that was cut between requests.
func (d *decoder) noteStrays(entries []*entry, nodes []Node) {
	stray := -1
	for _, n := range nodes {
		if n.Parent == MissingParent && !n.Drop {
			return
		} else if n.Parent == MissingParent && stray < 0 {
			stray = n.Via
		}
	}
	if stray >= 0 {
		text := fmt.Sprintf("the span %x, which is no run, has the parent %x, which was never seen", entries[stray].id, entries[stray].parent)
		d.trace.Problems = append(d.trace.Problems, tracefile.Problem{Kind: tracefile.Orphan, Text: text})
	}
}

// A spanIndex finds spans. Their ids nearly always differ from trace to trace, but need not.
type spanIndex struct {
	entries []*entry
	byID    map[uint64]int  // the first span with each id
	rest    map[spanKey]int // the others
	clash   bool            // an id was met under two traces
}

type spanKey struct {
	trace traceID
	span  spanID
}

func (x *spanIndex) find(key spanKey) (int, bool) {
	i, ok := x.byID[binary.BigEndian.Uint64(key.span[:])]
	if ok && x.entries[i].trace != key.trace {
		x.clash = true
		i, ok = x.rest[key]
	}
	return i, ok
}

// add counts a span that was exported twice once, as it was last seen.
func (x *spanIndex) add(e *entry) {
	key, id := spanKey{e.trace, e.id}, binary.BigEndian.Uint64(e.id[:])
	if _, ok := x.byID[id]; !ok {
		x.byID[id] = len(x.entries)
	} else if i, ok := x.find(key); ok {
		x.entries[i] = e
		return
	} else {
		x.rest[key] = len(x.entries)
	}
	x.entries = append(x.entries, e)
}

// link finds each span's parent, and reports whether span ids alone tell the runs apart.
func (d *decoder) link() (entries []*entry, nodes []Node, distinct bool) {
	x := spanIndex{entries: d.entries[:0], byID: make(map[uint64]int, len(d.entries)), rest: map[spanKey]int{}}
	for _, e := range d.entries {
		x.add(e)
	}
	nodes, distinct = make([]Node, len(x.entries)), true
	for i, e := range x.entries {
		n := &nodes[i]
		n.Parent, n.Role = NoParent, e.role
		if e.parent != (spanID{}) {
			if p, ok := x.find(spanKey{e.trace, e.parent}); ok {
				n.Parent = p
			} else if !e.remote { // the span at which a trace enters a service is that service's root
				n.Parent = MissingParent
			}
		}
		if r := e.run; r != nil {
			n.Kind, n.Name, n.Usage, n.Start, n.Failed = r.Kind, r.Name, r.Usage, r.Start.UnixNano(), r.Failed
		}
		distinct = distinct && e.role != Final
	}
	return x.entries, nodes, distinct && !x.clash
}

// name gives a run an id that no other has, and reports whether that is the id it came with.
// taken is nil if no ids can clash.
func (d *decoder) name(e *entry, taken map[string]bool) bool {
	r, kept := e.run, true
	if r.ID == "" {
		d.buf = hex.AppendEncode(d.buf[:0], e.id[:])
		r.ID = d.mapper.str(d.buf)
	}
	if taken == nil {
		return true
	}
	if taken[r.ID] {
		r.ID, kept = hex.EncodeToString(e.trace[:])+"-"+hex.EncodeToString(e.id[:]), false
		for taken[r.ID] {
			r.ID += "'"
		}
	}
	taken[r.ID] = true
	return kept
}

// missingParent returns an id for the parent that e lacks, which is that of no run.
func (e *entry) missingParent(taken map[string]bool) string {
	id := hex.EncodeToString(e.parent[:])
	if e.run != nil {
		id = cmp.Or(e.run.ParentID, id)
	}
	for taken[id] {
		id = hex.EncodeToString(e.trace[:]) + "-" + id
	}
	return id
}
