package assert_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/agenttrace/agenttrace"
	"github.com/agenttrace/agenttrace/assert"
	"github.com/agenttrace/agenttrace/internal/sketch"
	"github.com/agenttrace/agenttrace/internal/testenv"
	"github.com/agenttrace/agenttrace/internal/text"
)

type check func(testing.TB, assert.Source) bool

func with1[A any](f func(testing.TB, assert.Source, A) bool) func(A) check {
	return func(a A) check { return func(t testing.TB, src assert.Source) bool { return f(t, src, a) } }
}

func with2[A, B any](f func(testing.TB, assert.Source, A, B) bool) func(A, B) check {
	return func(a A, b B) check { return func(t testing.TB, src assert.Source) bool { return f(t, src, a, b) } }
}

var (
	edge, always, never = with1(assert.Edge), with1(assert.Always), with1(assert.Never)
	count, atMost       = with2(assert.Count), with2(assert.AtMost)
	rate, before        = with2(assert.Rate), with2(assert.Before)
	budget, each        = with1(assert.Budget), with2(assert.Each)
)

func noErrors(selectors ...string) check {
	return func(t testing.TB, src assert.Source) bool { return assert.NoErrors(t, src, selectors...) }
}

func input(want any) check {
	return func(t testing.TB, src assert.Source) bool { return assert.Input(t, src, "tool:t", want) }
}

func trajectory(mode assert.Mode, args assert.ArgMode, want ...assert.Call) check {
	return func(t testing.TB, src assert.Source) bool { return assert.Trajectory(t, src, want, mode, args) }
}

const holds, fails = true, false

type scenario struct {
	why     string
	drawing string
	check   check
	holds   bool
}

// try checks each verdict, and holds the failure messages, word for word, to
// testdata/messages/<test>.txt. AGENTTRACE_UPDATE=1 rewrites that file.
func try(t *testing.T, scenarios []scenario) {
	var messages strings.Builder
	for _, sc := range scenarios {
		synctest.Test(t, func(t *testing.T) {
			var opts []agenttrace.Option
			if strings.Contains(sc.why, "dropped") {
				opts = append(opts, agenttrace.MaxRuns(2))
			}
			ft := testenv.Fake(t)
			if got := sc.check(ft, sketch.Trace(sc.drawing, opts...)); got != sc.holds || got != (ft.Failures() == "") {
				t.Errorf("%s: returned %v, want %v; reported %q", sc.why, got, sc.holds, ft.Failures())
			}
			if ft.Failures() != "" {
				fmt.Fprintf(&messages, "-- %s\n%s\n\n", sc.why, ft.Failures())
			}
		})
	}
	path := filepath.Join("testdata", "messages", t.Name()+".txt")
	if os.Getenv("AGENTTRACE_UPDATE") == "1" {
		if err := os.WriteFile(path, []byte(messages.String()), 0o666); err != nil {
			t.Fatal(err)
		}
	}
	want, err := os.ReadFile(path)
	if diff := text.Diff(strings.Split(string(want), "\n"), strings.Split(messages.String(), "\n")); err != nil || diff != nil {
		t.Errorf("the messages differ from %s (%v):\n%s", path, err, strings.Join(diff, "\n"))
	}
}

const (
	answers = `
		agent:answer | in "tides"
		  tool:cite
		agent:answer | in "why is the sky blue?"
		  retriever:corpus | out []
		  llm:gpt-4o | usage 812 40
		  tool:cite | err no sources to cite
		agent:answer | in "auroras"
		  chain:format
		    prompt:p
		      parser:p
		        tool:cite`
	nested   = "chain:graph | in 7\n  agent:a\n    agent:b\n      tool:t"
	served   = "agent:a\n  tool:search | server docs\n    llm:m\n  tool:open | server tickets"
	withOpen = "agent:a\n  tool:t\n  tool:slow | open"
	twoRoots = "agent:a\n  tool:t\nagent:a\n  tool:t"
)

func TestEdges(t *testing.T) {
	try(t, []scenario{
		{"one call is enough", answers, edge("agent:answer -> tool:cite"), holds},
		{"a failed call is none", answers, always("agent:answer → tool:cite"), fails},
		{"nor is an open one", withOpen, edge("agent:a -> tool:slow"), fails},
		{"two of three", answers, rate("agent:answer -> tool:cite", 2.0/3), holds},
		{"below the rate", answers, rate("agent:answer -> tool:cite", 0.7), fails},
		{"a rate of 1", twoRoots, rate("agent:a -> tool:t", 1), holds},
		{"a rate of 0", answers, rate("agent:answer -> tool:cite", 0), fails},
		{"a percentage", answers, rate("agent:answer -> tool:cite", 90), fails},
		{"no number", answers, rate("agent:answer -> tool:cite", math.NaN()), fails},
		{"through an agent", nested, always("agent:a -> tool:t"), fails},
		{"at any depth", nested, always("agent:a ->> tool:t"), holds},
		{"from a chain on the way", answers, always("chain:format -> tool:cite"), holds},
		{"a run does not call itself", "agent:a", edge("agent:a -> agent:a"), fails},
		{"the tool has the test's context", "agent:a\ntool:t", always("agent:a -> tool:t"), fails},
		{"an agent may be a root", "agent:a\nagent:b", always("agent:a -> agent:b"), fails},
		{"backwards", twoRoots, edge("tool:t ->> agent:a"), fails},
		{"misspelt caller", answers, always("agent:anwser -> tool:cite"), fails},
		{"misspelt target", twoRoots, always("agent:a -> tool:tt"), fails},
		{"nothing like it", answers, always("agent:zebra -> tool:cite"), fails},
		{"many kinds", answers, always("zebra* -> tool:cite"), fails},
		{"nearest first", "tool:saerhc\ntool:searchx", count("tool:search", 1), fails},
		{"six names", "tool:a\ntool:b\ntool:c\ntool:d\ntool:e\ntool:f", count("zebra*", 1), fails},
		{"a registered name", "tool:t", func(t testing.TB, _ assert.Source) bool {
			tr := agenttrace.New()
			tr.RegisterMCP("docs", "search")
			sketch.Play(tr, "tool:t")
			return assert.Count(t, tr, "tool:searches", 1)
		}, fails},
		{"qualifier unmet", answers, always("agent:answer[tag=x] -> tool:cite"), fails},
		{"malformed", answers, always("agent:answer tool:cite"), fails},
		{"agent to server", served, always("agent:a -> mcp:docs"), holds},
		{"server to tool", served, edge("mcp:docs -> tool:search"), holds},
		{"the other server", served, edge("mcp:tickets -> tool:search"), fails},
		{"a server calls only its tools", served, edge("mcp:docs -> llm:m"), fails},
		{"below a server", served, edge("mcp:docs ->> llm:m"), holds},
	})
}

