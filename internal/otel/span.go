// Package otel turns OpenTelemetry spans into runs, and reads and writes OTLP/JSON.
//
// A [Mapper] reads one [Span] by the convention that it follows: GenAI, OpenInference, Genkit, the
// Vercel AI SDK, Traceloop or MCP. [Arrange] then settles which spans are runs and whose children they
// are. The file reader, [Format], and the root package's span processor share both.
package otel

import (
	"bytes"
	"fmt"
	"math"
	"strconv"
	"strings"
	"time"

	"github.com/agenttrace/agenttrace/internal/jsonscan"
)

// A Span is what the mapping needs of an OpenTelemetry span. Nothing keeps its slices.
type Span struct {
	Name       []byte
	Kind       int // as OTLP numbers them
	Start, End time.Time
	Failed     bool
	Status     []byte // the status message
	Attrs      Attrs
	Events     []Event
}

// Span kinds and the error status, as OTLP numbers them.
const (
	kindInternal = 1
	kindServer   = 2
	kindClient   = 3
	statusError  = 2
)

// An Event is a span event.
type Event struct {
	Name  []byte
	Attrs Attrs
}

// An Attr is one attribute.
type Attr struct {
	Key []byte
	// Value is the text of a string, and the JSON of anything else. Instrumentations put JSON in
	// strings so freely that readers treat the two alike.
	Value []byte
}

// Attrs are the attributes of a span or an event.
type Attrs []Attr

// lookup returns the value of the key. Of two with one key the later holds, as in the SDKs.
func (as Attrs) lookup(key string) ([]byte, bool) {
	for i := len(as) - 1; i >= 0; i-- {
		if string(as[i].Key) == key {
			return as[i].Value, true
		}
	}
	return nil, false
}

// get returns the first value that is not empty among those of the keys.
func (as Attrs) get(keys ...string) []byte {
	for _, key := range keys {
		if value, _ := as.lookup(key); len(value) > 0 {
			return value
		}
	}
	return nil
}

// refuse notes that an attribute's value has the wrong form.
func (m *Mapper) refuse(key string, value []byte, want string) {
	m.fault = fmt.Sprintf("%.80s is %.40q, want %s", key, value, want)
}

// float reads a number, which may be NaN or an infinity. An empty value or null gives NaN.
func (m *Mapper) float(key, value []byte) float64 {
	if value = bytes.Trim(value, `"`); len(value) == 0 || string(value) == "null" {
		return math.NaN()
	}
	f, err := strconv.ParseFloat(string(value), 64)
	if err != nil {
		m.refuse(string(key), value, "a number")
		return math.NaN()
	}
	return f
}

// number returns the first of the keys' values that is a finite number.
func (m *Mapper) number(as Attrs, keys ...string) (float64, bool) {
	for _, key := range keys {
		if value := as.get(key); value != nil {
			if f := m.float([]byte(key), value); math.Abs(f) <= math.MaxFloat64 {
				return f, true
			}
		}
	}
	return 0, false
}

// integer returns the key's value as a whole number, or 0.
func (m *Mapper) integer(as Attrs, key string) int64 {
	value := as.get(key)
	if value == nil {
		return 0
	}
	n, err := strconv.ParseInt(string(value), 10, 64)
	if err != nil {
		m.refuse(key, value, "a whole number")
	}
	return n
}

// cutPrefix is bytes.CutPrefix for a prefix that is a string.
func cutPrefix(b []byte, prefix string) ([]byte, bool) {
	if len(b) < len(prefix) || string(b[:len(prefix)]) != prefix {
		return b, false
	}
	return b[len(prefix):], true
}

// An arena copies what runs keep into shared blocks, since a file has many short values.
// The zero arena gives each value an allocation of its own.
type arena struct {
	block int
	text  strings.Builder
	bytes []byte
}

// grow returns the size of the next block.
func (a *arena) grow() int {
	a.block = min(a.block+a.block/4, 32<<10)
	return a.block
}

func (a *arena) str(b []byte) string {
	if len(b) == 0 || len(b) > a.block/4 {
		return string(b)
	}
	if a.text.Cap()-a.text.Len() < len(b) {
		a.text.Reset()
		a.text.Grow(a.grow())
	}
	start := a.text.Len()
	a.text.Write(b)
	return a.text.String()[start:]
}

func (a *arena) clone(b []byte) []byte {
	if len(b) == 0 || len(b) > a.block/4 {
		return append([]byte(nil), b...)
	}
	if cap(a.bytes)-len(a.bytes) < len(b) {
		a.bytes = make([]byte, 0, a.grow())
	}
	start := len(a.bytes)
	a.bytes = append(a.bytes, b...)
	return a.bytes[start:len(a.bytes):len(a.bytes)]
}

// quote returns text as a JSON string, or nil if it is empty.
func (m *Mapper) quote(text []byte) []byte {
	if len(text) == 0 {
		return nil
	}
	m.quoted = jsonscan.AppendString(m.quoted[:0], text)
	return m.clone(m.quoted)
}

// payload returns text as JSON: itself if it is JSON, else a string.
func (m *Mapper) payload(text []byte) []byte {
	if mayBeJSON(text) && jsonscan.Valid(text) {
		return m.clone(text)
	}
	return m.quote(text)
}

// mayBeJSON rules out most prose without the cost of a syntax error.
func mayBeJSON(text []byte) bool {
	return len(text) > 0 && strings.IndexByte("{[\"-0123456789tfn \t\r\n", text[0]) >= 0
}

// scan returns a scanner over JSON that an attribute holds. It is valid until the next call.
func (m *Mapper) scan(data []byte) *jsonscan.Scanner {
	m.scanner.Lenient = true
	m.scanner.Reset(data)
	return &m.scanner
}

// text reads any value: a string as itself, null as nothing, and the rest as their JSON.
func (m *Mapper) text(s *jsonscan.Scanner) string {
	switch s.Peek() {
	case jsonscan.String, jsonscan.Null:
		return m.str(s.Bytes())
	}
	return m.str(s.Raw())
}

// strings reads a list of strings. Text that is no list is a list of one.
func (m *Mapper) strings(value []byte) (list []string) {
	if len(value) == 0 {
		return nil
	}
	if value[0] != '[' {
		return []string{m.str(value)}
	}
	s := m.scan(value)
	for range s.Array() {
		list = append(list, m.text(s))
	}
	return list
}
