package rag

import (
	"context"
	"errors"
	"fmt"
	"testing"
	"testing/synctest"
	"time"

	"github.com/agenttrace/agenttrace"
	"github.com/agenttrace/agenttrace/assert"
	"github.com/agenttrace/agenttrace/assert/llmtest"
	"github.com/agenttrace/agenttrace/internal/examples/chat"
)

const question = "What pulls the tides?"

func newApp(ctx context.Context, t *testing.T, model *llmtest.Model) *App {
	t.Helper()
	app := &App{Models: chat.Client{HTTP: model.Client()}}
	err := agenttrace.Do(ctx, agenttrace.Chain, "index", func(ctx context.Context) error {
		return errors.Join(
			app.Add(ctx, "ice", "Glaciers carve valleys."),
			app.Add(ctx, "coast", "Most coasts see two tides a day."),
			app.Add(ctx, "moon", "The Moon pulls the tides."),
		)
	})
	if err != nil {
		t.Fatal(err)
	}
	return app
}

func TestAnswerCitesItsSource(t *testing.T) {
	t.Parallel()
	ctx, tr := assert.Record(t)
	app := newApp(ctx, t, llmtest.Script(t, tr, llmtest.Say("moon"), llmtest.Say("The Moon does.")))

	if answer, err := app.Answer(ctx, question); err != nil || answer != "The Moon does. [moon]" {
		t.Errorf("Answer = %q, %v", answer, err)
	}
	assert.Always(t, tr, "agent:answer -> tool:cite")
	assert.Before(t, tr, "retriever:search", "tool:cite")
	assert.Output(t, tr, "tool:cite", "[moon]")

	assert.Each(t, tr, "retriever:search", func(r agenttrace.Run) error {
		if docs := r.Documents(); len(docs) == 0 || docs[0].ID != "moon" {
			return fmt.Errorf("found %v, want moon first", docs)
		}
		return nil
	})
	assert.Costed(t, tr)
	assert.Golden(t, tr)
}

func TestNoAnswerWithoutSources(t *testing.T) {
	t.Parallel()
	ctx, tr := assert.Record(t)
	app := newApp(ctx, t, llmtest.Script(t, tr, llmtest.Say("none")))

	if _, err := app.Answer(ctx, "Who won the cup?"); !errors.Is(err, ErrNoSources) {
		t.Errorf("Answer failed with %v, want %v", err, ErrNoSources)
	}
	assert.Never(t, tr, "agent:answer -> llm:gpt-4o")
}

// Under synctest the delays take no time, and every duration is exact.
func TestRerankLatency(t *testing.T) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		ctx, tr := assert.Record(t)
		rerank := llmtest.Say("moon").When("List the ids")
		app := newApp(ctx, t, llmtest.Script(t, tr,
			rerank.Delay(3*time.Second),
			rerank.Delay(80*time.Millisecond).Times(19),
			llmtest.Say("The Moon does.").Times(20),
		))
		for range 20 {
			if _, err := app.Answer(ctx, question); err != nil {
				t.Fatal(err)
			}
		}

		reranks := tr.Snapshot().Runs(agenttrace.Filter{Kind: agenttrace.Retriever, Name: "rerank"})
		if p95 := reranks.Latency(95); len(reranks) == 0 || p95 > 100*time.Millisecond {
			t.Errorf("p95 of %d reranks is %v, want at most 100ms", len(reranks), p95)
		}
		if slowest := reranks.Latency(100); slowest != 3*time.Second {
			t.Errorf("the slowest rerank took %v, want 3s", slowest)
		}
	})
}
