// Package page writes a trace as one self-contained HTML page.
//
// The caller works out kinds, costs and topologies and describes them as a [Trace]; the scripts
// in assets only draw, filter and add up. No type that reaches the browser has a field for a
// user's text: all of it goes through the store, which redacts it.
package page

import (
	"encoding/json"
	"io"
	"time"

	"github.com/agenttrace/agenttrace/internal/diagram"
	"github.com/agenttrace/agenttrace/internal/wire"
)

// MaxRuns is the most runs that a page holds. With their payloads, more would not fit in a browser's longest string.
const MaxRuns = 1_000_000

// A Trace is what a page shows. Its functions are not called if it is too large.
type Trace struct {
	Len        int
	Redact     func(string) string
	RedactName func(string) string   // masks a name as Topology does
	Walk       func(visit func(Run)) // each run is followed by all that ran under it
	Topology   func() Topology
	Problems   func() []Problem
}

// A Topology is a graph, with the kind that each run has in it.
type Topology struct {
	diagram.Graph
	Kinds []string // in the order of Trace.Walk
}

// A Problem is a sign that the trace cannot be trusted.
type Problem struct {
	Text, RunID string
	Unfinished  bool // which is no problem in a running program
}

// A Run is one run, unredacted.
type Run struct {
	ID, Kind, Name        string
	Model, Server, Caller string
	Tags                  []string
	Meta                  map[string]string

	Depth  int
	Orphan bool
	Alone  func() Topology // at depth 0: the topology of this tree alone, where kinds may differ

	Start        time.Time
	Duration     time.Duration
	Began, Ended int64 // logical times, which order the replay
	Parallel     bool
	Done         bool
	Err          error
	Attempts     int

	Input, Output  json.RawMessage
	Sent           json.RawMessage // the body of a model call, if it was seen on its way
	Asked, Replies []wire.Message
	Documents      []Document // empty, but not nil, if a retriever found nothing

	Usage  *Usage
	Cost   *float64
	Stream *Stream
	Share  Share
}

// A Document is a retriever's find.
type Document struct {
	ID, Content string
	Score       float64
	Meta        map[string]string
}

// Usage counts a run's tokens.
type Usage struct {
	Input      int `json:"input"`
	Output     int `json:"output"`
	CacheRead  int `json:"cacheRead,omitempty"`
	CacheWrite int `json:"cacheWrite,omitempty"`
	Reasoning  int `json:"reasoning,omitempty"`
}

// Stream describes a streamed reply.
type Stream struct {
	FirstChunk      time.Duration `json:"firstChunk"`
	Chunks          int           `json:"chunks"`
	TokensPerSecond float64       `json:"tokensPerSecond,omitempty"`
}

// A Share is what a run adds to the totals.
type Share struct {
	TokensIn  int     `json:"tokensIn,omitempty"`
	TokensOut int     `json:"tokensOut,omitempty"`
	Cost      float64 `json:"cost,omitempty"`
	OtherCost float64 `json:"otherCost,omitempty"`
	Uncosted  bool    `json:"uncosted,omitempty"`
}

// A TestWriter is a destination for a page that also says which test the trace is from.
// It lets package assert reach the page through Trace.WriteHTML.
type TestWriter struct {
	io.Writer
	Test     string
	Failures []Failure
}

// A Failure is a check that did not hold.
type Failure struct {
	Message string
	RunIDs  []string // the offending runs
}
