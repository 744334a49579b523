package react

import (
	"context"
	"encoding/json"
	"errors"
	"strings"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/agenttrace/agenttrace"
)

// Connect opens a session with an MCP server. The middleware makes a run of each tool call.
func Connect(ctx context.Context, transport mcp.Transport) (*mcp.ClientSession, error) {
	client := mcp.NewClient(&mcp.Implementation{Name: "react"}, nil)
	client.AddSendingMiddleware(agenttrace.MCPMiddleware)
	return client.Connect(ctx, transport, nil)
}

// Tools returns the server's tools, and the agent's own tool, cite.
func Tools(ctx context.Context, session *mcp.ClientSession) (map[string]Tool, error) {
	tools := map[string]Tool{"cite": {
		Description: "Cite a page that a search found.",
		Schema:      map[string]any{"type": "object", "properties": map[string]any{"page": map[string]any{"type": "string"}}},
		Call:        agenttrace.Wrap(agenttrace.Tool, "cite", cite),
	}}
	for tool, err := range session.Tools(ctx, nil) {
		if err != nil {
			return nil, err
		}
		schema, _ := tool.InputSchema.(map[string]any)
		tools[tool.Name] = Tool{tool.Description, schema, func(ctx context.Context, args json.RawMessage) (string, error) {
			result, err := session.CallTool(ctx, &mcp.CallToolParams{Name: tool.Name, Arguments: args})
			if err != nil {
				return "", err
			}
			if result.IsError {
				return "", errors.New(textOf(result))
			}
			return textOf(result), nil
		}}
	}
	return tools, nil
}

func textOf(result *mcp.CallToolResult) string {
	var lines []string
	for _, content := range result.Content {
		if text, ok := content.(*mcp.TextContent); ok {
			lines = append(lines, text.Text)
		}
	}
	return strings.Join(lines, "\n")
}

func cite(_ context.Context, args json.RawMessage) (string, error) {
	var source struct{ Page string }
	if err := json.Unmarshal(args, &source); err != nil {
		return "", err
	}
	return "[" + source.Page + "]", nil
}
