package agenttrace

import (
	"math"
	"slices"
	"time"

	"github.com/agenttrace/agenttrace/internal/selector"
)

// A Filter selects the runs that meet all of its conditions.
// The zero Filter selects every run.
type Filter struct {
	Kind   Kind   // Auto means any; MCP means the tool calls to the server that Name matches
	Name   string // * matches any text; \* is a star and \\ a backslash
	Server string // a pattern like Name, for the MCP server of a tool call
	Root   bool   // only roots
	OK     bool   // only runs that ended well
	Failed bool   // only runs that failed
	Tags   []string
	Meta   map[string]string
}

// ParseFilter parses a selector: kind:name, or a bare name of any kind.
//
//	agent:answer
//	llm:llama3:8b                      the kind ends at the first colon
//	tool:fetch_*                       * matches any text
//	tool:"guard[pii]"                  a name in Go quotes is literal
//	root:*                             roots, of any kind
//	mcp:weather                        the tool calls to that server
//	tool:*[failed]  tool:fetch[ok]     by outcome
//	tool:search[server=docs]           by server
//	retriever:*[tag=canary][env=prod]  by tag and metadata
//
// The error for a malformed selector gives the column of the fault.
func ParseFilter(text string) (Filter, error) {
	s, err := selector.Parse(text)
	if err != nil {
		return Filter{}, err
	}
	f := Filter{Kind: Kind(s.Kind), Name: s.Name, Server: s.Server, Root: s.Root, OK: s.OK, Failed: s.Failed, Tags: s.Tags, Meta: s.Meta}
	if f.Kind == MCP {
		f.Kind, f.Name, f.Server = Tool, "", s.Name
	}
	return f, nil
}

// Runs is a list of runs.
type Runs []Run

// Runs returns the runs that f selects, in start order.
func (tr *Trace) Runs(f Filter) Runs {
	name, server := selector.Compile(f.Name), selector.Compile(f.Server)
	needServer, mcp := f.Server != "", selector.Pattern{}
	if f.Kind == MCP {
		f.Kind, needServer, mcp, name = Tool, true, name, mcp
	}
	kind, ok := f.Kind.code()
	if !ok {
		return nil
	}
	var runs Runs
	if kind == autoCode && f.Name == "" && !needServer && !f.Root && !f.Failed && len(f.Tags)+len(f.Meta) == 0 {
		runs = slices.Grow(runs, len(tr.runs))
	}
	for i := range tr.links {
		if kind != autoCode && kind != tr.links[i].kind {
			continue
		}
		r, rec := tr.run(i), tr.runs[i]
		switch {
		case f.Root && !r.isRoot(),
			f.OK && rec.flags&(ended|failed) != ended,
			f.Failed && !rec.has(failed),
			!name.Match(r.Name()),
			needServer && (r.Server() == "" || !server.Match(r.Server()) || !mcp.Match(r.Server())),
			len(f.Tags)+len(f.Meta) > 0 && !rec.rare().hasAll(f.Tags, f.Meta):
			continue
		}
		runs = push(runs, r)
	}
	return runs
}

func (x *extra) hasAll(tags []string, meta map[string]string) bool {
	for _, tag := range tags {
		if !slices.Contains(x.tags, tag) {
			return false
		}
	}
	for key, want := range meta {
		if got, ok := x.meta[key]; !ok || got != want {
			return false
		}
	}
	return true
}

// Latency returns a percentile of the durations of the runs that are done, by
// nearest rank: 95 for p95, 100 for the slowest. It is 0 if none is done.
func (rs Runs) Latency(percentile float64) time.Duration {
	durations := make([]time.Duration, 0, len(rs))
	for _, r := range rs {
		if r.Done() {
			durations = append(durations, r.Duration())
		}
	}
	if len(durations) == 0 {
		return 0
	}
	slices.Sort(durations)
	// The margin keeps a product such as 99.9% of 1000 from rounding up a rank.
	rank := math.Ceil(min(percentile, 100)*float64(len(durations))/100 - 1e-9)
	if rank >= 1 {
		return durations[int(rank)-1]
	}
	return durations[0]
}
