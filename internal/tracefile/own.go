package tracefile

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/agenttrace/agenttrace/internal/jsonscan"
)

// version is the newest version of our own format. Every earlier one must stay readable.
const version = 1

const formatName = "agenttrace"

// flagNames spells each of the Flags, by its bit.
var flagNames = [...]string{
	"priced", "lost_context", "chat_model", "answered", "conflicted", "changed_late", "no_start", "bad_input", "bad_output",
}

// Own is the format that [Write] writes. Its decoder keeps no runs: it gives each to add as it is read.
// The Run is then reused, but what its fields point to is add's to keep.
func Own(add func(*Run) error) Format {
	return Format{
		Name: formatName,
		Match: func(record []byte) bool {
			return textAt(record, "format") == formatName || textAt(record, "type") == "run" && HasKey(record, "start_seq")
		},
		NewDecoder: func() Decoder { return &ownDecoder{add: add, words: words{}} },
	}
}

type ownDecoder struct {
	add          func(*Run) error
	trace        Trace
	run          Run
	words        words
	records      int // between the first line and the last
	begun, ended bool
}

func (d *ownDecoder) Record(in *Stream) {
	switch {
	case !d.begun:
		d.begun = true
		in.Value(readHeader)
	case d.ended:
		in.Fail("more follows the end of the trace; a file holds one trace")
	default:
		in.Value(d.record)
		d.records++
	}
}

func (d *ownDecoder) record(s *jsonscan.Scanner) {
	ahead, typ := *s, ""
	if ahead.Lenient = true; ahead.Find("type") {
		typ = d.words.read(&ahead)
	}
	switch typ {
	case "run":
		d.readRun(s)
	case "server":
		d.readServer(s)
	case "problem":
		d.readProblem(s)
	case "end":
		d.readEnd(s)
	default:
		s.Skip() // a fault in the JSON is the better explanation
		s.Fail(fmt.Sprintf("unknown record type %.40q", typ))
	}
}

func readHeader(s *jsonscan.Scanner) {
	found := 0
	for key := range s.Object() {
		if string(key) == "version" {
			found = s.Int()
		}
	}
	switch {
	case found > version:
		s.Fail(fmt.Sprintf("the file is in version %d of the format, newer than version %d, which this release reads; upgrade agenttrace", found, version))
	case found < 1:
		s.Fail(fmt.Sprintf(`the file must begin with its version, as in {"format":%q,"version":%d}`, formatName, version))
	}
}

func (d *ownDecoder) readEnd(s *jsonscan.Scanner) {
	written := 0
	for key := range s.Object() {
		switch string(key) {
		case "records":
			written = s.Int()
		case "dropped":
			d.trace.Dropped = int(readNatural(s))
		}
	}
	if d.ended = true; written != d.records {
		s.Fail(fmt.Sprintf("lines were lost or added: the end counts %d records, but the file holds %d", written, d.records))
	}
}

func (d *ownDecoder) Finish() (*Trace, error) {
	if !d.ended {
		return nil, errors.New(`the file is cut off: it lacks the last line, of type "end"`)
	}
	return &d.trace, nil
}

func (d *ownDecoder) readServer(s *jsonscan.Scanner) {
	var name string
	var tools []string
	for key := range s.Object() {
		switch string(key) {
		case "name":
			name = s.Str()
		case "tools":
			tools = readStrings(s)
		}
	}
	if s.Err() != nil {
		return
	}
	if d.trace.Servers == nil {
		d.trace.Servers = map[string][]string{}
	}
	d.trace.Servers[name] = append(d.trace.Servers[name], tools...)
}

func (d *ownDecoder) readProblem(s *jsonscan.Scanner) {
	var p Problem
	for key := range s.Object() {
		switch string(key) {
		case "kind":
			p.Kind = s.Str()
		case "id":
			p.RunID = s.Str()
		case "text":
			p.Text = s.Str()
		}
	}
	if s.Err() == nil {
		d.trace.Problems = append(d.trace.Problems, p)
	}
}

