package apitest

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"math"
	"regexp"
	"runtime"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	at "github.com/agenttrace/agenttrace"
)

func TestNoTracerAllocatesNothing(t *testing.T) {
	ctx := context.WithValue(t.Context(), t, 1)
	double := at.Wrap(at.Tool, "double", func(_ context.Context, s []string) ([]string, error) { return s, nil })
	input := []string{"a"}
	allocs := testing.AllocsPerRun(100, func() {
		var err error
		inner, span := at.Start(at.Parallel(ctx), at.Agent, "a")
		defer span.End(&err)
		span.SetInput("constant")
		span.SetUsage(at.Usage{Input: 1})
		span.SetModel("m")
		span.SetCost(1)
		span.SetServer("s")
		span.SetMeta("k", "v")
		span.Tag("a", "b")
		span.Chunk()
		_, err = double(inner, input)
		err = at.Do(inner, at.Tool, "t", func(context.Context) error { return err })
		if inner != ctx || span != nil || span.ID() != "" || at.SpanFromContext(inner) != nil {
			t.Error("an untraced context got a span")
		}
	})
	equal(t, "allocations", allocs, 0)
}

type panickyError struct{ text *string }

func (e *panickyError) Error() string { return *e.text }

func TestEveryWayOut(t *testing.T) {
	type secretive struct{ Password string }
	ways := []struct {
		name, want string
		leave      func() error
		panics     any
	}{
		{"return", "", func() error { return nil }, nil},
		{"error", "EOF", func() error { return io.EOF }, nil},
		{"empty error", "failed, with no message", func() error { return errors.New("") }, nil},
		{"typed nil", "an error of type *apitest.panickyError, whose Error method panicked", func() error { return (*panickyError)(nil) }, nil},
		{"panic", "panic: boom", func() error { panic("boom") }, "boom"},
		{"panic with a number", "panic: 7", func() error { panic(7) }, 7},
		{"panic with an error", "panic: EOF", func() error { panic(io.EOF) }, io.EOF},
		{"panic with a struct", "panic: a value of type apitest.secretive", func() error { panic(secretive{"x"}) }, secretive{"x"}},
		{"Goexit", "the goroutine exited (runtime.Goexit)", func() error { runtime.Goexit(); return nil }, nil},
	}
	for via, call := range map[string]func(context.Context, func() error){
		"Do": func(ctx context.Context, f func() error) {
			_ = at.Do(ctx, at.Tool, "t", func(context.Context) error { return f() })
		},
		"Wrap": func(ctx context.Context, f func() error) {
			_, _ = at.Wrap(at.Tool, "t", func(context.Context, int) (int, error) { return 0, f() })(ctx, 0)
		},
		"End": func(ctx context.Context, f func() error) {
			var err error
			_, span := at.Start(ctx, at.Tool, "t")
			defer span.End(&err)
			err = f()
		},
	} {
		for _, way := range ways {
			if via == "End" && way.name == "Goexit" {
				continue // a deferred call cannot tell it from a return
			}
			t.Run(via+"/"+way.name, func(t *testing.T) {
				ctx, tr := traced()
				recovered := make(chan any)
				go func() {
					defer func() { recovered <- recover() }()
					call(ctx, way.leave)
				}()
				if p := <-recovered; p != way.panics {
					t.Errorf("the caller recovered %v, want %v", p, way.panics)
				}
				got := ""
				if err := all(tr)[0].Err(); err != nil {
					got = err.Error()
				}
				equal(t, "error", got, way.want)
				wantProblems(t, tr)
			})
		}
	}
}

type selfWrapping struct{}

func (selfWrapping) Error() string   { return "again" }
func (e selfWrapping) Unwrap() error { return e }

func TestErrKeepsSentinels(t *testing.T) {
	ctx, tr := traced()
	_ = at.Do(ctx, at.Tool, "t", func(context.Context) error {
		return errors.Join(fmt.Errorf("read: %w", io.EOF), context.DeadlineExceeded, selfWrapping{})
	})
	err := all(tr)[0].Err()
	if !errors.Is(err, io.EOF) || !errors.Is(err, context.DeadlineExceeded) || errors.Is(err, context.Canceled) {
		t.Errorf("errors.Is sees the wrong sentinels in %q", err)
	}
}

