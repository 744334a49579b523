package collector_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"reflect"
	"testing"

	"go.opentelemetry.io/collector/pdata/pcommon"
	"go.opentelemetry.io/collector/pdata/ptrace"

	"github.com/agenttrace/agenttrace"
)

// randomTrace has every kind, failures, open runs, Parallel groups and an orphan.
func randomTrace(seed uint64, runs int) *agenttrace.Trace {
	rng, tr := rand.New(rand.NewPCG(seed, 0)), agenttrace.New()
	kinds := []agenttrace.Kind{
		agenttrace.Auto, agenttrace.Chain, agenttrace.Agent, agenttrace.Tool, agenttrace.LLM,
		agenttrace.Retriever, agenttrace.Prompt, agenttrace.Parser, agenttrace.Embedding,
	}
	tr.RegisterMCP("docs", "search", "never called")
	root := agenttrace.NewContext(context.Background(), tr)
	parents := []context.Context{root}
	for range runs {
		if rng.IntN(16) == 0 {
			parents = parents[:1]
		}
		kind := kinds[rng.IntN(len(kinds))]
		ctx, span := agenttrace.Start(parents[rng.IntN(len(parents))], kind, []string{"gpt-4o", "search", "say \"hi\"\n🌊"}[rng.IntN(3)])
		parents = append(parents, ctx, agenttrace.Parallel(ctx))
		span.SetInput("why do tides turn?")
		span.Tag("canary")
		span.SetMeta("env", "test")
		switch kind {
		case agenttrace.LLM, agenttrace.Embedding:
			span.SetUsage(agenttrace.Usage{Input: 1 + rng.IntN(900), Output: 40, CacheRead: 1})
			span.SetOutput(agenttrace.Message{Role: "assistant", Content: "The moon.", FinishReason: "stop"})
		case agenttrace.Tool:
			span.SetServer("docs")
		}
		if n := rng.IntN(20); n == 1 {
			span.End(new(errors.New("sold out")))
		} else if n > 1 {
			span.End(nil)
		}
	}
	tr.Emit(agenttrace.Event{Type: agenttrace.ToolStart, RunID: "stray", ParentID: "never seen", Name: "stray"})
	return tr.Snapshot()
}

func otlp(t testing.TB, trace *agenttrace.Trace) []byte {
	t.Helper()
	var file bytes.Buffer
	if err := trace.WriteOTLP(&file); err != nil {
		t.Fatal(err)
	}
	return file.Bytes()
}

func decode(t *testing.T, file []byte) ptrace.Traces {
	t.Helper()
	traces, err := (&ptrace.JSONUnmarshaler{DisallowUnknownFields: true}).UnmarshalTraces(file)
	if err != nil {
		t.Fatal(err)
	}
	return traces
}

func attr(s ptrace.Span, key string) string {
	if value, ok := s.Attributes().Get(key); ok {
		return value.AsString()
	}
	return ""
}

func TestCollectorFindsTheSameSpansAndParents(t *testing.T) {
	operations := map[agenttrace.Kind]string{
		agenttrace.LLM: "chat", agenttrace.Embedding: "embeddings", agenttrace.Tool: "execute_tool", agenttrace.Retriever: "retrieval",
	}
	for seed := range uint64(50) {
		trace := randomTrace(seed, 60)
		runs := trace.Runs(agenttrace.Filter{})
		traces := decode(t, otlp(t, trace))
		if traces.SpanCount() != len(runs) {
			t.Fatalf("seed %d: %d spans for %d runs", seed, traces.SpanCount(), len(runs))
		}
		byRun, ids, traceIDs := map[string]ptrace.Span{}, map[pcommon.SpanID]bool{}, map[pcommon.TraceID]bool{}
		for _, s := range traces.ResourceSpans().At(0).ScopeSpans().At(0).Spans().All() {
			byRun[attr(s, "agenttrace.id")], ids[s.SpanID()], traceIDs[s.TraceID()] = s, true, true
		}
		roots := trace.Runs(agenttrace.Filter{Root: true})
		if len(ids) != len(runs) || ids[pcommon.SpanID{}] || len(traceIDs) != len(roots)+1 || traceIDs[pcommon.TraceID{}] {
			t.Errorf("seed %d: want an id for each span, and a trace for each root and the orphan", seed)
		}
		for _, r := range runs {
			s := byRun[r.ID()]
			if parent, ok := r.Parent(); ok {
				if p := byRun[parent.ID()]; s.ParentSpanID() != p.SpanID() || s.TraceID() != p.TraceID() {
					t.Errorf("seed %d: %v has lost its parent", seed, r)
				}
			} else if orphan := r.Name() == "stray"; s.ParentSpanID().IsEmpty() == orphan || ids[s.ParentSpanID()] {
				t.Errorf("seed %d: %v has the parent %v", seed, r, s.ParentSpanID())
			}
			if op, ok := operations[r.Kind()]; ok && (attr(s, "gen_ai.operation.name") != op || s.Name() != op+" "+r.Name()) {
				t.Errorf("seed %d: %v is the span %q", seed, r, s.Name())
			}
			start, end := s.StartTimestamp().AsTime(), s.EndTimestamp().AsTime()
			if !start.Equal(r.Start()) || end.Sub(start) != r.Duration() || (s.Status().Code() == ptrace.StatusCodeError) != (r.Err() != nil) {
				t.Errorf("seed %d: %v has other times or another status", seed, r)
			}
		}
	}
}

// TestThroughTheCollector reads what the collector's file exporter would write of our request.
func TestThroughTheCollector(t *testing.T) {
	for seed := range uint64(50) {
		want := randomTrace(seed, 60)
		file, err := new(ptrace.JSONMarshaler).MarshalTraces(decode(t, otlp(t, want)))
		if err != nil {
			t.Fatal(err)
		}
		got, err := agenttrace.Read(bytes.NewReader(file))
		if err != nil {
			t.Fatal(err)
		}
		all := agenttrace.Filter{}
		if !reflect.DeepEqual(got.Topology(), want.Topology()) || got.Runs(all).Totals() != want.Runs(all).Totals() {
			t.Fatalf("seed %d: got\n%v\nwant\n%v", seed, got, want)
		}
	}
}

func send(ctx context.Context, endpoint string, trace *agenttrace.Trace) error {
	var body bytes.Buffer
	if err := trace.WriteOTLP(&body); err != nil {
		return err
	}
	req, err := http.NewRequestWithContext(ctx, http.MethodPost, endpoint+"/v1/traces", &body)
	if err != nil {
		return err
	}
	req.Header.Set("Content-Type", "application/json")
	resp, err := http.DefaultClient.Do(req)
	if err != nil {
		return err
	}
	defer resp.Body.Close()
	if resp.StatusCode != http.StatusOK {
		return fmt.Errorf("the collector answered %s", resp.Status)
	}
	return nil
}

func TestPOST(t *testing.T) {
	spans := make(chan int, 1)
	mux := http.NewServeMux()
	mux.HandleFunc("POST /v1/traces", func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		traces, err := new(ptrace.JSONUnmarshaler).UnmarshalTraces(body)
		if err != nil || r.Header.Get("Content-Type") != "application/json" {
			w.WriteHeader(http.StatusBadRequest)
			return
		}
		spans <- traces.SpanCount()
	})
	server := httptest.NewServer(mux)
	defer server.Close()
	if err := send(t.Context(), server.URL, randomTrace(1, 9)); err != nil {
		t.Fatal(err)
	}
	if n := <-spans; n != 10 {
		t.Errorf("the receiver got %d spans, want 10", n)
	}
}
