package frameworks_test

import (
	"context"
	"errors"
	"net/http"
	"os"
	"testing"

	"github.com/cloudwego/eino/callbacks"
	"github.com/firebase/genkit/go/ai"
	"github.com/firebase/genkit/go/core/tracing"
	"github.com/firebase/genkit/go/genkit"
	"github.com/firebase/genkit/go/plugins/compat_oai"
	"github.com/openai/openai-go/option"
	"go.opentelemetry.io/otel/trace"

	"github.com/agenttrace/agenttrace"
)

func TestMain(m *testing.M) {
	agenttrace.AddSpanProcessor(tracing.TracerProvider(), trace.SpanFromContext)
	callbacks.AppendGlobalHandlers(agenttrace.EinoHandler[callbacks.Handler]())
	os.Exit(m.Run())
}

// genkitModel returns a model of Genkit's own plugin for OpenAI's API.
func genkitModel(ctx context.Context, client *http.Client, url string) (*genkit.Genkit, ai.Model) {
	plugin := &compat_oai.OpenAICompatible{Provider: "openai", APIKey: "none", BaseURL: url, Opts: []option.RequestOption{option.WithHTTPClient(client)}}
	g := genkit.Init(ctx, genkit.WithPlugins(plugin))
	model := plugin.DefineModel("openai", modelName, ai.ModelOptions{Supports: &compat_oai.BasicText})
	genkit.RegisterAction(g, model)
	return g, model
}

func TestGenkitAndTransport(t *testing.T) {
	testOneRunPerCall(t, func(ctx context.Context, url, prompt string, chunk func() bool) error {
		g, model := genkitModel(ctx, tracedClient(), url)
		opts := []ai.GenerateOption{ai.WithModel(model), ai.WithPrompt(prompt)}
		if chunk != nil {
			opts = append(opts, ai.WithStreaming(func(context.Context, *ai.ModelResponseChunk) error {
				if !chunk() {
					return errors.New("enough")
				}
				return nil
			}))
		}
		_, err := genkit.Generate(ctx, g, opts...)
		return err
	})
}

type query struct {
	Q string `json:"q"`
}

func TestGenkitFlow(t *testing.T) {
	for name, client := range map[string]*http.Client{"spans alone": {}, "with Transport": tracedClient()} {
		t.Run(name, func(t *testing.T) {
			ctx, tr := record(t)
			g, model := genkitModel(ctx, client, serveModel(t))
			lookup := genkit.DefineTool(g, "lookup", "Looks things up.", func(ctx *ai.ToolContext, _ query) (string, error) {
				inRun(ctx, agenttrace.Parser, "parse", nil)
				return "the moon", nil
			})
			guides := genkit.DefineRetriever(g, "guides", nil, func(context.Context, *ai.RetrieverRequest) (*ai.RetrieverResponse, error) {
				return &ai.RetrieverResponse{Documents: []*ai.Document{ai.DocumentFromText("almanac", map[string]any{"page": 3})}}, nil
			})
			flow := genkit.DefineFlow(g, "answer", func(ctx context.Context, question string) (string, error) {
				if _, err := genkit.Retrieve(ctx, g, ai.WithRetriever(guides), ai.WithTextDocs(question)); err != nil {
					return "", err
				}
				return genkit.GenerateText(ctx, g, ai.WithModel(model), ai.WithPrompt(question), ai.WithTools(lookup))
			})
			if _, err := flow.Run(ctx, "look it up"); err != nil {
				t.Fatal(err)
			}
			got := wantShape(t, tr, "agent:answer(retriever:guides llm:openai/m-5 tool:lookup(parser:parse) llm:openai/m-5)")
			wantToolLoop(t, got)
			if docs := first(got, agenttrace.Retriever).Documents(); len(docs) != 1 || docs[0].Content != "almanac" || docs[0].Meta["page"] != "3" {
				t.Errorf("the documents are %v", docs)
			}
		})
	}
}

func TestGenkitPanicFailsTheRun(t *testing.T) {
	ctx, tr := record(t)
	flow := genkit.DefineFlow(genkit.Init(ctx), "answer", func(context.Context, string) (string, error) { panic("boom") })
	defer func() {
		if p := recover(); p != "boom" {
			t.Errorf("recovered %v, want the flow's panic", p)
		}
		wantShape(t, tr, "chain:answer!")
	}()
	_, _ = flow.Run(ctx, "")
}
