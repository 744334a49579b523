package tracefile

import (
	"bytes"
	"cmp"
	"fmt"
	"maps"
	"strings"
	"time"

	"github.com/agenttrace/agenttrace/internal/jsonscan"
)

// LangSmith is the format of LangSmith's runs: one after another or in an array, with nested child_runs,
// in the {post, patch} bodies that its SDKs send, in the {runs} pages that its API returns,
// or as its command line tool exports them.
func LangSmith() Format {
	return Format{
		Name: "LangSmith",
		Match: func(record []byte) bool {
			if HasKey(record, "run_type") {
				return true
			}
			s := jsonscan.NewLenient(record)
			for key := range s.Object() {
				if isRunList(key) && s.Peek() == jsonscan.Array {
					list := s.Raw()
					if string(key) != "runs" || len(list) > 0 && HasKey(list[1:], "run_type") {
						return true
					}
				}
			}
			return HasKey(record, "dotted_order")
		},
		NewDecoder: func() Decoder { return &langSmithDecoder{byID: map[string]*storedRun{}, words: words{}} },
	}
}

func isRunList(key []byte) bool {
	return string(key) == "post" || string(key) == "patch" || string(key) == "runs"
}

// A storedRun is what LangSmith's records say about one run.
type storedRun struct {
	id, parent, name, runType, err, status string
	start, end, firstToken                 time.Time
	tokens                                 int // new_token events
	inputs, outputs                        []byte
	tags                                   []string
	meta                                   map[string]string
	place                                  string // its start in dotted_order, whose last digits may count the runs of one millisecond
	invokedModel                           string
	record                                 int // the first that names it
	childIDs                               []string
	rolledUp                               *bill // the service's own figures, which include the run's children
}

// merge takes over what a later record of the same run says. An empty field erases nothing.
func (r *storedRun) merge(later *storedRun) {
	r.parent = cmp.Or(later.parent, r.parent)
	r.name = cmp.Or(later.name, r.name)
	r.runType = cmp.Or(later.runType, r.runType)
	r.err = cmp.Or(later.err, r.err)
	r.status = cmp.Or(later.status, r.status)
	r.start = cmp.Or(later.start, r.start)
	r.end = cmp.Or(later.end, r.end)
	r.place = cmp.Or(later.place, r.place)
	r.firstToken = cmp.Or(later.firstToken, r.firstToken)
	r.tokens = cmp.Or(later.tokens, r.tokens)
	r.invokedModel = cmp.Or(later.invokedModel, r.invokedModel)
	r.rolledUp = cmp.Or(later.rolledUp, r.rolledUp)
	r.childIDs = append(r.childIDs, later.childIDs...)
	if r.inputs == nil || len(later.inputs) > len("{}") {
		r.inputs = later.inputs
	}
	if r.outputs == nil || len(later.outputs) > len("{}") {
		r.outputs = later.outputs
	}
	if len(later.tags) > 0 {
		r.tags = later.tags
	}
	if r.meta == nil {
		r.meta = later.meta
	} else {
		maps.Copy(r.meta, later.meta)
	}
}

// A langSmithRecord is a run with those nested in it, or a batch of runs.
type langSmithRecord struct {
	run                      *storedRun // nil for a batch
	children, posts, patches []langSmithRecord
	morePages                bool // the API has a page after this one
}

type langSmithDecoder struct {
	runs      []*storedRun
	byID      map[string]*storedRun
	words     words
	records   int
	morePages bool // by the last record
}

func (d *langSmithDecoder) Record(in *Stream) {
	d.records++
	in.Value(func(s *jsonscan.Scanner) {
		if rec := d.read(s); s.Err() == nil {
			d.add(rec, "")
			d.morePages = rec.morePages
		}
	})
}

// add files a record's runs in an order that the order of its keys cannot change.
func (d *langSmithDecoder) add(rec langSmithRecord, parent string) {
	if r := rec.run; r != nil {
		r.parent = cmp.Or(r.parent, parent)
		if earlier := d.byID[r.id]; earlier != nil {
			earlier.merge(r)
		} else {
			d.byID[r.id], d.runs = r, append(d.runs, r)
		}
		parent = r.id
	}
	for _, list := range [][]langSmithRecord{rec.children, rec.posts, rec.patches} {
		for _, nested := range list {
			d.add(nested, parent)
		}
	}
}

