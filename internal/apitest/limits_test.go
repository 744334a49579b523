package apitest

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	at "github.com/agenttrace/agenttrace"
	"github.com/agenttrace/agenttrace/assert"
)

func TestTagLimit(t *testing.T) {
	ctx, tr := traced()
	for _, n := range []int{1000, 1001} {
		_, span := at.Start(ctx, at.Tool, fmt.Sprint(n))
		for i := range n {
			span.Tag(fmt.Sprint(i), "0")
		}
		span.End(nil)
	}
	equal(t, "tags kept", len(all(tr)[1].Tags()), 1000)
	wantProblems(t, tr, "bad event: tool:1001 was given a bad value: more than 1000 tags")
}

func TestNestingLimit(t *testing.T) {
	nested := func(depth int) json.RawMessage {
		return json.RawMessage(strings.Repeat("[", depth) + strings.Repeat("]", depth))
	}
	ctx, tr := traced()
	for _, depth := range []int{50_000, 50_001} {
		_, span := at.Start(ctx, at.Tool, fmt.Sprint(depth))
		span.SetInput(nested(depth))
		span.End(nil)
	}
	assert.Input(t, tr, "tool:50000", nested(50_000))
	wantProblems(t, tr, "bad payload: tool:50001 has an input that cannot be encoded: jsontext.Value: encoding it failed")
}

func TestRefusedEventsAreCounted(t *testing.T) {
	tr := at.New()
	for range 1000 {
		tr.Emit(at.Event{Type: at.ToolStart})
	}
	problems := tr.Snapshot().Problems()
	equal(t, "problems", len(problems), 101)
	equal(t, "the last", problems[100].Text, "900 more events had no run id or an unknown type")
}
