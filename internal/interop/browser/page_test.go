package browser

import (
	"context"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/chromedp/cdproto/input"
	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"

	"github.com/agenttrace/agenttrace"
)

func TestOverview(t *testing.T) {
	b := open(t, helpDesk(t))
	b.nodes(".node", "agent:answer llm:m-5 llm:m-new retriever:corpus tool:cite")
	b.nodes(".node.failed", "tool:cite")
	b.shows(".edge-label.sometimes text", "2 of 3 runs", "2 of 3 runs", "1 of 3 runs")
	b.shows("#legend", "agent", "llm", "tool", "retriever", "in every run", "in some runs")
	b.shows("#totals", "Runs 11", "Errors ✕ 1", "3,000 in, 150 out", "$0.005000 + unknown")
	b.shows("#notices", "Cost unknown", "1 run of m-new")
	b.shows("#detail", "no sources to cite", "Spend per model", "m-new 1 1,000 50 ⚠ unknown", "m-5 2 2,000 100 $0.005000")
	b.tidy()
	b.picture("overview")

	b.click(".edge-label", "2 of 3 runs")
	b.shows("#detail", "Runs that did not make this call", "#3 Is it raining?", "Calls")
	b.picture("edge")

	b.do(chromedp.EmulateViewport(420, 800))
	b.press(kb.Escape)
	b.tidy()
	b.picture("narrow")
	b.click(".node", "corpus")
	b.shows("#detail h2", "corpus")
	if !eval[bool](b, `all("#detail h2")[0].getBoundingClientRect().bottom < innerHeight`) {
		t.Error("in a narrow window, the detail of a clicked node is out of sight")
	}
	b.picture("narrow-detail")
}

func TestDetail(t *testing.T) {
	b := open(t, helpDesk(t))
	b.click(".node", "m-5")
	b.shows("#detail", "m-5", "Runs 2", "p50 750 ms")
	b.picture("node")
	b.click("#detail .item", "#1")
	b.shows("#detail", "1,000 in, 50 out", "$0.002500", "First chunk 250 ms", "Chunks 2", "100 tokens/s",
		"SYSTEM Answer briefly.", "USER What moves the tides?", "ASSISTANT finish reason: tool_calls Let me cite that.", "cite call_1", `"source": "moon.md"`)
	b.picture("conversation")

	b.click("#detail button", "Copy request")
	b.click("#name", "")
	_, err := chromedp.Call(b.ctx, input.DispatchKeyEvent, input.DispatchKeyEventParams{Type: "keyDown", Commands: []string{"paste"}})
	b.check(err)
	const request = `{"model":"m-5","messages":[{"role":"system","content":"Answer briefly."},{"role":"user","content":"What moves the tides?"}]}`
	if got := eval[string](b, `all("#name")[0].value`); got != request {
		t.Errorf("pasted %s\nwant   %s", got, request)
	}
	b.click("#clear", "")

	b.click(".row", "corpus")
	b.shows("#detail", "Query", "What moves the tides?", "Documents (2)", "1. moon.md score 0.91 The moon pulls the oceans.", "page 12", "2. sun.md score 0.4", "env=prod")
	b.picture("documents")
	b.click(".row", "0 documents")
	b.shows("#detail", "Documents (0)")
	b.click(".row", "cite")
	b.shows("#detail", "Arguments", `"serial": 9007199254740993`, "Result", "[1] moon.md", "traces_test.go:")
	b.picture("tool")
	b.click(".row", "answer")
	b.shows("#detail", "Called (3) 1,050 tokens, $0.002500 in all")
	b.shows("#run-0 .tick", "0 200 ms 400 ms 600 ms")
	b.counts(".span.streamed", 3)
	b.click(".row", "no sources")
	b.shows("#detail", "✕ failed", "Error no sources to cite")
}

func TestScaleIsRound(t *testing.T) {
	var tr *agenttrace.Tracer
	synctest.Test(t, func(*testing.T) {
		tr = agenttrace.New()
		for _, took := range []time.Duration{3, 74 * time.Millisecond, 4 * time.Minute, 30 * time.Hour} {
			step(agenttrace.NewContext(context.Background(), tr), agenttrace.Agent, "wait", 0, func(ctx context.Context, _ *agenttrace.Span) error {
				step(ctx, agenttrace.Tool, "sleep", took, idle)
				return nil
			})
		}
	})
	open(t, tr).shows(".tick", "0 1 ns 2 ns 0 20 ms 40 ms 60 ms 0 1 min 2 min 3 min 0 6 h 12 h 18 h 24 h")
}