func (d *ownDecoder) readRun(s *jsonscan.Scanner) {
	r := &d.run
	*r = Run{}
	for key := range s.Object() {
		switch string(key) {
		case "input":
			r.Input = compact(s.Raw())
		case "output":
			r.Output = compact(s.Raw())
		default:
			if !s.Null() {
				d.readRunMember(key, s)
			}
		}
	}
	r.Open = r.End.IsZero()
	switch {
	case s.Err() != nil:
	case r.ID == "" || r.Start.IsZero() || r.StartSeq == 0:
		s.Fail(`a run needs an "id", a "start" and a "start_seq"`)
	case !r.Open && r.EndSeq == 0:
		s.Fail(`a run with an "end" needs an "end_seq"`)
	default:
		if err := d.add(r); err != nil {
			s.Fail(err.Error())
		}
	}
}

func (d *ownDecoder) readRunMember(key []byte, s *jsonscan.Scanner) {
	switch r := &d.run; string(key) {
	case "id":
		r.ID = s.Str()
	case "parent":
		r.ParentID = s.Str()
	case "kind":
		r.Kind = d.words.read(s)
	case "name":
		r.Name = d.words.read(s)
	case "start":
		r.Start = readTime(s)
	case "end":
		r.End = readTime(s)
	case "start_seq":
		r.StartSeq = readNatural(s)
	case "end_seq":
		r.EndSeq = readNatural(s)
	case "error":
		r.Failed, r.Err = true, s.Str()
	case "prompt":
		r.Prompt = readObjects(s, readMessage)
	case "reply":
		r.Reply = readObjects(s, readMessage)
	case "model":
		r.Model = d.words.read(s)
	case "usage":
		r.Usage = readUsage(s)
	case "cost":
		r.Cost, r.HasCost = s.Float(), true
	case "server":
		r.Server = d.words.read(s)
	case "tags":
		r.Tags = readStrings(s)
	case "meta":
		r.Meta = readMeta(s)
	case "caller":
		r.Caller = d.words.read(s)
	case "group":
		r.Group = readNatural(s)
	case "attempts":
		r.Attempts = int(readNatural(s))
	case "chunks":
		r.Chunks = int(readNatural(s))
	case "first_chunk_ns":
		r.FirstChunk = time.Duration(s.Int64())
	case "notes":
		r.Notes = readObjects(s, readNote)
	case "invalid":
		r.Invalid = s.Str()
	case "flags":
		for range s.Array() {
			if bit := slices.Index(flagNames[:], d.words.read(s)); bit >= 0 {
				r.Flags |= 1 << bit
			}
		}
	}
}

func readNatural(s *jsonscan.Scanner) uint64 {
	n := s.Int64()
	if n < 0 {
		s.Fail(fmt.Sprintf("found %d, want a number that is not negative", n))
		return 0
	}
	return uint64(n)
}

func readUsage(s *jsonscan.Scanner) *Usage {
	var u Usage
	for key := range s.Object() {
		switch string(key) {
		case "input":
			u.Input = s.Int()
		case "output":
			u.Output = s.Int()
		case "cache_read":
			u.CacheRead = s.Int()
		case "cache_write":
			u.CacheWrite = s.Int()
		case "reasoning":
			u.Reasoning = s.Int()
		}
	}
	return &u
}

// readObjects reads a list of objects, calling member for each of their keys. The result is never nil.
func readObjects[T any](s *jsonscan.Scanner, member func(*T, []byte, *jsonscan.Scanner)) []T {
	list := []T{}
	for i := range s.Array() {
		var item T
		list = append(list, item)
		for key := range s.Object() {
			member(&list[i], key, s)
		}
	}
	return list
}

func readMessage(m *Message, key []byte, s *jsonscan.Scanner) {
	switch string(key) {
	case "role":
		m.Role = s.Str()
	case "content":
		m.Content = s.Str()
	case "tool_calls":
		m.ToolCalls = readObjects(s, readToolCall)
	case "tool_call_id":
		m.ToolCallID = s.Str()
	case "finish_reason":
		m.FinishReason = s.Str()
	}
}

func readToolCall(c *ToolCall, key []byte, s *jsonscan.Scanner) {
	switch string(key) {
	case "id":
		c.ID = s.Str()
	case "name":
		c.Name = s.Str()
	case "args":
		c.Args = compact(s.Raw())
	}
}

func readNote(n *Event, key []byte, s *jsonscan.Scanner) {
	switch string(key) {
	case "type":
		n.Type = s.Str()
	case "name":
		n.Name = s.Str()
	case "time":
		n.Time = readTime(s)
	case "seq":
		n.Seq = readNatural(s)
	case "input":
		n.Input = compact(s.Raw())
	case "output":
		n.Output = compact(s.Raw())
	}
}
