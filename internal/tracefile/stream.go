package tracefile

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"sync"
	"unicode/utf8"

	"github.com/agenttrace/agenttrace/internal/jsonscan"
)

// maxValue is the size limit, in bytes, of what is decoded in one piece: a record, or a span of OTLP.
const maxValue = 512 << 20

const cutOff = "the JSON is cut off"

// A Stream reads JSON as it arrives, and holds no more of it than the value being decoded.
// The first error sticks: after it nothing is read.
type Stream struct {
	src     io.Reader
	limit   int
	scanner jsonscan.Scanner
	key     []byte
	err     error

	buf []byte // buf[pos:] is unread
	pos int
	eof bool

	before, lines, column int // the bytes, line ends, and bytes of the last line that came before buf
	records               int // begun so far
}

// A buffer is all the memory that a Stream needs until a value outgrows it.
type buffer [256 << 10]byte

var buffers = sync.Pool{New: func() any { return new(buffer) }}

// Value calls decode with a scanner at the next value. Bad input is reported with the scanner's Fail.
//
// The first try may see only a part of the value, so decode must have no effect once the scanner
// has failed. It must copy the bytes that it keeps.
func (in *Stream) Value(decode func(*jsonscan.Scanner)) {
	c := in.peek()
	if in.err != nil {
		return
	}
	s := &in.scanner
	scan := func() {
		s.Reset(in.buf[in.pos:])
		if decode(s); s.Offset() == 0 {
			s.Skip()
		}
	}
	if scan(); s.Err() != nil && !in.eof && (c == '{' || c == '[' || c == '"') {
		if in.frame(); in.err != nil {
			return
		}
		scan()
	}
	text := in.buf[in.pos : in.pos+s.Offset()]
	if e, ok := errors.AsType[*jsonscan.Error](s.Err()); ok {
		if in.pos+e.Offset == len(in.buf) && isCut(text) { // and so, perhaps, was the number found fault with
			e.Msg = cutOff
		}
		in.failAt(in.pos+e.Offset, e.Msg)
	} else if len(text) > in.limit {
		in.tooLarge()
	} else if !utf8.Valid(text) {
		in.failAt(in.pos+firstInvalid(text), "the text is not UTF-8; save the file as UTF-8")
	}
	in.pos += len(text)
}

// Array reads an array of any size, or null. An element that each leaves unread is skipped.
func (in *Stream) Array(each func()) {
	in.items('[', ']', func() { in.readOrSkip(each) })
}

// Object is like Array for the members of an object. A key is valid until the next read.
func (in *Stream) Object(each func(key []byte)) {
	in.items('{', '}', func() {
		if in.peek() != '"' {
			in.unexpected("a quoted key")
		}
		in.Value(func(s *jsonscan.Scanner) { in.key = append(in.key[:0], s.Bytes()...) })
		if !in.take(':') {
			in.unexpected("a colon")
		}
		in.readOrSkip(func() { each(in.key) })
	})
}

// AtObject reports whether the next value is an object.
func (in *Stream) AtObject() bool { return in.peek() == '{' }

// Fail stops the stream with the caller's own error.
func (in *Stream) Fail(msg string) { in.failAt(in.pos, msg) }

func (in *Stream) items(opener, closer byte, item func()) {
	if !in.take(opener) {
		in.Value(func(s *jsonscan.Scanner) { // null, or else the scanner has the words
			if opener == '[' {
				s.Array()(nil)
			} else {
				s.Object()(nil)
			}
		})
		return
	}
	for more := !in.take(closer); more && in.err == nil; more = !in.take(closer) && in.comma(closer) {
		item()
	}
}

func (in *Stream) comma(closer byte) bool {
	if !in.take(',') {
		in.unexpected("a comma or " + string(rune(closer)))
	}
	return in.err == nil
}

func (in *Stream) readOrSkip(read func()) {
	if in.peek(); in.err != nil {
		return
	}
	start := in.before + in.pos
	if read(); in.before+in.pos == start {
		in.Value((*jsonscan.Scanner).Skip)
	}
}

func (in *Stream) take(c byte) bool {
	found := in.peek() == c
	if found {
		in.pos++
	}
	return found
}