func TestWrapPayloads(t *testing.T) {
	ctx, tr := traced()
	f := at.Wrap(at.Tool, "f", func(ctx context.Context, n int) (int, error) {
		switch n {
		case 2:
			return 0, io.EOF
		case 3:
			at.SpanFromContext(ctx).SetOutput("mine")
		}
		return -n, nil
	})
	var got []string
	for n := range 3 {
		_, _ = f(ctx, n+1)
		r := all(tr)[n]
		got = append(got, string(r.Input())+" "+string(r.Output()))
	}
	equal(t, "payloads", got, []string{"1 -1", "2 ", `3 "mine"`})
}

func TestChangesAfterEnd(t *testing.T) {
	ctx, tr := traced()
	_, span := at.Start(ctx, at.LLM, "m")
	span.End(nil)
	err := io.EOF
	span.End(&err)
	before := tr.Snapshot()
	span.SetUsage(at.Usage{Input: 1})

	wantProblems(t, before)
	wantProblems(t, tr, "changed after end: llm:m was changed after its end, and the change is lost")
	if _, ok := all(tr)[0].Usage(); ok || all(tr)[0].Err() != nil {
		t.Errorf("a late change took effect: %s", tr.Snapshot())
	}
}

func TestSnapshotNeverChanges(t *testing.T) {
	ctx, tr := traced()
	_, span := at.Start(ctx, at.Tool, "t")
	span.Tag("a", "a")
	span.SetMeta("k", "old")
	tr.RegisterMCP("s", "x")
	early := tr.Snapshot()
	if tr.Snapshot() != early {
		t.Error("an unchanged tracer made a second snapshot")
	}
	span.Tag("b")
	span.SetMeta("k", "new")
	span.SetServer("s")
	span.End(nil)
	tr.RegisterMCP("s", "y")

	r := all(early)[0]
	r.Tags()[0], r.Meta()["k"] = "overwritten", "overwritten"
	equal(t, "early", fmt.Sprint(r.Done(), r.Tags(), r.Meta(), len(early.Topology().Nodes), r), "false [a] map[k:old] 3 tool:t still open")
	r = all(tr)[0]
	equal(t, "late", fmt.Sprint(r.Done(), r.Tags(), r.Meta(), len(tr.Snapshot().Topology().Nodes), r), "true [a b] map[k:new] 4 tool:t on mcp:s")
}

func TestCallerReusesItsData(t *testing.T) {
	ctx, tr := traced()
	messages := []at.Message{{Role: "system", Content: "a"}, {Role: "user", Content: "b"}}
	input := map[string]any{"messages": messages}
	reply := at.Message{Role: "assistant", ToolCalls: []at.ToolCall{{Name: "f", Args: json.RawMessage(`{"n":1}`)}, {Name: "g", Args: json.RawMessage(`{"n`)}}}
	docs := []at.Document{{Content: "d", Meta: map[string]string{"k": "v"}}}

	_, agent := at.Start(ctx, at.Agent, "a")
	_, llm := at.Start(ctx, at.LLM, "m")
	agent.SetInput(input)
	agent.SetOutput(docs)
	llm.SetInput(messages)
	llm.SetOutput(reply)
	var wg sync.WaitGroup
	wg.Go(func() { all(tr)[1].Messages()[2].ToolCalls[0].Args[1] = 'x' })
	messages[0].Content = "changed"
	input["messages"], input["new"] = append(messages, at.Message{Role: "user"}), 1
	agent.End(nil)
	llm.End(nil)
	reply.ToolCalls[0].Args[5], docs[0].Meta["k"], docs[0].Content = '2', "changed", "changed"
	wg.Wait()

	runs, sent := all(tr), `[{"role":"system","content":"a"},{"role":"user","content":"b"}]`
	sameText(t, string(runs[0].Input()), `{"messages":`+sent+`}`)
	sameText(t, string(runs[0].Output()), `[{"page_content":"d","metadata":{"k":"v"}}]`)
	sameText(t, string(runs[1].Input()), sent)
	sameText(t, string(runs[1].Output()), `{"role":"assistant","content":"","tool_calls":[{"name":"f","args":{"n":1}},{"name":"g","args":"{\"n"}]}`)
	equal(t, "tool calls", len(runs[1].ToolCalls()), 2)
}

