package mcp_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/agenttrace/agenttrace"
	"github.com/agenttrace/agenttrace/assert"
	"github.com/agenttrace/agenttrace/internal/testenv"
)

// A world is a client and a traced context.
type world struct {
	*testing.T
	setup
	dial dialer
	ctx  context.Context
	tr   *agenttrace.Tracer
}

// connect opens a session and lists its tools.
func (w world) connect(ctx context.Context, name string, tools ...string) session {
	s := w.dial(ctx, w.T, &server{name: name, tools: tools})
	if listed := s.list(ctx); s.revision() != w.revision || len(listed) != len(tools) {
		w.Fatalf("the session has revision %s and the tools %q", s.revision(), listed)
	}
	return s
}

// only returns the one run of the trace.
func (w world) only() agenttrace.Run {
	w.Helper()
	if !assert.Count(w, w.tr, "*", 1) {
		w.FailNow()
	}
	return w.tr.Snapshot().Runs(agenttrace.Filter{})[0]
}

func wantEdges(t *testing.T, tr *agenttrace.Tracer, want ...string) {
	t.Helper()
	var got []string
	for _, e := range tr.Snapshot().Topology().Edges {
		got = append(got, fmt.Sprintf("%s -> %s %d", e.From, e.To, e.Calls))
	}
	if slices.Sort(want); !slices.Equal(slices.Sorted(slices.Values(got)), want) {
		t.Errorf("got the edges\n%s\nwant\n%s", strings.Join(got, "\n"), strings.Join(want, "\n"))
	}
}

const (
	cancellation = "cancellation fails the run"
	asking       = "a call that asks the user is one run"
)

// possible reports whether the SDKs can play the scenario at all.
func possible(rule string, client sdk, c setup) bool {
	switch {
	case rule == cancellation:
		return client != mcpGo{} || c.link != inMemory // there the tool runs on the caller's goroutine
	case rule == asking && c.revision == legacy: // the server sends a request, which HTTP carries only in some set-ups
		return c.link == inMemory || c.link == overEvents && c.peer == goSDK{}
	}
	return true
}

