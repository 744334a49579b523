// Package react is an example of a ReAct agent, on OpenAI's SDK and the official MCP SDK.
package react

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/openai/openai-go/v4"

	"github.com/agenttrace/agenttrace"
)

const maxTurns = 8

// A Tool is something that the model may ask for.
type Tool struct {
	Description string
	Schema      map[string]any
	Call        func(ctx context.Context, args json.RawMessage) (string, error)
}

// An Agent lets a model use tools until it can answer.
type Agent struct {
	Client openai.Client
	Tools  map[string]Tool
}

// Answer returns the model's first reply that asks for no tool.
func (a Agent) Answer(ctx context.Context, question string) (answer string, err error) {
	ctx, span := agenttrace.Start(ctx, agenttrace.Agent, "react")
	defer span.End(&err)
	span.SetInput(question)

	chat := openai.ChatCompletionNewParams{
		Model:    "gpt-4o",
		Messages: []openai.ChatCompletionMessageParamUnion{openai.UserMessage(question)},
	}
	// Sorted, so that the same question makes the same request.
	for _, name := range slices.Sorted(maps.Keys(a.Tools)) {
		chat.Tools = append(chat.Tools, openai.ChatCompletionFunctionTool(openai.FunctionDefinitionParam{
			Name: name, Description: openai.String(a.Tools[name].Description), Parameters: a.Tools[name].Schema,
		}))
	}
	for range maxTurns {
		completion, err := a.Client.Chat.Completions.New(ctx, chat)
		if err != nil {
			return "", err
		}
		if len(completion.Choices) == 0 {
			return "", errors.New("the reply has no choices")
		}
		reply := completion.Choices[0].Message
		if len(reply.ToolCalls) == 0 {
			return reply.Content, nil
		}
		chat.Messages = append(chat.Messages, reply.ToParam())
		for _, call := range reply.ToolCalls {
			chat.Messages = append(chat.Messages, openai.ToolMessage(a.act(ctx, call.Function.Name, call.Function.Arguments), call.ID))
		}
	}
	return "", fmt.Errorf("no answer in %d turns", maxTurns)
}

// act returns what the model is to observe. That includes a failure, so that it can try again.
func (a Agent) act(ctx context.Context, name, args string) string {
	tool, ok := a.Tools[name]
	if !ok {
		return "error: no such tool"
	}
	result, err := tool.Call(ctx, json.RawMessage(args))
	if err != nil {
		return "error: " + err.Error()
	}
	return result
}
