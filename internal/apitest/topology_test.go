package apitest

import (
	"fmt"
	"math"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	at "github.com/agenttrace/agenttrace"
	"github.com/agenttrace/agenttrace/internal/sketch"
)

func TestLoops(t *testing.T) {
	under := func(children string) string { return "chain:g\n  " + strings.ReplaceAll(children, ", ", "\n  ") }
	for name, tc := range map[string]struct{ drawing, want string }{
		"a return":              {under("agent:a, agent:b, agent:a"), "[{agent:b agent:a 1 1}]"},
		"round and round":       {under("agent:a, agent:b, agent:a, agent:b, agent:a"), "[{agent:b agent:a 2 2}]"},
		"a supervisor":          {under("agent:s, agent:x, agent:s, agent:y, tool:t, agent:s"), "[{agent:x agent:s 1 1} {agent:y agent:s 1 1}]"},
		"a retry":               {under("agent:b, agent:a, agent:a"), "[]"},
		"tools make none":       {under("tool:a, llm:b, tool:a"), "[]"},
		"roots make none":       {"agent:a\nagent:b\nagent:a", "[]"},
		"a group makes none":    {under("agent:a | group 1, agent:b | group 1, agent:a | group 1"), "[]"},
		"overlap is no return":  {under("agent:a, agent:b | late, agent:a"), "[]"},
		"nor is an open run":    {under("agent:a, agent:b | open, agent:a"), "[]"},
		"each parent apart":     {under("agent:a, agent:b, agent:c") + "\n" + under("agent:c, agent:b, agent:a"), "[]"},
		"recursion":             {"agent:a\n  agent:a\n    agent:a\n  agent:a", "[{agent:a agent:a 3 2}]"},
		"recursion by a tool":   {"agent:a\n  tool:t\n    agent:a", "[{tool:t agent:a 1 1}]"},
		"a cousin is not above": {"chain:g\n  agent:a\n    tool:t\n  agent:b\n    agent:a", "[]"},
		"a wrapper is none":     {"llm:m\n  llm:m", "[]"},
		"a model by a tool":     {"llm:m\n  tool:t\n    llm:m", "[{tool:t llm:m 1 1}]"},
	} {
		equal(t, name, fmt.Sprint(sketch.Trace(tc.drawing).Topology().Loops), tc.want)
	}
}

func TestLoopsOfEventsGoByTheirTimes(t *testing.T) {
	for name, tc := range map[string]struct {
		times [3][2]int64
		want  int
	}{
		"in turn":     {[3][2]int64{{0, 1}, {2, 3}, {4, 5}}, 1},
		"end to end":  {[3][2]int64{{0, 1}, {1, 2}, {2, 3}}, 1},
		"overlapping": {[3][2]int64{{0, 1}, {2, 5}, {4, 5}}, 0},
		"b first":     {[3][2]int64{{2, 3}, {0, 1}, {4, 5}}, 0},
	} {
		events := []at.Event{{Type: at.ChainStart, RunID: "g"}}
		for i, span := range tc.times {
			e := at.Event{Type: at.ChainStart, RunID: fmt.Sprint(i), ParentID: "g", Kind: at.Agent, Name: "aba"[i : i+1], Time: time.Unix(span[0], 0)}
			events = append(events, e, at.Event{Type: at.ChainEnd, RunID: e.RunID, Time: time.Unix(span[1], 0)})
		}
		permutations(events[1:], func(rest []at.Event) {
			equal(t, name, len(emit(events...).Snapshot().Topology().Loops), tc.want)
		})
	}
}

func TestLoopsWhereTimesTie(t *testing.T) {
	for order, want := range map[string]int{"+0 -0 +1 -1 +2 -2": 1, "+0 -0 +1 +2 -1 -2": 0} {
		tr := emit(at.Event{Type: at.ChainStart, RunID: "g"})
		for step := range strings.FieldsSeq(order) {
			typ := map[byte]at.EventType{'+': at.ChainStart, '-': at.ChainEnd}[step[0]]
			tr.Emit(at.Event{Type: typ, RunID: step[1:], ParentID: "g", Kind: at.Agent, Name: string("aba"[step[1]-'0']), Time: time.Unix(1, 0)})
		}
		equal(t, order, len(tr.Snapshot().Topology().Loops), want)
	}
}

func TestLoopsOfEventsNeedAnEnd(t *testing.T) {
	tr := emit(at.Event{Type: at.ChainStart, RunID: "g"})
	for i, name := range []string{"a", "b", "a"} {
		tr.Emit(at.Event{Type: at.ChainStart, RunID: fmt.Sprint(i), ParentID: "g", Kind: at.Agent, Name: name, Time: time.Unix(int64(i+1), 0)})
	}
	equal(t, "loops", len(tr.Snapshot().Topology().Loops), 0)
}

func TestClassification(t *testing.T) {
	tr := sketch.Trace(`
		:step
		  :RUNNABLEx
		    :xoutputparser
		      :ChatPromptTemplate
		        :LangGraph
		          :langgraph
		            :router
		:step
		agent:leaf
		chain:router
		  tool:t`)
	var got []string
	for _, r := range all(tr) {
		got = append(got, string(r.Kind()))
	}
	equal(t, "kinds", strings.Join(got, " "), "agent chain chain chain chain agent chain agent agent chain tool")
	equal(t, "in its own root", all(all(tr)[7].Subtree())[0].Kind(), at.Chain)
}

