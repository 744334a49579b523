package otel

import (
	"cmp"
	"encoding/base64"
	"encoding/hex"
	"fmt"
	"slices"
	"strconv"
	"sync"
	"time"

	"github.com/agenttrace/agenttrace/internal/jsonscan"
	"github.com/agenttrace/agenttrace/internal/tracefile"
)

// Format is OTLP/JSON: export requests, as OTLP/HTTP carries them and the collector's file exporter
// writes them. What the APIs of Jaeger and Tempo return, and protobuf's own JSON spellings, are read too.
var Format = tracefile.Format{
	Name: "OTLP/JSON",
	Match: func(record []byte) bool {
		return tracefile.HasKey(record, spanLists...) || tracefile.HasKey(record, otherSignals...) ||
			slices.ContainsFunc(envelopes, func(key string) bool {
				s := jsonscan.NewLenient(record)
				return s.Find(key) && tracefile.HasKey(record[s.Offset():], spanLists...)
			})
	},
	NewDecoder: newDecoder,
}

// The keys that a record of OTLP may have.
var (
	spanLists    = []string{"resourceSpans", "resource_spans", "batches"}
	otherSignals = []string{"resourceLogs", "resourceMetrics"} // a file exporter may share one file among signals
	envelopes    = []string{"result", "trace"}                 // Jaeger's and Tempo's
)

// A workspace is all the memory that decoding a small file needs besides its result.
type workspace struct {
	entries [32]entry
	runs    [32]tracefile.Run
	attrs   [64]Attr
	buf     [8 << 10]byte
}

var workspaces = sync.Pool{New: func() any { return new(workspace) }}

func newDecoder() tracefile.Decoder {
	w := workspaces.Get().(*workspace)
	return &decoder{
		mapper: Mapper{arena: arena{block: 512}},
		first:  w, spare: w.entries[:], runs: w.runs[:], attrs: w.attrs[:0], buf: w.buf[:0],
	}
}

// release ends the use of the decoder's entries.
func (d *decoder) release() {
	w := d.first
	clear(w.entries[:min(len(d.entries), len(w.entries))])
	clear(w.runs[:min(len(d.entries), len(w.runs))])
	clear(w.attrs[:])
	workspaces.Put(w)
}

// epoch is the start of a span that gives none, as in protobuf.
var epoch = time.Unix(0, 0).UTC()

// remoteParent is the bit of a span's flags that says its parent is in another process.
const remoteParent = 0x200

type (
	traceID [16]byte
	spanID  [8]byte
)

// A decoder maps each span as it reads it, and keeps no more of the file than the runs.
type decoder struct {
	mapper  Mapper
	trace   tracefile.Trace
	first   *workspace
	entries []*entry
	spare   []entry         // the rest of a block, so that growing copies no run
	runs    []tracefile.Run // likewise

	hasTraces bool // and not only other signals

	// The span being read. Its slices point into buf and attrs.
	span  Span
	buf   []byte
	attrs Attrs
}

// An entry is a span that has been read and mapped.
type entry struct {
	trace      traceID
	id, parent spanID
	remote     bool
	role       Role
	run        *tracefile.Run // nil if it cannot be one
}

// refill returns a block with room in it, larger as the file proves to be.
func refill[T any](block []T, spans int) []T {
	if len(block) > 0 {
		return block
	}
	return make([]T, min(spans/2, 256))
}

func (d *decoder) Record(in *tracefile.Stream) {
	known, foreign, partial := false, false, false
	request := func(key []byte) {
		switch name := string(key); {
		case slices.Contains(spanLists, name):
			known, d.hasTraces = true, true
			in.Array(func() { d.resourceSpans(in) })
		case slices.Contains(otherSignals, name):
			known = true
		default:
			foreign = true
		}
	}
	in.Object(func(key []byte) {
		switch {
		case slices.Contains(envelopes, string(key)) && in.AtObject():
			in.Object(request)
		case string(key) == "status":
			in.Value(func(s *jsonscan.Scanner) { partial = string(s.Raw()) == `"PARTIAL"` })
		default:
			request(key)
		}
	})
	if foreign && !known {
		in.Fail("the record has no resourceSpans, so it is not OTLP as the first was")
	}
	if partial {
		d.trace.Problems = append(d.trace.Problems, tracefile.Problem{Kind: tracefile.Dropped, Text: "the backend says that it returned only a part of the trace"})
	}
}

func (d *decoder) resourceSpans(in *tracefile.Stream) {
	in.Object(func(key []byte) {
		switch string(key) {
		case "scopeSpans", "scope_spans", "instrumentationLibrarySpans", "instrumentation_library_spans":
			in.Array(func() { d.scopeSpans(in) })
		}
	})
}

func (d *decoder) scopeSpans(in *tracefile.Stream) {
	in.Object(func(key []byte) {
		switch string(key) {
		case "scope":
			in.Value(d.readScope)
		case "spans":
			in.Array(func() { in.Value(d.readSpan) })
		}
	})
}

