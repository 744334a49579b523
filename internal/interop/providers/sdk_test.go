package providers

import (
	"compress/gzip"
	"context"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/openai/openai-go/v4"
	"go.opentelemetry.io/otel/attribute"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/trace"
	"google.golang.org/genai"

	"github.com/agenttrace/agenttrace"
)

// A scene is one SDK with a fresh tracer, in which a call costs $1.20.
type scene struct {
	*testing.T
	sdk
	tracer *agenttrace.Tracer
	ctx    context.Context
	cancel context.CancelFunc
	span   *agenttrace.Span // around the call, or nil
	otel   trace.Span       // around the call, or one that does nothing
}

var provider = sync.OnceValue(func() *sdktrace.TracerProvider {
	p := sdktrace.NewTracerProvider()
	agenttrace.AddSpanProcessor(p, trace.SpanFromContext)
	return p
})

// eachSDK plays a scene with each SDK, bare and then inside each sort of span that reports the same call.
func eachSDK(t *testing.T, spanKind agenttrace.Kind, play func(scene)) {
	for _, s := range []sdk{openAIChat, openAIResponses, goOpenAI, claude, claudeWithSpans, claudeOnBedrock, gemini, geminiOnVertex, converse} {
		for _, setting := range []string{"bare", "in a span", "in an OpenTelemetry span"} {
			t.Run(s.name+"/"+setting, func(t *testing.T) {
				t.Parallel()
				sc := scene{T: t, sdk: s, tracer: agenttrace.New(agenttrace.Callers(), agenttrace.WithPrice(model, agenttrace.Price{Input: 1e4, Output: 1e4}))}
				sc.ctx, sc.cancel = context.WithCancel(agenttrace.NewContext(t.Context(), sc.tracer))
				defer sc.cancel()
				sc.otel = trace.SpanFromContext(sc.ctx)
				switch setting {
				case "in a span":
					sc.ctx, sc.span = agenttrace.Start(sc.ctx, spanKind, model)
				case "in an OpenTelemetry span":
					operation := map[agenttrace.Kind]string{agenttrace.LLM: "chat", agenttrace.Agent: "invoke_agent"}[spanKind]
					sc.ctx, sc.otel = provider().Tracer("test").Start(sc.ctx, model, trace.WithAttributes(attribute.String("gen_ai.operation.name", operation)))
				}
				play(sc)
			})
		}
	}
}

// runs ends the span and returns the n llm runs, without waiting for any.
func (s scene) runs(n int) agenttrace.Runs {
	s.Helper()
	s.span.End(nil)
	s.otel.End()
	trace := s.tracer.Snapshot()
	runs := trace.Runs(agenttrace.Filter{Kind: agenttrace.LLM, Name: model})
	if len(runs) != n || len(trace.Problems()) > 0 || strings.Contains(trace.String(), apiKey) {
		s.Fatalf("want %d llm runs, no problems and no key; got %v and\n%s", n, trace.Problems(), trace)
	}
	return runs
}

// answered checks for one run, billed once, that holds the whole exchange.
func (s scene) answered(text string, err error) agenttrace.Run {
	s.Helper()
	if text != "tides" || err != nil {
		s.Fatalf("the SDK gave %q, %v", text, err)
	}
	s.span.SetUsage(agenttrace.Usage{Input: 100, Output: 20})
	s.otel.SetAttributes(attribute.Int("gen_ai.usage.input_tokens", 100), attribute.Int("gen_ai.usage.output_tokens", 20))
	runs := s.runs(1)
	if got := runs.Totals(); got.Usage.Input != 100 || got.Usage.Output != 20 || got.Cost != 1.2 || got.Errors != 0 {
		s.Errorf("got %+v", got)
	}
	if m := runs[0].Messages(); len(m) != 2 || m[0].Content != "why?" || m[1].Content != "tides" || m[1].FinishReason == "" {
		s.Errorf("messages: %+v", m)
	}
	return runs[0]
}

