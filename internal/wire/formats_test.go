package wire_test

import (
	"bytes"
	"compress/gzip"
	"compress/zlib"
	"encoding/base64"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"
	"testing"

	"github.com/agenttrace/agenttrace/internal/wire"
)

const (
	chatURL      = "https://api.openai.com/v1/chat/completions"
	responsesURL = "https://api.openai.com/v1/responses"
	embedURL     = "https://api.openai.com/v1/embeddings"
	claudeURL    = "https://api.anthropic.com/v1/messages"
	geminiURL    = "https://generativelanguage.googleapis.com/v1beta/models/g:streamGenerateContent"
	vertexURL    = "https://us-east5-aiplatform.googleapis.com/v1/projects/p/locations/us-east5/publishers/"
	bedrockURL   = "https://bedrock-runtime.us-east-1.amazonaws.com/model/"
	ollamaURL    = "http://localhost:11434/api/chat"
)

func sse(events ...string) string { return "data: " + strings.Join(events, "\n\ndata: ") + "\n\n" }

func chunks(events ...string) string {
	var b []byte
	for _, e := range events {
		b = wire.AppendFrame(b, "chunk", fmt.Appendf(nil, `{"bytes":%q,"p":"abc"}`, base64.StdEncoding.EncodeToString([]byte(e))))
	}
	return string(b)
}

func newDecoder(t testing.TB, address string, status int, h http.Header) *wire.Decoder {
	t.Helper()
	e := endpoint(t, address)
	r, _ := e.Request(nil)
	return e.NewDecoder(r, &http.Response{StatusCode: status, Header: h})
}

func show(messages []wire.Message) string {
	var lines []string
	for _, m := range messages {
		line := m.Role + m.ToolCallID + ":" + m.Content
		for _, c := range m.ToolCalls {
			line += fmt.Sprintf(" %s=%s%s", c.ID, c.Name, c.Args)
		}
		if m.FinishReason != "" {
			line += " (" + m.FinishReason + ")"
		}
		lines = append(lines, line)
	}
	return strings.Join(lines, " | ")
}

func summary(r wire.Reply) string {
	s := show(r.Messages)
	if r.HasUsage {
		s += fmt.Sprintf(" %v", r.Usage)
	}
	if r.Err != nil {
		s += " ERR " + r.Err.Error()
	} else if r.Unread != "" {
		s += " UNREAD " + r.Unread
	}
	return strings.TrimSpace(s)
}

var claudeEvents = []string{
	`{"type":"message_start","message":{"model":"c","content":[],"usage":{"input_tokens":40,"output_tokens":2}}}`,
	`{"type":"content_block_start","index":0,"content_block":{"type":"tool_use","id":"t","name":"f","input":{}}}`,
	`{"type":"content_block_delta","index":0,"delta":{"type":"input_json_delta","partial_json":"{\"a\": "}}`,
	`{"type":"content_block_delta","index":0,"delta":{"type":"input_json_delta","partial_json":"1}"}}`,
	`{"type":"message_delta","delta":{"stop_reason":"tool_use"},"usage":{"input_tokens":null,"output_tokens":30}}`,
	`{"type":"message_stop","amazon-bedrock-invocationMetrics":{"inputTokenCount":40,"outputTokenCount":30}}`,
}

const (
	hi        = `{"choices":[{"index":0,"delta":{"content":"hi"}}]}`
	stop      = `{"choices":[{"index":0,"delta":{},"finish_reason":"stop"}]}`
	chatUsage = `{"choices":[],"usage":{"prompt_tokens":12,"completion_tokens":7}}`
	geminiHi  = `{"candidates":[{"content":{"parts":[{"text":"hm","thought":true},{"text":"hi"}]}}],"usageMetadata":{"promptTokenCount":5}}`
)

