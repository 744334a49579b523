// Package selector parses the little language that picks out runs and edges.
package selector

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"
)

// A Selector picks out runs.
type Selector struct {
	Text                 string // as written
	Kind                 string // "" for any
	Name, Server         string // patterns
	Quoted, ServerQuoted bool   // written in quotes
	Root, OK, Failed     bool
	Tags                 []string
	Meta                 map[string]string
}

// An Edge is a call from one selection to another.
type Edge struct {
	From, To Selector
	Deep     bool // ->>: at any depth
}

// An Error is a fault in a selector.
type Error struct {
	Text   string
	Column int // in characters, from 1
	Reason string
}

func (e *Error) Error() string {
	return fmt.Sprintf("selector %q: column %d: %s", e.Text, e.Column, e.Reason)
}

var kinds = []string{"agent", "tool", "llm", "retriever", "chain", "prompt", "parser", "embedding", "mcp", "root"}

// Parse parses one selector.
func Parse(text string) (Selector, error) {
	p := parser{text: text}
	s := p.selector()
	if p.arrow() != "" {
		p.fail("want one selector here, not an edge; if the arrow is part of a name, quote the name")
	}
	return s, p.finish()
}

// ParseEdge parses "a -> b" or "a ->> b".
func ParseEdge(text string) (Edge, error) {
	p := parser{text: text}
	e := Edge{From: p.selector()}
	arrow := p.arrow()
	if arrow == "" {
		p.fail(`want "->" and a second selector`)
	}
	p.at += len(arrow)
	e.Deep, e.To = strings.HasSuffix(arrow, ">") && arrow != "->", p.selector()
	if p.arrow() != "" {
		p.fail("an edge has one arrow; check each step of a path on its own")
	}
	return e, p.finish()
}

// IsEdge reports whether text begins with a selector and an arrow.
func IsEdge(text string) bool {
	p := parser{text: text}
	p.selector()
	return p.arrow() != ""
}

// Format returns the selector of one node, quoting the name if it must.
func Format(kind, name string) string {
	special := func(r rune) bool {
		return r <= ' ' || r > '~' && !strconv.IsPrint(r) || strings.ContainsRune("\"`[]*\\→×✗\ufffd", r)
	}
	if name == "" || name[0] == '>' || strings.ContainsFunc(name, special) || strings.Contains(name, "->") || secondSelector(name) >= 0 {
		name = strconv.Quote(name)
	}
	return kind + ":" + name
}

type parser struct {
	text string
	at   int
	err  *Error
}

// fail keeps the first fault, and skips to the end so that parsing stops.
func (p *parser) fail(format string, args ...any) {
	if p.err == nil {
		p.err = &Error{p.text, utf8.RuneCountInString(p.text[:p.at]) + 1, fmt.Sprintf(format, args...)}
	}
	p.at = len(p.text)
}

func (p *parser) finish() error {
	if p.rest() != "" {
		p.fail("unexpected %q; a name with brackets or quotes in it must be quoted", p.rest())
	}
	if p.err != nil {
		return p.err
	}
	return nil
}

// rest skips spaces and returns what follows.
func (p *parser) rest() string {
	rest := strings.TrimLeftFunc(p.text[p.at:], unicode.IsSpace)
	p.at = len(p.text) - len(rest)
	return rest
}

// arrow returns the arrow that comes next, or "".
func (p *parser) arrow() string {
	for _, arrow := range []string{"->>", "->", "→>", "→"} {
		if strings.HasPrefix(p.rest(), arrow) {
			return arrow
		}
	}
	return ""
}

// word reads quoted text, or else up to the first of the stops.
func (p *parser) word(stops ...string) (word string, quoted bool) {
	rest := p.rest()
	if strings.HasPrefix(rest, `"`) || strings.HasPrefix(rest, "`") {
		literal, err := strconv.QuotedPrefix(rest)
		if err != nil {
			p.fail("the quoted text is malformed or not closed")
			return "", true
		}
		p.at += len(literal)
		word, _ = strconv.Unquote(literal)
		return word, true
	}
	for _, stop := range stops {
		rest, _, _ = strings.Cut(rest, stop)
	}
	p.at += len(rest)
	return strings.TrimSpace(rest), false
}

