package agenttrace_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"regexp"
	"strings"
	"sync"

	"github.com/agenttrace/agenttrace"
)

// answer is a small agent for the examples: it fetches context, asks a model and cites.
func answer(ctx context.Context, question string) (err error) {
	ctx, span := agenttrace.Start(ctx, agenttrace.Agent, "answer")
	defer span.End(&err)
	span.SetInput(question)

	_, search := agenttrace.Start(ctx, agenttrace.Retriever, "corpus")
	search.SetOutput([]agenttrace.Document{{Content: "The Moon pulls the sea."}})
	search.End(nil)

	_, call := agenttrace.Start(ctx, agenttrace.LLM, "gpt-4o")
	call.SetUsage(agenttrace.Usage{Input: 812, Output: 40})
	call.End(nil)

	return agenttrace.Do(ctx, agenttrace.Tool, "cite_sources", func(context.Context) error {
		if !strings.Contains(question, "tide") {
			return errors.New("no sources to cite")
		}
		return nil
	})
}

// traceOf returns the trace of answering the questions.
func traceOf(questions ...string) *agenttrace.Trace {
	tr := agenttrace.New()
	for _, q := range questions {
		_ = answer(agenttrace.NewContext(context.Background(), tr), q)
	}
	return tr.Snapshot()
}

func Example() {
	tr := agenttrace.New()
	_ = answer(agenttrace.NewContext(context.Background(), tr), "what is a tide?")

	fmt.Print(tr.Snapshot())
	// Output:
	// agent:answer
	// ├─ retriever:corpus 1 document
	// ├─ llm:gpt-4o       812 in, 40 out, $0.002430
	// └─ tool:cite_sources
}

func ExampleWrap() {
	shout := agenttrace.Wrap(agenttrace.Tool, "shout", func(_ context.Context, s string) (string, error) {
		return strings.ToUpper(s), nil
	})

	tr := agenttrace.New()
	_, _ = shout(agenttrace.NewContext(context.Background(), tr), "hello")
	_, _ = shout(context.Background(), "not traced")

	for _, r := range tr.Snapshot().Runs(agenttrace.Filter{}) {
		fmt.Printf("%s %s %s\n", r, r.Input(), r.Output())
	}
	// Output:
	// tool:shout "hello" "HELLO"
}

func ExampleDo() {
	tr := agenttrace.New()
	ctx := agenttrace.NewContext(context.Background(), tr)
	_ = agenttrace.Do(ctx, agenttrace.Tool, "refund", func(ctx context.Context) error {
		agenttrace.SpanFromContext(ctx).SetInput("A17")
		return errors.New("no such order")
	})

	fmt.Print(tr.Snapshot())
	// Output:
	// tool:refund ✗ no such order
}

func ExampleParallel() {
	tr := agenttrace.New()
	ctx, span := agenttrace.Start(agenttrace.NewContext(context.Background(), tr), agenttrace.Agent, "supervisor")

	var wg sync.WaitGroup
	workers := agenttrace.Parallel(ctx)
	for _, name := range []string{"reader", "writer", "reader"} {
		wg.Go(func() {
			_ = agenttrace.Do(workers, agenttrace.Agent, name, func(context.Context) error { return nil })
		})
	}
	wg.Wait()
	span.End(nil)

	// Even if they ran one after another, that was chance and is no loop.
	fmt.Println(len(tr.Snapshot().Topology().Loops), "loops")
	// Output:
	// 0 loops
}

func ExampleWithPrice() {
	tr := agenttrace.New(agenttrace.WithPrice("our-model", agenttrace.Price{Input: 2, Output: 8, CacheRead: 0.5}))
	for _, model := range []string{"our-model", "another-model"} {
		_, span := agenttrace.Start(agenttrace.NewContext(context.Background(), tr), agenttrace.LLM, model)
		span.SetUsage(agenttrace.Usage{Input: 10_000, CacheRead: 8_000, Output: 500})
		span.End(nil)
	}

	fmt.Print(tr.Snapshot())
	// Output:
	// llm:our-model     10000 in, 500 out, $0.012000
	// llm:another-model 10000 in, 500 out, cost unknown
}

