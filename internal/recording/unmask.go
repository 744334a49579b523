package recording

import (
	"maps"
	"slices"
	"strings"
	"unicode"

	"github.com/agenttrace/agenttrace/internal/redact"
)

// throughMasks finds the request that is e with some words masked, and those words. A recording is masked knowing
// all of a test's secrets, and a replay may not yet have seen that a word in a prompt is a password.
func (g *group) throughMasks(e essence) (queues []*queue, words []string) {
	const most = 200 // of the unused requests; no hash finds these, and trying all would be quadratic
	next := g.masked.Front()
	for tried := 0; next != nil && tried < most; {
		element, q := next, next.Value.(*queue)
		if next, words = next.Next(), nil; q.usedUp() {
			g.masked.Remove(element)
		} else if tried++; unmasks(q.value, e.value, &words) {
			return g.queues[q.key()], words
		}
	}
	return nil, nil
}

// unmasks reports whether sent is recorded with a word in the place of each mask, and collects those words.
func unmasks(recorded, sent any, words *[]string) bool {
	same := func(a, b any) bool { return unmasks(a, b, words) }
	switch recorded := recorded.(type) {
	case map[string]any:
		sent, ok := sent.(map[string]any)
		return ok && maps.EqualFunc(recorded, sent, same)
	case []any:
		sent, ok := sent.([]any)
		return ok && slices.EqualFunc(recorded, sent, same)
	case string:
		sent, ok := sent.(string)
		return ok && unmasksText(recorded, sent, words)
	}
	return recorded == sent
}

func unmasksText(recorded, sent string, words *[]string) bool {
	const shortest = 8 // of the secrets that a redactor learns
	parts := strings.Split(recorded, redact.Mask)
	sent, ok := strings.CutPrefix(sent, parts[0])
	for i, part := range parts[1:] {
		if !ok || len(sent) < shortest {
			return false
		}
		n := shortest + strings.Index(sent[shortest:], part)
		if i == len(parts)-2 {
			n = len(sent) - len(part)
		}
		if n < shortest || strings.ContainsFunc(sent[:n], unicode.IsSpace) {
			return false
		}
		*words = append(*words, sent[:n])
		sent, ok = strings.CutPrefix(sent[n:], part)
	}
	return ok && sent == ""
}
