// Package tracefile reads and writes trace files as plain records.
//
// A [Trace] is what a file holds. A [Format] recognises one kind of file by its content and supplies
// the [Decoder] that turns the file's records into a Trace.
package tracefile

import (
	"iter"
	"slices"
	"time"

	"github.com/agenttrace/agenttrace/internal/price"
	"github.com/agenttrace/agenttrace/internal/wire"
)

// A Trace is the content of one file.
type Trace struct {
	Runs     []*Run
	Events   []*Event            // in time order, from a format that stores events instead of runs
	Servers  map[string][]string // the MCP registry: each server's tools
	Dropped  int                 // runs that the tracer discarded
	Problems []Problem           // those that cannot be worked out from the runs

	// Release, unless it is nil, lets the next file reuse the memory of Runs, but not what their fields point to.
	Release func()
}

// A Source yields the runs to write, in start order, as often as it is asked.
// Each is valid until the next, and must not be changed.
type Source func(Level) iter.Seq[*Run]

// A Level is how much a [Source] says of each run.
type Level uint8

// The levels of detail.
const (
	Outline Level = iota // ids, kind, name, times and usage
	Stored               // everything, but no messages or documents that can be read off the payloads
	Spelt                // those too
)

// A Problem is a recorded sign that the trace cannot be trusted.
type Problem struct{ Kind, RunID, Text string }

// The kinds of problem that a decoder finds, spelt as in the root package.
const (
	Dropped = "dropped"
	Orphan  = "orphan"
)

// The kinds of run, spelt as in the root package. An Auto run is classified by its name and children.
const (
	Auto      = ""
	Chain     = "chain"
	Agent     = "agent"
	Tool      = "tool"
	LLM       = "llm"
	Retriever = "retriever"
	Prompt    = "prompt"
	Parser    = "parser"
	Embedding = "embedding"
)

// A Run is one unit of work. A field that a format lacks is left zero.
type Run struct {
	ID       string // unique in the file
	ParentID string // empty for a root; an id that is not in the file makes an orphan
	Kind     string // as declared
	Name     string

	Start, End time.Time
	// StartSeq and EndSeq place the run's start and end in one order of events, counted from 1,
	// which holds when clocks tie. A decoder that leaves them zero gets them from the times.
	StartSeq, EndSeq uint64

	Open   bool // it never ended
	Failed bool
	Err    string // may be empty although the run failed

	Input, Output []byte     // valid JSON, or nil
	Prompt, Reply []Message  // what a model was sent, and what it answered
	Documents     []Document // what a retriever found

	Usage   *Usage // nil when unknown
	Model   string
	Cost    float64 // in USD, if HasCost
	HasCost bool
	Extras  *price.Extras // what else a price table needs; a Priced run has none

	Server   string // the MCP server behind a tool call
	Tags     []string
	Meta     map[string]string
	Caller   string // file:line
	Group    uint64 // siblings that share a group other than 0 have no order among themselves
	Attempts int    // 0 when not counted

	FirstChunk time.Duration // from Start
	Chunks     int

	Notes   []Event // its agent_action and agent_finish events
	Invalid string  // what was wrong with a value given for the run
	Flags   Flags
}

// Flags are facts about a run that no other format has a field for. Their values are stored, so new ones go last.
type Flags uint16

// The flags of a run.
const (
	// Priced says that a price table has had its say: the cost came from one, or stays unknown.
	Priced      Flags = 1 << iota
	LostContext       // a call that was made without its caller's context
	ChatModel         // it began with chat_model_start
	Answered          // a good response began, so it owes a cost even if it failed
	Conflicted        // it started or ended in two different ways
	ChangedLate       // something was set after its end
	NoStart           // only its end was seen
	BadInput          // Input is the marker of a value that could not be encoded
	BadOutput         // and likewise Output
)

// An Event is one step of a run.
type Event struct {
	Type, RunID, ParentID string
	Time                  time.Time
	Seq                   uint64 // of a note: its place among the runs' starts and ends
	Name, Server, Err     string
	Input, Output         []byte // valid JSON, or nil
	Usage                 *Usage
	Tags                  []string
}

// Usage counts tokens. Input includes the cached tokens, and Output the reasoning tokens.
type Usage struct{ Input, Output, CacheRead, CacheWrite, Reasoning int }

// A Message is one turn of a conversation.
type Message = wire.Message

// A ToolCall is a call that a model asked for. Its arguments are valid JSON, or nil.
type ToolCall = wire.ToolCall

// A Document is one result of a retriever.
type Document struct {
	ID, Content string
	Score       float64
	Meta        map[string]string
}

// Distinct removes the repeats from a list, in place and keeping its order.
func Distinct[T comparable](list []T) []T {
	if len(list) < 2 {
		return list
	}
	seen := make(map[T]bool, len(list))
	return slices.DeleteFunc(list, func(item T) bool {
		repeated := seen[item]
		seen[item] = true
		return repeated
	})
}

// IsModel reports whether a run of this kind is a model call.
func IsModel(kind string) bool { return kind == LLM || kind == Embedding }
