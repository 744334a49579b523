package page_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"regexp"
	"strings"
	"testing"

	"github.com/agenttrace/agenttrace"
	"github.com/agenttrace/agenttrace/internal/page"
)

// written is a page's data, read back as its scripts read it.
type written struct {
	Runs []struct {
		Detail          int
		TokensIn        int
		Cost, OtherCost float64
	}
	Checks []struct{ Runs []int }

	t     *testing.T
	html  string
	lines []string
}

func write(t *testing.T, tr *agenttrace.Trace, test page.TestWriter) *written {
	t.Helper()
	var html strings.Builder
	test.Writer = &html
	if err := tr.WriteHTML(test); err != nil {
		t.Fatal(err)
	}
	_, data, _ := strings.Cut(html.String(), `data-version="">`)
	data, _, _ = strings.Cut(data, "</script>")
	w := &written{t: t, html: html.String(), lines: strings.Split(data, "\n")}
	if err := json.Unmarshal([]byte(w.lines[0]), w); err != nil {
		t.Fatal(err)
	}
	return w
}

func read[T any](w *written, ref int) (v T) {
	w.t.Helper()
	if err := json.Unmarshal([]byte(w.lines[ref]), &v); err != nil {
		w.t.Fatal(err)
	}
	return v
}

func record(ctx context.Context, kind agenttrace.Kind, name string, set func(*agenttrace.Span)) {
	_, span := agenttrace.Start(ctx, kind, name)
	set(span)
	span.End(nil)
}

func TestSecretsAreMasked(t *testing.T) {
	for _, secret := range []string{"sk-" + strings.Repeat("a1B2", 10), "CARD-40001111"} {
		tr := agenttrace.New(agenttrace.Redact(regexp.MustCompile(`CARD-\d+`)))
		tr.RegisterMCP(secret, secret)
		args, _ := json.Marshal(map[string]string{secret: secret})
		message := agenttrace.Message{Role: secret, Content: secret, ToolCallID: secret, FinishReason: secret,
			ToolCalls: []agenttrace.ToolCall{{ID: secret, Name: secret, Args: args}}}
		meta := map[string]string{secret: secret}
		for kind, payload := range map[agenttrace.Kind]any{
			agenttrace.LLM:       message,
			agenttrace.Retriever: []agenttrace.Document{{ID: secret, Content: secret, Meta: meta}},
			agenttrace.Tool:      "a line\n" + secret,
		} {
			e := agenttrace.Event{Type: agenttrace.ChainStart, Kind: kind, RunID: string(kind) + " " + secret, ParentID: secret,
				Name: secret, Server: secret, Model: secret, Input: payload, Tags: []string{secret}, Meta: meta}
			tr.Emit(e)
			e.Type, e.Output, e.Err = agenttrace.ChainError, payload, secret
			tr.Emit(e)
		}
		w := write(t, tr.Snapshot(), page.TestWriter{Test: secret, Failures: []page.Failure{{Message: secret}}})
		if len(w.Runs) != 3 {
			t.Errorf("the page has %d runs, want 3", len(w.Runs))
		}
		for _, line := range w.lines {
			if strings.Contains(line, secret) {
				t.Errorf("the page holds the secret: %s", line)
			}
		}
	}
}

func TestRequest(t *testing.T) {
	for _, tc := range []struct {
		name  string
		input any
		want  string
	}{
		{"text", "hi", `{"model":"m","messages":[{"role":"user","content":"hi"}]}`},
		{"a body", json.RawMessage(`{"model":"other","messages":[],"seed":9007199254740993}`), `{"model":"other","messages":[],"seed":9007199254740993}`},
		{"tool calls", []agenttrace.Message{
			{Role: "assistant", FinishReason: "tool_calls", ToolCalls: []agenttrace.ToolCall{{ID: "c", Name: "f", Args: json.RawMessage(`{"a":1}`)}}},
			{Role: "tool", Content: "2", ToolCallID: "c"},
		}, `{"model":"m","messages":[{"role":"assistant","content":"","tool_calls":[{"id":"c","type":"function","function":{"name":"f","arguments":"{\"a\":1}"}}]},{"role":"tool","content":"2","tool_call_id":"c"}]}`},
	} {
		tr := agenttrace.New()
		record(agenttrace.NewContext(t.Context(), tr), agenttrace.LLM, "m", func(s *agenttrace.Span) { s.SetInput(tc.input) })
		w := write(t, tr.Snapshot(), page.TestWriter{})
		if got := read[string](w, read[struct{ Request int }](w, w.Runs[0].Detail).Request); got != tc.want {
			t.Errorf("%s:\ngot  %s\nwant %s", tc.name, got, tc.want)
		}
	}
}

