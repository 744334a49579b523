package mcpwire

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync"

	"github.com/agenttrace/agenttrace/internal/wire"
)

var (
	errNoResponse  = errors.New("the transport returned no response")
	errSameID      = errors.New("a later request had the same id")
	errOtherStream = errors.New("the reply goes to an event stream that was not opened through this transport")
)

// An exchange is one POST and its response.
type exchange struct {
	http *HTTP
	req  *http.Request
	rec  Recorder

	mu     sync.Mutex // the body may be read on another goroutine
	calls  []*Call
	inbox  *inbox
	shared bool // the inbox is that of an HTTP+SSE session
}

func (e *exchange) send(base http.RoundTripper) (resp *http.Response, err error) {
	ctx := e.req.Context()
	sent := e.req.WithContext(ctx)
	flush := wire.CopyBody(sent, e.begin)
	if flush == nil && len(e.calls) == 1 {
		ctx = e.calls[0].Context(ctx)
	}
	if e.rec != nil && (flush != nil || len(e.calls) > 0) {
		sent = sent.WithContext(withClaim(ctx, e.rec, e.claims))
	}
	outcome := errAborted
	defer func() {
		if flush != nil {
			flush()
		}
		switch {
		case len(e.calls) == 0:
		case outcome != nil:
			e.fail(outcome)
		default:
			e.receive(resp)
		}
	}()
	resp, err = base.RoundTrip(sent)
	if outcome = err; err == nil && resp == nil {
		outcome = errNoResponse
	}
	if resp != nil && resp.Request == sent {
		resp.Request = e.req
	}
	return resp, err
}

// claims reports whether the tool's call is recorded here, or further up.
func (e *exchange) claims(tool string) bool {
	e.mu.Lock()
	defer e.mu.Unlock()
	return slices.ContainsFunc(e.calls, func(c *Call) bool { return c.tool == tool }) || isClaimed(e.req.Context(), e.rec, tool)
}

// begin follows the requests in body. It runs before the server can respond to them.
func (e *exchange) begin(body []byte, whole bool) {
	e.mu.Lock()
	defer e.mu.Unlock()
	e.inbox = e.http.stream(e.req)
	e.shared = e.inbox != nil
	for m := range messages(body) {
		if !whole { // the headers repeat what the body may not have got to
			m.method = cmp.Or(m.method, e.req.Header.Get(methodHeader))
		}
		if m.method == cancelled && e.shared {
			e.inbox.cancel(readParams(m.params).requestID)
		}
		if !Follows(m.method, e.rec != nil) || whole && (m.id == "" || !m.versioned) {
			continue
		}
		p := readParams(m.params)
		if !whole {
			p.tool, p.args = cmp.Or(p.tool, e.req.Header.Get(nameHeader)), nil
		}
		if m.method == callTool && isClaimed(e.req.Context(), e.rec, p.tool) {
			continue
		}
		if e.inbox == nil {
			e.inbox = &inbox{server: e.http.server(e.req)}
		}
		c := e.inbox.server.begin(e.rec, m.method, m.id, p, e.req.Response != nil)
		if c == nil {
			continue
		}
		e.calls = append(e.calls, c)
		if e.shared {
			e.inbox.add(e.callerContext(), c)
		}
	}
}

// callerContext returns a context that is done when the caller stops waiting, even after the POST is over.
// A Client with a Timeout, which shows in Cancel, ends the request's context with the POST.
func (e *exchange) callerContext() context.Context {
	if e.req.Cancel != nil { //nolint:staticcheck // net/http still sets it
		return context.Background()
	}
	return e.req.Context()
}

func (e *exchange) fail(err error) {
	for _, c := range e.calls {
		if e.shared {
			e.inbox.drop(c, err)
		} else {
			c.failForNow(err)
		}
	}
}

func (e *exchange) receive(resp *http.Response) {
	ctx := e.req.Context()
	switch {
	case resp.StatusCode/100 != 2:
		// The client may never touch the body, so the calls fail now, and the body can only add the reason.
		status := strings.TrimSpace(fmt.Sprintf("HTTP %d %s", resp.StatusCode, http.StatusText(resp.StatusCode)))
		e.fail(errors.New(status))
		if resp.StatusCode >= http.StatusBadRequest && e.rec != nil {
			_ = watch(ctx, resp, &refusal{e, status})
		}
	case e.shared:
	case resp.StatusCode == http.StatusAccepted && !isReadable(resp):
		e.fail(errOtherStream)
	default:
		for _, c := range e.calls {
			if id := resp.Header.Get(sessionHeader); id != "" && isHandshake(c.method) && id != e.req.Header.Get(sessionHeader) {
				c.server = e.http.open(keyOf(address(e.req), id))
			}
			e.inbox.add(ctx, c)
		}
		if err := watch(ctx, resp, reply{e.inbox}); err != nil {
			e.inbox.close(err)
		}
	}
}

// A reply is the body of a good response.
type reply struct{ *inbox }

func (r reply) event(ev wire.Event) (done bool) {
	if ev.TooLarge {
		r.overlook(false)
	}
	for m := range responses(ev) {
		if m.id == "" && m.err != nil { // the server could not tell which request it refuses
			r.close(m.err)
		} else {
			r.deliver(m)
		}
	}
	return r.isEmpty()
}

func (r reply) end(cause error) { r.close(cutShort(cause)) }

// A refusal is the body of a response whose status has failed the calls.
type refusal struct {
	*exchange
	status string
}

func (r *refusal) event(ev wire.Event) (done bool) {
	for m := range responses(ev) {
		for _, c := range r.calls {
			if m.err == nil || m.id != c.id && len(r.calls) > 1 && m.id != "" {
				continue
			}
			if again := c.server.resume(r.rec, func(u unfinished) bool { return u.Attempt == c.Attempt }); again != nil {
				again.failForNow(fmt.Errorf("%s: %w", r.status, m.err))
			}
		}
	}
	return true
}

func (*refusal) end(error) {}
