package mimic

import "time"

func ollamaChunk(r Request, text string, calls []Call) object {
	message := object{"role": "assistant", "content": text}
	var list []object
	for i, c := range calls {
		list = append(list, object{"id": c.ID, "function": object{"index": i, "name": c.Name, "arguments": c.value()}})
		message["tool_calls"] = list
	}
	return object{"model": r.Model, "created_at": time.Unix(created, 0).UTC(), "message": message, "done": false}
}

func ollamaWhole(r Request, a Answer) object {
	last := ollamaChunk(r, a.Text, a.Calls)
	last["done"], last["done_reason"], last["prompt_eval_count"], last["eval_count"] = true, "stop", a.Usage.Input, a.Usage.Output
	return last
}

func ollamaStream(r Request, a Answer, s *stream) {
	s.ContentType = "application/x-ndjson"
	line := func(v object) { s.add(append(encode(v), '\n')) }
	for word := range words(a.Text) {
		line(ollamaChunk(r, word, nil))
		s.markContent()
	}
	if len(a.Calls) > 0 {
		line(ollamaChunk(r, "", a.Calls))
		s.markContent()
	}
	line(ollamaWhole(r, Answer{Usage: a.Usage}))
}
