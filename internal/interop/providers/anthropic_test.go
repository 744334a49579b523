package providers

import (
	"context"
	"encoding/base64"
	"fmt"
	"net/http"
	"slices"
	"testing"

	"github.com/anthropics/anthropic-sdk-go/v2"
	"github.com/anthropics/anthropic-sdk-go/v2/bedrock"
	"github.com/anthropics/anthropic-sdk-go/v2/option"

	"github.com/agenttrace/agenttrace/internal/wire"
)

const (
	claudeUsage = `"usage":{"input_tokens":100,"output_tokens":20}`
	claudeSay   = `{"type":"message","role":"assistant","model":"m-1","content":[{"type":"text","text":"tides"}],"stop_reason":"end_turn",` + claudeUsage + `}`
	claudeCall  = `{"type":"message","role":"assistant","model":"m-1","content":[{"type":"tool_use","id":"c1","name":"search","input":{"q":"moon"}}],"stop_reason":"tool_use",` + claudeUsage + `}`
)

var claudeEvents = []string{
	`{"type":"message_start","message":{"model":"m-1","content":[],"usage":{"input_tokens":100,"output_tokens":1}}}`,
	`{"type":"content_block_start","index":0,"content_block":{"type":"text","text":""}}`,
	`{"type":"content_block_delta","index":0,"delta":{"type":"text_delta","text":"ti"}}`,
	`{"type":"content_block_delta","index":0,"delta":{"type":"text_delta","text":"des"}}`,
	`{"type":"content_block_stop","index":0}`,
	`{"type":"message_delta","delta":{"stop_reason":"end_turn"},"usage":{"output_tokens":20}}`,
	`{"type":"message_stop"}`,
}

var claude = sdk{
	name: "anthropic-sdk-go", say: claudeSay, call: claudeCall,
	streamType: "text/event-stream", stream: startWith(3, sse(slices.Clone(claudeEvents)...)),
	connect: func(_ *testing.T, hc *http.Client, url string) client {
		return claudeClient(anthropic.NewClient(option.WithoutEnvironmentDefaults(), option.WithHTTPClient(hc), option.WithBaseURL(url), option.WithAPIKey(apiKey)))
	},
}

// The SDK makes a GenAI span of each call itself.
var claudeWithSpans = func() sdk {
	s := claude
	s.name += " with its own spans"
	s.connect = func(_ *testing.T, hc *http.Client, url string) client {
		return claudeClient(anthropic.NewClient(
			option.WithoutEnvironmentDefaults(), option.WithHTTPClient(hc), option.WithBaseURL(url), option.WithAPIKey(apiKey), option.WithTracerProvider(provider())))
	}
	return s
}()

var claudeOnBedrock = sdk{
	name: "anthropic-sdk-go on Bedrock", say: claudeSay, call: claudeCall,
	streamType: eventStream, stream: startWith(3, invokeChunks(claudeEvents)),
	connect: func(_ *testing.T, hc *http.Client, url string) client {
		return claudeClient(anthropic.NewClient(option.WithHTTPClient(hc), bedrock.WithConfig(awsConfig()), option.WithBaseURL(url)))
	},
}

func invokeChunks(events []string) []string {
	var frames []string
	for _, e := range events {
		frames = append(frames, string(wire.AppendFrame(nil, "chunk", fmt.Appendf(nil, `{"bytes":%q}`, base64.StdEncoding.EncodeToString([]byte(e))))))
	}
	return frames
}

func claudeClient(c anthropic.Client) client {
	question := anthropic.MessageNewParams{Model: model, MaxTokens: 100, Messages: []anthropic.MessageParam{anthropic.NewUserMessage(anthropic.NewTextBlock("why?"))}}
	return client{
		ask: func(ctx context.Context, run tool) (string, error) {
			for params := question; ; {
				m, err := c.Messages.New(ctx, params)
				if err != nil {
					return "", err
				}
				block := m.Content[0]
				if block.Type != "tool_use" {
					return block.Text, nil
				}
				params.Messages = append(params.Messages, m.ToParam(), anthropic.NewUserMessage(anthropic.NewToolResultBlock(block.ID, run(block.Name, block.Input), false)))
			}
		},
		stream: func(ctx context.Context, more func(string) bool) error {
			s := c.Messages.NewStreaming(ctx, question)
			for s.Next() {
				if text := s.Current().Delta.Text; text != "" && !more(text) {
					break
				}
			}
			return s.Err()
		},
	}
}
