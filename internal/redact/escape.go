package redact

import (
	"strconv"
	"strings"
	"unicode/utf16"
	"unicode/utf8"
)

// An escaping is a way to spell characters, named by the byte that starts an escape.
type escaping byte

const (
	backslashes escaping = '\\' // JSON and Go
	percents    escaping = '%'  // URLs
)

// next finds the first escape in s[from:]. It returns its place, and appends its meaning to dst.
// start is negative if there is none. An escape is always longer than its meaning.
func (e escaping) next(dst []byte, s string, from int) (start, end int, meaning []byte) {
	for {
		i := strings.IndexByte(s[from:], byte(e))
		if i < 0 {
			return -1, -1, nil
		}
		start = from + i
		if meaning, n := e.read(dst, s[start:]); n > 0 {
			return start, start + n, meaning
		}
		from = start + 1
	}
}

// read appends the meaning of the escape that starts s and returns its length, which is 0 if it is malformed.
func (e escaping) read(dst []byte, s string) ([]byte, int) {
	if e == percents {
		if v, ok := hex(s[1:], 2); ok {
			return append(dst, byte(v)), len("%00")
		}
		return nil, 0
	}
	if len(s) > 1 && (s[1] == '/' || s[1] == '\'') {
		return append(dst, s[1]), 2
	}
	if r, ok := utf16Unit(s); ok {
		if low, ok := utf16Unit(s[6:]); ok && utf16.DecodeRune(r, low) != utf8.RuneError {
			return utf8.AppendRune(dst, utf16.DecodeRune(r, low)), 12
		}
		return utf8.AppendRune(dst, r), 6
	}
	r, multibyte, rest, err := strconv.UnquoteChar(s, '"')
	switch {
	case err != nil:
		return nil, 0
	case multibyte:
		return utf8.AppendRune(dst, r), len(s) - len(rest)
	}
	return append(dst, byte(r)), len(s) - len(rest)
}

func utf16Unit(s string) (rune, bool) {
	if !strings.HasPrefix(s, `\u`) {
		return 0, false
	}
	return hex(s[2:], 4)
}

func hex(s string, digits int) (rune, bool) {
	if skip(s, 0, hexDigit, digits) < digits {
		return 0, false
	}
	v, err := strconv.ParseUint(s[:digits], 16, 16)
	return rune(v), err == nil
}

// decode removes one layer of escapes. It returns s itself if there are none.
func (e escaping) decode(s string) string {
	var b strings.Builder
	var buf [utf8.UTFMax]byte
	done := 0
	for {
		start, end, meaning := e.next(buf[:0], s, done)
		if start < 0 {
			break
		}
		if done == 0 {
			b.Grow(len(s))
		}
		b.WriteString(s[done:start])
		b.Write(meaning)
		done = end
	}
	if done == 0 {
		return s
	}
	b.WriteString(s[done:])
	return b.String()
}

// locate turns spans of decode(s), sorted and apart, into spans of s that split no escape.
func (e escaping) locate(s string, spans []span) []span {
	if len(spans) == 0 {
		return nil
	}
	var buf [utf8.UTFMax]byte
	shift := 0 // how much longer s is than its decoding, before the escape at start
	start, end, meaning := e.next(buf[:0], s, 0)
	place := func(i int, roundUp bool) int {
		for start >= 0 && i+shift >= start+len(meaning) {
			shift += end - start - len(meaning)
			start, end, meaning = e.next(buf[:0], s, end)
		}
		switch {
		case start < 0 || i+shift <= start:
			return i + shift
		case roundUp:
			return end
		}
		return start
	}
	done := 0
	for i := range spans {
		sp := &spans[i]
		sp.start = max(place(sp.start, false), done)
		sp.end = place(sp.end, true)
		done = sp.end
		if sp.quoting > 0 && e == backslashes {
			sp.quoting++
		}
	}
	return spans
}
