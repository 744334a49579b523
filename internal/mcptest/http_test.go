package mcptest

import (
	"bytes"
	"compress/gzip"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"
	"testing/iotest"
	"time"

	"github.com/agenttrace/agenttrace"
	"github.com/agenttrace/agenttrace/assert"
)

// No request leaves the process: each goes to a roundTripFunc or a loopback server.
const (
	mcpURL = "https://tools.test/mcp"

	plain  = "application/json"
	events = "text/event-stream"

	search = `{"jsonrpc":"2.0","id":7,"method":"tools/call","params":{"name":"search","arguments":{"q":"tides"}}}`
	named  = `"_meta":{"io.modelcontextprotocol/serverInfo":{"name":"docs"}}`
	found  = `{"jsonrpc":"2.0","id":7,"result":{"content":[],` + named + `}}`
)

type roundTripFunc func(*http.Request) (*http.Response, error)

func (f roundTripFunc) RoundTrip(req *http.Request) (*http.Response, error) { return f(req) }

func respond(status int, kind string, body io.Reader) *http.Response {
	return &http.Response{StatusCode: status, Header: http.Header{"Content-Type": {kind}}, Body: io.NopCloser(body), ContentLength: -1}
}

// serving returns a traced transport that gives these responses in turn.
func serving(responses ...*http.Response) http.RoundTripper {
	return agenttrace.Transport(roundTripFunc(func(req *http.Request) (resp *http.Response, err error) {
		if req.Body != nil {
			_, err = io.Copy(io.Discard, req.Body)
		}
		resp, responses = responses[0], responses[1:]
		resp.Request = req
		return resp, err
	}))
}

func fetch(t *testing.T, rt http.RoundTripper, req *http.Request) string {
	t.Helper()
	resp, err := (&http.Client{Transport: rt}).Do(req)
	if err != nil {
		t.Fatal(err)
	}
	defer resp.Body.Close()
	body, err := io.ReadAll(resp.Body)
	if err != nil {
		t.Error(err)
	}
	return string(body)
}

func TestReplies(t *testing.T) {
	for _, tc := range []struct {
		name       string
		status     int
		kind, body string
		err        string
	}{
		{"JSON", 200, plain + "; charset=utf-8", "\r\n " + found + "\n", ""},
		{"an id spelt another way", 200, plain, strings.Replace(found, "7", "7.0", 1), ""},
		{"a null error", 200, plain, `{"error":null,` + found[1:], ""},
		{"events", 200, events, "\uFEFF: hi\r\rid: 1\rdata:\r\r" + progress + "data: " + found + "\r\r", ""},
		{"an event over many lines", 200, events, "data: {\ndata: " + found[1:] + "\n\n", ""},
		{"no blank line at the end", 200, events, "data: " + found, ""},
		{"a bad event first", 200, events, "data: {oops\n\ndata: " + found + "\n\n", ""},
		{"an event of another type", 200, events, "event: log\ndata: " + found + "\n\n", "no readable response"},
		{"another's id", 200, plain, strings.Replace(found, "7", `"7"`, 1), "no readable response"},
		{"cut off", 200, plain, found[:len(found)-1], "no readable response"},
		{"malformed after the result", 200, plain, found[:len(found)-1] + ",}", "no readable response"},
		{"a page", 200, "text/html", "<p>" + found, "no readable response"},
		{"empty", 200, plain, "", "no readable response"},
		{"a null result", 200, plain, `{"jsonrpc":"2.0","id":7,"result":null}`, "no result"},
		{"an error with no id", 200, plain, `{"jsonrpc":"2.0","id":null,"error":{"code":-32700,"message":"parse error"}}`, "parse error (JSON-RPC error -32700)"},
		{"isError with many texts", 200, plain, `{"id":7,"result":{"isError":true,"content":[{"text":"a"},{"data":""},{"text":"b"}]}}`, "a\nb"},
		{"isError with none", 200, plain, `{"id":7,"result":{"isError":true}}`, "no text"},
		{"a status with a reason", 400, plain, `{"jsonrpc":"2.0","id":7,"error":{"code":-32602,"message":"bad q"}}`, "HTTP 400 Bad Request: bad q"},
		{"a status with a result", 500, plain, found, "HTTP 500"},
		{"accepted for an unseen stream", 202, "text/plain", "Accepted", "not opened through this transport"},
	} {
		for how, split := range map[string]func(io.Reader) io.Reader{"whole": iotest.DataErrReader, "by byte": iotest.OneByteReader} {
			t.Run(tc.name+"/"+how, func(t *testing.T) {
				ctx, tr := assert.Record(t)
				rt := serving(respond(tc.status, tc.kind, split(strings.NewReader(tc.body))))
				if got := fetch(t, rt, post(ctx, mcpURL, search)); got != tc.body {
					t.Errorf("the caller read %q", got)
				}
				if run := only(t, tr); tc.err != "" {
					wantErr(t, run, tc.err)
				} else if run.Err() != nil || run.Server() != "docs" {
					t.Errorf("got %s", run)
				}
			})
		}
	}
}

