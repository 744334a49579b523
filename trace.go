package agenttrace

import (
	"cmp"
	"slices"
	"strings"
	"sync"

	"github.com/agenttrace/agenttrace/internal/jsonscan"
	"github.com/agenttrace/agenttrace/internal/text"
)

// A Trace is a set of runs at one moment. It never changes, and is safe for
// concurrent use. The zero Trace is empty.
type Trace struct {
	*config
	runs []*record // in start order
	forest
	unseen  map[int64]string    // the text of the ids that events mentioned but never started
	servers map[string][]string // the MCP registry
	dropped int
	stated  []Problem // those that the runs themselves do not show

	inOrder bool // the records needed no sorting or sifting
	indexed sync.Once

	billed sync.Once
	bills  []bill // nil if every run simply counts for itself

	checked  sync.Once
	problems []Problem
}

// newTrace takes over runs, which need distinct positive ids. c may be nil.
func newTrace(c *config, runs []*record) *Trace {
	tr := &Trace{config: cmp.Or(c, new(config)), runs: runs}
	tr.indexed.Do(tr.index)
	return tr
}

// index turns the records that a store holds into a trace's runs.
func (tr *Trace) index() {
	if !tr.inOrder {
		tr.putInOrder()
	}
	tr.forest = plant(tr.runs)
	if tr.onModels&observed != 0 {
		tr.foldObserved()
	}
	if tr.onOthers&observed != 0 {
		tr.foldMCP()
	}
	if tr.anyAuto {
		tr.classify()
	}
}

// putInOrder drops the placeholders and sorts the rest by their start.
func (tr *Trace) putInOrder() {
	sorted, lastOrder := true, int64(0)
	runs := tr.runs[:0]
	for _, r := range tr.runs {
		if !r.has(started | ended) {
			tr.noteUnseen(r)
			continue
		}
		sorted, lastOrder = sorted && r.order >= lastOrder, r.order
		runs = append(runs, r)
	}
	if tr.runs = runs; !sorted {
		slices.SortStableFunc(runs, func(a, b *record) int { return cmp.Compare(a.order, b.order) })
	}
}

// none is the index of no run.
const none = -1

// A forest is the shape of a list of records, by their positions in the list.
type forest struct {
	links   []link
	parents []int32 // an order with parents first; nil if the list is in one
	cut     []int32 // the runs that were parted from their parent to break a cycle

	// What the records hold between them, to spare later passes that would find nothing.
	onModels, onOthers    flags
	anyAuto, nestedModels bool
}

type link struct {
	parent, firstChild, nextSibling int32
	kind                            kindCode // never Auto in a Trace
	grouped, served                 bool     // in a Parallel group; a tool call with a server
}

func plant(runs []*record) forest {
	f := forest{links: make([]link, len(runs))}
	var byID map[int64]int32
	childFirst := false
	for i, r := range runs {
		l := &f.links[i]
		l.parent, l.firstChild, l.nextSibling = none, none, none
		l.kind, l.grouped, l.served = r.kind, r.group != 0, r.kind == toolCode && r.rare().server != ""
		if f.anyAuto = f.anyAuto || r.kind == autoCode; r.kind.isModel() {
			f.onModels |= r.flags
		} else {
			f.onOthers |= r.flags
		}
		if r.parent == 0 {
			continue
		}
		// Ids are mostly consecutive, which spares the map.
		p := int64(i) - (r.id - r.parent)
		if p < 0 || p >= int64(len(runs)) || runs[p].id != r.parent {
			if byID == nil {
				byID = make(map[int64]int32, len(runs))
				for j, r := range runs {
					byID[r.id] = int32(j) + 1
				}
			}
			p = int64(byID[r.parent]) - 1
		}
		l.parent = int32(p)
		childFirst = childFirst || p >= int64(i)
	}
	if childFirst {
		f.breakCycles(runs)
	}
	for i := len(runs) - 1; i >= 0; i-- {
		if p := f.links[i].parent; p != none {
			f.links[i].nextSibling, f.links[p].firstChild = f.links[p].firstChild, int32(i)
			f.nestedModels = f.nestedModels || f.links[p].kind.isModel()
		}
	}
	if childFirst {
		f.parents = make([]int32, 0, len(runs))
		f.walkAll(func(i, _ int) { f.parents = append(f.parents, int32(i)) })
	}
	return f
}

