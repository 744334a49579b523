package assert_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"testing"

	"github.com/agenttrace/agenttrace"
	"github.com/agenttrace/agenttrace/assert"
)

// t stands in for a test's *testing.T, and prints what a test would log.
var t testing.TB = printingT{}

type printingT struct{ testing.TB }

func (printingT) Helper()                           {}
func (printingT) Errorf(format string, args ...any) { fmt.Printf(format+"\n", args...) }

type order struct {
	ID string `json:"id"`
}

// support returns the trace of an agent that refunds an order first, and then fails to find it.
func support() *agenttrace.Tracer {
	refund := agenttrace.Wrap(agenttrace.Tool, "refund", func(context.Context, order) (string, error) {
		return "refunded", nil
	})
	lookup := agenttrace.Wrap(agenttrace.Tool, "lookup", func(context.Context, order) (string, error) {
		return "", errors.New("no such order")
	})
	tr := agenttrace.New()
	_ = agenttrace.Do(agenttrace.NewContext(context.Background(), tr), agenttrace.Agent, "support", func(ctx context.Context) error {
		_, span := agenttrace.Start(ctx, agenttrace.LLM, "our-model")
		span.SetUsage(agenttrace.Usage{Input: 900, Output: 60})
		span.SetOutput(agenttrace.Message{Role: "assistant", ToolCalls: []agenttrace.ToolCall{
			{Name: "refund", Args: json.RawMessage(`{"id":"A17"}`)},
			{Name: "notify", Args: json.RawMessage(`{"id":"A17"}`)},
		}})
		span.End(nil)
		_, _ = refund(ctx, order{"A17"})
		_, _ = lookup(ctx, order{"A17"})
		return nil
	})
	return tr
}

func ExampleAlways() {
	tr := support()
	assert.Always(t, tr, "agent:support -> tool:refund")
	assert.Always(t, tr, "agent:support -> tool:lookup")
	// Output:
	// agent:support -> tool:lookup held in 0 of 1 run
	// missed in run 1 of 1
	//   agent:support
	//   ├─ llm:our-model 900 in, 60 out, cost unknown
	//   ├─ tool:refund
	//   └─ tool:lookup   ✗ no such order   <- called, but failed
}

func ExampleNever() {
	tr := support()
	assert.Never(t, tr, "tool:delete_account")
	assert.Never(t, tr, "tool:refnud") // a slip would pass for ever, so it fails
	// Output:
	// never tool:refnud cannot be checked: tool:refnud never ran, but tool:refund did; if the name is right, write it in quotes: "refnud"
}

func ExampleCount() {
	tr := support()
	assert.Count(t, tr, "tool:*", 2)
	assert.AtMost(t, tr, "llm:*", 3)
	assert.Count(t, tr, "tool:*[ok]", 2)
	// Output:
	// exactly 2 runs of tool:*[ok] does not hold: got 1 run
	// tool:refund, input {"id":"A17"}
	//   agent:support
	//   ├─ llm:our-model 900 in, 60 out, cost unknown
	//   ├─ tool:refund   <- run 1 of 1
	//   └─ tool:lookup   ✗ no such order
}

func ExampleBefore() {
	assert.Before(t, support(), "tool:lookup", "tool:refund")
	// Output:
	// tool:lookup before tool:refund held in 0 of 1 run
	// tool:refund, input {"id":"A17"}
	//   agent:support
	//   ├─ llm:our-model 900 in, 60 out, cost unknown
	//   ├─ tool:refund   <- too early
	//   └─ tool:lookup   ✗ no such order   <- started later
}

func ExampleNoErrors() {
	tr := support()
	assert.NoErrors(t, tr, "tool:refund", "llm:*")
	assert.NoErrors(t, tr)
	// Output:
	// no errors held in 3 of 4 runs
	// tool:lookup, input {"id":"A17"}
	//   agent:support
	//   ├─ llm:our-model 900 in, 60 out, cost unknown
	//   ├─ tool:refund
	//   └─ tool:lookup   ✗ no such order   <- failed
}

