package tracefile

import (
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/agenttrace/agenttrace/internal/jsonscan"
)

// objectIn returns the JSON object that text spells, in JSON or as Python prints a dict of plain values.
// LangChain hands a tool's arguments to its tracers as such text.
func objectIn(text string) (object []byte, ok bool) {
	if !strings.HasPrefix(text, "{") {
		return nil, false
	}
	if object = []byte(text); !jsonscan.Valid(object) {
		if object = pythonToJSON(text); !jsonscan.Valid(object) {
			return nil, false
		}
	}
	return compact(object), true
}

// pythonToJSON respells Python's strings and constants. The result is valid only if nothing else differed.
func pythonToJSON(text string) []byte {
	var out []byte
	for text != "" {
		switch {
		case text[0] == '\'' || text[0] == '"':
			value, rest, ok := pythonString(text)
			if !ok {
				return nil
			}
			out, text = jsonscan.AppendString(out, value), rest
		case strings.HasPrefix(text, "True"):
			out, text = append(out, "true"...), text[len("True"):]
		case strings.HasPrefix(text, "False"):
			out, text = append(out, "false"...), text[len("False"):]
		case strings.HasPrefix(text, "None"):
			out, text = append(out, "null"...), text[len("None"):]
		default:
			out, text = append(out, text[0]), text[1:]
		}
	}
	return out
}

// pythonString reads the string literal that text begins with. Its escapes are Go's, except that \x
// gives a character and not a byte.
func pythonString(text string) (value []byte, rest string, ok bool) {
	quote, rest := text[0], text[1:]
	for rest != "" && rest[0] != quote {
		r, _, tail, err := strconv.UnquoteChar(rest, quote)
		if err != nil {
			return nil, "", false
		}
		value, rest = utf8.AppendRune(value, r), tail
	}
	rest, ok = strings.CutPrefix(rest, string(quote))
	return value, rest, ok
}