// breakCycles cuts each cycle at its least id, which arrival order cannot change.
func (f *forest) breakCycles(runs []*record) {
	climb := make([]int32, len(runs)) // which climb first reached each run
	for from := range runs {
		this, i := int32(from)+1, int32(from)
		for ; i != none && climb[i] == 0; i = f.links[i].parent {
			climb[i] = this
		}
		if i == none || climb[i] != this {
			continue
		}
		least := i
		for j := f.links[i].parent; j != i; j = f.links[j].parent {
			if runs[j].read().textID < runs[least].read().textID {
				least = j
			}
		}
		f.links[least].parent = none
		f.cut = append(f.cut, least)
	}
	slices.Sort(f.cut)
}

// topDown returns the kth run of an order in which parents precede their children.
func (f *forest) topDown(k int) int {
	if f.parents == nil {
		return k
	}
	return int(f.parents[k])
}

// walk visits top and all below it, depth first. It does not recurse, so no trace is too deep.
func (f *forest) walk(top int, visit func(i, depth int)) {
	for i, depth := int32(top), 0; ; {
		visit(int(i), depth)
		if child := f.links[i].firstChild; child != none {
			i, depth = child, depth+1
			continue
		}
		for depth > 0 && f.links[i].nextSibling == none {
			i, depth = f.links[i].parent, depth-1
		}
		if depth == 0 {
			return
		}
		i = f.links[i].nextSibling
	}
}

func (f *forest) walkAll(visit func(i, depth int)) {
	for i := range f.links {
		if f.links[i].parent == none {
			f.walk(i, visit)
		}
	}
}

// classify gives each Auto run its kind.
func (tr *Trace) classify() {
	calls := map[string]bool{}
	for i, l := range tr.links {
		if l.kind == autoCode && l.firstChild != none && !isPlumbing(tr.runs[i].name) {
			calls[tr.runs[i].name] = true
		}
	}
	for i := range tr.links {
		if l := &tr.links[i]; l.kind == autoCode {
			if l.kind = chainCode; calls[tr.runs[i].name] {
				l.kind = agentCode
			}
		}
	}
}

// isPlumbing recognises the names of LangChain's own building blocks.
func isPlumbing(name string) bool {
	endsIn := func(suffix string) bool {
		return strings.EqualFold(name[max(0, len(name)-len(suffix)):], suffix)
	}
	const prefix = "Runnable"
	return strings.EqualFold(name[:min(len(name), len(prefix))], prefix) ||
		endsIn("OutputParser") || endsIn("PromptTemplate") || name == "LangGraph"
}

// Snapshot returns tr, so that a check can take a Tracer or a Trace.
func (tr *Trace) Snapshot() *Trace { return tr }

// Len returns the number of runs.
func (tr *Trace) Len() int { return len(tr.runs) }

// Redact returns s with secrets masked, as they are in all of the trace's
// output: the shapes of providers' keys, credentials that [Transport] saw, and
// the patterns given to [Redact]. A JSON object, array or string stays valid JSON.
// The methods of [Run] return what was recorded, unmasked.
func (tr *Trace) Redact(s string) string {
	c := tr.config
	if c == nil {
		c = new(config)
	}
	if s != "" && strings.IndexByte(`{["`, s[0]) >= 0 {
		if b := []byte(s); jsonscan.Valid(b) {
			return string(c.redactor.JSON(b))
		}
	}
	return c.redactor.Text(s)
}

// String returns the runs as a tree, one line each.
func (tr *Trace) String() string {
	rows := make([]text.Row, 0, len(tr.runs))
	tr.walkAll(func(i, depth int) {
		r := tr.run(i)
		rows = append(rows, text.Row{Depth: depth, Label: r.label(), Note: r.summary()})
	})
	return text.Tree(rows)
}
