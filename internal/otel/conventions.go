package otel

import (
	"bytes"
	"cmp"

	"github.com/agenttrace/agenttrace/internal/jsonscan"
	"github.com/agenttrace/agenttrace/internal/tracefile"
)

// The attributes of the OpenTelemetry semantic conventions that are both read and written.
const (
	attrOperation      = "gen_ai.operation.name"
	attrRequestModel   = "gen_ai.request.model"
	attrResponseModel  = "gen_ai.response.model"
	attrFinishReasons  = "gen_ai.response.finish_reasons"
	attrFirstChunk     = "gen_ai.response.time_to_first_chunk"
	attrInputMessages  = "gen_ai.input.messages"
	attrOutputMessages = "gen_ai.output.messages"
	attrAgentName      = "gen_ai.agent.name"
	attrToolName       = "gen_ai.tool.name"
	attrToolArguments  = "gen_ai.tool.call.arguments"
	attrToolResult     = "gen_ai.tool.call.result"
	attrQuery          = "gen_ai.retrieval.query.text"
	attrDataSource     = "gen_ai.data_source.id"
	attrDocuments      = "gen_ai.retrieval.documents"
	attrMCPMethod      = "mcp.method.name"
	attrErrorType      = "error.type"

	genAIUsage      = "gen_ai.usage."
	usageInput      = "input_tokens"
	usageOutput     = "output_tokens"
	usageCacheRead  = "cache_read.input_tokens"
	usageCacheWrite = "cache_creation.input_tokens"
	usageReasoning  = "reasoning.output_tokens"
)

func (m *Mapper) genAI(sp *Span, operation []byte, r *tracefile.Run) Role {
	as := sp.Attrs
	switch string(operation) {
	case "chat", "generate_content", "text_completion", "completion":
		r.Kind, r.Name = tracefile.LLM, m.str(as.get(attrRequestModel))
		m.genAIConversation(sp, r)
	case "embeddings", "embedding":
		r.Kind, r.Name = tracefile.Embedding, m.str(as.get(attrRequestModel))
	case "execute_tool":
		r.Kind, r.Name = tracefile.Tool, m.str(as.get(attrToolName))
		m.genAITool(sp, r)
	case "retrieval":
		r.Kind, r.Name = tracefile.Retriever, m.str(as.get(attrDataSource))
		r.Input = m.quote(as.get(attrQuery))
		r.Documents = m.documents(m.scan(as.get(attrDocuments)))
	case "invoke_agent":
		r.Kind, r.Name = tracefile.Agent, m.str(as.get(attrAgentName))
		m.genAIStep(sp, r)
	case "invoke_workflow":
		r.Kind, r.Name = tracefile.Auto, m.str(as.get("gen_ai.workflow.name"))
		m.genAIStep(sp, r)
	default:
		return Plain
	}
	return Matched
}

// genAIConversation reads messages from wherever a revision of the conventions puts them:
// two attributes, on the span or its events; an event for each message; or numbered attributes.
func (m *Mapper) genAIConversation(sp *Span, r *tracefile.Run) {
	if system := sp.value("gen_ai.system_instructions"); system != nil {
		m.say("system", system)
	}
	if list := sp.value(attrInputMessages); list != nil {
		m.messageList(list, "user")
	} else {
		for _, e := range sp.Events {
			switch string(e.Name) {
			case "gen_ai.system.message", "gen_ai.user.message", "gen_ai.assistant.message", "gen_ai.tool.message":
				m.say(m.str(e.Name[len("gen_ai."):len(e.Name)-len(".message")]), e.Attrs.get("content"))
			}
		}
		m.numberedMessages(sp.Attrs, "gen_ai.prompt.")
		if len(m.turns) == 0 {
			m.messageList(sp.value("gen_ai.prompt"), "user")
		}
	}
	r.Prompt = m.conversation()

	if list := sp.value(attrOutputMessages); list != nil {
		m.messageList(list, "assistant")
	} else {
		for _, e := range sp.Events {
			if string(e.Name) == "gen_ai.choice" {
				m.say("assistant", e.Attrs.get("message"))
				m.turns[len(m.turns)-1].FinishReason = m.str(e.Attrs.get("finish_reason"))
			}
		}
		m.numberedMessages(sp.Attrs, "gen_ai.completion.")
		if len(m.turns) == 0 {
			m.messageList(sp.value("gen_ai.completion"), "assistant")
		}
	}
	r.Reply = m.conversation()
}

func (m *Mapper) genAITool(sp *Span, r *tracefile.Run) {
	r.Input = m.payload(sp.valueOrEvent(attrToolArguments, "gen_ai.tool.message", "content"))
	r.Output = m.payload(sp.valueOrEvent(attrToolResult, "gen_ai.choice", "message"))
	if r.Input == nil && r.Output == nil { // Google's ADK and Pydantic AI have attributes of their own
		r.Input = m.payload(sp.Attrs.get("gcp.vertex.agent.tool_call_args", "tool_arguments"))
		r.Output = m.payload(sp.Attrs.get("gcp.vertex.agent.tool_response", "tool_response"))
	}
}

