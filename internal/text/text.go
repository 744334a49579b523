// Package text formats recorded values for a terminal, so that they stay text.
package text

import (
	"fmt"
	"strconv"
	"strings"
	"unicode/utf8"
)

// Escape spells out, as Go would, whatever a terminal would not simply print:
// line breaks, control and direction characters, and invalid UTF-8.
func Escape(s string) string {
	if !strings.ContainsFunc(s, func(r rune) bool { return r == utf8.RuneError || !strconv.IsGraphic(r) }) {
		return s
	}
	var b strings.Builder
	for len(s) > 0 {
		r, size := utf8.DecodeRuneInString(s)
		if r != utf8.RuneError && strconv.IsGraphic(r) {
			b.WriteString(s[:size])
		} else {
			quoted := strconv.Quote(s[:size])
			b.WriteString(quoted[1 : len(quoted)-1])
		}
		s = s[size:]
	}
	return b.String()
}

// Line escapes s and clips it to the given number of characters, saying so.
// Mask secrets first: half a key is no longer recognised.
func Line(s string, most int) string {
	for i := range s {
		if most--; most < 0 {
			return fmt.Sprintf("%s… (%s more)", Escape(s[:i]), Count(len(s)-i, "byte"))
		}
	}
	return Escape(s)
}

// Count returns "1 run" or "2 runs".
func Count(n int, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return strconv.Itoa(n) + " " + noun + "s"
}

// Dollars formats a cost. One that is not zero never reads as zero.
func Dollars(usd float64) string {
	if usd > 0 && usd < 0.000001 {
		return "$" + strconv.FormatFloat(usd, 'f', -1, 64)
	}
	return fmt.Sprintf("$%.6f", usd)
}
