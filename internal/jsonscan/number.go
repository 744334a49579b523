package jsonscan

import (
	"bytes"
	"fmt"
	"math"
	"strconv"
)

// Int reads a whole number, also when it is spelt as a string ("12") or a float (12.0, 1e3).
func (s *Scanner) Int() int {
	n := s.Int64()
	if int64(int(n)) != n {
		s.badNumber(strconv.AppendInt(nil, n, 10), "a smaller number")
		return 0
	}
	return int(n)
}

// Int64 is like [Scanner.Int] for 64 bits.
func (s *Scanner) Int64() int64 {
	text, ok := s.numberText()
	if !ok {
		return 0
	}
	if n, ok := natural(text); ok {
		return n
	}
	if !bytes.ContainsAny(text, ".eE") {
		if n, err := strconv.ParseInt(string(text), 10, 64); err == nil {
			return n
		}
	}
	f, err := strconv.ParseFloat(string(text), 64)
	if err != nil || f != math.Trunc(f) || math.Abs(f) >= 1<<63 {
		s.badNumber(text, "a whole number of at most 64 bits")
		return 0
	}
	return int64(f)
}

// natural parses plain digits, the common case.
func natural(text []byte) (int64, bool) {
	var n uint64
	for _, c := range text {
		if c-'0' > 9 {
			return 0, false
		}
		n = n*10 + uint64(c-'0')
	}
	return int64(n), len(text) > 0 && len(text) <= 19 && n <= math.MaxInt64
}

// Float reads a number, also when it is spelt as a string. Only a string can give NaN or an infinity.
func (s *Scanner) Float() float64 {
	text, ok := s.numberText()
	if !ok {
		return 0
	}
	f, err := strconv.ParseFloat(string(text), 64)
	if err != nil {
		s.badNumber(text, "a number")
		return 0
	}
	return f
}

func (s *Scanner) badNumber(text []byte, want string) {
	if !s.Lenient {
		s.Fail(fmt.Sprintf("found %.40q, want %s", string(text), want))
	}
}

// numberText reads a number, or a string that stands for one.
func (s *Scanner) numberText() (text []byte, ok bool) {
	switch s.Peek() {
	case Number:
		start := s.pos
		s.number()
		text = s.data[start:s.pos]
	case String:
		text = s.Bytes()
	default:
		s.mismatch(Number)
		return nil, false
	}
	return text, s.err == nil
}

// number validates the number at s.pos and moves past it.
func (s *Scanner) number() {
	s.accept('-', '-')
	if !s.accept('0', '0') {
		s.digits()
	}
	if s.accept('.', '.') {
		s.digits()
	}
	if s.accept('e', 'E') {
		s.accept('+', '-')
		s.digits()
	}
}

func (s *Scanner) accept(a, b byte) bool {
	if s.pos < len(s.data) && (s.data[s.pos] == a || s.data[s.pos] == b) {
		s.pos++
		return true
	}
	return false
}

func (s *Scanner) digits() {
	i := s.pos
	for i < len(s.data) && s.data[i]-'0' <= 9 {
		i++
	}
	if i == s.pos {
		s.unexpected("a digit")
		return
	}
	s.pos = i
}
