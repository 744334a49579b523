package wire

import (
	"slices"

	"github.com/agenttrace/agenttrace/internal/jsonscan"
)

// anthropic is Anthropic's Messages API.
type anthropic struct {
	// Each count that an event gives replaces the one before; the others stand.
	counts     anthropicCounts
	compaction Usage
	updated    bool // there have been counts since those of message_start
}

// anthropicCounts is usage as Anthropic reports it, with the cache apart from the input.
type anthropicCounts struct {
	Usage
	hasInput, hasOutput bool
}

func (*anthropic) request(s *jsonscan.Scanner, t *transcript) {
	for key := range s.Object() {
		switch string(key) {
		case "system":
			if !s.Null() {
				readAnthropicContent(s, t.addSystem())
			}
		case "messages":
			for range s.Array() {
				u := t.add(stringAhead(s, "role"))
				member(s, "content", func() { readAnthropicContent(s, u) })
			}
		}
	}
}

func (a *anthropic) event(_ []byte, s *jsonscan.Scanner, d *draft) {
	switch stringAhead(s, "type") {
	case "content_block_delta":
		index := indexAhead(s, "index", 0)
		member(s, "delta", func() { readAnthropicDelta(s, d.choice(0), index) })
	case "content_block_start":
		index := indexAhead(s, "index", 0)
		member(s, "content_block", func() {
			if stringAhead(s, "type") == "fallback" { // another model takes over from that of message_start
				member(s, "to", func() { member(s, "model", func() { setString(s, &d.Model) }) })
			} else {
				readAnthropicBlock(s, d.choice(0), index)
			}
		})
	case "message_start":
		member(s, "message", func() { a.readMessage(s, d, false) })
	case "message_stop":
		d.done, d.settled = true, d.settled || a.updated && !d.damaged
		s.Skip()
	case "ping":
		d.idle = true
		s.Skip()
	default: // a whole message, message_delta or an error
		a.readMessage(s, d, true)
	}
}

func (a *anthropic) readMessage(s *jsonscan.Scanner, d *draft, last bool) {
	for key := range s.Object() {
		switch string(key) {
		case "model":
			setString(s, &d.Model)
		case "content":
			readAnthropicContent(s, d.choice(0))
		case "stop_reason":
			setString(s, &d.choice(0).finish)
		case "delta":
			member(s, "stop_reason", func() { setString(s, &d.choice(0).finish) })
			d.complete = d.choice(0).finish != ""
		case "usage":
			if a.readUsage(s, d); a.counts.hasInput && a.counts.hasOutput {
				d.setUsage(addUsage(a.counts.total(), a.compaction), false)
				a.updated = last
			}
		case "error":
			d.readError(s)
		}
	}
	d.settled = d.settled || a.updated && d.complete
}

func (a *anthropic) readUsage(s *jsonscan.Scanner, d *draft) {
	var cost statedCost // from a gateway
	for key := range s.Object() {
		switch string(key) {
		case "cache_creation":
			member(s, "ephemeral_1h_input_tokens", func() { setCount(s, &d.Extras.CacheWrite1h) })
		case "server_tool_use":
			member(s, "web_search_requests", func() { setCount(s, &d.Extras.WebSearches) })
		case "service_tier":
			setString(s, &d.Extras.Tier)
		case "speed":
			// Fast mode costs several times the list price, so it goes under a provider that has no prices.
			if s.Str() == "fast" {
				d.Extras.Provider = "anthropic-fast"
			}
		case "iterations":
			a.readIterations(s, d)
		default:
			a.counts.read(key, s)
			cost.read(key, s)
		}
	}
	cost.report(d)
}

// readIterations finds the work that the counts beside it leave out.
func (a *anthropic) readIterations(s *jsonscan.Scanner, d *draft) {
	var attempts []Advice
	for i := range s.Array() {
		if i == 0 {
			a.compaction, d.Advice = Usage{}, nil
		}
		var counts anthropicCounts
		kind, model := stringAhead(s, "type"), stringAhead(s, "model")
		for key := range s.Object() {
			counts.read(key, s)
		}
		switch kind {
		case "compaction":
			a.compaction = addUsage(a.compaction, counts.total())
		case "advisor_message":
			d.Advice = append(d.Advice, Advice{Model: model, Usage: counts.total()})
		case "message":
			attempts = append(attempts, Advice{Model: model, Usage: counts.total()})
		case "fallback_message": // the last: any other model before it declined
			d.Advice = append(d.Advice, slices.DeleteFunc(attempts, func(a Advice) bool { return a.Model == model })...)
			attempts = nil
		}
	}
}

func (c *anthropicCounts) read(key []byte, s *jsonscan.Scanner) {
	switch string(key) {
	case "input_tokens":
		c.hasInput = setCount(s, &c.Input) || c.hasInput
	case "output_tokens":
		c.hasOutput = setCount(s, &c.Output) || c.hasOutput
	case "cache_read_input_tokens":
		setCount(s, &c.CacheRead)
	case "cache_creation_input_tokens":
		setCount(s, &c.CacheWrite)
	case "output_tokens_details":
		member(s, "thinking_tokens", func() { setCount(s, &c.Reasoning) })
	}
}

func (c *anthropicCounts) total() Usage { return withCacheInInput(c.Usage) }

func readAnthropicContent(s *jsonscan.Scanner, u *turn) {
	if s.Peek() != jsonscan.Array {
		u.part(s.Bytes())
		return
	}
	for i := range s.Array() {
		readAnthropicBlock(s, u, i)
	}
}

func readAnthropicBlock(s *jsonscan.Scanner, u *turn, index int) {
	switch kind := stringAhead(s, "type"); kind {
	case "text":
		member(s, "text", func() { u.part(s.Bytes()) })
	case "image", "document":
		u.media(kind)
	case "tool_use":
		c := u.call(index, stringAhead(s, "id"), stringAhead(s, "name"))
		member(s, "input", func() {
			if input := s.Raw(); !isEmptyObject(input) { // which in a stream stands in for the deltas to come
				c.write(input)
			}
		})
	case "tool_result":
		if u.role == roleUser {
			result := u.addResult(stringAhead(s, "tool_use_id"))
			member(s, "content", func() { readAnthropicContent(s, result) })
		}
	}
}

func readAnthropicDelta(s *jsonscan.Scanner, u *turn, index int) {
	for key := range s.Object() {
		switch string(key) {
		case "text":
			u.write(s.Bytes())
		case "partial_json":
			u.streaming[index].write(s.Bytes())
		}
	}
}
