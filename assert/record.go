package assert

import (
	"context"
	"fmt"
	"reflect"
	"runtime"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"
	"weak"

	"github.com/agenttrace/agenttrace"
	"github.com/agenttrace/agenttrace/internal/text"
)

// Record returns a new tracer that records call sites, and a context derived
// from t.Context() that carries it. When the test ends, Record fails it for any
// [agenttrace.Problem] that [Allow] did not name.
//
// An agent behind an httptest server gets the context through the server's
// Config.BaseContext.
func Record(t testing.TB, opts ...agenttrace.Option) (context.Context, *agenttrace.Tracer) {
	t.Helper()
	tr := agenttrace.New(append([]agenttrace.Option{agenttrace.Callers()}, opts...)...)
	rec := &recording{t: t, tracer: tr}
	recordings.Store(rec, nil)
	t.Cleanup(func() {
		t.Helper()
		defer recordings.Delete(rec)
		rec.finish()
	})
	return agenttrace.NewContext(t.Context(), tr), tr
}

// Allow lets a test that uses [Record] end with these kinds of problem.
// It does not change what any check accepts.
func Allow(t testing.TB, tr *agenttrace.Tracer, kinds ...agenttrace.ProblemKind) {
	t.Helper()
	for rec := range recordings.Range {
		if rec := rec.(*recording); rec.tracer == tr {
			rec.mu.Lock()
			rec.allowed = append(rec.allowed, kinds...)
			rec.mu.Unlock()
		}
	}
}

// A recording is a call of Record whose test has not yet ended.
type recording struct {
	t      testing.TB
	tracer *agenttrace.Tracer

	mu      sync.Mutex
	allowed []agenttrace.ProblemKind
	failed  []failedCheck
}

var recordings sync.Map // of *recording

// A failedCheck is a failure as it was reported, with the runs that it blames.
type failedCheck struct {
	message string
	runIDs  []string
}

// remember keeps a failure for the recordings that it concerns: that of the
// tracer that was checked, or else those of the test.
func remember(t testing.TB, tracer *agenttrace.Tracer, failed failedCheck) {
	for rec := range recordings.Range {
		rec := rec.(*recording)
		if rec.tracer == tracer || tracer == nil && reflect.ValueOf(t).Comparable() && rec.t == t {
			rec.mu.Lock()
			rec.failed = append(rec.failed, failed)
			rec.mu.Unlock()
		}
	}
}

func (rec *recording) finish() {
	rec.t.Helper()
	settle(rec.tracer)
	tr := rec.tracer.Snapshot()
	rec.mu.Lock()
	defer rec.mu.Unlock()
	problems := slices.DeleteFunc(tr.Problems(), func(p agenttrace.Problem) bool { return slices.Contains(rec.allowed, p.Kind) })
	if len(problems) > 0 {
		f := failure{headline: "the trace has " + text.Count(len(problems), "problem")}
		var ids, names []string
		for _, p := range problems {
			f.details = append(f.details, p.String())
			if p.RunID != "" {
				ids = append(ids, p.RunID)
			}
			if name := constantName(p.Kind); !slices.Contains(names, name) {
				names = append(names, name)
			}
		}
		f.advice = fmt.Sprintf("if that is intended, call assert.Allow(t, tr, %s)", strings.Join(names, ", "))
		if slices.Contains(names, constantName(agenttrace.ProblemLostContext)) {
			f.advice = "pass the context down, and to an httptest server as its Config.BaseContext; " + f.advice
		}
		message := f.render(tr)
		rec.failed = append(rec.failed, failedCheck{message, ids})
		rec.t.Errorf("%s", message)
	}
	writePage(rec.t, tr, rec.failed)
}

func constantName(kind agenttrace.ProblemKind) string {
	name := "agenttrace.Problem"
	for word := range strings.FieldsSeq(string(kind)) {
		name += strings.ToUpper(word[:1]) + word[1:]
	}
	return name
}

// stuck holds the ids of each tracer's runs that stayed open through a wait.
var stuck sync.Map // weak.Pointer[agenttrace.Tracer] to map[string]bool, replaced and never changed

// settle gives the tracer's open runs a second to end, unless they have had it.
func settle(tr *agenttrace.Tracer) {
	now, cancel := context.WithCancel(context.Background())
	cancel()
	if tr.Wait(now) == nil {
		return
	}
	key := weak.Make(tr)
	known, _ := stuck.Load(key)
	waited, _ := known.(map[string]bool)
	fresh := false
	for id := range openRuns(tr) {
		fresh = fresh || !waited[id]
	}
	if !fresh {
		return
	}
	soon, cancel := context.WithTimeout(context.Background(), time.Second)
	defer cancel()
	if tr.Wait(soon) == nil {
		return
	}
	if _, had := stuck.Swap(key, openRuns(tr)); !had {
		runtime.AddCleanup(tr, func(key weak.Pointer[agenttrace.Tracer]) { stuck.Delete(key) }, key)
	}
}

func openRuns(tr *agenttrace.Tracer) map[string]bool {
	open := map[string]bool{}
	for _, p := range tr.Snapshot().Problems() {
		if p.Kind == agenttrace.ProblemUnfinished {
			open[p.RunID] = true
		}
	}
	return open
}