func ExampleCosted() {
	assert.Costed(t, support())
	// Output:
	// a cost on every model call held in 0 of 1 run
	// llm:our-model
	//   give it a price: agenttrace.WithPrice("our-model", agenttrace.Price{Input: …, Output: …})
	//   agent:support
	//   ├─ llm:our-model 900 in, 60 out, cost unknown   <- no price for "our-model"
	//   ├─ tool:refund
	//   └─ tool:lookup   ✗ no such order
}

func ExampleBudget() {
	assert.Budget(t, support(), assert.Limits{Tokens: 500, ToolCalls: 5})
	// Output:
	// the budget held in 0 of 1 root
	// over in root 1 of 1
	//   960 tokens, limit 500
	//   agent:support
	//   ├─ llm:our-model 900 in, 60 out, cost unknown
	//   ├─ tool:refund
	//   └─ tool:lookup   ✗ no such order
}

func ExampleInput() {
	tr := support()
	assert.Output(t, tr, "tool:refund", "refunded")
	assert.Input(t, tr, "tool:refund", order{ID: "A71"})
	// Output:
	// the input of tool:refund held in 0 of 1 run
	// tool:refund, input {"id":"A17"}
	//   at .ID: got "A17", want "A71"
	//   agent:support
	//   ├─ llm:our-model 900 in, 60 out, cost unknown
	//   ├─ tool:refund   <- differs
	//   └─ tool:lookup   ✗ no such order
}

func ExampleEach() {
	assert.Each(t, support(), "llm:*", func(r agenttrace.Run) error {
		if n := len(r.ToolCalls()); n > 1 {
			return fmt.Errorf("asked for %d tools in one turn", n)
		}
		return nil
	})
	// Output:
	// the check of each llm:* held in 0 of 1 run
	// llm:our-model
	//   asked for 2 tools in one turn
	//   agent:support
	//   ├─ llm:our-model 900 in, 60 out, cost unknown   <- fails the check
	//   ├─ tool:refund
	//   └─ tool:lookup   ✗ no such order
}

func ExampleTrajectory() {
	tr := support()
	want := []assert.Call{{Name: "lookup"}, {Name: "refund", Args: order{ID: "A17"}}}
	assert.Trajectory(t, tr, want, assert.Unordered, assert.ExactArgs)
	assert.Trajectory(t, tr, want, assert.Strict, assert.ExactArgs)
	// Output:
	// the trajectory (strict) held in 0 of 1 root
	// differs in root 1 of 1
	//   call 1: got refund {"id":"A17"}, want lookup
	//   agent:support
	//   ├─ llm:our-model 900 in, 60 out, cost unknown
	//   ├─ tool:refund   <- want lookup here
	//   └─ tool:lookup   ✗ no such order
}

func ExampleAnswered() {
	assert.Answered(t, support())
	// Output:
	// a tool run for each call the model asked for held in 1 of 2 calls
	// llm:our-model
	//   never ran: notify {"id":"A17"}
	//   agent:support
	//   ├─ llm:our-model 900 in, 60 out, cost unknown   <- asked here
	//   ├─ tool:refund
	//   └─ tool:lookup   ✗ no such order
}

func ExampleGolden() {
	// In a test, the file is named after the test, and AGENTTRACE_UPDATE=1 writes it.
	if assert.Golden(t, support(), assert.Named("example")) {
		file, _ := os.ReadFile("testdata/example.golden")
		fmt.Printf("%s", file)
	}
	// Output:
	// agenttrace golden 1
	//
	// agent:support
	//   llm:our-model
	//   tool:lookup ✗
	//   tool:refund
	//
	// edges
	// agent:support -> llm:our-model ×1
	// agent:support -> tool:lookup ×1
	// agent:support -> tool:refund ×1
}