func TestFilters(t *testing.T) {
	b := open(t, helpDesk(t))
	b.click("#kinds .chip", "retriever")
	b.shows("#totals", "Runs 3 of 11", "Cost $0.00", "p50 200 ms", "p95 300 ms")
	b.nodes(".node:not(.faded)", "retriever:corpus")
	b.counts(".row:not(.faded)", 3)
	b.counts(".row.faded", 3) // their parents
	b.click("#label", "")
	b.press("canary" + kb.Enter)
	b.shows("#totals", "Runs 2 of 11")
	b.press("env=prod" + kb.Enter)
	b.shows("#totals", "Runs 1 of 11", "p95 200 ms")
	b.picture("filtered")
	b.click("#applied .chip", "canary")
	b.shows("#totals", "Runs 2 of 11", "p50 100 ms")

	b.click("#clear", "")
	b.click("#name", "")
	b.press("m-*w")
	b.nodes(".node:not(.faded)", "llm:m-new")
	b.press("x")
	b.shows("#event", "No run passes the filters")

	b.click("#clear", "")
	b.click("#failed", "")
	b.shows(".row:not(.faded)", "cite ✕ no sources to cite")
	b.shows("#totals", "Runs 1 of 11")

	b.click("#notices button", "Show these runs")
	b.nodes(".node:not(.faded)", "llm:m-new")

	b.click("#clear", "")
	b.do(chromedp.Focus(chromedp.CSS("#root")))
	b.press(kb.ArrowDown)
	b.nodes(".node", "agent:answer llm:m-5 retriever:corpus tool:cite")
	b.counts(".sometimes, .node.failed", 0)
	b.shows("#totals", "Runs 4 of 11", "Cost $0.002500")
}

func TestKindsWithinOneRoot(t *testing.T) {
	tr := agenttrace.New()
	ctx := agenttrace.NewContext(t.Context(), tr)
	step(ctx, agenttrace.Auto, "route", 0, idle)
	step(ctx, agenttrace.Auto, "route", 0, func(ctx context.Context, _ *agenttrace.Span) error {
		step(ctx, agenttrace.Tool, "look", 0, idle)
		return nil
	})
	b := open(t, tr)
	b.nodes(".node", "agent:route tool:look")
	b.click(".row", "route")
	b.click("#detail button", "Show only root #1")
	b.nodes(".node.selected", "chain:route")
	b.counts(".row.kind-chain", 1)
}

func TestReplay(t *testing.T) {
	b := open(t, helpDesk(t))
	b.shows("#event", "22 events")
	b.click("#step-on", "")
	b.shows("#event", "1 of 22: agent:answer starts")
	b.nodes(".node:not(.faded)", "agent:answer")
	b.press("]]]")
	b.shows("#event", "4 of 22: llm:m-5 starts")
	b.nodes(".node.running", "agent:answer llm:m-5")
	b.nodes(".node.faded", "llm:m-new tool:cite")
	b.counts(".edge.lit", 1)
	b.shows(".row[aria-selected=true]", "m-5")
	b.picture("replay")
	b.click("#step-back", "")
	b.shows("#event", "3 of 22: retriever:corpus ends")
	b.do(chromedp.Focus(chromedp.CSS("#scrub")))
	b.press(kb.End + kb.ArrowLeft + kb.ArrowLeft)
	b.shows("#event", "20 of 22")
	b.click("#play", "")
	b.await("#event", "22 of 22: agent:answer ends") // where it stays, so no wait can miss it
	b.click("#stop", "")
	b.counts(".node.running, .faded", 0)
}

func TestKeyboard(t *testing.T) {
	b := open(t, helpDesk(t))
	b.do(chromedp.Focus(chromedp.CSS("#fit")))
	b.press(kb.Tab + kb.ArrowRight + kb.ArrowUp + kb.ArrowUp + kb.Enter)
	b.nodes(".node.selected", "retriever:corpus")
	b.do(chromedp.Focus(chromedp.CSS("#tree")))
	b.press(kb.ArrowDown + kb.ArrowLeft)
	b.counts(".row", 8)
	b.press(kb.ArrowRight + kb.End)
	b.counts(".row", 11)
	b.shows("#detail h2", "m-new")
	b.press(kb.Escape)
	b.shows("#detail h2", "Overview")
	b.press("/")
	b.counts("#name:focus", 1)
}

