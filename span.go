package agenttrace

import (
	"context"
	"fmt"
	"runtime"
	"time"
)

// A Span records one run while it is in progress. Its methods are safe for
// concurrent use, and do nothing on a nil Span, which is what [Start] returns
// when the context has no tracer. Setting anything after [Span.End] changes
// nothing and is reported as a [ProblemChangedAfterEnd].
type Span struct {
	tracer *Tracer
	rec    *record
	ctx    context.Context // the caller's; kept here so that the record does not pin it
}

// Start begins a run under the current span of ctx, and returns a context for
// the run's own calls. The caller must call [Span.End].
//
// [Wrap] and [Do] are harder to misuse: they see every way out of a function.
func Start(ctx context.Context, kind Kind, name string) (context.Context, *Span) {
	pos, base := locate(ctx)
	if pos.tracer == nil {
		return ctx, nil
	}
	var pc [1]uintptr
	if pos.tracer.callers {
		runtime.Callers(2, pc[:])
	}
	s := pos.start(base, kind, name, pc[0])
	return (*spanContext)(s), s
}

// Wrap returns f as a traced function. Each call is a run, with f's argument as
// its input and f's result as its output, and fails if f returns an error,
// panics or calls [runtime.Goexit].
func Wrap[In, Out any](kind Kind, name string, f func(context.Context, In) (Out, error)) func(context.Context, In) (Out, error) {
	return func(ctx context.Context, in In) (out Out, err error) {
		pos, base := locate(ctx)
		if pos.tracer == nil {
			return f(ctx, in)
		}
		var pc [1]uintptr
		if pos.tracer.callers {
			runtime.Callers(2, pc[:])
		}
		s := pos.start(base, kind, name, pc[0])
		outcome := errGoexit
		defer s.End(&outcome)
		s.SetInput(in)
		if out, err = f((*spanContext)(s), in); err == nil {
			s.offerOutput(out)
		}
		outcome = err
		return out, err
	}
}

// Do calls f as a run, which fails if f returns an error, panics or calls
// [runtime.Goexit]. Within f, [SpanFromContext] returns the run's span.
func Do(ctx context.Context, kind Kind, name string, f func(context.Context) error) error {
	pos, base := locate(ctx)
	if pos.tracer == nil {
		return f(ctx)
	}
	var pc [1]uintptr
	if pos.tracer.callers {
		runtime.Callers(2, pc[:])
	}
	s := pos.start(base, kind, name, pc[0])
	outcome := errGoexit
	defer s.End(&outcome)
	outcome = f((*spanContext)(s))
	return outcome
}

var errGoexit error = &runError{text: "the goroutine exited (runtime.Goexit)"}

// start begins a run at pos, which must have a tracer.
func (pos position) start(base context.Context, kind Kind, name string, caller uintptr) *Span {
	t := pos.tracer
	code, known := kind.code()
	s := &Span{tracer: t, ctx: base}
	var parent int64
	if pos.span != nil {
		parent = pos.span.rec.id
	}
	now := t.now()

	t.lock()
	if t.maxRuns > 0 && parent != 0 {
		if _, ok := t.find(parent); !ok {
			// A late call under a dropped root goes the way of that root.
			t.dropped++
			t.unlock()
			s.rec = &record{id: parent, flags: started | ended}
			return s
		}
	}
	r := t.add()
	r.name, r.parent, r.group, r.caller = name, parent, pos.group, caller
	r.kind, r.startKind, r.kindRank = code, code, kindRank(code != autoCode, true)
	if !known {
		t.extraOf(r).invalid = badKind(kind)
	}
	t.begin(r, now)
	t.unlock()
	s.rec = r
	return s
}

// End ends the run, as failed if errp points to an error. errp may be nil.
// A second End does nothing.
//
// When End itself is the deferred call, it also records a panic and lets it go on:
//
//	func answer(ctx context.Context) (err error) {
//		ctx, span := agenttrace.Start(ctx, agenttrace.Agent, "answer")
//		defer span.End(&err)
func (s *Span) End(errp *error) {
	if s == nil {
		return
	}
	if p := recover(); p != nil {
		s.end(capturePanic(p))
		panic(p)
	}
	var failure *runError
	if errp != nil && *errp != nil {
		failure = captureError(*errp)
	}
	s.end(failure)
}

func (s *Span) end(failure *runError) {
	t, r := s.tracer, s.rec
	now := t.now()
	t.lock()
	if !r.has(ended) {
		if failure != nil {
			r.flags |= failed
			t.extraOf(r).err = failure
		}
		t.finish(r, now)
	}
	t.unlock()
}

// update calls change with the tracer locked, if the run is still open.
func (s *Span) update(change func(*record, *detail)) {
	if s == nil {
		return
	}
	t := s.tracer
	t.lock()
	if !s.rec.has(ended) {
		change(s.rec, t.detailOf(s.rec))
	} else if r := t.edit(s.rec.id); r != nil {
		r.flags |= changedLate
	}
	t.unlock()
}

// ID returns the run's id, which an [Event] names as its ParentID to be a
// child of the run. It is "" for a nil Span.
func (s *Span) ID() string {
	if s == nil {
		return ""
	}
	return s.tracer.spanID(s.rec.id)
}

// SetInput captures v as the run's input. A value that [encoding/json] cannot
// encode is recorded as a marker and reported as a [ProblemBadPayload].
func (s *Span) SetInput(v any) {
	if s != nil {
		p := capture(v)
		s.update(func(_ *record, d *detail) { d.input = p })
	}
}

