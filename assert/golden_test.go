package assert_test

import (
	"context"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
	"testing"
	"testing/fstest"
	"testing/synctest"

	"github.com/agenttrace/agenttrace"
	"github.com/agenttrace/agenttrace/assert"
	"github.com/agenttrace/agenttrace/internal/sketch"
	"github.com/agenttrace/agenttrace/internal/testenv"
)

// Had package assert defined this flag, the test binary would panic here.
var update = flag.Bool("update", false, "rewrite golden files")

// fanOut runs workers side by side, with no Parallel to say so.
func fanOut(ctx context.Context, tools ...string) {
	_ = agenttrace.Do(ctx, agenttrace.Agent, "boss", func(ctx context.Context) error {
		var wg sync.WaitGroup
		for i, tool := range tools {
			wg.Go(func() {
				_ = agenttrace.Do(ctx, agenttrace.Agent, fmt.Sprint("worker", i%2), func(ctx context.Context) error {
					return agenttrace.Do(ctx, agenttrace.Tool, tool, func(context.Context) error { return nil })
				})
			})
		}
		wg.Wait()
		return nil
	})
}

var fanOutTools = strings.Fields("a b c a b c a a")

func TestFanOutIsStable(t *testing.T) {
	want, err := os.ReadFile("testdata/fanout.golden")
	if err != nil {
		t.Fatal(err)
	}
	once := func(t *testing.T) {
		ctx, tr := assert.Record(t)
		fanOut(ctx, fanOutTools...)
		if got := assert.GoldenText(tr.Snapshot()); got != string(want) {
			t.Fatalf("got:\n%s", got)
		}
		assert.Golden(t, tr, assert.Named("fanout"))
	}
	for name, run := range map[string]func(*testing.T){"real time": once, "synctest": func(t *testing.T) { synctest.Test(t, once) }} {
		for range 4 {
			t.Run(name, func(t *testing.T) {
				t.Parallel()
				for range 250 {
					run(t)
				}
			})
		}
	}
}

func TestTiedStartsGiveOneDiagram(t *testing.T) {
	diagrams := map[string]bool{}
	for range 200 {
		synctest.Test(t, func(t *testing.T) {
			ctx, tr := assert.Record(t)
			ctx, span := agenttrace.Start(ctx, agenttrace.Agent, "agent")
			for _, name := range []string{"a", "b", "c"} {
				go agenttrace.Do(ctx, agenttrace.Tool, name, func(context.Context) error { return nil }) //nolint:errcheck // it cannot fail
			}
			synctest.Wait()
			span.End(nil)
			diagrams[tr.Snapshot().Topology().Mermaid()+assert.GoldenText(tr.Snapshot())] = true
		})
	}
	if len(diagrams) != 1 {
		t.Errorf("got %d different diagrams and golden files", len(diagrams))
	}
}

func TestOneCallMoreOrLessFails(t *testing.T) {
	t.Setenv("AGENTTRACE_UPDATE", "")
	for want, tools := range map[string][]string{
		"count 2 -> 3: agent:worker0 -> tool:a": append(fanOutTools[:8:8], "a"),
		"count 2 -> 1: agent:worker1 -> tool:a": fanOutTools[:7],
	} {
		ctx, tr := assert.Record(t)
		fanOut(ctx, tools...)
		if ft := testenv.Fake(t); assert.Golden(ft, tr, assert.Named("fanout")) || !strings.Contains(ft.Failures(), want) {
			t.Errorf("want %q in:\n%s", want, ft.Failures())
		}
	}
}

// These files have format version 1. They must pass, unchanged, in every release.
func TestVersion1Files(t *testing.T) {
	t.Setenv("AGENTTRACE_UPDATE", "")
	tr := agenttrace.New(agenttrace.Redact(regexp.MustCompile(`user-\d+`)))
	tr.RegisterMCP("docs", "search", "idle")
	sketch.Play(tr, `
		chain:graph | in {"z":1,"a":"<user-7>"} | out "é\n\u202e"
		  agent:writer
		    llm:draft | model gpt-4o | usage 10 9 3 2 1 | in "write" | out {"role":"assistant","tool_calls":[{"id":"x1","name":"search","args":{"q":1}},{"name":"calc"}]}
		    tool:search | server docs
		    tool:calc | err user-8 not found
		    tool:after
		  agent:critic
		  agent:writer
		  tool:z | group 1
		  tool:"say \"hi\" ×2"
		  tool:a | group 1
		  tool:a | group 1
		tool:user-9 | orphan`)
	assert.Golden(t, tr, assert.Named("v1/plain"))
	assert.Golden(t, tr, assert.Named("v1/full"), assert.Ordered(), assert.WithUsage(), assert.WithPayloads())
}

