// Package jsonscan reads JSON held in memory, one value at a time, without allocating.
//
//	s := jsonscan.New(data)
//	for key := range s.Object() {
//		switch string(key) {
//		case "model":
//			model = s.Str()
//		case "tags":
//			for range s.Array() {
//				tags = append(tags, s.Str())
//			}
//		}
//	}
//	err := s.End()
//
// A member or element that the loop leaves unread is skipped, and skipped text is validated like
// any other. Null reads as the zero value of every type. The first error sticks: after it all reads
// give zero values and all loops end.
//
// Unlike a jsontext.Decoder, a Scanner can be copied to look ahead, and nests deep enough for a
// LangSmith export of a tree 10,000 runs deep.
package jsonscan

import (
	"bytes"
	"fmt"
	"iter"
)

// MaxDepth is how deeply objects and arrays may nest.
const MaxDepth = 50_000

// A Kind is the type of a JSON value.
type Kind uint8

// The kinds of value. Invalid stands for an error or the end of the input.
const (
	Invalid Kind = iota
	Null
	Bool
	Number
	String
	Array
	Object
)

func (k Kind) String() string {
	return [...]string{"no value", "null", "a boolean", "a number", "a string", "an array", "an object"}[k]
}

// An Error says where scanning stopped and why.
type Error struct {
	Offset    int // in bytes from the start of the input
	Msg       string
	Truncated bool // the input ended inside a value
}

func (e *Error) Error() string { return fmt.Sprintf("byte %d: %s", e.Offset, e.Msg) }

// A Scanner reads the values of a JSON text in order. A copy of a Scanner reads on independently,
// which gives look-ahead, except that the two share the buffer behind [Scanner.Bytes].
type Scanner struct {
	// Lenient makes a well-formed value of the wrong type read as zero instead of being an error.
	Lenient bool

	data    []byte
	pos     int
	depth   int
	err     *Error
	scratch []byte
}

// New returns a Scanner at the start of data.
func New(data []byte) *Scanner { return &Scanner{data: data} }

// NewLenient is like [New] with Lenient set.
func NewLenient(data []byte) *Scanner { return &Scanner{data: data, Lenient: true} }

// Reset moves s to the start of data and clears its error.
func (s *Scanner) Reset(data []byte) { s.data, s.pos, s.depth, s.err = data, 0, 0, nil }

// Valid reports whether data is exactly one JSON value.
func Valid(data []byte) bool {
	s := Scanner{data: data}
	s.Skip()
	return s.End() == nil
}

// Err returns the first error, which is an [*Error], or nil.
func (s *Scanner) Err() error {
	if s.err == nil {
		return nil
	}
	return s.err
}

// End is like Err, but anything other than white space left unread is an error too.
func (s *Scanner) End() error {
	if s.More() {
		s.unexpected("the end of the text")
	}
	return s.Err()
}

// More reports whether anything but white space is left to read.
func (s *Scanner) More() bool {
	s.next()
	return s.pos < len(s.data)
}

// Offset returns how many bytes have been read.
func (s *Scanner) Offset() int { return s.pos }

// Fail stops the scanner with the caller's own error, placed at the current offset.
func (s *Scanner) Fail(msg string) {
	if s.err == nil {
		s.err = &Error{Offset: s.pos, Msg: msg}
	}
	s.pos = len(s.data)
}

func (s *Scanner) unexpected(want string) {
	switch {
	case s.err != nil:
	case s.pos >= len(s.data):
		s.Fail("the JSON is cut off")
		s.err.Truncated = true
	case bytes.HasPrefix(s.data[s.pos:], []byte("NaN")), bytes.HasPrefix(s.data[s.pos:], []byte("Infinity")):
		s.Fail("invalid JSON: it has no NaN or Infinity, although Python writes them; put null in their place")
	default:
		s.Fail(fmt.Sprintf("invalid JSON: found %q, want %s", string(s.data[s.pos:s.pos+1]), want))
	}
}

// next skips white space and returns the byte after it, or 0 at the end.
func (s *Scanner) next() byte {
	for _, c := range s.data[s.pos:] {
		if c > ' ' || c != ' ' && c != '\n' && c != '\t' && c != '\r' {
			return c
		}
		s.pos++
	}
	return 0
}

var kinds = [256]Kind{
	'n': Null, 't': Bool, 'f': Bool, '"': String, '[': Array, '{': Object, '-': Number,
	'0': Number, '1': Number, '2': Number, '3': Number, '4': Number,
	'5': Number, '6': Number, '7': Number, '8': Number, '9': Number,
}