// Usage prints as {input output cacheRead cacheWrite reasoning}.
var replies = []struct {
	name, url  string
	status     int
	header     http.Header
	body, want string
}{
	{name: "chat with CR line ends and a BOM", url: chatURL, body: "\uFEFF" + strings.ReplaceAll(sse(hi, stop, chatUsage, "[DONE]"), "\n", "\r"),
		want: "assistant:hi (stop) {12 7 0 0 0}"},
	{name: "chat without blank lines", url: chatURL, body: strings.ReplaceAll(sse(hi, stop, chatUsage, "[DONE]"), "\n\n", "\n"),
		want: "assistant:hi (stop) {12 7 0 0 0}"},
	{name: "chat with an event on two lines and no end marker", url: chatURL, body: sse(hi, stop) + "data: {\"usage\":\r\ndata: {\"prompt_tokens\":1,\"completion_tokens\":2}}",
		want: "assistant:hi (stop) {1 2 0 0 0}"},
	{name: "chat calls that share index 0", url: chatURL, body: sse(
		`{"choices":[{"delta":{"tool_calls":[{"index":0,"id":"a","function":{"name":"f","arguments":"{\"x\""}}]}}]}`,
		`{"choices":[{"delta":{"tool_calls":[{"index":0,"id":"a","function":{"name":"f","arguments":":1}"}}]}}]}`,
		`{"choices":[{"delta":{"tool_calls":[{"index":0,"id":"b","function":{"name":"g","arguments":"{\"y"}}]}}]}`, "[DONE]"),
		want: `assistant: a=f{"x":1} b=g"{\"y" UNREAD the response reports no usage`},
	{name: "chat with a running count, cut", url: chatURL, body: sse(`{"choices":[{"delta":{"content":"hi"}}],"usage":{"prompt_tokens":1,"completion_tokens":1}}`),
		want: "assistant:hi ERR the response was cut off after event 1"},
	{name: "legacy completion", url: "https://api.openai.com/v1/completions", body: `{"choices":[{"text":"hi","finish_reason":"length"}],"usage":{"prompt_tokens":1,"completion_tokens":2}}`,
		want: "assistant:hi (length) {1 2 0 0 0}"},
	{name: "JSON after a BOM and blank lines", url: chatURL, body: "\uFEFF\r\n\r\n" + chatUsage, want: "{12 7 0 0 0}"},
	{name: "empty usage", url: chatURL, body: `{"usage":{}}`, want: "UNREAD the response reports no usage"},
	{name: "half a usage", url: chatURL, body: `{"usage":{"prompt_tokens":3}}`, want: "UNREAD the response reports no usage"},
	{name: "negative count", url: chatURL, body: `{"usage":{"prompt_tokens":-3,"completion_tokens":1}}`, want: "ERR the response is malformed"},
	{name: "count of the wrong type", url: chatURL, body: `{"usage":{"prompt_tokens":"many","completion_tokens":1}}`, want: "ERR the response is malformed"},
	{name: "cut after the usage", url: chatURL, body: `{"usage":{"prompt_tokens":3,"completion_tokens":1},"choices":`, want: "ERR the response is malformed"},
	{name: "malformed event", url: chatURL, body: sse(hi, "{oops", "[DONE]"), want: "assistant:hi ERR event 2 of the response is malformed"},
	{name: "a page in a 200", url: chatURL, body: "<html>Sign in</html>", want: "ERR the response holds no JSON and no events"},
	{name: "empty", url: chatURL, want: "ERR the response holds no JSON and no events"},
	{name: "502 page", url: chatURL, status: 502, body: "<html>down</html>\n", want: "ERR 502 Bad Gateway: <html>down</html>"},
	{name: "error after a BOM", url: chatURL, status: 500, body: "\uFEFF" + `{"error":{"message":"boom"}}`, want: "ERR 500 Internal Server Error: boom"},
	{name: "529", url: claudeURL, status: 529, body: `{"type":"error","error":{"type":"overloaded_error","message":"Overloaded"}}`, want: "ERR 529: Overloaded"},
	{name: "503 in an array", url: geminiURL, status: 503, body: `[{"error":{"code":503,"message":"busy"}}]`, want: "ERR 503 Service Unavailable: busy"},
	{name: "responses failed", url: responsesURL, body: sse(
		`{"type":"response.output_text.delta","delta":"hi"}`,
		`{"type":"response.failed","response":{"status":"failed","output":[],"error":{"code":"server_error","message":"boom"},"usage":null}}`),
		want: "assistant:hi (failed) ERR boom"},
	{name: "responses whose last event leaves the output out", url: responsesURL, body: sse(
		`{"type":"response.output_item.added","output_index":1,"item":{"type":"function_call","call_id":"a","name":"f","arguments":""}}`,
		`{"type":"response.function_call_arguments.delta","output_index":1,"delta":"{\"x\":1}"}`,
		`{"type":"response.output_item.done","output_index":1,"item":{"type":"function_call","call_id":"a","name":"f","arguments":"{\"x\":1}"}}`,
		`{"type":"response.completed","response":{"status":"completed","output":[],"usage":{"input_tokens":1,"output_tokens":2}}}`),
		want: `assistant: a=f{"x":1} (completed) {1 2 0 0 0}`},
	{name: "Claude on Vertex", url: vertexURL + "anthropic/models/claude@1:streamRawPredict", body: sse(claudeEvents...),
		want: `assistant: t=f{"a":1} (tool_use) {40 30 0 0 0}`},
	{name: "Claude on Bedrock", url: bedrockURL + "anthropic.claude/invoke-with-response-stream", body: chunks(claudeEvents...),
		want: `assistant: t=f{"a":1} (tool_use) {40 30 0 0 0}`},
	{name: "Claude cut before its count", url: claudeURL, body: sse(claudeEvents[:4]...), want: `assistant: t=f{"a":1} ERR the response was cut off after event 4`},
	{name: "Claude's compaction", url: claudeURL, body: `{"type":"message","usage":{"input_tokens":10,"output_tokens":1,"iterations":[
		{"type":"compaction","input_tokens":500,"cache_read_input_tokens":100,"output_tokens":20},{"type":"message","input_tokens":10,"output_tokens":1}]}}`,
		want: "{610 21 100 0 0}"},
	{name: "Llama on Bedrock", url: bedrockURL + "meta.llama/invoke", body: `{"generation":"hi","stop_reason":"stop"}`,
		header: http.Header{"X-Amzn-Bedrock-Input-Token-Count": {"4"}, "X-Amzn-Bedrock-Output-Token-Count": {"6"}}, want: "assistant:hi (stop) {4 6 0 0 0}"},
	{name: "Nova on Bedrock", url: bedrockURL + "amazon.nova/invoke-with-response-stream", body: chunks(
		`{"contentBlockDelta":{"delta":{"text":"hi"},"contentBlockIndex":0}}`, `{"messageStop":{"stopReason":"end_turn"}}`,
		`{"metadata":{},"amazon-bedrock-invocationMetrics":{"inputTokenCount":4,"outputTokenCount":6}}`), want: "assistant:hi (end_turn) {4 6 0 0 0}"},
	{name: "Titan's embedding", url: bedrockURL + "amazon.titan-embed-text-v2:0/invoke", body: `{"embedding":[-0.1,2],"inputTextTokenCount":3}`, want: "{3 0 0 0 0}"},
	{name: "damaged frame", url: bedrockURL + "m/converse-stream", body: strings.Replace(chunks(hi), "abc", "abd", 1), want: "ERR event 1 of the response is malformed"},
	{name: "error in a Gemini stream", url: geminiURL, body: sse(geminiHi, `{"error":{"code":500,"message":"boom"}}`), want: "assistant:hi {5 0 0 0 0} ERR boom"},
	{name: "bare error in a Gemini stream", url: geminiURL, body: sse(geminiHi) + "{\n  \"error\": {\n    \"message\": \"boom\"\n  }\n}\n", want: "assistant:hi {5 0 0 0 0} ERR boom"},
	{name: "Gemini cut", url: geminiURL, body: "[" + geminiHi + ",", want: "assistant:hi ERR the response was cut off after event 1"},
	{name: "Gemini's streamed arguments", url: geminiURL, body: sse(
		`{"candidates":[{"content":{"parts":[{"functionCall":{"name":"f","willContinue":true}}]}}]}`,
		`{"candidates":[{"content":{"parts":[{"functionCall":{"partialArgs":[{"jsonPath":"$.to[0].city","stringValue":"Os","willContinue":true}],"willContinue":true}}]}}]}`,
		`{"candidates":[{"content":{"parts":[{"functionCall":{"partialArgs":[{"jsonPath":"$.to[0].city","stringValue":"lo"},{"jsonPath":"$['a b']","numberValue":2}],"willContinue":true}}]}}]}`,
		`{"candidates":[{"content":{"parts":[{"functionCall":{}}]},"finishReason":1}],"usageMetadata":{"promptTokenCount":5,"candidatesTokenCount":1}}`),
		want: `assistant: =f{"a b":2,"to":[{"city":"Oslo"}]} (STOP) {5 1 0 0 0}`},
	{name: "Ollama without a content type", url: ollamaURL, body: `{"message":{"content":"h"}}` + "\n" + `{"message":{"content":"i"},"done":true,"prompt_eval_count":1,"eval_count":2}`,
		want: "assistant:hi {1 2 0 0 0}"},
	{name: "embeddings in base64", url: embedURL, body: `{"data":[{"embedding":"` + strings.Repeat(`AB\/`, 3000) + `"},{"embedding":[ 1,2]}],"usage":{"prompt_tokens":8}}`, want: "{8 0 0 0 0}"},
}

