package tracefile

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"strings"
	"unicode/utf8"

	"github.com/agenttrace/agenttrace/internal/jsonscan"
)

// MaxRecord is the size limit of one record, in bytes. A file may hold any number of records.
const MaxRecord = 1 << 30

// Read reads a whole file in the first of the formats that matches its first record.
// The runs come back in start order.
func Read(src io.Reader, formats ...Format) (*Trace, error) {
	return newReader(src, MaxRecord, formats).read()
}

// A reader splits a stream into records and hands them to a decoder.
type reader struct {
	src     io.Reader
	limit   int
	formats []Format
	decoder Decoder
	scanner jsonscan.Scanner

	buf     []byte // buf[pos:] is unread
	pos     int
	eof     bool
	unread  int // what src says it still holds; 0 if it does not say
	lines   int // line ends that came before buf
	records int // begun so far
}

func newReader(src io.Reader, limit int, formats []Format) *reader {
	r := &reader{src: src, limit: limit, formats: formats}
	switch src := src.(type) {
	case interface{ Len() int }:
		r.unread = src.Len()
	case fs.File:
		if info, err := src.Stat(); err == nil {
			r.unread = int(info.Size())
		}
	}
	return r
}

func (r *reader) read() (*Trace, error) {
	if err := r.checkEncoding(); err != nil {
		return nil, err
	}
	for {
		c, err := r.next()
		switch {
		case errors.Is(err, io.EOF):
			return r.finish()
		case err != nil:
		case c == '[':
			err = r.array()
		default:
			err = r.record()
		}
		if err != nil {
			return nil, err
		}
	}
}

func (r *reader) finish() (*Trace, error) {
	if r.decoder == nil {
		return nil, errors.New("line 1: the file is empty: it holds no records")
	}
	t, err := r.decoder.Finish()
	if err != nil {
		return nil, fmt.Errorf("after record %d: %w", r.records, err)
	}
	if err := t.order(); err != nil {
		return nil, err
	}
	return t, nil
}

func (r *reader) checkEncoding() error {
	if err := r.fill(); err != nil {
		return err
	}
	switch head := string(r.buf[:min(2, len(r.buf))]); {
	case head == "\xff\xfe", head == "\xfe\xff", len(head) == 2 && (head[0] == 0) != (head[1] == 0):
		return errors.New("line 1: the file is UTF-16; save it as UTF-8")
	case head == "\x1f\x8b":
		return errors.New("line 1: the file is compressed; read it through gzip.NewReader")
	}
	return nil
}

// fill reads more of the source. The buffer grows only when one record fills it.
func (r *reader) fill() error {
	const (
		usual = 256 << 10
		large = 1 << 20
	)
	r.lines += bytes.Count(r.buf[:r.pos], []byte("\n"))
	r.buf, r.pos = r.buf[:copy(r.buf, r.buf[r.pos:])], 0
	if n := len(r.buf); n == cap(r.buf) {
		size := max(2*n, usual)
		if rest := n + r.unread + 1; r.unread > 0 && (rest < size || n >= large && rest <= r.limit) {
			size = rest // a large record is most often the whole file
		}
		r.buf = append(make([]byte, 0, min(size, r.limit+1)), r.buf...)
	}
	for idle := 0; len(r.buf) < cap(r.buf); {
		n, err := r.src.Read(r.buf[len(r.buf):cap(r.buf)])
		r.buf, r.unread = r.buf[:len(r.buf)+n], r.unread-n
		if n > 0 {
			idle = 0
		} else if idle++; err == nil && idle == 100 {
			err = io.ErrNoProgress
		}
		// Not io.ReadFull, which would pass off a source's io.ErrUnexpectedEOF as the end.
		if r.eof = err == io.EOF; r.eof { //nolint:errorlint // a reader ends with io.EOF itself
			break
		} else if err != nil {
			return fmt.Errorf("line %d: %w", r.line(len(r.buf)), err)
		}
	}
	return nil
}

