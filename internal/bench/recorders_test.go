package bench

import (
	"context"
	"strings"

	"github.com/opentracing/opentracing-go"
	"github.com/opentracing/opentracing-go/mocktracer"
	"go.opentelemetry.io/otel/attribute"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/sdk/trace/tracetest"
	"go.opentelemetry.io/otel/trace"

	"github.com/agenttrace/agenttrace"
)

// A recorder is one library, set up as its own documentation advises.
// Each records a run's kind as well as its name, since the topology needs both.
type recorder interface {
	context() context.Context
	// span runs inside, if it is not nil, as a child span of ctx.
	span(ctx context.Context, kind agenttrace.Kind, name string, inside func(context.Context))
	llm(ctx context.Context)
	// topology reads all that was recorded and counts the distinct nodes and edges.
	topology() (nodes, edges int)
}

var libraries = []struct {
	name string
	new  func() recorder
}{
	{"agenttrace", func() recorder { return ours{agenttrace.New()} }},
	{"mocktracer", func() recorder { return mock{mocktracer.New()} }},
	{"otel", newOTel},
}

var (
	prompt = strings.Repeat("What is a tide? ", 64)
	reply  = strings.Repeat("The Moon pulls. ", 12)
)

const model = "gpt-4o"

type ours struct{ *agenttrace.Tracer }

func (o ours) context() context.Context { return agenttrace.NewContext(context.Background(), o.Tracer) }

func (ours) span(ctx context.Context, kind agenttrace.Kind, name string, inside func(context.Context)) {
	ctx, span := agenttrace.Start(ctx, kind, name)
	if inside != nil {
		inside(ctx)
	}
	span.End(nil)
}

func (ours) llm(ctx context.Context) {
	_, span := agenttrace.Start(ctx, agenttrace.LLM, model)
	span.SetInput(prompt)
	span.SetOutput(reply)
	span.SetUsage(agenttrace.Usage{Input: 812, Output: 40})
	span.End(nil)
}

func (o ours) topology() (nodes, edges int) {
	t := o.Snapshot().Topology()
	return len(t.Nodes), len(t.Edges)
}

type mock struct{ *mocktracer.MockTracer }

func (mock) context() context.Context { return context.Background() }

func (m mock) span(ctx context.Context, kind agenttrace.Kind, name string, inside func(context.Context)) {
	span, ctx := opentracing.StartSpanFromContextWithTracer(ctx, m.MockTracer, name)
	span.SetTag("kind", kind)
	if inside != nil {
		inside(ctx)
	}
	span.Finish()
}

func (m mock) llm(ctx context.Context) {
	span, _ := opentracing.StartSpanFromContextWithTracer(ctx, m.MockTracer, model)
	span.SetTag("kind", agenttrace.LLM).SetTag("input", prompt).SetTag("output", reply).SetTag("input_tokens", 812).SetTag("output_tokens", 40)
	span.Finish()
}

func (m mock) topology() (nodes, edges int) {
	return fold(m.FinishedSpans(), func(s *mocktracer.MockSpan) (id, parent int, n node) {
		return s.SpanContext.SpanID, s.ParentID, node{string(s.Tag("kind").(agenttrace.Kind)), s.OperationName}
	})
}

type otel struct {
	spans  *tracetest.SpanRecorder
	tracer trace.Tracer
}

func newOTel() recorder {
	spans := tracetest.NewSpanRecorder()
	return otel{spans, sdktrace.NewTracerProvider(sdktrace.WithSpanProcessor(spans)).Tracer("bench")}
}

func (otel) context() context.Context { return context.Background() }

func (o otel) span(ctx context.Context, kind agenttrace.Kind, name string, inside func(context.Context)) {
	ctx, span := o.tracer.Start(ctx, name, trace.WithAttributes(attribute.String("kind", string(kind))))
	if inside != nil {
		inside(ctx)
	}
	span.End()
}

func (o otel) llm(ctx context.Context) {
	_, span := o.tracer.Start(ctx, model, trace.WithAttributes(attribute.String("kind", "llm"), attribute.String("input", prompt)))
	span.SetAttributes(attribute.String("output", reply), attribute.Int("input_tokens", 812), attribute.Int("output_tokens", 40))
	span.End()
}

func (o otel) topology() (nodes, edges int) {
	return fold(o.spans.Ended(), func(s sdktrace.ReadOnlySpan) (id, parent trace.SpanID, n node) {
		return s.SpanContext().SpanID(), s.Parent().SpanID(), node{s.Attributes()[0].Value.AsString(), s.Name()}
	})
}

type node struct{ kind, name string }

// fold is the topology that the peers lack, written to be quick. It only counts
// calls: ours also sorts, prices, masks names and finds loops.
func fold[Span any, ID comparable](spans []Span, read func(Span) (id, parent ID, n node)) (nodes, edges int) {
	type call struct {
		parent ID
		node   int32
	}
	index, nodeOf, calls := map[node]int32{}, make(map[ID]int32, len(spans)), make([]call, len(spans))
	var nodeCalls []int
	for i, s := range spans {
		id, parent, n := read(s)
		at, ok := index[n]
		if !ok {
			at, nodeCalls = int32(len(index)), append(nodeCalls, 0)
			index[n] = at
		}
		nodeCalls[at]++
		nodeOf[id], calls[i] = at, call{parent, at}
	}
	edgeCalls := map[[2]int32]int{}
	for _, c := range calls {
		if from, ok := nodeOf[c.parent]; ok && from != c.node {
			edgeCalls[[2]int32{from, c.node}]++
		}
	}
	return len(nodeCalls), len(edgeCalls)
}

// research records the 16 runs of the reference pipeline.
func research(ctx context.Context, r recorder) {
	r.span(ctx, agenttrace.Chain, "LangGraph", func(ctx context.Context) {
		r.span(ctx, agenttrace.Agent, "ingest", func(ctx context.Context) {
			r.span(ctx, agenttrace.Tool, "web_search", nil)
			r.span(ctx, agenttrace.Tool, "fetch_document", nil)
			r.llm(ctx)
		})
		r.span(ctx, agenttrace.Agent, "retrieve", func(ctx context.Context) { r.span(ctx, agenttrace.Retriever, "corpus", nil) })
		llm := r.llm
		for _, name := range []string{"fact_extractor", "sentiment", "entities"} {
			r.span(ctx, agenttrace.Agent, name, llm)
		}
		r.span(ctx, agenttrace.Agent, "synthesize", func(ctx context.Context) {
			r.llm(ctx)
			r.span(ctx, agenttrace.Tool, "cite_sources", nil)
		})
	})
}
