package assert_test

import (
	"bytes"
	"context"
	"encoding/json"
	"os"
	"testing"

	"github.com/agenttrace/agenttrace"
	"github.com/agenttrace/agenttrace/assert"
	"github.com/agenttrace/agenttrace/internal/testenv"
)

func TestTrajectoryVerdicts(t *testing.T) {
	data, err := os.ReadFile(testenv.Shared(t, "conformance", "trajectory.jsonl"))
	if err != nil {
		t.Fatal(err)
	}
	modes := map[string]assert.Mode{"strict": assert.Strict, "unordered": assert.Unordered, "subset": assert.Subset, "superset": assert.Superset}
	argModes := map[string]assert.ArgMode{"exact": assert.ExactArgs, "ignore": assert.IgnoreArgs, "subset": assert.SubsetArgs, "superset": assert.SupersetArgs}
	verdicts := 0
	for line := range bytes.Lines(data) {
		var c struct {
			ID                string
			Actual, Reference []struct {
				Name string
				Args json.RawMessage
			}
			Verdicts []struct {
				Mode, Args string
				Correct    bool
			}
		}
		if err := json.Unmarshal(line, &c); err != nil {
			t.Fatal(err)
		}
		tr := agenttrace.New()
		ctx, root := agenttrace.Start(agenttrace.NewContext(context.Background(), tr), agenttrace.Agent, "agent")
		for _, call := range c.Actual {
			_, span := agenttrace.Start(ctx, agenttrace.Tool, call.Name)
			span.SetInput(call.Args)
			span.End(nil)
		}
		root.End(nil)
		var want []assert.Call
		for _, call := range c.Reference {
			want = append(want, assert.Call{Name: call.Name, Args: call.Args})
		}
		for _, v := range c.Verdicts {
			verdicts++
			if got := assert.Trajectory(testenv.Fake(t), tr, want, modes[v.Mode], argModes[v.Args]); got != v.Correct {
				t.Errorf("%s, %s with %s args: got %v", c.ID, v.Mode, v.Args, got)
			}
		}
	}
	if verdicts != 3200 {
		t.Errorf("tried %d verdicts, want 3200", verdicts)
	}
}
