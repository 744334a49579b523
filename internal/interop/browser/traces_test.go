package browser

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"math/rand/v2"
	"testing"
	"testing/synctest"
	"time"

	"github.com/agenttrace/agenttrace"
)

// step records a run that takes the given time after its body.
func step(ctx context.Context, kind agenttrace.Kind, name string, took time.Duration, body func(context.Context, *agenttrace.Span) error) {
	_ = agenttrace.Do(ctx, kind, name, func(ctx context.Context) error {
		defer time.Sleep(took)
		return body(ctx, agenttrace.SpanFromContext(ctx))
	})
}

func idle(context.Context, *agenttrace.Span) error { return nil }

// helpDesk answers three questions in 11 runs. The third goes to a model with no price and
// cites nothing; the citation of the second fails. Its clock is fake, so its times are exact.
func helpDesk(t *testing.T) (tr *agenttrace.Tracer) {
	synctest.Test(t, func(*testing.T) {
		tr = agenttrace.New(agenttrace.Callers(), agenttrace.WithPrice("m-5", agenttrace.Price{Input: 2, Output: 10}))
		ctx := agenttrace.NewContext(context.Background(), tr)
		for i, question := range []string{"What moves the tides?", "Why is the sky blue?", "Is it raining?"} {
			step(ctx, agenttrace.Agent, "answer", 0, func(ctx context.Context, span *agenttrace.Span) error {
				span.SetInput(question)
				search(ctx, question, i)
				ask(ctx, question, []string{"m-5", "m-5", "m-new"}[i])
				if i < 2 {
					cite(ctx, i == 1)
				}
				return nil
			})
		}
	})
	return tr
}

func search(ctx context.Context, question string, i int) {
	step(ctx, agenttrace.Retriever, "corpus", time.Duration(i+1)*100*time.Millisecond, func(_ context.Context, span *agenttrace.Span) error {
		span.SetInput(question)
		span.SetMeta("env", []string{"prod", "prod", "dev"}[i])
		if i > 0 {
			span.Tag("canary")
		}
		span.SetOutput([]agenttrace.Document{
			{ID: "moon.md", Content: "The moon pulls the oceans.", Score: 0.91, Meta: map[string]string{"page": "12"}},
			{ID: "sun.md", Content: "The sun pulls too, but less.", Score: 0.4},
		}[:2-i])
		return nil
	})
}

func ask(ctx context.Context, question, model string) {
	step(ctx, agenttrace.LLM, model, 500*time.Millisecond, func(_ context.Context, span *agenttrace.Span) error {
		span.SetInput([]agenttrace.Message{{Role: "system", Content: "Answer briefly."}, {Role: "user", Content: question}})
		time.Sleep(250 * time.Millisecond)
		span.Chunk()
		span.Chunk()
		span.SetUsage(agenttrace.Usage{Input: 1000, Output: 50})
		span.SetOutput(agenttrace.Message{Role: "assistant", Content: "Let me cite that.", FinishReason: "tool_calls",
			ToolCalls: []agenttrace.ToolCall{{ID: "call_1", Name: "cite", Args: json.RawMessage(`{"source":"moon.md"}`)}}})
		return nil
	})
}

func cite(ctx context.Context, fail bool) {
	step(ctx, agenttrace.Tool, "cite", 40*time.Millisecond, func(_ context.Context, span *agenttrace.Span) error {
		span.SetInput(json.RawMessage(`{"source":"moon.md","serial":9007199254740993}`))
		if fail {
			return errors.New("no sources to cite")
		}
		span.SetOutput("[1] moon.md")
		return nil
	})
}

// fleet records 50,000 runs of 300 nodes: 2,000 roots, each with a random choice of agents, tools and models.
func fleet() *agenttrace.Tracer {
	tr := agenttrace.New()
	ctx := agenttrace.NewContext(context.Background(), tr)
	rng := rand.New(rand.NewPCG(1, 2))
	for root := range 2000 {
		step(ctx, agenttrace.Chain, "serve", 0, func(ctx context.Context, span *agenttrace.Span) error {
			span.SetInput(fmt.Sprint("request ", root))
			for range 4 {
				agent := rng.IntN(49)
				step(ctx, agenttrace.Agent, fmt.Sprint("agent_", agent), 0, func(ctx context.Context, _ *agenttrace.Span) error {
					for range 4 {
						step(ctx, agenttrace.Tool, fmt.Sprint("tool_", agent*5+rng.IntN(5)), 0, func(_ context.Context, span *agenttrace.Span) error {
							span.SetInput(map[string]int{"page": rng.Int()})
							span.SetOutput(fmt.Sprintf("%0200d", rng.Int()))
							return nil
						})
					}
					step(ctx, agenttrace.LLM, fmt.Sprint("model_", agent%5), 0, func(_ context.Context, span *agenttrace.Span) error {
						span.SetInput(fmt.Sprintf("%0600d", rng.Int()))
						span.SetUsage(agenttrace.Usage{Input: 200, Output: 20})
						span.SetCost(0.001)
						return nil
					})
					return nil
				})
			}
			return nil
		})
	}
	return tr
}
