package otel

import (
	"bytes"
	"cmp"
	"iter"
	"slices"
	"strconv"

	"github.com/agenttrace/agenttrace/internal/tracefile"
)

// numbered yields the items of a list that was flattened into attributes named PREFIX.N.FIELD,
// in order, each as attributes named FIELD.
func numbered(as Attrs, prefix string) iter.Seq[Attrs] {
	type field struct {
		item int
		Attr
	}
	return func(yield func(Attrs) bool) {
		fields := make([]field, 0, 8)
		for _, a := range as {
			if rest, ok := cutPrefix(a.Key, prefix); ok {
				digits, name, _ := bytes.Cut(rest, []byte("."))
				if item, err := strconv.Atoi(string(digits)); err == nil {
					fields = append(fields, field{item, Attr{name, a.Value}})
				}
			}
		}
		slices.SortStableFunc(fields, func(a, b field) int { return cmp.Compare(a.item, b.item) })
		item := make(Attrs, 0, len(fields))
		for i, f := range fields {
			if item = append(item, f.Attr); i+1 < len(fields) && fields[i+1].item == f.item {
				continue
			}
			if !yield(item) {
				return
			}
			item = item[:0]
		}
	}
}

// numberedMessages reads messages as OpenInference flattens them, and as OpenLLMetry once did.
func (m *Mapper) numberedMessages(as Attrs, prefix string) {
	for fields := range numbered(as, prefix) {
		d := draft{
			Role:         m.str(fields.get("message.role", "role")),
			Content:      m.str(fields.get("message.content", "content")),
			ToolCallID:   m.str(fields.get("message.tool_call_id", "tool_call_id")),
			FinishReason: m.str(fields.get("finish_reason")),
		}
		for content := range numbered(fields, "message.contents.") {
			d.addText(m.str(content.get("message_content.text")))
		}
		for _, list := range [...]string{"message.tool_calls.", "tool_calls."} {
			for call := range numbered(fields, list) {
				d.ToolCalls = append(d.ToolCalls, tracefile.ToolCall{
					ID:   m.str(call.get("tool_call.id", "id")),
					Name: m.str(call.get("tool_call.function.name", "name")),
					Args: m.payload(call.get("tool_call.function.arguments", "arguments")),
				})
			}
		}
		m.finish(&d)
	}
}

func (m *Mapper) numberedDocuments(as Attrs, prefix string) (docs []tracefile.Document) {
	for fields := range numbered(as, prefix) {
		doc := tracefile.Document{ID: m.str(fields.get("document.id")), Content: m.str(fields.get("document.content"))}
		doc.Score, _ = m.number(fields, "document.score")
		if meta := fields.get("document.metadata"); meta != nil {
			m.members(m.scan(meta))
			doc.Meta = m.metadata()
		}
		docs = append(docs, doc)
	}
	return docs
}
