package assert

import (
	"github.com/agenttrace/agenttrace"
	"github.com/agenttrace/agenttrace/internal/match"
)

// A request is a tool call that a model asked for.
type request struct {
	agenttrace.ToolCall
	asker, answer agenttrace.Run // answer is the zero Run if the tool never ran
	branch        agenttrace.Run // the asker's, if it is in one
}

func (r *request) answered() bool { return r.answer.Kind() != "" }

// pairRequests gives each tool run under the tops to a request before it that it answers.
func pairRequests(tops agenttrace.Runs) []*request {
	runs := within(tops...)
	var requests []*request
	b := backlog{branchesOf(runs), map[demand][]*request{}}
	for _, llm := range ofKind(runs, agenttrace.LLM) {
		for _, call := range ownToolCalls(llm) {
			req := &request{ToolCall: call, asker: llm, branch: b.branches[llm]}
			requests = append(requests, req)
			b.add(req)
		}
	}
	if len(requests) == 0 {
		return nil
	}
	// A branch's own tools go first, so that a run outside it takes no request that only they can answer.
	for _, tool := range where(ofKind(runs, agenttrace.Tool), func(tool agenttrace.Run) bool { return !b.answerNear(tool) }) {
		b.answerFar(tool)
	}
	return requests
}

// branchesOf maps runs, parents first, to the innermost branch of a Parallel group that holds them.
// A lone model call is no branch: the tools that it asks for may well be started beside it.
func branchesOf(runs agenttrace.Runs) map[agenttrace.Run]agenttrace.Run {
	branches := map[agenttrace.Run]agenttrace.Run{}
	for _, r := range runs {
		if r.Group() != 0 && r.Kind() != agenttrace.LLM {
			branches[r] = r
		} else if parent, ok := r.Parent(); ok && len(branches) > 0 {
			if branch, ok := branches[parent]; ok {
				branches[r] = branch
			}
		}
	}
	return branches
}

// A backlog holds the requests that await a tool run, oldest first.
type backlog struct {
	branches map[agenttrace.Run]agenttrace.Run
	waiting  map[demand][]*request
}

// A demand is a call that was asked for in one branch, outside all branches, or in any branch.
type demand struct {
	name, args string
	branch     agenttrace.Run
	anyBranch  bool
}

func (b backlog) add(req *request) {
	queue := func(d demand) { b.waiting[d] = append(b.waiting[d], req) }
	args, sole := match.Essence(req.Args)
	for _, args := range [...]string{args, sole} {
		if args == "" {
			continue
		}
		if queue(demand{req.Name, args, req.branch, false}); req.branch.Kind() != "" {
			queue(demand{name: req.Name, args: args, anyBranch: true})
		}
	}
}

// answerNear gives tool to a request from its own branch, or else from one around it, if there is such.
func (b backlog) answerNear(tool agenttrace.Run) bool {
	args, _ := match.Essence(tool.Input())
	for branch := b.branches[tool]; ; {
		if queue := b.open(demand{tool.Name(), args, branch, false}); len(queue) > 0 && started(queue[0].asker) < started(tool) {
			queue[0].answer = tool
			return true
		}
		if branch.Kind() == "" {
			return false
		}
		parent, _ := branch.Parent()
		branch = b.branches[parent]
	}
}

// answerFar gives tool to a request from a branch that it is not side by side with, if there is such.
func (b backlog) answerFar(tool agenttrace.Run) {
	if len(b.branches) == 0 {
		return
	}
	args, _ := match.Essence(tool.Input())
	for _, req := range b.open(demand{name: tool.Name(), args: args, anyBranch: true}) {
		if started(req.asker) > started(tool) {
			return
		}
		if !req.answered() && !sideBySide(req.branch, tool) {
			req.answer = tool
			return
		}
	}
}

// open returns the queue for d, from its first request that is not answered.
func (b backlog) open(d demand) []*request {
	queue := b.waiting[d]
	for len(queue) > 0 && queue[0].answered() {
		queue = queue[1:]
		b.waiting[d] = queue
	}
	return queue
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
