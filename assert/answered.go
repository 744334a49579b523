package assert

import (
	"slices"
	"testing"

	"github.com/agenttrace/agenttrace"
	"github.com/agenttrace/agenttrace/internal/match"
	"github.com/agenttrace/agenttrace/internal/text"
)

// Answered checks that each tool call that a model asked for then ran in the
// same root, with those arguments, whether or not it succeeded. A model must
// have asked for one.
//
// A tool run's input is its arguments. Members with zero values do not count,
// since a Go struct adds and drops those, and a tool with one parameter may
// record just that parameter's value.
func Answered(t testing.TB, src Source) bool {
	t.Helper()
	return check(t, src, "a tool run for each call the model asked for", func(s subject) *failure {
		roots, loose := splitCalls(s.tops())
		var asked int
		var open []*request
		judge := func(tops ...agenttrace.Run) {
			requests := pairRequests(ofKind(within(tops...), agenttrace.LLM, agenttrace.Tool))
			asked += len(requests)
			open = append(open, slices.DeleteFunc(requests, func(r *request) bool { return r.answer.Kind() != "" })...)
		}
		for _, root := range roots {
			judge(root)
		}
		judge(loose...)
		if asked == 0 {
			return s.cannot("no llm run asked for a tool")
		}
		if len(open) == 0 {
			return nil
		}
		var askers agenttrace.Runs
		for _, r := range open {
			askers = append(askers, r.asker)
		}
		return s.fail("held in %d of %s", asked-len(open), text.Count(asked, "call")).blame(slices.Compact(askers), func(asker agenttrace.Run) evidence {
			e := s.pointAt(asker, "asked here")
			e.top = topOf(asker)
			tools := ofKind(within(e.top), agenttrace.Tool)
			for _, r := range open {
				if r.asker != asker {
					continue
				}
				e.details = append(e.details, "never ran: "+s.showCall(match.Call{Name: r.Name, Args: r.Args}))
				if i := slices.IndexFunc(tools, func(t agenttrace.Run) bool { return t.Name() == r.Name && started(t) > started(asker) }); i >= 0 {
					says := "recorded no input"
					if input := tools[i].Input(); input != nil {
						says = "ran with " + s.preview(input)
					}
					e.marks = append(e.marks, mark{tools[i], says})
				}
			}
			return e
		})
	})
}

// A request is a tool call that a model asked for.
type request struct {
	agenttrace.ToolCall
	asker, answer agenttrace.Run // answer is the zero Run if the tool never ran
}

// pairRequests gives each tool run to the oldest request before it that it
// answers. The runs are llm and tool runs, in start order.
func pairRequests(runs agenttrace.Runs) []*request {
	type key struct{ name, args string }
	var requests []*request
	waiting := map[key][]*request{}
	for _, r := range runs {
		if r.Kind() == agenttrace.Tool {
			if len(requests) == 0 {
				continue
			}
			args, _ := match.Essence(r.Input())
			k := key{r.Name(), args}
			for len(waiting[k]) > 0 {
				first := waiting[k][0]
				if waiting[k] = waiting[k][1:]; first.answer.Kind() == "" {
					first.answer = r
					break
				}
			}
			continue
		}
		for _, call := range ownToolCalls(r) {
			req := &request{ToolCall: call, asker: r}
			requests = append(requests, req)
			args, sole := match.Essence(call.Args)
			waiting[key{call.Name, args}] = append(waiting[key{call.Name, args}], req)
			if sole != "" {
				waiting[key{call.Name, sole}] = append(waiting[key{call.Name, sole}], req)
			}
		}
	}
	return requests
}

// ownToolCalls leaves out the calls of a wrapper that repeats those of the runs it wraps.
func ownToolCalls(llm agenttrace.Run) []agenttrace.ToolCall {
	calls := llm.ToolCalls()
	if len(calls) == 0 || (agenttrace.Runs{llm}).Totals().LLMCalls == 1 {
		return calls
	}
	for below := llm.Children(); len(below) > 0; below = append(below[1:], below[0].Children()...) {
		if below[0].Kind() == agenttrace.LLM && len(below[0].ToolCalls()) > 0 {
			return nil
		}
	}
	return calls
}