func (d *decoder) readScope(s *jsonscan.Scanner) {
	var attrs Attrs
	for key := range s.Object() {
		if string(key) == "attributes" {
			d.buf, d.attrs = d.buf[:0], d.attrs[:0]
			attrs = d.attributes(s)
		}
	}
	if s.Err() != nil {
		return
	}
	if err := d.mapper.ownScope(attrs, &d.trace); err != nil {
		s.Fail(err.Error())
	}
}

func (d *decoder) readSpan(s *jsonscan.Scanner) {
	d.spare, d.runs = refill(d.spare, len(d.entries)), refill(d.runs, len(d.entries))
	e, sp := &d.spare[0], &d.span
	d.buf, d.attrs, *sp = d.buf[:0], d.attrs[:0], Span{Start: epoch, Events: sp.Events[:0]}
	for key := range s.Object() {
		switch string(key) {
		case "traceId", "trace_id":
			readID(s, e.trace[:], "traceId")
		case "spanId", "span_id":
			readID(s, e.id[:], "spanId")
		case "parentSpanId", "parent_span_id":
			readID(s, e.parent[:], "parentSpanId")
		case "name":
			sp.Name = d.keep(s.Bytes())
		case "kind":
			sp.Kind = readEnum(s, "SPAN_KIND_", "UNSPECIFIED", "INTERNAL", "SERVER", "CLIENT", "PRODUCER", "CONSUMER")
		case "flags":
			e.remote = s.Int64()&remoteParent != 0
		case "startTimeUnixNano", "start_time_unix_nano":
			sp.Start = cmp.Or(readTime(s), epoch)
		case "endTimeUnixNano", "end_time_unix_nano":
			sp.End = readTime(s)
		case "attributes":
			sp.Attrs = d.attributes(s)
		case "events":
			for range s.Array() {
				d.readEvent(s)
			}
		case "status":
			d.readStatus(s)
		}
	}
	if e.id == (spanID{}) {
		s.Fail(fmt.Sprintf("span %d (%.60q) has no spanId", len(d.entries)+1, sp.Name))
	}
	if s.Err() != nil {
		*e = entry{}
		return
	}
	d.spare, d.entries = d.spare[1:], append(d.entries, e)
	// Most spans of a service are no runs, and only their place in the tree is kept.
	r := &d.runs[0]
	if e.role = d.mapper.identify(sp, r); e.role == Plain && r.Usage == nil && e.parent != (spanID{}) && !e.remote {
		*r = tracefile.Run{}
	} else {
		d.mapper.describe(sp, e.role, r)
		e.run, d.runs = r, d.runs[1:]
	}
	if d.mapper.fault != "" {
		s.Fail(fmt.Sprintf("in span %x (%.60q), %s", e.id, sp.Name, d.mapper.fault))
	}
}

func (d *decoder) readEvent(s *jsonscan.Scanner) {
	var e Event
	for key := range s.Object() {
		switch string(key) {
		case "name":
			e.Name = d.keep(s.Bytes())
		case "attributes":
			e.Attrs = d.attributes(s)
		}
	}
	d.span.Events = append(d.span.Events, e)
}

func (d *decoder) readStatus(s *jsonscan.Scanner) {
	for key := range s.Object() {
		switch string(key) {
		case "code":
			d.span.Failed = readEnum(s, "STATUS_CODE_", "UNSET", "OK", "ERROR") == statusError
		case "message":
			d.span.Status = d.keep(s.Bytes())
		}
	}
}

// keep copies text out of the scanner's buffer, to last until the next span.
func (d *decoder) keep(text []byte) []byte {
	start := len(d.buf)
	d.buf = append(d.buf, text...)
	return d.buf[start:]
}

// readID reads an id in hex, as OTLP has it, or in base64, as protobuf's JSON does. It may be empty.
func readID(s *jsonscan.Scanner, id []byte, field string) {
	text := s.Bytes()
	if len(text) == 0 {
		return
	}
	if len(text) == hex.EncodedLen(len(id)) {
		if _, err := hex.Decode(id, text); err == nil {
			return
		}
	} else if len(text) == base64.StdEncoding.EncodedLen(len(id)) {
		if b, err := base64.StdEncoding.AppendDecode(nil, text); err == nil && len(b) == len(id) {
			copy(id, b)
			return
		}
	}
	s.Fail(fmt.Sprintf("%s is %.40q, want %d hex digits", field, text, hex.EncodedLen(len(id))))
}

// readEnum reads a value by its number or its name.
func readEnum(s *jsonscan.Scanner, prefix string, names ...string) int {
	if s.Peek() != jsonscan.String {
		return s.Int()
	}
	text := s.Bytes()
	name, _ := cutPrefix(text, prefix)
	if i := slices.Index(names, string(name)); i >= 0 {
		return i
	}
	n, err := strconv.Atoi(string(text))
	if err != nil {
		s.Fail(fmt.Sprintf("found %.40q, want a number or a %s name", text, prefix))
	}
	return n
}

// readTime reads nanoseconds since 1970, where 0 means not set.
func readTime(s *jsonscan.Scanner) time.Time {
	ns := s.Int64()
	if ns < 0 {
		s.Fail(fmt.Sprintf("the time %d is negative", ns))
	}
	if ns <= 0 {
		return time.Time{}
	}
	return time.Unix(0, ns).UTC()
}
