package tracefile

import (
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/agenttrace/agenttrace/internal/jsonscan"
)

// A Format is one kind of trace file.
//
// Every format is a series of records: JSON objects that follow one another, in any layout, or that
// are the elements of top-level arrays.
type Format struct {
	// Name is what error messages call the format.
	Name string
	// Match reports whether a file that begins with this record is of the format. The text may stop
	// short of the record's end or run on past it, and may be malformed. See [HasKey].
	Match func(record []byte) bool
	// NewDecoder returns a decoder for one file.
	NewDecoder func() Decoder
}

// A Decoder builds a Trace from the records of one file.
type Decoder interface {
	// Record reads one record, an object.
	Record(*Stream)
	// Finish returns the trace after the last record. Its runs may be in any order.
	Finish() (*Trace, error)
}

// HasKey reports whether the object at the start of record has a member with one of the keys.
// It reads no further than that member.
func HasKey(record []byte, keys ...string) bool {
	for _, key := range keys {
		if jsonscan.NewLenient(record).Find(key) {
			return true
		}
	}
	return false
}

// Read reads a whole file in the first of the formats that matches its first record.
// The runs come back in start order.
func Read(src io.Reader, formats ...Format) (*Trace, error) {
	return read(src, maxValue, formats)
}

func read(src io.Reader, limit int, formats []Format) (*Trace, error) {
	buf := buffers.Get().(*buffer)
	defer buffers.Put(buf)
	in := &Stream{src: src, limit: limit, buf: buf[:0]}
	var decoder Decoder
	record := func() {
		if !in.more() {
			in.Fail(cutOff)
			return
		}
		if in.records++; decoder == nil {
			decoder = recognise(in, formats)
		}
		if !in.AtObject() {
			in.unexpected("a JSON object")
		}
		if in.err == nil {
			decoder.Record(in)
		}
	}
	for checkEncoding(in); in.more(); {
		if in.peek() == '[' {
			in.Array(record)
		} else {
			record()
		}
	}
	if in.err != nil {
		return nil, in.err
	}
	if decoder == nil {
		return nil, errors.New("line 1: the file is empty: it holds no records")
	}
	t, err := decoder.Finish()
	if err == nil {
		err = t.order()
	}
	if err != nil {
		return nil, fmt.Errorf("after record %d: %w", in.records, err)
	}
	return t, nil
}

func checkEncoding(in *Stream) {
	in.fill()
	switch head := string(in.buf[:min(2, len(in.buf))]); {
	case head == "\xff\xfe", head == "\xfe\xff", len(head) == 2 && (head[0] == 0) != (head[1] == 0):
		in.Fail("the file is UTF-16; save it as UTF-8")
	case head == "\x1f\x8b":
		in.Fail("the file is compressed; read it through gzip.NewReader")
	}
}

// recognise returns a decoder for the record that in is at, or fails.
func recognise(in *Stream, formats []Format) Decoder {
	match := func() Decoder {
		for _, f := range formats {
			if f.Match(in.buf[in.pos:]) {
				return f.NewDecoder()
			}
		}
		return nil
	}
	why := "the file does not begin with a JSON object"
	if in.AtObject() {
		if d := match(); d != nil {
			return d
		}
		in.frame()
		if d := match(); d != nil {
			return d
		}
		s := jsonscan.New(in.buf[in.pos:])
		if why = "the first record has the keys " + someKeys(s); s.Err() != nil {
			in.Value((*jsonscan.Scanner).Skip) // a fault in the JSON is the better explanation
		}
	}
	var names []string
	for _, f := range formats {
		names = append(names, f.Name)
	}
	in.Fail(fmt.Sprintf("unknown format: %s; the formats read are %s", why, strings.Join(names, ", ")))
	return nil
}

func someKeys(s *jsonscan.Scanner) string {
	const most = 6
	var keys []string
	for key := range s.Object() {
		if len(keys) == most {
			keys = append(keys, "...")
			break
		}
		keys = append(keys, fmt.Sprintf("%.30q", key))
	}
	return "[" + strings.Join(keys, " ") + "]"
}
