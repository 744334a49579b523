package agenttrace

import (
	"cmp"
	"context"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"reflect"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/agenttrace/agenttrace/internal/eino"
	"github.com/agenttrace/agenttrace/internal/otel"
	"github.com/agenttrace/agenttrace/internal/tracefile"
)

// AddSpanProcessor makes runs of the spans of an OpenTelemetry SDK provider:
// those of the GenAI, OpenInference, Genkit, Traceloop and MCP conventions. The
// arguments are a *sdktrace.TracerProvider and the function trace.SpanFromContext,
// and the type parameters are inferred:
//
//	agenttrace.AddSpanProcessor(provider, trace.SpanFromContext)
//
// A span goes to the tracer in its context, so parallel tests can share a
// provider, and each may make this call. Spans, runs and the calls that
// [Transport] sees nest in one tree. A span of no convention is an open run
// until it ends; it then leaves the tree, unless it is a root.
func AddSpanProcessor[
	Processor interface {
		OnStart(context.Context, ReadWrite)
		OnEnd(ReadOnly)
	},
	ReadWrite interface {
		SpanContext() IDs
		Parent() IDs
	},
	ReadOnly, Current interface{ SpanContext() IDs },
	IDs interface {
		TraceID() TraceID
		SpanID() SpanID
	},
	TraceID ~[16]byte, SpanID ~[8]byte,
](provider interface{ RegisterSpanProcessor(Processor) }, spanFromContext func(context.Context) Current) {
	key := func(ids IDs) otelKey { return otelKey{ids.TraceID(), ids.SpanID()} }
	currentOTelSpan.Store(new(func(ctx context.Context) otelKey { return key(spanFromContext(ctx).SpanContext()) }))
	hooksInUse.Store(true)
	provider.RegisterSpanProcessor(any(&spanProcessor[ReadWrite, ReadOnly]{
		started: func(s ReadWrite) (own, parent otelKey) { return key(s.SpanContext()), key(s.Parent()) },
		ended:   func(s ReadOnly) otelKey { return key(s.SpanContext()) },
	}).(Processor))
}

// An otelKey identifies an OpenTelemetry span. The zero key is no span's.
type otelKey struct {
	trace [16]byte
	span  [8]byte
}

// appendID appends the id of the span's run.
func (k *otelKey) appendID(b []byte) []byte {
	return hex.AppendEncode(append(hex.AppendEncode(b, k.trace[:]), '-'), k.span[:])
}

// currentOTelSpan reads a context's OpenTelemetry span, whose context key only
// that module knows. It is nil until a program adds a processor.
var currentOTelSpan atomic.Pointer[func(context.Context) otelKey]

// A spanProcessor is an sdktrace.SpanProcessor.
type spanProcessor[ReadWrite, ReadOnly any] struct {
	started func(ReadWrite) (own, parent otelKey)
	ended   func(ReadOnly) otelKey
	open    sync.Map // openSpan by otelKey, since OnEnd has no context to find the tracer in
}

// An openSpan is an OpenTelemetry span that has not ended.
type openSpan struct {
	within position // where the span's children go
	isRun  bool     // within.span is its own run
}

// OnStart opens a run for nearly any span, since many say what they are only as they end.
func (p *spanProcessor[ReadWrite, _]) OnStart(ctx context.Context, s ReadWrite) {
	key, parent := p.started(s)
	pos, _ := locate(ctx)
	if pos.tracer == nil {
		// A context with nothing but the parent's ids: a server in the same process has one.
		above, ok := p.open.Load(parent)
		if !ok || ctx.Value(contextKey{}) != nil {
			return
		}
		pos = above.(openSpan).within
	}
	t := pos.tracer
	if t.otelRun(key) != nil {
		return // another processor of ours has it
	}
	run, role := mapSpan(s)
	// An HTTP request's span stands for its parent. SDKs leave it open when they
	// drop a response unread, and a retry must have the parent of the first attempt.
	isRun := role != otel.Plain || !otel.IsHTTPRequest(s)
	if isRun {
		pos = position{tracer: t, span: pos.start(nil, Kind(run.Kind), run.Name, 0)} //nolint:staticcheck // the span is never used as a context
	}
	p.open.Store(key, openSpan{pos, isRun})
	if pos.span == nil {
		return
	}
	id, r := string(key.appendID(nil)), pos.span.rec
	t.lock()
	defer t.unlock()
	if isRun {
		if r.has(ended) {
			return // MaxRuns dropped its root
		}
		r.start, t.detailOf(r).textID = run.Start.UnixNano(), id
		r.setRole(role)
	}
	if t.byText == nil {
		t.byText = make(map[string]int64)
	}
	t.byText[id] = r.id
}

func (p *spanProcessor[_, ReadOnly]) OnEnd(s ReadOnly) {
	key := p.ended(s)
	value, ok := p.open.LoadAndDelete(key)
	if !ok {
		return
	}
	open := value.(openSpan)
	t := open.within.tracer
	if !open.isRun {
		t.mu.Lock()
		delete(t.byText, string(key.appendID(nil)))
		t.mu.Unlock()
		return
	}
	run, role := mapSpan(s)
	t.lock()
	if r := t.edit(open.within.span.rec.id); r != nil {
		t.fill(r, run)
		if r.setRole(role); r.isOpen() {
			t.finish(r, run.End.UnixNano())
		}
	}
	t.unlock()
}

func (*spanProcessor[_, _]) ForceFlush(context.Context) error { return nil }
func (*spanProcessor[_, _]) Shutdown(context.Context) error   { return nil }

func mapSpan(span any) (*tracefile.Run, otel.Role) {
	var run tracefile.Run
	role := new(otel.Mapper).Map(otel.FromSDK(span), &run)
	return &run, role
}

// otelRun returns the record of an OpenTelemetry span, for its id alone, or nil.
func (t *Tracer) otelRun(key otelKey) (r *record) {
	id := key.appendID(make([]byte, 0, 64))
	t.mu.Lock()
	if n, ok := t.byText[string(id)]; ok {
		if i, ok := t.find(n); ok {
			r = t.runs[i]
		}
	}
	t.mu.Unlock()
	return r
}

// withinOTel moves pos into the OpenTelemetry span of ctx, if that is the nearer
// parent: of two spans in one context, the one that started later.
func (pos position) withinOTel(ctx context.Context, current func(context.Context) otelKey) position {
	key := current(ctx)
	if key == (otelKey{}) {
		return pos
	}
	r := pos.tracer.otelRun(key)
	if r == nil || pos.span != nil && pos.span.rec.id >= r.id {
		return pos
	}
	// A transport below another knows a request by the very position that it was recorded at.
	if at, ok := ctx.Value(recordedKey{}).(position); ok && at.tracer == pos.tracer && at.span != nil && at.span.rec.id == r.id {
		return at
	}
	return position{tracer: pos.tracer, span: &Span{tracer: pos.tracer, rec: r}}
}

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