// next skips white space and byte order marks and returns the byte after them, or io.EOF.
func (r *reader) next() (byte, error) {
	const bom = "\ufeff"
	for {
		switch rest := r.buf[r.pos:]; {
		case len(rest) < len(bom) && !r.eof:
			if err := r.fill(); err != nil {
				return 0, err
			}
		case len(rest) == 0:
			return 0, io.EOF
		case rest[0] == '\n' || rest[0] == '\r' || rest[0] == ' ' || rest[0] == '\t':
			r.pos++
		case bytes.HasPrefix(rest, []byte(bom)):
			r.pos += len(bom)
		default:
			return rest[0], nil
		}
	}
}

// array reads a top-level array of records.
func (r *reader) array() error {
	r.pos++
	for last := byte('['); ; {
		c, err := r.next()
		switch {
		case errors.Is(err, io.EOF):
			return r.errorAt(r.pos, "the file is cut off: its array never closes")
		case err != nil:
			return err
		case c == ']' && last != ',':
			r.pos++
			return nil
		case last != '}':
			if err := r.record(); err != nil {
				return err
			}
			last = '}'
		case c == ',':
			r.pos++
			last = ','
		default:
			return r.errorAt(r.pos, fmt.Sprintf("invalid JSON: found %q, want a comma or ]", r.buf[r.pos:r.pos+1]))
		}
	}
}

// record decodes the record at r.pos.
func (r *reader) record() error {
	r.records++
	if r.buf[r.pos] != '{' {
		if r.decoder == nil {
			return r.unknownFormat("the file does not begin with a JSON object")
		}
		return r.errorAt(r.pos, fmt.Sprintf("found %q, want a JSON object", r.buf[r.pos:r.pos+1]))
	}
	text, err := r.frame()
	if err != nil {
		return err
	}
	s := &r.scanner
	s.Reset(text)
	if r.decoder == nil {
		r.decoder = r.recognise(text)
	}
	if r.decoder == nil {
		if s.Skip(); s.Err() == nil {
			return r.unknownFormat("the first record has the keys " + someKeys(text))
		}
	} else if r.decoder.Record(s); s.Offset() == 0 {
		s.Skip()
	}
	if e, ok := errors.AsType[*jsonscan.Error](s.Err()); ok {
		return r.errorAt(r.pos+e.Offset, e.Msg)
	}
	if text = text[:s.Offset()]; !utf8.Valid(text) {
		return r.errorAt(r.pos+firstInvalid(text), "the text is not UTF-8; save the file as UTF-8")
	}
	r.pos += len(text)
	return nil
}

// frame returns text that begins with the record at r.pos and holds all there is of it.
func (r *reader) frame() ([]byte, error) {
	var f jsonscan.Framer
	for !r.eof {
		text := r.buf[r.pos:]
		if n, ok := f.End(text); ok && n <= r.limit {
			return text[:n], nil
		}
		if len(text) > r.limit {
			return nil, r.errorAt(r.pos, fmt.Sprintf("the record is larger than the limit of %d MiB", r.limit>>20))
		}
		if err := r.fill(); err != nil {
			return nil, err
		}
	}
	return r.buf[r.pos:], nil
}

func (r *reader) recognise(record []byte) Decoder {
	for _, f := range r.formats {
		if f.Match(record) {
			return f.NewDecoder()
		}
	}
	return nil
}

func (r *reader) unknownFormat(why string) error {
	var names []string
	for _, f := range r.formats {
		names = append(names, f.Name)
	}
	return r.errorAt(r.pos, fmt.Sprintf("unknown format: %s; the formats read are %s", why, strings.Join(names, ", ")))
}

func someKeys(record []byte) string {
	const most = 6
	var keys []string
	for key := range jsonscan.New(record).Object() {
		if len(keys) == most {
			keys = append(keys, "...")
			break
		}
		keys = append(keys, fmt.Sprintf("%.30q", key))
	}
	return "[" + strings.Join(keys, " ") + "]"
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

func (r *reader) line(offset int) int { return 1 + r.lines + bytes.Count(r.buf[:offset], []byte("\n")) }

func (r *reader) errorAt(offset int, msg string) error {
	if line := r.line(offset); line == r.records || r.records == 0 {
		return fmt.Errorf("line %d: %s", line, msg)
	}
	return fmt.Errorf("line %d, record %d: %s", r.line(offset), r.records, msg)
}
