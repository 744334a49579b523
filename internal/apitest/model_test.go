package apitest

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"testing"

	at "github.com/agenttrace/agenttrace"
	"github.com/agenttrace/agenttrace/assert"
	"github.com/agenttrace/agenttrace/internal/testenv"
)

// The tests here hold the store, the topology and the checks to a naive model:
// a list of runs with parent pointers, and a plain loop for each question.

type modelRun struct {
	id         string
	parent     *modelRun
	kind       at.Kind
	name       string
	server     string
	group      int // siblings with the same non-zero number share a Parallel context
	failed     bool
	tokens     int // of an llm run, at $1 each; 0 is no usage
	arg        int // the input of a tool run
	asks       int // the input of the call to tool "a" that an llm run asks for; 0 is none
	start, end int // set by interleave
}

type model []*modelRun

var modelPrices = []at.Option{at.WithPrice("a", at.Price{Input: 1e6}), at.WithPrice("b", at.Price{Input: 1e6})}

func seeds(n uint64) uint64 {
	if testing.Short() {
		return n / 10
	}
	return n
}

func pick[T any](rng *rand.Rand, list ...T) T { return list[rng.IntN(len(list))] }

func randomModel(rng *rand.Rand) (m model) {
	var parents model
	for i := range 1 + rng.IntN(30) {
		r := &modelRun{id: fmt.Sprint(i), kind: at.Agent, name: pick(rng, "a", "a", "b", "b", "c"), failed: rng.IntN(8) == 0, group: pick(rng, 0, 0, 1, 2)}
		if i > 0 && rng.IntN(12) > 0 {
			r.parent = pick(rng, parents...)
			r.kind = pick(rng, at.Auto, at.Agent, at.Chain, at.Tool, at.Tool, at.LLM, at.Retriever, at.Prompt, at.Parser)
		}
		switch r.kind {
		case at.Tool:
			r.server, r.arg = pick(rng, "", "", "s", "t"), 1+rng.IntN(2)
		case at.LLM:
			r.tokens, r.asks = rng.IntN(9), pick(rng, 0, 0, 1, 2)
		}
		if m = append(m, r); r.kind != at.LLM { // TestTotals has the wrappers
			parents = append(parents, r)
		}
	}
	return m
}

func (r *modelRun) payloads() (in, out any, usage *at.Usage) {
	if r.arg > 0 {
		in = map[string]int{"n": r.arg}
	}
	if r.asks > 0 {
		out = at.Message{Role: "assistant", ToolCalls: []at.ToolCall{{Name: "a", Args: fmt.Appendf(nil, `{"n":%d}`, r.asks)}}}
	}
	if r.tokens > 0 {
		usage = &at.Usage{Input: r.tokens}
	}
	return in, out, usage
}

func (r *modelRun) finish(span *at.Span) {
	in, out, usage := r.payloads()
	span.SetMeta("id", r.id)
	span.SetInput(in)
	span.SetOutput(out)
	span.SetServer(r.server)
	if usage != nil {
		span.SetUsage(*usage)
	}
	var err error
	if r.failed {
		err = errors.New("failed")
	}
	span.End(&err)
}

// interleave records the runs as spans, in one goroutine, ending each at a random later moment.
func (m model) interleave(rng *rand.Rand) *at.Trace {
	ctx, tr := traced(modelPrices...)
	type under struct {
		parent *modelRun
		group  int
	}
	contexts, clock := map[under]context.Context{{}: ctx}, 0
	var open model
	end := func() {
		i := rng.IntN(len(open))
		clock++
		open[i].end = clock
		open[i].finish(at.SpanFromContext(contexts[under{open[i], 0}]))
		open = slices.Delete(open, i, i+1)
	}
	for _, r := range m {
		if key := (under{r.parent, r.group}); contexts[key] == nil {
			contexts[key] = at.Parallel(contexts[under{r.parent, 0}])
		}
		contexts[under{r, 0}], _ = at.Start(contexts[under{r.parent, r.group}], r.kind, r.name)
		clock++
		for r.start, open = clock, append(open, r); len(open) > 0 && rng.IntN(3) > 0; {
			end()
		}
	}
	for len(open) > 0 {
		end()
	}
	return tr.Snapshot()
}

