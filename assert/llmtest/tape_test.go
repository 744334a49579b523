package llmtest_test

import (
	"context"
	"errors"
	"io"
	"net/http"
	"os"
	"strings"
	"testing"

	"github.com/agenttrace/agenttrace"
	"github.com/agenttrace/agenttrace/assert/llmtest"
	"github.com/agenttrace/agenttrace/internal/testenv"
)

// A network stands in for all that is behind a recorder.
type network func(*http.Request) (*http.Response, error)

func (n network) RoundTrip(r *http.Request) (*http.Response, error) { return n(r) }

func reply(status int, contentType, body string) *http.Response {
	return &http.Response{StatusCode: status, Header: http.Header{"Content-Type": {contentType}}, Body: io.NopCloser(strings.NewReader(body))}
}

// answering gives the bodies in turn.
func answering(bodies ...string) network {
	return func(*http.Request) (*http.Response, error) {
		body := bodies[0]
		bodies = bodies[1:]
		return reply(200, "text/plain", body), nil
	}
}

var echo network = func(r *http.Request) (*http.Response, error) {
	b, err := io.ReadAll(r.Body)
	return reply(200, "text/plain", "re: "+string(b)), err
}

// A tape is the file of a test, in a working directory of its own so that messages name it alike each time.
type tape struct {
	testing.TB
	options []agenttrace.Option
}

const tapePath = "tape.jsonl"

func newTape(t testing.TB, options ...agenttrace.Option) tape {
	t.Chdir(t.TempDir())
	return tape{t, options}
}

// session runs an agent as a test of its own would.
func (tp tape) session(record string, agent func(context.Context, *http.Client), opts ...llmtest.ReplayOption) (*testenv.FakeT, *agenttrace.Tracer) {
	tp.Setenv("AGENTTRACE_RECORD", record)
	ft, tr := testenv.Fake(tp), agenttrace.New(tp.options...)
	agent(agenttrace.NewContext(tp.Context(), tr), llmtest.Replay(ft, tr, tapePath, opts...).Client())
	ft.Finish()
	return ft, tr
}

func (tp tape) record(live http.RoundTripper, agent func(context.Context, *http.Client)) *agenttrace.Tracer {
	tp.Helper()
	ft, tr := tp.session("1", agent, llmtest.Via(live))
	ft.Want("")
	return tr
}

func (tp tape) replay(agent func(context.Context, *http.Client), opts ...llmtest.ReplayOption) *testenv.FakeT {
	ft, _ := tp.session("", agent, append(opts, llmtest.Via(network(func(r *http.Request) (*http.Response, error) {
		tp.Errorf("a replay sent %s", r.URL)
		return nil, errors.ErrUnsupported
	})))...)
	return ft
}

func (tp tape) text() string {
	b, err := os.ReadFile(tapePath)
	if err != nil {
		tp.Fatal(err)
	}
	return string(b)
}

func (tp tape) write(text string) {
	if err := os.WriteFile(tapePath, []byte(text), 0o666); err != nil {
		tp.Fatal(err)
	}
}

// posting returns an agent that makes one request.
func posting(url, body string, header ...string) func(context.Context, *http.Client) {
	return func(ctx context.Context, c *http.Client) { post(ctx, c, url, body, header...) }
}
