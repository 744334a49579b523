package assert_test

import (
	"context"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/agenttrace/agenttrace"
	"github.com/agenttrace/agenttrace/assert"
	"github.com/agenttrace/agenttrace/assert/llmtest"
	"github.com/agenttrace/agenttrace/internal/testenv"
)

func TestRecordFailsOnProblemsNotAllowed(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ft := testenv.Fake(t)
		ctx, tr := assert.Record(&placedT{FakeT: ft})
		_, other := assert.Record(ft)
		assert.Allow(ft, other, agenttrace.ProblemUnfinished)
		assert.Allow(ft, tr, agenttrace.ProblemBadEvent)
		tr.Emit(agenttrace.Event{})
		agenttrace.Start(ctx, agenttrace.Agent, "answer")
		_, span := agenttrace.Start(ctx, agenttrace.Tool, "t")
		span.End(nil)
		span.Tag("late")
		agenttrace.Start(ctx, agenttrace.Tool, "u")
		ft.Finish()
		ft.Want(`
the trace has 3 problems
unfinished: agent:answer (record_test.go:N) never ended
changed after end: tool:t (record_test.go:N) was changed after its end, and the change is lost
unfinished: tool:u (record_test.go:N) never ended
if that is intended, call assert.Allow(t, tr, agenttrace.ProblemUnfinished, agenttrace.ProblemChangedAfterEnd)`)
	})
}

func TestFailureGivesTheCallSite(t *testing.T) {
	ft := testenv.Fake(t)
	ctx, tr := assert.Record(ft)
	_, span := agenttrace.Start(ctx, agenttrace.Tool, "refund")
	span.End(nil)
	assert.Never(ft, tr, "refund")
	ft.Want(`
never refund does not hold: got 1 run
tool:refund (record_test.go:N)
  tool:refund <- run 1 of 1`)
}

func TestRecordWaitsForWorkThatTheTestsEndCancels(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx, _ := assert.Record(t)
		ctx, span := agenttrace.Start(ctx, agenttrace.Agent, "background")
		context.AfterFunc(ctx, func() {
			time.Sleep(time.Millisecond)
			span.End(nil)
		})
	})
}

func TestLostContextHasARemedy(t *testing.T) {
	ft := testenv.Fake(t)
	_, tr := assert.Record(ft)
	client := llmtest.Script(t, tr, llmtest.Say("Hello.")).Client()
	resp, err := client.Post("https://models.test/v1/chat/completions", "application/json", strings.NewReader(`{"model":"m","messages":[]}`))
	if err != nil {
		t.Fatal(err)
	}
	resp.Body.Close()
	ft.Finish()
	ft.Want(`
the trace has 1 problem
lost context: llm:m (record_test.go:N) was called without the traced context, so its parent is unknown
pass the context down, and to an httptest server as its Config.BaseContext; if that is intended, call assert.Allow(t, tr, agenttrace.ProblemLostContext)`)
}

func TestChecksWaitOncePerRun(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		tr := agenttrace.New()
		ctx := agenttrace.NewContext(t.Context(), tr)
		waits := func(want time.Duration, holds bool) {
			t.Helper()
			begin := time.Now()
			if got := assert.NoErrors(testenv.Fake(t), tr); got != holds || time.Since(begin) != want {
				t.Errorf("got %v after %v, want %v after %v", got, time.Since(begin), holds, want)
			}
		}
		_, span := agenttrace.Start(ctx, agenttrace.Tool, "slow")
		time.AfterFunc(300*time.Millisecond, func() { span.End(nil) })
		waits(300*time.Millisecond, true)
		waits(0, true)
		for range 100 {
			agenttrace.Start(ctx, agenttrace.Tool, "stuck")
		}
		waits(time.Second, false)
		waits(0, false)
		agenttrace.Start(ctx, agenttrace.Tool, "stuck too")
		waits(time.Second, false)
		tr.Emit(agenttrace.Event{}) // a problem, but no open run
		waits(0, false)
	})
}

func TestAgentBehindAServer(t *testing.T) {
	ctx, tr := assert.Record(t)
	server := httptest.NewTestServer(t, http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		_, span := agenttrace.Start(r.Context(), agenttrace.Agent, "handler")
		span.End(nil)
	}))
	server.Config.BaseContext = func(net.Listener) context.Context { return ctx }
	resp, err := server.Client().Get("http://example.com/")
	if err != nil {
		t.Fatal(err)
	}
	resp.Body.Close()
	assert.Count(t, tr, "root:handler", 1)
}
