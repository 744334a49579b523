package recording

import (
	"bytes"
	"encoding/base64"
	"errors"
	"fmt"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/agenttrace/agenttrace/internal/jsonscan"
)

const (
	format  = "agenttrace-recording"
	version = 1
)

// Format returns the file that holds the exchanges.
func Format(exchanges []*Exchange) []byte {
	b := fmt.Appendf(nil, `{"format":%q,"version":%d}`+"\n", format, version)
	for _, x := range exchanges {
		b = jsonscan.AppendString(append(b, `{"request":`...), x.Method+" "+x.URL)
		if len(x.Body.Data) > 0 {
			b = x.Body.appendTo(append(b, ','))
		}
		b = append(b, "}\n"...)
		if x.Status != 0 {
			b = fmt.Appendf(b, `{"status":%d`, x.Status)
			if len(x.Header) > 0 {
				header, _ := jsonscan.Marshal(x.Header) // strings always encode
				b = append(append(b, `,"header":`...), header...)
			}
			b = append(b, "}\n"...)
		}
		for _, p := range x.Pieces {
			b = append(p.appendTo(append(b, '{')), "}\n"...)
		}
		if x.Broken != "" {
			b = append(jsonscan.AppendString(append(b, `{"broken":`...), x.Broken), "}\n"...)
		} else if x.Abandoned > 0 {
			b = fmt.Appendf(b, `{"abandoned":%q}`+"\n", x.Abandoned)
		}
	}
	return append(b, `{"end":true}`+"\n"...)
}

// An Error is a fault in a file.
type Error struct {
	Line int
	Msg  string
}

func (e *Error) Error() string { return fmt.Sprintf("%d: %s", e.Line, e.Msg) }

// Parse reads a file. Its error is an [*Error].
func Parse(data []byte) ([]*Exchange, error) {
	var p parser
	for text := range bytes.Lines(bytes.TrimPrefix(data, []byte("\uFEFF"))) {
		if p.line++; len(bytes.TrimSpace(text)) == 0 {
			continue
		}
		if err := p.add(text); err != nil {
			return nil, &Error{p.line, err.Error()}
		}
		p.lastLine = p.line
	}
	switch {
	case !p.begun:
		return nil, &Error{1, "the file is empty"}
	case !p.ended:
		return nil, &Error{p.lastLine, `the file is cut off: its last line is not {"end":true}`}
	}
	return p.exchanges, nil
}

type parser struct {
	line, lastLine int
	begun, ended   bool
	exchanges      []*Exchange
}

func (p *parser) add(text []byte) error {
	l, err := parseLine(text)
	switch {
	case !p.begun && l.format == format && l.version > version:
		return fmt.Errorf("the recording has version %d, and this release of agenttrace reads version %d; upgrade it", l.version, version)
	case err != nil:
		return err
	case !p.begun && (l.format != format || l.version != version):
		return fmt.Errorf(`not a recording, which begins {"format":%q,"version":%d}`, format, version)
	case !p.begun:
		p.begun = true
		return nil
	case p.ended:
		return errors.New("text after the end of the recording")
	}

	var x *Exchange
	if n := len(p.exchanges); n > 0 {
		x = p.exchanges[n-1]
	}
	over := x == nil || x.Broken != "" || x.Abandoned > 0
	switch l.kind {
	case "request", "end":
		if !over && x.Status == 0 {
			return fmt.Errorf("the request on line %d has no response", x.Line)
		}
		if p.ended = l.kind == "end"; !p.ended {
			l.Line = p.line
			p.exchanges = append(p.exchanges, &l.Exchange)
		}
	case "status":
		if over || x.Status != 0 {
			return errors.New("a status with no request before it")
		}
		x.Status, x.Header = l.Status, l.Header
	case "broken", "abandoned":
		if over {
			return fmt.Errorf("%q with no request before it", l.kind)
		}
		x.Broken, x.Abandoned = l.Broken, l.Abandoned
	case "":
		if l.Body.Form == "" {
			return errors.New("the line is no request, status, part of a body or ending")
		} else if over || x.Status == 0 {
			return errors.New("part of a body with no status before it")
		}
		x.Pieces = append(x.Pieces, l.Body)
	}
	return nil
}

// A line has the members of any line. That of a piece has no kind, and the piece as its Body.
type line struct {
	Exchange
	kind, format string
	version      int
}

func parseLine(text []byte) (*line, error) {
	l, s := new(line), jsonscan.New(text)
	if !utf8.Valid(text) {
		return l, errors.New("the line is not UTF-8")
	}
	need := func(ok bool, msg string) {
		if !ok {
			s.Fail(msg)
		}
	}
	for key := range s.Object() {
		switch key := string(key); key {
		case "request", "status", "broken", "abandoned", "end":
			need(l.kind == "", fmt.Sprintf("%q and %q on one line", l.kind, key))
			l.kind = key
		}
		switch form := Form(key); form {
		case "format":
			l.format = s.Str()
		case "version":
			l.version = s.Int()
		case "request":
			l.Method, l.URL, _ = strings.Cut(s.Str(), " ")
			need(l.Method != "" && l.URL != "", "a request is a method, a space and an address")
		case "status":
			l.Status = s.Int()
			need(200 <= l.Status && l.Status <= 999, "a status is from 200 to 999")
		case "header":
			for name := range s.Object() {
				if l.Header == nil {
					l.Header = map[string]string{}
				}
				l.Header[string(name)] = s.Str()
			}
		case "broken":
			l.Broken = s.Str()
			need(l.Broken != "", "the error of a broken connection is empty")
		case "abandoned":
			l.Abandoned, _ = time.ParseDuration(s.Str())
			need(l.Abandoned > 0, `want a duration, such as "1.5s"`)
		case "event":
			l.Body.Event = s.Str()
		case "id":
			l.Body.ID = s.Str()
		case Text, Binary, JSON, SSE, NDJSON, Frame:
			need(l.Body.Form == "", fmt.Sprintf("%q and %q on one line", l.Body.Form, form))
			l.Body.Form, l.Body.Data = form, readData(s, form)
		}
	}
	if fault, ok := errors.AsType[*jsonscan.Error](s.End()); ok {
		return l, fmt.Errorf("column %d: %s", utf8.RuneCount(bytes.TrimRight(text[:min(fault.Offset, len(text))], "\r\n"))+1, fault.Msg)
	}
	if l.kind != "" && l.kind != "request" && l.Body.Form != "" {
		return l, fmt.Errorf("%q and %q on one line", l.kind, l.Body.Form)
	}
	if l.kind == "request" && len(l.Body.Data) == 0 {
		l.Body = Piece{Form: Text}
	}
	return l, nil
}

func readData(s *jsonscan.Scanner, form Form) []byte {
	switch kind := s.Peek(); {
	case form == Text:
		return []byte(s.Str())
	case form == Binary:
		data, err := base64.StdEncoding.DecodeString(s.Str())
		if err != nil {
			s.Fail(err.Error())
		}
		return data
	case kind != jsonscan.Object && kind != jsonscan.Array:
		s.Fail(fmt.Sprintf("%q needs an object or an array", form))
	}
	return jsonscan.AppendCompact(nil, s.Raw())
}
