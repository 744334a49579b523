package llmtest

import (
	"bytes"
	"cmp"
	"errors"
	"flag"
	"fmt"
	"io"
	"net/http"
	"os"
	"runtime"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/agenttrace/agenttrace/internal/atomicfile"
	"github.com/agenttrace/agenttrace/internal/recording"
	"github.com/agenttrace/agenttrace/internal/text"
	"github.com/agenttrace/agenttrace/internal/wire"
)

// A recorder sends requests on, and writes what came of them when the test ends.
// Masking waits until then too, so that it knows every secret.
type recorder struct {
	host
	replayOptions
	path string

	capturesMu sync.Mutex
	captures   []*capture
}

// A capture collects one exchange. It is the wire.Observer of the response.
type capture struct {
	*request
	began time.Time

	mu      sync.Mutex
	status  int
	header  http.Header
	content collector
	took    time.Duration // until it ended
	cause   error         // of its end; nil until then
}

func (rec *recorder) answer(r *request) (*http.Response, error) {
	c := &capture{request: &request{r.Clone(r.Context()), r.body, r.call}, began: time.Now()}
	rec.capturesMu.Lock()
	rec.captures = append(rec.captures, c)
	rec.capturesMu.Unlock()

	out := r.Clone(r.Context())
	out.Header.Del("Accept-Encoding") // net/http then asks only for what it can undo
	out.Body, out.GetBody, out.ContentLength = nil, nil, int64(len(r.body))
	if len(r.body) > 0 {
		out.GetBody = func() (io.ReadCloser, error) { return io.NopCloser(bytes.NewReader(r.body)), nil }
		out.Body, _ = out.GetBody()
	}
	resp, err := rec.base.RoundTrip(out)
	if err != nil {
		c.End(err)
		return nil, err
	}
	rec.secrets.LearnRequest(resp.Request, nil) // the base may have added a key
	observer, err := wire.Inflate(resp.Header.Get("Content-Encoding"), c)
	if resp.StatusCode == http.StatusSwitchingProtocols {
		err = errors.New("a connection that switches protocols cannot be recorded")
	}
	if err != nil {
		resp.Body.Close()
		return rec.refuse(r, rec.show(err.Error()), nil)
	}
	c.mu.Lock()
	c.status, c.header = resp.StatusCode, resp.Header.Clone()
	c.mu.Unlock()

	resp.Request, resp.Body = r.Request, wire.Tee(r.Context(), cmp.Or(resp.Body, io.ReadCloser(http.NoBody)), observer)
	if recording.IsStream(resp.Header.Get("Content-Type")) || r.call.Stream && resp.StatusCode == http.StatusOK {
		return resp, nil
	}
	// Read here, the body is whole even if the caller never looks at it.
	live := resp.Body
	defer live.Close()
	data, err := io.ReadAll(io.LimitReader(live, recording.MaxBody+1))
	if len(data) > recording.MaxBody {
		return rec.refuse(r, errBodyTooLarge.Error(), nil)
	}
	rec.secrets.LearnRequest(nil, data) // a token that was issued
	resp.Body = newBody(r.Context(), [][]byte{data}, endWith(cmp.Or(err, io.EOF)))
	return resp, nil
}

var errBodyTooLarge = fmt.Errorf("a response is over the limit of %d MiB", recording.MaxBody>>20)

func (c *capture) Observe(p []byte) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.content.Observe(p)
}

func (c *capture) End(cause error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	deadline, timed := c.Context().Deadline()
	if cause == nil {
		cause = errBodyTooLarge
	} else if !errors.Is(cause, io.EOF) && (c.Context().Err() != nil || timed && !time.Now().Before(deadline)) {
		cause = wire.ErrClosed
	}
	c.cause, c.took = cause, time.Since(c.began)
}

// A collector is a wire.Observer that keeps a body, or a little more than the largest.
type collector struct{ data []byte }

func (c *collector) Observe(p []byte) bool {
	c.data = append(c.data, p...)
	return len(c.data) > recording.MaxBody
}

func (*collector) End(error) {}

// kept returns what a recording keeps of r.
func (r *request) kept(mask recording.Mask) recording.Request {
	body := r.body
	if encoding := r.Header.Get("Content-Encoding"); encoding != "" {
		var plain collector
		if o, err := wire.Inflate(encoding, &plain); err == nil {
			o.Observe(body)
			o.End(io.EOF)
			body = plain.data
		}
	}
	return recording.NewRequest(r.Request, body, mask)
}

