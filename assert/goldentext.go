package assert

import (
	"cmp"
	"fmt"
	"iter"
	"slices"
	"strconv"
	"strings"

	"github.com/agenttrace/agenttrace"
	"github.com/agenttrace/agenttrace/internal/jsonscan"
	"github.com/agenttrace/agenttrace/internal/match"
	"github.com/agenttrace/agenttrace/internal/selector"
	"github.com/agenttrace/agenttrace/internal/text"
)

// Users commit these files. Any change to the text of one needs a new version,
// and files of the old version must go on passing.
const (
	goldenFormat  = "agenttrace golden "
	goldenVersion = "1"
	edgesHeading  = "edges"
)

func (s subject) goldenLines(o goldenOptions) []string {
	header := goldenFormat + goldenVersion
	for i, on := range []bool{o.ordered, o.usage, o.payloads} {
		if on {
			header += []string{" +order", " +usage", " +payloads"}[i]
		}
	}
	lines := appendShapes([]string{header, ""}, s.shapes(o))

	topology := s.Topology()
	labels := make(map[string]string, len(topology.Nodes))
	for _, n := range topology.Nodes {
		labels[n.ID] = selector.Format(string(n.Kind), n.Name)
	}
	addEdges := func(edges []agenttrace.Edge, verb string) {
		for _, e := range edges {
			lines = append(lines, fmt.Sprintf("%s %s %s ×%d", labels[e.From], verb, labels[e.To], e.Calls))
		}
	}
	lines = append(lines, "", edgesHeading)
	if addEdges(topology.Edges, "->"); o.ordered {
		addEdges(topology.Loops, "back to")
	}
	return lines
}

// A shape is a subtree as a golden file shows it. Equal subtrees share one.
type shape struct {
	id       int
	line     string
	payloads []string
	children []repeat
}

// A repeat is a shape that occurs several times in a row.
type repeat struct {
	*shape
	times int
}

// A shaper turns runs into shapes.
type shaper struct {
	subject
	goldenOptions
	strays map[agenttrace.Run]bool
	turns  map[agenttrace.Run]lane // the llm run that asked for each tool run, or its Parallel group
	known  map[string]*shape
	key    []byte // scratch
}

func (s subject) shapes(o goldenOptions) []repeat {
	roots, strays := s.tops()
	sh := shaper{subject: s, goldenOptions: o, strays: setOf(strays), known: map[string]*shape{}}
	// Strays arrive in any order, so they come last, sorted, even when order is kept.
	tops := slices.Concat(roots, strays)
	if o.ordered {
		sh.findTurns(tops)
	}
	// Breadth first, each run's children lie side by side, after the run.
	runs, firstChild := slices.Grow(slices.Clone(tops), s.Len()), make([]int, 0, s.Len()+1)
	for i := 0; i < len(runs); i++ {
		firstChild = append(firstChild, len(runs))
		runs = append(runs, runs[i].Children()...)
	}
	firstChild = append(firstChild, len(runs))
	shapes := make([]*shape, len(runs))
	for i, r := range slices.Backward(runs) {
		from, to := firstChild[i], firstChild[i+1]
		shapes[i] = sh.shapeOf(r, sh.arrange(runs[from:to], shapes[from:to]))
	}
	return sh.arrange(tops, shapes[:len(tops)])
}

func (sh *shaper) shapeOf(r agenttrace.Run, children []repeat) *shape {
	line, payloads := sh.line(r), sh.payloadLines(r)
	sh.key = append(sh.key[:0], line...)
	for _, p := range payloads {
		sh.key = append(append(sh.key, '\n'), p...)
	}
	for _, c := range children {
		sh.key = strconv.AppendInt(append(sh.key, 0), int64(c.id), 36)
		sh.key = strconv.AppendInt(append(sh.key, '*'), int64(c.times), 36)
	}
	known := sh.known[string(sh.key)]
	if known == nil {
		known = &shape{len(sh.known), line, payloads, children}
		sh.known[string(sh.key)] = known
	}
	return known
}

