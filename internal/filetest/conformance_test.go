package filetest

import (
	"encoding/json"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/agenttrace/agenttrace"
	"github.com/agenttrace/agenttrace/internal/testenv"
)

type wantNode struct {
	ID     string
	Calls  int `json:"invocation_count"`
	Errors int `json:"error_count"`
}

type wantEdge struct {
	Source, Target string
	Count          int
}

type wantTopology struct {
	Nodes []wantNode
	Edges []wantEdge
}

type wantRoot struct{ ID, Node, Status string }

type wantMistyped struct {
	ID, Name      string
	Input, Output int
}

type wantFile struct {
	Runs            int
	Roots           []wantRoot
	Nodes           []wantNode
	Edges           []wantEdge
	Tokens          struct{ Input, Output int }
	EmbeddingTokens int            `json:"embedding_tokens"`
	Unfinished      int            `json:"unfinished_runs"`
	Mistyped        []wantMistyped `json:"mistyped_llm_runs"`
}

// folded spells a node's id with the kinds that the reference data knows.
func folded(id string) string {
	switch kind, name, _ := strings.Cut(id, ":"); agenttrace.Kind(kind) {
	case agenttrace.Embedding:
		return "llm:" + name
	case agenttrace.Prompt, agenttrace.Parser:
		return "chain:" + name
	}
	return id
}

func topologyOf(tr *agenttrace.Trace) wantTopology {
	got, topology := wantTopology{Edges: []wantEdge{}}, tr.Topology()
	for _, n := range topology.Nodes {
		got.Nodes = append(got.Nodes, wantNode{folded(n.ID), n.Calls, n.Errors})
	}
	for _, e := range topology.Edges {
		got.Edges = append(got.Edges, wantEdge{folded(e.From), folded(e.To), e.Calls})
	}
	slices.SortFunc(got.Nodes, func(a, b wantNode) int { return strings.Compare(a.ID, b.ID) })
	slices.SortFunc(got.Edges, func(a, b wantEdge) int {
		return slices.Compare([]string{a.Source, a.Target}, []string{b.Source, b.Target})
	})
	return got
}

func summarize(tr *agenttrace.Trace) wantFile {
	topology, usage := topologyOf(tr), all(tr).Totals().Usage
	got := wantFile{Runs: len(all(tr)), Nodes: topology.Nodes, Edges: topology.Edges, Mistyped: []wantMistyped{}}
	got.Tokens.Input, got.Tokens.Output = usage.Input, usage.Output
	for _, r := range tr.Runs(agenttrace.Filter{Root: true}) {
		status := "ok"
		if !r.Done() {
			status = "running"
		} else if r.Err() != nil {
			status = "error"
		}
		got.Roots = append(got.Roots, wantRoot{r.ID(), folded(string(r.Kind()) + ":" + r.Name()), status})
	}
	problems := map[string]agenttrace.ProblemKind{}
	for _, p := range tr.Problems() {
		problems[p.RunID] = p.Kind
	}
	for _, r := range all(tr) {
		u, _ := r.Usage()
		if r.Kind() == agenttrace.Embedding {
			got.EmbeddingTokens += u.Input
		}
		switch problems[r.ID()] {
		case agenttrace.ProblemUnfinished:
			got.Unfinished++
		case agenttrace.ProblemMistyped:
			got.Mistyped = append(got.Mistyped, wantMistyped{r.ID(), r.Name(), u.Input, u.Output})
		}
	}
	return got
}

func decodeFile[T any](t *testing.T, path string) (v T) {
	t.Helper()
	if err := json.Unmarshal(readFile(t, path), &v); err != nil {
		t.Fatal(err)
	}
	return v
}

// sharedInputs returns the files of a directory of the conformance data, less the wanted results.
func sharedInputs(t testing.TB, dir string, want int) []string {
	t.Helper()
	paths, _ := filepath.Glob(filepath.Join(testenv.Shared(t, "conformance", dir), "*"))
	paths = slices.DeleteFunc(paths, func(path string) bool { return strings.HasSuffix(path, ".want.json") })
	if len(paths) < want {
		t.Fatalf("found %d entries in %s, want %d", len(paths), dir, want)
	}
	return paths
}

