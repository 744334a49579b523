package wire

import (
	"math"

	"github.com/agenttrace/agenttrace/internal/jsonscan"
)

// readOpenAIUsage reads the usage of chat completions, Responses or embeddings, and reports whether there was any.
// The last one seen is the one that counts.
func readOpenAIUsage(s *jsonscan.Scanner, d *draft, inputOnly bool) bool {
	var u Usage
	var total int
	var cost statedCost
	var hasInput, hasOutput, hasTotal bool
	for key := range s.Object() {
		switch string(key) {
		case "prompt_tokens", "input_tokens":
			hasInput = setCount(s, &u.Input) || hasInput
		case "completion_tokens", "output_tokens":
			hasOutput = setCount(s, &u.Output) || hasOutput
		case "total_tokens":
			hasTotal = setCount(s, &total)
		case "num_cached_tokens", "prompt_cache_hit_tokens", "cached_tokens": // Mistral's, DeepSeek's and Moonshot's
			raiseCount(s, &u.CacheRead)
		case "cache_creation_input_tokens": // LiteLLM's
			raiseCount(s, &u.CacheWrite)
		case "prompt_tokens_details", "input_tokens_details":
			readInputDetails(s, d, &u)
		case "completion_tokens_details", "output_tokens_details":
			readOutputDetails(s, d, &u)
		default:
			cost.read(key, s)
		}
	}
	cost.report(d)
	switch {
	case inputOnly && (hasInput || hasTotal):
		u = Usage{Input: max(u.Input, total)}
	case !hasInput || !hasOutput && !hasTotal:
		return false
	case hasTotal: // xAI and Gemini leave reasoning out of the completion, but not out of the total
		u.Output = max(u.Output, total-u.Input)
	}
	d.setUsage(u, true)
	return true
}

func readInputDetails(s *jsonscan.Scanner, d *draft, u *Usage) {
	for key := range s.Object() {
		switch string(key) {
		case "cached_tokens":
			raiseCount(s, &u.CacheRead)
		case "cache_write_tokens":
			raiseCount(s, &u.CacheWrite)
		case "audio_tokens":
			setCount(s, &d.Extras.InputAudio)
		case "image_tokens":
			setCount(s, &d.Extras.InputImage)
		case "video_tokens":
			setCount(s, &d.Extras.InputVideo)
		}
	}
}

func readOutputDetails(s *jsonscan.Scanner, d *draft, u *Usage) {
	for key := range s.Object() {
		switch string(key) {
		case "reasoning_tokens":
			setCount(s, &u.Reasoning)
		case "audio_tokens":
			setCount(s, &d.Extras.OutputAudio)
		case "image_tokens":
			setCount(s, &d.Extras.OutputImage)
		}
	}
}

// raiseCount reads a count that has several spellings, of which a response may leave some at zero.
func raiseCount(s *jsonscan.Scanner, to *int) {
	var n int
	setCount(s, &n)
	*to = max(*to, n)
}

// A statedCost is what a usage object says the call cost.
type statedCost struct {
	usd, upstream    float64
	has, hasUpstream bool
	ownKey           bool // OpenRouter used the caller's key, so usd is only its fee
}

func (c *statedCost) read(key []byte, s *jsonscan.Scanner) {
	switch string(key) {
	case "cost": // OpenRouter's is a number, Perplexity's an object
		if s.Peek() == jsonscan.Object {
			member(s, "total_cost", func() { c.usd, c.has = readAmount(s) })
		} else {
			c.usd, c.has = readAmount(s)
		}
	case "cost_in_usd_ticks": // xAI's, which resellers set to zero
		if ticks, ok := readAmount(s); ok && ticks > 0 {
			c.usd, c.has = ticks/1e10, true
		}
	case "is_byok":
		c.ownKey = s.Bool()
	case "cost_details":
		member(s, "upstream_inference_cost", func() { c.upstream, c.hasUpstream = readAmount(s) })
	}
}

func (c *statedCost) report(d *draft) {
	switch {
	case c.has && !c.ownKey:
		d.Cost, d.HasCost = c.usd, true
	case c.has && c.hasUpstream:
		d.Cost, d.HasCost = c.usd+c.upstream, true
	}
}

func readAmount(s *jsonscan.Scanner) (float64, bool) {
	if s.Peek() != jsonscan.Number {
		return 0, false
	}
	amount := s.Float()
	return amount, amount >= 0 && !math.IsInf(amount, 0)
}
