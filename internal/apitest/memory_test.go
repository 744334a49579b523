package apitest

import (
	"context"
	"fmt"
	"runtime"
	"strings"
	"testing"
	"weak"

	at "github.com/agenttrace/agenttrace"
	"github.com/agenttrace/agenttrace/internal/sketch"
)

func heap() int {
	runtime.GC()
	var m runtime.MemStats
	runtime.ReadMemStats(&m)
	return int(m.HeapAlloc)
}

func TestMaxRunsDropsWholeFinishedRoots(t *testing.T) {
	tr := sketch.Trace(`
		agent:busy
		  tool:t | open
		agent:old
		  tool:t
		  tool:t
		agent:mid
		agent:new
		  tool:t`, at.MaxRuns(6))
	sameText(t, tr.String(), "agent:busy\n└─ tool:t still open\nagent:mid\nagent:new\n└─ tool:t")
	wantProblems(t, tr, "dropped: MaxRuns dropped 3 runs", "unfinished: tool:t never ended")
	wantProblems(t, sketch.Trace("tool:a\ntool:b", at.MaxRuns(2)))
}

func TestLateCallUnderADroppedRoot(t *testing.T) {
	ctx, tr := traced(at.MaxRuns(1))
	old, span := at.Start(ctx, at.Agent, "old")
	span.End(nil)
	sketch.Play(tr, "agent:new")
	tr.Snapshot()
	span.Tag("late")
	inner, late := at.Start(old, at.Tool, "late")
	at.Start(inner, at.Tool, "later")
	late.SetInput(1)
	late.End(nil)
	sameText(t, tr.Snapshot().String(), "agent:new")
	wantProblems(t, tr, "dropped: MaxRuns dropped 3 runs")
}

// The benchmarks repeat this with ten million runs.
func TestMaxRunsKeepsTheHeapFlat(t *testing.T) {
	ctx, tr := traced(at.MaxRuns(1000))
	at.Start(ctx, at.Agent, "never ends")
	next := 0
	record := func(roots int) int {
		for range roots {
			next++
			_, span := at.Start(ctx, at.Agent, "a")
			id := fmt.Sprint("e", next)
			tr.Emit(at.Event{Type: at.ToolStart, RunID: id, ParentID: span.ID()})
			tr.Emit(at.Event{Type: at.ToolEnd, RunID: id})
			tr.Emit(at.Event{Type: at.ToolEnd, RunID: id + " with no start", ParentID: id + " unseen"})
			tr.Emit(at.Event{})
			span.End(nil)
			span.Tag("late")
		}
		return heap()
	}
	if early, late := record(5000), record(50000); late-early > 1<<20 {
		t.Errorf("the heap grew from %d to %d bytes", early, late)
	}
	runtime.KeepAlive(tr)
}

func TestMemoryPerRun(t *testing.T) {
	const runs = 100_000
	prompt := strings.Repeat("x", 1024)
	for limit, fill := range map[int]func(*at.Span){
		128: func(*at.Span) {},
		384: func(s *at.Span) {
			s.SetInput(prompt)
			s.SetOutput(prompt[:100])
			s.SetUsage(at.Usage{Input: 256, Output: 25})
		},
	} {
		ctx, tr := traced()
		before := heap()
		for range runs {
			_, span := at.Start(ctx, at.LLM, "gpt-4o")
			fill(span)
			span.End(nil)
		}
		if each := (heap() - before) / runs; each > limit {
			t.Errorf("a run keeps %d bytes, want at most %d", each, limit)
		}
		runtime.KeepAlive(tr)
	}
}

type requestError struct{ ctx context.Context }

func (*requestError) Error() string { return "failed" }

func TestNothingOfTheCallerIsKept(t *testing.T) {
	type key struct{}
	goroutines, tr := runtime.NumGoroutine(), at.New(at.Callers())
	held := func() weak.Pointer[[1024]byte] {
		value := new([1024]byte)
		ctx, _ := at.Start(at.NewContext(context.WithValue(context.Background(), key{}, value), tr), at.Agent, "left open")
		_ = at.Do(at.Parallel(ctx), at.Tool, "t", func(ctx context.Context) error { return fmt.Errorf("%w", &requestError{ctx}) })
		return weak.Make(value)
	}()
	snap := tr.Snapshot()
	if runtime.GC(); held.Value() != nil {
		t.Error("the tracer keeps the caller's context alive")
	}
	if n := runtime.NumGoroutine(); n > goroutines {
		t.Errorf("%d goroutines, up from %d", n, goroutines)
	}
	equal(t, "runs", snap.Len(), 2)
}

func TestDeepTraceStaysSmall(t *testing.T) {
	ctx, tr := traced()
	const depth = 20_000
	for range depth {
		var span *at.Span
		ctx, span = at.Start(ctx, at.Agent, "a")
		span.End(nil)
	}
	tree := tr.Snapshot().String()
	if len(tree) > 200*depth || !strings.HasSuffix(tree, "└─ (depth 19999) agent:a\n") {
		t.Errorf("the tree has %d bytes and ends in %q", len(tree), tree[len(tree)-50:])
	}
	equal(t, "loops", tr.Snapshot().Topology().Loops, []at.Edge{{From: "agent:a", To: "agent:a", Calls: depth - 1, Reached: depth - 1}})
}

func TestSubtreeKnowsWhenItMayLackRuns(t *testing.T) {
	_, tr := traced(at.MaxRuns(2))
	finish := func(id, parent string) {
		tr.Emit(at.Event{Type: at.ChainStart, RunID: id, ParentID: parent})
		tr.Emit(at.Event{Type: at.ChainEnd, RunID: id})
	}
	for _, id := range []string{"a", "b", "c"} {
		finish(id, "")
	}
	wantProblems(t, all(tr)[0].Subtree())

	finish("child", "late")
	finish("d", "")
	tr.Snapshot()
	finish("late", "")
	wantProblems(t, all(tr)[1].Subtree(), "dropped: MaxRuns dropped runs before their parent arrived")
}
