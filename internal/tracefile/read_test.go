package tracefile

import (
	"io"
	"strings"
	"testing"
)

// endless is a source of letters that counts them.
type endless struct{ read int }

func (e *endless) Read(p []byte) (int, error) {
	for i := range p {
		p[i] = 'x'
	}
	e.read += len(p)
	return len(p), nil
}

func TestRecordLimit(t *testing.T) {
	const limit = 1 << 20
	const head, tail = `{"id":"a","run_type":"tool","start_time":1,"name":"`, `"}`
	formats := []Format{LangSmith()}
	for size, fits := range map[int]bool{limit: true, limit + 1: false} {
		record := head + strings.Repeat("x", size-len(head+tail)) + tail
		if _, err := read(strings.NewReader("\n"+record+"\n"+record), limit, formats); (err == nil) != fits {
			t.Errorf("records of %d bytes: got error %v", size, err)
		}
	}

	var src endless
	_, err := read(io.MultiReader(strings.NewReader(head), &src), limit, formats)
	if want := "line 1: the value is larger than the limit of 1 MiB"; err == nil || err.Error() != want || src.read > limit {
		t.Errorf("got %v after %d bytes, want %q within the limit", err, src.read, want)
	}
}
