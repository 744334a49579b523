package otel

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/agenttrace/agenttrace/internal/jsonscan"
	"github.com/agenttrace/agenttrace/internal/tracefile"
)

type (
	run      = tracefile.Run
	message  = tracefile.Message
	toolCall = tracefile.ToolCall
	tokens   = tracefile.Usage
)

// attrs spells "key=value" pairs as string attributes.
func attrs(pairs ...string) string {
	var list []string
	for _, pair := range pairs {
		key, value, _ := strings.Cut(pair, "=")
		list = append(list, fmt.Sprintf(`{"key":%q,"value":{"stringValue":%s}}`, key, jsonscan.AppendString(nil, value)))
	}
	return `"attributes":[` + strings.Join(list, ",") + "]"
}

// span spells a span that starts at its id. Parent 0 makes a root.
func span(id, parent int, name string, fields ...string) string {
	head := fmt.Sprintf(`{"traceId":"%032x","spanId":"%016x","parentSpanId":"%016x","name":%q,"startTimeUnixNano":"%d","endTimeUnixNano":"999999"`,
		1, id, parent, name, id)
	return strings.Join(append([]string{head}, fields...), ",") + "}"
}

func request(spans ...string) string {
	return `{"resourceSpans":[{"scopeSpans":[{"spans":[` + strings.Join(spans, ",") + "]}]}]}"
}

func read(t testing.TB, file string) *tracefile.Trace {
	t.Helper()
	trace, err := tracefile.Read(strings.NewReader(file), Format)
	if err != nil {
		t.Fatal(err)
	}
	trace.Release = nil
	return trace
}

