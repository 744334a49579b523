package otel

import (
	"bytes"
	"cmp"
	"slices"
	"strings"

	"github.com/agenttrace/agenttrace/internal/jsonscan"
	"github.com/agenttrace/agenttrace/internal/tracefile"
)

// Libraries spell a message in many ways, but their keys do not clash, so one reader takes them all.
// It adds messages to Mapper.turns, from where conversation collects them.

// conversation returns the messages read since the last call.
func (m *Mapper) conversation() []tracefile.Message {
	if len(m.turns) == 0 {
		return nil
	}
	turns := slices.Clone(m.turns)
	m.turns = m.turns[:0]
	return turns
}

// messageList reads a JSON list of messages. Anything else, such as a list that an attribute length
// limit cut short, is kept as the text of one message.
func (m *Mapper) messageList(list []byte, role string) {
	if list == nil {
		return
	}
	before := len(m.turns)
	if s := m.scan(list); s.Peek() == jsonscan.Array {
		if m.messages(s, role); s.End() == nil {
			return
		}
	}
	m.turns = append(m.turns[:before], tracefile.Message{Role: role, Content: m.str(list)})
}

func (m *Mapper) messages(s *jsonscan.Scanner, role string) {
	for range s.Array() {
		m.message(s, role)
	}
}

// A draft is a message being read. The tool results among its parts become messages of their own.
type draft struct {
	tracefile.Message
	more    []string // text after the first part
	results []tracefile.Message
}

func (d *draft) addText(text string) {
	if d.Content == "" {
		d.Content = text
	} else if text != "" {
		d.more = append(d.more, text)
	}
}

func (d *draft) text() string {
	if d.more == nil {
		return d.Content
	}
	return d.Content + "\n" + strings.Join(d.more, "\n")
}

func (m *Mapper) finish(d *draft) {
	if d.Content = d.text(); d.Role == "model" {
		d.Role = "assistant"
	}
	hasOwn := d.results == nil || d.Content != "" || d.ToolCalls != nil
	if hasOwn && d.Role == "assistant" {
		m.turns = append(append(m.turns, d.Message), d.results...)
	} else if m.turns = append(m.turns, d.results...); hasOwn {
		m.turns = append(m.turns, d.Message)
	}
}

// message reads one message, which has the given role unless it names another.
func (m *Mapper) message(s *jsonscan.Scanner, role string) {
	d := draft{Role: role}
	if kind := s.Peek(); kind == jsonscan.Null {
		return
	} else if kind != jsonscan.Object {
		d.Content = m.text(s)
		m.finish(&d)
		return
	}
	for key := range s.Object() {
		switch string(key) {
		case "role":
			d.Role = cmp.Or(m.text(s), role)
		case "content", "parts", "content_blocks":
			m.content(s, &d, 0)
		case "tool_calls":
			d.ToolCalls = append(d.ToolCalls, m.toolCalls(s)...)
		case "tool_call_id":
			d.ToolCallID = m.text(s)
		case "finish_reason":
			d.FinishReason = m.text(s)
		}
	}
	m.finish(&d)
}

// say adds a message whose content is a JSON list of parts, or else plain text.
func (m *Mapper) say(role string, content []byte) {
	d := draft{Role: role}
	if bytes.HasPrefix(content, []byte("[")) && jsonscan.Valid(content) {
		m.content(m.scan(content), &d, 0)
	}
	if d.Content == "" && d.ToolCalls == nil && d.results == nil {
		d.Content = m.str(content)
	}
	m.finish(&d)
}

// maxPartDepth is how far parts nest in any library: a list, a wrapper, a tool result and its list.
const maxPartDepth = 4

