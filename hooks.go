package agenttrace

import (
	"cmp"
	"slices"
	"sync/atomic"

	"github.com/agenttrace/agenttrace/internal/otel"
	"github.com/agenttrace/agenttrace/internal/tracefile"
)

// A hook cannot tell, as a run starts, whether it belongs in the tree: a span may
// turn out to follow no convention, or to repeat a call that another hook saw.
// So hooks record everything and mark their records, and each snapshot arranges them.

// The flags of hooks' records, from the top down.
const (
	hooked       flags = 1 << 31 // the record has a role
	modelUnknown flags = 1 << 30 // a model call named after its component, for want of the model's name
	cutShort     flags = 1 << 29 // a call on the wire whose reply ended before its final count
	followed     flags = 1 << 28 // ended by a goroutine of ours, at a moment that says nothing of the program's order

	roleShift       = 25
	roleBits  flags = 7 << roleShift
)

// hooksInUse spares programs that have no hook the search for marked records.
var hooksInUse atomic.Bool

func (r *record) setRole(role otel.Role) {
	r.flags = r.flags&^roleBits | hooked | flags(role)<<roleShift
}

func (r *record) role() otel.Role {
	role := otel.Role(r.flags & roleBits >> roleShift)
	if !r.has(hooked) || r.isOpen() && role == otel.Plain {
		return otel.Final
	}
	return role
}

// share is [store.share] with the hooks' records arranged.
func (t *Tracer) share() []*record {
	runs := t.store.share()
	if hooksInUse.Load() && slices.ContainsFunc(runs, func(r *record) bool { return r.has(hooked) }) {
		return arrange(runs)
	}
	return runs
}

// arrange applies [otel.Arrange] to records that snapshots share, so it changes only copies of them.
func arrange(runs []*record) []*record {
	nodes := hookNodes(runs)
	groups := make([]int32, len(runs))
	parents := make([]int64, len(runs))
	for i, r := range runs {
		groups[i], parents[i] = r.group, r.parent
	}
	above := make([]int, len(nodes))
	for i := range nodes {
		above[i] = nodes[i].Parent
	}
	otel.Arrange(nodes)

	copied, children := make([]bool, len(runs)), make([]int32, len(runs))
	edit := func(i int) *record {
		if !copied[i] {
			copied[i], runs[i] = true, runs[i].clone()
			runs[i].detail = cmp.Or(runs[i].detail, new(detail))
		}
		return runs[i]
	}
	for i := range nodes {
		n, r := &nodes[i], runs[i]
		if p := above[i]; p >= 0 && nodes[p].Drop {
			groups[i] = cmp.Or(groups[p], groups[i])
		}
		if n.SameCall && n.Parent >= 0 {
			edit(n.Parent).absorb(r)
		}
		if n.Drop {
			continue
		}
		if n.Via != i {
			moved := edit(i)
			moved.parent, moved.group = parents[n.Via], groups[i]
		}
		if n.FailsFor != otel.NoParent && r.has(ended) {
			heir := edit(i)
			heir.flags |= failed
			heir.detail.ensureExtra().err = runs[n.FailsFor].rare().err
		}
		if r.has(hooked) && (n.Usage != nil) != r.has(hasUsage) {
			changed := edit(i)
			changed.flags ^= hasUsage
			changed.detail.usage = Usage(*cmp.Or(n.Usage, new(tracefile.Usage)))
		}
		if n.Parent >= 0 {
			children[n.Parent]++
		}
	}
	for i, r := range runs {
		if !r.has(observed) || !r.kind.isModel() {
			continue
		}
		for p := nodes[i].Parent; p >= 0 && runs[p].has(hooked) && runs[p].kind == r.kind; p = nodes[p].Parent {
			edit(p).deferTo(r, children[p] == 1)
		}
	}
	orderFollowed(runs, above, edit)
	kept := runs[:0]
	for i, r := range runs {
		if !nodes[i].Drop {
			kept = append(kept, r)
		}
	}
	return kept
}

