package frameworks_test

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"

	"github.com/openai/openai-go"
	"github.com/openai/openai-go/option"
	"go.opentelemetry.io/contrib/instrumentation/net/http/otelhttp"
	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/codes"
	"go.opentelemetry.io/otel/propagation"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/trace"

	"github.com/agenttrace/agenttrace"
)

func ExampleAddSpanProcessor() {
	provider := sdktrace.NewTracerProvider()
	agenttrace.AddSpanProcessor(provider, trace.SpanFromContext)

	tr := agenttrace.New()
	ctx := agenttrace.NewContext(context.Background(), tr)
	ctx, span := provider.Tracer("app").Start(ctx, "invoke_agent", trace.WithAttributes(
		attribute.String("gen_ai.operation.name", "invoke_agent"),
		attribute.String("gen_ai.agent.name", "answer"),
	))
	_ = agenttrace.Do(ctx, agenttrace.Tool, "lookup", func(context.Context) error { return nil })
	span.End()

	fmt.Print(tr.Snapshot())
	// Output:
	// agent:answer
	// └─ tool:lookup
}

// provider is shared by parallel tests, as a global one is. It has the processor twice over.
var provider = sync.OnceValue(func() *sdktrace.TracerProvider {
	p := sdktrace.NewTracerProvider()
	agenttrace.AddSpanProcessor(p, trace.SpanFromContext)
	agenttrace.AddSpanProcessor(p, trace.SpanFromContext)
	return p
})

// inSpan runs f in a span that says what it is only as it ends. An empty operation makes a plain span.
func inSpan(ctx context.Context, operation, name string, f func(context.Context), attrs ...attribute.KeyValue) {
	ctx, span := provider().Tracer("test").Start(ctx, name)
	defer span.End()
	if f != nil {
		f(ctx)
	}
	if operation != "" {
		attrs = append(attrs, attribute.String("gen_ai.operation.name", operation))
	}
	span.SetAttributes(attrs...)
}

func inRun(ctx context.Context, kind agenttrace.Kind, name string, f func(context.Context)) {
	ctx, span := agenttrace.Start(ctx, kind, name)
	defer span.End(nil)
	if f != nil {
		f(ctx)
	}
}

func openAI(client *http.Client, url string) *openai.ChatCompletionService {
	return new(openai.NewChatCompletionService(option.WithBaseURL(url), option.WithAPIKey("none"), option.WithHTTPClient(client)))
}

// askInSpan calls the model as a GenAI instrumentation would, reporting the usage itself.
func askInSpan(transport http.RoundTripper) asker {
	return func(ctx context.Context, url, prompt string, chunk func() bool) (err error) {
		chat := openAI(&http.Client{Transport: transport}, url)
		params := openai.ChatCompletionNewParams{Model: modelName, Messages: []openai.ChatCompletionMessageParamUnion{openai.UserMessage(prompt)}}
		inSpan(ctx, "chat", modelName, func(ctx context.Context) {
			var usage openai.CompletionUsage
			if chunk == nil {
				var reply *openai.ChatCompletion
				if reply, err = chat.New(ctx, params); err == nil {
					usage = reply.Usage
				}
			} else {
				stream := chat.NewStreaming(ctx, params)
				for stream.Next() && chunk() {
					usage = stream.Current().Usage
				}
				err = stream.Err()
				stream.Close()
			}
			if span := trace.SpanFromContext(ctx); err != nil {
				span.SetStatus(codes.Error, err.Error())
			} else if usage.PromptTokens > 0 {
				span.SetAttributes(attribute.Int64("gen_ai.usage.input_tokens", usage.PromptTokens), attribute.Int64("gen_ai.usage.output_tokens", usage.CompletionTokens))
			}
		})
		return err
	}
}

func TestOTelAndTransport(t *testing.T) {
	spanned := func(base http.RoundTripper) http.RoundTripper {
		return otelhttp.NewTransport(base, otelhttp.WithTracerProvider(provider()))
	}
	for name, transport := range map[string]http.RoundTripper{
		"alone":            agenttrace.Transport(nil),
		"twice":            agenttrace.Transport(agenttrace.Transport(nil)),
		"over otelhttp":    agenttrace.Transport(spanned(nil)),
		"under otelhttp":   spanned(agenttrace.Transport(nil)),
		"otelhttp between": agenttrace.Transport(spanned(agenttrace.Transport(nil))),
	} {
		t.Run(name, func(t *testing.T) { testOneRunPerCall(t, askInSpan(transport)) })
	}
}

