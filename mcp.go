package agenttrace

import (
	"cmp"
	"slices"
)

// RegisterMCP records that an MCP server offers these tools, besides any
// registered before, so that they show in the topology even if never called.
//
// Registering does not attribute calls, since a local tool may have the same
// name: a call belongs to the server that [Span.SetServer] or its [Event] names.
func (t *Tracer) RegisterMCP(server string, tools ...string) {
	if t == nil {
		return
	}
	if server == "" {
		t.refuse("", "RegisterMCP was given no server name")
		return
	}
	t.lock()
	defer t.unlock()
	known, ok := t.servers[server]
	isNew := func(tool string) bool {
		_, found := slices.BinarySearch(known, tool)
		return !found
	}
	if ok && !slices.ContainsFunc(tools, isNew) {
		return // as it is at most of a session's calls
	}
	if t.servers == nil {
		t.servers = map[string][]string{}
	}
	all := slices.Concat(known, tools)
	slices.Sort(all)
	t.servers[server] = slices.Compact(all)
}

// foldMCP makes one run of an MCP call and a tool span of its name: one around
// the call, or the handler's own in an in-process server. A span around several
// such calls is none of them, and neither is a gateway's call its upstream's.
func (tr *Trace) foldMCP() {
	var heirs map[int64]int64 // the run that each folded one became part of
	for k := range slices.Backward(tr.runs) {
		i := tr.topDown(k)
		j := tr.soleNamesake(i)
		if j == none {
			continue
		}
		outer, inner := tr.runs[i], tr.runs[j]
		sameCall := outer.has(observed) != inner.has(observed) ||
			outer.has(observed) && outer.rare().server == inner.rare().server
		if !sameCall || inner.isOpen() && !outer.isOpen() { // a run left open must show
			continue
		}
		if heirs == nil {
			heirs = map[int64]int64{}
		}
		tr.runs[i], tr.runs[j], heirs[inner.id] = foldTool(outer, inner), nil, outer.id
	}
	if heirs == nil {
		return
	}
	for i, r := range tr.runs {
		if r != nil && heirs[r.parent] != 0 {
			moved := *r
			for heirs[moved.parent] != 0 {
				moved.parent = heirs[moved.parent]
			}
			tr.runs[i] = &moved
		}
	}
	tr.runs = slices.DeleteFunc(tr.runs, func(r *record) bool { return r == nil })
	tr.forest = plant(tr.runs)
}

// soleNamesake returns the child of tool run i that is a tool of the same name, if there is exactly one.
func (tr *Trace) soleNamesake(i int) int32 {
	found := int32(none)
	if tr.links[i].kind != toolCode {
		return none
	}
	for c := tr.links[i].firstChild; c != none; c = tr.links[c].nextSibling {
		if tr.links[c].kind == toolCode && tr.runs[c].name == tr.runs[i].name {
			if found != none {
				return none
			}
			found = c
		}
	}
	return found
}

// foldTool returns the outer run with what only the inner one knows.
func foldTool(outer, inner *record) *record {
	r, in := outer.clone(), inner.read()
	r.detail = cmp.Or(r.detail, new(detail))
	r.absorb(inner)
	d, x, inX := r.detail, r.detail.extra, inner.rare()
	x.server = cmp.Or(outer.rare().server, x.server)
	if !r.has(hasCost) {
		d.cost = in.cost
	}
	if !r.has(hasUsage) {
		d.usage = in.usage
	}
	r.flags |= inner.flags & (hasCost | hasUsage | conflicted | changedLate)
	x.attempts, x.invalid = max(x.attempts, inX.attempts), cmp.Or(x.invalid, inX.invalid)
	x.addTags(inX.tags)
	for key, value := range inX.meta {
		if _, ok := x.meta[key]; !ok {
			x.setMeta(key, value)
		}
	}
	return r
}

// serversCalledBy returns the part of the registry that runs made use of.
func (tr *Trace) serversCalledBy(runs []*record) map[string][]string {
	if len(tr.servers) == 0 {
		return nil
	}
	called := map[string][]string{}
	for _, r := range runs {
		if tools, ok := tr.servers[r.rare().server]; ok && r.kind == toolCode {
			called[r.rare().server] = tools
		}
	}
	return called
}

// overlayRegistry adds each server and the tools that it offers.
func (g *grapher) overlayRegistry() {
	for server, tools := range g.tr.servers {
		from := g.node(mcpCode, server)
		for _, tool := range tools {
			g.edge(from, g.node(toolCode, tool))
		}
	}
}

// overlayCall credits the tool run i to its server.
func (g *grapher) overlayCall(i int32, server string) {
	tool, mcp := g.nodeOf[i], g.node(mcpCode, server)
	g.nodes[mcp].count(g.tr.runs[i])
	g.edge(mcp, tool).count(i)
	if p := g.tr.links[i].parent; p != none && g.nodeOf[p] != tool {
		g.edge(g.nodeOf[p], mcp).count(p)
	}
}
