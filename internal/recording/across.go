package recording

import (
	"slices"
	"strconv"
	"strings"

	"github.com/agenttrace/agenttrace/internal/jsonscan"
)

// A fragment is a string in a piece that may continue one in an earlier piece.
type fragment struct {
	piece      int
	start, end int // in the piece's data, quotes included
	text       string
	changed    bool
}

// maskAcross masks the secrets that a model streams a few characters at a time, which no one piece shows.
func maskAcross(pieces []Piece, mask Mask) {
	var all []*fragment
	threads := map[string][]*fragment{}
	for i, p := range pieces {
		if p.Form == Text || p.Form == Binary {
			continue
		}
		eachFragment(jsonscan.NewLenient(p.Data), "", 0, 0, func(place string, f *fragment) {
			f.piece, all, threads[place] = i, append(all, f), append(threads[place], f)
		})
	}
	for _, thread := range threads {
		if len(thread) > 1 {
			maskThread(thread, mask)
		}
	}
	for i := 0; i < len(all); {
		p, from := &pieces[all[i].piece], 0
		var data []byte
		for piece := all[i].piece; i < len(all) && all[i].piece == piece; i++ {
			if f := all[i]; f.changed {
				data, from = jsonscan.AppendString(append(data, p.Data[from:f.start]...), f.text), f.end
			}
		}
		if from > 0 {
			p.Data = append(data, p.Data[from:]...)
		}
	}
}

// The members that providers stream text in, and those that say which text it is.
var (
	streamed = []string{"content", "text", "delta", "arguments", "partial_json", "input", "thinking", "reasoning", "reasoning_content", "refusal", "response"}
	indexes  = []string{"index", "output_index", "content_index", "summary_index", "contentBlockIndex"}
)

// eachFragment visits, in order, the streamed strings in the value at s, which is at that position of an array
// if it is in one. Strings with the same place are parts of one text.
func eachFragment(s *jsonscan.Scanner, place string, position, depth int, visit func(place string, f *fragment)) {
	const maxDepth = 8 // OpenAI's tool arguments, the deepest, are at 6
	if depth > maxDepth {
		return
	}
	if s.Peek() == jsonscan.Array {
		for i := range s.Array() {
			if depth == 0 { // Gemini can stream as one array
				i = 0
			}
			eachFragment(s, place, i, depth+1, visit)
		}
		return
	}
	index, ahead := "", *s
	for key := range ahead.Object() {
		if slices.Contains(indexes, string(key)) {
			index += "#" + strconv.Itoa(ahead.Int())
		}
	}
	if index == "" {
		index = "#" + strconv.Itoa(position)
	}
	for key := range s.Object() {
		switch kind := s.Peek(); {
		case kind == jsonscan.Object || kind == jsonscan.Array:
			eachFragment(s, place+index+"/"+string(key), 0, depth+1, visit)
		case kind == jsonscan.String && slices.Contains(streamed, string(key)):
			raw := s.Raw()
			visit(place+index+"/"+string(key), &fragment{start: s.Offset() - len(raw), end: s.Offset(), text: jsonscan.New(raw).Str()})
		}
	}
}

// maskThread masks the joined text. The fragments that it changes are merged into the first of them.
func maskThread(thread []*fragment, mask Mask) {
	var joined strings.Builder
	for _, f := range thread {
		joined.WriteString(f.text)
	}
	masked := mask(joined.String())
	if masked == joined.String() {
		return
	}
	for len(thread) > 1 && strings.HasPrefix(masked, thread[0].text) {
		masked, thread = masked[len(thread[0].text):], thread[1:]
	}
	for last := len(thread) - 1; last > 0 && strings.HasSuffix(masked, thread[last].text); last-- {
		masked, thread = strings.TrimSuffix(masked, thread[last].text), thread[:last]
	}
	for _, f := range thread {
		f.text, f.changed, masked = masked, true, ""
	}
}
