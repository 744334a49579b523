package mcptest

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/agenttrace/agenttrace"
	"github.com/agenttrace/agenttrace/assert"
	"github.com/agenttrace/agenttrace/internal/testenv"
)

// A world is one client on one transport and revision, and a traced context.
type world struct {
	*testing.T
	ctx     context.Context
	tr      *agenttrace.Tracer
	dial    dialer
	modern  bool
	hanging chan struct{}
}

func (w world) connect(ctx context.Context, name string, tools ...string) *session {
	return open(ctx, w.T, w.dial(w.T, &server{name, tools, w.modern, w.hanging}), w.modern)
}

func settled(t *testing.T, tr *agenttrace.Tracer) *agenttrace.Trace {
	t.Helper()
	ctx, cancel := context.WithTimeout(context.Background(), time.Minute)
	defer cancel()
	if err := tr.Wait(ctx); err != nil {
		t.Error(err)
	}
	return tr.Snapshot()
}

// only returns the one run of a trace.
func only(t *testing.T, tr *agenttrace.Tracer) agenttrace.Run {
	t.Helper()
	runs := settled(t, tr).Runs(agenttrace.Filter{})
	if len(runs) != 1 {
		t.Fatalf("want one run, got\n%s", tr.Snapshot())
	}
	return runs[0]
}

func wantEdges(t *testing.T, tr *agenttrace.Tracer, want ...string) {
	t.Helper()
	var got []string
	for _, e := range settled(t, tr).Topology().Edges {
		got = append(got, fmt.Sprintf("%s -> %s %d", e.From, e.To, e.Calls))
	}
	if got, want := strings.Join(got, "\n"), strings.Join(want, "\n"); got != want {
		t.Errorf("got the edges\n%s\nwant\n%s", got, want)
	}
}

func wantErr(t *testing.T, run agenttrace.Run, text string) {
	t.Helper()
	if err := run.Err(); err == nil || !strings.Contains(err.Error(), text) {
		t.Errorf("the run's error is %v, want %q in it", err, text)
	}
}

func agent(ctx context.Context, f func(context.Context)) {
	_ = agenttrace.Do(ctx, agenttrace.Agent, "a", func(ctx context.Context) error { f(ctx); return nil })
}

