package text

import (
	"strconv"
	"strings"
	"unicode/utf8"
)

// A Row is one line of a tree.
type Row struct {
	Depth       int
	Label, Note string
}

const (
	// MaxIndent is the deepest level shown by indentation. Deeper rows state
	// their depth, so that the size of a tree is not the square of its depth.
	MaxIndent = 32

	maxColumn = 56 // a longer label does not push the other notes aside
)

// Tree draws rows, which are in depth-first order, with their notes aligned.
func Tree(rows []Row) string {
	last := make([]bool, len(rows)) // whether the row has no later sibling
	var pending []bool              // by depth, whether a row was seen there, going up
	column := 0
	for i := len(rows) - 1; i >= 0; i-- {
		r := rows[i]
		for len(pending) <= r.Depth {
			pending = append(pending, false)
		}
		last[i], pending[r.Depth] = !pending[r.Depth], true
		pending = pending[:r.Depth+1]
		if w := r.width(); r.Note != "" && w <= maxColumn {
			column = max(column, w)
		}
	}
	var b strings.Builder
	var closed [MaxIndent + 1]bool
	for i, r := range rows {
		depth := min(r.Depth, MaxIndent)
		closed[depth] = last[i]
		for d := 1; d <= depth; d++ {
			switch {
			case d == depth && closed[d]:
				b.WriteString("└─ ")
			case d == depth:
				b.WriteString("├─ ")
			case closed[d]:
				b.WriteString("   ")
			default:
				b.WriteString("│  ")
			}
		}
		b.WriteString(DepthMark(r.Depth))
		b.WriteString(r.Label)
		if r.Note != "" {
			b.WriteString(strings.Repeat(" ", max(column-r.width(), 0)+1))
			b.WriteString(r.Note)
		}
		b.WriteByte('\n')
	}
	return b.String()
}

func (r Row) width() int { return 3*r.Depth + utf8.RuneCountInString(r.Label) }

// DepthMark returns what precedes a row that is deeper than MaxIndent, and "" for any other.
func DepthMark(depth int) string {
	if depth <= MaxIndent {
		return ""
	}
	return "(depth " + strconv.Itoa(depth) + ") "
}
