package service

import (
	"context"
	"net"
	"net/http"
	"net/http/httptest"
	"net/url"
	"testing"

	"github.com/agenttrace/agenttrace/assert"
	"github.com/agenttrace/agenttrace/assert/llmtest"
	"github.com/agenttrace/agenttrace/internal/examples/chat"
)

func TestTriage(t *testing.T) {
	t.Parallel()
	ctx, tr := assert.Record(t)
	model := llmtest.Script(t, tr,
		llmtest.Say("urgent").When("down"),
		llmtest.Say("routine").When("typo"),
		llmtest.Status(503).When("slow"),
	)
	handler := Handler(chat.Client{HTTP: model.Client()}, func(context.Context, string) error { return nil })

	server := httptest.NewTestServer(t, handler)
	server.Config.BaseContext = func(net.Listener) context.Context { return ctx }

	for ticket, want := range map[string]int{
		"The site is down.":      http.StatusOK,
		"The footer has a typo.": http.StatusOK,
		"Search is slow.":        http.StatusBadGateway,
	} {
		resp, err := server.Client().PostForm("http://example.com/triage", url.Values{"ticket": {ticket}})
		if err != nil {
			t.Fatal(err)
		}
		resp.Body.Close()
		if resp.StatusCode != want {
			t.Errorf("%q got status %d, want %d", ticket, resp.StatusCode, want)
		}
	}
	assert.Count(t, tr, "root:triage", 3)
	assert.Input(t, tr, "tool:page", "The site is down.")
	assert.Golden(t, tr)
}
