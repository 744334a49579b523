package apitest

import (
	"fmt"
	"slices"
	"testing"
	"time"

	at "github.com/agenttrace/agenttrace"
)

func emit(events ...at.Event) *at.Tracer {
	tr := at.New()
	for _, e := range events {
		tr.Emit(e)
		tr.Snapshot() // so that each later event must leave a snapshot alone
	}
	return tr
}

func TestArrivalOrderChangesNothing(t *testing.T) {
	use := func(in int) *at.Usage { return &at.Usage{Input: in} }
	const conflict = " started or ended in two different ways"
	for name, tc := range map[string]struct {
		events   []at.Event
		tree     string
		problems []string
	}{
		"child, parent and a repeat": {[]at.Event{
			{Type: at.ChainStart, RunID: "a", Name: "plan"},
			{Type: at.LLMStart, RunID: "b", ParentID: "a", Name: "m", Model: "unpriced"},
			{Type: at.LLMEnd, RunID: "b", Name: "other", Model: "gpt-4o", Usage: use(1000)},
			{Type: at.LLMEnd, RunID: "b", Name: "other", Model: "gpt-4o", Usage: use(1000)},
			{Type: at.ChainEnd, RunID: "a"},
		}, "agent:plan\n└─ llm:m 1000 in, 0 out, $0.002500", nil},
		"the end fills in": {[]at.Event{
			{Type: at.ChainStart, RunID: "a"},
			{Type: at.ChainEnd, RunID: "a", Name: "t", Kind: at.Tool, Server: "s", Err: "no"},
		}, "tool:t on mcp:s, ✗ no", nil},
		"the start's kind stands": {[]at.Event{
			{Type: at.ToolStart, RunID: "a", Kind: at.Parser},
			{Type: at.LLMEnd, RunID: "a", Kind: at.Tool},
		}, "parser:(unnamed)", nil},
		"ended well and badly": {[]at.Event{
			{Type: at.ToolStart, RunID: "a", Name: "t"},
			{Type: at.ToolEnd, RunID: "a"},
			{Type: at.ToolError, RunID: "a"},
		}, "tool:t ✗ failed, with no message", []string{"conflict: tool:t" + conflict}},
		"two counts": {[]at.Event{
			{Type: at.LLMStart, RunID: "a", Name: "m"},
			{Type: at.LLMEnd, RunID: "a", Usage: use(1), Cost: new(2.0)},
			{Type: at.LLMEnd, RunID: "a", Usage: use(2), Cost: new(1.0)},
		}, "llm:m 2 in, 0 out, $2.000000", []string{"conflict: llm:m" + conflict}},
		"two outputs": {[]at.Event{
			{Type: at.ToolStart, RunID: "a", Name: "t"},
			{Type: at.ToolEnd, RunID: "a", Output: 1},
			{Type: at.ToolEnd, RunID: "a", Output: 2},
		}, "tool:t", []string{"conflict: tool:t" + conflict}},
		"two kinds": {[]at.Event{
			{Type: at.ToolStart, RunID: "a", Name: "t"},
			{Type: at.RetrieverStart, RunID: "a", Name: "t"},
			{Type: at.ToolEnd, RunID: "a"},
		}, "tool:t", []string{"conflict: tool:t" + conflict}},
		"two parents": {[]at.Event{
			{Type: at.ToolStart, RunID: "a", Name: "t", ParentID: "p"},
			{Type: at.ToolStart, RunID: "a", Name: "t", ParentID: "q"},
			{Type: at.ToolEnd, RunID: "a"},
		}, "tool:t no parent", []string{"conflict: tool:t" + conflict, "orphan: tool:t has the parent q, which was never seen"}},
		"a cycle": {[]at.Event{
			{Type: at.ChainStart, RunID: "a", Name: "a", ParentID: "b"},
			{Type: at.ChainStart, RunID: "b", Name: "b", ParentID: "a"},
			{Type: at.ChainEnd, RunID: "a"},
			{Type: at.ChainEnd, RunID: "b"},
		}, "agent:a no parent\n└─ chain:b", []string{"cycle: agent:a is its own ancestor, through its parent b"}},
		"its own parent": {[]at.Event{
			{Type: at.ToolStart, RunID: "a", Name: "a", ParentID: "a"},
			{Type: at.ToolEnd, RunID: "a"},
		}, "tool:a no parent", []string{"cycle: tool:a is its own ancestor, through its parent a"}},
		"no start": {[]at.Event{
			{Type: at.ToolEnd, RunID: "a", Name: "t"},
			{Type: at.AgentAction, RunID: "b"},
		}, "tool:t", []string{`bad event: an agent_action event names run "b", which never started`, "bad event: tool:t ended, but no event started run a"}},
		"no end": {[]at.Event{
			{Type: at.RunStart, RunID: "a"},
			{Type: at.ToolStart, RunID: "a", Name: "t"},
			{Type: at.RunEnd, RunID: "a"},
		}, "tool:t still open", []string{"unfinished: tool:t never ended"}},
	} {
		t.Run(name, func(t *testing.T) {
			permutations(tc.events, func(events []at.Event) {
				tr := emit(events...)
				sameText(t, tr.Snapshot().String(), tc.tree)
				wantProblems(t, tr, tc.problems...)
			})
		})
	}
}

