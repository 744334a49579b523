package providers

import (
	"context"
	"io"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/openai/openai-go/v4"

	"github.com/agenttrace/agenttrace"
)

// inMemory answers every request with the same body.
type inMemory struct{ contentType, body string }

func (m inMemory) RoundTrip(req *http.Request) (*http.Response, error) {
	if _, err := io.Copy(io.Discard, req.Body); err != nil {
		return nil, err
	}
	header := http.Header{"Content-Type": {m.contentType}}
	return &http.Response{StatusCode: http.StatusOK, Header: header, Body: io.NopCloser(strings.NewReader(m.body)), Request: req}, req.Body.Close()
}

type workload struct {
	name   string
	turns  int
	server inMemory
}

// fullReply is a one-word answer with all the fields that OpenAI sends.
const fullReply = `{"id":"chatcmpl-1","object":"chat.completion","created":1,"model":"gpt-4o-2024-08-06",
"choices":[{"index":0,"message":{"role":"assistant","content":"tides","refusal":null,"annotations":[]},"logprobs":null,"finish_reason":"stop"}],
"usage":{"prompt_tokens":100,"completion_tokens":20,"total_tokens":120,"prompt_tokens_details":{"cached_tokens":0,"audio_tokens":0},
"completion_tokens_details":{"reasoning_tokens":0,"audio_tokens":0,"accepted_prediction_tokens":0,"rejected_prediction_tokens":0}},
"service_tier":"default","system_fingerprint":"fp_1"}`

func workloads() []workload {
	const head = `{"id":"chatcmpl-1","object":"chat.completion.chunk","created":1,"model":"gpt-4o-2024-08-06",`
	chunk := sse(head + `"choices":[{"index":0,"delta":{"content":" tide"},"logprobs":null,"finish_reason":null}]}`)[0]
	plain := inMemory{"application/json", fullReply}
	return []workload{
		{"plain", 1, plain},
		{"minimal", 1, inMemory{"application/json", chatSay}}, // the least work for the SDK, so the worst case
		{"stream1000", 1, inMemory{"text/event-stream", strings.Repeat(chunk, 1000) + strings.Join(chatStream[1:], "")}},
		{"history200", 200, plain},
	}
}

// caller returns a function that makes the workload's call through rt.
func (w workload) caller(b *testing.B, rt http.RoundTripper) func(context.Context) {
	c := newOpenAI(&http.Client{Transport: rt}, "https://models.test")
	params := openai.ChatCompletionNewParams{Model: "gpt-4o"}
	text := strings.Repeat("The tides follow the moon, and less so the sun. ", 8)
	for i := range w.turns {
		if i%2 == 0 {
			params.Messages = append(params.Messages, openai.UserMessage(text))
		} else {
			params.Messages = append(params.Messages, openai.AssistantMessage(text))
		}
	}
	return func(ctx context.Context) {
		var err error
		if w.server.contentType == "text/event-stream" {
			s := c.Chat.Completions.NewStreaming(ctx, params)
			for s.Next() {
			}
			err = s.Err()
		} else {
			_, err = c.Chat.Completions.New(ctx, params)
		}
		if err != nil {
			b.Fatal(err)
		}
	}
}

func tracedContext(b *testing.B, opts ...agenttrace.Option) context.Context {
	tr := agenttrace.New(append(opts, agenttrace.MaxRuns(100))...)
	b.Cleanup(func() {
		if got := tr.Snapshot().Runs(agenttrace.Filter{}).Totals(); got.Runs == 0 || got.Usage.Input != 100*got.Runs {
			b.Errorf("recorded %+v", got)
		}
	})
	return agenttrace.NewContext(b.Context(), tr)
}

// BenchmarkOpenAI times an openai-go call without Transport, with it but no tracer, and traced.
func BenchmarkOpenAI(b *testing.B) {
	for _, w := range workloads() {
		for _, mode := range []string{"bare", "untraced", "traced"} {
			b.Run(w.name+"/"+mode, func(b *testing.B) {
				ctx, rt := b.Context(), http.RoundTripper(w.server)
				if mode != "bare" {
					rt = agenttrace.Transport(rt)
				}
				if mode == "traced" {
					ctx = tracedContext(b, agenttrace.Callers()) // as in a test, which costs more
				}
				call := w.caller(b, rt)
				b.ReportAllocs()
				for b.Loop() {
					call(ctx)
				}
			})
		}
	}
}

// BenchmarkOverhead alternates bare and traced calls, so that a busy machine slows both alike.
// The mean includes garbage collection; the median leaves out most of that, and the machine's noise.
func BenchmarkOverhead(b *testing.B) {
	for _, w := range workloads() {
		b.Run(w.name+"/default", func(b *testing.B) { w.overhead(tracedContext(b), b) })
		b.Run(w.name+"/callers", func(b *testing.B) { w.overhead(tracedContext(b, agenttrace.Callers()), b) })
	}
}

func (w workload) overhead(ctx context.Context, b *testing.B) {
	bare, traced := w.caller(b, w.server), w.caller(b, agenttrace.Transport(w.server))
	var without, with time.Duration
	var ratios []float64
	for b.Loop() {
		start := time.Now()
		bare(b.Context())
		middle := time.Now()
		traced(ctx)
		first, second := middle.Sub(start), time.Since(middle)
		without, with, ratios = without+first, with+second, append(ratios, float64(second)/float64(first))
	}
	slices.Sort(ratios)
	b.ReportMetric(100*(float64(with)/float64(without)-1), "%added-mean")
	b.ReportMetric(100*(ratios[len(ratios)/2]-1), "%added-median")
}
