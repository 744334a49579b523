package transporttest

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"
	"testing/iotest"
	"testing/synctest"
	"time"

	"github.com/agenttrace/agenttrace"
)

// byHeader answers with the status that the request's Status header asks for; 0 is a broken connection.
var byHeader = roundTripFunc(func(req *http.Request) (*http.Response, error) {
	var status int
	_, _ = fmt.Sscan(req.Header.Get("Status"), &status)
	switch status {
	case 0:
		return nil, errors.New("connection reset")
	case http.StatusOK:
		return respond(status, strings.NewReader(answer)), nil
	}
	return respond(status, strings.NewReader(`{"error":{"message":"not now"}}`)), nil
})

// outcomes gives each run's attempts, with a ! if it failed.
func outcomes(t *testing.T, trace *agenttrace.Trace) string {
	t.Helper()
	if problems := trace.Problems(); len(problems) > 0 {
		t.Errorf("problems: %v", problems)
	}
	var all []string
	for _, run := range trace.Runs(agenttrace.Filter{Kind: agenttrace.LLM}) {
		text := fmt.Sprint(run.Attempts())
		if run.Err() != nil {
			text += "!"
		}
		all = append(all, text)
	}
	return strings.Join(all, " ")
}

func TestRetries(t *testing.T) {
	// A step is a status, then how its request differs from a fresh copy of the same one.
	for _, tc := range []struct{ why, steps, want string }{
		{"a numbered retry", "429:count=0 0:count=1 200:count=2", "3"},
		{"AWS numbers from 1", "503:aws=1 200:aws=2", "2"},
		{"all attempts fail", "500:count=0 500:count=1", "2!"},
		{"a first attempt is a new call", "429:count=0 200:count=0", "1! 1"},
		{"also from AWS", "500:aws=1 500:aws=2 200:aws=1", "2! 1"},
		{"also if the very request is sent again", "500:count=0 500:same 200:same", "1! 1! 1"},
		{"a loop around an SDK", strings.Repeat("500:count=0 ", 40) + "200:count=0", strings.Repeat("1! ", 40) + "1"},
		{"a long loop without one", strings.Repeat("500 ", 40) + "200", "41"},
		{"interleaved calls", "429:count=0 429:count=0 429:count=1 200:count=2 200:count=1", "2 3"},
		{"the program's own loop", "429 503 200", "3"},
		{"a retry that never comes", "429", "1!"},
		{"successes are never retried", "200 200", "1 1"},
		{"nor is a refusal", "400 200", "1! 1"},
		{"a client that resends shows where its call ends", "429 429:same 429 200:same", "2! 2"},
		{"another question", "429 200:body", "1! 1"},
		{"another caller", "429 200:parent", "1! 1"},
		{"much later", "429 200:later", "1! 1"},
	} {
		t.Run(tc.why, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				ctx, tr := traced(t)
				rt := agenttrace.Transport(byHeader)
				var last *http.Request
				for step := range strings.FieldsSeq(tc.steps) {
					status, change, _ := strings.Cut(step, ":")
					change, n, _ := strings.Cut(change, "=")
					req := post(ctx, chatURL, question)
					switch change {
					case "count":
						req.Header.Set("X-Stainless-Retry-Count", n)
					case "aws":
						req.Header.Set("Amz-Sdk-Request", "ttl=20260101T000000Z; attempt="+n+"; max=3")
					case "same":
						last.Body, req = req.Body, last
					case "body":
						req = post(ctx, chatURL, question+" ")
					case "parent":
						ctx, span := agenttrace.Start(ctx, agenttrace.Agent, "other")
						req = req.WithContext(ctx)
						span.End(nil)
					case "later":
						time.Sleep(time.Hour)
					}
					req.Header.Set("Status", status)
					if resp, err := rt.RoundTrip(req); err == nil && status == "200" { //nolint:bodyclose // a failure must end without it
						readAll(t, resp.Body)
					}
					last = req
				}
				if got := outcomes(t, tr.Snapshot()); got != tc.want {
					t.Errorf("got %q, want %q", got, tc.want)
				}
			})
		})
	}
}

