package wire

import (
	"bytes"
	"strings"

	"github.com/agenttrace/agenttrace/internal/jsonscan"
)

// trimLead drops the white space and byte order mark that may begin a body, even a mark split between reads.
func trimLead(p []byte) []byte {
	for len(p) > 0 && (isSpace(p[0]) || strings.IndexByte("\uFEFF", p[0]) >= 0) {
		p = p[1:]
	}
	return p
}

// Members come in any order, so the ones that say how to read the rest are looked up ahead.

// stringAhead returns a string member of the object that s is at, without moving s.
func stringAhead(s *jsonscan.Scanner, key string) string {
	if ahead := *s; ahead.Find(key) {
		return ahead.Str()
	}
	return ""
}

// indexAhead is like stringAhead for a whole number. It returns absent if there is none.
func indexAhead(s *jsonscan.Scanner, key string, absent int) int {
	if ahead := *s; ahead.Find(key) && ahead.Peek() == jsonscan.Number {
		return ahead.Int()
	}
	return absent
}

func hasMember(s *jsonscan.Scanner, key string) bool {
	ahead := *s
	return ahead.Find(key)
}

// member calls read with s at the value of one member of an object, and skips the others.
func member(s *jsonscan.Scanner, key string, read func()) {
	for k := range s.Object() {
		if string(k) == key {
			read()
		}
	}
}

// textOrJSON reads a string's text, nothing for null, or the JSON of any other value.
func textOrJSON(s *jsonscan.Scanner) []byte {
	if kind := s.Peek(); kind == jsonscan.String || kind == jsonscan.Null {
		return s.Bytes()
	}
	return s.Raw()
}

// setString reads a string into *to unless it is empty.
func setString(s *jsonscan.Scanner, to *string) {
	if text := s.Bytes(); len(text) > 0 && string(text) != *to {
		*to = string(text)
	}
}

// maxCount is far above any real token count, and keeps sums of a few from overflowing.
const maxCount = 1 << 28

// setCount reads a token count into *to and reports whether there was one. A value that is no count
// is an error rather than a zero.
func setCount(s *jsonscan.Scanner, to *int) bool {
	if s.Null() {
		return false
	}
	lenient := s.Lenient
	s.Lenient = false
	n := s.Int()
	s.Lenient = lenient
	if n < 0 || n > maxCount {
		s.Fail("not a token count")
	}
	*to = n
	return s.Err() == nil
}

// errorText reads an error as any provider spells it: a string, or an object with a message or another error.
func errorText(s *jsonscan.Scanner) string {
	if s.Peek() != jsonscan.Object {
		return s.Str()
	}
	var message, code string
	for key := range s.Object() {
		switch string(key) {
		case "message", "Message", "detail":
			setString(s, &message)
		case "type", "code", "status":
			setString(s, &code)
		case "error":
			if ahead := *s; s.Peek() == jsonscan.Object && ahead.Find("message") {
				setString(&ahead, &message)
			} else {
				setString(s, &message)
			}
		}
	}
	if message == "" {
		return code
	}
	return message
}

func isEmptyObject(raw []byte) bool {
	return len(raw) >= 2 && raw[0] == '{' && len(bytes.TrimSpace(raw[1:len(raw)-1])) == 0
}