func TestOTelAndRunsNest(t *testing.T) {
	ctx, tr := record(t)
	inSpan(ctx, "", "GET /ask", func(ctx context.Context) {
		inRun(ctx, agenttrace.Agent, "a", func(ctx context.Context) {
			inSpan(ctx, "", "plain", func(ctx context.Context) {
				inSpan(ctx, "execute_tool", "b", func(ctx context.Context) {
					inRun(ctx, agenttrace.Agent, "c", func(ctx context.Context) {
						ctx, cancel := context.WithCancel(ctx)
						defer cancel()
						inRun(ctx, agenttrace.Tool, "d", nil)
						inSpan(ctx, "retrieval", "e", nil)
					})
				})
				inRun(ctx, agenttrace.Tool, "f", nil)
			})
			inSpan(ctx, "", "SELECT", nil)
			inSpan(ctx, "execute_tool", "g", nil)
		})
	})
	wantShape(t, tr, `chain:GET /ask(agent:a(tool:b(agent:c(tool:d retriever:e)) tool:f tool:g))`)
}

func TestOTelTreeRules(t *testing.T) {
	ctx, tr := record(t)
	used, mcpCall := attribute.Int("gen_ai.usage.input_tokens", 200), attribute.String("mcp.method.name", "tools/call")
	inSpan(ctx, "invoke_agent", "a", func(ctx context.Context) {
		inSpan(ctx, "chat", modelName, func(ctx context.Context) {
			inSpan(ctx, "chat", modelName, func(ctx context.Context) { inSpan(ctx, "execute_tool", "t", nil) })
		}, used, attribute.Int("gen_ai.usage.output_tokens", 0))
		inSpan(ctx, "", "tools/call search", func(ctx context.Context) {
			_, span := provider().Tracer("server").Start(ctx, "tools/call search", trace.WithSpanKind(trace.SpanKindServer),
				trace.WithAttributes(mcpCall, attribute.String("fastmcp.server.name", "docs")))
			span.SetStatus(codes.Error, "no such file")
			span.End()
		}, mcpCall)
		inSpan(ctx, "execute_tool", "fetch", func(ctx context.Context) {
			inRun(ctx, agenttrace.Tool, "fetch", func(ctx context.Context) { agenttrace.SpanFromContext(ctx).SetServer("docs") })
		})
	}, attribute.Int("gen_ai.usage.input_tokens", 999))
	got := wantShape(t, tr, "agent:a(llm:m-5 tool:t tool:search! tool:fetch)")
	if totals := got.Runs(agenttrace.Filter{}).Totals(); totals.Cost != callCost || len(got.Runs(agenttrace.Filter{Server: "docs"})) != 2 {
		t.Errorf("want one billed call and two on docs:\n%v", got)
	}
}

func TestOTelWrapperLeavesItsFailure(t *testing.T) {
	ctx, tr := record(t)
	inSpan(ctx, "invoke_agent", "a", func(ctx context.Context) {
		inSpan(ctx, "chat", modelName, func(ctx context.Context) {
			inSpan(ctx, "chat", modelName, nil)
			trace.SpanFromContext(ctx).SetStatus(codes.Error, "the reply fits no schema")
		})
	})
	wantShape(t, tr, "agent:a(llm:m-5!)")
}

func TestOTelOpenSpansShow(t *testing.T) {
	ctx, tr := record(t)
	var during *agenttrace.Trace
	inRun(ctx, agenttrace.Agent, "a", func(inner context.Context) { ctx = inner })
	inSpan(ctx, "", "undecided", func(ctx context.Context) {
		inRun(ctx, agenttrace.Tool, "t", nil)
		over, cancel := context.WithCancel(ctx)
		cancel()
		if err := tr.Wait(over); err == nil || !strings.Contains(err.Error(), "chain:undecided") {
			t.Errorf("Wait gave %v, want it to name the open span", err)
		}
		during = tr.Snapshot()
	})
	wantShape(t, tr, "agent:a(tool:t)")
	if got, want := shape(during.Runs(agenttrace.Filter{Root: true})), "agent:a(chain:undecided(tool:t))"; got != want {
		t.Errorf("the earlier snapshot is now %s, want %s", got, want)
	}
}

func TestOTelChildrenRaceTheirParentsEnd(t *testing.T) {
	ctx, tr := record(t)
	const n = 200
	var wg sync.WaitGroup
	inRun(ctx, agenttrace.Agent, "a", func(ctx context.Context) {
		for range n {
			inSpan(ctx, "", "plain", func(ctx context.Context) {
				wg.Go(func() { inRun(ctx, agenttrace.Tool, "t", func(context.Context) { tr.Snapshot() }) })
			})
		}
		wg.Wait()
	})
	wantShape(t, tr, "agent:a("+strings.TrimSpace(strings.Repeat("tool:t ", n))+")")
}

