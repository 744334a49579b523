package agenttrace

import (
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"slices"
	"time"

	"github.com/agenttrace/agenttrace/internal/page"
)

// WriteHTML writes the trace as one page, with its topology, a timeline with a
// replay, and each run's detail. The page opens offline and makes no request.
// It holds every input and output, with secrets masked as by [Trace.Redact].
//
// A trace of more than 1,000,000 runs is refused; write a [Run.Subtree] instead.
func (tr *Trace) WriteHTML(w io.Writer) error {
	test, _ := w.(page.TestWriter)
	p, err := tr.page(test, false)
	if err != nil {
		return err
	}
	return p.Write(w)
}

// Handler serves the page of [Trace.WriteHTML] for what t has recorded, and the
// page keeps itself up to date. The handler answers GET and HEAD at whatever
// path it is mounted, and changes nothing.
//
// It shows prompts and results to all who can reach it, so mount it on a
// private address or behind the program's own authentication.
func Handler(t *Tracer) http.Handler {
	return page.Handler(t.Snapshot, func(tr *Trace) (*page.Page, error) {
		return tr.page(page.TestWriter{}, true)
	})
}

// A pager fills a page from a trace.
type pager struct {
	*page.Page
	tr *Trace
}

func (tr *Trace) page(test page.TestWriter, live bool) (*page.Page, error) {
	if tr == nil || tr.config == nil {
		tr = newTrace(nil, nil)
	}
	if len(tr.runs) > page.MaxRuns {
		return nil, fmt.Errorf("agenttrace: the trace has %d runs and a page holds %d: use Run.Subtree or MaxRuns", len(tr.runs), page.MaxRuns)
	}
	p := pager{page.New(tr.Redact), tr}
	for i := range tr.runs {
		p.node(tr.run(i)) // in start order, which the graph then follows
	}
	p.View = p.view(tr.Topology())

	p.Runs = make([]page.Run, 0, len(tr.runs))
	rows := make(map[string]int, len(tr.runs))
	for i, l := range tr.links {
		if l.parent == none {
			p.addTree(tr.run(i), rows)
		}
	}
	notice := func(text string, runIDs ...string) page.Notice {
		n := page.Notice{Text: p.Text(text)}
		for _, id := range runIDs {
			if row, ok := rows[id]; ok {
				n.Runs = append(n.Runs, row)
			}
		}
		return n
	}
	p.Title = p.Text(test.Test)
	for _, f := range test.Failures {
		p.Checks = append(p.Checks, notice(f.Message, f.RunIDs...))
	}
	for _, problem := range tr.Problems() {
		if !live || problem.Kind != ProblemUnfinished { // a running program has open runs
			p.Problems = append(p.Problems, notice(problem.String(), problem.RunID))
		}
	}
	return p.Page, nil
}

// node masks the name first, as Topology does.
func (p pager) node(r Run) page.NodeID {
	return p.Node(string(r.Kind()), p.tr.redactor.Text(r.Name()))
}

func (p pager) view(t Topology) page.Ref {
	ids := make(map[string]page.NodeID, len(t.Nodes))
	nodes := make([]page.Node, len(t.Nodes))
	for i, n := range t.Nodes {
		ids[n.ID] = p.Node(string(n.Kind), n.Name)
		nodes[i] = page.Node{ID: ids[n.ID], Calls: n.Calls, Errors: n.Errors}
	}
	var edges []page.Edge
	for i, e := range slices.Concat(t.Edges, t.Loops) {
		edges = append(edges, page.Edge{From: ids[e.From], To: ids[e.To], Calls: e.Calls, Reached: e.Reached, Back: i >= len(t.Edges)})
	}
	return p.AddView(nodes, edges)
}

// addTree adds top and all below it, and notes the row of each id.
func (p pager) addTree(top Run, rows map[string]int) {
	alone := top.Subtree()
	nodes := make(map[int64]page.NodeID, len(alone.runs))
	for i, rec := range alone.runs {
		nodes[rec.id] = p.node(alone.run(i))
	}
	first := len(p.Runs)
	p.tr.walk(int(top.i), func(i, depth int) {
		r := p.tr.run(i)
		row := p.row(r)
		row.Depth, row.RootNode, row.Start = depth, nodes[r.rec().id], time.Duration(r.rec().start-top.rec().start)
		rows[r.ID()] = len(p.Runs)
		p.Runs = append(p.Runs, row)
	})
	p.Runs[first].View, p.Runs[first].Orphan = p.view(alone.Topology()), !top.isRoot()
}

