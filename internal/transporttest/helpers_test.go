package transporttest

import (
	"context"
	"io"
	"net/http"
	"strings"
	"testing"

	"github.com/agenttrace/agenttrace"
)

// No request leaves the process: each goes to a roundTripFunc or a loopback server.
const (
	chatURL   = "https://models.test/v1/chat/completions"
	claudeURL = "https://models.test/v1/messages"
	geminiURL = "https://models.test/v1beta/models/m:generateContent"

	question = `{"model":"m","messages":[{"role":"user","content":"why?"}]}`
	answer   = `{"choices":[{"message":{"content":"because"},"finish_reason":"stop"}],"usage":{"prompt_tokens":100,"completion_tokens":20}}`

	chunk      = `data: {"choices":[{"delta":{"content":"la"}}]}` + "\n\n"
	usageChunk = `data: {"choices":[],"usage":{"prompt_tokens":12,"completion_tokens":7}}` + "\n\n"
	done       = "data: [DONE]\n\n"
)

type roundTripFunc func(*http.Request) (*http.Response, error)

func (f roundTripFunc) RoundTrip(req *http.Request) (*http.Response, error) { return f(req) }

func respond(status int, body io.Reader) *http.Response {
	return &http.Response{StatusCode: status, Header: http.Header{}, Body: io.NopCloser(body)}
}

// serving returns a traced transport whose responses come in the given pieces, one to a read.
func serving(pieces ...string) http.RoundTripper {
	return agenttrace.Transport(roundTripFunc(func(*http.Request) (*http.Response, error) {
		var readers []io.Reader
		for _, p := range pieces {
			readers = append(readers, strings.NewReader(p))
		}
		return respond(http.StatusOK, io.MultiReader(readers...)), nil
	}))
}

func traced(t *testing.T, opts ...agenttrace.Option) (context.Context, *agenttrace.Tracer) {
	tr := agenttrace.New(opts...)
	return agenttrace.NewContext(t.Context(), tr), tr
}

func post(ctx context.Context, url, body string) *http.Request {
	req, err := http.NewRequestWithContext(ctx, http.MethodPost, url, strings.NewReader(body))
	if err != nil {
		panic(err)
	}
	return req
}

// open returns the body of the response, which is closed when the test ends.
func open(t *testing.T, rt http.RoundTripper, req *http.Request) io.ReadCloser {
	t.Helper()
	resp, err := (&http.Client{Transport: rt}).Do(req)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = resp.Body.Close() })
	return resp.Body
}

func fetch(t *testing.T, rt http.RoundTripper, req *http.Request) string {
	t.Helper()
	return readAll(t, open(t, rt, req))
}

func readAll(t *testing.T, r io.Reader) string {
	t.Helper()
	if r == nil {
		return ""
	}
	b, err := io.ReadAll(r)
	if err != nil {
		t.Error(err)
	}
	return string(b)
}

func readOnce(t *testing.T, r io.Reader) {
	t.Helper()
	if _, err := r.Read(make([]byte, 4096)); err != nil {
		t.Fatal(err)
	}
}

// only returns the one run of a trace that has no problems.
func only(t *testing.T, trace *agenttrace.Trace) agenttrace.Run {
	t.Helper()
	runs := trace.Runs(agenttrace.Filter{})
	if len(runs) != 1 || len(trace.Problems()) > 0 {
		t.Fatalf("want one run and no problems, got %v and\n%s", trace.Problems(), trace)
	}
	return runs[0]
}

func reply(run agenttrace.Run) string {
	messages := run.Messages()
	return messages[len(messages)-1].Content
}
