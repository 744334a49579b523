package match

import (
	"encoding"
	"encoding/json/v2"
	"fmt"
	"reflect"

	"github.com/agenttrace/agenttrace/internal/jsonscan"
)

// Wanted encodes a value that a test expects. It refuses one whose JSON
// would leave out part of what the test wrote, since that part would then match anything.
func Wanted(v any) ([]byte, error) {
	b, err := jsonscan.Marshal(v)
	if err == nil { // so v has no cycle that JSON follows
		err = findUnexported(reflect.ValueOf(v))
	}
	return b, err
}

func findUnexported(v reflect.Value) error {
	if !v.IsValid() || encodesItself(v.Type()) || v.CanAddr() && encodesItself(v.Addr().Type()) {
		return nil
	}
	switch v.Kind() {
	case reflect.Pointer, reflect.Interface:
		return findUnexported(v.Elem())
	case reflect.Slice, reflect.Array, reflect.Map:
		for _, elem := range v.Seq2() {
			if err := findUnexported(elem); err != nil {
				return err
			}
		}
	case reflect.Struct:
		for field, value := range v.Fields() {
			if field.Tag.Get("json") == "-" || value.IsZero() {
				continue
			}
			if !field.IsExported() && (!field.Anonymous || reflect.Indirect(value).Kind() != reflect.Struct) {
				return fmt.Errorf("the field %s is unexported, so it is never recorded and cannot be compared", field.Name)
			}
			if err := findUnexported(value); err != nil {
				return err
			}
		}
	}
	return nil
}

func encodesItself(t reflect.Type) bool {
	return implements[json.Marshaler](t) || implements[json.MarshalerTo](t) ||
		implements[encoding.TextMarshaler](t) || implements[encoding.TextAppender](t)
}

func implements[I any](t reflect.Type) bool {
	return t.Implements(reflect.TypeFor[I]())
}
