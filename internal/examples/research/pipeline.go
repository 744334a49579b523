package main

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"

	"github.com/agenttrace/agenttrace"
)

// A pipeline researches a topic with six agents.
type pipeline struct {
	modelKind agenttrace.Kind
	model     string
	corpus    map[string][]agenttrace.Document
}

func newPipeline() *pipeline {
	return &pipeline{modelKind: agenttrace.LLM, model: "gpt-4o-mini", corpus: newCorpus()}
}

// Research returns a short report on the topic.
func (p *pipeline) Research(ctx context.Context, topic string) (report string, err error) {
	ctx, span := agenttrace.Start(ctx, agenttrace.Chain, "LangGraph")
	defer span.End(&err)
	span.SetInput(topic)

	summary, err := agenttrace.Wrap(agenttrace.Agent, "ingest", p.ingest)(ctx, topic)
	if err != nil {
		return "", err
	}
	sources, err := agenttrace.Wrap(agenttrace.Agent, "retrieve", p.retrieve)(ctx, topic)
	if err != nil {
		return "", err
	}
	findings, err := p.analyse(ctx, summary)
	if err != nil {
		return "", err
	}
	return agenttrace.Wrap(agenttrace.Agent, "synthesize", p.synthesize)(ctx, brief{topic, findings, sources})
}

func (p *pipeline) ingest(ctx context.Context, topic string) (string, error) {
	url, err := webSearch(ctx, topic)
	if err != nil {
		return "", err
	}
	page, err := fetchDocument(ctx, url)
	if err != nil {
		return "", err
	}
	return p.ask(ctx, "Summarise the page.", page)
}

func (p *pipeline) retrieve(ctx context.Context, topic string) ([]string, error) {
	docs, err := agenttrace.Wrap(agenttrace.Retriever, "corpus", p.lookUp)(ctx, topic)
	var sources []string
	for _, doc := range docs {
		sources = append(sources, doc.ID)
	}
	return sources, err
}

// analyse runs three agents side by side.
func (p *pipeline) analyse(ctx context.Context, summary string) ([]string, error) {
	analysts := []struct{ name, task string }{
		{"fact_extractor", "List the facts."},
		{"sentiment", "Judge the tone."},
		{"entities", "Name the entities."},
	}
	findings, errs := make([]string, len(analysts)), make([]error, len(analysts))
	ctx = agenttrace.Parallel(ctx)
	var wg sync.WaitGroup
	for i, a := range analysts {
		wg.Go(func() {
			errs[i] = agenttrace.Do(ctx, agenttrace.Agent, a.name, func(ctx context.Context) (err error) {
				findings[i], err = p.ask(ctx, a.task, summary)
				return err
			})
		})
	}
	wg.Wait()
	return findings, errors.Join(errs...)
}

type brief struct {
	Topic    string   `json:"topic"`
	Findings []string `json:"-"`
	Sources  []string `json:"sources"`
}

func (p *pipeline) synthesize(ctx context.Context, b brief) (string, error) {
	report, err := p.ask(ctx, "Write the report.", strings.Join(b.Findings, "\n"))
	if err != nil || len(b.Sources) == 0 {
		return report, err
	}
	citations, err := citeSources(ctx, b.Sources)
	return fmt.Sprintf("%s %s", report, citations), err
}
