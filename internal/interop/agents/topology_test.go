package agents

import (
	"fmt"
	"testing"

	"github.com/agenttrace/agenttrace/assert"
	"github.com/agenttrace/agenttrace/assert/llmtest"
)

func TestOneScriptThreeSDKs(t *testing.T) {
	script := []llmtest.Turn{
		llmtest.Call("search", `{"q":"tides"}`).Call("almanac", `{"q":"moon"}`),
		llmtest.Status(429),
		llmtest.Say("Tides follow the moon.").When("notes on tides").When("notes on moon"),
	}
	for name, sdk := range map[string]SDK{"gpt-4o": OpenAIChat, "claude-sonnet-4-5": Anthropic, "gemini-2.5-flash": Gemini} {
		ctx, tr := assert.Record(t)
		config := Config{Client: llmtest.Script(t, tr, script...).Client(), Model: name, Key: "test"}
		if got, err := Answer(ctx, sdk, config, "Why are there tides?"); got != "Tides follow the moon." {
			t.Errorf("%s: got %q, %v", name, got, err)
		}
		want := "[{agent:answer llm:" + name + " 2 1} {agent:answer tool:almanac 1 1} {agent:answer tool:search 1 1}]"
		if got := fmt.Sprint(tr.Snapshot().Topology().Edges); got != want {
			t.Errorf("got the edges %s, want %s", got, want)
		}
		assert.Answered(t, tr)
		assert.Costed(t, tr)
	}
}
