package frameworks_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"testing"

	"github.com/cloudwego/eino/adk"
	"github.com/cloudwego/eino/callbacks"
	"github.com/cloudwego/eino/components"
	"github.com/cloudwego/eino/components/embedding"
	"github.com/cloudwego/eino/components/model"
	"github.com/cloudwego/eino/components/retriever"
	"github.com/cloudwego/eino/components/tool"
	"github.com/cloudwego/eino/components/tool/utils"
	"github.com/cloudwego/eino/compose"
	"github.com/cloudwego/eino/flow/agent/react"
	"github.com/cloudwego/eino/schema"
	"github.com/openai/openai-go"

	"github.com/agenttrace/agenttrace"
	"github.com/agenttrace/agenttrace/assert"
	"github.com/agenttrace/agenttrace/internal/testenv"
)

func ExampleEinoHandler() {
	shout := compose.InvokableLambda(func(_ context.Context, s string) (string, error) { return s + "!", nil })
	chain, _ := compose.NewChain[string, string]().
		AppendLambda(shout, compose.WithNodeName("shout")).
		Compile(context.Background(), compose.WithGraphName("greet"))

	tr := agenttrace.New()
	ctx := agenttrace.NewContext(context.Background(), tr)
	_, _ = chain.Invoke(ctx, "hello", compose.WithCallbacks(agenttrace.EinoHandler[callbacks.Handler]()))

	fmt.Print(tr.Snapshot())
	// Output:
	// agent:greet
	// └─ chain:shout
}

// An einoModel is a chat model over openai-go that leaves its callbacks to the graph.
type einoModel struct{ chat *openai.ChatCompletionService }

func (m einoModel) WithTools([]*schema.ToolInfo) (model.ToolCallingChatModel, error) { return m, nil }

func einoParams(in []*schema.Message) openai.ChatCompletionNewParams {
	params := openai.ChatCompletionNewParams{Model: modelName}
	for _, m := range in {
		turn := openai.UserMessage(m.Content)
		switch m.Role {
		case schema.Assistant:
			turn = openai.AssistantMessage(m.Content)
		case schema.Tool:
			turn = openai.ToolMessage(m.Content, m.ToolCallID)
		}
		params.Messages = append(params.Messages, turn)
	}
	return params
}

func einoMeta(u openai.CompletionUsage) *schema.ResponseMeta {
	if u.PromptTokens == 0 {
		return nil
	}
	return &schema.ResponseMeta{Usage: &schema.TokenUsage{PromptTokens: int(u.PromptTokens), CompletionTokens: int(u.CompletionTokens)}}
}

func (m einoModel) Generate(ctx context.Context, in []*schema.Message, _ ...model.Option) (*schema.Message, error) {
	reply, err := m.chat.New(ctx, einoParams(in))
	if err != nil {
		return nil, err
	}
	out := &schema.Message{Role: schema.Assistant, Content: reply.Choices[0].Message.Content, ResponseMeta: einoMeta(reply.Usage)}
	for _, call := range reply.Choices[0].Message.ToolCalls {
		out.ToolCalls = append(out.ToolCalls, schema.ToolCall{ID: call.ID, Function: schema.FunctionCall{Name: call.Function.Name, Arguments: call.Function.Arguments}})
	}
	return out, nil
}

func (m einoModel) Stream(ctx context.Context, in []*schema.Message, _ ...model.Option) (*schema.StreamReader[*schema.Message], error) {
	stream := m.chat.NewStreaming(ctx, einoParams(in))
	r, w := schema.Pipe[*schema.Message](0)
	go func() {
		defer w.Close()
		defer stream.Close()
		for stream.Next() {
			out := &schema.Message{Role: schema.Assistant, ResponseMeta: einoMeta(stream.Current().Usage)}
			for _, choice := range stream.Current().Choices {
				out.Content = choice.Delta.Content
				for _, call := range choice.Delta.ToolCalls { // in two pieces, as providers send them
					args := call.Function.Arguments
					out.ToolCalls = []schema.ToolCall{
						{Index: new(0), ID: call.ID, Function: schema.FunctionCall{Name: call.Function.Name, Arguments: args[:3]}},
						{Index: new(0), Function: schema.FunctionCall{Arguments: args[3:]}},
					}
				}
			}
			if closed := w.Send(out, nil); closed {
				return
			}
		}
		if err := stream.Err(); err != nil {
			w.Send(nil, err)
		}
	}()
	return r, nil
}

