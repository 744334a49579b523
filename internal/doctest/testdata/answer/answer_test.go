package answer

import (
	"context"
	"errors"
	"testing"

	"github.com/agenttrace/agenttrace"
	"github.com/agenttrace/agenttrace/assert"
)

var answer = agenttrace.Wrap(agenttrace.Agent, "answer", func(ctx context.Context, q string) (string, error) {
	_, span := agenttrace.Start(ctx, agenttrace.LLM, "gpt-4o") // with a real SDK, agenttrace.Transport does this
	span.SetUsage(agenttrace.Usage{Input: 812, Output: 40})
	span.End(nil)
	source, _ := cite(ctx, q) // the bug: a failure goes unnoticed
	return "See " + source, nil
})

var cite = agenttrace.Wrap(agenttrace.Tool, "cite_sources", func(_ context.Context, q string) (string, error) {
	if q == "why is the sky blue?" {
		return "", errors.New("no sources to cite")
	}
	return "the almanac", nil
})

func TestAnswer(t *testing.T) {
	ctx, tr := assert.Record(t)
	for _, q := range []string{"what is a tide?", "how far is the Moon?", "why is the sky blue?"} {
		answer(ctx, q)
	}
	assert.Always(t, tr, "agent:answer -> tool:cite_sources")
	assert.Costed(t, tr)
}
