package providers

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"testing"

	"github.com/openai/openai-go/v4"
	"github.com/openai/openai-go/v4/option"
	"github.com/openai/openai-go/v4/responses"
	goopenai "github.com/sashabaranov/go-openai"
)

const (
	chatUsage = `"usage":{"prompt_tokens":100,"completion_tokens":20,"total_tokens":120}`
	chatSay   = `{"model":"m-1","choices":[{"index":0,"message":{"role":"assistant","content":"tides"},"finish_reason":"stop"}],` + chatUsage + `}`
	chatCall  = `{"model":"m-1","choices":[{"index":0,"message":{"role":"assistant","tool_calls":[{"id":"c1","type":"function","function":{"name":"search","arguments":"{\"q\":\"moon\"}"}}]},"finish_reason":"tool_calls"}],` + chatUsage + `}`

	responsesUsage = `"usage":{"input_tokens":100,"output_tokens":20,"total_tokens":120}`
	responsesSay   = `{"model":"m-1","status":"completed","output":[{"type":"message","role":"assistant","content":[{"type":"output_text","text":"tides"}]}],` + responsesUsage + `}`
)

var chatStream = sse(
	`{"model":"m-1","choices":[{"index":0,"delta":{"role":"assistant","content":"ti"}}]}`,
	`{"model":"m-1","choices":[{"index":0,"delta":{"content":"des"},"finish_reason":"stop"}]}`,
	`{"model":"m-1","choices":[],`+chatUsage+`}`,
	"[DONE]",
)

func newOpenAI(hc *http.Client, url string) openai.Client {
	return openai.NewClient(option.WithHTTPClient(hc), option.WithBaseURL(url+"/v1"), option.WithAPIKey(apiKey))
}

var openAIChat = sdk{
	name: "openai-go chat", say: chatSay, call: chatCall, streamType: "text/event-stream", stream: chatStream,
	connect: func(_ *testing.T, hc *http.Client, url string) client {
		c := newOpenAI(hc, url)
		question := openai.ChatCompletionNewParams{Model: model, Messages: []openai.ChatCompletionMessageParamUnion{openai.UserMessage("why?")}}
		return client{
			ask: func(ctx context.Context, run tool) (string, error) {
				for params := question; ; {
					resp, err := c.Chat.Completions.New(ctx, params)
					if err != nil {
						return "", err
					}
					m := resp.Choices[0].Message
					if len(m.ToolCalls) == 0 {
						return m.Content, nil
					}
					call := m.ToolCalls[0]
					params.Messages = append(params.Messages, m.ToParam(), openai.ToolMessage(run(call.Function.Name, json.RawMessage(call.Function.Arguments)), call.ID))
				}
			},
			stream: func(ctx context.Context, more func(string) bool) error {
				s := c.Chat.Completions.NewStreaming(ctx, question)
				for s.Next() {
					if choices := s.Current().Choices; len(choices) > 0 && !more(choices[0].Delta.Content) {
						break
					}
				}
				return s.Err()
			},
		}
	},
}

var openAIResponses = sdk{
	name: "openai-go responses", say: responsesSay, streamType: "text/event-stream",
	call: `{"model":"m-1","status":"completed","output":[{"type":"function_call","call_id":"c1","name":"search","arguments":"{\"q\":\"moon\"}"}],` + responsesUsage + `}`,
	stream: sse(
		`{"type":"response.output_text.delta","delta":"ti"}`,
		`{"type":"response.output_text.delta","delta":"des"}`,
		`{"type":"response.completed","response":`+responsesSay+`}`,
	),
	connect: func(_ *testing.T, hc *http.Client, url string) client {
		c := newOpenAI(hc, url)
		question := responses.ResponseNewParams{Model: model}
		question.Input.OfInputItemList = responses.ResponseInputParam{responses.ResponseInputItemParamOfMessage("why?", responses.EasyInputMessageRoleUser)}
		return client{
			ask: func(ctx context.Context, run tool) (string, error) {
				for params := question; ; {
					resp, err := c.Responses.New(ctx, params)
					if err != nil {
						return "", err
					}
					if resp.Output[0].Type != "function_call" {
						return resp.OutputText(), nil
					}
					call := resp.Output[0].AsFunctionCall()
					result := responses.ResponseInputItemFunctionCallOutputParam{CallID: openai.String(call.CallID)}
					result.Output.OfString = openai.String(run(call.Name, json.RawMessage(call.Arguments)))
					params.Input.OfInputItemList = append(params.Input.OfInputItemList,
						responses.ResponseInputItemParamOfFunctionCall(call.Arguments, call.CallID, call.Name),
						responses.ResponseInputItemUnionParam{OfFunctionCallOutput: &result})
				}
			},
			stream: func(ctx context.Context, more func(string) bool) error {
				s := c.Responses.NewStreaming(ctx, question)
				for s.Next() {
					if !more(s.Current().Delta) {
						break
					}
				}
				return s.Err()
			},
		}
	},
}

var goOpenAI = sdk{
	name: "go-openai", say: chatSay, call: chatCall, streamType: "text/event-stream", stream: chatStream,
	connect: func(_ *testing.T, hc *http.Client, url string) client {
		config := goopenai.DefaultConfig(apiKey)
		config.HTTPClient, config.BaseURL = hc, url+"/v1"
		c := goopenai.NewClientWithConfig(config)
		question := goopenai.ChatCompletionRequest{Model: model, Messages: []goopenai.ChatCompletionMessage{{Role: "user", Content: "why?"}}}
		return client{
			ask: func(ctx context.Context, run tool) (string, error) {
				for req, retries := question, 0; ; {
					resp, err := c.CreateChatCompletion(ctx, req)
					if err != nil {
						if retries++; retries <= 2 { // this SDK leaves retries to the program
							continue
						}
						return "", err
					}
					m := resp.Choices[0].Message
					if len(m.ToolCalls) == 0 {
						return m.Content, nil
					}
					call := m.ToolCalls[0]
					req.Messages = append(req.Messages, m, goopenai.ChatCompletionMessage{
						Role: "tool", ToolCallID: call.ID, Content: run(call.Function.Name, json.RawMessage(call.Function.Arguments)),
					})
				}
			},
			stream: func(ctx context.Context, more func(string) bool) error {
				s, err := c.CreateChatCompletionStream(ctx, question)
				for err == nil {
					var chunk goopenai.ChatCompletionStreamResponse
					if chunk, err = s.Recv(); len(chunk.Choices) > 0 && !more(chunk.Choices[0].Delta.Content) {
						break
					}
				}
				if errors.Is(err, io.EOF) {
					return nil
				}
				return err
			},
		}
	},
}