func (d *langSmithDecoder) read(s *jsonscan.Scanner) (rec langSmithRecord) {
	r := &storedRun{record: d.records}
	var (
		batch                bool
		rolledUp             bill
		otherID, placeParent string
		firstEvent           time.Time
	)
	for key := range s.Object() {
		switch string(key) {
		case "id":
			r.id = s.Str()
		case "run_id": // as the command line tool calls it
			otherID = s.Str()
		case "parent_run_id":
			r.parent = s.Str()
		case "dotted_order":
			placeParent, r.place = placeIn(s.Bytes())
		case "name":
			r.name = d.words.read(s)
		case "run_type":
			r.runType = d.words.read(s)
		case "status":
			r.status = d.words.read(s)
		case "error":
			r.err = readText(s)
		case "start_time":
			r.start = readTime(s)
		case "end_time":
			r.end = readTime(s)
		case "first_token_time":
			r.firstToken = readTime(s)
		case "events":
			firstEvent, r.tokens = readTokenEvents(s)
		case "inputs":
			r.inputs = readPayload(s)
		case "outputs":
			r.outputs = readPayload(s)
		case "tags":
			r.tags = readStrings(s)
		case "extra":
			r.readExtra(s)
		case "custom_metadata":
			r.meta = readMeta(s)
		case "token_usage", "costs":
			for key := range s.Object() {
				rolledUp.readMember(key, s)
			}
		case "cursors":
			rec.morePages = textAt(s.Raw(), "next") != ""
		case "child_run_ids", "direct_child_run_ids":
			for range s.Array() {
				r.childIDs = append(r.childIDs, s.Str())
			}
		case "prompt_tokens", "completion_tokens", "total_tokens", "prompt_token_details", "completion_token_details",
			"prompt_cost", "completion_cost", "total_cost":
			rolledUp.readMember(key, s)
		case "child_runs":
			rec.children = d.readList(s)
		case "post", "runs":
			batch, rec.posts = true, append(rec.posts, d.readList(s)...)
		case "patch":
			batch, rec.patches = true, d.readList(s)
		}
		if rolledUp.fault != "" {
			s.Fail(rolledUp.fault)
		}
	}
	if r.runType != "" {
		r.id = cmp.Or(r.id, otherID)
	}
	r.parent = cmp.Or(r.parent, placeParent)
	r.firstToken = cmp.Or(r.firstToken, firstEvent)
	rolledUp.addUpCost(LangSmithKind(r.runType))
	// The service writes zeros for what it does not know.
	rolledUp.hasUsage = rolledUp.usage != Usage{}
	rolledUp.hasCost = rolledUp.cost != 0
	if rolledUp.hasUsage || rolledUp.hasCost {
		r.rolledUp = new(rolledUp)
	}
	if r.id != "" {
		rec.run = r
	} else if !batch {
		s.Fail(`the file holds LangSmith runs, but this record has no "id"`)
	}
	return rec
}

func (d *langSmithDecoder) readList(s *jsonscan.Scanner) []langSmithRecord {
	var list []langSmithRecord
	for range s.Array() {
		list = append(list, d.read(s))
	}
	return list
}

// placeIn returns the parent's id and the run's own start from a dotted_order, whose parts are a start time,
// a Z and an id for each run from the root down.
func placeIn(dottedOrder []byte) (parent, start string) {
	end := bytes.LastIndexByte(dottedOrder, '.')
	own, _, _ := bytes.Cut(dottedOrder[end+1:], []byte("Z"))
	if end < 0 {
		return "", string(own)
	}
	_, id, _ := bytes.Cut(dottedOrder[bytes.LastIndexByte(dottedOrder[:end], '.')+1:end], []byte("Z"))
	return string(id), string(own)
}

