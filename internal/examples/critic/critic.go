// Package critic is an example of a loop: a writer revises until a critic approves.
package critic

import (
	"context"
	"errors"
	"fmt"

	"github.com/agenttrace/agenttrace"
	"github.com/agenttrace/agenttrace/internal/examples/chat"
)

// ErrNotApproved means that the rounds ran out.
var ErrNotApproved = errors.New("the critic approved no draft")

// An Editor passes drafts between the writer and the critic.
type Editor struct {
	Models    chat.Client
	MaxRounds int
}

// Write returns the first draft that the critic approves.
func (e Editor) Write(ctx context.Context, topic string) (text string, err error) {
	ctx, span := agenttrace.Start(ctx, agenttrace.Agent, "editor")
	defer span.End(&err)
	span.SetInput(topic)

	write := e.agent("writer", "gpt-4o", "Write one sentence on the topic.")
	review := e.agent("critic", "gpt-4o-mini", "Review the draft. Say APPROVED, or what to change.")
	brief := topic
	for range e.MaxRounds {
		draft, err := write(ctx, brief)
		if err != nil {
			return "", err
		}
		verdict, err := review(ctx, draft)
		if err != nil {
			return "", err
		}
		if verdict == "APPROVED" {
			return draft, nil
		}
		brief = fmt.Sprintf("%s\nLast draft: %s\nChange: %s", topic, draft, verdict)
	}
	return "", ErrNotApproved
}

func (e Editor) agent(name, model, role string) func(context.Context, string) (string, error) {
	return agenttrace.Wrap(agenttrace.Agent, name, func(ctx context.Context, text string) (string, error) {
		return e.Models.Ask(ctx, model, role, text)
	})
}
