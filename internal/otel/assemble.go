package otel

import (
	"cmp"
	"encoding/hex"

	"github.com/agenttrace/agenttrace/internal/tracefile"
)

// Finish links the spans, which may have come in any order, and returns those that are runs.
func (d *decoder) Finish() (*tracefile.Trace, error) {
	entries, nodes := d.link()
	Arrange(nodes)

	runs := 0
	for i := range nodes {
		if n := &nodes[i]; n.SameCall && n.Parent >= 0 {
			MergeCall(&entries[n.Parent].run, &entries[i].run)
		} else if !n.Drop {
			runs++
		}
	}
	taken := make(map[string]bool, runs)
	ordered := true
	for i, e := range entries {
		if !nodes[i].Drop {
			ordered = d.name(e, taken) && e.run.StartSeq != 0 && ordered
		}
	}

	d.trace.Runs = make([]tracefile.Run, 0, runs)
	for i, e := range entries {
		n, r := &nodes[i], &e.run
		if n.Drop {
			continue
		}
		switch via := entries[n.Via]; n.Parent {
		case NoParent:
			r.ParentID = ""
		case MissingParent:
			r.ParentID = cmp.Or(via.run.ParentID, hex.EncodeToString(via.parent[:]))
			for taken[r.ParentID] { // the name of a run in another trace
				r.ParentID = hex.EncodeToString(via.trace[:]) + "-" + r.ParentID
			}
		default:
			r.ParentID = entries[n.Parent].run.ID
		}
		if r.Usage = n.Usage; !ordered {
			r.StartSeq, r.EndSeq = 0, 0 // they order one export, not a mix
		}
		d.trace.Runs = append(d.trace.Runs, *r)
	}

	// A collector that splits a request repeats the scope's attributes.
	d.trace.Problems = dedupe(d.trace.Problems)
	for server, tools := range d.trace.Servers {
		d.trace.Servers[server] = dedupe(tools)
	}
	return &d.trace, nil
}

// link finds each span's parent. A span that was exported twice counts once, as it was last seen.
func (d *decoder) link() ([]*entry, []Node) {
	type key struct {
		trace traceID
		span  spanID
	}
	index := make(map[key]int, d.count)
	entries := make([]*entry, 0, d.count)
	for i := range d.count {
		e := d.at(i)
		if first, ok := index[key{e.trace, e.id}]; ok {
			entries[first] = e
		} else {
			index[key{e.trace, e.id}] = len(entries)
			entries = append(entries, e)
		}
	}
	nodes := make([]Node, len(entries))
	for i, e := range entries {
		parent := NoParent
		if e.parent != (spanID{}) {
			if p, ok := index[key{e.trace, e.parent}]; ok {
				parent = p
			} else if !e.remote { // the span at which a trace enters a service is that service's root
				parent = MissingParent
			}
		}
		nodes[i] = Node{Parent: parent, Role: e.role, Kind: e.run.Kind, Name: e.run.Name, Usage: e.run.Usage}
	}
	return entries, nodes
}

// name gives a run an id that no other has, and reports whether that is the id it came with.
func (d *decoder) name(e *entry, taken map[string]bool) bool {
	r, kept := &e.run, true
	if r.ID == "" {
		d.buf = hex.AppendEncode(d.buf[:0], e.id[:])
		r.ID = d.mapper.str(d.buf)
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
