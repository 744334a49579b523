package bench

import (
	"context"
	"encoding/json"
	"fmt"
	"runtime"
	"testing"

	"github.com/agenttrace/agenttrace"
)

// A shape arranges steps, each of four runs: an agent that calls a model, then two tools.
type shape struct {
	name string

	record func(ctx context.Context, steps int)
}

const deepest = 10_000

var shapes = []shape{
	{"roots", func(ctx context.Context, steps int) {
		for range steps {
			step(ctx, "work", "search", nil)
		}
	}},
	{"wide", func(ctx context.Context, steps int) {
		step(ctx, "work", "search", func(ctx context.Context) {
			for range steps - 1 {
				step(ctx, "worker", "search", nil)
			}
		})
	}},
	{"deep", func(ctx context.Context, steps int) {
		for ; steps > 0; steps -= deepest {
			nest(ctx, min(steps, deepest))
		}
	}},
	{"named", func(ctx context.Context, steps int) {
		step(ctx, "work", "search", func(ctx context.Context) {
			for i := range steps - 1 {
				step(ctx, fmt.Sprint("worker-", i), fmt.Sprint("search-", i), nil)
			}
		})
	}},
}

func nest(ctx context.Context, levels int) {
	if levels > 0 {
		step(ctx, "work", "search", func(ctx context.Context) { nest(ctx, levels-1) })
	}
}

type query struct {
	Text string `json:"text"`
}

var citeCall = agenttrace.Message{Role: "assistant", ToolCalls: []agenttrace.ToolCall{{Name: "cite", Args: json.RawMessage(`{"text":"tides"}`)}}}

var cite = agenttrace.Wrap(agenttrace.Tool, "cite", func(context.Context, query) (string, error) { return "the almanac", nil })

func step(ctx context.Context, agent, tool string, inside func(context.Context)) {
	ctx, span := agenttrace.Start(ctx, agenttrace.Agent, agent)
	_, call := agenttrace.Start(ctx, agenttrace.LLM, model)
	call.SetInput("What is a tide?")
	call.SetOutput(citeCall)
	call.SetUsage(agenttrace.Usage{Input: 812, Output: 40})
	call.End(nil)
	_, search := agenttrace.Start(ctx, agenttrace.Tool, tool)
	search.End(nil)
	_, _ = cite(ctx, query{"tides"})
	if inside != nil {
		inside(ctx)
	}
	span.End(nil)
}

// A subject is a recorded shape.
type subject struct {
	*agenttrace.Tracer
	shape
	runs int
}

// An operation is timed on each subject. It returns the work to repeat.
type operation struct {
	name    string
	prepare func(b *testing.B, s subject) func()
}

// eachSubject times the operations on every shape at every size, and reports the time per run.
func eachSubject(b *testing.B, ops []operation) {
	for _, runs := range []int{16, 10_000, 40_000, 1_000_000} {
		for _, shape := range shapes {
			b.Run(fmt.Sprintf("runs=%d/shape=%s", runs, shape.name), func(b *testing.B) {
				s := subject{shape: shape, runs: runs}
				for _, op := range ops {
					b.Run("op="+op.name, func(b *testing.B) {
						if s.Tracer == nil {
							s.Tracer = agenttrace.New()
							shape.record(agenttrace.NewContext(context.Background(), s.Tracer), runs/4)
						}
						work := op.prepare(b, s)
						b.ReportAllocs()
						runtime.GC()
						for b.Loop() {
							work()
						}
						b.ReportMetric(float64(b.Elapsed())/float64(b.N)/float64(runs), "ns/run")
					})
				}
			})
		}
	}
}
