package providers

import (
	"context"
	"encoding/json"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/agenttrace/agenttrace"
)

const (
	model  = "m-1"
	apiKey = "FAKEKEY0123456789"
)

// An sdk is one way of calling a model. Each of its replies says "tides", or calls
// search with {"q":"moon"}, and uses 100 tokens in and 20 out.
type sdk struct {
	name       string
	connect    func(t *testing.T, hc *http.Client, url string) client
	say, call  string
	streamType string
	stream     []string // the first piece holds "ti", and a later one "des"
}

type client struct {
	// ask sends "why?" and runs the tools that the model calls until it answers.
	ask func(ctx context.Context, run tool) (string, error)
	// stream gives each piece of text to more until it returns false, and then leaves without closing.
	stream func(ctx context.Context, more func(string) bool) error
}

type tool func(name string, args json.RawMessage) string

func sse(events ...string) []string {
	for i, e := range events {
		var head struct{ Type string }
		if events[i] = "data: " + e + "\n\n"; json.Unmarshal([]byte(e), &head) == nil && head.Type != "" {
			events[i] = "event: " + head.Type + "\n" + events[i]
		}
	}
	return events
}

// startWith joins the first n events into one piece.
func startWith(n int, events []string) []string {
	return append([]string{strings.Join(events[:n], "")}, events[n:]...)
}

func whole(status int, body string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		w.Header().Set("Retry-After-Ms", "1")
		w.WriteHeader(status)
		_, _ = io.WriteString(w, body)
	}
}

// streaming sends the pieces, then keeps the connection open if stall is set.
func streaming(contentType string, pieces []string, stall bool) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Type", contentType)
		for _, p := range pieces {
			_, _ = io.WriteString(w, p)
			_ = http.NewResponseController(w).Flush()
		}
		if stall {
			<-r.Context().Done()
		}
	}
}

// serve connects s to a server that gives the replies in turn, and checks that all were asked for.
func (s sdk) serve(t *testing.T, replies ...http.HandlerFunc) client {
	var served atomic.Int32
	server := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if body, err := io.ReadAll(r.Body); err != nil || !json.Valid(body) {
			t.Errorf("the server got %q, %v", body, err)
		}
		if n := int(served.Add(1)); n <= len(replies) {
			replies[n-1](w, r)
		}
	}))
	t.Cleanup(func() {
		server.Close()
		if n := int(served.Load()); n != len(replies) {
			t.Errorf("the server got %d requests, want %d", n, len(replies))
		}
	})
	return s.connect(t, &http.Client{Transport: agenttrace.Transport(server.Client().Transport)}, server.URL)
}
