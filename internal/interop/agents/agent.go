// Package agents is one agent on each provider's own SDK, which its tests drive with llmtest.
package agents

import (
	"context"
	"encoding/json"
	"errors"
	"net/http"
	"sync"

	"github.com/agenttrace/agenttrace"
)

// A Config says how to reach a model.
type Config struct {
	Client     *http.Client
	Model, Key string
	BaseURL    string // the provider's own if empty
	Stream     bool
}

// An SDK begins a conversation with a question.
type SDK func(c Config, question string) Conversation

// A Conversation gives the model the results of its last calls, and returns its next reply.
type Conversation func(ctx context.Context, results []call) (reply, error)

type reply struct {
	text  string
	calls []call
	usage [2]int64 // tokens in and out, as the SDK read them
}

type call struct{ id, tool, args, result string }

var (
	tools     = []string{"search", "almanac"}
	toolInput = map[string]any{"q": map[string]any{"type": "string"}}

	errNoAnswer = errors.New("the model gave no answer")
)

// Answer asks the model, and runs the tools that it calls until it has an answer.
func Answer(ctx context.Context, sdk SDK, c Config, question string) (_ string, err error) {
	ctx, span := agenttrace.Start(ctx, agenttrace.Agent, "answer")
	defer span.End(&err)
	next := sdk(c, question)
	var r reply
	for {
		switch r, err = next(ctx, r.calls); {
		case err != nil:
			return "", err
		case len(r.calls) == 0 && r.text == "":
			return "", errNoAnswer
		case len(r.calls) == 0:
			return r.text, nil
		}
		var wg sync.WaitGroup
		errs, group := make([]error, len(r.calls)), agenttrace.Parallel(ctx)
		for i, c := range r.calls {
			wg.Go(func() {
				r.calls[i].result, errs[i] = agenttrace.Wrap(agenttrace.Tool, c.tool, lookUp)(group, json.RawMessage(c.args))
			})
		}
		wg.Wait()
		if err := errors.Join(errs...); err != nil {
			return "", err
		}
	}
}

func lookUp(_ context.Context, args json.RawMessage) (string, error) {
	var in struct{ Q string }
	err := json.Unmarshal(args, &in)
	return "notes on " + in.Q, err
}
