package eino

import (
	"context"
	"errors"
	"fmt"
	"io"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/agenttrace/agenttrace/internal/tracefile"
)

// A Tracer makes runs of calls. An input or output given to it or to a [Run] is one
// whose form the [Call] does not know, or nil.
type Tracer interface {
	Traces(context.Context) bool
	Start(ctx context.Context, call *Call, input any) (context.Context, Run)
	Parallel(context.Context) context.Context
}

// A Run is ended once, by Finish or by Follow.
type Run interface {
	Chunk()
	Finish(output any, err error)
	// Follow calls read in a goroutine, and ends the run with its result.
	Follow(read func() error)
}

// Handler is a callbacks.Handler, given Eino's types.
type Handler[Info comparable, In, Out any, InStream interface{ Close() }, OutStream interface {
	Recv() (Out, error)
	Close()
}] struct{ Tracer Tracer }

type contextKey struct{}

// A component travels in its own context, from the callback that starts it to the one that ends it.
type component struct {
	info    any
	call    *Call
	run     Run // nil if it is no run
	outer   *component
	inner   sync.Map    // the components directly within it that are not claimed, as keys
	claimed atomic.Bool // some callback has taken on ending it
}

var errPanicked = errors.New("a panic ended the component")

// endInner fails the runs within c. Eino recovers from a panic without a callback for those it unwound.
func (c *component) endInner() {
	for key := range c.inner.Range {
		inner := key.(*component)
		if inner.endInner(); inner.claim() {
			inner.run.Finish(nil, errPanicked)
		}
	}
}

// claim reports whether the caller is the one to end c's run.
func (c *component) claim() bool {
	if c.outer != nil {
		c.outer.inner.Delete(c)
	}
	return !c.claimed.Swap(true) && c.run != nil
}

// maxChunks bounds the reading of a stream that only its reader would end.
const maxChunks = 1 << 20

// OnStart starts a run.
func (h *Handler[Info, In, _, _, _]) OnStart(ctx context.Context, info Info, input In) context.Context {
	return h.start(ctx, info, input)
}

// OnStartWithStreamInput starts a run that has no input.
func (h *Handler[Info, _, _, InStream, _]) OnStartWithStreamInput(ctx context.Context, info Info, input InStream) context.Context {
	input.Close()
	return h.start(ctx, info, nil)
}

func (h *Handler[Info, _, _, _, _]) start(ctx context.Context, info Info, input any) context.Context {
	if !h.Tracer.Traces(ctx) {
		return ctx
	}
	outer, nested := ctx.Value(contextKey{}).(*component)
	if nested && outer.info == any(info) && info != *new(Info) {
		return ctx // a handler of ours is installed twice
	}
	c := &component{info: info, call: begin(info), outer: outer}
	if !nested || !outer.call.hides(c.call) {
		if input != nil && c.call.input(input) {
			input = nil
		}
		ctx, c.run = h.Tracer.Start(ctx, c.call, input)
	}
	if nested {
		outer.inner.Store(c, nil)
	}
	if c.call.fansOut {
		ctx = h.Tracer.Parallel(ctx)
	}
	return context.WithValue(ctx, contextKey{}, c)
}

// claim returns the component whose run a closing callback is to end, or nil.
func claim(ctx context.Context, info any) *component {
	c, ok := ctx.Value(contextKey{}).(*component)
	if !ok || c.info != info || !c.claim() {
		return nil
	}
	return c
}

// OnEnd ends a run, or follows an agent's events until they end.
func (*Handler[Info, _, Out, _, _]) OnEnd(ctx context.Context, info Info, output Out) context.Context {
	c := claim(ctx, info)
	if c == nil {
		return ctx
	}
	if events := eventsOf(output); events.Exists() && c.call.Kind() == tracefile.Agent {
		c.run.Follow(func() error { return c.call.follow(events) })
	} else if c.call.output(output) {
		c.run.Finish(nil, nil)
	} else {
		c.run.Finish(output, nil)
	}
	return ctx
}

// OnError fails a run.
func (*Handler[Info, _, _, _, _]) OnError(ctx context.Context, info Info, err error) context.Context {
	if c, ok := ctx.Value(contextKey{}).(*component); ok && strings.Contains(fmt.Sprint(err), "panic error: ") {
		c.endInner()
	}
	if c := claim(ctx, info); c != nil {
		c.run.Finish(nil, err)
	}
	return ctx
}

// OnEndWithStreamOutput ends a run when its stream ends.
func (*Handler[Info, _, _, _, OutStream]) OnEndWithStreamOutput(ctx context.Context, info Info, output OutStream) context.Context {
	c := claim(ctx, info)
	if c == nil {
		output.Close()
		return ctx
	}
	c.run.Follow(func() error {
		defer output.Close()
		for range maxChunks {
			chunk, err := output.Recv()
			if errors.Is(err, io.EOF) {
				return nil
			} else if err != nil {
				return err
			}
			if c.call.chunk(chunk); c.call.Kind() == tracefile.LLM {
				c.run.Chunk()
			}
		}
		return fmt.Errorf("agenttrace stopped reading the stream at its limit of %d chunks", maxChunks)
	})
	return ctx
}
