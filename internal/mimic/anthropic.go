package mimic

func anthropicMessage(r Request, a Answer, content []object, stop any) object {
	return object{
		"id": "msg_" + a.ID, "type": "message", "role": "assistant", "model": r.Model,
		"content": content, "stop_reason": stop, "stop_sequence": nil, "usage": anthropicUsage(a),
	}
}

func anthropicUsage(a Answer) object {
	return object{
		"input_tokens": a.freshInput(), "output_tokens": a.Usage.Output,
		"cache_read_input_tokens": a.Usage.CacheRead, "cache_creation_input_tokens": a.Usage.CacheWrite,
		"output_tokens_details": object{"thinking_tokens": a.Usage.Reasoning},
	}
}

func anthropicCall(c Call, input any) object {
	return object{"type": "tool_use", "id": c.ID, "name": c.Name, "input": input}
}

func anthropicWhole(r Request, a Answer) object {
	var content []object
	if a.hasText() {
		content = append(content, object{"type": "text", "text": a.Text})
	}
	for _, c := range a.Calls {
		content = append(content, anthropicCall(c, c.value()))
	}
	return anthropicMessage(r, a, content, a.stop("end_turn", "tool_use"))
}

func anthropicStream(r Request, a Answer, s *stream) {
	begun := a
	begun.Usage.Output, begun.Usage.Reasoning = min(1, a.Usage.Output), 0
	s.typed("message_start", object{"message": anthropicMessage(r, begun, []object{}, nil)})
	index := 0
	block := func(opening object, deltas []object) {
		s.typed("content_block_start", object{"index": index, "content_block": opening})
		for _, delta := range deltas {
			s.typed("content_block_delta", object{"index": index, "delta": delta})
			s.markContent()
		}
		s.typed("content_block_stop", object{"index": index})
		index++
	}
	if a.hasText() {
		var deltas []object
		for word := range words(a.Text) {
			deltas = append(deltas, object{"type": "text_delta", "text": word})
		}
		block(object{"type": "text", "text": ""}, deltas)
	}
	for _, c := range a.Calls {
		var deltas []object
		for _, half := range Halves(c.Args) {
			deltas = append(deltas, object{"type": "input_json_delta", "partial_json": half})
		}
		block(anthropicCall(c, object{}), deltas)
	}
	s.typed("message_delta", object{"delta": object{"stop_reason": a.stop("end_turn", "tool_use"), "stop_sequence": nil}, "usage": anthropicUsage(a)})
	s.typed("message_stop", object{})
}
