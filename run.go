package agenttrace

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"math"
	"path"
	"runtime"
	"slices"
	"strings"
	"time"

	"github.com/agenttrace/agenttrace/internal/list"
	"github.com/agenttrace/agenttrace/internal/selector"
	"github.com/agenttrace/agenttrace/internal/text"
)

// A Run is one invocation of an agent, tool, model or other step in a [Trace].
// Runs of one Trace can be compared with ==. What a method returns is the
// caller's to keep. The zero Run has no kind, name or relatives.
type Run struct {
	tr *Trace
	i  int32
}

// unnamed stands in for an empty name, which no selector could pick out.
const unnamed = "(unnamed)"

// Read by the zero Run, and never written.
var (
	noRecord record
	noLink   = link{parent: none, firstChild: none, nextSibling: none}
)

func (tr *Trace) run(i int) Run { return Run{tr, int32(i)} }

func (r Run) rec() *record {
	if r.tr == nil {
		return &noRecord
	}
	return r.tr.runs[r.i]
}

func (r Run) link() *link {
	if r.tr == nil {
		return &noLink
	}
	return &r.tr.links[r.i]
}

// ID returns the RunID of the run's events, or the [Span.ID] of its span.
func (r Run) ID() string {
	if r.tr == nil {
		return ""
	}
	return r.tr.textID(r.rec())
}

// parentID returns the id that the run gave as its parent's, seen or not.
func (r Run) parentID() string {
	if p, ok := r.Parent(); ok {
		return p.ID()
	}
	parent := r.rec().parent
	if id, ok := r.tr.unseen[parent]; ok || parent == 0 {
		return id
	}
	// The run was cut from a cycle, so its parent is below it.
	id := ""
	r.tr.walk(int(r.i), func(i, _ int) {
		if r.tr.runs[i].id == parent {
			id = r.tr.run(i).ID()
		}
	})
	return id
}

// Kind returns the run's kind: the declared one, or for [Auto] the classified one.
func (r Run) Kind() Kind { return kinds[r.link().kind] }

// Name returns the run's name, or "(unnamed)" if it was given none.
func (r Run) Name() string {
	if name := r.rec().name; name != "" || r.tr == nil {
		return name
	}
	return unnamed
}

// Parent returns the run that made this one. A root has none, and neither has
// an orphan, whose parent was never seen.
func (r Run) Parent() (Run, bool) {
	if p := r.link().parent; p != none {
		return Run{r.tr, p}, true
	}
	return Run{}, false
}

func (r Run) isRoot() bool {
	rec := r.rec()
	return rec.parent == 0 && !rec.has(lostContext)
}

// Children returns the runs that this one made, in start order.
func (r Run) Children() Runs {
	var children Runs
	for c := r.link().firstChild; c != none; c = r.tr.links[c].nextSibling {
		children = append(children, Run{r.tr, c})
	}
	return children
}

// Subtree returns the run and all below it as a trace of their own, with the
// run as its root. [Auto] runs are classified anew within it, and it lists only
// the MCP servers that it called.
func (r Run) Subtree() *Trace {
	if r.tr == nil {
		return newTrace(nil, nil)
	}
	var members []int
	r.tr.walk(int(r.i), func(i, _ int) { members = append(members, i) })
	slices.Sort(members)
	runs := make([]*record, len(members))
	for k, i := range members {
		runs[k] = r.tr.runs[i]
		if i == int(r.i) {
			top := *runs[k]
			top.parent = 0
			top.flags &^= lostContext
			runs[k] = &top
		}
	}
	sub := newTrace(r.tr.config, runs)
	sub.servers = r.tr.serversCalledBy(runs)
	for _, p := range r.tr.stated {
		if p.Kind == ProblemDropped { // unlike whole roots, these runs may be missing from any subtree
			sub.stated = append(sub.stated, p)
		}
	}
	return sub
}

// Done reports whether the run had ended when the snapshot was taken.
func (r Run) Done() bool { return r.rec().has(ended) }

var errNoMessage = errors.New("failed, with no message")

// Err returns why the run failed, or nil. The error has the original's text,
// and [errors.Is] finds the sentinel errors that the original wrapped.
func (r Run) Err() error {
	rec := r.rec()
	if !rec.has(failed) {
		return nil
	}
	if err := rec.rare().err; err != nil && err.text != "" {
		return err
	}
	return errNoMessage
}

// Start returns when the run started.
func (r Run) Start() time.Time { return time.Unix(0, r.rec().start) }

// Duration returns how long the run took, or 0 if it is not done.
func (r Run) Duration() time.Duration { return r.rec().duration() }

func (r *record) duration() time.Duration {
	if !r.has(ended) || !r.has(started) {
		return 0
	}
	return time.Duration(max(r.end-r.start, 0))
}

