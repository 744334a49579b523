package agenttrace

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"reflect"
	"strings"
	"sync/atomic"

	"github.com/agenttrace/agenttrace/internal/eino"
	"github.com/agenttrace/agenttrace/internal/otel"
)

// EinoHandler returns a callback handler for CloudWeGo's Eino that makes a run
// of each graph, node, model, tool and agent. Name the handler type, and the
// other type parameters are inferred:
//
//	callbacks.AppendGlobalHandlers(agenttrace.EinoHandler[callbacks.Handler]())
//
// A run goes to the tracer in its context, so parallel tests can share the
// handler. A model call that [Transport] also sees is one run.
//
// Eino gives a handler its own copy of each stream. With a tracer in the
// context, the handler reads that copy to its end, also when the program closes
// its own early; cancel the context to stop a model.
func EinoHandler[
	Handler interface {
		OnStart(context.Context, Info, In) context.Context
		OnEnd(context.Context, Info, Out) context.Context
		OnStartWithStreamInput(context.Context, Info, InStream) context.Context
		OnEndWithStreamOutput(context.Context, Info, OutStream) context.Context
	},
	Info comparable, In, Out any,
	InStream interface{ Close() },
	OutStream interface {
		Recv() (Out, error)
		Close()
	},
]() Handler {
	hooksInUse.Store(true)
	return any(&einoHandler[Info, In, Out, InStream, OutStream]{}).(Handler)
}

type einoHandler[Info comparable, In, Out any, InStream interface{ Close() }, OutStream interface {
	Recv() (Out, error)
	Close()
}] struct{}

type einoKey struct{}

// An einoRun is the run of one component, which travels in its context.
type einoRun struct {
	info    any
	span    *Span // nil if the component is no run
	call    *eino.Call
	claimed atomic.Bool // some callback has taken on ending it
}

// maxEinoChunks bounds the reading of a stream that only its reader would end.
const maxEinoChunks = 1 << 20

func (h *einoHandler[Info, In, _, _, _]) OnStart(ctx context.Context, info Info, input In) context.Context {
	return h.start(ctx, info, input)
}

func (h *einoHandler[Info, _, _, InStream, _]) OnStartWithStreamInput(ctx context.Context, info Info, input InStream) context.Context {
	input.Close()
	return h.start(ctx, info, nil)
}

func (h *einoHandler[Info, _, _, _, _]) start(ctx context.Context, info Info, input any) context.Context {
	pos, base := locate(ctx)
	if pos.tracer == nil {
		return ctx
	}
	outer, nested := ctx.Value(einoKey{}).(*einoRun)
	if nested && outer.info == any(info) && info != *new(Info) {
		return ctx // a handler of ours is installed twice
	}
	call := eino.Begin(info)
	if nested && outer.call.Hides(call) {
		return context.WithValue(ctx, einoKey{}, &einoRun{info: info, call: call})
	}
	var given payload
	if input != nil && !call.Input(input) {
		given = offered(input)
	}
	span := pos.start(base, Kind(call.Kind()), call.Name(), 0)
	run := &einoRun{info: info, span: span, call: call}
	run.record(given, payload{})
	return context.WithValue((*spanContext)(span), einoKey{}, run)
}

// claim returns the run that a closing callback is to end, or nil.
func (h *einoHandler[Info, _, _, _, _]) claim(ctx context.Context, info Info) *einoRun {
	run, ok := ctx.Value(einoKey{}).(*einoRun)
	if !ok || run.span == nil || run.info != any(info) || run.claimed.Swap(true) {
		return nil
	}
	return run
}

func (h *einoHandler[Info, _, Out, _, _]) OnEnd(ctx context.Context, info Info, output Out) context.Context {
	run := h.claim(ctx, info)
	if run == nil {
		return ctx
	}
	if events, ok := eino.Events(output); ok && run.call.Kind() == string(Agent) {
		go run.follow(func() error { return run.call.Follow(events) })
	} else if run.call.Output(output) {
		run.end(payload{}, nil)
	} else {
		run.end(offered(output), nil)
	}
	return ctx
}

func (h *einoHandler[Info, _, _, _, _]) OnError(ctx context.Context, info Info, err error) context.Context {
	if run := h.claim(ctx, info); run != nil {
		run.end(payload{}, err)
	}
	return ctx
}