func TestNever(t *testing.T) {
	try(t, []scenario{
		{"never ran", "agent:a", never("tool:search"), holds},
		{"no run of a kind", "agent:a", never("retriever:*"), holds},
		{"ran and failed", "agent:a | in 1\n  tool:refund | err no", never("tool:refund"), fails},
		{"only ran well", twoRoots, never("tool:t[failed]"), holds},
		{"misspelt kind", twoRoots, never("tol:refund"), fails},
		{"another kind", "agent:refund", never("tool:refund"), fails},
		{"a swap away", "tool:refund", never("tool:refnud"), fails},
		{"another case", "tool:REFUND", never("refund"), fails},
		{"quoted on purpose", "tool:refund", never(`tool:"refunds"`), holds},
		{"two edits away", "tool:refund", never("tool:refunded"), holds},
		{"misspelt server", served, never("mcp:dosc"), fails},
		{"misspelt server qualifier", served, never("tool:search[server=ticket]"), fails},
		{"the other server", served, never("tool:search[server=tickets]"), holds},
		{"a server's name alone", served, never("docs"), fails},
		{"a slip beside a server", served, never("tool:serch[server=docs]"), fails},
		{"a name alone that ran well", twoRoots, never("t[failed]"), holds},
		{"a pattern beside a short name", twoRoots, never("x*"), holds},
		{"open runs", withOpen, never("tool:refund"), fails},
		{"dropped runs", twoRoots, never("tool:refund"), fails},

		{"another agent called it", nested, never("agent:a -> tool:t"), holds},
		{"called deeper", nested, never("agent:a ->> tool:t"), fails},
		{"called and failed", answers, never("agent:answer -> tool:cite[failed]"), fails},
		{"the caller never ran", nested, never("agent:zebra -> tool:t"), fails},
		{"misspelt target", answers, never("agent:answer -> tool:cit"), fails},
		{"an edge with open runs", withOpen, never("agent:a -> tool:refund"), fails},
		{"the target is an orphan", "agent:a\ntool:refund | orphan", never("agent:a -> tool:refund"), fails},
		{"the target is a root", "agent:a\ntool:refund", never("agent:a -> tool:refund"), fails},
		{"an agent may be a root", "agent:a\nagent:b", never("agent:a -> agent:b"), holds},
		{"under an orphaned chain", "agent:a\nchain:c | orphan\n  tool:refund", never("agent:a -> tool:refund"), fails},
		{"under an orphaned agent", "agent:a\nagent:b | orphan\n  tool:refund", never("agent:a -> tool:refund"), holds},
		{"not through that server", served + "\ntool:search | server docs", never("mcp:tickets -> tool:search"), holds},
		{"below a server, with no parent", served + "\nllm:n | orphan", never("mcp:docs ->> llm:n"), fails},
		{"another call is a root", nested + "\ntool:other\nchain:c | orphan", never("agent:a -> tool:t"), holds},
		{"under a tool that is a root", "agent:a\ntool:bill\n  tool:refund", never("agent:a ->> tool:refund"), fails},
		{"under a tool that runs the agent", "tool:serve\n  agent:a\n  tool:refund", never("agent:a ->> tool:refund"), holds},
		{"the target is a root that runs the agent", "tool:refund\n  agent:a", never("agent:a -> tool:refund"), fails},
		{"under an orphan that runs the agent", "chain:c | orphan\n  agent:a\n  tool:refund", never("agent:a -> tool:refund"), fails},

		{"another arrow", twoRoots, never("a => t"), fails},
		{"alternatives", twoRoots, never("tool:t|u*"), fails},
		{"alternatives in an edge", twoRoots, never("agent:a -> tool:t,u"), fails},
		{"quoted punctuation", twoRoots, never(`chain:"Parallel<a,b>"`), holds},
		{"no colon", "tool:refund", never("tool.refund"), fails},
		{"single quotes", "tool:refund", never("tool:'refund'"), fails},
		{"either on purpose", "tool:refund", never(`"tool.refund"`), holds},
		{"single quotes on purpose", "tool:refund", never(`tool:"'refund'"`), holds},
		{"a name like a node", "tool:refund", never("agent:tool.refund"), holds},
		{"a bar first", "tool:refund", never("|x"), fails},
		{"a property as metadata", answers, never("tool:*[status=failed]"), fails},
		{"metadata like a property", "tool:t | meta status new", never("tool:*[status=failed]"), holds},
		{"metadata that no run has", twoRoots, never("tool:*[dangerous=true]"), holds},
	})
}

