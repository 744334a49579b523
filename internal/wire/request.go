package wire

import (
	"bytes"
	"context"
	"io"
	"net/http"
	"slices"
	"sync"

	"github.com/agenttrace/agenttrace/internal/jsonscan"
)

// MaxRequest is the size of the largest request body that is kept. Providers accept less.
const MaxRequest = 64 << 20

// CopyBody gives got a copy of req's body, once, and replaces req.Body with one that reads the same.
// The body is whole unless it was over MaxRequest, failed or was left unsent.
//
// A body in memory is read now. GetBody is no way to a copy: in some SDKs it rewinds the body itself.
// Any other body may still be in the making, so it is copied as it is sent, and got may run on another goroutine.
// The result, if not nil, makes got run with what has been sent so far, unless it has run.
func CopyBody(req *http.Request, got func(body []byte, whole bool)) (flush func()) {
	body := req.Body
	switch {
	case body == nil || body == http.NoBody:
		got(nil, true)
		return nil
	case !inMemory(req):
		c := &bodyCopy{got: got}
		req.Body = Tee(context.Background(), body, c)
		return func() { c.End(ErrClosed) }
	}
	data, err := readAhead(body, req.ContentLength)
	read := bytes.NewReader(data)
	switch {
	case err != nil:
		req.Body = readCloser{io.MultiReader(read, failedReader{err}), body}
	case len(data) > MaxRequest:
		req.Body = readCloser{io.MultiReader(read, body), body}
	default:
		_ = body.Close()              // as the base would, whose contract has no place for the error
		req.Body = io.NopCloser(read) // which net/http knows to be in memory, and sends with the header
	}
	got(data, err == nil && len(data) <= MaxRequest)
	return nil
}

// inMemory reports whether reading req's body will not wait. A length alone does not say so: a proxy's
// request has one. AWS's SDK sets no GetBody, but keeps the WriteTo of its buffer.
func inMemory(req *http.Request) bool {
	_, buffered := req.Body.(io.WriterTo)
	return req.GetBody != nil || buffered && req.ContentLength > 0
}

// readAhead reads r to its end, or until it has over MaxRequest bytes. Runs keep the result,
// so unlike bytes.Buffer and io.ReadAll it leaves no spare room when the size is as expected.
func readAhead(r io.Reader, size int64) ([]byte, error) {
	data := make([]byte, 0, min(max(size, 0), MaxRequest)+1)
	for len(data) <= MaxRequest {
		data = slices.Grow(data, 1)
		n, err := r.Read(data[len(data):cap(data)])
		if data = data[:len(data)+n]; err == io.EOF {
			break
		} else if err != nil {
			return data, err
		}
	}
	return data, nil
}

type readCloser struct {
	io.Reader
	io.Closer
}

type failedReader struct{ err error }

func (r failedReader) Read([]byte) (int, error) { return 0, r.err }

// A bodyCopy collects a request's body as it is sent.
type bodyCopy struct {
	mu   sync.Mutex
	body []byte
	got  func(body []byte, whole bool) // nil once called
}

func (c *bodyCopy) Observe(p []byte) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.got == nil || len(c.body)+len(p) > MaxRequest {
		return true
	}
	c.body = append(c.body, p...)
	return false
}

func (c *bodyCopy) End(cause error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if got := c.got; got != nil {
		c.got = nil
		// A reader of JSON may stop at the closing brace.
		got(c.body, cause == io.EOF || jsonscan.Valid(c.body)) //nolint:errorlint // Read returns EOF itself
	}
}
