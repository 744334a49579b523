package otel

import (
	"cmp"
	"encoding/hex"
	"fmt"
	"io"
	"maps"
	"math"
	"slices"
	"strconv"
	"time"

	"github.com/agenttrace/agenttrace/internal/jsonscan"
	"github.com/agenttrace/agenttrace/internal/tracefile"
)

const scopeName = "github.com/agenttrace/agenttrace"

// Write writes a trace, which must already be masked, as one OTLP/JSON export request on one line,
// a run at a time. The runs in t itself are ignored.
func Write(w io.Writer, t *tracefile.Trace, runs tracefile.Source) error {
	const flushAt = 64 << 10
	var e encoder
	e.raw(`{"resourceSpans":[{"resource":{"attributes":[`)
	e.text("service.name", "agenttrace")
	e.raw(`]},"scopeSpans":[{"scope":{"name":"` + scopeName + `","attributes":[`)
	e.scope(t)
	e.raw(`]},"spans":[`)

	ids, i := identify(runs(tracefile.Outline)), 0
	for r := range runs(tracefile.Spelt) {
		if i > 0 {
			e.raw(",")
		}
		start := len(e.buf)
		e.span(r, &ids[i])
		if err := tracefile.CheckLimits(e.buf[start:]); err != nil {
			return fmt.Errorf("span %d %w", i+1, err)
		}
		i++
		if len(e.buf) >= flushAt {
			if _, err := w.Write(e.buf); err != nil {
				return err
			}
			e.buf = e.buf[:0]
		}
	}
	e.raw("]}]}]}\n")
	_, err := w.Write(e.buf)
	return err
}

type encoder struct {
	buf  []byte
	json []byte // a value on its way into a string
}

func (e *encoder) raw(text string) { e.buf = append(e.buf, text...) }

// attr begins an attribute, up to where its value of the given type goes.
func (e *encoder) attr(key, valueType string) {
	if e.buf[len(e.buf)-1] != '[' {
		e.raw(",")
	}
	e.raw(`{"key":`)
	e.buf = jsonscan.AppendString(e.buf, key)
	e.raw(`,"value":{"`)
	e.raw(valueType)
	e.raw(`":`)
}

func (e *encoder) anyText(key, value string) {
	e.attr(key, "stringValue")
	e.buf = append(jsonscan.AppendString(e.buf, value), "}}"...)
}

func (e *encoder) anyInteger(key string, n int) {
	e.attr(key, "intValue")
	e.buf = append(strconv.AppendInt(append(e.buf, '"'), int64(n), 10), `"}}`...)
}

func (e *encoder) float(key string, f float64) {
	e.attr(key, "doubleValue")
	e.buf = append(appendFloat(e.buf, f), "}}"...)
}

// The following leave out an attribute whose value is zero.

func (e *encoder) text(key, value string) {
	if value != "" {
		e.anyText(key, value)
	}
}

func (e *encoder) payload(key string, value []byte) {
	if len(value) > 0 {
		e.attr(key, "stringValue")
		e.buf = append(jsonscan.AppendString(e.buf, value), "}}"...)
	}
}

func (e *encoder) integer(key string, n int) {
	if n != 0 {
		e.anyInteger(key, n)
	}
}

func (e *encoder) flag(key string, on bool) {
	if on {
		e.attr(key, "boolValue")
		e.raw("true}}")
	}
}

func (e *encoder) list(key string, items []string) {
	if len(items) == 0 {
		return
	}
	e.attr(key, "arrayValue")
	e.raw(`{"values":`)
	e.buf = appendList(e.buf, items, func(b []byte, item string) []byte {
		return append(jsonscan.AppendString(append(b, `{"stringValue":`...), item), '}')
	})
	e.raw("}}}")
}

// jsonList writes items as a string that holds a JSON list.
func jsonList[T any](e *encoder, key string, items []T, appendItem func([]byte, T) []byte) {
	if len(items) > 0 {
		e.json = appendList(e.json[:0], items, appendItem)
		e.payload(key, e.json)
	}
}

func (e *encoder) scope(t *tracefile.Trace) {
	e.integer(attrVersion, version)
	e.integer(attrDropped, t.Dropped)
	if len(t.Servers) > 0 {
		e.payload(attrServers, appendMap(nil, t.Servers, func(b []byte, tools []string) []byte {
			return appendList(b, tools, jsonscan.AppendString)
		}))
	}
	jsonList(e, attrProblems, t.Problems, func(b []byte, p tracefile.Problem) []byte {
		return appendMap(b, map[string]string{"kind": p.Kind, "run": p.RunID, "text": p.Text}, jsonscan.AppendString)
	})
}