// cutShort checks for one cancelled run, with the text so far and no bill.
func (s scene) cutShort() {
	s.Helper()
	s.span.End(nil)
	s.otel.End()
	ctx, cancel := context.WithTimeout(s.Context(), 20*time.Second)
	defer cancel()
	if err := s.tracer.Wait(ctx); err != nil {
		s.Fatal(err)
	}
	runs := s.runs(1)
	_, hasUsage := runs[0].Usage()
	if m := runs[0].Messages(); hasUsage || runs.Totals().Uncosted != 1 || !errors.Is(runs[0].Err(), context.Canceled) || m[len(m)-1].Content != "ti" {
		s.Errorf("got %s with %+v", runs[0], m)
	}
}

func TestPlainCall(t *testing.T) {
	eachSDK(t, agenttrace.LLM, func(s scene) {
		run := s.answered(s.serve(s.T, whole(http.StatusOK, s.say)).ask(s.ctx, nil))
		if !strings.Contains(run.Caller(), "_test.go:") {
			s.Errorf("the call site is %q", run.Caller())
		}
	})
}

func TestStream(t *testing.T) {
	eachSDK(t, agenttrace.LLM, func(s scene) {
		text := ""
		err := s.serve(s.T, streaming(s.streamType, s.stream, false)).stream(s.ctx, func(piece string) bool {
			text += piece
			return true
		})
		if stream, _ := s.answered(text, err).Stream(); stream.Chunks < 2 {
			s.Errorf("got %+v", stream)
		}
	})
}

func TestToolLoop(t *testing.T) {
	eachSDK(t, agenttrace.Agent, func(s scene) {
		c := s.serve(s.T, whole(http.StatusOK, s.call), whole(http.StatusOK, s.say))
		if text, err := c.ask(s.ctx, func(string, json.RawMessage) string { return "gravity" }); text != "tides" || err != nil {
			s.Fatalf("the SDK gave %q, %v", text, err)
		}
		runs := s.runs(2)
		calls, m := runs[0].ToolCalls(), runs[1].Messages()
		if len(calls) != 1 || calls[0].Name != "search" || string(calls[0].Args) != `{"q":"moon"}` || runs.Totals().Cost != 2.4 {
			s.Fatalf("got %+v and %+v", calls, runs.Totals())
		}
		if len(m) != 4 || len(m[1].ToolCalls) != 1 || m[2].Role != "tool" || m[2].ToolCallID != calls[0].ID || !strings.Contains(m[2].Content, "gravity") {
			s.Errorf("messages: %+v", m)
		}
	})
}

func TestRetried429(t *testing.T) {
	limited := func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("X-Amzn-Errortype", "ThrottlingException")
		whole(http.StatusTooManyRequests, `{"error":{"message":"slow down"}}`)(w, r)
	}
	eachSDK(t, agenttrace.LLM, func(s scene) {
		if n := s.answered(s.serve(s.T, limited, limited, whole(http.StatusOK, s.say)).ask(s.ctx, nil)).Attempts(); n != 3 {
			s.Errorf("%d attempts, want 3", n)
		}
	})
}

func TestAllRetriesFail(t *testing.T) {
	down := whole(http.StatusServiceUnavailable, `{"error":{"message":"no capacity for `+apiKey+`"}}`)
	eachSDK(t, agenttrace.LLM, func(s scene) {
		if _, err := s.serve(s.T, slices.Repeat([]http.HandlerFunc{down}, 3)...).ask(s.ctx, nil); err == nil {
			s.Fatal("the SDK gave no error")
		}
		runs := s.runs(1)
		if run := runs[0]; run.Attempts() != 3 || !strings.Contains(run.String(), "503 Service Unavailable: no capacity") || runs.Totals().Uncosted != 0 {
			s.Errorf("got %s", run)
		}
	})
}

func TestSameCallTwice(t *testing.T) {
	eachSDK(t, agenttrace.Agent, func(s scene) {
		c := s.serve(s.T, whole(http.StatusOK, s.say), whole(http.StatusOK, s.say))
		for range 2 {
			if _, err := c.ask(s.ctx, nil); err != nil {
				s.Fatal(err)
			}
		}
		s.runs(2)
	})
}

