package llmtest

import (
	"bytes"
	"fmt"
	"iter"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/agenttrace/agenttrace"
	"github.com/agenttrace/agenttrace/internal/wire"
)

// A turnQueue finds the first turn that fits a request, without trying each.
type turnQueue struct {
	all  []Turn
	used []int

	// Turns with the same conditions wait in one lane, which is filed under
	// the rarest word of its texts, or under "" if they have none.
	lanes map[string][]*lane
}

// A lane holds the indexes of turns that are not used up.
type lane struct {
	turns []int
	first int // of all that it has held, by which lanes are sorted
}

func newTurnQueue(turns []Turn) *turnQueue {
	q := &turnQueue{all: slices.Clone(turns), used: make([]int, len(turns)), lanes: map[string][]*lane{}}
	frequency := map[string]int{}
	for _, t := range turns {
		for word := range words(t.texts...) {
			frequency[word]++
		}
	}
	byTexts := map[string]*lane{}
	for i, t := range turns {
		key := fmt.Sprintf("%q", t.texts)
		if len(t.accepts) > 0 { // functions cannot be compared
			key = fmt.Sprint(i)
		}
		if byTexts[key] == nil {
			rarest := ""
			for word := range words(t.texts...) {
				if rarest == "" || frequency[word] < frequency[rarest] {
					rarest = word
				}
			}
			byTexts[key] = &lane{first: i}
			q.lanes[rarest] = append(q.lanes[rarest], byTexts[key])
		}
		byTexts[key].turns = append(byTexts[key].turns, i)
	}
	return q
}

// take uses the first turn that fits and returns its index, or -1.
func (q *turnQueue) take(r *request, messages []wire.Message) int {
	said := make([]string, len(messages))
	for i, m := range messages {
		said[i] = m.Content
	}
	var public *Request
	fits := func(t Turn) bool {
		for _, text := range t.texts {
			if !slices.ContainsFunc(said, func(s string) bool { return hasWords(s, text) }) {
				return false
			}
		}
		if len(t.accepts) > 0 && public == nil {
			public = publicRequest(r, messages)
		}
		return !slices.ContainsFunc(t.accepts, func(accept func(Request) bool) bool { return !accept(*public) })
	}

	var best *lane
	tried := map[string]bool{}
	try := func(word string) {
		lanes := q.lanes[word]
		if len(lanes) == 0 || tried[word] {
			return
		}
		for len(lanes) > 0 && len(lanes[0].turns) == 0 {
			lanes = lanes[1:]
		}
		q.lanes[word], tried[word] = lanes, true
		for _, l := range lanes {
			if best != nil && l.first > best.turns[0] {
				break
			}
			if len(l.turns) > 0 && (best == nil || l.turns[0] < best.turns[0]) && fits(q.all[l.turns[0]]) {
				best = l
			}
		}
	}
	for word := range words(said...) {
		try(word)
	}
	if try(""); best == nil {
		return -1
	}
	i := best.turns[0]
	if q.used[i]++; q.used[i] >= q.all[i].times && !q.all[i].forever {
		best.turns = best.turns[1:]
	}
	return i
}

func publicRequest(r *request, messages []wire.Message) *Request {
	public := &Request{Model: r.call.Model, Body: bytes.Clone(r.body)}
	for _, m := range messages {
		message := agenttrace.Message{Role: m.Role, Content: m.Content, ToolCallID: m.ToolCallID}
		for _, c := range m.ToolCalls {
			message.ToolCalls = append(message.ToolCalls, agenttrace.ToolCall(c))
		}
		public.Messages = append(public.Messages, message)
	}
	return public
}

// inWord reports whether s has an ASCII letter or digit at i. Any other character
// that is not ASCII is a word by itself, since many scripts put no space between words.
func inWord(s string, i int) bool {
	return 0 <= i && i < len(s) && ('0' <= s[i] && s[i] <= '9' || 'a' <= s[i]|0x20 && s[i]|0x20 <= 'z')
}

// words yields the words of the texts. The letter of an escape such as \n, which
// tool results in JSON are full of, may or may not be part of one, so both are yielded.
func words(texts ...string) iter.Seq[string] {
	return func(yield func(string) bool) {
		for _, s := range texts {
			for i, end := 0, 0; i < len(s); i = end {
				_, size := utf8.DecodeRuneInString(s[i:])
				for end = i + size; inWord(s, i) && inWord(s, end); {
					end++
				}
				if (inWord(s, i) || size > 1) && !yield(s[i:end]) || afterEscape(s, i+1) && i+1 < end && !yield(s[i+1:end]) {
					return
				}
			}
		}
	}
}

func afterEscape(s string, i int) bool {
	return i >= 2 && s[i-2] == '\\' && strings.IndexByte("nrt", s[i-1]) >= 0
}

// hasWords reports whether s holds text, without a longer word at either end of it.
func hasWords(s, text string) bool {
	for from := 0; ; from++ {
		i := strings.Index(s[from:], text)
		if i < 0 {
			return false
		}
		from += i
		begins := !inWord(s, from-1) || !inWord(s, from) || afterEscape(s, from)
		if end := from + len(text); begins && (!inWord(s, end-1) || !inWord(s, end)) {
			return true
		}
	}
}