func TestCompressedReply(t *testing.T) {
	var packed bytes.Buffer
	zip := gzip.NewWriter(&packed)
	_, _ = io.WriteString(zip, found)
	_ = zip.Close()
	for encoding, ok := range map[string]bool{"gzip": true, "br": false} {
		ctx, tr := assert.Record(t)
		resp := respond(200, plain, bytes.NewReader(packed.Bytes()))
		resp.Header.Set("Content-Encoding", encoding)
		if got := fetch(t, serving(resp), post(ctx, mcpURL, search)); got != packed.String() || (only(t, tr).Err() == nil) != ok {
			t.Errorf("%s: the caller read %q, and the trace is %s", encoding, got, tr.Snapshot())
		}
	}
}

func TestBatch(t *testing.T) {
	const batch = `[` + search + `,{"jsonrpc":"2.0","method":"notifications/progress"},{"jsonrpc":"2.0","id":"7","method":"tools/list"},
		{"jsonrpc":"2.0","id":8,"method":"tools/call","params":{"name":"read"}},{"jsonrpc":"2.0","id":9,"method":"tools/call","params":{"name":"lost"}}]`
	const others = `{"id":8,"result":{"isError":true,` + named + `}},{"id":"7","result":{"tools":[{"name":"idle"}],` + named + `}}`
	for kind, body := range map[string]string{plain: "[" + others + "," + found + "]", events: "data: [" + others + "]\n\ndata: " + found + "\n\n"} {
		ctx, tr := assert.Record(t)
		fetch(t, agenttrace.Transport(hide{serving(respond(200, kind, strings.NewReader(body)))}), post(ctx, mcpURL, batch))
		wantEdges(t, tr, "mcp:docs -> tool:idle 0", "mcp:docs -> tool:lost 1", "mcp:docs -> tool:read 1", "mcp:docs -> tool:search 1")
		assert.NoErrors(t, tr, "tool:search")
		assert.Count(t, tr, "tool:*[failed]", 2)
		assert.Input(t, tr, "tool:read", object{})
	}
}

// hide keeps one Transport from seeing that it wraps another.
type hide struct{ http.RoundTripper }

func TestRequests(t *testing.T) {
	for name, tc := range map[string]struct {
		change func(*http.Request)
		runs   int
	}{
		"of unknown length":    {func(r *http.Request) { r.ContentLength, r.GetBody = 0, nil }, 1},
		"with no Accept":       {func(r *http.Request) { r.Header.Del("Accept") }, 1},
		"at a model's path":    {func(r *http.Request) { r.URL.Path = "/v1/messages" }, 1},
		"of another protocol":  {func(r *http.Request) { *r = *post(r.Context(), mcpURL, `{"id":7,"method":"tools/call"}`) }, 0},
		"of another method":    {func(r *http.Request) { *r = *post(r.Context(), mcpURL, `{"jsonrpc":"2.0","id":7,"method":"eth_call"}`) }, 0},
		"that is no JSON":      {func(r *http.Request) { *r = *post(r.Context(), mcpURL, `[[{"`) }, 0},
		"that opens a stream":  {func(r *http.Request) { r.Method = http.MethodGet }, 0},
		"that ends a session ": {func(r *http.Request) { r.Method = http.MethodDelete; r.Header.Set("Mcp-Session-Id", "s") }, 0},
	} {
		ctx, tr := assert.Record(t)
		req := post(ctx, mcpURL, search)
		tc.change(req)
		fetch(t, agenttrace.Transport(hide{serving(respond(200, plain, strings.NewReader(found)))}), req)
		if trace := settled(t, tr); trace.Len() != tc.runs || len(trace.Runs(agenttrace.Filter{OK: true, Server: "docs"})) != tc.runs {
			t.Errorf("a request %s: got\n%s", name, trace)
		}
	}
}