func (sh *shaper) line(r agenttrace.Run) string {
	line := sh.label(r)
	if server := r.Server(); server != "" {
		line += " on " + selector.Format(string(agenttrace.MCP), sh.Redact(server))
	}
	if sh.usage {
		if model := r.Model(); model != "" && model != r.Name() {
			line += " model " + strconv.Quote(sh.Redact(model))
		}
		if u, ok := r.Usage(); ok {
			line += fmt.Sprintf(" %d in, %d out", u.Input, u.Output)
			for i, n := range []int{u.CacheRead, u.CacheWrite, u.Reasoning} {
				if n > 0 {
					line += fmt.Sprintf(", %d %s", n, []string{"cache read", "cache write", "reasoning"}[i])
				}
			}
		}
	}
	if sh.strays[r] {
		line += " (no parent)"
	}
	if r.Err() != nil {
		line += " ✗"
	}
	return line
}

func (sh *shaper) payloadLines(r agenttrace.Run) []string {
	if !sh.payloads {
		return nil
	}
	var lines []string
	add := func(what string, payload []byte) {
		// Decoding sorts the keys and settles the spelling of strings.
		if v, ok := match.Decode([]byte(sh.Redact(string(payload)))); ok {
			if settled, err := jsonscan.Marshal(v); err == nil { // it fails past 10,000 levels
				payload = settled
			}
		}
		lines = append(lines, strings.TrimSpace(text.Escape("| "+sh.Redact(what)+" "+string(payload))))
	}
	addText := func(what, s string) {
		quoted, _ := jsonscan.Marshal(s)
		add(what, quoted)
	}
	// A provider's own JSON has ids and times in it; the conversation has none.
	if ms := conversationOf(r); ms != nil {
		for _, m := range ms {
			if m.Content != "" || len(m.ToolCalls) == 0 {
				addText(m.Role, m.Content)
			}
			for _, call := range m.ToolCalls {
				add(m.Role+" calls "+call.Name, call.Args)
			}
		}
	} else {
		if input := r.Input(); input != nil {
			add("in", input)
		}
		if output := r.Output(); output != nil {
			add("out", output)
		}
	}
	if err := r.Err(); err != nil {
		addText("error", err.Error())
	}
	return lines
}

// conversationOf returns the messages of an llm run, if they cover both its input and its output.
func conversationOf(r agenttrace.Run) []agenttrace.Message {
	if r.Kind() != agenttrace.LLM {
		return nil
	}
	ms := r.Messages()
	if len(ms) < 2 || ms[0].Role == "assistant" || ms[len(ms)-1].Role != "assistant" {
		return nil
	}
	return ms
}

// findTurns gives each tool run to the latest model turn that asked for a tool of its name.
// The model calls of a Parallel group have no latest, so they are one turn, for the tools after the group.
func (sh *shaper) findTurns(tops agenttrace.Runs) {
	sh.turns = map[agenttrace.Run]lane{}
	type ask struct {
		scope agenttrace.Run // the agent or tool that the run works for
		name  string
	}
	scopes, asked := map[agenttrace.Run]agenttrace.Run{}, map[ask][]lane{}
	runs, children := within(tops...), map[agenttrace.Run]int{}
	for _, r := range runs {
		parent, _ := r.Parent()
		if children[parent]++; parent.Kind() == agenttrace.Agent || parent.Kind() == agenttrace.Tool || parent.Group() != 0 {
			scopes[r] = parent
		} else {
			scopes[r] = scopes[parent]
		}
	}
	// reach yields two scopes, since in a graph one node calls the model and a sibling node
	// runs the tools. With each comes the group through which r is in it.
	reach := func(r agenttrace.Run) iter.Seq2[agenttrace.Run, int] {
		return func(yield func(agenttrace.Run, int) bool) {
			if scope := scopes[r]; yield(scope, r.Group()) && scope.Kind() != "" {
				yield(scopes[scope], cmp.Or(scope.Group(), r.Group()))
			}
		}
	}
	for _, r := range ofKind(runs, agenttrace.LLM, agenttrace.Tool) {
		if r.Kind() == agenttrace.LLM {
			calls := ownToolCalls(r)
			for scope, group := range reach(r) {
				turn := lane{group: group}
				if group == 0 {
					turn.child = r
				}
				for _, call := range calls {
					k := ask{scope, call.Name}
					if len(asked[k]) > 0 && asked[k][0] != turn {
						asked[k] = nil
					}
					asked[k] = append(asked[k], turn)
				}
			}
			continue
		}
		for scope, group := range reach(r) {
			if k := (ask{scope, r.Name()}); len(asked[k]) > 0 && asked[k][0] != (lane{group: group}) {
				sh.turns[r], asked[k] = asked[k][0], asked[k][1:]
				break
			}
		}
	}
	// A run that only wraps a tool, such as a retry or a graph's node, is part of the turn too.
	for _, r := range slices.Backward(runs) {
		if turn, asked := sh.turns[r]; asked {
			if parent, ok := r.Parent(); ok && children[parent] == 1 && parent.Kind() != agenttrace.Tool {
				sh.turns[parent] = turn
			}
		}
	}
}