func TestRetryLeavesSnapshotsAlone(t *testing.T) {
	ctx, tr := traced(t)
	rt := agenttrace.Transport(byHeader)
	ask := func(status string) io.Reader {
		req := post(ctx, chatURL, question)
		req.Header.Set("Status", status)
		return open(t, rt, req)
	}
	body := ask("429")
	atStatus := tr.Snapshot()
	readAll(t, body)
	atReason := tr.Snapshot()
	readAll(t, ask("200"))

	const reason = "429 Too Many Requests: not now"
	first, second, last := only(t, atStatus), only(t, atReason), only(t, tr.Snapshot())
	if first.Err().Error() != "429 Too Many Requests" || second.Err().Error() != reason || last.Err() != nil || last.Meta()["retried"] != reason {
		t.Errorf("got %s, then %s, then %s with %v", first, second, last, last.Meta())
	}
}

func TestParallelIdenticalCalls(t *testing.T) {
	const calls = 50
	ctx, tr := traced(t)
	rt := agenttrace.Transport(byHeader)
	var wg sync.WaitGroup
	for range calls {
		wg.Go(func() {
			for _, status := range []string{"429", "200"} {
				req := post(ctx, chatURL, question)
				req.Header.Set("Status", status)
				fetch(t, rt, req)
				tr.Snapshot()
			}
		})
	}
	wg.Wait()
	runs, attempts := tr.Snapshot().Runs(agenttrace.Filter{}), 0
	for _, run := range runs {
		attempts += run.Attempts()
	}
	if got := runs.Totals(); got.Runs != calls || got.Errors != 0 || got.Usage.Input != 100*calls || attempts != 2*calls {
		t.Errorf("got %+v in %d attempts", got, attempts)
	}
}

func TestRedirectIsNoRetry(t *testing.T) {
	mux := http.NewServeMux()
	mux.Handle("/old/", http.RedirectHandler("/chat/completions", http.StatusTemporaryRedirect))
	mux.HandleFunc("/chat/", func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, answer) })
	server := httptest.NewServer(mux)
	defer server.Close()
	ctx, tr := traced(t)
	fetch(t, agenttrace.Transport(server.Client().Transport), post(ctx, server.URL+"/old/chat/completions", question))
	if got := outcomes(t, tr.Snapshot()); got != "1" {
		t.Errorf("got %q", got)
	}
}

// Workers that sample one prompt send identical requests. One's success must not hide another's failure.
func TestOtherGoroutinesDoNotRetry(t *testing.T) {
	for _, tc := range []struct{ why, first, second, want string }{
		{"two workers", "", "", "1! 1"},
		{"a numbered retry may come from anywhere", "0", "1", "2"},
	} {
		ctx, tr := traced(t)
		rt := agenttrace.Transport(byHeader)
		for _, step := range [][2]string{{"503", tc.first}, {"200", tc.second}} {
			var wg sync.WaitGroup
			wg.Go(func() {
				req := post(ctx, chatURL, question)
				req.Header = http.Header{"Status": {step[0]}, "X-Stainless-Retry-Count": {step[1]}}
				fetch(t, rt, req)
			})
			wg.Wait()
		}
		if got := outcomes(t, tr.Snapshot()); got != tc.want {
			t.Errorf("%s: got %q, want %q", tc.why, got, tc.want)
		}
	}
}

func TestRetryJoinsItsOwnCall(t *testing.T) {
	ctx, tr := traced(t)
	rt := agenttrace.Transport(byHeader)
	ask := func(status, count string) {
		req := post(ctx, chatURL, question)
		req.Header = http.Header{"Status": {status}, "X-Stainless-Retry-Count": {count}}
		fetch(t, rt, req)
	}
	ask("429", "0")
	var other sync.WaitGroup
	other.Go(func() { ask("429", "0") })
	other.Wait()
	ask("200", "1")
	if got := outcomes(t, tr.Snapshot()); got != "2 1!" {
		t.Errorf("got %q", got)
	}
}

// net/http reads such a body, and so shows it to the transport, on a goroutine of its own.
func TestRetryWithAStreamedRequest(t *testing.T) {
	statuses := make(chan int, 2)
	statuses <- http.StatusTooManyRequests
	statuses <- http.StatusOK
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		readAll(t, r.Body)
		w.WriteHeader(<-statuses)
		_, _ = io.WriteString(w, answer)
	}))
	defer server.Close()
	ctx, tr := traced(t)
	rt := agenttrace.Transport(server.Client().Transport)
	for range 2 {
		req := post(ctx, server.URL+"/v1/chat/completions", question)
		req.Body, req.GetBody = io.NopCloser(iotest.HalfReader(req.Body)), nil
		fetch(t, rt, req)
	}
	if got := outcomes(t, tr.Snapshot()); got != "2" {
		t.Errorf("got %q", got)
	}
}
