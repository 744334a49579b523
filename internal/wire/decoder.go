package wire

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"

	"github.com/agenttrace/agenttrace/internal/jsonscan"
)

// A splitter cuts a body into events.
type splitter interface {
	Split(p []byte, emit func(Event))
	Flush(emit func(Event))
}

// maxErrorBody is how much is read of the body that comes with an error status.
const maxErrorBody = 64 << 10

// doneMarker is the data of the last event in the streams of OpenAI and its imitators.
const doneMarker = "[DONE]"

// A Decoder reads the response to one model call. It is an [Observer].
type Decoder struct {
	draft
	endpoint Endpoint
	format   format
	status   int
	lines    bool // the content type says a document a line
	asked    bool // the request asked for a stream

	split     splitter // nil until the first byte
	streamed  bool
	scanner   jsonscan.Scanner
	events    int
	errorBody []byte
	malformed error // the first such event
	skipped   string
}

// NewDecoder returns a Decoder for the body of resp, which answers r.
func (e Endpoint) NewDecoder(r Request, resp *http.Response) *Decoder {
	d := &Decoder{endpoint: e, format: e.API.format(), status: resp.StatusCode, asked: r.Stream}
	d.lines = strings.Contains(resp.Header.Get("Content-Type"), "ndjson")
	d.textRoom, d.callRoom, d.Extras.Provider = maxText, maxText, e.seller()
	d.scanner.Lenient = true
	if e.API == BedrockInvoke || e.API == BedrockEmbed {
		d.readBedrockHeader(resp.Header)
	}
	return d
}

// Accepted reports whether the response's status is a success.
func (d *Decoder) Accepted() bool { return d.status < http.StatusMultipleChoices }

// Observe reads the next bytes of the body and reports whether they complete the reply.
func (d *Decoder) Observe(p []byte) bool {
	if !d.Accepted() {
		d.errorBody = append(d.errorBody, p[:min(len(p), maxErrorBody-len(d.errorBody))]...)
		return len(d.errorBody) == maxErrorBody
	}
	if d.split == nil {
		if p = trimLead(p); len(p) == 0 {
			return false
		}
		d.chooseSplitter(p[0])
	}
	d.split.Split(p, d.event)
	if array, ok := d.split.(*documents); ok && array.closed {
		d.done = true
	}
	return d.done
}

// SDKs parse what they asked for whatever the content type, so gateways get away with a wrong one.
// The first byte is surer.
func (d *Decoder) chooseSplitter(first byte) {
	api := d.endpoint.API
	d.streamed = !api.Embeds()
	switch {
	case first == '{' && d.lines && d.streamed:
		d.split = new(ndjson)
	case first == '{':
		d.split, d.streamed = &documents{thin: api.Embeds()}, d.asked && (api == OllamaChat || api == OllamaGenerate)
	case first == '[' && api == GeminiGenerate:
		d.split = &documents{array: true}
	case first <= MaxEvent>>24: // the high byte of a frame's length
		d.split = new(eventStream)
	default:
		d.split = &SSE{takeBare: api == GeminiGenerate}
	}
}

func (d *Decoder) event(e Event) {
	if d.done {
		return
	}
	if _, sse := d.split.(*SSE); sse && bytes.IndexByte(e.Data, '\n') >= 0 && !jsonscan.Valid(e.Data) {
		for line := range bytes.SplitSeq(e.Data, []byte("\n")) { // some servers leave out the blank lines
			d.event(Event{Name: e.Name, Data: line})
		}
		return
	}
	d.events++
	d.idle = false
	switch {
	case e.TooLarge:
		d.skipped = fmt.Sprintf("%s is over the limit of %d MiB", d.place(), MaxEvent>>20)
		d.settled, d.damaged = false, true
	case string(bytes.TrimSpace(e.Data)) == doneMarker:
		d.done, d.idle = true, true
		d.settled = d.settled || !d.damaged
	case string(e.Name) == "ping":
		d.idle = true
	default:
		d.read(e)
	}
	if !d.streamed {
		d.done = true
	} else if !d.idle {
		d.Chunks++
	}
}

func (d *Decoder) read(e Event) {
	s := &d.scanner
	s.Reset(e.Data)
	d.format.event(e.Name, s, &d.draft)
	switch err := s.End(); {
	case string(e.Name) == "error":
		d.fail(e.Data)
	case err != nil:
		if d.malformed == nil {
			d.malformed = fmt.Errorf("%s is malformed: %w", d.place(), err)
		}
		d.settled, d.damaged = false, true
	case !d.streamed:
		d.settled = true
	}
}

func (d *Decoder) place() string {
	if d.streamed {
		return fmt.Sprintf("event %d of the response", d.events)
	}
	return "the response"
}

// End completes d.Reply. The cause is as for [Observer].
func (d *Decoder) End(cause error) {
	if !d.Accepted() {
		text := strings.TrimSpace(fmt.Sprintf("%d %s", d.status, http.StatusText(d.status)))
		if detail := describeError(d.errorBody); detail != "" {
			text += ": " + detail
		}
		d.Reply = Reply{Err: errors.New(text)}
		return
	}
	if errors.Is(cause, io.EOF) && d.split != nil {
		d.split.Flush(d.event)
	}
	d.judge(cause)
	d.Messages, d.Model = d.messages(), strings.TrimPrefix(d.Model, "models/")
	if d.endpoint.API == BedrockInvoke && strings.Contains(d.endpoint.model, d.Model) {
		d.Model = "" // Bedrock's own id adds the region, on which the price depends
	}

	// A running count would pass for the bill. Only the provider's own error makes it the final one.
	if !d.settled && d.failure == "" {
		d.Usage, d.HasUsage, d.Cost, d.HasCost = Usage{}, false, 0, false
		d.CutShort = !d.done && (d.Err != nil || errors.Is(cause, ErrClosed))
	}
	switch {
	case d.Unread != "":
	case d.callsCut:
		d.Unread = fmt.Sprintf("the tool calls were cut at %d MiB", maxText>>20)
	case d.textCut:
		d.Unread = fmt.Sprintf("the text was cut at %d MiB or %d choices", maxText>>20, maxChoices)
	case !d.HasUsage && d.Err == nil:
		d.Unread = "the response reports no usage"
	}
}

// judge sets Err and Unread by how the body ended.
func (d *Decoder) judge(cause error) {
	d.Unread = d.skipped
	switch {
	case d.failure != "":
		d.Err = errors.New(d.failure)
	case d.malformed != nil:
		d.Err, d.Unread = d.malformed, d.malformed.Error()
	case d.done, d.complete && d.settled:
	case errors.Is(cause, ErrClosed): // the caller's choice, not a failure
		d.Unread = "the response was closed before its end"
	case !errors.Is(cause, io.EOF) && cause != nil:
		d.Err, d.Unread = cause, "the response was cut off: "+cause.Error()
	case d.complete, d.skipped != "":
	case d.events == 0:
		d.Unread = "the response holds no JSON and no events"
		d.Err = errors.New(d.Unread)
	default:
		d.Unread = fmt.Sprintf("the response was cut off after event %d", d.events)
		d.Err = errors.New(d.Unread)
	}
}
