package llmtest_test

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"mime/multipart"
	"net/http"
	"regexp"
	"strings"
	"testing"

	"github.com/agenttrace/agenttrace"
	"github.com/agenttrace/agenttrace/assert/llmtest"
)

func TestWhatCounts(t *testing.T) {
	type request struct{ url, body string }
	const (
		other     = "https://example.com/a"
		anthropic = "https://api.anthropic.com/v1/messages"
		vertex    = "https://%s-aiplatform.googleapis.com/v1/projects/%s/publishers/google/models/%s:generateContent"
	)
	f := fmt.Sprintf
	tools := func(a, b string) request {
		return request{chatURL, f(`{"tools":[{"function":{"name":%q}},{"function":{"name":%q}},{"function":{"parameters":{"required":[%[1]q,%[2]q]}}}]}`, a, b)}
	}
	results := func(id1, id2, first, firstSays, second, secondSays string) request {
		return request{chatURL, f(`{"messages":[{"role":"assistant","tool_calls":[{"id":%q,"function":{"name":"a"}},{"id":%q,"function":{"name":"b"}}]},
			{"role":"tool","tool_call_id":%q,"content":%q},{"role":"tool","tool_call_id":%q,"content":%q}]}`, id1, id2, first, firstSays, second, secondSays)}
	}
	toolUse := func(id string) request {
		return request{anthropic, f(`{"messages":[{"role":"assistant","content":[{"type":"tool_use","id":%q,"name":"a","input":{"id":%[1]q}}]}]}`, id)}
	}
	unnumbered := func(first, firstSays, second, secondSays string) request {
		const part = `{"functionResponse":{"name":%q,"response":{"output":%q}}}`
		return request{f(vertex, "us", "p", "m"), f(`{"contents":[{"parts":[`+part+","+part+`]}]}`, first, firstSays, second, secondSays)}
	}
	date := llmtest.IgnoreText(regexp.MustCompile(`\d{4}-\d\d-\d\d`))
	for _, tc := range []struct {
		name           string
		recorded, sent request
		match          bool
		opt            llmtest.ReplayOption
	}{
		{"the spelling of JSON", request{other, `{"a":100,"b":"é"}`}, request{other, `{ "b": "\u00e9", "a": 1e2 }`}, true, nil},
		{"the last digit of a large number", request{other, `[9007199254740993]`}, request{other, `[9007199254740992]`}, false, nil},
		{"the order of an array", request{other, `[1,2]`}, request{other, `[2,1]`}, false, nil},
		{"the spelling of JSON in a string", request{chatURL, chat(`{"a":1,"b":2}`)}, request{chatURL, chat(`{"b":2, "a":1}`)}, true, nil},
		{"the order of a query", request{other + "?a=1&b=2", ""}, request{other + "?b=2&a=1", ""}, true, nil},
		{"a query's value", request{other + "?a=1", ""}, request{other + "?a=2", ""}, false, nil},
		{"an empty parameter", request{other + "?all", ""}, request{other, ""}, false, nil},
		{"a key in the query", request{other + "?key=FAKEKEY0123456789", ""}, request{other + "?key=x", ""}, true, nil},
		{"no key in the query", request{other + "?key=FAKEKEY0123456789", ""}, request{other + "?key=", ""}, true, nil},
		{"no key in the body", request{other, `{"api_key":"FAKEKEY0123456789"}`}, request{other, `{"api_key":""}`}, true, nil},
		{"a stand-in token", request{other, `{"token":"FAKEKEY0123456789"}`}, request{other, `{"token":"x"}`}, true, nil},
		{"a token that is no secret", request{other, `{"token":"BTC"}`}, request{other, `{"token":"ETH"}`}, false, nil},
		{"words for a masked prompt", request{chatURL, chat("sk-" + strings.Repeat("a1B2", 10))}, request{chatURL, chat("another prompt")}, false, nil},
		{"a local port", request{"http://127.0.0.1:40001/a", ""}, request{"http://[::1]:40002/a", ""}, true, nil},
		{"a fixed local port", request{"http://localhost:8001/a", ""}, request{"http://localhost:8002/a", ""}, false, nil},
		{"a local name", request{"http://localhost:8001/a", ""}, request{"http://127.0.0.1:8001/a", ""}, true, nil},
		{"a tool's host", request{other, ""}, request{"https://example.org/a", ""}, false, nil},
		{"a tool's path", request{other, ""}, request{other + "b", ""}, false, nil},
		{"a model's gateway", request{"https://example.com/x/chat/completions", chat("a")}, request{chatURL, chat("a")}, true, nil},
		{"a model's provider", request{"https://api.groq.com/openai/v1/chat/completions", chat("a")}, request{chatURL, chat("a")}, false, nil},
		{"a project and region", request{f(vertex, "us", "p1", "m"), "{}"}, request{f(vertex, "eu", "p2", "m"), "{}"}, true, nil},
		{"a model in the path", request{f(vertex, "us", "p", "m1"), "{}"}, request{f(vertex, "us", "p", "m2"), "{}"}, false, nil},
		{"the caller's name", request{chatURL, `{"user":"a","metadata":{"run":1}}`}, request{chatURL, `{"user":"b"}`}, true, nil},
		{"a tool's user", request{other, `{"user":"a"}`}, request{other, `{"user":"b"}`}, false, nil},
		{"the temperature", request{chatURL, `{"temperature":0}`}, request{chatURL, `{"temperature":1}`}, false, nil},
		{"the order of tools", tools("a", "b"), tools("b", "a"), true, nil},
		{"the tools", tools("a", "b"), tools("a", "c"), false, nil},
		{"ids and order of results", results("x", "y", "x", "A", "y", "B"), results("q", "p", "p", "B", "q", "A"), true, nil},
		{"swapped results", results("x", "y", "x", "A", "y", "B"), results("x", "y", "y", "A", "x", "B"), false, nil},
		{"the order of results with no id", unnumbered("a", "A", "b", "B"), unnumbered("b", "B", "a", "A"), true, nil},
		{"the order of one tool's results with no id", unnumbered("a", "A", "a", "B"), unnumbered("a", "B", "a", "A"), false, nil},
		{"an id in arguments", toolUse("A17"), toolUse("A18"), false, nil},
		{"a date", request{chatURL, chat("on 2026-01-02")}, request{chatURL, chat("on 2027-03-04")}, false, nil},
		{"an ignored date", request{chatURL, chat("on 2026-01-02")}, request{chatURL, chat("on 2027-03-04")}, true, date},
		{"text beside an ignored date", request{chatURL, chat("on 2026-01-02")}, request{chatURL, chat("by 2026-01-02")}, false, date},
		{"an ignored parameter", request{other + "?at=1", ""}, request{other + "?at=2", ""}, true, llmtest.Ignore("at")},
		{"an ignored field in a result", request{chatURL, chat(`{"o":[{"at":1}]}`)}, request{chatURL, chat(`{"o":[{"at":2}]}`)}, true, llmtest.Ignore("o.at")},
		{"that name on another path", request{other, `{"foo":{"at":1}}`}, request{other, `{"foo":{"at":2}}`}, false, llmtest.Ignore("o.at")},
	} {
		t.Run(tc.name, func(t *testing.T) {
			tp := newTape(t)
			tp.record(answering("ok"), posting(tc.recorded.url, tc.recorded.body))
			var opts []llmtest.ReplayOption
			if tc.opt != nil {
				opts = append(opts, tc.opt)
			}
			got := tp.replay(posting(tc.sent.url, tc.sent.body), opts...).Failures()
			if tc.match && got != "" || !tc.match && !strings.Contains(got, "\n  - ") {
				t.Errorf("want a match: %v; got %q", tc.match, got)
			}
		})
	}
}

