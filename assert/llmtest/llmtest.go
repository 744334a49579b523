// Package llmtest stands in for a model provider, so that an agent's test needs
// no key and no network.
//
// [Script] answers with the turns that the test lists:
//
//	ctx, tr := assert.Record(t)
//	model := llmtest.Script(t, tr,
//		llmtest.Call("search", map[string]any{"q": "tides"}),
//		llmtest.Status(429),
//		llmtest.Say("Tides follow the moon."),
//	)
//	client := openai.NewClient(option.WithHTTPClient(model.Client()))
//
// [Replay] answers with what a real provider once said.
//
// Either way the agent runs its real SDK, and the test's tracer records each
// call. A request that cannot be answered fails the test. No socket is opened
// and no goroutine started, so both work under [testing/synctest].
package llmtest

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
	"sync"
	"testing"

	"github.com/agenttrace/agenttrace"
	"github.com/agenttrace/agenttrace/internal/mimic"
	"github.com/agenttrace/agenttrace/internal/redact"
	"github.com/agenttrace/agenttrace/internal/text"
	"github.com/agenttrace/agenttrace/internal/wire"
)

// A Model answers an agent's requests for the length of one test.
// It is safe for concurrent use.
type Model struct {
	transport http.RoundTripper
}

// Client returns a client for the provider's SDK. Its calls are recorded as by
// [agenttrace.Tracer.Transport].
func (m *Model) Client() *http.Client { return &http.Client{Transport: m.transport} }

const (
	maxReports = 3   // of refused requests; an agent in a loop may make thousands
	maxLine    = 160 // characters of a recorded value in a message

	noRequest = "no request came; was the SDK given the model's Client?"
)

// A host is the test that a Model serves, and the transport under its client.
type host struct {
	t      testing.TB
	name   string // begins each failure
	answer func(*request) (*http.Response, error)

	// The tracer's redactor has the user's patterns, but learns nothing from
	// the body of a request that is no model call, or from one sent to another tracer.
	trace   *agenttrace.Trace
	secrets redact.Redactor

	mu      sync.Mutex
	refused int
	ended   bool
}

// open returns a Model that answers until the test ends, and then calls finish.
func (h *host) open(t testing.TB, tr *agenttrace.Tracer, name string, answer func(*request) (*http.Response, error), finish func()) *Model {
	t.Helper()
	h.t, h.name, h.answer, h.trace = t, name, answer, tr.Snapshot()
	t.Cleanup(func() {
		t.Helper()
		h.mu.Lock()
		h.ended = true
		unreported := h.refused - maxReports
		h.mu.Unlock()
		if unreported > 0 {
			h.fail(text.Count(unreported, "more request") + " got no answer")
		}
		finish()
	})
	return &Model{tr.Transport(h)}
}

// A request is an HTTP request whose body has been read.
type request struct {
	*http.Request
	body []byte
	call mimic.Request // zero unless the request is a model call
}

var errTestEnded = errors.New("llmtest: the test has ended")

func (h *host) RoundTrip(req *http.Request) (*http.Response, error) {
	r := &request{Request: req}
	if req.Body != nil {
		defer req.Body.Close()
		var err error
		if r.body, err = io.ReadAll(io.LimitReader(req.Body, wire.MaxRequest+1)); err != nil {
			return nil, err
		}
	}
	if err := req.Context().Err(); err != nil {
		return nil, err
	}
	h.mu.Lock()
	ended := h.ended
	h.mu.Unlock()
	if ended {
		return nil, errTestEnded
	}
	h.secrets.LearnRequest(req, r.body)
	if endpoint, ok := wire.Detect(req.Method, req.URL); ok {
		if call, ok := endpoint.Request(r.body); ok {
			r.call = mimic.Request{Endpoint: endpoint, Request: call, Path: req.URL.Path, Query: req.URL.RawQuery, Body: r.body}
		}
	}
	if len(r.body) > wire.MaxRequest {
		return h.refuse(r, fmt.Sprintf("the request is over the limit of %d MiB", wire.MaxRequest>>20), nil)
	}
	return h.answer(r)
}

// refuse fails the test and the request. The details, if any, are asked for only when they will be shown.
func (h *host) refuse(r *request, why string, details func() []string) (*http.Response, error) {
	h.report(func() []string {
		lines := []string{why, h.address(r)}
		if details != nil {
			lines = append(lines, details()...)
		}
		return lines
	})
	return r.reject("llmtest: " + why)
}

// report fails the test from the agent's goroutine, unless that is too late or has happened enough.
func (h *host) report(lines func() []string) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.refused++; !h.ended && h.refused <= maxReports {
		all := lines()
		h.fail(all[0], all[1:]...)
	}
}

func (h *host) fail(headline string, details ...string) {
	h.t.Helper()
	h.t.Errorf("%s", strings.Join(append([]string{h.name + ": " + headline}, details...), "\n"))
}

// mask hides the secrets in s. JSON stays valid.
func (h *host) mask(s string) string {
	if s != "" && strings.IndexByte(`{["`, s[0]) >= 0 {
		return h.trace.Redact(string(h.secrets.JSON([]byte(s))))
	}
	return h.trace.Redact(h.secrets.Text(s))
}

// show makes s fit for a failure message.
func (h *host) show(s string) string { return text.Line(h.mask(s), maxLine) }

func (h *host) address(r *request) string { return h.show(r.Method + " " + r.URL.String()) }
