// Package sketch records a trace from a drawing of it, for the project's tests.
//
// A drawing has one run per line, indented by two spaces per level, with its
// facts after bars:
//
//	agent:answer | in "why?"
//	  llm:gpt-4o | usage 800 40
//	  tool:cite | err no sources
//
// The facts are: in JSON, out JSON, usage IN OUT, cost USD, model NAME, server
// NAME, tag NAME, meta KEY VALUE, err TEXT, chunk, sleep DURATION, group NAME
// (siblings that name one share a Parallel context), open (never ends), late
// (ends after all else), and orphan (has a parent that is never seen).
package sketch

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/agenttrace/agenttrace"
)

// Trace returns the trace of a drawing. It panics if the drawing is malformed.
func Trace(drawing string, opts ...agenttrace.Option) *agenttrace.Trace {
	tr := agenttrace.New(opts...)
	Play(tr, drawing)
	return tr.Snapshot()
}

// Play records a drawing in tr.
func Play(tr *agenttrace.Tracer, drawing string) {
	p := player{tr: tr}
	for line := range strings.Lines(drawing) {
		if line = strings.Trim(line, "\t\n"); line != "" {
			p.lines = append(p.lines, line)
		}
	}
	p.siblings(agenttrace.NewContext(context.Background(), tr), "", 0)
	for _, span := range p.late {
		span.End(nil)
	}
	if len(p.lines) > 0 {
		panic("sketch: badly indented line: " + p.lines[0])
	}
}

type player struct {
	tr    *agenttrace.Tracer
	lines []string
	late  []*agenttrace.Span
}

// siblings plays the runs at one depth. Below an orphan, whose id is parentID, they are events.
func (p *player) siblings(ctx context.Context, parentID string, depth int) {
	groups := map[string]context.Context{"": ctx}
	for len(p.lines) > 0 && len(p.lines[0])-len(strings.TrimLeft(p.lines[0], " ")) == 2*depth {
		parts := strings.Split(strings.TrimSpace(p.lines[0]), " | ")
		p.lines = p.lines[1:]
		kind, name, _ := strings.Cut(parts[0], ":")
		if unquoted, err := strconv.Unquote(name); err == nil {
			name = unquoted
		}
		facts := map[string]string{}
		for _, fact := range parts[1:] {
			key, value, _ := strings.Cut(fact, " ")
			facts[key] = value
		}
		e := agenttrace.Event{Kind: agenttrace.Kind(kind), Name: name, ParentID: parentID}
		if _, orphan := facts["orphan"]; orphan {
			e.ParentID = "lost"
		}
		if e.ParentID != "" {
			p.emit(e, facts, depth)
			continue
		}
		if groups[facts["group"]] == nil {
			groups[facts["group"]] = agenttrace.Parallel(ctx)
		}
		ctx, span := agenttrace.Start(groups[facts["group"]], e.Kind, name)
		p.siblings(ctx, "", depth+1)
		p.finish(span, facts)
	}
}

func (p *player) emit(e agenttrace.Event, facts map[string]string, depth int) {
	e.Type, e.RunID = agenttrace.ChainStart, fmt.Sprint("e", len(p.lines))
	p.tr.Emit(e)
	p.siblings(context.Background(), e.RunID, depth+1)
	if e.Type, e.Err = agenttrace.ChainEnd, facts["err"]; facts["usage"] != "" {
		e.Usage = new(usage(facts["usage"]))
	}
	p.tr.Emit(e)
}

func usage(value string) (u agenttrace.Usage) {
	_, _ = fmt.Sscan(value, &u.Input, &u.Output, &u.CacheRead, &u.CacheWrite, &u.Reasoning) // later counts are optional
	return u
}

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func (p *player) finish(span *agenttrace.Span, facts map[string]string) {
	var err error
	end := func() { span.End(&err) }
	for key, value := range facts {
		switch key {
		case "in":
			span.SetInput(json.RawMessage(value))
		case "out":
			span.SetOutput(json.RawMessage(value))
		case "usage":
			span.SetUsage(usage(value))
		case "cost":
			span.SetCost(must(strconv.ParseFloat(value, 64)))
		case "model":
			span.SetModel(value)
		case "server":
			span.SetServer(value)
		case "tag":
			span.Tag(value)
		case "meta":
			key, value, _ := strings.Cut(value, " ")
			span.SetMeta(key, value)
		case "err":
			err = errors.New(value)
		case "chunk":
			span.Chunk()
		case "sleep":
			time.Sleep(must(time.ParseDuration(value)))
		case "open":
			end = func() {}
		case "late":
			end = func() { p.late = append(p.late, span) }
		case "group":
		default:
			panic("sketch: unknown fact " + key)
		}
	}
	end()
}
