package frameworks_test

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/agenttrace/agenttrace"
	"github.com/agenttrace/agenttrace/assert"
)

const (
	modelName = "m-5"
	callCost  = 0.0004 // of 100 tokens in and 20 out
)

// serveModel starts a chat completions endpoint and returns its address. The last message decides
// the reply: "retry" gets a 429 first, "hang" never finishes, and "look it up" calls a tool.
func serveModel(t *testing.T) string {
	var refused atomic.Bool
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		var req struct {
			Stream   bool
			Messages []struct{ Content json.RawMessage }
		}
		if body, _ := io.ReadAll(r.Body); json.Unmarshal(body, &req) != nil {
			t.Errorf("bad request %s", body)
			return
		}
		last := string(req.Messages[len(req.Messages)-1].Content)
		pieces, finish := []string{`{"role":"assistant","content":"Tides"}`, `{"content":" turn."}`}, "stop"
		whole := `{"role":"assistant","content":"Tides turn."}`
		if strings.Contains(last, "look it up") {
			whole = `{"role":"assistant","tool_calls":[{"index":0,"id":"c1","type":"function","function":{"name":"lookup","arguments":"{\"q\":\"tides\"}"}}]}`
			pieces, finish = []string{whole}, "tool_calls"
		}
		const head, usage = `{"id":"r1","model":"` + modelName + `",`, `"usage":{"prompt_tokens":100,"completion_tokens":20,"total_tokens":120}}`
		w.Header().Set("Content-Type", "application/json")
		switch {
		case strings.Contains(last, "retry") && !refused.Swap(true):
			w.Header().Set("Retry-After-Ms", "1")
			w.WriteHeader(http.StatusTooManyRequests)
			fmt.Fprint(w, `{"error":{"message":"slow down"}}`)
		case !req.Stream:
			fmt.Fprintf(w, head+`"choices":[{"index":0,"message":%s,"finish_reason":%q}],`+usage, whole, finish)
		default:
			w.Header().Set("Content-Type", "text/event-stream")
			for _, piece := range pieces {
				fmt.Fprintf(w, "data: "+head+`"choices":[{"index":0,"delta":%s}]}`+"\n\n", piece)
				if w.(http.Flusher).Flush(); strings.Contains(last, "hang") {
					<-r.Context().Done()
					return
				}
			}
			fmt.Fprintf(w, "data: "+head+`"choices":[{"index":0,"delta":{},"finish_reason":%q}]}`+"\n\n", finish)
			fmt.Fprint(w, "data: "+head+`"choices":[],`+usage+"\n\ndata: [DONE]\n\n")
		}
	}))
	t.Cleanup(server.Close)
	return server.URL + "/v1"
}

func tracedClient() *http.Client { return &http.Client{Transport: agenttrace.Transport(nil)} }

func record(t *testing.T) (context.Context, *agenttrace.Tracer) {
	t.Parallel()
	tr := agenttrace.New(agenttrace.WithPrice(modelName, agenttrace.Price{Input: 2, Output: 10}))
	return agenttrace.NewContext(t.Context(), tr), tr
}

// settled waits for open runs and returns a trace that has no problems.
func settled(t *testing.T, tr *agenttrace.Tracer) *agenttrace.Trace {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), 10*time.Second)
	defer cancel()
	if err := tr.Wait(ctx); err != nil {
		t.Fatal(err)
	}
	trace := tr.Snapshot()
	for _, p := range trace.Problems() {
		t.Errorf("%v\n%v", p, trace)
	}
	return trace
}

// shape spells runs as "kind:name(children)", with a ! after one that failed.
func shape(runs agenttrace.Runs) string {
	var parts []string
	for _, r := range runs {
		part := fmt.Sprintf("%s:%s", r.Kind(), r.Name())
		if r.Err() != nil {
			part += "!"
		}
		if children := r.Children(); len(children) > 0 {
			part += "(" + shape(children) + ")"
		}
		parts = append(parts, part)
	}
	return strings.Join(parts, " ")
}

func wantShape(t *testing.T, tr *agenttrace.Tracer, want string) *agenttrace.Trace {
	t.Helper()
	trace := settled(t, tr)
	if got := shape(trace.Runs(agenttrace.Filter{Root: true})); got != want {
		t.Fatalf("the tree is\n     %s\nwant %s\n%v", got, want, trace)
	}
	return trace
}

