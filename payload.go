package agenttrace

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"

	"github.com/agenttrace/agenttrace/internal/jsonscan"
)

// A Message is one turn of a conversation with a model. Give an llm run a
// []Message as its input and a Message as its output.
type Message struct {
	Role         string     `json:"role"` // "system", "user", "assistant" or "tool"
	Content      string     `json:"content"`
	ToolCalls    []ToolCall `json:"tool_calls,omitempty"`
	ToolCallID   string     `json:"tool_call_id,omitempty"` // the call that a "tool" message answers
	FinishReason string     `json:"finish_reason,omitempty"`
}

// A ToolCall is a model's request that the program run a tool.
type ToolCall struct {
	ID   string `json:"id,omitempty"`
	Name string `json:"name"`
	// Args that are not valid JSON read back as a JSON string holding their text.
	Args json.RawMessage `json:"args,omitempty"`
}

// A Document is one result of a retriever. Give a retriever run a []Document
// as its output.
type Document struct {
	ID      string            `json:"id,omitempty"`
	Content string            `json:"page_content"`
	Score   float64           `json:"score,omitempty"`
	Meta    map[string]string `json:"metadata,omitempty"`
}

// A payload is an input or output, safe from later changes by its owner.
// Common types are kept as they are until someone reads them: v is nil, or a
// string, Message, []Message, []Document, rawJSON, unencodable or conversation.
type payload struct{ v any }

// rawJSON is valid JSON.
type rawJSON string

// unencodable stands for a value that could not be encoded. It never quotes the
// value, or what the value's own methods said: they may exist to hide a secret.
type unencodable string

// A conversation is a payload that knows its own messages, such as a
// provider's request body. Both methods return memory that the caller owns.
type conversation interface {
	json() json.RawMessage
	messages() []Message
}

func capture(v any) payload {
	switch x := v.(type) {
	case nil, string:
		return payload{v}
	case Message:
		if len(x.ToolCalls) == 0 {
			return payload{v}
		}
		return payload{cloneMessage(x)}
	case *Message:
		if x != nil {
			return capture(*x)
		}
	case []Message:
		return payload{cloneMessages(x)}
	case json.RawMessage:
		if jsonscan.Valid(x) {
			return payload{rawJSON(jsonscan.AppendCompact(make([]byte, 0, 128), x))}
		}
	case []Document:
		if !slices.ContainsFunc(x, func(d Document) bool { return d.Score-d.Score != 0 }) { // NaN or infinite
			return payload{cloneDocuments(x)}
		}
	}
	b, why := encode(v)
	if why != "" {
		return payload{unencodable(fmt.Sprintf("%T: %s", v, why))}
	}
	return payload{rawJSON(b)}
}

// encode returns v as JSON, or the reason it cannot.
func encode(v any) (b []byte, why string) {
	defer func() {
		if recover() != nil {
			why = "encoding it panicked"
		}
	}()
	b, err := jsonscan.Marshal(v)
	switch err := err.(type) { //nolint:errorlint // a wrapped error comes from the value's own method
	case nil:
		return b, ""
	case *json.UnsupportedTypeError:
		return nil, "JSON has no form for " + err.Type.String()
	case *json.UnsupportedValueError:
		return nil, "it holds a cycle, a NaN or an infinity"
	case *json.SyntaxError:
		return nil, "it nests deeper than the limit of 10000 levels"
	}
	return nil, "encoding it failed"
}

func (p payload) isZero() bool { return p.v == nil }

// json returns nil if the payload was never set.
func (p payload) json() json.RawMessage {
	v := p.v
	switch x := v.(type) {
	case nil:
		return nil
	case rawJSON:
		return json.RawMessage(x)
	case string:
		return jsonscan.AppendString(make([]byte, 0, len(x)+2), x)
	case conversation:
		return x.json()
	case unencodable:
		v = "[unencodable " + string(x) + "]"
	}
	b, _ := encode(v) // capture let through only what encodes
	return b
}

// messages reads the payload as a conversation, in which plain text has the given role.
func (p payload) messages(role string) []Message {
	switch x := p.v.(type) {
	case string:
		return []Message{{Role: role, Content: x}}
	case Message:
		return []Message{cloneMessage(x)}
	case []Message:
		return cloneMessages(x)
	case conversation:
		return x.messages()
	case rawJSON:
		return decodeMessages([]byte(x), role)
	}
	return nil
}

