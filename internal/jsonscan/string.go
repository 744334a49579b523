package jsonscan

import (
	"bytes"
	"encoding/binary"
	"math/bits"
	"unicode/utf16"
	"unicode/utf8"
)

// Str reads a string. Bytes that are not UTF-8 pass through unchanged.
func (s *Scanner) Str() string { return string(s.Bytes()) }

// Bytes reads a string without allocating. The result must not be changed, and is valid only until
// the next string or number is read.
func (s *Scanner) Bytes() []byte {
	if s.next() != '"' {
		s.mismatch(String)
		return nil
	}
	text, escaped := s.quoted()
	if !escaped {
		return text
	}
	s.scratch = unescape(s.scratch[:0], text)
	return s.scratch
}

const (
	lowBits  = 0x0101010101010101
	highBits = 0x8080808080808080
)

// plainEnd returns the index of the first quote, backslash or control byte from i on, or len(data).
func plainEnd(data []byte, i int) int {
	for ; i+8 <= len(data); i += 8 {
		w := binary.LittleEndian.Uint64(data[i:])
		// A byte borrows when it is below what is subtracted; the lowest borrow is never a false one.
		found := (((w ^ lowBits*'"') - lowBits) | ((w ^ lowBits*'\\') - lowBits) | (w - lowBits*' ')) &^ w & highBits
		if found != 0 {
			return i + bits.TrailingZeros64(found)/8
		}
	}
	for i < len(data) && data[i] != '"' && data[i] != '\\' && data[i] >= ' ' {
		i++
	}
	return i
}

// quoted validates the string at s.pos and returns what stands between its quotes.
func (s *Scanner) quoted() (text []byte, escaped bool) {
	data, start := s.data, s.pos+1
	for i := start; ; {
		i = plainEnd(data, i)
		if i < len(data) && data[i] == '"' {
			s.pos = i + 1
			return data[start:i:i], escaped
		}
		if i == len(data) || data[i] != '\\' {
			s.pos = i
			s.unexpected("the rest of a string")
			return nil, false
		}
		var ok bool
		if i, ok = escapeEnd(data, i+1); !ok {
			s.pos = i
			s.unexpected("an escape sequence")
			return nil, false
		}
		escaped = true
	}
}

var unescaped = [256]byte{'"': '"', '\\': '\\', '/': '/', 'b': '\b', 'f': '\f', 'n': '\n', 'r': '\r', 't': '\t'}

// escapeEnd returns the index after the escape whose letter is at i, or that of its first bad byte.
func escapeEnd(data []byte, i int) (end int, ok bool) {
	switch {
	case i == len(data):
		return i, false
	case unescaped[data[i]] != 0:
		return i + 1, true
	case data[i] != 'u':
		return i, false
	}
	for end = i + 1; end < i+5; end++ {
		if end == len(data) || hexDigit(data[end]) < 0 {
			return end, false
		}
	}
	return end, true
}

func hexDigit(c byte) rune {
	switch {
	case '0' <= c && c <= '9':
		return rune(c - '0')
	case 'a' <= c|0x20 && c|0x20 <= 'f':
		return rune(c|0x20-'a') + 10
	}
	return -1
}

func hexRune(b []byte) rune {
	return hexDigit(b[0])<<12 | hexDigit(b[1])<<8 | hexDigit(b[2])<<4 | hexDigit(b[3])
}

// unescape appends the value of text, which quoted has validated.
func unescape(dst, text []byte) []byte {
	for {
		i := bytes.IndexByte(text, '\\')
		if i < 0 {
			return append(dst, text...)
		}
		dst = append(dst, text[:i]...)
		if c := text[i+1]; c != 'u' {
			dst, text = append(dst, unescaped[c]), text[i+2:]
			continue
		}
		r := hexRune(text[i+2:])
		text = text[i+6:]
		if utf16.IsSurrogate(r) && bytes.HasPrefix(text, []byte(`\u`)) {
			if pair := utf16.DecodeRune(r, hexRune(text[2:])); pair != utf8.RuneError {
				r, text = pair, text[6:]
			}
		}
		dst = utf8.AppendRune(dst, r)
	}
}