// orderFollowed takes the lag of our goroutines out of the ends of followed runs.
// above holds each run's parent, and edit returns a run for writing.
func orderFollowed(runs []*record, above []int, edit func(int) *record) {
	// In order, one ends as it hands its stream over, or with the last thing it called.
	for i, r := range slices.Backward(runs) {
		if p := above[i]; p >= 0 && runs[p].has(followed) && r.has(ended) && r.endOrder > runs[p].endOrder {
			edit(p).endOrder = r.endOrder
		}
	}
	// By the clock, it ends no later than the start of a run that had to wait for it.
	latest := make(map[int]int) // the last followed run under each hook's run
	for i, r := range runs {
		p := above[i]
		if p < 0 {
			continue
		}
		for _, parent := range [...]int{p, above[p]} { // a tools node may lie between
			if j, ok := latest[parent]; ok && runs[j].end > r.start && r.waitedFor(runs[j]) {
				edit(j).end = max(r.start, runs[j].start)
			}
		}
		if r.has(followed) && runs[p].has(hooked) && (r.kind == llmCode || r.kind == agentCode) {
			latest[p] = i
		}
	}
}

// waitedFor reports whether r could start only when the stream of prev had been
// read: it is a tool that prev asked for, or the next agent of a sequence.
func (r *record) waitedFor(prev *record) bool {
	if prev.endOrder > r.order {
		return false
	}
	if prev.kind == agentCode {
		return r.kind == agentCode && r.parent == prev.parent && r.group == 0
	}
	return r.kind == toolCode && slices.ContainsFunc(prev.toolCalls(), func(c ToolCall) bool { return c.Name == r.name })
}

func hookNodes(runs []*record) []otel.Node {
	f := plant(runs)
	nodes := make([]otel.Node, len(runs))
	for i, r := range runs {
		n := &nodes[i]
		*n = otel.Node{Parent: int(f.links[i].parent), Role: r.role(), Kind: string(kinds[r.kind]), Name: r.name, Start: r.order, Failed: r.has(failed)}
		if n.Parent == none && r.parent != 0 {
			n.Parent = otel.MissingParent
		}
		if r.has(hasUsage) {
			n.Usage = (*tracefile.Usage)(&r.detail.usage)
		}
	}
	// A hook's tool that does nothing but call the MCP tool of its name is that call.
	for i, r := range runs {
		only := f.links[i].firstChild
		if !r.has(hooked) || r.kind != toolCode || r.rare().server != "" || only == none || f.links[only].nextSibling != none {
			continue
		}
		if call := runs[only]; call.kind == toolCode && call.name == r.name && call.rare().server != "" && call.has(ended) {
			nodes[i].Role, nodes[only].Role = otel.MCPClient, otel.MCPServer
		}
	}
	return nodes
}

// deferTo corrects a hook's model call by one that it made on the wire, which may be its only one.
func (r *record) deferTo(call *record, only bool) {
	if r.has(modelUnknown) {
		r.name = call.name
	}
	r.caller = cmp.Or(r.caller, call.caller)
	if call.has(cutShort) { // the hook's figures are a running count, which would pass for the bill
		r.flags &^= hasUsage | hasCost
		r.detail.usage, r.detail.cost = Usage{}, 0
	}
	if only && r.has(followed) && call.has(ended) {
		r.end = call.end
	}
	if only && call.has(failed) { // a span may say no more than "503"
		r.detail.ensureExtra().err = call.rare().err
	}
}

// releaseSpans ends the OpenTelemetry spans of the model call at pos, which was cancelled. An SDK
// leaves its span open when the program drops a stream. If the span does end, it still has its say.
func (pos position) releaseSpans() {
	if pos.span == nil {
		return
	}
	t := pos.tracer
	t.lock()
	defer t.unlock()
	for i, ok := t.find(pos.span.rec.id); ok; i, ok = t.find(t.runs[i].parent) {
		r := t.runs[i]
		if !r.has(hooked) || !r.kind.isModel() || r.read().textID == "" || !r.isOpen() {
			return
		}
		t.finish(r, t.now())
	}
}

// absorb adds to a tool run what another view of the same call showed.
func (r *record) absorb(view *record) {
	d, x := r.detail, r.detail.ensureExtra()
	r.flags |= view.flags & (failed | observed)
	x.server, x.err = cmp.Or(view.rare().server, x.server), cmp.Or(x.err, view.rare().err)
	if d.input.isZero() {
		d.input = view.read().input
	}
	if d.output.isZero() {
		d.output = view.read().output
	}
}
