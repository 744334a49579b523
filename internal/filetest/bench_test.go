package filetest

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"maps"
	"runtime"
	"slices"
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

// chains has n runs in chains that are 10,000 deep.
func chains(n int) *agenttrace.Trace {
	tracer := agenttrace.New()
	for range n / 10_000 {
		ctx := agenttrace.NewContext(context.Background(), tracer)
		spans := make([]*agenttrace.Span, 10_000)
		for i := range spans {
			ctx, spans[i] = agenttrace.Start(ctx, agenttrace.Agent, "step")
		}
		for _, span := range slices.Backward(spans) {
			span.End(nil)
		}
	}
	return tracer.Snapshot()
}

// fan has n tool runs under one root, with that many names among them.
func fan(n, names int) *agenttrace.Trace {
	tracer := agenttrace.New()
	ctx, root := agenttrace.Start(agenttrace.NewContext(context.Background(), tracer), agenttrace.Agent, "root")
	for i := range n - 1 {
		_, span := agenttrace.Start(ctx, agenttrace.Tool, fmt.Sprint("tool-", i%names))
		span.End(nil)
	}
	root.End(nil)
	return tracer.Snapshot()
}

type writer = func(*agenttrace.Trace, io.Writer) error

// BenchmarkFiles reports time and memory per run, which stay level if growth is linear.
func BenchmarkFiles(b *testing.B) {
	shapes := map[string]func(int) *agenttrace.Trace{
		"agents": syntheticTrace,
		"deep":   chains,
		"wide":   func(n int) *agenttrace.Trace { return fan(n, 1) },
		"named":  func(n int) *agenttrace.Trace { return fan(n, n) },
	}
	ours := map[string]writer{"JSON": (*agenttrace.Trace).WriteJSON, "OTLP": (*agenttrace.Trace).WriteOTLP}
	formats := map[string]writer{"LangSmith": asLangSmith, "Tracesage": asTracesage}
	maps.Copy(formats, ours)
	for _, shape := range slices.Sorted(maps.Keys(shapes)) {
		for _, n := range []int{10_000, 1_000_000} {
			b.Run(fmt.Sprint(shape, "/", n), func(b *testing.B) {
				tr := shapes[shape](n)
				for _, format := range slices.Sorted(maps.Keys(formats)) {
					if write, ok := ours[format]; ok {
						b.Run("Write"+format, func(b *testing.B) { perRun(b, n, func() error { return write(tr, io.Discard) }) })
					}
					b.Run("Read"+format, func(b *testing.B) {
						file := written(b, func(w io.Writer) error { return formats[format](tr, w) })
						perRun(b, n, func() error {
							_, err := agenttrace.Read(bytes.NewReader(file))
							return err
						})
					})
				}
			})
		}
	}
}

func perRun(b *testing.B, runs int, step func() error) {
	var before, after runtime.MemStats
	runtime.GC()
	runtime.ReadMemStats(&before)
	for b.Loop() {
		if err := step(); err != nil {
			b.Fatal(err)
		}
	}
	runtime.ReadMemStats(&after)
	b.ReportMetric(float64(b.Elapsed())/float64(b.N*runs), "ns/run")
	b.ReportMetric(float64(after.TotalAlloc-before.TotalAlloc)/float64(b.N*runs), "B/run")
}
