package providers

import (
	"context"
	"encoding/json"
	"iter"
	"net/http"
	"testing"

	"google.golang.org/genai"
)

const geminiEnd = `]},"finishReason":"STOP"}],"modelVersion":"m-1","usageMetadata":{"promptTokenCount":100,"candidatesTokenCount":15,"thoughtsTokenCount":5}}`

func newGenAI(t *testing.T, hc *http.Client, url string, backend genai.Backend) *genai.Client {
	c, err := genai.NewClient(t.Context(), &genai.ClientConfig{
		APIKey: apiKey, Backend: backend, HTTPClient: hc,
		HTTPOptions: genai.HTTPOptions{BaseURL: url, RetryOptions: &genai.HTTPRetryOptions{Attempts: new(int32(3)), InitialDelay: new(0.0), Jitter: new(0.0)}},
	})
	if err != nil {
		t.Fatal(err)
	}
	return c
}

var gemini, geminiOnVertex = genAI("genai", genai.BackendGeminiAPI), genAI("genai on Vertex", genai.BackendVertexAI)

func genAI(name string, backend genai.Backend) sdk {
	return sdk{
		name:       name,
		say:        `{"candidates":[{"content":{"role":"model","parts":[{"text":"tides"}` + geminiEnd,
		call:       `{"candidates":[{"content":{"role":"model","parts":[{"functionCall":{"name":"search","args":{"q":"moon"}}}` + geminiEnd,
		streamType: "text/event-stream",
		stream: sse(
			`{"candidates":[{"content":{"role":"model","parts":[{"text":"ti"}]}}],"usageMetadata":{"promptTokenCount":100}}`,
			`{"candidates":[{"content":{"role":"model","parts":[{"text":"des"}`+geminiEnd,
		),
		connect: func(t *testing.T, hc *http.Client, url string) client {
			c := newGenAI(t, hc, url, backend)
			return client{
				ask: func(ctx context.Context, run tool) (string, error) {
					for contents := genai.Text("why?"); ; {
						resp, err := c.Models.GenerateContent(ctx, model, contents, nil)
						if err != nil {
							return "", err
						}
						calls := resp.FunctionCalls()
						if len(calls) == 0 {
							return resp.Text(), nil
						}
						args, err := json.Marshal(calls[0].Args)
						if err != nil {
							return "", err
						}
						result := map[string]any{"output": run(calls[0].Name, args)}
						contents = append(contents, resp.Candidates[0].Content, genai.NewContentFromFunctionResponse(calls[0].Name, result, genai.RoleUser))
					}
				},
				stream: func(ctx context.Context, more func(string) bool) error {
					// Breaking out of a range loop would close the stream.
					next, stop := iter.Pull2(c.Models.GenerateContentStream(ctx, model, genai.Text("why?"), nil))
					t.Cleanup(stop)
					for {
						if resp, err, ok := next(); !ok || err != nil || !more(resp.Text()) {
							return err
						}
					}
				},
			}
		},
	}
}
