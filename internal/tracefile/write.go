package tracefile

import (
	"fmt"
	"io"
	"maps"
	"slices"
	"strconv"
	"time"
	"unicode/utf8"

	"github.com/agenttrace/agenttrace/internal/jsonscan"
)

// Write writes a trace in our own format, a run at a time. The runs in t itself are ignored.
func Write(w io.Writer, t *Trace, runs Source) error {
	e := encoder{w: w}
	e.begin()
	e.text("format", formatName)
	e.number("version", version)
	e.end()
	for _, server := range slices.Sorted(maps.Keys(t.Servers)) {
		e.beginRecord("server")
		e.text("name", server)
		e.texts("tools", t.Servers[server])
		e.end()
	}
	for _, p := range t.Problems {
		e.beginRecord("problem")
		e.text("kind", p.Kind)
		e.text("id", p.RunID)
		e.text("text", p.Text)
		e.end()
	}
	for r := range runs(Stored) {
		if e.run(r); e.err != nil {
			return e.err
		}
	}
	records := e.records - 1
	e.beginRecord("end")
	e.buf = strconv.AppendInt(e.key("records"), int64(records), 10)
	e.number("dropped", int64(t.Dropped))
	e.end()
	e.flush()
	return e.err
}

// CheckLimits reports why a JSON object that is about to be written could not be read back, if so.
func CheckLimits(object []byte) error {
	if len(object) > maxValue {
		return fmt.Errorf("is larger than the limit of %d MiB", maxValue>>20)
	}
	if len(object) > 2*jsonscan.MaxDepth {
		if n, _ := new(jsonscan.Framer).End(object); n < len(object) {
			return fmt.Errorf("nests deeper than the limit of %d levels", jsonscan.MaxDepth)
		}
	}
	return nil
}

// An encoder builds lines of JSON. It leaves out members whose value is zero.
type encoder struct {
	w         io.Writer
	buf       []byte
	lineStart int
	records   int
	err       error
}

func (e *encoder) begin() { e.lineStart, e.buf = len(e.buf), append(e.buf, '{') }

func (e *encoder) beginRecord(typ string) {
	e.begin()
	e.text("type", typ)
}

func (e *encoder) end() {
	const batch = 64 << 10
	e.buf = append(e.buf, "}\n"...)
	e.records++
	if err := CheckLimits(e.buf[e.lineStart : len(e.buf)-1]); err != nil && e.err == nil {
		e.err = fmt.Errorf("record %d %w", e.records, err)
	}
	if len(e.buf) >= batch {
		e.flush()
	}
}

func (e *encoder) flush() {
	if e.err == nil {
		_, e.err = e.w.Write(e.buf)
	}
	e.buf = e.buf[:0]
}

// comma returns the buffer, ready for the next item of an object or array.
func (e *encoder) comma() []byte {
	if last := e.buf[len(e.buf)-1]; last == '{' || last == '[' {
		return e.buf
	}
	return append(e.buf, ',')
}

// key returns the buffer, ready for the value of a member.
func (e *encoder) key(name string) []byte {
	return append(append(append(e.comma(), '"'), name...), '"', ':')
}

func (e *encoder) text(name, value string) {
	if value != "" {
		e.buf = jsonscan.AppendString(e.key(name), value)
	}
}

func (e *encoder) number(name string, n int64) {
	if n != 0 {
		e.buf = strconv.AppendInt(e.key(name), n, 10)
	}
}

func (e *encoder) time(name string, t time.Time) {
	e.buf = append(t.UTC().AppendFormat(append(e.key(name), '"'), time.RFC3339Nano), '"')
}

func (e *encoder) payload(name string, value []byte) {
	if len(value) == 0 {
		return
	}
	if !utf8.Valid(value) {
		value = []byte(string([]rune(string(value))))
	}
	e.buf = jsonscan.AppendCompact(e.key(name), value)
}

func (e *encoder) texts(name string, list []string) {
	if len(list) == 0 {
		return
	}
	e.buf = append(e.key(name), '[')
	for _, item := range list {
		e.buf = jsonscan.AppendString(e.comma(), item)
	}
	e.buf = append(e.buf, ']')
}

// writeObjects writes a list that is not nil, calling members for each item.
func writeObjects[T any](e *encoder, name string, list []T, members func(*encoder, *T)) {
	if list == nil {
		return
	}
	e.buf = append(e.key(name), '[')
	for i := range list {
		e.buf = append(e.comma(), '{')
		members(e, &list[i])
		e.buf = append(e.buf, '}')
	}
	e.buf = append(e.buf, ']')
}

func (e *encoder) run(r *Run) {
	e.beginRecord("run")
	e.text("id", r.ID)
	e.text("parent", r.ParentID)
	e.text("kind", r.Kind)
	e.text("name", r.Name)
	e.time("start", r.Start)
	e.number("start_seq", int64(r.StartSeq))
	if !r.Open {
		e.time("end", r.End)
		e.number("end_seq", int64(r.EndSeq))
	}
	if r.Failed {
		e.buf = jsonscan.AppendString(e.key("error"), r.Err)
	}
	e.payload("input", r.Input)
	e.payload("output", r.Output)
	writeObjects(e, "prompt", r.Prompt, (*encoder).message)
	writeObjects(e, "reply", r.Reply, (*encoder).message)
	e.text("model", r.Model)
	if u := r.Usage; u != nil {
		e.buf = append(e.key("usage"), '{')
		e.number("input", int64(u.Input))
		e.number("output", int64(u.Output))
		e.number("cache_read", int64(u.CacheRead))
		e.number("cache_write", int64(u.CacheWrite))
		e.number("reasoning", int64(u.Reasoning))
		e.buf = append(e.buf, '}')
	}
	if r.HasCost {
		e.buf = strconv.AppendFloat(e.key("cost"), r.Cost, 'g', -1, 64)
	}
	e.text("server", r.Server)
	e.texts("tags", r.Tags)
	if len(r.Meta) > 0 {
		e.buf = append(e.key("meta"), '{')
		for _, key := range slices.Sorted(maps.Keys(r.Meta)) {
			e.buf = jsonscan.AppendString(append(jsonscan.AppendString(e.comma(), key), ':'), r.Meta[key])
		}
		e.buf = append(e.buf, '}')
	}
	e.text("caller", r.Caller)
	e.number("group", int64(r.Group))
	e.number("attempts", int64(r.Attempts))
	e.number("chunks", int64(r.Chunks))
	e.number("first_chunk_ns", int64(r.FirstChunk))
	writeObjects(e, "notes", r.Notes, (*encoder).note)
	e.text("invalid", r.Invalid)
	names := make([]string, 0, len(flagNames))
	for bit, name := range flagNames {
		if r.Flags&(1<<bit) != 0 {
			names = append(names, name)
		}
	}
	e.texts("flags", names)
	e.end()
}

func (e *encoder) message(m *Message) {
	e.text("role", m.Role)
	e.text("content", m.Content)
	writeObjects(e, "tool_calls", m.ToolCalls, (*encoder).toolCall)
	e.text("tool_call_id", m.ToolCallID)
	e.text("finish_reason", m.FinishReason)
}

func (e *encoder) toolCall(c *ToolCall) {
	e.text("id", c.ID)
	e.text("name", c.Name)
	e.payload("args", c.Args)
}

func (e *encoder) note(n *Event) {
	e.text("type", n.Type)
	e.text("name", n.Name)
	e.time("time", n.Time)
	e.number("seq", int64(n.Seq))
	e.payload("input", n.Input)
	e.payload("output", n.Output)
}
