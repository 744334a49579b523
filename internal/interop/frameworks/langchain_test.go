package frameworks_test

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"testing"

	"github.com/tmc/langchaingo/agents"
	"github.com/tmc/langchaingo/chains"
	"github.com/tmc/langchaingo/llms"
	"github.com/tmc/langchaingo/llms/openai"
	"github.com/tmc/langchaingo/schema"
	"github.com/tmc/langchaingo/tools"

	"github.com/agenttrace/agenttrace"
)

func ExampleWrapTools() {
	traced := agenttrace.WrapTools([]tools.Tool{tools.Calculator{}})

	tr := agenttrace.New()
	_, _ = traced[0].Call(agenttrace.NewContext(context.Background(), tr), "6 * 7")

	fmt.Print(tr.Snapshot())
	// Output:
	// tool:calculator
}

func TestLangChainAndTransport(t *testing.T) {
	testOneRunPerCall(t, func(ctx context.Context, url, prompt string, chunk func() bool) error {
		llm, err := openai.New(openai.WithBaseURL(url), openai.WithToken("none"), openai.WithModel(modelName), openai.WithHTTPClient(tracedClient()))
		if err != nil {
			return err
		}
		var opts []llms.CallOption
		if chunk != nil {
			opts = append(opts, llms.WithStreamingFunc(func(context.Context, []byte) error {
				if !chunk() {
					return errors.New("enough")
				}
				return nil
			}))
		}
		_, err = llms.GenerateFromSinglePrompt(ctx, llm, prompt, opts...)
		return err
	}, "retried", "retried stream") // its client never retries
}

type lookupTool struct{ err error }

func (lookupTool) Name() string        { return "lookup" }
func (lookupTool) Description() string { return "Looks things up." }

func (t lookupTool) Call(ctx context.Context, _ string) (string, error) {
	inRun(ctx, agenttrace.Parser, "parse", nil)
	return "the moon", t.err
}

func runLangChainAgent(ctx context.Context, url, question string, myTools ...tools.Tool) (string, error) {
	llm, err := openai.New(
		openai.WithHTTPClient(&http.Client{Transport: agenttrace.Transport(nil)}),
		openai.WithBaseURL(url), openai.WithToken("none"), openai.WithModel(modelName),
	)
	if err != nil {
		return "", err
	}
	executor := agents.NewExecutor(agents.NewOpenAIFunctionsAgent(llm, agenttrace.WrapTools(myTools)))
	answer := agenttrace.Wrap(agenttrace.Agent, "answer", func(ctx context.Context, q string) (string, error) {
		return chains.Run(ctx, executor, q)
	})
	return answer(ctx, question)
}

func TestLangChainAgent(t *testing.T) {
	ctx, tr := record(t)
	wrappedAlready := agenttrace.WrapTools([]tools.Tool{lookupTool{}})
	if _, err := runLangChainAgent(ctx, serveModel(t), "look it up", wrappedAlready...); err != nil {
		t.Fatal(err)
	}
	wantToolLoop(t, wantShape(t, tr, "agent:answer(llm:m-5 tool:lookup(parser:parse) llm:m-5)"))
}

func TestLangChainToolFails(t *testing.T) {
	ctx, tr := record(t)
	broken := errors.New("offline")
	if _, err := runLangChainAgent(ctx, serveModel(t), "look it up", lookupTool{broken}); !errors.Is(err, broken) {
		t.Fatalf("got %v, want the tool's error", err)
	}
	wantShape(t, tr, "agent:answer!(llm:m-5 tool:lookup!(parser:parse))")
}

type tracedRetriever struct{ schema.Retriever }

func (r tracedRetriever) GetRelevantDocuments(ctx context.Context, query string) (docs []schema.Document, err error) {
	ctx, span := agenttrace.Start(ctx, agenttrace.Retriever, "guides")
	defer span.End(&err)
	span.SetInput(query)
	docs, err = r.Retriever.GetRelevantDocuments(ctx, query)
	found := make([]agenttrace.Document, len(docs))
	for i, doc := range docs {
		found[i] = agenttrace.Document{Content: doc.PageContent, Score: float64(doc.Score)}
	}
	span.SetOutput(found)
	return docs, err
}

type almanac struct{}

func (almanac) GetRelevantDocuments(context.Context, string) ([]schema.Document, error) {
	return []schema.Document{{PageContent: "almanac"}}, nil
}

func TestLangChainRetrievalQA(t *testing.T) {
	ctx, tr := record(t)
	llm, err := openai.New(openai.WithBaseURL(serveModel(t)), openai.WithToken("none"), openai.WithModel(modelName), openai.WithHTTPClient(tracedClient()))
	if err != nil {
		t.Fatal(err)
	}
	inRun(ctx, agenttrace.Agent, "answer", func(ctx context.Context) {
		_, err = chains.Run(ctx, chains.NewRetrievalQAFromLLM(llm, tracedRetriever{almanac{}}), "tides?")
	})
	got := wantShape(t, tr, "agent:answer(retriever:guides llm:m-5)")
	if docs := first(got, agenttrace.Retriever).Documents(); err != nil || len(docs) != 1 {
		t.Errorf("got error %v and documents %v", err, docs)
	}
}
