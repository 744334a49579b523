package otel

import (
	"bytes"
	"cmp"
	"fmt"
	"strings"
	"time"

	"github.com/agenttrace/agenttrace/internal/jsonscan"
	"github.com/agenttrace/agenttrace/internal/tracefile"
)

// A Role is what a span is to [Arrange].
type Role uint8

// The roles of a span.
const (
	Plain     Role = iota // no convention makes it a run
	Matched               // a convention makes it a run
	MCPClient             // an MCP tool call, as the caller saw it
	MCPServer             // an MCP tool call, as the server saw it
	Final                 // a run that agenttrace recorded, which no rule moves or removes
)

// A Mapper turns spans into runs. The zero value is ready. It is not safe for concurrent use.
type Mapper struct {
	arena
	scanner jsonscan.Scanner
	quoted  []byte
	turns   []tracefile.Message // the conversation being read
	items   [][2]string         // the metadata being read
	fault   string              // an attribute of the wrong form
}

// Map fills in r, which must be zero, from the span, except for its id and parent.
// A Plain span gives a chain with the span's name.
func (m *Mapper) Map(sp *Span, r *tracefile.Run) Role {
	role := m.identify(sp, r)
	m.describe(sp, role, r)
	r.Invalid = cmp.Or(r.Invalid, m.fault)
	return role
}

// identify reads what decides whether the span is a run: its convention and its usage.
func (m *Mapper) identify(sp *Span, r *tracefile.Run) Role {
	m.fault = ""
	r.Start, r.End, r.Open, r.Failed = sp.Start, sp.End, sp.End.IsZero(), sp.Failed
	if kind, ok := sp.Attrs.lookup(attrKind); ok {
		m.own(sp, m.str(kind), r)
		return Final
	}
	r.Kind = tracefile.Chain
	role := m.convention(sp, r)
	if r.Usage == nil {
		r.Usage = m.usage(sp.Attrs, r.Kind)
	}
	return role
}

// describe reads the rest.
func (m *Mapper) describe(sp *Span, role Role, r *tracefile.Run) {
	m.labels(sp.Attrs, r)
	if role == Final {
		return
	}
	if r.Name == "" {
		r.Name = m.str(sp.Name)
	}
	if r.Failed {
		r.Err = m.failure(sp)
	}
	if tracefile.IsModel(r.Kind) {
		m.modelCall(sp.Attrs, r)
	}
}

// convention reads the span by the first convention whose mark it carries.
func (m *Mapper) convention(sp *Span, r *tracefile.Run) Role {
	as := sp.Attrs
	if kind := as.get("openinference.span.kind"); kind != nil {
		return m.openInference(as, kind, r)
	}
	if subtype := as.get("genkit:metadata:subtype"); subtype != nil {
		return m.genkit(as, subtype, r)
	}
	if operation := as.get("ai.operationId"); operation != nil {
		return m.vercel(as, operation, r)
	}
	if kind := as.get("traceloop.span.kind"); kind != nil {
		return m.traceloop(as, kind, r)
	}
	if method := as.get(attrMCPMethod); method != nil {
		return m.mcp(sp, method, r)
	}
	// LangSmith also gives an operation name, but calls a prompt "chat" and a retriever "embeddings".
	if runType := as.get(attrLangSmithType); runType != nil {
		return m.langSmith(sp, runType, r)
	}
	// OpenLLMetry said llm.request.type before the conventions had an operation name.
	if operation := as.get(attrOperation, "llm.request.type"); operation != nil {
		return m.genAI(sp, operation, r)
	}
	return Plain
}

func (m *Mapper) failure(sp *Span) string {
	text := sp.Status
	for i := len(sp.Events) - 1; i >= 0 && len(text) == 0; i-- {
		if string(sp.Events[i].Name) == "exception" {
			text = sp.Events[i].Attrs.get("exception.message", "exception.type")
		}
	}
	if len(text) == 0 {
		text = sp.Attrs.get(attrErrorType)
	}
	return m.str(text)
}