func (r *storedRun) readExtra(s *jsonscan.Scanner) {
	for key := range s.Object() {
		switch string(key) {
		case "metadata":
			r.meta = readMeta(s)
		case "invocation_params":
			r.invokedModel = modelIn(s.Raw())
		}
	}
}

// readTokenEvents returns when the first streamed token came, and how many were noted.
func readTokenEvents(s *jsonscan.Scanner) (first time.Time, count int) {
	for range s.Array() {
		if ahead := *s; textAt(ahead.Raw(), "name") != "new_token" {
			continue
		}
		count++
		for key := range s.Object() {
			if string(key) == "time" {
				first = cmp.Or(first, readTime(s))
			}
		}
	}
	return first, count
}

func (d *langSmithDecoder) Finish() (*Trace, error) {
	d.runs = sorted(d.runs, func(a, b *storedRun) int { return cmp.Or(a.start.Compare(b.start), strings.Compare(a.place, b.place)) })
	t := &Trace{Runs: make([]*Run, len(d.runs))}
	for i, r := range d.runs {
		switch {
		case r.runType == "":
			return nil, fmt.Errorf(`LangSmith run %.80q, of record %d, has no "run_type": is it a patch without its post?`, r.id, r.record)
		case r.start.IsZero():
			return nil, fmt.Errorf(`LangSmith run %.80q, of record %d, has no "start_time"`, r.id, r.record)
		}
		t.Runs[i] = r.toRun()
		if fault := r.charge(t.Runs[i]); fault != "" {
			return nil, fmt.Errorf("in the usage of LangSmith run %.80q, of record %d, %s", r.id, r.record, fault)
		}
	}
	if why := cmp.Or(d.missingChildren(), d.missingPages(), d.missingTokens(t.Runs)); why != "" {
		t.Problems = []Problem{{Kind: Dropped, Text: why}}
	}
	d.chargeLeaves(t.Runs)
	dropEchoedUsage(t.Runs)
	return t, nil
}

func (r *storedRun) toRun() *Run {
	run := &Run{
		ID: r.id, ParentID: r.parent, Kind: LangSmithKind(r.runType), Name: r.name,
		Start: r.start, End: r.end,
		Err: r.err, Failed: r.err != "" || strings.EqualFold(r.status, "error"),
		Input: r.inputs, Output: r.outputs, Tags: r.tags, Meta: r.meta,
	}
	// A failure is an end. The JavaScript SDK rounds ends down to the millisecond, but not starts.
	if run.Open = r.end.IsZero() && !run.Failed; !run.Open && r.end.Before(r.start) {
		run.End = r.start
	}
	if !r.firstToken.IsZero() {
		run.FirstChunk, run.Chunks = max(r.firstToken.Sub(r.start), 0), max(r.tokens, 1)
	}
	if run.Kind == Tool {
		run.Server = cmp.Or(r.meta["mcp_server_name"], r.meta["mcp_server"])
	}
	ReadLangSmithPayloads(run, r.meta["ls_method"])
	return run
}

// LangSmithKind returns the kind of a run type.
func LangSmithKind(runType string) string {
	switch kind := strings.ToLower(runType); kind {
	case LLM, Embedding, Tool, Retriever, Prompt, Parser:
		return kind
	}
	return Auto
}

// ReadLangSmithPayloads finds the messages, documents or arguments in a run's input and output,
// which are as LangSmith stores them. The method is the ls_method of its metadata.
func ReadLangSmithPayloads(run *Run, method string) {
	switch run.Kind {
	case LLM:
		run.Prompt, run.Reply = promptIn(run.Input), replyIn(run.Output)
	case Retriever:
		run.Output, run.Documents = documentsIn(run.Output)
	case Tool:
		if method != "traceable" {
			run.Input = toolArguments(run.Input)
		}
	}
}

// toolArguments undoes LangChain's way of storing a tool's arguments: as text, under the key "input".
func toolArguments(inputs []byte) []byte {
	s := jsonscan.NewLenient(inputs)
	text := ""
	for key := range s.Object() {
		if string(key) != "input" {
			return inputs
		}
		text = s.Str()
	}
	if args, ok := objectIn(text); ok {
		return args
	}
	return inputs
}
