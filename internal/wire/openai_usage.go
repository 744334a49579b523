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
	var hasInput, hasOutput, hasTotal bool
	for key := range s.Object() {
		switch string(key) {
		case "prompt_tokens", "input_tokens":
			hasInput = setCount(s, &u.Input) || hasInput
		case "completion_tokens", "output_tokens":
			hasOutput = setCount(s, &u.Output) || hasOutput
		case "total_tokens":
			hasTotal = setCount(s, &total)
		case "num_cached_tokens", "prompt_cache_hit_tokens": // Mistral's and DeepSeek's
			setCount(s, &u.CacheRead)
		case "prompt_tokens_details", "input_tokens_details":
			readInputDetails(s, d, &u)
		case "completion_tokens_details", "output_tokens_details":
			readOutputDetails(s, d, &u)
		case "cost": // OpenRouter's is a number, Perplexity's an object
			if s.Peek() == jsonscan.Object {
				member(s, "total_cost", func() { d.readCost(s, 1) })
			} else {
				d.readCost(s, 1)
			}
		case "cost_in_usd_ticks": // xAI's, which resellers set to zero
			if ahead := *s; ahead.Float() > 0 {
				d.readCost(s, 1e10)
			}
		}
	}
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
			setCount(s, &u.CacheRead)
		case "cache_write_tokens":
			setCount(s, &u.CacheWrite)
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

func (d *draft) readCost(s *jsonscan.Scanner, perDollar float64) {
	if s.Peek() != jsonscan.Number {
		return
	}
	if cost := s.Float(); cost >= 0 && !math.IsInf(cost, 0) {
		d.Cost, d.HasCost = cost/perDollar, true
	}
}
