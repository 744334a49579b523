package match

import (
	"encoding/json"
	"maps"
	"math/big"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/agenttrace/agenttrace/internal/jsonscan"
)

// Decode parses JSON as encoding/json would into an interface, and keeps its numbers exact.
func Decode(b []byte) (v any, ok bool) {
	s := jsonscan.New(b)
	v = decode(s)
	if s.End() != nil {
		return nil, false
	}
	return v, true
}

func decode(s *jsonscan.Scanner) any {
	switch s.Peek() {
	case jsonscan.Object:
		object := map[string]any{}
		for key := range s.Object() {
			object[validText(string(key))] = decode(s)
		}
		return object
	case jsonscan.Array:
		array := []any{}
		for range s.Array() {
			array = append(array, decode(s))
		}
		return array
	case jsonscan.String:
		return validText(s.Str())
	case jsonscan.Number:
		return json.Number(s.Raw())
	case jsonscan.Bool:
		return s.Bool()
	}
	s.Skip()
	return nil
}

// validText replaces each byte that is not UTF-8, as writing the value to a file would.
func validText(s string) string {
	if utf8.ValidString(s) {
		return s
	}
	return string([]rune(s))
}

// SameJSON reports whether a and b are valid and spell the same value.
func SameJSON(a, b []byte) bool {
	x, okX := Decode(a)
	y, okY := Decode(b)
	return okX && okY && canonical(x) == canonical(y)
}

// Key returns a text that equal values share, and no others. v is made of the types that [Decode] gives.
func Key(v any) string { return canonical(v) }

// arguments decodes a call's arguments. Providers hand them over as a string
// that holds an object, and programs pass that on, so it counts as the object.
func arguments(b []byte) any {
	if len(b) == 0 {
		return map[string]any{}
	}
	v, _ := Decode(b)
	if s, ok := v.(string); ok && strings.HasPrefix(strings.TrimSpace(s), "{") {
		if inner, ok := Decode([]byte(s)); ok {
			return inner
		}
	}
	return v
}

// canonical returns a text that equal values share, and no others.
func canonical(v any) string {
	var b strings.Builder
	var write func(v any)
	write = func(v any) {
		switch v := v.(type) {
		case map[string]any:
			b.WriteByte('{')
			for _, key := range slices.Sorted(maps.Keys(v)) {
				write(key)
				write(v[key])
			}
			b.WriteByte('}')
		case []any:
			b.WriteByte('[')
			for _, elem := range v {
				write(elem)
			}
			b.WriteByte(']')
		case string:
			b.WriteString(strconv.Itoa(len(v)) + `"` + v)
		case json.Number:
			b.WriteString("#" + canonicalNumber(string(v)) + ";")
		case bool:
			b.WriteString(strconv.FormatBool(v))
		default:
			b.WriteString("null")
		}
	}
	write(v)
	return b.String()
}

// canonicalNumber spells 100, 1e2 and 100.0 alike, and loses no digit.
func canonicalNumber(n string) string {
	mantissa, exponent, _ := strings.Cut(strings.ToLower(n), "e")
	mantissa, negative := strings.CutPrefix(mantissa, "-")
	whole, fraction, _ := strings.Cut(mantissa, ".")
	digits := strings.TrimRight(whole+fraction, "0")
	power := big.NewInt(int64(len(whole) - len(digits)))
	if e, ok := new(big.Int).SetString(exponent, 10); ok {
		power.Add(power, e)
	}
	if digits = strings.TrimLeft(digits, "0"); digits == "" {
		return "0"
	}
	if negative {
		digits = "-" + digits
	}
	return digits + "e" + power.String()
}

// Essence returns a text shared by arguments that say the same to a Go function.
// Decoding into a struct adds zero values and omitempty removes them, so those
// do not count. If the arguments are an object with one member, sole is the
// essence of its value, which is what a function of one parameter is given.
func Essence(args []byte) (essence, sole string) {
	v := arguments(args)
	if object, ok := v.(map[string]any); ok && len(object) == 1 {
		for _, value := range object {
			sole = canonical(dropZeros(value))
		}
	}
	return canonical(dropZeros(v)), sole
}

func dropZeros(v any) any {
	switch v := v.(type) {
	case nil:
		return map[string]any{}
	case map[string]any:
		for key, value := range v {
			if v[key] = dropZeros(value); isZero(v[key]) {
				delete(v, key)
			}
		}
	case []any:
		for i, elem := range v {
			if elem != nil {
				v[i] = dropZeros(elem)
			}
		}
	}
	return v
}

func isZero(v any) bool {
	switch v := v.(type) {
	case map[string]any:
		return len(v) == 0
	case []any:
		return len(v) == 0
	case json.Number:
		return canonicalNumber(string(v)) == "0"
	}
	return v == "" || v == false
}