func TestCounts(t *testing.T) {
	try(t, []scenario{
		{"failed runs count", answers, count("tool:cite", 3), holds},
		{"too many", answers, count("tool:cite", 2), fails},
		{"too few", twoRoots, count("tool:t", 3), fails},
		{"none", twoRoots, count("tool:tt", 1), fails},
		{"zero", twoRoots, count("tool:refund", 0), holds},
		{"zero by a slip", twoRoots, count("llm:t", 0), fails},
		{"negative", twoRoots, atMost("tool:t", -1), fails},
		{"an edge", twoRoots, count("agent:a -> tool:t", 2), fails},
		{"open runs", withOpen, count("tool:t", 1), fails},
		{"at the limit", twoRoots, atMost("tool:t", 2), holds},
		{"below the limit", twoRoots, atMost("tool:refund", 2), holds},
		{"over the limit", twoRoots, atMost("tool:t", 1), fails},
		{"below by a slip", twoRoots, atMost("agent:t", 1), fails},
		{"no errors", twoRoots, noErrors(), holds},
		{"an error passed up", "agent:a | err no such file\n  tool:read | server fs | err no such file", noErrors(), fails},
		{"errors elsewhere", answers, noErrors("llm:*", "agent:*"), holds},
		{"errors in the second", answers, noErrors("llm:*", "tool:*"), fails},
		{"no such run", answers, noErrors("llm:*", "tool:refund"), fails},
		{"an open run may yet fail", withOpen, noErrors(), fails},
		{"a dropped run may have failed", twoRoots, noErrors(), fails},
		{"every run was dropped", withOpen[:17] + "  tool:u", noErrors(), fails},
		{"a malformed selector", twoRoots, noErrors("tool:"), fails},
	})
}

func TestBefore(t *testing.T) {
	order := before("tool:check", "tool:refund")
	try(t, []scenario{
		{"in order", "agent:a\n  tool:check\n  tool:x\n  tool:refund\n  tool:refund", order, holds},
		{"in different agents", "chain:g\n  agent:a\n    tool:check\n  agent:b\n    tool:refund", order, holds},
		{"the other way", "agent:a | in \"A17\"\n  tool:refund\n  tool:check\n  tool:refund", order, fails},
		{"the first failed", "agent:a\n  tool:check | err no\n  tool:refund", order, fails},
		{"the second failed", "agent:a\n  tool:refund | err no\n  tool:check", order, fails},
		{"the first had not ended", "agent:a\n  tool:check | late\n  tool:refund", order, fails},
		{"within the first", "tool:check\n  tool:refund", order, fails},
		{"in another root", "agent:a\n  tool:check\nagent:a\n  tool:refund", order, fails},
		{"with no agent around", "tool:check\ntool:refund", order, fails},
		{"side by side", "agent:a\n  agent:b | group 1\n    tool:check\n  tool:refund | group 1", order, fails},
		{"in one branch", "chain:g\n  agent:a | group 1\n    tool:check\n    tool:refund\n  agent:a | group 1\n    tool:check\n    tool:refund", order, holds},
		{"after the group", "agent:a\n  tool:check | group 1\n  tool:refund", order, holds},
		{"in a later group", "agent:a\n  tool:check | group 1\n  tool:check | group 2\n  tool:refund | group 1", order, holds},
		{"one between two in the group", "agent:a\n  tool:check | group 1\n  tool:check\n  tool:refund | group 1\n  tool:check", order, holds},
		{"two in the group", "agent:a\n  tool:check | group 1\n  tool:check | group 1\n  tool:refund | group 1", order, fails},
		{"the second to start ended first", "agent:a\n  tool:check | late\n  tool:check | late\n  tool:check\n  tool:refund", order, holds},
		{"the other way in one branch", "chain:g\n  agent:a | group 1\n    tool:refund\n    tool:check", order, fails},
		{"the other way, in a group of its own", "agent:a\n  tool:refund | group 1\n  tool:check", order, fails},
		{"no second", "agent:a\n  tool:check", order, fails},
		{"no first", "agent:a\n  tool:chekc\n  tool:refund", order, fails},
		{"not before itself", "agent:a\n  tool:t", before("tool:*", "tool:t"), fails},
		{"apart in the tree", "chain:g\n  agent:a\n    tool:refund\n  agent:b\n" + strings.Repeat("    tool:check\n", 4), order, fails},
		{"malformed", "tool:refund", before("tool:", "tool:refund"), fails},
	})
}

func TestBeforeAsksTheClockOfEvents(t *testing.T) {
	tr := agenttrace.New()
	for i, e := range []agenttrace.Event{
		{Type: agenttrace.ChainStart, RunID: "a"},
		{Type: agenttrace.ToolStart, RunID: "check"}, {Type: agenttrace.ToolEnd, RunID: "check"},
		{Type: agenttrace.ToolStart, RunID: "refund"}, {Type: agenttrace.ToolEnd, RunID: "refund"},
	} {
		if e.Name, e.Time = e.RunID, time.Unix([]int64{0, 1, 5, 2, 6}[i], 0); i > 0 {
			e.ParentID = "a"
		}
		tr.Emit(e)
	}
	if assert.Before(testenv.Fake(t), tr.Snapshot(), "check", "refund") {
		t.Error("runs that overlapped passed because their events were reported in turn")
	}
}

