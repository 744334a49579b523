package agents

import (
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"testing/synctest"

	"github.com/agenttrace/agenttrace"
	"github.com/agenttrace/agenttrace/assert"
	"github.com/agenttrace/agenttrace/assert/llmtest"
	"github.com/agenttrace/agenttrace/internal/testenv"
)

// provider serves a script on loopback.
func provider(t *testing.T, script ...llmtest.Turn) *httptest.Server {
	server := httptest.NewTLSServer(&httputil.ReverseProxy{
		Rewrite:   func(r *httputil.ProxyRequest) { r.SetURL(&url.URL{Scheme: "http", Host: "script.invalid"}) },
		Transport: llmtest.Script(t, nil, script...).Client().Transport,
	})
	t.Cleanup(server.Close)
	return server
}

func TestRecordThenReplay(t *testing.T) {
	const key = "FAKEKEY0123456789" // of no known shape
	eachSetup(t, func(t *testing.T, s setup) {
		path := filepath.Join(t.TempDir(), "tides.jsonl")
		play := func(t *testing.T, s setup, masked string, opts ...llmtest.ReplayOption) agenttrace.Totals {
			ctx, tr := assert.Record(t)
			s.Client = llmtest.Replay(t, tr, path, opts...).Client()
			var wg sync.WaitGroup
			wg.Go(func() { s.wantAnswer(ctx, t, "tides?", "The moon.") })
			wg.Go(func() { s.wantAnswer(ctx, t, "key?", "It is "+masked+", I think.") })
			wg.Wait()
			assert.Count(t, tr, "llm:*[ok]", 3)
			assert.Costed(t, tr)
			return tr.Snapshot().Runs(agenttrace.Filter{}).Totals()
		}

		var live agenttrace.Totals
		t.Run("record", func(t *testing.T) {
			t.Setenv("AGENTTRACE_RECORD", "1")
			server := provider(t,
				llmtest.Status(429).When("tides"),
				llmtest.Call("search", `{"q":"tides"}`).Call("almanac", `{"q":"moon"}`).When("tides"),
				llmtest.Say("The moon.").When("notes on moon"),
				llmtest.Say("It is "+key+", I think.").When("key"),
			)
			s := s
			s.Key, s.BaseURL = key, server.URL
			live = play(t, s, key, llmtest.Via(server.Client().Transport))
		})
		file, err := os.ReadFile(path)
		if text := string(file); err != nil || strings.Count(text, `{"request":`) != 4 || strings.Contains(text, "FAKEKEY") || strings.Contains(text, `{"abandoned":`) {
			t.Fatalf("got %v and\n%s", err, text)
		}

		// The server is gone, and the SDK has its usual address and no real key.
		t.Setenv("AGENTTRACE_RECORD", "")
		synctest.Test(t, func(t *testing.T) {
			if got := play(t, s, "[REDACTED]"); got != live {
				t.Errorf("replayed %+v, recorded %+v", got, live)
			}
		})

		ft := testenv.Fake(t)
		s.Client = llmtest.Replay(ft, nil, path).Client()
		_, err = Answer(t.Context(), s.sdk, s.Config, "waves?")
		ft.Finish()
		if got := ft.Failures(); statusOf(err) != 400 || strings.Count(got, "\n  + ") != 1 || !strings.Contains(got, `: "waves?"`) {
			t.Errorf("a miss gave %v and\n%s", err, got)
		}
	})
}
