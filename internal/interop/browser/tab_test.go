package browser

import (
	"bytes"
	"context"
	"flag"
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/chromedp/cdproto/emulation"
	cdplog "github.com/chromedp/cdproto/log"
	"github.com/chromedp/cdproto/network"
	"github.com/chromedp/cdproto/runtime"
	"github.com/chromedp/chromedp"

	"github.com/agenttrace/agenttrace"
	"github.com/agenttrace/agenttrace/internal/testenv"
)

// patience bounds a wait. It is far above what a loaded machine needs.
const patience = 2 * time.Minute

// The tests take turns at one browser, since starting it costs more than most of them.
var (
	browser     context.Context
	stopBrowser = func() {}
)

func TestMain(m *testing.M) {
	defer func() { stopBrowser() }()
	m.Run()
}

func startBrowser(t testing.TB) context.Context {
	t.Helper()
	if browser != nil {
		return browser
	}
	options := append(chromedp.DefaultExecAllocatorOptions[:], // chromedp adds --no-sandbox for root alone
		chromedp.ExecPath(testenv.Program(t, "chromium")), chromedp.DisableGPU, chromedp.WSURLReadTimeout(patience),
		chromedp.Flag("disable-quic", true), chromedp.Flag("disable-component-update", true))
	process, kill := chromedp.NewExecAllocator(context.Background(), options...)
	ctx, cancel := chromedp.NewContext(process)
	stopBrowser = func() { cancel(); kill() }
	if err := chromedp.Do(ctx); err != nil {
		stopBrowser()
		t.Fatal(err)
	}
	browser = ctx
	return browser
}

// A tab is a page open in the browser. The test fails if the page logs
// anything to the console, or asks for any address but its own.
type tab struct {
	t   testing.TB
	ctx context.Context

	mu         sync.Mutex
	complaints []string
}

func newTab(t testing.TB) *tab {
	t.Helper()
	ctx, cancel := context.WithTimeout(startBrowser(t), 3*patience)
	t.Cleanup(cancel)
	ctx, cancel = chromedp.NewContext(ctx)
	t.Cleanup(cancel)
	b := &tab{t: t, ctx: ctx}
	b.do(chromedp.EmulateViewport(1440, 900))
	t.Cleanup(func() {
		for _, complaint := range b.takeComplaints() {
			t.Error(complaint)
		}
	})
	return b
}

func (b *tab) takeComplaints() []string {
	b.mu.Lock()
	defer b.mu.Unlock()
	complaints := b.complaints
	b.complaints = nil
	return complaints
}

func (b *tab) visit(address string) *tab {
	b.t.Helper()
	b.check(chromedp.Listen(b.ctx, func(event any) {
		b.mu.Lock()
		defer b.mu.Unlock()
		switch e := event.(type) {
		case *runtime.EventExceptionThrown:
			b.complaints = append(b.complaints, "exception: "+e.ExceptionDetails.Exception.Description)
		case *runtime.EventConsoleAPICalled:
			b.complaints = append(b.complaints, fmt.Sprint("console call: ", e.Type))
		case *cdplog.EventEntryAdded:
			b.complaints = append(b.complaints, "console: "+e.Entry.Text)
		case *network.EventRequestWillBeSent:
			if asked, _, _ := strings.Cut(e.Request.URL, "?after="); asked != address && asked != "data:," {
				b.complaints = append(b.complaints, "request for "+e.Request.URL)
			}
		}
	}))
	b.do(chromedp.Navigate(address))
	return b
}

func fileURL(path string) string {
	return (&url.URL{Scheme: "file", Path: "/" + strings.TrimPrefix(filepath.ToSlash(path), "/")}).String()
}

// save writes the trace's page and returns its address.
func save(t testing.TB, tr *agenttrace.Trace) string {
	t.Helper()
	var html bytes.Buffer
	if err := tr.WriteHTML(&html); err != nil {
		t.Fatal(err)
	}
	path := filepath.Join(t.TempDir(), "page.html")
	if err := os.WriteFile(path, html.Bytes(), 0o600); err != nil {
		t.Fatal(err)
	}
	return fileURL(path)
}

func open(t testing.TB, tr *agenttrace.Tracer) *tab {
	t.Helper()
	return newTab(t).visit(save(t, tr.Snapshot()))
}

func (b *tab) check(err error) {
	b.t.Helper()
	if err != nil {
		b.t.Fatal(err)
	}
}

func (b *tab) do(steps ...chromedp.Action[chromedp.Void]) {
	b.t.Helper()
	b.check(chromedp.Do(b.ctx, steps...))
}

// eval returns the value of a JavaScript expression, in which all(selector) lists elements.
func eval[T any](b *tab, format string, args ...any) T {
	b.t.Helper()
	script := "(async (all) => (" + fmt.Sprintf(format, args...) + "))((s) => [...document.querySelectorAll(s)])"
	v, err := chromedp.Run(b.ctx, chromedp.Evaluate[T](script, chromedp.EvalAwaitPromise))
	b.check(err)
	return v
}