// Order returns when the run started and ended by a clock that never ties: a
// ended before b started if a's end is less than b's start. The end of a run
// that is not done is [math.MaxInt64].
func (r Run) Order() (start, end int64) {
	rec := r.rec()
	if !rec.has(ended) {
		return rec.order, math.MaxInt64
	}
	return rec.order, rec.endOrder
}

// Group identifies the [Parallel] context that the run started directly under.
// It is 0 if there was none.
func (r Run) Group() int { return int(r.rec().group) }

// Input returns the run's input as JSON, or nil if it has none.
func (r Run) Input() json.RawMessage { return r.rec().read().input.json() }

// Output returns the run's output as JSON, or nil if it has none.
func (r Run) Output() json.RawMessage { return r.rec().read().output.json() }

// Messages returns the conversation of a model call: those sent, then the reply.
// Plain text counts as one message from the user or the assistant.
func (r Run) Messages() []Message {
	d := r.rec().read()
	return append(d.input.messages("user"), d.output.messages("assistant")...)
}

// ToolCalls returns the tools that the model asked for in its reply.
func (r Run) ToolCalls() []ToolCall { return r.rec().toolCalls() }

func (r *record) toolCalls() []ToolCall {
	var calls []ToolCall
	for _, m := range r.read().output.messages("assistant") {
		calls = append(calls, m.ToolCalls...)
	}
	return calls
}

// Documents returns what a retriever found: its output, if that is a []Document
// or a list of objects with a "page_content". Otherwise it returns nil.
func (r Run) Documents() []Document {
	docs, _ := r.rec().read().output.documents()
	return docs
}

// Tags returns the run's tags.
func (r Run) Tags() []string { return slices.Clone(r.rec().rare().tags) }

// Meta returns the run's metadata.
func (r Run) Meta() map[string]string { return maps.Clone(r.rec().rare().meta) }

// Server returns the MCP server that a tool call went to, or "".
func (r Run) Server() string { return r.rec().rare().server }

// Attempts returns how many requests the run took: 1, unless [Transport] saw retries.
func (r Run) Attempts() int { return max(r.rec().rare().attempts, 1) }

// Caller returns the place that started the run, such as "answer.go:14".
// It is "" unless the tracer has the [Callers] option.
func (r Run) Caller() string {
	rec := r.rec()
	if rec.caller == 0 {
		return rec.rare().caller
	}
	frame, _ := runtime.CallersFrames([]uintptr{rec.caller}).Next()
	if strings.HasPrefix(frame.Function, "runtime.") { // the run is a goroutine's own function
		return ""
	}
	return fmt.Sprintf("%s:%d", path.Base(frame.File), frame.Line)
}

// Stream holds the figures of a streamed reply.
type Stream struct {
	FirstChunk      time.Duration // from the run's start
	Chunks          int
	TokensPerSecond float64 // output tokens, from the first chunk to the end; 0 if unknown
}

// Stream returns the run's streaming figures, and whether any chunk arrived.
func (r Run) Stream() (Stream, bool) {
	rec := r.rec()
	x := rec.rare()
	if x.chunks == 0 {
		return Stream{}, false
	}
	s := Stream{FirstChunk: time.Duration(x.firstChunk - rec.start), Chunks: x.chunks}
	if streaming := r.Duration() - s.FirstChunk; streaming > 0 {
		s.TokensPerSecond = float64(rec.detail.usage.Output) / streaming.Seconds()
	}
	return s, true
}

// String returns the run's line in the tree: its node, then its outcome.
func (r Run) String() string {
	if r.tr == nil {
		return ""
	}
	return strings.TrimSuffix(r.label()+" "+r.summary(), " ")
}

// label returns the run's node, spelt as a selector.
func (r Run) label() string { return selector.Format(string(r.Kind()), r.tr.Redact(r.Name())) }

// place returns the run's node and call site.
func (r Run) place() string {
	if caller := r.Caller(); caller != "" {
		return fmt.Sprintf("%s (%s)", r.label(), r.quote(caller))
	}
	return r.label()
}

// quote makes recorded text fit for one line of output.
func (r Run) quote(s string) string { return text.Line(r.tr.Redact(s), 160) }

func (r Run) summary() string {
	var facts []string
	rec := r.rec()
	if server := r.Server(); server != "" {
		facts = append(facts, "on "+selector.Format(string(MCP), r.tr.Redact(server)))
	}
	if r.Kind() == Retriever {
		if docs, ok := rec.read().output.documents(); ok {
			facts = append(facts, text.Count(len(docs), "document"))
		}
	}
	if u, ok := r.Usage(); ok {
		facts = append(facts, fmt.Sprintf("%d in, %d out", u.Input, u.Output))
	}
	if cost, ok := r.Cost(); ok {
		facts = append(facts, text.Dollars(cost))
	} else if r.Done() && r.uncosted() {
		facts = append(facts, "cost unknown")
	}
	if n := r.Attempts(); n > 1 {
		facts = append(facts, text.Count(n, "attempt"))
	}
	if _, ok := r.Parent(); !ok && !r.isRoot() {
		facts = append(facts, "no parent")
	}
	if !r.Done() {
		facts = append(facts, "still open")
	}
	if err := r.Err(); err != nil {
		facts = append(facts, "✗ "+r.quote(err.Error()))
	}
	return strings.Join(facts, ", ")
}