func TestBadEvents(t *testing.T) {
	tr := emit(at.Event{Type: "tool_begin", RunID: "a"}, at.Event{Type: at.ToolStart, Name: "t"},
		at.Event{Type: at.ToolStart, RunID: "b", Name: "t", Kind: "tol"}, at.Event{Type: at.ToolEnd, RunID: "b"},
		at.Event{Type: at.LLMStart, RunID: "c", Name: "m"}, at.Event{Type: at.LLMEnd, RunID: "c", Usage: &at.Usage{Output: -3}})
	tr.RegisterMCP("")
	wantProblems(t, tr,
		`bad event: an event of run "a" has the unknown type "tool_begin"`,
		`bad event: a tool_start event named "t" has no run id`,
		`bad event: RegisterMCP was given no server name`,
		`bad event: tool:t was given a bad value: unknown kind "tol"`,
		`bad event: llm:m was given a bad value: the token count -3 is out of range`)

	tr = emit(make([]at.Event, 150)...)
	problems := tr.Snapshot().Problems()
	equal(t, "problems", len(problems), 101)
	equal(t, "the last", problems[100].Text, "50 more events had no run id or an unknown type")
}

func TestMissingMiddleRun(t *testing.T) {
	tr := emit(at.Event{Type: at.ChainStart, RunID: "A", Kind: at.Agent, Name: "a"}, at.Event{Type: at.ChainEnd, RunID: "A"},
		at.Event{Type: at.LLMStart, RunID: "C", ParentID: "B", Name: "m"}, at.Event{Type: at.LLMEnd, RunID: "C", Cost: new(0.01)}).Snapshot()
	wantProblems(t, tr, "orphan: llm:m has the parent B, which was never seen")
	equal(t, "cost", all(tr).Totals().Cost, 0.01)
	equal(t, "roots", len(tr.Runs(at.Filter{Root: true})), 1)
	equal(t, "edges", len(tr.Topology().Edges), 0)
	wantProblems(t, all(tr)[1].Subtree())
}

func TestSpansAndEventsMix(t *testing.T) {
	ctx, tr := traced()
	otherCtx, _ := traced()
	_, span := at.Start(ctx, at.Auto, "plan")
	_, foreign := at.Start(otherCtx, at.Auto, "foreign")
	for id, parent := range map[string]string{"1": span.ID(), "2": foreign.ID()} {
		tr.Emit(at.Event{Type: at.ToolStart, RunID: id, ParentID: parent, Name: "t" + id})
		tr.Emit(at.Event{Type: at.ToolEnd, RunID: id})
	}
	tr.Emit(at.Event{Type: at.ChainError, RunID: span.ID(), Err: "stopped"})
	span.End(nil)
	sameText(t, tr.Snapshot().String(), "agent:plan ✗ stopped\n└─ tool:t1\ntool:t2    no parent")
	equal(t, "id", all(tr)[0].ID(), span.ID())
}