// race records the runs from many goroutines: the upper ones as spans, and
// those below a random cut as events, shuffled and some of them twice.
func (m model) race(rng *rand.Rand, tr *at.Tracer) {
	asSpan := map[*modelRun]bool{nil: true}
	events := map[*modelRun][]at.Event{} // by the span above them
	for _, r := range m {
		if asSpan[r] = asSpan[r.parent] && rng.IntN(4) > 0; asSpan[r] {
			continue
		}
		in, out, usage := r.payloads()
		start := at.Event{Type: at.ChainStart, RunID: r.id, Kind: r.kind, Name: r.name, Server: r.server, Input: in}
		end := at.Event{Type: at.ChainEnd, RunID: r.id, Output: out, Usage: usage, Meta: map[string]string{"id": r.id}}
		if r.failed {
			end.Type = at.ChainError
		}
		if !asSpan[r.parent] {
			start.ParentID = r.parent.id
		}
		above := r.parent
		for !asSpan[above] {
			above = above.parent
		}
		list := append(events[above], start, end, pick(rng, start, end))
		rng.Shuffle(len(list), func(i, j int) { list[i], list[j] = list[j], list[i] })
		events[above] = list
	}
	var below func(ctx context.Context, parent *modelRun)
	below = func(ctx context.Context, parent *modelRun) {
		var wg sync.WaitGroup
		for _, e := range events[parent] {
			if e.Type == at.ChainStart && e.ParentID == "" {
				e.ParentID = at.SpanFromContext(ctx).ID()
			}
			wg.Go(func() { tr.Emit(e) })
		}
		for _, r := range m.where(func(r *modelRun) bool { return r.parent == parent && asSpan[r] }) {
			wg.Go(func() {
				ctx, span := at.Start(ctx, r.kind, r.name)
				span.Tag("span")
				below(ctx, r)
				r.finish(span)
			})
		}
		wg.Wait()
	}
	below(at.NewContext(context.Background(), tr), nil)
}

func (m model) where(keep func(*modelRun) bool) model {
	return slices.DeleteFunc(slices.Clone(m), func(r *modelRun) bool { return !keep(r) })
}

func (m model) some(f func(*modelRun) bool) bool  { return slices.ContainsFunc(m, f) }
func (m model) every(f func(*modelRun) bool) bool { return len(m.where(f)) == len(m) }

func (r *modelRun) root() *modelRun {
	if r.parent == nil {
		return r
	}
	return r.parent.root()
}

func (m model) node(r *modelRun) string {
	kind := r.kind
	if kind == at.Auto {
		kind = at.Chain
		if m.some(func(c *modelRun) bool { return c.parent != nil && c.parent.kind == at.Auto && c.parent.name == r.name }) {
			kind = at.Agent
		}
	}
	return string(kind) + ":" + r.name
}

func (m model) graph() (calls, errs map[string]int, edges []at.Edge) {
	calls, errs = map[string]int{}, map[string]int{}
	callers := map[[2]string]model{}
	for _, r := range m {
		nodes := []string{m.node(r)}
		if r.server != "" {
			nodes = append(nodes, "mcp:"+r.server)
			callers[[2]string{nodes[1], nodes[0]}] = append(callers[[2]string{nodes[1], nodes[0]}], r)
		}
		for _, node := range nodes {
			calls[node]++
			if errs[node] += 0; r.failed {
				errs[node]++
			}
			if r.parent != nil && m.node(r.parent) != m.node(r) {
				key := [2]string{m.node(r.parent), node}
				callers[key] = append(callers[key], r.parent)
			}
		}
	}
	for _, key := range slices.SortedFunc(maps.Keys(callers), func(a, b [2]string) int { return slices.Compare(a[:], b[:]) }) {
		reached := m.where(func(r *modelRun) bool { return slices.Contains(callers[key], r) })
		edges = append(edges, at.Edge{From: key[0], To: key[1], Calls: len(callers[key]), Reached: len(reached)})
	}
	return calls, errs, edges
}

func (m model) checkTopology(t *testing.T, tr *at.Trace) {
	t.Helper()
	calls, errs, edges := m.graph()
	gotCalls, gotErrs, topology := map[string]int{}, map[string]int{}, tr.Topology()
	for _, n := range topology.Nodes {
		gotCalls[n.ID], gotErrs[n.ID] = n.Calls, n.Errors
	}
	equal(t, "calls", gotCalls, calls)
	equal(t, "errors", gotErrs, errs)
	equal(t, "edges", topology.Edges, edges)
}

