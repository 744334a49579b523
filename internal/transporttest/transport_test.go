package transporttest

import (
	"compress/gzip"
	"context"
	"errors"
	"io"
	"math"
	"net/http"
	"net/http/httptest"
	"runtime"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/agenttrace/agenttrace"
	"github.com/agenttrace/agenttrace/assert"
	"github.com/agenttrace/agenttrace/internal/testenv"
)

func TestTokenClasses(t *testing.T) {
	for _, tc := range []struct {
		name, url, body string
		price           agenttrace.Price
		usage           agenttrace.Usage
		cost            float64
	}{
		{"cache inside the input", chatURL, `{"usage":{"prompt_tokens":10000,"completion_tokens":500,"prompt_tokens_details":{"cached_tokens":8000}}}`,
			agenttrace.Price{Input: 2, CacheRead: 0.5, Output: 8}, agenttrace.Usage{Input: 10000, Output: 500, CacheRead: 8000}, 0.012},
		{"cache on top of the input", claudeURL, `{"usage":{"input_tokens":20,"cache_read_input_tokens":30000,"cache_creation_input_tokens":4000,"output_tokens":100}}`,
			agenttrace.Price{Input: 3, CacheRead: 0.3, CacheWrite: 3.75, Output: 15}, agenttrace.Usage{Input: 34020, Output: 100, CacheRead: 30000, CacheWrite: 4000}, 0.02556},
		{"thinking reported apart", geminiURL, `{"usageMetadata":{"promptTokenCount":200,"candidatesTokenCount":50,"thoughtsTokenCount":950}}`,
			agenttrace.Price{Input: 1, Output: 10}, agenttrace.Usage{Input: 200, Output: 1000, Reasoning: 950}, 0.0102},
		{"usage-only last chunk", chatURL, chunk + chunk + chunk + usageChunk + done,
			agenttrace.Price{Input: 1e6}, agenttrace.Usage{Input: 12, Output: 7}, 12},
		{"running totals", claudeURL, `data: {"type":"message_start","message":{"usage":{"input_tokens":40,"output_tokens":2}}}

data: {"type":"message_delta","usage":{"output_tokens":10}}

data: {"type":"message_delta","usage":{"output_tokens":30}}

data: {"type":"message_stop"}

`, agenttrace.Price{Output: 1e6}, agenttrace.Usage{Input: 40, Output: 30}, 30},
		{"an advisor at its own price", claudeURL, `{"usage":{"input_tokens":1,"output_tokens":2,"iterations":[{"type":"advisor_message","model":"wise","input_tokens":10,"output_tokens":5}]}}`,
			agenttrace.Price{Input: 1e6}, agenttrace.Usage{Input: 11, Output: 7}, 1 + 30},
	} {
		t.Run(tc.name, func(t *testing.T) {
			ctx, tr := traced(t, agenttrace.WithPrice("m", tc.price), agenttrace.WithPrice("wise", agenttrace.Price{Input: 3e6}))
			fetch(t, serving(tc.body), post(ctx, tc.url, question))
			run := only(t, tr.Snapshot())
			usage, _ := run.Usage()
			if cost, _ := run.Cost(); usage != tc.usage || math.Abs(cost-tc.cost) > 1e-12 {
				t.Errorf("got %+v and $%v, want %+v and $%v", usage, cost, tc.usage, tc.cost)
			}
		})
	}
}

func TestCostUnknownWhereNoListPriceApplies(t *testing.T) {
	for extra, known := range map[string]bool{
		`"speed":"standard"`: true,
		`"speed":"fast"`:     false,
		`"iterations":[{"type":"advisor_message","model":"unlisted","input_tokens":1}]`: false,
	} {
		ctx, tr := traced(t)
		fetch(t, serving(`{"model":"claude-sonnet-4-5","usage":{"input_tokens":1,"output_tokens":2,`+extra+`}}`), post(ctx, claudeURL, question))
		if _, ok := only(t, tr.Snapshot()).Cost(); ok != known {
			t.Errorf("with %s, cost known: %v", extra, ok)
		}
	}
}