// An operation is how the GenAI conventions describe a kind of run.
type operation struct {
	name, nameAttr string
	spanKind       int
}

func operationOf(kind string) operation {
	switch kind {
	case tracefile.LLM:
		return operation{"chat", attrRequestModel, kindClient}
	case tracefile.Embedding:
		return operation{"embeddings", attrRequestModel, kindClient}
	case tracefile.Tool:
		return operation{"execute_tool", attrToolName, kindInternal}
	case tracefile.Agent:
		return operation{"invoke_agent", attrAgentName, kindInternal}
	case tracefile.Retriever:
		return operation{"retrieval", attrDataSource, kindClient}
	}
	return operation{spanKind: kindInternal}
}

func (e *encoder) span(r *tracefile.Run, id *identity) {
	op, name, end := operationOf(r.Kind), r.Name, r.End
	if op.name != "" {
		name = op.name + " " + name
	}
	if r.Open {
		end = r.Start // OTLP has no open spans
	}
	e.buf = hex.AppendEncode(append(e.buf, `{"traceId":"`...), id.trace[:])
	e.buf = hex.AppendEncode(append(e.buf, `","spanId":"`...), id.id[:])
	if id.parentRun != NoParent {
		e.buf = hex.AppendEncode(append(e.buf, `","parentSpanId":"`...), id.parent[:])
	}
	e.buf = jsonscan.AppendString(append(e.buf, `","name":`...), name)
	e.buf = strconv.AppendInt(append(e.buf, `,"kind":`...), int64(op.spanKind), 10)
	e.buf = strconv.AppendInt(append(e.buf, `,"startTimeUnixNano":"`...), unixNano(r.Start), 10)
	e.buf = strconv.AppendInt(append(e.buf, `","endTimeUnixNano":"`...), unixNano(end), 10)
	e.raw(`","attributes":[`)
	if op.name != "" {
		e.text(attrOperation, op.name)
		e.text(op.nameAttr, r.Name)
		e.anyText(attrName, r.Name)
	}
	e.content(r)
	e.spend(r, id.billed)
	e.record(r, id)
	if !r.Failed {
		e.raw("]}")
		return
	}
	e.text(attrErrorType, "_OTHER")
	e.buf = jsonscan.AppendString(append(e.buf, `],"status":{"code":2,"message":`...), r.Err)
	e.raw("}}")
}

// content writes what went in and came out.
func (e *encoder) content(r *tracefile.Run) {
	if r.Kind == tracefile.Tool {
		e.payload(attrToolArguments, r.Input)
		e.payload(attrToolResult, r.Output)
		if r.Server != "" {
			e.text(attrMCPMethod, "tools/call")
		}
	} else {
		e.payload(attrInput, r.Input)
		e.payload(attrOutput, r.Output)
	}
	if r.Kind == tracefile.Retriever && len(r.Input) > 0 {
		e.text(attrQuery, jsonscan.NewLenient(r.Input).Str())
	}
	jsonList(e, attrInputMessages, r.Prompt, appendMessage)
	jsonList(e, attrOutputMessages, r.Reply, appendMessage)
	var reasons []string
	for _, m := range r.Reply {
		if m.FinishReason != "" {
			reasons = append(reasons, m.FinishReason)
		}
	}
	e.list(attrFinishReasons, reasons)
	jsonList(e, attrDocuments, r.Documents, appendDocument)
}

// spend writes the model, the tokens and the cost.
func (e *encoder) spend(r *tracefile.Run, billed bool) {
	if tracefile.IsModel(r.Kind) {
		e.text(attrResponseModel, r.Model)
	} else {
		e.text(attrModel, r.Model)
	}
	if u := r.Usage; u != nil {
		prefix := ownUsage
		if billed {
			prefix = genAIUsage
		}
		e.anyInteger(prefix+usageInput, u.Input)
		e.anyInteger(prefix+usageOutput, u.Output)
		e.integer(prefix+usageCacheRead, u.CacheRead)
		e.integer(prefix+usageCacheWrite, u.CacheWrite)
		e.integer(prefix+usageReasoning, u.Reasoning)
	}
	if r.HasCost {
		e.float(attrCost, r.Cost)
	}
	if r.FirstChunk != 0 {
		e.float(attrFirstChunk, r.FirstChunk.Seconds())
	}
}

