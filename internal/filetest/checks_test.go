package filetest

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/agenttrace/agenttrace"
	"github.com/agenttrace/agenttrace/assert"
	"github.com/agenttrace/agenttrace/internal/testenv"
)

// failures collects what checks report.
type failures struct {
	testing.TB
	texts []string
}

func (f *failures) Errorf(format string, args ...any) {
	f.texts = append(f.texts, fmt.Sprintf(format, args...))
}

// recipe is the test in docs/formats.md.
func recipe(t testing.TB) {
	f, err := os.Open("testdata/langsmith.jsonl")
	if err != nil {
		t.Fatal(err)
	}
	defer f.Close()
	tr, err := agenttrace.Read(f)
	if err != nil {
		t.Fatal(err)
	}
	for _, p := range tr.Problems() {
		t.Errorf("the export cannot be trusted: %v", p)
	}
	assert.Costed(t, tr)
	assert.Answered(t, tr)
	assert.Before(t, tr, "retriever:policies", "tool:refund")
}

func TestRecipeFailsAsDocumented(t *testing.T) {
	got := &failures{TB: t}
	recipe(got)
	page := string(readFile(t, filepath.Join(testenv.Root(), "docs", "formats.md")))
	if len(got.texts) != 1 || !strings.Contains(page, got.texts[0]) {
		t.Errorf("got these failures, want the one in docs/formats.md:\n%s", strings.Join(got.texts, "\n\n"))
	}
}

func TestChecksOnLangSmithExports(t *testing.T) {
	shared := func(name string) string {
		return string(readFile(t, testenv.Shared(t, "conformance", "langsmith", name)))
	}
	graph := read(t, shared("langgraph_agent.jsonl"))
	assert.Answered(t, graph)
	assert.Costed(t, graph)
	assert.Costed(t, read(t, shared("list_runs.jsonl")))

	mistyped, err := agenttrace.ReadWith(strings.NewReader(shared("mistyped_llm.jsonl")), agenttrace.WithPrice("small-1", agenttrace.Price{Input: 1}))
	if err != nil {
		t.Fatal(err)
	}
	if got := (&failures{TB: t}); assert.Costed(got, mistyped) || !strings.Contains(got.texts[0], "chain:call_my_model") {
		t.Errorf("Costed reported %q, want it to name the model call stored as a chain", got.texts)
	}
}