// Claude's answer names the model as Anthropic does, whoever serves it.
func TestClaudeIsPricedByItsHost(t *testing.T) {
	const bedrock = "https://bedrock-runtime.us-east-1.amazonaws.com/model/"
	for url, want := range map[string]float64{
		"https://api.anthropic.com/v1/messages":                                                                                              0.003,
		bedrock + "global.anthropic.claude-sonnet-4-5-20250929-v1:0/invoke":                                                                  0.003,
		bedrock + "us.anthropic.claude-sonnet-4-5-20250929-v1:0/invoke":                                                                      0.0033,
		bedrock + "arn:aws:bedrock:::application-inference-profile/x/invoke":                                                                 0.0033,
		"https://aiplatform.googleapis.com/v1/projects/p/locations/global/publishers/anthropic/models/claude-sonnet-4-5@20250929:rawPredict": 0.003,
	} {
		ctx, tr := traced(t)
		fetch(t, serving(`{"type":"message","model":"claude-sonnet-4-5-20250929","usage":{"input_tokens":1000,"output_tokens":0}}`), post(ctx, url, "{}"))
		if got, _ := only(t, tr.Snapshot()).Cost(); got != want {
			t.Errorf("%s: got $%v, want $%v", url, got, want)
		}
	}
}

func TestStreamEndsAtItsLastEvent(t *testing.T) {
	ctx, tr := traced(t)
	body := open(t, serving(chunk, chunk, chunk, usageChunk, "data: [DONE]\n", "\n"), post(ctx, chatURL, question))
	for range 5 {
		readOnce(t, body)
	}
	run := only(t, tr.Snapshot())
	if stream, _ := run.Stream(); reply(run) != "lalala" || stream.Chunks != 4 || string(run.Input()) != question {
		t.Errorf("got %q in %d chunks, for %s", reply(run), stream.Chunks, run.Input())
	}
}

func TestStreamLeftEarly(t *testing.T) {
	for name, wantErr := range map[string]error{"closed": nil, "cancelled": context.Canceled} {
		t.Run(name, func(t *testing.T) {
			ctx, tr := traced(t)
			ctx, cancel := context.WithCancel(ctx)
			defer cancel()
			body := open(t, serving(chunk, chunk, chunk, chunk, usageChunk), post(ctx, chatURL, question))
			readOnce(t, body)
			if problems := tr.Snapshot().Problems(); len(problems) != 1 || problems[0].Kind != agenttrace.ProblemUnfinished {
				t.Errorf("before the end: %v", problems)
			}
			if wantErr != nil {
				cancel()
			} else if err := errors.Join(body.Close(), body.Close()); err != nil {
				t.Fatal(err)
			}
			if err := tr.Wait(t.Context()); err != nil {
				t.Fatal(err)
			}
			run := only(t, tr.Snapshot())
			if _, ok := run.Usage(); ok || reply(run) != "la" || !errors.Is(run.Err(), wantErr) || run.Meta()["unread"] == "" {
				t.Errorf("got %s with reply %q and %v", run, reply(run), run.Meta())
			}
			if n := (agenttrace.Runs{run}).Totals().Uncosted; n != 1 {
				t.Errorf("%d uncosted, want 1", n)
			}
		})
	}
}

func TestSpanAroundTheCall(t *testing.T) {
	ctx, tr := traced(t, agenttrace.WithPrice("m", agenttrace.Price{Input: 1e4}))
	ctx, span := agenttrace.Start(ctx, agenttrace.LLM, "plan")
	fetch(t, serving(answer), post(ctx, chatURL, question))
	span.SetUsage(agenttrace.Usage{Input: 100, Output: 20})
	span.End(nil)
	if got := (agenttrace.Runs{only(t, tr.Snapshot())}).Totals(); got.Usage != (agenttrace.Usage{Input: 100, Output: 20}) || got.Cost != 1 {
		t.Errorf("got %+v", got)
	}
}

func TestWrappedTwice(t *testing.T) {
	inner := serving(answer)
	between := roundTripFunc(func(req *http.Request) (*http.Response, error) { return inner.RoundTrip(req.Clone(req.Context())) })
	for _, base := range []http.RoundTripper{inner, between} {
		ctx, tr := traced(t)
		fetch(t, tr.Transport(base), post(ctx, chatURL, question))
		only(t, tr.Snapshot())
	}
}

func TestLostContext(t *testing.T) {
	ctx, own := traced(t)
	fallback := agenttrace.New()
	rt := fallback.Transport(serving(answer))
	fetch(t, rt, post(ctx, chatURL, question))
	fetch(t, rt, post(t.Context(), chatURL, question))
	only(t, own.Snapshot())
	if problems := fallback.Snapshot().Problems(); len(problems) != 1 || problems[0].Kind != agenttrace.ProblemLostContext {
		t.Errorf("got %v", problems)
	}
}

