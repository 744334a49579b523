package agenttrace

import (
	"cmp"
	"context"
	"net/http"
	"slices"

	"github.com/agenttrace/agenttrace/internal/jsonscan"
	"github.com/agenttrace/agenttrace/internal/mcpwire"
	"github.com/agenttrace/agenttrace/internal/peek"
	"github.com/agenttrace/agenttrace/internal/wire"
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
	x.addLabels(inX)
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

// The two hooks are never inlined: their closures would be named after the
// caller, and callSite would take them for the program's own code.

// MCPMiddleware traces a client of the official MCP SDK,
// github.com/modelcontextprotocol/go-sdk, on any of its transports:
//
//	client.AddSendingMiddleware(agenttrace.MCPMiddleware)
//
// Each tool call is a [Tool] run in the tracer of its context, with its server,
// arguments and result. A result with isError fails the run, and reaches the
// caller unchanged. A Tool span of the same name around the call becomes one
// run with it, and [Transport] below it records nothing more.
//
// A server's name and tools are learnt from each session's traffic, traced or
// not, and show in every trace that uses the session.
//
//go:noinline
func MCPMiddleware[H ~func(context.Context, string, Req) (Res, error), Req interface{ GetParams() P }, Res, P any](next H) H {
	sessions := new(mcpwire.Sessions)
	return func(ctx context.Context, method string, req Req) (Res, error) {
		pos, _ := locate(ctx)
		if !mcpwire.Follows(method, pos.tracer != nil) {
			return next(ctx, method, req)
		}
		call := pos.beginMCP(sessions.Server(req), method, req.GetParams())
		defer call.Abort()
		res, err := next(call.Claim(call.Context(ctx)), method, req)
		if err != nil {
			call.Fail(err)
		} else {
			result, _ := encode(res) // it was decoded from JSON
			call.Answer(result)
		}
		return res, err
	}
}

// MCPTransport traces a client of github.com/mark3labs/mcp-go as
// [MCPMiddleware] does one of the official SDK. It takes any of that module's
// transports and returns one:
//
//	c := client.NewClient(agenttrace.MCPTransport[transport.RequestHandler](t))
//
// The type argument must be as shown. It lets the server's own requests, such
// as sampling, reach the client.
//
//go:noinline
func MCPTransport[H ~func(context.Context, Req) (Res, error), Req, Res, Note any](t mcpwire.Transport[Req, Res, Note]) mcpwire.Transport[Req, Res, Note] {
	server := new(mcpwire.Server)
	return mcpwire.Intercept[H](t, func(ctx context.Context, method string, params any) *mcpwire.Call {
		pos, _ := locate(ctx)
		if !mcpwire.Follows(method, pos.tracer != nil) {
			return nil
		}
		return pos.beginMCP(server, method, params)
	})
}

// beginMCP follows a request that an SDK has yet to encode.
func (pos position) beginMCP(server *mcpwire.Server, method string, params any) *mcpwire.Call {
	text, why := encode(params)
	if why != "" { // the SDK will fail too; a text that breaks off still names the tool
		text = jsonscan.AppendString([]byte(`{"name":`), peek.Of(params).Field("Name").Text())
	}
	return server.Begin(pos.mcpRecorder(false), method, text)
}

// sendOther sends a request that is no model call, or has no tracer.
func (tp *transport) sendOther(req *http.Request, pos position, lost bool) (*http.Response, error) {
	if !tp.mcp.Concerns(req, pos.tracer != nil) {
		return tp.next.RoundTrip(req)
	}
	resp, err := tp.mcp.RoundTrip(tp.next, req, pos.mcpRecorder(lost))
	if pos.tracer != nil && resp != nil && resp.Request != req {
		pos.tracer.redactor.LearnRequest(resp.Request, nil) // the base may have added the key
	}
	return resp, err
}

// An mcpRecorder is the mcpwire.Recorder of a position.
type mcpRecorder struct {
	position
	lost   bool
	caller uintptr
}

func (pos position) mcpRecorder(lost bool) mcpwire.Recorder {
	if pos.tracer == nil {
		return nil
	}
	m := &mcpRecorder{position: pos, lost: lost}
	if pos.tracer.callers {
		m.caller = callSite()
	}
	return m
}

func (m *mcpRecorder) Scope() wire.Scope {
	scope := wire.Scope{Tracer: m.tracer.idBase}
	if m.span != nil {
		scope.Parent = m.span.rec.id
	}
	return scope
}

func (m *mcpRecorder) Offer(server string, tools []string) {
	m.tracer.RegisterMCP(cmp.Or(server, unnamed), tools...)
}

func (m *mcpRecorder) Start(server, tool string, args []byte) (mcpwire.Run, int64) {
	var input payload
	if args != nil {
		m.tracer.redactor.LearnRequest(nil, args)
		input = payload{rawJSON(jsonscan.AppendCompact(nil, args))}
	}
	s := m.start(nil, Tool, tool, m.caller) //nolint:staticcheck // mcpRun.Context gives the span a context
	s.update(func(r *record, d *detail) {
		if r.flags |= observed; m.lost {
			r.flags |= lostContext
		}
		d.input, d.ensureExtra().server = input, cmp.Or(server, unnamed)
		if args == nil {
			d.extra.setMeta(metaUnread, "the arguments were malformed, too large or not encodable")
		}
	})
	return (*mcpRun)(s), s.rec.id
}

func (m *mcpRecorder) Reopen(a wire.Attempt) mcpwire.Run {
	if s := m.tracer.reopen(a); s != nil {
		return (*mcpRun)(s)
	}
	return nil
}

// An mcpRun is the mcpwire.Run of a span.
type mcpRun Span

func (m *mcpRun) Context(ctx context.Context) context.Context {
	_, base := locate(ctx)
	return &spanContext{tracer: m.tracer, rec: m.rec, ctx: base}
}

func (m *mcpRun) End(o mcpwire.Outcome) {
	var output payload
	if o.Output != nil {
		output = payload{rawJSON(o.Output)}
	}
	s := (*Span)(m)
	s.update(func(_ *record, d *detail) {
		d.output, d.ensureExtra().server = output, cmp.Or(o.Server, unnamed)
		if o.Unread != "" {
			d.extra.setMeta(metaUnread, o.Unread)
		}
	})
	s.End(&o.Err)
}