func TestPanAndZoom(t *testing.T) {
	b := open(t, helpDesk(t))
	b.settle()
	from := b.find(".node", "answer")
	b.do(chromedp.MouseEvent(chromedp.MousePressed, from.X, from.Y, chromedp.ButtonLeft),
		chromedp.MouseEvent(chromedp.MouseMoved, from.X+40, from.Y+30, chromedp.ButtonLeft),
		chromedp.MouseEvent(chromedp.MouseReleased, from.X+40, from.Y+30, chromedp.ButtonLeft))
	b.settle()
	if to := b.find(".node", "answer"); int(to.X-from.X+0.5) != 40 || int(to.Y-from.Y+0.5) != 30 {
		t.Errorf("a drag by 40, 30 moved the node from %v to %v", from, to)
	}
	b.nodes(".node.selected", "")
	width := func() float64 { return eval[float64](b, `all(".card")[0].getBoundingClientRect().width`) }
	before := width()
	if b.click("#zoom-in", ""); width() <= before {
		t.Errorf("zooming in took a node's width from %v to %v", before, width())
	}
	if b.click("#fit", ""); b.find(".node", "answer") != from {
		t.Errorf("Fit left the node at %v, want %v", b.find(".node", "answer"), from)
	}
}

func TestHandOvers(t *testing.T) {
	tr := agenttrace.New()
	step(agenttrace.NewContext(t.Context(), tr), agenttrace.Chain, "swarm", 0, func(ctx context.Context, _ *agenttrace.Span) error {
		for name := range strings.FieldsSeq("triage billing triage billing refunds billing refunds legal refunds legal manager legal triage") {
			step(ctx, agenttrace.Agent, name, 0, func(ctx context.Context, _ *agenttrace.Span) error {
				step(ctx, agenttrace.Tool, "crm", 0, idle)
				return nil
			})
		}
		return nil
	})
	b := open(t, tr)
	b.counts("#scene .edge.back", 5)
	b.tidy()
	b.picture("hand-overs")
}

func TestLightAndDark(t *testing.T) {
	b := open(t, helpDesk(t))
	white := func() bool {
		return eval[bool](b, `getComputedStyle(document.body).backgroundColor === "rgb(255, 255, 255)"`)
	}
	if b.prefer("light"); !white() {
		t.Error("the page is not light where light is preferred")
	}
	if b.prefer("dark"); white() {
		t.Error("the page is light where dark is preferred")
	}
	if b.click("#theme", ""); !white() {
		t.Error("the switch did not make the page light")
	}
}

func TestEmpty(t *testing.T) {
	b := open(t, agenttrace.New())
	b.shows("body", "This trace is empty")
	b.picture("empty")
}

func TestLive(t *testing.T) {
	tr := agenttrace.New()
	mux := http.NewServeMux()
	mux.Handle("/debug/agent", agenttrace.Handler(tr))
	server := httptest.NewServer(mux)
	t.Cleanup(server.Close)
	b := newTab(t).visit(server.URL + "/debug/agent")
	b.shows("body", "Live", "This trace is empty")

	ctx, agent := agenttrace.Start(agenttrace.NewContext(t.Context(), tr), agenttrace.Agent, "answer")
	b.await(".row", "answer running")
	step(ctx, agenttrace.Tool, "fetch", 0, func(_ context.Context, span *agenttrace.Span) error {
		span.SetOutput(strings.Repeat("a long page ", 200) + "the end")
		return nil
	})
	b.await("#event", "3 events")
	b.counts(".notice", 0)
	b.click(".row", "fetch")
	b.click("#detail button", "Show full payload")

	cite(ctx, true)
	agent.End(nil)
	b.await("#event", "6 events")
	b.shows("#totals", "Errors ✕ 1")
	b.nodes(".node", "agent:answer tool:cite tool:fetch")
	b.nodes(".node.selected", "tool:fetch")
	b.shows("#detail", "the end") // the reader's place is kept
	b.click("#detail button", "agent:answer")
	b.shows("#detail", "Called (2)")
	b.tidy()
	b.picture("live")
}
