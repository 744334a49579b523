package tracefile

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/agenttrace/agenttrace/internal/jsonscan"
)

// Tracesage is the format of tracesage's stored events, and of its exports, which put a line about
// each root before its events.
func Tracesage() Format {
	return Format{
		Name: "tracesage",
		Match: func(record []byte) bool {
			return HasKey(record, "run_id") && HasKey(record, "event_type", "_kind")
		},
		NewDecoder: func() Decoder { return &tracesageDecoder{eventsUnder: map[string]int{}, words: words{}} },
	}
}

type tracesageDecoder struct {
	events      []*Event
	roots       []exportedRoot
	eventsUnder map[string]int // by root id
	words       words
}

type exportedRoot struct {
	id     string
	tags   []string
	events int
}

func (d *tracesageDecoder) Record(in *Stream) { in.Value(d.record) }

func (d *tracesageDecoder) record(s *jsonscan.Scanner) {
	var (
		e                               Event
		kind, root, agent, tool, digest string
		usage                           Usage
		counts, total                   int
	)
	for key := range s.Object() {
		if s.Null() {
			continue
		}
		switch string(key) {
		case "_kind":
			kind = d.words.read(s)
		case "event_type":
			e.Type = d.words.read(s)
		case "run_id":
			e.RunID = s.Str()
		case "parent_run_id":
			e.ParentID = s.Str()
		case "root_run_id":
			root = s.Str()
		case "timestamp":
			e.Time = readTime(s)
		case "agent_name":
			agent = d.words.read(s)
		case "tool_name":
			tool = d.words.read(s)
		case "mcp_server":
			e.Server = d.words.read(s)
		case "summary":
			digest = s.Str()
		case "error_message":
			e.Err = s.Str()
		case "tags":
			e.Tags = readStrings(s)
		case "token_input":
			usage.Input, counts = s.Int(), counts+1
		case "token_output":
			usage.Output, counts = s.Int(), counts+1
		case "total_steps":
			total = s.Int()
		}
	}
	switch {
	case s.Err() != nil:
	case e.RunID == "":
		s.Fail(`the file holds tracesage events, but this record has no "run_id"`)
	case kind == "run":
		d.roots = append(d.roots, exportedRoot{e.RunID, e.Tags, total})
	case !isEventType(e.Type):
		s.Fail(fmt.Sprintf("unknown tracesage event type %.40q", e.Type))
	case e.Time.IsZero():
		s.Fail(`the tracesage event has no "timestamp"`)
	default:
		d.eventsUnder[root]++
		if strings.HasPrefix(e.Type, "run_") || e.Type == "retry" {
			return // it opens and closes nothing
		}
		if e.Name = cmp.Or(agent, tool); strings.HasPrefix(e.Type, "tool_") {
			e.Name = cmp.Or(tool, agent)
		}
		// An output count alone is the number of chunks of a stream that reported no usage.
		if counts == 2 {
			e.Usage = new(usage)
		}
		e.readSummary(digest)
		d.events = append(d.events, new(e))
	}
}

func isEventType(t string) bool {
	switch subject, verb, _ := strings.Cut(t, "_"); subject {
	case Chain, Tool, LLM, Retriever:
		return verb == "start" || verb == "end" || verb == "error"
	}
	return slices.Contains([]string{"chat_model_start", "agent_action", "agent_finish", "run_start", "run_end", "retry"}, t)
}

// readSummary takes the input or output from an event's summary. It is clipped text: tracesage keeps
// whole payloads in files that an export leaves out.
func (e *Event) readSummary(summary string) {
	between := func(before, after string) []byte {
		_, text, ok := strings.Cut(summary, before)
		if !ok {
			return nil
		}
		text = strings.TrimSuffix(text, after)
		if object, ok := objectIn(text); ok {
			return object
		}
		return jsonscan.AppendString(nil, text)
	}
	switch e.Type {
	case "chain_start":
		e.Input = between(": input=", "")
	case "chain_end":
		e.Output = between(" end: output=", "")
	case "tool_start", "retriever_start":
		e.Input = between(e.Name+"(", ")")
	case "tool_end":
		e.Output = between(e.Name+" -> ", "")
	case "llm_start", "chat_model_start":
		e.Input = between(", last: ", ")")
	case "agent_action":
		e.Input = between("-> "+e.Name+": ", "")
	case "agent_finish":
		e.Output = between("done: ", "")
	case "llm_end":
		e.Output = between(" tokens): ", "")
	}
}

func (d *tracesageDecoder) Finish() (*Trace, error) {
	tags := map[string][]string{}
	for _, root := range d.roots {
		if found := d.eventsUnder[root.id]; found < root.events {
			return nil, fmt.Errorf("the export is cut off: it holds %d of the %d events of run %.80q", found, root.events, root.id)
		}
		if len(root.tags) > 0 {
			tags[root.id] = root.tags
		}
	}
	for _, e := range d.events {
		if e.Tags == nil && strings.HasSuffix(e.Type, "_start") {
			e.Tags = tags[e.RunID]
		}
	}
	return &Trace{Events: sorted(d.events, func(a, b *Event) int { return a.Time.Compare(b.Time) })}, nil
}