func ExampleRedact() {
	tr := agenttrace.New(agenttrace.Redact(regexp.MustCompile(`\d{4}-\d{4}`)))
	_ = agenttrace.Do(agenttrace.NewContext(context.Background(), tr), agenttrace.Tool, "charge", func(context.Context) error {
		return errors.New("card 4000-1111 was declined")
	})

	fmt.Print(tr.Snapshot())
	// Output:
	// tool:charge ✗ card [REDACTED] was declined
}

func ExampleMaxRuns() {
	tr := agenttrace.New(agenttrace.MaxRuns(10))
	for range 100 {
		_ = answer(agenttrace.NewContext(context.Background(), tr), "what is a tide?")
	}

	fmt.Println(tr.Snapshot().Len(), "runs kept")
	fmt.Println(tr.Snapshot().Problems())
	// Output:
	// 8 runs kept
	// [dropped: MaxRuns dropped 392 runs]
}

func ExampleTracer_Emit() {
	tr := agenttrace.New()
	// The order does not matter: here the child comes first, and its end before its start.
	tr.Emit(agenttrace.Event{Type: agenttrace.ToolEnd, RunID: "2"})
	tr.Emit(agenttrace.Event{Type: agenttrace.ToolStart, RunID: "2", ParentID: "1", Name: "search"})
	tr.Emit(agenttrace.Event{Type: agenttrace.ChainStart, RunID: "1", Name: "research"})
	tr.Emit(agenttrace.Event{Type: agenttrace.ChainEnd, RunID: "1"})

	fmt.Print(tr.Snapshot())
	// Output:
	// agent:research
	// └─ tool:search
}

func ExampleTracer_RegisterMCP() {
	tr := agenttrace.New()
	tr.RegisterMCP("weather", "forecast", "alerts")
	ctx, agent := agenttrace.Start(agenttrace.NewContext(context.Background(), tr), agenttrace.Agent, "plan")
	_, call := agenttrace.Start(ctx, agenttrace.Tool, "forecast")
	call.SetServer("weather")
	call.End(nil)
	agent.End(nil)

	for _, e := range tr.Snapshot().Topology().Edges {
		fmt.Println(e.From, "->", e.To, e.Calls)
	}
	// Output:
	// agent:plan -> mcp:weather 1
	// agent:plan -> tool:forecast 1
	// mcp:weather -> tool:alerts 0
	// mcp:weather -> tool:forecast 1
}

func ExampleTracer_Wait() {
	tr := agenttrace.New()
	_, span := agenttrace.Start(agenttrace.NewContext(context.Background(), tr), agenttrace.Tool, "upload")
	go span.End(nil)

	err := tr.Wait(context.Background())
	fmt.Println(err, tr.Snapshot().Problems())
	// Output:
	// <nil> []
}

func ExampleTrace_Topology() {
	fmt.Print(traceOf("what is a tide?", "why is the sky blue?").Topology())
	// Output:
	// agent:answer ×2, 1 failed
	//   -> llm:gpt-4o ×2
	//   -> retriever:corpus ×2
	//   -> tool:cite_sources ×2
	// llm:gpt-4o ×2
	// retriever:corpus ×2
	// tool:cite_sources ×2, 1 failed
}

func ExampleTopology_Mermaid() {
	chart := traceOf("what is a tide?").Topology().Mermaid()
	chart, _, _ = strings.Cut(chart, "    classDef") // the colours follow
	fmt.Print(chart)
	// Output:
	// flowchart LR
	//     n0(["agent:answer"])
	//     n1("llm:gpt-4o")
	//     n2[("retriever:corpus")]
	//     n3{{"tool:cite_sources"}}
	//     n0 -->|"×1"| n1
	//     n0 -->|"×1"| n2
	//     n0 -->|"×1"| n3
}

