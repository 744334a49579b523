package agenttrace

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"github.com/agenttrace/agenttrace/internal/list"
	"github.com/agenttrace/agenttrace/internal/price"
)

// A Kind says what sort of work a run is.
type Kind string

// The kinds of run. A declared kind is never changed.
const (
	// Auto leaves the kind to the trace: a known plumbing name is a Chain, and
	// any other is an Agent if some Auto run of that name calls something.
	Auto      Kind = ""
	Chain     Kind = "chain"     // plumbing
	Agent     Kind = "agent"     // the program's own logic, which calls other things
	Tool      Kind = "tool"      // a side effect
	LLM       Kind = "llm"       // a model call
	Retriever Kind = "retriever" // a fetch of context
	Prompt    Kind = "prompt"    // the making of a prompt
	Parser    Kind = "parser"    // the parsing of a reply
	Embedding Kind = "embedding" // a call to an embedding model
	MCP       Kind = "mcp"       // a server; a node of the topology, never a run
)

// A kindCode is a Kind in one byte.
type kindCode uint8

const (
	autoCode kindCode = iota
	agentCode
	chainCode
	embeddingCode
	llmCode
	mcpCode
	parserCode
	promptCode
	retrieverCode
	toolCode
)

var kinds = [...]Kind{Auto, Agent, Chain, Embedding, LLM, MCP, Parser, Prompt, Retriever, Tool}

// code reports false, and autoCode, if no run can have kind k.
func (k Kind) code() (kindCode, bool) {
	switch k {
	case Auto:
		return autoCode, true
	case Agent:
		return agentCode, true
	case Chain:
		return chainCode, true
	case Embedding:
		return embeddingCode, true
	case LLM:
		return llmCode, true
	case Parser:
		return parserCode, true
	case Prompt:
		return promptCode, true
	case Retriever:
		return retrieverCode, true
	case Tool:
		return toolCode, true
	}
	return autoCode, false
}

func (k kindCode) isModel() bool { return k == llmCode || k == embeddingCode }

// A record is a run as it is stored. What most runs lack sits behind detail,
// and what nearly all lack behind detail.extra.
//
// A record that has neither started nor ended is a placeholder for an id that
// an event mentioned. It is no run.
type record struct {
	name            string
	id, parent      int64 // parent is 0 for none
	start, end      int64 // Unix nanoseconds
	order, endOrder int64 // the store's clock at the start and the end
	caller          uintptr
	detail          *detail
	group           int32 // the Parallel group, or 0
	slot            int32 // the position in store.open, while open
	flags           flags
	kind            kindCode // as declared, so that each scope classifies Auto anew
	kindRank        uint8    // how good the evidence for kind is; see kindRank

	startKind, endKind kindCode // what the first event of each sort said, for a repeat to agree with
}

type flags uint32

const (
	started flags = 1 << iota
	ended
	failed
	hasUsage
	hasCost     // detail.cost was set or reported
	priced      // detail.cost came from a price list; without hasCost, it was and stays unknown
	chatModel   // began with chat_model_start
	observed    // a model or MCP call seen on the wire; see Trace.foldObserved and Trace.foldMCP
	answered    // a good response began, so the call owes a cost even if it failed
	lostContext // a call that reached the tracer with no context of its own
	conflicted  // started or ended in two different ways
	changedLate // set after its end
)

type detail struct {
	input, output payload
	usage         Usage
	cost          float64
	model         string
	textID        string // the id that events or a file gave the run
	extra         *extra
}

type extra struct {
	err        *runError
	server     string
	tags       []string
	meta       map[string]string
	billing    *price.Extras // replaced, never changed
	firstChunk int64         // Unix nanoseconds
	chunks     int
	attempts   int
	notes      []note
	caller     string // file:line, where no program counter is to be had
	invalid    string // what was wrong with a value given for this run
}

// A note is an agent_action or agent_finish event, which belongs to a run but
// neither opens nor closes it.
type note struct {
	typ           EventType
	name          string
	time, order   int64
	input, output payload
}

// Shared by all records that have none, and never written.
var (
	noDetail detail
	noExtra  extra
)

func (r *record) has(f flags) bool { return r.flags&f != 0 }
func (r *record) isOpen() bool     { return r.flags&(started|ended) == started }

// read returns r's detail for reading.
func (r *record) read() *detail {
	if r.detail == nil {
		return &noDetail
	}
	return r.detail
}

// rare returns r's rare fields for reading.
func (r *record) rare() *extra {
	if r.detail == nil || r.detail.extra == nil {
		return &noExtra
	}
	return r.detail.extra
}

func (d *detail) ensureExtra() *extra {
	if d.extra == nil {
		d.extra = new(extra)
	}
	return d.extra
}

// clone returns a copy that later changes to either do not reach.
func (r *record) clone() *record {
	c := *r
	if r.detail != nil {
		d := *r.detail
		c.detail = &d
		if d.extra != nil {
			x := *d.extra
			x.tags, x.notes, x.meta = slices.Clip(x.tags), slices.Clip(x.notes), maps.Clone(x.meta)
			d.extra = &x
		}
	}
	return &c
}

// maxTags keeps a run's tags few enough to search one by one.
const maxTags = 1000

func (x *extra) addTags(tags []string) {
	for _, tag := range tags {
		switch {
		case slices.Contains(x.tags, tag):
		case len(x.tags) == maxTags:
			x.invalid = fmt.Sprintf("more than %d tags", maxTags)
			return
		default:
			x.tags = append(x.tags, tag)
		}
	}
}