func TestBadBodyReachesTheCaller(t *testing.T) {
	for body, want := range map[string]string{
		answer[:len(answer)-1]: "malformed",
		chunk + "data: {\"us":  "event 2 of the response is malformed",
		chunk:                  "cut off after event 1",
		`{"x":"` + strings.Repeat("a", 17<<20) + `",` + answer[1:]: "over the limit of 16 MiB",
	} {
		ctx, tr := traced(t)
		if got := fetch(t, serving(body), post(ctx, chatURL, question)); got != body {
			t.Errorf("%s: the body changed", want)
		}
		run := only(t, tr.Snapshot())
		if _, ok := run.Usage(); ok || !strings.Contains(run.Meta()["unread"], want) {
			t.Errorf("got %s with %v, want %q", run, run.Meta(), want)
		}
		if fake := testenv.Fake(t); assert.Costed(fake, tr) || !strings.Contains(fake.Failures(), want) || strings.Contains(fake.Failures(), "SetUsage") {
			t.Errorf("Costed said %q, want %q", fake.Failures(), want)
		}
	}
}

func TestReadErrorsReachTheirReader(t *testing.T) {
	broken := errors.New("broken")
	failing := func(text string) io.Reader { return io.MultiReader(strings.NewReader(text), iotest.ErrReader(broken)) }
	ctx, tr := traced(t)
	req := post(ctx, chatURL, question+" ")
	req.Body = io.NopCloser(failing(question))
	body := open(t, agenttrace.Transport(roundTripFunc(func(req *http.Request) (*http.Response, error) {
		if got, err := io.ReadAll(req.Body); string(got) != question || !errors.Is(err, broken) {
			t.Errorf("the base read %q, %v", got, err)
		}
		return respond(http.StatusOK, failing(chunk)), nil
	})), req)
	if got, err := io.ReadAll(body); string(got) != chunk || !errors.Is(err, broken) {
		t.Errorf("the caller read %q, %v", got, err)
	}
	if run := only(t, tr.Snapshot()); !errors.Is(run.Err(), broken) {
		t.Errorf("got %s", run)
	}
}

func TestOversizedRequest(t *testing.T) {
	ctx, tr := traced(t)
	body := question[:len(question)-1] + `,"x":"` + strings.Repeat("a", 65<<20) + `"}`
	fetch(t, agenttrace.Transport(roundTripFunc(func(req *http.Request) (*http.Response, error) {
		if readAll(t, req.Body) != body {
			t.Error("the request changed")
		}
		return respond(http.StatusOK, strings.NewReader(answer)), nil
	})), post(ctx, chatURL, body))
	run := only(t, tr.Snapshot())
	if usage, _ := run.Usage(); usage.Input != 100 || run.Name() != "m" || run.Input() != nil || !strings.Contains(run.Meta()["unread"], "64 MiB") {
		t.Errorf("got %s with %v", run, run.Meta())
	}
}

func repeat(text string, n int) io.Reader {
	readers := make([]io.Reader, n)
	for i := range readers {
		readers[i] = strings.NewReader(text)
	}
	return io.MultiReader(readers...)
}

func TestLongBodiesInBoundedMemory(t *testing.T) {
	const mib = 1 << 20
	text := func(s string) io.Reader { return strings.NewReader(s) }
	big := `data: {"choices":[{"delta":{"content":"` + strings.Repeat("a", mib) + `"}}]}` + "\n\n"
	for name, tc := range map[string]struct {
		url  string
		body []io.Reader
	}{
		"many events":    {chatURL, []io.Reader{repeat(big, 128), text(usageChunk + done)}},
		"one huge event": {chatURL, []io.Reader{text("data: "), repeat(strings.Repeat("a", mib), 128), text("\n\n" + usageChunk + done)}},
		"many vectors": {"https://models.test/v1/embeddings", []io.Reader{
			text(`{"data":[`), repeat(`{"embedding":[`+strings.Repeat("0.1,", mib/4)+`1]},`, 128), text(`{}],"usage":{"prompt_tokens":12}}`)}},
	} {
		ctx, tr := traced(t)
		rt := agenttrace.Transport(roundTripFunc(func(*http.Request) (*http.Response, error) {
			return respond(http.StatusOK, io.MultiReader(tc.body...)), nil
		}))
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		if _, err := io.Copy(io.Discard, open(t, rt, post(ctx, tc.url, question))); err != nil {
			t.Fatal(err)
		}
		runtime.ReadMemStats(&after)
		run := only(t, tr.Snapshot())
		allocated := (after.TotalAlloc - before.TotalAlloc) / mib
		if usage, _ := run.Usage(); usage.Input != 12 || run.Err() != nil || allocated > 48 {
			t.Errorf("%s: got %s after allocating %d MiB", name, run, allocated)
		}
	}
}