func first(trace *agenttrace.Trace, kind agenttrace.Kind) agenttrace.Run {
	return trace.Runs(agenttrace.Filter{Kind: kind})[0]
}

// wantToolLoop checks the payloads and the bill of the exchange that "look it up" begins.
func wantToolLoop(t *testing.T, trace *agenttrace.Trace) {
	t.Helper()
	calls, tool := trace.Runs(agenttrace.Filter{Kind: agenttrace.LLM}), first(trace, agenttrace.Tool)
	const args = `{"q":"tides"}`
	if asked := calls[0].ToolCalls(); len(asked) != 1 || asked[0].Name != "lookup" || string(asked[0].Args) != args {
		t.Errorf("the model asked for %s, want lookup with %s", asked, args)
	}
	if string(tool.Input()) != args || string(tool.Output()) != `"the moon"` {
		t.Errorf("the tool turned %s into %s", tool.Input(), tool.Output())
	}
	assert.Answered(t, trace)
	assert.Costed(t, trace)
	assert.Before(t, trace, "llm:*", "tool:lookup")
	assert.Always(t, trace, "agent:* -> tool:lookup")
	var roles []string
	turns := calls[1].Messages()
	for _, m := range turns {
		roles = append(roles, m.Role)
	}
	if !strings.HasSuffix(strings.Join(roles, " "), "user assistant tool assistant") || turns[len(turns)-1].Content != "Tides turn." {
		t.Errorf("the second call's conversation is %s", turns)
	}
	if got := trace.Runs(agenttrace.Filter{}).Totals(); got.Usage != (agenttrace.Usage{Input: 200, Output: 40}) || got.Cost != 2*callCost || got.Uncosted != 0 {
		t.Errorf("the totals are %+v, want those of two calls", got)
	}
}

// An asker makes one model call through a framework. A chunk function makes it a stream, which
// the asker leaves when that returns false.
type asker func(ctx context.Context, url, prompt string, chunk func() bool) error

// testOneRunPerCall checks that a call that both a hook and Transport see is one run, billed once.
func testOneRunPerCall(t *testing.T, ask asker, without ...string) {
	for _, tc := range []struct {
		name, prompt             string
		stream, cancel, abandons bool
		attempts                 int
	}{
		{name: "plain", prompt: "hi", attempts: 1},
		{name: "streamed", prompt: "hi", stream: true, attempts: 1},
		{name: "retried", prompt: "retry", attempts: 2},
		{name: "retried stream", prompt: "retry", stream: true, attempts: 2},
		{name: "cancelled", prompt: "hang", stream: true, cancel: true, attempts: 1},
		{name: "abandoned", prompt: "hang", stream: true, abandons: true, attempts: 1},
	} {
		if slices.Contains(without, tc.name) {
			continue
		}
		t.Run(tc.name, func(t *testing.T) {
			ctx, tr := record(t)
			ctx, cancel := context.WithCancel(ctx)
			defer cancel()
			var chunk func() bool
			if tc.stream {
				chunk = func() bool {
					if tc.cancel {
						cancel()
					}
					return !tc.abandons
				}
			}
			url := serveModel(t)
			err := agenttrace.Do(ctx, agenttrace.Agent, "ask", func(ctx context.Context) error { return ask(ctx, url, tc.prompt, chunk) })
			cancel()
			trace := settled(t, tr)
			calls, totals := trace.Runs(agenttrace.Filter{Kind: agenttrace.LLM}), trace.Runs(agenttrace.Filter{}).Totals()
			if len(calls) != 1 || len(calls[0].Children()) > 0 || calls[0].Attempts() != tc.attempts || calls[0].Model() != modelName {
				t.Fatalf("want one run of %s with %d attempts:\n%v", modelName, tc.attempts, trace)
			}
			if _, streamed := calls[0].Stream(); streamed != tc.stream {
				t.Errorf("streamed is %v", streamed)
			}
			if tc.cancel || tc.abandons {
				if totals.Uncosted != 1 || totals.Cost != 0 || tc.cancel && calls[0].Err() == nil {
					t.Errorf("want one call of unknown cost, got %+v:\n%v", totals, trace)
				}
			} else if err != nil || totals.Errors != 0 || totals.Cost != callCost || totals.Usage != (agenttrace.Usage{Input: 100, Output: 20}) {
				t.Errorf("want one good call, got error %v and %+v:\n%v", err, totals, trace)
			}
		})
	}
}