func (x *extra) setMeta(key, value string) {
	if x.meta == nil {
		x.meta = make(map[string]string)
	}
	x.meta[key] = value
}

// addLabels adds the tags and metadata of another view of the run. Its own metadata wins.
func (x *extra) addLabels(view *extra) {
	x.addTags(view.tags)
	for key, value := range view.meta {
		if _, ok := x.meta[key]; !ok {
			x.setMeta(key, value)
		}
	}
}

// A store holds a tracer's records. The tracer's mutex guards it.
//
// An open record is changed in place, and each snapshot copies it. Any other
// is shared with snapshots, so a late change goes to a copy: see edit.
type store struct {
	runs   []*record // by id
	open   []*record
	byText map[string]int64 // ids of the runs that events name
	lastID int64
	shared int64 // no snapshot holds a record with a later id
	clock  int64 // ticks at each start and end, to order them when times tie

	records slab[record]
	details slab[detail]

	maxRuns, evictAt, dropped int
	droppedEarly              bool // runs were dropped before their parent arrived
}

// A slab hands out values from blocks, to spare an allocation each.
type slab[T any] struct {
	block []T
	used  int
}

func (s *slab[T]) next(first int) *T {
	if s.used == len(s.block) {
		s.block, s.used = make([]T, min(max(2*len(s.block), first), 512)), 0
	}
	s.used++
	return &s.block[s.used-1]
}

// add appends a record that has neither started nor ended.
func (s *store) add() *record {
	var r *record
	if s.maxRuns > 0 {
		r = new(record) // in a block, one kept run would pin its dropped neighbours
	} else {
		r = s.records.next(16)
	}
	s.lastID++
	r.id = s.lastID
	s.runs = list.Push(s.runs, r)
	return r
}

// detailOf returns r's detail for writing.
func (s *store) detailOf(r *record) *detail {
	switch {
	case r.detail != nil:
	case s.maxRuns > 0:
		r.detail = new(detail)
	default:
		r.detail = s.details.next(8)
	}
	return r.detail
}

// extraOf returns r's rare fields for writing.
func (s *store) extraOf(r *record) *extra { return s.detailOf(r).ensureExtra() }

func (s *store) tick() int64 {
	s.clock++
	return s.clock
}

// begin marks r as started at the given time.
func (s *store) begin(r *record, at int64) {
	r.flags |= started
	r.start, r.order = at, s.tick()
	if r.has(ended) {
		r.endOrder = s.tick()
		return
	}
	if s.open == nil {
		s.open = make([]*record, 0, 8)
	}
	r.slot = int32(len(s.open))
	s.open = append(s.open, r)
}

// finish marks r as ended at the given time.
func (s *store) finish(r *record, at int64) {
	if r.has(started) {
		n := len(s.open) - 1
		if last := s.open[n]; last != r {
			s.open[r.slot], last.slot = last, r.slot
		}
		s.open[n] = nil
		s.open = s.open[:n]
	} else {
		r.start, r.order = at, s.tick()
	}
	r.flags |= ended
	r.end, r.endOrder = at, s.tick()
}

// find returns the position in s.runs of the record with this id.
func (s *store) find(id int64) (int, bool) {
	if i := len(s.runs) - 1 - int(s.lastID-id); i >= 0 && i < len(s.runs) && s.runs[i].id == id {
		return i, true
	}
	return slices.BinarySearchFunc(s.runs, id, func(r *record, id int64) int { return cmp.Compare(r.id, id) })
}

// edit returns the record with this id for writing, or nil if it was dropped.
func (s *store) edit(id int64) *record {
	i, ok := s.find(id)
	if !ok {
		return nil
	}
	if r := s.runs[i]; !r.isOpen() && id <= s.shared {
		s.runs[i] = r.clone()
	}
	return s.runs[i]
}

// share returns records that will never change.
func (s *store) share() []*record {
	if s.maxRuns > 0 && len(s.runs) > s.maxRuns {
		s.evict()
	}
	runs := slices.Clone(s.runs)
	for _, r := range s.open {
		if i, ok := s.find(r.id); ok {
			runs[i] = r.clone()
		}
	}
	s.shared = s.lastID
	return runs
}

// evict drops finished trees, oldest first, until maxRuns records are left.
// It runs in batches, so that its cost per run is constant, and before each
// snapshot, so that the batches never show.
func (s *store) evict() {
	type tree struct {
		top, size  int32
		open, drop bool
	}
	f := plant(s.runs)
	trees := make([]tree, len(s.runs))
	for k := range s.runs {
		i := f.topDown(k)
		trees[i].top = int32(i)
		if p := f.links[i].parent; p != none {
			trees[i].top = trees[p].top
		}
		whole := &trees[trees[i].top]
		whole.size++
		whole.open = whole.open || s.runs[i].isOpen()
	}
	excess, kept := len(s.runs)-s.maxRuns, s.runs[:0]
	for i, r := range s.runs {
		whole := &trees[trees[i].top]
		if excess > 0 && !whole.open && !whole.drop {
			whole.drop = true
			excess -= int(whole.size)
		}
		if !whole.drop {
			kept = append(kept, r)
			continue
		}
		delete(s.byText, r.read().textID)
		s.droppedEarly = s.droppedEarly || !r.has(started) && f.links[i].firstChild != none
		if r.has(started | ended) {
			s.dropped++
		}
	}
	clear(s.runs[len(kept):])
	s.runs = kept
	s.evictAt = max(len(kept), s.maxRuns)
	s.evictAt += min(s.evictAt/2, 1<<30) + 16
}
