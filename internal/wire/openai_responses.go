package wire

import (
	"cmp"
	"strings"

	"github.com/agenttrace/agenttrace/internal/jsonscan"
)

// responses is OpenAI's Responses API.
type responses struct{}

func (responses) request(s *jsonscan.Scanner, t *transcript) {
	for key := range s.Object() {
		switch {
		case string(key) == "instructions" && s.Peek() == jsonscan.String:
			t.addSystem().part(s.Bytes())
		case string(key) == "input" && s.Peek() == jsonscan.String:
			t.add(roleUser).write(s.Bytes())
		case string(key) == "input":
			for i := range s.Array() {
				readInputItem(s, t, i)
			}
		}
	}
}

func readInputItem(s *jsonscan.Scanner, t *transcript, index int) {
	kind, role := stringAhead(s, "type"), stringAhead(s, "role")
	switch {
	case strings.HasSuffix(kind, "_call_output"):
		u := t.add(roleTool)
		u.answer = stringAhead(s, "call_id")
		member(s, "output", func() { readOpenAIContent(s, u) })
	case role != "" && role != roleAssistant:
		member(s, "content", func() { readOpenAIContent(s, t.add(role)) })
	case role != "", calledTool(s) != "": // one turn of the model's is several items
		if n := len(t.turns); n == 0 || t.turns[n-1].role != roleAssistant {
			t.add(roleAssistant)
		}
		readOutputItem(s, t.turns[len(t.turns)-1], index)
	}
}

// calledTool returns the name of the tool that the item at s asks the caller to run, if any.
// OpenAI's own tools go by their type.
func calledTool(s *jsonscan.Scanner) string {
	kind, callers := stringAhead(s, "type"), false
	switch kind {
	case "function_call", "custom_tool_call":
		return stringAhead(s, "name")
	case "local_shell_call", "apply_patch_call", "computer_call":
		callers = true
	case "shell_call":
		ahead := *s
		callers = !ahead.Find("environment") || stringAhead(&ahead, "type") != "container_reference"
	case "tool_search_call":
		callers = stringAhead(s, "execution") == "client"
	}
	if !callers {
		return ""
	}
	return strings.TrimSuffix(kind, "_call")
}

func (responses) event(_ []byte, s *jsonscan.Scanner, d *draft) {
	switch kind := stringAhead(s, "type"); kind {
	case "", "response":
		readResponse(s, d)
	case "response.output_text.delta", "response.refusal.delta":
		member(s, "delta", func() { d.choice(0).write(s.Bytes()) })
	case "response.function_call_arguments.delta", "response.custom_tool_call_input.delta":
		c := d.choice(0).streaming[indexAhead(s, "output_index", 0)]
		member(s, "delta", func() { c.write(s.Bytes()) })
	case "response.output_item.added", "response.output_item.done":
		index := indexAhead(s, "output_index", 0)
		member(s, "item", func() {
			if calledTool(s) != "" {
				readOutputItem(s, d.choice(0), index)
			}
		})
	case "response.completed", "response.incomplete", "response.failed":
		member(s, "response", func() { readResponse(s, d) })
		if d.done = true; kind == "response.failed" {
			d.failure = cmp.Or(d.failure, unexplained)
		}
	case "error":
		d.fail(s.Raw())
	default:
		d.idle = kind == "keepalive"
		member(s, "response", func() { member(s, "model", func() { setString(s, &d.Model) }) })
	}
}

func readResponse(s *jsonscan.Scanner, d *draft) {
	var status, reason string
	for key := range s.Object() {
		switch string(key) {
		case "model":
			setString(s, &d.Model)
		case "service_tier":
			setString(s, &d.Extras.Tier)
		case "status":
			status = s.Str()
		case "incomplete_details":
			reason = stringAhead(s, "reason")
		case "output":
			for i := range s.Array() {
				if i == 0 { // the whole output replaces what was streamed
					d.transcript, d.choices = transcript{textRoom: maxText, callRoom: maxText}, nil
				}
				readOutputItem(s, d.choice(0), i)
			}
		case "usage":
			readOpenAIUsage(s, d, false)
		case "error":
			d.readError(s)
		}
	}
	if finish := cmp.Or(reason, status); finish != "" {
		d.choice(0).finish = finish
	}
	if status == "failed" {
		d.failure = cmp.Or(d.failure, unexplained)
	}
}

func readOutputItem(s *jsonscan.Scanner, u *turn, index int) {
	switch kind, name := stringAhead(s, "type"), calledTool(s); {
	case name != "":
		c, id := u.streaming[index], stringAhead(s, "call_id")
		if c == nil || c.id != id {
			c = u.call(index, id, name)
		}
		for key := range s.Object() {
			switch string(key) {
			case "arguments", "input", "action", "actions", "operation":
				if c != nil && !s.Null() {
					c.reset()
					c.readArgs(s)
				}
			}
		}
	case kind == "message", kind == "":
		member(s, "content", func() { readOpenAIContent(s, u) })
	}
}
