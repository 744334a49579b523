package llmtest

import (
	"cmp"
	"fmt"
	"hash/crc32"
	"io"
	"math"
	"net/http"
	"path/filepath"
	"runtime"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/agenttrace/agenttrace"
	"github.com/agenttrace/agenttrace/internal/mimic"
	"github.com/agenttrace/agenttrace/internal/text"
	"github.com/agenttrace/agenttrace/internal/wire"
)

// Script returns a model that answers with the given turns, in the format of
// whichever API asks, plain or streamed: OpenAI's chat completions and
// Responses, Anthropic, Gemini, Bedrock's Converse and Ollama's chat.
//
// A request takes the first turn that is not used up and whose conditions it
// meets. Give the turns of parallel branches a [Turn.When] each. A request with
// no turn fails the test, and so does a turn that is left when the test ends.
//
// A request for embeddings takes no turn. It gets vectors that are close for
// texts that share words.
//
// Like OpenAI itself, a script reports the usage of a chat stream from OpenAI
// or Azure only if the request sets stream_options.include_usage.
func Script(t testing.TB, tr *agenttrace.Tracer, turns ...Turn) *Model {
	t.Helper()
	_, file, line, _ := runtime.Caller(1)
	s := &script{turns: newTurnQueue(turns)}
	m := s.open(t, tr, fmt.Sprintf("the script at %s:%d", filepath.Base(file), line), s.answer, s.finish)
	for i, turn := range turns {
		if turn.mistake != "" {
			s.fail(fmt.Sprintf("turn %d: %s", i+1, s.show(turn.mistake)))
			s.invalid = true
		}
	}
	return m
}

type script struct {
	host
	invalid bool

	turnMu   sync.Mutex
	turns    *turnQueue
	requests int
	last     *request
}

func (s *script) answer(r *request) (*http.Response, error) {
	switch {
	case s.invalid:
		return r.reject("llmtest: the script has a mistake")
	case r.call.API.Embeds():
		b, err := r.call.Embed()
		if err != nil {
			return s.refuse(r, err.Error(), nil)
		}
		return r.respondWith(http.StatusOK, http.Header{}, b, io.EOF), nil
	case !r.call.CanAnswer():
		return s.refuse(r, "a script cannot answer this API", func() []string {
			return []string{"give this request a client of its own, or use llmtest.Replay"}
		})
	}
	messages := r.call.Messages(r.body)
	index, number := s.take(r, messages)
	if index < 0 {
		return s.refuse(r, fmt.Sprintf("no turn for request %d", number), func() []string {
			left := s.left()
			if len(left) == 0 {
				return append(s.conversation(r), "the script has "+text.Count(len(s.turns.all), "turn")+", with none left")
			}
			return append(append(s.conversation(r), "it meets the conditions of no turn that is left (When matches whole words):"), left...)
		})
	}
	turn := s.turns.all[index]
	if turn.delay > 0 {
		select {
		case <-time.After(turn.delay):
		case <-r.Context().Done():
			return nil, r.Context().Err()
		}
	}
	if turn.status != 0 {
		return turn.failure(r), nil
	}
	end := io.EOF
	if turn.cut {
		end = io.ErrUnexpectedEOF
	}
	return r.respondWith(http.StatusOK, http.Header{}, r.call.Answer(turn.answer(index, r, messages)), end), nil
}

// take returns the index of the request's turn, or -1, and the number of the request.
func (s *script) take(r *request, messages []wire.Message) (index, number int) {
	s.turnMu.Lock()
	defer s.turnMu.Unlock()
	s.requests, s.last = s.requests+1, r
	return s.turns.take(r, messages), s.requests
}

func (t Turn) failure(r *request) *http.Response {
	header := http.Header{"Retry-After-Ms": {"0"}}
	if d := t.retryAfter; d != nil {
		header.Set("Retry-After", strconv.FormatInt(int64(math.Ceil(d.Seconds())), 10))
		header.Set("Retry-After-Ms", strconv.FormatInt(d.Milliseconds(), 10))
	}
	return r.respondWith(t.status, header, mimic.Failure(r.call.API, t.status, "scripted failure", header), io.EOF)
}

func (t Turn) answer(index int, r *request, messages []wire.Message) mimic.Answer {
	a := mimic.Answer{ID: strconv.Itoa(index + 1), Text: t.text, Cut: t.cut}
	if t.times > 1 || t.forever { // a count of its uses would depend on scheduling
		a.ID += fmt.Sprintf("_%08x", crc32.ChecksumIEEE(r.body))
	}
	in, out := 0, len(t.text)
	for i, c := range t.calls {
		c.ID = fmt.Sprintf("call_%s_%d", a.ID, i+1)
		a.Calls, out = append(a.Calls, c), out+len(c.Name)+len(c.Args)
	}
	for _, m := range messages {
		in += len(m.Content)
		for _, c := range m.ToolCalls {
			in += len(c.Name) + len(c.Args)
		}
	}
	a.Usage = wire.Usage(*cmp.Or(t.usage, &agenttrace.Usage{Input: mimic.Tokens(in), Output: mimic.Tokens(out)}))
	return a
}

func (s *script) finish() {
	s.t.Helper()
	left := s.left()
	if len(left) == 0 || s.invalid || s.t.Skipped() {
		return
	}
	s.turnMu.Lock()
	requests, last := s.requests, s.last
	s.turnMu.Unlock()
	if last == nil {
		left = append(left, noRequest)
	} else {
		left = append(append(left, "the last request was "+s.address(last)), s.conversation(last)...)
	}
	s.fail("turns are left after "+text.Count(requests, "request"), left...)
}

// left lists the first few turns that should still be used.
func (s *script) left() (lines []string) {
	const most = 5
	s.turnMu.Lock()
	defer s.turnMu.Unlock()
	n := 0
	for i, turn := range s.turns.all {
		used := s.turns.used[i]
		if used >= max(turn.times, 1) {
			continue
		}
		if n++; n > most {
			continue
		}
		line := fmt.Sprintf("  turn %d: %s", i+1, turn.describe(s.show))
		if turn.times > 1 {
			line += fmt.Sprintf(", used %d of %d times", used, turn.times)
		}
		lines = append(lines, line)
	}
	if n > most {
		lines = append(lines, fmt.Sprintf("  … and %d more", n-most))
	}
	return lines
}

// conversation shows how a request's conversation begins and ends.
func (s *script) conversation(r *request) []string {
	const head, tail = 2, 4
	lines := []string{"  model: " + s.show(r.call.Model)}
	messages := r.call.Messages(r.body)
	for i, m := range messages {
		if skipped := len(messages) - head - tail; skipped > 1 && i >= head && i < head+skipped {
			if i == head {
				lines = append(lines, "  … "+text.Count(skipped, "message"))
			}
			continue
		}
		var said strings.Builder
		said.WriteString(s.mask(m.Content))
		for _, c := range m.ToolCalls {
			said.WriteString(" calls " + c.Name + " " + s.mask(string(c.Args)))
		}
		lines = append(lines, "  "+s.show(m.Role)+": "+s.show(strings.TrimSpace(said.String())))
	}
	return lines
}
