package mimic

import (
	"github.com/agenttrace/agenttrace/internal/jsonscan"
	"github.com/agenttrace/agenttrace/internal/wire"
)

func chatEnvelope(r Request, a Answer, kind string, choices ...object) object {
	return object{"id": "chatcmpl-" + a.ID, "object": kind, "created": created, "model": r.Model, "choices": append([]object{}, choices...)}
}

func chatCall(c Call, args string) object {
	return object{"id": c.ID, "type": "function", "function": object{"name": c.Name, "arguments": args}}
}

// openAIUsage is given the API's words for input and output.
func openAIUsage(u wire.Usage, in, out string) object {
	return object{
		in + "_tokens": u.Input, out + "_tokens": u.Output, "total_tokens": u.Input + u.Output,
		in + "_tokens_details":  object{"cached_tokens": u.CacheRead, "cache_write_tokens": u.CacheWrite},
		out + "_tokens_details": object{"reasoning_tokens": u.Reasoning},
	}
}

func chatWhole(r Request, a Answer) object {
	message := object{"role": "assistant", "content": nil, "refusal": nil}
	if a.hasText() {
		message["content"] = a.Text
	}
	var calls []object
	for _, c := range a.Calls {
		calls = append(calls, chatCall(c, c.Args))
		message["tool_calls"] = calls
	}
	whole := chatEnvelope(r, a, "chat.completion", object{"index": 0, "message": message, "finish_reason": a.stop("stop", "tool_calls")})
	whole["usage"] = openAIUsage(a.Usage, "prompt", "completion")
	return whole
}

func chatStream(r Request, a Answer, s *stream) {
	const kind = "chat.completion.chunk"
	chunk := func(delta object, finish any) object {
		return chatEnvelope(r, a, kind, object{"index": 0, "delta": delta, "finish_reason": finish})
	}
	s.data(chunk(object{"role": "assistant", "content": ""}, nil))
	for word := range words(a.Text) {
		s.data(chunk(object{"content": word}, nil))
		s.markContent()
	}
	for i, c := range a.Calls {
		opening := chatCall(c, "")
		opening["index"] = i
		s.data(chunk(object{"tool_calls": []object{opening}}, nil))
		for _, half := range Halves(c.Args) {
			s.data(chunk(object{"tool_calls": []object{{"index": i, "function": object{"arguments": half}}}}, nil))
			s.markContent()
		}
	}
	last := chunk(object{}, a.stop("stop", "tool_calls"))
	usage := openAIUsage(a.Usage, "prompt", "completion")
	switch body := jsonscan.NewLenient(r.Body); {
	case body.Find("stream_options") && body.Find("include_usage") && body.Bool():
		s.data(last)
		last = chatEnvelope(r, a, kind)
		last["usage"] = usage
	case r.Provider != "openai" && r.Provider != "azure": // Mistral, Groq and OpenRouter send it unasked
		last["usage"] = usage
	}
	s.data(last)
	s.add(wire.AppendSSE(nil, "", []byte("[DONE]")))
}

func responsesEnvelope(r Request, a Answer, status string, output []object, usage any) object {
	return object{
		"id": "resp_" + a.ID, "object": "response", "created_at": created, "model": r.Model, "status": status,
		"error": nil, "incomplete_details": nil, "output": output, "usage": usage,
	}
}

func responsesText(text string) object {
	return object{"type": "output_text", "text": text, "annotations": []object{}}
}

func responsesMessage(a Answer, status string, content ...object) object {
	return object{"type": "message", "id": "msg_" + a.ID, "status": status, "role": "assistant", "content": append([]object{}, content...)}
}

func responsesCall(c Call, status, args string) object {
	return object{"type": "function_call", "id": "fc_" + c.ID, "status": status, "call_id": c.ID, "name": c.Name, "arguments": args}
}

func responsesWhole(r Request, a Answer) object {
	var output []object
	if a.hasText() {
		output = append(output, responsesMessage(a, "completed", responsesText(a.Text)))
	}
	for _, c := range a.Calls {
		output = append(output, responsesCall(c, "completed", c.Args))
	}
	return responsesEnvelope(r, a, "completed", output, openAIUsage(a.Usage, "input", "output"))
}

func responsesStream(r Request, a Answer, s *stream) {
	event := func(name string, v object) {
		v["sequence_number"] = len(s.Pieces)
		s.typed("response."+name, v)
	}
	index := 0
	item := func(opening, closing object, fill func(within func(string, object))) {
		event("output_item.added", object{"output_index": index, "item": opening})
		fill(func(name string, v object) {
			v["output_index"], v["item_id"] = index, opening["id"]
			event(name, v)
		})
		event("output_item.done", object{"output_index": index, "item": closing})
		index++
	}
	for _, name := range []string{"created", "in_progress"} {
		event(name, object{"response": responsesEnvelope(r, a, "in_progress", []object{}, nil)})
	}
	if a.hasText() {
		item(responsesMessage(a, "in_progress"), responsesMessage(a, "completed", responsesText(a.Text)), func(within func(string, object)) {
			within("content_part.added", object{"content_index": 0, "part": responsesText("")})
			for word := range words(a.Text) {
				within("output_text.delta", object{"content_index": 0, "delta": word})
				s.markContent()
			}
			within("output_text.done", object{"content_index": 0, "text": a.Text})
			within("content_part.done", object{"content_index": 0, "part": responsesText(a.Text)})
		})
	}
	for _, c := range a.Calls {
		item(responsesCall(c, "in_progress", ""), responsesCall(c, "completed", c.Args), func(within func(string, object)) {
			for _, half := range Halves(c.Args) {
				within("function_call_arguments.delta", object{"delta": half})
				s.markContent()
			}
			within("function_call_arguments.done", object{"name": c.Name, "arguments": c.Args})
		})
	}
	event("completed", object{"response": responsesWhole(r, a)})
}