func (h *einoHandler[Info, _, _, _, OutStream]) OnEndWithStreamOutput(ctx context.Context, info Info, output OutStream) context.Context {
	run := h.claim(ctx, info)
	if run == nil {
		output.Close()
		return ctx
	}
	go run.follow(func() error {
		defer output.Close()
		for range maxEinoChunks {
			chunk, err := output.Recv()
			if errors.Is(err, io.EOF) {
				return nil
			} else if err != nil {
				return err
			}
			if run.call.Chunk(chunk); run.call.Kind() == string(LLM) {
				run.span.Chunk()
			}
		}
		return fmt.Errorf("agenttrace stopped reading the stream at its limit of %d chunks", maxEinoChunks)
	})
	return ctx
}

// follow ends the run when read returns. Reading a stream runs the program's own
// converters, and a panic in one must not take the process down from our goroutine.
func (run *einoRun) follow(read func() error) {
	err := errGoexit
	defer func() {
		if p := recover(); p != nil {
			err = capturePanic(p)
		}
		run.end(payload{}, err)
	}()
	err = read()
}

func (run *einoRun) end(output payload, err error) {
	run.record(payload{}, output)
	run.span.End(&err)
}

// record stores what the callbacks have said so far, except where the component
// has set its own on the span. The payloads are those of no known form.
func (run *einoRun) record(input, output payload) {
	t, said := run.span.tracer, run.call.Run()
	known := record{detail: new(detail)}
	t.lock()
	defer t.unlock()
	r := run.span.rec
	if r.has(ended) {
		return
	}
	t.fill(&known, said)
	d := t.detailOf(r)
	r.name, d.model = said.Name, cmp.Or(d.model, said.Model)
	d.input, d.output = firstSet(d.input, input, known.detail.input), firstSet(d.output, output, known.detail.output)
	fills.bill(r, (*Usage)(said.Usage), nil)
	r.setRole(otel.Final)
	if r.flags &^= modelUnknown; r.kind.isModel() && d.model == "" {
		r.flags |= modelUnknown
	}
}

func firstSet(payloads ...payload) payload {
	for _, p := range payloads {
		if !p.isZero() {
			return p
		}
	}
	return payload{}
}

// offered captures a value that a framework passed along. The program did not
// ask to record it, so one that cannot be encoded is no problem, only absent.
func offered(v any) payload {
	p := capture(v)
	if _, bad := p.v.(unencodable); bad {
		return payload{}
	}
	return p
}

// WrapTools returns LangChainGo's tools, traced: each call is a [Tool] run.
// T must be the interface type tools.Tool.
//
//	agent := agents.NewOpenAIFunctionsAgent(llm, agenttrace.WrapTools(myTools))
//
// LangChainGo's own callbacks name no tool and carry no parent, so they cannot
// give a tree. Trace its models with [Transport], and a whole agent with [Wrap] or [Do].
func WrapTools[T interface {
	Name() string
	Description() string
	Call(ctx context.Context, input string) (string, error)
}](tools []T) []T {
	hooksInUse.Store(true)
	wrapped := make([]T, len(tools))
	for i, tool := range tools {
		var ok bool
		if _, ok = any(tool).(tracedTool); ok {
			wrapped[i] = tool
		} else if wrapped[i], ok = any(tracedTool{tool}).(T); !ok {
			panic(fmt.Sprintf("agenttrace.WrapTools: got a []%v, want a []tools.Tool", reflect.TypeFor[T]()))
		}
	}
	return wrapped
}

type langChainTool interface {
	Name() string
	Description() string
	Call(ctx context.Context, input string) (string, error)
}

type tracedTool struct{ langChainTool }

func (t tracedTool) Call(ctx context.Context, input string) (output string, err error) {
	pos, base := locate(ctx)
	if pos.tracer == nil {
		return t.langChainTool.Call(ctx, input)
	}
	span, outcome := pos.start(base, Tool, t.Name(), 0), errGoexit
	defer span.End(&outcome)
	span.update(func(r *record, d *detail) {
		r.setRole(otel.Final)
		if d.input = (payload{input}); strings.HasPrefix(input, "{") && json.Valid([]byte(input)) {
			d.input = payload{rawJSON(input)}
		}
	})
	if output, err = t.langChainTool.Call((*spanContext)(span), input); err == nil {
		span.offerOutput(output)
	}
	outcome = err
	return output, err
}
