// Package match compares the tool calls that were made with those that were wanted.
package match

import (
	"encoding/binary"
	"slices"
)

// A Call is a tool's name and its arguments as JSON. A wanted call with nil
// Args matches any arguments; a call that was made with nil Args recorded none.
type Call struct {
	Name string
	Args []byte
}

// An ArgRule says how the arguments of two calls must relate.
type ArgRule int

// The rules. Subset and Superset relate the top-level members of the call that
// was made to those of the wanted one.
const (
	Exact ArgRule = iota
	Ignore
	Subset
	Superset
)

// A Matcher holds the wanted calls.
//
// It reduces each call to a set of facts, such as "the name is search" and
// "page is 2", so that under any rule a match is one set within another.
type Matcher struct {
	rule  ArgRule
	ids   map[fact]int32
	wants []facts
}

type fact struct {
	about      byte
	key, value string
}

type facts struct {
	set   []int32 // sorted
	outer bool    // a wanted call whose facts must include those of the call made
}

// New returns a matcher for the wanted calls.
func New(want []Call, rule ArgRule) *Matcher {
	m := &Matcher{rule: rule, ids: map[fact]int32{}}
	for _, c := range want {
		m.wants = append(m.wants, m.facts(c, true))
	}
	return m
}

func (m *Matcher) facts(c Call, wanted bool) facts {
	var f facts
	add := func(about byte, key, value string) {
		id, ok := m.ids[fact{about, key, value}]
		if !ok && wanted {
			id = int32(len(m.ids)) + 1
			m.ids[fact{about, key, value}] = id
		}
		f.set = append(f.set, id) // 0 stands for every fact that no wanted call has
	}
	add('n', "", c.Name)
	if m.rule == Ignore || wanted && c.Args == nil || f.set[0] == 0 {
		return f
	}
	f.outer = wanted && m.rule == Subset
	args := arguments(c.Args)
	if object, ok := args.(map[string]any); ok && m.rule != Exact {
		add('o', "", "")
		for key, value := range object {
			add('m', key, canonical(value))
		}
		// Arguments that were not recorded must not pass for a subset of anything.
		if c.Args == nil || f.outer && len(object) == 0 {
			add('0', "", "")
		}
	} else {
		add('v', "", canonical(args))
	}
	slices.Sort(f.set)
	f.set = slices.Compact(f.set)
	return f
}

func (want facts) matches(got facts) bool {
	inner, outer := want.set, got.set
	if want.outer {
		inner, outer = outer, inner
	}
	for _, id := range inner {
		at, ok := slices.BinarySearch(outer, id)
		if !ok {
			return false
		}
		outer = outer[at+1:]
	}
	return true
}

// Prefix returns how many calls, from the first on, match the wanted call at their position.
func (m *Matcher) Prefix(got []Call) int {
	n := 0
	for n < len(got) && n < len(m.wants) && m.wants[n].matches(m.facts(got[n], false)) {
		n++
	}
	return n
}

// Subsequence returns the positions in got of the wanted calls, in order, as far as they occur.
func (m *Matcher) Subsequence(got []Call) []int {
	var at []int
	for i, c := range got {
		if len(at) < len(m.wants) && m.wants[len(at)].matches(m.facts(c, false)) {
			at = append(at, i)
		}
	}
	return at
}

// Alike reports whether the wanted calls i and j ask for the same.
func (m *Matcher) Alike(i, j int) bool { return slices.Equal(m.wants[i].set, m.wants[j].set) }

// Fits returns a function that reports whether a wanted call matches one of got, each by position.
func (m *Matcher) Fits(got []Call) func(want, got int) bool {
	made := m.allFacts(got)
	return func(want, got int) bool { return m.wants[want].matches(made[got]) }
}

func (m *Matcher) allFacts(got []Call) []facts {
	made := make([]facts, len(got))
	for i, c := range got {
		made[i] = m.facts(c, false)
	}
	return made
}

// Best pairs as many calls with wanted ones as can be, in any order, and
// returns the positions of those that are left over on each side.
func (m *Matcher) Best(got []Call) (extra, missing []int) {
	left, right := classesOf(m.wants), classesOf(m.allFacts(got))
	net := newNetwork(left, right)
	leftIndex, rightIndex := indexOf(left), indexOf(right)
	for l, want := range left {
		if !want.outer {
			for _, r := range rightIndex.rarest(want.set) {
				if want.matches(right[r].facts) {
					net.connect(l, r)
				}
			}
		}
	}
	if m.rule == Subset {
		for r, made := range right {
			for _, l := range leftIndex.rarest(made.set) {
				if left[l].outer && left[l].matches(made.facts) {
					net.connect(l, r)
				}
			}
		}
	}
	net.saturate()
	return leftOver(right, net.spareRight), leftOver(left, net.spareLeft)
}

// A class is the calls that have the same facts, and so are interchangeable.
type class struct {
	facts
	members []int
}

func classesOf(calls []facts) []class {
	var classes []class
	var key []byte
	index := map[string]int{}
	for i, f := range calls {
		key = key[:0]
		for _, id := range f.set {
			key = binary.AppendUvarint(key, uint64(id))
		}
		c, ok := index[string(key)]
		if !ok {
			c, classes = len(classes), append(classes, class{facts: f})
			index[string(key)] = c
		}
		classes[c].members = append(classes[c].members, i)
	}
	return classes
}

func leftOver(classes []class, spare []int) []int {
	var positions []int
	for c, n := range spare {
		positions = append(positions, classes[c].members[len(classes[c].members)-n:]...)
	}
	slices.Sort(positions)
	return positions
}

// An index lists the classes that have each fact.
type index map[int32][]int

func indexOf(classes []class) index {
	x := index{}
	for c, class := range classes {
		for _, id := range class.set {
			x[id] = append(x[id], c)
		}
	}
	return x
}

// rarest returns a short list that has every class with all these facts.
func (x index) rarest(set []int32) []int {
	best := x[set[0]]
	for _, id := range set[1:] {
		if len(x[id]) < len(best) {
			best = x[id]
		}
	}
	return best
}
