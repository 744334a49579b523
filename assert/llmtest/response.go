package llmtest

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
	"sync"

	"github.com/agenttrace/agenttrace/internal/mimic"
)

// respond returns a response whose body gives the pieces, and then what end returns.
// The context given to end is also done once the body is closed.
func (r *request) respond(status int, header http.Header, pieces [][]byte, end func(context.Context) error) *http.Response {
	return &http.Response{
		Status: strings.TrimSpace(fmt.Sprintf("%d %s", status, http.StatusText(status))), StatusCode: status,
		Proto: "HTTP/1.1", ProtoMajor: 1, ProtoMinor: 1,
		Header: header, ContentLength: -1, Request: r.Request,
		Body: newBody(r.Context(), pieces, end),
	}
}

func endWith(err error) func(context.Context) error {
	return func(context.Context) error { return err }
}

// respondWith returns a response with a provider's body, after which a read gives err.
func (r *request) respondWith(status int, header http.Header, b mimic.Body, err error) *http.Response {
	header.Set("Content-Type", b.ContentType)
	return r.respond(status, header, b.Pieces, endWith(err))
}

// reject fails a request for good. SDKs retry after an error of the transport, so a model call gets a status.
func (r *request) reject(message string) (*http.Response, error) {
	if r.call.API == "" {
		return nil, errors.New(message)
	}
	header := http.Header{}
	return r.respondWith(http.StatusBadRequest, header, mimic.Failure(r.call.API, http.StatusBadRequest, message, header), io.EOF), nil
}

// A body gives at most one piece to each read, as a network might.
type body struct {
	ctx    context.Context
	cancel context.CancelCauseFunc

	mu     sync.Mutex
	pieces [][]byte
	rest   []byte // of the piece being read
	end    func(context.Context) error
}

func newBody(ctx context.Context, pieces [][]byte, end func(context.Context) error) *body {
	b := &body{pieces: pieces, end: end}
	b.ctx, b.cancel = context.WithCancelCause(ctx)
	return b
}

func (b *body) Read(p []byte) (int, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.ctx.Err() != nil {
		return 0, context.Cause(b.ctx)
	}
	for len(b.rest) == 0 && len(b.pieces) > 0 {
		b.rest, b.pieces = b.pieces[0], b.pieces[1:]
	}
	if len(b.rest) == 0 {
		b.cancel(b.end(b.ctx)) // so that later reads say the same
		return 0, context.Cause(b.ctx)
	}
	n := copy(p, b.rest)
	b.rest = b.rest[n:]
	return n, nil
}

func (b *body) Close() error {
	b.cancel(http.ErrBodyReadAfterClose)
	return nil
}
