package otel

import (
	"errors"
	"fmt"
	"strconv"
	"time"

	"github.com/agenttrace/agenttrace/internal/jsonscan"
	"github.com/agenttrace/agenttrace/internal/tracefile"
)

// version is that of the agenttrace.* attributes, which say what the conventions cannot.
const version = 1

// The attributes of the instrumentation scope, which describe the whole trace.
const (
	attrVersion  = "agenttrace.format"
	attrServers  = "agenttrace.mcp_servers"
	attrDropped  = "agenttrace.dropped_runs"
	attrProblems = "agenttrace.problems"
)

// The attributes of a span.
const (
	attrKind     = "agenttrace.kind"
	attrName     = "agenttrace.name"
	attrID       = "agenttrace.id"
	attrParent   = "agenttrace.missing_parent"
	attrStartSeq = "agenttrace.start_order"
	attrEndSeq   = "agenttrace.end_order"
	attrStart    = "agenttrace.start_time" // only for a time that OTLP cannot hold
	attrEnd      = "agenttrace.end_time"
	attrOpen     = "agenttrace.open"
	attrInput    = "agenttrace.input"
	attrOutput   = "agenttrace.output"
	attrModel    = "agenttrace.model"
	attrCost     = "agenttrace.cost_usd"
	attrServer   = "agenttrace.mcp_server"
	attrTags     = "agenttrace.tags"
	attrMeta     = "agenttrace.meta." // and the key
	attrCaller   = "agenttrace.caller"
	attrGroup    = "agenttrace.parallel_group"
	attrAttempts = "agenttrace.attempts"
	attrChunks   = "agenttrace.chunks"
	attrInvalid  = "agenttrace.invalid"
	attrFlags    = "agenttrace.flags"
	ownUsage     = "agenttrace.usage." // usage that other systems must not add up

	autoKind = "auto"
)

// own reads a span that Write wrote.
func (m *Mapper) own(sp *Span, kind string, r *tracefile.Run) {
	as := sp.Attrs
	if kind != autoKind {
		r.Kind = kind
	}
	name, ok := as.lookup(attrName)
	if !ok {
		name = sp.Name
	}
	r.Name, r.ID, r.ParentID = m.str(name), m.str(as.get(attrID)), m.str(as.get(attrParent))
	r.StartSeq, r.EndSeq = uint64(m.integer(as, attrStartSeq)), uint64(m.integer(as, attrEndSeq))
	r.Start, r.End = m.ownTime(as, attrStart, r.Start), m.ownTime(as, attrEnd, r.End)
	if r.Open = string(as.get(attrOpen)) == "true"; r.Open {
		r.End = time.Time{}
	}
	r.Err = m.str(sp.Status)

	r.Input = m.payload(as.get(attrInput, attrToolArguments))
	r.Output = m.payload(as.get(attrOutput, attrToolResult))
	m.messageList(as.get(attrInputMessages), "")
	r.Prompt = m.conversation()
	m.messageList(as.get(attrOutputMessages), "")
	r.Reply = m.conversation()
	if docs := as.get(attrDocuments); docs != nil {
		r.Documents = m.documents(m.scan(docs))
	}

	r.Usage = m.exactUsage(as)
	r.Model = m.str(as.get(attrModel, attrResponseModel))
	r.Cost, r.HasCost = m.number(as, attrCost)
	r.Server, r.Caller = m.str(as.get(attrServer)), m.str(as.get(attrCaller))
	r.Invalid = m.str(as.get(attrInvalid))
	r.Group, r.Flags = uint64(m.integer(as, attrGroup)), tracefile.Flags(m.integer(as, attrFlags))
	r.Attempts, r.Chunks = int(m.integer(as, attrAttempts)), int(m.integer(as, attrChunks))
	if seconds, ok := m.number(as, attrFirstChunk); ok {
		r.FirstChunk = time.Duration(seconds*float64(time.Second) + 0.5)
	}
}

func (m *Mapper) ownTime(as Attrs, key string, t time.Time) time.Time {
	if text := as.get(key); text != nil && t.UnmarshalText(text) != nil {
		m.refuse(key, text, "a time such as 2026-01-31T09:30:00Z")
	}
	return t
}

// exactUsage reads usage as it was recorded, with none of the repairs that other writers' needs.
func (m *Mapper) exactUsage(as Attrs) (u *tracefile.Usage) {
	for _, a := range as {
		class, ok := cutPrefix(a.Key, genAIUsage)
		if !ok {
			if class, ok = cutPrefix(a.Key, ownUsage); !ok {
				continue
			}
		}
		if u == nil {
			u = new(tracefile.Usage)
		}
		n, err := strconv.Atoi(string(a.Value))
		switch string(class) {
		case usageInput:
			u.Input = n
		case usageOutput:
			u.Output = n
		case usageCacheRead:
			u.CacheRead = n
		case usageCacheWrite:
			u.CacheWrite = n
		case usageReasoning:
			u.Reasoning = n
		default:
			continue
		}
		if err != nil {
			m.refuse(string(a.Key), a.Value, "a whole number")
		}
	}
	return u
}

// ownScope adds to t what Write put in the attributes of the instrumentation scope.
func (m *Mapper) ownScope(as Attrs, t *tracefile.Trace) error {
	if v := m.integer(as, attrVersion); v > version {
		return fmt.Errorf("%s is %d, but this release reads up to %d: upgrade agenttrace", attrVersion, v, version)
	}
	t.Dropped = max(t.Dropped, int(m.integer(as, attrDropped)))
	if m.fault != "" {
		return errors.New(m.fault)
	}
	if servers := as.get(attrServers); servers != nil {
		if t.Servers == nil {
			t.Servers = make(map[string][]string)
		}
		s := jsonscan.New(servers)
		for name := range s.Object() {
			t.Servers[string(name)] = append(t.Servers[string(name)], m.strings(s.Raw())...)
		}
		if err := s.End(); err != nil {
			return fmt.Errorf("%s: %w", attrServers, err)
		}
	}
	if problems := as.get(attrProblems); problems != nil {
		s := jsonscan.New(problems)
		for range s.Array() {
			t.Problems = append(t.Problems, readProblem(s))
		}
		if err := s.End(); err != nil {
			return fmt.Errorf("%s: %w", attrProblems, err)
		}
	}
	return nil
}

func readProblem(s *jsonscan.Scanner) (p tracefile.Problem) {
	for key := range s.Object() {
		switch string(key) {
		case "kind":
			p.Kind = s.Str()
		case "run":
			p.RunID = s.Str()
		case "text":
			p.Text = s.Str()
		}
	}
	return p
}
