package selector

import "strings"

// Distance counts the edits between two names, case aside. An edit inserts,
// deletes or replaces a character, or swaps two neighbours. Any distance above
// most is reported as most+1.
func Distance(a, b string, most int) int {
	if d := len(a) - len(b); d > 4*most || -d > 4*most {
		return most + 1
	}
	s, t := []rune(strings.ToLower(a)), []rune(strings.ToLower(b))
	return edits(s, t, most)
}

// edits tries each edit at the first difference, which is quick while most is small.
func edits(s, t []rune, most int) int {
	for len(s) > 0 && len(t) > 0 && s[0] == t[0] {
		s, t = s[1:], t[1:]
	}
	if len(s) == 0 || len(t) == 0 {
		return min(len(s)+len(t), most+1)
	}
	if most == 0 || len(s)-len(t) > most || len(t)-len(s) > most {
		return most + 1
	}
	best := min(edits(s[1:], t[1:], most-1), edits(s[1:], t, most-1), edits(s, t[1:], most-1))
	if len(s) > 1 && len(t) > 1 && s[0] == t[1] && s[1] == t[0] {
		best = min(best, edits(s[2:], t[2:], most-1))
	}
	return best + 1
}
