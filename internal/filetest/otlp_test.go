package filetest

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/agenttrace/agenttrace"
)

func TestAnyTraceSurvivesOTLP(t *testing.T) {
	for seed := range uint64(2 * seeds) {
		tr := randomTrace(t, seed)
		back := read(t, written(t, tr.WriteOTLP))
		same(t, "topology and totals", shape(back), shape(tr))
		same(t, "tree", back.String(), tr.String())
		if t.Failed() {
			t.Fatalf("seed %d", seed)
		}
	}
	if runs := all(read(t, written(t, new(agenttrace.Trace).WriteOTLP))); len(runs) != 0 {
		t.Errorf("the zero trace came back as %v", runs)
	}
}

func TestSharedFilesSurviveOTLP(t *testing.T) {
	for _, path := range slices.Concat(sharedInputs(t, "langsmith", 7), sharedInputs(t, "otlp", 9)) {
		tr := read(t, readFile(t, path))
		same(t, filepath.Base(path), describe(read(t, written(t, tr.WriteOTLP)), canonically), describe(tr, canonically))
	}
}

func TestOTLPFromBackendsAndCollectors(t *testing.T) {
	file := sample(t, "otlp.json")
	for name, form := range map[string]string{
		"Jaeger":         `{"result":` + file + `}`,
		"Tempo":          `{"metrics":{},"trace":` + file + `}`,
		"logs before it": `{"resourceLogs":[{"scopeLogs":[]}]}` + file,
	} {
		same(t, name, describe(read(t, form), exactly), describe(read(t, file), exactly))
	}
}

func TestLangSmithRunsSentAsSpans(t *testing.T) {
	run := func(id int, name, runType, operation string, more ...string) string {
		return span(id, min(id-1, 1), name, append(more, "langsmith.span.kind="+runType, "gen_ai.operation.name="+operation)...)
	}
	tr := read(t, request(
		run(1, "answer", "chain", "chain", "langsmith.span.tags=prod, eu", "langsmith.metadata.user=u7", "langsmith.trace.name=answer"),
		run(2, "template", "prompt", "chat"),
		run(3, "corpus", "retriever", "embeddings", `gen_ai.completion={"documents":[{"page_content":"Tides"}]}`),
		run(4, "ChatOpenAI", "llm", "chat", "gen_ai.request.model=gpt-4o", "gen_ai.usage.input_tokens=812", "gen_ai.usage.output_tokens=40",
			`gen_ai.prompt={"messages":[[{"type":"human","content":"Tides?"}]]}`, `gen_ai.completion={"generations":[[{"text":"The moon."}]]}`),
		run(5, "refund", "tool", "execute_tool", `gen_ai.prompt={"input":"{'order': 'A17'}"}`),
		run(6, "execute_tool hinted", "TOOL", "execute_tool", "gen_ai.tool.name=hinted"),
	))
	same(t, "tree", tr.String(), `agent:answer
├─ prompt:template
├─ retriever:corpus 1 document
├─ llm:ChatOpenAI   812 in, 40 out, $0.002430
├─ tool:refund
└─ tool:hinted
`)
	answer := only(t, tr, "answer")
	same(t, "labels", []any{answer.Tags(), answer.Meta()}, []any{[]string{"prod", "eu"}, map[string]string{"user": "u7"}})
	same(t, "messages", conversation(only(t, tr, "ChatOpenAI")), []string{"user: Tides?", "assistant: The moon."})
	same(t, "arguments", string(only(t, tr, "refund").Input()), `{"order":"A17"}`)
}

func TestOTLPUsageWithACountMissing(t *testing.T) {
	const in, out, total = "gen_ai.usage.input_tokens=812", "gen_ai.usage.output_tokens=40", "gen_ai.usage.total_tokens="
	for _, tc := range []struct {
		why   string
		attrs []string
		known bool
	}{
		{"no output", []string{in}, false},
		{"no input", []string{out}, false},
		{"an input with no value", []string{"gen_ai.usage.input_tokens=", out}, false},
		{"JavaScript's NaN", []string{`gen_ai.usage.input_tokens="NaN"`, out}, false},
		{"a total with room for more", []string{in, total + "852"}, false},
		{"a total that shows the output was zero", []string{in, total + "812"}, true},
	} {
		r := only(t, read(t, request(span(1, 0, "gpt-4o", append(tc.attrs, "gen_ai.operation.name=chat")...))), "gpt-4o")
		if cost, known := r.Cost(); known != tc.known {
			t.Errorf("%s: got the cost %v, %v", tc.why, cost, known)
		}
	}
}

