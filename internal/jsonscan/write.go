package jsonscan

import (
	"encoding/json"
	"encoding/json/jsontext"
	jsonv2 "encoding/json/v2"
	"errors"
	"reflect"
	"sync"
)

// Marshal is [json.Marshal] without the escapes for HTML, so the result is not for embedding in a page.
// Users' types keep the meaning they have under encoding/json, whose version 2 refuses some of them.
func Marshal(v any) ([]byte, error) {
	if isEndless(reflect.ValueOf(v)) {
		return nil, errEndless
	}
	b, err := jsonv2.Marshal(v, marshalOptions())
	if errors.Is(err, errEndless) {
		return nil, errEndless
	}
	return b, err
}

var errEndless = &json.UnsupportedValueError{Str: "a pointer that leads back to itself"}

var marshalOptions = sync.OnceValue(func() json.Options {
	guard := jsonv2.MarshalToFunc(func(_ *jsontext.Encoder, p **any) error {
		if isEndless(reflect.ValueOf(p)) {
			return errEndless
		}
		return errors.ErrUnsupported // encode it as usual
	})
	return jsonv2.JoinOptions(json.DefaultOptionsV1(),
		jsontext.EscapeForHTML(false), jsontext.EscapeForJS(false), jsonv2.WithMarshalers(guard))
})

// isEndless finds a cycle of nothing but pointers and interfaces. encoding/json looks for
// cycles only once its output is deeply nested, so on such a one it overflows the stack.
func isEndless(v reflect.Value) bool {
	for range 1000 {
		if v.Kind() != reflect.Pointer && v.Kind() != reflect.Interface {
			return false
		}
		v = v.Elem()
	}
	return true
}

// AppendString appends text to dst as [Marshal] spells it.
func AppendString[T ~string | ~[]byte](dst []byte, text T) []byte {
	dst, _ = jsontext.AppendQuote(dst, text) // the error says that a byte was not UTF-8, and became U+FFFD
	return dst
}

// AppendCompact appends value, which must be valid JSON, without the white space between its tokens.
func AppendCompact(dst, value []byte) []byte {
	start := 0
	for i := 0; i < len(value); i++ {
		switch c := value[i]; {
		case c == '"':
			for i = plainEnd(value, i+1); i < len(value) && value[i] != '"'; {
				i = plainEnd(value, min(i+2, len(value)))
			}
		case c <= ' ':
			dst = append(dst, value[start:i]...)
			start = i + 1
		}
	}
	return append(dst, value[start:]...)
}