func TestConventions(t *testing.T) {
	const failed = `"status":{"code":2}`
	event := func(name string, pairs ...string) string { return `{"name":"` + name + `",` + attrs(pairs...) + "}" }
	search := []toolCall{{ID: "c1", Name: "search", Args: []byte(`{"q":1}`)}}
	exchange := []message{
		{Role: "user", Content: "hi"},
		{Role: "assistant", ToolCalls: search},
		{Role: "tool", ToolCallID: "c1", Content: "found"},
	}
	reply := []message{{Role: "assistant", Content: "bye", FinishReason: "stop"}}
	for _, tc := range []struct {
		name, fields string
		want         run
	}{
		{"GenAI chat", attrs("gen_ai.operation.name=chat", "gen_ai.request.model=m", "gen_ai.response.model=m-1",
			`gen_ai.system_instructions=[{"type":"text","content":"be brief"}]`,
			`gen_ai.input.messages=[{"role":"user","parts":[{"type":"text","content":"hi"}]},
				{"parts":[{"content":"hmm","type":"reasoning"},{"type":"tool_call","id":"c1","name":"search","arguments":{"q":1}}],"role":"assistant"},
				{"role":"tool","parts":[{"type":"tool_call_response","id":"c1","response":"found"}]}]`,
			`gen_ai.output.messages=[{"role":"assistant","parts":[{"type":"text","content":"bye"}]}]`,
			`gen_ai.response.finish_reasons=["stop"]`, "gen_ai.response.time_to_first_chunk=0.5",
			"gen_ai.usage.input_tokens=100", "gen_ai.usage.output_tokens=20", "gen_ai.usage.cache_read.input_tokens=30",
			"gen_ai.usage.cache_creation.input_tokens=10", "gen_ai.usage.reasoning.output_tokens=5", "env=prod"),
			run{Kind: "llm", Name: "m", Model: "m-1", Prompt: append([]message{{Role: "system", Content: "be brief"}}, exchange...),
				Reply: reply, FirstChunk: 5e8, Chunks: 1, Meta: map[string]string{"env": "prod"},
				Usage: &tokens{Input: 100, Output: 20, CacheRead: 30, CacheWrite: 10, Reasoning: 5}}},
		{"GenAI events", attrs("gen_ai.operation.name=chat") + `,"events":[` + strings.Join([]string{
			event("gen_ai.user.message", "content=hi"),
			event("gen_ai.assistant.message", `content=[{"toolUse":{"name":"search","toolUseId":"c1","input":{"q":1}}}]`),
			event("gen_ai.tool.message", `content=[{"toolResult":{"toolUseId":"c1","content":[{"text":"found"}]}}]`),
			event("gen_ai.choice", `message=[{"text":"bye"}]`, "finish_reason=stop")}, ",") + "]",
			run{Kind: "llm", Name: "span", Prompt: exchange, Reply: reply}},
		{"messages cut short by a length limit", attrs("gen_ai.operation.name=chat", `gen_ai.input.messages=[{"role":"user"},{"ro`),
			run{Kind: "llm", Name: "span", Prompt: []message{{Role: "user", Content: `[{"role":"user"},{"ro`}}}},
		{"GenAI retrieval", attrs("gen_ai.operation.name=retrieval", "gen_ai.data_source.id=kb", "gen_ai.retrieval.query.text=42",
			`gen_ai.retrieval.documents=[{"id":"d","score":0.5}]`),
			run{Kind: "retriever", Name: "kb", Input: []byte(`"42"`), Documents: []tracefile.Document{{ID: "d", Score: 0.5}}}},
		{"older OpenLLMetry", attrs("llm.request.type=chat", "gen_ai.request.model=m", "gen_ai.prompt.0.role=user", "gen_ai.prompt.0.content=hi",
			"gen_ai.completion.0.role=assistant", "gen_ai.completion.0.content=bye", "gen_ai.completion.0.finish_reason=stop",
			"gen_ai.usage.prompt_tokens=3", "gen_ai.usage.completion_tokens=4", "traceloop.association.properties.user=u"),
			run{Kind: "llm", Name: "m", Prompt: exchange[:1], Reply: reply, Usage: &tokens{Input: 3, Output: 4}, Meta: map[string]string{"user": "u"}}},
		{"OpenInference llm", attrs("openinference.span.kind=LLM", "llm.model_name=m",
			"llm.input_messages.10.message.role=tool", "llm.input_messages.10.message.tool_call_id=c1", "llm.input_messages.10.message.content=found",
			"llm.input_messages.0.message.role=user", "llm.input_messages.0.message.contents.0.message_content.text=hi",
			"llm.input_messages.2.message.role=assistant", "llm.input_messages.2.message.tool_calls.0.tool_call.id=c1",
			"llm.input_messages.2.message.tool_calls.0.tool_call.function.name=search",
			`llm.input_messages.2.message.tool_calls.0.tool_call.function.arguments={"q":1}`,
			"llm.output_messages.0.message.role=assistant", "llm.output_messages.0.message.content=bye", "llm.finish_reason=stop",
			"llm.token_count.prompt=9", "llm.token_count.completion=8", "llm.token_count.completion_details.reasoning=2", "llm.cost.total=0.25",
			`tag.tags=["a","b"]`, `metadata={"step":1,"node":"x"}`),
			run{Kind: "llm", Name: "m", Prompt: exchange, Reply: reply, Usage: &tokens{Input: 9, Output: 8, Reasoning: 2}, Cost: 0.25, HasCost: true,
				Tags: []string{"a", "b"}, Meta: map[string]string{"step": "1", "node": "x"}}},
		{"OpenInference retriever", attrs("openinference.span.kind=RETRIEVER", "input.value=12", "input.mime_type=text/plain",
			"retrieval.documents.0.document.content=text", "retrieval.documents.0.document.score=1", `retrieval.documents.0.document.metadata={"p":2}`),
			run{Kind: "retriever", Name: "span", Input: []byte(`"12"`),
				Documents: []tracefile.Document{{Content: "text", Score: 1, Meta: map[string]string{"p": "2"}}}}},
		{"Genkit model, thinking counted apart", attrs("genkit:metadata:subtype=model", "genkit:name=p/m",
			`genkit:input={"messages":[{"content":[{"text":"hi"}],"role":"user"},{"content":[{"toolRequest":{"input":{"q":1},"name":"search","ref":"c1"}}],"role":"model"},
				{"content":[{"toolResponse":{"name":"search","output":"found","ref":"c1"}}],"role":"tool"}]}`,
			`genkit:output={"finishReason":"stop","message":{"content":[{"text":"bye"}],"role":"model"},
				"usage":{"inputTokens":200,"outputTokens":50,"thoughtsTokens":40,"totalTokens":290}}`),
			run{Kind: "llm", Name: "p/m", Prompt: exchange, Reply: reply, Usage: &tokens{Input: 200, Output: 90, Reasoning: 40}}},
		{"Genkit model, empty usage", attrs("genkit:metadata:subtype=model", `genkit:output={"usage":{}}`),
			run{Kind: "llm", Name: "span", Output: []byte(`{"usage":{}}`)}},
		{"Genkit tool", attrs("genkit:metadata:subtype=tool.v2", "genkit:name=t", `genkit:input={"q":1}`, `genkit:output={"output":"ok"}`),
			run{Kind: "tool", Name: "t", Input: []byte(`{"q":1}`), Output: []byte(`"ok"`)}},
		{"Genkit panic", attrs("genkit:metadata:subtype=flow", "genkit:state=") + `,"events":[` + event("exception", "exception.message=boom") + "]",
			run{Name: "span", Failed: true, Err: "boom"}},
		{"Vercel", attrs("ai.operationId=ai.streamText.doStream", "ai.model.id=m", "ai.telemetry.metadata.env=prod",
			`ai.prompt.messages=[{"role":"user","content":"hi"},{"role":"assistant","content":[{"type":"tool-call","toolCallId":"c1","toolName":"search","input":{"q":1}}]},
				{"role":"tool","content":[{"type":"tool-result","toolCallId":"c1","output":{"type":"text","value":"found"}}]}]`,
			`ai.response.toolCalls=[{"toolCallId":"c1","toolName":"search","input":"{\"q\":1}"}]`, "ai.response.finishReason=tool-calls",
			"ai.usage.inputTokens=20", "ai.usage.outputTokens=1", "ai.usage.cachedInputTokens=3000"),
			run{Kind: "llm", Name: "m", Prompt: exchange, Reply: []message{{Role: "assistant", ToolCalls: search, FinishReason: "tool-calls"}},
				Usage: &tokens{Input: 3020, Output: 1, CacheRead: 3000}, Meta: map[string]string{"env": "prod"}}},
		{"Vercel embedding", attrs("ai.operationId=ai.embedMany.doEmbed", "ai.model.id=e", `ai.values=["\"a\""]`, "ai.usage.tokens=4"),
			run{Kind: "embedding", Name: "e", Input: []byte(`["a"]`), Usage: &tokens{Input: 4}}},
		{"a negative count is unknown", attrs("gen_ai.operation.name=chat", "gen_ai.usage.input_tokens=-1", "gen_ai.usage.output_tokens=2") + "," + failed,
			run{Kind: "llm", Name: "span", Failed: true}},
		{"Traceloop", attrs("traceloop.span.kind=tool", "traceloop.entity.name=t", "traceloop.entity.output=plain text"),
			run{Kind: "tool", Name: "t", Output: []byte(`"plain text"`)}},
		{"MCP isError", attrs("mcp.method.name=tools/call", "gen_ai.tool.name=t", "error.type=tool_error"),
			run{Kind: "tool", Name: "t", Failed: true, Err: "tool_error"}},
		{"structured values", `"attributes":[{"key":"gen_ai.operation.name","value":{"stringValue":"execute_tool"}},
			{"value":{"kvlistValue":{"values":[{"value":{"intValue":"9007199254740993"},"key":"n"},{"key":"x"},
			{"key":"l","value":{"arrayValue":{"values":[{"boolValue":true},{"doubleValue":0.5},{},{"stringValue":"\""}]}}}]}},"key":"gen_ai.tool.call.arguments"}]`,
			run{Kind: "tool", Name: "span", Input: []byte(`{"n":9007199254740993,"x":null,"l":[true,0.5,null,"\""]}`)}},
	} {
		t.Run(tc.name, func(t *testing.T) {
			got := read(t, request(span(1, 0, "span", tc.fields))).Runs
			if diff := cmp.Diff([]*run{&tc.want}, got, cmpopts.IgnoreFields(run{}, "ID", "Start", "End", "StartSeq", "EndSeq")); diff != "" {
				t.Errorf("(-want +got):\n%s", diff)
			}
		})
	}
}

