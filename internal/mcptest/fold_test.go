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