// A reportingModel makes its own callbacks, with the model's name, as Eino's provider packages do.
type reportingModel struct{ einoModel }

func (reportingModel) IsCallbacksEnabled() bool { return true }

func (m reportingModel) WithTools([]*schema.ToolInfo) (model.ToolCallingChatModel, error) {
	return m, nil
}

func reportStart(ctx context.Context, in []*schema.Message) context.Context {
	ctx = callbacks.EnsureRunInfo(ctx, "OpenAI", components.ComponentOfChatModel)
	return callbacks.OnStart(ctx, &model.CallbackInput{Messages: in, Config: &model.Config{Model: modelName}})
}

func reported(m *schema.Message) (*model.CallbackOutput, error) {
	out := &model.CallbackOutput{Message: m}
	if meta := m.ResponseMeta; meta != nil {
		out.TokenUsage = &model.TokenUsage{PromptTokens: meta.Usage.PromptTokens, CompletionTokens: meta.Usage.CompletionTokens}
		m.ResponseMeta = nil
	}
	return out, nil
}

func (m reportingModel) Generate(ctx context.Context, in []*schema.Message, _ ...model.Option) (*schema.Message, error) {
	ctx = reportStart(ctx, in)
	reply, err := m.einoModel.Generate(ctx, in)
	if err != nil {
		callbacks.OnError(ctx, err)
		return nil, err
	}
	out, _ := reported(reply)
	callbacks.OnEnd(ctx, out)
	return reply, nil
}

func (m reportingModel) Stream(ctx context.Context, in []*schema.Message, _ ...model.Option) (*schema.StreamReader[*schema.Message], error) {
	ctx = reportStart(ctx, in)
	plain, _ := m.einoModel.Stream(ctx, in)
	_, stream := callbacks.OnEndWithStreamOutput(ctx, schema.StreamReaderWithConvert(plain, reported))
	return schema.StreamReaderWithConvert(stream, func(out *model.CallbackOutput) (*schema.Message, error) { return out.Message, nil }), nil
}

func drain[T any](stream *schema.StreamReader[T], err error, chunk func() bool) error {
	if err != nil {
		return err
	}
	defer stream.Close()
	for {
		if _, err := stream.Recv(); errors.Is(err, io.EOF) {
			return nil
		} else if err != nil || chunk != nil && !chunk() {
			return err
		}
	}
}

func plainModel(client *http.Client, url string) model.ToolCallingChatModel {
	return einoModel{openAI(client, url)}
}

func namedModel(client *http.Client, url string) model.ToolCallingChatModel {
	return reportingModel{einoModel{openAI(client, url)}}
}

func TestEinoAndTransport(t *testing.T) {
	for name, newModel := range map[string]func(*http.Client, string) model.ToolCallingChatModel{"the graph's callbacks": plainModel, "the model's own": namedModel} {
		t.Run(name, func(t *testing.T) {
			testOneRunPerCall(t, func(ctx context.Context, url, prompt string, chunk func() bool) error {
				chain, err := compose.NewChain[[]*schema.Message, *schema.Message]().AppendChatModel(newModel(tracedClient(), url)).Compile(ctx)
				if err != nil {
					return err
				}
				in := []*schema.Message{schema.UserMessage(prompt)}
				if chunk == nil {
					_, err = chain.Invoke(ctx, in)
					return err
				}
				stream, err := chain.Stream(ctx, in)
				return drain(stream, err, chunk)
			})
		})
	}
}

func einoTools(t *testing.T) compose.ToolsNodeConfig {
	lookup, err := utils.InferTool("lookup", "Looks things up.", func(ctx context.Context, _ query) (string, error) {
		inRun(ctx, agenttrace.Parser, "parse", nil)
		return "the moon", nil
	})
	if err != nil {
		t.Fatal(err)
	}
	return compose.ToolsNodeConfig{Tools: []tool.BaseTool{lookup}}
}

