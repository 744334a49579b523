package providers

import (
	"context"
	"net/http"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/aws/retry"
	"github.com/aws/aws-sdk-go-v2/service/bedrockruntime"
	"github.com/aws/aws-sdk-go-v2/service/bedrockruntime/document"
	"github.com/aws/aws-sdk-go-v2/service/bedrockruntime/types"

	"github.com/agenttrace/agenttrace/internal/wire"
)

const (
	eventStream   = "application/vnd.amazon.eventstream"
	converseUsage = `"usage":{"inputTokens":100,"outputTokens":20,"totalTokens":120}`
)

func awsConfig() aws.Config {
	return aws.Config{
		Region: "us-east-1",
		Credentials: aws.CredentialsProviderFunc(func(context.Context) (aws.Credentials, error) {
			return aws.Credentials{AccessKeyID: "FAKEID", SecretAccessKey: "fake", SessionToken: apiKey}, nil
		}),
		Retryer: func() aws.Retryer { return retry.AddWithMaxBackoffDelay(retry.NewStandard(), time.Millisecond) },
	}
}

func frame(name, payload string) string { return string(wire.AppendFrame(nil, name, []byte(payload))) }

var converse = sdk{
	name:       "aws-sdk-go-v2",
	say:        `{"output":{"message":{"role":"assistant","content":[{"text":"tides"}]}},"stopReason":"end_turn",` + converseUsage + `}`,
	call:       `{"output":{"message":{"role":"assistant","content":[{"toolUse":{"toolUseId":"c1","name":"search","input":{"q":"moon"}}}]}},"stopReason":"tool_use",` + converseUsage + `}`,
	streamType: eventStream,
	stream: []string{
		frame("messageStart", `{"role":"assistant"}`) + frame("contentBlockDelta", `{"contentBlockIndex":0,"delta":{"text":"ti"}}`),
		frame("contentBlockDelta", `{"contentBlockIndex":0,"delta":{"text":"des"}}`),
		frame("messageStop", `{"stopReason":"end_turn"}`),
		frame("metadata", `{`+converseUsage+`}`),
	},
	connect: func(_ *testing.T, hc *http.Client, url string) client {
		c := bedrockruntime.NewFromConfig(awsConfig(), func(o *bedrockruntime.Options) { o.HTTPClient, o.BaseEndpoint = hc, &url })
		fromUser := func(block types.ContentBlock) types.Message {
			return types.Message{Role: types.ConversationRoleUser, Content: []types.ContentBlock{block}}
		}
		question := []types.Message{fromUser(&types.ContentBlockMemberText{Value: "why?"})}
		return client{
			ask: func(ctx context.Context, run tool) (string, error) {
				for messages := question; ; {
					resp, err := c.Converse(ctx, &bedrockruntime.ConverseInput{ModelId: new(model), Messages: messages})
					if err != nil {
						return "", err
					}
					m := resp.Output.(*types.ConverseOutputMemberMessage).Value
					use, ok := m.Content[0].(*types.ContentBlockMemberToolUse)
					if !ok {
						return m.Content[0].(*types.ContentBlockMemberText).Value, nil
					}
					args, err := use.Value.Input.MarshalSmithyDocument()
					if err != nil {
						return "", err
					}
					result := &types.ToolResultContentBlockMemberJson{Value: document.NewLazyDocument(map[string]string{"output": run(*use.Value.Name, args)})}
					messages = append(messages, m, fromUser(&types.ContentBlockMemberToolResult{
						Value: types.ToolResultBlock{ToolUseId: use.Value.ToolUseId, Content: []types.ToolResultContentBlock{result}},
					}))
				}
			},
			stream: func(ctx context.Context, more func(string) bool) error {
				resp, err := c.ConverseStream(ctx, &bedrockruntime.ConverseStreamInput{ModelId: new(model), Messages: question})
				if err != nil {
					return err
				}
				for e := range resp.GetStream().Events() {
					if delta, ok := e.(*types.ConverseStreamOutputMemberContentBlockDelta); ok && !more(delta.Value.Delta.(*types.ContentBlockDeltaMemberText).Value) {
						break
					}
				}
				return resp.GetStream().Err()
			},
		}
	},
}