func (c *capture) exchange(mask recording.Mask) (*recording.Exchange, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if errors.Is(c.cause, errBodyTooLarge) {
		return nil, c.cause
	}
	x := &recording.Exchange{Request: c.kept(mask)}
	if c.status != 0 {
		x.SetResponse(c.status, c.header, c.content.data, mask)
	}
	switch {
	case c.status != 0 && c.cause == io.EOF: //nolint:errorlint // only EOF itself is a body's end
	case c.cause != nil && !errors.Is(c.cause, wire.ErrClosed):
		x.Broken = cmp.Or(mask(c.cause.Error()), "error")
	case !x.Replied() && !c.complete():
		x.Abandoned = cmp.Or(c.took, time.Since(c.began)).Truncate(time.Millisecond) + time.Millisecond
	}
	return x, nil
}

// complete reports whether a model's last event came. SDKs stop there, short of EOF.
func (c *capture) complete() bool {
	if c.call.API == "" || c.status == 0 {
		return false
	}
	d := c.call.NewDecoder(c.call.Request, &http.Response{StatusCode: c.status, Header: c.header})
	return d.Observe(c.content.data)
}

func (rec *recorder) finish() {
	rec.t.Helper()
	if rec.t.Failed() || rec.t.Skipped() || unwinding() {
		rec.t.Logf("%s: not written, since the test did not pass", rec.path)
	} else if err := rec.write(); err != nil {
		rec.fail("not written: " + err.Error())
	}
}

func (rec *recorder) write() error {
	rec.capturesMu.Lock()
	defer rec.capturesMu.Unlock()
	var exchanges []*recording.Exchange
	for _, c := range rec.captures {
		x, err := c.exchange(rec.mask)
		if err != nil {
			return err
		}
		exchanges = append(exchanges, x)
	}
	if _, err := os.Stat(rec.path); err == nil {
		if doubt := rec.doubt(exchanges); doubt != "" {
			return errors.New(doubt + "; to record that, delete the old file first")
		}
	}
	data := recording.Format(exchanges)
	if len(data) > recording.MaxFile {
		return errFileTooLarge
	}
	return atomicfile.Write(rec.path, data)
}

// doubt says why the exchanges look like an accident, which must not replace a good recording, or returns "".
func (rec *recorder) doubt(exchanges []*recording.Exchange) string {
	if mayOmitSubtests(rec.t) {
		return "-run or -skip may have left out some of the test's subtests"
	}
	if len(exchanges) == 0 {
		return "the test made no request"
	}
	retried := map[string]bool{}
	for _, x := range slices.Backward(exchanges) {
		request := x.Method + " " + x.URL + " " + string(x.Body.Data)
		switch {
		case retried[request]:
		case x.Broken != "":
			return text.Line(x.Method+" "+x.URL, maxLine) + " ended in the error " + text.Line(x.Broken, maxLine)
		case x.Status >= http.StatusInternalServerError || slices.Contains(accidents, x.Status):
			return fmt.Sprintf("%s ended in status %d", text.Line(x.Method+" "+x.URL, maxLine), x.Status)
		}
		retried[request] = true
	}
	// Google answers a bad key with 400, and a network that is down may answer nothing.
	if !slices.ContainsFunc(exchanges, func(x *recording.Exchange) bool { return 0 < x.Status && x.Status < http.StatusBadRequest }) {
		return "no request succeeded"
	}
	return ""
}

// mayOmitSubtests reports whether a flag of go test reaches below t.
func mayOmitSubtests(t testing.TB) bool {
	return slices.ContainsFunc([]string{"test.run", "test.skip"}, func(name string) bool {
		f := flag.Lookup(name)
		return f != nil && strings.Count(f.Value.String(), "/") > strings.Count(t.Name(), "/")
	})
}

var accidents = []int{http.StatusUnauthorized, http.StatusPaymentRequired, http.StatusForbidden, http.StatusRequestTimeout, http.StatusTooManyRequests}

// unwinding reports whether a clean-up runs because of a panic or runtime.Goexit.
// Package testing marks such a test as failed only after its clean-ups.
func unwinding() bool {
	var pcs [64]uintptr
	frames := runtime.CallersFrames(pcs[:runtime.Callers(0, pcs[:])])
	for {
		f, more := frames.Next()
		if f.Function == "runtime.gopanic" || f.Function == "runtime.Goexit" {
			return true
		} else if !more {
			return false
		}
	}
}
