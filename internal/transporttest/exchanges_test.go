package transporttest

import (
	"bytes"
	"cmp"
	"io"
	"math"
	"net/http"
	"slices"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/agenttrace/agenttrace"
	"github.com/agenttrace/agenttrace/internal/wire/wiretest"
)

func TestExchanges(t *testing.T) {
	all := wiretest.Exchanges(t)
	for name, wrap := range map[string]func(io.Reader) io.Reader{
		"whole":            iotest.DataErrReader,
		"a byte at a time": iotest.OneByteReader,
	} {
		t.Run(name, func(t *testing.T) {
			for _, x := range all {
				t.Run(x.ID, func(t *testing.T) { checkExchange(t, x, replay(t, x, wrap)) })
			}
			t.Logf("%d exchanges", len(all))
		})
	}
}

func replay(t *testing.T, x wiretest.Exchange, wrap func(io.Reader) io.Reader) *agenttrace.Trace {
	ctx, tr := traced(t)
	base := roundTripFunc(func(req *http.Request) (*http.Response, error) {
		if sent := readAll(t, req.Body); sent != x.Request.Body {
			t.Errorf("the request changed to %.200q", sent)
		}
		resp := respond(x.Response.Status, wrap(bytes.NewReader(x.Body())))
		resp.Header.Set("Content-Type", x.Response.ContentType)
		return resp, nil
	})
	req, err := http.NewRequestWithContext(ctx, x.Request.Method, x.Request.URL, strings.NewReader(x.Request.Body))
	if err != nil {
		t.Fatal(err)
	}
	if got := fetch(t, agenttrace.Transport(base), req); got != string(x.Body()) {
		t.Errorf("the response changed to %.200q", got)
	}
	return tr.Snapshot()
}

func checkExchange(t *testing.T, x wiretest.Exchange, trace *agenttrace.Trace) {
	want := x.Want
	if want.Kind == "none" {
		if len(trace.Runs(agenttrace.Filter{})) > 0 {
			t.Errorf("recorded %s", trace)
		}
		return
	}
	run := only(t, trace)
	if string(run.Kind()) != want.Kind || run.Model() != want.Model || (run.Err() != nil) != want.Error {
		t.Errorf("got %s of model %q, want %+v", run, run.Model(), want)
	}
	wantUsage := agenttrace.Usage{
		Input: *cmp.Or(want.Input, new(0)), Output: *cmp.Or(want.Output, new(0)),
		CacheRead: want.CacheRead, CacheWrite: want.CacheWrite, Reasoning: want.Reasoning,
	}
	if usage, ok := run.Usage(); usage != wantUsage || ok != (want.Input != nil || want.Output != nil) {
		t.Errorf("usage %+v, %v; want %+v", usage, ok, wantUsage)
	}
	var called []string
	for _, call := range run.ToolCalls() {
		called = append(called, call.Name)
	}
	if !slices.Equal(called, want.ToolCalls) {
		t.Errorf("tool calls %q, want %q", called, want.ToolCalls)
	}
	wantCost := cmp.Or(want.Reported, want.Cost)
	if cost, ok := run.Cost(); ok != (wantCost != nil) || ok && math.Abs(cost-*wantCost) > 1e-9 {
		t.Errorf("cost %v, %v; want %v, %v", cost, ok, *cmp.Or(wantCost, new(0.0)), wantCost != nil)
	}
	if _, streamed := run.Stream(); streamed != (x.Stream && x.Response.Status == http.StatusOK) {
		t.Errorf("streamed: %v", streamed)
	}
}
