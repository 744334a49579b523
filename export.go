package agenttrace

import (
	"cmp"
	"fmt"
	"io"
	"iter"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/agenttrace/agenttrace/internal/jsonscan"
	"github.com/agenttrace/agenttrace/internal/redact"
	"github.com/agenttrace/agenttrace/internal/tracefile"
)

// WriteJSON writes the trace as versioned JSON Lines, a run at a time. [Read]
// gives back the same trace, except that secrets are masked. The same trace
// always gives the same bytes.
func (tr *Trace) WriteJSON(w io.Writer) error {
	file, runs := tr.export(false)
	if err := tracefile.Write(w, file, runs); err != nil {
		return fmt.Errorf("agenttrace: writing a trace: %w", err)
	}
	return nil
}

// export returns the trace as a file's records, with secrets masked: what
// belongs to no run, and the runs in start order, each valid until the next.
//
// Messages and documents that can be read off a payload are given only if spelt is set.
func (tr *Trace) export(spelt bool) (*tracefile.Trace, iter.Seq[*tracefile.Run]) {
	e := &exporter{Redactor: new(redact.Redactor), spelt: spelt, ids: map[string]string{}, callers: map[uintptr]string{}}
	if tr.config != nil {
		e.Redactor = &tr.redactor
	}
	file := &tracefile.Trace{Dropped: tr.dropped, Servers: map[string][]string{}}
	for server, tools := range tr.servers {
		server = e.Text(server)
		all := append(file.Servers[server], e.texts(tools)...)
		slices.Sort(all)
		file.Servers[server] = all
	}
	for _, p := range tr.stated {
		file.Problems = append(file.Problems, tracefile.Problem{Kind: string(p.Kind), RunID: e.id(p.RunID), Text: e.Text(p.Text)})
	}
	return file, func(yield func(*tracefile.Run) bool) {
		var run tracefile.Run
		for i := range tr.runs {
			if e.run(&run, tr.run(i)); !yield(&run) {
				return
			}
		}
	}
}

type exporter struct {
	*redact.Redactor
	spelt   bool
	ids     map[string]string // those that could not be written as they are
	callers map[uintptr]string
}

