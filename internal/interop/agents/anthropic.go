package agents

import (
	"cmp"
	"context"

	"github.com/anthropics/anthropic-sdk-go/v2"
	"github.com/anthropics/anthropic-sdk-go/v2/option"
)

// Anthropic is anthropic-sdk-go.
func Anthropic(c Config, question string) Conversation {
	client := anthropic.NewClient(option.WithoutEnvironmentDefaults(), option.WithHTTPClient(c.Client), option.WithAPIKey(c.Key),
		option.WithBaseURL(cmp.Or(c.BaseURL, "https://api.anthropic.com")))
	params := anthropic.MessageNewParams{Model: c.Model, MaxTokens: 1000}
	params.Messages = append(params.Messages, anthropic.NewUserMessage(anthropic.NewTextBlock(question)))
	for _, name := range tools {
		params.Tools = append(params.Tools, anthropic.ToolUnionParamOfTool(anthropic.ToolInputSchemaParam{Properties: toolInput}, name))
	}
	send := func(ctx context.Context) (*anthropic.Message, error) {
		if !c.Stream {
			return client.Messages.New(ctx, params)
		}
		stream := client.Messages.NewStreaming(ctx, params)
		defer stream.Close()
		var whole anthropic.Message
		for stream.Next() {
			if err := whole.Accumulate(stream.Current()); err != nil {
				return nil, err
			}
		}
		return &whole, stream.Err()
	}
	return func(ctx context.Context, results []call) (r reply, _ error) {
		var blocks []anthropic.ContentBlockParamUnion
		for _, c := range results {
			blocks = append(blocks, anthropic.NewToolResultBlock(c.id, c.result, false))
		}
		if len(blocks) > 0 {
			params.Messages = append(params.Messages, anthropic.NewUserMessage(blocks...))
		}
		m, err := send(ctx)
		if err != nil {
			return r, err
		}
		params.Messages, r.usage = append(params.Messages, m.ToParam()), [2]int64{m.Usage.InputTokens, m.Usage.OutputTokens}
		for _, block := range m.Content {
			if r.text += block.Text; block.Type == "tool_use" {
				r.calls = append(r.calls, call{id: block.ID, tool: block.Name, args: string(block.Input)})
			}
		}
		return r, nil
	}
}