func TestRequestIsTheOneSent(t *testing.T) {
	const body = `{"model":"m","messages":[{"role":"user","content":"hi"}],"temperature":0}`
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		fmt.Fprint(w, `{"choices":[{"message":{"role":"assistant","content":"hello"}}]}`)
	}))
	defer server.Close()
	tr := agenttrace.New()
	ctx, span := agenttrace.Start(agenttrace.NewContext(t.Context(), tr), agenttrace.LLM, "m")
	span.SetInput("the program's own summary")
	request, _ := http.NewRequestWithContext(ctx, "POST", server.URL+"/v1/chat/completions", strings.NewReader(body))
	request.Header.Set("Content-Type", "application/json")
	reply, err := agenttrace.Transport(server.Client().Transport).RoundTrip(request)
	if err != nil {
		t.Fatal(err)
	}
	_, err = io.Copy(io.Discard, reply.Body)
	reply.Body.Close()
	span.End(&err)
	w := write(t, tr.Snapshot(), page.TestWriter{})
	if got := read[string](w, read[struct{ Request int }](w, w.Runs[0].Detail).Request); got != body {
		t.Errorf("got  %s\nwant %s", got, body)
	}
}

func TestRollUpsAddNothing(t *testing.T) {
	tr := agenttrace.New()
	bill := func(s *agenttrace.Span) {
		s.SetUsage(agenttrace.Usage{Input: 600, Output: 40})
		s.SetCost(0.02)
	}
	ctx, agent := agenttrace.Start(agenttrace.NewContext(t.Context(), tr), agenttrace.Agent, "a")
	record(ctx, agenttrace.LLM, "m", bill)
	bill(agent)
	agent.End(nil)
	tokens, cost := 0, 0.0
	for _, r := range write(t, tr.Snapshot(), page.TestWriter{}).Runs {
		tokens, cost = tokens+r.TokensIn, cost+r.Cost+r.OtherCost
	}
	if tokens != 600 || cost != 0.02 {
		t.Errorf("the rows add up to %d tokens and $%v, want 600 and $0.02", tokens, cost)
	}
}

func TestChecksLeadToRows(t *testing.T) {
	tr := agenttrace.New()
	ctx := agenttrace.NewContext(t.Context(), tr)
	first, agent := agenttrace.Start(ctx, agenttrace.Agent, "a")
	var ids []string
	for _, ctx := range []context.Context{ctx, first} { // the second run to start is the third row
		record(ctx, agenttrace.Tool, "t", func(s *agenttrace.Span) { ids = append(ids, s.ID()) })
	}
	agent.End(nil)
	w := write(t, tr.Snapshot(), page.TestWriter{Failures: []page.Failure{{RunIDs: []string{ids[0], "unknown", ids[0]}}, {RunIDs: ids}}})
	if got := fmt.Sprint(w.Checks); got != "[{[2]} {[1 2]}]" {
		t.Errorf("the checks lead to rows %s, want [2] and [1 2]", got)
	}
}

func TestZeroTrace(t *testing.T) {
	if w := write(t, new(agenttrace.Trace), page.TestWriter{}); len(w.Runs) != 0 || !strings.Contains(w.html, "This trace is empty") {
		t.Errorf("the zero Trace gave %d runs, or no word that it is empty", len(w.Runs))
	}
}

func TestWriteError(t *testing.T) {
	r, w := io.Pipe()
	r.Close()
	if err := agenttrace.New().Snapshot().WriteHTML(w); !errors.Is(err, io.ErrClosedPipe) {
		t.Errorf("got %v, want the writer's error", err)
	}
}

func TestTooManyRuns(t *testing.T) {
	var html strings.Builder
	if err := page.Write(&html, page.Trace{Len: page.MaxRuns + 1}); err == nil || !strings.Contains(err.Error(), "1000001 runs") || html.Len() > 0 {
		t.Errorf("got %v and %d bytes, want a refusal and none", err, html.Len())
	}
}

func TestHandler(t *testing.T) {
	tr := agenttrace.New()
	h := agenttrace.Handler(tr)
	ask := func(method, target string, status int, holds string) (version string) {
		t.Helper()
		w := httptest.NewRecorder()
		h.ServeHTTP(w, httptest.NewRequest(method, target, nil))
		if w.Code != status || !strings.Contains(w.Body.String(), holds) {
			t.Errorf("%s %s: status %d, want %d with %q", method, target, w.Code, status, holds)
		}
		return w.Header().Get("Agenttrace-Version")
	}
	version := ask("GET", "/any/prefix/", http.StatusOK, "connect-src 'self'")
	ask("GET", "/?after="+version, http.StatusNoContent, "")
	record(agenttrace.NewContext(t.Context(), tr), agenttrace.Tool, "fresh_tool", func(*agenttrace.Span) {})
	version = ask("GET", "/?after="+version, http.StatusOK, "fresh_tool")
	ask("GET", "/?after="+version, http.StatusNoContent, "")
	ask("POST", "/", http.StatusMethodNotAllowed, "read-only")
}
