package mcptest

import (
	"bufio"
	"bytes"
	"context"
	"encoding/json"
	"io"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/agenttrace/agenttrace"
)

// A conn carries one session's requests.
type conn func(context.Context, request) (*response, error)

// A dialer is one traced client, which can connect to many servers.
type dialer func(*testing.T, *server) conn

// The ways that MCP traffic reaches a tracer.
var transports = []struct {
	name string
	new  func() dialer
}{
	{"middleware", func() dialer { return withMiddleware(inProcess) }},
	{"mcp-go", func() dialer { return withMCPTransport(inProcess) }},
	{"HTTP with JSON", func() dialer { return overStreamable(false) }},
	{"HTTP with events", func() dialer { return overStreamable(true) }},
	{"HTTP+SSE", overLegacy},
	{"middleware and HTTP", func() dialer { return withMiddleware(overStreamable(true)) }},
	{"middleware and HTTP+SSE", func() dialer { return withMiddleware(overLegacy()) }},
	{"mcp-go and HTTP", func() dialer { return withMCPTransport(overStreamable(false)) }},
	{"middleware twice", func() dialer { return withMiddleware(withMiddleware(inProcess)) }},
}

func inProcess(_ *testing.T, s *server) conn {
	return func(ctx context.Context, req request) (*response, error) {
		resp := s.handle(ctx, req)
		return &resp, ctx.Err()
	}
}

// These have the shape of the official SDK's types.
type (
	sdkHandler func(context.Context, string, *sdkRequest) (json.RawMessage, error)
	sdkSession struct{ send conn }
	sdkRequest struct {
		session *sdkSession
		request request
	}
)

func (r *sdkRequest) GetParams() any          { return r.request.Params }
func (r *sdkRequest) GetSession() *sdkSession { return r.session }

func withMiddleware(dial dialer) dialer {
	handler := agenttrace.MCPMiddleware(sdkHandler(func(ctx context.Context, _ string, r *sdkRequest) (json.RawMessage, error) {
		resp, err := r.session.send(ctx, r.request)
		if err != nil {
			return nil, err
		} else if resp.Error != nil {
			return nil, resp.Error
		}
		return resp.Result, nil
	}))
	return func(t *testing.T, s *server) conn {
		session := &sdkSession{dial(t, s)}
		return func(ctx context.Context, req request) (*response, error) {
			result, err := handler(ctx, req.Method, &sdkRequest{session, req})
			return &response{Result: result}, err
		}
	}
}

// These have the shape of mcp-go's types.
type (
	requestHandler func(context.Context, request) (*response, error)
	goTransport    struct{ send conn }
)

func (goTransport) Start(context.Context) error                    { return nil }
func (goTransport) SendNotification(context.Context, object) error { return nil }
func (goTransport) SetNotificationHandler(func(object))            {}
func (goTransport) Close() error                                   { return nil }
func (goTransport) GetSessionId() string                           { return "" }
func (g goTransport) SendRequest(ctx context.Context, req request) (*response, error) {
	return g.send(ctx, req)
}

func withMCPTransport(dial dialer) dialer {
	return func(t *testing.T, s *server) conn {
		return agenttrace.MCPTransport[requestHandler](goTransport{dial(t, s)}).SendRequest
	}
}

func post(ctx context.Context, url, body string) *http.Request {
	req, err := http.NewRequestWithContext(ctx, http.MethodPost, url, strings.NewReader(body))
	if err != nil {
		panic(err)
	}
	req.Header.Set("Content-Type", "application/json")
	req.Header.Set("Accept", "application/json, text/event-stream")
	return req
}

// nextData returns the data of the next event.
func nextData(events *bufio.Reader) (data []byte, err error) {
	for {
		line, err := events.ReadBytes('\n')
		if text, ok := bytes.CutPrefix(bytes.TrimSpace(line), []byte("data: ")); ok {
			data = text
		} else if err != nil || data != nil {
			return data, err
		}
	}
}

