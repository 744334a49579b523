package bench

import (
	"context"
	"runtime"
	"sync"
	"testing"

	"github.com/agenttrace/agenttrace"
)

func TestAllRecordTheSameTopology(t *testing.T) {
	for _, lib := range libraries {
		r := lib.new()
		for range 3 {
			research(r.context(), r)
		}
		if nodes, edges := r.topology(); nodes != 12 || edges != 15 {
			t.Errorf("%s: %d nodes and %d edges, want 12 and 15", lib.name, nodes, edges)
		}
	}
}

func eachLibrary(b *testing.B, run func(b *testing.B, newRecorder func() recorder)) {
	for _, lib := range libraries {
		b.Run("lib="+lib.name, func(b *testing.B) {
			b.ReportAllocs()
			run(b, lib.new)
		})
	}
}

// batch is how many spans one tracer takes, so that every library's heap is bounded alike.
const batch = 10_000

// inBatches shares b.N operations among new tracers, under a root span each.
func inBatches(b *testing.B, newRecorder func() recorder, do func(ctx context.Context, r recorder, n int)) {
	for left := b.N; left > 0; left -= batch {
		r := newRecorder()
		r.span(r.context(), agenttrace.Agent, "root", func(ctx context.Context) { do(ctx, r, min(left, batch)) })
	}
}

func children(ctx context.Context, r recorder, n int) {
	for range n {
		r.span(ctx, agenttrace.Tool, "search", nil)
	}
}

func llmCalls(ctx context.Context, r recorder, n int) {
	for range n {
		r.llm(ctx)
	}
}

func BenchmarkPeerChildSpan(b *testing.B) {
	eachLibrary(b, func(b *testing.B, newRecorder func() recorder) { inBatches(b, newRecorder, children) })
	b.Run("lib=agenttrace+callers", func(b *testing.B) {
		b.ReportAllocs()
		inBatches(b, func() recorder { return ours{agenttrace.New(agenttrace.Callers())} }, children)
	})
}

func BenchmarkPeerLLMSpan(b *testing.B) {
	eachLibrary(b, func(b *testing.B, newRecorder func() recorder) { inBatches(b, newRecorder, llmCalls) })
}

func BenchmarkPeer64Goroutines(b *testing.B) {
	eachLibrary(b, func(b *testing.B, newRecorder func() recorder) {
		inBatches(b, newRecorder, func(ctx context.Context, r recorder, n int) {
			var wg sync.WaitGroup
			for g := range 64 {
				wg.Go(func() { children(ctx, r, (n+g)/64) })
			}
			wg.Wait()
		})
	})
}

func BenchmarkPeerWholeTest(b *testing.B) {
	eachLibrary(b, func(b *testing.B, newRecorder func() recorder) {
		for b.Loop() {
			r := newRecorder()
			research(r.context(), r)
			r.topology()
		}
	})
}

func BenchmarkPeerMillionRuns(b *testing.B) {
	eachLibrary(b, func(b *testing.B, newRecorder func() recorder) {
		r := newRecorder()
		for range 1_000_000 / 16 {
			research(r.context(), r)
		}
		runtime.GC()
		for b.Loop() {
			r.llm(r.context()) // so that no snapshot is reused
			r.topology()
		}
	})
}

func liveHeap() float64 {
	runtime.GC()
	var m runtime.MemStats
	runtime.ReadMemStats(&m)
	return float64(m.HeapAlloc)
}

// The text of the llm runs is shared, so it does not count.
func BenchmarkPeerMemory(b *testing.B) {
	const runs = 100_000
	eachLibrary(b, func(b *testing.B, newRecorder func() recorder) {
		for b.Loop() {
			for unit, do := range map[string]func(context.Context, recorder, int){"B/plain-run": children, "B/llm-run": llmCalls} {
				before, r := liveHeap(), newRecorder()
				r.span(r.context(), agenttrace.Agent, "root", func(ctx context.Context) { do(ctx, r, runs) })
				b.ReportMetric((liveHeap()-before)/runs, unit)
				runtime.KeepAlive(r)
			}
		}
	})
}

func BenchmarkNoTracer(b *testing.B) {
	b.ReportAllocs()
	ctx := context.Background()
	for b.Loop() {
		ours{}.span(ctx, agenttrace.Tool, "search", nil)
	}
}

func BenchmarkTenMillionUnderMaxRuns(b *testing.B) {
	for b.Loop() {
		before, r := liveHeap(), ours{agenttrace.New(agenttrace.MaxRuns(10_000))}
		ctx, peak := r.context(), 0.0
		for million := range 10 {
			for range 1_000_000 / 16 {
				research(ctx, r)
			}
			if peak = max(peak, liveHeap()-before); million == 0 {
				b.ReportMetric(peak/1e6, "MB-after-1M")
			}
		}
		b.ReportMetric(peak/1e6, "MB-peak")
		runtime.KeepAlive(r)
	}
}
