package agenttrace

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"reflect"
	"strings"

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
	return any(&eino.Handler[Info, In, Out, InStream, OutStream]{Tracer: einoTracer{}}).(Handler)
}

// einoTracer is the eino.Tracer of every context.
type einoTracer struct{}

func (einoTracer) Traces(ctx context.Context) bool {
	pos, _ := locate(ctx)
	return pos.tracer != nil
}

func (einoTracer) Start(ctx context.Context, call *eino.Call, input any) (context.Context, eino.Run) {
	pos, base := locate(ctx)
	run := einoRun{pos.start(base, Kind(call.Kind()), call.Name(), 0), call}
	run.record(offered(input), payload{})
	return (*spanContext)(run.Span), run
}

func (einoTracer) Parallel(ctx context.Context) context.Context { return Parallel(ctx) }

type einoRun struct {
	*Span
	call *eino.Call
}

func (run einoRun) Follow(read func() error) {
	t := run.tracer
	t.lock()
	handedOver := t.tick()
	t.unlock()
	go func() {
		err := errGoexit
		// Reading a stream runs the program's own converters, and a panic in one must not take the process down.
		defer func() {
			if p := recover(); p != nil {
				err = capturePanic(p)
			}
			run.finish(nil, err, handedOver)
		}()
		err = read()
	}()
}

func (run einoRun) Finish(output any, err error) { run.finish(output, err, 0) }

// finish ends the run. handedOver, if not zero, is the store's clock when its stream was handed over.
func (run einoRun) finish(output any, err error, handedOver int64) {
	run.record(payload{}, offered(output))
	var failure *runError
	if err != nil {
		failure = captureError(err)
	}
	t, r := run.tracer, run.rec
	t.lock()
	defer t.unlock()
	if r.has(ended) {
		return
	}
	if failure != nil {
		r.flags |= failed
		t.extraOf(r).err = failure
	}
	if t.finish(r, t.now()); handedOver != 0 {
		r.flags, r.endOrder = r.flags|followed, handedOver
	}
}

// record stores what the callbacks have said so far, except where the component
// has set its own on the span. The payloads are those of no known form.
func (run einoRun) record(input, output payload) {
	t, said := run.tracer, run.call.Run()
	known := record{detail: new(detail)}
	t.lock()
	defer t.unlock()
	r := run.rec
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
	if _, bad := p.v.(unencodable); bad || v == nil {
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
