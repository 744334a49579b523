package recording

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/agenttrace/agenttrace/internal/jsonscan"
	"github.com/agenttrace/agenttrace/internal/text"
)

// Nearest returns the recorded exchange whose request is most like r, or nil, and the lines that differ,
// ready for a terminal: "- " marks the recorded ones, and "+ " those of r.
func (ix *Index) Nearest(r Request) (nearest *Exchange, diff []string) {
	ix.mu.Lock()
	used := maps.Clone(ix.used)
	ix.mu.Unlock()

	var best []int
	var recorded, sent essence
	for _, g := range ix.groups {
		ours := g.essence(r)
		lines, counts := ours.lines(), map[string]int{}
		for _, line := range lines {
			counts[line]++
		}
		for _, x := range g.exchanges {
			theirs := g.essence(x.Request)
			if score := distance(lines, counts, theirs.lines(), used[x]); nearest == nil || slices.Compare(score, best) < 0 {
				nearest, best, recorded, sent = x, score, theirs, ours
			}
		}
	}
	if nearest == nil {
		return nil, nil
	}
	if diff = changes(recorded.lines(), sent.lines()); len(diff) == 0 {
		diff = changes([]string{"host: " + recorded.host}, []string{"host: " + sent.host})
	}
	return nearest, diff
}

// distance ranks a recorded request by how its lines differ from those sent, of which counts has the numbers.
func distance(sent []string, counts map[string]int, recorded []string, used bool) []int {
	score, seen := []int{len(sent) + len(recorded), 0, 0}, map[string]int{}
	for _, line := range recorded {
		if seen[line]++; seen[line] <= counts[line] {
			score[0] -= 2
		}
	}
	if used { // a request that was already made is unlikely to be the one that has changed
		score[1] = 1
	}
	for i := range min(len(sent), len(recorded)) {
		score[2] -= commonPrefix(sent[i], recorded[i]) + commonSuffix(sent[i], recorded[i])
	}
	return score
}

// lines spells each scalar on a line that begins with its path, and each line of a string on its own.
func (e essence) lines() (lines []string) {
	const maxPath = 200 // or a deep document would take the square of its size
	var walk func(path string, v any)
	walk = func(path string, v any) {
		if len(path) > maxPath {
			path = "…" + strings.ToValidUTF8(path[len(path)-maxPath/2:], "")
		}
		object, _ := v.(map[string]any)
		for _, key := range slices.Sorted(maps.Keys(object)) {
			if key == embedded {
				walk(path+key, object[key])
			} else {
				walk(path+"."+key, object[key])
			}
		}
		array, _ := v.([]any)
		for i, element := range array {
			walk(fmt.Sprintf("%s[%d]", path, i), element)
		}
		parts := []any{v}
		if s, _ := v.(string); s != "" {
			parts = nil
			for line := range strings.Lines(s) {
				parts = append(parts, line)
			}
		} else if len(object)+len(array) > 0 || path == "query" || path == "body" && v == "" {
			return
		}
		for _, part := range parts {
			spelt, _ := jsonscan.Marshal(part) // it was decoded from JSON
			lines = append(lines, strings.TrimPrefix(path, "body.")+": "+string(spelt))
		}
	}
	for _, key := range []string{"address", "query", "body"} {
		walk(key, e.value[key])
	}
	return lines
}

// changes returns the first few lines that differ. A long line is shown from near where it does.
func changes(old, new []string) (shown []string) {
	const maxLines, width, lead = 20, 200, 40
	diff := slices.DeleteFunc(text.Diff(old, new), func(line string) bool { return line[0] != '-' && line[0] != '+' })
	for _, line := range diff[:min(len(diff), maxLines)] {
		same := 0
		for _, other := range diff {
			if other[0] != line[0] {
				same = max(same, 2+commonPrefix(line[2:], other[2:]))
			}
		}
		if value := strings.Index(line, ": ") + 2; len(line) > width && same-lead > value {
			from := same - lead
			for !utf8.RuneStart(line[from]) {
				from++
			}
			line = line[:value] + "…" + line[from:]
		}
		shown = append(shown, text.Line(line, width))
	}
	if len(diff) > maxLines {
		shown = append(shown, "… and "+text.Count(len(diff)-maxLines, "more line"))
	}
	return shown
}

func commonPrefix(a, b string) (n int) {
	for n < min(len(a), len(b)) && a[n] == b[n] {
		n++
	}
	return n
}

func commonSuffix(a, b string) (n int) {
	for n < min(len(a), len(b)) && a[len(a)-1-n] == b[len(b)-1-n] {
		n++
	}
	return n
}