// Peek returns the kind of the next value without reading it.
func (s *Scanner) Peek() Kind { return kinds[s.next()] }

// Null reads the next value if it is null, and reports whether it was.
func (s *Scanner) Null() bool {
	if s.next() != 'n' {
		return false
	}
	s.literal("null")
	return true
}

// mismatch deals with a next value that is not of the kind wanted.
func (s *Scanner) mismatch(want Kind) {
	if got := s.Peek(); got == Null || got == Invalid || s.Lenient {
		s.Skip()
	} else {
		s.Fail(fmt.Sprintf("found %v, want %v", got, want))
	}
}

func (s *Scanner) literal(word string) {
	for i := range len(word) {
		if s.pos >= len(s.data) || s.data[s.pos] != word[i] {
			s.unexpected(word)
			return
		}
		s.pos++
	}
}

// Bool reads a boolean.
func (s *Scanner) Bool() bool {
	switch s.next() {
	case 't':
		s.literal("true")
		return s.err == nil
	case 'f':
		s.literal("false")
	default:
		s.mismatch(Bool)
	}
	return false
}

// Object reads an object, yielding each key with the scanner at its value. A key stays valid as
// long as the input. Leaving the loop early skips the remaining members.
func (s *Scanner) Object() iter.Seq[[]byte] {
	return func(yield func([]byte) bool) {
		wanted := true
		for more := s.open(Object, '}'); more; more = s.advance('}') {
			key := s.key()
			start := s.pos
			wanted = wanted && s.err == nil && yield(key)
			if s.pos == start {
				s.Skip()
			}
		}
	}
}

// Array reads an array, yielding each index with the scanner at its element. Leaving the loop early
// skips the remaining elements.
func (s *Scanner) Array() iter.Seq[int] {
	return func(yield func(int) bool) {
		wanted, i := true, 0
		for more := s.open(Array, ']'); more; more = s.advance(']') {
			start := s.pos
			wanted = wanted && yield(i)
			if s.pos == start {
				s.Skip()
			}
			i++
		}
	}
}

// Find enters the next value, an object, and stops at the value of its member with the given key.
// It reports whether there is one. The rest of the object stays unread, so Find suits a scanner
// that is used for one look and dropped.
func (s *Scanner) Find(key string) bool {
	for more := s.open(Object, '}'); more; more = s.advance('}') {
		if string(s.key()) == key {
			return s.err == nil
		}
		s.Skip()
	}
	return false
}

// open enters an object or array and reports whether it has a first item.
func (s *Scanner) open(kind Kind, closer byte) bool {
	if s.Peek() != kind {
		s.mismatch(kind)
		return false
	}
	if s.depth >= MaxDepth {
		s.Fail(fmt.Sprintf("the JSON nests deeper than the limit of %d levels", MaxDepth))
		return false
	}
	s.pos++
	if s.next() == closer {
		s.pos++
		return false
	}
	s.depth++
	return true
}

// advance moves past a comma and reports true, or past the closing bracket.
func (s *Scanner) advance(closer byte) bool {
	switch s.next() {
	case ',':
		s.pos++
		s.next()
		return true
	case closer:
		s.pos++
		s.depth--
	default:
		s.unexpected("a comma or " + string(rune(closer)))
	}
	return false
}

// key reads a member's key and colon.
func (s *Scanner) key() []byte {
	if s.pos >= len(s.data) || s.data[s.pos] != '"' {
		s.unexpected("a quoted key")
		return nil
	}
	key, escaped := s.quoted()
	if escaped {
		key = unescape(nil, key)
	}
	if s.next() != ':' {
		s.unexpected("a colon")
		return nil
	}
	s.pos++
	s.next()
	return key
}

// Skip reads a value of any kind and discards it.
func (s *Scanner) Skip() {
	switch s.Peek() {
	case String:
		s.quoted()
	case Number:
		s.number()
	case Null:
		s.literal("null")
	case Bool:
		s.Bool()
	case Object:
		for more := s.open(Object, '}'); more; more = s.advance('}') {
			s.key()
			s.Skip()
		}
	case Array:
		for more := s.open(Array, ']'); more; more = s.advance(']') {
			s.Skip()
		}
	default:
		s.unexpected("a value")
	}
}

// Raw reads a value of any kind and returns its text, which is part of the input, or nil on error.
func (s *Scanner) Raw() []byte {
	s.next()
	start := s.pos
	if s.Skip(); s.err != nil {
		return nil
	}
	return s.data[start:s.pos:s.pos]
}