// peek skips white space and byte order marks, and returns the byte after them, or 0 at the end.
func (in *Stream) peek() byte {
	const (
		bom       = "\ufeff"
		lookahead = 4 << 10 // so that no number is seen in part
	)
	for in.err == nil {
		switch rest := in.buf[in.pos:]; {
		case len(rest) < lookahead && !in.eof:
			in.fill()
		case len(rest) == 0:
			return 0
		case rest[0] == '\n' || rest[0] == '\r' || rest[0] == ' ' || rest[0] == '\t':
			in.pos += len(rest) - len(bytes.TrimLeft(rest, "\n\r \t"))
		case rest[0] == bom[0] && bytes.HasPrefix(rest, []byte(bom)):
			in.pos += len(bom)
		default:
			return rest[0]
		}
	}
	return 0
}

// more reports whether anything is left to read.
func (in *Stream) more() bool {
	in.peek()
	return in.err == nil && in.pos < len(in.buf)
}

// frame reads on until the buffer holds all there is of the value at in.pos.
func (in *Stream) frame() {
	for f := new(jsonscan.Framer); !in.eof && in.err == nil; in.fill() {
		text := in.buf[in.pos:]
		if _, ok := f.End(text); ok {
			return
		}
		if len(text) > in.limit {
			in.tooLarge()
			return
		}
	}
}

// fill reads more of the source. The buffer grows only when one value fills it.
func (in *Stream) fill() {
	in.lines, in.column = in.place(in.pos)
	in.before += in.pos
	in.buf, in.pos = in.buf[:copy(in.buf, in.buf[in.pos:])], 0
	if n := len(in.buf); n == cap(in.buf) {
		size := 2 * n
		if size >= in.limit {
			size = in.limit + 1
		}
		in.buf = append(make([]byte, 0, size), in.buf...)
	}
	// Not io.ReadFull, which would pass off a source's io.ErrUnexpectedEOF as the end.
	for idle := 0; len(in.buf) < cap(in.buf) && !in.eof && in.err == nil; {
		n, err := in.src.Read(in.buf[len(in.buf):cap(in.buf)])
		in.buf = in.buf[:len(in.buf)+n]
		if n > 0 {
			idle = 0
		} else if idle++; err == nil && idle == 100 {
			err = io.ErrNoProgress
		}
		if in.eof = err == io.EOF; !in.eof && err != nil {
			lines, _ := in.place(len(in.buf))
			in.err = fmt.Errorf("line %d: %w", lines+1, err)
		}
	}
}

func isCut(value []byte) bool {
	s := jsonscan.New(value)
	s.Skip()
	e, ok := errors.AsType[*jsonscan.Error](s.Err())
	return ok && e.Truncated
}

func firstInvalid(text []byte) int {
	for i := 0; ; {
		r, size := utf8.DecodeRune(text[i:])
		if r == utf8.RuneError && size <= 1 {
			return i
		}
		i += size
	}
}

// place returns how many lines end before an offset in the buffer, and how far into its line it is.
func (in *Stream) place(offset int) (lines, column int) {
	text := in.buf[:offset]
	if lines = bytes.Count(text, []byte("\n")); lines == 0 {
		return in.lines, in.column + offset
	}
	return in.lines + lines, offset - bytes.LastIndexByte(text, '\n') - 1
}

func (in *Stream) tooLarge() {
	in.Fail(fmt.Sprintf("the value is larger than the limit of %d MiB", in.limit>>20))
}

func (in *Stream) unexpected(want string) {
	if !in.more() {
		in.Fail(cutOff)
		return
	}
	in.Fail(fmt.Sprintf("invalid JSON: found %q, want %s", in.buf[in.pos:in.pos+1], want))
}

func (in *Stream) failAt(offset int, msg string) {
	const screen = 200 // in a line that is longer, its number is too little to go by
	if in.err != nil {
		return
	}
	lines, column := in.place(offset)
	where := fmt.Sprint("line ", lines+1)
	if in.records > 0 && in.records != lines+1 {
		where += fmt.Sprint(", record ", in.records)
	}
	if column > screen {
		msg += fmt.Sprintf(" (at byte %d of the line)", column+1)
	}
	in.err = errors.New(where + ": " + msg)
}