func TestPayloadsReadAsMessagesAndDocuments(t *testing.T) {
	for _, tc := range []struct {
		in, out  any
		messages []at.Message
		docs     []at.Document
	}{
		{"hi", "ho", []at.Message{{Role: "user", Content: "hi"}, {Role: "assistant", Content: "ho"}}, nil},
		{json.RawMessage(`"hi"`), &at.Message{Role: "assistant"}, []at.Message{{Role: "user", Content: "hi"}, {Role: "assistant"}}, nil},
		{[]map[string]string{{"role": "user", "content": "hi"}}, nil, []at.Message{{Role: "user", Content: "hi"}}, nil},
		{map[string]int{"n": 1}, []map[string]int{{"n": 1}}, nil, nil},
		{nil, json.RawMessage(`[{"id":7,"page_content":"p","metadata":{"page":3,"s":"x"}}]`), nil, []at.Document{{ID: "7", Content: "p", Meta: map[string]string{"page": "3", "s": "x"}}}},
	} {
		ctx, tr := traced()
		_, span := at.Start(ctx, at.LLM, "m")
		span.SetInput(tc.in)
		span.SetOutput(tc.out)
		equal(t, "messages", all(tr)[0].Messages(), tc.messages)
		equal(t, "documents", all(tr)[0].Documents(), tc.docs)
	}
}

type card struct {
	Number string
	panics bool
}

func (c card) MarshalJSON() ([]byte, error) {
	if c.panics {
		panic("card " + c.Number)
	}
	return nil, errors.New("card " + c.Number)
}

func TestPayloadThatCannotBeEncoded(t *testing.T) {
	cyclic := map[string]any{}
	cyclic["self"] = cyclic
	var self, deep any
	self = &self
	for range 10_001 {
		deep = []any{deep}
	}
	for want, input := range map[string]any{
		"apitest.card: encoding it panicked":                              card{"4000-1111", true},
		"apitest.card: encoding it failed":                                card{"4000-1111", false},
		"*interface {}: it holds a cycle, a NaN or an infinity":           self,
		"[1]interface {}: it holds a cycle, a NaN or an infinity":         [1]any{self},
		"[]interface {}: it nests deeper than the limit of 10000 levels":  deep,
		"[]chan int: JSON has no form for chan int":                       []chan int{nil},
		"map[string]interface {}: it holds a cycle, a NaN or an infinity": cyclic,
		"[]agenttrace.Document: it holds a cycle, a NaN or an infinity":   []at.Document{{Score: math.NaN()}},
	} {
		ctx, tr := traced()
		if _, err := at.Wrap(at.Tool, "pay", func(_ context.Context, v any) (any, error) { return v, nil })(ctx, input); err != nil {
			t.Error(err)
		}
		sameText(t, string(all(tr)[0].Input()), `"[unencodable `+want+`]"`)
		wantProblems(t, tr, "bad payload: tool:pay has an input that cannot be encoded: "+want, "bad payload: tool:pay has an output that cannot be encoded: "+want)
	}
}

func TestBadValues(t *testing.T) {
	ctx, tr := traced()
	for kind, set := range map[at.Kind]func(*at.Span){
		"tol":    func(*at.Span) {},
		at.MCP:   func(*at.Span) {},
		at.LLM:   func(s *at.Span) { s.SetUsage(at.Usage{Input: 5, Reasoning: -1}) },
		at.Tool:  func(s *at.Span) { s.SetCost(math.NaN()) },
		at.Agent: func(s *at.Span) { s.SetCost(-1) },
	} {
		_, span := at.Start(ctx, kind, "gpt-4o")
		set(span)
		span.End(nil)
	}
	for _, want := range []string{`unknown kind "tol"`, `kind "mcp" is for servers`, "the token count -1 is out", "the cost NaN is out", "the cost -1 is out"} {
		if got := fmt.Sprint(tr.Snapshot().Problems()); !strings.Contains(got, "was given a bad value: "+want) {
			t.Errorf("want %q in %s", want, got)
		}
	}
	equal(t, "totals", all(tr).Totals(), at.Totals{Runs: 5, LLMCalls: 1, Uncosted: 1})
}

