package tracefile

import "github.com/agenttrace/agenttrace/internal/jsonscan"

// A Format is one kind of trace file.
//
// Every format is a series of records: JSON objects that follow one another, in any layout, or that
// are the elements of top-level arrays.
type Format struct {
	// Name is what error messages call the format.
	Name string
	// Match reports whether a file that begins with this record is of the format. The text may run on
	// past the record's end, and may be malformed. See [HasKey].
	Match func(record []byte) bool
	// NewDecoder returns a decoder for one file.
	NewDecoder func() Decoder
}

// A Decoder builds a Trace from the records of one file.
type Decoder interface {
	// Record reads one record, an object, from s. It reports bad input with s.Fail, and the reader
	// adds the line. It must copy the bytes that it keeps.
	Record(s *jsonscan.Scanner)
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
