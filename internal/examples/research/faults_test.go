package main

import (
	"testing"

	"github.com/agenttrace/agenttrace"
	"github.com/agenttrace/agenttrace/assert"
	"github.com/agenttrace/agenttrace/internal/testenv"
)

func traceWith(t *testing.T, fault func(*pipeline)) *agenttrace.Tracer {
	tr, p := agenttrace.New(agenttrace.Callers()), newPipeline()
	fault(p)
	for _, topic := range topics {
		if _, err := p.Research(agenttrace.NewContext(t.Context(), tr), topic); err != nil {
			t.Fatal(err)
		}
	}
	return tr
}

func TestCitationSkipped(t *testing.T) {
	ft := testenv.Fake(t)
	assert.Always(ft, traceWith(t, func(p *pipeline) { delete(p.corpus, "auroras") }), "agent:synthesize -> tool:cite_sources")
	ft.Want(`
agent:synthesize -> tool:cite_sources held in 2 of 3 runs
missed in run 2 of 3, input {"topic":"auroras","sources":null} (pipeline.go:N)
  agent:synthesize
  └─ llm:gpt-4o-mini 43 in, 13 out, $0.000014
`)
}

func TestModelCallTypedAsChain(t *testing.T) {
	ft := testenv.Fake(t)
	assert.Costed(ft, traceWith(t, func(p *pipeline) { p.modelKind = agenttrace.Chain }))
	ft.Want(`
a cost on every model call held in 0 of 15 runs
chain:gpt-4o-mini, input [{"role":"system","content":"Summarise the page."},{"role":"user","content":"The Moon and the Sun pull on the oceans. Mo… (38 bytes more) (world.go:N)
  a model call is billed only as a run of kind agenttrace.LLM
  agent:ingest
  ├─ tool:web_search
  ├─ tool:fetch_document
  └─ chain:gpt-4o-mini 24 in, 10 out   <- has usage, but its kind is chain
… and 14 more
`)
}

func TestModelWithNoPrice(t *testing.T) {
	ft := testenv.Fake(t)
	assert.Costed(ft, traceWith(t, func(p *pipeline) { p.model = "gpt-5-ultra" }))
	ft.Want(`
a cost on every model call held in 0 of 15 runs
llm:gpt-5-ultra, under agent:ingest with input "tides" (world.go:N)
  give it a price: agenttrace.WithPrice("gpt-5-ultra", agenttrace.Price{Input: …, Output: …})
  agent:ingest
  ├─ tool:web_search
  ├─ tool:fetch_document
  └─ llm:gpt-5-ultra 24 in, 10 out, cost unknown   <- no price for "gpt-5-ultra"
… and 14 more
`)
}