func TestWhatEachOptionSees(t *testing.T) {
	const asks = "agent:a\n  agent:model\n    llm:m | out {\"role\":\"assistant\",\"tool_calls\":[{\"name\":\"x\"},{\"name\":\"y\"}]}\n  agent:tools\n"
	const turn = "llm:m | out {\"role\":\"assistant\",\"tool_calls\":[{\"name\":\"x\"},{\"name\":\"y\"}]}\n"
	wrapped := func(tool string) string { return "  agent:tools\n    chain:retry\n      tool:" + tool + "\n" }
	once := strings.Replace(turn, `,{"name":"y"}`, "", 1)
	grouped := func(run string) string { return strings.TrimSpace(run) + " | group 1\n" }
	branch := func(run string) string { return "  agent:b | group 1\n    " + run }
	thrice := "agent:a\n  " + strings.Replace(turn, `"y"}`, `"x"},{"name":"x"}`, 1)
	unanswered := thrice + "  " + turn
	deep := func(s string) string { return strings.Repeat("[", 10_001) + s + strings.Repeat("]", 10_001) }
	// far asks for tools from two levels of its own below the agent, which is too far to be the agent's turn.
	far := func(run string) string { return "agent:a\n  " + run + "\n    " + run + "\n      " + turn }
	deeper := "agent:a\n  agent:b\n    agent:b\n      chain:c\n        " + turn
	for _, tc := range []struct {
		why, a, b string
		option    assert.GoldenOption // under which a and b differ; nil if under none
	}{
		{"order", "agent:a\n  tool:x\n  tool:y", "agent:a\n  tool:y\n  tool:x", assert.Ordered()},
		{"order of roots", "agent:a\nagent:b", "agent:b\nagent:a", assert.Ordered()},
		{"order of subtrees", "agent:a\n  tool:x\nagent:a\n  tool:x\n  tool:x\nagent:a\n  tool:x\n  tool:y", "agent:a\n  tool:x\n  tool:y\nagent:a\n  tool:x\n  tool:x\nagent:a\n  tool:x", assert.Ordered()},
		{"tokens", "llm:m | usage 1 1", "llm:m | usage 1 2", assert.WithUsage()},
		{"input", "tool:t | in 1", "tool:t | in 2", assert.WithPayloads()},
		{"input nested deeper than encoding/json goes", "tool:t | in " + deep("1"), "tool:t | in " + deep("2"), assert.WithPayloads()},
		{"a prompt that is no conversation", `llm:m | in {"n":1} | out "a"`, `llm:m | in {"n":2} | out "a"`, assert.WithPayloads()},
		{"error text", "tool:t | err a", "tool:t | err b", assert.WithPayloads()},
		{"order in a group", "tool:x | group 1 | in 1\ntool:x | group 1 | in 2", "tool:x | group 1 | in 2\ntool:x | group 1 | in 1", nil},
		{"order in a turn", asks + "    tool:x\n    tool:y", asks + "    tool:y\n    tool:x", nil},
		{"order of strays", "tool:x | orphan\ntool:y | orphan", "tool:y | orphan\ntool:x | orphan", nil},
		{"order in a turn, through chains", "agent:a\n  chain:c\n    chain:d\n      " + turn + "  tool:x\n  tool:y", "agent:a\n  chain:c\n    chain:d\n      " + turn + "  tool:y\n  tool:x", nil},
		{"order in the latest turn", "agent:a\n  " + turn + "  " + turn + "  tool:x\n  tool:y", "agent:a\n  " + turn + "  " + turn + "  tool:y\n  tool:x", nil},
		{"order in a turn of wrapped tools", "agent:a\n  " + turn + wrapped("x") + wrapped("y"), "agent:a\n  " + turn + wrapped("y") + wrapped("x"), nil},
		{"order of steps that do more", "agent:a\n  " + turn + wrapped("x") + "    tool:z\n" + wrapped("y"), "agent:a\n  " + turn + wrapped("y") + wrapped("x") + "    tool:z\n", assert.Ordered()},
		{"order in a turn after one unanswered", unanswered + "  tool:x\n  tool:y", unanswered + "  tool:y\n  tool:x", nil},
		{"order in a turn that repeats a tool", thrice + "  tool:x | in 1\n  tool:x | in 2\n  tool:x | in 3", thrice + "  tool:x | in 3\n  tool:x | in 2\n  tool:x | in 1", nil},
		{"order of a group that spans turns", "agent:a\n  " + turn + "  tool:x | group 1\n  tool:z | group 1", "agent:a\n  " + turn + "  tool:z | group 1\n  tool:x | group 1", nil},
		{"order of a model and a tool in a group", "agent:a\n  tool:x | group 1\n  " + grouped(turn) + "  tool:y\n  tool:x\n  tool:x", "agent:a\n  " + grouped(turn) + "  tool:x | group 1\n  tool:y\n  tool:x\n  tool:x", nil},
		{"order of models in a group", "agent:a\n  " + grouped(turn) + "  " + grouped(once) + "  tool:y\n  tool:x", "agent:a\n  " + grouped(once) + "  " + grouped(turn) + "  tool:y\n  tool:x", nil},
		{"order of branches that ask", "agent:a\n" + branch(turn) + branch(once) + "  tool:y\n  tool:x", "agent:a\n" + branch(once) + branch(turn) + "  tool:y\n  tool:x", nil},
		{"order under another agent", far("agent:b") + "  tool:x\n  tool:y", far("agent:b") + "  tool:y\n  tool:x", assert.Ordered()},
		{"order beside a model in its chain", deeper + "  tool:x\n  tool:y", deeper + "  tool:y\n  tool:x", assert.Ordered()},
		{"order of tools that wrap a turn's", "agent:a\n  " + turn + "  tool:p\n    tool:x\n  tool:q\n    tool:y", "agent:a\n  " + turn + "  tool:q\n    tool:y\n  tool:p\n    tool:x", assert.Ordered()},
		{"order beside a tool's model", far("tool:b") + "  tool:x\n  tool:y", far("tool:b") + "  tool:y\n  tool:x", assert.Ordered()},
		{"order beside a branch's model", far("chain:b | group 1") + "  tool:x\n  tool:y", far("chain:b | group 1") + "  tool:y\n  tool:x", assert.Ordered()},
		{"an output that is no reply", `llm:m | in [{"role":"user"},{"role":"tool"}] | out 1`, `llm:m | in [{"role":"user"},{"role":"tool"}] | out 2`, assert.WithPayloads()},
		{"an input beside two replies", `llm:m | in 1 | out [{"role":"assistant"},{"role":"assistant"}]`, `llm:m | in 2 | out [{"role":"assistant"},{"role":"assistant"}]`, assert.WithPayloads()},
		{"text beside a tool call", `llm:m | in "q" | out {"role":"assistant","content":"a","tool_calls":[{"name":"x"}]}`, `llm:m | in "q" | out {"role":"assistant","content":"b","tool_calls":[{"name":"x"}]}`, assert.WithPayloads()},
		{"an empty message", `llm:m | in [{"role":"user"}] | out "a"`, `llm:m | in [{"role":"system"}] | out "a"`, assert.WithPayloads()},
	} {
		a, b := sketch.Trace(tc.a), sketch.Trace(tc.b)
		if assert.GoldenText(a) != assert.GoldenText(b) {
			t.Errorf("%s shows by default", tc.why)
		}
		opts := []assert.GoldenOption{assert.Ordered(), assert.WithUsage(), assert.WithPayloads()}
		if tc.option != nil {
			opts = []assert.GoldenOption{tc.option}
		}
		if differ := assert.GoldenText(a, opts...) != assert.GoldenText(b, opts...); differ != (tc.option != nil) {
			t.Errorf("%s: with options, the files differ: %v", tc.why, differ)
		}
	}
}

