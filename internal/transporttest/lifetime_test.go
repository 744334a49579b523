package transporttest

import (
	"bytes"
	"compress/gzip"
	"context"
	"errors"
	"io"
	"net/http"
	"runtime"
	"strings"
	"testing"
	"testing/synctest"
	"weak"

	"github.com/agenttrace/agenttrace"
)

// synctest.Test fails if a goroutine is left waiting.
func TestACallLeavesNothingAlive(t *testing.T) {
	var zipped bytes.Buffer
	zip := gzip.NewWriter(&zipped)
	_, _ = io.WriteString(zip, chunk)
	_ = zip.Flush()

	for name, tc := range map[string]struct {
		status         int
		encoding, body string
		close, cancel  bool
	}{
		"read to its last event": {status: 200, body: chunk + done},
		"failed":                 {status: 503, body: "down", close: true},
		"closed":                 {status: 200, body: chunk, close: true},
		"cancelled":              {status: 200, body: chunk, cancel: true},
		"compressed, closed":     {status: 200, encoding: "gzip", body: zipped.String(), close: true},
		"compressed, cancelled":  {status: 200, encoding: "gzip", body: zipped.String(), cancel: true},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				longLived, tr := traced(t)
				rt := agenttrace.Transport(roundTripFunc(func(*http.Request) (*http.Response, error) {
					resp := respond(tc.status, strings.NewReader(tc.body))
					resp.Header.Set("Content-Encoding", tc.encoding)
					return resp, nil
				}))
				value := func() weak.Pointer[[1024]byte] {
					type key struct{}
					value := new([1024]byte)
					ctx := context.WithValue(longLived, key{}, value)
					if tc.cancel {
						var cancel context.CancelFunc
						ctx, cancel = context.WithCancel(ctx)
						defer cancel()
					}
					resp, err := rt.RoundTrip(post(ctx, chatURL, question))
					if err != nil {
						t.Fatal(err)
					}
					if readOnce(t, resp.Body); tc.close {
						_ = resp.Body.Close()
					}
					return weak.Make(value)
				}()
				synctest.Wait()
				runtime.GC()
				if value.Value() != nil {
					t.Error("the request's context is still reachable")
				}
				only(t, tr.Snapshot())
				runtime.KeepAlive(rt)
			})
		})
	}
}

// A cancellation reaches the run through the read and through the context, in either order.
func TestCancellationReadsOneWay(t *testing.T) {
	ctx, tr := traced(t)
	ctx, cancel := context.WithCancelCause(ctx)
	impatient := errors.New("impatient")
	body := open(t, agenttrace.Transport(roundTripFunc(func(*http.Request) (*http.Response, error) {
		return respond(http.StatusOK, readFunc(func([]byte) (int, error) {
			cancel(impatient)
			return 0, impatient // as net/http does
		})), nil
	})), post(ctx, chatURL, question))
	if _, err := io.ReadAll(body); !errors.Is(err, impatient) {
		t.Errorf("the caller got %v", err)
	}
	if run := only(t, tr.Snapshot()); !errors.Is(run.Err(), context.Canceled) {
		t.Errorf("got %s", run)
	}
}

type readFunc func([]byte) (int, error)

func (f readFunc) Read(p []byte) (int, error) { return f(p) }
