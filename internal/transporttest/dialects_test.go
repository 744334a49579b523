package transporttest

import (
	"fmt"
	"strings"
	"testing"

	"github.com/agenttrace/agenttrace"
)

const (
	responsesURL = "https://models.test/v1/responses"
	tenAndTwo    = `"prompt_tokens":10,"completion_tokens":2`
)

func events(data ...string) string { return "data: " + strings.Join(data, "\n\ndata: ") + "\n\n" }

func callFragment(call string) string { return `{"choices":[{"delta":{"tool_calls":[` + call + `]}}]}` }

// bill gives a run's model, usage as [input output cacheRead cacheWrite reasoning], cost, tool calls and error.
func bill(run agenttrace.Run) string {
	text := run.Model()
	if usage, ok := run.Usage(); ok {
		text += fmt.Sprint(" ", []int{usage.Input, usage.Output, usage.CacheRead, usage.CacheWrite, usage.Reasoning})
	}
	if cost, ok := run.Cost(); ok {
		text += fmt.Sprintf(" $%.6g", cost)
	}
	for _, call := range run.ToolCalls() {
		text += fmt.Sprintf(" %s=%s%s", call.ID, call.Name, call.Args)
	}
	if err := run.Err(); err != nil {
		text += " ERR " + err.Error()
	}
	return text
}

