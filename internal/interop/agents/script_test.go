package agents

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/anthropics/anthropic-sdk-go/v2"
	"github.com/openai/openai-go/v4"
	"google.golang.org/genai"

	"github.com/agenttrace/agenttrace"
	"github.com/agenttrace/agenttrace/assert"
	"github.com/agenttrace/agenttrace/assert/llmtest"
	"github.com/agenttrace/agenttrace/internal/testenv"
)

// A setup is one SDK, plain or streamed.
type setup struct {
	sdk SDK
	Config
}

func (s setup) isClaude() bool { return strings.HasPrefix(s.Model, "claude") }
func (s setup) isGemini() bool { return strings.HasPrefix(s.Model, "gemini") }

func eachSetup(t *testing.T, f func(*testing.T, setup)) {
	for _, s := range []struct {
		name, model string
		sdk         SDK
	}{
		{"chat", "gpt-4o", OpenAIChat},
		{"responses", "gpt-4o", OpenAIResponses},
		{"anthropic", "claude-sonnet-4-5", Anthropic},
		{"gemini", "gemini-2.5-flash", Gemini},
	} {
		for mode, stream := range map[string]bool{"plain": false, "streamed": true} {
			t.Run(s.name+"/"+mode, func(t *testing.T) { f(t, setup{s.sdk, Config{Model: s.model, Key: "test", Stream: stream}}) })
		}
	}
}

// eachScripted runs f under synctest with each setup, whose client answers from the script.
func eachScripted(t *testing.T, script []llmtest.Turn, f func(context.Context, *testing.T, *agenttrace.Tracer, setup)) {
	eachSetup(t, func(t *testing.T, s setup) {
		synctest.Test(t, func(t *testing.T) {
			ctx, tr := assert.Record(t)
			s.Client = llmtest.Script(t, tr, script...).Client()
			f(ctx, t, tr, s)
		})
	})
}

func (s setup) wantAnswer(ctx context.Context, t testing.TB, question, want string) {
	t.Helper()
	if got, err := Answer(ctx, s.sdk, s.Config, question); got != want || err != nil {
		t.Errorf("got %q, %v; want %q", got, err, want)
	}
}

// statusOf returns the status in an SDK's own type of error, or 0.
func statusOf(err error) int {
	if e, ok := errors.AsType[*openai.Error](err); ok {
		return e.StatusCode
	}
	if e, ok := errors.AsType[*anthropic.Error](err); ok {
		return e.StatusCode
	}
	e, _ := errors.AsType[genai.APIError](err)
	return e.Code
}

func TestTextCallsAndUsage(t *testing.T) {
	const text = "Let me \"look\":\n<潮汐> 🌊"
	usage := agenttrace.Usage{Input: 100, Output: 20}
	turn := llmtest.Say(text).Call("search", `{"q":"high tides"}`).Call("search", `{"q":"潮汐"}`).Call("almanac", nil).Usage(usage)
	eachScripted(t, []llmtest.Turn{turn}, func(ctx context.Context, t *testing.T, tr *agenttrace.Tracer, s setup) {
		r, err := s.sdk(s.Config, "why?")(ctx, nil)
		if err != nil || r.text != text || r.usage != [2]int64{100, 20} {
			t.Errorf("got %+v, %v", r, err)
		}
		var calls []string
		ids := map[string]bool{}
		for _, c := range r.calls {
			calls, ids[c.id] = append(calls, c.tool+c.args), true
		}
		if want := []string{`search{"q":"high tides"}`, `search{"q":"潮汐"}`, `almanac{}`}; !slices.Equal(calls, want) || len(ids) != 3 && !s.isGemini() {
			t.Errorf("got %+v, want %s", r.calls, want)
		}
		if got := tr.Snapshot().Runs(agenttrace.Filter{}).Totals(); got.Runs != 1 || got.Usage != usage || got.Cost == 0 {
			t.Errorf("got %+v", got)
		}
	})
}

func TestParallelBranches(t *testing.T) {
	const n = 12
	var script []llmtest.Turn
	for i := range n {
		topic := fmt.Sprint("q", i)
		script = append(script, llmtest.Call("search", map[string]string{"q": topic}).When(topic), llmtest.Say("re "+topic).When("notes on "+topic))
	}
	eachScripted(t, script, func(ctx context.Context, t *testing.T, tr *agenttrace.Tracer, s setup) {
		var wg sync.WaitGroup
		for i := range n {
			wg.Go(func() { s.wantAnswer(ctx, t, fmt.Sprint("q", i), fmt.Sprint("re q", i)) })
		}
		wg.Wait()
		assert.Answered(t, tr)
	})
}

