package agenttrace

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"encoding/hex"
	"fmt"
	"iter"
	"maps"
	"runtime"
	"slices"
	"time"
)

// An EventType says what happened to a run.
type EventType string

// The event types. A run opens with one start event, and closes with the end or
// error event of the same RunID. A retried call is a new run with a new id; a
// cancelled one closes with an error event.
const (
	ChainStart EventType = "chain_start" // opens a run of kind Auto
	ChainEnd   EventType = "chain_end"
	ChainError EventType = "chain_error"

	ToolStart EventType = "tool_start"
	ToolEnd   EventType = "tool_end"
	ToolError EventType = "tool_error"

	LLMStart       EventType = "llm_start"
	ChatModelStart EventType = "chat_model_start" // closed by LLMEnd or LLMError
	LLMEnd         EventType = "llm_end"
	LLMError       EventType = "llm_error"

	RetrieverStart EventType = "retriever_start"
	RetrieverEnd   EventType = "retriever_end"
	RetrieverError EventType = "retriever_error"

	// AgentAction and AgentFinish note a decision of the run that they name.
	// They show in the timeline, and open and close nothing.
	AgentAction EventType = "agent_action"
	AgentFinish EventType = "agent_finish"

	// RunStart precedes each root in [Trace.Events]. RunEnd is reserved: a run
	// is over when its root ends. Emit accepts both, and needs neither.
	RunStart EventType = "run_start"
	RunEnd   EventType = "run_end"
)

// An Event reports a step of a run that something else controls, such as a
// framework's callback. Only Type and RunID are required.
//
// The start event gives a run's parent, name, server and input, and the closing
// event its model, output, usage, cost and error. Each fills in what the other
// leaves out.
type Event struct {
	Type            EventType
	RunID, ParentID string    // ParentID is another event's RunID, a [Span.ID], or "" for a root
	Time            time.Time // zero means now
	Kind            Kind      // Auto leaves it to Type
	Name, Server    string
	Input, Output   any
	Usage           *Usage
	Err             string
	Model           string   // for pricing; Name by default
	Cost            *float64 // in US dollars, in place of any list price
	Tags            []string
	Meta            map[string]string
}

// A phase is what an event does to its run.
type phase uint8

const (
	unknownPhase phase = iota
	opens
	closes
	fails
	annotates
	ignored
)

func (typ EventType) meaning() (phase, kindCode) {
	switch typ {
	case ChainStart:
		return opens, autoCode
	case ChainEnd:
		return closes, autoCode
	case ChainError:
		return fails, autoCode
	case ToolStart:
		return opens, toolCode
	case ToolEnd:
		return closes, toolCode
	case ToolError:
		return fails, toolCode
	case LLMStart, ChatModelStart:
		return opens, llmCode
	case LLMEnd:
		return closes, llmCode
	case LLMError:
		return fails, llmCode
	case RetrieverStart:
		return opens, retrieverCode
	case RetrieverEnd:
		return closes, retrieverCode
	case RetrieverError:
		return fails, retrieverCode
	case AgentAction, AgentFinish:
		return annotates, autoCode
	case RunStart, RunEnd:
		return ignored, autoCode
	}
	return unknownPhase, autoCode
}

// Emit records an event. Events may come from any goroutine and in any order:
// a child before its parent, an end before its start, the same event twice.
// The order never changes parents, kinds, counts or totals.
//
// An event with no RunID or an unknown Type is reported as a [ProblemBadEvent].
func (t *Tracer) Emit(e Event) {
	if t == nil {
		return
	}
	a := arrival{Event: &e}
	a.phase, a.implied = e.Type.meaning()
	switch {
	case a.phase == unknownPhase:
		t.refuse(e.RunID, fmt.Sprintf("an event of run %q has the unknown type %q", e.RunID, e.Type))
		return
	case e.RunID == "":
		t.refuse("", fmt.Sprintf("a %s event named %q has no run id", e.Type, e.Name))
		return
	case a.phase == ignored:
		return
	}
	a.input, a.output = capture(e.Input), capture(e.Output)
	if e.Time.IsZero() {
		a.time = t.now()
	} else {
		a.time = e.Time.UnixNano()
	}
	if t.callers && a.phase == opens {
		runtime.Callers(2, a.caller[:])
	}

	t.lock()
	r := t.edit(t.resolve(e.RunID))
	if a.phase == annotates {
		x := t.extraOf(r)
		x.notes = append(x.notes, note{e.Type, e.Name, a.time, t.tick(), a.input, a.output})
	} else {
		t.merge(r, &a)
	}
	t.unlock()
}

// An arrival is an event with all that can be worked out before locking.
type arrival struct {
	*Event
	phase         phase
	implied       kindCode
	input, output payload
	time          int64
	caller        [1]uintptr
}

