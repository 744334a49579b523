package filetest

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/agenttrace/agenttrace"
)

func readFile(t testing.TB, path string) []byte {
	t.Helper()
	data, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return data
}

func read[T string | []byte](t testing.TB, data T) *agenttrace.Trace {
	t.Helper()
	tr, err := agenttrace.Read(strings.NewReader(string(data)))
	if err != nil {
		t.Fatal(err)
	}
	return tr
}

func written(t testing.TB, write func(io.Writer) error) []byte {
	t.Helper()
	var buf bytes.Buffer
	if err := write(&buf); err != nil {
		t.Fatal(err)
	}
	return buf.Bytes()
}

func all(tr *agenttrace.Trace) agenttrace.Runs { return tr.Runs(agenttrace.Filter{}) }

func only(t testing.TB, tr *agenttrace.Trace, name string) agenttrace.Run {
	t.Helper()
	runs := tr.Runs(agenttrace.Filter{Name: name})
	if len(runs) != 1 {
		t.Fatalf("got %d runs named %q, want 1, in\n%v", len(runs), name, tr)
	}
	return runs[0]
}

func same(t testing.TB, what string, got, want any) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("%s (-want +got):\n%s", what, diff)
	}
}

func problemKinds(tr *agenttrace.Trace) []agenttrace.ProblemKind {
	var kinds []agenttrace.ProblemKind
	for _, p := range tr.Problems() {
		kinds = append(kinds, p.Kind)
	}
	return kinds
}

// describe lists all that the exported API tells of a trace, with each payload passed through spell.
func describe(tr *agenttrace.Trace, spell func([]byte) string) []string {
	var lines []string
	say := func(values ...any) { lines = append(lines, fmt.Sprintf("%+v", values)) }
	payload := func(v any) string {
		raw, _ := v.(json.RawMessage)
		return spell(raw)
	}
	for _, r := range all(tr) {
		parent, _ := r.Parent()
		say(r.ID(), parent.ID(), r.Kind(), r.Name(), r.Done(), r.Err(), r.Start().UnixNano(), r.Duration(), r.Group())
		say(r.Order())
		say(r.Usage())
		say(r.Cost())
		say(r.Stream())
		say(r.Model(), r.Server(), r.Tags(), r.Caller(), r.Attempts(), len(r.ToolCalls()))
		say(spell(r.Input()), spell(r.Output()), r.Documents())
		meta := r.Meta()
		for key, value := range meta {
			meta[key] = spell([]byte(value))
		}
		say(meta)
		for _, m := range r.Messages() {
			say(m.Role, m.Content, m.ToolCallID, m.FinishReason)
			for _, c := range m.ToolCalls {
				say(c.ID, c.Name, spell(c.Args))
			}
		}
	}
	for e := range tr.Events() {
		say(e.Type, e.RunID, e.ParentID, e.Name, e.Time.UnixNano(), payload(e.Input), payload(e.Output))
		say(e.Kind, e.Server, e.Err, e.Model, e.Tags, len(e.Meta), exactly(marshal(e.Usage)), exactly(marshal(e.Cost)))
	}
	for _, p := range tr.Problems() {
		say(p.Kind, p.RunID, p.Text)
	}
	return append(lines, shape(tr)...)
}

// shape lists the topology and totals of a trace and of each root.
func shape(tr *agenttrace.Trace) []string {
	lines := []string{fmt.Sprintf("%+v", tr.Topology()), fmt.Sprintf("%+v", all(tr).Totals())}
	for _, root := range tr.Runs(agenttrace.Filter{Root: true}) {
		sub := root.Subtree()
		lines = append(lines, fmt.Sprintf("%+v", sub.Topology()), fmt.Sprintf("%+v", all(sub).Totals()))
	}
	return lines
}

func marshal(v any) []byte {
	b, _ := json.Marshal(v)
	return b
}

func exactly(b []byte) string { return string(b) }

// canonically spells JSON with its keys sorted.
func canonically(b []byte) string {
	var v any
	if json.Unmarshal(b, &v) == nil {
		b, _ = json.Marshal(v)
	}
	return string(b)
}
