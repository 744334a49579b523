package apitest

import (
	"math/rand/v2"
	"strings"
	"testing"

	at "github.com/agenttrace/agenttrace"
	"github.com/agenttrace/agenttrace/internal/sketch"
)

func TestTotals(t *testing.T) {
	prices := []at.Option{
		at.WithPrice("m", at.Price{Input: 1000, Output: 10000}),
		at.WithPrice("free", at.Price{}),
		at.WithPrice("cached", at.Price{Input: 2, CacheRead: 0.5, Output: 8}),
		at.WithPrice("m-5", at.Price{Input: 2, Output: 10}),
		at.WithPrice("m-5-mini", at.Price{Input: 0.2, Output: 1}),
	}
	type want struct {
		calls, in          int
		cost, other        float64
		uncosted, mistyped int
	}
	for name, tc := range map[string]struct {
		drawing string
		want    want
	}{
		"no price":              {"llm:m-new | usage 1000 200", want{calls: 1, in: 1000, uncosted: 1}},
		"free on purpose":       {"llm:free | usage 1000 200", want{calls: 1, in: 1000}},
		"no usage":              {"llm:m", want{calls: 1, uncosted: 1}},
		"usage never filled in": {"llm:m | usage 0 0", want{calls: 1, uncosted: 1}},
		"cache inside input":    {"llm:cached | usage 10000 500 8000", want{calls: 1, in: 10000, cost: 0.012}},
		"similar names":         {"llm:m-5-mini | usage 1000 1000\nllm:m-5.4-mini | usage 1000 1000\nllm:m-5-pro | usage 1000 1000", want{calls: 3, in: 3000, cost: 0.0012, uncosted: 2}},
		"model set":             {"llm:draft | model gpt-4o-2024-08-06 | usage 812 40", want{calls: 1, in: 812, cost: 0.00243}},
		"cost set":              {"llm:m | usage 10 0 | cost 0.5", want{calls: 1, in: 10, cost: 0.5}},
		"refused":               {"llm:m | err 429", want{calls: 1}},
		"failed mid-stream":     {"llm:m | err cut | chunk", want{calls: 1, uncosted: 1}},
		"failed after a reply":  {"llm:m | err bad | out 1\nllm:m-new | err bad | usage 5 0", want{calls: 2, in: 5, uncosted: 2}},
		"embedding":             {"embedding:m | usage 10 0\nembedding:e", want{other: 0.01, uncosted: 1}},
		"paid tool":             {"agent:a\n  tool:t | cost 0.25", want{other: 0.25}},

		"parent repeats the sum":          {"agent:a | usage 1500 100 | cost 0.05\n  llm:m | usage 600 40 | cost 0.02\n  llm:m | usage 900 60 | cost 0.03", want{calls: 2, in: 1500, cost: 0.05}},
		"parent repeats the cost":         {"agent:a | cost 0.01\n  chain:c\n    llm:m | usage 10 0", want{calls: 1, in: 10, cost: 0.01}},
		"parent repeats all costs":        {"agent:a | cost 0.51\n  llm:m | usage 10 0\n  tool:t | cost 0.5", want{calls: 1, in: 10, cost: 0.01, other: 0.5}},
		"parent repeats the llm costs":    {"agent:a | cost 0.01\n  llm:m | usage 10 0\n  tool:t | cost 0.5", want{calls: 1, in: 10, cost: 0.01, other: 0.5}},
		"parent has its own cost":         {"agent:a | cost 0.5\n  llm:m | usage 10 0", want{calls: 1, in: 10, cost: 0.01, other: 0.5}},
		"parent alone knows the cost":     {"agent:a | usage 10 0 | cost 0.5\n  llm:m-new | usage 10 0", want{calls: 1, in: 10, other: 0.5, uncosted: 1}},
		"sum with embeddings":             {"agent:a | usage 15 0\n  llm:m | usage 10 0\n  embedding:free | usage 5 0", want{calls: 1, in: 10, cost: 0.01}},
		"sum without embeddings":          {"agent:a | usage 10 0\n  tool:t\n    llm:m | usage 10 0\n  embedding:free | usage 5 0", want{calls: 1, in: 10, cost: 0.01}},
		"sum without sub-agents":          {"agent:a | usage 10 0\n  chain:c\n    llm:m | usage 10 0\n  agent:b\n    llm:m | usage 20 0\n  tool:t\n    llm:m | usage 30 0", want{calls: 3, in: 60, cost: 0.06}},
		"typed as a chain":                {"agent:a | usage 10 0\n  chain:m | usage 10 0", want{mistyped: 1}},
		"more than the sum":               {"agent:a | usage 10 1\n  llm:m | usage 10 0", want{calls: 1, in: 10, cost: 0.01, mistyped: 1}},
		"equal fees, nested":              {"tool:t | cost 0.25\n  retriever:r | cost 0.25\n    tool:t | cost 0.25", want{other: 0.75}},
		"a tool repeats its model's cost": {"tool:t | cost 0.01\n  llm:m | usage 10 0", want{calls: 1, in: 10, cost: 0.01}},
		"a tool's fee beside a sum":       {"tool:t | usage 10 0 | cost 5\n  llm:m | usage 10 0", want{calls: 1, in: 10, cost: 0.01, other: 5}},
		"a sum at other prices":           {"agent:a | usage 10 0 | cost 0.011\n  llm:m | usage 10 0", want{calls: 1, in: 10, cost: 0.01}},

		"llm in llm":                   {"llm:m | usage 100 20\n  llm:m | usage 100 20", want{calls: 1, in: 100, cost: 0.3}},
		"three deep":                   {"llm:m | usage 10 0 | cost 9\n  llm:w\n    chain:c\n      llm:m | usage 10 0", want{calls: 1, in: 10, cost: 0.01}},
		"bare wrapper":                 {"llm:w\n  llm:m | usage 10 0\n  llm:m | usage 20 0", want{calls: 2, in: 30, cost: 0.03}},
		"only the wrapper knows":       {"llm:m | usage 10 0\n  llm:w\n    llm:m", want{calls: 1, in: 10, cost: 0.01}},
		"nobody knows":                 {"llm:m\n  llm:m", want{calls: 1, uncosted: 1}},
		"inner usage never filled in":  {"llm:m | usage 10 0\n  llm:m | usage 0 0", want{calls: 1, in: 10, cost: 0.01}},
		"unpriced, around a refusal":   {"llm:m-new | usage 10 0\n  llm:m-new | err 429", want{calls: 1, in: 10, uncosted: 1}},
		"a reply, around a refusal":    {"llm:m | out 1\n  llm:w\n    llm:m | err 429", want{calls: 1, uncosted: 1}},
		"a reply, around an unknown":   {"llm:m | out 1\n  llm:w\n    llm:m", want{calls: 1, uncosted: 1}},
		"nothing but a refusal":        {"llm:m\n  llm:m | err 429", want{calls: 1}},
		"one inner unknown":            {"llm:m | usage 30 0\n  llm:m | usage 10 0\n  llm:m", want{calls: 2, in: 10, cost: 0.01, uncosted: 1}},
		"inner has no price":           {"llm:m | usage 10 0\n  llm:w\n    llm:m-new | usage 10 0", want{calls: 1, in: 10, uncosted: 1}},
		"wrapper sets the cost":        {"llm:w | cost 0.5\n  llm:m-new | usage 10 0", want{calls: 1, in: 10, cost: 0.5}},
		"a tool between makes two":     {"llm:m | usage 10 0\n  tool:t\n    llm:m | usage 20 0\n  retriever:r\n    llm:m | usage 30 0", want{calls: 3, in: 60, cost: 0.06}},
		"an embedding is no inner llm": {"llm:m | usage 10 0\n  embedding:m | usage 5 0", want{calls: 1, in: 10, cost: 0.01, other: 0.005}},
	} {
		t.Run(name, func(t *testing.T) {
			tr := sketch.Trace(tc.drawing, prices...)
			total := all(tr).Totals()
			got := want{total.LLMCalls, total.Usage.Input, total.Cost, total.OtherCost, total.Uncosted, len(tr.Problems())}
			if got != tc.want {
				t.Errorf("got %+v, want %+v\n%s%v", got, tc.want, tr, tr.Problems())
			}
			var cost float64
			var uncosted, in int
			for _, n := range tr.Topology().Nodes {
				if cost, uncosted = cost+n.Cost, uncosted+n.Uncosted; n.Kind == at.LLM {
					in += n.Usage.Input
				}
			}
			if diff := cost - got.cost - got.other; diff*diff > 1e-24 || uncosted != got.uncosted || in != got.in {
				t.Errorf("the nodes add up to $%v, %d uncosted and %d in", cost, uncosted, in)
			}
		})
	}
}

func TestTotalsAreExactInAnyOrder(t *testing.T) {
	runs := all(sketch.Trace(strings.Repeat("llm:m | cost 0.1 | usage 5 4 3 2 1\nllm:m | cost 0.0000007\nllm:m | cost 12.7 | err x\n", 100)))
	for seed := range uint64(10) {
		rand.New(rand.NewPCG(seed, 0)).Shuffle(len(runs), func(i, j int) { runs[i], runs[j] = runs[j], runs[i] })
		equal(t, "totals", runs.Totals(), at.Totals{
			Runs: 300, Errors: 100, LLMCalls: 300, Cost: 1280.00007,
			Usage: at.Usage{Input: 500, Output: 400, CacheRead: 300, CacheWrite: 200, Reasoning: 100},
		})
	}
}