func TestOneTracerManyGoroutines(t *testing.T) {
	ctx, tr := traced()
	var started, done sync.WaitGroup
	started.Add(50)
	for n := range 50 {
		done.Go(func() {
			_ = at.Do(ctx, at.Agent, fmt.Sprint("agent-", n), func(ctx context.Context) error {
				started.Done()
				started.Wait()
				return at.Do(ctx, at.Tool, fmt.Sprint("tool-", n), func(context.Context) error { return nil })
			})
		})
	}
	done.Wait()
	edges := tr.Snapshot().Topology().Edges
	equal(t, "edges", len(edges), 50)
	for _, e := range edges {
		equal(t, "edge", e, at.Edge{From: e.From, To: strings.ReplaceAll(e.From, "agent", "tool"), Calls: 1, Reached: 1})
	}
}

func TestContexts(t *testing.T) {
	type key struct{}
	deadline := time.Now().Add(time.Hour)
	base, cancel := context.WithDeadline(context.WithValue(t.Context(), key{}, "v"), deadline)
	tr, other := at.New(), at.New()
	ctx, root := at.Start(at.NewContext(base, tr), at.Agent, "root")
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	group := at.Parallel(at.NewContext(ctx, tr))
	ctx, _ = at.Start(at.Parallel(group), at.Tool, "first")
	at.Start(group, at.Tool, "second")
	at.Start(ctx, at.Tool, "inner")
	at.Start(at.NewContext(ctx, other), at.Tool, "elsewhere")
	at.Start(at.NewContext(ctx, nil), at.Tool, "untraced")

	var got []string
	for _, r := range append(all(tr), all(other)...) {
		parent, _ := r.Parent()
		got = append(got, fmt.Sprint(parent.Name(), ">", r.Name(), " ", r.Group()))
	}
	equal(t, "runs", got, []string{">root 0", "root>first 1", "root>second 1", "first>inner 0", ">elsewhere 0"})
	equal(t, "id", at.SpanFromContext(group).ID(), root.ID())
	if d, _ := ctx.Deadline(); ctx.Value(key{}) != "v" || !d.Equal(deadline) || ctx.Err() != nil {
		t.Error("a span's context hides its parent's")
	}
	cancel()
	<-ctx.Done()
	equal(t, "Err", errors.Is(ctx.Err(), context.Canceled), true)
}

func TestCallers(t *testing.T) {
	ctx, tr := traced(at.Callers())
	wrapped := at.Wrap(at.Tool, "w", func(context.Context, int) (int, error) { return 0, nil })
	_, _, line, _ := runtime.Caller(0)
	at.Start(ctx, at.Tool, "s")
	_ = at.Do(ctx, at.Tool, "d", func(context.Context) error { return nil })
	_, _ = wrapped(ctx, 0)
	tr.Emit(at.Event{Type: at.ToolStart, RunID: "e"})
	for i, r := range all(tr) {
		equal(t, r.Name(), r.Caller(), fmt.Sprint("span_test.go:", line+1+i))
	}
}

func TestStream(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx, tr := traced()
		_, span := at.Start(ctx, at.LLM, "m")
		if _, ok := all(tr)[0].Stream(); ok {
			t.Error("a run with no chunk has streaming figures")
		}
		time.Sleep(300 * time.Millisecond)
		for range 4 {
			span.Chunk()
			time.Sleep(500 * time.Millisecond)
		}
		span.SetUsage(at.Usage{Output: 100})
		span.End(nil)
		s, _ := all(tr)[0].Stream()
		equal(t, "stream", s, at.Stream{FirstChunk: 300 * time.Millisecond, Chunks: 4, TokensPerSecond: 50})
	})
}