func TestOTLPConformance(t *testing.T) {
	for _, path := range sharedInputs(t, "otlp", 9) {
		t.Run(filepath.Base(path), func(t *testing.T) {
			want := decodeFile[wantFile](t, strings.TrimSuffix(path, filepath.Ext(path))+".want.json")
			want.Mistyped = []wantMistyped{}
			tr := read(t, readFile(t, path))
			same(t, "summary", summarize(tr), want)
			same(t, "problems", tr.Problems(), []agenttrace.Problem(nil))
		})
	}
}

func TestLangSmithConformance(t *testing.T) {
	for _, path := range sharedInputs(t, "langsmith", 7) {
		t.Run(filepath.Base(path), func(t *testing.T) {
			want := decodeFile[wantFile](t, strings.TrimSuffix(path, filepath.Ext(path))+".want.json")
			tr := read(t, readFile(t, path))
			same(t, "summary", summarize(tr), want)
			same(t, "number of problems", len(tr.Problems()), want.Unfinished+len(want.Mistyped))
			for _, r := range tr.Runs(agenttrace.Filter{Kind: agenttrace.LLM, OK: true}) {
				if ms := r.Messages(); r.Output() != nil && r.Name() != "planner_model" && (len(ms) < 2 || ms[len(ms)-1].Role != "assistant") {
					t.Errorf("%v has the messages %+v, want a prompt and a reply", r, ms)
				}
			}
		})
	}
}

// correct returns the path of a case's result without tracesage's defects.
func correct(dir, suffix string) string {
	path := filepath.Join(dir, "correct"+suffix)
	if _, err := os.Stat(path); errors.Is(err, fs.ErrNotExist) {
		return filepath.Join(dir, "topology"+suffix)
	}
	return path
}

// called removes the registered tools that were never called, which tracesage's files do not hold.
func called(want wantTopology) wantTopology {
	want.Nodes = slices.DeleteFunc(want.Nodes, func(n wantNode) bool { return n.Calls == 0 })
	want.Edges = slices.DeleteFunc(want.Edges, func(e wantEdge) bool { return e.Count == 0 })
	return want
}

func TestTracesageEvents(t *testing.T) {
	for _, dir := range sharedInputs(t, "topology", 25) {
		t.Run(filepath.Base(dir), func(t *testing.T) {
			tr := read(t, readFile(t, filepath.Join(dir, "events.jsonl")))
			same(t, "topology", topologyOf(tr), called(decodeFile[wantTopology](t, correct(dir, ".json"))))
			same(t, "problems", tr.Problems(), []agenttrace.Problem(nil))
		})
	}
}

func TestTracesageExports(t *testing.T) {
	dir := testenv.Shared(t, "conformance")
	tr := read(t, readFile(t, filepath.Join(dir, "export", "uncaught_errors.all.jsonl")))
	same(t, "all roots", topologyOf(tr), decodeFile[wantTopology](t, correct(filepath.Join(dir, "topology", "uncaught_errors"), ".json")))

	tr = read(t, readFile(t, filepath.Join(dir, "export", "mcp_two_servers.one_run.jsonl")))
	byRoot := decodeFile[map[string]wantTopology](t, correct(filepath.Join(dir, "topology", "mcp_two_servers"), "_by_run.json"))
	same(t, "one root", topologyOf(tr), called(byRoot[all(tr)[0].ID()]))
}

func TestSharedFilesSurviveOurFormat(t *testing.T) {
	for _, path := range slices.Concat(sharedInputs(t, "langsmith", 7), sharedInputs(t, "otlp", 9), sharedInputs(t, "export", 2)) {
		tr := read(t, readFile(t, path))
		same(t, filepath.Base(path), describe(read(t, written(t, tr.WriteJSON)), canonically), describe(tr, canonically))
	}
}
