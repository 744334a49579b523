package assert

import (
	"fmt"
	"slices"
	"strings"

	"github.com/agenttrace/agenttrace"
	"github.com/agenttrace/agenttrace/internal/selector"
	"github.com/agenttrace/agenttrace/internal/text"
)

// The size of a failure message, whatever the size of the trace.
const (
	maxLines     = 58
	maxLineWidth = 400
	maxDetails   = 12
	maxOffenders = 3
	maxMarks     = 3  // in one tree
	maxPath      = 6  // levels between a tree's top and a marked run
	treeSize     = 14 // runs in one tree
	maxPreview   = 120
	maxBlamed    = 1000 // run ids kept for the page
)

// A failure is why a check did not hold.
type failure struct {
	headline  string
	details   []string
	diff      []string
	offenders agenttrace.Runs
	explain   func(agenttrace.Run) evidence // called only for the offenders that are shown
	shown     agenttrace.Runs               // the offenders to show, if not simply the first
	advice    string
}

// evidence shows one offender.
type evidence struct {
	title   string
	details []string
	top     agenttrace.Run // of the tree to show
	marks   []mark
}

// A mark points at one run in a tree.
type mark struct {
	run  agenttrace.Run
	says string
}

// blame lists the runs at fault, and says how to show one.
func (f *failure) blame(runs agenttrace.Runs, explain func(agenttrace.Run) evidence) *failure {
	f.offenders, f.explain = runs, explain
	return f
}

func (f *failure) runIDs() []string {
	var ids []string
	for _, r := range f.offenders[:min(len(f.offenders), maxBlamed)] {
		ids = append(ids, r.ID())
	}
	return ids
}

func (f *failure) render(tr *agenttrace.Trace) string {
	lines := slices.Concat([]string{f.headline}, clip(f.details, maxDetails))
	lines = append(lines, clip(f.diff, maxLines-len(lines)-2)...)
	if f.shown == nil {
		f.shown = f.offenders[:min(len(f.offenders), maxOffenders)]
	}
	shown := 0
	for _, r := range f.shown {
		e := f.explain(r)
		block := []string{e.title}
		for _, line := range slices.Concat(clip(e.details, maxDetails), excerpt(tr, e.top, e.marks)) {
			block = append(block, "  "+line)
		}
		if shown > 0 && len(lines)+len(block) > maxLines-2 {
			break
		}
		lines, shown = append(lines, block...), shown+1
	}
	if more := len(f.offenders) - shown; more > 0 {
		lines = append(lines, fmt.Sprintf("… and %d more", more))
	}
	if f.advice != "" {
		lines = append(lines, f.advice)
	}
	for i, line := range lines {
		lines[i] = strings.TrimRight(text.Line(tr.Redact(line), maxLineWidth), " ")
	}
	return strings.Join(lines, "\n")
}

func clip(lines []string, most int) []string {
	if len(lines) <= most {
		return lines
	}
	return append(lines[:most-1:most-1], fmt.Sprintf("… and %d more", len(lines)-most+1))
}

// label returns a run's node as a selector.
func (s subject) label(r agenttrace.Run) string {
	return selector.Format(string(r.Kind()), s.Redact(r.Name()))
}

func (s subject) preview(payload []byte) string {
	return text.Line(s.Redact(string(payload)), maxPreview)
}

// origin says which invocation r is: its input, or else the nearest one above, and its call site.
// One above is preferred to a model's, since prompts all begin alike.
func (s subject) origin(r agenttrace.Run) string {
	var origin string
	for at, ok := r, true; ok; at, ok = at.Parent() {
		input := at.Input()
		if input == nil {
			continue
		}
		if origin = ", input " + s.preview(input); at != r {
			origin = fmt.Sprintf(", under %s with input %s", s.label(at), s.preview(input))
		}
		if at.Kind() != agenttrace.LLM {
			break
		}
	}
	if caller := r.Caller(); caller != "" {
		origin += " (" + caller + ")"
	}
	return origin
}

// pointAt shows r under its caller.
func (s subject) pointAt(r agenttrace.Run, says string) evidence {
	top, ok := r.Parent()
	if !ok {
		top = r
	}
	return evidence{title: s.label(r) + s.origin(r), top: top, marks: []mark{{r, says}}}
}

// nth returns "2 of 3" for r's place among runs.
func nth(runs agenttrace.Runs, r agenttrace.Run) string {
	return fmt.Sprintf("%d of %d", slices.Index(runs, r)+1, len(runs))
}

// excerpt draws the part of top's tree that matters: the marked runs, the way
// down to them, their neighbours, and then as much from the top as fits.
func excerpt(tr *agenttrace.Trace, top agenttrace.Run, marks []mark) []string {
	says, keep := map[agenttrace.Run]string{}, map[agenttrace.Run]bool{}
	var marked agenttrace.Runs
	for i, m := range marks[:min(len(marks), maxMarks)] {
		path := agenttrace.Runs{m.run}
		for len(path) <= maxPath && path[len(path)-1] != top {
			parent, ok := path[len(path)-1].Parent()
			if !ok {
				break
			}
			path = append(path, parent)
		}
		if i == 0 {
			top = path[len(path)-1]
		}
		if path[len(path)-1] == top {
			says[m.run], marked = m.says, append(marked, m.run)
			for _, r := range path {
				keep[r] = true
			}
		}
	}
	keep[top] = true
	add := func(runs agenttrace.Runs) {
		for _, r := range runs {
			if len(keep) >= treeSize {
				return
			}
			keep[r] = true
		}
	}
	for _, r := range marked {
		if parent, ok := r.Parent(); ok && r != top {
			siblings := parent.Children()
			at := slices.Index(siblings, r)
			add(siblings[max(at-2, 0):min(at+3, len(siblings))])
		}
	}
	for queue := (agenttrace.Runs{top}); len(queue) > 0 && len(keep) < treeSize; queue = queue[1:] {
		children := queue[0].Children()
		add(children)
		queue = append(queue, children[:min(len(children), treeSize)]...)
	}

	var rows []text.Row
	var draw func(r agenttrace.Run, depth int)
	draw = func(r agenttrace.Run, depth int) {
		label, children := subject{Trace: tr}.label(r), r.Children()
		note := strings.TrimPrefix(r.String(), label)
		if len(children) > 0 && !slices.ContainsFunc(children, func(c agenttrace.Run) bool { return keep[c] }) {
			note, children = note+" ("+text.Count(len(children), "call")+" not shown)", nil
		}
		if says[r] != "" {
			note += "   <- " + says[r]
		}
		rows = append(rows, text.Row{Depth: depth, Label: text.Line(label, maxPreview), Note: strings.TrimSpace(note)})
		skipped := 0
		for i, c := range children {
			if !keep[c] {
				skipped++
			}
			if skipped > 0 && (keep[c] || i == len(children)-1) {
				rows, skipped = append(rows, text.Row{Depth: depth + 1, Label: fmt.Sprintf("… %d more", skipped)}), 0
			}
			if keep[c] {
				draw(c, depth+1)
			}
		}
	}
	draw(top, 0)
	return strings.Split(strings.TrimSuffix(text.Tree(rows), "\n"), "\n")
}