func TestDialects(t *testing.T) {
	const fallbackUsage = `"usage":{"input_tokens":20,"output_tokens":3,"iterations":[` +
		`{"type":"message","model":"dear","input_tokens":10,"output_tokens":1},` +
		`{"type":"message","model":"cheap","input_tokens":5,"output_tokens":1},` +
		`{"type":"fallback_message","model":"cheap","input_tokens":15,"output_tokens":2}]}`
	for _, tc := range []struct{ why, url, body, want string }{
		{"Moonshot counts inside the choice", chatURL,
			events(`{"choices":[{"delta":{},"finish_reason":"stop","usage":{`+tenAndTwo+`,"cached_tokens":4}}]}`, "[DONE]"), "m [10 2 4 0 0]"},
		{"LiteLLM's cache writes", chatURL,
			`{"usage":{` + tenAndTwo + `,"prompt_tokens_details":{"cached_tokens":4},"cache_creation_input_tokens":5}}`, "m [10 2 4 5 0]"},
		{"a zero under another spelling", chatURL,
			`{"usage":{` + tenAndTwo + `,"num_cached_tokens":4,"prompt_tokens_details":{"cached_tokens":0}}}`, "m [10 2 4 0 0]"},
		{"Ollama's cache", "https://models.test/api/chat",
			`{"done":true,"prompt_eval_count":10,"prompt_eval_cached_count":4,"eval_count":2}`, "m [10 2 4 0 0]"},

		{"OpenRouter with the caller's own key", chatURL,
			`{"usage":{` + tenAndTwo + `,"cost":0.5,"cost_details":{"upstream_inference_cost":2},"is_byok":true}}`, "m [10 2 0 0 0] $2.5"},
		{"and without the provider's charge", chatURL,
			`{"usage":{` + tenAndTwo + `,"cost":0,"is_byok":true,"cost_details":{"upstream_inference_cost":null}}}`, "m [10 2 0 0 0]"},
		{"OpenRouter with its key", chatURL,
			`{"usage":{` + tenAndTwo + `,"cost":2,"is_byok":false,"cost_details":{"upstream_inference_cost":2}}}`, "m [10 2 0 0 0] $2"},
		{"a cost stated in Anthropic's format", claudeURL, `{"usage":{"input_tokens":10,"output_tokens":2,"cost":2}}`, "m [10 2 0 0 0] $2"},
		{"a host's price is not the maker's", "https://api.together.xyz/v1/chat/completions",
			`{"model":"openai/gpt-oss-120b","usage":{` + tenAndTwo + `}}`, "openai/gpt-oss-120b [10 2 0 0 0]"},
		{"a model served only as a preview", responsesURL,
			`{"model":"computer-use-preview-2025-03-11","usage":{"input_tokens":1000,"output_tokens":0}}`,
			"computer-use-preview-2025-03-11 [1000 0 0 0 0] $0.003"},
		{"an image's embedding", "https://models.test/v1beta/models/gemini-embedding-2:embedContent",
			`{"model":"gemini-embedding-2","usageMetadata":{"promptTokenCount":1000,"promptTokenDetails":[{"modality":"IMAGE","tokenCount":1000}]}}`,
			"gemini-embedding-2 [1000 0 0 0 0] $0.00045"},
		{"Claude falls back", claudeURL, `{"model":"cheap",` + fallbackUsage + `}`, "cheap [30 4 0 0 0] $133"},
		{"Claude falls back in a stream", claudeURL, events(
			`{"type":"message_start","message":{"model":"dear","usage":{"input_tokens":10,"output_tokens":1}}}`,
			`{"type":"content_block_start","index":0,"content_block":{"type":"fallback","from":{"model":"dear"},"to":{"model":"cheap"}}}`,
			`{"type":"message_delta","delta":{"stop_reason":"end_turn"},`+fallbackUsage+`}`,
			`{"type":"message_stop"}`), "cheap [30 4 0 0 0] $133"},

		{"Groq stops a stream", chatURL, events(`{"choices":[],"x_groq":{"error":"over capacity"}}`, "[DONE]"), "m ERR over capacity"},
		{"an error as the finish reason alone", chatURL,
			events(`{"choices":[{"delta":{},"finish_reason":"error"}]}`, `{"usage":{`+tenAndTwo+`}}`, "[DONE]"), "m [10 2 0 0 0] ERR the response failed"},
		{"an error's zero value", responsesURL, `{"error":{"code":"","message":""},"status":"completed"}`, "m"},
		{"an error in no known shape", chatURL, `{"error":{"reason":7}}`, `m ERR {"reason":7}`},

		{"a call's zero value", chatURL, `{"choices":[{"message":{"function_call":{"arguments":"","name":""}}}]}`, "m"},
		{"calls with one index and no ids", chatURL, events(
			callFragment(`{"index":0,"function":{"name":"f","arguments":"{}"}}`),
			callFragment(`{"index":0,"function":{"name":"g","arguments":"{}"}}`), "[DONE]"), "m =f{} =g{}"},
		{"a name in fragments", chatURL, events(
			callFragment(`{"index":0,"id":"a","function":{"name":"look"}}`),
			callFragment(`{"index":0,"function":{"name":"up","arguments":"{}"}}`), "[DONE]"), "m a=lookup{}"},
		{"OpenAI's tools that the caller runs", responsesURL, `{"output":[
			{"type":"shell_call","call_id":"a","action":{"commands":["ls"]},"environment":null},
			{"type":"shell_call","call_id":"hosted","action":{},"environment":{"type":"container_reference"}},
			{"type":"local_shell_call","call_id":"b","action":{"type":"exec"}},
			{"type":"apply_patch_call","call_id":"c","operation":{"path":"x"}},
			{"type":"computer_call","call_id":"d","actions":[{"type":"wait"}],"action":null},
			{"type":"tool_search_call","call_id":"e","execution":"client","arguments":{"q":1}},
			{"type":"tool_search_call","execution":"server","arguments":{}},
			{"type":"web_search_call","action":{}},{"type":"mcp_call","name":"f","arguments":"{}"}]}`,
			`m a=shell{"commands":["ls"]} b=local_shell{"type":"exec"} c=apply_patch{"path":"x"} d=computer[{"type":"wait"}] e=tool_search{"q":1}`},
	} {
		t.Run(tc.why, func(t *testing.T) {
			ctx, tr := traced(t,
				agenttrace.WithPrice("dear", agenttrace.Price{Input: 1e7, Output: 1e7}),
				agenttrace.WithPrice("cheap", agenttrace.Price{Input: 1e6, Output: 1e6}))
			if got := fetch(t, serving(tc.body), post(ctx, tc.url, question)); got != tc.body {
				t.Errorf("the response changed to %s", got)
			}
			if got := bill(only(t, tr.Snapshot())); got != tc.want {
				t.Errorf("\n got %s\nwant %s", got, tc.want)
			}
		})
	}
}
