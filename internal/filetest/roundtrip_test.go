package filetest

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/agenttrace/agenttrace"
	"github.com/agenttrace/agenttrace/assert"
)

// A program makes random use of every way to record, and of every way to do it wrongly.
type program struct {
	*rand.Rand
	tracer *agenttrace.Tracer
	ids    []string // of spans and events so far
	budget int
	whole  bool // leave no run open and drop none
}

func pick[T any](p *program, choices ...T) T { return choices[p.IntN(len(choices))] }

func (p *program) oneIn(n int) bool { return p.IntN(n) == 0 }

func (p *program) kind() agenttrace.Kind {
	if p.oneIn(60) {
		return "odd"
	}
	return pick(p, agenttrace.Auto, agenttrace.Auto, agenttrace.Agent, agenttrace.Agent, agenttrace.Chain, agenttrace.Tool, agenttrace.Tool,
		agenttrace.LLM, agenttrace.LLM, agenttrace.LLM, agenttrace.Retriever, agenttrace.Prompt, agenttrace.Parser, agenttrace.Embedding)
}

func (p *program) text() string {
	return pick(p, "plan", "search", "write", "gpt-4o", "own-model", "free-model", "RunnableLambda", "", `say "hi"\`, "a\nb\x00\b", "潮汐 🌊\u2028", "<b>&", "null")
}

func (p *program) payload() any {
	call := agenttrace.ToolCall{ID: "c1", Name: p.text(), Args: json.RawMessage(pick(p, `{"q":1}`, `{broken`, ``))}
	return pick[any](p, nil, p.text(), "", (*int)(nil), uint64(1<<64-1), 0.1, true, []any{}, make(chan int),
		map[string]any{"q": p.text(), "deep": []any{map[string]any{"n": nil}}},
		agenttrace.Message{Role: "assistant", ToolCalls: []agenttrace.ToolCall{call}, FinishReason: "tool_calls"},
		[]agenttrace.Message{{Role: "user", Content: p.text()}, {Role: "tool", ToolCallID: "c1"}},
		[]agenttrace.Message{{Content: "no role"}}, []agenttrace.Message(nil),
		[]agenttrace.Document{{ID: "d", Content: p.text(), Score: 0.25, Meta: map[string]string{"k": p.text()}}}, []agenttrace.Document{})
}

func (p *program) usage() agenttrace.Usage {
	return pick(p, agenttrace.Usage{}, agenttrace.Usage{Input: 100, Output: 20}, agenttrace.Usage{Input: 100, Output: 20},
		agenttrace.Usage{Input: 900 + p.IntN(99), Output: 70, CacheRead: 300, CacheWrite: 11, Reasoning: 7}, agenttrace.Usage{Input: -1})
}

func (p *program) span(ctx context.Context, depth int) {
	p.budget--
	ctx, span := agenttrace.Start(ctx, p.kind(), p.text())
	p.ids = append(p.ids, span.ID())
	for _, set := range []func(){
		func() { span.SetInput(p.payload()) },
		func() { span.SetOutput(p.payload()) },
		func() { span.SetUsage(p.usage()) },
		func() { span.SetUsage(p.usage()) },
		func() { span.SetModel(p.text()) },
		func() { span.SetCost(pick(p, 0, p.Float64(), 1e-9)) },
		func() { span.SetServer(pick(p, "docs", "tickets")) },
		func() { span.SetMeta(p.text(), p.text()) },
		func() { span.Tag(p.text(), p.text()) },
		func() { time.Sleep(time.Duration(p.IntN(3)) * 1234567) },
		span.Chunk,
		func() { ctx = agenttrace.Parallel(ctx) },
		p.event,
	} {
		if p.oneIn(4) {
			set()
		}
	}
	for n := p.IntN(4); n > 0 && depth < 5 && p.budget > 0; n-- {
		p.span(ctx, depth+1)
	}
	if p.oneIn(25) && !p.whole {
		return
	}
	err := pick(p, nil, nil, nil, errors.New(p.text()))
	if span.End(&err); p.oneIn(25) {
		span.Tag("late")
	}
}

func (p *program) event() {
	id := func() string { return fmt.Sprint("event-", p.IntN(8)) }
	e := agenttrace.Event{
		Type: pick(p, agenttrace.ChainStart, agenttrace.ChainEnd, agenttrace.ChainError, agenttrace.ToolStart, agenttrace.ToolEnd,
			agenttrace.ChatModelStart, agenttrace.LLMStart, agenttrace.LLMEnd, agenttrace.LLMError, agenttrace.RetrieverStart,
			agenttrace.AgentAction, agenttrace.AgentAction, agenttrace.AgentFinish, "unknown"),
		RunID: id(), ParentID: pick(p, "", id(), id(), "never-seen", pick(p, p.ids...)),
		Name: p.text(), Input: p.payload(), Output: p.payload(),
		Time: pick(p, time.Time{}, time.Time{}, time.Now().Add(-time.Hour), time.Unix(0, 0), time.Unix(-5, 0)),
	}
	if p.oneIn(3) {
		e.Usage = new(p.usage())
	}
	p.tracer.Emit(e)
}

// randomTrace records under a fake clock, where most times tie. An even seed gives a whole trace.
func randomTrace(t *testing.T, seed uint64) (tr *agenttrace.Trace) {
	synctest.Test(t, func(*testing.T) {
		p := &program{Rand: rand.New(rand.NewPCG(seed, 5)), budget: 30, whole: seed%2 == 0}
		p.tracer = agenttrace.New(
			pick(p, nil, agenttrace.Callers()),
			agenttrace.MaxRuns(pick(p, 0, 12*int(seed%2))),
			pick(p, nil, agenttrace.WithPrice("gpt-4o", agenttrace.Price{Input: -1})), // unknown, though the built-in table has it
			agenttrace.WithPrice("own-model", agenttrace.Price{Input: 1.7, Output: 3.3}),
			agenttrace.WithPrice("free-model", agenttrace.Price{}),
		)
		for range p.IntN(3) {
			p.tracer.RegisterMCP(pick(p, "docs", "idle"), []string{"search", p.text()}[:p.IntN(3)]...)
		}
		for range p.IntN(5) {
			p.span(agenttrace.NewContext(context.Background(), p.tracer), 0)
		}
		for _, r := range all(p.tracer.Snapshot()) {
			if p.whole && !r.Done() {
				p.tracer.Emit(agenttrace.Event{Type: agenttrace.ChainEnd, RunID: r.ID()})
			}
		}
		tr = p.tracer.Snapshot()
	})
	return tr
}

const seeds = 400

func TestAnyTraceSurvivesOurFormat(t *testing.T) {
	seen := map[agenttrace.ProblemKind]bool{}
	for seed := range uint64(seeds) {
		tr := randomTrace(t, seed)
		file := written(t, tr.WriteJSON)
		back := read(t, file)
		same(t, "trace", describe(back, exactly), describe(tr, exactly))
		same(t, "tree", back.String(), tr.String())
		same(t, "file written again", string(written(t, back.WriteJSON)), string(file))
		if t.Failed() {
			t.Fatalf("seed %d", seed)
		}
		for _, kind := range problemKinds(tr) {
			seen[kind] = true
		}
	}
	// A lost context needs a model call over HTTP.
	if len(seen) < 9 {
		t.Errorf("the random traces had only these kinds of problem: %v", seen)
	}
}

func TestAnyTraceKeepsItsGoldenText(t *testing.T) {
	t.Chdir(t.TempDir())
	compared := 0
	for seed := uint64(0); seed < seeds; seed += 2 {
		tr := randomTrace(t, seed)
		if len(all(tr)) == 0 {
			continue
		}
		options := []assert.GoldenOption{assert.Named(fmt.Sprint("seed-", seed))}
		if seed%4 == 0 {
			options = append(options, assert.WithUsage(), assert.WithPayloads(), assert.Ordered())
		}
		t.Setenv("AGENTTRACE_UPDATE", "1")
		assert.Golden(quiet{t}, tr, options...)
		t.Setenv("AGENTTRACE_UPDATE", "")
		if compared++; !assert.Golden(t, read(t, written(t, tr.WriteJSON)), options...) {
			t.Fatalf("seed %d", seed)
		}
	}
	if compared < seeds/4 {
		t.Errorf("only %d traces were compared", compared)
	}
}

type quiet struct{ testing.TB }

func (quiet) Logf(string, ...any) {}

// provider answers every second request, in OpenAI's shape.
type provider struct{ requests int }

func (p *provider) RoundTrip(*http.Request) (*http.Response, error) {
	status, body := http.StatusTooManyRequests, `{"error":{"message":"slow down"}}`
	if p.requests++; p.requests%2 == 0 {
		status, body = http.StatusOK, `{"service_tier":"priority","usage":{"prompt_tokens":9,"completion_tokens":2},
			"choices":[{"finish_reason":"tool_calls","message":{"tool_calls":[{"id":"c1","function":{"name":"search","arguments":"{}"}}]}}]}`
	}
	return &http.Response{StatusCode: status, Body: io.NopCloser(strings.NewReader(body))}, nil
}

func TestRecordedTrafficSurvivesOurFormat(t *testing.T) {
	tracer := agenttrace.New()
	client := &http.Client{Transport: tracer.Transport(new(provider))}
	traced, span := agenttrace.Start(agenttrace.NewContext(t.Context(), tracer), agenttrace.Agent, "answer")
	for i, ctx := range []context.Context{traced, traced, t.Context()} {
		body := strings.NewReader(`{"model": "gpt-4o", "messages": [{"role": "user", "content": "Tides?"}]}`)
		req, err := http.NewRequestWithContext(ctx, http.MethodPost, "https://model.invalid/v1/chat/completions", body)
		if err != nil {
			t.Fatal(err)
		}
		req.Header.Set("X-Stainless-Retry-Count", fmt.Sprint(i%2))
		resp, err := client.Do(req)
		if err != nil {
			t.Fatal(err)
		}
		if _, err := io.Copy(io.Discard, resp.Body); err != nil {
			t.Fatal(err)
		}
		resp.Body.Close()
	}
	span.End(nil)

	tr := tracer.Snapshot()
	back := read(t, written(t, tr.WriteJSON))
	same(t, "trace", describe(back, canonically), describe(tr, canonically))
	call := all(back)[1]
	same(t, "retried call", []any{call.Attempts(), conversation(call)}, []any{2, []string{"user: Tides?", "assistant: [c1 search {}] (tool_calls)"}})
	same(t, "problems", problemKinds(back), []agenttrace.ProblemKind{agenttrace.ProblemLostContext})
}

func TestZeroTraceSurvives(t *testing.T) {
	if runs := all(read(t, written(t, new(agenttrace.Trace).WriteJSON))); len(runs) != 0 {
		t.Errorf("got %v, want no runs", runs)
	}
}

func writers(tr *agenttrace.Trace) map[string]func(io.Writer) error {
	return map[string]func(io.Writer) error{"WriteJSON": tr.WriteJSON, "WriteOTLP": tr.WriteOTLP}
}

func TestWrittenFilesHoldNoSecret(t *testing.T) {
	for _, secret := range []string{"sk-" + strings.Repeat("a1B2", 10), "customer-4711"} {
		tracer := agenttrace.New(agenttrace.Redact(regexp.MustCompile(`customer-\d+`)))
		tracer.RegisterMCP(secret, secret)
		call := agenttrace.ToolCall{ID: secret, Name: secret, Args: marshal(secret)}
		message := agenttrace.Message{Role: secret, Content: secret, ToolCallID: secret, FinishReason: secret, ToolCalls: []agenttrace.ToolCall{call}}
		meta := map[string]string{secret: secret}
		for _, e := range []agenttrace.Event{
			{Type: agenttrace.LLMStart, RunID: secret + "1", ParentID: secret + "3", Name: secret, Server: secret, Input: []agenttrace.Message{message, {}}, Tags: []string{secret}},
			{Type: agenttrace.LLMError, RunID: secret + "1", Model: secret, Err: secret, Output: message, Meta: meta},
			{Type: agenttrace.AgentAction, RunID: secret + "1", Name: secret, Input: secret, Output: meta},
			{Type: agenttrace.ToolStart, RunID: secret + "2", ParentID: secret + "1", Kind: agenttrace.Kind(secret), Input: secret},
			{Type: agenttrace.RetrieverStart, RunID: secret + "4", ParentID: secret + "1", Input: secret, Output: []agenttrace.Document{{ID: secret, Content: secret, Meta: meta}}},
			{Type: agenttrace.EventType(secret), RunID: secret},
		} {
			tracer.Emit(e)
		}
		tr := tracer.Snapshot()
		before := describe(tr, exactly)
		for name, write := range writers(tr) {
			file := written(t, write)
			if bytes.Contains(file, []byte(secret)) {
				t.Errorf("%s wrote %s:\n%s", name, secret, file)
			}
			back := read(t, file)
			if runs := all(back); len(runs) != 3 || !slices.Equal(runs[0].Children(), runs[1:]) {
				t.Errorf("%s: masking the ids changed the tree:\n%v", name, back)
			}
			same(t, name+": problems", problemKinds(back), problemKinds(tr))
		}
		same(t, "the trace after writing", describe(tr, exactly), before)
	}
}

// These secrets have no shape. Only the name that they stand under gives them away.
func TestConvertedExportHoldsNoSecret(t *testing.T) {
	const secret = "hunter2-Zq81"
	fields := `{"password":"` + secret + `"}`
	for i, file := range []string{
		storedRun("tool", `"inputs":{"input":"{'api_key': '`+secret+`'}"},"extra":{"metadata":{"db":`+fields+`,"password":["`+secret+`"]}}`),
		storedRun("llm", `"inputs":{"messages":[{"role":"user","content":`+fields+`},{"role":"tool","content":`+string(marshal(fields))+`}]}`),
		storedRun("llm", `"outputs":{"message":{"tool_calls":[{"function":{"name":"login","arguments":`+string(marshal(fields))+`}}]}}`),
		storedRun("retriever", `"outputs":{"documents":[{"pageContent":"x","metadata":`+fields+`}]}`),
		request(span(1, 0, "GET", "url.full=https://u:"+secret+"@db.invalid/?key="+secret, "db.password="+secret)),
		request(span(1, 0, "GET", "url.query=key="+secret)),
		request(span(1, 0, "GET", `http.request.header.x-api-key=["`+secret+`"]`)),
		request(span(1, 0, "GET", `http.request.header.authorization=["Token `+secret+`"]`)),
		request(span(1, 0, "GET", `http.request.header.cookie=["session=`+secret+`"]`)),
		`{"event_type":"tool_start","run_id":"a","timestamp":1,"tool_name":"login","summary":"login({'password': '` + secret + `', 'no...)"}`,
	} {
		for name, write := range writers(read(t, file)) {
			if out := written(t, write); bytes.Contains(out, []byte(secret)) {
				t.Errorf("file %d: %s wrote the secret:\n%s", i, name, out)
			}
		}
	}
}

func TestNothingIsWrittenThatCannotBeRead(t *testing.T) {
	payload := json.RawMessage(strings.Repeat("[", 50_000) + strings.Repeat("]", 50_000))
	tracer := agenttrace.New()
	tracer.Emit(agenttrace.Event{Type: agenttrace.ToolStart, RunID: "a", Input: payload})
	if err := tracer.Snapshot().WriteJSON(io.Discard); err == nil || !strings.Contains(err.Error(), "record 2 nests deeper than the limit") {
		t.Errorf("got %v, want an error that names the limit", err)
	}
}

func TestBytesThatAreNotUTF8StillGiveAReadableFile(t *testing.T) {
	tracer := agenttrace.New()
	for _, id := range []string{"\xfe", "\xff"} {
		tracer.Emit(agenttrace.Event{Type: agenttrace.ToolStart, RunID: id, Name: "a\xff", Input: json.RawMessage("\"b\xff\"")})
	}
	runs := all(read(t, written(t, tracer.Snapshot().WriteJSON)))
	if len(runs) != 2 || runs[0].Name() != "a\ufffd" || string(runs[0].Input()) != "\"b\ufffd\"" {
		t.Errorf("got %v with input %s", runs, runs[0].Input())
	}
}

type fullDisk struct{ writes int }

var errFull = errors.New("disk full")

func (d *fullDisk) Write([]byte) (int, error) {
	d.writes++
	return 0, errFull
}

func TestWriteStopsAtTheFirstError(t *testing.T) {
	for _, n := range []int{1, 5000} {
		for name, write := range writers(syntheticTrace(n)) {
			var disk fullDisk
			if err := write(&disk); !errors.Is(err, errFull) || disk.writes != 1 {
				t.Errorf("%s of %d runs: got %v after %d writes, want the writer's error after 1", name, n, err, disk.writes)
			}
		}
	}
}
