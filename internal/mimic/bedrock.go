package mimic

import "github.com/agenttrace/agenttrace/internal/wire"

func converseMetadata(a Answer) object {
	u := a.Usage
	return object{"metrics": object{"latencyMs": 0}, "usage": object{
		"inputTokens": a.freshInput(), "outputTokens": u.Output, "totalTokens": u.Input + u.Output,
		"cacheReadInputTokens": u.CacheRead, "cacheWriteInputTokens": u.CacheWrite,
	}}
}

func converseWhole(_ Request, a Answer) object {
	var content []object
	if a.hasText() {
		content = append(content, object{"text": a.Text})
	}
	for _, c := range a.Calls {
		content = append(content, object{"toolUse": object{"toolUseId": c.ID, "name": c.Name, "input": c.value()}})
	}
	whole := converseMetadata(a)
	whole["output"], whole["stopReason"] = object{"message": object{"role": "assistant", "content": content}}, a.stop("end_turn", "tool_use")
	return whole
}

func converseStream(_ Request, a Answer, s *stream) {
	s.ContentType = "application/vnd.amazon.eventstream"
	frame := func(name string, v object) { s.add(wire.AppendFrame(nil, name, encode(v))) }
	index := 0
	delta := func(v object) {
		frame("contentBlockDelta", object{"contentBlockIndex": index, "delta": v})
		s.markContent()
	}
	endBlock := func() {
		frame("contentBlockStop", object{"contentBlockIndex": index})
		index++
	}
	frame("messageStart", object{"role": "assistant"})
	if a.Text != "" {
		for word := range words(a.Text) {
			delta(object{"text": word})
		}
		endBlock()
	}
	for _, c := range a.Calls {
		frame("contentBlockStart", object{"contentBlockIndex": index, "start": object{"toolUse": object{"toolUseId": c.ID, "name": c.Name}}})
		for _, half := range Halves(c.Args) {
			delta(object{"toolUse": object{"input": half}})
		}
		endBlock()
	}
	frame("messageStop", object{"stopReason": a.stop("end_turn", "tool_use")})
	frame("metadata", converseMetadata(a))
}
