package redact

import "math"

// A charClass is a set of the roles a byte can have.
type charClass uint16

const (
	lower charClass = 1 << iota
	upper
	digit
	hexDigit
	joiner    // - _
	dot       // .
	base64Pun // + / =
	blank     // space and tab
	delimiter // ends a value that has no quotes
	trigger   // findShapes stops here
	syntax    // can be part of a match shorter than shortestKey

	letter    = lower | upper
	alnum     = letter | digit
	keyChar   = alnum | joiner
	nameChar  = keyChar | dot
	base64Std = alnum | base64Pun
	tokenChar = nameChar | base64Pun
)

// classes is a literal so that the package does no work at start-up.
var classes = [256]charClass{
	'\t': blank | delimiter, ' ': blank | delimiter | syntax, '\r': delimiter, '\n': delimiter, '"': delimiter,
	'\'': delimiter, '`': delimiter, '<': delimiter, '>': delimiter, '&': delimiter, '\\': delimiter | syntax,
	'%': syntax, ':': trigger | syntax, '=': base64Pun | trigger | syntax, '+': base64Pun, '/': base64Pun,
	'-': joiner | trigger, '_': joiner | trigger, '.': dot | trigger,

	'0': digit | hexDigit, '1': digit | hexDigit, '2': digit | hexDigit, '3': digit | hexDigit,
	'4': digit | hexDigit, '5': digit | hexDigit, '6': digit | hexDigit, '7': digit | hexDigit,
	'8': digit | hexDigit, '9': digit | hexDigit,

	'A': upper | hexDigit, 'B': upper | hexDigit | trigger, 'C': upper | hexDigit, 'D': upper | hexDigit,
	'E': upper | hexDigit, 'F': upper | hexDigit, 'G': upper, 'H': upper, 'I': upper | trigger,
	'J': upper | trigger, 'K': upper, 'L': upper, 'M': upper, 'N': upper, 'O': upper, 'P': upper, 'Q': upper,
	'R': upper, 'S': upper, 'T': upper, 'U': upper, 'V': upper, 'W': upper, 'X': upper, 'Y': upper, 'Z': upper,

	'a': lower | hexDigit, 'b': lower | hexDigit | trigger, 'c': lower | hexDigit, 'd': lower | hexDigit,
	'e': lower | hexDigit, 'f': lower | hexDigit, 'g': lower, 'h': lower, 'i': lower, 'j': lower, 'k': lower,
	'l': lower, 'm': lower, 'n': lower, 'o': lower, 'p': lower, 'q': lower, 'r': lower, 's': lower, 't': lower,
	'u': lower, 'v': lower, 'w': lower, 'x': lower, 'y': lower, 'z': lower,
}

const (
	lowerBit  = 'a' - 'A' // set in lower-case letters and in digits
	unlimited = math.MaxInt
	// glance is how much of a value is read to judge it. Reading all of each refused value could take quadratic time.
	glance = 64
)

// is reports whether s has a byte of class c at i, which may be out of range.
func is(s string, i int, c charClass) bool { return uint(i) < uint(len(s)) && classes[s[i]]&c != 0 }

// at returns s[i], or 0 if i is out of range.
func at(s string, i int) byte {
	if uint(i) < uint(len(s)) {
		return s[i]
	}
	return 0
}

// skip returns the end of the run of class c that starts at i, or of its first limit bytes.
func skip(s string, i int, c charClass, limit int) int {
	for ; limit > 0 && is(s, i, c); limit-- {
		i++
	}
	return i
}

func skipSpace(s string, i int) int {
	for is(s, i, blank) || at(s, i) == '\n' || at(s, i) == '\r' {
		i++
	}
	return i
}

// skipBack returns the start of the run of class c that ends before i, or of its last limit bytes.
func skipBack(s string, i int, c charClass, limit int) int {
	for ; limit > 0 && is(s, i-1, c); limit-- {
		i--
	}
	return i
}

func classesIn(s string) (seen charClass) {
	for i := range len(s) {
		seen |= classes[s[i]]
	}
	return seen
}

func longestRun(s string, c charClass) int {
	longest := 0
	for i := 0; i < len(s); i++ {
		end := skip(s, i, c, unlimited)
		longest, i = max(longest, end-i), end
	}
	return longest
}

// looksRandom reports whether s, of at least minLen bytes, reads as a made-up token and not as words.
func looksRandom(s string, minLen int) bool {
	s = s[:min(len(s), glance)]
	seen := classesIn(s)
	if len(s) < minLen || seen&blank != 0 {
		return false
	}
	return seen&digit != 0 && seen&letter != 0 || longestRun(s, alnum) >= 24
}
