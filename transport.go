package agenttrace

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"

	"github.com/agenttrace/agenttrace/internal/callsite"
	"github.com/agenttrace/agenttrace/internal/jsonscan"
	"github.com/agenttrace/agenttrace/internal/mcpwire"
	"github.com/agenttrace/agenttrace/internal/price"
	"github.com/agenttrace/agenttrace/internal/wire"
)

// Transport returns a RoundTripper that sends requests through base and records
// the model calls, embeddings and MCP calls among them, in the tracer of each
// request's context. A nil base means [http.DefaultTransport].
//
// A model call is an [LLM] or [Embedding] run named by the model requested, with
// its conversation, usage and cost. Its retries are part of the same run, and
// so is a span of the same kind that holds nothing else. The run ends with the
// response: at its last event, EOF or Close, or when the context is done.
// If usage could not be read, it is unknown, and the metadata "unread" says why.
//
// An MCP tool call is recorded as [MCPMiddleware] describes.
//
// Requests and responses pass unchanged, and no header is stored. With no
// tracer in the context, Transport only notes the names and tools of MCP
// servers. It then allocates nothing, except for MCP requests and for an event
// stream fetched with GET, whose first event may open an MCP session.
func Transport(base http.RoundTripper) http.RoundTripper {
	return (*Tracer)(nil).Transport(base)
}

// Transport is like the function [Transport], but also records, in t, the calls
// whose context has no tracer. Each of those is a [ProblemLostContext].
func (t *Tracer) Transport(base http.RoundTripper) http.RoundTripper {
	if base == nil {
		base = http.DefaultTransport // as it is now, so that the result can take its place
	}
	if inner, ok := base.(*transport); ok && (inner.fallback == nil || inner.fallback == t) {
		base = inner.next
	}
	return &transport{next: base, fallback: t}
}

type transport struct {
	next     http.RoundTripper
	fallback *Tracer
	retries  wire.Retries
	mcp      mcpwire.HTTP
}

// recordedKey marks the context of a request that a transport is recording, for
// any other below it. The value is the position that the call was made at.
type recordedKey struct{}

func (tp *transport) RoundTrip(req *http.Request) (*http.Response, error) {
	ctx := req.Context()
	pos, _ := locate(ctx)
	lost := pos.tracer == nil
	if lost {
		pos.tracer = tp.fallback
	}
	if pos.tracer == nil {
		return tp.sendOther(req, pos, lost) // an MCP session may begin untraced
	}
	if ctx.Value(recordedKey{}) == any(pos) {
		pos.tracer.redactor.LearnRequest(req, nil) // a transport between the two may have added the key
		return tp.next.RoundTrip(req)
	}
	endpoint, ok := wire.Detect(req.Method, req.URL)
	if !ok || tp.mcp.Owns(req) {
		pos.tracer.redactor.LearnRequest(req, nil)
		return tp.sendOther(req, pos, lost)
	}

	c := newModelCall(&tp.retries, pos, lost, req, endpoint)
	if pos.tracer.callers {
		c.caller = callSite()
	}
	sent := req.WithContext(context.WithValue(ctx, recordedKey{}, pos))
	flush := wire.CopyBody(sent, c.begin)
	if flush == nil && c.span == nil {
		return tp.sendOther(sent.WithContext(ctx), pos, lost)
	}
	return c.send(tp.next, sent, flush)
}

// CloseIdleConnections is what [http.Client.CloseIdleConnections] looks for.
func (tp *transport) CloseIdleConnections() {
	(&http.Client{Transport: tp.next}).CloseIdleConnections()
}

// callSite returns the place in the program's own code that led to a request.
func callSite() uintptr { return callsite.Find() }

// The metadata that a model call is given.
const (
	metaUnread  = "unread"  // what could not be read or kept
	metaRetried = "retried" // why the attempt before the last failed
)

// unnamedModel names a call whose request names no model.
const unnamedModel = "unknown"

var errBasePanicked error = &runError{text: "the transport panicked"}

// A modelCall records one request to a model. It is the wire.Observer of the response.
type modelCall struct {
	retries  *wire.Retries
	scope    wire.Scope
	pos      position
	lost     bool
	caller   uintptr
	req      *http.Request
	endpoint wire.Endpoint

	body    []byte
	request wire.Request
	attempt wire.Attempt
	span    *Span // nil if the request is no model call after all
	decoder *wire.Decoder
}

