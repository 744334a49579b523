package wire

import (
	"bytes"
	"encoding/json"

	"github.com/agenttrace/agenttrace/internal/jsonscan"
)

// A Message is one turn of a conversation. Media is stood in for by its type, as in "[image]";
// a model's reasoning is left out.
type Message struct {
	Role         string // "system", "user", "assistant" or "tool", unless the request spells another
	Content      string
	ToolCalls    []ToolCall // those the caller must run; not those the provider ran
	ToolCallID   string     // the call that a tool message answers
	FinishReason string     // in the provider's words
}

// A ToolCall is a model's request to run a tool.
type ToolCall struct {
	ID, Name string
	Args     json.RawMessage // always valid: arguments that are not JSON are given as a JSON string
}

const (
	roleSystem    = "system"
	roleUser      = "user"
	roleAssistant = "assistant"
	roleTool      = "tool"
)

// A transcript builds messages from pieces. Text and tool calls each have limited room,
// so that a flood of text cannot crowd out a call.
type transcript struct {
	turns              []*turn
	textRoom, callRoom int
	textCut, callsCut  bool
}

// callOverhead is the room a tool call takes besides its text.
const callOverhead = 128

type turn struct {
	of                   *transcript
	role, answer, finish string
	text                 []byte
	calls                []*call
	streaming            map[int]*call // by the index that a stream's fragments carry
}

type call struct {
	of       *transcript
	id, name string
	args     []byte
}

func (t *transcript) add(role string) *turn {
	u := &turn{of: t, role: role}
	t.turns = append(t.turns, u)
	return u
}

// addSystem returns the turn of the system prompt, which comes first wherever the request has it.
func (t *transcript) addSystem() *turn {
	if len(t.turns) == 0 || t.turns[0].role != roleSystem {
		t.turns = append([]*turn{{of: t, role: roleSystem}}, t.turns...)
	}
	return t.turns[0]
}

// addResult adds a tool's result that was found inside turn u, and keeps it ahead of u's own text.
func (u *turn) addResult(callID string) *turn {
	t := u.of
	result := t.add(roleTool)
	result.answer = callID
	if n := len(t.turns); t.turns[n-2] == u {
		t.turns[n-2], t.turns[n-1] = result, u
	}
	return result
}

func (u *turn) write(p []byte) {
	t := u.of
	if len(p) > t.textRoom {
		p, t.textCut = bytes.ToValidUTF8(p[:t.textRoom], nil), true
		t.textRoom = len(p)
	}
	t.textRoom -= len(p)
	u.text = append(u.text, p...)
}

// part adds one of the parts of a request's message, on a line of its own.
func (u *turn) part(p []byte) {
	if len(u.text) > 0 && len(p) > 0 && u.role != roleAssistant {
		u.write([]byte("\n"))
	}
	u.write(p)
}

func (u *turn) media(kind string) { u.part([]byte("[" + kind + "]")) }

// spend takes n bytes of the room for tool calls, if that much is left.
func (t *transcript) spend(n int) bool {
	if t.callsCut = t.callsCut || n > t.callRoom; !t.callsCut {
		t.callRoom -= n
	}
	return !t.callsCut
}

// call adds a tool call, which later fragments find by its index. It returns nil if there is no room.
func (u *turn) call(index int, id, name string) *call {
	if !u.of.spend(callOverhead + len(id) + len(name)) {
		return nil
	}
	c := &call{of: u.of, id: id, name: name}
	if u.streaming == nil {
		u.streaming = make(map[int]*call)
	}
	u.calls, u.streaming[index] = append(u.calls, c), c
	return c
}

// write adds to the call's arguments. On a nil call it does nothing.
func (c *call) write(p []byte) {
	if c != nil && c.of.spend(len(p)) {
		c.args = append(c.args, p...)
	}
}

// reset drops the arguments so far.
func (c *call) reset() { c.of.callRoom, c.args = c.of.callRoom+len(c.args), c.args[:0] }

// readArgs adds arguments that come either as JSON or as a string holding JSON.
func (c *call) readArgs(s *jsonscan.Scanner) { c.write(textOrJSON(s)) }

func (t *transcript) messages() []Message {
	var all []Message
	for i, u := range t.turns {
		if i > 0 && t.turns[i-1].role == roleTool && u.role == roleUser && len(u.text) == 0 {
			continue // it held nothing but the results before it
		}
		if u.role == "" && len(u.text) == 0 {
			continue
		}
		m := Message{Role: u.role, Content: string(u.text), ToolCallID: u.answer, FinishReason: u.finish}
		for _, c := range u.calls {
			m.ToolCalls = append(m.ToolCalls, ToolCall{ID: c.id, Name: c.name, Args: arguments(c.args)})
		}
		all = append(all, m)
	}
	return all
}

func arguments(text []byte) json.RawMessage {
	switch {
	case len(bytes.TrimSpace(text)) == 0, string(text) == "null":
		return json.RawMessage("{}")
	case jsonscan.Valid(text):
		return jsonscan.AppendCompact(nil, text)
	default:
		return jsonscan.AppendString(nil, text)
	}
}
