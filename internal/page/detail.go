package page

import (
	"bytes"
	"cmp"
	"encoding/json"
	"slices"

	"github.com/agenttrace/agenttrace/internal/wire"
)

// A detail is the rest of a run. The browser parses it only when it shows the run.
type detail struct {
	Started   int64      `json:"started,omitempty"` // Unix milliseconds
	Error     ref        `json:"error,omitempty"`
	Caller    ref        `json:"caller,omitempty"`
	Input     ref        `json:"input,omitempty"`
	Output    ref        `json:"output,omitempty"`
	Request   ref        `json:"request,omitempty"`
	Messages  []message  `json:"messages,omitempty"`
	Documents []document `json:"documents,omitzero"`
	Omitted   bool       `json:"omitted,omitempty"` // the page had no room left for the payloads
	Usage     *Usage     `json:"usage,omitempty"`
	Cost      *float64   `json:"cost,omitempty"`
	Stream    *Stream    `json:"stream,omitempty"`
	Retries   int        `json:"retries,omitempty"`
	Parallel  bool       `json:"parallel,omitempty"`
}

type message struct {
	Role      ref        `json:"role,omitempty"`
	Content   ref        `json:"content,omitempty"`
	ToolCalls []toolCall `json:"toolCalls,omitempty"`
	Answers   ref        `json:"answers,omitempty"` // the id of a tool call
	Finish    ref        `json:"finish,omitempty"`
	Reply     bool       `json:"reply,omitempty"` // the model said it in this run
}

type toolCall struct {
	ID   ref `json:"id,omitempty"`
	Name ref `json:"name,omitempty"`
	Args ref `json:"args,omitempty"`
}

type document struct {
	ID      ref      `json:"id,omitempty"`
	Content ref      `json:"content,omitempty"`
	Score   *float64 `json:"score,omitempty"`
	Meta    ref      `json:"meta,omitempty"`
}

func (b *builder) detail(r Run) ref {
	d := detail{
		Started: r.Start.UnixMilli(), Caller: b.text(r.Caller), Usage: r.Usage, Cost: r.Cost, Stream: r.Stream,
		Retries: r.Attempts - 1, Parallel: r.Parallel,
	}
	if r.Err != nil {
		d.Error = b.text(r.Err.Error())
	}
	if b.budget <= 0 && len(r.Input)+len(r.Output) > 0 {
		d.Omitted = true
		b.clipped++
		return b.add(b.marshal(d))
	}
	d.Input, d.Output, d.Documents = b.payload(r.Input), b.payload(r.Output), b.documents(r.Documents)
	if r.Kind == "llm" {
		d.Request = b.request(r)
		d.Messages = append(b.messages(r.Asked, false), b.messages(r.Replies, true)...)
	}
	return b.add(b.marshal(d))
}

func (b *builder) messages(turns []wire.Message, reply bool) []message {
	list := make([]message, len(turns))
	for i, m := range turns {
		list[i] = message{Role: b.text(m.Role), Content: b.text(m.Content), Answers: b.text(m.ToolCallID), Finish: b.text(m.FinishReason), Reply: reply}
		for _, call := range m.ToolCalls {
			list[i].ToolCalls = append(list[i].ToolCalls, toolCall{b.text(call.ID), b.text(call.Name), b.payload(call.Args)})
		}
	}
	return list
}

func (b *builder) documents(docs []Document) []document {
	if docs == nil {
		return nil
	}
	scored := slices.ContainsFunc(docs, func(d Document) bool { return d.Score != 0 })
	list := make([]document, len(docs))
	for i, d := range docs {
		list[i] = document{ID: b.text(d.ID), Content: b.text(d.Content), Meta: b.meta(d.Meta)}
		if scored {
			list[i].Score = new(d.Score)
		}
	}
	return list
}

// request stores a body that makes a model call again: the one that was sent or set, or else
// the call's messages in the form of OpenAI's Chat Completions, which most providers accept.
func (b *builder) request(r Run) ref {
	if r.Sent != nil {
		return b.payload(r.Sent)
	}
	var given struct{ Model, Contents json.RawMessage }
	if len(r.Asked) == 0 || bytes.HasPrefix(r.Input, []byte("{")) && json.Unmarshal(r.Input, &given) == nil && (given.Model != nil || given.Contents != nil) {
		return b.payload(r.Input)
	}
	type function struct {
		Name      string `json:"name"`
		Arguments string `json:"arguments"`
	}
	type call struct {
		ID       string   `json:"id"`
		Type     string   `json:"type"`
		Function function `json:"function"`
	}
	type turn struct {
		Role       string `json:"role"`
		Content    string `json:"content"`
		ToolCalls  []call `json:"tool_calls,omitempty"`
		ToolCallID string `json:"tool_call_id,omitempty"`
	}
	chat := struct {
		Model    string `json:"model"`
		Messages []turn `json:"messages"`
	}{r.Model, make([]turn, len(r.Asked))}
	for i, m := range r.Asked {
		chat.Messages[i] = turn{Role: m.Role, Content: m.Content, ToolCallID: m.ToolCallID}
		for _, c := range m.ToolCalls {
			args := string(c.Args)
			_ = json.Unmarshal(c.Args, &args) // arguments that were not JSON are held as a JSON string
			chat.Messages[i].ToolCalls = append(chat.Messages[i].ToolCalls, call{c.ID, "function", function{c.Name, cmp.Or(args, "{}")}})
		}
	}
	return b.encoded(chat)
}
