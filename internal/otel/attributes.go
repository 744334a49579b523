package otel

import (
	"fmt"
	"slices"
	"strconv"

	"github.com/agenttrace/agenttrace/internal/jsonscan"
)

// maxValueDepth is how deeply the lists and maps of one attribute may nest.
const maxValueDepth = 10_000

func (d *decoder) attributes(s *jsonscan.Scanner) Attrs {
	first := len(d.attrs)
	for range s.Array() {
		if d.compactAttribute(s) {
			continue
		}
		var a Attr
		for key := range s.Object() {
			switch string(key) {
			case "key":
				a.Key = d.keep(s.Bytes())
			case "value":
				start := len(d.buf)
				d.value(s, 0)
				a.Value = d.buf[start:]
			}
		}
		d.attrs = append(d.attrs, a)
	}
	return d.attrs[first:]
}

// compactAttribute reads an attribute in the layout that every exporter writes, or else reads nothing.
// Such attributes are most of a file.
func (d *decoder) compactAttribute(s *jsonscan.Scanner) bool {
	before := *s
	if s.Prefix(`{"key":`) {
		a := Attr{Key: d.keep(s.Bytes())}
		start, closer := len(d.buf), "}}"
		if s.Prefix(`,"value":{"stringValue":`) {
			d.buf = append(d.buf, s.Bytes()...)
		} else if closer = "}"; s.Prefix(`,"value":`) {
			d.value(s, 0)
		}
		if s.Prefix(closer) {
			a.Value = d.buf[start:]
			d.attrs = append(d.attrs, a)
			return true
		}
	}
	*s = before
	return false
}

// value appends an AnyValue to d.buf: as plain JSON, except that a string at depth 0 is its bare text.
func (d *decoder) value(s *jsonscan.Scanner, depth int) {
	if depth > maxValueDepth {
		s.Fail(fmt.Sprintf("an attribute nests deeper than the limit of %d levels", maxValueDepth))
		return
	}
	start := len(d.buf)
	for key := range s.Object() {
		if len(d.buf) > start || s.Null() {
			continue
		}
		switch string(key) {
		case "stringValue", "string_value", "bytesValue", "bytes_value":
			if depth == 0 {
				d.buf = append(d.buf, s.Bytes()...)
			} else {
				d.buf = jsonscan.AppendString(d.buf, s.Bytes())
			}
		case "intValue", "int_value":
			d.buf = strconv.AppendInt(d.buf, s.Int64(), 10)
		case "doubleValue", "double_value":
			d.buf = appendFloat(d.buf, s.Float())
		case "boolValue", "bool_value":
			d.buf = strconv.AppendBool(d.buf, s.Bool())
		case "arrayValue", "array_value":
			d.list(s, depth+1, "[]")
		case "kvlistValue", "kvlist_value":
			d.list(s, depth+1, "{}")
		}
	}
	if len(d.buf) == start && depth > 0 {
		d.buf = append(d.buf, "null"...)
	}
}

// list appends the values of an ArrayValue or a KeyValueList between the brackets.
func (d *decoder) list(s *jsonscan.Scanner, depth int, brackets string) {
	d.buf = append(d.buf, brackets[0])
	start := len(d.buf)
	for key := range s.Object() {
		if string(key) != "values" {
			continue
		}
		for range s.Array() {
			if len(d.buf) > start {
				d.buf = append(d.buf, ',')
			}
			if brackets == "[]" {
				d.value(s, depth)
			} else {
				d.member(s, depth)
			}
		}
	}
	d.buf = append(d.buf, brackets[1])
}

// member appends a KeyValue as a member of a JSON object.
func (d *decoder) member(s *jsonscan.Scanner, depth int) {
	start, name, named, valued := len(d.buf), []byte(`"":`), false, false
	for key := range s.Object() {
		switch {
		case string(key) == "key" && !valued && !named:
			d.buf, named = append(jsonscan.AppendString(d.buf, s.Bytes()), ':'), true
		case string(key) == "key" && !named:
			name = append(jsonscan.AppendString(nil, s.Bytes()), ':')
		case string(key) == "value" && !valued:
			d.value(s, depth)
			valued = true
		}
	}
	if !valued {
		d.buf = append(d.buf, "null"...)
	}
	if !named {
		d.buf = slices.Insert(d.buf, start, name...)
	}
}
