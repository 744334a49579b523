package mcpwire

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"reflect"
	"runtime"
	"slices"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/agenttrace/agenttrace/internal/wire"
)

// A log is a Recorder that writes down what it is told.
type log struct {
	t     *testing.T
	lines []string
	open  int
}

func (l *log) Scope() wire.Scope                           { return wire.Scope{Tracer: 1} }
func (l *log) Context(ctx context.Context) context.Context { return ctx }
func (l *log) Offer(server string, tools []string)         { l.note(nil, server, tools) }
func (l *log) Reopen(wire.Attempt) Run                     { l.open++; return l }
func (l *log) End(o Outcome)                               { l.open--; l.note(o.Output, o.Server, o.Err, o.Unread) }

func (l *log) Start(_, tool string, args []byte) (Run, int64) {
	l.open++
	l.note(args, tool)
	return l, int64(len(l.lines))
}

func (l *log) note(payload []byte, more ...any) {
	if payload != nil && !json.Valid(payload) && strings.Count(string(payload), "[")+strings.Count(string(payload), "{") < 10_000 {
		l.t.Errorf("the payload %q is no JSON", payload)
	}
	l.lines = append(l.lines, fmt.Sprintln(string(payload), more))
}

type roundTripFunc func(*http.Request) (*http.Response, error)

func (f roundTripFunc) RoundTrip(req *http.Request) (*http.Response, error) { return f(req) }

// Whatever is sent and received, the bytes pass unchanged, every run ends once, and splitting makes no difference.
func FuzzExchange(f *testing.F) {
	const call = `{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"a","arguments":{"b": [1]}}}`
	f.Add(call, `{"id":1,"result":{"content":[{"text":"c"}],"structuredContent":{},"isError":true}}`, false, false)
	f.Add(call, "data: {\"id\":1.0,\"result\":{\"resultType\":\"input_required\",\"requestState\":\"s\"}}\r\n\r\n", true, false)
	f.Add(call, `{"id":null,"error":{"code":1,"message":"m"}}`, false, true)
	f.Add(`[`+call+`,`+call+`,{"jsonrpc":"2.0","id":"x","method":"tools/list","params":{"cursor":"c"}}]`, `[{"id":"x","result":{"tools":[{"name":"t"}]}}]`, false, false)
	f.Add(`{"jsonrpc":"2.0","id":1,"method":"initialize"}`, `{"id":1,"result":{"serverInfo":{"name":"n"}}}`, false, false)
	f.Add(call[:len(call)-6], `{"id":1,"result":{"task":{"taskId":"t"}}}`, false, false)
	f.Fuzz(func(t *testing.T, request, reply string, events, refused bool) {
		exchange := func(split func(io.Reader) io.Reader) []string {
			req := httptest.NewRequest(http.MethodPost, "/", strings.NewReader(request))
			l := &log{t: t}
			resp, _ := new(HTTP).RoundTrip(roundTripFunc(func(req *http.Request) (*http.Response, error) {
				if sent, _ := io.ReadAll(req.Body); string(sent) != request {
					t.Errorf("sent %q", sent)
				}
				resp := &http.Response{StatusCode: http.StatusOK, Header: http.Header{}, Body: io.NopCloser(split(strings.NewReader(reply)))}
				if events {
					resp.Header.Set("Content-Type", eventStream)
				}
				if refused {
					resp.StatusCode = http.StatusBadRequest
				}
				return resp, nil
			}), req, l)
			if got, _ := io.ReadAll(resp.Body); string(got) != reply || l.open != 0 {
				t.Errorf("received %q, with %d runs open", got, l.open)
			}
			slices.Sort(l.lines) // unanswered calls end in any order
			return l.lines
		}
		if whole, byByte := exchange(iotest.DataErrReader), exchange(iotest.OneByteReader); !reflect.DeepEqual(whole, byByte) {
			t.Errorf("read whole: %q\na byte at a time: %q", whole, byByte)
		}
	})
}

func TestToolListChanges(t *testing.T) {
	var s Server
	for _, step := range []struct{ params, result, want string }{
		{``, `{"tools":[{"name":"b"},{"name":"a"},null]}`, "[b a]"},
		{`null`, `{"tools":[{"name":"c"}],"nextCursor":null}`, "[c]"},
		{`{}`, `{"tools":[{"name":"d"}],"nextCursor":"2"}`, "[c d]"},
		{`{"cursor":"2"}`, `{"tools":[{"name":"e"}],"serverInfo":{"name":"one"}}`, "[c d e]"},
		{`{"cursor":"3"}`, `{"tools":[{"name":"f"}],"serverInfo":{"name":"two"}}`, "[f]"},
	} {
		s.Begin(nil, listTools, []byte(step.params)).Answer([]byte(step.result))
		if got := fmt.Sprint(s.tools); got != step.want {
			t.Errorf("after %s: got %s, want %s", step.result, got, step.want)
		}
	}
}

func TestStateIsBounded(t *testing.T) {
	var h HTTP
	req := httptest.NewRequest(http.MethodPost, "/", nil)
	inUse := h.server(req)
	for i := range 5 * maxSessions {
		if h.open(sessionKey(i)); i%1000 == 0 && h.server(req) != inUse {
			t.Fatal("a session in use was forgotten")
		}
	}
	if n := len(h.recent) + len(h.older); n > 2*maxSessions {
		t.Errorf("%d HTTP sessions are kept", n)
	}

	var s Server
	s.Begin(nil, listTools, nil).Answer([]byte(`{"tools":[{"name":"` + strings.Repeat("0", maxName+1) + `"}]}`))
	var page []string
	for i := range maxTools + 1 {
		page = append(page, fmt.Sprint(i+1))
		s.leave(unfinished{})
	}
	if _, tools := s.learn(result{tools: page}, false); len(tools) != maxTools || tools[0] != "1" || len(s.unfinished) != maxUnfinished {
		t.Errorf("%d tools and %d calls are kept", len(tools), len(s.unfinished))
	}
}

type sdkRequest struct{ session *[64]byte }

func (r *sdkRequest) GetSession() any { return r.session }

func TestSessionsAreForgotten(t *testing.T) {
	var ss Sessions
	inUse := &sdkRequest{new([64]byte)}
	server := ss.Server(inUse)
	for range 10 {
		for range 100 {
			ss.Server(&sdkRequest{new([64]byte)})
		}
		runtime.GC()
	}
	if len(ss.servers) > 300 || ss.Server(inUse) != server {
		t.Errorf("%d of 1,000 sessions are kept, and the one in use: %t", len(ss.servers), ss.Server(inUse) == server)
	}
}
