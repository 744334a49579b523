package llmtest

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"os"
	"regexp"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/agenttrace/agenttrace"
	"github.com/agenttrace/agenttrace/internal/recording"
	"github.com/agenttrace/agenttrace/internal/redact"
	"github.com/agenttrace/agenttrace/internal/text"
)

// Replay returns a model that answers from the recording at path. It serves
// any HTTP request, so tools and MCP servers can share its client.
//
// A request gets the answer to the recorded request with the same content,
// whatever the order of arrival, and identical requests get their answers in
// order. Headers, credentials and the like do not count; see [Ignore] for more.
// A request with no answer fails the test, with a diff against the nearest
// recorded one, and is never sent. Answers may be left over, but not all of them.
//
// With AGENTTRACE_RECORD=1 in the environment, requests are sent instead. If the
// test passes, the file is then replaced by what they got, with secrets masked.
// Give each test a file of its own.
func Replay(t testing.TB, tr *agenttrace.Tracer, path string, opts ...ReplayOption) *Model {
	t.Helper()
	o := replayOptions{base: http.DefaultTransport}
	for _, opt := range opts {
		opt(&o)
	}
	if on, _ := strconv.ParseBool(os.Getenv("AGENTTRACE_RECORD")); on {
		r := &recorder{path: path, replayOptions: o}
		return r.open(t, tr, path, r.answer, r.finish)
	}
	p := new(player)
	m := p.open(t, tr, path, p.answer, p.finish)
	exchanges, err := load(path)
	var fault *recording.Error
	switch {
	case errors.Is(err, fs.ErrNotExist):
		p.fail("there is no such recording; to make it, run the test with AGENTTRACE_RECORD=1")
	case errors.As(err, &fault):
		t.Errorf("%s:%d: %s", path, fault.Line, p.show(fault.Msg))
	case err != nil:
		p.fail(err.Error())
	default:
		p.index = recording.NewIndex(exchanges, o.volatile, p.mask)
		p.awaited.Store(len(exchanges) > 0)
	}
	return m
}

// A ReplayOption changes how [Replay] matches or records.
type ReplayOption func(*replayOptions)

type replayOptions struct {
	volatile recording.Volatile
	base     http.RoundTripper
}

// Ignore leaves fields out when requests are compared. A name such as "seed"
// means that query parameter, form field or JSON member, at any depth and also
// in JSON within a string, as a tool's result is. "order.created" means the
// member "created" of any "order". Arrays are looked through.
func Ignore(fields ...string) ReplayOption {
	return func(o *replayOptions) { o.volatile.Fields = append(o.volatile.Fields, fields...) }
}

// IgnoreText makes all matches of re equal when requests are compared, such as
// today's date in a prompt. It applies to each string and to the address.
func IgnoreText(re *regexp.Regexp) ReplayOption {
	return func(o *replayOptions) {
		if re != nil {
			o.volatile.Patterns = append(o.volatile.Patterns, re)
		}
	}
}

// Via sends requests through base while recording, in place of
// [http.DefaultTransport]. A replay never uses it.
func Via(base http.RoundTripper) ReplayOption {
	return func(o *replayOptions) {
		if base != nil {
			o.base = base
		}
	}
}

func load(path string) ([]*recording.Exchange, error) {
	if info, err := os.Stat(path); err == nil && info.Size() > recording.MaxFile {
		return nil, errFileTooLarge
	}
	data, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	return recording.Parse(data)
}

var errFileTooLarge = fmt.Errorf("the recording is over the limit of %d GiB", recording.MaxFile>>30)

type player struct {
	host
	index *recording.Index // nil if the file could not be read

	awaited atomic.Bool     // the recording has requests, and none has come
	proven  redact.Redactor // knows the secrets that were sent as such, and no guess
	guesses []guess         // guarded by mu
}

// A guess is a word that was taken for a secret, because the recording has a mask in its place.
type guess struct {
	word string
	line int
}

const recordAgain = "if the change is intended, run the test with AGENTTRACE_RECORD=1"

func (p *player) answer(r *request) (*http.Response, error) {
	if p.index == nil {
		return r.reject("llmtest: " + p.name + " could not be read")
	}
	sent := r.kept(p.mask)
	m := p.take(r, sent)
	recorded, next := m.Recorded, m.Next
	switch {
	case len(recorded) == 0:
		return p.refuse(r, "no recorded request matches", func() []string { return p.nearest(sent) })
	case next == len(recorded):
		return p.refuse(r, "the recorded answers are used up", func() []string {
			return []string{fmt.Sprintf("this request was recorded %s, last on line %d", text.Count(next, "time"), recorded[next-1].Line), recordAgain}
		})
	}

	x, end := recorded[next], endWith(io.EOF)
	switch {
	case x.Abandoned > 0:
		end = func(ctx context.Context) error { return p.awaitCaller(ctx, r, x) }
	case x.Broken == io.ErrUnexpectedEOF.Error():
		end = endWith(io.ErrUnexpectedEOF)
	case x.Broken != "":
		end = endWith(errors.New(x.Broken))
	}
	if x.Status == 0 {
		return nil, end(r.Context())
	}
	header := http.Header{}
	for name, value := range x.Header {
		header.Set(name, value)
	}
	if x.Status >= http.StatusBadRequest && next+1 < len(recorded) {
		header.Set("Retry-After-Ms", "0") // the SDK did retry, and need not wait again
	}
	return r.respond(x.Status, header, x.Answer(sent), end), nil
}

func (p *player) take(r *request, sent recording.Request) recording.Match {
	p.awaited.Store(false)
	p.proven.LearnRequest(r.Request, r.body)
	m := p.index.Take(sent)
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, word := range m.Secrets {
		p.secrets.Learn(word)
		p.guesses = append(p.guesses, guess{word, m.Recorded[min(m.Next, len(m.Recorded)-1)].Line})
	}
	return m
}

func (p *player) finish() {
	p.t.Helper()
	if p.t.Failed() || p.t.Skipped() || mayOmitSubtests(p.t) {
		return
	}
	if p.awaited.Load() {
		p.fail(noRequest)
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, g := range p.guesses {
		if !strings.Contains(p.trace.Redact(p.proven.Text(g.word)), redact.Mask) {
			p.fail(fmt.Sprintf("the request on line %d has a secret where the agent sent other text", g.line),
				recordAgain+"; if the text stands in for the secret, match it with agenttrace.Redact")
			return
		}
	}
}

func (p *player) nearest(sent recording.Request) []string {
	x, diff := p.index.Nearest(sent)
	if x == nil {
		return []string{"the recording holds no request", recordAgain}
	}
	lines := []string{fmt.Sprintf("the nearest is on line %d (- recorded, + sent):", x.Line)}
	for _, line := range diff {
		lines = append(lines, "  "+line)
	}
	return append(lines, recordAgain+"; if it varies by itself, use llmtest.Ignore or IgnoreText")
}

// awaitCaller stands for the rest of a response that the caller did not wait for when it was recorded.
func (p *player) awaitCaller(ctx context.Context, r *request, x *recording.Exchange) error {
	var tooLong <-chan time.Time
	if r.Method != http.MethodGet { // a subscription is open for as long as the test likes
		tooLong = time.After(2*x.Abandoned + 10*time.Second)
	}
	select {
	case <-ctx.Done():
		return ctx.Err()
	case <-tooLong:
	}
	const why = "the agent waits for more than was recorded"
	p.report(func() []string {
		return []string{why, p.address(r), fmt.Sprintf("when line %d was recorded, it left after %v", x.Line, x.Abandoned), recordAgain}
	})
	return errors.New("llmtest: " + why)
}
