package wire

import (
	"bytes"

	"github.com/agenttrace/agenttrace/internal/jsonscan"
	"github.com/agenttrace/agenttrace/internal/price"
)

// Usage counts tokens. Input includes the cached ones, and Output the reasoning ones.
type Usage = price.Tokens

func addUsage(a, b Usage) Usage {
	return Usage{
		Input: a.Input + b.Input, Output: a.Output + b.Output, Reasoning: a.Reasoning + b.Reasoning,
		CacheRead: a.CacheRead + b.CacheRead, CacheWrite: a.CacheWrite + b.CacheWrite,
	}
}

// withCacheInInput converts the counts of an API whose input leaves the cache out.
func withCacheInInput(u Usage) Usage {
	u.Input += u.CacheRead + u.CacheWrite
	return u
}

// A Reply is what was read of a response.
type Reply struct {
	Model    string    // the last one the response names, if any
	Messages []Message // one for each choice
	Chunks   int       // events of a stream, less keep-alives, errors and the end marker

	Usage    Usage
	HasUsage bool
	Extras   price.Extras
	Advice   []Advice // not part of Usage
	Cost     float64  // as the response states it
	HasCost  bool

	CutShort bool   // the body ended, or was left, before the final count
	Err      error  // why the call failed
	Unread   string // what could not be read or kept, whether or not the call failed
}

// Advice is the work of another model that the provider consulted, or tried first, during the call.
type Advice struct {
	Model string
	Usage Usage
}

const (
	maxText    = 4 << 20 // of a reply; as much again is kept of its tool calls
	maxChoices = 128     // the most that OpenAI allows
	maxLabel   = 4 << 10 // of an error's text, or a name that comes in pieces
)

// A draft is a Reply in the making.
type draft struct {
	Reply
	transcript
	choices []*turn

	failure  string // an error inside the body
	settled  bool   // the usage is no running count
	complete bool   // the model has finished, though more events may follow
	done     bool   // the stream's last event has come
	damaged  bool   // an event was malformed or too large
	idle     bool   // the event being read is no chunk
}

// choice returns the turn of the answer with the given index.
func (d *draft) choice(index int) *turn {
	if index < 0 || index >= maxChoices {
		d.textCut = true
		return &turn{of: new(transcript)}
	}
	for len(d.choices) <= index {
		d.choices = append(d.choices, d.add(roleAssistant))
	}
	return d.choices[index]
}

func (d *draft) setUsage(u Usage, settled bool) { d.Usage, d.HasUsage, d.settled = u, true, settled }

// readError reads a member that holds an error or null.
func (d *draft) readError(s *jsonscan.Scanner) {
	if kind := s.Peek(); (kind == jsonscan.String || kind == jsonscan.Object) && !isBlank(*s) {
		d.fail(s.Raw())
	}
}

// isBlank reports whether s is at an empty string or an object of zero values, as a server
// writes when it encodes a struct that was never filled in.
func isBlank(s jsonscan.Scanner) bool {
	if s.Peek() == jsonscan.String {
		return len(s.Bytes()) == 0
	}
	for range s.Object() {
		if raw := string(s.Raw()); raw != `""` && raw != "null" && raw != "0" {
			return false
		}
	}
	return true
}

// unexplained is the failure of a response that gives no reason.
const unexplained = "the response failed"

// fail ends the stream with the error in data, which need not be JSON.
func (d *draft) fail(data []byte) { d.failure, d.done, d.idle = describeError(data), true, true }

func describeError(data []byte) string {
	data = trimLead(data)
	s := jsonscan.NewLenient(data)
	if s.Peek() == jsonscan.Array { // Gemini's streaming endpoints wrap theirs
		s.Reset(data[1:])
	}
	if text := errorText(s); text != "" {
		data = []byte(text)
	}
	data = bytes.TrimSpace(data)
	if len(data) > maxLabel {
		// Cutting between words leaves no half of a credential, which the redactor would not know.
		data = data[:bytes.LastIndexAny(data[:maxLabel], " \n\"<,")+1]
		return string(data) + "..."
	}
	return string(data)
}
