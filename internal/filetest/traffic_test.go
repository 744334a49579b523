package filetest

import (
	"io"
	"net/http"
	"strings"
	"testing"

	"github.com/agenttrace/agenttrace"
)

// A cannedReply answers any request with its text.
type cannedReply struct{ contentType, body string }

func (c cannedReply) RoundTrip(*http.Request) (*http.Response, error) {
	header := http.Header{"Content-Type": {c.contentType}}
	return &http.Response{StatusCode: http.StatusOK, Header: header, Body: io.NopCloser(strings.NewReader(c.body))}, nil
}

func TestCallsThatWentWrongSurviveBothFormats(t *testing.T) {
	const (
		chat   = `{"model":"gpt-4o","messages":[{"role":"user","content":"Tides?"}]}`
		chunk  = `data: {"choices":[{"index":0,"delta":{"content":"The"}}]}` + "\n\n"
		path   = "/v1/chat/completions"
		whole  = 1 << 10
		stream = "text/event-stream"
		object = "application/json"
	)
	tracer := agenttrace.New()
	ctx, span := agenttrace.Start(agenttrace.NewContext(t.Context(), tracer), agenttrace.Agent, "answer")
	ctx = agenttrace.Parallel(ctx)
	for _, call := range []struct {
		path, request string
		reply         cannedReply
		read          int
	}{
		{path, chat, cannedReply{stream, chunk + chunk}, len(chunk)},
		{path, chat, cannedReply{stream, chunk}, whole},
		{path, chat, cannedReply{object, `{"cho`}, whole},
		{path, chat, cannedReply{object, `{"choices":[]}`}, 0},
		{"/mcp", `{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"search"}}`,
			cannedReply{object, `{"jsonrpc":"2.0","id":1,"result":{"isError":true,"content":[{"type":"text","text":"no"}]}}`}, whole},
	} {
		req, err := http.NewRequestWithContext(ctx, http.MethodPost, "https://model.invalid"+call.path, strings.NewReader(call.request))
		if err != nil {
			t.Fatal(err)
		}
		req.Header.Set("Content-Type", object)
		resp, err := tracer.Transport(call.reply).RoundTrip(req)
		if err != nil {
			t.Fatal(err)
		}
		if _, err := io.Copy(io.Discard, io.LimitReader(resp.Body, int64(call.read))); err != nil {
			t.Fatal(err)
		}
		resp.Body.Close()
	}
	span.End(nil)

	tr := tracer.Snapshot()
	same(t, "totals", all(tr).Totals(), agenttrace.Totals{Runs: 6, Errors: 3, LLMCalls: 4, Uncosted: 4})
	same(t, "through our format", describe(read(t, written(t, tr.WriteJSON)), canonically), describe(tr, canonically))
	same(t, "through OTLP", describe(read(t, written(t, tr.WriteOTLP)), canonically), describe(tr, canonically))
}