// outline lists the runs as "id<parent kind:name", with what else the rules decide.
func outline(trace *tracefile.Trace) string {
	var lines []string
	for _, r := range trace.Runs {
		line := fmt.Sprintf("%s<%s %s:%s", strings.TrimLeft(r.ID, "0"), strings.TrimLeft(r.ParentID, "0"), r.Kind, r.Name)
		if r.Usage != nil {
			line += fmt.Sprint(" in=", r.Usage.Input)
		}
		if r.Server != "" {
			line += fmt.Sprint(" @", r.Server, " ", r.Failed)
		}
		lines = append(lines, line)
	}
	return strings.Join(lines, "; ")
}

func TestTreeRules(t *testing.T) {
	const used = "gen_ai.usage.input_tokens=5"
	chat := func(more ...string) string {
		if more != nil {
			more = append(more, "gen_ai.usage.output_tokens=1")
		}
		return attrs(append(more, "gen_ai.operation.name=chat")...)
	}
	agent, tool := attrs("gen_ai.operation.name=invoke_agent", used), attrs("gen_ai.operation.name=execute_tool")
	call := attrs("mcp.method.name=tools/call")
	for _, tc := range []struct {
		name  string
		spans []string
		want  string
	}{
		{"plain spans vanish, but not a root", []string{span(3, 2, "t", tool), span(2, 1, "db"), span(1, 0, "GET")}, "1< chain:GET; 3<1 tool:t"},
		{"repeated usage is forgotten", []string{span(1, 0, "a", agent), span(2, 1, "x", attrs(used)), span(3, 2, "m", chat(used))},
			"1< agent:a; 3<1 llm:m in=5"},
		{"usage that no model call explains stays in sight", []string{span(1, 0, "GET"), span(2, 1, "x", attrs(used))},
			"1< chain:GET; 2<1 chain:x in=5"},
		{"a wrapper at the root", []string{span(1, 0, "m", chat(used)), span(2, 1, "m", chat(used))}, "2< llm:m in=5"},
		{"a wrapper hands down its usage", []string{span(1, 0, "m", chat(used)), span(2, 1, "m", chat())}, "2< llm:m in=5"},
		{"another model is no wrapper", []string{span(1, 0, "m", chat()), span(2, 1, "n", chat())}, "1< llm:m; 2<1 llm:n"},
		{"a tool leaves its llm", []string{span(1, 0, "GET"), span(2, 1, "m", chat()), span(3, 2, "x"), span(4, 3, "t", tool)},
			"1< chain:GET; 2<1 llm:m; 4<1 tool:t"},
		{"a tool stays under a root llm", []string{span(1, 0, "m", chat()), span(2, 1, "t", tool)}, "1< llm:m; 2<1 tool:t"},
		{"an MCP call across HTTP spans", []string{span(1, 0, "tools/call t", call), span(2, 1, "POST"),
			span(3, 2, "tools/call t", `"kind":2,"status":{"code":2}`, attrs("mcp.method.name=tools/call", "fastmcp.server.name=s")), span(4, 3, "m", chat())},
			"1< tool:t @s true; 4<1 llm:m"},
		{"an orphan names the missing span", []string{span(2, 9, "x"), span(3, 2, "t", tool)}, "3<9 tool:t"},
		{"a remote parent makes a root", []string{span(2, 9, "GET", `"flags":769`), span(3, 2, "t", tool)}, "2< chain:GET; 3<2 tool:t"},
		{"a cycle of plain spans", []string{span(1, 2, "x"), span(2, 1, "y"), span(3, 2, "t", tool)}, "3<2 tool:t"},
		{"a span sent twice", []string{span(1, 0, "m", chat(used)), span(1, 0, "m", chat(used))}, "1< llm:m in=5"},
		{"one span id in two traces", []string{span(1, 0, "a"), span(1, 0, "b", fmt.Sprintf(`"traceId":"%032x"`, 2))},
			"1< chain:a; 2-0000000000000001< chain:b"},
	} {
		if got := outline(read(t, request(tc.spans...))); got != tc.want {
			t.Errorf("%s:\n got %s\nwant %s", tc.name, got, tc.want)
		}
	}
}

