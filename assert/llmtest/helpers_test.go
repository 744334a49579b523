package llmtest_test

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"

	"github.com/agenttrace/agenttrace"
)

const chatURL = "https://api.openai.com/v1/chat/completions"

// chat returns the body of a request to chatURL.
func chat(prompt string) string {
	return fmt.Sprintf(`{"model":"gpt-4o","messages":[{"role":"user","content":%q}]}`, prompt)
}

// A result is all that a caller gets from a request.
type result struct {
	status int
	header http.Header
	body   string
	err    error
}

// post sends a request with the given header names and values, and reads the response to its end.
func post(ctx context.Context, c *http.Client, url, body string, header ...string) result {
	req, err := http.NewRequestWithContext(ctx, http.MethodPost, url, strings.NewReader(body))
	if err != nil {
		return result{err: err}
	}
	for i := 0; i < len(header); i += 2 {
		req.Header.Set(header[i], header[i+1])
	}
	resp, err := c.Do(req)
	if err != nil {
		return result{err: err}
	}
	defer resp.Body.Close()
	b, err := io.ReadAll(resp.Body)
	return result{resp.StatusCode, resp.Header, string(b), err}
}

// lastCall returns the newest llm run, and its reply.
func lastCall(t testing.TB, tr *agenttrace.Tracer) (agenttrace.Run, agenttrace.Message) {
	t.Helper()
	runs := tr.Snapshot().Runs(agenttrace.Filter{Kind: agenttrace.LLM})
	if len(runs) == 0 {
		t.Fatal("no llm run")
	}
	run := runs[len(runs)-1]
	messages := run.Messages()
	return run, messages[len(messages)-1]
}

// An api is a request that asks "why?" in one provider's format.
type api struct{ name, url, body string }

var apis = func() []api {
	const (
		messages = `"messages":[{"role":"user","content":"why?"}]}`
		gemini   = "https://generativelanguage.googleapis.com/v1beta/models/gemini-2.5-flash:"
		contents = `{"contents":[{"parts":[{"text":"why?"}]}]}`
		bedrock  = "https://bedrock-runtime.us-east-1.amazonaws.com/model/amazon.nova-lite-v1:0/converse"
		blocks   = `{"messages":[{"role":"user","content":[{"text":"why?"}]}]}`
	)
	return []api{
		{"chat", chatURL, chat("why?")},
		{"chat stream", chatURL, `{"model":"gpt-4o","stream":true,"stream_options":{"include_usage":true},` + messages},
		{"mistral stream", "https://api.mistral.ai/v1/chat/completions", `{"model":"mistral-large-latest","stream":true,` + messages},
		{"responses", "https://api.openai.com/v1/responses", `{"model":"gpt-4o","input":"why?"}`},
		{"responses stream", "https://api.openai.com/v1/responses", `{"model":"gpt-4o","stream":true,"input":"why?"}`},
		{"anthropic", "https://api.anthropic.com/v1/messages", `{"model":"claude-sonnet-4-5",` + messages},
		{"anthropic stream", "https://api.anthropic.com/v1/messages", `{"model":"claude-sonnet-4-5","stream":true,` + messages},
		{"gemini", gemini + "generateContent", contents},
		{"gemini stream", gemini + "streamGenerateContent?alt=sse", contents},
		{"gemini array stream", gemini + "streamGenerateContent", contents},
		{"converse", bedrock, blocks},
		{"converse stream", bedrock + "-stream", blocks},
		{"ollama", "http://localhost:11434/api/chat", `{"model":"local","stream":false,` + messages},
		{"ollama stream", "http://localhost:11434/api/chat", `{"model":"local",` + messages},
	}
}()

func eachAPI(t *testing.T, f func(*testing.T, api)) {
	for _, a := range apis {
		t.Run(a.name, func(t *testing.T) { f(t, a) })
	}
}
