package filetest

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"runtime"
	"testing"
	"time"

	"github.com/agenttrace/agenttrace"
)

// syntheticTrace has n runs, rounded up to whole agents that each call a model twice and a tool.
func syntheticTrace(n int) *agenttrace.Trace {
	tracer := agenttrace.New()
	base := agenttrace.NewContext(context.Background(), tracer)
	for i := 0; i < n; i += 4 {
		ctx, agent := agenttrace.Start(base, agenttrace.Agent, fmt.Sprint("agent-", i%97))
		agent.SetInput("Why are there two tides a day?")
		for _, kind := range []agenttrace.Kind{agenttrace.LLM, agenttrace.Tool, agenttrace.LLM} {
			name := "search"
			if kind == agenttrace.LLM {
				name = "gpt-4o"
			}
			_, span := agenttrace.Start(ctx, kind, name)
			span.SetInput("tides")
			span.SetOutput("The moon pulls on both sides.")
			if kind == agenttrace.LLM {
				span.SetUsage(agenttrace.Usage{Input: 800, Output: 40})
			}
			span.End(nil)
		}
		agent.End(nil)
	}
	return tracer.Snapshot()
}

func asLangSmith(tr *agenttrace.Trace, w io.Writer) error {
	for _, r := range all(tr) {
		parent, _ := r.Parent()
		runType, usage := r.Kind(), "null"
		if u, ok := r.Usage(); ok {
			usage = fmt.Sprintf(`{"input_tokens":%d,"output_tokens":%d}`, u.Input, u.Output)
		} else if runType == agenttrace.Agent {
			runType = agenttrace.Chain
		}
		fmt.Fprintf(w, `{"id":%q,"parent_run_id":%q,"name":%q,"run_type":%q,"start_time":%q,"end_time":%q,`+
			`"inputs":{"messages":[{"role":"user","content":"tides"}]},"outputs":{"output":"The moon.","usage_metadata":%s}}`+"\n",
			r.ID(), parent.ID(), r.Name(), runType, r.Start().Format(time.RFC3339Nano), r.Start().Add(r.Duration()).Format(time.RFC3339Nano), usage)
	}
	return nil
}

func asTracesage(tr *agenttrace.Trace, w io.Writer) error {
	for e := range tr.Events() {
		fmt.Fprintf(w, `{"event_type":%q,"run_id":%q,"parent_run_id":%q,"timestamp":%q,"agent_name":%q}`+"\n",
			e.Type, e.RunID, e.ParentID, e.Time.Format(time.RFC3339Nano), e.Name)
	}
	return nil
}

// atEachSize reports time and memory per run, which stay level if growth is linear.
func atEachSize(b *testing.B, prepare func(b *testing.B, tr *agenttrace.Trace) (step func() error)) {
	for _, n := range []int{10_000, 100_000, 1_000_000} {
		b.Run(fmt.Sprint(n), func(b *testing.B) {
			step := prepare(b, syntheticTrace(n))
			var before, after runtime.MemStats
			runtime.GC()
			runtime.ReadMemStats(&before)
			for b.Loop() {
				if err := step(); err != nil {
					b.Fatal(err)
				}
			}
			runtime.ReadMemStats(&after)
			b.ReportMetric(float64(b.Elapsed())/float64(b.N*n), "ns/run")
			b.ReportMetric(float64(after.TotalAlloc-before.TotalAlloc)/float64(b.N*n), "B/run")
		})
	}
}

func BenchmarkWriteJSON(b *testing.B) {
	atEachSize(b, func(_ *testing.B, tr *agenttrace.Trace) func() error {
		return func() error { return tr.WriteJSON(io.Discard) }
	})
}

func benchmarkRead(b *testing.B, write func(*agenttrace.Trace, io.Writer) error) {
	atEachSize(b, func(b *testing.B, tr *agenttrace.Trace) func() error {
		file := written(b, func(w io.Writer) error { return write(tr, w) })
		b.SetBytes(int64(len(file)))
		return func() error {
			_, err := agenttrace.Read(bytes.NewReader(file))
			return err
		}
	})
}

func BenchmarkReadJSON(b *testing.B)      { benchmarkRead(b, (*agenttrace.Trace).WriteJSON) }
func BenchmarkReadLangSmith(b *testing.B) { benchmarkRead(b, asLangSmith) }
func BenchmarkReadTracesage(b *testing.B) { benchmarkRead(b, asTracesage) }
