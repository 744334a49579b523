package mcptest

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"
)

type object = map[string]any

type request struct {
	JSONRPC string `json:"jsonrpc"`
	ID      int64  `json:"id,omitempty"`
	Method  string `json:"method"`
	Params  any    `json:"params,omitempty"`
}

type response struct {
	JSONRPC string          `json:"jsonrpc"`
	ID      int64           `json:"id"`
	Result  json.RawMessage `json:"result,omitempty"`
	Error   *rpcError       `json:"error,omitempty"`
}

type rpcError struct {
	Code    int    `json:"code"`
	Message string `json:"message"`
}

func (e *rpcError) Error() string { return e.Message }

func encode(v any) []byte {
	b, err := json.Marshal(v)
	if err != nil {
		panic(err)
	}
	return b
}

// A server speaks MCP, and lists its tools two to a page. What a tool does depends on its name.
type server struct {
	name    string
	tools   []string
	modern  bool          // revision 2026-07-28
	hanging chan struct{} // signalled when the tool "hang" has been reached
}

func (s *server) handle(ctx context.Context, req request) response {
	var params struct {
		Name, Cursor, RequestState, TaskID string
		Early                              bool
		Arguments                          json.RawMessage
	}
	_ = json.Unmarshal(encode(req.Params), &params)
	say := func(text string) object { return object{"content": []object{{"type": "text", "text": text}}} }
	result := object{}
	switch {
	case req.Method == "initialize":
		result = object{"protocolVersion": "2025-11-25", "serverInfo": object{"name": s.name}}
	case req.Method == "tools/list":
		from, _ := strconv.Atoi(params.Cursor)
		var page []object
		for _, name := range s.tools[from:min(from+2, len(s.tools))] {
			page = append(page, object{"name": name, "inputSchema": object{"properties": object{"name": object{}}}})
		}
		if result["tools"] = page; from+2 < len(s.tools) {
			result["nextCursor"] = strconv.Itoa(from + 2)
		}
	case req.Method == "tasks/result" && params.Early:
		return response{"2.0", req.ID, nil, &rpcError{-32603, "not yet"}}
	case req.Method == "tasks/result":
		result = say("done with " + params.TaskID)
		result["isError"] = params.TaskID == "bad"
	case req.Method != "tools/call":
	case params.Name == "start":
		var task object
		_ = json.Unmarshal(params.Arguments, &task)
		result["task"] = task
	case params.Name == "read":
		result = say("no such file")
		result["isError"] = true
	case params.Name == "missing":
		return response{"2.0", req.ID, nil, &rpcError{-32602, "unknown tool"}}
	case params.Name == "hang":
		s.hanging <- struct{}{}
		<-ctx.Done()
	case params.Name == "confirm" && params.RequestState == "":
		result = object{"resultType": "input_required", "requestState": "asked"}
	default:
		result = say(s.name + " got " + string(params.Arguments))
	}
	if s.modern {
		result["_meta"] = object{"io.modelcontextprotocol/serverInfo": object{"name": s.name}}
	}
	return response{"2.0", req.ID, encode(result), nil}
}

func listen(t *testing.T, handler http.HandlerFunc) string {
	s := httptest.NewServer(handler)
	t.Cleanup(s.Close)
	return s.URL
}

func readRequest(r *http.Request) (req request) {
	body, _ := io.ReadAll(r.Body)
	req.Params = new(json.RawMessage)
	_ = json.Unmarshal(body, &req)
	return req
}

const progress = `data: {"jsonrpc":"2.0","method":"notifications/progress","params":{"progress":1}}` + "\n\n"

// streamable serves s over streamable HTTP, with replies in JSON or as events.
func (s *server) streamable(events bool) http.HandlerFunc {
	var sessions atomic.Int64
	return func(w http.ResponseWriter, r *http.Request) {
		req := readRequest(r)
		if req.Method == "initialize" {
			w.Header().Set("Mcp-Session-Id", fmt.Sprint("session-", sessions.Add(1)))
		}
		if !events {
			w.Header().Set("Content-Type", "application/json")
			_, _ = w.Write(encode(s.handle(r.Context(), req)))
			return
		}
		w.Header().Set("Content-Type", "text/event-stream")
		// The server numbers its own requests, so one may have the id of the client's.
		fmt.Fprintf(w, "%sdata: %s\n\n", progress, encode(request{"2.0", req.ID, "ping", nil}))
		_ = http.NewResponseController(w).Flush()
		fmt.Fprintf(w, "event: message\r\ndata: %s\r\n\r\n", encode(s.handle(r.Context(), req)))
	}
}

// legacy serves s over HTTP+SSE. Its address for requests looks like Anthropic's for messages.
func (s *server) legacy() http.HandlerFunc {
	var inboxes sync.Map
	var sessions atomic.Int64
	return func(w http.ResponseWriter, r *http.Request) {
		if r.Method == http.MethodPost {
			inbox, _ := inboxes.Load(r.URL.Query().Get("session"))
			inbox.(chan request) <- readRequest(r)
			w.WriteHeader(http.StatusAccepted)
			return
		}
		id, inbox, replies := fmt.Sprint(sessions.Add(1)), make(chan request, 64), make(chan response, 64)
		inboxes.Store(id, inbox)
		w.Header().Set("Content-Type", "text/event-stream")
		fmt.Fprintf(w, "event: endpoint\ndata: /v1/messages?session=%s\n\n", id)
		for http.NewResponseController(w).Flush() == nil {
			select {
			case req := <-inbox:
				if req.ID != 0 {
					go func() { replies <- s.handle(r.Context(), req) }()
				}
			case reply := <-replies:
				fmt.Fprintf(w, "event: message\ndata: %s\n\n", encode(reply))
			case <-r.Context().Done():
				return
			}
		}
	}
}
