package agenttrace

import (
	"fmt"
	"slices"

	"github.com/agenttrace/agenttrace/internal/text"
)

// A Problem is a sign that a trace cannot be trusted.
type Problem struct {
	Kind  ProblemKind
	RunID string // "" if the problem is no one run's
	Text  string // one line, with secrets masked
}

// String returns the problem's kind and text.
func (p Problem) String() string { return string(p.Kind) + ": " + p.Text }

// A ProblemKind classifies a [Problem].
type ProblemKind string

// The kinds of problem.
const (
	ProblemUnfinished      ProblemKind = "unfinished"        // a run never ended
	ProblemConflict        ProblemKind = "conflict"          // a run started or ended in two different ways
	ProblemChangedAfterEnd ProblemKind = "changed after end" // something was set on a span after its End
	ProblemOrphan          ProblemKind = "orphan"            // a run's parent was never seen
	ProblemCycle           ProblemKind = "cycle"             // a run is its own ancestor
	ProblemLostContext     ProblemKind = "lost context"      // a call was made without the traced context
	ProblemDropped         ProblemKind = "dropped"           // MaxRuns dropped runs, or a file lacks some
	ProblemMistyped        ProblemKind = "mistyped"          // a run that is no model call has usage or a reply of its own
	ProblemBadEvent        ProblemKind = "bad event"         // an unknown kind or type, no run id, no start, or a number out of range
	ProblemBadPayload      ProblemKind = "bad payload"       // an input or output could not be encoded
)

// refusals are the events that belong to no run. A few are kept and the rest counted.
type refusals struct {
	kept []Problem
	more int
}

func (t *Tracer) refuse(runID, why string) {
	t.lock()
	if len(t.refused.kept) < 100 {
		t.refused.kept = append(t.refused.kept, Problem{ProblemBadEvent, runID, why})
	} else {
		t.refused.more++
	}
	t.unlock()
}

func (r *refusals) problems() []Problem {
	list := slices.Clip(r.kept)
	if r.more > 0 {
		list = append(list, Problem{Kind: ProblemBadEvent, Text: text.Count(r.more, "more event") + " had no run id or an unknown type"})
	}
	return list
}

// noteUnseen keeps what is known of an id that was mentioned but never started.
func (tr *Trace) noteUnseen(r *record) {
	if tr.unseen == nil {
		tr.unseen = map[int64]string{}
	}
	id := r.read().textID
	tr.unseen[r.id] = id
	if notes := r.rare().notes; len(notes) > 0 {
		tr.stated = append(tr.stated, Problem{ProblemBadEvent, id, fmt.Sprintf("an %s event names run %q, which never started", notes[0].typ, id)})
	}
}

// Problems returns the signs that the trace cannot be trusted: first those of
// the trace as a whole, then those of its runs, in start order.
func (tr *Trace) Problems() []Problem {
	tr.checked.Do(tr.findProblems)
	return slices.Clone(tr.problems)
}

func (tr *Trace) findProblems() {
	if tr.dropped > 0 {
		tr.problems = append(tr.problems, Problem{Kind: ProblemDropped, Text: "MaxRuns dropped " + text.Count(tr.dropped, "run")})
	}
	for _, p := range tr.stated {
		p.Text = text.Line(tr.Redact(p.Text), 1000)
		tr.problems = append(tr.problems, p)
	}
	for i := range tr.runs {
		r := tr.run(i)
		r.diagnose(func(kind ProblemKind, format string, args ...any) {
			tr.problems = append(tr.problems, Problem{kind, r.ID(), r.place() + " " + fmt.Sprintf(format, args...)})
		})
	}
}

func (r Run) diagnose(report func(kind ProblemKind, format string, args ...any)) {
	rec := r.rec()
	if rec.isOpen() {
		report(ProblemUnfinished, "never ended")
	}
	if !rec.has(started) {
		report(ProblemBadEvent, "ended, but no event started run %s", r.quote(r.ID()))
	}
	if rec.has(conflicted) {
		report(ProblemConflict, "started or ended in two different ways")
	}
	if rec.has(changedLate) {
		report(ProblemChangedAfterEnd, "was changed after its end, and the change is lost")
	}
	if rec.has(lostContext) {
		report(ProblemLostContext, "was called without the traced context, so its parent is unknown")
	}
	if rec.parent != 0 && r.link().parent == none {
		if _, cut := slices.BinarySearch(r.tr.cut, r.i); cut {
			report(ProblemCycle, "is its own ancestor, through its parent %s", r.quote(r.parentID()))
		} else {
			report(ProblemOrphan, "has the parent %s, which was never seen", r.quote(r.parentID()))
		}
	}
	d := rec.detail
	if d == nil {
		return
	}
	if rec.has(hasUsage) && r.bill()&mistyped != 0 {
		report(ProblemMistyped, "has usage of its own (%d in, %d out) but is no llm run, so it is missing from the bill", d.usage.Input, d.usage.Output)
	} else if rec.has(answered) && !rec.kind.isModel() {
		report(ProblemMistyped, "holds a model's reply but is no llm run, so it is missing from the bill")
	}
	if why := rec.rare().invalid; why != "" {
		report(ProblemBadEvent, "was given a bad value: %s", r.quote(why))
	}
	if why, bad := d.input.v.(unencodable); bad {
		report(ProblemBadPayload, "has an input that cannot be encoded: %s", r.quote(string(why)))
	}
	if why, bad := d.output.v.(unencodable); bad {
		report(ProblemBadPayload, "has an output that cannot be encoded: %s", r.quote(string(why)))
	}
}
