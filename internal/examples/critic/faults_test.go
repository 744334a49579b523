package critic

import (
	"errors"
	"testing"

	"github.com/agenttrace/agenttrace/assert"
	"github.com/agenttrace/agenttrace/assert/llmtest"
	"github.com/agenttrace/agenttrace/internal/examples/chat"
	"github.com/agenttrace/agenttrace/internal/testenv"
)

func TestLoopOverrunsBudget(t *testing.T) {
	ctx, tr := assert.Record(t)
	model := llmtest.Script(t, tr, llmtest.Say("Try again.").Forever())
	editor := Editor{Models: chat.Client{HTTP: model.Client()}, MaxRounds: 30}
	if _, err := editor.Write(ctx, "tides"); !errors.Is(err, ErrNotApproved) {
		t.Fatal(err)
	}

	ft := testenv.Fake(t)
	assert.Budget(ft, tr, assert.Limits{LLMCalls: 6, Cost: 0.001})
	ft.Want(`
the budget held in 0 of 1 root
over in root 1 of 1, input "tides" (critic.go:N)
  cost $0.002497, limit $0.001000
  60 llm calls, limit 6
  most run: agent:writer ×30, agent:critic ×30, llm:gpt-4o ×30
  agent:editor    ✗ the critic approved no draft
  ├─ agent:writer (1 call not shown)
  ├─ agent:critic (1 call not shown)
  ├─ agent:writer (1 call not shown)
  ├─ agent:critic (1 call not shown)
  ├─ agent:writer (1 call not shown)
  ├─ agent:critic (1 call not shown)
  ├─ agent:writer (1 call not shown)
  ├─ agent:critic (1 call not shown)
  ├─ agent:writer (1 call not shown)
  ├─ agent:critic (1 call not shown)
  ├─ agent:writer (1 call not shown)
  ├─ agent:critic (1 call not shown)
  ├─ agent:writer (1 call not shown)
  └─ … 47 more
`)
}
