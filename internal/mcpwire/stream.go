package mcpwire

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"iter"
	"net/http"
	"net/url"

	"github.com/agenttrace/agenttrace/internal/jsonscan"
	"github.com/agenttrace/agenttrace/internal/wire"
)

// A listener takes the events of a body. A JSON body is one event.
type listener interface {
	event(wire.Event) (done bool)
	end(cause error) // as for a wire.Observer
}

// watch shows l the body of resp as the client reads it. After an error, l is shown nothing.
func watch(ctx context.Context, resp *http.Response, l listener) error {
	if resp.Body == nil || resp.Body == http.NoBody {
		l.end(io.EOF)
		return nil
	}
	var split wire.Observer = &jsonBody{listener: l}
	if isType(resp.Header.Get("Content-Type"), eventStream) {
		split = &eventBody{listener: l}
	}
	observer, err := wire.Inflate(resp.Header.Get("Content-Encoding"), split)
	if err == nil {
		resp.Body = wire.Tee(ctx, resp.Body, observer)
	}
	return err
}

// isReadable reports whether resp says that its body holds messages.
func isReadable(resp *http.Response) bool {
	kind := resp.Header.Get("Content-Type")
	return resp.ContentLength != 0 && (isType(kind, plainJSON) || isType(kind, eventStream))
}

type eventBody struct {
	listener
	sse  wire.SSE
	done bool
}

func (b *eventBody) emit(ev wire.Event) { b.done = b.done || b.event(ev) }

func (b *eventBody) Observe(p []byte) bool {
	b.sse.Split(p, b.emit)
	return b.done
}

func (b *eventBody) End(cause error) {
	if errors.Is(cause, io.EOF) { // both SDKs take a last event that no blank line follows
		b.sse.Flush(b.emit)
	}
	b.end(cause)
}

// A jsonBody is over at its closing bracket, where many clients stop reading.
type jsonBody struct {
	listener
	text   bytes.Buffer
	framer jsonscan.Framer
}

func (b *jsonBody) Observe(p []byte) bool {
	if b.text.Len() == 0 {
		if p = bytes.TrimLeft(p, " \t\r\n"); len(p) == 0 {
			return false
		} else if p[0] != '{' && p[0] != '[' {
			return true
		}
	}
	room := wire.MaxEvent - b.text.Len()
	b.text.Write(p[:min(len(p), room)])
	n, complete := b.framer.End(b.text.Bytes())
	if !complete && len(p) <= room {
		return false
	}
	b.event(wire.Event{Data: b.text.Bytes()[:n], TooLarge: !complete})
	return true
}

func (b *jsonBody) End(cause error) { b.end(cause) }

// responses yields the responses in an event. A malformed one has none, since the client cannot read it either.
func responses(ev wire.Event) iter.Seq[message] {
	return func(yield func(message) bool) {
		if name := string(ev.Name); name != "" && name != "message" || !jsonscan.Valid(ev.Data) {
			return
		}
		for m := range messages(ev.Data) {
			if m.isResponse() && !yield(m) {
				return
			}
		}
	}
}

var errUnanswered = errors.New("the reply ended with no readable response to the call")

// cutShort returns the error of the calls that still wait when a body ends.
func cutShort(cause error) error {
	switch {
	case cause == nil || errors.Is(cause, io.EOF):
		return errUnanswered
	case errors.Is(cause, context.Canceled) || errors.Is(cause, context.DeadlineExceeded):
		return cause
	}
	return fmt.Errorf("the reply broke off: %w", cause)
}

// A resumedStream brings the responses that a broken stream did not.
type resumedStream struct {
	server *Server
	rec    Recorder
}

func (s *resumedStream) event(ev wire.Event) (done bool) {
	for m := range responses(ev) {
		if c := s.server.resume(s.rec, func(u unfinished) bool { return u.id == m.id }); c != nil {
			c.respond(m)
		} else if r := readResult(m.result); len(r.tools) > 0 {
			(&Call{server: s.server, rec: s.rec}).end(r, false, Outcome{})
		}
	}
	return false
}

func (*resumedStream) end(error) {}

// A sessionStream is any event stream until its first event. If that names an address to post requests to,
// it is an HTTP+SSE session, and brings their responses.
type sessionStream struct {
	http  *HTTP
	url   *url.URL // until the first event
	key   sessionKey
	inbox *inbox
}

func (s *sessionStream) event(ev wire.Event) (done bool) {
	switch {
	case string(ev.Name) == "endpoint" && s.inbox == nil:
		endpoint, err := s.url.Parse(string(bytes.TrimSpace(ev.Data)))
		if err != nil {
			return true
		}
		s.url, s.key, s.inbox = nil, keyOf(endpoint, ""), &inbox{server: new(Server)}
		s.http.addStream(s.key, s.inbox)
	case s.inbox == nil:
		return true
	case ev.TooLarge:
		s.inbox.overlook(true)
	default:
		for m := range responses(ev) {
			s.inbox.deliver(m)
		}
	}
	return false
}

func (s *sessionStream) end(cause error) {
	if s.inbox != nil {
		s.http.removeStream(s.key, s.inbox)
		s.inbox.close(cutShort(cause))
	}
}
