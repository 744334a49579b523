package critic

import (
	"errors"
	"testing"

	"github.com/agenttrace/agenttrace/assert"
	"github.com/agenttrace/agenttrace/assert/llmtest"
	"github.com/agenttrace/agenttrace/internal/examples/chat"
)

func TestSecondDraftApproved(t *testing.T) {
	t.Parallel()
	ctx, tr := assert.Record(t)
	model := llmtest.Script(t, tr,
		llmtest.Say("The sea goes up and down."),
		llmtest.Say("Name the cause."),
		llmtest.Say("The Moon pulls the sea.").When("Name the cause."), // only if the review reached the writer
		llmtest.Say("APPROVED"),
	)
	editor := Editor{Models: chat.Client{HTTP: model.Client()}, MaxRounds: 3}

	if text, err := editor.Write(ctx, "tides"); err != nil || text != "The Moon pulls the sea." {
		t.Errorf("Write = %q, %v; want the second draft", text, err)
	}
	assert.Count(t, tr, "agent:writer", 2)
	assert.Golden(t, tr, assert.Ordered()) // with the back-edge from critic to writer
}

func TestCriticNeverSatisfied(t *testing.T) {
	t.Parallel()
	ctx, tr := assert.Record(t)
	model := llmtest.Script(t, tr,
		llmtest.Say("Try again.").When("Review the draft.").Forever(),
		llmtest.Say("The sea goes up and down.").Forever(),
	)
	editor := Editor{Models: chat.Client{HTTP: model.Client()}, MaxRounds: 3}

	if _, err := editor.Write(ctx, "tides"); !errors.Is(err, ErrNotApproved) {
		t.Errorf("Write failed with %v, want %v", err, ErrNotApproved)
	}
	assert.Budget(t, tr, assert.Limits{LLMCalls: 6, Cost: 0.001})
}
