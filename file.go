package agenttrace

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"math"
	"slices"
	"strings"

	"github.com/agenttrace/agenttrace/internal/jsonscan"
	"github.com/agenttrace/agenttrace/internal/otel"
	"github.com/agenttrace/agenttrace/internal/tracefile"
)

// Read reads a trace that [Trace.WriteJSON] wrote, tracesage's events or export,
// LangSmith's runs, or OTLP/JSON, and tells them apart by their content.
//
// It returns the whole trace, or an error that names the line or record and the
// cause. One record may be up to 1 GiB long and nest 50,000 levels deep.
// docs/formats.md describes each format.
func Read(r io.Reader) (*Trace, error) { return ReadWith(r) }

// ReadWith is [Read] with the options [WithPrice] and [Redact]; others have no
// effect. No price changes a cost, known or unknown, that this package wrote.
func ReadWith(r io.Reader, opts ...Option) (*Trace, error) {
	t := New(opts...)
	t.maxRuns, t.callers = 0, false
	file, err := tracefile.Read(r, otel.Format, tracefile.Own(t.load), tracefile.LangSmith(), tracefile.Tracesage())
	for i := 0; err == nil && i < len(file.Runs); i++ {
		err = t.load(&file.Runs[i])
	}
	if err != nil {
		return nil, &readError{t.redactor.Text(err.Error()), err}
	}
	for _, e := range file.Events {
		t.Emit(Event{
			Type: EventType(e.Type), RunID: e.RunID, ParentID: e.ParentID, Time: e.Time, Name: e.Name, Server: e.Server,
			Input: rawOrNil(e.Input), Output: rawOrNil(e.Output), Usage: (*Usage)(e.Usage), Err: e.Err, Tags: e.Tags,
		})
	}
	for server, tools := range file.Servers {
		t.RegisterMCP(server, tools...)
	}
	for _, p := range file.Problems {
		t.refused.kept = append(t.refused.kept, Problem{ProblemKind(p.Kind), p.RunID, p.Text})
	}
	t.dropped = file.Dropped
	tr := t.Snapshot()
	t.store = store{} // the trace keeps t alive, for its config
	return tr, nil
}

// A readError may quote the file, so its text is redacted.
type readError struct {
	text  string
	cause error
}

func (e *readError) Error() string { return "agenttrace: reading a trace: " + e.text }
func (e *readError) Unwrap() error { return e.cause }

func rawOrNil(b []byte) any {
	if b == nil {
		return nil
	}
	return json.RawMessage(b)
}

// storedFlags pairs the flags that a record and a file's run have in common.
var storedFlags = [...]struct {
	record flags
	file   tracefile.Flags
}{
	{priced, tracefile.Priced},
	{lostContext, tracefile.LostContext},
	{chatModel, tracefile.ChatModel},
	{answered, tracefile.Answered},
	{conflicted, tracefile.Conflicted},
	{changedLate, tracefile.ChangedLate},
}

// load adds a file's run to a tracer that nothing else uses.
func (t *Tracer) load(run *tracefile.Run) error {
	r := t.edit(t.resolve(run.ID))
	if r.has(started | ended) {
		return fmt.Errorf("two runs have the id %.80q", run.ID)
	}
	if run.ParentID != "" {
		r.parent = t.resolve(run.ParentID)
	}
	r.start, r.order = run.Start.UnixNano(), int64(run.StartSeq)
	if run.Open || run.Flags&tracefile.NoStart == 0 {
		r.flags |= started
	}
	if !run.Open {
		r.flags |= ended
		r.end, r.endOrder = run.End.UnixNano(), int64(run.EndSeq)
	}
	t.fill(r, run)
	return nil
}

// fill gives r, which has its start time, all that run says but its ids, times
// and order. It takes over the memory that run points to.
func (s *store) fill(r *record, run *tracefile.Run) {
	d := s.detailOf(r)
	x := extra{
		server: run.Server, meta: run.Meta, billing: run.Extras, chunks: run.Chunks,
		attempts: run.Attempts, caller: run.Caller, invalid: run.Invalid,
	}
	r.name, d.model = run.Name, run.Model
	if run.Group != 0 {
		r.group = int32((run.Group-1)%math.MaxUint32 + 1)
	}
	var known bool
	if r.kind, known = Kind(run.Kind).code(); !known {
		x.invalid = badKind(Kind(run.Kind))
	}
	for _, f := range storedFlags {
		if run.Flags&f.file != 0 {
			r.flags |= f.record
		}
	}
	if run.Failed {
		r.flags |= failed
		x.err = &runError{text: run.Err}
	}
	d.input = loadPayload(run.Input, run.Prompt, run.Flags&tracefile.BadInput != 0)
	d.output = loadPayload(run.Output, run.Reply, run.Flags&tracefile.BadOutput != 0)
	if run.Documents != nil && !listsDocuments(run.Output) {
		docs := make([]Document, len(run.Documents))
		for i, doc := range run.Documents {
			docs[i] = Document(doc)
		}
		d.output = capture(docs)
	}
	if run.Chunks > 0 {
		x.firstChunk = r.start + int64(run.FirstChunk)
	}
	x.tags = distinct(run.Tags)
	for _, n := range run.Notes {
		input, output := loadPayload(n.Input, nil, false), loadPayload(n.Output, nil, false)
		x.notes = append(x.notes, note{EventType(n.Type), n.Name, n.Time.UnixNano(), int64(n.Seq), input, output})
	}
	if x.err != nil || x.server != "" || x.tags != nil || x.meta != nil || x.billing != nil ||
		x.chunks != 0 || x.attempts != 0 || x.notes != nil || x.caller != "" || x.invalid != "" {
		d.extra = new(x)
	}
	var cost *float64
	if run.HasCost {
		cost = &run.Cost
	}
	decides.bill(r, (*Usage)(run.Usage), cost)
}

func distinct(tags []string) []string {
	if len(tags) < 2 {
		return tags
	}
	seen := make(map[string]bool, len(tags))
	return slices.DeleteFunc(tags, func(tag string) bool {
		repeated := seen[tag]
		seen[tag] = true
		return repeated
	})
}

func listsDocuments(output []byte) bool {
	list, ok := bytes.CutPrefix(output, []byte("["))
	return ok && tracefile.HasKey(list, "page_content")
}

// A storedConversation is a payload whose messages a file's decoder found.
type storedConversation struct {
	raw   []byte
	turns []tracefile.Message
}

func (c storedConversation) json() json.RawMessage {
	if c.raw == nil {
		return payload{c.messages()}.json()
	}
	return bytes.Clone(c.raw)
}

func (c storedConversation) messages() []Message {
	var list []Message
	for _, t := range c.turns {
		m := Message{Role: t.Role, Content: t.Content, ToolCallID: t.ToolCallID, FinishReason: t.FinishReason}
		for _, call := range t.ToolCalls {
			m.ToolCalls = append(m.ToolCalls, ToolCall{call.ID, call.Name, bytes.Clone(call.Args)})
		}
		list = append(list, m)
	}
	return list
}

func loadPayload(raw []byte, turns []tracefile.Message, bad bool) payload {
	switch {
	case bad:
		marker := jsonscan.NewLenient(raw).Str()
		return payload{unencodable(strings.TrimSuffix(strings.TrimPrefix(marker, "[unencodable "), "]"))}
	case len(turns) > 0 || turns != nil && len(raw) > 0:
		return payload{storedConversation{raw, turns}}
	case len(raw) > 0:
		return payload{rawJSON(raw)}
	}
	return payload{}
}