func TestModelCallThatAcceptsEvents(t *testing.T) {
	ctx, tr := assert.Record(t)
	rt := serving(respond(200, plain, strings.NewReader(`{"choices":[],"usage":{"prompt_tokens":1,"completion_tokens":1}}`)))
	fetch(t, rt, post(ctx, "https://models.test/v1/chat/completions", `{"model":"m","messages":[]}`))
	assert.Count(t, tr, "llm:m", 1)
}

func TestRequestSentAgain(t *testing.T) {
	ctx, tr := assert.Record(t)
	moved := respond(307, "", http.NoBody)
	moved.Header.Set("Location", "/mcp/")
	rt := serving(respond(401, plain, strings.NewReader(`{"error":"invalid_token"}`)), moved,
		respond(200, plain, strings.NewReader(found)), respond(200, plain, strings.NewReader(found)))
	fetch(t, rt, post(ctx, mcpURL, search))
	wantErr(t, only(t, tr), "HTTP 401 Unauthorized: invalid_token")
	fetch(t, rt, post(ctx, mcpURL, search))
	if run := only(t, tr); run.Err() != nil || run.Attempts() != 2 {
		t.Errorf("got %s in %d attempts", run, run.Attempts())
	}
	fetch(t, rt, post(ctx, mcpURL, search))
	wantEdges(t, tr, "mcp:docs -> tool:search 2")
}

func TestResumedStream(t *testing.T) {
	ctx, tr := assert.Record(t)
	rt := serving(respond(200, events, strings.NewReader("id: 1\ndata:\n\n")), respond(200, events, strings.NewReader("id: 2\ndata: "+found+"\n\n")))
	req := post(ctx, mcpURL, search)
	req.Header.Set("Mcp-Session-Id", "s")
	fetch(t, rt, req)
	wantErr(t, only(t, tr), "no readable response")
	req.Method, req.Body, req.ContentLength = http.MethodGet, nil, 0
	req.Header.Set("Last-Event-ID", "1")
	fetch(t, rt, req)
	if run := only(t, tr); run.Err() != nil || run.Attempts() != 1 || run.Server() != "docs" {
		t.Errorf("got %s in %d attempts", run, run.Attempts())
	}
}

func TestTwoSessionsAtOneAddress(t *testing.T) {
	ctx, tr := assert.Record(t)
	url := listen(t, func(w http.ResponseWriter, r *http.Request) {
		req, name := readRequest(r), r.Header.Get("Mcp-Session-Id")
		if name == "" {
			name = r.Header.Get("Route")
			w.Header().Set("Mcp-Session-Id", name)
		}
		w.Header().Set("Content-Type", plain)
		_, _ = w.Write(encode((&server{name: name, tools: []string{name}}).handle(ctx, req)))
	})
	var route string
	client := &http.Client{Transport: agenttrace.Transport(roundTripFunc(func(r *http.Request) (*http.Response, error) {
		r.Header.Set("Route", route)
		return http.DefaultTransport.RoundTrip(r)
	}))}
	route = "docs"
	docs := open(ctx, t, streamableConn(client, url), false)
	route = "tickets"
	open(ctx, t, streamableConn(client, url), false)
	_, _ = docs.call(ctx, "search", nil)
	wantEdges(t, tr, "mcp:docs -> tool:docs 0", "mcp:docs -> tool:search 1", "mcp:tickets -> tool:tickets 0")
}

func TestNewClientAtAnOldAddress(t *testing.T) {
	s := &server{name: "docs", modern: true}
	client, url := &http.Client{Transport: agenttrace.Transport(nil)}, listen(t, s.streamable(false))
	for _, tool := range []string{"old", "new"} {
		s.tools = []string{tool}
		ctx, tr := assert.Record(t)
		open(ctx, t, streamableConn(client, url), true)
		wantEdges(t, tr, "mcp:docs -> tool:"+tool+" 0")
	}
}

// Such a client cancels each request's context once the POST is over, long before the reply.
func TestLegacyClientWithTimeout(t *testing.T) {
	ctx, tr := assert.Record(t)
	s := &server{name: "docs", hanging: make(chan struct{}, 2)}
	send, stream := legacyConn(t, &http.Client{Transport: agenttrace.Transport(nil), Timeout: time.Hour}, listen(t, s.legacy()))
	docs := open(ctx, t, send, false)
	_, _ = docs.call(ctx, "search", nil)
	assert.NoErrors(t, tr)

	for range 2 {
		ctx, cancel := context.WithCancel(ctx)
		go func() { <-s.hanging; cancel() }()
		_, _ = docs.call(ctx, "hang", nil)
	}
	_, _ = send(ctx, request{"2.0", 0, "notifications/cancelled", object{"requestId": docs.lastID.Load()}})
	if err := tr.Snapshot().Runs(agenttrace.Filter{})[2].Err(); !errors.Is(err, context.Canceled) {
		t.Errorf("the cancelled call has the error %v", err)
	}
	_ = stream.Close()
	assert.Count(t, tr, "tool:hang[failed]", 2)
}

