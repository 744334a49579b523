package llmtest

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/agenttrace/agenttrace"
	"github.com/agenttrace/agenttrace/internal/jsonscan"
	"github.com/agenttrace/agenttrace/internal/mimic"
)

// A Turn is one answer of a [Script]. Begin it with [Say], [Call] or [Status].
// Its methods return a changed copy, so tests can share turns.
type Turn struct {
	text   string
	calls  []mimic.Call
	status int
	usage  *agenttrace.Usage

	texts   []string
	accepts []func(Request) bool
	times   int // 0 means once
	forever bool

	delay      time.Duration
	retryAfter *time.Duration
	cut        bool

	mistake string // the first, for Script to report
}

// A Request is what the agent asked of the model.
type Request struct {
	Model    string
	Messages []agenttrace.Message // the system prompt first; tool results have the role "tool"
	Body     json.RawMessage      // in the provider's own format
}

// Say returns a turn that answers with text.
func Say(text string) Turn { return Turn{text: text} }

// Call returns a turn that asks for a tool. The arguments are a value that
// encodes as a JSON object, a string that holds one, or nil for none.
func Call(tool string, args any) Turn { return Turn{}.Call(tool, args) }

// Status returns a turn that fails with an HTTP status from 400 to 599 and the
// provider's own form of error. OpenAI's and Anthropic's SDKs are told that
// they may retry at once, unless [Turn.RetryAfter] says otherwise.
func Status(code int) Turn {
	return Turn{status: code}.need(400 <= code && code <= 599, "Status needs a code from 400 to 599, not %d", code)
}

func (t Turn) need(ok bool, format string, args ...any) Turn {
	if !ok && t.mistake == "" {
		t.mistake = fmt.Sprintf(format, args...)
	}
	return t
}

// Call adds a tool call to the turn, after its text and earlier calls.
// The arguments are as for the function [Call].
func (t Turn) Call(tool string, args any) Turn {
	var b []byte
	var err error
	switch args := args.(type) {
	case string:
		b = []byte(args)
	case []byte:
		b = args
	default:
		if b, err = jsonscan.Marshal(args); string(b) == "null" {
			b = []byte("{}")
		}
	}
	isObject := json.Valid(b) && jsonscan.New(b).Peek() == jsonscan.Object
	if isObject {
		b = jsonscan.AppendCompact(nil, b)
	}
	t.calls = append(slices.Clip(t.calls), mimic.Call{Name: tool, Args: string(b)})
	return t.need(t.status == 0, "Call cannot follow Status").
		need(tool != "", "Call needs the name of a tool").
		need(err == nil, "the arguments of %q cannot be encoded: %v", tool, err).
		need(isObject, "the arguments of %q are not a JSON object; to break them on purpose, use Malformed", tool)
}

// Usage sets the tokens that the turn reports. By default they are estimated
// from the conversation and the answer, at four bytes to a token.
func (t Turn) Usage(u agenttrace.Usage) Turn {
	t.usage = &u
	return t.need(t.status == 0, "Usage cannot follow Status").
		need(min(u.CacheRead, u.CacheWrite, u.Reasoning) >= 0 && u.CacheRead+u.CacheWrite <= u.Input && u.Reasoning <= u.Output,
			"Usage needs an Input that includes the cached tokens, an Output that includes Reasoning, and no negative count")
}

// When keeps the turn for a request that has text in one of its messages,
// system prompt and tool results included. Case counts, and so do whole words:
// "q1" is not in "q10". Several conditions on one turn must all hold.
func (t Turn) When(text string) Turn {
	t.texts = append(slices.Clip(t.texts), text)
	return t.need(text != "", "When needs some text")
}

// WhenFunc keeps the turn for a request that accept returns true for.
// Calls of accept never overlap, and it must not use the model itself.
func (t Turn) WhenFunc(accept func(Request) bool) Turn {
	t.accepts = append(slices.Clip(t.accepts), accept)
	return t.need(accept != nil, "WhenFunc needs a function")
}

// Times makes the turn answer exactly n requests.
func (t Turn) Times(n int) Turn {
	t.times, t.forever = n, false
	return t.need(n > 0, "Times needs a count of 1 or more, not %d", n)
}

// Forever makes the turn answer any number of requests, but at least one.
func (t Turn) Forever() Turn {
	t.times, t.forever = 0, true
	return t
}

// Delay makes the answer wait for d, or until the request's context is done.
// Under [testing/synctest] that takes no real time.
func (t Turn) Delay(d time.Duration) Turn {
	t.delay = d
	return t.need(d >= 0, "Delay needs a duration that is not negative")
}

// RetryAfter adds a Retry-After header to a turn begun with [Status].
func (t Turn) RetryAfter(d time.Duration) Turn {
	t.retryAfter = &d
	return t.need(t.status != 0, "RetryAfter must follow Status").need(d >= 0, "RetryAfter needs a duration that is not negative")
}

// Cut breaks the connection halfway through the answer, streamed or not.
// Reading on gives [io.ErrUnexpectedEOF], and the usage never arrives.
func (t Turn) Cut() Turn {
	t.cut = true
	return t.need(t.status == 0, "Cut cannot follow Status")
}

// Malformed drops the second half of the arguments of the turn's last call,
// so that they are not JSON. Gemini never sends such a call, so there the turn
// has no calls, and the finish reason MALFORMED_FUNCTION_CALL.
func (t Turn) Malformed() Turn {
	if t.calls = slices.Clone(t.calls); len(t.calls) > 0 {
		last := &t.calls[len(t.calls)-1]
		last.Args = mimic.Halves(last.Args)[0]
	}
	return t.need(len(t.calls) > 0, "Malformed must follow Call")
}

// describe spells the turn much as the test did. show prepares the user's text.
func (t Turn) describe(show func(string) string) string {
	var parts []string
	if t.status != 0 {
		parts = append(parts, fmt.Sprintf("Status(%d)", t.status))
	} else if t.text != "" || len(t.calls) == 0 {
		parts = append(parts, `Say("`+show(t.text)+`")`)
	}
	for _, c := range t.calls {
		parts = append(parts, `Call("`+show(c.Name)+`", `+show(c.Args)+")")
	}
	for _, text := range t.texts {
		parts = append(parts, `When("`+show(text)+`")`)
	}
	for range t.accepts {
		parts = append(parts, "WhenFunc(…)")
	}
	return strings.Join(parts, ".")
}
