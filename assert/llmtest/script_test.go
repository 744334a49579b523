package llmtest_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/agenttrace/agenttrace"
	"github.com/agenttrace/agenttrace/assert"
	"github.com/agenttrace/agenttrace/assert/llmtest"
	"github.com/agenttrace/agenttrace/internal/testenv"
)

func TestAnswers(t *testing.T) {
	const text = "Tides  follow <the> \"moon\" ☾.\n\ndata: [DONE]\n"
	eachAPI(t, func(t *testing.T, a api) {
		ctx, tr := assert.Record(t, agenttrace.WithPrice("local", agenttrace.Price{}))
		for _, tc := range []struct {
			turn llmtest.Turn
			want string
		}{
			{llmtest.Say(text), text},
			{llmtest.Say(""), ""},
			{llmtest.Call("now", nil), "|now{}"},
			{llmtest.Say("Both.").Call("a", `{ "q": "ü" }`).Call("b", struct{ N int64 }{1<<62 + 1}), `Both.|a{"q":"ü"}|b{"N":4611686018427387905}`},
		} {
			if r := post(ctx, llmtest.Script(t, tr, tc.turn).Client(), a.url, a.body); r.err != nil {
				t.Fatal(r.err)
			}
			run, reply := lastCall(t, tr)
			got := reply.Content
			for _, c := range reply.ToolCalls {
				got += "|" + c.Name + string(c.Args)
			}
			if _, streamed := run.Stream(); got != tc.want || reply.FinishReason == "" || streamed != strings.HasSuffix(a.name, "stream") {
				t.Errorf("got %+v, streamed %v; want %q", reply, streamed, tc.want)
			}
		}
		assert.NoErrors(t, tr)
		assert.Costed(t, tr)
	})
}

func TestUsage(t *testing.T) {
	eachAPI(t, func(t *testing.T, a api) {
		ctx, tr := assert.Record(t)
		want := agenttrace.Usage{Input: 100, Output: 20, CacheRead: 60, CacheWrite: 30, Reasoning: 5}
		c := llmtest.Script(t, tr, llmtest.Say("123456789"), llmtest.Say("ok").Usage(want)).Client()
		switch strings.Fields(a.name)[0] { // what the API has no count for
		case "gemini":
			want.CacheWrite = 0
		case "converse":
			want.Reasoning = 0
		case "ollama":
			want.CacheRead, want.CacheWrite, want.Reasoning = 0, 0, 0
		}
		for _, want := range []agenttrace.Usage{{Input: 1, Output: 3}, want} {
			post(ctx, c, a.url, a.body)
			run, _ := lastCall(t, tr)
			if got, _ := run.Usage(); got != want {
				t.Errorf("got %+v, want %+v", got, want)
			}
		}
	})
}

// A script that always sent usage would hide from Costed a fault that OpenAI would show.
func TestOpenAIStreamMustAskForUsage(t *testing.T) {
	ctx, tr := assert.Record(t)
	post(ctx, llmtest.Script(t, tr, llmtest.Say("ok")).Client(), chatURL, `{"model":"gpt-4o","stream":true}`)
	ft := testenv.Fake(t)
	if assert.Costed(ft, tr); !strings.Contains(ft.Failures(), "stream_options.include_usage") {
		t.Errorf("got %q", ft.Failures())
	}
}

