package bench

import (
	"context"
	"errors"
	"slices"
	"testing"

	"github.com/agenttrace/agenttrace"
	"github.com/agenttrace/agenttrace/assert"
)

// onFresh times read on a new snapshot each time, so that nothing is remembered from the last.
func onFresh(name string, read func(*agenttrace.Trace)) operation {
	return operation{name, func(_ *testing.B, s subject) func() {
		return func() {
			s.RegisterMCP("docs") // a change that adds no run
			read(s.Snapshot())
		}
	}}
}

func BenchmarkWideCore(b *testing.B) {
	all := agenttrace.Filter{}
	eachSubject(b, []operation{
		{"Spans", func(_ *testing.B, s subject) func() {
			return func() { s.record(agenttrace.NewContext(context.Background(), agenttrace.New()), s.runs/4) }
		}},
		{"Emit", func(_ *testing.B, s subject) func() {
			events := slices.Collect(s.Snapshot().Events())
			return func() { replay(events) }
		}},
		{"EmitBackwards", func(_ *testing.B, s subject) func() {
			events := slices.Collect(s.Snapshot().Events())
			slices.Reverse(events)
			return func() { replay(events) }
		}},
		onFresh("Snapshot", func(*agenttrace.Trace) {}),
		onFresh("Topology", func(tr *agenttrace.Trace) { tr.Topology() }),
		onFresh("Mermaid", func(tr *agenttrace.Trace) { tr.Topology().Mermaid() }),
		onFresh("String", func(tr *agenttrace.Trace) { _ = tr.String() }),
		onFresh("Problems", func(tr *agenttrace.Trace) { tr.Problems() }),
		onFresh("Filter", func(tr *agenttrace.Trace) { tr.Runs(agenttrace.Filter{Kind: agenttrace.Tool, Name: "s*h*"}) }),
		onFresh("Totals", func(tr *agenttrace.Trace) { tr.Runs(all).Totals() }),
		onFresh("Latency", func(tr *agenttrace.Trace) { tr.Runs(all).Latency(95) }),
		onFresh("Subtrees", func(tr *agenttrace.Trace) {
			for _, root := range tr.Runs(agenttrace.Filter{Root: true}) {
				root.Subtree().Topology()
			}
		}),
		onFresh("Events", func(tr *agenttrace.Trace) {
			for range tr.Events() {
			}
		}),
	})
}

func replay(events []agenttrace.Event) {
	tr := agenttrace.New()
	for _, e := range events {
		tr.Emit(e)
	}
	tr.Snapshot()
}

// quietT lets a check fail.
type quietT struct{ testing.TB }

func (quietT) Errorf(string, ...any) {}
func (quietT) Logf(string, ...any)   {}
func (quietT) Helper()               {}

type check func(t testing.TB, tr assert.Source) bool

// verdict times a check on an unchanged tracer, and makes sure of what it finds.
func verdict(name string, want bool, c check) operation {
	return operation{name, func(b *testing.B, s subject) func() {
		s.Snapshot()
		return func() {
			if c(quietT{b}, s.Tracer) != want {
				b.Fatalf("the check did not give %v", want)
			}
		}
	}}
}

func both[Arg any](name string, c func(testing.TB, assert.Source, Arg) bool, passing, failing Arg) []operation {
	return []operation{
		verdict(name, true, func(t testing.TB, tr assert.Source) bool { return c(t, tr, passing) }),
		verdict(name+"Fails", false, func(t testing.TB, tr assert.Source) bool { return c(t, tr, failing) }),
	}
}

func golden(name string, opts ...assert.GoldenOption) []operation {
	against := func(name string, want bool, file func(subject) assert.Source) operation {
		return operation{name, func(b *testing.B, s subject) func() {
			b.Chdir(b.TempDir())
			opts := append(opts, assert.Named("trace"))
			b.Setenv("AGENTTRACE_UPDATE", "1")
			assert.Golden(quietT{b}, file(s), opts...)
			b.Setenv("AGENTTRACE_UPDATE", "")
			return verdict(name, want, func(t testing.TB, tr assert.Source) bool { return assert.Golden(t, tr, opts...) }).prepare(b, s)
		}}
	}
	return []operation{
		against(name, true, func(s subject) assert.Source { return s }),
		against(name+"Fails", false, func(s subject) assert.Source {
			half := agenttrace.New()
			s.record(agenttrace.NewContext(context.Background(), half), s.runs/8)
			return half
		}),
	}
}