func ExampleTrace_Runs() {
	tr := traceOf("what is a tide?", "why is the sky blue?")

	failed, err := agenttrace.ParseFilter("tool:*[failed]")
	if err != nil {
		fmt.Println(err)
		return
	}
	for _, r := range tr.Runs(failed) {
		caller, _ := r.Parent()
		fmt.Printf("%s, asked %s\n", r, caller.Input())
	}
	total := tr.Runs(agenttrace.Filter{Kind: agenttrace.LLM}).Totals()
	fmt.Printf("%d model calls, $%.5f\n", total.LLMCalls, total.Cost)
	// Output:
	// tool:cite_sources ✗ no sources to cite, asked "why is the sky blue?"
	// 2 model calls, $0.00486
}

func ExampleTrace_Events() {
	for e := range traceOf("why is the sky blue?").Events() {
		fmt.Println(e.Type, e.Name)
	}
	// Output:
	// run_start answer
	// chain_start answer
	// retriever_start corpus
	// retriever_end corpus
	// llm_start gpt-4o
	// llm_end gpt-4o
	// tool_start cite_sources
	// tool_error cite_sources
	// chain_error answer
}

func ExampleTrace_Problems() {
	tr := agenttrace.New()
	_, span := agenttrace.Start(agenttrace.NewContext(context.Background(), tr), agenttrace.Chain, "summarize")
	span.SetUsage(agenttrace.Usage{Input: 900, Output: 60})
	span.End(nil)

	for _, p := range tr.Snapshot().Problems() {
		fmt.Println(p)
	}
	// Output:
	// mistyped: chain:summarize has usage of its own (900 in, 60 out) but is no llm run, so it is missing from the bill
}

const langSmithExport = `
{"id":"1","name":"answer","run_type":"chain","start_time":"2026-03-01T10:00:00Z","end_time":"2026-03-01T10:00:02Z"}
{"id":"2","parent_run_id":"1","name":"house-model","run_type":"llm","start_time":"2026-03-01T10:00:01Z","end_time":"2026-03-01T10:00:02Z",
 "outputs":{"usage_metadata":{"input_tokens":800,"output_tokens":40}}}`

func ExampleRead() {
	tr, err := agenttrace.Read(strings.NewReader(langSmithExport))
	if err != nil {
		log.Fatal(err)
	}
	fmt.Print(tr)
	// Output:
	// agent:answer
	// └─ llm:house-model 800 in, 40 out, cost unknown
}

func ExampleReadWith() {
	price := agenttrace.WithPrice("house-model", agenttrace.Price{Input: 2, Output: 10})
	tr, err := agenttrace.ReadWith(strings.NewReader(langSmithExport), price)
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(tr.Runs(agenttrace.Filter{}).Totals().Cost)
	// Output: 0.002
}

func ExampleTrace_WriteJSON() {
	tracer := agenttrace.New()
	_, span := agenttrace.Start(agenttrace.NewContext(context.Background(), tracer), agenttrace.Tool, "login")
	span.SetInput(map[string]string{"user": "ada", "password": "correct horse"})
	span.End(nil)

	var file bytes.Buffer
	if err := tracer.Snapshot().WriteJSON(&file); err != nil {
		log.Fatal(err)
	}
	tr, err := agenttrace.Read(&file)
	if err != nil {
		log.Fatal(err)
	}
	fmt.Printf("%s\n", tr.Runs(agenttrace.Filter{})[0].Input())
	// Output: {"password":"[REDACTED]","user":"ada"}
}