func TestGoldenLines(t *testing.T) {
	for _, tc := range []struct{ why, drawing, want string }{
		{"subtrees that differ only below", "agent:a\n  tool:y\nagent:a\n  tool:x\n  tool:x", "agent:a\n  tool:x ×2\nagent:a\n  tool:y"},
		{"the same counts of other children", "agent:a | group 1\n  tool:y\nagent:a | group 1\n  tool:x", "agent:a\n  tool:x\nagent:a\n  tool:y"},
		{"only the counts that say something", "llm:m | usage 2 1", "llm:m 2 in, 1 out"},
		{"a tool's text is no conversation", `tool:t | in "q" | out "a"`, "tool:t\n  | in \"q\"\n  | out \"a\""},
		{"a model with no payloads", "llm:m", "llm:m"},
	} {
		got := assert.GoldenText(sketch.Trace(tc.drawing), assert.WithUsage(), assert.WithPayloads())
		if tree := strings.Split(got, "\n\n")[1]; tree != tc.want {
			t.Errorf("%s: got\n%s\nwant\n%s", tc.why, tree, tc.want)
		}
	}
}

func TestGoldenMessages(t *testing.T) {
	const file = "agenttrace golden 1\n\nagent:a\n  tool:t ×2\n  tool:u\n\nedges\nagent:a -> tool:t ×2\nagent:a -> tool:u ×1\n"
	const same = "agent:a\n  tool:t\n  tool:u\n  tool:t"
	crlf := strings.ReplaceAll(file, "\n", "\r\n")
	against := func(content string, opts ...assert.GoldenOption) check {
		return func(ft testing.TB, src assert.Source) bool {
			inScratchDir(ft)
			if content != "none" {
				if err := os.CopyFS("testdata", fstest.MapFS{"x.golden": {Data: []byte(content)}}); err != nil {
					t.Error(err)
				}
			}
			return assert.Golden(ft, src, append(opts, assert.Named("x"))...)
		}
	}
	try(t, []scenario{
		{"the same", same, against(file, nil), holds},
		{"CRLF and a BOM", same, against("\ufeff" + crlf), holds},
		{"blank lines and trailing spaces", same, against("\n" + strings.ReplaceAll(file, "\n", " \n\n")), holds},
		{"no last newline", same, against(strings.TrimSpace(file)), holds},
		{"a renamed node under CRLF", strings.ReplaceAll(same, "tool:u", "tool:v"), against(crlf), fails},
		{"one call more", same + "\n  tool:t", against(file), fails},
		{"a failure", same + " | err no", against(file), fails},
		{"other options", same, against(file, assert.WithUsage()), fails},
		{"cut off", same, against(file[:28]), fails},
		{"missing", same, against("none"), fails},
		{"empty", same, against("\n"), fails},
		{"UTF-16", same, against("\xff\xfea\x00g\x00"), fails},
		{"a newer version", same, against("agenttrace golden 2 +x\n"), fails},
		{"open runs", withOpen, against(file), fails},
		{"dropped runs", twoRoots, against(file), fails},
	})
}

