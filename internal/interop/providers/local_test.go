package providers

import (
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/openai/openai-go/v4"
	"github.com/openai/openai-go/v4/option"

	"github.com/agenttrace/agenttrace"
	"github.com/agenttrace/agenttrace/assert"
)

type nextStep option.MiddlewareNext

func (next nextStep) RoundTrip(r *http.Request) (*http.Response, error) { return next(r) }

func record(r *http.Request, next option.MiddlewareNext) (*http.Response, error) {
	return agenttrace.Transport(nextStep(next)).RoundTrip(r)
}

// With a key, openai-go reaches an http:// address only by a connection of its own.
func TestOpenAIOverPlainHTTP(t *testing.T) {
	traced := &http.Client{Transport: agenttrace.Transport(nil)}
	for name, opts := range map[string][]option.RequestOption{
		"no key":     {option.WithAPIKey(""), option.WithHTTPClient(traced)},
		"middleware": {option.WithAPIKey(apiKey), option.WithUnsafeAllowHTTP(), option.WithMiddleware(record)},
	} {
		t.Run(name, func(t *testing.T) {
			t.Setenv("OPENAI_API_KEY", apiKey)
			server := httptest.NewServer(whole(http.StatusOK, chatSay))
			defer server.Close()
			ctx, tr := assert.Record(t)
			c := openai.NewClient(append(opts, option.WithBaseURL(server.URL))...)
			if _, err := c.Chat.Completions.New(ctx, openai.ChatCompletionNewParams{Model: model}); err != nil {
				t.Fatal(err)
			}
			if got := tr.Snapshot().Runs(agenttrace.Filter{}).Totals(); got.LLMCalls != 1 || got.Usage.Input != 100 {
				t.Errorf("got %+v, want one call with 100 tokens in", got)
			}
		})
	}
}
