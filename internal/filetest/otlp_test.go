package filetest

import (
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

func TestSpanThatStartsAtZero(t *testing.T) {
	for _, start := range []string{`"startTimeUnixNano":"0",`, ""} {
		r := only(t, read(t, strings.Replace(request(span(1, 0, "x")), `"startTimeUnixNano":"1",`, start, 1)), "x")
		same(t, "times", []any{r.Start().UnixNano(), r.Duration()}, []any{int64(0), 99 * time.Nanosecond})
	}
}
