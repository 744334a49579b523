package filetest

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/agenttrace/agenttrace"
	"github.com/agenttrace/agenttrace/assert"
	"github.com/agenttrace/agenttrace/internal/testenv"
)

// storedRun is a LangSmith run named x, with more members.
func storedRun(runType, members string) string {
	return fmt.Sprintf(`{"id":"x","name":"x","run_type":%q,"start_time":"2026-03-01T10:00:00Z","end_time":"2026-03-01T10:00:02Z",%s}`, runType, members)
}

func conversation(r agenttrace.Run) []string {
	var lines []string
	for _, m := range r.Messages() {
		line := m.Role
		if m.ToolCallID != "" {
			line += "(" + m.ToolCallID + ")"
		}
		line = strings.TrimSpace(line + ": " + m.Content)
		for _, c := range m.ToolCalls {
			line += fmt.Sprintf(" [%s %s %s]", c.ID, c.Name, c.Args)
		}
		if m.FinishReason != "" {
			line += " (" + m.FinishReason + ")"
		}
		lines = append(lines, line)
	}
	return lines
}

var modelCalls = []struct {
	name, members string
	messages      []string
	usage         agenttrace.Usage
}{
	{
		"LangChain",
		`"inputs":{"messages":[[
			{"lc":1,"type":"constructor","id":["langchain","schema","messages","SystemMessage"],"kwargs":{"content":"Be brief."}},
			{"type":"human","data":{"content":"Tides?"}},
			{"type":"ai","content":"","additional_kwargs":{"tool_calls":[{"id":"c0","function":{"name":"moon","arguments":""}}]}},
			{"lc":1,"id":["langchain_core","messages","ToolMessage"],"kwargs":{"content":[{"type":"text","text":"full"}],"tool_call_id":"c0"}}]]},
		"outputs":{"generations":[[{"text":"","generation_info":{"finish_reason":"tool_calls"},"message":{"kwargs":{"type":"AIMessageChunk",
			"content":[{"type":"text","text":"Wait."},{"type":"tool_use","id":"c1","name":"search","input":{}}],
			"tool_calls":[{"id":"c1","name":"search","args":{"q":"tides"}}],
			"usage_metadata":{"input_tokens":90,"output_tokens":9,"input_token_details":{"priority_cache_read":16,"priority":74},"output_token_details":{"reasoning":4}}}}}]]}`,
		[]string{"system: Be brief.", "user: Tides?", "assistant: [c0 moon {}]", "tool(c0): full", `assistant: Wait. [c1 search {"q":"tides"}] (tool_calls)`},
		agenttrace.Usage{Input: 90, Output: 9, CacheRead: 16, Reasoning: 4},
	},
	{
		"LangChain completion",
		`"inputs":{"prompts":["2+2="]},"outputs":{"generations":[[{"text":"4"}]],"llm_output":{"token_usage":{"prompt_tokens":4,"completion_tokens":1}}}`,
		[]string{"user: 2+2=", "assistant: 4"},
		agenttrace.Usage{Input: 4, Output: 1},
	},
	{
		"LangChain pairs and content blocks",
		`"inputs":{"messages":[["system","Be brief."],["human","Tides?"]]},
		"outputs":{"messages":[{"role":"assistant","content":[{"type":"tool_call","id":"c1","name":"search","args":{}}]}],"usage_metadata":{"input_tokens":"4","output_tokens":1.0}}`,
		[]string{"system: Be brief.", "user: Tides?", "assistant: [c1 search {}]"},
		agenttrace.Usage{Input: 4, Output: 1},
	},
	{
		"OpenAI",
		`"inputs":{"messages":[{"role":"user","content":[{"type":"text","text":"What is this?"},{"type":"image_url","image_url":{"url":"data:"}}]}]},
		"outputs":{"choices":[{"finish_reason":"tool_calls","message":{"role":"assistant","content":null,"tool_calls":[{"id":"c1","function":{"name":"zoom","arguments":"{\"x\": 2}"}}]}}],
			"usage":{"prompt_tokens":100,"completion_tokens":5,"prompt_tokens_details":{"cached_tokens":80}}}`,
		[]string{"user: What is this?\n[image]", `assistant: [c1 zoom {"x":2}] (tool_calls)`},
		agenttrace.Usage{Input: 100, Output: 5, CacheRead: 80},
	},
	{
		"OpenAI Responses",
		`"inputs":{"instructions":"Be brief.","input":"Tides?"},
		"outputs":{"object":"response","output":[{"type":"function_call","call_id":"c1","name":"search","arguments":"{}"}],"usage":{"input_tokens":7,"output_tokens":2}}`,
		[]string{"system: Be brief.", "user: Tides?", "assistant: [c1 search {}]"},
		agenttrace.Usage{Input: 7, Output: 2},
	},
	{
		"Anthropic",
		`"inputs":{"system":[{"type":"text","text":"Be brief."}],"messages":[
			{"role":"assistant","content":[{"type":"tool_use","id":"c0","name":"moon","input":{}}]},
			{"role":"user","content":[{"type":"tool_result","tool_use_id":"c0","content":"full"}]}]},
		"outputs":{"output":{"role":"assistant","stop_reason":"tool_use","content":[{"type":"text","text":"Wait."},{"type":"tool_use","id":"c1","name":"search","input":{"q":1}}],
			"usage":{"input_tokens":20,"cache_read_input_tokens":300,"cache_creation_input_tokens":40,"output_tokens":10}}}`,
		[]string{"system: Be brief.", "assistant: [c0 moon {}]", "tool(c0): full", `assistant: Wait. [c1 search {"q":1}] (tool_use)`},
		agenttrace.Usage{Input: 360, Output: 10, CacheRead: 300, CacheWrite: 40},
	},
	{
		"Anthropic through LangSmith's wrapper",
		`"inputs":{"messages":[{"role":"user","content":"Tides?"}]},
		"outputs":{"role":"assistant","stop_reason":"tool_use","content":null,"tool_calls":[{"id":"c1","type":"function","function":{"name":"search","arguments":"{}"}}],
			"usage_metadata":{"input_tokens":60,"output_tokens":3,"input_token_details":{"ephemeral_5m_input_tokens":30,"ephemeral_1h_input_tokens":10}}}`,
		[]string{"user: Tides?", "assistant: [c1 search {}] (tool_use)"},
		agenttrace.Usage{Input: 60, Output: 3, CacheWrite: 40},
	},
}