// newModelCall must be called by the goroutine that sends the request.
func newModelCall(retries *wire.Retries, pos position, lost bool, req *http.Request, endpoint wire.Endpoint) *modelCall {
	var parent int64
	if pos.span != nil {
		parent = pos.span.rec.id
	}
	return &modelCall{retries: retries, scope: retries.Scope(pos.tracer.idBase, parent), pos: pos, lost: lost, req: req, endpoint: endpoint}
}

// begin starts the call's run, or reopens the one that the request retries.
func (c *modelCall) begin(body []byte, whole bool) {
	t := c.pos.tracer
	t.redactor.LearnRequest(c.req, body)
	var ok bool
	if c.request, ok = c.endpoint.Request(body); !ok {
		return
	}
	c.body = body
	if c.attempt, ok = c.retries.Resume(c.scope, c.req, body); ok {
		if c.span = t.reopen(c.attempt); c.span != nil {
			return
		}
	}
	kind := LLM
	if c.endpoint.API.Embeds() {
		kind = Embedding
	}
	c.span = c.pos.start(nil, kind, cmp.Or(c.request.Model, unnamedModel), c.caller) //nolint:staticcheck // the span is never used as a context
	c.attempt = wire.Attempt{Run: c.span.rec.id, Number: 1}
	c.update(func(r *record, d *detail, x *extra) {
		if r.flags |= observed; c.lost {
			r.flags |= lostContext
		}
		switch {
		case !whole || c.req.Header.Get("Content-Encoding") != "":
			x.setMeta(metaUnread, fmt.Sprintf("the request was compressed, incomplete or over %d MiB", wire.MaxRequest>>20))
		case len(body) > 0:
			d.input = payload{requestBody{c.endpoint, body}}
		}
	})
}

// reopen takes back the failure of a run for another attempt. It returns nil if the run was dropped.
func (t *Tracer) reopen(a wire.Attempt) *Span {
	t.lock()
	defer t.unlock()
	i, ok := t.find(a.Run)
	if !ok || !t.runs[i].has(observed) || !t.runs[i].has(failed) {
		return nil
	}
	r := t.runs[i].clone() // snapshots keep the failure they saw
	t.runs[i] = r
	x, order := t.extraOf(r), r.order
	if a.Number > max(x.attempts, 1) {
		x.setMeta(metaRetried, x.err.text)
	}
	r.flags &^= ended | failed
	x.err, x.attempts = nil, a.Number
	t.begin(r, r.start)
	r.order = order
	return &Span{tracer: t, rec: r}
}

func (c *modelCall) update(change func(*record, *detail, *extra)) {
	c.span.update(func(r *record, d *detail) { change(r, d, d.ensureExtra()) })
}

// send makes the request and arranges for the run to end. flush is from wire.CopyBody.
func (c *modelCall) send(base http.RoundTripper, sent *http.Request, flush func()) (resp *http.Response, err error) {
	outcome := errBasePanicked
	defer func() {
		if flush != nil {
			flush()
		}
		switch {
		case c.span == nil:
		case outcome != nil:
			c.fail(0, outcome)
		default:
			c.watch(resp)
		}
	}()
	resp, err = base.RoundTrip(sent)
	if outcome = err; err == nil && resp == nil {
		outcome = errors.New("the transport returned no response")
	}
	if resp != nil && resp.Request == sent {
		resp.Request = c.req
	} else if resp != nil {
		c.pos.tracer.redactor.LearnRequest(resp.Request, nil) // the base may have added the key
	}
	return resp, err
}

// fail ends the run at once, so that none is left open by a retry that never comes.
func (c *modelCall) fail(status int, err error) {
	c.span.end(captureError(err))
	if status != 0 {
		err = nil
	}
	c.retries.Failed(c.scope, c.req, c.body, c.attempt, status, err)
}

func (c *modelCall) watch(resp *http.Response) {
	c.decoder = c.endpoint.NewDecoder(c.request, resp)
	if c.decoder.Accepted() {
		c.update(func(r *record, _ *detail, _ *extra) { r.flags |= answered })
	} else {
		c.decoder.End(nil)
		c.fail(resp.StatusCode, c.decoder.Err)
	}
	observer, err := wire.Inflate(resp.Header.Get("Content-Encoding"), c)
	switch {
	case resp.StatusCode == http.StatusSwitchingProtocols: // the body is a connection, which a wrapper would hide
		c.finish(wire.Reply{Unread: "the response switched protocols"})
	case resp.Body == nil || resp.Body == http.NoBody:
		c.End(io.EOF)
	case err == nil:
		resp.Body = wire.Tee(c.req.Context(), resp.Body, observer)
	case c.decoder.Accepted():
		c.finish(wire.Reply{Unread: err.Error()})
	}
}