func TestRetryAfter(t *testing.T) {
	script := []llmtest.Turn{llmtest.Status(429).RetryAfter(7 * time.Second), llmtest.Status(503), llmtest.Say("ok")}
	eachScripted(t, script, func(ctx context.Context, t *testing.T, tr *agenttrace.Tracer, s setup) {
		start := time.Now()
		s.wantAnswer(ctx, t, "why?", "ok")
		if took := time.Since(start); took != 7*time.Second && !s.isGemini() { // genai goes by its own settings
			t.Errorf("the SDK waited %v", took)
		}
		if runs := tr.Snapshot().Runs(agenttrace.Filter{Kind: agenttrace.LLM}); len(runs) != 1 || runs[0].Attempts() != 3 {
			t.Errorf("got\n%s", tr.Snapshot())
		}
	})
}

func TestStatus(t *testing.T) {
	for status, attempts := range map[int]int{400: 1, 401: 1, 429: 3, 500: 3} {
		eachScripted(t, []llmtest.Turn{llmtest.Status(status).Times(attempts)}, func(ctx context.Context, t *testing.T, tr *agenttrace.Tracer, s setup) {
			if _, err := Answer(ctx, s.sdk, s.Config, "why?"); statusOf(err) != status {
				t.Errorf("got %v, want the SDK's error for %d", err, status)
			}
			assert.Count(t, tr, "llm:*[failed]", 1)
		})
	}
}

func TestCut(t *testing.T) {
	eachScripted(t, []llmtest.Turn{llmtest.Say("Tides follow the moon.").Cut().Forever()}, func(ctx context.Context, t *testing.T, tr *agenttrace.Tracer, s setup) {
		if got, err := Answer(ctx, s.sdk, s.Config, "why?"); !errors.Is(err, io.ErrUnexpectedEOF) {
			t.Errorf("got %q, %v", got, err)
		}
		calls := 1
		if s.isClaude() && !s.Stream { // this SDK retries a body that it could not read
			calls = 3
		}
		assert.Count(t, tr, "llm:*[failed]", calls)
	})
}

func TestMalformed(t *testing.T) {
	eachScripted(t, []llmtest.Turn{llmtest.Call("search", `{"q":"high tides"}`).Malformed()}, func(ctx context.Context, t *testing.T, _ *agenttrace.Tracer, s setup) {
		r, err := s.sdk(s.Config, "why?")(ctx, nil)
		var got []string
		for _, c := range r.calls {
			got = append(got, c.args)
		}
		want := []string{`{"q":"hig`}
		switch {
		case s.isGemini():
			want = nil
		case s.isClaude() && s.Stream: // the SDK's accumulator empties such input
			want = []string{`{}`}
		case s.isClaude():
			want = []string{`"{\"q\":\"hig"`}
		}
		if err != nil || !slices.Equal(got, want) {
			t.Errorf("got %q, %v; want %q", got, err, want)
		}
	})
}

func TestDelay(t *testing.T) {
	eachScripted(t, []llmtest.Turn{llmtest.Say("ok").Delay(time.Minute).Times(2)}, func(ctx context.Context, t *testing.T, tr *agenttrace.Tracer, s setup) {
		s.wantAnswer(ctx, t, "why?", "ok")
		if took := tr.Snapshot().Runs(agenttrace.Filter{Kind: agenttrace.LLM}).Latency(50); took != time.Minute {
			t.Errorf("the call took %v", took)
		}
		ctx, cancel := context.WithTimeout(ctx, time.Second)
		defer cancel()
		if _, err := Answer(ctx, s.sdk, s.Config, "why?"); !errors.Is(err, context.DeadlineExceeded) {
			t.Errorf("got %v", err)
		}
	})
}

// The SDK must not retry, or one missing turn would be reported three times.
func TestNoTurnLeft(t *testing.T) {
	eachSetup(t, func(t *testing.T, s setup) {
		ft, tr := testenv.Fake(t), agenttrace.New()
		s.Client = llmtest.Script(ft, tr, llmtest.Call("search", `{"q":"tides"}`)).Client()
		_, err := Answer(agenttrace.NewContext(t.Context(), tr), s.sdk, s.Config, "why?")
		ft.Finish()
		if got := ft.Failures(); statusOf(err) != 400 || strings.Count(got, "no turn for request") != 1 || !strings.Contains(got, "notes on tides") {
			t.Errorf("got %v and\n%s", err, got)
		}
	})
}
