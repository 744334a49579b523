package llmtest_test

import (
	"compress/gzip"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/agenttrace/agenttrace"
	"github.com/agenttrace/agenttrace/assert/llmtest"
	"github.com/agenttrace/agenttrace/internal/wire/wiretest"
)

func TestIdenticalRequests(t *testing.T) {
	tp := newTape(t)
	poll := func(ctx context.Context, c *http.Client) {
		for _, want := range []string{"queued", "running", "done"} {
			if r := post(ctx, c, "https://example.com/job", "7"); r.body != want {
				t.Errorf("got %+v, want %s", r, want)
			}
		}
	}
	tp.record(answering("queued", "running", "done"), poll)
	tp.replay(func(ctx context.Context, c *http.Client) {
		poll(ctx, c)
		if r := post(ctx, c, "https://example.com/job", "7"); r.err == nil {
			t.Errorf("a fourth got %+v", r)
		}
	}).Want(`
tape.jsonl: the recorded answers are used up
POST https://example.com/job
this request was recorded 3 times, last on line 8
if the change is intended, run the test with AGENTTRACE_RECORD=1`)
}

func TestParallelRequests(t *testing.T) {
	tp := newTape(t)
	ask := func(ctx context.Context, c *http.Client, n int) {
		if r := post(ctx, c, "https://example.com/ask", fmt.Sprint("q", n)); r.body != fmt.Sprint("re: q", n) {
			t.Errorf("q%d got %+v", n, r)
		}
	}
	allAtOnce := func(ctx context.Context, c *http.Client) {
		var wg sync.WaitGroup
		for n := range 20 {
			wg.Go(func() { ask(ctx, c, n) })
		}
		wg.Wait()
	}
	tp.record(echo, allAtOnce)
	if n := strings.Count(tp.text(), `{"request":`); n != 20 {
		t.Errorf("the file holds %d exchanges", n)
	}
	tp.replay(allAtOnce).Want("")
	tp.replay(func(ctx context.Context, c *http.Client) {
		for n := range 20 {
			ask(ctx, c, 19-n)
		}
	}).Want("")
}

func TestHeadersThatVaryByMachine(t *testing.T) {
	tp := newTape(t)
	tp.record(answering("4"), posting(chatURL, chat("2+2"), "User-Agent", "client/1.0 (linux amd64)"))
	tp.replay(posting(chatURL, chat("2+2"), "User-Agent", "client/1.0 (darwin arm64)")).Want("")
	tp.replay(posting(chatURL, chat("2+3"), "User-Agent", "client/1.0 (linux amd64)")).Want(`
tape.jsonl: no recorded request matches
POST https://api.openai.com/v1/chat/completions
the nearest is on line 2 (- recorded, + sent):
  - messages[0].content: "2+2"
  + messages[0].content: "2+3"
if the change is intended, run the test with AGENTTRACE_RECORD=1; if it varies by itself, use llmtest.Ignore or IgnoreText`)
}

// An SDK that was not given the client goes live, which must not pass for a replay.
func TestClientNeverUsed(t *testing.T) {
	tp := newTape(t)
	tp.record(answering("4"), posting(chatURL, chat("2+2")))
	tp.replay(func(context.Context, *http.Client) {}).Want("tape.jsonl: no request came; was the SDK given the model's Client?")
}

func TestJSONRPCIDs(t *testing.T) {
	tp := newTape(t)
	call := func(id string) string {
		return `{"jsonrpc":"2.0","id":` + id + `,"method":"ping","params":{"_meta":{"progressToken":` + id + `}}}`
	}
	const stream = "data: {\"jsonrpc\":\"2.0\",\"id\":7,\"method\":\"ping\"}\n\nid: e1\nevent: message\ndata: {\"jsonrpc\":\"2.0\",\"id\":%s,\"result\":{\"id\":7}}\n\n"
	tp.record(network(func(*http.Request) (*http.Response, error) {
		return reply(200, "text/event-stream", fmt.Sprintf(stream, "7")), nil
	}), posting("https://example.com/mcp", call("7")))
	tp.replay(func(ctx context.Context, c *http.Client) {
		if r := post(ctx, c, "https://example.com/mcp", call(`"b"`)); r.body != fmt.Sprintf(stream, `"b"`) {
			t.Errorf("got %+v", r)
		}
	}).Want("")
}

