package wire

import "bytes"

// MaxEvent is the size of the largest JSON document or stream event that is read.
const MaxEvent = 16 << 20

// An Event is one piece of a stream. Its bytes are valid only until the function given it returns.
type Event struct {
	Name     []byte // the event's type, where the framing has one
	Data     []byte
	TooLarge bool // the event was over MaxEvent, so Data is empty
}

// appendBounded appends p to an event's bytes, or empties them once the event is too large.
func appendBounded(event, p []byte, tooLarge bool) ([]byte, bool) {
	size := len(event) + len(p)
	if tooLarge || size > MaxEvent {
		return event[:0], true
	}
	if size > cap(event) { // doubling leaves less garbage than append's growth
		event = append(make([]byte, 0, min(2*size, MaxEvent)), event...)
	}
	return append(event, p...), false
}

// lines splits bytes, however they arrive, into lines that end in LF, CRLF or CR.
type lines struct {
	partial  []byte
	tooLarge bool // partial outgrew MaxEvent and was dropped
	afterCR  bool
}

func (l *lines) write(p []byte, emit func(line []byte, tooLarge bool)) {
	lf := -1 // the index of the next LF, or len(p); kept so that CR-only input is not searched anew for each line
	for len(p) > 0 {
		if lf < 0 {
			if lf = bytes.IndexByte(p, '\n'); lf < 0 {
				lf = len(p)
			}
		}
		end := lf
		if cr := bytes.IndexByte(p[:lf], '\r'); cr >= 0 {
			end = cr
		}
		switch {
		case end == len(p):
			l.afterCR = false
			l.keep(p)
			return
		case l.afterCR && lf == 0: // the second half of a CRLF
		case len(l.partial) == 0 && !l.tooLarge && end <= MaxEvent:
			emit(p[:end], false)
		default:
			l.keep(p[:end])
			l.flush(emit)
		}
		l.afterCR = p[end] == '\r'
		p, lf = p[end+1:], lf-end-1
	}
}

func (l *lines) keep(p []byte) { l.partial, l.tooLarge = appendBounded(l.partial, p, l.tooLarge) }

// flush emits the line in progress, if any.
func (l *lines) flush(emit func(line []byte, tooLarge bool)) {
	if len(l.partial) > 0 || l.tooLarge {
		emit(l.partial, l.tooLarge)
	}
	l.partial, l.tooLarge = l.partial[:0], false
}

// SSE splits a stream of server-sent events in bounded memory. The zero value is ready.
type SSE struct {
	lines      lines
	name, data []byte
	tooLarge   bool
	begun      bool

	// Gemini reports an error in mid-stream as bare JSON. With takeBare, such lines count as data.
	takeBare, inBare bool
}

// Split takes the next bytes of the stream and calls emit for each event they complete.
// Comments and events without data are skipped.
func (s *SSE) Split(p []byte, emit func(Event)) {
	s.lines.write(p, func(line []byte, tooLarge bool) { s.line(line, tooLarge, emit) })
}

// Flush emits a last event that no blank line followed.
func (s *SSE) Flush(emit func(Event)) {
	s.lines.flush(func(line []byte, tooLarge bool) { s.line(line, tooLarge, emit) })
	s.line(nil, false, emit)
}

func (s *SSE) line(line []byte, tooLarge bool, emit func(Event)) {
	if !s.begun {
		s.begun, line = true, bytes.TrimPrefix(line, []byte("\uFEFF"))
	}
	field, text, _ := bytes.Cut(line, []byte(":"))
	text = bytes.TrimPrefix(text, []byte(" "))
	if s.inBare = s.takeBare && len(line) > 0 && (s.inBare || line[0] == '{'); s.inBare {
		field, text = []byte("data"), line
	}
	switch {
	case tooLarge, string(field) == "data" && (s.tooLarge || len(s.data)+len(text) > MaxEvent):
		s.data, s.tooLarge = s.data[:0], true
	case string(field) == "data":
		s.data = append(append(s.data, text...), '\n')
		if string(text) == doneMarker { // a client that reads by lines stops here, before the blank line
			s.line(nil, false, emit)
		}
	case string(field) == "event":
		s.name = append(s.name[:0], text...)
	case len(line) == 0:
		if data := bytes.TrimSuffix(s.data, []byte("\n")); len(data) > 0 || s.tooLarge {
			emit(Event{Name: s.name, Data: data, TooLarge: s.tooLarge})
		}
		s.name, s.data, s.tooLarge = s.name[:0], s.data[:0], false
	}
}

// ndjson splits a stream of one JSON document a line.
type ndjson struct{ lines lines }

func (n *ndjson) Split(p []byte, emit func(Event)) { n.lines.write(p, lineEvents(emit)) }
func (n *ndjson) Flush(emit func(Event))           { n.lines.flush(lineEvents(emit)) }

func lineEvents(emit func(Event)) func([]byte, bool) {
	return func(line []byte, tooLarge bool) {
		if line = bytes.TrimSpace(line); len(line) > 0 || tooLarge {
			emit(Event{Data: line, TooLarge: tooLarge})
		}
	}
}