func TestDeepChainOfPlainSpans(t *testing.T) {
	const depth = 50_000
	spans := []string{span(depth+1, depth, "t", attrs("gen_ai.operation.name=execute_tool"))}
	for id := depth; id > 0; id-- {
		spans = append(spans, span(id, id-1, "x"))
	}
	if got, want := outline(read(t, request(spans...))), "1< chain:x; c351<1 tool:t"; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

func TestSpellings(t *testing.T) {
	const usual = `{"resourceSpans":[{"scopeSpans":[{"spans":[{"traceId":"000102030405060708090a0b0c0d0e0f","spanId":"0001020304050a0b",
		"name":"m","kind":3,"startTimeUnixNano":"1700000000000000001","endTimeUnixNano":"1700000000000000002","status":{"code":2},"attributes":[
		{"key":"gen_ai.operation.name","value":{"stringValue":"chat"}},{"key":"gen_ai.usage.input_tokens","value":{"intValue":"7"}}]}]}]}]}`
	var sorted any
	if err := json.Unmarshal([]byte(usual), &sorted); err != nil {
		t.Fatal(err)
	}
	pretty, _ := json.MarshalIndent(sorted, "", "  ")
	replace := func(pairs ...string) string { return strings.NewReplacer(pairs...).Replace(usual) }
	want := read(t, usual)
	for name, file := range map[string]string{
		"sorted keys, BOM and CRLF": "\ufeff" + strings.ReplaceAll(string(pretty), "\n", "\r\n"),
		"numbers":                   replace(`"1700000000000000001"`, "1700000000000000001", `"7"`, "7"),
		"a double count":            replace(`"intValue":"7"`, `"doubleValue":7.0`),
		"upper-case ids":            replace("0a0b", "0A0B"),
		"unknown fields and nulls":  replace(`"name"`, `"links":[{"x":1}],"parentSpanId":null,"events":null,"name"`),
		"other signals, empty ones": usual + "\n{}\n" + `{"resourceLogs":[]}`,
		"snake case":                replace("resourceSpans", "resource_spans", "scopeSpans", "scope_spans", "spanId", "span_id", "stringValue", "string_value"),
		"Tempo": replace("resourceSpans", "batches", "000102030405060708090a0b0c0d0e0f", "AAECAwQFBgcICQoLDA0ODw==", "0001020304050a0b", "AAECAwQFCgs=",
			`"kind":3`, `"kind":"SPAN_KIND_CLIENT"`, `"code":2`, `"code":"STATUS_CODE_ERROR"`),
	} {
		if diff := cmp.Diff(want, read(t, file)); diff != "" {
			t.Errorf("%s (-want +got):\n%s", name, diff)
		}
	}
}

func TestBadInput(t *testing.T) {
	good := request(span(1, 0, "a")) + "\n"
	deep := strings.Repeat(`{"arrayValue":{"values":[`, maxValueDepth+2)
	for _, tc := range []struct{ second, want string }{
		{good[:len(good)-9], "cut off"},
		{request(`{"name":"x"}`), `span 2 ("x") has no spanId`},
		{request(`{"spanId":"xyz"}`), `spanId is "xyz", want 16 hex digits`},
		{request(span(2, 0, "a", `"status":{"code":"BROKEN"}`)), "want a number or a STATUS_CODE_ name"},
		{request(span(2, 0, "a", `"endTimeUnixNano":-1`)), "negative"},
		{request(span(2, 0, "a", `"attributes":{}`)), "want an array"},
		{request(span(2, 0, "a", `"attributes":[{"value":`+deep)), "deeper than the limit of 10000"},
		{`{"run_id":"x"}`, "has no resourceSpans"},
		{`{"resourceSpans":[{"scopeSpans":[{"scope":{` + attrs("agenttrace.format=2") + "}}]}]}", "upgrade agenttrace"},
	} {
		trace, err := tracefile.Read(strings.NewReader(good+tc.second), Format)
		if trace != nil || err == nil || !strings.HasPrefix(err.Error(), "line 2") || !strings.Contains(err.Error(), tc.want) {
			t.Errorf("got error %v, want one at line 2 that says %q", err, tc.want)
		}
	}
}

// FuzzDecode checks that whatever is read has valid payloads and can be written and read again.
func FuzzDecode(f *testing.F) {
	f.Add(written(f, randomTrace(1, 4)))
	f.Add(request(span(1, 2, "x", attrs("openinference.span.kind=LLM", "llm.input_messages.0.message.tool_calls.0.tool_call.function.arguments={}")),
		span(2, 1, "x", attrs("genkit:metadata:subtype=model", `genkit:output={"message":{"content":[{"toolRequest":{"input":1}}]},"usage":{"inputTokens":1}}`))))
	f.Add(request(span(1, 0, "x", attrs("ai.operationId=a.doStream", `ai.prompt.messages=[{"content":[{"output":{"type":1,"value":2}}]}]`)),
		span(2, 1, "x", `"kind":2`, attrs("mcp.method.name=tools/call"), `"events":[{"name":"gen_ai.choice","attributes":[{"key":"message","value":{"kvlistValue":{"values":[{"key":"a"}]}}}]}]`)))
	f.Fuzz(func(t *testing.T, file string) {
		trace, err := tracefile.Read(strings.NewReader(file), Format)
		if err != nil {
			return
		}
		for _, r := range trace.Runs {
			payloads := [][]byte{r.Input, r.Output}
			for _, m := range append(r.Prompt, r.Reply...) {
				for _, call := range m.ToolCalls {
					payloads = append(payloads, call.Args)
				}
			}
			for _, p := range payloads {
				if p != nil && !jsonscan.Valid(p) {
					t.Fatalf("the payload %q is not JSON", p)
				}
			}
		}
		if got, want := outline(read(t, written(t, trace))), outline(trace); got != want {
			t.Fatalf("read back %s, want %s", got, want)
		}
	})
}