// settle waits until the browser has drawn what it was asked to.
func (b *tab) settle() {
	b.t.Helper()
	eval[bool](b, `new Promise((done) => requestAnimationFrame(() => requestAnimationFrame(() => done(true))))`)
}

type point struct{ X, Y float64 }

// find returns the middle of the first element that matches the selector and holds the text.
func (b *tab) find(selector, text string) point {
	b.t.Helper()
	at := eval[[]point](b, `all(%q).filter((e) => e.textContent.includes(%q)).slice(0, 1).map((e) => {
		e.scrollIntoView({block: "nearest"});
		const r = e.getBoundingClientRect();
		return {X: r.x + r.width / 2, Y: r.y + r.height / 2};
	})`, selector, text)
	if len(at) == 0 {
		b.t.Fatalf("no %s holds %q", selector, text)
	}
	return at[0]
}

// click uses the mouse, so it misses whatever a person could not click.
func (b *tab) click(selector, text string) {
	b.t.Helper()
	at := b.find(selector, text)
	b.do(chromedp.MouseClickXY(at.X, at.Y))
	b.settle()
}

func (b *tab) press(keys string) {
	b.t.Helper()
	b.do(chromedp.KeyEvent(keys))
	b.settle()
}

// text returns what the matching elements show, with each run of white space as one space.
func (b *tab) text(selector string) string {
	b.t.Helper()
	return strings.Join(strings.Fields(eval[string](b, `all(%q).map((e) => e.innerText ?? e.textContent).join(" ")`, selector)), " ")
}

// shows checks that the matching elements show each text, in order.
func (b *tab) shows(selector string, texts ...string) {
	b.t.Helper()
	got := b.text(selector)
	rest := got
	for _, text := range texts {
		var found bool
		if _, rest, found = strings.Cut(rest, text); !found {
			b.t.Errorf("%s lacks %q, or has it out of order; it shows:\n%.2000s", selector, text, got)
			return
		}
	}
}

// await waits until the matching elements show the text.
func (b *tab) await(selector, text string) {
	b.t.Helper()
	for deadline := time.Now().Add(patience); !strings.Contains(b.text(selector), text); time.Sleep(50 * time.Millisecond) {
		if time.Now().After(deadline) {
			b.t.Fatalf("%s never showed %q; it shows:\n%s", selector, text, b.text(selector))
		}
	}
}

func (b *tab) counts(selector string, want int) {
	b.t.Helper()
	if got := eval[int](b, `all(%q).length`, selector); got != want {
		b.t.Errorf("%d of %s, want %d", got, selector, want)
	}
}

// nodes checks which nodes of the graph match the selector.
func (b *tab) nodes(selector, want string) {
	b.t.Helper()
	if got := eval[string](b, `all(%q).map((e) => e.dataset.node).sort().join(" ")`, selector); got != want {
		b.t.Errorf("%s: got %q, want %q", selector, got, want)
	}
}

// tidy checks that no text in the graph touches other text or leaves its box, and that the page fits its window.
func (b *tab) tidy() {
	b.t.Helper()
	b.settle()
	for _, fault := range eval[[]string](b, `{ faults() {
		const faults = [], page = document.documentElement, detail = document.getElementById("detail");
		const texts = all("#scene text").filter((e) => getComputedStyle(e).display !== "none").map((e) => [e, e.getBoundingClientRect()]);
		const slack = 1.5 * document.getElementById("scene").getCTM().a; // a line's box is taller than its letters
		texts.forEach(([a, r], i) => {
			const box = a.parentNode.querySelector("rect").getBoundingClientRect();
			if (r.left < box.left - 1 || r.right > box.right + 1) faults.push(a.textContent + " leaves its box");
			for (const [other, s] of texts.slice(0, i)) {
				if (r.left < s.right && s.left < r.right && r.top + slack < s.bottom && s.top + slack < r.bottom) faults.push(a.textContent + " overlaps " + other.textContent);
			}
		});
		if (page.scrollWidth > innerWidth) faults.push("the page is wider than the window");
		if (innerWidth > 860 && page.scrollHeight > innerHeight) faults.push("the page is taller than the window");
		if (detail.scrollWidth > detail.clientWidth) faults.push("the side panel overflows");
		return faults;
	} }.faults()`) {
		b.t.Error(fault)
	}
}

func (b *tab) prefer(scheme string) {
	b.t.Helper()
	_, err := chromedp.Call(b.ctx, emulation.SetEmulatedMedia, emulation.SetEmulatedMediaParams{
		Features: []*emulation.MediaFeature{{Name: "prefers-color-scheme", Value: scheme}},
	})
	b.check(err)
	b.settle()
}

// picture keeps screenshots under go test -artifacts.
func (b *tab) picture(name string) {
	b.t.Helper()
	if flag.Lookup("test.artifacts").Value.String() != "true" {
		return
	}
	for _, scheme := range []string{"dark", "light"} {
		b.prefer(scheme)
		png, err := chromedp.Run(b.ctx, chromedp.CaptureScreenshot())
		b.check(err)
		b.check(os.WriteFile(filepath.Join(b.t.ArtifactDir(), name+"-"+scheme+".png"), png, 0o600))
	}
}