func inScratchDir(t testing.TB) {
	t.Chdir(t.TempDir())
	t.Setenv("AGENTTRACE_UPDATE", "")
}

func TestUpdate(t *testing.T) {
	inScratchDir(t)
	old, now := sketch.Trace("tool:old"), sketch.Trace("tool:new")
	t.Run("a:b/../é?", func(t *testing.T) {
		t.Setenv("AGENTTRACE_UPDATE", "1")
		assert.Golden(t, old)
		if assert.Golden(testenv.Fake(t), agenttrace.New()) {
			t.Error("an empty trace was written")
		}
		t.Setenv("AGENTTRACE_UPDATE", "0")
		if assert.Golden(t, old); assert.Golden(testenv.Fake(t), now) {
			t.Error("a changed trace passed")
		}
		*update = true
		assert.Golden(t, now)
		*update = false
		assert.Golden(t, now)
	})
	if files, _ := filepath.Glob("testdata/TestUpdate/*/*/*"); fmt.Sprint(files) != filepath.FromSlash("[testdata/TestUpdate/a%3Ab/.%2E/é%3F.golden]") {
		t.Errorf("wrote %v", files)
	}
	t.Setenv("AGENTTRACE_UPDATE", "1")
	assert.Golden(t, old, assert.Named("/50% of\ta"))
	if _, err := os.Stat("testdata/%/50%25 of%09a.golden"); err != nil {
		t.Error(err)
	}
	if ft := testenv.Fake(t); os.WriteFile("testdata/file", nil, 0o666) != nil || assert.Golden(ft, old, assert.Named("file/x")) || !strings.Contains(ft.Failures(), "cannot be written") {
		t.Errorf("a failed write gave %q", ft.Failures())
	}
}
