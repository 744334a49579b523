package agenttrace

import "slices"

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
	if t.servers == nil {
		t.servers = map[string][]string{}
	}
	all := slices.Concat(t.servers[server], tools)
	slices.Sort(all)
	t.servers[server] = slices.Compact(all)
	t.unlock()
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