func TestTimeline(t *testing.T) {
	noon := time.Date(2026, 1, 1, 12, 0, 0, 0, time.UTC)
	action := at.Event{Type: at.AgentAction, RunID: "a", Name: "search", Time: noon}
	tr := emit(
		at.Event{Type: at.ToolError, RunID: "t", Err: "no", Time: noon.Add(time.Second), Meta: map[string]string{"k": "end"}},
		at.Event{Type: at.ChainStart, RunID: "a", Name: "plan", Input: 1},
		at.Event{Type: at.ChatModelStart, RunID: "m", ParentID: "a", Name: "gpt-4o"},
		at.Event{Type: at.LLMEnd, RunID: "m", Output: "hi", Usage: &at.Usage{Input: 400}},
		action, action,
		at.Event{Type: at.ToolStart, RunID: "t", ParentID: "a", Name: "search", Time: noon, Tags: []string{"x"}, Meta: map[string]string{"k": "start"}},
		at.Event{Type: at.AgentFinish, RunID: "a", Output: true},
		at.Event{Type: at.ChainEnd, RunID: "a"},
	).Snapshot()
	var got []string
	for e := range tr.Events() {
		line := fmt.Sprintf("%s %s/%s %s:%s", e.Type, e.ParentID, e.RunID, e.Kind, e.Name)
		for _, v := range []any{e.Input, e.Output} {
			if v != nil {
				line += fmt.Sprintf(" %s", v)
			}
		}
		if e.Cost != nil {
			line += fmt.Sprint(" ", *e.Cost, e.Usage.Input)
		}
		if e.RunID == "t" {
			line += fmt.Sprint(" ", e.Time.Sub(noon), e.Tags, e.Meta, e.Err)
		}
		got = append(got, line)
	}
	equal(t, "timeline", got, []string{
		"run_start /a agent:plan", "chain_start /a agent:plan 1",
		"chat_model_start a/m llm:gpt-4o", `llm_end a/m llm:gpt-4o "hi" 0.001 400`,
		"agent_action /a agent:search",
		"tool_start a/t tool:search 0s [x] map[k:end]", "tool_error a/t tool:search 1s [] map[]no",
		"agent_finish /a agent: true", "chain_end /a agent:plan",
	})
}

// FuzzEmit feeds any events over a few ids, forwards and backwards.
func FuzzEmit(f *testing.F) {
	f.Add([]byte("\x00\x01\x00\x03\x02\x01\x04\x02\x00\x01\x01\x00"))
	f.Add([]byte("\x00\x01\x02\x00\x02\x03\x00\x03\x01\x06\x04\x03\x08\x04\x00\x0a\x05\x05"))
	types := []at.EventType{at.ChainStart, at.ChainEnd, at.ChainError, at.ToolStart, at.ToolEnd, at.ToolError, at.LLMStart, at.ChatModelStart, at.LLMEnd, at.LLMError, at.AgentAction, at.RunStart, "?"}
	f.Fuzz(func(t *testing.T, data []byte) {
		id := func(b byte) string { return " abcdefg"[1 : 1+b%8] }
		var events []at.Event
		for e := range slices.Chunk(data[:min(len(data)/3, 60)*3], 3) {
			event := at.Event{Type: types[int(e[0])%len(types)], RunID: id(e[1]), Time: time.Unix(int64(e[2]), 0)}
			if name := string(event.Type); name[len(name)-1] == 't' {
				event.ParentID, event.Name = id(e[2]), id(e[1]>>4)
			} else {
				event.Usage = &at.Usage{Input: int(e[2])}
			}
			events = append(events, event)
		}
		forwards := emit(events...).Snapshot()
		slices.Reverse(events)
		backwards := emit(events...).Snapshot()
		equal(t, "nodes", backwards.Topology().Nodes, forwards.Topology().Nodes)
		equal(t, "edges", backwards.Topology().Edges, forwards.Topology().Edges)
		equal(t, "totals", all(backwards).Totals(), all(forwards).Totals())
		equal(t, "problems", len(backwards.Problems()), len(forwards.Problems()))
		bounded := at.New(at.MaxRuns(2))
		for _, e := range events {
			bounded.Emit(e)
			bounded.Snapshot().Problems()
		}
	})
}

func TestRunsAreInOrderOfTheirStart(t *testing.T) {
	tr := emit(
		at.Event{Type: at.ToolStart, RunID: "first", ParentID: "third"},
		at.Event{Type: at.ToolStart, RunID: "second"},
		at.Event{Type: at.ChainStart, RunID: "third"},
		at.Event{Type: at.ToolStart, RunID: "fourth"},
	)
	var ids []string
	for _, r := range all(tr) {
		ids = append(ids, r.ID())
	}
	equal(t, "runs", ids, []string{"first", "second", "third", "fourth"})
}

func TestEachCycleIsReported(t *testing.T) {
	tr := at.New()
	for _, ids := range [][2]string{{"d", "c"}, {"a", "b"}, {"b", "a"}, {"c", "d"}} {
		tr.Emit(at.Event{Type: at.ToolStart, RunID: ids[0], Name: ids[0], ParentID: ids[1]})
		tr.Emit(at.Event{Type: at.ToolEnd, RunID: ids[0]})
	}
	wantProblems(t, tr, "cycle: tool:a is its own ancestor, through its parent b", "cycle: tool:c is its own ancestor, through its parent d")
}