var scenarios = map[string]func(world){
	"a call is one run": func(w world) {
		got, err := w.connect(w.ctx, "docs", "search").call(w.ctx, "search", object{"id": 1<<53 + 1})
		if err != nil || got != (result{text: "search on docs"}) {
			w.Errorf("the caller got %v, %v", got, err)
		}
		run := w.only()
		if run.Name() != "search" || run.Server() != "docs" || run.Err() != nil || !strings.Contains(run.Caller(), "_test.go:") ||
			string(run.Input()) != `{"id":9007199254740993}` || string(run.Output()) != `{"content":[{"type":"text","text":"search on docs"}]}` {
			w.Errorf("got %s at %q, from %s to %s", run, run.Caller(), run.Input(), run.Output())
		}
	},
	"every page of tools shows": func(w world) {
		w.connect(w.ctx, "docs", "a", "b", "c", "d", "e")
		wantEdges(w.T, w.tr, "mcp:docs -> tool:a 0", "mcp:docs -> tool:b 0", "mcp:docs -> tool:c 0", "mcp:docs -> tool:d 0", "mcp:docs -> tool:e 0")
	},
	"one name, two servers": func(w world) {
		docs, tickets := w.connect(w.ctx, "docs", "search"), w.connect(w.ctx, "tickets", "search", "close")
		ctx, span := agenttrace.Start(w.ctx, agenttrace.Agent, "a")
		must(docs.call(ctx, "search", nil))
		must(docs.call(ctx, "search", nil))
		if assert.Edge(testenv.Fake(w.T), w.tr.Snapshot(), "mcp:tickets -> tool:search") {
			w.Error("the check on tickets passed before it was called")
		}
		must(tickets.call(ctx, "search", nil))
		_ = agenttrace.Do(ctx, agenttrace.Tool, "search", func(context.Context) error { return nil }) // a local tool
		span.End(nil)
		assert.Edge(w, w.tr, "mcp:tickets -> tool:search")
		wantEdges(w.T, w.tr, "agent:a -> mcp:docs 2", "agent:a -> mcp:tickets 1", "agent:a -> tool:search 4",
			"mcp:docs -> tool:search 2", "mcp:tickets -> tool:close 0", "mcp:tickets -> tool:search 1")
	},
	"failure inside a good reply": func(w world) {
		got, err := w.connect(w.ctx, "files", "read").call(w.ctx, "read", nil)
		if err != nil || got != (result{"no such file", true}) {
			w.Errorf("the caller got %v, %v", got, err)
		}
		if err := w.only().Err(); err == nil || err.Error() != "no such file" || assert.NoErrors(testenv.Fake(w.T), w.tr) {
			w.Errorf("the run's error is %v", err)
		}
	},
	"an unknown tool fails with the server's words": func(w world) {
		_, err := w.connect(w.ctx, "docs", "search").call(w.ctx, "serach", nil)
		if run := w.only(); err == nil || run.Server() != "docs" || !strings.Contains(fmt.Sprint(run.Err()), "serach") {
			w.Errorf("the caller got %v, and the run is %s", err, run)
		}
	},
	cancellation: func(w world) {
		ctx, cancel := context.WithCancel(w.ctx)
		defer cancel()
		docs := w.dial(w.ctx, w.T, &server{name: "docs", tools: []string{"hang"}, hang: func() { cancel(); <-w.Context().Done() }})
		_, err := docs.call(ctx, "hang", nil)
		if run := w.only(); err == nil || !errors.Is(run.Err(), context.Canceled) || run.Server() != "docs" {
			w.Errorf("the caller got %v, and the run is %s", err, run)
		}
	},
	asking: func(w world) {
		got, err := w.connect(w.ctx, "docs", "confirm").call(w.ctx, "confirm", object{"n": 1})
		if run := w.only(); err != nil || got.text != "confirm on docs" || run.Err() != nil || !strings.Contains(string(run.Output()), got.text) {
			w.Errorf("the caller got %v, %v, and the run is %s", got, err, run)
		}
	},
	"a span around the call is the call": func(w world) {
		docs := w.connect(w.ctx, "docs", "search")
		_ = agenttrace.Do(w.ctx, agenttrace.Tool, "search", func(ctx context.Context) error {
			_, err := docs.call(ctx, "search", nil)
			return err
		})
		if run := w.only(); run.Server() != "docs" || run.Err() != nil {
			w.Errorf("got %s", run)
		}
	},
	"a shared session keeps tracers apart": func(w world) {
		docs := w.connect(w.ctx, "docs", "fetch", "index", "search")
		var wg sync.WaitGroup
		for n := 1; n <= 4; n++ {
			wg.Go(func() {
				ctx, tr := assert.Record(w.T)
				for range n {
					must(docs.call(ctx, "search", object{"n": n}))
					must(docs.call(w.Context(), "fetch", nil))
				}
				assert.Input(w, tr, "mcp:docs", map[string]int{"n": n})
				assert.NoErrors(w, tr)
				wantEdges(w.T, tr, "mcp:docs -> tool:fetch 0", "mcp:docs -> tool:index 0", fmt.Sprint("mcp:docs -> tool:search ", n))
			})
		}
		wg.Wait()
		wantEdges(w.T, w.tr, "mcp:docs -> tool:fetch 0", "mcp:docs -> tool:index 0", "mcp:docs -> tool:search 0")
	},
	"a session begun untraced is still known": func(w world) {
		must(w.connect(w.Context(), "docs", "fetch", "search").call(w.ctx, "search", nil))
		wantEdges(w.T, w.tr, "mcp:docs -> tool:fetch 0", "mcp:docs -> tool:search 1")
	},
}

// setups returns, by name, each way that a client of the SDK can be connected and traced.
func setups(client sdk) map[string]setup {
	all := map[string]setup{}
	for _, revision := range []string{legacy, modern} {
		all["memory/"+revision] = setup{client, inMemory, revision, true, false}
		for name, peer := range sdks {
			for _, link := range []link{overEvents, overJSON, overSSE} {
				if link == overSSE && revision == modern || link == overJSON && peer == (mcpGo{}) {
					continue // there is no such thing
				}
				prefix := fmt.Sprintf("%s to %s/%s/", link, name, revision)
				all[prefix+"hook"] = setup{peer, link, revision, true, false}
				all[prefix+"Transport"] = setup{peer, link, revision, false, true}
				all[prefix+"both"] = setup{peer, link, revision, true, true}
			}
		}
	}
	return all
}

func TestSDKs(t *testing.T) {
	for sdkName, client := range sdks {
		for setupName, c := range setups(client) {
			for rule, check := range scenarios {
				if !possible(rule, client, c) {
					continue
				}
				t.Run(sdkName+"/"+setupName+"/"+rule, func(t *testing.T) {
					ctx, tr := assert.Record(t)
					ctx, cancel := context.WithTimeout(ctx, time.Minute)
					t.Cleanup(cancel)
					check(world{t, c, client.dialer(c), ctx, tr})
				})
			}
		}
	}
}
