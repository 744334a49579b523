package browser

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"

	"github.com/agenttrace/agenttrace"
)

// everywhere records the text in each place that the page shows.
func everywhere(ctx context.Context, text string) {
	step(ctx, agenttrace.Agent, text, 0, func(ctx context.Context, span *agenttrace.Span) error {
		span.SetInput(text)
		span.Tag(text)
		span.SetMeta(text, text)
		step(ctx, agenttrace.LLM, text, 0, func(_ context.Context, span *agenttrace.Span) error {
			span.SetOutput(agenttrace.Message{Role: text, Content: text, FinishReason: text, ToolCalls: []agenttrace.ToolCall{{ID: text, Name: text, Args: []byte(text)}}})
			return nil
		})
		step(ctx, agenttrace.Retriever, text, 0, func(_ context.Context, span *agenttrace.Span) error {
			span.SetOutput([]agenttrace.Document{{ID: text, Content: text, Meta: map[string]string{text: text}}})
			return nil
		})
		step(ctx, agenttrace.Tool, text, 0, func(_ context.Context, span *agenttrace.Span) error {
			span.SetServer(text)
			span.SetInput(map[string]string{text: text})
			return errors.New(text)
		})
		return nil
	})
}

func TestTextStaysText(t *testing.T) {
	for _, tc := range []struct{ name, text, shown string }{
		{"markup", `</script><!--<script><b id=x>&amp;"'`, `</script><!--<script><b id=x>&amp;"'`},
		{"controls", "a\x00\x1b[31m\u202eb\xff", `a\x00\x1b[31m\u202eb` + "\uFFFD"},
		{"right to left", "مرحبا بالعالم שלום!", "مرحبا بالعالم שלום!"},
		{"a name that objects have", "__proto__", "__proto__"},
		{"megabytes", strings.Repeat("W", 2<<20), "WWWW…"},
	} {
		t.Run(tc.name, func(t *testing.T) {
			tr := agenttrace.New()
			everywhere(agenttrace.NewContext(t.Context(), tr), tc.text)
			b := open(t, tr)
			b.tidy()
			b.do(chromedp.Focus(chromedp.CSS("#tree")))
			for i := range 4 {
				b.press(kb.ArrowDown)
				b.shows("#detail h2", tc.shown)
				b.counts("body b, body script:not([type=module])", 0)
				b.tidy()
				b.picture(fmt.Sprint(tc.name, i))
			}
		})
	}
}

func TestLongPayloadFolds(t *testing.T) {
	tr := agenttrace.New()
	step(agenttrace.NewContext(t.Context(), tr), agenttrace.Tool, "dump", 0, func(_ context.Context, span *agenttrace.Span) error {
		span.SetOutput([]string{strings.Repeat("word ", 1<<20), "the end"})
		return nil
	})
	b := open(t, tr)
	b.click(".row", "dump")
	hasEnd := func() bool { return eval[bool](b, `all("#detail")[0].textContent.includes("the end")`) }
	if hasEnd() {
		t.Error("the payload is not folded")
	}
	if b.click("#detail button", "Show full payload"); !hasEnd() {
		t.Error("the full payload lacks its end")
	}
	b.tidy()
}

func TestJSONInAString(t *testing.T) {
	tr := agenttrace.New()
	step(agenttrace.NewContext(t.Context(), tr), agenttrace.Tool, "fetch", 0, func(_ context.Context, span *agenttrace.Span) error {
		span.SetInput("[not,JSON]")
		span.SetOutput(`{"serial":9007199254740993}`)
		return nil
	})
	b := open(t, tr)
	b.click(".row", "fetch")
	b.shows("#detail", "[not,JSON]", `{ "serial": 9007199254740993 }`)
}

// The policy must stop a script that the page did not come with, and the tab must notice.
func TestPolicyBlocksOtherScripts(t *testing.T) {
	b := open(t, agenttrace.New())
	eval[bool](b, `{ add() {
		const script = document.createElement("script");
		script.append("document.title = 'changed'");
		document.body.append(script);
		return true;
	} }.add()`)
	b.settle()
	if title := eval[string](b, `document.title`); title != "agenttrace" {
		t.Errorf("the script ran: the title is %q", title)
	}
	if len(b.takeComplaints()) == 0 {
		t.Error("no console error was noticed")
	}
}

func TestProblemsLeadToRuns(t *testing.T) {
	tr := agenttrace.New()
	tr.Emit(agenttrace.Event{Type: agenttrace.ToolStart, RunID: "1", ParentID: "gone", Name: "stray"})
	b := open(t, tr)
	b.shows("#notices", "Problem", "never ended", "Problem", "never seen")
	b.click("#notices .chip", "stray")
	b.shows("#detail", "stray", "not ended", "a run that was never seen")
	b.picture("problems")
}

func TestDeep(t *testing.T) {
	tr := agenttrace.New()
	ctx := agenttrace.NewContext(t.Context(), tr)
	spans := make([]*agenttrace.Span, 10_000)
	for i := range spans {
		ctx, spans[i] = agenttrace.Start(ctx, agenttrace.Agent, fmt.Sprint("level_", i))
	}
	for i := range spans {
		spans[len(spans)-1-i].End(nil)
	}
	b := open(t, tr)
	b.shows("#graph-note", "1,500 nodes", "8,500 more nodes")
	b.do(chromedp.Focus(chromedp.CSS("#tree")))
	b.press(kb.End)
	b.shows(".row[aria-selected=true]", "9,999 level_9999")
	b.picture("deep")
}

func TestLarge(t *testing.T) {
	b := open(t, fleet())
	b.shows("#totals", "Runs 50,000", "Cost $8.00")
	b.counts(".node", 300)
	b.tidy()
	b.picture("large")
	before := b.find(".node", "serve")
	if b.click("#map", ""); b.find(".node", "serve") == before {
		t.Error("a click on the map did not move the graph")
	}
	b.click("#name", "")
	b.press("tool_244")
	b.click(".node", "tool_244") // which the filter brought into sight
	b.shows("#detail h2", "tool_244")
	b.click("#expand", "")
	b.tidy()
	b.picture("expanded")
	b.click("#expand", "")
	b.click("#clear", "")
	b.do(chromedp.Focus(chromedp.CSS("#tree")))
	b.press(kb.End)
	b.click("#detail button", "Show only root #2,000")
	b.shows("#totals", "Runs 25 of 50,000")
	b.click("#clear", "")
	if rows := eval[int](b, `all(".row").length`); rows > 100 {
		t.Errorf("%d rows exist as elements, want only those in sight", rows)
	}
}

// BenchmarkOpen opens a page of 50,000 runs and 300 nodes, up to its first complete frame,
// then scrolls its timeline five rows a frame.
func BenchmarkOpen(b *testing.B) {
	address := save(b, fleet().Snapshot())
	tab := newTab(b).visit(address)
	for b.Loop() {
		tab.do(chromedp.Navigate(address))
		tab.settle()
	}
	frames := eval[[]float64](tab, `{ async scroll() {
		const frames = [], next = () => new Promise(requestAnimationFrame);
		for (let last = await next(); frames.length < 200; ) {
			all("#tree")[0].scrollTop += 130;
			const now = await next();
			frames.push(now - last);
			last = now;
		}
		return frames.sort((a, b) => a - b);
	} }.scroll()`)
	b.ReportMetric(frames[len(frames)/2], "p50-ms/frame")
	b.ReportMetric(frames[len(frames)*95/100], "p95-ms/frame")
}