func TestBrokenBase(t *testing.T) {
	for text, base := range map[string]roundTripFunc{
		"refused":     func(*http.Request) (*http.Response, error) { return nil, errors.New("refused") },
		"no response": func(*http.Request) (*http.Response, error) { return nil, nil },
		"panicked":    func(*http.Request) (*http.Response, error) { panic("oops") },
	} {
		ctx, tr := assert.Record(t)
		func() {
			defer func() {
				if p := recover(); (p != nil) != (text == "panicked") {
					t.Errorf("%s: recovered %v", text, p)
				}
			}()
			_, _ = agenttrace.Transport(base).RoundTrip(post(ctx, mcpURL, search))
		}()
		wantErr(t, only(t, tr), text)
	}
}

func TestLostContext(t *testing.T) {
	tr := agenttrace.New()
	client := &http.Client{Transport: tr.Transport(nil)}
	docs := open(t.Context(), t, streamableConn(client, listen(t, (&server{name: "docs"}).streamable(true))), false)
	if problems := tr.Snapshot().Problems(); len(problems) > 0 {
		t.Errorf("connecting gave %v", problems)
	}
	_, _ = docs.call(t.Context(), "search", nil)
	if problems := tr.Snapshot().Problems(); len(problems) != 1 || problems[0].Kind != agenttrace.ProblemLostContext {
		t.Errorf("calling gave %v", problems)
	}
}

func TestNoCredentialInOutput(t *testing.T) {
	const token, key, session, path = "t0K3nWq8Zr2mLx9b", "k3YvB7nQ2xLm9Rt4", "s3SsW9xQ7mZr2LbT", "p4ThX8qW2zRm7LbK"
	ctx, tr := assert.Record(t)
	req := post(ctx, "https://tools.test/"+path+"/mcp?api_key="+key, search)
	req.Header.Set("Authorization", "Bearer "+token)
	req.Header.Set("Mcp-Session-Id", session)
	fetch(t, serving(respond(403, plain, strings.NewReader(fmt.Sprintf(`{"id":7,"error":{"message":"neither %s nor %s will do"}}`, token, key)))), req)
	var out strings.Builder
	trace := tr.Snapshot()
	if err := errors.Join(trace.WriteJSON(&out), trace.WriteOTLP(&out)); err != nil || !strings.Contains(out.String(), "will do") {
		t.Fatal(err, &out)
	}
	for _, secret := range []string{token, key, session, path} {
		if strings.Contains(out.String()+trace.String(), secret) {
			t.Errorf("%s is in %s", secret, &out)
		}
	}
}

func TestCredentialsFromArgumentsAndFromBelow(t *testing.T) {
	const password, key = "p4Ss8qW2zRm7LbKx", "k3YvB7nQ2xLm9Rt4"
	ctx, tr := assert.Record(t)
	signing := roundTripFunc(func(req *http.Request) (*http.Response, error) {
		resp := respond(403, plain, strings.NewReader(fmt.Sprintf(`{"id":7,"error":{"message":"neither %s nor %s will do"}}`, password, key)))
		resp.Request = req.Clone(ctx)
		resp.Request.Header.Set("X-Api-Key", key)
		return resp, nil
	})
	fetch(t, agenttrace.Transport(signing), post(ctx, mcpURL, strings.Replace(search, `"q":"tides"`, `"password":"`+password+`"`, 1)))
	if got := only(t, tr).String(); !strings.Contains(got, "neither [REDACTED] nor [REDACTED] will do") {
		t.Errorf("got %s", got)
	}
}

func TestSameRequestUnderAnotherParentIsNoRetry(t *testing.T) {
	ctx, tr := assert.Record(t)
	rt := serving(respond(401, plain, http.NoBody), respond(200, plain, strings.NewReader(found)))
	for range 2 {
		ctx, span := agenttrace.Start(ctx, agenttrace.Agent, "a")
		fetch(t, rt, post(ctx, mcpURL, search))
		span.End(nil)
	}
	assert.Count(t, tr, "tool:search", 2)
	if out := tr.Snapshot().Runs(agenttrace.Filter{Failed: true})[0].Output(); out != nil {
		t.Errorf("the refused call has the output %q", out)
	}
}
