// Package redact masks credentials in text and JSON. What it masks is listed in docs/redaction.md.
package redact

import (
	"cmp"
	"regexp"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
)

// Mask is what stands in a secret's place.
const Mask = "[REDACTED]"

const (
	maxDepth  = 16 // layers of escaping that are seen through
	maxRounds = 8  // of masking, before a string that still has matches is masked whole
)

// A Redactor masks well-known credential shapes, the secrets it has learnt and the user's patterns.
// The zero Redactor is ready to use. It is safe for concurrent use and must not be copied.
type Redactor struct {
	mu       sync.Mutex // held to replace patterns
	patterns atomic.Pointer[[]*regexp.Regexp]
	learnt   secrets
}

// Add makes r mask every match of re. A nil re is ignored.
func (r *Redactor) Add(re *regexp.Regexp) {
	if re == nil {
		return
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	patterns := append(slices.Clip(r.userPatterns()), re)
	r.patterns.Store(&patterns)
}

func (r *Redactor) userPatterns() []*regexp.Regexp {
	if p := r.patterns.Load(); p != nil {
		return *p
	}
	return nil
}

// Text returns s with its secrets masked. Masking the result again changes nothing.
func (r *Redactor) Text(s string) string {
	if r.plainlySafe(s) {
		return s
	}
	return r.mask(s, false)
}

// JSON returns b with the secrets in its strings, keys and numbers masked, or b itself if it has none.
// A valid document, or sequence of them, stays valid, and its other bytes stay as they are.
// Anything else is masked as text. b is never changed.
func (r *Redactor) JSON(b []byte) []byte {
	s := string(b)
	if masked := r.mask(s, true); masked != s {
		return []byte(masked)
	}
	return b
}

// plainlySafe is the quick answer for names, which are most of what a Redactor sees.
func (r *Redactor) plainlySafe(s string) bool {
	if len(s) >= shortestKey || r.patterns.Load() != nil || len(s) >= minSecret && r.learnt.any.Load() {
		return false
	}
	return classesIn(s)&syntax == 0
}

// mask repeats until nothing is found, because a mask can make a new match of the text beside it.
func (r *Redactor) mask(s string, isJSON bool) string {
	for round := 0; ; round++ {
		f := finder{Redactor: r, whole: round >= maxRounds}
		var spans []span
		ok := false
		if isJSON {
			spans, ok = f.inJSON(s)
		}
		if !ok {
			spans = f.inString(s)
		}
		if len(spans) == 0 {
			return s
		}
		s = replace(s, spans)
	}
}

// A span is a range of bytes to mask.
type span struct {
	start, end int
	// quoting is 0 for text, 1 for a JSON number, whose mask needs quotes, and 1 more for each string around that.
	quoting int
}

// A finder looks for the spans to mask in one round.
type finder struct {
	*Redactor
	depth int  // layers of escaping removed so far
	whole bool // mask all of any string that has a match
}

func (f finder) deeper() finder {
	f.depth++
	return f
}

// inString returns the spans of s, sorted and apart. If s is itself JSON, they keep it so where they can.
func (f finder) inString(s string) []span {
	if f.plainlySafe(s) {
		return nil
	}
	if first := at(s, skipSpace(s, 0)); (first == '{' || first == '[') && f.depth < maxDepth && !f.whole {
		if spans, ok := f.deeper().inJSON(s); ok && len(spans) > 0 {
			return spans
		}
	}
	spans := f.inText(s)
	if len(spans) > 0 && f.whole {
		return []span{{end: len(s)}}
	}
	return spans
}

// inText returns the spans of s and of what its escapes stand for, sorted and apart.
func (f finder) inText(s string) []span {
	spans := f.learnt.find(s, findShapes(s))
	for _, re := range f.userPatterns() {
		for _, m := range re.FindAllStringIndex(s, -1) {
			spans = append(spans, span{start: m[0], end: m[1]})
		}
	}
	if f.depth < maxDepth {
		for _, e := range [...]escaping{backslashes, percents} {
			if plain := e.decode(s); len(plain) < len(s) {
				spans = append(spans, e.locate(s, f.deeper().inText(plain))...)
				break
			}
		}
	}
	return tidy(s, spans)
}

// tidy sorts spans, joins those that overlap each other or a mask in s, and drops those that hide nothing new.
func tidy(s string, spans []span) []span {
	spans = slices.DeleteFunc(spans, func(sp span) bool { return sp.start >= sp.end })
	if len(spans) == 0 {
		return nil
	}
	for from := 0; ; {
		i := strings.Index(s[from:], Mask)
		if i < 0 {
			break
		}
		from += i + len(Mask)
		spans = append(spans, span{start: from - len(Mask), end: from})
	}
	slices.SortFunc(spans, func(a, b span) int {
		return cmp.Or(cmp.Compare(a.start, b.start), cmp.Compare(b.end, a.end), cmp.Compare(b.quoting, a.quoting))
	})
	joined := spans[:1]
	for _, sp := range spans[1:] {
		if last := &joined[len(joined)-1]; sp.start < last.end {
			last.end = max(last.end, sp.end)
		} else {
			joined = append(joined, sp)
		}
	}
	return slices.DeleteFunc(joined, func(sp span) bool { return s[sp.start:sp.end] == Mask })
}

func replace(s string, spans []span) string {
	var b strings.Builder
	b.Grow(len(s))
	done := 0
	for _, sp := range spans {
		quote := ""
		if sp.quoting > 0 {
			quote = strings.Repeat(`\`, 1<<(sp.quoting-1)-1) + `"`
		}
		b.WriteString(s[done:sp.start])
		b.WriteString(quote + Mask + quote)
		done = sp.end
	}
	b.WriteString(s[done:])
	return b.String()
}