func TestFaults(t *testing.T) {
	eachAPI(t, func(t *testing.T, a api) {
		ctx, tr := assert.Record(t)
		c := llmtest.Script(t, tr,
			llmtest.Status(429).RetryAfter(1500*time.Millisecond),
			llmtest.Say("one two three four").Cut(),
			llmtest.Say("").Cut(),
			llmtest.Call("search", `{"q":"tides"}`).Malformed(),
		).Client()

		r := post(ctx, c, a.url, a.body)
		if run, _ := lastCall(t, tr); r.header.Get("Retry-After") != "2" || !strings.Contains(run.String(), "429 Too Many Requests") || !strings.Contains(run.String(), "scripted failure") {
			t.Errorf("status: got %s and %v", run, r.header)
		}
		for _, partial := range []string{"one two ", ""} {
			r = post(ctx, c, a.url, a.body)
			run, reply := lastCall(t, tr)
			if _, billed := run.Usage(); !errors.Is(r.err, io.ErrUnexpectedEOF) || run.Err() == nil || billed {
				t.Errorf("cut: got %s and %v", run, r.err)
			}
			if partial != "" && strings.HasSuffix(a.name, "stream") && reply.Content != partial {
				t.Errorf("cut: got the text %q", reply.Content)
			}
		}
		post(ctx, c, a.url, a.body)
		if _, reply := lastCall(t, tr); strings.HasPrefix(a.name, "gemini") {
			if reply.FinishReason != "MALFORMED_FUNCTION_CALL" || len(reply.ToolCalls) > 0 {
				t.Errorf("malformed: got %+v", reply)
			}
		} else if len(reply.ToolCalls) != 1 || string(reply.ToolCalls[0].Args) != `"{\"q\":\""` {
			t.Errorf("malformed: got %+v", reply)
		}
	})
}

func TestDelay(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx, tr := assert.Record(t)
		c := llmtest.Script(t, tr, llmtest.Say("slow").Delay(time.Hour).Times(2)).Client()
		post(ctx, c, chatURL, chat("why?"))
		if run, _ := lastCall(t, tr); run.Duration() != time.Hour {
			t.Errorf("took %v", run.Duration())
		}
		ctx, cancel := context.WithTimeout(ctx, time.Minute)
		defer cancel()
		r := post(ctx, c, chatURL, chat("why?"))
		if run, _ := lastCall(t, tr); !errors.Is(r.err, context.DeadlineExceeded) || run.Duration() != time.Minute {
			t.Errorf("got %v after %v", r.err, run.Duration())
		}
	})
}

func TestCancelledRequestTakesNoTurn(t *testing.T) {
	ctx, tr := assert.Record(t)
	ctx, cancel := context.WithCancel(ctx)
	cancel()
	if r := post(ctx, llmtest.Script(t, tr).Client(), chatURL, chat("why?")); !errors.Is(r.err, context.Canceled) {
		t.Errorf("got %+v", r)
	}
}

func TestParallelBranchesGetTheSameBytes(t *testing.T) {
	var turns []llmtest.Turn
	for i := range 20 {
		turns = append(turns, llmtest.Call("look", map[string]int{"n": i}).When(fmt.Sprint("q", i)))
	}
	turns = append(turns, llmtest.Call("other", nil).Forever())
	play := func() []string {
		ctx, tr := assert.Record(t)
		c, got := llmtest.Script(t, tr, turns...).Client(), make([]string, 30)
		var wg sync.WaitGroup
		for _, i := range rand.Perm(len(got)) {
			wg.Go(func() { got[i] = post(ctx, c, chatURL, chat(fmt.Sprint("q", i))).body })
		}
		wg.Wait()
		return got
	}
	first := play()
	for i, body := range first[:20] {
		if !strings.Contains(body, fmt.Sprintf(`{\"n\":%d}`, i)) {
			t.Errorf("q%d got %s", i, body)
		}
	}
	if first[20] == first[21] {
		t.Errorf("two uses of a turn share their ids: %s", first[20])
	}
	for range 10 {
		if again := play(); !slices.Equal(again, first) {
			t.Fatalf("got %q, then %q", first, again)
		}
	}
}

func TestWhen(t *testing.T) {
	for _, tc := range []struct {
		text, prompt string
		want         bool
	}{
		{"q1", "ask q1.", true},
		{"q1", "q10", false},
		{"q1", "aq1", false},
		{"q1", "q10 q1", true},
		{"Tides", "tides", false},
		{"high tides", "two high tides a day", true},
		{"high tides", "tides high", false},
		{"?", "why?", true},
		{"-17", "A-17", true},
		{"潮汐", "关于潮汐的问题", true},
		{"café", "un café noir", true},
		{"moon", `{"page":"the\nmoon"}`, true},
		{"user", "hello", false}, // the request's syntax is not its text
	} {
		ctx, tr := assert.Record(t)
		ft := testenv.Fake(t)
		r := post(ctx, llmtest.Script(ft, tr, llmtest.Say("yes").When(tc.text)).Client(), chatURL, chat(tc.prompt))
		if got := r.status == 200; got != tc.want {
			t.Errorf("When(%q) on %q: got %v", tc.text, tc.prompt, got)
		}
	}
}