func TestOTelKeepsParallelGroups(t *testing.T) {
	ctx, tr := record(t)
	inSpan(ctx, "invoke_agent", "a", func(ctx context.Context) {
		inSpan(ctx, "", "fan out", func(ctx context.Context) {
			ctx = agenttrace.Parallel(ctx)
			inSpan(ctx, "", "plain", func(ctx context.Context) { inRun(ctx, agenttrace.Tool, "x", nil) })
			inSpan(ctx, "execute_tool", "y", func(ctx context.Context) { inRun(ctx, agenttrace.Tool, "z", nil) })
		})
	})
	tools := wantShape(t, tr, "agent:a(tool:x tool:y(tool:z))").Runs(agenttrace.Filter{Kind: agenttrace.Tool})
	if x, y, z := tools[0].Group(), tools[1].Group(), tools[2].Group(); x == 0 || x != y || z != 0 {
		t.Errorf("the groups are %d, %d and %d, want x and y in one and z in none", x, y, z)
	}
}

func TestOTelRoutesByContext(t *testing.T) {
	for i := range 20 {
		t.Run(fmt.Sprint(i), func(t *testing.T) {
			ctx, tr := record(t)
			other := agenttrace.New()
			inSpan(ctx, "invoke_agent", t.Name(), func(ctx context.Context) {
				inSpan(context.Background(), "execute_tool", "untraced", nil)
				inSpan(agenttrace.NewContext(ctx, nil), "execute_tool", "turned off", nil)
				inSpan(agenttrace.NewContext(ctx, other), "execute_tool", "elsewhere", nil)
				inSpan(ctx, "execute_tool", "mine", nil)
			})
			wantShape(t, tr, "agent:"+t.Name()+"(tool:mine)")
			wantShape(t, other, "tool:elsewhere")
		})
	}
}

func TestOTelFollowsPropagatedParents(t *testing.T) {
	ctx, tr := record(t)
	opts := []otelhttp.Option{otelhttp.WithTracerProvider(provider()), otelhttp.WithPropagators(propagation.TraceContext{})}
	server := httptest.NewServer(otelhttp.NewHandler(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		inSpan(r.Context(), "execute_tool", "remote", nil)
	}), "serve", opts...))
	defer server.Close()
	inRun(ctx, agenttrace.Agent, "a", func(ctx context.Context) {
		req, _ := http.NewRequestWithContext(ctx, http.MethodGet, server.URL, nil)
		resp, err := otelhttp.NewTransport(nil, opts...).RoundTrip(req)
		if err != nil {
			t.Fatal(err)
		}
		resp.Body.Close()
	})
	wantShape(t, tr, "agent:a(tool:remote)")
}

func TestOTelAttributeTypes(t *testing.T) {
	ctx, tr := record(t)
	inSpan(ctx, "execute_tool", "t", nil, attribute.StringSlice("tag.tags", []string{"canary"}), attribute.Bool("cached", true),
		attribute.Map("gen_ai.tool.call.arguments", attribute.Slice("ids", attribute.IntValue(1), attribute.StringValue("b"))))
	r := first(wantShape(t, tr, "tool:t"), agenttrace.Tool)
	if got, want := fmt.Sprintf("%s %v %v", r.Input(), r.Tags(), r.Meta()), `{"ids":[1,"b"]} [canary] map[cached:true]`; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

func TestOTelWithMaxRuns(t *testing.T) {
	tr := agenttrace.New(agenttrace.MaxRuns(30))
	ctx := agenttrace.NewContext(t.Context(), tr)
	for range 500 {
		inSpan(ctx, "invoke_agent", "a", func(ctx context.Context) {
			inSpan(ctx, "", "plain", func(ctx context.Context) { inRun(ctx, agenttrace.Tool, "t", nil) })
		})
	}
	if got, want := shape(tr.Snapshot().Runs(agenttrace.Filter{Root: true})), strings.TrimSpace(strings.Repeat("agent:a(tool:t) ", 10)); got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

// BenchmarkSpan times an SDK span with no processor, with ours but no tracer, and traced.
func BenchmarkSpan(b *testing.B) {
	ours := sdktrace.NewTracerProvider()
	agenttrace.AddSpanProcessor(ours, trace.SpanFromContext)
	attrs := trace.WithAttributes(attribute.String("gen_ai.operation.name", "execute_tool"), attribute.String("gen_ai.tool.name", "t"))
	run := func(name string, ctx context.Context, p *sdktrace.TracerProvider) {
		b.Run(name, func(b *testing.B) {
			b.ReportAllocs()
			for tracer := p.Tracer("bench"); b.Loop(); {
				_, span := tracer.Start(ctx, "t", attrs)
				span.End()
			}
		})
	}
	run("bare", b.Context(), sdktrace.NewTracerProvider())
	run("untraced", b.Context(), ours)
	run("traced", agenttrace.NewContext(b.Context(), agenttrace.New(agenttrace.MaxRuns(10_000))), ours)
}
