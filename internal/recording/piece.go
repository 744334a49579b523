package recording

import (
	"bytes"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/agenttrace/agenttrace/internal/jsonscan"
	"github.com/agenttrace/agenttrace/internal/wire"
)

// A Form says how a Piece is sent. It is also the key of the piece's data in a file.
type Form string

// The forms. The data of all but Text and Binary is a JSON object or array.
const (
	Text   Form = "text"
	Binary Form = "base64"
	JSON   Form = "json"
	SSE    Form = "sse"    // a server-sent event
	NDJSON Form = "ndjson" // a line
	Frame  Form = "frame"  // an event of an AWS event stream
)

// A Piece is a whole body, or one event of a stream.
type Piece struct {
	Form      Form
	Event, ID string // where the form has them
	Data      []byte
}

// invokeChunk names the frames that hold their JSON in base64, which is kept decoded so that it can be masked.
const invokeChunk = "chunk"

func (p Piece) bytes() []byte {
	switch p.Form {
	case SSE:
		var id []byte
		if p.ID != "" {
			id = fmt.Appendf(nil, "id: %s\n", p.ID)
		}
		return wire.AppendSSE(id, p.Event, p.Data)
	case NDJSON:
		return append(slices.Clip(p.Data), '\n')
	case Frame:
		if p.Event == invokeChunk {
			p.Data = fmt.Appendf(nil, `{"bytes":"%s"}`, base64.StdEncoding.EncodeToString(p.Data))
		}
		return wire.AppendFrame(nil, p.Event, p.Data)
	}
	return p.Data
}

func (p Piece) masked(mask Mask) Piece {
	p.Event, p.ID, p.Data = mask(p.Event), mask(p.ID), []byte(mask(string(p.Data)))
	return p
}

func verbatim(b []byte) Piece {
	if utf8.Valid(b) {
		return Piece{Form: Text, Data: b}
	}
	return Piece{Form: Binary, Data: b}
}

// IsStream reports whether a body of this type comes an event at a time.
func IsStream(contentType string) bool { return streamForm(contentType) != "" }

func streamForm(contentType string) Form {
	switch contentType = strings.ToLower(contentType); {
	case strings.Contains(contentType, "event-stream"):
		return SSE
	case strings.Contains(contentType, "ndjson"):
		return NDJSON
	case strings.Contains(contentType, "eventstream"):
		return Frame
	}
	return ""
}

// split cuts a body into pieces. Unless its reader is known to parse it, the white space in a JSON
// body is kept, since an agent may quote a tool's response in its next prompt.
func split(contentType string, body []byte, parsed bool) (pieces []Piece) {
	form := streamForm(contentType)
	if parsed && (bytes.HasPrefix(body, []byte("data:")) || bytes.HasPrefix(body, []byte("event:"))) {
		form = SSE // whatever a gateway calls it
	}
	switch form {
	case SSE:
		for block := range bytes.SplitAfterSeq(bytes.ReplaceAll(body, []byte("\r\n"), []byte("\n")), []byte("\n\n")) {
			pieces = append(pieces, event(block))
		}
	case NDJSON:
		for line := range bytes.Lines(body) {
			if doc, ok := document(line); ok {
				pieces = append(pieces, Piece{Form: NDJSON, Data: doc})
			} else {
				pieces = append(pieces, verbatim(line))
			}
		}
	case Frame:
		for e, size, ok := wire.CutFrame(body); ok; e, size, ok = wire.CutFrame(body) {
			pieces, body = append(pieces, frame(e, body[:size])), body[size:]
		}
		pieces = append(pieces, verbatim(body))
	default:
		if doc, ok := document(body); ok && (parsed || len(doc) == len(body)) {
			return []Piece{{Form: JSON, Data: doc}}
		}
		pieces = append(pieces, verbatim(body))
	}
	return slices.DeleteFunc(pieces, func(p Piece) bool { return len(p.Data) == 0 })
}

// event reads the lines of one server-sent event. Anything but a whole event of JSON is kept as it is.
func event(block []byte) Piece {
	p := Piece{Form: SSE}
	var data []byte
	for line := range bytes.Lines(block) {
		field, value, _ := bytes.Cut(bytes.TrimSuffix(line, []byte("\n")), []byte(":"))
		switch value = bytes.TrimPrefix(value, []byte(" ")); string(field) {
		case "event":
			p.Event = string(value)
		case "id":
			p.ID = string(value)
		case "data":
			data = append(append(data, value...), '\n')
		case "": // a comment
		default:
			return verbatim(block)
		}
	}
	var ok bool
	if p.Data, ok = document(data); !ok || !bytes.HasSuffix(block, []byte("\n\n")) || bytes.ContainsRune(block, '\r') || !utf8.Valid(block) {
		return verbatim(block)
	}
	return p
}

func frame(e wire.Event, raw []byte) Piece {
	if string(e.Name) == invokeChunk {
		var chunk struct{ Bytes []byte }
		_ = json.Unmarshal(e.Data, &chunk) // on failure there is no document
		e.Data = chunk.Bytes
	}
	if doc, ok := document(e.Data); ok && string(e.Name) != "error" && utf8.Valid(e.Name) {
		return Piece{Form: Frame, Event: string(e.Name), Data: doc}
	}
	return verbatim(raw)
}

// appendTo appends the piece's members to a line of a file.
func (p Piece) appendTo(b []byte) []byte {
	for _, member := range [...][2]string{{"event", p.Event}, {"id", p.ID}} {
		if member[1] != "" {
			b = append(jsonscan.AppendString(fmt.Appendf(b, "%q:", member[0]), member[1]), ',')
		}
	}
	b = fmt.Appendf(b, "%q:", p.Form)
	switch p.Form {
	case Text:
		return jsonscan.AppendString(b, p.Data)
	case Binary:
		return append(base64.StdEncoding.AppendEncode(append(b, '"'), p.Data), '"')
	}
	return append(b, p.Data...)
}