// spanID returns the text of a run's id: 16 hex digits, as in OpenTelemetry.
func (c *config) spanID(id int64) string {
	var raw [8]byte
	binary.BigEndian.PutUint64(raw[:], c.idBase+uint64(id))
	return hex.EncodeToString(raw[:])
}

func (c *config) textID(r *record) string {
	if id := r.read().textID; id != "" {
		return id
	}
	return c.spanID(r.id)
}

// resolve returns the id of the record that text names, adding a placeholder if there is none.
func (t *Tracer) resolve(text string) int64 {
	if id, ok := t.byText[text]; ok {
		return id
	}
	if raw := [8]byte{}; len(text) == 2*len(raw) {
		if _, err := hex.Decode(raw[:], []byte(text)); err == nil {
			if id := binary.BigEndian.Uint64(raw[:]) - t.idBase; id <= uint64(t.lastID) {
				if _, ok := t.find(int64(id)); ok {
					return int64(id)
				}
			}
		}
	}
	r := t.add()
	t.detailOf(r).textID = text
	if t.byText == nil {
		t.byText = make(map[string]int64)
	}
	t.byText[text] = r.id
	return r.id
}

// A claim is an event's standing on one field of its run.
type claim uint8

const (
	fills   claim = iota // the field belongs to the run's other event
	decides              // the field is this event's, and the event is the first of its sort
	repeats              // the field is this event's, but the run has had such an event
)

// takes reports whether an offered value replaces the one held. Of two
// repeated events that disagree the greater value stays, whichever came first.
func (c claim) takes(r *record, held bool, compare func() int) bool {
	if !held || c != repeats {
		return !held || c == decides
	}
	order := compare()
	if order != 0 {
		r.flags |= conflicted
	}
	return order > 0
}

func (c claim) text(r *record, field *string, offered string) {
	if offered != "" && c.takes(r, *field != "", func() int { return cmp.Compare(offered, *field) }) {
		*field = offered
	}
}

func (c claim) payload(r *record, field *payload, offered payload) {
	if !offered.isZero() && c.takes(r, !field.isZero(), func() int { return bytes.Compare(offered.json(), field.json()) }) {
		*field = offered
	}
}

// merge folds a start or closing event into r, so that the result does not
// depend on which of the run's events came before it.
func (t *Tracer) merge(r *record, a *arrival) {
	var onStart, onEnd claim
	switch {
	case a.phase == opens && r.has(started):
		onStart, r.start = repeats, min(r.start, a.time)
	case a.phase == opens:
		onStart, r.caller = decides, a.caller[0]
		t.begin(r, a.time)
	case r.has(ended):
		onEnd, r.end = repeats, min(r.end, a.time)
		if r.has(failed) != (a.phase == fails || a.Err != "") {
			r.flags |= conflicted
		}
	default:
		onEnd = decides
		t.finish(r, a.time)
	}
	if a.Type == ChatModelStart {
		r.flags |= chatModel
	}
	t.mergeKind(r, a, max(onStart, onEnd))

	if a.ParentID != "" && onStart.takes(r, r.parent != 0, func() int {
		i, _ := t.find(r.parent)
		return cmp.Compare(a.ParentID, t.textID(t.runs[i]))
	}) {
		r.parent = t.resolve(a.ParentID)
	}
	d := t.detailOf(r)
	onStart.text(r, &r.name, a.Name)
	onStart.payload(r, &d.input, a.input)
	if a.Server != "" {
		onStart.text(r, &d.ensureExtra().server, a.Server)
	}
	onEnd.text(r, &d.model, a.Model)
	onEnd.payload(r, &d.output, a.output)
	onEnd.bill(r, a.Usage, a.Cost)
	if a.phase == fails || a.Err != "" {
		r.flags |= failed
		x, text := d.ensureExtra(), ""
		if x.err != nil {
			text = x.err.text
		}
		if onEnd.text(r, &text, a.Err); x.err == nil || x.err.text != text {
			x.err = &runError{text: text}
		}
	}
	if len(a.Tags) > 0 {
		d.ensureExtra().addTags(a.Tags)
	}
	for key, value := range a.Meta {
		if _, held := r.rare().meta[key]; !held || a.phase != opens {
			d.ensureExtra().setMeta(key, value)
		}
	}
}

func (c claim) bill(r *record, usage *Usage, cost *float64) {
	d := r.detail
	if usage != nil {
		if why := usage.invalid(); why != "" {
			d.ensureExtra().invalid = why
		} else if c.takes(r, r.has(hasUsage), func() int { return usage.compare(d.usage) }) {
			d.usage = *usage
			r.flags |= hasUsage
		}
	}
	if cost != nil {
		if why := invalidCost(*cost); why != "" {
			d.ensureExtra().invalid = why
		} else if c.takes(r, r.has(hasCost), func() int { return cmp.Compare(*cost, d.cost) }) {
			d.cost = *cost
			r.flags |= hasCost
		}
	}
}

