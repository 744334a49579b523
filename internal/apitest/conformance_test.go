package apitest

import (
	"bytes"
	"cmp"
	"encoding/json"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"testing"
	"time"

	at "github.com/agenttrace/agenttrace"
	"github.com/agenttrace/agenttrace/internal/testenv"
)

type wantGraph struct {
	Nodes []wantNode
	Edges []wantEdge
}

type wantNode struct {
	ID, Name, Type string
	Source         string
	Calls          int   `json:"invocation_count"`
	Errors         int   `json:"error_count"`
	Milliseconds   int64 `json:"total_duration_ms"`
}

type wantEdge struct {
	Source, Target string
	Count          int
}

// readFirst decodes the first of the named files that exists.
func readFirst(t *testing.T, v any, dir string, names ...string) {
	for _, name := range names {
		if b, err := os.ReadFile(filepath.Join(dir, name)); err == nil {
			if err := json.Unmarshal(b, v); err != nil {
				t.Fatal(err)
			}
			return
		}
	}
}

func readEvents(t *testing.T, dir string) (events []at.Event) {
	b, err := os.ReadFile(filepath.Join(dir, "events.jsonl"))
	if err != nil {
		t.Fatal(err)
	}
	for line := range bytes.Lines(b) {
		var e struct {
			Type      at.EventType `json:"event_type"`
			Run       string       `json:"run_id"`
			Parent    string       `json:"parent_run_id"`
			Timestamp time.Time
			Agent     string `json:"agent_name"`
			Tool      string `json:"tool_name"`
			Server    string `json:"mcp_server"`
			Err       string `json:"error_message"`
		}
		if err := json.Unmarshal(line, &e); err != nil {
			t.Fatal(err)
		}
		events = append(events, at.Event{Type: e.Type, RunID: e.Run, ParentID: e.Parent, Time: e.Timestamp, Name: cmp.Or(e.Tool, e.Agent), Server: e.Server, Err: e.Err})
	}
	return events
}

func checkGraph(t *testing.T, tr *at.Trace, want wantGraph) {
	t.Helper()
	// The reference rounds each run down to milliseconds, where a Node sums exact times.
	rounded, exact := map[string]int64{}, map[string]time.Duration{}
	for _, r := range all(tr) {
		id := string(r.Kind()) + ":" + r.Name()
		rounded[id] += r.Duration().Milliseconds()
		exact[id] += r.Duration()
	}
	got, topology := wantGraph{Edges: []wantEdge{}}, tr.Topology()
	for i, n := range topology.Nodes {
		equal(t, n.ID+" duration", n.Duration, exact[n.ID])
		// The reference names one server, where a Node lists all.
		var source string
		switch {
		case n.Kind == at.MCP:
			source = n.Name
		case i < len(want.Nodes) && slices.Contains(n.Servers, want.Nodes[i].Source):
			source = want.Nodes[i].Source
		case len(n.Servers) > 0:
			source = n.Servers[0]
		}
		got.Nodes = append(got.Nodes, wantNode{n.ID, n.Name, string(n.Kind), source, n.Calls, n.Errors, rounded[n.ID]})
	}
	for _, e := range topology.Edges {
		got.Edges = append(got.Edges, wantEdge{e.From, e.To, e.Calls})
	}
	equal(t, "topology", got, want)
}

// steps leaves out run_start, which the reference has only before roots that are chains.
func steps(events []at.Event) (list []string) {
	for _, e := range events {
		if e.Type != at.RunStart {
			list = append(list, string(e.Type)+" "+e.RunID)
		}
	}
	return list
}

func TestLangGraphStreams(t *testing.T) {
	dirs, _ := filepath.Glob(filepath.Join(testenv.Shared(t, "conformance", "topology"), "*"))
	equal(t, "cases", len(dirs), 25)
	for _, dir := range dirs {
		t.Run(filepath.Base(dir), func(t *testing.T) {
			var whole wantGraph
			var byRoot map[string]wantGraph
			var servers map[string][]string
			readFirst(t, &whole, dir, "correct.json", "topology.json")
			readFirst(t, &byRoot, dir, "correct_by_run.json", "topology_by_run.json")
			readFirst(t, &servers, dir, "mcp.json")

			feed := func(events []at.Event, goroutines int) *at.Trace {
				tr := at.New()
				for server, tools := range servers {
					tr.RegisterMCP(server, tools...)
				}
				var wg sync.WaitGroup
				for part := range slices.Chunk(events, len(events)/goroutines+1) {
					wg.Go(func() {
						for _, e := range part {
							tr.Emit(e)
						}
					})
				}
				wg.Wait()
				wantProblems(t, tr)
				checkGraph(t, tr.Snapshot(), whole)
				roots := tr.Snapshot().Runs(at.Filter{Root: true})
				equal(t, "roots", len(roots), len(byRoot))
				for _, root := range roots {
					checkGraph(t, root.Subtree(), byRoot[root.ID()])
				}
				return tr.Snapshot()
			}
			events := readEvents(t, dir)
			inOrder := feed(events, 1)
			timeline := slices.Collect(inOrder.Events())
			equal(t, "timeline", steps(timeline), steps(events))
			for i := range timeline {
				timeline[i].Kind = at.Auto
			}
			equal(t, "topology of the timeline", feed(timeline, 1).Topology(), inOrder.Topology())
			if filepath.Base(dir) == "writer_critic" {
				loops := inOrder.Topology().Loops
				if len(loops) != 1 || loops[0].From != "agent:critic" || loops[0].To != "agent:writer" {
					t.Errorf("loops = %v, want critic -> writer", loops)
				}
			}
			for seed := range uint64(5) {
				shuffled := slices.Concat(events, events[:len(events)/3])
				rand.New(rand.NewPCG(seed, 0)).Shuffle(len(shuffled), func(i, j int) { shuffled[i], shuffled[j] = shuffled[j], shuffled[i] })
				equal(t, "shuffled topology", feed(shuffled, 4).Topology(), inOrder.Topology())
			}
		})
	}
}
