// Package rag is an example of retrieval in two stages: a search by vector, then a model's choice among the hits.
package rag

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/agenttrace/agenttrace"
	"github.com/agenttrace/agenttrace/internal/examples/chat"
)

const (
	embedder = "text-embedding-3-small"
	maxHits  = 2
)

// ErrNoSources means that no document bears on the question.
var ErrNoSources = errors.New("no sources")

// An App answers questions from the documents added to it.
type App struct {
	Models chat.Client
	index  []entry
}

type entry struct {
	doc    agenttrace.Document
	vector []float64
}

// Add indexes a document.
func (a *App) Add(ctx context.Context, id, text string) error {
	vector, err := a.Models.Embed(ctx, embedder, text)
	if err == nil {
		a.index = append(a.index, entry{agenttrace.Document{ID: id, Content: text}, vector})
	}
	return err
}

// Answer returns an answer that ends with its sources.
func (a *App) Answer(ctx context.Context, question string) (answer string, err error) {
	ctx, span := agenttrace.Start(ctx, agenttrace.Agent, "answer")
	defer span.End(&err)
	span.SetInput(question)

	hits, err := agenttrace.Wrap(agenttrace.Retriever, "search", a.search)(ctx, question)
	if err != nil {
		return "", err
	}
	sources, err := agenttrace.Wrap(agenttrace.Retriever, "rerank", a.rerank)(ctx, query{question, hits})
	if err != nil {
		return "", err
	}
	if len(sources) == 0 {
		return "", ErrNoSources
	}
	answer, err = a.Models.Ask(ctx, "gpt-4o", "Answer from the documents alone.", query{question, sources}.prompt())
	if err != nil {
		return "", err
	}
	citation, err := cite(ctx, sources)
	return answer + " " + citation, err
}

func (a *App) search(ctx context.Context, question string) ([]agenttrace.Document, error) {
	vector, err := a.Models.Embed(ctx, embedder, question)
	if err != nil {
		return nil, err
	}
	var hits []agenttrace.Document
	for _, e := range a.index {
		for i := range vector {
			e.doc.Score += vector[i] * e.vector[i]
		}
		hits = append(hits, e.doc)
	}
	slices.SortStableFunc(hits, func(a, b agenttrace.Document) int { return cmp.Compare(b.Score, a.Score) })
	return hits[:min(len(hits), maxHits)], nil
}

func (a *App) rerank(ctx context.Context, q query) ([]agenttrace.Document, error) {
	reply, err := a.Models.Ask(ctx, "gpt-4o-mini", "List the ids of the documents that help.", q.prompt())
	if err != nil {
		return nil, err
	}
	ids := strings.Fields(reply)
	return slices.DeleteFunc(q.Docs, func(d agenttrace.Document) bool { return !slices.Contains(ids, d.ID) }), nil
}

var cite = agenttrace.Wrap(agenttrace.Tool, "cite", func(_ context.Context, sources []agenttrace.Document) (string, error) {
	var citation strings.Builder
	for _, d := range sources {
		fmt.Fprintf(&citation, "[%s]", d.ID)
	}
	return citation.String(), nil
})

type query struct {
	Question string
	Docs     []agenttrace.Document
}

func (q query) prompt() string {
	lines := []string{q.Question}
	for _, d := range q.Docs {
		lines = append(lines, d.ID+": "+d.Content)
	}
	return strings.Join(lines, "\n")
}
