package agenttrace

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"iter"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/agenttrace/agenttrace/internal/jsonscan"
	"github.com/agenttrace/agenttrace/internal/otel"
	"github.com/agenttrace/agenttrace/internal/tracefile"
)

// Read reads a trace that [Trace.WriteJSON] wrote, tracesage's events or export,
// LangSmith's runs, or OTLP/JSON, and tells them apart by their content.
//
// It returns the whole trace, or an error that names the line or record and the
// cause. One record, or one span of OTLP, may be up to 512 MiB long and nest 50,000 levels deep.
// docs/formats.md describes each format.
func Read(r io.Reader) (*Trace, error) { return ReadWith(r) }

// ReadWith is [Read] with the options [WithPrice] and [Redact]; others have no
// effect. No price changes a cost, known or unknown, that this package wrote.
func ReadWith(r io.Reader, opts ...Option) (*Trace, error) {
	t := New(opts...)
	t.maxRuns, t.callers = 0, false
	file, err := tracefile.Read(r, otel.Format, tracefile.Own(t.load), tracefile.LangSmith(), tracefile.Tracesage())
	for i := 0; err == nil && i < len(file.Runs); i++ {
		err = t.load(file.Runs[i])
	}
	if err != nil {
		return nil, &readError{t.redactor.Text(err.Error()), err}
	}
	if file.Release != nil {
		file.Release()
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

// WriteJSON writes the trace as versioned JSON Lines, a run at a time. [Read]
// gives back the same trace, except that secrets are masked. The same trace
// always gives the same bytes.
func (tr *Trace) WriteJSON(w io.Writer) error { return tr.write(w, "a trace", tracefile.Write) }

// WriteOTLP writes the trace as one OTLP/JSON export request, under the
// OpenTelemetry conventions for GenAI and with secrets masked. It is the body
// to POST to a collector's /v1/traces. [Read] gives back the same topology and totals.
func (tr *Trace) WriteOTLP(w io.Writer) error { return tr.write(w, "OTLP", otel.Write) }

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
	x.tags = tracefile.Distinct(run.Tags)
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

func (c storedConversation) messages() []Message { return cloneMessages(messagesFromWire(c.turns)) }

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

// write hands the trace to a format's encoder, with secrets masked.
func (tr *Trace) write(w io.Writer, what string, encode func(io.Writer, *tracefile.Trace, tracefile.Source) error) error {
	e := exporter{tracefile.NewMasker(&cmp.Or(tr.config, new(config)).redactor), map[uintptr]string{}}
	file := &tracefile.Trace{Dropped: tr.dropped, Servers: tr.servers}
	for _, p := range tr.stated {
		file.Problems = append(file.Problems, tracefile.Problem{Kind: string(p.Kind), RunID: p.RunID, Text: p.Text})
	}
	err := encode(w, e.mask.Trace(file), func(level tracefile.Level) iter.Seq[*tracefile.Run] {
		return func(yield func(*tracefile.Run) bool) {
			var run tracefile.Run
			for i := range tr.runs {
				if e.outline(&run, tr.run(i)); level != tracefile.Outline {
					e.describe(&run, tr.run(i))
					exportPayloads(&run, tr.run(i), level)
				}
				if e.mask.Run(&run); !yield(&run) {
					return
				}
			}
		}
	})
	if err != nil {
		return fmt.Errorf("agenttrace: writing %s: %w", what, err)
	}
	return nil
}

// An exporter turns the runs of one trace into a file's.
type exporter struct {
	mask    *tracefile.Masker
	callers map[uintptr]string
}

func (e *exporter) id(r Run) string {
	if id := r.rec().read().textID; id != "" {
		return e.mask.ID(id)
	}
	return r.ID() // random digits of our own, which hold no secret
}

func (e *exporter) outline(out *tracefile.Run, r Run) {
	rec := r.rec()
	*out = tracefile.Run{
		ID: e.id(r), Kind: string(kinds[rec.kind]), Name: rec.name,
		Start: r.Start(), StartSeq: uint64(rec.order), Open: !r.Done(),
	}
	if parent, ok := r.Parent(); ok {
		out.ParentID = e.id(parent)
	} else if rec.parent != 0 {
		out.ParentID = e.mask.ID(cmp.Or(r.parentID(), r.tr.spanID(rec.parent)))
	}
	if r.Done() {
		out.End, out.EndSeq = time.Unix(0, rec.end), uint64(rec.endOrder)
	}
	if rec.has(hasUsage) {
		out.Usage = (*tracefile.Usage)(&rec.detail.usage)
	}
}

func (e *exporter) describe(out *tracefile.Run, r Run) {
	rec := r.rec()
	x := rec.rare()
	out.Model, out.Server, out.Tags, out.Meta = rec.read().model, x.server, x.tags, x.meta
	out.Group, out.Attempts, out.Invalid = uint64(uint32(rec.group)), x.attempts, x.invalid
	if out.Caller = cmp.Or(e.callers[rec.caller], x.caller); out.Caller == "" && rec.caller != 0 {
		out.Caller = r.Caller()
		e.callers[rec.caller] = out.Caller
	}
	if out.Failed = rec.has(failed); x.err != nil {
		out.Err = x.err.text
	}
	if s, ok := r.Stream(); ok {
		out.Chunks, out.FirstChunk = s.Chunks, s.FirstChunk
	}
	for _, f := range storedFlags {
		if rec.has(f.record) {
			out.Flags |= f.file
		}
	}
	if !rec.has(started) {
		out.Flags |= tracefile.NoStart
	}
	if out.Cost, out.HasCost = r.Cost(); rec.kind.isModel() && rec.has(hasUsage) && !rec.has(hasCost) {
		out.Flags |= tracefile.Priced
	}
	for _, n := range x.notes {
		out.Notes = append(out.Notes, tracefile.Event{
			Type: string(n.typ), Name: n.name, Time: time.Unix(0, n.time), Seq: uint64(n.order),
			Input: n.input.export(), Output: n.output.export(),
		})
	}
}

func exportPayloads(out *tracefile.Run, r Run, level tracefile.Level) {
	d := r.rec().read()
	out.Input, out.Output = d.input.export(), d.output.export()
	spelt := level == tracefile.Spelt && r.Kind() == LLM
	out.Prompt, out.Reply = d.input.exportMessages("user", spelt), d.output.exportMessages("assistant", spelt)
	if _, bad := d.input.v.(unencodable); bad {
		out.Flags |= tracefile.BadInput
	}
	if _, bad := d.output.v.(unencodable); bad {
		out.Flags |= tracefile.BadOutput
	}
	if level == tracefile.Spelt && r.Kind() == Retriever {
		for _, doc := range r.Documents() {
			out.Documents = append(out.Documents, tracefile.Document(doc))
		}
	}
}

// export is [payload.json], with a short cut for text.
func (p payload) export() []byte {
	if text, ok := p.v.(string); ok {
		return jsonscan.AppendString(make([]byte, 0, len(text)+len(`""`)), text)
	}
	return p.json()
}

// exportMessages returns nil, unless spelt is set, where p's JSON gives the same messages.
func (p payload) exportMessages(role string, spelt bool) (list []tracefile.Message) {
	noRole := func(m Message) bool { return m.Role == "" }
	var needed bool
	switch v := p.v.(type) {
	case conversation:
		needed = true
	case Message:
		needed = noRole(v)
	case []Message:
		needed = slices.ContainsFunc(v, noRole)
	}
	if needed {
		list = []tracefile.Message{}
	} else if !spelt {
		return nil
	}
	for _, m := range p.messages(role) {
		turn := tracefile.Message{Role: m.Role, Content: m.Content, ToolCallID: m.ToolCallID, FinishReason: m.FinishReason}
		for _, call := range m.ToolCalls {
			turn.ToolCalls = append(turn.ToolCalls, tracefile.ToolCall(call))
		}
		list = append(list, turn)
	}
	return list
}
