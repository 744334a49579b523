package mcp_test

import (
	"context"
	"net/http"
	"testing"

	"github.com/agenttrace/agenttrace"
)

type object = map[string]any

const (
	legacy = "2025-11-25"
	modern = "2026-07-28"

	pageSize = 2
)

var emptyForm = object{"type": "object", "properties": object{}}

// A link is what joins a client to a server.
type link string

const (
	inMemory   link = "memory"
	overStdio  link = "stdio"
	overEvents link = "HTTP"
	overJSON   link = "HTTP with JSON"
	overSSE    link = "HTTP+SSE"
)

// An sdk makes both ends.
type sdk interface {
	listen(t *testing.T, s *server, link link, revision string) (url string)
	dialer(setup) dialer
}

var sdks = map[string]sdk{"go-sdk": goSDK{}, "mcp-go": mcpGo{}}

// A dialer is one client, which can connect to many servers.
type dialer func(context.Context, *testing.T, *server) session

type session interface {
	revision() string
	list(context.Context) []string
	call(ctx context.Context, tool string, args object) (result, error)
}

type result struct {
	text    string
	isError bool
}

// A setup is one way to connect and trace a client.
type setup struct {
	peer     sdk // the server's, over HTTP
	link     link
	revision string
	hooked   bool // by MCPMiddleware or MCPTransport
	tapped   bool // by Transport
}

func (c setup) httpClient() *http.Client {
	if !c.tapped {
		return new(http.Client)
	}
	return &http.Client{Transport: agenttrace.Transport(nil)}
}

// A server is a program to start, or else what an SDK's server is to offer.
type server struct {
	program string
	name    string
	tools   []string
	hang    func() // what the tool "hang" does
}

func (s *server) run(tool string) result {
	switch tool {
	case "read":
		return result{"no such file", true}
	case "hang":
		s.hang()
	}
	return result{text: tool + " on " + s.name}
}

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}
