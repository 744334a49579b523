package agenttrace

import (
	"context"
	"net/http"

	"github.com/agenttrace/agenttrace/internal/callsite"
	"github.com/agenttrace/agenttrace/internal/mcpwire"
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
