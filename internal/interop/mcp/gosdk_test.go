package mcp_test

import (
	"context"
	"net/http"
	"net/http/httptest"
	"os/exec"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/agenttrace/agenttrace"
)

// goSDK is github.com/modelcontextprotocol/go-sdk.
type goSDK struct{}

func (goSDK) server(s *server) *mcp.Server {
	server := mcp.NewServer(&mcp.Implementation{Name: s.name}, &mcp.ServerOptions{PageSize: pageSize})
	for _, tool := range s.tools {
		server.AddTool(&mcp.Tool{Name: tool, InputSchema: object{"type": "object"}}, func(_ context.Context, req *mcp.CallToolRequest) (*mcp.CallToolResult, error) {
			if tool == "confirm" && len(req.Params.InputResponses) == 0 {
				return &mcp.CallToolResult{InputRequests: mcp.InputRequestMap{"sure": &mcp.ElicitParams{Message: "Sure?", RequestedSchema: emptyForm}}}, nil
			}
			r := s.run(tool)
			return &mcp.CallToolResult{Content: []mcp.Content{&mcp.TextContent{Text: r.text}}, IsError: r.isError}, nil
		})
	}
	return server
}

func (sdk goSDK) listen(t *testing.T, s *server, link link, revision string) string {
	server := sdk.server(s)
	get := func(*http.Request) *mcp.Server { return server }
	var handler http.Handler = mcp.NewSSEHandler(get, nil)
	if link != overSSE {
		handler = mcp.NewStreamableHTTPHandler(get, &mcp.StreamableHTTPOptions{Stateless: revision == modern, JSONResponse: link == overJSON})
	}
	listener := httptest.NewServer(handler)
	t.Cleanup(listener.Close)
	return listener.URL
}

func (sdk goSDK) dialer(c setup) dialer {
	client := mcp.NewClient(&mcp.Implementation{Name: "agent"}, &mcp.ClientOptions{
		ElicitationHandler: func(context.Context, *mcp.ElicitRequest) (*mcp.ElicitResult, error) {
			return &mcp.ElicitResult{Action: "accept", Content: object{}}, nil
		},
	})
	if c.hooked {
		client.AddSendingMiddleware(agenttrace.MCPMiddleware)
	}
	httpClient := c.httpClient()
	return func(ctx context.Context, t *testing.T, s *server) session {
		var transport mcp.Transport
		switch c.link {
		case inMemory:
			near, far := mcp.NewInMemoryTransports()
			must(sdk.server(s).Connect(t.Context(), far, nil))
			transport = near
		case overStdio:
			transport = &mcp.CommandTransport{Command: exec.Command(s.program, "stdio")}
		case overSSE:
			transport = &mcp.SSEClientTransport{Endpoint: c.peer.listen(t, s, c.link, c.revision), HTTPClient: httpClient}
		default:
			transport = &mcp.StreamableClientTransport{Endpoint: c.peer.listen(t, s, c.link, c.revision), HTTPClient: httpClient}
		}
		cs := must(client.Connect(ctx, transport, &mcp.ClientSessionOptions{ProtocolVersion: c.revision}))
		t.Cleanup(func() { _ = cs.Close() })
		return goSDKSession{cs}
	}
}

type goSDKSession struct{ *mcp.ClientSession }

func (s goSDKSession) revision() string { return s.InitializeResult().ProtocolVersion }

func (s goSDKSession) list(ctx context.Context) (names []string) {
	for tool, err := range s.Tools(ctx, nil) {
		names = append(names, must(tool, err).Name)
	}
	return names
}

func (s goSDKSession) call(ctx context.Context, tool string, args object) (result, error) {
	r, err := s.CallTool(ctx, &mcp.CallToolParams{Name: tool, Arguments: args})
	if err != nil {
		return result{}, err
	}
	return result{r.Content[0].(*mcp.TextContent).Text, r.IsError}, nil
}
