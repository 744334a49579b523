// Package chat is a small client of OpenAI's API. It stands where a provider's
// SDK would, so that the examples need only the standard library.
//
// Like an SDK, it knows nothing of tracing: its HTTP client does that.
package chat

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
)

// The host is reserved for examples. In their tests, llmtest answers in its place.
const baseURL = "https://models.example/v1"

// A Client calls models.
type Client struct {
	HTTP *http.Client
}

type message struct {
	Role    string `json:"role"`
	Content string `json:"content"`
}

// Ask returns the model's reply to text, under a system prompt.
func (c Client) Ask(ctx context.Context, model, system, text string) (string, error) {
	request := map[string]any{"model": model, "messages": []message{{"system", system}, {"user", text}}}
	var reply struct{ Choices []struct{ Message message } }
	if err := c.post(ctx, "/chat/completions", request, &reply); err != nil {
		return "", err
	}
	if len(reply.Choices) == 0 {
		return "", errors.New("chat: the reply has no choices")
	}
	return reply.Choices[0].Message.Content, nil
}

// Embed returns the text's vector, of length 1.
func (c Client) Embed(ctx context.Context, model, text string) ([]float64, error) {
	var reply struct {
		Data []struct{ Embedding []float64 }
	}
	if err := c.post(ctx, "/embeddings", map[string]any{"model": model, "input": text}, &reply); err != nil {
		return nil, err
	}
	if len(reply.Data) == 0 {
		return nil, errors.New("chat: the reply has no vector")
	}
	return reply.Data[0].Embedding, nil
}

func (c Client) post(ctx context.Context, path string, request, reply any) error {
	body, err := json.Marshal(request)
	if err != nil {
		return err
	}
	req, err := http.NewRequestWithContext(ctx, http.MethodPost, baseURL+path, bytes.NewReader(body))
	if err != nil {
		return err
	}
	req.Header.Set("Content-Type", "application/json")
	resp, err := c.HTTP.Do(req)
	if err != nil {
		return err
	}
	defer resp.Body.Close()
	if resp.StatusCode != http.StatusOK {
		return fmt.Errorf("chat: %s", resp.Status)
	}
	return json.NewDecoder(resp.Body).Decode(reply)
}
