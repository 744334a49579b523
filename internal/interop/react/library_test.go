package react

import (
	"context"
	"errors"
	"sync/atomic"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"
)

type query struct {
	Q string `json:"q"`
}

type source struct {
	Page string `json:"page"`
}

// openLibrary connects to an MCP server in memory, whose tool fetch fails the first time.
func openLibrary(ctx context.Context, t *testing.T) *mcp.ClientSession {
	t.Helper()
	server := mcp.NewServer(&mcp.Implementation{Name: "library"}, nil)
	mcp.AddTool(server, &mcp.Tool{Name: "search", Description: "Find a page."},
		func(_ context.Context, _ *mcp.CallToolRequest, in query) (*mcp.CallToolResult, any, error) {
			return textResult("almanac/" + in.Q), nil, nil
		})
	var fetches atomic.Int32
	mcp.AddTool(server, &mcp.Tool{Name: "fetch", Description: "Read a page."},
		func(context.Context, *mcp.CallToolRequest, source) (*mcp.CallToolResult, any, error) {
			if fetches.Add(1) == 1 {
				return nil, nil, errors.New("the shelf is busy") // the SDK sends this as a result with isError
			}
			return textResult("The Moon pulls the sea."), nil, nil
		})

	serverEnd, clientEnd := mcp.NewInMemoryTransports()
	if _, err := server.Connect(t.Context(), serverEnd, nil); err != nil {
		t.Fatal(err)
	}
	session, err := Connect(ctx, clientEnd)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = session.Close() })
	return session
}

func textResult(text string) *mcp.CallToolResult {
	return &mcp.CallToolResult{Content: []mcp.Content{&mcp.TextContent{Text: text}}}
}