// The index of turns must choose as a scan of them would.
func TestFirstFit(t *testing.T) {
	rng := rand.New(rand.NewPCG(1, 2))
	pick := func(most int) (words []string) {
		for range rng.IntN(most + 1) {
			words = append(words, string(rune('a'+rng.IntN(4))))
		}
		return words
	}
	for range 100 {
		var turns []llmtest.Turn
		var needs [][]string
		var left []int
		for i := range 10 {
			needs, left = append(needs, pick(2)), append(left, 1+rng.IntN(2))
			turn := llmtest.Say(fmt.Sprint("turn", i)).Times(left[i])
			for _, word := range needs[i] {
				if rng.IntN(4) > 0 {
					turn = turn.When(word)
				} else {
					turn = turn.WhenFunc(func(r llmtest.Request) bool { return strings.Contains(r.Messages[0].Content, word) })
				}
			}
			turns = append(turns, turn)
		}
		c := llmtest.Script(testenv.Fake(t), nil, turns...).Client()
		for range 15 {
			said, want := pick(3), "no turn"
			for i := range turns {
				if left[i] > 0 && !slices.ContainsFunc(needs[i], func(w string) bool { return !slices.Contains(said, w) }) {
					left[i], want = left[i]-1, fmt.Sprint("turn", i)
					break
				}
			}
			if got := post(t.Context(), c, chatURL, chat(strings.Join(said, " "))).body; !strings.Contains(got, want) {
				t.Fatalf("%q with %q: got %s, want %s", said, needs, got, want)
			}
		}
	}
}

func TestTurnsAreValues(t *testing.T) {
	base := llmtest.Call("a", nil).Call("b", nil).Call("c", `{"n":1}`)
	first := base.Call("d", nil)
	base.Call("e", nil)
	base.Malformed()
	ctx, tr := assert.Record(t)
	c := llmtest.Script(t, tr, first, base).Client()
	for _, want := range []string{"d{}", `c{"n":1}`} {
		post(ctx, c, chatURL, chat("why?"))
		_, reply := lastCall(t, tr)
		if last := reply.ToolCalls[len(reply.ToolCalls)-1]; last.Name+string(last.Args) != want {
			t.Errorf("got %+v, want %s last", reply.ToolCalls, want)
		}
	}
}

func TestEmbeddings(t *testing.T) {
	ctx, tr := assert.Record(t)
	c := llmtest.Script(t, tr).Client()
	r := post(ctx, c, "http://localhost:11434/api/embed", `{"model":"m","input":["High tides, tides!","why high tides","glaciers flow"]}`)
	var got struct{ Embeddings [][]float64 }
	if err := json.Unmarshal([]byte(r.body), &got); err != nil || len(got.Embeddings) != 3 {
		t.Fatalf("got %+v, %v", r, err)
	}
	for i, want := range []string{"1.00", "0.77", "0.00"} {
		dot := 0.0
		for j, x := range got.Embeddings[i] {
			dot += x * got.Embeddings[0][j]
		}
		if fmt.Sprintf("%.2f", dot) != want {
			t.Errorf("text %d has a similarity of %v, want %s", i, dot, want)
		}
	}
	r = post(ctx, c, "https://api.openai.com/v1/embeddings", `{"model":"text-embedding-3-small","input":"a","dimensions":1,"encoding_format":"base64"}`)
	if total := tr.Snapshot().Runs(agenttrace.Filter{Name: "text-*"}).Totals(); !strings.Contains(r.body, `"AACAPw=="`) || total.OtherCost == 0 {
		t.Errorf("got %s and %+v", r.body, total)
	}
}