func BenchmarkWideChecks(b *testing.B) {
	eachSubject(b, slices.Concat(
		both("Always", assert.Always, "agent:* -> tool:cite", "agent:* -> tool:cites"),
		both("Edge", assert.Edge, "agent:work ->> llm:*", "llm:* ->> tool:cite"),
		both("Rate", func(t testing.TB, tr assert.Source, edge string) bool { return assert.Rate(t, tr, edge, 0.9) }, "agent:* ->> tool:cite", "* -> tool:cite"),
		both("Never", assert.Never, "tool:delete", "tool:cite"),
		both("NeverEdge", assert.Never, "llm:* ->> tool:cite", "agent:* ->> tool:cite"),
		both("Count", func(t testing.TB, tr assert.Source, n int) bool { return assert.Count(t, tr, "tool:*[failed]", n) }, 0, 1),
		both("AtMost", func(t testing.TB, tr assert.Source, n int) bool { return assert.AtMost(t, tr, "llm:*", n) }, 1e6, 1),
		both("Before", func(t testing.TB, tr assert.Source, then string) bool {
			return assert.Before(t, tr, "tool:search*", then)
		}, "tool:cite", "llm:*"),
		both("NoErrors", func(t testing.TB, tr assert.Source, of []string) bool { return assert.NoErrors(t, tr, of...) }, nil, []string{"*", "tool:cites"}),
		[]operation{verdict("Costed", true, assert.Costed), verdict("Answered", true, assert.Answered)},
		both("Budget", assert.Budget, assert.Limits{Cost: 1e6, Tokens: 1e9}, assert.Limits{Cost: 0.001}),
		both("Input", func(t testing.TB, tr assert.Source, want query) bool { return assert.Input(t, tr, "tool:cite", want) }, query{"tides"}, query{"waves"}),
		both("Output", func(t testing.TB, tr assert.Source, want string) bool { return assert.Output(t, tr, "tool:cite", want) }, "the almanac", "a guess"),
		both("Each", func(t testing.TB, tr assert.Source, err error) bool {
			return assert.Each(t, tr, "llm:*", func(agenttrace.Run) error { return err })
		}, nil, errors.New("no")),
		both("Trajectory", func(t testing.TB, tr assert.Source, q query) bool {
			return assert.Trajectory(t, tr, []assert.Call{{Name: "cite", Args: q}}, assert.Superset, assert.ExactArgs)
		}, query{"tides"}, query{"waves"}),
		golden("Golden"),
		golden("GoldenFull", assert.Ordered(), assert.WithUsage(), assert.WithPayloads()),
	))
}

// The faults that a well-behaved shape lacks, on every step of one root.
func BenchmarkWideFaults(b *testing.B) {
	faulty := func(name string, c check) operation {
		return operation{name, func(b *testing.B, s subject) func() {
			tr := agenttrace.New()
			for e := range s.Snapshot().Events() {
				switch e.Type {
				case agenttrace.LLMEnd:
					e.Usage, e.Cost = nil, nil
				case agenttrace.ToolStart:
					e.Input = query{"waves"}
				case agenttrace.ToolEnd:
					e.Err = "timed out"
				}
				tr.Emit(e)
			}
			s.Tracer = tr
			return verdict(name, false, c).prepare(b, s)
		}}
	}
	eachSubject(b, []operation{
		faulty("CostedFails", assert.Costed),
		faulty("AnsweredFails", assert.Answered),
		faulty("NoErrorsFails", func(t testing.TB, tr assert.Source) bool { return assert.NoErrors(t, tr) }),
		faulty("BudgetUnknown", func(t testing.TB, tr assert.Source) bool { return assert.Budget(t, tr, assert.Limits{Tokens: 1e9}) }),
	})
}

func BenchmarkUnorderedTrajectory(b *testing.B) {
	const calls = 1000
	type page struct{ N, Kind int }
	tr := agenttrace.New()
	ctx, root := agenttrace.Start(agenttrace.NewContext(context.Background(), tr), agenttrace.Agent, "crawl")
	fetch := agenttrace.Wrap(agenttrace.Tool, "fetch", func(context.Context, page) (string, error) { return "", nil })
	var exact, overlapping []assert.Call
	for i := range calls {
		_, _ = fetch(ctx, page{i, i % 3})
		j := calls - 1 - i
		exact = append(exact, assert.Call{Name: "fetch", Args: page{j, j % 3}})
		// The loose ones come first, where a first fit would spend them on the wrong calls.
		overlapping = append(overlapping, assert.Call{Name: "fetch", Args: []any{nil, map[string]int{"Kind": j % 3}, map[string]int{"N": j}}[3*i/calls]})
	}
	root.End(nil)
	for name, want := range map[string][]assert.Call{"exact": exact, "overlapping": overlapping} {
		b.Run("args="+name, func(b *testing.B) {
			for b.Loop() {
				assert.Trajectory(b, tr, want, assert.Unordered, assert.SupersetArgs)
			}
		})
	}
}
