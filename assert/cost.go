package assert

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/agenttrace/agenttrace"
	"github.com/agenttrace/agenttrace/internal/text"
)

// Costed checks that every llm run has a model, usage and a cost, and that no
// model call hides in a run of another kind. A call that failed before any
// reply owes no cost, but at least one run must owe one.
func Costed(t testing.TB, src Source) bool {
	t.Helper()
	return check(t, src, "a cost on every model call", func(s subject) *failure {
		hidden := s.hiddenCalls()
		llms := s.Runs(agenttrace.Filter{Kind: agenttrace.LLM})
		usage := usageFinder{}
		owing := where(llms, func(r agenttrace.Run) bool { return owesCost(r, usage) })
		bad := where(owing, func(r agenttrace.Run) bool { return !hasCost(r) || !usage.has(r) || r.Model() == "" })
		switch {
		case len(bad)+len(hidden) > 0:
			return s.blameCost(s.fail("held in %d of %s", len(owing)-len(bad), text.Count(len(owing)+len(hidden), "run")), append(hidden, bad...))
		case len(llms) == 0:
			return s.cannot("no run matches llm:*")
		case len(owing) == 0:
			return s.cannot("every llm run failed before any reply").blame(llms, func(r agenttrace.Run) evidence { return s.pointAt(r, "failed") })
		}
		return nil
	})
}

// hiddenCalls returns the runs that used tokens without being model calls.
func (s subject) hiddenCalls() agenttrace.Runs {
	ids := map[string]bool{}
	for _, p := range s.problems(agenttrace.ProblemMistyped) {
		ids[p.RunID] = true
	}
	if len(ids) == 0 {
		return nil
	}
	return where(s.Runs(agenttrace.Filter{}), func(r agenttrace.Run) bool { return ids[r.ID()] })
}

func hasCost(r agenttrace.Run) bool { return agenttrace.Runs{r}.Totals().Uncosted == 0 }

// owesCost reports whether r is a model call that was or may have been charged for.
func owesCost(r agenttrace.Run, usage usageFinder) bool {
	total := agenttrace.Runs{r}.Totals()
	_, costed := r.Cost()
	return r.Kind() == agenttrace.LLM && total.Uncosted > 0 || total.LLMCalls == 1 && (r.Err() == nil || costed || usage.has(r))
}

// A usageFinder remembers, for the runs it has climbed through, whether a wrapper at or above reports tokens.
type usageFinder map[agenttrace.Run]bool

// has reports whether the tokens of the llm run r are in the totals:
// as its own, or as those of a wrapper that stands in for it.
func (known usageFinder) has(r agenttrace.Run) bool {
	if _, ok := r.Usage(); ok {
		return true
	}
	var path agenttrace.Runs
	found := false
	for r, ok := r.Parent(); ok && !found && r.Kind() != agenttrace.Tool && r.Kind() != agenttrace.Retriever; r, ok = r.Parent() {
		if found, ok = known[r]; ok {
			break
		}
		path, found = append(path, r), agenttrace.Runs{r}.Totals().Usage != agenttrace.Usage{}
	}
	for _, r := range path {
		known[r] = found
	}
	return found
}

// blameCost shows one run for each cause, since one cause tends to hit many.
func (s subject) blameCost(f *failure, runs agenttrace.Runs) *failure {
	type cause struct{ name, why string }
	seen := map[cause]bool{}
	for _, r := range runs {
		why, _ := s.whyUncosted(r)
		if c := (cause{r.Name(), why}); !seen[c] {
			if seen[c], f.shown = true, append(f.shown, r); len(f.shown) == maxOffenders {
				break
			}
		}
	}
	return f.blame(runs, func(r agenttrace.Run) evidence {
		why, remedy := s.whyUncosted(r)
		e := s.pointAt(r, why)
		e.details = []string{remedy}
		return e
	})
}

func (s subject) whyUncosted(r agenttrace.Run) (why, remedy string) {
	switch u, used := r.Usage(); {
	case r.Kind() != agenttrace.LLM && r.Kind() != agenttrace.Embedding:
		if why = "has a model's reply"; used {
			why = "has usage"
		}
		return why + ", but its kind is " + string(r.Kind()), "a model call is billed only as a run of kind agenttrace.LLM"
	case !r.Done():
		return "not finished", "end the span, or read or close the response"
	case r.Model() == "":
		return "no model", "name the run after its model, or call Span.SetModel"
	case u == agenttrace.Usage{}:
		if unread := r.Meta()["unread"]; unread != "" { // Transport saw the call
			remedy = text.Line(s.Redact(unread), 200)
			if _, streamed := r.Stream(); streamed && r.Err() == nil {
				remedy += "; read a stream to its end, and ask OpenAI for stream_options.include_usage"
			}
			return "no usage", remedy
		}
		return "no usage", "call Span.SetUsage, or use agenttrace.Transport; an OpenAI stream needs stream_options.include_usage"
	case u.CacheRead+u.CacheWrite > u.Input:
		return "more cached tokens than input", "Usage.Input includes the cached tokens"
	}
	model := s.Redact(r.Model())
	return fmt.Sprintf("no price for %q", model), fmt.Sprintf("give it a price: agenttrace.WithPrice(%q, agenttrace.Price{Input: …, Output: …})", model)
}