func ExampleTrace_WriteOTLP() {
	tr := agenttrace.New()
	ctx := agenttrace.NewContext(context.Background(), tr)
	_ = agenttrace.Do(ctx, agenttrace.Agent, "answer", func(ctx context.Context) error {
		return agenttrace.Do(ctx, agenttrace.Tool, "lookup", func(context.Context) error { return nil })
	})

	var request bytes.Buffer // the body to POST to a collector's /v1/traces
	if err := tr.Snapshot().WriteOTLP(&request); err != nil {
		log.Fatal(err)
	}
	back, err := agenttrace.Read(&request)
	if err != nil {
		log.Fatal(err)
	}
	fmt.Print(back)
	// Output:
	// agent:answer
	// └─ tool:lookup
}

func ExampleTrace_WriteHTML() {
	tracer := agenttrace.New()
	_, span := agenttrace.Start(agenttrace.NewContext(context.Background(), tracer), agenttrace.Tool, "lookup")
	span.SetInput("order A17")
	span.End(nil)

	var page bytes.Buffer // or a file
	if err := tracer.Snapshot().WriteHTML(&page); err != nil {
		log.Fatal(err)
	}
	fmt.Println(strings.Contains(page.String(), "order A17"))
	// Output: true
}

func ExampleHandler() {
	tracer := agenttrace.New(agenttrace.MaxRuns(10_000))
	mux := http.NewServeMux()
	mux.Handle("/debug/agent", agenttrace.Handler(tracer))

	reply := httptest.NewRecorder()
	mux.ServeHTTP(reply, httptest.NewRequest("GET", "/debug/agent", nil))
	fmt.Println(reply.Code, reply.Header().Get("Content-Type"))
	// Output: 200 text/html; charset=utf-8
}

func ExampleTransport() {
	tr := agenttrace.New()
	client := &http.Client{Transport: agenttrace.Transport(nil)} // give this to the provider's SDK

	askModel(agenttrace.NewContext(context.Background(), tr), client)
	fmt.Print(tr.Snapshot())
	// Output:
	// llm:gpt-4o 812 in, 40 out, $0.002430
}

func ExampleTracer_Transport() {
	tr := agenttrace.New()
	client := &http.Client{Transport: tr.Transport(nil)}

	askModel(context.Background(), client) // the slip: this context has no tracer
	fmt.Println(tr.Snapshot().Problems()[0])
	// Output:
	// lost context: llm:gpt-4o was called without the traced context, so its parent is unknown
}

func ExampleTransport_mcp() {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		_, _ = io.WriteString(w, `{"jsonrpc":"2.0","id":1,"result":{"isError":true,"content":[{"type":"text","text":"no such file"}],
			"_meta":{"io.modelcontextprotocol/serverInfo":{"name":"files"}}}}`)
	}))
	defer server.Close()

	tr := agenttrace.New()
	client := &http.Client{Transport: agenttrace.Transport(nil)} // give this to the MCP client

	post(agenttrace.NewContext(context.Background(), tr), client, server.URL, `{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"read"}}`)
	fmt.Print(tr.Snapshot())
	// Output:
	// tool:read on mcp:files, ✗ no such file
}

// askModel stands in for an SDK and its provider.
func askModel(ctx context.Context, client *http.Client) {
	provider := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		_, _ = io.WriteString(w, `{"choices":[{"message":{"content":"The moon."}}],"usage":{"prompt_tokens":812,"completion_tokens":40}}`)
	}))
	defer provider.Close()

	post(ctx, client, provider.URL+"/v1/chat/completions", `{"model":"gpt-4o","messages":[{"role":"user","content":"What makes tides?"}]}`)
}

func post(ctx context.Context, client *http.Client, url, body string) {
	req, err := http.NewRequestWithContext(ctx, http.MethodPost, url, strings.NewReader(body))
	if err != nil {
		log.Panic(err)
	}
	resp, err := client.Do(req)
	if err != nil {
		log.Panic(err)
	}
	defer func() { _ = resp.Body.Close() }()
	if _, err := io.Copy(io.Discard, resp.Body); err != nil {
		log.Panic(err)
	}
}
