package browser

import (
	"context"
	"flag"
	"os"
	"os/exec"
	"regexp"
	"strings"
	"testing"
	"testing/synctest"

	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"

	"github.com/agenttrace/agenttrace"
	"github.com/agenttrace/agenttrace/assert"
	"github.com/agenttrace/agenttrace/internal/testenv"
)

// pageFrom runs a program in the repository and returns the page whose path it prints.
func pageFrom(t *testing.T, program string, args ...string) string {
	t.Helper()
	cmd := exec.CommandContext(t.Context(), program, args...)
	temp := t.TempDir()
	cmd.Dir, cmd.Env = testenv.Root(), append(os.Environ(), "TMPDIR="+temp, "TMP="+temp)
	out, err := cmd.CombinedOutput()
	match := regexp.MustCompile(`(?m)(?:trace|page): (.+\.html)$`).FindSubmatch(out)
	if match == nil {
		t.Fatalf("%s named no page (%v):\n%s", cmd, err, out)
	}
	return string(match[1])
}

// The picture is docs/page.png.
func TestResearchExample(t *testing.T) {
	path := pageFrom(t, testenv.Program(t, "go"), "run", "./internal/examples/research")
	b := newTab(t)
	b.do(chromedp.EmulateViewport(1360, 860))
	b.visit(fileURL(path))
	b.shows("#graph-note", "12 nodes, 15 edges")
	b.counts(".notice", 0)
	b.tidy()
	b.click(".row.kind-llm", "")
	b.shows("#detail", "Cost $0.0", "Conversation", "USER", "ASSISTANT")
	b.picture("research")
}

var cited = agenttrace.Wrap(agenttrace.Tool, "cite", func(context.Context, string) (string, error) { return "[1]", nil })

var answer = agenttrace.Wrap(agenttrace.Agent, "answer", func(ctx context.Context, question string) (string, error) {
	if strings.HasPrefix(question, "Why") {
		return "It just is.", nil
	}
	return cited(ctx, question)
})

func failOnPurpose(t *testing.T) {
	ctx, tr := assert.Record(t)
	for _, question := range []string{"What moves the tides?", "Why is the sky blue?", "Is it raining?"} {
		if _, err := answer(ctx, question); err != nil {
			t.Fatal(err)
		}
	}
	assert.Always(t, tr, "agent:answer -> tool:cite")
}

// The test runs itself again, to fail, and opens the page that this leaves.
func TestFailedTest(t *testing.T) {
	if flag.Arg(0) == "fail" {
		synctest.Test(t, failOnPurpose)
		return
	}
	self, err := os.Executable()
	if err != nil {
		t.Fatal(err)
	}
	path := pageFrom(t, self, "-test.run=^TestFailedTest$", "-test.artifacts", "-test.outputdir", t.TempDir(), "fail")
	b := newTab(t).visit(fileURL(path))
	b.shows("h1", "TestFailedTest")
	b.shows("#notices", "Check failed", "agent:answer -> tool:cite held in 2 of 3 runs")
	b.shows(".row:has(.blamed)", "answer #2 check failed")
	b.counts(".blamed", 1)
	b.shows("#detail", "Failed checks agent:answer -> tool:cite held in 2 of 3 runs", "Why is the sky blue?")
	b.picture("failed")
	b.press(kb.Escape)
	b.shows("#detail h2", "Overview")
	b.click("#notices .chip", "answer")
	b.shows("#detail", "answer", "Input", "Why is the sky blue?")
	b.click("#notices summary", "")
	b.shows("#notices", "missed in run 2 of 3")
	b.tidy()
	b.picture("failed-message")
}
