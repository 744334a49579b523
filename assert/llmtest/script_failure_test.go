package llmtest_test

import (
	"fmt"
	"net/http"
	"regexp"
	"strings"
	"testing"

	"github.com/agenttrace/agenttrace"
	"github.com/agenttrace/agenttrace/assert"
	"github.com/agenttrace/agenttrace/assert/llmtest"
	"github.com/agenttrace/agenttrace/internal/testenv"
)

func TestScriptFailures(t *testing.T) {
	const long = `{"model":"gpt-4o","messages":[{"role":"system","content":"Be brief.\nCite."},{"role":"user","content":"card 4000-1111, key FAKEKEY0123456789"},
		{"role":"assistant","content":"1"},{"role":"user","content":"2"},{"role":"assistant","content":"3"},{"role":"user","content":"4"},
		{"role":"assistant","tool_calls":[{"id":"c","function":{"name":"search","arguments":"{\"q\":\"tides\"}"}}]},{"role":"tool","content":"nothing"}]}`
	for _, tc := range []struct {
		name   string
		turns  []llmtest.Turn
		url    string
		bodies []string
		want   string
	}{
		{"no turn left", []llmtest.Turn{llmtest.Say("ok")}, chatURL + "?key=FAKEKEY0123456789", []string{chat("why?"), long}, `
the script at script_failure_test.go:N: no turn for request 2
POST https://api.openai.com/v1/chat/completions?key=[REDACTED]
  model: gpt-4o
  system: Be brief.\nCite.
  user: card [REDACTED], key [REDACTED]
  … 2 messages
  assistant: 3
  user: 4
  assistant: calls search {"q":"tides"}
  tool: nothing
the script has 1 turn, with none left`},
		{"no turn fits", []llmtest.Turn{llmtest.Say("ok").When("tide")}, chatURL, []string{chat("tides"), chat("tide")}, `
the script at script_failure_test.go:N: no turn for request 1
POST https://api.openai.com/v1/chat/completions
  model: gpt-4o
  user: tides
it meets the conditions of no turn that is left (When matches whole words):
  turn 1: Say("ok").When("tide")`},
		{"turns left", []llmtest.Turn{llmtest.Status(500).Times(2), llmtest.Say("Look.").Call("search", `{"q":"tides"}`).Forever()}, chatURL, []string{chat("why?")}, `
the script at script_failure_test.go:N: turns are left after 1 request
  turn 1: Status(500), used 1 of 2 times
  turn 2: Say("Look.").Call("search", {"q":"tides"})
the last request was POST https://api.openai.com/v1/chat/completions
  model: gpt-4o
  user: why?`},
		{"no request", []llmtest.Turn{llmtest.Say("ok")}, "", nil, `
the script at script_failure_test.go:N: turns are left after 0 requests
  turn 1: Say("ok")
no request came; was the SDK given the model's Client?`},
		{"no model call", nil, "https://example.com/weather", []string{"{}"}, `
the script at script_failure_test.go:N: a script cannot answer this API
POST https://example.com/weather
give this request a client of its own, or use llmtest.Replay`},
		{"no text to embed", nil, "https://api.openai.com/v1/embeddings", []string{`{"model":"m","input":[[1,2]]}`}, `
the script at script_failure_test.go:N: only text can be embedded, by the APIs of OpenAI, Gemini and Ollama's /api/embed
POST https://api.openai.com/v1/embeddings`},
		{"mistakes", []llmtest.Turn{
			llmtest.Status(200), llmtest.Call("search", "tides"), llmtest.Call("f", func() {}), llmtest.Say("a").Malformed(),
			llmtest.Say("a").RetryAfter(1), llmtest.Say("a").Times(0), llmtest.Say("a").When(""), llmtest.Say("a").Usage(agenttrace.Usage{CacheRead: 1}),
		}, chatURL, []string{chat("why?")}, `
the script at script_failure_test.go:N: turn 1: Status needs a code from 400 to 599, not 200
the script at script_failure_test.go:N: turn 2: the arguments of "search" are not a JSON object; to break them on purpose, use Malformed
the script at script_failure_test.go:N: turn 3: the arguments of "f" cannot be encoded: json: unsupported type: func()
the script at script_failure_test.go:N: turn 4: Malformed must follow Call
the script at script_failure_test.go:N: turn 5: RetryAfter must follow Status
the script at script_failure_test.go:N: turn 6: Times needs a count of 1 or more, not 0
the script at script_failure_test.go:N: turn 7: When needs some text
the script at script_failure_test.go:N: turn 8: Usage needs an Input that includes the cached tokens, an Output that includes Reasoning, and no negative count`},
	} {
		t.Run(tc.name, func(t *testing.T) {
			ctx, tr := assert.Record(t, agenttrace.Redact(regexp.MustCompile(`\d{4}-\d{4}`)))
			ft := testenv.Fake(t)
			c := llmtest.Script(ft, tr, tc.turns...).Client()
			for _, body := range tc.bodies {
				post(ctx, c, tc.url, body)
			}
			ft.Finish()
			ft.Want(tc.want)
		})
	}
}

func TestRunawayLoopIsReportedBriefly(t *testing.T) {
	ft := testenv.Fake(t)
	c := llmtest.Script(ft, nil).Client()
	for i := range 100 {
		if r := post(t.Context(), c, chatURL, chat("why?")); r.status != http.StatusBadRequest || !strings.Contains(r.body, fmt.Sprint("llmtest: no turn for request ", i+1)) {
			t.Fatalf("got %+v, want a status that no SDK retries", r)
		}
	}
	ft.Finish()
	if got := ft.Failures(); strings.Count(got, "\n") != 15 || !strings.HasSuffix(got, ": 97 more requests got no answer") {
		t.Errorf("got\n%s", got)
	}
}

// A call of t.Errorf after the test would panic.
func TestRequestAfterTheTest(t *testing.T) {
	var c *http.Client
	t.Run("over", func(t *testing.T) { c = llmtest.Script(t, nil).Client() })
	if r := post(t.Context(), c, chatURL, chat("why?")); r.err == nil || !strings.HasSuffix(r.err.Error(), "llmtest: the test has ended") {
		t.Errorf("got %+v", r)
	}
}

func TestLostContextIsSeen(t *testing.T) {
	tr := agenttrace.New()
	post(t.Context(), llmtest.Script(t, tr, llmtest.Say("ok")).Client(), chatURL, chat("why?"))
	if p := tr.Snapshot().Problems(); len(p) != 1 || p[0].Kind != agenttrace.ProblemLostContext {
		t.Errorf("got %v", p)
	}
}
