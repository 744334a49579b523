package mcp_test

import (
	"context"
	"encoding/json"
	"testing"

	"github.com/mark3labs/mcp-go/client"
	"github.com/mark3labs/mcp-go/client/transport"
	"github.com/mark3labs/mcp-go/mcp"
	mcpserver "github.com/mark3labs/mcp-go/server"
	"github.com/mark3labs/mcp-go/server/servertest"

	"github.com/agenttrace/agenttrace"
	"github.com/agenttrace/agenttrace/assert"
)

// Of the two SDKs, only mcp-go has tasks.
func TestTask(t *testing.T) {
	server := mcpserver.NewMCPServer("jobs", "1", mcpserver.WithTaskCapabilities(true, true, true))
	server.AddTool(mcp.NewTool("build", mcp.WithTaskSupport(mcp.TaskSupportOptional)), func(context.Context, mcp.CallToolRequest) (*mcp.CallToolResult, error) {
		return mcp.NewToolResultText("built"), nil
	})
	listener := servertest.NewTestStreamableHTTPServer(server)
	defer listener.Close()

	for name, c := range map[string]setup{"hook": {hooked: true}, "Transport": {tapped: true}, "both": {hooked: true, tapped: true}} {
		t.Run(name, func(t *testing.T) {
			ctx, tr := assert.Record(t)
			var conn transport.Interface = must(transport.NewStreamableHTTP(listener.URL, transport.WithHTTPBasicClient(c.httpClient())))
			if c.hooked {
				conn = agenttrace.MCPTransport[transport.RequestHandler](conn)
			}
			jobs := client.NewClient(conn, client.WithProtocolVersion(legacy))
			defer jobs.Close()
			must(jobs.Initialize(ctx, mcp.InitializeRequest{}))

			// CallTool cannot return a task.
			reply := must(conn.SendRequest(ctx, transport.JSONRPCRequest{
				JSONRPC: "2.0", ID: mcp.NewRequestId("start"), Method: "tools/call", Params: object{"name": "build", "task": object{}},
			}))
			var created mcp.CreateTaskResult
			if err := json.Unmarshal(reply.Result, &created); err != nil {
				t.Fatal(err, reply.Error)
			}
			assert.Count(t, tr, "tool:build[failed]", 1)

			must(jobs.TaskResult(ctx, mcp.TaskResultRequest{Params: mcp.TaskResultParams{TaskId: created.Task.TaskId}}))
			assert.NoErrors(t, tr)
			assert.Output(t, tr, "tool:build", map[string][]object{"content": {{"type": "text", "text": "built"}}})
			wantEdges(t, tr, "mcp:jobs -> tool:build 1")
		})
	}
}
