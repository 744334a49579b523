package providers_test

import (
	"context"
	"net/http"

	"github.com/anthropics/anthropic-sdk-go/v2"
	anthropicoption "github.com/anthropics/anthropic-sdk-go/v2/option"
	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/bedrockruntime"
	"github.com/openai/openai-go/v4"
	"github.com/openai/openai-go/v4/option"
	goopenai "github.com/sashabaranov/go-openai"
	"google.golang.org/genai"

	"github.com/agenttrace/agenttrace"
)

// The set-up lines of docs/integrations.md. They are compiled only; the tests run the same clients on loopback.
func Example() {
	ctx, key, awsConfig := context.Background(), "", aws.Config{}

	traced := &http.Client{Transport: agenttrace.Transport(nil)}

	// github.com/openai/openai-go/v4
	gpt := openai.NewClient(option.WithHTTPClient(traced))

	// github.com/anthropics/anthropic-sdk-go/v2
	claude := anthropic.NewClient(anthropicoption.WithHTTPClient(traced))

	// google.golang.org/genai
	gemini, err := genai.NewClient(ctx, &genai.ClientConfig{HTTPClient: traced})

	// github.com/sashabaranov/go-openai
	config := goopenai.DefaultConfig(key)
	config.HTTPClient = traced

	// github.com/aws/aws-sdk-go-v2/service/bedrockruntime
	bedrock := bedrockruntime.NewFromConfig(awsConfig, func(o *bedrockruntime.Options) { o.HTTPClient = traced })

	_, _, _, _, _ = gpt, claude, gemini, err, bedrock
}
