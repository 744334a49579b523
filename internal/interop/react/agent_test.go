package react

import (
	"context"
	"testing"

	"github.com/openai/openai-go/v4"
	"github.com/openai/openai-go/v4/option"

	"github.com/agenttrace/agenttrace/assert"
	"github.com/agenttrace/agenttrace/assert/llmtest"
)

var (
	tides   = query{"tides"}
	almanac = source{"almanac/tides"}
)

func newAgent(ctx context.Context, t *testing.T, model *llmtest.Model) Agent {
	t.Helper()
	tools, err := Tools(ctx, openLibrary(ctx, t))
	if err != nil {
		t.Fatal(err)
	}
	return Agent{Client: openai.NewClient(option.WithHTTPClient(model.Client())), Tools: tools}
}

func ask(ctx context.Context, t *testing.T, agent Agent) {
	t.Helper()
	if _, err := agent.Answer(ctx, "What causes tides?"); err != nil {
		t.Fatal(err)
	}
}

func TestFlakyToolIsTriedAgain(t *testing.T) {
	t.Parallel()
	ctx, tr := assert.Record(t)
	model := llmtest.Script(t, tr,
		llmtest.Call("search", tides),
		llmtest.Call("fetch", almanac),
		llmtest.Call("fetch", almanac).When("error: the shelf is busy"),
		llmtest.Call("cite", almanac).When("The Moon pulls the sea."),
		llmtest.Say("The Moon does. [almanac/tides]"),
	)
	ask(ctx, t, newAgent(ctx, t, model))

	assert.Count(t, tr, "tool:fetch[failed]", 1)
	assert.Always(t, tr, "agent:react -> tool:fetch[server=library]")

	assert.Trajectory(t, tr, []assert.Call{
		{Name: "search", Args: tides},
		{Name: "fetch"},
		{Name: "cite", Args: almanac},
	}, assert.InOrder, assert.ExactArgs)
	assert.Answered(t, tr)

	assert.Costed(t, tr)
	assert.Never(t, tr, "tool:* ->> llm:*")

	assert.Golden(t, tr, assert.Ordered())
}

func TestRateLimitIsWaitedOut(t *testing.T) {
	t.Parallel()
	ctx, tr := assert.Record(t)
	model := llmtest.Script(t, tr, llmtest.Status(429), llmtest.Say("The Moon does."))
	ask(ctx, t, newAgent(ctx, t, model))

	assert.NoErrors(t, tr)
	assert.Count(t, tr, "llm:*", 1) // the SDK's retry is part of the same run
}