// Limits are the most that one root may use. A zero field is no limit.
type Limits struct {
	Cost      float64 // in US dollars: llm runs, embeddings and costs set on other runs
	Tokens    int     // the input and output of llm runs
	LLMCalls  int
	ToolCalls int
	Duration  time.Duration
}

// Budget checks that each root kept within the limits. Runs that lost their
// context or their parent are judged together, as one more root. So are the calls
// of an agent that has no run of its own, where each model call is a root.
//
// Unknown is not zero: a limit on cost or tokens fails if a call's are unknown.
func Budget(t testing.TB, src Source, limits Limits) bool {
	t.Helper()
	return check(t, src, "the budget", func(s subject) *failure {
		if limits == (Limits{}) {
			return s.cannot("every limit is zero, which means no limit")
		}
		if !(limits.Cost >= 0) || min(limits.Tokens, limits.LLMCalls, limits.ToolCalls) < 0 || limits.Duration < 0 {
			return s.cannot("a limit is negative or not a number: %+v", limits)
		}
		roots, strays := s.tops()
		if len(ofKind(roots, agenttrace.LLM)) > 0 {
			roots, strays = splitCalls(roots, strays)
		}
		groups := roots
		if len(strays) > 0 {
			groups = append(slices.Clip(roots), strays[0])
		}
		members := func(top agenttrace.Run) agenttrace.Runs {
			if len(strays) > 0 && top == strays[0] {
				return strays
			}
			return agenttrace.Runs{top}
		}
		over := where(groups, func(top agenttrace.Run) bool { return len(limits.overruns(members(top))) > 0 })
		if len(over) > 0 {
			return s.fail("held in %d of %s", len(groups)-len(over), text.Count(len(groups), "root")).blame(over, func(top agenttrace.Run) evidence {
				e := evidence{title: "over in root " + nth(groups, top) + s.origin(top), details: limits.overruns(members(top)), top: top}
				if len(members(top)) > 1 {
					e.title = fmt.Sprintf("over in the %d runs with no known parent, taken together; to budget a task apart, give it a run of its own", len(strays))
				}
				if most := s.mostRun(within(members(top)...)); most != "" {
					e.details = append(e.details, "most run: "+most)
				}
				return e
			})
		}
		if f := s.incomplete(); f != nil {
			return f
		}
		return s.unknownSpend(limits)
	})
}

// overruns lists the limits that the given trees exceed together.
func (l Limits) overruns(tops agenttrace.Runs) []string {
	runs := within(tops...)
	total, tools := runs.Totals(), 0
	for _, r := range runs {
		if r.Kind() == agenttrace.Tool {
			tools++
		}
	}
	begin, end := tops[0].Start(), tops[0].Start()
	for _, r := range tops {
		if r.Start().Before(begin) {
			begin = r.Start()
		}
		if finish := r.Start().Add(r.Duration()); finish.After(end) {
			end = finish
		}
	}
	var over []string
	// The margin, half the unit that totals are kept in, absorbs the rounding of this sum.
	if cost := total.Cost + total.OtherCost; l.Cost > 0 && cost > l.Cost+5e-13 {
		over = append(over, fmt.Sprintf("cost %s, limit %s", text.Dollars(cost), text.Dollars(l.Cost)))
	}
	count := func(got, limit int, noun string) {
		if limit > 0 && got > limit {
			over = append(over, fmt.Sprintf("%s, limit %d", text.Count(got, noun), limit))
		}
	}
	count(total.Usage.Input+total.Usage.Output, l.Tokens, "token")
	count(total.LLMCalls, l.LLMCalls, "llm call")
	count(tools, l.ToolCalls, "tool call")
	if took := end.Sub(begin); l.Duration > 0 && took > l.Duration {
		over = append(over, fmt.Sprintf("took %v, limit %v", took, l.Duration))
	}
	return over
}

// unknownSpend fails a budget that seems kept only because some spending is unknown.
func (s subject) unknownSpend(l Limits) *failure {
	if l.Cost == 0 && l.Tokens == 0 && l.LLMCalls == 0 {
		return nil
	}
	usage := usageFinder{}
	unknown := append(s.hiddenCalls(), where(s.Runs(agenttrace.Filter{}), func(r agenttrace.Run) bool {
		if kind := r.Kind(); kind != agenttrace.LLM && kind != agenttrace.Embedding {
			return false
		}
		u, used := r.Usage()
		blank := used && u == agenttrace.Usage{} && !hasCost(r)
		return l.Cost > 0 && !hasCost(r) || l.Tokens > 0 && owesCost(r, usage) && (blank || !usage.has(r))
	})...)
	if len(unknown) == 0 {
		return nil
	}
	return s.blameCost(s.cannot("what %s spent is unknown", text.Count(len(unknown), "run")), unknown)
}

// mostRun names the nodes that ran most often, which is where a loop shows.
func (s subject) mostRun(runs agenttrace.Runs) string {
	calls := map[string]int{}
	var labels []string
	for _, r := range runs {
		label := s.label(r)
		if calls[label]++; calls[label] == 2 {
			labels = append(labels, label)
		}
	}
	slices.SortStableFunc(labels, func(a, b string) int { return calls[b] - calls[a] })
	labels = labels[:min(len(labels), 3)]
	for i, label := range labels {
		labels[i] = fmt.Sprintf("%s ×%d", label, calls[label])
	}
	return strings.Join(labels, ", ")
}