func TestOTLPToolPayloadsOfOtherLibraries(t *testing.T) {
	for args, result := range map[string]string{"gcp.vertex.agent.tool_call_args": "gcp.vertex.agent.tool_response", "tool_arguments": "tool_response"} {
		r := only(t, read(t, request(span(1, 0, "t", "gen_ai.operation.name=execute_tool", args+`={"q":1}`, result+"=ok"))), "t")
		same(t, args, string(r.Input())+string(r.Output()), `{"q":1}"ok"`)
	}
}

func TestOTLPSpellingsOfOtherLibraries(t *testing.T) {
	run := func(attrs ...string) agenttrace.Run { return only(t, read(t, request(span(1, 0, "x", attrs...))), "x") }
	const chat, in, out = "gen_ai.operation.name=chat", "gen_ai.usage.input_tokens=90", "gen_ai.usage.output_tokens=9"
	for library, names := range map[string][3]string{
		"Pydantic AI": {"details.cache_read_tokens", "details.cache_write_tokens", "details.reasoning_tokens"},
		"Sentry":      {"input_tokens.cached", "input_tokens.cache_write", "output_tokens.reasoning"},
	} {
		usage, _ := run(chat, in, out, "gen_ai.usage."+names[0]+"=60", "gen_ai.usage."+names[1]+"=20", "gen_ai.usage."+names[2]+"=4").Usage()
		same(t, library, usage, agenttrace.Usage{Input: 90, Output: 9, CacheRead: 60, CacheWrite: 20, Reasoning: 4})
	}
	cost, _ := run("openinference.span.kind=LLM", "llm.cost.prompt=0.5", "llm.cost.completion=0.25").Cost()
	same(t, "a cost in parts", cost, 0.75)
	early := run(chat, `gen_ai.prompt=[{"role":"user","content":"Tides?"}]`, "gen_ai.completion=The moon.")
	same(t, "the first conventions' messages", conversation(early), []string{"user: Tides?", "assistant: The moon."})
	tool := run("traceloop.span.kind=tool", `traceloop.entity.input={"input_str":"{'q': 1}","tags":[],"inputs":{"q":1},"kwargs":{}}`)
	same(t, "a LangChain tool under OpenLLMetry", string(tool.Input()), `{"q":1}`)
}

func TestWrapperLeavesWhatItKnewToItsCall(t *testing.T) {
	const chat = "gen_ai.operation.name=chat"
	wrapper := span(1, 0, "m", chat, "gen_ai.usage.cost=0.5", "env=prod", "tag.tags=eu", "gen_ai.prompt=Tides?", "gen_ai.completion=The moon.")
	failed := strings.Replace(span(2, 1, "m", chat), `"name"`, `"status":{"code":2},"name"`, 1)

	runs := all(read(t, request(wrapper, failed, span(3, 1, "m", chat), span(4, 3, "m", chat))))
	same(t, "runs and cost", []any{len(runs), runs.Totals().Cost}, []any{2, 0.5})
	same(t, "messages", conversation(runs[1]), []string{"user: Tides?", "assistant: The moon."})
	same(t, "labels", []any{runs[1].Tags(), runs[1].Meta()}, []any{[]string{"eu"}, map[string]string{"env": "prod"}})

	two := all(read(t, request(wrapper, span(2, 1, "m", chat), span(3, 1, "m", chat))))
	same(t, "two calls, whose shares are unknown", two.Totals().Uncosted, 2)
}

func TestWrapperLeavesItsFailureToItsLastCall(t *testing.T) {
	call := func(id, parent int, failure string) string {
		s := span(id, parent, "m", "gen_ai.operation.name=chat")
		if failure == "" {
			return s
		}
		return strings.Replace(s, `"name"`, `"status":{"code":2,"message":"`+failure+`"},"name"`, 1)
	}
	for want, spans := range map[string][]string{
		"[no schema]":       {call(1, 0, "no schema"), call(2, 1, ""), call(3, 2, "")},
		"[<nil> no schema]": {call(3, 1, ""), call(2, 1, ""), call(1, 0, "no schema")},
		"[429 <nil>]":       {call(1, 0, "gave up"), call(2, 1, "429"), call(3, 1, "")},
		"[inner]":           {call(1, 0, "outer"), call(2, 1, "inner"), call(3, 2, "")},
		"[<nil>]":           {call(1, 0, ""), call(2, 1, "")},
	} {
		var errs []error
		for _, r := range all(read(t, request(spans...))) {
			errs = append(errs, r.Err())
		}
		same(t, "errors", fmt.Sprint(errs), want)
	}
}

func TestSpanThatStartsAtZero(t *testing.T) {
	for _, start := range []string{`"startTimeUnixNano":"0",`, ""} {
		r := only(t, read(t, strings.Replace(request(span(1, 0, "x")), `"startTimeUnixNano":"1",`, start, 1)), "x")
		same(t, "times", []any{r.Start().UnixNano(), r.Duration()}, []any{int64(0), 99 * time.Nanosecond})
	}
}
