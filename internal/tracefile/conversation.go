package tracefile

import (
	"cmp"
	"io"
	"net/http"
	"slices"
	"strings"

	"github.com/agenttrace/agenttrace/internal/jsonscan"
	"github.com/agenttrace/agenttrace/internal/wire"
)

// This file finds messages and documents in the payloads of LangSmith's runs. LangChain's own shapes are
// read here, and the providers' by package wire.

// promptIn returns the messages in the inputs of an llm run.
func promptIn(inputs []byte) []Message {
	if messages := member(inputs, "messages"); messages != nil {
		return append(messagesIn(member(inputs, "system"), "system"), messagesIn(messages, "user")...)
	}
	if prompts := firstOf(member(inputs, "prompts"), member(inputs, "prompt")); prompts != nil {
		return messagesIn(prompts, "user")
	}
	api := wire.OpenAIResponses
	if HasKey(inputs, "contents") {
		api = wire.GeminiGenerate
	}
	return wire.Endpoint{API: api}.Messages(inputs)
}

// replyIn returns the messages in the outputs of an llm run.
func replyIn(outputs []byte) []Message {
	if generations := member(outputs, "generations"); generations != nil {
		return appendGenerations(nil, jsonscan.NewLenient(generations))
	}
	response := responseIn(outputs)
	switch api := responseAPI(response); api {
	case "", wire.AnthropicMessages: // the latter is a message, to which LangSmith adds OpenAI's tool_calls
		return messagesIn(firstOf(member(response, "messages"), member(response, "message"), response), "assistant")
	default:
		return decodeResponse(api, response).Messages
	}
}

// responseIn removes the object that the SDKs put around a result that is not a plain dictionary.
func responseIn(outputs []byte) []byte {
	s := jsonscan.NewLenient(outputs)
	inner := outputs
	for key := range s.Object() {
		switch string(key) {
		case "output", "outputs":
			inner = s.Raw()
		case "usage_metadata":
		default:
			return outputs
		}
	}
	return inner
}

// responseAPI tells which provider's response this is, or returns "".
func responseAPI(response []byte) wire.API {
	s := jsonscan.NewLenient(response)
	for key := range s.Object() {
		switch string(key) {
		case "choices":
			return wire.OpenAIChat
		case "candidates":
			return wire.GeminiGenerate
		case "stop_reason":
			return wire.AnthropicMessages
		case "stopReason":
			return wire.BedrockConverse
		case "object":
			if string(s.Bytes()) == "response" {
				return wire.OpenAIResponses
			}
		}
	}
	return ""
}

func decodeResponse(api wire.API, response []byte) wire.Reply {
	d := wire.Endpoint{API: api}.NewDecoder(wire.Request{}, &http.Response{StatusCode: http.StatusOK})
	d.Observe(response)
	d.End(io.EOF)
	return d.Reply
}

func appendGenerations(list []Message, s *jsonscan.Scanner) []Message {
	if s.Peek() == jsonscan.Array {
		for range s.Array() {
			list = appendGenerations(list, s)
		}
		return list
	}
	generation := unwrapConstructor(s.Raw())
	messages := messagesIn(firstOf(member(generation, "message"), member(generation, "text")), "assistant")
	info := firstOf(member(generation, "generation_info"), member(generation, "generationInfo"))
	for i := range messages {
		messages[i].FinishReason = cmp.Or(messages[i].FinishReason, finishReasonIn(info))
	}
	return append(list, messages...)
}

func finishReasonIn(object []byte) string {
	return cmp.Or(textAt(object, "finish_reason"), textAt(object, "stop_reason"), textAt(object, "stopReason"))
}

// unwrapConstructor returns the fields of an object that LangChain serialized as a call to its constructor.
func unwrapConstructor(object []byte) []byte { return firstOf(member(object, "kwargs"), object) }

// messagesIn reads text, a message, or lists of them. Text has the given role.
func messagesIn(value []byte, role string) []Message {
	if value == nil {
		return nil
	}
	return appendMessages(nil, jsonscan.NewLenient(value), role)
}

func appendMessages(list []Message, s *jsonscan.Scanner, role string) []Message {
	switch s.Peek() {
	case jsonscan.String:
		return append(list, Message{Role: role, Content: s.Str()})
	case jsonscan.Object:
		return appendMessage(list, s.Raw(), role)
	}
	if pair, ok := readRoleAndText(*s); ok {
		s.Skip()
		return append(list, pair)
	}
	for range s.Array() {
		list = appendMessages(list, s, role)
	}
	return list
}

// readRoleAndText looks ahead for LangChain's short form of a message, ["human", "Hello"].
func readRoleAndText(s jsonscan.Scanner) (m Message, ok bool) {
	for i := range s.Array() {
		switch {
		case i > 1 || s.Peek() != jsonscan.String:
			s.Fail("") // rather than scan the rest
			return m, false
		case i == 0:
			m.Role = roleNamed(s.Str())
		default:
			m.Content, ok = s.Str(), m.Role != ""
		}
	}
	return m, ok
}

// roleNamed returns the role for a role, a LangChain message type or its class, or "".
func roleNamed(name string) string {
	switch name = strings.ToLower(strings.TrimSuffix(strings.TrimSuffix(name, "Chunk"), "Message")); name {
	case "human", "user":
		return "user"
	case "ai", "assistant":
		return "assistant"
	case "tool", "function":
		return "tool"
	case "system", "developer":
		return "system"
	}
	return ""
}