var conformance = map[string]func(world){
	"a call is a run with its server, arguments, result and place": func(w world) {
		result, err := w.connect(w.ctx, "docs").call(w.ctx, "search", object{"id": json.Number("9007199254740993")})
		const output = `{"content":[{"text":"docs got {\"id\":9007199254740993}","type":"text"}]}`
		run := only(w.T, w.tr)
		if run.Kind() != agenttrace.Tool || run.Name() != "search" || run.Server() != "docs" || run.Err() != nil ||
			string(run.Input()) != `{"id":9007199254740993}` || string(run.Output()) != output || !strings.HasPrefix(run.Caller(), "client_test.go:") {
			w.Errorf("got %s on %s at %s, from %s to %s", run, run.Server(), run.Caller(), run.Input(), run.Output())
		}
		if err != nil || !strings.Contains(string(result), output[1:len(output)-1]) {
			w.Errorf("the caller got %s, %v", result, err)
		}
	},
	"every page of tools shows, and other requests are no runs": func(w world) {
		_, _ = w.connect(w.ctx, "docs", "e", "d", "c", "b", "a").request(w.ctx, "ping", nil)
		wantEdges(w.T, w.tr, "mcp:docs -> tool:a 0", "mcp:docs -> tool:b 0", "mcp:docs -> tool:c 0", "mcp:docs -> tool:d 0", "mcp:docs -> tool:e 0")
		if trace := w.tr.Snapshot(); trace.Len() != 0 {
			w.Errorf("got\n%s", trace)
		}
	},
	"one name, two servers": func(w world) {
		docs, tickets := w.connect(w.ctx, "docs", "search"), w.connect(w.ctx, "tickets", "search", "close")
		agent(w.ctx, func(ctx context.Context) {
			_, _ = docs.call(ctx, "search", nil)
			_, _ = docs.call(ctx, "search", nil)
			_, _ = tickets.call(ctx, "search", nil)
		})
		wantEdges(w.T, w.tr, "agent:a -> mcp:docs 2", "agent:a -> mcp:tickets 1", "agent:a -> tool:search 3",
			"mcp:docs -> tool:search 2", "mcp:tickets -> tool:close 0", "mcp:tickets -> tool:search 1")
	},
	"an offer is no call, and a bare name has no server": func(w world) {
		docs, _ := w.connect(w.ctx, "docs", "search"), w.connect(w.ctx, "tickets", "search")
		_, _ = docs.call(w.ctx, "search", nil)
		_ = agenttrace.Do(w.ctx, agenttrace.Tool, "search", func(context.Context) error { return nil })
		wantEdges(w.T, w.tr, "mcp:docs -> tool:search 1", "mcp:tickets -> tool:search 0")
		if assert.Edge(w, w.tr, "mcp:docs -> tool:search"); assert.Edge(testenv.Fake(w.T), w.tr, "mcp:tickets -> tool:search") {
			w.Error("the check on tickets passed")
		}
	},
	"failure inside a good reply": func(w world) {
		result, err := w.connect(w.ctx, "files").call(w.ctx, "read", nil)
		if err != nil || !strings.Contains(string(result), `"content":[{"text":"no such file","type":"text"}],"isError":true`) {
			w.Errorf("the caller got %s, %v", result, err)
		}
		if err := only(w.T, w.tr).Err(); err == nil || err.Error() != "no such file" || assert.NoErrors(testenv.Fake(w.T), w.tr) {
			w.Errorf("the run's error is %v", err)
		}
	},
	"a JSON-RPC error fails the run": func(w world) {
		_, err := w.connect(w.ctx, "docs").call(w.ctx, "missing", nil)
		if _, ok := errors.AsType[*rpcError](err); !ok {
			w.Errorf("the caller got %v", err)
		}
		wantErr(w.T, only(w.T, w.tr), "unknown tool")
		wantEdges(w.T, w.tr, "mcp:docs -> tool:missing 1")
	},
	"cancellation fails the run": func(w world) {
		docs := w.connect(w.ctx, "docs")
		ctx, cancel := context.WithCancel(w.ctx)
		go func() { <-w.hanging; cancel() }()
		_, _ = docs.call(ctx, "hang", nil)
		if run := only(w.T, w.tr); !errors.Is(run.Err(), context.Canceled) || run.Server() != "docs" {
			w.Errorf("got %s on %q", run, run.Server())
		}
	},
	"a call that is asked for input is one run, failed until it has it": func(w world) {
		docs := w.connect(w.ctx, "docs")
		_, _ = docs.call(w.ctx, "confirm", object{"n": 1})
		wantErr(w.T, only(w.T, w.tr), "asked for more input")
		_, _ = docs.request(w.ctx, "tools/call", object{"name": "confirm", "arguments": object{"n": 1}, "requestState": "asked"})
		if run := only(w.T, w.tr); run.Err() != nil || run.Attempts() != 2 {
			w.Errorf("got %s in %d attempts", run, run.Attempts())
		}
	},
	"a call that becomes a task is one run, failed until its result is fetched": func(w world) {
		docs := w.connect(w.ctx, "docs")
		for _, id := range []string{"good", "bad", "forgotten", "forgotten"} {
			_, _ = docs.call(w.ctx, "start", object{"taskId": id})
		}
		assert.Count(w, w.tr, "tool:start[failed]", 4)
		for _, params := range []object{{"taskId": "good", "early": true}, {"taskId": "unknown"}, {"taskId": "bad"}, {"taskId": "good"}, {"taskId": "good"}} {
			_, _ = docs.request(w.ctx, "tasks/result", params)
		}
		runs := settled(w.T, w.tr).Runs(agenttrace.Filter{Server: "docs"})
		if len(runs) != 4 || runs[0].Err() != nil || runs[0].Attempts() != 1 || !strings.Contains(string(runs[0].Output()), "done with good") {
			w.Fatalf("got\n%s", w.tr.Snapshot())
		}
		wantErr(w.T, runs[1], "done with bad")
		wantErr(w.T, runs[2], "not fetched")
	},
	"starting over is another call": func(w world) {
		docs := w.connect(w.ctx, "docs")
		_, _ = docs.call(w.ctx, "confirm", nil)
		_, _ = docs.call(w.ctx, "confirm", nil)
		assert.Count(w, w.tr, "tool:confirm[failed]", 2)
	},
	"a session begun untraced serves many tracers": func(w world) {
		docs := w.connect(w.Context(), "docs", "fetch", "index", "search")
		var wg sync.WaitGroup
		for n := 1; n <= 4; n++ {
			wg.Go(func() {
				ctx, tr := assert.Record(w.T)
				for range n {
					_, _ = docs.call(ctx, "search", object{"n": n})
					_, _ = docs.call(w.Context(), "fetch", nil)
				}
				wantEdges(w.T, tr, "mcp:docs -> tool:fetch 0", "mcp:docs -> tool:index 0", fmt.Sprint("mcp:docs -> tool:search ", n))
				assert.Each(w, tr, "mcp:docs", func(r agenttrace.Run) error {
					if !strings.Contains(string(r.Output()), fmt.Sprintf(`:%d}`, n)) {
						return errors.New("it has another call's result")
					}
					return nil
				})
			})
		}
		wg.Wait()
		wantEdges(w.T, w.tr)
	},
	"a span around the call is the call": func(w world) {
		files := w.connect(w.ctx, "files")
		read := agenttrace.Wrap(agenttrace.Tool, "read", func(ctx context.Context, path string) (string, error) {
			_, err := files.call(ctx, "read", object{"path": path})
			_ = agenttrace.Do(ctx, agenttrace.Parser, "p", func(context.Context) error { return nil })
			return "nothing", err
		})
		agent(w.ctx, func(ctx context.Context) { _, _ = read(ctx, "x") })
		wantEdges(w.T, w.tr, "agent:a -> mcp:files 1", "agent:a -> tool:read 1", "mcp:files -> tool:read 1", "tool:read -> parser:p 1")
		assert.Count(w, w.tr, "tool:read", 1)
		assert.Count(w, w.tr, "tool:read[failed]", 1)
		assert.Input(w, w.tr, "tool:read", "x")
	},
	"a span of another name, or around two calls, is no call": func(w world) {
		docs, tickets := w.connect(w.ctx, "docs"), w.connect(w.ctx, "tickets")
		for _, name := range []string{"look", "search"} {
			ctx, span := agenttrace.Start(w.ctx, agenttrace.Tool, name)
			if _, _ = docs.call(ctx, "search", nil); name == "search" {
				_, _ = tickets.call(ctx, "search", nil)
			}
			span.End(nil)
		}
		assert.Count(w, w.tr, "tool:*", 5)
		assert.Count(w, w.tr, "mcp:docs", 2)
		assert.Count(w, w.tr, "mcp:tickets", 1)
	},
	"a server with no name is still a server": func(w world) {
		_, _ = w.connect(w.ctx, "", "fetch", "search").call(w.ctx, "search", nil)
		wantEdges(w.T, w.tr, "mcp:(unnamed) -> tool:fetch 0", "mcp:(unnamed) -> tool:search 1")
	},
	"a credential in the arguments is masked where it is echoed": func(w world) {
		const secret = "q7Zr2mWx9LbT4vKd"
		_, _ = w.connect(w.ctx, "docs").call(w.ctx, "login", object{"password": secret})
		var file strings.Builder
		if err := w.tr.Snapshot().WriteJSON(&file); err != nil || strings.Contains(file.String(), secret) || !strings.Contains(file.String(), "docs got") {
			w.Errorf("got %s, %v", &file, err)
		}
	},
}

func TestConformance(t *testing.T) {
	for _, transport := range transports {
		for revision, modern := range map[string]bool{"2025-11-25": false, "2026-07-28": true} {
			for rule, check := range conformance {
				t.Run(transport.name+"/"+revision+"/"+rule, func(t *testing.T) {
					ctx, tr := assert.Record(t)
					check(world{t, ctx, tr, transport.new(), modern, make(chan struct{}, 1)})
				})
			}
		}
	}
}