func TestStoreAgainstModel(t *testing.T) {
	for seed := range seeds(300) {
		rng := rand.New(rand.NewPCG(seed, 1))
		m, tr := randomModel(rng), at.New(modelPrices...)
		seen := map[*at.Trace]string{}
		var wg sync.WaitGroup
		wg.Go(func() { m.race(rng, tr) })
		for range 20 {
			snap := tr.Snapshot()
			seen[snap] = snap.String()
			for _, p := range snap.Problems() {
				if slices.ContainsFunc(snap.Runs(at.Filter{Tags: []string{"span"}}), func(r at.Run) bool { return r.ID() == p.RunID }) && p.Kind != at.ProblemUnfinished {
					t.Errorf("the snapshot is no consistent cut: %v", p)
				}
			}
		}
		wg.Wait()
		for snap, tree := range seen {
			equal(t, "an earlier snapshot", snap.String(), tree)
		}
		wantProblems(t, tr)
		m.checkTopology(t, tr.Snapshot())
		for _, root := range tr.Snapshot().Runs(at.Filter{Root: true}) {
			m.where(func(r *modelRun) bool { return r.root().id == root.Meta()["id"] }).checkTopology(t, root.Subtree())
		}
		if t.Failed() {
			t.Fatalf("seed %d:\n%s", seed, tr.Snapshot())
		}
	}
}

func (m model) calls(a, b *modelRun, deep bool) bool {
	for p := b.parent; p != nil; p = p.parent {
		if p == a {
			return true
		}
		if kind, _, _ := strings.Cut(m.node(p), ":"); !deep && kind != "chain" && kind != "prompt" && kind != "parser" {
			break
		}
	}
	return false
}

func unordered(a, b *modelRun) bool {
	for x := a; x != nil; x = x.parent {
		for y := b; y != nil; y = y.parent {
			if x != y && x.parent == y.parent && x.group != 0 && x.group == y.group {
				return true
			}
		}
	}
	return false
}

func (r *modelRun) owes() bool   { return r.kind == at.LLM && (!r.failed || r.tokens > 0 || r.asks > 0) }
func (r *modelRun) priced() bool { return r.tokens > 0 && r.name != "c" }

// pairs returns the size of the best pairing, by trying every one.
func pairs(want []assert.Call, got model) int {
	if len(want) == 0 {
		return 0
	}
	best := pairs(want[1:], got)
	for i, r := range got {
		if fits(want[0], r) {
			best = max(best, 1+pairs(want[1:], slices.Delete(slices.Clone(got), i, i+1)))
		}
	}
	return best
}

func fits(c assert.Call, r *modelRun) bool {
	return c.Name == r.name && (c.Args == nil || c.Args.(map[string]int)["n"] == r.arg)
}

// inOrder tries every way to find want in got, after prev and in no race with it.
func inOrder(want []assert.Call, got model, prev *modelRun) bool {
	for i, r := range got {
		if len(want) > 0 && fits(want[0], r) && !unordered(prev, r) && inOrder(want[1:], got[i+1:], r) {
			return true
		}
	}
	return len(want) == 0
}

// answerable tries every way to give each asker a later tool run that is in no race with the asker's caller.
func answerable(askers, tools model) bool {
	for i, r := range tools {
		if len(askers) > 0 && r.name == "a" && r.arg == askers[0].asks && r.start > askers[0].start && !unordered(askers[0].parent, r) &&
			answerable(askers[1:], slices.Delete(slices.Clone(tools), i, i+1)) {
			return true
		}
	}
	return len(askers) == 0
}

func follows(want []assert.Call, got model, mode assert.Mode) bool {
	strict := len(want) == len(got)
	for i := 0; strict && i < len(got); i++ {
		strict = fits(want[i], got[i])
		for j := range i {
			strict = strict && (!unordered(got[i], got[j]) || fmt.Sprint(want[i]) == fmt.Sprint(want[j]))
		}
	}
	n := pairs(want, got)
	return []bool{strict, n == len(want) && n == len(got), n == len(got), n == len(want), inOrder(want, got, nil)}[mode]
}

