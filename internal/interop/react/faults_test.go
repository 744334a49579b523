package react

import (
	"context"
	"encoding/json"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"
	"github.com/openai/openai-go/v4"

	"github.com/agenttrace/agenttrace"
	"github.com/agenttrace/agenttrace/assert"
	"github.com/agenttrace/agenttrace/assert/llmtest"
	"github.com/agenttrace/agenttrace/internal/testenv"
)

var done = llmtest.Say("The Moon does.")

// plant replaces the code of one of the agent's tools.
func plant(agent Agent, name string, call func(context.Context, json.RawMessage) (string, error)) {
	tool := agent.Tools[name]
	tool.Call = agenttrace.Wrap(agenttrace.Tool, name, call)
	agent.Tools[name] = tool
}

func TestCitesBeforeSearching(t *testing.T) {
	ctx, tr := assert.Record(t)
	ask(ctx, t, newAgent(ctx, t, llmtest.Script(t, tr, llmtest.Call("cite", almanac), llmtest.Call("search", tides), done)))

	ft := testenv.Fake(t)
	assert.Before(ft, tr, "tool:search", "tool:cite")
	ft.Want(`
tool:search before tool:cite held in 0 of 1 run
tool:cite, input {"page":"almanac/tides"} (agent.go:N)
  agent:react
  ├─ llm:gpt-4o  5 in, 7 out, $0.000082
  ├─ tool:cite   <- too early
  ├─ llm:gpt-4o  16 in, 5 out, $0.000090
  ├─ tool:search on mcp:library   <- started later
  └─ llm:gpt-4o  24 in, 4 out, $0.000100
`)
}

// No Go error is returned anywhere, and the tool's own span ends well.
func TestIsErrorIgnored(t *testing.T) {
	ctx, tr := assert.Record(t)
	agent := newAgent(ctx, t, llmtest.Script(t, tr, llmtest.Call("fetch", almanac), done))
	library := openLibrary(ctx, t)
	plant(agent, "fetch", func(ctx context.Context, args json.RawMessage) (string, error) {
		result, err := library.CallTool(ctx, &mcp.CallToolParams{Name: "fetch", Arguments: args})
		if err != nil {
			return "", err
		}
		return textOf(result), nil
	})
	ask(ctx, t, agent)

	ft := testenv.Fake(t)
	assert.NoErrors(ft, tr)
	ft.Want(`
no errors held in 3 of 4 runs
tool:fetch, input {"page":"almanac/tides"} (agent.go:N)
  agent:react
  ├─ llm:gpt-4o 5 in, 8 out, $0.000092
  ├─ tool:fetch on mcp:library, ✗ the shelf is busy   <- failed
  └─ llm:gpt-4o 16 in, 4 out, $0.000080
`)
	ft = testenv.Fake(t)
	assert.Always(ft, tr, "agent:react -> tool:fetch")
	ft.Want(`
agent:react -> tool:fetch held in 0 of 1 run
missed in run 1 of 1, input "What causes tides?" (agent.go:N)
  agent:react
  ├─ llm:gpt-4o 5 in, 8 out, $0.000092
  ├─ tool:fetch on mcp:library, ✗ the shelf is busy   <- called, but failed
  └─ llm:gpt-4o 16 in, 4 out, $0.000080
`)
}

func TestToolCallsAModel(t *testing.T) {
	ctx, tr := assert.Record(t)
	agent := newAgent(ctx, t, llmtest.Script(t, tr, llmtest.Call("cite", almanac), llmtest.Say("[1]").When("Format"), done))
	plant(agent, "cite", func(ctx context.Context, _ json.RawMessage) (string, error) {
		return formatCitation(ctx, agent.Client)
	})
	ask(ctx, t, agent)

	ft := testenv.Fake(t)
	assert.Never(ft, tr, "tool:* ->> llm:*")
	ft.Want(`
never tool:* ->> llm:* does not hold: it happened in 1 of 1 run
in run 1 of 1, input {"page":"almanac/tides"} (agent.go:N)
  tool:cite
  └─ llm:gpt-4o-mini 5 in, 1 out, $0.000001   <- forbidden
`)
}

// This needs no check: Record reports it when the test ends.
func TestToolCallsAModelWithoutItsContext(t *testing.T) {
	ft := testenv.Fake(t)
	ctx, tr := assert.Record(ft)
	agent := newAgent(ctx, t, llmtest.Script(t, tr, llmtest.Call("cite", almanac), llmtest.Say("[1]").When("Format"), done))
	plant(agent, "cite", func(context.Context, json.RawMessage) (string, error) {
		return formatCitation(context.Background(), agent.Client)
	})
	ask(ctx, t, agent)

	ft.Finish()
	ft.Want(`
the trace has 1 problem
lost context: llm:gpt-4o-mini (faults_test.go:N) was called without the traced context, so its parent is unknown
pass the context down, and to an httptest server as its Config.BaseContext; if that is intended, call assert.Allow(t, tr, agenttrace.ProblemLostContext)
`)
}

func TestModelCallTypedAsTool(t *testing.T) {
	ctx, tr := assert.Record(t)
	assert.Allow(t, tr, agenttrace.ProblemMistyped)
	agent := newAgent(ctx, t, llmtest.Script(t, tr, llmtest.Call("cite", almanac), done))
	plant(agent, "cite", func(ctx context.Context, _ json.RawMessage) (string, error) {
		agenttrace.SpanFromContext(ctx).SetUsage(agenttrace.Usage{Input: 900, Output: 30})
		return "[1]", nil
	})
	ask(ctx, t, agent)

	ft := testenv.Fake(t)
	assert.Costed(ft, tr)
	ft.Want(`
a cost on every model call held in 2 of 3 runs
tool:cite, input {"page":"almanac/tides"} (agent.go:N)
  a model call is billed only as a run of kind agenttrace.LLM
  agent:react
  ├─ llm:gpt-4o 5 in, 7 out, $0.000082
  ├─ tool:cite  900 in, 30 out   <- has usage, but its kind is tool
  └─ llm:gpt-4o 13 in, 4 out, $0.000073
`)
}

func TestAskedToolNeverRan(t *testing.T) {
	ctx, tr := assert.Record(t)
	agent := newAgent(ctx, t, llmtest.Script(t, tr, llmtest.Call("search", tides).Call("cite", almanac), done))
	delete(agent.Tools, "cite")
	ask(ctx, t, agent)

	ft := testenv.Fake(t)
	assert.Answered(ft, tr)
	ft.Want(`
a tool run for each call the model asked for held in 1 of 2 calls
llm:gpt-4o, under agent:react with input "What causes tides?" (agent.go:N)
  never ran: cite {"page":"almanac/tides"}
  agent:react
  ├─ llm:gpt-4o  5 in, 12 out, $0.000132   <- asked here
  ├─ tool:search on mcp:library
  └─ llm:gpt-4o  25 in, 4 out, $0.000102
`)
}

func formatCitation(ctx context.Context, client openai.Client) (string, error) {
	completion, err := client.Chat.Completions.New(ctx, openai.ChatCompletionNewParams{
		Model:    "gpt-4o-mini",
		Messages: []openai.ChatCompletionMessageParamUnion{openai.UserMessage("Format the citation.")},
	})
	if err != nil {
		return "", err
	}
	return completion.Choices[0].Message.Content, nil
}
