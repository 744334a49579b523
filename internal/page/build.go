package page

import (
	"fmt"
	"net"
	"slices"
	"time"
)

// An index is line 0 of a page's data: all that the timeline, the filters and the totals need.
type index struct {
	Title    ref      `json:"title,omitempty"`
	Checks   []notice `json:"checks,omitempty"`
	Problems []notice `json:"problems,omitempty"`
	Runs     []row    `json:"runs,omitempty"`
	Names    []name   `json:"names,omitempty"`
	View     ref      `json:"view"` // the topology of all runs
	Clipped  int      `json:"clipped,omitempty"`
}

// A notice is a failed check or a problem with the trace.
type notice struct {
	Text ref   `json:"text"`
	Runs []int `json:"runs,omitempty"` // indexes in index.Runs
}

type row struct {
	ID       ref     `json:"id"`
	Depth    int     `json:"depth,omitempty"`
	Orphan   bool    `json:"orphan,omitempty"`
	Node     nodeID  `json:"node"`
	RootNode *nodeID `json:"rootNode,omitempty"` // in the topology of its root alone, if its kind differs there
	View     ref     `json:"view,omitempty"`     // that topology, on a root

	Start    time.Duration `json:"start,omitempty"` // since the start of the run at the top of its tree
	Duration time.Duration `json:"duration,omitempty"`
	Began    int64         `json:"began"`
	Ended    int64         `json:"ended,omitempty"`
	Open     bool          `json:"open,omitempty"`
	Failed   bool          `json:"failed,omitempty"`

	Model  ref `json:"model,omitempty"`
	Server ref `json:"server,omitempty"`
	Tags   ref `json:"tags,omitempty"` // a JSON array
	Meta   ref `json:"meta,omitempty"` // a JSON object
	Detail ref `json:"detail,omitempty"`
	Share
}

// A nodeID is an index in index.Names. Ids rise in the order of first use,
// which is the order in which the graph prefers to list nodes.
type nodeID int

type name struct {
	Kind string `json:"kind"` // one of the library's own words
	Name ref    `json:"name"`

	label string // as Topology spells it
	width int    // of its box
}

func (n name) isServer() bool { return n.Kind == "mcp" }

// A builder turns a Trace into a page's data.
type builder struct {
	index
	store
	redactName func(string) string
	nodeIDs    map[[2]string]nodeID
	drawings   map[string]ref // by shape
	effort     int            // spent on drawings
}

func newBuilder(tr Trace) *builder {
	return &builder{
		store:      store{redact: tr.Redact, budget: textBudget, texts: map[string]ref{}, values: map[string]ref{}},
		redactName: tr.RedactName, nodeIDs: map[[2]string]nodeID{}, drawings: map[string]ref{},
	}
}

// build returns the index, then the lines that it refers to.
func build(tr Trace, test TestWriter, live bool) (data net.Buffers, err error) {
	if tr.Len > MaxRuns {
		return nil, fmt.Errorf("agenttrace: the trace has %d runs and a page holds %d: use Run.Subtree or MaxRuns", tr.Len, MaxRuns)
	}
	b := newBuilder(tr)
	b.Title = b.text(test.Test)
	problems := slices.DeleteFunc(tr.Problems(), func(p Problem) bool { return live && p.Unfinished })
	// The notices' texts go first, so that no payload can crowd them out.
	mentions := map[string][]*notice{}
	b.Checks, b.Problems = make([]notice, len(test.Failures)), make([]notice, len(problems))
	note := func(n *notice, text string, runIDs ...string) {
		n.Text = b.text(text)
		for _, id := range slices.Compact(slices.Sorted(slices.Values(runIDs))) {
			mentions[id] = append(mentions[id], n)
		}
	}
	for i, f := range test.Failures {
		note(&b.Checks[i], f.Message, f.RunIDs...)
	}
	for i, p := range problems {
		note(&b.Problems[i], p.Text, p.RunID)
	}

	var trees []tree
	var treeStart time.Time
	b.Runs = make([]row, 0, tr.Len)
	tr.Walk(func(r Run) {
		if r.Depth == 0 {
			trees, treeStart = append(trees, tree{first: len(b.Runs), alone: r.Alone}), r.Start
		}
		for _, n := range mentions[r.ID] {
			n.Runs = append(n.Runs, len(b.Runs))
			trees[len(trees)-1].mentioned = true
		}
		b.Runs = append(b.Runs, b.row(r, treeStart))
	})
	b.View = b.view(tr.Topology().Graph)
	if len(trees) == 1 {
		b.Runs[0].View = b.View
	} else {
		b.addTreeViews(trees)
	}

	b.Clipped = b.clipped
	first := b.marshal(b.index)
	if b.err != nil {
		return nil, fmt.Errorf("agenttrace: encoding the page: %w", b.err)
	}
	return net.Buffers{first, b.lines.Bytes()}, nil
}

func (b *builder) row(r Run, treeStart time.Time) row {
	w := row{
		ID: b.unique(r.ID), Depth: r.Depth, Orphan: r.Orphan, Node: b.nodeOf(r),
		Start: r.Start.Sub(treeStart), Duration: r.Duration, Began: r.Began, Open: !r.Done, Failed: r.Err != nil,
		Model: b.text(r.Model), Meta: b.meta(r.Meta), Detail: b.detail(r), Share: r.Share,
	}
	if r.Done {
		w.Ended = r.Ended
	}
	if r.Server != "" {
		w.Server = b.text(b.redactName(r.Server))
	}
	if len(r.Tags) > 0 {
		w.Tags = b.encoded(r.Tags)
	}
	return w
}

func (b *builder) meta(m map[string]string) ref {
	if len(m) == 0 {
		return 0
	}
	return b.encoded(m)
}

// nodeOf masks the run's name first, as Topology does.
func (b *builder) nodeOf(r Run) nodeID {
	key := [2]string{r.Kind, r.Name}
	id, ok := b.nodeIDs[key]
	if !ok {
		id = b.node(r.Kind, b.redactName(r.Name))
		b.nodeIDs[key] = id
	}
	return id
}

func (b *builder) node(kind, label string) nodeID {
	key := [2]string{kind, label}
	id, ok := b.nodeIDs[key]
	if !ok {
		id = nodeID(len(b.Names))
		b.nodeIDs[key] = id
		b.Names = append(b.Names, name{kind, b.unique(label), label, boxWidth(label)})
	}
	return id
}

// A tree is a root or an orphan, with all that ran under it.
type tree struct {
	first     int // its row
	alone     func() Topology
	mentioned bool // by a notice
}

// addTreeViews gives trees a topology of their own for as long as maxEffort allows,
// starting with those that a notice leads to.
func (b *builder) addTreeViews(trees []tree) {
	b.effort = 0
	for _, mentioned := range [...]bool{true, false} {
		for _, t := range trees {
			if b.effort > maxEffort {
				return
			}
			if t.mentioned != mentioned {
				continue
			}
			alone, rows := t.alone(), b.Runs[t.first:]
			for i, kind := range alone.Kinds {
				if n := b.Names[rows[i].Node]; n.Kind != kind {
					rows[i].RootNode = new(b.node(kind, n.label))
				}
			}
			rows[0].View = b.view(alone.Graph)
		}
	}
}