// Observe implements wire.Observer.
func (c *modelCall) Observe(p []byte) bool {
	before := c.decoder.Chunks
	done := c.decoder.Observe(p)
	if chunks := c.decoder.Chunks; chunks > before {
		c.update(func(_ *record, _ *detail, x *extra) { c.noteChunks(x, chunks) })
	}
	return done
}

func (c *modelCall) noteChunks(x *extra, chunks int) {
	if x.chunks == 0 && chunks > 0 {
		x.firstChunk = c.pos.tracer.now()
	}
	x.chunks = chunks
}

// End implements wire.Observer.
func (c *modelCall) End(cause error) {
	c.decoder.End(cause)
	if c.decoder.Accepted() {
		c.finish(c.decoder.Reply)
		return
	}
	// The run failed at the status. Now the provider's reason is known too.
	t := c.pos.tracer
	t.lock()
	defer t.unlock()
	if i, ok := t.find(c.attempt.Run); ok && t.runs[i] == c.span.rec {
		t.extraOf(t.edit(c.attempt.Run)).err = &runError{text: c.decoder.Err.Error()}
	}
}

func (c *modelCall) finish(reply wire.Reply) {
	var output payload
	if n := len(reply.Messages); n == 1 {
		output = payload{messageFromWire(reply.Messages[0])}
	} else if n > 1 {
		output = payload{messagesFromWire(reply.Messages)}
	}
	usage, cost, costFlags := c.bill(reply)
	billing := reply.Extras
	c.update(func(r *record, d *detail, x *extra) {
		if reply.HasUsage {
			r.flags |= hasUsage
		}
		if r.flags |= costFlags; reply.CutShort {
			r.flags |= cutShort
		}
		d.output, d.model, d.usage, d.cost, x.billing = output, reply.Model, usage, cost, &billing
		c.noteChunks(x, reply.Chunks)
		if reply.Unread != "" {
			x.setMeta(metaUnread, reply.Unread)
		}
	})
	c.span.End(&reply.Err)
	if reply.CutShort && c.req.Context().Err() != nil {
		c.pos.releaseSpans()
	}
}

// bill returns the call's usage, and its cost where that is not simply the usage at the model's price.
func (c *modelCall) bill(reply wire.Reply) (usage Usage, cost float64, f flags) {
	usage = Usage(reply.Usage)
	if reply.HasCost && invalidCost(reply.Cost) == "" {
		return usage, reply.Cost, hasCost
	}
	if !reply.HasUsage || len(reply.Advice) == 0 {
		return usage, 0, 0
	}
	prices := &c.pos.tracer.prices
	cost, known := prices.Cost(cmp.Or(reply.Model, c.request.Model), reply.Usage, &reply.Extras)
	for _, advice := range reply.Advice {
		usd, ok := prices.Cost(advice.Model, advice.Usage, &price.Extras{Provider: reply.Extras.Provider})
		cost, known = cost+usd, known && ok
		usage.add(Usage(advice.Usage))
	}
	if !known {
		return usage, 0, priced
	}
	return usage, cost, priced | hasCost
}

// A requestBody is a model call's input. Its conversation is decoded only when read.
type requestBody struct {
	endpoint wire.Endpoint
	body     []byte
}

func (b requestBody) json() json.RawMessage {
	if jsonscan.Valid(b.body) {
		return bytes.Clone(b.body)
	}
	return jsonscan.AppendString(nil, b.body)
}

func (b requestBody) messages() []Message { return messagesFromWire(b.endpoint.Messages(b.body)) }

func messagesFromWire(turns []wire.Message) []Message {
	var messages []Message
	for _, turn := range turns {
		messages = append(messages, messageFromWire(turn))
	}
	return messages
}

func messageFromWire(turn wire.Message) Message {
	m := Message{Role: turn.Role, Content: turn.Content, ToolCallID: turn.ToolCallID, FinishReason: turn.FinishReason}
	for _, call := range turn.ToolCalls {
		m.ToolCalls = append(m.ToolCalls, ToolCall(call))
	}
	return m
}
