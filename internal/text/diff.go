package text

import (
	"fmt"
	"slices"
)

// Diff returns the lines that differ, marked "- " if only in old and "+ " if
// only in new, with a little context. Each hunk starts with its line in old.
func Diff(old, new []string) []string {
	const context = 2
	script := editScript(old, new)
	var out []string
	line, shownTo := 1, 0
	for i, e := range script {
		near := script[max(i-context, 0):min(i+context+1, len(script))]
		if slices.ContainsFunc(near, func(e edit) bool { return e.op != ' ' }) {
			if len(out) == 0 || shownTo != i {
				out = append(out, fmt.Sprintf("@@ line %d", line))
			}
			out, shownTo = append(out, string(e.op)+" "+e.text), i+1
		}
		if e.op != '+' {
			line++
		}
	}
	return out
}

type edit struct {
	op   rune
	text string
}

// maxEdits bounds the search for a shortest script, whose memory is its square.
// Past it, the rest is all removed and all added.
const maxEdits = 1000

// editScript is Myers's algorithm.
func editScript(old, new []string) []edit {
	// reach[d][k] is how far into old a path with d edits, k of them deletions, gets.
	var reach [][]int
	from := func(d, k int) (x int, deleted bool) {
		switch {
		case d == 0:
			return 0, false
		case k == 0 || k < d && reach[d-1][k-1] < reach[d-1][k]:
			return reach[d-1][k], false
		}
		return reach[d-1][k-1] + 1, true
	}
	inNew := func(d, k, x int) int { return x - k + (d - k) }
	endD, endK, furthest := 0, 0, -1
	for d := 0; d <= maxEdits && furthest < len(old)+len(new); d++ {
		reach = append(reach, make([]int, d+1))
		for k := range reach[d] {
			x, _ := from(d, k)
			y := inNew(d, k, x)
			for x < len(old) && y < len(new) && old[x] == new[y] {
				x, y = x+1, y+1
			}
			if reach[d][k] = x; x <= len(old) && y <= len(new) && x+y > furthest {
				endD, endK, furthest = d, k, x+y
			}
		}
	}

	var script []edit
	for d, k := endD, endK; d >= 0; d-- {
		x, deleted := from(d, k)
		for i := reach[d][k] - 1; i >= x; i-- {
			script = append(script, edit{' ', old[i]})
		}
		if deleted {
			script, k = append(script, edit{'-', old[x-1]}), k-1
		} else if d > 0 {
			script = append(script, edit{'+', new[inNew(d, k, x)-1]})
		}
	}
	slices.Reverse(script)
	x := reach[endD][endK]
	for _, line := range old[x:] {
		script = append(script, edit{'-', line})
	}
	for _, line := range new[inNew(endD, endK, x):] {
		script = append(script, edit{'+', line})
	}
	return script
}
