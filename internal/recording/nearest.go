package recording

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/agenttrace/agenttrace/internal/match"
	"github.com/agenttrace/agenttrace/internal/text"
)

// Nearest returns the recorded exchange whose request is most like r, or nil, and the lines that differ,
// ready for a terminal: "- " marks the recorded ones, and "+ " those of r.
func (ix *Index) Nearest(r Request) (nearest *Exchange, diff []string) {
	sent := ix.volatile.essence(r)
	lines := sent.lines()
	counts := map[string]int{}
	for _, line := range lines {
		counts[line]++
	}
	ix.mu.Lock()
	used := maps.Clone(ix.used)
	ix.mu.Unlock()

	var best []int
	var bestEssence essence
	for _, x := range ix.exchanges {
		e := ix.volatile.essence(x.Request)
		theirs := e.lines()
		differing, seen := len(lines)+len(theirs), map[string]int{}
		for _, line := range theirs {
			if seen[line]++; seen[line] <= counts[line] {
				differing -= 2
			}
		}
		// A request that was already made is unlikely to be the one that has changed.
		score := []int{differing, 0, 0}
		if used[x] {
			score[1] = 1
		}
		for i := range min(len(lines), len(theirs)) {
			score[2] -= commonPrefix(lines[i], theirs[i]) + commonSuffix(lines[i], theirs[i])
		}
		if nearest == nil || slices.Compare(score, best) < 0 {
			nearest, best, bestEssence = x, score, e
		}
	}
	if nearest == nil {
		return nil, nil
	}
	if diff = changes(bestEssence.lines(), lines); len(diff) == 0 {
		diff = changes([]string{"host: " + bestEssence.host}, []string{"host: " + sent.host})
	}
	return nearest, diff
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
			spelt, _ := match.Marshal(part) // it was decoded from JSON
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