func TestChecksAgainstModel(t *testing.T) {
	verdicts := map[string]int{}
	for seed := range seeds(1000) {
		rng := rand.New(rand.NewPCG(seed, 2))
		m := randomModel(rng)
		tr, ft := m.interleave(rng), testenv.Fake(t)
		agree := func(check string, got, want bool, args ...any) {
			t.Helper()
			if verdicts[fmt.Sprint(check, want)]++; got != want {
				t.Fatalf("seed %d: %s%v = %v on\n%s", seed, check, args, got, tr)
			}
		}
		m.checkTopology(t, tr)
		roots := m.where(func(r *modelRun) bool { return r.parent == nil })
		inEachRoot := func(f func(runs model) bool) bool {
			return roots.every(func(root *modelRun) bool { return f(m.where(func(r *modelRun) bool { return r.root() == root })) })
		}
		ofKind := func(runs model, kind at.Kind) model {
			return runs.where(func(r *modelRun) bool { return r.kind == kind })
		}

		for range 6 {
			a, b, deep, n := m.node(pick(rng, m...)), m.node(pick(rng, m...)), rng.IntN(2) == 0, rng.IntN(3)
			as, bs := m.where(func(r *modelRun) bool { return m.node(r) == a }), m.where(func(r *modelRun) bool { return m.node(r) == b })
			edge := a + map[bool]string{false: " -> ", true: " ->> "}[deep] + b
			held := as.where(func(x *modelRun) bool {
				return bs.some(func(y *modelRun) bool { return !y.failed && m.calls(x, y, deep) })
			})
			agree("Edge", assert.Edge(ft, tr, edge), len(held) > 0, edge)
			agree("Always", assert.Always(ft, tr, edge), len(held) == len(as), edge)
			agree("Rate", assert.Rate(ft, tr, edge, 0.5), 2*len(held) >= len(as), edge)
			agree("Never", assert.Never(ft, tr, edge), !as.some(func(x *modelRun) bool {
				return bs.some(func(y *modelRun) bool { return m.calls(x, y, deep) })
			}), edge)
			agree("Count", assert.Count(ft, tr, a, n), len(as) == n, a, n)
			agree("AtMost", assert.AtMost(ft, tr, a, n), len(as) <= n, a, n)
			agree("NoErrors", assert.NoErrors(ft, tr, a, b), !append(as, bs...).some(func(r *modelRun) bool { return r.failed }), a, b)
			agree("Input", assert.Input(ft, tr, a, map[string]int{"n": 1}), as.every(func(r *modelRun) bool { return r.arg == 1 }), a)
			agree("Before", assert.Before(ft, tr, a, b), bs.every(func(y *modelRun) bool {
				return as.some(func(x *modelRun) bool {
					return !x.failed && x.end < y.start && x.root() == y.root() && !unordered(x, y)
				})
			}), a, b)

			var want []assert.Call
			for range n {
				want = append(want, assert.Call{Name: pick(rng, "a", "b"), Args: pick[any](rng, nil, map[string]int{"n": 1})})
			}
			mode := assert.Mode(rng.IntN(5))
			agree(fmt.Sprint("Trajectory", mode), assert.Trajectory(ft, tr, want, mode, assert.ExactArgs),
				inEachRoot(func(runs model) bool { return follows(want, ofKind(runs, at.Tool), mode) }), want)
		}

		owing := m.where((*modelRun).owes)
		agree("Costed", assert.Costed(ft, tr), len(owing) > 0 && owing.every((*modelRun).priced))
		limits := assert.Limits{Cost: 8, LLMCalls: 2, ToolCalls: 3}
		agree("Budget", assert.Budget(ft, tr, limits), owing.every((*modelRun).priced) && inEachRoot(func(runs model) bool {
			cost := 0
			for _, r := range runs {
				cost += r.tokens
			}
			return cost <= 8 && len(ofKind(runs, at.LLM)) <= 2 && len(ofKind(runs, at.Tool)) <= 3
		}))
		agree("Answered", assert.Answered(ft, tr), m.some(func(r *modelRun) bool { return r.asks > 0 }) && inEachRoot(func(runs model) bool {
			return answerable(runs.where(func(r *modelRun) bool { return r.asks > 0 }), ofKind(runs, at.Tool))
		}))
	}
	if len(verdicts) != 2*17 {
		t.Errorf("some check never passed or never failed: %v", verdicts)
	}
}