func TestReplies(t *testing.T) {
	for _, tc := range replies {
		t.Run(tc.name, func(t *testing.T) {
			for _, encoding := range []string{"", "gzip", "deflate", "x-gzip"} {
				for _, size := range []int{1, 7, 1 << 20} {
					d := newDecoder(t, tc.url, max(tc.status, 200), tc.header)
					o, err := wire.Inflate(encoding, d)
					if err != nil {
						t.Fatal(err)
					}
					feed(o, compress(t, encoding, tc.body), size)
					if got := summary(d.Reply); got != tc.want && !strings.HasPrefix(got, tc.want+": ") {
						t.Fatalf("%s in pieces of %d:\n got %s\nwant %s", encoding, size, got, tc.want)
					}
				}
			}
		})
	}
}

func compress(t testing.TB, encoding, text string) []byte {
	var buf bytes.Buffer
	var w io.WriteCloser
	switch encoding {
	case "gzip":
		w = gzip.NewWriter(&buf)
	case "deflate":
		w = zlib.NewWriter(&buf)
	case "x-gzip": // in several members, as from a proxy that compresses each piece
		return append(compress(t, "gzip", text[:len(text)/2]), compress(t, "gzip", text[len(text)/2:])...)
	default:
		return []byte(text)
	}
	if _, err := io.WriteString(w, text); err != nil {
		t.Fatal(err)
	}
	if err := w.Close(); err != nil {
		t.Fatal(err)
	}
	return buf.Bytes()
}

