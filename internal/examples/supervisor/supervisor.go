// Package supervisor is an example of parallel work: a supervisor splits a task among workers and merges their notes.
package supervisor

import (
	"context"
	"errors"
	"strings"
	"sync"

	"github.com/agenttrace/agenttrace"
	"github.com/agenttrace/agenttrace/internal/examples/chat"
)

// Report returns a report on the task. It fails for want of notes only if every worker failed.
func Report(ctx context.Context, models chat.Client, task string) (report string, err error) {
	ctx, span := agenttrace.Start(ctx, agenttrace.Agent, "supervisor")
	defer span.End(&err)
	span.SetInput(task)

	plan, err := models.Ask(ctx, "gpt-4o", "Split the task into parts, one to a line.", task)
	if err != nil {
		return "", err
	}
	work := agenttrace.Wrap(agenttrace.Agent, "worker", func(ctx context.Context, part string) (string, error) {
		return models.Ask(ctx, "gpt-4o-mini", "Take notes on this part.", part)
	})

	parts := strings.Split(strings.TrimSpace(plan), "\n")
	notes, errs := make([]string, len(parts)), make([]error, len(parts))
	group := agenttrace.Parallel(ctx)
	var wg sync.WaitGroup
	for i, part := range parts {
		wg.Go(func() { notes[i], errs[i] = work(group, part) })
	}
	wg.Wait()

	all := strings.TrimSpace(strings.Join(notes, "\n"))
	if all == "" {
		return "", errors.Join(errors.New("no notes"), errors.Join(errs...))
	}
	return models.Ask(ctx, "gpt-4o", "Merge the notes into a report.", all)
}
