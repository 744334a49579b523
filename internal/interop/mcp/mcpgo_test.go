package mcp_test

import (
	"context"
	"testing"

	"github.com/mark3labs/mcp-go/client"
	"github.com/mark3labs/mcp-go/client/transport"
	"github.com/mark3labs/mcp-go/mcp"
	mcpserver "github.com/mark3labs/mcp-go/server"
	"github.com/mark3labs/mcp-go/server/servertest"

	"github.com/agenttrace/agenttrace"
)

// mcpGo is github.com/mark3labs/mcp-go.
type mcpGo struct{}

func (mcpGo) server(s *server) *mcpserver.MCPServer {
	server := mcpserver.NewMCPServer(s.name, "1", mcpserver.WithPaginationLimit(pageSize), mcpserver.WithElicitation())
	for _, tool := range s.tools {
		server.AddTool(mcp.NewTool(tool), func(_ context.Context, req mcp.CallToolRequest) (*mcp.CallToolResult, error) {
			if tool == "confirm" && len(req.Params.InputResponses) == 0 {
				question := mcp.ElicitationParams{Message: "Sure?", RequestedSchema: emptyForm}
				return mcpserver.NewInputRequestBuilder("asked").Elicit("sure", question).ToolResult(), nil
			}
			r := s.run(tool)
			return &mcp.CallToolResult{Content: []mcp.Content{mcp.NewTextContent(r.text)}, IsError: r.isError}, nil
		})
	}
	return server
}

func (sdk mcpGo) listen(t *testing.T, s *server, link link, _ string) string {
	if link == overSSE {
		listener := servertest.NewTestServer(sdk.server(s))
		t.Cleanup(listener.Close)
		return listener.URL + "/sse"
	}
	listener := servertest.NewTestStreamableHTTPServer(sdk.server(s))
	t.Cleanup(listener.Close)
	return listener.URL
}

type accepting struct{}

func (accepting) Elicit(context.Context, mcp.ElicitationRequest) (*mcp.ElicitationResult, error) {
	return &mcp.ElicitationResult{Action: mcp.ElicitationResponseActionAccept, Content: object{}}, nil
}

func (sdk mcpGo) dialer(c setup) dialer {
	httpClient := c.httpClient()
	return func(ctx context.Context, t *testing.T, s *server) session {
		var conn transport.Interface
		switch c.link {
		case inMemory:
			conn = transport.NewInProcessTransportWithOptions(sdk.server(s), transport.WithElicitationHandler(accepting{}))
		case overStdio:
			conn = transport.NewStdio(s.program, nil, "stdio")
		case overSSE:
			conn = must(transport.NewSSE(c.peer.listen(t, s, c.link, c.revision), transport.WithHTTPClient(httpClient)))
		default:
			conn = must(transport.NewStreamableHTTP(c.peer.listen(t, s, c.link, c.revision), transport.WithHTTPBasicClient(httpClient)))
		}
		if c.hooked {
			conn = agenttrace.MCPTransport[transport.RequestHandler](conn)
		}
		cl := client.NewClient(conn, client.WithProtocolVersion(c.revision), client.WithElicitationHandler(accepting{}))
		if err := cl.Start(ctx); err != nil {
			t.Fatal(err)
		}
		t.Cleanup(func() { _ = cl.Close() })
		hello := mcp.InitializeRequest{Params: mcp.InitializeParams{ClientInfo: mcp.Implementation{Name: "agent", Version: "1"}}}
		return mcpGoSession{cl, must(cl.Initialize(ctx, hello)).ProtocolVersion}
	}
}

type mcpGoSession struct {
	*client.Client
	agreed string
}

func (s mcpGoSession) revision() string { return s.agreed }

func (s mcpGoSession) list(ctx context.Context) (names []string) {
	for _, tool := range must(s.ListTools(ctx, mcp.ListToolsRequest{})).Tools {
		names = append(names, tool.Name)
	}
	return names
}

func (s mcpGoSession) call(ctx context.Context, tool string, args object) (result, error) {
	r, err := s.CallTool(ctx, mcp.CallToolRequest{Params: mcp.CallToolParams{Name: tool, Arguments: args}})
	if err != nil {
		return result{}, err
	}
	return result{r.Content[0].(mcp.TextContent).Text, r.IsError}, nil
}