func TestLangSmithModelCalls(t *testing.T) {
	for _, tc := range modelCalls {
		t.Run(tc.name, func(t *testing.T) {
			r := only(t, read(t, storedRun("llm", tc.members)), "x")
			same(t, "messages", conversation(r), tc.messages)
			usage, _ := r.Usage()
			same(t, "usage", usage, tc.usage)
		})
	}
}

func TestLangSmithCost(t *testing.T) {
	const usage = `"outputs":{"usage_metadata":{"input_tokens":1000000,"output_tokens":0%s}}`
	for _, tc := range []struct {
		why, runType, members string
		want                  float64 // negative for unknown
	}{
		{"the model's price", "llm", fmt.Sprintf(usage, "") + `,"inputs":{"model":"gpt-4o"}`, 2.5},
		{"an unlisted model", "llm", fmt.Sprintf(usage, "") + `,"inputs":{"model":"m-new"}`, -1},
		{"no usage", "llm", `"inputs":{"model":"gpt-4o"},"prompt_tokens":0,"completion_tokens":0,"total_cost":0`, -1},
		{"half of a cost", "llm", fmt.Sprintf(usage, `,"input_cost":0.5`), -1},
		{"the service's cost in parts", "llm", `"prompt_cost":"0.5","completion_cost":"2.5E-1","total_cost":null`, 0.75},
		{"a count that is null", "llm", `"inputs":{"model":"gpt-4o"},"outputs":{"usage_metadata":{"input_tokens":5,"output_tokens":null}}`, -1},
		{"an embedding's response", "embedding", `"outputs":{"model":"text-embedding-3-small","usage":{"prompt_tokens":1000000}}`, 0.02},
		{"a reported cost", "llm", fmt.Sprintf(usage, `,"input_cost":0.5,"output_cost":0.25`), 0.75},
		{"the service's cost", "llm", `"total_cost":"0.0125"`, 0.0125},
		{"a cost rolled up on a chain", "chain", `"total_cost":"0.0125","prompt_tokens":9`, -1},
		{"a tool's own cost", "tool", `"extra":{"metadata":{"usage_metadata":{"total_cost":0.5}}}`, 0.5},
	} {
		cost, known := only(t, read(t, storedRun(tc.runType, tc.members)), "x").Cost()
		if known != (tc.want >= 0) || known && cost != tc.want {
			t.Errorf("%s: got %v, %v; want %v", tc.why, cost, known, tc.want)
		}
	}
}