func TestCosted(t *testing.T) {
	try(t, []scenario{
		{"priced", answers, assert.Costed, holds},
		{"a cost that was set", "llm:m-new | usage 1 1 | cost 0", assert.Costed, holds},
		{"one cause of each kind", "agent:a\n  llm:m-new | usage 1000 200\n  llm:m-new | usage 1 1\n  llm:gpt-4o\n  llm: | usage 1 1 | cost 1\n  llm:gpt-4o | usage 1 1", assert.Costed, fails},
		{"a cost but no usage", "llm:gpt-4o | cost 1", assert.Costed, fails},
		{"usage never filled in", "llm:gpt-4o | usage 0 0", assert.Costed, fails},
		{"cache on top of input", "llm:gpt-4o | usage 20 5 3000", assert.Costed, fails},
		{"open", "llm:gpt-4o | open", assert.Costed, fails},
		{"hidden in a tool", "agent:a\n  llm:gpt-4o | usage 1 1\n  tool:summarise | usage 900 50", assert.Costed, fails},
		{"a parent's sum", "agent:a | usage 1 1\n  llm:gpt-4o | usage 1 1", assert.Costed, holds},
		{"a bare wrapper", "llm:draft\n  llm:gpt-4o | usage 1 1", assert.Costed, holds},
		{"a wrapper that knows", "llm:gpt-4o | usage 1 1\n  llm:gpt-4o", assert.Costed, holds},
		{"a wrapper beyond a tool", "llm:gpt-4o | usage 1 1\n  tool:t\n    llm:gpt-4o | cost 1", assert.Costed, fails},
		{"a wrapper beyond a retriever", "llm:gpt-4o | usage 1 1\n  retriever:r\n    llm:gpt-4o | cost 1", assert.Costed, fails},
		{"a wrapper of two, in an agent", "agent:a\n  llm:gpt-4o | usage 1 1\n    llm:gpt-4o\n    llm:gpt-4o", assert.Costed, holds},
		{"a wrapper with only a cost", "llm:m | cost 1\n  llm:m", assert.Costed, fails},
		{"a wrapper of a failure", "llm:gpt-4o | usage 1 1\n  llm:gpt-4o | err cut", assert.Costed, holds},
		{"a reply around a refusal", "llm:gpt-4o | out 1\n  llm:gpt-4o | err 429\nllm:gpt-4o | usage 1 1", assert.Costed, fails},
		{"a failure that was charged for", "llm:m | err cut | cost 1\nllm:gpt-4o | usage 1 1", assert.Costed, fails},
		{"all input cached", "llm:m-new | usage 20 5 20", assert.Costed, fails},
		{"many causes", "llm:a\nllm:b\nllm:c\nllm:d", assert.Costed, fails},
		{"what the wire did not show", "llm:a | meta unread why\nllm:b | meta unread why | chunk\nllm:c | meta unread why | chunk | err cut", assert.Costed, fails},
		{"a refusal and a retry", "llm:gpt-4o | err 429\nllm:gpt-4o | usage 1 1", assert.Costed, holds},
		{"only refusals", "llm:gpt-4o | err 429", assert.Costed, fails},
		{"cut mid-stream", "llm:gpt-4o | err cut | chunk\nllm:gpt-4o | usage 1 1", assert.Costed, fails},
		{"no llm run", "agent:a", assert.Costed, fails},
	})
}

func TestBudget(t *testing.T) {
	type limits = assert.Limits
	const spender = "agent:a | in \"go\" | sleep 2s\n  llm:m | usage 90 10 | cost 0.1\n  llm:m | usage 90 10 | cost 0.1\n  tool:t | cost 0.1\n  tool:t\n"
	try(t, []scenario{
		{"at every limit, in each root", spender + spender, budget(limits{Cost: 0.3, Tokens: 200, LLMCalls: 2, ToolCalls: 2, Duration: 2 * time.Second}), holds},
		{"over every limit", "agent:a\n" + spender, budget(limits{Cost: 0.29, Tokens: 199, LLMCalls: 1, ToolCalls: 1, Duration: time.Second}), fails},
		{"a loop", "agent:a\n" + strings.Repeat("  llm:m\n  tool:retry\n", 40), budget(limits{ToolCalls: 10}), fails},
		{"no limits", spender, budget(limits{}), fails},
		{"a negative limit", spender, budget(limits{Tokens: -1}), fails},
		{"no price", "llm:m-new | usage 1000 200", budget(limits{Cost: 1}), fails},
		{"no price for an embedding", "embedding:e | usage 1 0", budget(limits{Cost: 1}), fails},
		{"no price, but no cost limit", "llm:m-new | usage 1000 200", budget(limits{Tokens: 1200}), holds},
		{"no usage", "llm:m | cost 0.1", budget(limits{Tokens: 1}), fails},
		{"usage never filled in", "llm:gpt-4o | usage 0 0", budget(limits{Tokens: 1}), fails},
		{"a refusal spends nothing", "llm:m | err 429", budget(limits{Cost: 1, Tokens: 1}), holds},
		{"a hidden call", "chain:m | usage 1 1", budget(limits{LLMCalls: 1}), fails},
		{"a hidden call is no tool", "chain:m | usage 1 1", budget(limits{ToolCalls: 1}), holds},
		{"a wrapper is no second call", "llm:m | usage 5 5\n  llm:m | usage 5 5", budget(limits{LLMCalls: 1, Tokens: 10}), holds},
		{"strays together", "agent:a\ntool:t | orphan\ntool:t | orphan", budget(limits{ToolCalls: 1}), fails},
		{"calls with no agent around", "llm:m\ntool:t\nllm:m\nagent:a\n  llm:m", budget(limits{LLMCalls: 1}), fails},
		{"within limits together", "llm:m\ntool:t\nllm:m\nagent:a\n  llm:m", budget(limits{LLMCalls: 2}), holds},
		{"their time together", "llm:m | sleep 1s\ntool:t | sleep 1s\nllm:m | sleep 1s", budget(limits{Duration: 2 * time.Second}), fails},
		{"from the first of them", "tool:t | orphan\nagent:a | sleep 1s\nagent:a | sleep 1s\nllm:m", budget(limits{Duration: time.Second}), fails},
		{"an embedding's tokens do not count", "embedding:e", budget(limits{Tokens: 1}), holds},
		{"a tool under test is a root", "tool:t\n  llm:m\ntool:t\n  llm:m", budget(limits{LLMCalls: 1}), holds},
		{"the busiest nodes", "agent:a\n" + strings.Repeat("  tool:a\n  tool:b\n  tool:c\n", 2) + strings.Repeat("  tool:d\n", 4), budget(limits{ToolCalls: 9}), fails},
		{"a cost that is no number", spender, budget(limits{Cost: math.NaN()}), fails},
		{"a negative time", spender, budget(limits{Duration: -1}), fails},
		{"a cost but no usage", "llm:m | cost 0.1", budget(limits{Cost: 1}), holds},
		{"no tokens, at a stated cost", "llm:m | usage 0 0 | cost 0", budget(limits{Tokens: 1}), holds},
		{"open runs", withOpen, budget(limits{ToolCalls: 5}), fails},
	})
}

