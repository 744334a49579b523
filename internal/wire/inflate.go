package wire

import (
	"bufio"
	"compress/gzip"
	"compress/zlib"
	"fmt"
	"io"
	"strings"
)

// Inflate returns an Observer that undoes a Content-Encoding for o, or o itself if there is none to undo.
// An encoding that the standard library lacks is an error.
func Inflate(encoding string, o Observer) (Observer, error) {
	switch strings.ToLower(strings.TrimSpace(encoding)) {
	case "", "identity":
		return o, nil
	case "gzip", "x-gzip":
		return &inflater{next: o, open: func(r io.Reader) (io.Reader, error) { return &members{from: bufio.NewReader(r)}, nil }}, nil
	case "deflate":
		return &inflater{next: o, open: func(r io.Reader) (io.Reader, error) { return zlib.NewReader(r) }}, nil
	}
	return nil, fmt.Errorf("the content encoding %q cannot be read", encoding)
}

// members reads a series of gzip members. Left to do that itself, a gzip.Reader holds
// back the last bytes of each until the next begins.
type members struct {
	from   *bufio.Reader
	member gzip.Reader
	open   bool
}

func (m *members) Read(p []byte) (int, error) {
	if !m.open {
		if err := m.member.Reset(m.from); err != nil {
			return 0, err
		}
		m.member.Multistream(false)
	}
	n, err := m.member.Read(p)
	if m.open = err != io.EOF; !m.open { //nolint:errorlint // Read returns EOF itself
		err = nil
	}
	return n, err
}

// An inflater feeds a decompressor, which can only pull its input and so needs a goroutine.
// The two take turns: the goroutine runs only while Observe or End waits for it.
type inflater struct {
	next Observer
	open func(io.Reader) (io.Reader, error)

	input  chan []byte
	hungry chan struct{} // signalled when the input is used up; closed when the goroutine ends
	unread []byte
	fed    bool
	err    error // why the goroutine ended; nil if next was done
}

func (f *inflater) Observe(p []byte) bool {
	if f.input == nil {
		f.input, f.hungry = make(chan []byte), make(chan struct{})
		go f.run()
		<-f.hungry
	}
	f.input <- p
	_, running := <-f.hungry
	return !running
}

func (f *inflater) End(cause error) {
	if f.input != nil {
		close(f.input)
		<-f.hungry
	}
	if cause == nil {
		cause = f.err
	}
	f.next.End(cause)
}

func (f *inflater) run() {
	defer close(f.hungry)
	r, err := f.open(f)
	for buf := make([]byte, 32<<10); err == nil; {
		var n int
		if n, err = r.Read(buf); n > 0 && f.next.Observe(buf[:n]) {
			return
		}
	}
	f.err = err
}

// Read gives the decompressor what Observe was given.
func (f *inflater) Read(p []byte) (int, error) {
	if len(f.unread) == 0 && !f.fed {
		f.hungry <- struct{}{}
		var more bool
		f.unread, more = <-f.input
		f.fed = !more
	}
	if f.fed {
		return 0, io.EOF
	}
	n := copy(p, f.unread)
	f.unread = f.unread[n:]
	return n, nil
}