func (m *Mapper) genAIStep(sp *Span, r *tracefile.Run) {
	r.Input = m.payload(sp.valueOrEvent(attrInputMessages, "gen_ai.user.message", "content"))
	r.Output = m.payload(sp.valueOrEvent(attrOutputMessages, "gen_ai.choice", "message"))
}

// value returns an attribute of the span, or else of one of its events.
func (sp *Span) value(key string) []byte {
	value := sp.Attrs.get(key)
	for i := 0; value == nil && i < len(sp.Events); i++ {
		value = sp.Events[i].Attrs.get(key)
	}
	return value
}

// valueOrEvent is like value, but falls back on a field of the last event with the given name.
func (sp *Span) valueOrEvent(key, event, field string) []byte {
	value := sp.value(key)
	for i := len(sp.Events) - 1; value == nil && i >= 0; i-- {
		if string(sp.Events[i].Name) == event {
			value = sp.Events[i].Attrs.get(field)
		}
	}
	return value
}

func (m *Mapper) mcp(sp *Span, method []byte, r *tracefile.Run) Role {
	if string(method) != "tools/call" {
		return Plain
	}
	name := sp.Attrs.get(attrToolName)
	if name == nil {
		name, _ = cutPrefix(sp.Name, "tools/call ")
	}
	r.Kind, r.Name = tracefile.Tool, m.str(name)
	r.Server = m.str(sp.Attrs.get("fastmcp.server.name", "mcp.server.name"))
	r.Failed = r.Failed || string(sp.Attrs.get(attrErrorType)) == "tool_error"
	m.genAITool(sp, r)
	if sp.Kind == kindServer {
		return MCPServer
	}
	return MCPClient
}

func (m *Mapper) openInference(as Attrs, kind []byte, r *tracefile.Run) Role {
	switch string(kind) {
	case "LLM":
		r.Kind, r.Name = tracefile.LLM, m.str(as.get("llm.model_name"))
		m.numberedMessages(as, "llm.input_messages.")
		r.Prompt = m.conversation()
		m.numberedMessages(as, "llm.output_messages.")
		r.Reply = m.conversation()
	case "EMBEDDING":
		r.Kind, r.Name = tracefile.Embedding, m.str(as.get("embedding.model_name"))
	case "TOOL":
		r.Kind, r.Name = tracefile.Tool, m.str(as.get("tool.name"))
	case "AGENT":
		r.Kind = tracefile.Agent
	case "RETRIEVER":
		r.Kind, r.Documents = tracefile.Retriever, m.numberedDocuments(as, "retrieval.documents.")
	case "PROMPT":
		r.Kind = tracefile.Prompt
	default:
		r.Kind = tracefile.Auto
	}
	r.Input = m.typedPayload(as.get("input.value"), as.get("input.mime_type"))
	r.Output = m.typedPayload(as.get("output.value"), as.get("output.mime_type"))
	return Matched
}

func (m *Mapper) typedPayload(value, mime []byte) []byte {
	if string(mime) == "text/plain" {
		return m.quote(value)
	}
	return m.payload(value)
}

func (m *Mapper) genkit(as Attrs, subtype []byte, r *tracefile.Run) Role {
	// A panic leaves the state empty and sets no status.
	if state, ok := as.lookup("genkit:state"); ok && string(state) != "success" {
		r.Failed = true
	}
	input, output := as.get("genkit:input"), as.get("genkit:output")
	switch string(subtype) {
	case "model":
		r.Kind = tracefile.LLM
		m.genkitModel(input, output, r)
	case "embedder":
		r.Kind = tracefile.Embedding
	case "tool":
		r.Kind = tracefile.Tool
	case "tool.v2":
		r.Kind, output = tracefile.Tool, m.soleMember(output, "output")
	case "retriever":
		r.Kind = tracefile.Retriever
		if s := m.scan(output); output != nil && s.Find("documents") {
			r.Documents = m.documents(s)
		}
	case "flow", "flowStep":
		r.Kind = tracefile.Auto
	default:
		return Plain
	}
	r.Name = m.str(as.get("genkit:name"))
	if r.Prompt == nil && string(input) != "null" {
		r.Input = m.payload(input)
	}
	if r.Reply == nil {
		r.Output = m.payload(output)
	}
	return Matched
}

func (m *Mapper) genkitModel(input, output []byte, r *tracefile.Run) {
	if s := m.scan(input); s.Find("messages") {
		m.messages(s, "user")
	}
	r.Prompt = m.conversation()
	var finish string
	s := m.scan(output)
	for key := range s.Object() {
		switch string(key) {
		case "message":
			m.message(s, "assistant")
		case "finishReason":
			finish = m.text(s)
		case "usage":
			r.Usage = m.genkitUsage(s)
		}
	}
	if r.Reply = m.conversation(); r.Reply != nil {
		r.Reply[0].FinishReason = finish
	}
}