func TestPayloads(t *testing.T) {
	type query struct {
		Q     string
		Pages []int
		Extra any
	}
	type private struct{ n int }
	in := func(payload string) string { return "tool:t | in " + payload }
	key := "sk-" + strings.Repeat("a1B2", 10)
	hasQuery := func(r agenttrace.Run) error {
		if !strings.Contains(string(r.Input()), "query") {
			return errors.New("no query\nin its input")
		}
		return nil
	}
	try(t, []scenario{
		{"equal", in(`{"Q":"a","Pages":[1],"Extra":2}`), input(&query{"a", []int{1}, 2}), holds},
		{"two differences", in(`{"Q":"b","Pages":[1,2]}`), input(query{Q: "a", Pages: []int{1}}), fails},
		{"every match", in(`"a"`) + "\n" + in(`"b"`), input("a"), fails},
		{"a field the type lacks", in(`{"Q":"a","Admin":true}`), input(query{Q: "a"}), fails},
		{"numbers in a map", in(`{"n":3,"f":0.5,"l":[1,{"m":2}],"s":[3]}`), input(map[string]any{"n": 3, "f": 0.5, "l": []any{1, map[string]any{"m": 2}}, "s": []int{3}}), holds},
		{"a large integer", in(`{"id":9007199254740993}`), input(map[string]any{"id": int64(9007199254740993)}), holds},
		{"its neighbour", in(`{"id":9007199254740993}`), input(map[string]any{"id": int64(9007199254740992)}), fails},
		{"a number is no string", in(`{"n":3}`), input(map[string]any{"n": "3"}), fails},
		{"nulls on either side", in(`{"a":null,"b":1}`), input(map[string]any{"a": 1, "b": nil}), fails},
		{"a member too many", in(`{"a":1,"b":2}`), input(map[string]any{"a": 1}), fails},
		{"no pointer", in("null"), input(&query{}), fails},
		{"a pointer too many", in("{}"), input((*query)(nil)), fails},
		{"a value with no JSON", in(`{"n":1}`), input(map[string]float64{"n": math.Inf(1)}), fails},
		{"a secret by its JSON name", in(`{"password":"hunter2zz"}`), input(struct {
			Pass string `json:"password,omitempty"`
		}{}), fails},
		{"raw JSON in a field", in(`{"name":"s","args":{"q":"x"}}`), input(agenttrace.ToolCall{Name: "s", Args: json.RawMessage(`{"q": "x"}`)}), holds},
		{"no raw JSON, with options", `tool:t | out {"name":"s"}`, func(t testing.TB, src assert.Source) bool {
			return assert.Output(t, src, "tool:t", agenttrace.ToolCall{Name: "s"}, cmpopts.EquateEmpty())
		}, holds},
		{"raw JSON on one side, with options", `tool:t | out {"name":"s","args":1}`, func(t testing.TB, src assert.Source) bool {
			return assert.Output(t, src, "tool:t", agenttrace.ToolCall{Name: "s"}, cmpopts.EquateEmpty())
		}, fails},
		{"other raw JSON", in(`{"name":"s","args":{"q":"y"}}`), input(agenttrace.ToolCall{Name: "s", Args: json.RawMessage(`{"q": "x"}`)}), fails},
		{"a secret by its Go name", in(`{"Password":"hunter2zz"}`), input(struct{ Password string }{}), fails},
		{"a private field", in("{}"), func(t testing.TB, src assert.Source) bool {
			return assert.Input(t, src, "tool:t", private{1}, cmp.AllowUnexported(private{}))
		}, fails},
		{"an array", in(`{"at":[1,2]}`), input(struct{ At [2]int }{[2]int{1, 2}}), holds},
		{"a list too long for its array", in(`{"at":[1,2,3]}`), input(struct{ At [2]int }{[2]int{1, 2}}), fails},
		{"a list too short for its array", in(`{"at":[[1]]}`), input(map[string][][2]int{"at": {{1, 0}}}), fails},
		{"null is not zero", in("null"), input(0), fails},
		{"null is nil", in("null"), input(nil), holds},
		{"nil is not anything", in("1"), input(nil), fails},
		{"none recorded", "tool:t", input(""), fails},
		{"raw JSON", in(`{"a":1.0,"b":2}`), input(json.RawMessage(`{"b": 2, "a": 1}`)), holds},
		{"a secret", in(`{"Q":"` + key + `","Extra":{"password":"hunter2hunter2"}}`), input(query{Extra: map[string]any{"password": "x"}}), fails},
		{"with options", "tool:t | out [2,1]", func(t testing.TB, src assert.Source) bool {
			return assert.Output(t, src, "tool:t", []int{1, 2}, cmpopts.SortSlices(func(a, b int) bool { return a < b }))
		}, holds},
		{"another output", "tool:t | in 1 | out 2", func(t testing.TB, src assert.Source) bool { return assert.Output(t, src, "tool:t", 1) }, fails},
		{"each holds", in(`{"query":1}`), each("tool:t", hasQuery), holds},
		{"each fails", in(`{"query":1}`) + "\n" + in("{}"), each("tool:t", hasQuery), fails},
		{"nothing to check", "agent:a", each("tool:search", hasQuery), fails},
		{"no function", "tool:t", each("tool:t", nil), fails},
	})
	ft := testenv.Fake(t)
	if input(private{1})(ft, sketch.Trace(in("{}"))) || !strings.Contains(ft.Failures(), "the comparison panicked: cannot handle unexported field") {
		t.Errorf("a go-cmp panic gave %q", ft.Failures())
	}
}

