package assert

import (
	"fmt"
	"slices"
	"testing"

	"github.com/agenttrace/agenttrace"
	"github.com/agenttrace/agenttrace/internal/match"
	"github.com/agenttrace/agenttrace/internal/text"
)

// A Call is a wanted tool call.
type Call struct {
	Name string
	Args any // compared as JSON; nil matches any arguments
}

// A Mode says how the calls that were made must relate to the wanted ones.
type Mode int

// The modes of [Trajectory].
const (
	Strict    Mode = iota // the same calls, in the same order
	Unordered             // the same calls, in any order
	Subset                // no call that is not wanted
	Superset              // every wanted call, and perhaps others
	InOrder               // every wanted call, in order, and perhaps others between
)

// An ArgMode says how a call's arguments must relate to the wanted ones.
type ArgMode int

// The argument modes of [Trajectory].
const (
	ExactArgs    ArgMode = iota // equal as JSON
	IgnoreArgs                  // only names count
	SubsetArgs                  // no top-level member that is not wanted
	SupersetArgs                // every wanted top-level member, and perhaps others
)

var (
	modeNames = []string{"strict", "unordered", "subset", "superset", "in-order"}
	argRules  = []match.ArgRule{match.Exact, match.Ignore, match.Subset, match.Superset}
)

// Trajectory checks each root's tool runs, failed ones too, in start order,
// against the wanted calls. A run's input is its arguments. Where order does not
// count, calls are paired in the best way there is, not by first fit.
//
// [Strict] and [InOrder] fail where the order would depend on how the branches
// of an [agenttrace.Parallel] group were scheduled.
func Trajectory(t testing.TB, src Source, want []Call, mode Mode, args ArgMode) bool {
	t.Helper()
	return check(t, src, "the trajectory", func(s subject) *failure {
		if mode < Strict || mode > InOrder || args < ExactArgs || args > SupersetArgs {
			return s.cannot("mode %d or argument mode %d is unknown", mode, args)
		}
		j := trajectoryJudge{subject: s, mode: mode, want: make([]match.Call, len(want))}
		for i, c := range want {
			j.want[i].Name = c.Name
			if c.Args != nil {
				var err error
				if j.want[i].Args, err = match.Wanted(c.Args); err != nil {
					return s.cannot("the arguments of wanted call %d, %s: %v", i+1, c.Name, err)
				}
			}
		}
		j.matcher = match.New(j.want, argRules[args])

		roots, strays := s.tops()
		if lost := ofKind(within(strays...), agenttrace.Tool); len(lost) > 0 {
			return s.cannot("%s belonged to no root", text.Count(len(lost), "tool run")).blame(lost, func(r agenttrace.Run) evidence {
				return s.pointAt(r, "its root is unknown")
			})
		}
		if f := s.incomplete(); f != nil {
			return f
		}
		if len(roots) == 0 {
			return s.cannot("the trace has no root")
		}
		wrong := where(roots, func(root agenttrace.Run) bool { return !j.judge(root).holds() })
		if len(wrong) == 0 {
			return nil
		}
		return s.fail("(%s) held in %d of %s", modeNames[mode], len(roots)-len(wrong), text.Count(len(roots), "root")).blame(wrong, func(root agenttrace.Run) evidence {
			e := j.explain(j.judge(root))
			e.title, e.top = "differs in root "+nth(roots, root)+s.origin(root), root
			e.details = append(e.details, bareRootAdvice(root)...)
			return e
		})
	})
}

type trajectoryJudge struct {
	subject
	mode    Mode
	want    []match.Call
	matcher *match.Matcher
}

// A verdict lists the positions of the calls at fault.
type verdict struct {
	tools          agenttrace.Runs
	got            []match.Call
	extra, missing []int
	after          int // under InOrder, 1 more than the position of the last call that matched
	race           race
	racy           bool // the calls matched, but only by chance
}

func (v verdict) holds() bool { return len(v.extra)+len(v.missing) == 0 && !v.racy }

func (j trajectoryJudge) judge(root agenttrace.Run) verdict {
	runs := within(root)
	v := verdict{tools: ofKind(runs, agenttrace.Tool)}
	parallel := slices.ContainsFunc(runs, func(r agenttrace.Run) bool { return r.Group() != 0 })
	for _, r := range v.tools {
		v.got = append(v.got, match.Call{Name: r.Name(), Args: r.Input()})
	}
	switch j.mode {
	case Strict:
		n := j.matcher.Prefix(v.got)
		if n < len(v.got) {
			v.extra = []int{n}
		}
		if n < len(j.want) {
			v.missing = []int{n}
		}
		if parallel && v.holds() {
			v.race, v.racy = findRace(root, v.tools, j.matcher.Alike)
		}
	case InOrder:
		at := j.matcher.Subsequence(v.got)
		if len(at) < len(j.want) {
			v.missing = []int{len(at)}
		}
		if len(at) > 0 {
			v.after = at[len(at)-1] + 1
		}
		for k := 1; parallel && v.holds() && k < len(at); k++ {
			v.race, v.racy = race{at[k-1], at[k]}, sideBySide(v.tools[at[k-1]], v.tools[at[k]])
		}
		// Other calls than the first that fit may have a fixed order.
		v.racy = v.racy && !chained(v.tools, len(j.want), j.matcher.Fits(v.got))
	default:
		v.extra, v.missing = j.matcher.Best(v.got)
		if j.mode == Subset {
			v.missing = nil
		}
		if j.mode == Superset {
			v.extra = nil
		}
	}
	return v
}

func (s subject) showCall(c match.Call) string {
	if len(c.Args) == 0 {
		return c.Name
	}
	return c.Name + " " + s.preview(c.Args)
}

func (j trajectoryJudge) explain(v verdict) evidence {
	var e evidence
	if v.racy {
		a, b := v.race.a, v.race.b
		e.details = []string{fmt.Sprintf("calls %d and %d are in one Parallel group, so their order is chance; use Unordered or Superset", a+1, b+1)}
		e.marks = []mark{{v.tools[a], fmt.Sprint("call ", a+1)}, {v.tools[b], fmt.Sprint("call ", b+1)}}
		return e
	}
	for _, i := range v.missing {
		line := fmt.Sprintf("missing: wanted call %d, %s", i+1, j.showCall(j.want[i]))
		if v.after > 0 {
			line += fmt.Sprintf(", after call %d, %s", v.after, j.showCall(v.got[v.after-1]))
		}
		e.details = append(e.details, line)
	}
	e.details = clip(e.details, maxDetails/2)
	for _, i := range v.extra {
		e.details = append(e.details, fmt.Sprintf("not wanted: call %d, %s", i+1, j.showCall(v.got[i])))
		e.marks = append(e.marks, mark{v.tools[i], "not wanted"})
	}
	if j.mode == Strict && len(e.details) == 2 {
		i := v.extra[0]
		e.details = []string{fmt.Sprintf("call %d: got %s, want %s", i+1, j.showCall(v.got[i]), j.showCall(j.want[i]))}
		e.marks[0].says = "want " + j.want[i].Name + " here"
	}
	if len(e.marks) == 0 {
		if i := slices.IndexFunc(v.got, func(c match.Call) bool { return c.Name == j.want[v.missing[0]].Name }); i >= 0 {
			e.marks = []mark{{v.tools[i], fmt.Sprintf("call %d, %s", i+1, j.showCall(v.got[i]))}}
		}
	}
	return e
}