func overStreamable(events bool) dialer {
	client := &http.Client{Transport: agenttrace.Transport(nil)}
	return func(t *testing.T, s *server) conn { return streamableConn(client, listen(t, s.streamable(events))) }
}

func streamableConn(client *http.Client, url string) conn {
	var session string
	return func(ctx context.Context, r request) (*response, error) {
		req := post(ctx, url, string(encode(r)))
		if session != "" {
			req.Header.Set("Mcp-Session-Id", session)
		}
		resp, err := client.Do(req)
		if err != nil {
			return nil, err
		}
		defer resp.Body.Close()
		if r.Method == "initialize" {
			session = resp.Header.Get("Mcp-Session-Id")
		}
		reply := new(response)
		if resp.Header.Get("Content-Type") == "application/json" {
			return reply, json.NewDecoder(resp.Body).Decode(reply)
		}
		for events := bufio.NewReader(resp.Body); reply.Result == nil && reply.Error == nil; {
			data, err := nextData(events)
			if err != nil {
				return nil, err
			}
			_ = json.Unmarshal(data, reply)
		}
		return reply, nil
	}
}

func overLegacy() dialer {
	client := &http.Client{Transport: agenttrace.Transport(nil)}
	return func(t *testing.T, s *server) conn {
		send, _ := legacyConn(t, client, listen(t, s.legacy()))
		return send
	}
}

func legacyConn(t *testing.T, client *http.Client, url string) (conn, io.Closer) {
	req, _ := http.NewRequestWithContext(t.Context(), http.MethodGet, url, nil)
	req.Header.Set("Accept", "text/event-stream")
	stream, err := client.Do(req)
	if err != nil {
		t.Fatal(err)
	}
	events := bufio.NewReader(stream.Body)
	endpoint, _ := nextData(events)
	var waiting sync.Map
	go func() {
		defer stream.Body.Close()
		for data, err := nextData(events); err == nil; data, err = nextData(events) {
			reply := new(response)
			_ = json.Unmarshal(data, reply)
			if ch, ok := waiting.Load(reply.ID); ok {
				ch.(chan *response) <- reply
			}
		}
	}()
	return func(ctx context.Context, r request) (*response, error) {
		ch := make(chan *response, 1)
		waiting.Store(r.ID, ch)
		req := post(ctx, url+string(endpoint), string(encode(r)))
		req.Header.Del("Accept")
		resp, err := client.Do(req)
		if err != nil {
			return nil, err
		}
		if _ = resp.Body.Close(); r.ID == 0 {
			return nil, nil
		}
		select {
		case reply := <-ch:
			return reply, nil
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}, stream.Body
}

// A session is what a program does with a conn.
type session struct {
	send   conn
	lastID atomic.Int64
}

func (s *session) request(ctx context.Context, method string, params object) (json.RawMessage, error) {
	resp, err := s.send(ctx, request{"2.0", s.lastID.Add(1), method, params})
	if err != nil {
		return nil, err
	} else if resp.Error != nil {
		return nil, resp.Error
	}
	return resp.Result, nil
}

func (s *session) call(ctx context.Context, tool string, args object) (json.RawMessage, error) {
	return s.request(ctx, "tools/call", object{"name": tool, "arguments": args})
}

// open shakes hands and lists the tools.
func open(ctx context.Context, t *testing.T, send conn, modern bool) *session {
	t.Helper()
	s, handshake := &session{send: send}, "initialize"
	if modern {
		handshake = "server/discover"
	}
	_, err := s.request(ctx, handshake, nil)
	for cursor := ""; err == nil; {
		var result json.RawMessage
		var page struct{ NextCursor string }
		result, err = s.request(ctx, "tools/list", object{"cursor": cursor})
		if json.Unmarshal(result, &page) == nil && page.NextCursor == "" {
			return s
		}
		cursor = page.NextCursor
	}
	t.Fatal(err)
	return nil
}