func TestTrajectory(t *testing.T) {
	search, cite := assert.Call{Name: "search"}, assert.Call{Name: "cite"}
	anyPage, page1 := assert.Call{Name: "fetch"}, assert.Call{Name: "fetch", Args: map[string]int{"page": 1}}
	pages := func(a, b int) string {
		return fmt.Sprintf("agent:a\n  tool:fetch | in {\"page\":%d}\n  tool:fetch | in {\"page\":%d}", a, b)
	}
	const good, early = "agent:a\n  chain:c\n    tool:search | err no\n  tool:cite\n", "agent:a | in \"tides\"\n  tool:cite\n  tool:search\n"
	const racing = "agent:a\n  tool:search | group g\n  tool:cite | group g"
	const branches = "agent:a\n  tool:search | group g\n  agent:b | group g\n    tool:search\n    tool:cite"
	const exact = assert.ExactArgs
	try(t, []scenario{
		{"start order at any depth", good, trajectory(assert.Strict, exact, search, cite), holds},
		{"citing before searching", good + early, trajectory(assert.Strict, exact, search, cite), fails},
		{"one call more", good, trajectory(assert.Strict, exact, search), fails},
		{"one call fewer", good, trajectory(assert.Strict, exact, search, cite, cite), fails},
		{"any order", good + early, trajectory(assert.Unordered, exact, search, cite), holds},
		{"a subsequence", "agent:a\n  tool:cite\n  tool:search\n  tool:x\n  tool:cite", trajectory(assert.InOrder, exact, search, cite), holds},
		{"no subsequence", early, trajectory(assert.InOrder, exact, search, cite), fails},
		{"a race that went well", racing, trajectory(assert.Strict, exact, search, cite), fails},
		{"nor in order", racing, trajectory(assert.InOrder, exact, search, cite), fails},
		{"a race has no wrong order", racing, trajectory(assert.Unordered, exact, cite, search), holds},
		{"a race of equal calls", "agent:a\n  tool:search | group g\n  tool:search | group g\n  tool:cite", trajectory(assert.Strict, exact, search, search, cite), holds},
		{"one branch of a group", "agent:a\n  agent:b | group g\n    tool:search\n    tool:cite\n  llm:m | group g", trajectory(assert.Strict, exact, search, cite), holds},
		{"branches that may interleave", branches, trajectory(assert.Strict, exact, search, search, cite), fails},
		{"and the other way", "agent:a\n  agent:b | group g\n    tool:search\n    tool:cite\n  tool:cite | group g", trajectory(assert.Strict, exact, search, cite, cite), fails},
		{"in order within one branch", branches, trajectory(assert.InOrder, exact, search, cite), holds},
		{"but not across them", branches, trajectory(assert.InOrder, exact, search, search, cite), fails},
		{"nor by way of another call", "agent:a\n  tool:x\n  tool:search | group g\n  tool:cite | group g", trajectory(assert.InOrder, exact, search, cite), fails},
		{"nor by a later one", racing + "\n  tool:search", trajectory(assert.InOrder, exact, search, cite), fails},
		{"a race behind equal calls", "agent:a\n  agent:b | group g\n    tool:search\n    tool:cite\n    tool:cite\n  tool:cite | group g", trajectory(assert.Strict, exact, search, cite, cite, cite), fails},
		{"best fit 1", pages(1, 2), trajectory(assert.Unordered, exact, anyPage, page1), holds},
		{"best fit 2", pages(2, 1), trajectory(assert.Unordered, exact, anyPage, page1), holds},
		{"best fit 3", pages(1, 2), trajectory(assert.Unordered, assert.SubsetArgs, page1, anyPage), holds},
		{"best fit 4", pages(2, 1), trajectory(assert.Unordered, assert.SupersetArgs, page1, anyPage), holds},
		{"no fit", pages(2, 3), trajectory(assert.Unordered, exact, anyPage, page1), fails},
		{"arguments as a string", `tool:fetch | in "{\"page\": 1.0}"`, trajectory(assert.Strict, exact, page1), holds},
		{"no input is no subset", "tool:fetch", trajectory(assert.Strict, assert.SubsetArgs, page1), fails},
		{"no input is no arguments", "tool:fetch", trajectory(assert.Strict, assert.SubsetArgs, assert.Call{Name: "fetch", Args: struct{}{}}), holds},
		{"no calls wanted", "agent:a", trajectory(assert.Strict, exact), holds},
		{"no calls made", "agent:a", trajectory(assert.Strict, exact, cite), fails},
		{"open runs", withOpen, trajectory(assert.Superset, exact), fails},
		{"a stray tool", "agent:a\ntool:t | orphan", trajectory(assert.Subset, exact), fails},
		{"no root", "agent:a | orphan", trajectory(assert.Subset, exact), fails},
		{"unknown mode", good, trajectory(9, exact), fails},
		{"a negative mode", good, trajectory(-1, exact), fails},
		{"unknown argument mode", good, trajectory(assert.Strict, 9), fails},
		{"a negative argument mode", good, trajectory(assert.Strict, -1), fails},
		{"many missing, and one extra", "agent:a\n  tool:x", trajectory(assert.Unordered, exact, slices.Repeat([]assert.Call{cite}, 20)...), fails},
		{"bad arguments", good, trajectory(assert.Strict, exact, assert.Call{Name: "f", Args: func() {}}), fails},
		{"arguments that JSON would lose", "tool:f | in {}", trajectory(assert.Strict, exact, assert.Call{Name: "f", Args: struct{ id string }{"B"}}), fails},
	})
}

