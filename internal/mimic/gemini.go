package mimic

import (
	"net/url"
	"slices"
)

// geminiChunk returns a response with the given parts, and if it is the last, the finish reason and usage.
func geminiChunk(r Request, a Answer, parts []object, last bool) object {
	candidate, usage := object{"index": 0}, object{"promptTokenCount": a.Usage.Input}
	if len(parts) > 0 {
		candidate["content"] = object{"role": "model", "parts": parts}
	}
	if u := a.Usage; last {
		candidate["finishReason"] = "STOP"
		if slices.ContainsFunc(a.Calls, Call.malformed) {
			candidate["finishReason"] = "MALFORMED_FUNCTION_CALL"
		}
		usage["candidatesTokenCount"], usage["thoughtsTokenCount"] = u.Output-u.Reasoning, u.Reasoning
		usage["cachedContentTokenCount"], usage["totalTokenCount"] = u.CacheRead, u.Input+u.Output
	}
	return object{"candidates": []object{candidate}, "usageMetadata": usage, "modelVersion": r.Model, "responseId": a.ID}
}

// geminiCalls returns no call if one is malformed: Gemini parses them itself, and sends only a finish reason.
func geminiCalls(a Answer) (parts []object) {
	for _, c := range a.Calls {
		if c.malformed() {
			return nil
		}
		parts = append(parts, object{"functionCall": object{"name": c.Name, "args": c.value()}})
	}
	return parts
}

func geminiWhole(r Request, a Answer) object {
	var parts []object
	if a.hasText() {
		parts = append(parts, object{"text": a.Text})
	}
	return geminiChunk(r, a, append(parts, geminiCalls(a)...), true)
}

func geminiStream(r Request, a Answer, s *stream) {
	var chunks [][]object
	for word := range words(a.Text) {
		chunks = append(chunks, []object{{"text": word}})
	}
	if len(a.Calls) > 0 {
		chunks = append(chunks, geminiCalls(a))
	} else if a.Text == "" {
		chunks = append(chunks, []object{{"text": ""}})
	}
	query, _ := url.ParseQuery(r.Query)
	for i, parts := range chunks {
		last := i == len(chunks)-1 && !a.Cut
		if chunk := geminiChunk(r, a, parts, last); query.Get("alt") == "sse" {
			s.data(chunk)
		} else {
			s.element(chunk, last)
		}
		s.markContent()
	}
}

// element adds to a stream that is one JSON array.
func (s *stream) element(v object, last bool) {
	s.ContentType = "application/json"
	piece := append([]byte{','}, encode(v)...)
	if len(s.Pieces) == 0 {
		piece[0] = '['
	}
	if last {
		piece = append(piece, ']')
	}
	s.add(piece)
}
