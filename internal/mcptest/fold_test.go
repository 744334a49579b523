package mcptest

import (
	"context"
	"strings"
	"testing"

	"github.com/agenttrace/agenttrace"
	"github.com/agenttrace/agenttrace/assert"
)

// handledBy returns a session with an in-process server, which runs handle in the caller's context for each tool call.
func handledBy(t *testing.T, name string, handle func(context.Context)) *session {
	dial := withMCPTransport(func(t *testing.T, s *server) conn {
		return func(ctx context.Context, req request) (*response, error) {
			if req.Method == "tools/call" {
				handle(ctx)
			}
			return inProcess(t, s)(ctx, req)
		}
	})
	return open(t.Context(), t, dial(t, &server{name: name}), false)
}

func TestHandlersSpanIsTheCall(t *testing.T) {
	ctx, tr := assert.Record(t)
	docs := handledBy(t, "docs", func(ctx context.Context) {
		ctx, span := agenttrace.Start(ctx, agenttrace.Tool, "search")
		defer span.End(nil)
		span.Tag("inner")
		span.SetMeta("index", "b")
		span.SetCost(0.5)
		_ = agenttrace.Do(ctx, agenttrace.Retriever, "r", func(context.Context) error { return nil })
	})
	_ = agenttrace.Do(ctx, agenttrace.Tool, "search", func(ctx context.Context) error {
		_, err := docs.call(ctx, "search", object{"q": "tides"})
		return err
	})
	wantEdges(t, tr, "mcp:docs -> tool:search 1", "tool:search -> retriever:r 1")
	assert.Count(t, tr, "tool:search", 1)
	assert.Input(t, tr, "tool:search[tag=inner][index=b]", object{"q": "tides"})
	trace := tr.Snapshot()
	if cost := trace.Runs(agenttrace.Filter{}).Totals().OtherCost; cost != 0.5 {
		t.Errorf("the cost is %v", cost)
	}

	var file strings.Builder
	_ = trace.WriteJSON(&file)
	if read, err := agenttrace.Read(strings.NewReader(file.String())); err != nil || read.String() != trace.String() {
		t.Errorf("read back as\n%s, %v", read, err)
	}
}

func TestGatewaysCallIsNotItsUpstreams(t *testing.T) {
	ctx, tr := assert.Record(t)
	upstream := open(t.Context(), t, overStreamable(false)(t, &server{name: "docs"}), false)
	gateway := handledBy(t, "gateway", func(ctx context.Context) { _, _ = upstream.call(ctx, "search", nil) })
	_, _ = gateway.call(ctx, "search", nil)
	wantEdges(t, tr, "mcp:docs -> tool:search 1", "mcp:gateway -> tool:search 1")
}

func TestSpanMayNameTheServer(t *testing.T) {
	ctx, tr := assert.Record(t)
	ctx, span := agenttrace.Start(ctx, agenttrace.Tool, "search")
	span.SetServer("mine")
	_, _ = handledBy(t, "", func(context.Context) {}).call(ctx, "search", nil)
	span.End(nil)
	wantEdges(t, tr, "mcp:mine -> tool:search 1")
}

func TestPanicAndBadArguments(t *testing.T) {
	ctx, tr := assert.Record(t)
	handler := agenttrace.MCPMiddleware(func(context.Context, string, *sdkRequest) (*response, error) { panic("oops") })
	defer func() {
		if run := only(t, tr); recover() != "oops" || run.Name() != "search" || run.Err() == nil || run.Meta()["unread"] == "" {
			t.Errorf("got %s with %v", run, run.Meta())
		}
	}()
	type params struct {
		Name      string
		Arguments any
	}
	_, _ = handler(ctx, "tools/call", &sdkRequest{request: request{Params: &params{"search", make(chan int)}}})
}

func TestAHandlersBadValueSurvivesTheFold(t *testing.T) {
	tr := agenttrace.New()
	_, _ = handledBy(t, "docs", func(ctx context.Context) {
		_, span := agenttrace.Start(ctx, agenttrace.Tool, "search")
		span.SetCost(-1)
		span.End(nil)
	}).call(agenttrace.NewContext(t.Context(), tr), "search", nil)
	if snap := tr.Snapshot(); snap.Len() != 1 || len(snap.Problems()) != 1 {
		t.Errorf("got %s with problems %v, want one run and one problem", snap, snap.Problems())
	}
}

func TestWhatFoldsWithACall(t *testing.T) {
	span := func(ctx context.Context, kind agenttrace.Kind, inside func(context.Context, *agenttrace.Span)) {
		ctx, s := agenttrace.Start(ctx, kind, "search")
		inside(ctx, s)
		s.End(nil)
	}
	nothing := func(context.Context, *agenttrace.Span) {}
	call := func(ctx context.Context, handle func(context.Context)) {
		_, _ = handledBy(t, "docs", handle).call(ctx, "search", nil)
	}
	bill := func(s *agenttrace.Span, n int) {
		s.SetUsage(agenttrace.Usage{Input: n})
		s.SetCost(float64(n))
	}
	billed := func(ctx context.Context) {
		span(ctx, agenttrace.Tool, func(_ context.Context, s *agenttrace.Span) { bill(s, 1) })
	}
	for want, record := range map[string]func(context.Context){
		"agent:search\n└─ tool:search on mcp:docs\n   └─ retriever:search": func(ctx context.Context) {
			span(ctx, agenttrace.Agent, func(ctx context.Context, _ *agenttrace.Span) {
				call(ctx, func(ctx context.Context) { span(ctx, agenttrace.Retriever, nothing) })
			})
		},
		"tool:search on mcp:docs\n└─ tool:search still open": func(ctx context.Context) {
			call(ctx, func(ctx context.Context) { agenttrace.Start(ctx, agenttrace.Tool, "search") })
		},
		"tool:search on mcp:docs, 1 in, 0 out, $1.000000": func(ctx context.Context) { call(ctx, billed) },
		"tool:search on mcp:docs, 2 in, 0 out, $2.000000": func(ctx context.Context) {
			span(ctx, agenttrace.Tool, func(ctx context.Context, s *agenttrace.Span) {
				bill(s, 2)
				call(ctx, billed)
			})
		},
	} {
		tr := agenttrace.New()
		record(agenttrace.NewContext(t.Context(), tr))
		if got := tr.Snapshot().String(); strings.Join(strings.Fields(got), " ") != strings.Join(strings.Fields(want), " ") {
			t.Errorf("got\n%s\nwant\n%s", got, want)
		}
	}
}
