// Package peek reads the exported fields of values whose types the project cannot import.
// Whatever is missing, nil or of another type reads as zero.
package peek

import (
	"iter"
	"reflect"
)

// A Value is a value with its pointers and interfaces followed. The zero Value is missing.
type Value struct{ v reflect.Value }

// Of returns x as a Value.
func Of(x any) Value { return follow(reflect.ValueOf(x)) }

func follow(v reflect.Value) Value {
	const most = 8 // a pointer may point to itself
	for range most {
		if v.Kind() != reflect.Pointer && v.Kind() != reflect.Interface {
			break
		}
		v = v.Elem()
	}
	return Value{v}
}

// Exists reports whether there is a value.
func (v Value) Exists() bool { return v.v.IsValid() }

// Field returns a struct's field, or that of a field, by the path of their names.
func (v Value) Field(path ...string) Value {
	for _, name := range path {
		if v.v.Kind() != reflect.Struct {
			return Value{}
		}
		f, ok := v.v.Type().FieldByName(name)
		if !ok || !f.IsExported() {
			return Value{}
		}
		field, _ := v.v.FieldByIndexErr(f.Index) // zero under a nil embedded pointer
		v = follow(field)
	}
	return v
}

// Or returns v if it exists, and otherwise w.
func (v Value) Or(w Value) Value {
	if v.Exists() {
		return v
	}
	return w
}

// Result calls a method that takes no arguments, and returns its first result.
func (v Value) Result(name string) Value {
	if !v.Exists() {
		return Value{}
	}
	receiver := v.v
	if receiver.CanAddr() {
		receiver = receiver.Addr()
	}
	if method := receiver.MethodByName(name); method.IsValid() && method.Type().NumIn() == 0 {
		for _, result := range method.Call(nil) {
			return follow(result)
		}
	}
	return Value{}
}

// Items yields the elements of a slice.
func (v Value) Items() iter.Seq[Value] {
	return func(yield func(Value) bool) {
		for i := 0; v.v.Kind() == reflect.Slice && i < v.v.Len() && yield(follow(v.v.Index(i))); i++ {
		}
	}
}

// Text returns a value of any string type.
func (v Value) Text() string {
	if v.v.Kind() != reflect.String {
		return ""
	}
	return v.v.String()
}

// Int returns a value of any integer type.
func (v Value) Int() int {
	switch {
	case v.v.CanInt():
		return int(v.v.Int())
	case v.v.CanUint():
		return int(v.v.Uint())
	}
	return 0
}

// Address returns the first byte of a value that was reached through a pointer, to identify it by, or nil.
func (v Value) Address() *byte {
	if !v.v.CanAddr() || v.v.Type().Size() == 0 {
		return nil
	}
	return (*byte)(v.v.Addr().UnsafePointer())
}

// Any returns the value itself, or nil.
func (v Value) Any() any {
	if !v.Exists() {
		return nil
	}
	return v.v.Interface()
}

// Err returns a value that is an error, or nil.
func (v Value) Err() error {
	if v.v.CanAddr() {
		if err, ok := v.v.Addr().Interface().(error); ok {
			return err
		}
	}
	err, _ := v.Any().(error)
	return err
}