// SetOutput captures v as the run's output, as [Span.SetInput] does the input.
func (s *Span) SetOutput(v any) {
	if s != nil {
		p := capture(v)
		s.update(func(_ *record, d *detail) { d.output = p })
	}
}

// offerOutput is SetOutput, except that it yields to a wrapped function that
// set its output or ended its span itself.
func (s *Span) offerOutput(v any) {
	p, t := capture(v), s.tracer
	t.lock()
	if r := s.rec; !r.has(ended) && r.read().output.isZero() {
		t.detailOf(r).output = p
	}
	t.unlock()
}

// SetUsage sets the tokens that a model call used, replacing any earlier count.
func (s *Span) SetUsage(u Usage) {
	s.update(func(r *record, d *detail) {
		if why := u.invalid(); why != "" {
			d.ensureExtra().invalid = why
			return
		}
		r.flags |= hasUsage
		d.usage = u
	})
}

// SetModel names the model to price the run by. The default is the run's name.
func (s *Span) SetModel(model string) {
	s.update(func(_ *record, d *detail) { d.model = model })
}

// SetCost sets the run's cost in US dollars, in place of any list price.
func (s *Span) SetCost(usd float64) {
	s.update(func(r *record, d *detail) {
		if why := invalidCost(usd); why != "" {
			d.ensureExtra().invalid = why
			return
		}
		r.flags |= hasCost
		d.cost = usd
	})
}

// SetServer names the MCP server behind a tool call.
func (s *Span) SetServer(name string) {
	s.update(func(_ *record, d *detail) { d.ensureExtra().server = name })
}

// SetMeta sets one item of the run's metadata. Children do not inherit it.
func (s *Span) SetMeta(key, value string) {
	s.update(func(_ *record, d *detail) { d.ensureExtra().setMeta(key, value) })
}

// Tag adds tags to the run. Children do not inherit them.
func (s *Span) Tag(tags ...string) {
	s.update(func(_ *record, d *detail) { d.ensureExtra().addTags(tags) })
}

// Chunk notes that one piece of a streamed reply has arrived. See [Run.Stream].
func (s *Span) Chunk() {
	s.update(func(_ *record, d *detail) {
		x := d.ensureExtra()
		if x.chunks++; x.chunks == 1 {
			x.firstChunk = s.tracer.now()
		}
	})
}

func badKind(k Kind) string {
	if k == MCP {
		return `kind "mcp" is for servers; record the call as a tool with a server`
	}
	return fmt.Sprintf("unknown kind %q", k)
}

type contextKey struct{}

// A position is where in a trace the next run starts.
type position struct {
	tracer *Tracer
	span   *Span // nil outside any span
	group  int32
}

// A spanContext is the context that Start returns. It is the Span's own
// memory, so that a span takes one allocation.
type spanContext Span

func (c *spanContext) Deadline() (time.Time, bool) { return c.ctx.Deadline() }
func (c *spanContext) Done() <-chan struct{}       { return c.ctx.Done() }
func (c *spanContext) Err() error                  { return c.ctx.Err() }
func (c *spanContext) String() string              { return "agenttrace.Start" }

func (c *spanContext) Value(key any) any {
	if key == (contextKey{}) {
		return c
	}
	return c.ctx.Value(key)
}

// A positionContext is the context that NewContext and Parallel return.
type positionContext struct {
	context.Context
	position
	own *Span // the innermost span that is not OpenTelemetry's
}

func (c *positionContext) String() string { return "agenttrace.NewContext" }

func (c *positionContext) Value(key any) any {
	if key == (contextKey{}) {
		return c
	}
	return c.Context.Value(key)
}

// locate returns ctx's position, and the context to wrap for a new position.
// That leaves out a wrapper of ours, so no look-up walks the depth of a trace.
func locate(ctx context.Context) (position, context.Context) {
	switch c := ctx.(type) {
	case *spanContext:
		return position{tracer: c.tracer, span: (*Span)(c)}, c.ctx
	case *positionContext:
		return c.position, c.Context
	case nil:
		return position{}, nil
	}
	if ours, ok := ctx.Value(contextKey{}).(context.Context); ok {
		pos, _ := locate(ours)
		if current := currentOTelSpan.Load(); current != nil && pos.tracer != nil {
			pos = pos.withinOTel(ctx, *current)
		}
		return pos, ctx
	}
	return position{}, ctx
}

// NewContext returns a context whose runs t records. If ctx is already traced
// by t, its current span stays the parent. A nil t turns tracing off.
func NewContext(ctx context.Context, t *Tracer) context.Context {
	pos, base := locate(ctx)
	if pos.tracer == t {
		return ctx
	}
	return &positionContext{base, position{tracer: t}, nil}
}

// Parallel returns a context for work that runs side by side. The runs started
// directly under it have no order among themselves: they make no back-edges,
// and no check or golden file relies on which came first.
func Parallel(ctx context.Context) context.Context {
	pos, base := locate(ctx)
	if pos.tracer == nil || pos.group != 0 {
		return ctx
	}
	for pos.group == 0 {
		pos.group = pos.tracer.groups.Add(1)
	}
	return &positionContext{base, pos, SpanFromContext(ctx)}
}

// SpanFromContext returns the innermost span in ctx, or nil.
// It never returns the run of an OpenTelemetry span.
func SpanFromContext(ctx context.Context) *Span {
	if ctx == nil {
		return nil
	}
	switch c := ctx.Value(contextKey{}).(type) {
	case *spanContext:
		return (*Span)(c)
	case *positionContext:
		return c.own
	}
	return nil
}