func TestModelCallStoredAsAChain(t *testing.T) {
	const response = `"outputs":{"choices":[{"message":{"content":"Hi"}}],"usage":{"prompt_tokens":30,"completion_tokens":4}}`
	alone := storedRun("chain", response)
	same(t, "alone", problemKinds(read(t, alone)), []agenttrace.ProblemKind{agenttrace.ProblemMistyped})
	result := storedRun("chain", `"outputs":{"generations":[[{"text":"4"}]],"llm_output":{"token_usage":{"prompt_tokens":4,"completion_tokens":1}}}`)
	same(t, "LangChain's result", problemKinds(read(t, result)), []agenttrace.ProblemKind{agenttrace.ProblemMistyped})

	call := func(id, members string) string {
		return strings.Replace(storedRun("llm", `"parent_run_id":"x",`+members), `"x"`, id, 1)
	}
	relayed := alone + call(`"y"`, `"prompt_tokens":8,"completion_tokens":1`) + call(`"z"`, response)
	same(t, "returning the last of two responses", problemKinds(read(t, relayed)), []agenttrace.ProblemKind(nil))

	for _, members := range []string{`"prompt_tokens":8,"completion_tokens":1`, `"outputs":{"usage_metadata":{"output_tokens":1}}`} {
		leaf := storedRun("chain", `"tags":[]`) + strings.Replace(call(`"y"`, members), `"llm"`, `"chain"`, 1)
		same(t, members, problemKinds(read(t, leaf)), []agenttrace.ProblemKind{agenttrace.ProblemMistyped})
	}
}

func TestModelCallStoredAsAChainWithoutUsage(t *testing.T) {
	step := func(id, runType, members string) string {
		return strings.Replace(storedRun(runType, `"parent_run_id":"x",`+members), `"x"`, id, 1)
	}
	billed := storedRun("chain", `"tags":[]`) + step(`"y"`, "llm", `"inputs":{"model":"gpt-4o"},"prompt_tokens":8,"completion_tokens":1`)
	for outputs, hidden := range map[string]bool{
		`{"model":"gpt-4o","choices":[{"message":{"content":"Hi"}}],"usage":null}`:                                  true,
		`{"output":{"model":"claude-sonnet-4-5","content":[{"type":"text","text":"Hi"}],"stop_reason":"end_turn"}}`: true,
		`{"model":"hatchback","choices":["red","blue"]}`:                                                            false,
		`{"candidates":[{"name":"Ada"}]}`:                                                                           false,
	} {
		tr := read(t, billed+step(`"z"`, "chain", `"outputs":`+outputs))
		var saved strings.Builder
		if err := tr.WriteJSON(&saved); err != nil {
			t.Fatal(err)
		}
		for _, tr := range []*agenttrace.Trace{tr, read(t, saved.String())} {
			ft := testenv.Fake(t)
			held := assert.Costed(ft, tr)
			same(t, outputs, []bool{!held, strings.Contains(ft.Failures(), "has a model's reply, but its kind is")}, []bool{hidden, hidden})
		}
	}
}