func TestAnswered(t *testing.T) {
	const asks = `llm:m | out {"role":"assistant","tool_calls":[{"name":"search","args":{"q":"tides","page":0}}]}`
	const asksOne = `llm:m | out {"role":"assistant","tool_calls":[{"name":"search","args":{"q":"tides"}}]}`
	const runs = `tool:search | in {"q":"tides","lang":""}`
	under := func(lines ...string) string { return "agent:a\n  " + strings.Join(lines, "\n  ") + "\n" }
	try(t, []scenario{
		{"ran", under(asks, runs), assert.Answered, holds},
		{"ran and failed", under(asks, runs+" | err no"), assert.Answered, holds},
		{"with its one parameter", under(asksOne, `tool:search | in "tides"`), assert.Answered, holds},
		{"with no agent around", asks + "\n" + runs, assert.Answered, holds},
		{"seen twice", under(asks, "  "+asks, runs), assert.Answered, holds},
		{"never ran", under(asks, "tool:cite"), assert.Answered, fails},
		{"other arguments", under(asks, `tool:search | in {"q":"waves"}`), assert.Answered, fails},
		{"no input", under(asks, "tool:search"), assert.Answered, fails},
		{"ran too early", under(runs, asks), assert.Answered, fails},
		{"one run for two calls", under(asksOne, asksOne, `tool:search | in "tides"`), assert.Answered, fails},
		{"in another root", under(asks) + under(runs), assert.Answered, fails},
		{"nothing asked", answers, assert.Answered, fails},
		{"each way of recording answers one", under(asksOne, asksOne, runs, `tool:search | in "tides"`), assert.Answered, holds},
		{"an empty parameter", under(`llm:m | out {"role":"assistant","tool_calls":[{"name":"search","args":{"by":{"q":1}}}]}`, "tool:search"), assert.Answered, fails},
		{"two turns in a graph", under("chain:model", "  "+asks, "  "+strings.Replace(asks, "search", "cite", 1), "chain:tools", `  tool:search | in "waves"`), assert.Answered, fails},
		{"a model within a tool", under(asks, "  "+runs, "    "+asksOne), assert.Answered, fails},
		{"in each branch", under("agent:b | group 1", "  "+asks, "  "+runs+" | group 1", "agent:c | group 1", "  "+asks, "  "+runs), assert.Answered, holds},
		{"in another branch", under("agent:b | group 1", "  "+asks, "agent:c | group 1", "  "+runs), assert.Answered, fails},
		{"twice in another branch", under("agent:b | group 1", "  "+asks, "agent:c | group 1", "  "+asks, "  "+runs, "  "+runs), assert.Answered, fails},
		{"after the group", under("agent:b | group 1", "  "+asks, "agent:c | group 1", "  "+asks, "  "+runs, runs), assert.Answered, holds},
		{"one run after the group for two calls", under("agent:b | group 1", "  "+asks, "agent:c | group 1", "  "+asks, runs), assert.Answered, fails},
		{"in a branch, asked before the group", under(asks, "agent:c | group 1", "  "+runs), assert.Answered, holds},
		{"beside the model", under(asks+" | group 1", runs+" | group 1"), assert.Answered, holds},
		{"in another branch, below steps", under("agent:b | group 1", "  chain:think", "    "+asks, "agent:c | group 1", "  chain:act", "    "+runs), assert.Answered, fails},
		{"a second call with other arguments", under(asks, strings.Replace(asks, "tides", "moon", 1), runs, `tool:search | in "waves"`, `tool:search | in "sun"`), assert.Answered, fails},
		{"other arguments in its own branch", under("agent:b | group 1", "  "+asks, `  tool:search | in "waves"`, `  tool:search | in "sun"`), assert.Answered, fails},
		{"in a lone model's branch", under(asks+" | group 1", "agent:c | group 1", `  tool:search | in "waves"`), assert.Answered, fails},
		{"only the wrapper knows", under(asks, "  llm:m", "  parser"+asks[3:]), assert.Answered, fails},
	})
}

func TestAnsweredLeavesABranchItsOwnRequest(t *testing.T) {
	ctx, tr := assert.Record(t)
	start := func(ctx context.Context, kind agenttrace.Kind) context.Context {
		ctx, span := agenttrace.Start(ctx, kind, "x")
		if kind == agenttrace.LLM {
			span.SetOutput(agenttrace.Message{Role: "assistant", ToolCalls: []agenttrace.ToolCall{{Name: "x"}}})
		}
		span.End(nil)
		return ctx
	}
	ctx = start(ctx, agenttrace.Agent)
	group := agenttrace.Parallel(ctx)
	first, second := start(group, agenttrace.Agent), start(group, agenttrace.Agent)
	start(first, agenttrace.LLM)
	start(second, agenttrace.LLM)
	start(ctx, agenttrace.Tool) // the only run that can answer the second branch
	start(first, agenttrace.Tool)
	assert.Answered(t, tr)
}