func (e *exporter) run(out *tracefile.Run, r Run) {
	rec := r.rec()
	d, x := rec.read(), rec.rare()
	*out = tracefile.Run{
		ID: e.runID(r), Kind: string(kinds[rec.kind]), Name: e.Text(rec.name),
		Start: r.Start(), StartSeq: uint64(rec.order), Open: !r.Done(), Failed: rec.has(failed),
		Model: e.Text(d.model), Server: e.Text(x.server), Tags: e.texts(x.tags), Meta: e.meta(x.meta),
		Caller: e.caller(r), Group: uint64(uint32(rec.group)), Attempts: x.attempts, Invalid: e.Text(x.invalid),
	}
	if parent, ok := r.Parent(); ok {
		out.ParentID = e.runID(parent)
	} else if rec.parent != 0 {
		out.ParentID = e.id(cmp.Or(r.parentID(), r.tr.spanID(rec.parent)))
	}
	if r.Done() {
		out.End, out.EndSeq = time.Unix(0, rec.end), uint64(rec.endOrder)
	}
	if x.err != nil {
		out.Err = e.Text(x.err.text)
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
	if rec.has(hasUsage) {
		out.Usage = new(tracefile.Usage(d.usage))
	}
	if out.Cost, out.HasCost = r.Cost(); rec.kind.isModel() && rec.has(hasUsage) && !rec.has(hasCost) {
		out.Flags |= tracefile.Priced
		// Read back, this wrapper's list price would pass for a set cost, and pay for the unpriced call within.
		if r.bill()&(repeatsUsage|costBelow) == repeatsUsage {
			out.Cost, out.HasCost = 0, false
		}
	}
	e.payloads(out, r)
	for _, n := range x.notes {
		out.Notes = append(out.Notes, tracefile.Event{
			Type: string(n.typ), Name: e.Text(n.name), Time: time.Unix(0, n.time), Seq: uint64(n.order),
			Input: e.payload(n.input), Output: e.payload(n.output),
		})
	}
}

func (e *exporter) payloads(out *tracefile.Run, r Run) {
	d := r.rec().read()
	out.Input, out.Output = e.payload(d.input), e.payload(d.output)
	spelt := e.spelt && r.Kind() == LLM
	out.Prompt, out.Reply = e.messages(d.input, "user", spelt), e.messages(d.output, "assistant", spelt)
	if _, bad := d.input.v.(unencodable); bad {
		out.Flags |= tracefile.BadInput
	}
	if _, bad := d.output.v.(unencodable); bad {
		out.Flags |= tracefile.BadOutput
	}
	if e.spelt && r.Kind() == Retriever {
		for _, doc := range r.Documents() {
			out.Documents = append(out.Documents, tracefile.Document{ID: e.Text(doc.ID), Content: e.Text(doc.Content), Score: doc.Score, Meta: e.meta(doc.Meta)})
		}
	}
}

func (e *exporter) payload(p payload) []byte {
	switch v := p.v.(type) {
	case nil:
		return nil
	case string:
		return jsonscan.AppendString(make([]byte, 0, len(v)+len(`""`)), e.Text(v))
	}
	return e.JSON(p.json())
}

// messages returns nil, unless spelt is set, where p's JSON gives the same messages.
func (e *exporter) messages(p payload, role string, spelt bool) []tracefile.Message {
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
	var list []tracefile.Message
	if needed {
		list = []tracefile.Message{}
	} else if !spelt {
		return nil
	}
	for _, m := range p.messages(role) {
		turn := tracefile.Message{Role: e.Text(m.Role), Content: e.Text(m.Content), ToolCallID: e.Text(m.ToolCallID), FinishReason: e.Text(m.FinishReason)}
		for _, c := range m.ToolCalls {
			turn.ToolCalls = append(turn.ToolCalls, tracefile.ToolCall{ID: e.Text(c.ID), Name: e.Text(c.Name), Args: e.JSON(c.Args)})
		}
		list = append(list, turn)
	}
	return list
}

func (e *exporter) runID(r Run) string {
	if id := r.rec().read().textID; id != "" {
		return e.id(id)
	}
	return r.ID() // random digits of our own, which hold no secret
}

// id masks an id that came from outside, and keeps it distinct from others that mask alike.
func (e *exporter) id(id string) string {
	clean := strings.ToValidUTF8(e.Text(id), "\uFFFD")
	if clean == id {
		return id
	}
	if _, ok := e.ids[id]; !ok {
		e.ids[id] = clean + "#" + strconv.Itoa(len(e.ids)+1)
	}
	return e.ids[id]
}

func (e *exporter) caller(r Run) string {
	pc := r.rec().caller
	if pc == 0 {
		return e.Text(r.Caller())
	}
	if _, ok := e.callers[pc]; !ok {
		e.callers[pc] = e.Text(r.Caller())
	}
	return e.callers[pc]
}

func (e *exporter) texts(list []string) []string {
	list = slices.Clone(list)
	for i, s := range list {
		list[i] = e.Text(s)
	}
	return list
}

// meta masks metadata as a JSON object, since a key such as "api_key" is what gives some values away.
func (e *exporter) meta(meta map[string]string) map[string]string {
	if len(meta) == 0 {
		return nil
	}
	masked := make(map[string]string, len(meta))
	var item []byte
	for _, key := range slices.Sorted(maps.Keys(meta)) {
		item = append(jsonscan.AppendString(append(item[:0], '{'), key), ':')
		item = append(jsonscan.AppendString(item, meta[key]), '}')
		s := jsonscan.New(e.JSON(item))
		for key := range s.Object() {
			masked[string(key)] = s.Str()
		}
	}
	return masked
}