// content reads text or a list of parts.
func (m *Mapper) content(s *jsonscan.Scanner, d *draft, depth int) {
	if s.Peek() != jsonscan.Array || depth > maxPartDepth {
		d.addText(m.text(s))
		return
	}
	for range s.Array() {
		var p part
		switch m.part(s, &p, depth); p.kind {
		case textPart:
			d.addText(p.text)
		case callPart:
			d.ToolCalls = append(d.ToolCalls, p.ToolCall)
		case resultPart:
			d.results = append(d.results, tracefile.Message{Role: "tool", ToolCallID: p.ID, Content: p.text})
		}
	}
}

type partKind uint8

const (
	textPart partKind = iota
	callPart
	resultPart
	hiddenPart // reasoning and media, which are no text of the message
)

type part struct {
	kind partKind
	text string
	tracefile.ToolCall
}

func (m *Mapper) part(s *jsonscan.Scanner, p *part, depth int) {
	if s.Peek() != jsonscan.Object || depth > maxPartDepth {
		p.text = m.text(s)
		return
	}
	for key := range s.Object() {
		switch string(key) {
		case "type":
			p.kind = cmp.Or(partType(s.Bytes()), p.kind)
		case "text", "response", "result", "json":
			p.text = m.text(s)
		case "output":
			p.text = m.toolOutput(s)
		case "content":
			var inner draft
			m.content(s, &inner, depth+1)
			p.text = inner.text()
		case "id", "toolCallId", "toolUseId", "tool_use_id", "call_id", "ref":
			p.ID = m.text(s)
		case "name", "toolName":
			p.Name = m.text(s)
		case "arguments", "args", "input":
			p.Args = m.arguments(s)
		case "toolUse", "toolRequest", "function", "function_tool_call":
			m.part(s, p, depth+1)
			p.kind = callPart
		case "toolResult", "toolResponse", "function_tool_result":
			m.part(s, p, depth+1)
			p.kind = resultPart
		case "user_input_text", "assistant_gen_text":
			m.part(s, p, depth+1)
		}
	}
}

func partType(name []byte) partKind {
	switch string(name) {
	case "tool_call", "tool-call", "tool_use", "toolUse":
		return callPart
	case "tool_call_response", "tool-result", "tool_result", "toolResult":
		return resultPart
	case "reasoning", "thinking", "blob":
		return hiddenPart
	}
	return textPart
}

// toolOutput reads a tool's result, which the Vercel AI SDK wraps as {"type": ..., "value": ...}.
func (m *Mapper) toolOutput(s *jsonscan.Scanner) string {
	if s.Peek() == jsonscan.Object {
		if typed, value := *s, *s; typed.Find("type") && value.Find("value") {
			return m.text(&value)
		}
	}
	return m.text(s)
}

// arguments reads a tool call's arguments, which are JSON or a string that holds it.
func (m *Mapper) arguments(s *jsonscan.Scanner) []byte {
	if s.Peek() == jsonscan.String {
		return m.payload(s.Bytes())
	}
	return m.clone(s.Raw())
}

func (m *Mapper) toolCalls(s *jsonscan.Scanner) (calls []tracefile.ToolCall) {
	if s.Peek() != jsonscan.Array {
		return nil
	}
	for range s.Array() {
		var p part
		m.part(s, &p, 0)
		calls = append(calls, p.ToolCall)
	}
	return calls
}

// documents reads a JSON list of documents.
func (m *Mapper) documents(s *jsonscan.Scanner) (docs []tracefile.Document) {
	if s.Peek() != jsonscan.Array {
		return nil
	}
	docs = []tracefile.Document{}
	for range s.Array() {
		var doc tracefile.Document
		var content draft
		for key := range s.Object() {
			switch string(key) {
			case "id":
				doc.ID = m.text(s)
			case "content", "page_content", "text":
				m.content(s, &content, 0)
			case "score":
				doc.Score = s.Float()
			case "metadata", "meta_data":
				m.members(s)
				doc.Meta = m.metadata()
			}
		}
		doc.Content = content.text()
		docs = append(docs, doc)
	}
	return docs
}