func TestFieldThatIsSecretElsewhere(t *testing.T) {
	tp := newTape(t)
	agent := func(credential, coin string) func(context.Context, *http.Client) {
		return func(ctx context.Context, c *http.Client) {
			post(ctx, c, "https://example.com/", `{"token":"`+credential+`"}`)
			post(ctx, c, "https://example.com/", `{"api_key":"`+credential+`","token":"`+coin+`"}`)
		}
	}
	tp.record(answering("welcome", "100"), agent(key, "BTC"))
	tp.replay(agent("", "BTC")).Want("")
	tp.replay(agent("", "ETH")).Want(`
tape.jsonl: no recorded request matches
POST https://example.com/
the nearest is on line 5 (- recorded, + sent):
  - token: "BTC"
  + token: "ETH"
if the change is intended, run the test with AGENTTRACE_RECORD=1; if it varies by itself, use llmtest.Ignore or IgnoreText`)
}

func TestMaskIsNoWildcard(t *testing.T) {
	tp := newTape(t, agenttrace.Redact(regexp.MustCompile(`\w+@example\.com`)))
	tp.record(answering("sent"), posting(chatURL, chat("write to a@example.com")))
	tp.replay(posting(chatURL, chat("write to b@example.com"))).Want("")
	tp.replay(posting(chatURL, chat("write to undefined"))).Want(`
tape.jsonl: the request on line 2 has a secret where the agent sent other text
if the change is intended, run the test with AGENTTRACE_RECORD=1; if the text stands in for the secret, match it with agenttrace.Redact`)
}

