// Package agenttrace records what an LLM agent did, for tests to check.
//
// A [Tracer] collects one [Run] per agent step, model call or tool call. The
// agent marks its steps with [Wrap], [Do] or [Start], and the tracer travels
// in the context:
//
//	tr := agenttrace.New()
//	runAgent(agenttrace.NewContext(ctx, tr))
//	fmt.Print(tr.Snapshot())
//
// [Tracer.Snapshot] returns a [Trace], which can be queried, folded into a
// [Topology], or checked with package
// [github.com/agenttrace/agenttrace/assert].
//
// # Guarantees
//
// With no tracer in the context, tracing does nothing and allocates nothing.
// With one, it never fails or panics the traced program: what cannot be
// recorded becomes a [Problem].
//
// Goroutines may share a Tracer and its spans. Runs are ordered by the arrival
// of their start, never by the clock. A Trace never changes.
//
// A payload is captured when it is set, so the caller keeps ownership of it.
// Text that leaves memory, as a tree, diagram, file or page, has its secrets
// masked; see [Trace.Redact].
package agenttrace

import (
	"context"
	"fmt"
	"maps"
	"math/rand/v2"
	"regexp"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/agenttrace/agenttrace/internal/price"
	"github.com/agenttrace/agenttrace/internal/redact"
)

// A Tracer records runs in memory. Create one with [New].
// It is safe for concurrent use.
type Tracer struct {
	// Every span reads these outside the lock, so they lie a cache line away from it.
	base     time.Time // times are read as monotonic offsets from it
	baseNano int64
	config
	servers map[string][]string // MCP tools by server; the lists are replaced, never changed
	refused refusals
	groups  atomic.Int32 // the last Parallel group handed out

	mu   sync.Mutex // guards servers, refused and all below
	snap *Trace     // valid until the next change
	// One for each Wait, closed when no run is open. None outlives its call,
	// since a channel from a synctest bubble is fatal to touch outside it.
	waiters []chan struct{}
	store
}

// config is what a tracer shares with its traces.
type config struct {
	callers  bool
	idBase   uint64 // random, so that span ids collide with no other tracer's or event's
	prices   price.Table
	redactor redact.Redactor
}

// An Option configures a [Tracer].
type Option func(*Tracer)

// Callers records the file and line that starts each run.
// It roughly doubles the cost of a span.
func Callers() Option {
	return func(t *Tracer) { t.callers = true }
}

// MaxRuns bounds the tracer's memory: past n runs, it drops whole finished
// roots, oldest first, and reports a [ProblemDropped]. A root with an open run
// is never dropped. If n is not positive, there is no bound, which is the default.
func MaxRuns(n int) Option {
	return func(t *Tracer) { t.maxRuns, t.evictAt = n, n }
}

// WithPrice sets the price of a model, ahead of the built-in table.
func WithPrice(model string, p Price) Option {
	return func(t *Tracer) { t.prices.Set(model, price.Rates(p)) }
}

// Redact masks whatever matches re in all output, besides the credentials that
// are masked by default.
func Redact(re *regexp.Regexp) Option {
	return func(t *Tracer) { t.redactor.Add(re) }
}

// New returns an empty tracer.
func New(opts ...Option) *Tracer {
	t := &Tracer{base: time.Now()}
	t.baseNano = t.base.UnixNano()
	t.idBase = rand.Uint64() >> 1
	for _, opt := range opts {
		if opt != nil {
			opt(t)
		}
	}
	return t
}

// now returns the time in Unix nanoseconds, at the cost of one clock reading.
func (t *Tracer) now() int64 { return t.baseNano + int64(time.Since(t.base)) }

// lock takes the tracer for a change.
func (t *Tracer) lock() {
	if !t.mu.TryLock() {
		t.lockAfterBackoff()
	}
	if t.snap != nil {
		t.snap = nil
	}
}

// lockAfterBackoff stays away for a few microseconds before it queues. A change
// takes less time than moving the store between two cores' caches, so busy
// goroutines get more done taking the tracer in bursts than by turns.
func (t *Tracer) lockAfterBackoff() {
	const tries, pause = 8, 8000
	for range tries {
		for range pause { // not by the clock, which may be synctest's
		}
		if t.mu.TryLock() {
			return
		}
	}
	t.mu.Lock()
}

// unlock ends a change and wakes whoever waited for it.
func (t *Tracer) unlock() {
	if t.maxRuns > 0 && len(t.runs) > t.evictAt {
		t.evict()
	}
	if len(t.waiters) > 0 && len(t.open) == 0 {
		for _, idle := range t.waiters {
			close(idle)
		}
		t.waiters = nil
	}
	t.mu.Unlock()
}

// Snapshot returns everything recorded so far, as one consistent cut.
// While nothing new is recorded, it returns the same Trace.
func (t *Tracer) Snapshot() *Trace {
	if t == nil {
		return newTrace(nil, nil)
	}
	t.mu.Lock()
	if t.snap == nil {
		t.snap = &Trace{config: &t.config, runs: t.share()}
		t.snap.inOrder = t.byText == nil // only events mention a run before it starts
		t.snap.servers = maps.Clone(t.servers)
		t.snap.dropped = t.dropped
		t.snap.stated = t.refused.problems()
		if t.droppedEarly {
			t.snap.stated = append(t.snap.stated, Problem{Kind: ProblemDropped, Text: "MaxRuns dropped runs before their parent arrived"})
		}
	}
	tr := t.snap
	t.mu.Unlock()
	tr.indexed.Do(tr.index)
	return tr
}

// Wait blocks until no run is open. If ctx ends first, the error names the
// runs that still are, and wraps ctx.Err().
func (t *Tracer) Wait(ctx context.Context) error {
	if t == nil {
		return nil
	}
	t.mu.Lock()
	if len(t.open) == 0 {
		t.mu.Unlock()
		return nil
	}
	idle := make(chan struct{})
	t.waiters = append(t.waiters, idle)
	t.mu.Unlock()

	select {
	case <-idle:
		return nil
	case <-ctx.Done():
	}
	t.mu.Lock()
	t.waiters = slices.DeleteFunc(t.waiters, func(c chan struct{}) bool { return c == idle })
	t.mu.Unlock()

	const most = 5
	var names []string
	tr, open := t.Snapshot(), 0
	for i, r := range tr.runs {
		if r.isOpen() {
			if open++; open <= most {
				names = append(names, tr.run(i).place())
			}
		}
	}
	if open == 0 {
		return nil
	}
	if open > most {
		names = append(names, fmt.Sprintf("and %d more", open-most))
	}
	return fmt.Errorf("agenttrace: still open: %s: %w", strings.Join(names, ", "), ctx.Err())
}