func (p pager) row(r Run) page.Run {
	adds := Runs{r}.Totals()
	row := page.Run{
		ID: p.Text(r.ID()), Node: p.node(r), Duration: r.Duration(), Open: !r.Done(), Failed: adds.Errors > 0,
		Model: p.Text(r.Model()), Server: p.Text(p.tr.redactor.Text(r.Server())), Meta: p.meta(r.Meta()), Detail: p.detail(r),
		TokensIn: adds.Usage.Input, TokensOut: adds.Usage.Output, Cost: adds.Cost, OtherCost: adds.OtherCost, Uncosted: adds.Uncosted > 0,
	}
	if row.Began, row.Ended = r.Order(); row.Open {
		row.Ended = 0
	}
	if tags := r.Tags(); len(tags) > 0 {
		row.Tags = p.JSON(capture(tags).json())
	}
	return row
}

func (p pager) meta(m map[string]string) page.Ref {
	if len(m) == 0 {
		return 0
	}
	return p.JSON(capture(m).json())
}

func (p pager) detail(r Run) page.Ref {
	d := page.Detail{
		Started: r.Start().UnixMilli(), Caller: p.Text(r.Caller()), Attempts: r.Attempts(), Parallel: r.Group() != 0,
		Input: p.JSON(r.Input()), Output: p.JSON(r.Output()),
	}
	if err := r.Err(); err != nil {
		d.Error = p.Text(err.Error())
	}
	if usage, ok := r.Usage(); ok {
		d.Usage = new(page.Usage(usage))
	}
	if cost, ok := r.Cost(); ok {
		d.Cost = &cost
	}
	if stream, ok := r.Stream(); ok {
		d.Stream = new(page.Stream(stream))
	}
	switch stored := r.rec().read(); r.Kind() {
	case LLM:
		asked := stored.input.messages("user")
		d.Request = p.JSON(request(r, asked))
		d.Messages = append(p.messages(asked, false), p.messages(stored.output.messages("assistant"), true)...)
	case Retriever:
		if docs, ok := stored.output.documents(); ok {
			d.Documents = p.documents(docs)
		}
	}
	return p.AddDetail(d)
}

func (p pager) messages(ms []Message, reply bool) []page.Message {
	list := make([]page.Message, len(ms))
	for i, m := range ms {
		list[i] = page.Message{Role: p.Text(m.Role), Content: p.Text(m.Content), Answers: p.Text(m.ToolCallID), Finish: p.Text(m.FinishReason), Reply: reply}
		for _, call := range m.ToolCalls {
			list[i].ToolCalls = append(list[i].ToolCalls, page.ToolCall{ID: p.Text(call.ID), Name: p.Text(call.Name), Args: p.JSON(call.Args)})
		}
	}
	return list
}

func (p pager) documents(docs []Document) []page.Document {
	scored := slices.ContainsFunc(docs, func(d Document) bool { return d.Score != 0 })
	list := make([]page.Document, len(docs))
	for i, d := range docs {
		list[i] = page.Document{ID: p.Text(d.ID), Content: p.Text(d.Content), Meta: p.meta(d.Meta)}
		if scored {
			list[i].Score = &d.Score
		}
	}
	return list
}

// request returns a body that makes a model call again: the one that was sent
// or set, or else the call's messages in the form of OpenAI's Chat Completions,
// which most providers accept.
func request(r Run, asked []Message) json.RawMessage {
	input := r.rec().read().input
	if both, ok := input.v.(overlaid); ok {
		input = both.wire
	}
	body := input.json()
	if r.rec().has(observed) || len(asked) == 0 {
		return body
	}
	var given struct{ Model, Contents json.RawMessage }
	if json.Unmarshal(body, &given) == nil && (given.Model != nil || given.Contents != nil) {
		return body
	}
	type function struct {
		Name      string `json:"name"`
		Arguments string `json:"arguments"`
	}
	type toolCall struct {
		ID       string   `json:"id"`
		Type     string   `json:"type"`
		Function function `json:"function"`
	}
	type message struct {
		Role       string     `json:"role"`
		Content    string     `json:"content"`
		ToolCalls  []toolCall `json:"tool_calls,omitempty"`
		ToolCallID string     `json:"tool_call_id,omitempty"`
	}
	chat := struct {
		Model    string    `json:"model"`
		Messages []message `json:"messages"`
	}{r.Model(), make([]message, len(asked))}
	for i, m := range asked {
		chat.Messages[i] = message{Role: m.Role, Content: m.Content, ToolCallID: m.ToolCallID}
		for _, call := range m.ToolCalls {
			chat.Messages[i].ToolCalls = append(chat.Messages[i].ToolCalls, toolCall{call.ID, "function", function{call.Name, cmp.Or(jsonText(call.Args), "{}")}})
		}
	}
	return capture(chat).json()
}