// Neither side goes on until the other has its bytes, so holding any back would hang.
func TestNothingIsHeldBack(t *testing.T) {
	question := question + strings.Repeat(" ", 64<<10) // net/http buffers some of a body whose length it knows
	for encoding, length := range map[string]int{"identity": len(question), "gzip": 0} {
		ctx, tr := traced(t)
		serverHas, clientHas := make(chan bool), make(chan bool)
		server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if _, err := r.Body.Read(make([]byte, 1)); err != nil {
				t.Error(err)
			}
			close(serverHas)
			readAll(t, r.Body)
			w.Header().Set("Content-Encoding", encoding)
			zip := gzip.NewWriter(w)
			for _, piece := range []string{chunk, usageChunk + done} {
				if encoding == "gzip" {
					_, _ = io.WriteString(zip, piece)
					_ = zip.Flush()
				} else {
					_, _ = io.WriteString(w, piece)
				}
				_ = http.NewResponseController(w).Flush()
				<-clientHas
			}
		}))
		pr, pw := io.Pipe()
		go func() {
			_, _ = io.WriteString(pw, question[:32<<10])
			<-serverHas
			_, _ = io.WriteString(pw, question[32<<10:])
			_ = pw.Close()
		}()
		req, err := http.NewRequestWithContext(ctx, http.MethodPost, server.URL+"/v1/chat/completions", pr)
		if err != nil {
			t.Fatal(err)
		}
		req.Header.Set("Accept-Encoding", encoding)
		req.ContentLength = int64(length)
		body := open(t, agenttrace.Transport(server.Client().Transport), req)
		readOnce(t, body)
		close(clientHas)
		readAll(t, body)
		server.Close()
		run := only(t, tr.Snapshot())
		if usage, _ := run.Usage(); usage.Input != 12 || run.Name() != "m" || string(run.Input()) != question {
			t.Errorf("%s: got %s for %s", encoding, run, run.Input())
		}
	}
}

func TestBodiesLeftUnwrapped(t *testing.T) {
	for status, encoding := range map[int]string{http.StatusSwitchingProtocols: "", http.StatusOK: "br"} {
		ctx, tr := traced(t)
		resp := respond(status, strings.NewReader(answer))
		resp.Header.Set("Content-Encoding", encoding)
		want := resp.Body
		got := open(t, agenttrace.Transport(roundTripFunc(func(*http.Request) (*http.Response, error) { return resp, nil })), post(ctx, chatURL, question))
		if run := only(t, tr.Snapshot()); got != want || run.Meta()["unread"] == "" {
			t.Errorf("status %d: got a %T and %v", status, got, run.Meta())
		}
	}
}

func TestPanicInTheBase(t *testing.T) {
	ctx, tr := traced(t)
	defer func() {
		if p := recover(); p != "boom" || only(t, tr.Snapshot()).Err() == nil {
			t.Errorf("recovered %v with\n%s", p, tr.Snapshot())
		}
	}()
	fetch(t, agenttrace.Transport(roundTripFunc(func(*http.Request) (*http.Response, error) { panic("boom") })), post(ctx, chatURL, question))
}

func TestCallSite(t *testing.T) {
	ctx, tr := traced(t, agenttrace.Callers())
	fetch(t, serving(answer), post(ctx, chatURL, question))
	if got := only(t, tr.Snapshot()).Caller(); !strings.HasPrefix(got, "helpers_test.go:") {
		t.Errorf("got %q", got)
	}
}

func TestNoTracerNoAllocation(t *testing.T) {
	resp := respond(http.StatusOK, strings.NewReader(answer))
	rt := agenttrace.Transport(roundTripFunc(func(*http.Request) (*http.Response, error) { return resp, nil }))
	req := post(t.Context(), chatURL, question)
	if n := testing.AllocsPerRun(100, func() { _, _ = rt.RoundTrip(req) }); n != 0 { //nolint:bodyclose // it is reused
		t.Errorf("%v allocations", n)
	}
}
