package main

import (
	"context"
	"strings"
	"time"

	"github.com/agenttrace/agenttrace"
)

// This file stands in for the web, a vector store and a model, so that the example runs offline.

var topics = []string{"tides", "auroras", "glaciers"}

var pages = map[string]string{
	"https://example.com/tides":    "The Moon and the Sun pull on the oceans. Most coasts see two high tides a day.",
	"https://example.com/auroras":  "Charged particles from the Sun excite the upper air. Oxygen glows green and red.",
	"https://example.com/glaciers": "Snow packs into ice that flows under its own weight. It carves U-shaped valleys.",
}

func newCorpus() map[string][]agenttrace.Document {
	corpus := map[string][]agenttrace.Document{}
	for _, topic := range topics {
		first, second, _ := strings.Cut(pages["https://example.com/"+topic], ". ")
		corpus[topic] = []agenttrace.Document{
			{ID: topic + "-1", Content: first + ".", Score: 0.91, Meta: map[string]string{"shelf": "science"}},
			{ID: topic + "-2", Content: second, Score: 0.78, Meta: map[string]string{"shelf": "geography"}},
		}
	}
	return corpus
}

var webSearch = agenttrace.Wrap(agenttrace.Tool, "web_search", func(_ context.Context, query string) (string, error) {
	time.Sleep(2 * time.Millisecond)
	return "https://example.com/" + query, nil
})

var fetchDocument = agenttrace.Wrap(agenttrace.Tool, "fetch_document", func(_ context.Context, url string) (string, error) {
	time.Sleep(3 * time.Millisecond)
	return pages[url], nil
})

var citeSources = agenttrace.Wrap(agenttrace.Tool, "cite_sources", func(_ context.Context, sources []string) (string, error) {
	return "[" + strings.Join(sources, ", ") + "]", nil
})

func (p *pipeline) lookUp(_ context.Context, topic string) ([]agenttrace.Document, error) {
	time.Sleep(time.Millisecond)
	return p.corpus[topic], nil
}

// ask calls the model, which answers with the first sentence that it was given.
func (p *pipeline) ask(ctx context.Context, task, text string) (reply string, err error) {
	_, span := agenttrace.Start(ctx, p.modelKind, p.model)
	defer span.End(&err)
	span.SetInput([]agenttrace.Message{{Role: "system", Content: task}, {Role: "user", Content: text}})

	time.Sleep(5 * time.Millisecond)
	reply, _, _ = strings.Cut(text, ".")
	reply += "."

	const bytesPerToken = 4
	span.SetOutput(agenttrace.Message{Role: "assistant", Content: reply, FinishReason: "stop"})
	span.SetUsage(agenttrace.Usage{Input: len(task+text) / bytesPerToken, Output: len(reply) / bytesPerToken})
	return reply, nil
}
