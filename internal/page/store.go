package page

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"strings"
)

// Browsers cannot hold a string of more than about 500 MB, so a page's text has a budget.
// Once it is spent, only the beginning of each further text is kept.
const (
	textBudget = 128 << 20
	keptOfText = 200
)

// A Ref is the number of a line in the page's data. Zero refers to nothing.
type Ref int

// A store holds JSON values, one to a line, which the browser parses as it needs them.
// Equal values share a line: a prompt sent a thousand times is stored once.
type store struct {
	redact  func(string) string
	lines   bytes.Buffer
	count   Ref
	texts   map[string]Ref
	values  map[string]Ref
	budget  int
	clipped int
	err     error
}

// Text stores text, redacted.
func (s *store) Text(text string) Ref {
	ref, ok := s.texts[text]
	if !ok && text != "" {
		ref = s.addText(s.redact(text))
		s.texts[text] = ref
	}
	return ref
}

// JSON stores a payload as text, so that large numbers and the order of keys survive in the browser.
func (s *store) JSON(payload []byte) Ref { return s.Text(string(payload)) }

func (s *store) addText(text string) Ref {
	line := s.marshal(text)
	if len(line) > s.budget && len(text) > 2*keptOfText {
		s.clipped++
		kept := strings.ToValidUTF8(text[:keptOfText], "")
		line = s.marshal(fmt.Sprintf("%s… [%d more bytes did not fit in this page]", kept, len(text)-len(kept)))
	}
	s.budget -= len(line)
	return s.add(line)
}

func (s *store) value(v any) Ref {
	line := s.marshal(v)
	ref, ok := s.values[string(line)]
	if !ok {
		ref = s.add(line)
		s.values[string(line)] = ref
	}
	return ref
}

// marshal escapes <, > and newlines, so that a value can end neither its line nor the element that holds it.
func (s *store) marshal(v any) []byte {
	line, err := json.Marshal(v)
	s.err = cmp.Or(s.err, err)
	return line
}

func (s *store) add(line []byte) Ref {
	s.lines.WriteByte('\n')
	s.lines.Write(line)
	s.count++
	return s.count
}
