// Package support is an agent that helps customers with their orders.
package support

import (
	"context"
	"encoding/json"
	"errors"

	"github.com/openai/openai-go/v4"
	"github.com/agenttrace/agenttrace"
)

var refundTool = openai.ChatCompletionFunctionTool(openai.FunctionDefinitionParam{
	Name:       "refund",
	Parameters: openai.FunctionParameters{"type": "object", "properties": map[string]any{"id": map[string]any{"type": "string"}}},
})

// Help answers a customer, and makes the refunds that the model asks for.
func Help(ctx context.Context, client openai.Client, request string) (reply string, err error) {
	ctx, span := agenttrace.Start(ctx, agenttrace.Agent, "support")
	defer span.End(&err)
	span.SetInput(request)

	chat := openai.ChatCompletionNewParams{
		Model:    "gpt-4o-mini",
		Messages: []openai.ChatCompletionMessageParamUnion{openai.UserMessage(request)},
		Tools:    []openai.ChatCompletionToolUnionParam{refundTool},
	}
	for range 5 {
		completion, err := client.Chat.Completions.New(ctx, chat)
		if err != nil {
			return "", err
		}
		message := completion.Choices[0].Message
		if len(message.ToolCalls) == 0 {
			return message.Content, nil
		}
		chat.Messages = append(chat.Messages, message.ToParam())
		for _, call := range message.ToolCalls {
			var order Order
			if err := json.Unmarshal([]byte(call.Function.Arguments), &order); err != nil {
				return "", err
			}
			result, err := handleRefund(ctx, order)
			if err != nil {
				result = err.Error()
			}
			chat.Messages = append(chat.Messages, openai.ToolMessage(result, call.ID))
		}
	}
	return "", errors.New("no answer in 5 turns")
}
