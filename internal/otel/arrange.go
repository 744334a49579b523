package otel

import (
	"cmp"

	"github.com/agenttrace/agenttrace/internal/tracefile"
)

// The values of [Node.Parent] that are no index.
const (
	NoParent      = -1
	MissingParent = -2 // it has one that was never seen
)

// A Node is a span in the tree that [Arrange] works on.
type Node struct {
	Parent     int // an index into the nodes
	Role       Role
	Kind, Name string
	Usage      *tracefile.Usage
	Start      int64 // later is greater
	Failed     bool

	// Arrange sets the rest, and changes Parent and Usage.

	Drop bool // it is no run
	// Via is the node, this one or a dropped ancestor, whose link to its parent this node's now is.
	Via int
	// SameCall is set on an MCP server's span that was dropped in favour of its client's, the Parent.
	SameCall bool
	// Wrapper is the model call that was dropped in favour of this one, or NoParent.
	Wrapper int
	// FailsFor is the dropped wrapper whose failure this call takes over, or NoParent.
	FailsFor int
}

// Arrange turns a tree of spans into a tree of runs:
//
//   - A Plain span is dropped unless it is a root, or holds usage that no model call accounts for.
//   - A model call with a child of the same kind and name is a wrapper, and dropped.
//     If it failed and none of its calls did, the last of them takes over the failure.
//   - An MCP server's span under its client's is the same call, and dropped.
//   - The children of a dropped span move up to the nearest run, and so does a tool under an llm.
//   - Usage that a span repeats from the model calls below it is forgotten.
//
// Final nodes take part only as parents. Time is linear, and cycles are safe.
func Arrange(nodes []Node) {
	forgetRepeatedUsage(nodes)
	for i := range nodes {
		n := &nodes[i]
		n.Via, n.Wrapper, n.FailsFor = i, NoParent, NoParent
		n.Drop = n.Role == Plain && n.Parent != NoParent && n.Usage == nil
	}
	dropWrappers(nodes)
	handDownFailures(nodes)
	lift(nodes)
	for i := range nodes {
		if n := &nodes[i]; n.Role == MCPServer && n.Parent >= 0 && nodes[n.Parent].Role == MCPClient {
			n.Drop, n.SameCall = true, true
		}
	}
	lift(nodes)
	for i := range nodes {
		n := &nodes[i]
		if n.Role == Final || n.Kind != tracefile.Tool || n.Parent < 0 {
			continue
		}
		if p := &nodes[n.Parent]; p.Role != Final && p.Kind == tracefile.LLM && p.Parent != NoParent {
			n.Parent, n.Via = p.Parent, p.Via
		}
	}
}

func forgetRepeatedUsage(nodes []Node) {
	aboveModel := make([]bool, len(nodes))
	for i := range nodes {
		if tracefile.IsModel(nodes[i].Kind) {
			for p := nodes[i].Parent; p >= 0 && !aboveModel[p]; p = nodes[p].Parent {
				aboveModel[p] = true
			}
		}
	}
	for i := range nodes {
		n := &nodes[i]
		partOfCall := n.Role == Plain && n.Parent >= 0 && tracefile.IsModel(nodes[n.Parent].Kind)
		if n.Role != Final && !tracefile.IsModel(n.Kind) && (aboveModel[i] || partOfCall) {
			n.Usage = nil
		}
	}
}

// dropWrappers hands a wrapper's usage down to a child only when no child has its own.
func dropWrappers(nodes []Node) {
	wrapper := func(i int) *Node {
		n := &nodes[i]
		if n.Role == Final || !tracefile.IsModel(n.Kind) || n.Parent < 0 || n.Parent == i {
			return nil
		}
		if p := &nodes[n.Parent]; p.Role != Final && p.Kind == n.Kind && p.Name == n.Name {
			return p
		}
		return nil
	}
	for i := range nodes {
		if p := wrapper(i); p != nil {
			nodes[i].Wrapper = nodes[i].Parent
			if p.Drop = true; nodes[i].Usage != nil {
				p.Usage = nil
			}
		}
	}
	for i := range nodes {
		if p := wrapper(i); p != nil && p.Usage != nil {
			nodes[i].Usage, p.Usage = p.Usage, nil
		}
	}
}

// handDownFailures keeps a failure that only a wrapper shows, such as a reply that did not fit its schema.
func handDownFailures(nodes []Node) {
	heirs := map[int]int{} // by wrapper: a call in it that failed, or else the last
	for i := range nodes {
		n := &nodes[i]
		if n.Wrapper == NoParent {
			continue
		}
		if h, ok := heirs[n.Wrapper]; !ok || !nodes[h].Failed && (n.Failed || n.Start >= nodes[h].Start) {
			heirs[n.Wrapper] = i
		}
	}
	for w, h := range heirs {
		for wraps := nodes[w].Failed; wraps && !nodes[h].Failed; {
			at := h
			if h, wraps = heirs[at]; !wraps {
				nodes[at].FailsFor = w
			}
		}
	}
}

// lift points every node past its dropped ancestors. A cycle of dropped nodes counts as a missing parent.
func lift(nodes []Node) {
	const (
		unseen = iota
		onPath
		lifted
	)
	state := make([]uint8, len(nodes))
	var path []int
	for i := range nodes {
		for at := i; state[at] == unseen; {
			state[at] = onPath
			path = append(path, at)
			if p := nodes[at].Parent; p >= 0 && nodes[p].Drop {
				at = p
			}
		}
		for ; len(path) > 0; path = path[:len(path)-1] {
			at := path[len(path)-1]
			n := &nodes[at]
			if p := n.Parent; p >= 0 && nodes[p].Drop {
				n.Parent, n.Via = nodes[p].Parent, nodes[p].Via
				if state[p] == onPath {
					n.Parent = MissingParent
				}
			}
			state[at] = lifted
		}
	}
}

// mergeCall adds what an MCP server's span says of a call to what its client's does.
func mergeCall(client, server *tracefile.Run) {
	if server.Server != "" {
		client.Server = server.Server
	}
	client.Failed = client.Failed || server.Failed
	if client.Err == "" {
		client.Err = server.Err
	}
	if client.Input == nil {
		client.Input = server.Input
	}
	if client.Output == nil {
		client.Output = server.Output
	}
}

// mergeWrapper adds what only a wrapper says of a model call. A framework's span often has the
// messages, and the client library's inside it none.
func mergeWrapper(call, wrapper *tracefile.Run) {
	if call.Prompt == nil && call.Input == nil {
		call.Prompt, call.Input = wrapper.Prompt, wrapper.Input
	}
	if call.Reply == nil && call.Output == nil {
		call.Reply, call.Output = wrapper.Reply, wrapper.Output
	}
	if !call.HasCost {
		call.Cost, call.HasCost = wrapper.Cost, wrapper.HasCost
	}
	call.Tags = append(call.Tags, wrapper.Tags...)
	for key, value := range wrapper.Meta {
		if call.Meta == nil {
			call.Meta = map[string]string{}
		}
		call.Meta[key] = cmp.Or(call.Meta[key], value)
	}
}
