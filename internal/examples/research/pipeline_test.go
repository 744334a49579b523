package main

import (
	"testing"

	"github.com/agenttrace/agenttrace"
	"github.com/agenttrace/agenttrace/assert"
)

func TestResearch(t *testing.T) {
	t.Parallel()
	ctx, tr := assert.Record(t)
	p := newPipeline()
	for _, topic := range topics {
		if _, err := p.Research(ctx, topic); err != nil {
			t.Fatal(err)
		}
	}
	assert.Always(t, tr, "agent:synthesize -> tool:cite_sources")
	assert.Before(t, tr, "retriever:corpus", "tool:cite_sources")
	assert.NoErrors(t, tr)
	assert.Costed(t, tr)
	assert.Budget(t, tr, assert.Limits{Cost: 0.001, LLMCalls: 5})
	assert.Golden(t, tr)

	trace := tr.Snapshot()
	if g := trace.Topology(); len(g.Nodes) != 12 || len(g.Edges) != 15 || len(g.Loops) != 0 {
		t.Errorf("want 12 nodes, 15 edges and no loop, got:\n%s", g)
	}
	for _, root := range trace.Runs(agenttrace.Filter{Root: true}) {
		assert.Count(t, root.Subtree(), "*", 16)
	}
}
