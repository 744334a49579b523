package page

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"strings"

	"github.com/agenttrace/agenttrace/internal/jsonscan"
)

// Browsers cannot hold a string of more than about 500 MB, so a page's text has a budget.
// Of a text that would overdraw it only the beginning is kept, and once it is spent, runs lose their payloads.
const (
	textBudget = 128 << 20
	keptOfText = 200
)

// A ref is the number of a line in the page's data. Zero refers to nothing.
type ref int

// A store holds JSON values, one to a line, which the browser parses as it needs them.
// Equal texts share a line: a prompt sent a thousand times is stored once.
type store struct {
	redact  func(string) string
	lines   bytes.Buffer
	count   ref
	texts   map[string]ref
	values  map[string]ref
	budget  int
	clipped int
	err     error
}

// text stores text, redacted.
func (s *store) text(text string) ref {
	at, ok := s.texts[text]
	if !ok && text != "" {
		at = s.unique(text)
		s.texts[text] = at
	}
	return at
}

// payload stores JSON as text, so that large numbers and the order of keys survive in the browser.
func (s *store) payload(b []byte) ref { return s.text(string(b)) }

// encoded stores a value that holds users' text, as a payload.
func (s *store) encoded(v any) ref {
	b, err := jsonscan.Marshal(v)
	s.err = cmp.Or(s.err, err)
	return s.payload(b)
}

// unique is text for what will not come again.
func (s *store) unique(text string) ref {
	text = s.redact(text)
	line := s.marshal(text)
	if len(line) > s.budget && len(text) > 2*keptOfText {
		s.clipped++
		kept := strings.ToValidUTF8(text[:keptOfText], "")
		line = s.marshal(fmt.Sprintf("%s… [%d more bytes did not fit in this page]", kept, len(text)-len(kept)))
	}
	return s.add(line)
}

// value stores what holds no user's text, once.
func (s *store) value(v any) ref {
	line := s.marshal(v)
	at, ok := s.values[string(line)]
	if !ok {
		at = s.add(line)
		s.values[string(line)] = at
	}
	return at
}

// marshal escapes <, > and newlines, so that a value can end neither its line nor the element that holds it.
func (s *store) marshal(v any) []byte {
	line, err := json.Marshal(v)
	s.err = cmp.Or(s.err, err)
	return line
}

func (s *store) add(line []byte) ref {
	s.lines.WriteByte('\n')
	s.lines.Write(line)
	s.count++
	s.budget -= len(line)
	return s.count
}
