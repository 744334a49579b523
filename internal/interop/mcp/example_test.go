package mcp_test

import (
	"context"
	"fmt"
	"log"
	"net/http"
	"net/http/httptest"

	"github.com/mark3labs/mcp-go/client"
	"github.com/mark3labs/mcp-go/client/transport"
	mcpgo "github.com/mark3labs/mcp-go/mcp"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/agenttrace/agenttrace"
)

// weather starts a server with two tools.
func weather() *httptest.Server {
	s := goSDK{}.server(&server{name: "weather", tools: []string{"forecast", "alerts"}})
	return httptest.NewServer(mcp.NewStreamableHTTPHandler(func(*http.Request) *mcp.Server { return s }, &mcp.StreamableHTTPOptions{Stateless: true}))
}

func Example_middleware() {
	server, tr := weather(), agenttrace.New()
	defer server.Close()
	ctx := agenttrace.NewContext(context.Background(), tr)

	client := mcp.NewClient(&mcp.Implementation{Name: "planner"}, nil)
	client.AddSendingMiddleware(agenttrace.MCPMiddleware)

	session := must(client.Connect(ctx, &mcp.StreamableClientTransport{Endpoint: server.URL}, nil))
	defer session.Close()
	must(session.ListTools(ctx, nil))
	must(session.CallTool(ctx, &mcp.CallToolParams{Name: "forecast"}))

	for _, e := range tr.Snapshot().Topology().Edges {
		fmt.Println(e.From, "->", e.To, e.Calls)
	}
	// Output:
	// mcp:weather -> tool:alerts 0
	// mcp:weather -> tool:forecast 1
}

func Example_mcpGo() {
	server, tr := weather(), agenttrace.New()
	defer server.Close()
	ctx := agenttrace.NewContext(context.Background(), tr)
	conn := must(transport.NewStreamableHTTP(server.URL))

	c := client.NewClient(agenttrace.MCPTransport[transport.RequestHandler](conn))

	if err := c.Start(ctx); err != nil {
		log.Panic(err)
	}
	defer c.Close()
	must(c.Initialize(ctx, mcpgo.InitializeRequest{}))
	must(c.CallTool(ctx, mcpgo.CallToolRequest{Params: mcpgo.CallToolParams{Name: "forecast"}}))

	fmt.Print(tr.Snapshot())
	// Output:
	// tool:forecast on mcp:weather
}

func Example_overHTTP() {
	server, tr := weather(), agenttrace.New()
	defer server.Close()
	ctx, url := agenttrace.NewContext(context.Background(), tr), server.URL

	traced := &http.Client{Transport: agenttrace.Transport(nil)}

	// github.com/modelcontextprotocol/go-sdk
	official := &mcp.StreamableClientTransport{Endpoint: url, HTTPClient: traced}

	// github.com/mark3labs/mcp-go
	c, err := client.NewStreamableHttpClient(url, transport.WithHTTPBasicClient(traced))
	if err != nil {
		log.Panic(err)
	}
	defer c.Close()
	must(c.Initialize(ctx, mcpgo.InitializeRequest{}))
	must(c.CallTool(ctx, mcpgo.CallToolRequest{Params: mcpgo.CallToolParams{Name: "alerts"}}))

	session := must(mcp.NewClient(&mcp.Implementation{Name: "planner"}, nil).Connect(ctx, official, nil))
	defer session.Close()
	must(session.CallTool(ctx, &mcp.CallToolParams{Name: "forecast"}))

	fmt.Print(tr.Snapshot())
	// Output:
	// tool:alerts   on mcp:weather
	// tool:forecast on mcp:weather
}
