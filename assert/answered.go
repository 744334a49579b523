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
// have asked for one. A run in one branch of a Parallel group does not answer
// a model in another.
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
			requests := pairRequests(tops)
			asked += len(requests)
			open = append(open, slices.DeleteFunc(requests, (*request).answered)...)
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
			for _, r := range open {
				if r.asker == asker {
					e.details = append(e.details, "never ran: "+s.showCall(match.Call{Name: r.Name, Args: r.Args}))
				}
			}
			e.marks = append(e.marks, s.nearMisses(e.top, asker)...)
			return e
		})
	})
}

// nearMisses marks, for each of the asker's unanswered calls, a later run of that tool and why it is no answer.
func (s subject) nearMisses(top, asker agenttrace.Run) []mark {
	requests, taken := pairRequests(agenttrace.Runs{top}), map[agenttrace.Run]bool{}
	for _, r := range requests {
		taken[r.answer] = true
	}
	next := map[string]agenttrace.Run{} // by name, and one that answers no call if there is such
	for _, tool := range ofKind(within(top), agenttrace.Tool) {
		if first, ok := next[tool.Name()]; started(tool) > started(asker) && (!ok || taken[first] && !taken[tool]) {
			next[tool.Name()] = tool
		}
	}
	var marks []mark
	for _, r := range requests {
		switch tool, ok := next[r.Name]; {
		case !ok || r.asker != asker || r.answered():
		case taken[tool]:
			marks = append(marks, mark{tool, "answers another call"})
		case r.branch.Kind() != "" && sideBySide(r.branch, tool):
			marks = append(marks, mark{tool, "ran in another branch of the Parallel group"})
		case tool.Input() == nil:
			marks = append(marks, mark{tool, "recorded no input"})
		default:
			marks = append(marks, mark{tool, "ran with " + s.preview(tool.Input())})
		}
	}
	return marks
}
