package wire

import "bytes"

// documents splits a sequence of JSON objects, or the objects of one JSON array. It finds where each ends
// and leaves checking them to their reader, because many clients stop reading at the closing brace.
type documents struct {
	// thin empties arrays of numbers and long strings, so that a batch of embeddings of any size can be read.
	thin  bool
	array bool

	kept     []byte
	tooLarge bool
	depth    int
	state    scanState
	opened   int  // where in kept the string in progress begins
	dropping bool // the string in progress is being emptied
	closed   bool // the enclosing array has ended
}

type scanState uint8

const (
	betweenTokens scanState = iota
	inString
	inEscape
	atArrayStart
	inVector
)

// maxThinString is the length of the longest string that thinning keeps.
const maxThinString = 2048

func (d *documents) Split(p []byte, emit func(Event)) {
	from := 0 // p[from:i] belongs to the document in progress and is not yet in kept
	for i := 0; i < len(p); i++ {
		c := p[i]
		switch d.state {
		case inEscape:
			d.state = inString
			continue
		case inString:
			for i < len(p) && p[i] != '"' && p[i] != '\\' {
				i++
			}
			if d.thin {
				d.keepString(p[from:i])
				from = i
			}
			switch {
			case i == len(p):
			case p[i] == '"':
				d.state = betweenTokens
			default:
				d.state = inEscape
			}
			continue
		case inVector:
			if end := bytes.IndexByte(p[i:], ']'); end >= 0 {
				i, from, c = i+end, i+end, ']'
				break
			}
			return
		case atArrayStart:
			if isSpace(c) {
				continue
			}
			if c == '-' || '0' <= c && c <= '9' {
				d.keep(p[from:i])
				d.state, from = inVector, i+1
				continue
			}
		}
		d.state = betweenTokens
		switch {
		case d.depth == 0 && c != '{':
			if d.closed = d.array && c == ']'; d.closed {
				return
			}
			from = i + 1
		case c == '"':
			d.state = inString
			if d.thin {
				d.keep(p[from : i+1])
				from, d.opened, d.dropping = i+1, len(d.kept), false
			}
		case c == '{' || c == '[':
			d.depth++
			if d.thin && c == '[' {
				d.state = atArrayStart
			}
		case c == '}' || c == ']':
			if d.depth--; d.depth == 0 {
				d.end(p[from:i+1], emit)
				from = i + 1
			}
		}
	}
	d.keep(p[from:])
}

func (d *documents) Flush(emit func(Event)) {
	if d.depth > 0 {
		d.depth = 0
		d.end(nil, emit)
	}
}

// end emits the document whose last bytes are p.
func (d *documents) end(p []byte, emit func(Event)) {
	if len(d.kept) > 0 || d.tooLarge || len(p) > MaxEvent {
		d.keep(p)
		p = d.kept
	}
	emit(Event{Data: p, TooLarge: d.tooLarge})
	d.kept, d.tooLarge = d.kept[:0], false
}

func (d *documents) keep(p []byte) { d.kept, d.tooLarge = appendBounded(d.kept, p, d.tooLarge) }

func (d *documents) keepString(p []byte) {
	if d.dropping = d.dropping || len(d.kept)-d.opened+len(p) > maxThinString; d.dropping {
		d.kept = d.kept[:min(d.opened, len(d.kept))]
	} else {
		d.keep(p)
	}
}

func isSpace(c byte) bool { return c == ' ' || c == '\n' || c == '\r' || c == '\t' }
