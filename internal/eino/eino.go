// Package eino is a callback handler for CloudWeGo's Eino, which it does not import.
package eino

import (
	"cmp"
	"encoding/json"
	"strings"

	"github.com/agenttrace/agenttrace/internal/jsonscan"
	"github.com/agenttrace/agenttrace/internal/peek"
	"github.com/agenttrace/agenttrace/internal/tracefile"
)

// A Call collects what the callbacks say of one run of a component.
type Call struct {
	run      tracefile.Run
	label    string // the name, unless a model's turns up
	step     bool   // a graph, or a node that is no model, tool or the like
	prebuilt bool   // ADK's ChatModelAgent
	fansOut  bool   // what it calls runs side by side
	hasReply bool
	reply    tracefile.Message
	text     strings.Builder
	calls    []*toolCall
	indexed  map[int]*toolCall
}

type toolCall struct {
	id, name string
	args     strings.Builder
}

// begin starts a call from a *callbacks.RunInfo.
func begin(runInfo any) *Call {
	info := peek.Of(runInfo)
	name, component := info.Field("Name").Text(), info.Field("Component").Text()
	c := &Call{label: cmp.Or(name, info.Field("Type").Text()+component)}
	switch component {
	case "ChatModel", "AgenticModel":
		c.run.Kind = tracefile.LLM
	case "Embedding":
		c.run.Kind = tracefile.Embedding
	case "Tool":
		c.run.Kind = tracefile.Tool
	case "Retriever":
		c.run.Kind = tracefile.Retriever
	case "ChatTemplate", "AgenticChatTemplate":
		c.run.Kind = tracefile.Prompt
	case "Agent", "AgenticAgent":
		c.run.Kind, c.prebuilt = tracefile.Agent, info.Field("Type").Text() == "ChatModel"
		c.fansOut = info.Field("Type").Text() == "Parallel"
	case "ToolsNode", "AgenticToolsNode", "Passthrough":
		c.run.Kind, c.step, c.fansOut = tracefile.Chain, true, true
	default:
		if c.step = true; name == "" { // only what the program named can be its agent
			c.run.Kind = tracefile.Chain
		}
	}
	return c
}

// hides reports whether inner, which runs directly within c, is no run. The graph that ADK builds
// for a ChatModelAgent is Eino's business, and would stand between the agent and its tools.
func (c *Call) hides(inner *Call) bool {
	if c.prebuilt && inner.step {
		inner.prebuilt = true
		return true
	}
	return false
}

// Kind returns the kind of run that the component makes.
func (c *Call) Kind() string { return c.run.Kind }

// Name returns the model that is called, if that is known, and otherwise the component's name.
func (c *Call) Name() string { return cmp.Or(c.run.Model, c.label) }

// input takes a callbacks.CallbackInput: a component's own struct, or the plain argument of its
// method. It reports whether the input is of a form that it knows.
func (c *Call) input(input any) bool {
	in := peek.Of(input)
	switch c.run.Kind {
	case tracefile.LLM:
		c.run.Model = in.Field("Config", "Model").Text()
		for m := range in.Field("Messages").Or(in).Items() {
			c.run.Prompt = append(c.run.Prompt, turns(m)...)
		}
		return true
	case tracefile.Embedding:
		c.run.Model = in.Field("Config", "Model").Text()
		var texts []string
		for text := range in.Field("Texts").Or(in).Items() {
			texts = append(texts, text.Text())
		}
		c.run.Input, _ = json.Marshal(texts)
		return true
	case tracefile.Tool:
		c.run.Input = payload(in.Field("ArgumentsInJSON").Or(in.Field("Text")).Or(in).Text())
		return true
	case tracefile.Retriever:
		c.run.Input = jsonscan.AppendString(nil, in.Field("Query").Or(in).Text())
		return true
	}
	return false
}

// output takes a callbacks.CallbackOutput, or one chunk of a stream of them, and reports whether it is
// of a form that it knows.
func (c *Call) output(output any) bool {
	out := peek.Of(output)
	switch c.run.Kind {
	case tracefile.LLM, tracefile.Embedding:
		c.run.Model = cmp.Or(c.run.Model, out.Field("Config", "Model").Text())
		message := out.Field("Message").Or(out)
		meta := message.Field("ResponseMeta")
		c.usage(out.Field("TokenUsage").Or(meta.Field("Usage")).Or(meta.Field("TokenUsage")))
		c.message(message)
		return true
	case tracefile.Tool:
		c.text.WriteString(out.Field("Response").Or(out).Text())
		for part := range out.Field("ToolOutput").Or(out).Field("Parts").Items() {
			c.text.WriteString(part.Field("Text").Text())
		}
		return true
	case tracefile.Retriever:
		c.run.Documents = []tracefile.Document{}
		for doc := range out.Field("Docs").Or(out).Items() {
			c.run.Documents = append(c.run.Documents, document(doc))
		}
		return true
	}
	return false
}

// chunk takes one chunk of a stream. Of a component whose forms are not known, it joins text and messages.
func (c *Call) chunk(chunk any) {
	if !c.output(chunk) {
		c.text.WriteString(peek.Of(chunk).Text())
		c.message(peek.Of(chunk))
	}
}

// usage keeps the largest of each count, since chunks carry running totals.
func (c *Call) usage(u peek.Value) {
	if !u.Exists() {
		return
	}
	if c.run.Usage == nil {
		c.run.Usage = new(tracefile.Usage)
	}
	raise := func(n *int, path ...string) { *n = max(*n, u.Field(path...).Int()) }
	raise(&c.run.Usage.Input, "PromptTokens")
	raise(&c.run.Usage.Output, "CompletionTokens")
	raise(&c.run.Usage.CacheRead, "PromptTokenDetails", "CachedTokens")
	raise(&c.run.Usage.CacheWrite, "PromptTokenDetails", "CacheWriteTokens")
	raise(&c.run.Usage.Reasoning, "CompletionTokensDetails", "ReasoningTokens")
}