// A placedT fails the real test if go test would give a failure a line within package assert.
type placedT struct {
	*testenv.FakeT
	helpers []string
}

func caller(skip int) (function, file string) {
	var pc [1]uintptr
	runtime.Callers(skip+2, pc[:])
	frame, _ := runtime.CallersFrames(pc[:]).Next()
	return frame.Function, frame.File
}

func (t *placedT) Helper() {
	function, _ := caller(1)
	t.helpers = append(t.helpers, function)
}

func (t *placedT) Errorf(format string, args ...any) {
	t.FakeT.Errorf(format, args...)
	for skip := 1; ; skip++ {
		if function, file := caller(skip); !slices.Contains(t.helpers, function) {
			if strings.HasSuffix(filepath.Dir(file), "assert") && !strings.HasSuffix(file, "_test.go") {
				t.TB.Errorf("%s does not call Helper", function)
			}
			return
		}
	}
}

func TestEveryCheckFailsOnNothing(t *testing.T) {
	for i, check := range []check{
		edge("a -> b"), always("a -> b"), rate("a -> b", 0.5), never("a"), never("a -> b"), count("a", 0), atMost("a", 1),
		before("a", "b"), noErrors(), assert.Costed, budget(assert.Limits{Cost: 1}), input(1), assert.Answered,
		each("*", func(agenttrace.Run) error { return nil }), trajectory(assert.Subset, assert.IgnoreArgs),
		func(t testing.TB, src assert.Source) bool { return assert.Output(t, src, "*", 1) },
		func(t testing.TB, src assert.Source) bool { return assert.Golden(t, src) },
	} {
		for _, src := range []assert.Source{agenttrace.New(), new(agenttrace.Trace), nil, (*agenttrace.Tracer)(nil), (*agenttrace.Trace)(nil)} {
			ft := testenv.Fake(t)
			if check(&placedT{FakeT: ft}, src) || !strings.HasSuffix(ft.Failures(), " cannot be checked: the trace is empty; was the agent given the context from assert.Record?") {
				t.Errorf("check %d on an empty %T: %q", i, src, ft.Failures())
			}
		}
	}
}

func TestMessagesStayShort(t *testing.T) {
	deep := ""
	for depth := range 40 {
		indent := strings.Repeat("  ", depth)
		deep += strings.Repeat(indent+"tool:filler\n", 30) + indent + "agent:a | in \"" + strings.Repeat("long ", 1000) + "\"\n"
	}
	deep += strings.Repeat("  ", 40) + "tool:" + strings.Repeat("n", 5000) + " | err " + strings.Repeat("e", 5000) + "\n"
	tr := sketch.Trace(deep + deep)
	many := make([]assert.Call, 500)
	for i, check := range []check{
		always("agent:a -> tool:n*"), never("tool:*"), never("agent:a ->> tool:n*"), noErrors(), before("tool:n*", "tool:filler"),
		budget(assert.Limits{ToolCalls: 1}), trajectory(assert.Unordered, assert.ExactArgs, many...),
		each("*", func(agenttrace.Run) error { return errors.New(strings.Repeat("line\n", 500)) }),
	} {
		ft := testenv.Fake(t)
		if check(ft, tr) || strings.Count(ft.Failures(), "\n") >= 60 || len(ft.Failures()) > 12000 {
			t.Errorf("check %d:\n%s", i, ft.Failures())
		}
	}
	wide := func(n int) string { return strings.Repeat("  tool:filler\n", n) }
	lines := func(n int) check {
		return each("root:*", func(agenttrace.Run) error { return errors.New(strings.Repeat("line\n", n-1) + "last") })
	}
	try(t, []scenario{
		{"far down a wide tree", deep, noErrors(), fails},
		{"its neighbours", "agent:a\n" + wide(20) + "  agent:b\n    tool:u\n  tool:t | err no\n" + wide(20), noErrors(), fails},
		{"the way down", "agent:a\n" + wide(20) + "  chain:c\n    chain:d\n      tool:t | err no", always("agent:a -> tool:t"), fails},
		{"too far down to show the top", chain(8, "tool:t | err no"), always("root:* -> tool:t"), fails},
		{"a mark outside the part shown", chain(8, "tool:refund") + "\n  tool:check", before("tool:check", "tool:refund"), fails},
		{"the nearest input", "agent:a | in 1\n  agent:b | in 2\n    tool:t", never("tool:t"), fails},
		{"the input above a prompt", "agent:a | in 1\n  llm:m | in 2\nllm:m | in 3", never("llm:m"), fails},
		{"details that just fit", "agent:a", lines(12), fails},
		{"one detail too many", "agent:a", lines(13), fails},
		{"offenders that just fit", strings.Repeat("agent:a\n"+wide(12), 2) + "agent:a\n" + wide(10), lines(5), fails},
		{"one line too many", strings.Repeat("agent:a\n"+wide(12), 2) + "agent:a\n" + wide(11), lines(5), fails},
	})
}

// chain draws a run below so many chains.
func chain(depth int, last string) (drawing string) {
	for i := range depth {
		drawing += strings.Repeat("  ", i) + fmt.Sprintf("chain:c%d\n", i)
	}
	return drawing + strings.Repeat("  ", depth) + last
}
