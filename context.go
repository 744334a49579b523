package agenttrace

import (
	"context"
	"time"
)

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
