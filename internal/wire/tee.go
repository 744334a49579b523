package wire

import (
	"context"
	"errors"
	"io"
	"sync"
)

// An Observer is shown a body as its reader takes it. Its methods are never called concurrently.
type Observer interface {
	// Observe is given each piece read, which it must not keep, and reports whether it has seen all it needs.
	Observe(p []byte) (done bool)

	// End is called once, last. The cause is nil if Observe reported done, io.EOF at the end of the body,
	// ErrClosed if the reader closed it first, or else the error of a read or of the context.
	End(cause error)
}

// ErrClosed is the cause given to an Observer whose body was closed before its end.
var ErrClosed = errors.New("the body was closed before its end")

// Tee returns a body that reads exactly as body does and shows o what is read. It never reads ahead.
// Clients variously read to EOF, close, or do neither, so o ends at the first of those, or when ctx is done.
func Tee(ctx context.Context, body io.ReadCloser, o Observer) io.ReadCloser {
	t := &tee{ctx: ctx, body: body, observer: o}
	if ctx.Done() != nil {
		t.mu.Lock()
		defer t.mu.Unlock()
		t.unwatch = context.AfterFunc(ctx, func() { t.show(nil, ctx.Err()) })
	}
	return t
}

type tee struct {
	ctx  context.Context
	body io.ReadCloser

	mu       sync.Mutex // never held during a read, which a Close may have to interrupt
	observer Observer   // nil once ended
	unwatch  func() bool
}

func (t *tee) Read(p []byte) (int, error) {
	n, err := t.body.Read(p)
	cause := err
	if err != nil && err != io.EOF {
		cause = t.ctxErrOr(err)
	}
	t.show(p[:max(n, 0)], cause)
	return n, err
}

func (t *tee) Close() error {
	t.show(nil, t.ctxErrOr(ErrClosed))
	return t.body.Close()
}

// ctxErrOr prefers the context's error, so that the outcome does not depend on whether the watcher has run yet.
func (t *tee) ctxErrOr(err error) error {
	if done := t.ctx.Err(); done != nil {
		return done
	}
	return err
}

func (t *tee) show(p []byte, cause error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	o := t.observer
	switch {
	case o == nil:
		return
	case len(p) > 0 && o.Observe(p):
		cause = nil
	case cause == nil:
		return
	}
	t.observer = nil
	if t.unwatch != nil {
		t.unwatch()
	}
	o.End(cause)
}