// kindRank orders the evidence for a run's kind: a declared kind beats the
// event type, and a start beats an end.
func kindRank(declared, atStart bool) uint8 {
	rank := uint8(1)
	if declared {
		rank += 2
	}
	if atStart {
		rank++
	}
	return rank
}

func (t *Tracer) mergeKind(r *record, a *arrival, c claim) {
	code, known := a.Kind.code()
	if !known {
		t.extraOf(r).invalid = badKind(a.Kind)
	}
	rank := kindRank(code != autoCode, a.phase == opens)
	code = cmp.Or(code, a.implied)
	if rank > r.kindRank || rank == r.kindRank && code > r.kind {
		r.kind, r.kindRank = code, rank
	}
	said := &r.endKind
	if a.phase == opens {
		said = &r.startKind
	}
	if c == decides {
		*said = code
	} else if *said != code {
		r.flags |= conflicted
	}
}

// Events returns the timeline: each run's start and end, in the order they
// arrived, with a [RunStart] before each root. Kinds are the classified ones,
// and payloads are of type [encoding/json.RawMessage].
func (tr *Trace) Events() iter.Seq[Event] {
	const start, end = -2, -1
	type moment struct {
		order     int64
		run, what int32 // what is start, end or a note's index
	}
	return func(yield func(Event) bool) {
		moments := make([]moment, 0, 2*len(tr.runs))
		for i, r := range tr.runs {
			moments = append(moments, moment{r.order, int32(i), start})
			for n := range distinctNotes(r.rare().notes) {
				moments = append(moments, moment{max(r.order, r.rare().notes[n].order), int32(i), int32(n)})
			}
			if r.has(ended) {
				moments = append(moments, moment{r.endOrder, int32(i), end})
			}
		}
		slices.SortStableFunc(moments, func(a, b moment) int { return cmp.Compare(a.order, b.order) })
		for _, m := range moments {
			r := tr.run(int(m.run))
			e := Event{RunID: r.ID(), ParentID: r.parentID(), Kind: r.Kind(), Name: r.Name(), Time: r.Start()}
			switch m.what {
			case start:
				if e.Type = RunStart; r.isRoot() && !yield(e) {
					return
				}
				r.describeStart(&e)
			case end:
				r.describeEnd(&e)
			default:
				n := r.rec().rare().notes[m.what]
				e.Type, e.Name, e.Time = n.typ, n.name, time.Unix(0, n.time)
				e.Input, e.Output = n.input.eventValue(), n.output.eventValue()
			}
			if !yield(e) {
				return
			}
		}
	}
}

// distinctNotes yields the index of each note that is no repeat of an earlier one.
func distinctNotes(notes []note) iter.Seq[int] {
	type key struct {
		typ                 EventType
		name, input, output string
		time                int64
	}
	return func(yield func(int) bool) {
		seen := map[key]bool{}
		for i, n := range notes {
			k := key{n.typ, n.name, string(n.input.json()), string(n.output.json()), n.time}
			if !seen[k] && !yield(i) {
				return
			}
			seen[k] = true
		}
	}
}

func (p payload) eventValue() any {
	if p.isZero() {
		return nil
	}
	return p.json()
}

// eventTypes returns the types that open, close and fail a run like r.
func (r *record) eventTypes() (start, end, fail EventType) {
	switch {
	case r.kind == toolCode:
		return ToolStart, ToolEnd, ToolError
	case r.kind == retrieverCode:
		return RetrieverStart, RetrieverEnd, RetrieverError
	case r.has(chatModel):
		return ChatModelStart, LLMEnd, LLMError
	case r.kind.isModel():
		return LLMStart, LLMEnd, LLMError
	}
	return ChainStart, ChainEnd, ChainError
}

func (r Run) describeStart(e *Event) {
	rec := r.rec()
	e.Type, _, _ = rec.eventTypes()
	e.Server, e.Input = r.Server(), rec.read().input.eventValue()
	e.Tags, e.Meta = slices.Clone(rec.rare().tags), maps.Clone(rec.rare().meta)
}

func (r Run) describeEnd(e *Event) {
	rec := r.rec()
	_, end, fail := rec.eventTypes()
	e.Type, e.Time = end, e.Time.Add(r.Duration())
	e.Model, e.Output = r.Model(), rec.read().output.eventValue()
	if err := r.Err(); err != nil {
		e.Type, e.Err = fail, err.Error()
	}
	if usage, ok := r.Usage(); ok {
		e.Usage = &usage
	}
	if cost, ok := r.Cost(); ok {
		e.Cost = &cost
	}
}