// eachEinoSetup runs f on plain and streamed calls, seen by the handler alone and by Transport too.
func eachEinoSetup(t *testing.T, f func(t *testing.T, m model.ToolCallingChatModel, streamed bool)) {
	for _, streamed := range []bool{false, true} {
		t.Run(fmt.Sprint("handler alone, streamed ", streamed), func(t *testing.T) { f(t, namedModel(&http.Client{}, serveModel(t)), streamed) })
		t.Run(fmt.Sprint("named by Transport, streamed ", streamed), func(t *testing.T) { f(t, plainModel(tracedClient(), serveModel(t)), streamed) })
	}
}

func TestEinoReActAgent(t *testing.T) {
	eachEinoSetup(t, func(t *testing.T, m model.ToolCallingChatModel, streamed bool) {
		ctx, tr := record(t)
		agent, err := react.NewAgent(ctx, &react.AgentConfig{ToolCallingModel: m, ToolsConfig: einoTools(t)})
		if err != nil {
			t.Fatal(err)
		}
		if in := []*schema.Message{schema.UserMessage("look it up")}; streamed {
			stream, streamErr := agent.Stream(ctx, in)
			err = drain(stream, streamErr, nil)
		} else {
			_, err = agent.Generate(ctx, in)
		}
		if err != nil {
			t.Fatal(err)
		}
		wantToolLoop(t, wantShape(t, tr, "agent:ReActAgent(llm:m-5 chain:Tools(tool:lookup(parser:parse)) llm:m-5)"))
	})
}

func TestEinoADKAgent(t *testing.T) {
	eachEinoSetup(t, func(t *testing.T, m model.ToolCallingChatModel, streamed bool) {
		ctx, tr := record(t)
		agent, err := adk.NewChatModelAgent(ctx, &adk.ChatModelAgentConfig{
			Name: "answer", Description: "Answers.", Model: m, ToolsConfig: adk.ToolsConfig{ToolsNodeConfig: einoTools(t)},
		})
		if err != nil {
			t.Fatal(err)
		}
		events := adk.NewRunner(ctx, adk.RunnerConfig{Agent: agent, EnableStreaming: streamed}).Query(ctx, "look it up")
		for event, ok := events.Next(); ok; event, ok = events.Next() {
			if event.Err != nil {
				t.Fatal(event.Err)
			}
		}
		wantToolLoop(t, wantShape(t, tr, "agent:answer(llm:m-5 tool:lookup(parser:parse) llm:m-5)"))
	})
}

func TestEinoNodePanics(t *testing.T) {
	ctx, tr := record(t)
	boom := compose.InvokableLambda(func(context.Context, string) (string, error) { panic("boom") })
	chain, err := compose.NewChain[string, string]().AppendLambda(boom, compose.WithNodeName("node")).Compile(ctx, compose.WithGraphName("graph"))
	if err != nil {
		t.Fatal(err)
	}
	if _, err := chain.Invoke(ctx, ""); err == nil {
		t.Fatal("Eino gave no error")
	}
	wantShape(t, tr, "agent:graph!(chain:node!)")
}

func TestEinoToolsRunSideBySide(t *testing.T) {
	ctx, tr := record(t)
	node, err := compose.NewToolNode(ctx, new(einoTools(t)))
	if err != nil {
		t.Fatal(err)
	}
	chain, err := compose.NewChain[*schema.Message, []*schema.Message]().AppendToolsNode(node).Compile(ctx)
	if err != nil {
		t.Fatal(err)
	}
	call := schema.ToolCall{Function: schema.FunctionCall{Name: "lookup", Arguments: "{}"}}
	if _, err := chain.Invoke(ctx, schema.AssistantMessage("", []schema.ToolCall{call, call})); err != nil {
		t.Fatal(err)
	}
	if tools := settled(t, tr).Runs(agenttrace.Filter{Kind: agenttrace.Tool}); len(tools) != 2 || tools[0].Group() == 0 || tools[0].Group() != tools[1].Group() {
		t.Errorf("want two tools in one group:\n%v", tr.Snapshot())
	}
}