// message adds a schema.Message or AgenticMessage, or a piece of one, to the reply.
func (c *Call) message(m peek.Value) {
	role := m.Field("Role")
	if !role.Exists() {
		return
	}
	c.hasReply = true
	c.reply.Role = cmp.Or(c.reply.Role, role.Text())
	c.reply.ToolCallID = cmp.Or(c.reply.ToolCallID, m.Field("ToolCallID").Text())
	c.reply.FinishReason = cmp.Or(m.Field("ResponseMeta", "FinishReason").Text(), c.reply.FinishReason)
	content := m.Field("Content").Text()
	c.text.WriteString(content)
	if content == "" {
		for _, list := range [...]string{"MultiContent", "UserInputMultiContent", "AssistantGenMultiContent"} {
			for part := range m.Field(list).Items() {
				c.text.WriteString(part.Field("Text").Text())
			}
		}
	}
	for call := range m.Field("ToolCalls").Items() {
		c.toolCall(call.Field("Index"), call.Field("ID"), call.Field("Function"))
	}
	for block := range m.Field("ContentBlocks").Items() {
		c.text.WriteString(block.Field("AssistantGenText").Or(block.Field("UserInputText")).Field("Text").Text())
		if call := block.Field("FunctionToolCall"); call.Exists() {
			c.toolCall(block.Field("StreamingMeta", "Index"), call.Field("CallID"), call)
		}
	}
}

// toolCall adds a call, or a piece of the call with the same index.
func (c *Call) toolCall(index, id, function peek.Value) {
	call := c.indexed[index.Int()]
	if call == nil || !index.Exists() || id.Text() != "" && call.id != "" && id.Text() != call.id {
		call = new(toolCall)
		c.calls = append(c.calls, call)
		if index.Exists() {
			if c.indexed == nil {
				c.indexed = map[int]*toolCall{}
			}
			c.indexed[index.Int()] = call
		}
	}
	call.id, call.name = cmp.Or(call.id, id.Text()), cmp.Or(call.name, function.Field("Name").Text())
	call.args.WriteString(function.Field("Arguments").Text())
}

func (c *Call) turn() tracefile.Message {
	m := c.reply
	m.Role, m.Content = cmp.Or(m.Role, "assistant"), c.text.String()
	for _, call := range c.calls {
		m.ToolCalls = append(m.ToolCalls, tracefile.ToolCall{ID: call.id, Name: call.name, Args: payload(call.args.String())})
	}
	return m
}

// Run returns what is known of the call so far.
func (c *Call) Run() *tracefile.Run {
	r := c.run
	r.Name = c.Name()
	switch {
	case c.hasReply:
		r.Reply = []tracefile.Message{c.turn()}
	case r.Kind == tracefile.Tool:
		r.Output = payload(c.text.String())
	case c.text.Len() > 0:
		r.Output = jsonscan.AppendString(nil, c.text.String())
	}
	return &r
}

// turns returns one message of a prompt, and a message for each tool result that it holds.
func turns(m peek.Value) (list []tracefile.Message) {
	for block := range m.Field("ContentBlocks").Items() {
		if result := block.Field("FunctionToolResult"); result.Exists() {
			turn := tracefile.Message{Role: "tool", ToolCallID: result.Field("CallID").Text()}
			for part := range result.Field("Content").Items() {
				turn.Content += part.Field("Text", "Text").Text()
			}
			list = append(list, turn)
		}
	}
	var one Call
	if one.message(m); one.hasReply && (list == nil || one.text.Len() > 0) {
		list = append(list, one.turn())
	}
	return list
}

func document(doc peek.Value) tracefile.Document {
	d := tracefile.Document{ID: doc.Field("ID").Text(), Content: doc.Field("Content").Text()}
	meta, _ := doc.Field("MetaData").Any().(map[string]any)
	for key, value := range meta {
		if key == "_score" {
			d.Score, _ = value.(float64)
			continue
		}
		text, isText := value.(string)
		switch value.(type) {
		case bool, int, int64, float64:
			b, _ := json.Marshal(value)
			text, isText = string(b), true
		}
		if isText { // which leaves out vectors
			if d.Meta == nil {
				d.Meta = map[string]string{}
			}
			d.Meta[key] = text
		}
	}
	return d
}

// payload returns text as JSON: itself if it is JSON, else a string.
func payload(text string) []byte {
	if b := []byte(text); text == "" {
		return nil
	} else if jsonscan.Valid(b) {
		return b
	}
	return jsonscan.AppendString(nil, text)
}

// eventsOf returns the iterator that an ADK agent hands over as it begins, in place of an output.
func eventsOf(output any) peek.Value { return peek.Of(output).Field("Events") }

// follow reads an agent's events to their end, keeps the last whole message as its output, and returns
// the first error.
func (c *Call) follow(events peek.Value) (err error) {
	var last peek.Value
	for event := events.Result("Next"); event.Exists(); event = events.Result("Next") {
		if err == nil {
			err = event.Field("Err").Err()
		}
		output := event.Field("Output", "MessageOutput")
		output.Field("MessageStream").Result("Close") // this copy would hold the stream open
		if output.Exists() {
			last = output.Field("Message")
		}
	}
	c.message(last)
	return err
}
