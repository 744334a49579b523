// Package service is an example of an agent behind an HTTP handler.
package service

import (
	"context"
	"fmt"
	"net/http"

	"github.com/agenttrace/agenttrace"
	"github.com/agenttrace/agenttrace/internal/examples/chat"
)

// Handler serves POST /triage, which takes a ticket's text and says how urgent it is.
// It calls page for an urgent one.
func Handler(models chat.Client, page func(ctx context.Context, ticket string) error) http.Handler {
	triage := agenttrace.Wrap(agenttrace.Agent, "triage", func(ctx context.Context, ticket string) (string, error) {
		level, err := models.Ask(ctx, "gpt-4o-mini", "Is this ticket urgent or routine? Say one word.", ticket)
		if err != nil || level != "urgent" {
			return level, err
		}
		return level, agenttrace.Do(ctx, agenttrace.Tool, "page", func(ctx context.Context) error {
			agenttrace.SpanFromContext(ctx).SetInput(ticket)
			return page(ctx, ticket)
		})
	})

	mux := http.NewServeMux()
	mux.HandleFunc("POST /triage", func(w http.ResponseWriter, r *http.Request) {
		level, err := triage(r.Context(), r.FormValue("ticket"))
		if err != nil {
			http.Error(w, "triage failed", http.StatusBadGateway)
			return
		}
		w.Header().Set("Content-Type", "text/plain; charset=utf-8")
		fmt.Fprint(w, level)
	})
	return mux
}
