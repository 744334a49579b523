package supervisor

import (
	"testing"
	"testing/synctest"
	"time"

	"github.com/agenttrace/agenttrace"
	"github.com/agenttrace/agenttrace/assert"
	"github.com/agenttrace/agenttrace/assert/llmtest"
	"github.com/agenttrace/agenttrace/internal/examples/chat"
)

func TestWorkersRunSideBySide(t *testing.T) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		ctx, tr := assert.Record(t)
		model := llmtest.Script(t, tr,
			llmtest.Say("flights\nhotels\nweather").When("Split the task"),
			llmtest.Say("Fly at nine.").When("flights").Delay(time.Minute),
			llmtest.Say("Stay by the port.").When("hotels").Delay(time.Minute),
			llmtest.Say("Expect rain.").When("weather").Delay(time.Minute),
			llmtest.Say("Go, with a coat.").When("Fly at nine.").When("Stay by the port.").When("Expect rain."),
		)

		if _, err := Report(ctx, chat.Client{HTTP: model.Client()}, "Plan a trip to Bergen."); err != nil {
			t.Fatal(err)
		}
		assert.Budget(t, tr, assert.Limits{Duration: time.Minute}) // one after another, they would take three
		assert.Golden(t, tr, assert.Ordered(), assert.WithPayloads())

		assert.Costed(t, tr)
		spend := tr.Snapshot().Runs(agenttrace.Filter{Kind: agenttrace.LLM, Name: "gpt-4o"}).Totals()
		if spend.LLMCalls != 2 || spend.Cost > 0.001 {
			t.Errorf("gpt-4o cost $%f in %d calls, want at most $0.001 in 2", spend.Cost, spend.LLMCalls)
		}
	})
}

func TestOneWorkerFails(t *testing.T) {
	t.Parallel()
	ctx, tr := assert.Record(t)
	model := llmtest.Script(t, tr,
		llmtest.Say("flights\nhotels\nweather").When("Split the task"),
		llmtest.Status(500).When("hotels"),
		llmtest.Say("Noted.").When("Take notes").Times(2),
		llmtest.Say("Go.").When("Merge the notes"),
	)

	if _, err := Report(ctx, chat.Client{HTTP: model.Client()}, "Plan a trip to Bergen."); err != nil {
		t.Fatal(err)
	}
	assert.Input(t, tr, "agent:worker[failed]", "hotels")
	assert.Rate(t, tr, "agent:worker -> llm:*", 0.6)
}
