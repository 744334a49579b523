package mcp_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/mark3labs/mcp-go/client"
	"github.com/mark3labs/mcp-go/client/transport"

	"github.com/agenttrace/agenttrace"
	"github.com/agenttrace/agenttrace/assert"
	"github.com/agenttrace/agenttrace/internal/testenv"
)

// The reference server is @modelcontextprotocol/server-everything. The client offers
// the newer revision first, and falls back where the server does not have it.
func TestReferenceServerOverStdio(t *testing.T) {
	const node = "mcp:mcp-servers/everything"
	program := testenv.Program(t, "mcp-server-everything")
	for name, client := range sdks {
		t.Run(name, func(t *testing.T) {
			ctx, tr := assert.Record(t)
			everything := client.dialer(setup{link: overStdio, revision: modern, hooked: true})(ctx, t, &server{program: program})
			tools := everything.list(ctx)
			if len(tools) < 10 || !slices.Contains(tools, "get-tiny-image") {
				t.Fatalf("the server lists %q", tools)
			}

			ctx, span := agenttrace.Start(ctx, agenttrace.Agent, "a")
			echo := must(everything.call(ctx, "echo", object{"message": "tides"}))
			must(everything.call(ctx, "get-sum", object{"a": 2, "b": 3}))
			refusal := must(everything.call(ctx, "get-sum", object{"a": "two"}))
			must(everything.call(ctx, "get-structured-content", object{"location": "Chicago"}))
			span.End(nil)

			calls := map[string]int{"echo": 1, "get-sum": 2, "get-structured-content": 1}
			want := []string{"agent:a -> " + node + " 4"}
			for _, tool := range tools {
				if want = append(want, fmt.Sprintf("%s -> tool:%s %d", node, tool, calls[tool])); calls[tool] > 0 {
					want = append(want, fmt.Sprintf("agent:a -> tool:%s %d", tool, calls[tool]))
				}
			}
			wantEdges(t, tr, want...)
			assert.Input(t, tr, "tool:echo", object{"message": "tides"})
			assert.Output(t, tr, "tool:echo", map[string][]object{"content": {{"type": "text", "text": echo.text}}})
			trace := tr.Snapshot()
			if failed := trace.Runs(agenttrace.Filter{Failed: true}); len(failed) != 1 || !refusal.isError || failed[0].Err().Error() != refusal.text {
				t.Errorf("the caller got %v, and the trace is\n%s", refusal, trace)
			}
			if out := trace.Runs(agenttrace.Filter{Name: "get-structured-content"})[0].Output(); !strings.Contains(string(out), `"structuredContent":{`) {
				t.Errorf("the output is %s", out)
			}
		})
	}
}

func TestStderrIsStillReachable(t *testing.T) {
	conn := transport.NewStdio("never started", nil)
	c := client.NewClient(agenttrace.MCPTransport[transport.RequestHandler](conn))
	if _, ok := client.GetStderr(c); !ok {
		t.Error("the hook hides the transport's Stderr")
	}
}