// The JavaScript SDK's clock counts milliseconds, and the service lists the newest run first.
func TestDottedOrderBreaksTies(t *testing.T) {
	const root = "20260301T100000125001Zr"
	var file string
	for _, place := range []string{root + ".20260301T100000125003Za", root + ".20260301T100000125002Zb", root} {
		file += fmt.Sprintf(`{"id":%q,"name":%[1]q,"run_type":"tool","start_time":1772359200125,"end_time":1772359200125,"dotted_order":%q}`, place[len(place)-1:], place)
	}
	same(t, "tree", read(t, file).String(), "tool:r\n├─ tool:b\n└─ tool:a\n")
}

func TestLangSmithToolArguments(t *testing.T) {
	for members, want := range map[string]string{
		`"inputs":{"input":"{'q': \"it's\", 'n': [1, -2.5e-07], 'ok': True, 'no': None, 'e': '\\xe9\\n\\'\"'}"}`: `{"q":"it's","n":[1,-2.5e-07],"ok":true,"no":null,"e":"é\n'\""}`,
		`"inputs":{"input":"{\"q\": 1}"}`:                                        `{"q":1}`,
		`"inputs":{"input":"{'at': datetime(2026)}"}`:                            `{"input":"{'at': datetime(2026)}"}`,
		`"inputs":{"input":"{}","n":1}`:                                          `{"input":"{}","n":1}`,
		`"inputs":{"input":"{}"},"extra":{"metadata":{"ls_method":"traceable"}}`: `{"input":"{}"}`,
	} {
		same(t, members, string(only(t, read(t, storedRun("tool", members)), "x").Input()), want)
	}
}

func TestLangSmithDocuments(t *testing.T) {
	docs := []agenttrace.Document{{ID: "d", Content: "Tides", Meta: map[string]string{"page": "3"}}}
	for outputs, want := range map[string][]agenttrace.Document{
		`{"documents":[{"id":"d","page_content":"Tides","metadata":{"page":3}}]}`:                   docs,
		`{"output":[{"id":"d","page_content":"Tides","metadata":{"page":3}}]}`:                      docs,
		`{"outputs":[{"id":"d","pageContent":"Tides","metadata":{"page":3}}]}`:                      docs,
		`{"documents":[{"lc":1,"kwargs":{"id":"d","page_content":"Tides","metadata":{"page":3}}}]}`: docs,
		`{"documents":[]}`:     {},
		`{"output":["Tides"]}`: nil,
	} {
		same(t, outputs, only(t, read(t, storedRun("retriever", `"outputs":`+outputs)), "x").Documents(), want)
	}
}

func TestLangSmithLabelsAndStream(t *testing.T) {
	support := only(t, read(t, sample(t, "langsmith.jsonl")), "support")
	same(t, "labels", []any{support.Tags(), support.Meta()}, []any{[]string{"prod"}, map[string]string{"user": "u7", "retries": "2"}})
	same(t, "output", string(support.Output()), `{"output":"Refunded."}`)

	events := `"events":[{"name":"start"},{"name":"new_token","time":"2026-03-01T10:00:00.5"},{"name":"new_token","time":"2026-03-01T10:00:01"}]`
	stream, _ := only(t, read(t, storedRun("llm", events)), "x").Stream()
	same(t, "stream", stream, agenttrace.Stream{FirstChunk: 500 * time.Millisecond, Chunks: 2})
}

const batches = `{"patch":[{"id":"b","name":"renamed","end_time":1772359200125,"inputs":{},"tags":[]}],"post":[
	{"id":"b","name":"b","run_type":"tool","start_time":"2026-03-01T10:00:00.125002Z","inputs":{"q":1},"tags":["t"],"dotted_order":"20260301T100000125001Za.20260301T100000125002Zb"}]}
{"runs":[{"id":"a","name":"a","run_type":"chain","start_time":"2026-03-01T10:00:00.125001Z","status":"error","child_run_ids":["b","c"]}],"cursors":{}}`

func TestLangSmithBatches(t *testing.T) {
	tr := read(t, batches)
	b := only(t, tr, "renamed")
	parent, _ := b.Parent()
	same(t, "patched run", []any{parent.Name(), b.Done(), b.Duration(), string(b.Input()), b.Tags()}, []any{"a", true, time.Duration(0), `{"q":1}`, []string{"t"}})
	same(t, "failed by its status", parent.Err() != nil, true)
	same(t, "problems", tr.Problems(), []agenttrace.Problem{
		{Kind: agenttrace.ProblemDropped, Text: `the export leaves out 1 of the child runs that it names, such as "c"`},
	})
}