// arrange puts siblings in the file's order, and folds equal neighbours.
func (sh *shaper) arrange(runs agenttrace.Runs, shapes []*shape) []repeat {
	if len(runs) == 0 {
		return nil
	}
	if !sh.ordered {
		return sortShapes(shapes)
	}
	// Siblings with no order among them form a batch, at the place of its first.
	type batchKey struct {
		group int
		turn  lane
		stray bool
	}
	var batches [][]*shape
	index := map[batchKey]int{}
	for i, r := range runs {
		key := batchKey{stray: sh.strays[r]}
		if key.group = r.Group(); key.group == 0 {
			key.turn = sh.turns[r]
		}
		at, ok := index[key]
		if !ok || key == (batchKey{}) {
			at, batches = len(batches), append(batches, nil)
			index[key] = at
		}
		batches[at] = append(batches[at], shapes[i])
	}
	var arranged []repeat
	for _, batch := range batches {
		for _, r := range sortShapes(batch) {
			arranged = appendRepeat(arranged, r)
		}
	}
	return arranged
}

func appendRepeat(list []repeat, r repeat) []repeat {
	if n := len(list) - 1; n >= 0 && list[n].shape == r.shape {
		list[n].times += r.times
		return list
	}
	return append(list, r)
}

func sortShapes(shapes []*shape) []repeat {
	// Folding first leaves few to compare by content.
	slices.SortFunc(shapes, func(a, b *shape) int { return cmp.Compare(a.id, b.id) })
	var folded []repeat
	for _, s := range shapes {
		folded = appendRepeat(folded, repeat{s, 1})
	}
	slices.SortFunc(folded, func(a, b repeat) int { return compareShapes(a.shape, b.shape) })
	return folded
}

// compareShapes orders shapes by their content alone.
func compareShapes(a, b *shape) int {
	for a != b {
		if c := cmp.Or(strings.Compare(a.line, b.line), slices.Compare(a.payloads, b.payloads)); c != 0 {
			return c
		}
		i := 0
		for i < len(a.children) && i < len(b.children) && a.children[i] == b.children[i] {
			i++
		}
		if i == len(a.children) || i == len(b.children) {
			return cmp.Compare(len(a.children), len(b.children))
		}
		if a.children[i].shape == b.children[i].shape {
			return cmp.Compare(a.children[i].times, b.children[i].times)
		}
		a, b = a.children[i].shape, b.children[i].shape
	}
	return 0
}

// appendShapes indents with spaces alone: with branches drawn, one new run
// would change its neighbours' lines too.
func appendShapes(lines []string, tops []repeat) []string {
	for stack := [][]repeat{tops}; len(stack) > 0; {
		depth := len(stack) - 1
		if len(stack[depth]) == 0 {
			stack = stack[:depth]
			continue
		}
		r := stack[depth][0]
		stack[depth] = stack[depth][1:]
		indent := strings.Repeat("  ", min(depth, text.MaxIndent))
		line := indent + text.DepthMark(depth) + r.line
		if r.times > 1 {
			line += " ×" + strconv.Itoa(r.times)
		}
		lines = append(lines, line)
		for _, p := range r.payloads {
			lines = append(lines, indent+"  "+p)
		}
		stack = append(stack, r.children)
	}
	return lines
}
