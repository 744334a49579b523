// Package mimic writes a model's answer as each provider would. It is the other half of package wire, which
// reads them.
package mimic

import (
	"encoding/json"
	"iter"
	"strings"

	"github.com/agenttrace/agenttrace/internal/jsonscan"
	"github.com/agenttrace/agenttrace/internal/wire"
)

// A Request is a model call to answer.
type Request struct {
	wire.Endpoint
	wire.Request
	Path, Query string
	Body        []byte
}

// An Answer is what a model says, in no provider's words.
type Answer struct {
	ID    string // makes the ids of the response unlike those of others
	Text  string
	Calls []Call
	Usage wire.Usage
	Cut   bool // the response stops halfway
}

// A Call asks for a tool.
type Call struct {
	ID, Name string
	Args     string // a JSON object, unless the call is malformed
}

// A Body is the body of a response, in the pieces that it arrives in.
type Body struct {
	ContentType string
	Pieces      [][]byte
}

// A format writes the answers of one API.
type format struct {
	whole  func(Request, Answer) object
	stream func(Request, Answer, *stream)
}

var formats = map[wire.API]format{
	wire.OpenAIChat:        {chatWhole, chatStream},
	wire.OpenAIResponses:   {responsesWhole, responsesStream},
	wire.AnthropicMessages: {anthropicWhole, anthropicStream},
	wire.GeminiGenerate:    {geminiWhole, geminiStream},
	wire.BedrockConverse:   {converseWhole, converseStream},
	wire.OllamaChat:        {ollamaWhole, ollamaStream},
}

// CanAnswer reports whether Answer knows the request's API.
func (r Request) CanAnswer() bool {
	legacy := r.API == wire.OpenAIChat && strings.HasSuffix(r.Path, "/completions") && !strings.HasSuffix(r.Path, "/chat/completions")
	return formats[r.API].whole != nil && !legacy && !strings.HasSuffix(r.Path, "/compact")
}

// Answer returns a as a successful response to r, streamed if r asks for that.
func (r Request) Answer(a Answer) Body {
	if !r.Stream {
		body := jsonBody(formats[r.API].whole(r, a))
		if a.Cut {
			body.Pieces[0] = body.Pieces[0][:len(body.Pieces[0])/2]
		}
		return body
	}
	s := stream{ContentType: "text/event-stream"}
	formats[r.API].stream(r, a, &s)
	if a.Cut {
		keep := min(1, len(s.Pieces)-1)
		if n := len(s.contentEnds); n > 0 {
			keep = s.contentEnds[(n-1)/2]
		}
		s.Pieces = s.Pieces[:keep]
	}
	return s.Body
}

type object = map[string]any

func encode(v object) []byte {
	b, err := jsonscan.Marshal(v)
	if err != nil {
		panic(err) // only this package's own values are encoded
	}
	return b
}

func jsonBody(v object) Body { return Body{"application/json", [][]byte{encode(v)}} }

// created is the time of every answer, in Unix seconds, so that a script always gives the same bytes.
const created = 1767225600

// A stream is a Body in the making.
type stream struct {
	Body
	contentEnds []int // the number of pieces up to each that has text or arguments
}

func (s *stream) add(piece []byte) { s.Pieces = append(s.Pieces, piece) }

// markContent notes that the last piece has part of the answer.
func (s *stream) markContent() { s.contentEnds = append(s.contentEnds, len(s.Pieces)) }

func (s *stream) data(v object) { s.add(wire.AppendSSE(nil, "", encode(v))) }

// typed adds an event that has its name in its data too.
func (s *stream) typed(name string, v object) {
	v["type"] = name
	s.add(wire.AppendSSE(nil, name, encode(v)))
}

// words cuts text into the pieces of a stream.
func words(text string) iter.Seq[string] {
	return func(yield func(string) bool) {
		for word := range strings.SplitAfterSeq(text, " ") {
			if word != "" && !yield(word) {
				return
			}
		}
	}
}

// Halves cuts text in two between characters.
func Halves(text string) []string {
	runes := []rune(text)
	return []string{string(runes[:len(runes)/2]), string(runes[len(runes)/2:])}
}

func (c Call) malformed() bool { return !json.Valid([]byte(c.Args)) }

// value returns the arguments for an API that has them as JSON, where malformed ones can only be a string.
func (c Call) value() any {
	if c.malformed() {
		return c.Args
	}
	return json.RawMessage(c.Args)
}

// hasText reports whether the answer needs a block of text, if only an empty one.
func (a Answer) hasText() bool { return a.Text != "" || len(a.Calls) == 0 }

// stop chooses the reason why the answer ended.
func (a Answer) stop(afterText, afterCalls string) string {
	if len(a.Calls) > 0 {
		return afterCalls
	}
	return afterText
}

// freshInput is the input count of the APIs that leave the cache out of it.
func (a Answer) freshInput() int { return a.Usage.Input - a.Usage.CacheRead - a.Usage.CacheWrite }

// Tokens estimates the tokens in so many bytes of text. It is never zero, which would read as unknown.
func Tokens(bytes int) int { return max(1, (bytes+3)/4) }