var requests = []struct{ url, body, want string }{
	{chatURL, `{"messages":[{"content":"be brief","role":"system"},
		{"role":"user","content":[{"type":"text","text":"what?"},{"type":"image_url","image_url":{"url":"u"}}]},
		{"role":"assistant","content":null,"tool_calls":[{"id":"1","function":{"name":"f","arguments":"{\"a\":1}"}}]},
		{"role":"tool","tool_call_id":"1","content":"ok"}]}`, ""},
	{responsesURL, `{"input":[{"role":"user","content":[{"type":"input_text","text":"what?"},{"type":"input_image"}]},
		{"type":"reasoning","summary":[]},{"type":"function_call","call_id":"1","name":"f","arguments":"{\"a\":1}"},
		{"type":"function_call_output","call_id":"1","output":"ok"}],"instructions":"be brief"}`, ""},
	{claudeURL, `{"messages":[{"role":"user","content":[{"type":"text","text":"what?"},{"type":"image"}]},
		{"role":"assistant","content":[{"type":"thinking","thinking":"hm"},{"type":"tool_use","id":"1","name":"f","input":{"a":1}}]},
		{"role":"user","content":[{"type":"tool_result","tool_use_id":"1","content":[{"type":"text","text":"ok"}]}]}],"system":"be brief"}`, ""},
	{geminiURL, `{"contents":[{"parts":[{"text":"what?"},{"inlineData":{"mimeType":"image/png"}}]},
		{"role":"model","parts":[{"functionCall":{"id":"1","name":"f","args":{"a":1}}}]},
		{"role":"user","parts":[{"functionResponse":{"id":"1","name":"f","response":"ok"}}]}],"systemInstruction":{"parts":[{"text":"be brief"}]}}`, ""},
	{bedrockURL + "m/converse", `{"messages":[{"role":"user","content":[{"text":"what?"},{"image":{}}]},
		{"role":"assistant","content":[{"toolUse":{"toolUseId":"1","name":"f","input":{"a":1}}}]},
		{"role":"user","content":[{"toolResult":{"toolUseId":"1","content":[{"text":"ok"}]}}]}],"system":[{"text":"be brief"}]}`, ""},
	{bedrockURL + "m/invoke", `{"anthropic_version":"v","messages":[{"role":"user","content":[
		{"type":"tool_result","tool_use_id":"1","content":"a"},{"type":"tool_result","tool_use_id":"2","content":"b"},{"type":"text","text":"so?"}]}]}`,
		"tool1:a | tool2:b | user:so?"},
	{"http://localhost:11434/api/generate", `{"prompt":"why?","system":"be brief"}`, "system:be brief | user:why?"},
	{chatURL, `{"messages":[{"role":"user","content":"first"},`, "user:first"},
}