// modelCall reads what the conventions say of any model call, since libraries mix them.
func (m *Mapper) modelCall(as Attrs, r *tracefile.Run) {
	r.Model = m.str(as.get(attrResponseModel, "ai.response.model"))
	if r.Model == "" && as.get(attrLangSmithType) != nil { // its name is not the model's
		r.Model = m.str(as.get(attrRequestModel))
	}
	if cost, ok := m.number(as, "llm.cost.total", "gen_ai.usage.cost"); ok {
		r.Cost, r.HasCost = cost, true
	} else if input, ok := m.number(as, "llm.cost.prompt"); ok {
		if output, ok := m.number(as, "llm.cost.completion"); ok {
			r.Cost, r.HasCost = input+output, true
		}
	}
	if r.Cost < 0 {
		m.refuse("the cost", fmt.Append(nil, r.Cost), "a number that is not negative")
	}
	if seconds, ok := m.number(as, attrFirstChunk); ok {
		r.FirstChunk = time.Duration(seconds * float64(time.Second))
	} else if ms, ok := m.number(as, "ai.response.msToFirstChunk"); ok {
		r.FirstChunk = time.Duration(ms * float64(time.Millisecond))
	}
	if r.FirstChunk = max(r.FirstChunk, 0); r.FirstChunk > 0 {
		r.Chunks = 1 // no convention counts chunks, but one arrived
	}
	if len(r.Reply) > 0 && r.Reply[0].FinishReason == "" {
		reasons := m.strings(as.get(attrFinishReasons, "llm.finish_reason", "ai.response.finishReason"))
		for i := range min(len(reasons), len(r.Reply)) {
			r.Reply[i].FinishReason = reasons[i]
		}
	}
}

// labels reads tags and metadata: what a convention declares as such, and the application's own attributes.
func (m *Mapper) labels(as Attrs, r *tracefile.Run) {
	for _, a := range as {
		switch string(a.Key) {
		case "tag.tags", attrTags:
			r.Tags = append(r.Tags, m.strings(a.Value)...)
		case "langsmith.span.tags":
			for _, list := range m.strings(a.Value) {
				r.Tags = append(r.Tags, strings.Split(list, ", ")...)
			}
		case "metadata":
			m.members(m.scan(a.Value))
		default:
			if key, ok := metaKey(a.Key); ok {
				m.items = append(m.items, [2]string{m.str(key), m.str(a.Value)})
			}
		}
	}
	r.Meta = m.metadata()
}

// metaKey returns the metadata key that an attribute stands for.
func metaKey(key []byte) ([]byte, bool) {
	if rest, ok := cutPrefix(key, "genkit:"); ok {
		rest, ok = cutPrefix(rest, "metadata:")
		return rest, ok && string(rest) != "subtype"
	}
	namespace, _, ok := bytes.Cut(key, []byte("."))
	if !ok {
		return key, true
	}
	switch string(namespace) {
	case "agenttrace":
		return cutPrefix(key, attrMeta)
	case "ai":
		return cutPrefix(key, "ai.telemetry.metadata.")
	case "traceloop":
		return cutPrefix(key, "traceloop.association.properties.")
	case "langsmith":
		return cutPrefix(key, "langsmith.metadata.")
	case "gen_ai":
		return key, string(key) == "gen_ai.conversation.id"
	case "http", "url": // credentials travel in these, in forms that no redactor can be sure of
		return key, !bytes.Contains(key, []byte(".header.")) && string(key) != "url.query"
	case "server":
		return key, string(key) != "server.address" && string(key) != "server.port"
	case "llm", "embedding", "retrieval", "reranker", "tool", "input", "output", "openinference",
		"mcp", "fastmcp", "rpc", "error":
		return nil, false
	}
	// The Vercel AI SDK repeats its operation under these two.
	return key, string(key) != "operation.name" && string(key) != "resource.name"
}

// members reads a JSON object as items of metadata.
func (m *Mapper) members(s *jsonscan.Scanner) {
	for key := range s.Object() {
		m.items = append(m.items, [2]string{m.str(key), m.text(s)})
	}
}

// metadata returns the items read since the last call, in a map that never had to grow.
func (m *Mapper) metadata() map[string]string {
	if len(m.items) == 0 {
		return nil
	}
	meta := make(map[string]string, len(m.items))
	for _, item := range m.items {
		meta[item[0]] = item[1]
	}
	m.items = m.items[:0]
	return meta
}