func TestOneRequestToTwoHosts(t *testing.T) {
	tp := newTape(t)
	urls := []string{"https://a.example.com/chat/completions", "https://b.example.com/chat/completions"}
	tp.record(answering(urls...), func(ctx context.Context, c *http.Client) {
		post(ctx, c, urls[0], chat("why?"))
		post(ctx, c, urls[1], chat("why?"))
	})
	tp.replay(func(ctx context.Context, c *http.Client) {
		if r := post(ctx, c, urls[1], chat("why?")); r.body != urls[1] {
			t.Errorf("got %+v", r)
		}
	}).Want("")
}

func TestForms(t *testing.T) {
	upload := func(content string) func(context.Context, *http.Client) {
		var b bytes.Buffer
		w := multipart.NewWriter(&b) // with a random boundary
		file, _ := w.CreateFormFile("audio", w.Boundary()+".wav")
		_, _ = io.WriteString(file, content)
		w.Close()
		return posting("https://example.com/upload", b.String(), "Content-Type", w.FormDataContentType())
	}
	form := func(body string) func(context.Context, *http.Client) {
		return posting("https://example.com/token", body, "Content-Type", "application/x-www-form-urlencoded")
	}
	tp := newTape(t)
	tp.record(answering("ok"), upload("\xff\x01"))
	tp.replay(upload("\xff\x01")).Want("")
	if tp.replay(upload("\xff\x02")).Failures() == "" {
		t.Error("another file matched")
	}
	tp.record(answering("ok"), form("key=FAKEKEY0123456789&scope=a"))
	tp.replay(form("scope=a&key=x")).Want("")
	if tp.replay(form("scope=b&key=x")).Failures() == "" {
		t.Error("another form matched")
	}
}

func TestMissShowsTheDifference(t *testing.T) {
	tp := newTape(t)
	long := strings.Repeat("lorem ", 100)
	prompt := func(topic, rule string) string { return chat("About " + topic + ".\n" + long + rule + long + "\nEnd.") }
	tp.record(answering("a", "b"), func(ctx context.Context, c *http.Client) {
		post(ctx, c, chatURL, prompt("tides", "Cite."))
		post(ctx, c, chatURL, prompt("auroras", "Cite."))
	})
	tp.replay(posting(chatURL, prompt("auroras", "Rhyme."))).Want(`
tape.jsonl: no recorded request matches
POST https://api.openai.com/v1/chat/completions
the nearest is on line 5 (- recorded, + sent):
  - messages[0].content: …rem lorem lorem lorem lorem lorem lorem Cite.` + long[:131] + `… (472 bytes more)
  + messages[0].content: …rem lorem lorem lorem lorem lorem lorem Rhyme.` + long[:130] + `… (473 bytes more)
if the change is intended, run the test with AGENTTRACE_RECORD=1; if it varies by itself, use llmtest.Ignore or IgnoreText`)
}
