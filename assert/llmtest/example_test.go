package llmtest_test

import (
	"context"
	"fmt"
	"net/http"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/agenttrace/agenttrace"
	"github.com/agenttrace/agenttrace/assert/llmtest"
)

// exampleT stands in for the *testing.T that a test has and an example lacks.
type exampleT struct{ testing.TB }

func (exampleT) Helper()                           {}
func (exampleT) Cleanup(func())                    {}
func (exampleT) Errorf(format string, args ...any) { fmt.Printf(format+"\n", args...) }

// ask stands in for an SDK, and prints the reply as the tracer saw it.
func ask(tr *agenttrace.Tracer, client *http.Client, question string) {
	ctx := agenttrace.NewContext(context.Background(), tr)
	r := post(ctx, client, "https://api.openai.com/v1/chat/completions", chat(question))
	runs := tr.Snapshot().Runs(agenttrace.Filter{})
	if run := runs[len(runs)-1]; run.Err() != nil {
		fmt.Println(strings.TrimSpace(run.Err().Error() + " " + r.header.Get("Retry-After")))
	} else if calls := run.ToolCalls(); len(calls) > 0 {
		fmt.Printf("%s(%s)\n", calls[0].Name, calls[0].Args)
	} else {
		fmt.Println(run.Messages()[1].Content)
	}
}

func ExampleScript() {
	t, tr := exampleT{}, agenttrace.New()
	model := llmtest.Script(t, tr,
		llmtest.Call("search", map[string]any{"q": "tides"}),
		llmtest.Status(429),
		llmtest.Say("Tides follow the moon."),
	)
	for range 3 {
		ask(tr, model.Client(), "Why are there tides?")
	}
	// Output:
	// search({"q":"tides"})
	// 429 Too Many Requests: scripted failure
	// Tides follow the moon.
}

func ExampleTurn_When() {
	t, tr := exampleT{}, agenttrace.New()
	model := llmtest.Script(t, tr,
		llmtest.Say("The moon.").When("tides"),
		llmtest.Say("The sun.").When("auroras"),
		llmtest.Say("No idea.").Forever(),
	)
	ask(tr, model.Client(), "What causes auroras?")
	ask(tr, model.Client(), "What causes hiccups?")
	ask(tr, model.Client(), "What causes tides?")
	// Output:
	// The sun.
	// No idea.
	// The moon.
}

func ExampleTurn_WhenFunc() {
	t, tr := exampleT{}, agenttrace.New()
	isSmall := func(r llmtest.Request) bool { return strings.HasSuffix(r.Model, "-mini") }
	model := llmtest.Script(t, tr, llmtest.Say("Small.").WhenFunc(isSmall), llmtest.Say("Large."))
	ask(tr, model.Client(), "Which are you?")
	// Output: Large.
}

func ExampleTurn_Usage() {
	t, tr := exampleT{}, agenttrace.New(agenttrace.WithPrice("gpt-4o", agenttrace.Price{Input: 2, Output: 10}))
	model := llmtest.Script(t, tr, llmtest.Say("Done.").Usage(agenttrace.Usage{Input: 90_000, Output: 2000}))
	ask(tr, model.Client(), "Summarise this book.")
	fmt.Print(tr.Snapshot())
	// Output:
	// Done.
	// llm:gpt-4o 90000 in, 2000 out, $0.200000
}

func ExampleTurn_faults() {
	t, tr := exampleT{}, agenttrace.New()
	model := llmtest.Script(t, tr,
		llmtest.Status(503).RetryAfter(30*time.Second),
		llmtest.Say("Tides follow the moon.").Cut(),
		llmtest.Call("search", `{"q":"high tides"}`).Malformed(),
	)
	for range 3 {
		ask(tr, model.Client(), "Why are there tides?")
	}
	// Output:
	// 503 Service Unavailable: scripted failure 30
	// unexpected EOF
	// search("{\"q\":\"hig")
}

func ExampleReplay() {
	t, tr := exampleT{}, agenttrace.New()
	model := llmtest.Replay(t, tr, "testdata/tides.jsonl")
	ask(tr, model.Client(), "Why are there tides?")
	ask(tr, model.Client(), "Why are there waves?")
	// Output:
	// Tides follow the moon.
	// testdata/tides.jsonl: no recorded request matches
	// POST https://api.openai.com/v1/chat/completions
	// the nearest is on line 2 (- recorded, + sent):
	//   - messages[0].content: "Why are there tides?"
	//   + messages[0].content: "Why are there waves?"
	// if the change is intended, run the test with AGENTTRACE_RECORD=1; if it varies by itself, use llmtest.Ignore or IgnoreText
	// 400 Bad Request: llmtest: no recorded request matches
}

func ExampleIgnoreText() {
	t, tr := exampleT{}, agenttrace.New()
	model := llmtest.Replay(t, tr, "testdata/tides.jsonl",
		llmtest.Ignore("seed"),
		llmtest.IgnoreText(regexp.MustCompile(`\d{4}-\d\d-\d\d`)),
	)
	ask(tr, model.Client(), "Today is "+time.Now().Format(time.DateOnly)+". When is high tide?")
	// Output: At noon.
}
