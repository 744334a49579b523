package selector

import "strings"

// A Pattern matches names. The zero Pattern matches any.
type Pattern struct {
	parts []string // the text between the stars
}

// Compile reads a pattern, in which * is any text, \* a star and \\ a backslash.
// The empty pattern matches any name.
func Compile(pattern string) Pattern {
	if pattern == "" || pattern == "*" {
		return Pattern{}
	}
	if !strings.Contains(pattern, `\`) {
		return Pattern{strings.Split(pattern, "*")}
	}
	var parts []string
	var part []byte
	for i := 0; i < len(pattern); i++ {
		switch c := pattern[i]; {
		case c == '*':
			parts, part = append(parts, string(part)), part[:0]
		case c == '\\' && i+1 < len(pattern) && (pattern[i+1] == '*' || pattern[i+1] == '\\'):
			i++
			part = append(part, pattern[i])
		default:
			part = append(part, c)
		}
	}
	return Pattern{append(parts, string(part))}
}

// Literal returns the only name that p matches, if there is just one.
func (p Pattern) Literal() (string, bool) {
	if len(p.parts) != 1 {
		return "", false
	}
	return p.parts[0], true
}

// Match reports whether p matches the whole name.
func (p Pattern) Match(name string) bool {
	switch len(p.parts) {
	case 0:
		return true
	case 1:
		return name == p.parts[0]
	}
	name, ok := strings.CutPrefix(name, p.parts[0])
	last := len(p.parts) - 1
	for i := 1; ok && i < last; i++ {
		_, name, ok = strings.Cut(name, p.parts[i])
	}
	return ok && strings.HasSuffix(name, p.parts[last])
}

// Escape returns the pattern that matches this name alone.
func Escape(name string) string {
	return strings.ReplaceAll(strings.ReplaceAll(name, `\`, `\\`), "*", `\*`)
}
