package otel

import (
	"github.com/agenttrace/agenttrace/internal/jsonscan"
	"github.com/agenttrace/agenttrace/internal/tracefile"
)

// The classes of token that instrumentations count.
const (
	noTokens = iota
	inputTokens
	outputTokens
	cacheReadTokens
	cacheWriteTokens
	reasoningTokens
	totalTokens
)

// maxTokens is far above any real count, and keeps sums from overflowing.
const maxTokens = 1 << 40

// counts collects the token counts of one call.
type counts struct {
	n    [totalTokens + 1]int
	seen [totalTokens + 1]bool
	bad  bool
}

// count records a count. Where a class has two spellings that disagree, the larger holds.
// NaN, which JavaScript's libraries write for a count that they lack, and -1 make the usage unknown.
func (m *Mapper) count(c *counts, class int, key, text []byte) {
	if class == noTokens || len(text) == 0 || string(text) == "null" {
		return
	}
	n := m.float(key, text)
	if !(n >= 0 && n <= maxTokens) {
		c.bad = true
		return
	}
	c.n[class] = max(c.n[class], int(n))
	c.seen[class] = true
}

// usage returns the counts with cached tokens inside the input and reasoning inside the output, or nil
// if they are unknown. Some libraries pass on a provider's counts that leave those out; the sums tell.
func (c *counts) usage(kind string) *tracefile.Usage {
	if c.bad || !c.seen[inputTokens] && !c.seen[outputTokens] {
		return nil
	}
	// With a count missing, usage is unknown rather than low, unless the total shows that it was zero.
	if kind == tracefile.LLM && c.seen[inputTokens] != c.seen[outputTokens] {
		given := c.n[inputTokens] + c.n[outputTokens]
		if total := c.n[totalTokens]; !c.seen[totalTokens] || total != given && total != given+c.n[reasoningTokens] {
			return nil
		}
	}
	u := tracefile.Usage{
		Input: c.n[inputTokens], Output: c.n[outputTokens], Reasoning: c.n[reasoningTokens],
		CacheRead: c.n[cacheReadTokens], CacheWrite: c.n[cacheWriteTokens],
	}
	total, cached := c.n[totalTokens], u.CacheRead+u.CacheWrite
	if cached > u.Input || total == u.Input+u.Output+cached && cached != u.Reasoning {
		u.Input += cached
	}
	if u.Reasoning > u.Output || total >= u.Input+u.Output+u.Reasoning {
		u.Output += u.Reasoning
	}
	return &u
}

// usage reads the token counts among a span's attributes.
func (m *Mapper) usage(as Attrs, kind string) *tracefile.Usage {
	var c counts
	for _, a := range as {
		m.count(&c, tokenClass(a.Key), a.Key, a.Value)
	}
	return c.usage(kind)
}

func tokenClass(key []byte) int {
	switch string(key) {
	case genAIUsage + usageInput, "gen_ai.usage.prompt_tokens", "llm.token_count.prompt",
		"ai.usage.inputTokens", "ai.usage.promptTokens", "ai.usage.tokens":
		return inputTokens
	case genAIUsage + usageOutput, "gen_ai.usage.completion_tokens", "llm.token_count.completion",
		"ai.usage.outputTokens", "ai.usage.completionTokens":
		return outputTokens
	case genAIUsage + usageCacheRead, "gen_ai.usage.cache_read_input_tokens",
		"gen_ai.usage.details.cache_read_tokens", "gen_ai.usage.input_tokens.cached", "llm.token_count.prompt_details.cache_read",
		"ai.usage.cachedInputTokens", "ai.usage.inputTokenDetails.cacheReadTokens":
		return cacheReadTokens
	case genAIUsage + usageCacheWrite, "gen_ai.usage.cache_creation_input_tokens",
		"gen_ai.usage.cache_write.input_tokens", "gen_ai.usage.cache_write_input_tokens",
		"gen_ai.usage.details.cache_write_tokens", "gen_ai.usage.input_tokens.cache_write",
		"llm.token_count.prompt_details.cache_write", "ai.usage.inputTokenDetails.cacheWriteTokens":
		return cacheWriteTokens
	case genAIUsage + usageReasoning, "gen_ai.usage.reasoning_tokens",
		"gen_ai.usage.details.reasoning_tokens", "gen_ai.usage.output_tokens.reasoning", "llm.token_count.completion_details.reasoning",
		"ai.usage.reasoningTokens", "ai.usage.outputTokenDetails.reasoningTokens":
		return reasoningTokens
	case "gen_ai.usage.total_tokens", "llm.token_count.total", "llm.usage.total_tokens", "ai.usage.totalTokens":
		return totalTokens
	}
	return noTokens
}

// genkitUsage reads the usage object of a Genkit model's response.
func (m *Mapper) genkitUsage(s *jsonscan.Scanner) *tracefile.Usage {
	var c counts
	for key := range s.Object() {
		switch string(key) {
		case "inputTokens":
			m.count(&c, inputTokens, key, s.Raw())
		case "outputTokens":
			m.count(&c, outputTokens, key, s.Raw())
		case "cachedContentTokens":
			m.count(&c, cacheReadTokens, key, s.Raw())
		case "thoughtsTokens":
			m.count(&c, reasoningTokens, key, s.Raw())
		case "totalTokens":
			m.count(&c, totalTokens, key, s.Raw())
		}
	}
	return c.usage(tracefile.LLM)
}