func TestEinoWorkflowAgents(t *testing.T) {
	for _, parallel := range []bool{false, true} {
		t.Run(fmt.Sprint("parallel ", parallel), func(t *testing.T) {
			ctx, tr := record(t)
			var team []adk.Agent
			for _, name := range []string{"draft", "review"} {
				agent, err := adk.NewChatModelAgent(ctx, &adk.ChatModelAgentConfig{Name: name, Description: name, Model: plainModel(tracedClient(), serveModel(t))})
				if err != nil {
					t.Fatal(err)
				}
				team = append(team, agent)
			}
			var lead adk.Agent
			var err error
			if parallel {
				lead, err = adk.NewParallelAgent(ctx, &adk.ParallelAgentConfig{Name: "team", Description: "Works.", SubAgents: team})
			} else {
				lead, err = adk.NewSequentialAgent(ctx, &adk.SequentialAgentConfig{Name: "team", Description: "Works.", SubAgents: team})
			}
			if err != nil {
				t.Fatal(err)
			}
			events := adk.NewRunner(ctx, adk.RunnerConfig{Agent: lead, EnableStreaming: true}).Query(ctx, "hi")
			for event, ok := events.Next(); ok; event, ok = events.Next() {
				if event.Err != nil {
					t.Fatal(event.Err)
				}
			}
			trace := settled(t, tr)
			assert.Always(t, trace, "agent:team -> agent:review")
			if held := assert.Before(testenv.Fake(t), trace, "agent:draft", "agent:review"); held == parallel {
				t.Errorf("Before gave %v for\n%v", held, trace)
			}

			var file bytes.Buffer
			if err := trace.WriteJSON(&file); err != nil {
				t.Fatal(err)
			}
			if read, err := agenttrace.Read(&file); err != nil || read.String() != trace.String() || len(read.Problems()) > 0 {
				t.Errorf("read back %v and\n%v", err, read)
			}
		})
	}
}

type einoIndex struct{}

func (einoIndex) Retrieve(context.Context, string, ...retriever.Option) ([]*schema.Document, error) {
	return []*schema.Document{(&schema.Document{ID: "d1", Content: "almanac", MetaData: map[string]any{"page": 3}}).WithScore(0.5)}, nil
}

func (einoIndex) EmbedStrings(context.Context, []string, ...embedding.Option) ([][]float64, error) {
	return nil, errors.New("no vectors")
}

func TestEinoComponents(t *testing.T) {
	ctx, tr := record(t)
	chain, err := compose.NewChain[string, [][]float64]().
		AppendRetriever(einoIndex{}, compose.WithNodeName("guides")).
		AppendLambda(compose.InvokableLambda(func(context.Context, []*schema.Document) (chan int, error) { return nil, nil })).
		AppendLambda(compose.InvokableLambda(func(context.Context, chan int) ([]string, error) { return []string{"a"}, nil })).
		AppendEmbedding(einoIndex{}, compose.WithNodeName("embed")).
		Compile(ctx)
	if err != nil {
		t.Fatal(err)
	}
	if _, err := chain.Invoke(ctx, "tides"); err == nil {
		t.Fatal("the embedder's error was lost")
	}
	got := wantShape(t, tr, "chain:Chain!(retriever:guides chain:Lambda chain:Lambda embedding:embed!)")
	r := first(got, agenttrace.Retriever)
	if got, want := fmt.Sprintf("%s %v", r.Input(), r.Documents()), `"tides" [{d1 almanac 0.5 map[page:3]}]`; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

func TestEinoWithoutATracerHoldsNoStreamOpen(t *testing.T) {
	stopped := make(chan struct{})
	endless := compose.StreamableLambda(func(context.Context, string) (*schema.StreamReader[string], error) {
		r, w := schema.Pipe[string](0)
		go func() {
			defer close(stopped)
			for !w.Send("more", nil) {
			}
		}()
		return r, nil
	})
	chain, err := compose.NewChain[string, string]().AppendLambda(endless).Compile(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	stream, err := chain.Stream(t.Context(), "")
	if err := drain(stream, err, func() bool { return false }); err != nil {
		t.Fatal(err)
	}
	<-stopped
}
