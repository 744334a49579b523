package agenttrace

import (
	"io"
	"net/http"

	"github.com/agenttrace/agenttrace/internal/page"
	"github.com/agenttrace/agenttrace/internal/wire"
)

// WriteHTML writes the trace as one page, with its topology, a timeline with a
// replay, and each run's detail. The page opens offline and makes no request.
// It holds every input and output, with secrets masked as by [Trace.Redact].
//
// A trace of more than 1,000,000 runs is refused; write a [Run.Subtree] instead.
func (tr *Trace) WriteHTML(w io.Writer) error { return page.Write(w, tr.forPage()) }

// Handler serves the page of [Trace.WriteHTML] for what t has recorded, and the
// page keeps itself up to date. The handler answers GET and HEAD at whatever
// path it is mounted, and changes nothing.
//
// It shows prompts and results to all who can reach it, so mount it on a
// private address or behind the program's own authentication.
func Handler(t *Tracer) http.Handler { return page.Handler(t.Snapshot, (*Trace).forPage) }

func (tr *Trace) forPage() page.Trace {
	if tr == nil || tr.config == nil {
		tr = newTrace(nil, nil)
	}
	return page.Trace{
		Len: tr.Len(), Redact: tr.Redact, RedactName: tr.redactor.Text, Topology: tr.pageTopology,
		Walk: func(visit func(page.Run)) {
			tr.walkAll(func(i, depth int) { visit(tr.run(i).forPage(depth)) })
		},
		Problems: func() (problems []page.Problem) {
			for _, p := range tr.Problems() {
				problems = append(problems, page.Problem{Text: p.String(), RunID: p.RunID, Unfinished: p.Kind == ProblemUnfinished})
			}
			return problems
		},
	}
}

func (tr *Trace) pageTopology() page.Topology {
	t := tr.Topology()
	g := page.Topology{Graph: t.diagram(), Kinds: make([]string, 0, tr.Len())}
	tr.walkAll(func(i, _ int) { g.Kinds = append(g.Kinds, string(tr.run(i).Kind())) })
	return g
}

func (r Run) forPage(depth int) page.Run {
	adds := Runs{r}.Totals()
	run := page.Run{
		ID: r.ID(), Kind: string(r.Kind()), Name: r.Name(), Model: r.Model(), Server: r.Server(), Caller: r.Caller(),
		Depth: depth, Start: r.Start(), Duration: r.Duration(), Done: r.Done(), Err: r.Err(),
		Tags: r.Tags(), Meta: r.Meta(), Attempts: r.Attempts(), Parallel: r.Group() != 0, Input: r.Input(), Output: r.Output(),
		Share: page.Share{TokensIn: adds.Usage.Input, TokensOut: adds.Usage.Output, Cost: adds.Cost, OtherCost: adds.OtherCost, Uncosted: adds.Uncosted > 0},
	}
	run.Began, run.Ended = r.Order()
	if depth == 0 {
		run.Orphan, run.Alone = !r.isRoot(), func() page.Topology { return r.Subtree().pageTopology() }
	}
	if usage, ok := r.Usage(); ok {
		run.Usage = new(page.Usage(usage))
	}
	if cost, ok := r.Cost(); ok {
		run.Cost = new(cost)
	}
	if stream, ok := r.Stream(); ok {
		run.Stream = new(page.Stream(stream))
	}
	switch stored := r.rec().read(); r.Kind() {
	case LLM:
		run.Asked, run.Replies = messagesToWire(stored.input.messages("user")), messagesToWire(stored.output.messages("assistant"))
		if both, ok := stored.input.v.(overlaid); ok {
			run.Sent = both.wire.json()
		} else if r.rec().has(observed) {
			run.Sent = run.Input
		}
	case Retriever:
		if docs, ok := stored.output.documents(); ok {
			run.Documents = make([]page.Document, len(docs))
			for i, d := range docs {
				run.Documents[i] = page.Document(d)
			}
		}
	}
	return run
}

func messagesToWire(ms []Message) []wire.Message {
	turns := make([]wire.Message, len(ms))
	for i, m := range ms {
		turns[i] = wire.Message{Role: m.Role, Content: m.Content, ToolCallID: m.ToolCallID, FinishReason: m.FinishReason}
		for _, call := range m.ToolCalls {
			turns[i].ToolCalls = append(turns[i].ToolCalls, wire.ToolCall(call))
		}
	}
	return turns
}
