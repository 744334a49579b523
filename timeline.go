package agenttrace

import (
	"cmp"
	"iter"
	"maps"
	"slices"
	"time"
)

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