func TestMessages(t *testing.T) {
	for _, tc := range requests {
		want := tc.want
		if want == "" {
			want = "system:be brief | user:what?\n[image] | assistant: 1=f{\"a\":1} | tool1:ok"
		}
		if got := show(endpoint(t, tc.url).Messages([]byte(tc.body))); got != want {
			t.Errorf("%s:\n got %q\nwant %q", tc.url, got, want)
		}
	}
}

func TestDetect(t *testing.T) {
	for _, tc := range []struct{ url, body, want string }{
		{"https://gateway.test/v1/messages", `{"model":"c"}`, "anthropic_messages  c"},
		{"https://eu.api.openai.com/v1/chat/completions/", `{"model":"m"}`, "openai_chat openai m"},
		{"https://api.openai.com.example.test/chat/completions", `{"model":"m"}`, "openai_chat  m"},
		{"https://r.openai.azure.com/openai/deployments/prod/chat/completions", `{}`, "openai_chat azure prod"},
		{vertexURL + "anthropic/models/claude@1:rawPredict", `{}`, "anthropic_messages google claude@1"},
		{bedrockURL + "arn%3Aaws%3Abedrock%3Aprofile%2Fx/converse", `{}`, "bedrock_converse aws arn:aws:bedrock:profile/x"},
		{vertexURL + "anthropic/models/count-tokens:rawPredict", `{"model":"c"}`, ""},
		{vertexURL + "google/models/imagen-4:predict", `{}`, ""},
		{"https://api.openai.com/v1/threads/t/messages", `{}`, ""},
		{"https://api.anthropic.com/v1/messages/batches", `{}`, ""},
		{"https://gateway.test/v1/responses", "\uFEFF" + `{"model":"m"}`, "openai_responses  m"},
		{"https://shop.test/api/chat", `{"text":"hello"}`, ""},
		{"https://shop.test/surveys/1/responses", `name=x`, ""},
	} {
		u, err := url.Parse(tc.url)
		if err != nil {
			t.Fatal(err)
		}
		got := ""
		if e, ok := wire.Detect(http.MethodPost, u); ok {
			if r, ok := e.Request([]byte(tc.body)); ok {
				got = fmt.Sprintf("%s %s %s", e.API, e.Provider, r.Model)
			}
		}
		if got != tc.want {
			t.Errorf("%s: got %q, want %q", tc.url, got, tc.want)
		}
	}
}