func TestCancelledStream(t *testing.T) {
	eachSDK(t, agenttrace.LLM, func(s scene) {
		// Not every SDK reports the cancellation.
		_ = s.serve(s.T, streaming(s.streamType, s.stream[:1], true)).stream(s.ctx, func(string) bool {
			s.cancel()
			return true
		})
		s.cutShort()
	})
}

func TestAbandonedStream(t *testing.T) {
	eachSDK(t, agenttrace.LLM, func(s scene) {
		if err := s.serve(s.T, streaming(s.streamType, s.stream[:1], true)).stream(s.ctx, func(string) bool { return false }); err != nil {
			s.Fatal(err)
		}
		if runs := s.tracer.Snapshot().Runs(agenttrace.Filter{}); len(runs) != 1 || runs[0].Done() {
			s.Errorf("want one open run, got %v", runs)
		}
		s.cancel()
		s.cutShort()
	})
}

func TestCompressedReply(t *testing.T) {
	eachSDK(t, agenttrace.LLM, func(s scene) {
		s.answered(s.serve(s.T, func(w http.ResponseWriter, r *http.Request) {
			if !strings.Contains(r.Header.Get("Accept-Encoding"), "gzip") {
				s.Error("the SDK does not accept gzip")
			}
			w.Header().Set("Content-Type", "application/json")
			w.Header().Set("Content-Encoding", "gzip")
			zip := gzip.NewWriter(w)
			_, _ = io.WriteString(zip, s.say)
			_ = zip.Close()
		}).ask(s.ctx, nil))
	})
}

func TestBrokenStream(t *testing.T) {
	eachSDK(t, agenttrace.LLM, func(s scene) {
		// Not every SDK reports the break.
		_ = s.serve(s.T, func(w http.ResponseWriter, r *http.Request) {
			streaming(s.streamType, s.stream[:1], false)(w, r)
			panic(http.ErrAbortHandler)
		}).stream(s.ctx, func(string) bool { return true })
		runs := s.runs(1)
		if got := runs.Totals(); got.Errors != 1 || got.Uncosted != 1 || got.Usage.Input != 0 || !strings.Contains(runs[0].Meta()["unread"], "cut off") {
			s.Errorf("got %+v for %s", got, runs[0])
		}
	})
}

func TestEmbeddings(t *testing.T) {
	for body, embed := range map[string]func(context.Context, *http.Client, string) error{
		`{"data":[{"embedding":[0.5,1]}],"usage":{"prompt_tokens":8,"total_tokens":8}}`: func(ctx context.Context, hc *http.Client, url string) error {
			c := newOpenAI(hc, url)
			_, err := c.Embeddings.New(ctx, openai.EmbeddingNewParams{Model: model, Input: openai.EmbeddingNewParamsInputUnion{OfString: openai.String("tides")}})
			return err
		},
		`{"embeddings":[{"values":[0.5,1]}],"usageMetadata":{"promptTokenCount":8}}`: func(ctx context.Context, hc *http.Client, url string) error {
			_, err := newGenAI(t, hc, url, genai.BackendGeminiAPI).Models.EmbedContent(ctx, model, genai.Text("tides"), nil)
			return err
		},
	} {
		tr := agenttrace.New(agenttrace.WithPrice(model, agenttrace.Price{Input: 1e6}))
		sdk{connect: func(t *testing.T, hc *http.Client, url string) client {
			if err := embed(agenttrace.NewContext(t.Context(), tr), hc, url); err != nil {
				t.Error(err)
			}
			return client{}
		}}.serve(t, whole(http.StatusOK, body))
		if got := tr.Snapshot().Runs(agenttrace.Filter{Kind: agenttrace.Embedding, Name: model}).Totals(); got.Runs != 1 || got.OtherCost != 8 {
			t.Errorf("%s: got %+v", body, got)
		}
	}
}