// soleMember unwraps an object that has the one member, and returns anything else as it is.
func (m *Mapper) soleMember(object []byte, name string) []byte {
	value, s := object, m.scan(object)
	for key := range s.Object() {
		if string(key) != name {
			return object
		}
		value = s.Raw()
	}
	if s.End() != nil {
		return object
	}
	return value
}

func (m *Mapper) vercel(as Attrs, operation []byte, r *tracefile.Run) Role {
	switch last := operation[bytes.LastIndexByte(operation, '.')+1:]; {
	case string(last) == "doGenerate", string(last) == "doStream":
		r.Kind, r.Name = tracefile.LLM, m.str(as.get("ai.model.id"))
		m.messageList(as.get("ai.prompt.messages"), "user")
		r.Prompt = m.conversation()
		text, calls := as.get("ai.response.text", "ai.response.object"), as.get("ai.response.toolCalls")
		if text != nil || calls != nil {
			r.Reply = []tracefile.Message{{Role: "assistant", Content: m.str(text), ToolCalls: m.toolCalls(m.scan(calls))}}
		}
	case string(last) == "doEmbed":
		r.Kind, r.Name = tracefile.Embedding, m.str(as.get("ai.model.id"))
		r.Input = m.encodedList(as.get("ai.values"))
	case string(operation) == "ai.toolCall":
		r.Kind, r.Name = tracefile.Tool, m.str(as.get("ai.toolCall.name"))
		r.Input = m.payload(as.get("ai.toolCall.args", "ai.toolCall.input"))
		r.Output = m.payload(as.get("ai.toolCall.result", "ai.toolCall.output"))
	case string(operation) == "ai.generateText", string(operation) == "ai.streamText":
		r.Kind, r.Name = tracefile.Agent, m.str(as.get("ai.telemetry.functionId"))
		r.Input, r.Output = m.payload(as.get("ai.prompt")), m.quote(as.get("ai.response.text"))
	default:
		return Plain
	}
	return Matched
}

// encodedList turns a list of strings that each hold JSON into a list of what they hold.
func (m *Mapper) encodedList(value []byte) []byte {
	var list []byte
	for _, item := range m.strings(value) {
		if item = cmp.Or(item, `""`); jsonscan.Valid([]byte(item)) {
			list = append(append(list, ','), item...)
		} else {
			list = jsonscan.AppendString(append(list, ','), item)
		}
	}
	if list == nil {
		return nil
	}
	list[0] = '['
	return append(list, ']')
}

func (m *Mapper) traceloop(as Attrs, kind []byte, r *tracefile.Run) Role {
	switch string(kind) {
	case "agent":
		r.Kind = tracefile.Agent
	case "tool":
		r.Kind = tracefile.Tool
	case "workflow", "task":
		r.Kind = tracefile.Auto
	default:
		return Plain
	}
	r.Name = m.str(as.get("traceloop.entity.name"))
	r.Input, r.Output = m.payload(as.get("traceloop.entity.input")), m.payload(as.get("traceloop.entity.output"))
	// For LangChain it records all that the callback was given, of which the arguments are one member.
	if r.Kind == tracefile.Tool && tracefile.HasKey(r.Input, "input_str") {
		if s := m.scan(r.Input); s.Find("inputs") && s.Peek() == jsonscan.Object {
			r.Input = s.Raw()
		}
	}
	return Matched
}

const attrLangSmithType = "langsmith.span.kind"

// langSmith reads a run that LangSmith's SDK exported as a span, with its inputs and outputs as they are stored.
func (m *Mapper) langSmith(sp *Span, runType []byte, r *tracefile.Run) Role {
	r.Kind = tracefile.LangSmithKind(string(runType))
	r.Input, r.Output = m.payload(sp.Attrs.get("gen_ai.prompt")), m.payload(sp.Attrs.get("gen_ai.completion"))
	if r.Input != nil || r.Output != nil {
		tracefile.ReadLangSmithPayloads(r, string(sp.Attrs.get("langsmith.metadata.ls_method")))
		return Matched
	}
	// Other libraries add the run type, as a hint, to a span of the GenAI conventions.
	if hinted := (tracefile.Run{}); m.genAI(sp, sp.Attrs.get(attrOperation), &hinted) == Matched && (hinted.Kind == r.Kind || r.Kind == tracefile.Auto) {
		r.Kind, r.Name, r.Input, r.Output = hinted.Kind, hinted.Name, hinted.Input, hinted.Output
		r.Prompt, r.Reply, r.Documents = hinted.Prompt, hinted.Reply, hinted.Documents
	}
	return Matched
}