// Each API's answers and faults come back byte for byte.
func TestReplayOfScript(t *testing.T) {
	eachAPI(t, func(t *testing.T, a api) {
		tp := newTape(t)
		var got [2]string
		agent := func(i int) func(context.Context, *http.Client) {
			return func(ctx context.Context, c *http.Client) {
				for range 3 {
					r := post(ctx, c, a.url, a.body)
					got[i] += fmt.Sprintln(r.status, r.header["Content-Type"], r.header["Retry-After"], r.body, errors.Is(r.err, io.ErrUnexpectedEOF))
				}
			}
		}
		tp.record(llmtest.Script(t, nil,
			llmtest.Status(429).RetryAfter(time.Second), llmtest.Say("a b c").Cut(), llmtest.Say("<a> ü").Call("f", `{"n":1}`),
		).Client().Transport, agent(0))
		if tp.replay(agent(1)).Want(""); got[0] != got[1] {
			t.Errorf("recorded\n%s\nreplayed\n%s", got[0], got[1])
		}
		if strings.Contains(tp.text(), "base64") {
			t.Errorf("the file cannot be reviewed:\n%s", tp.text())
		}
	})
}

func TestReplayOfProvidersTraffic(t *testing.T) {
	exchanges := wiretest.Exchanges(t)
	tp, next := newTape(t), 0
	agent := func(ctx context.Context, c *http.Client) {
		for _, x := range exchanges {
			post(ctx, c, x.Request.URL, x.Request.Body)
		}
	}
	live := tp.record(network(func(*http.Request) (*http.Response, error) {
		x := exchanges[next]
		next++
		return reply(x.Response.Status, x.Response.ContentType, string(x.Body())), nil
	}), agent).Snapshot()
	ft, tr := tp.session("", agent)
	ft.Want("")
	want, got := live.Runs(agenttrace.Filter{}), tr.Snapshot().Runs(agenttrace.Filter{})
	if len(got) != len(want) || len(got) < 200 {
		t.Fatalf("got %d runs, want %d", len(got), len(want))
	}
	for i := range want {
		if got[i].String() != want[i].String() || live.Redact(string(got[i].Output())) != live.Redact(string(want[i].Output())) {
			t.Errorf("got %s: %s\nwant %s: %s", got[i], got[i].Output(), want[i], want[i].Output())
		}
	}
}

func TestToolResponsesKeepTheirBytes(t *testing.T) {
	bodies := []string{"{\n  \"a\": 1\n}\n", `{"a":1}`, "\x89PNG\xff\x00", "a\r\nb", ""}
	agent := func(ctx context.Context, c *http.Client) {
		for _, want := range bodies {
			if r := post(ctx, c, "https://example.com/", ""); r.body != want || r.err != nil {
				t.Errorf("got %+v, want %q", r, want)
			}
		}
	}
	tp := newTape(t)
	tp.record(answering(bodies...), agent)
	tp.replay(agent).Want("")
}

func TestRealServer(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/old" {
			http.Redirect(w, r, "/new", http.StatusTemporaryRedirect)
			return
		}
		w.Header().Set("Content-Encoding", "gzip")
		z := gzip.NewWriter(w)
		_, _ = io.Copy(z, r.Body)
		z.Close()
	}))
	defer server.Close()
	agent := func(ctx context.Context, c *http.Client) {
		if r := post(ctx, c, server.URL+"/old", "tides", "Accept-Encoding", "gzip, br"); r.body != "tides" {
			t.Errorf("got %+v", r)
		}
	}
	tp := newTape(t)
	tp.record(nil, agent)
	server.Close()
	tp.replay(agent).Want("")
}

func TestCallerLeavesEarly(t *testing.T) {
	tp := newTape(t)
	const url, body = chatURL, `{"model":"gpt-4o","stream":true}`
	timesOut := func(ctx context.Context, c *http.Client) {
		ctx, cancel := context.WithTimeout(ctx, time.Minute)
		defer cancel()
		if r := post(ctx, c, url, body); !errors.Is(r.err, context.DeadlineExceeded) {
			t.Errorf("got %+v", r)
		}
	}
	readsOneEvent := func(ctx context.Context, c *http.Client) {
		req, _ := http.NewRequestWithContext(ctx, http.MethodPost, url, strings.NewReader(body))
		resp, err := c.Do(req)
		if err != nil {
			t.Error(err)
			return
		}
		defer resp.Body.Close()
		if n, err := resp.Body.Read(make([]byte, 1000)); n == 0 || err != nil {
			t.Errorf("read %d bytes, %v", n, err)
		}
	}
	synctest.Test(t, func(t *testing.T) {
		tp.TB = t
		live := llmtest.Script(t, nil, llmtest.Say("slow").Delay(time.Hour), llmtest.Say("a b c")).Client().Transport
		tp.record(live, timesOut)
		tp.replay(timesOut).Want("")

		tp.record(live, readsOneEvent)
		tp.replay(readsOneEvent).Want("")
		tp.replay(posting(url, body)).Want(`
tape.jsonl: the agent waits for more than was recorded
POST https://api.openai.com/v1/chat/completions
when line 2 was recorded, it left after 1ms
if the change is intended, run the test with AGENTTRACE_RECORD=1`)
	})
}
