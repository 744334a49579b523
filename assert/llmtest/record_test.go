package llmtest_test

import (
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"regexp"
	"runtime"
	"strings"
	"testing"

	"github.com/agenttrace/agenttrace"
	"github.com/agenttrace/agenttrace/assert/llmtest"
	"github.com/agenttrace/agenttrace/internal/wire"
)

const key = "FAKEKEY0123456789" // of no known shape

func TestNoKeyInTheFile(t *testing.T) {
	const tool = "https://example.com/"
	// This network puts the key everywhere in its answer.
	leaky := network(func(*http.Request) (*http.Response, error) {
		resp := reply(200, "text/plain", "\xffyour key is "+key)
		resp.Header.Set("Link", "<"+tool+key+">")
		resp.Header.Set("Set-Cookie", "s="+key)
		return resp, nil
	})
	for name, agent := range map[string]func(context.Context, *http.Client){
		"bearer":        posting(chatURL, chat("is "+key+" mine?"), "Authorization", "Bearer "+key),
		"header":        posting(tool+key, "", "X-Goog-Api-Key", key),
		"query":         posting(tool+"?key="+key+"&alt=sse", ""),
		"login":         posting("https://me:"+key+"@example.com/", ""),
		"a tool's JSON": posting(tool, `{"api_key":"`+key+`"}`),
		"form":          posting(tool, "client_secret="+key, "Content-Type", "application/x-www-form-urlencoded"),
		"a later request": func(ctx context.Context, c *http.Client) {
			post(ctx, c, chatURL, chat("log in with "+key+", please"))
			post(ctx, c, tool, `{"password":"`+key+`"}`)
		},
		"another tracer": func(ctx context.Context, c *http.Client) {
			post(agenttrace.NewContext(ctx, agenttrace.New()), c, tool, "", "Api-Key", key)
		},
	} {
		t.Run(name, func(t *testing.T) {
			tp := newTape(t)
			tp.record(leaky, agent)
			masked := base64.StdEncoding.EncodeToString([]byte("\xffyour key is [REDACTED]"))
			if text := tp.text(); strings.Contains(text, key) || !strings.Contains(text, masked) {
				t.Errorf("got\n%s", text)
			}
			tp.replay(agent).Want("")
		})
	}
}

func TestKeyInTheQueryAndTheError(t *testing.T) {
	tp := newTape(t)
	tp.record(network(func(r *http.Request) (*http.Response, error) {
		if r.URL.Query().Get("key") != key {
			t.Errorf("the server got %s", r.URL)
		}
		return nil, fmt.Errorf("no route to %s", r.URL)
	}), posting("https://example.com/?key="+key+"&alt=sse", ""))
	const want = `{"format":"agenttrace-recording","version":1}
{"request":"POST https://example.com/?key=[REDACTED]&alt=sse"}
{"broken":"no route to https://example.com/?key=[REDACTED]&alt=sse"}
{"end":true}
`
	if got := tp.text(); got != want {
		t.Errorf("got\n%s", got)
	}
	if got := tp.replay(posting("https://example.com/?key="+key, key)).Failures(); got == "" || strings.Contains(got, key) {
		t.Errorf("got %q", got)
	}
}

func TestKeyThatTheAgentNeverSent(t *testing.T) {
	for name, live := range map[string]network{
		"added by the base": func(r *http.Request) (*http.Response, error) {
			resp := reply(200, "text/plain", "hello, "+key)
			resp.Request = r.Clone(r.Context())
			resp.Request.Header.Set("Authorization", "Bearer "+key)
			return resp, nil
		},
		"issued": answering(`{"access_token":"` + key + `","hint":"use ` + key + `"}`),
	} {
		t.Run(name, func(t *testing.T) {
			tp := newTape(t)
			tp.record(live, func(ctx context.Context, c *http.Client) {
				if r := post(ctx, c, "https://example.com/", ""); !strings.Contains(r.body, key) {
					t.Errorf("the agent got %+v", r)
				}
			})
			if strings.Contains(tp.text(), key) {
				t.Errorf("got\n%s", tp.text())
			}
		})
	}
}

func TestSecretSplitAcrossAStream(t *testing.T) {
	eachAPI(t, func(t *testing.T, a api) {
		tp := newTape(t, agenttrace.Redact(regexp.MustCompile(`4000 \d{4}`)))
		agent := posting(a.url, a.body, "Api-Key", key)
		turn := llmtest.Say("card 4000 1111 is yours").Call("a", `{"k":"`+key+`"}`).Call("b", `{"n":1}`)
		tp.record(llmtest.Script(t, nil, turn).Client().Transport, agent)
		if text := tp.text(); strings.Contains(text, "1111") || strings.Contains(text, "FAKEK") || strings.Contains(text, "3456789") {
			t.Errorf("got\n%s", text)
		}
		ft, tr := tp.session("", agent)
		ft.Want("")
		_, got := lastCall(t, tr)
		if len(got.ToolCalls) != 2 || got.Content+string(got.ToolCalls[0].Args)+string(got.ToolCalls[1].Args) != `card [REDACTED] is yours{"k":"[REDACTED]"}{"n":1}` {
			t.Errorf("got %+v", got)
		}
	})
}

