package page_test

import (
	"context"
	"fmt"
	"math/rand/v2"
	"testing"

	"github.com/agenttrace/agenttrace"
)

// shapes each record n runs.
var shapes = []struct {
	name   string
	record func(ctx context.Context, n int)
}{
	{"wide", func(ctx context.Context, n int) { fan(ctx, n, func(i int) int { return i % 8 }) }},
	{"deep", func(ctx context.Context, n int) {
		depth := min(n, 10_000)
		for range n / depth {
			ctx, spans := ctx, make([]*agenttrace.Span, depth)
			for i := range spans {
				ctx, spans[i] = agenttrace.Start(ctx, agenttrace.Agent, fmt.Sprint("level", i))
			}
			for i := range spans {
				spans[depth-1-i].End(nil)
			}
		}
	}},
	{"named", func(ctx context.Context, n int) { fan(ctx, n, func(i int) int { return i }) }},
	// Hardly two of these roots can share a drawing.
	{"tangled", func(ctx context.Context, n int) {
		rng := rand.New(rand.NewPCG(1, 2))
		for range n / 16 {
			ctx, root := agenttrace.Start(ctx, agenttrace.Chain, "serve")
			for range 3 {
				ctx, agent := agenttrace.Start(ctx, agenttrace.Agent, fmt.Sprint("agent", rng.IntN(20)))
				for i := range 4 {
					tool(ctx, rng.IntN(12), i)
				}
				agent.End(nil)
			}
			root.End(nil)
		}
	}},
}

func fan(ctx context.Context, n int, name func(int) int) {
	ctx, agent := agenttrace.Start(ctx, agenttrace.Agent, "agent")
	for i := range n - 1 {
		tool(ctx, name(i), i)
	}
	agent.End(nil)
}

func tool(ctx context.Context, name, input int) {
	record(ctx, agenttrace.Tool, fmt.Sprint("tool", name), func(s *agenttrace.Span) { s.SetInput(fmt.Sprint("order ", input)) })
}

type counter int

func (c *counter) Write(b []byte) (int, error) {
	*c += counter(len(b))
	return len(b), nil
}

func BenchmarkWriteHTML(b *testing.B) {
	for _, shape := range shapes {
		for _, n := range []int{16, 10_000, 1_000_000} {
			b.Run(fmt.Sprint(shape.name, "/", n), func(b *testing.B) {
				tracer := agenttrace.New()
				shape.record(agenttrace.NewContext(b.Context(), tracer), n)
				tr := tracer.Snapshot()
				var size counter
				b.ReportAllocs()
				for b.Loop() {
					size = 0
					if err := tr.WriteHTML(&size); err != nil {
						b.Fatal(err)
					}
				}
				b.ReportMetric(float64(size)/1e6, "MB/page")
			})
		}
	}
}