// record writes the rest of what reading the run back needs.
func (e *encoder) record(r *tracefile.Run, id *identity) {
	e.text(attrKind, cmp.Or(r.Kind, autoKind))
	e.text(attrID, r.ID)
	if id.parentRun == MissingParent {
		e.text(attrParent, r.ParentID)
	}
	e.integer(attrStartSeq, int(r.StartSeq))
	e.integer(attrEndSeq, int(r.EndSeq))
	if unixNano(r.Start) == 0 {
		e.text(attrStart, r.Start.Format(time.RFC3339Nano))
	}
	if !r.Open && unixNano(r.End) == 0 {
		e.text(attrEnd, r.End.Format(time.RFC3339Nano))
	}
	e.flag(attrOpen, r.Open)
	e.text(attrServer, r.Server)
	e.text(attrCaller, r.Caller)
	e.text(attrInvalid, r.Invalid)
	e.integer(attrGroup, int(r.Group))
	e.integer(attrAttempts, r.Attempts)
	e.integer(attrChunks, r.Chunks)
	e.integer(attrFlags, int(r.Flags))
	e.list(attrTags, r.Tags)
	if len(r.Meta) > 0 {
		for _, key := range slices.Sorted(maps.Keys(r.Meta)) {
			e.anyText(attrMeta+key, r.Meta[key])
		}
	}
}

// unixNano returns 0 for a time that OTLP cannot hold.
func unixNano(t time.Time) int64 {
	if s := t.Unix(); s < 0 || s >= math.MaxInt64/int64(time.Second) {
		return 0
	}
	return t.UnixNano()
}

// appendMessage follows the conventions' JSON schema for messages.
func appendMessage(b []byte, m tracefile.Message) []byte {
	b = append(jsonscan.AppendString(append(b, `{"role":`...), m.Role), `,"parts":[`...)
	if m.Role == "tool" && m.ToolCalls == nil && m.FinishReason == "" {
		b = jsonscan.AppendString(append(b, `{"type":"tool_call_response","id":`...), m.ToolCallID)
		return append(jsonscan.AppendString(append(b, `,"response":`...), m.Content), "}]}"...)
	}
	if m.Content != "" {
		b = append(jsonscan.AppendString(append(b, `{"type":"text","content":`...), m.Content), '}')
	}
	for i, call := range m.ToolCalls {
		if i > 0 || m.Content != "" {
			b = append(b, ',')
		}
		b = jsonscan.AppendString(append(b, `{"type":"tool_call","id":`...), call.ID)
		b = jsonscan.AppendString(append(b, `,"name":`...), call.Name)
		if len(call.Args) > 0 {
			b = append(append(b, `,"arguments":`...), call.Args...)
		}
		b = append(b, '}')
	}
	b = append(b, ']')
	if m.ToolCallID != "" {
		b = jsonscan.AppendString(append(b, `,"tool_call_id":`...), m.ToolCallID)
	}
	if m.FinishReason != "" {
		b = jsonscan.AppendString(append(b, `,"finish_reason":`...), m.FinishReason)
	}
	return append(b, '}')
}

func appendDocument(b []byte, doc tracefile.Document) []byte {
	b = jsonscan.AppendString(append(b, `{"id":`...), doc.ID)
	b = appendFloat(append(b, `,"score":`...), doc.Score)
	b = jsonscan.AppendString(append(b, `,"content":`...), doc.Content)
	if len(doc.Meta) > 0 {
		b = appendMap(append(b, `,"metadata":`...), doc.Meta, jsonscan.AppendString)
	}
	return append(b, '}')
}

func appendList[T any](b []byte, items []T, appendItem func([]byte, T) []byte) []byte {
	b = append(b, '[')
	for i, item := range items {
		if i > 0 {
			b = append(b, ',')
		}
		b = appendItem(b, item)
	}
	return append(b, ']')
}

func appendMap[T any](b []byte, m map[string]T, appendValue func([]byte, T) []byte) []byte {
	b = append(b, '{')
	for i, key := range slices.Sorted(maps.Keys(m)) {
		if i > 0 {
			b = append(b, ',')
		}
		b = appendValue(append(jsonscan.AppendString(b, key), ':'), m[key])
	}
	return append(b, '}')
}

// appendFloat spells what JSON has no number for as protobuf's JSON does.
func appendFloat(b []byte, f float64) []byte {
	switch {
	case math.IsNaN(f):
		return append(b, `"NaN"`...)
	case math.IsInf(f, 1):
		return append(b, `"Infinity"`...)
	case math.IsInf(f, -1):
		return append(b, `"-Infinity"`...)
	case f != 0 && (math.Abs(f) < 1e-6 || math.Abs(f) >= 1e21):
		return strconv.AppendFloat(b, f, 'e', -1, 64)
	}
	return strconv.AppendFloat(b, f, 'f', -1, 64)
}
