package agents

import (
	"cmp"
	"context"
	"errors"

	"github.com/openai/openai-go/v4"
	"github.com/openai/openai-go/v4/option"
	"github.com/openai/openai-go/v4/responses"
)

func newOpenAI(c Config) openai.Client {
	return openai.NewClient(option.WithHTTPClient(c.Client), option.WithAPIKey(c.Key), option.WithBaseURL(cmp.Or(c.BaseURL, "https://api.openai.com")+"/v1"))
}

// OpenAIChat is openai-go's chat completions.
func OpenAIChat(c Config, question string) Conversation {
	client := newOpenAI(c)
	params := openai.ChatCompletionNewParams{Model: c.Model, Messages: []openai.ChatCompletionMessageParamUnion{openai.UserMessage(question)}}
	for _, name := range tools {
		params.Tools = append(params.Tools, openai.ChatCompletionFunctionTool(openai.FunctionDefinitionParam{
			Name: name, Parameters: map[string]any{"type": "object", "properties": toolInput},
		}))
	}
	send := func(ctx context.Context) (*openai.ChatCompletion, error) {
		if !c.Stream {
			return client.Chat.Completions.New(ctx, params)
		}
		params.StreamOptions.IncludeUsage = openai.Bool(true)
		stream := client.Chat.Completions.NewStreaming(ctx, params)
		defer stream.Close()
		var whole openai.ChatCompletionAccumulator
		for stream.Next() {
			if !whole.AddChunk(stream.Current()) {
				return nil, errors.New("a chunk does not belong to the stream")
			}
		}
		return &whole.ChatCompletion, stream.Err()
	}
	return func(ctx context.Context, results []call) (r reply, _ error) {
		for _, c := range results {
			params.Messages = append(params.Messages, openai.ToolMessage(c.result, c.id))
		}
		resp, err := send(ctx)
		if err != nil || len(resp.Choices) == 0 {
			return r, err
		}
		m := resp.Choices[0].Message
		params.Messages, r.text, r.usage = append(params.Messages, m.ToParam()), m.Content, [2]int64{resp.Usage.PromptTokens, resp.Usage.CompletionTokens}
		for _, c := range m.ToolCalls {
			r.calls = append(r.calls, call{id: c.ID, tool: c.Function.Name, args: c.Function.Arguments})
		}
		return r, nil
	}
}

// OpenAIResponses is openai-go's Responses API.
func OpenAIResponses(c Config, question string) Conversation {
	client := newOpenAI(c)
	params := responses.ResponseNewParams{Model: c.Model}
	input := &params.Input.OfInputItemList
	*input = append(*input, responses.ResponseInputItemParamOfMessage(question, responses.EasyInputMessageRoleUser))
	for _, name := range tools {
		params.Tools = append(params.Tools, responses.ToolParamOfFunction(name, map[string]any{"type": "object", "properties": toolInput}, false))
	}
	send := func(ctx context.Context) (*responses.Response, error) {
		if !c.Stream {
			return client.Responses.New(ctx, params)
		}
		stream := client.Responses.NewStreaming(ctx, params)
		defer stream.Close()
		var whole responses.Response
		text := ""
		for stream.Next() {
			switch event := stream.Current(); event.Type {
			case "response.output_text.delta":
				text += event.Delta
			case "response.completed":
				if whole = event.Response; whole.OutputText() != text {
					return nil, errors.New("the deltas do not add up to the response")
				}
			}
		}
		return &whole, stream.Err()
	}
	return func(ctx context.Context, results []call) (r reply, _ error) {
		for _, c := range results {
			result := responses.ResponseInputItemFunctionCallOutputParam{CallID: openai.String(c.id)}
			result.Output.OfString = openai.String(c.result)
			*input = append(*input, responses.ResponseInputItemUnionParam{OfFunctionCallOutput: &result})
		}
		resp, err := send(ctx)
		if err != nil {
			return r, err
		}
		r.text, r.usage = resp.OutputText(), [2]int64{resp.Usage.InputTokens, resp.Usage.OutputTokens}
		for _, item := range resp.Output {
			if item.Type == "function_call" {
				c := item.AsFunctionCall()
				*input = append(*input, responses.ResponseInputItemParamOfFunctionCall(c.Arguments, c.CallID, c.Name))
				r.calls = append(r.calls, call{id: c.CallID, tool: c.Name, args: c.Arguments})
			}
		}
		return r, nil
	}
}