func TestTiedTimesFollowTheTree(t *testing.T) {
	var file string
	for _, ids := range [][2]string{{"first", "top"}, {"second", "top"}, {"inner", "first"}, {"top", ""}, {"p", "q"}, {"q", "p"}} {
		file += fmt.Sprintf(`{"id":%q,"name":%[1]q,"parent_run_id":%q,"run_type":"tool","start_time":5,"end_time":5}`, ids[0], ids[1])
	}
	tr := read(t, file)
	var steps []string
	for e := range tr.Events() {
		steps = append(steps, map[agenttrace.EventType]string{agenttrace.ToolStart: "(" + e.Name, agenttrace.ToolEnd: ")"}[e.Type])
	}
	same(t, "timeline", strings.Join(steps, ""), "(top(first(inner))(second))(p(q))")
	same(t, "problems", problemKinds(tr), []agenttrace.ProblemKind{agenttrace.ProblemCycle})
}

func TestTracesageDetails(t *testing.T) {
	file := sample(t, "tracesage.jsonl")
	tr := read(t, file)
	support, refund := only(t, tr, "support"), only(t, tr, "refund")
	same(t, "root", []any{support.Tags(), string(support.Input()), string(support.Output())}, []any{[]string{"prod"}, `{"q":"señor","vip":true}`, `"Sorry."`})
	same(t, "tool", []any{refund.Server(), string(refund.Input()), refund.Err() != nil}, []any{"billing", `{"order":"A17"}`, true})
	same(t, "messages", conversation(only(t, tr, "gpt-4o")), []string{"user: Refund A17", "assistant: On it."})

	streamed := read(t, strings.Replace(file, `"token_input":812`, `"token_input":null`, 1))
	if usage, ok := only(t, streamed, "gpt-4o").Usage(); ok {
		t.Errorf("got the usage %+v from a count of chunks, want none", usage)
	}
}

func TestTracesageRetryIsNoStep(t *testing.T) {
	file := sample(t, "tracesage.jsonl")
	retried := file + `{"event_type":"retry","run_id":"b","root_run_id":"a","timestamp":"2026-03-01T10:00:00.5Z"}`
	same(t, "trace", describe(read(t, retried), exactly), describe(read(t, file), exactly))
}

func TestTracesageAgentEvents(t *testing.T) {
	var got []string
	for e := range read(t, `{"event_type":"chain_start","run_id":"a","timestamp":1}
		{"event_type":"agent_action","run_id":"a","timestamp":2,"tool_name":"refund","summary":"-> refund: {'order': 'A17'}"}
		{"event_type":"agent_finish","run_id":"a","timestamp":3,"summary":"done: {'output': 'ok'}"}`).Events() {
		got = append(got, string(marshal([]any{e.Input, e.Output})))
	}
	same(t, "payloads", got[2:], []string{`[{"order":"A17"},null]`, `[null,{"output":"ok"}]`})
}

func TestLangSmithCommandLineExport(t *testing.T) {
	const times = `"trace_id":"a","start_time":"2026-03-01T10:00:00Z","end_time":"2026-03-01T10:00:02Z","status":"success",` +
		`"token_usage":{"prompt_tokens":90,"completion_tokens":4,"total_tokens":94},"costs":{"total_cost":0.5},"tags":null`
	tr := read(t, `{"run_id":"a","parent_run_id":null,"name":"answer","run_type":"chain","custom_metadata":null,`+times+`}
		{"run_id":"b","parent_run_id":"a","name":"ChatOpenAI","run_type":"llm","custom_metadata":{"ls_model_name":"m-5"},`+times+`}`)
	same(t, "tree", tr.String(), "agent:answer\n└─ llm:ChatOpenAI 90 in, 4 out, $0.500000\n")
	same(t, "model and problems", []any{only(t, tr, "ChatOpenAI").Model(), len(tr.Problems())}, []any{"m-5", 0})
}