// appendMessage reads a message of LangChain's, OpenAI's or Anthropic's, or a blend of them.
// Anthropic's may hold tool results, which become messages of their own.
func appendMessage(list []Message, object []byte, role string) []Message {
	fields := firstOf(member(object, "kwargs"), member(object, "data"), object)
	var (
		m              Message
		content, calls []byte
		known          bool
		typ            string
	)
	s := jsonscan.NewLenient(fields)
	for key := range s.Object() {
		switch string(key) {
		case "role":
			m.Role, known = s.Str(), true
		case "type":
			typ = s.Str()
		case "content", "text":
			content, known = s.Raw(), true
		case "tool_calls":
			calls, known = s.Raw(), true
		case "tool_call_id":
			m.ToolCallID = s.Str()
		case "finish_reason", "stop_reason":
			m.FinishReason = cmp.Or(s.Str(), m.FinishReason)
		case "response_metadata":
			m.FinishReason = cmp.Or(m.FinishReason, finishReasonIn(s.Raw()))
		}
	}
	if !known {
		return list
	}
	m.Role = cmp.Or(roleNamed(m.Role), m.Role, roleNamed(typ))
	if m.Role == "" {
		m.Role = cmp.Or(roleNamed(classOf(object)), role)
	}
	// LangChain repeats in tool_calls the calls that the content and the provider's own field hold.
	if m.ToolCalls = toolCallsIn(calls); m.ToolCalls == nil {
		m.ToolCalls = toolCallsIn(member(fields, "additional_kwargs", "tool_calls"))
	}
	if len(content) == 0 || content[0] != '[' {
		if content != nil {
			m.Content = readText(jsonscan.NewLenient(content))
		}
		return append(list, m)
	}
	parts := blocksIn(content, m.Role)
	if n := len(parts) - 1; n >= 0 && parts[n].Role == m.Role && parts[n].ToolCallID == "" {
		if m.Content = parts[n].Content; m.ToolCalls == nil {
			m.ToolCalls = parts[n].ToolCalls
		}
		parts = parts[:n]
	} else if n >= 0 {
		return append(list, parts...) // nothing but tool results
	}
	if m.ToolCalls == nil {
		m.ToolCalls = toolCallsIn(content)
	}
	return append(append(list, parts...), m)
}

// classOf returns the class of a serialized constructor call: the last part of its id.
func classOf(object []byte) string {
	path := readStrings(jsonscan.NewLenient(member(object, "id")))
	if len(path) == 0 {
		return ""
	}
	return path[len(path)-1]
}

// blocksIn reads a message's content blocks as the provider that they come from would.
func blocksIn(content []byte, role string) []Message {
	api := wire.OpenAIChat
	s := jsonscan.NewLenient(content)
	for range s.Array() {
		switch block := s.Raw(); textAt(block, "type") {
		case "tool_use", "tool_result", "thinking", "image", "document":
			api = wire.AnthropicMessages
		case "":
			if HasKey(block, "toolUse", "toolResult") {
				api = wire.BedrockConverse
			}
		}
	}
	body := slices.Concat(jsonscan.AppendString([]byte(`{"messages":[{"role":`), role), []byte(`,"content":`), content, []byte(`}]}`))
	return wire.Endpoint{API: api}.Messages(body)
}

// toolCallsIn reads a list of LangChain's or OpenAI's tool calls, and passes over anything else in it.
func toolCallsIn(list []byte) []ToolCall {
	if list == nil {
		return nil
	}
	var calls []ToolCall
	s := jsonscan.NewLenient(list)
	for range s.Array() {
		call := s.Raw()
		id := textAt(call, "id")
		if function := firstOf(member(call, "function"), member(call, "custom")); function != nil {
			args := firstOf(member(function, "arguments"), member(function, "input"))
			calls = append(calls, ToolCall{ID: id, Name: textAt(function, "name"), Args: argumentsIn(args)})
		} else if args := member(call, "args"); args != nil && textAt(call, "type") != "server_tool_call" {
			calls = append(calls, ToolCall{ID: id, Name: textAt(call, "name"), Args: argumentsIn(args)})
		}
	}
	return calls
}

// argumentsIn reads arguments that are JSON, or a string that holds JSON.
func argumentsIn(args []byte) []byte {
	if args == nil || string(args) == `""` {
		return []byte("{}")
	}
	if object, ok := objectIn(textAt(args)); ok {
		return object
	}
	return compact(args)
}

// documentsIn finds the documents in a retriever's outputs. If there are any, the output is their list.
func documentsIn(outputs []byte) (output []byte, docs []Document) {
	list := firstOf(member(outputs, "documents"), responseIn(outputs))
	if len(list) == 0 || list[0] != '[' {
		return outputs, nil
	}
	docs = []Document{}
	s := jsonscan.NewLenient(list)
	for range s.Array() {
		doc, ok := readDocument(jsonscan.NewLenient(unwrapConstructor(s.Raw())))
		if !ok {
			return outputs, nil
		}
		docs = append(docs, doc)
	}
	return list, docs
}

func readDocument(s *jsonscan.Scanner) (doc Document, ok bool) {
	for key := range s.Object() {
		switch string(key) {
		case "page_content", "pageContent":
			doc.Content, ok = s.Str(), true
		case "id":
			doc.ID = readText(s)
		case "score":
			if score := s.Float(); score-score == 0 { // finite
				doc.Score = score
			}
		case "metadata":
			doc.Meta = readMeta(s)
		}
	}
	return doc, ok
}