// Model returns the model that the run called: the one that was set, or else
// the name of an llm or embedding run.
func (r Run) Model() string { return r.rec().model() }

func (r *record) model() string {
	if r.kind.isModel() {
		return cmp.Or(r.read().model, r.name)
	}
	return r.read().model
}

// A Filter selects the runs that meet all of its conditions.
// The zero Filter selects every run.
type Filter struct {
	Kind   Kind   // Auto means any; MCP means the tool calls to the server that Name matches
	Name   string // * matches any text; \* is a star and \\ a backslash
	Server string // a pattern like Name, for the MCP server of a tool call
	Root   bool   // only roots
	OK     bool   // only runs that ended well
	Failed bool   // only runs that failed
	Tags   []string
	Meta   map[string]string
}

// ParseFilter parses a selector: kind:name, or a bare name of any kind.
//
//	agent:answer
//	llm:llama3:8b                      the kind ends at the first colon
//	tool:fetch_*                       * matches any text
//	tool:"guard[pii]"                  a name in Go quotes is literal
//	root:*                             roots, of any kind
//	mcp:weather                        the tool calls to that server
//	tool:*[failed]  tool:fetch[ok]     by outcome
//	tool:search[server=docs]           by server
//	retriever:*[tag=canary][env=prod]  by tag and metadata
//
// The error for a malformed selector gives the column of the fault.
func ParseFilter(text string) (Filter, error) {
	s, err := selector.Parse(text)
	if err != nil {
		return Filter{}, err
	}
	f := Filter{Kind: Kind(s.Kind), Name: s.Name, Server: s.Server, Root: s.Root, OK: s.OK, Failed: s.Failed, Tags: s.Tags, Meta: s.Meta}
	if f.Kind == MCP {
		f.Kind, f.Name, f.Server = Tool, "", s.Name
	}
	return f, nil
}

// Runs is a list of runs.
type Runs []Run

// Runs returns the runs that f selects, in start order.
func (tr *Trace) Runs(f Filter) Runs {
	name, server := selector.Compile(f.Name), selector.Compile(f.Server)
	needServer, mcp := f.Server != "", selector.Pattern{}
	if f.Kind == MCP {
		f.Kind, needServer, mcp, name = Tool, true, name, mcp
	}
	kind, ok := f.Kind.code()
	if !ok {
		return nil
	}
	var runs Runs
	if kind == autoCode && f.Name == "" && !needServer && !f.Root && !f.Failed && len(f.Tags)+len(f.Meta) == 0 {
		runs = slices.Grow(runs, len(tr.runs))
	}
	for i := range tr.links {
		if kind != autoCode && kind != tr.links[i].kind {
			continue
		}
		r, rec := tr.run(i), tr.runs[i]
		switch {
		case f.Root && !r.isRoot(),
			f.OK && rec.flags&(ended|failed) != ended,
			f.Failed && !rec.has(failed),
			!name.Match(r.Name()),
			needServer && (r.Server() == "" || !server.Match(r.Server()) || !mcp.Match(r.Server())),
			len(f.Tags)+len(f.Meta) > 0 && !rec.rare().hasAll(f.Tags, f.Meta):
			continue
		}
		runs = list.Push(runs, r)
	}
	return runs
}

func (x *extra) hasAll(tags []string, meta map[string]string) bool {
	for _, tag := range tags {
		if !slices.Contains(x.tags, tag) {
			return false
		}
	}
	for key, want := range meta {
		if got, ok := x.meta[key]; !ok || got != want {
			return false
		}
	}
	return true
}

// Latency returns a percentile of the durations of the runs that are done, by
// nearest rank: 95 for p95, 100 for the slowest. It is 0 if none is done.
func (rs Runs) Latency(percentile float64) time.Duration {
	durations := make([]time.Duration, 0, len(rs))
	for _, r := range rs {
		if r.Done() {
			durations = append(durations, r.Duration())
		}
	}
	if len(durations) == 0 {
		return 0
	}
	slices.Sort(durations)
	// The margin keeps a product such as 99.9% of 1000 from rounding up a rank.
	rank := math.Ceil(min(percentile, 100)*float64(len(durations))/100 - 1e-9)
	if rank >= 1 {
		return durations[int(rank)-1]
	}
	return durations[0]
}