func decodeMessages(b []byte, role string) []Message {
	var text string
	if b[0] == '"' && json.Unmarshal(b, &text) == nil {
		return []Message{{Role: role, Content: text}}
	}
	if b[0] == '{' {
		b = slices.Concat([]byte("["), b, []byte("]"))
	}
	var ms []Message
	if json.Unmarshal(b, &ms) != nil || slices.ContainsFunc(ms, func(m Message) bool { return m.Role == "" }) {
		return nil
	}
	return ms
}

// documents reports false if the payload is no list of documents.
func (p payload) documents() ([]Document, bool) {
	if docs, ok := p.v.([]Document); ok {
		return cloneDocuments(docs), true
	}
	var list []struct {
		ID       json.RawMessage
		Content  *string `json:"page_content"`
		Score    float64
		Metadata map[string]json.RawMessage
	}
	if json.Unmarshal(p.json(), &list) != nil {
		return nil, false
	}
	docs := make([]Document, len(list))
	for i, d := range list {
		if d.Content == nil {
			return nil, false
		}
		docs[i] = Document{ID: jsonText(d.ID), Content: *d.Content, Score: d.Score}
		if len(d.Metadata) > 0 {
			docs[i].Meta = make(map[string]string, len(d.Metadata))
		}
		for k, v := range d.Metadata {
			docs[i].Meta[k] = jsonText(v)
		}
	}
	return docs, true
}

// jsonText returns the text of a JSON string, and any other value as it is spelt.
func jsonText(b json.RawMessage) string {
	var s string
	if json.Unmarshal(b, &s) != nil {
		return string(b)
	}
	return s
}

func cloneMessages(ms []Message) []Message {
	ms = slices.Clone(ms)
	for i := range ms {
		if len(ms[i].ToolCalls) > 0 {
			ms[i] = cloneMessage(ms[i])
		}
	}
	return ms
}

func cloneMessage(m Message) Message {
	m.ToolCalls = slices.Clone(m.ToolCalls)
	for i := range m.ToolCalls {
		if args := &m.ToolCalls[i].Args; len(*args) == 0 || json.Valid(*args) {
			*args = slices.Clone(*args)
		} else {
			*args, _ = encode(string(*args))
		}
	}
	return m
}

func cloneDocuments(docs []Document) []Document {
	docs = slices.Clone(docs)
	for i := range docs {
		docs[i].Meta = maps.Clone(docs[i].Meta)
	}
	return docs
}

// A runError is an error as it was when a run ended. It keeps the sentinels
// that the error wrapped, for errors.Is, and nothing else of it: an SDK's error
// holds its request, and so the caller's context.
type runError struct {
	text      string
	sentinels []error
}

func (e *runError) Error() string   { return e.text }
func (e *runError) Unwrap() []error { return slices.Clone(e.sentinels) }

func captureError(err error) (e *runError) {
	e = &runError{}
	defer func() {
		if recover() != nil && e.text == "" {
			e.text = fmt.Sprintf("an error of type %T, whose Error method panicked", err)
		}
	}()
	e.text = strings.Clone(err.Error())
	plain := reflect.TypeOf(errors.ErrUnsupported)
	const most = 64 // an error may wrap itself
	queue := append(make([]error, 0, 4), err)
	for i := 0; i < len(queue) && i < most; i++ {
		switch err := queue[i].(type) { //nolint:errorlint // this is the unwrapping
		case nil:
		case interface{ Unwrap() error }:
			queue = append(queue, err.Unwrap())
		case interface{ Unwrap() []error }:
			queue = append(queue, err.Unwrap()...)
		default:
			if t := reflect.TypeOf(err); t == plain || t.Size() == 0 || t.Kind() <= reflect.Uintptr || t.Kind() == reflect.String {
				e.sentinels = append(e.sentinels, err)
			}
		}
	}
	return e
}

// capturePanic quotes only what is meant to be read. Printing any other value
// could leak its fields, or never end.
func capturePanic(p any) *runError {
	var e *runError
	switch v := reflect.ValueOf(p); {
	case v.Type().Implements(reflect.TypeFor[error]()):
		e = captureError(p.(error))
	case v.Kind() <= reflect.Complex128 || v.Kind() == reflect.String:
		e = &runError{text: fmt.Sprint(p)}
	default:
		e = &runError{text: fmt.Sprintf("a value of type %T", p)}
	}
	e.text = "panic: " + e.text
	return e
}