func (p *parser) take(prefix string) bool {
	if !strings.HasPrefix(p.rest(), prefix) {
		return false
	}
	p.at += len(prefix)
	return true
}

func (p *parser) selector() Selector {
	var s Selector
	p.rest()
	begin := p.at
	nameStops := []string{"[", "]", `"`, "->", "→"}
	if kind, quoted := p.word(append(nameStops, ":")...); !quoted && p.take(":") {
		p.kind(&s, kind, begin)
	} else if p.err == nil {
		p.at = begin
	}
	p.rest()
	nameAt := p.at
	s.Name, s.Quoted = p.word(nameStops...)
	if second := secondSelector(s.Name); s.Name == "" {
		p.at = nameAt
		p.fail("want a name, or * for any")
	} else if s.Quoted {
		s.Name = Escape(s.Name)
	} else if s.Name[0] == '>' { // most likely the rest of a mistyped arrow
		p.at = nameAt
		p.fail("a name that starts with > must be quoted")
	} else if second >= 0 {
		p.at = nameAt + second
		p.fail(`this looks like a second selector; join two with "->", or quote the name`)
	}
	for p.take("[") {
		p.qualifier(&s)
	}
	s.Text = strings.TrimSpace(p.text[begin:p.at])
	return s
}

// secondSelector finds a kind within a name, as in "a => tool:b". Taken for
// part of the name, it would match nothing, and a check of absence would pass.
func secondSelector(name string) int {
	for colon, c := range name {
		if c != ':' {
			continue
		}
		for _, kind := range kinds {
			if before, ok := strings.CutSuffix(name[:colon], kind); ok && before != "" {
				if r, _ := utf8.DecodeLastRuneInString(before); unicode.IsSpace(r) || unicode.IsSymbol(r) || r == ',' {
					return len(before)
				}
			}
		}
	}
	return -1
}

func (p *parser) kind(s *Selector, kind string, at int) {
	switch {
	case kind == "root":
		s.Root = true
	case slices.Contains(kinds, kind):
		s.Kind = kind
	case kind != "*":
		p.at = at
		if i := slices.IndexFunc(kinds, func(k string) bool { return Distance(k, kind, 2) <= len(k)/6+1 }); i >= 0 {
			p.fail("unknown kind %q; did you mean %q?", kind, kinds[i])
		}
		p.fail("unknown kind %q; want one of %s, or quotes around a name with a colon", kind, strings.Join(kinds, ", "))
	}
}

func (p *parser) qualifier(s *Selector) {
	p.rest()
	at := p.at
	key, quoted := p.word("=", "]", "[")
	value, valueQuoted, hasValue := "", false, p.take("=")
	if hasValue {
		value, valueQuoted = p.word("]", "[")
	}
	if !p.take("]") {
		p.fail(`want "]"`)
	}
	reject := func(format string, args ...any) {
		if p.err == nil {
			p.at = at
			p.fail(format, args...)
		}
	}
	switch old, repeated := s.Meta[key]; {
	case !hasValue && !quoted && (key == "ok" || key == "failed"):
		if s.OK, s.Failed = s.OK || key == "ok", s.Failed || key == "failed"; s.OK && s.Failed {
			reject("no run is both ok and failed")
		}
	case !hasValue:
		reject("unknown qualifier %q; want ok, failed, tag=…, server=… or key=value, or quotes around a name with brackets", key)
	case key == "" && !quoted, value == "" && (!valueQuoted || key == "server"):
		reject("want key=value")
	case !quoted && strings.ContainsAny(key, "!<>~^"), !valueQuoted && strings.HasPrefix(value, "="):
		reject(`the only comparison is "="`)
	case !quoted && key == "server":
		if s.Server != "" || s.Kind == "mcp" {
			reject("the server is given twice")
		}
		if s.Server, s.ServerQuoted = value, valueQuoted; valueQuoted {
			s.Server = Escape(value)
		}
	case !valueQuoted && strings.ContainsAny(value, "*,"):
		reject("a tag or metadata value is matched exactly; quote one with * or a comma in it")
	case !quoted && key == "tag":
		s.Tags = append(s.Tags, value)
	case repeated && old != value:
		reject("%q is given two values", key)
	default:
		if s.Meta == nil {
			s.Meta = map[string]string{}
		}
		s.Meta[key] = value
	}
}
