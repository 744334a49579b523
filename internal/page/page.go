// Package page writes a trace as one self-contained HTML page.
//
// The caller works out kinds, costs and topologies and fills a [Page] with them; the scripts in
// assets only draw, filter and add up. No type that reaches the browser has a field for a user's
// text: all of it goes through [Page.Text] or [Page.JSON], which redact it.
package page

import "time"

// MaxRuns is the most runs that a page holds. With their payloads, more would not fit in a browser's longest string.
const MaxRuns = 1_000_000

// A Page is the content of one page. Make it with [New].
type Page struct {
	Title    Ref      `json:"title,omitempty"`
	Checks   []Notice `json:"checks,omitempty"`
	Problems []Notice `json:"problems,omitempty"`
	// Runs are in tree order: each is followed by all that ran under it.
	Runs []Run `json:"runs,omitempty"`
	View Ref   `json:"view"` // the topology of all runs, from [Page.AddView]

	store
	names   []name
	nameIDs map[[2]string]NodeID
	layouts map[string]Ref
}

// New returns an empty page whose text is masked by redact.
func New(redact func(string) string) *Page {
	return &Page{
		store:   store{redact: redact, budget: textBudget, texts: map[string]Ref{}, values: map[string]Ref{}},
		nameIDs: map[[2]string]NodeID{},
		layouts: map[string]Ref{},
	}
}

// A Notice is a failed check or a problem with the trace.
type Notice struct {
	Text Ref   `json:"text"`
	Runs []int `json:"runs,omitempty"` // indexes in Page.Runs
}

// A Run is what the timeline, the filters and the totals need to know of a run.
type Run struct {
	ID       Ref    `json:"id"`
	Depth    int    `json:"depth,omitempty"`
	Orphan   bool   `json:"orphan,omitempty"`
	Node     NodeID `json:"node"`
	RootNode NodeID `json:"rootNode"`       // in the topology of its root alone, where its kind may differ
	View     Ref    `json:"view,omitempty"` // that topology, on a root

	Start    time.Duration `json:"start,omitempty"` // since the start of the run at the top of its tree
	Duration time.Duration `json:"duration,omitempty"`
	Began    int64         `json:"began"` // logical times, which order the replay
	Ended    int64         `json:"ended,omitempty"`
	Open     bool          `json:"open,omitempty"`
	Failed   bool          `json:"failed,omitempty"`

	Model  Ref `json:"model,omitempty"`
	Server Ref `json:"server,omitempty"`
	Tags   Ref `json:"tags,omitempty"` // a JSON array
	Meta   Ref `json:"meta,omitempty"` // a JSON object
	Detail Ref `json:"detail,omitempty"`

	// What the run adds to the totals.
	TokensIn  int     `json:"tokensIn,omitempty"`
	TokensOut int     `json:"tokensOut,omitempty"`
	Cost      float64 `json:"cost,omitempty"`
	OtherCost float64 `json:"otherCost,omitempty"`
	Uncosted  bool    `json:"uncosted,omitempty"`
}

// A Detail is the rest of a run. The browser parses it only when it shows the run.
type Detail struct {
	Started   int64      `json:"started,omitempty"` // Unix milliseconds
	Error     Ref        `json:"error,omitempty"`
	Caller    Ref        `json:"caller,omitempty"`
	Input     Ref        `json:"input,omitempty"`
	Output    Ref        `json:"output,omitempty"`
	Request   Ref        `json:"request,omitempty"`
	Messages  []Message  `json:"messages,omitempty"`
	Documents []Document `json:"documents,omitzero"` // empty if a retriever found nothing
	Usage     *Usage     `json:"usage,omitempty"`
	Cost      *float64   `json:"cost,omitempty"`
	Stream    *Stream    `json:"stream,omitempty"`
	Attempts  int        `json:"attempts,omitempty"`
	Parallel  bool       `json:"parallel,omitempty"`
}

// A Message is one turn of a conversation.
type Message struct {
	Role      Ref        `json:"role,omitempty"`
	Content   Ref        `json:"content,omitempty"`
	ToolCalls []ToolCall `json:"toolCalls,omitempty"`
	Answers   Ref        `json:"answers,omitempty"` // the id of a tool call
	Finish    Ref        `json:"finish,omitempty"`
	Reply     bool       `json:"reply,omitempty"` // the model said it in this run
}

// A ToolCall is a model's request for a tool.
type ToolCall struct {
	ID   Ref `json:"id,omitempty"`
	Name Ref `json:"name,omitempty"`
	Args Ref `json:"args,omitempty"`
}

// A Document is a retriever's find.
type Document struct {
	ID      Ref      `json:"id,omitempty"`
	Content Ref      `json:"content,omitempty"`
	Score   *float64 `json:"score,omitempty"`
	Meta    Ref      `json:"meta,omitempty"`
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

// AddDetail stores d for [Run.Detail].
func (p *Page) AddDetail(d Detail) Ref { return p.value(d) }

// A NodeID stands for a kind and a name.
type NodeID int

type name struct {
	Kind string `json:"kind"` // one of the library's own words
	Name Ref    `json:"name"`

	width int // of its box
}

func (n name) isServer() bool { return n.Kind == "mcp" }

// Node returns the id of the node with that kind and name. Ids rise in the order of first use,
// which is the order in which the graph prefers to list nodes.
func (p *Page) Node(kind, label string) NodeID {
	key := [2]string{kind, label}
	id, ok := p.nameIDs[key]
	if !ok {
		id = NodeID(len(p.names))
		p.nameIDs[key] = id
		p.names = append(p.names, name{kind, p.Text(label), boxWidth(label)})
	}
	return id
}
