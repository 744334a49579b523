package browser

import (
	"bytes"
	"encoding/json"
	"os"
	"path/filepath"
	"testing"

	"github.com/agenttrace/agenttrace"
	"github.com/agenttrace/agenttrace/internal/testenv"
)

// replayCase emits a conformance case's events into a tracer that knows the case's MCP servers.
func replayCase(t *testing.T, dir string) *agenttrace.Tracer {
	tr := agenttrace.New()
	if registry, err := os.ReadFile(filepath.Join(dir, "mcp.json")); err == nil {
		var servers map[string][]string
		if err := json.Unmarshal(registry, &servers); err != nil {
			t.Fatal(err)
		}
		for server, tools := range servers {
			tr.RegisterMCP(server, tools...)
		}
	}
	events, err := os.ReadFile(filepath.Join(dir, "events.jsonl"))
	if err != nil {
		t.Fatal(err)
	}
	read, err := agenttrace.Read(bytes.NewReader(events))
	if err != nil {
		t.Fatal(err)
	}
	for e := range read.Events() {
		tr.Emit(e)
	}
	return tr
}

func TestConformanceCases(t *testing.T) {
	dir := testenv.Shared(t, "conformance", "topology")
	cases, err := os.ReadDir(dir)
	if err != nil || len(cases) == 0 {
		t.Fatalf("no cases in %s: %v", dir, err)
	}
	particular := map[string]func(*tab){
		"writer_critic": func(b *tab) { b.shows(".edge-label.back", "agent:critic → agent:writer", "back ×2") },
		"mcp_two_servers": func(b *tab) {
			b.nodes(".node.uncalled", "mcp:unused tool:get_alerts tool:multiply tool:ping")
			b.shows("#detail", "MCP servers", "math 4 calls", "add 4 calls", "multiply never called", "Local tools format_report 2 calls")
			b.shows(`[data-node="tool:add"]`, "MCP tool")
			b.shows(`[data-node="tool:format_report"]`, "local tool")
		},
		"odd_names": func(b *tab) {
			b.shows(".node .name", "line↵break⇥tab")
			b.counts("#scene.far", 1)
			b.click("#expand", "")
			b.counts("#scene.far", 0)
			b.click("#expand", "")
		},
	}
	for _, c := range cases {
		t.Run(c.Name(), func(t *testing.T) {
			tr := replayCase(t, filepath.Join(dir, c.Name()))
			b := open(t, tr)
			b.counts(".node", len(tr.Snapshot().Topology().Nodes))
			b.tidy()
			if check := particular[c.Name()]; check != nil {
				check(b)
			}
			b.picture(c.Name())
		})
	}
}
