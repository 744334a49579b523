package agents

import (
	"cmp"
	"context"
	"encoding/json"
	"iter"

	"google.golang.org/genai"
)

// Gemini is google.golang.org/genai.
func Gemini(c Config, question string) Conversation {
	contents, declared := genai.Text(question), new(genai.Tool)
	for _, name := range tools {
		declared.FunctionDeclarations = append(declared.FunctionDeclarations, &genai.FunctionDeclaration{
			Name: name, ParametersJsonSchema: map[string]any{"type": "object", "properties": toolInput},
		})
	}
	config := &genai.GenerateContentConfig{Tools: []*genai.Tool{declared}}
	send := func(ctx context.Context, models *genai.Models) iter.Seq2[*genai.GenerateContentResponse, error] {
		if c.Stream {
			return models.GenerateContentStream(ctx, c.Model, contents, config)
		}
		return func(yield func(*genai.GenerateContentResponse, error) bool) {
			yield(models.GenerateContent(ctx, c.Model, contents, config))
		}
	}
	return func(ctx context.Context, results []call) (r reply, _ error) {
		client, err := genai.NewClient(ctx, &genai.ClientConfig{
			APIKey: c.Key, Backend: genai.BackendGeminiAPI, HTTPClient: c.Client,
			HTTPOptions: genai.HTTPOptions{
				BaseURL:      cmp.Or(c.BaseURL, "https://generativelanguage.googleapis.com"),
				RetryOptions: &genai.HTTPRetryOptions{Attempts: new(int32(3)), InitialDelay: new(0.0), Jitter: new(0.0)},
			},
		})
		if err != nil {
			return r, err
		}
		var answers, said []*genai.Part
		for _, c := range results {
			answers = append(answers, &genai.Part{FunctionResponse: &genai.FunctionResponse{ID: c.id, Name: c.tool, Response: map[string]any{"output": c.result}}})
		}
		if len(answers) > 0 {
			contents = append(contents, genai.NewContentFromParts(answers, genai.RoleUser))
		}
		for resp, err := range send(ctx, client.Models) {
			if err != nil {
				return r, err
			}
			if u := resp.UsageMetadata; u != nil {
				r.usage = [2]int64{int64(u.PromptTokenCount), int64(u.CandidatesTokenCount)}
			}
			if len(resp.Candidates) > 0 && resp.Candidates[0].Content != nil {
				said = append(said, resp.Candidates[0].Content.Parts...)
			}
		}
		contents = append(contents, genai.NewContentFromParts(said, genai.RoleModel))
		for _, part := range said {
			if r.text += part.Text; part.FunctionCall != nil {
				args, _ := json.Marshal(part.FunctionCall.Args) // it was decoded from JSON
				r.calls = append(r.calls, call{id: part.FunctionCall.ID, tool: part.FunctionCall.Name, args: string(args)})
			}
		}
		return r, nil
	}
}
