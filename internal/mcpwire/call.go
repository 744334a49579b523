package mcpwire

import (
	"context"
	"errors"
	"hash/maphash"

	"github.com/agenttrace/agenttrace/internal/wire"
)

// A Recorder is a place in a trace. Where one is asked for, nil means that there is no tracer.
type Recorder interface {
	Scope() wire.Scope

	// Offer notes a server and its tools, which must not be changed. The name is "" if the server gave none.
	Offer(server string, tools []string)

	// Start begins the run of a tool call, and returns it with its number. args is nil if they could not be read.
	Start(server, tool string, args []byte) (Run, int64)

	// Reopen takes back a run's failure for the given attempt. It returns nil if the run is gone.
	Reopen(wire.Attempt) Run
}

// A Run is the record of a tool call in progress.
type Run interface {
	// Context returns ctx with the run as its current span.
	Context(ctx context.Context) context.Context
	End(Outcome)
}

// An Outcome is how a tool call ended.
type Outcome struct {
	Server string // "" if it gave no name
	Output []byte // JSON, or nil
	Err    error
	Unread string // why the result is unknown
}

var (
	errAborted   = errors.New("the call panicked, or its goroutine exited")
	errNeedInput = errors.New("the server asked for more input")
	errTask      = errors.New("the call became a task, whose result was not fetched")
	errNoResult  = errors.New("the reply has no result")
)

var seed = maphash.MakeSeed()

// A Call is a request that awaits its result. It is for one goroutine at a time.
// Only the first of the methods that end it counts, and all do nothing on a nil Call.
type Call struct {
	server *Server
	rec    Recorder
	method string
	paged  bool
	ended  bool

	run  Run // nil unless it is a tool call
	tool string
	unfinished
}

// Begin starts to follow a request with the given method and parameters. It returns nil if that is of no use.
func (s *Server) Begin(rec Recorder, method string, paramsJSON []byte) *Call {
	return s.begin(rec, method, "", readParams(paramsJSON), false)
}

// begin is Begin for a request whose id may be known. A redirected request is no new attempt.
func (s *Server) begin(rec Recorder, method, id string, p params, redirected bool) *Call {
	if !Follows(method, rec != nil) {
		return nil
	}
	if method == taskResult {
		c := s.resume(rec, func(u unfinished) bool { return u.task != 0 && u.task == p.task })
		if c != nil {
			c.id = id
		}
		return c
	}
	c := &Call{server: s, rec: rec, method: method, paged: p.hasCursor, tool: p.tool}
	if c.id = id; method != callTool {
		return c
	}
	c.scope, c.request = rec.Scope(), maphash.String(seed, p.tool)^maphash.Bytes(seed, p.args)
	before, again := s.take(func(u unfinished) bool {
		if u.scope != c.scope || u.request != c.request || u.task != 0 {
			return false
		}
		return u.needInput && u.asked == p.continues || !u.needInput && u.id == id
	})
	if again {
		if c.Attempt = before.Attempt; !redirected {
			c.Number++
		}
		c.run = rec.Reopen(c.Attempt)
	}
	if c.run == nil {
		c.Number = 1
		c.run, c.Run = rec.Start(s.Name(), p.tool, p.args)
	}
	return c
}

// resume reopens a call whose reply goes on after all, or returns nil.
func (s *Server) resume(rec Recorder, matches func(unfinished) bool) *Call {
	if rec == nil {
		return nil
	}
	tracer := rec.Scope().Tracer
	if u, ok := s.take(func(u unfinished) bool { return u.scope.Tracer == tracer && !u.needInput && matches(u) }); ok {
		if run := rec.Reopen(u.Attempt); run != nil {
			return &Call{server: s, rec: rec, method: callTool, run: run, unfinished: u}
		}
	}
	return nil
}

// Answer ends the call with the JSON of its result.
func (c *Call) Answer(resultJSON []byte) {
	if c == nil || c.ended {
		return
	}
	r := readResult(resultJSON)
	if c.method != listTools {
		r.tools = nil
	}
	var o Outcome
	switch {
	case c.run == nil:
	case len(resultJSON) == 0 || resultJSON[0] != '{':
		o.Err = errNoResult
	case r.inputRequired:
		o.Err, c.needInput, c.asked = errNeedInput, true, r.asks
		defer c.server.leave(c.unfinished)
	case r.isTask && r.content == nil:
		if o.Err, c.task = errTask, r.task; c.task != 0 {
			defer c.server.leave(c.unfinished)
		}
	default:
		o.Output, o.Err = r.output(), r.failure()
	}
	c.end(r, c.method == listTools && !c.paged && !r.morePages, o)
}

// Fail ends the call with an error.
func (c *Call) Fail(err error) { c.fail(err, false) }

// Abort fails a call that nothing else has ended. It is for deferring.
func (c *Call) Abort() { c.Fail(errAborted) }

// failForNow fails a call whose request may be sent again, or whose reply may be resumed.
// Waiting to see would leave the run open whenever the client gives up.
func (c *Call) failForNow(err error) { c.fail(err, !errors.Is(err, context.Canceled)) }

func (c *Call) fail(err error, mayGoOn bool) {
	if c == nil || c.ended {
		return
	}
	if c.run != nil && (mayGoOn || c.task != 0) { // a task outlives a request for its result
		defer c.server.leave(c.unfinished)
	}
	c.end(result{}, false, Outcome{Err: err})
}

func (c *Call) end(r result, wholeList bool, o Outcome) {
	if c == nil || c.ended {
		return
	}
	c.ended = true
	name, tools := c.server.learn(r, wholeList)
	switch {
	case isHandshake(c.method): // any tools are those of an earlier client at this address
		tools = nil
	case r.morePages:
		tools = r.tools
	}
	// Each tracer is told anew, since the session may have begun under another, or under none.
	if c.rec != nil && (name != "" || len(tools) > 0) {
		c.rec.Offer(name, tools)
	}
	if c.run != nil {
		o.Server = name
		c.run.End(o)
	}
}

// Context returns the context to send the request in, where a tool call is the current span.
func (c *Call) Context(ctx context.Context) context.Context {
	if c == nil || c.run == nil {
		return ctx
	}
	return c.run.Context(ctx)
}

// Claim marks ctx so that [HTTP] does not record the tool call again.
func (c *Call) Claim(ctx context.Context) context.Context {
	if c == nil || c.run == nil {
		return ctx
	}
	tool := c.tool
	return withClaim(ctx, c.rec, func(name string) bool { return name == tool })
}

// A claim is the key under which a context says which tools' calls are already being recorded in a tracer.
type claim struct{ tracer uint64 }

func withClaim(ctx context.Context, rec Recorder, covers func(tool string) bool) context.Context {
	return context.WithValue(ctx, claim{rec.Scope().Tracer}, covers)
}

func isClaimed(ctx context.Context, rec Recorder, tool string) bool {
	covers, ok := ctx.Value(claim{rec.Scope().Tracer}).(func(string) bool)
	return ok && covers(tool)
}