func TestWait(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx, tr := traced()
		var spans []*at.Span
		for n := range 7 {
			_, span := at.Start(ctx, at.Tool, fmt.Sprint(n))
			spans = append(spans, span)
		}
		spans[0].End(nil)
		soon, cancel := context.WithTimeout(ctx, time.Second)
		defer cancel()
		err := tr.Wait(soon)
		sameText(t, fmt.Sprint(err), "agenttrace: still open: tool:1, tool:2, tool:3, tool:4, tool:5, and 1 more: context deadline exceeded")
		equal(t, "Is", errors.Is(err, context.DeadlineExceeded), true)

		begin := time.Now()
		for n, span := range spans {
			time.AfterFunc(time.Duration(n)*time.Minute, func() { span.End(nil) })
		}
		equal(t, "Wait", tr.Wait(ctx), nil)
		equal(t, "waited", time.Since(begin), 6*time.Minute)
	})
}

func TestOutputIsMaskedAndStaysText(t *testing.T) {
	key := "sk-" + strings.Repeat("a1B2", 10)
	ctx, tr := traced(at.Redact(regexp.MustCompile(`user-\d+`)))
	ctx, _ = at.Start(ctx, at.Agent, "\x1b[2Jfor user-1\n")
	for _, name := range []string{"user-2", "user-3", key} {
		_ = at.Do(ctx, at.Tool, name, func(context.Context) error { return errors.New("bad\r\u202ekey " + key) })
	}
	tr.Emit(at.Event{Type: "user-4", RunID: key})
	snap := tr.Snapshot()
	for _, out := range []string{snap.String(), snap.Topology().String(), snap.Topology().Mermaid(), fmt.Sprint(snap.Problems())} {
		if strings.Contains(out, "a1B2") || strings.Contains(out, "user-") || strings.ContainsAny(out, "\x1b\r\u202e") {
			t.Errorf("unsafe output: %q", out)
		}
	}
	equal(t, "calls of the masked node", snap.Topology().Nodes[1].Calls, 3)
	equal(t, "name in memory", all(tr)[1].Name(), "user-2")
	sameText(t, snap.Redact(`{"who":"user\u002d9"}`), `{"who":"[REDACTED]"}`)
}

func TestZeroValues(t *testing.T) {
	var tracer *at.Tracer
	tracer.Emit(at.Event{})
	tracer.RegisterMCP("s")
	equal(t, "Wait", tracer.Wait(t.Context()), nil)
	var r at.Run
	for _, tr := range []*at.Trace{tracer.Snapshot(), {}, r.Subtree()} {
		sameText(t, fmt.Sprint(tr.Len(), tr, tr.Topology(), tr.Problems(), all(tr), tr.Redact("x")), "0   [] []x")
	}
	_, costed := r.Cost()
	sameText(t, fmt.Sprint(r.ID(), r.Name(), r.Kind(), r.Model(), r.Caller(), r, r.Children(), r.Err(), r.Done(), costed), " [] <nil> false false")
}

func TestWaitLeavesNothingInItsBubble(t *testing.T) {
	ctx, tr := traced()
	_, span := at.Start(ctx, at.Agent, "suite")
	synctest.Test(t, func(t *testing.T) {
		soon, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		equal(t, "timed out", errors.Is(tr.Wait(soon), context.DeadlineExceeded), true)
	})
	span.End(nil)
	equal(t, "error", tr.Wait(t.Context()), nil)
}

func TestRedactKeepsJSONValid(t *testing.T) {
	tr := at.New(at.Redact(regexp.MustCompile(`^\d{4}$|x.*`))).Snapshot()
	for text, want := range map[string]string{
		`{"pin":1234}`: `{"pin":"[REDACTED]"}`, `{"a":"x","b":1}`: `{"a":"[REDACTED]","b":1}`, `{"a":x}`: `{"a":[REDACTED]`, "1234": "[REDACTED]", "": "",
	} {
		equal(t, text, tr.Redact(text), want)
	}
}