func TestListIsNoStream(t *testing.T) {
	const list = `[{"text":"4000"},{"text":"1111"}]`
	tp := newTape(t, agenttrace.Redact(regexp.MustCompile(`\d{8}`)))
	if tp.record(answering(list), posting("https://example.com/", "")); !strings.Contains(tp.text(), list) {
		t.Errorf("got\n%s", tp.text())
	}
}

func TestSecretInBedrocksBase64(t *testing.T) {
	frame := func(text string) string {
		return string(wire.AppendFrame(nil, "chunk", fmt.Appendf(nil, `{"bytes":%q}`, base64.StdEncoding.EncodeToString([]byte(`{"text":"`+text+`"}`)))))
	}
	const url = "https://example.com/model/m/invoke-with-response-stream"
	tp := newTape(t)
	tp.record(network(func(*http.Request) (*http.Response, error) {
		return reply(200, "application/vnd.amazon.eventstream", frame(key)), nil
	}), posting(url, "{}", "Api-Key", key))
	tp.replay(func(ctx context.Context, c *http.Client) {
		if r := post(ctx, c, url, "{}"); r.body != frame("[REDACTED]") {
			t.Errorf("got %q", r.body)
		}
	}).Want("")
}

func TestAccidentsKeepTheOldFile(t *testing.T) {
	status := func(code int) network {
		return func(*http.Request) (*http.Response, error) { return reply(code, "text/plain", "no"), nil }
	}
	const delete = "; to record that, delete the old file first"
	for want, live := range map[string]network{
		"POST https://example.com/ ended in status 401" + delete:           status(401),
		"POST https://example.com/ ended in status 503" + delete:           status(503),
		"POST https://example.com/ ended in the error no network" + delete: func(*http.Request) (*http.Response, error) { return nil, errors.New("no network") },
		"no request succeeded" + delete:                                    status(400),
		"the test made no request" + delete:                                nil,
	} {
		tp := newTape(t)
		tp.write("old")
		ft, _ := tp.session("1", func(ctx context.Context, c *http.Client) {
			if live != nil {
				post(ctx, c, "https://example.com/", "")
			}
		}, llmtest.Via(live))
		if ft.Want("tape.jsonl: not written: " + want); tp.text() != "old" {
			t.Errorf("got\n%s", tp.text())
		}
	}
}

type zeros struct{}

func (zeros) Read(p []byte) (int, error) { clear(p); return len(p), nil }

func TestEndlessResponse(t *testing.T) {
	tp := newTape(t)
	ft, _ := tp.session("1", posting("https://example.com/", ""), llmtest.Via(network(func(*http.Request) (*http.Response, error) {
		return &http.Response{StatusCode: 200, Body: io.NopCloser(zeros{})}, nil
	})))
	if _, err := os.Stat(tapePath); err == nil || !strings.HasPrefix(ft.Failures(), "tape.jsonl: a response is over the limit of 64 MiB\n") {
		t.Errorf("got %v and %q", err, ft.Failures())
	}
}

// Only a real test shows what package testing has done by the time of the clean-ups, so this one runs itself.
func TestInterruptedRecording(t *testing.T) {
	endings := map[string]func(*testing.T){
		"pass":     func(*testing.T) {},
		"filtered": func(*testing.T) {},
		"omitted":  func(*testing.T) {},
		"error":    func(t *testing.T) { t.Error("wrong") },
		"fatal":    func(t *testing.T) { t.Fatal("wrong") },
		"skip":     func(t *testing.T) { t.Skip("no key") },
		"panic":    func(*testing.T) { panic("wrong") },
		"goexit":   func(*testing.T) { runtime.Goexit() },
		"exit":     func(*testing.T) { os.Exit(3) },
	}
	if end := endings[os.Getenv("LLMTEST_ENDING")]; end != nil {
		post(t.Context(), llmtest.Replay(t, nil, tapePath, llmtest.Via(echo)).Client(), "https://example.com/", "new")
		end(t)
		return
	}
	self, err := os.Executable()
	if err != nil {
		t.Fatal(err)
	}
	for name := range endings {
		tp := newTape(t)
		tp.write("old")
		cmd := exec.Command(self, "-test.v", "-test.run=^TestInterruptedRecording$")
		switch name {
		case "filtered":
			cmd.Args[2] += "/one"
		case "omitted":
			cmd.Args = append(cmd.Args, "-test.skip=TestInterruptedRecording/one")
		}
		cmd.Env = append(os.Environ(), "AGENTTRACE_RECORD=1", "LLMTEST_ENDING="+name, "GORACE=atexit_sleep_ms=0")
		out, _ := cmd.CombinedOutput()
		files, _ := os.ReadDir(".")
		if kept := tp.text() == "old"; kept == (name == "pass") || len(files) != 1 || !strings.Contains(string(out), "=== RUN") {
			t.Errorf("%s: kept %v, left %v, and said\n%s", name, kept, files, out)
		}
	}
}