func TestOneNameOnTwoServers(t *testing.T) {
	tr := at.New()
	tr.RegisterMCP("docs", "search", "read")
	tr.RegisterMCP("tickets", "search")
	tr.RegisterMCP("idle")
	sketch.Play(tr, `
		agent:a
		  tool:search | server docs
		  tool:search | server docs | err no
		  tool:search | server tickets
		agent:a
		  tool:search
		tool:search | server tickets
		  tool:search | server tickets`)
	topology := tr.Snapshot().Topology()
	sameText(t, topology.String(), `
agent:a ×2
  -> mcp:docs ×2, in 1 of 2 runs
  -> mcp:tickets ×1, in 1 of 2 runs
  -> tool:search ×4
mcp:docs ×2, 1 failed
  -> tool:read never called
  -> tool:search ×2
mcp:idle never called
mcp:tickets ×3
  -> tool:search ×3
tool:read never called
tool:search ×6, 1 failed
  back to tool:search ×1`)
	equal(t, "servers", topology.Nodes[5].Servers, []string{"docs", "tickets"})
	roots := tr.Snapshot().Runs(at.Filter{Root: true})
	equal(t, "nodes of a root that called no server", len(roots[1].Subtree().Topology().Nodes), 2)
	equal(t, "nodes of a root that called two", len(roots[0].Subtree().Topology().Nodes), 5)
}

func TestMermaidKeepsNamesText(t *testing.T) {
	sameText(t, sketch.Trace(`
		agent:guard[pii].check
		  agent:f(x) | err no
		    agent:guard[pii].check
		  tool:"say \"hi\""
		  llm:"<b>%%{init}%% #1 _a_b_ [x](y)\nend"`).Topology().Mermaid(), `
flowchart LR
    n0(["agent:f(x) ✗1"])
    n1(["agent:guard[pii].check"])
    n2("llm:#60;b#62;#37;#37;{init}#37;#37; #35;1 #95;a_b#95; [x]#40;y)#92;nend")
    n3{{"tool:say #quot;hi#quot;"}}
    n0 -->|"×1"| n1
    n1 -->|"×1, in 1 of 2 runs"| n0
    n1 -->|"×1, in 1 of 2 runs"| n2
    n1 -->|"×1, in 1 of 2 runs"| n3
    n0 -.->|"×1"| n1
    classDef agent fill:#dbeafe,stroke:#475569,color:#0f172a
    class n0,n1 agent
    classDef tool fill:#dcfce7,stroke:#475569,color:#0f172a
    class n3 tool
    classDef llm fill:#f3e8ff,stroke:#475569,color:#0f172a
    class n2 llm`)
}

func TestSelectors(t *testing.T) {
	tr := sketch.Trace(`
		agent:answer | tag canary | meta env prod
		  llm:llama3:8b
		  tool:fetch_a | err no | tag canary
		  tool:fetch* | meta env test
		  tool:search | server docs
		  tool:search | server web | open
		  retriever:search
		tool:guard[pii] | orphan`)
	for selector, want := range map[string]string{
		"*": "01234567", "search": "456", "tool:search": "45", "*:search": "456", "root:*": "0", "root:guard*": "",
		"llm:llama3:8b": "1", "tool:fetch*": "23", `tool:fetch\*`: "3", `tool:"fetch*"`: "3", "tool:*e*h*a": "2", `"guard[pii]"`: "7",
		"tool:*[failed]": "2", "tool:search[ok]": "4", "*[tag=canary]": "02", "*[tag=canary][env=prod]": "0", `*[env=""]`: "",
		"tool:search[server=docs]": "4", "mcp:web": "5", "mcp:*": "45", " tool : search [ ok ] ": "4",
	} {
		f, err := at.ParseFilter(selector)
		if err != nil {
			t.Fatal(err)
		}
		got := ""
		for _, r := range tr.Runs(f) {
			for i, other := range all(tr) {
				if r == other {
					got += fmt.Sprint(i)
				}
			}
		}
		equal(t, selector, got, want)
	}
	equal(t, "by server kind", len(tr.Runs(at.Filter{Kind: at.MCP, Name: "docs"})), 1)
	equal(t, "by unknown kind", len(tr.Runs(at.Filter{Kind: "tol"})), 0)
}

func TestLatency(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		drawing := "tool:t | open\n"
		for ms := 1000; ms > 0; ms-- {
			drawing += fmt.Sprintf("tool:t | sleep %dms\n", ms)
		}
		runs := all(sketch.Trace(drawing))
		for percentile, ms := range map[float64]time.Duration{-1: 1, 0: 1, 50: 500, 50.01: 501, 95: 950, 99.9: 999, 100: 1000, 200: 1000, math.NaN(): 1} {
			equal(t, fmt.Sprint("p", percentile), runs.Latency(percentile), ms*time.Millisecond)
		}
		equal(t, "of none done", runs[:1].Latency(50), 0)
	})
}

func TestOnlyToolsHaveServers(t *testing.T) {
	equal(t, "nodes", len(sketch.Trace("llm:m | server docs").Topology().Nodes), 1)
}

func TestRegisteredToolsAddUp(t *testing.T) {
	tr := at.New()
	tr.RegisterMCP("docs", "search", "fetch")
	tr.RegisterMCP("docs", "search", "browse", "fetch")
	var file strings.Builder
	if err := tr.Snapshot().WriteJSON(&file); err != nil || !strings.Contains(file.String(), `["browse","fetch","search"]`) {
		t.Errorf("got %v and %s, want each tool once, in order", err, &file)
	}
}

func TestEmptyTopology(t *testing.T) {
	equal(t, "topology", at.New().Snapshot().Topology(), at.Topology{})
}
