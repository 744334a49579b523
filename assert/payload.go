package assert

import (
	"bytes"
	"encoding/json"
	"encoding/json/jsontext"
	jsonv2 "encoding/json/v2"
	"errors"
	"fmt"
	"reflect"
	"strings"
	"sync"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/agenttrace/agenttrace"
	"github.com/agenttrace/agenttrace/internal/jsonscan"
	"github.com/agenttrace/agenttrace/internal/match"
	"github.com/agenttrace/agenttrace/internal/text"
)

// Each checks that f returns nil for every run that the selector matches, of
// which there must be one.
func Each(t testing.TB, src Source, selector string, f func(agenttrace.Run) error) bool {
	t.Helper()
	return check(t, src, "the check of each "+selector, func(s subject) *failure {
		if f == nil {
			return s.cannot("the function is nil")
		}
		return s.each(selector, "fails the check", f)
	})
}

// Input checks that the input of every run that the selector matches, decoded
// into want's type, equals want by [cmp.Equal]. A field that the type lacks is
// a difference. Where want holds a value in an interface, as in a
// map[string]any, that value's type is decoded into, so 3 equals 3 and large
// integers stay exact. A [json.RawMessage] is compared as JSON.
func Input(t testing.TB, src Source, selector string, want any, opts ...cmp.Option) bool {
	t.Helper()
	return check(t, src, "the input of "+selector, func(s subject) *failure {
		return s.eachPayload(selector, agenttrace.Run.Input, want, opts)
	})
}

// Output is like [Input], for the output of each run.
func Output(t testing.TB, src Source, selector string, want any, opts ...cmp.Option) bool {
	t.Helper()
	return check(t, src, "the output of "+selector, func(s subject) *failure {
		return s.eachPayload(selector, agenttrace.Run.Output, want, opts)
	})
}

func (s subject) each(selector, says string, f func(agenttrace.Run) error) *failure {
	sel, failed := s.require(selector)
	if failed != nil {
		return failed
	}
	errs := map[agenttrace.Run]error{}
	bad := where(sel.runs, func(r agenttrace.Run) bool {
		err := f(r)
		if err != nil && len(errs) < maxOffenders {
			errs[r] = err
		}
		return err != nil
	})
	if len(bad) == 0 {
		return nil
	}
	return s.fail("held in %d of %s", len(sel.runs)-len(bad), text.Count(len(sel.runs), "run")).blame(bad, func(r agenttrace.Run) evidence {
		e := s.pointAt(r, says)
		e.details = strings.Split(s.Redact(errs[r].Error()), "\n")
		return e
	})
}

func (s subject) eachPayload(selector string, payloadOf func(agenttrace.Run) json.RawMessage, want any, opts []cmp.Option) *failure {
	// Runs that are meant to have one value mostly have the same bytes.
	var last json.RawMessage
	var verdict error
	return s.each(selector, "differs", func(r agenttrace.Run) error {
		payload := payloadOf(r)
		if payload == nil {
			return errors.New("none was recorded")
		}
		if !bytes.Equal(payload, last) {
			last, verdict = payload, s.compare(payload, want, opts)
		}
		return verdict
	})
}

func (s subject) compare(payload json.RawMessage, want any, opts []cmp.Option) (err error) {
	if raw, ok := want.(json.RawMessage); ok || want == nil {
		if want == nil {
			raw = json.RawMessage("null")
		}
		if !match.SameJSON(payload, raw) {
			return fmt.Errorf("got %s, want %s", s.preview(payload), s.preview(raw))
		}
		return nil
	}
	defer func() {
		if p := recover(); p != nil {
			// go-cmp goes on to advise options for unexported fields, which are never recorded.
			cause, _, _ := strings.Cut(fmt.Sprint(p), ":\n")
			err = errors.New("the comparison panicked: " + cause)
		}
	}()
	got, err := decodeLike(payload, reflect.ValueOf(want))
	if err != nil {
		return fmt.Errorf("got %s, which does not fit %T: %w", s.preview(payload), want, err)
	}
	diffs := differences{subject: s}
	if !cmp.Equal(got.Interface(), want, cmp.Options(opts), rawAsJSON, cmp.Reporter(&diffs)) {
		return errors.New(strings.Join(diffs.lines, "\n"))
	}
	return nil
}

// rawAsJSON leaves empty values to the user's options: go-cmp panics where two apply.
var rawAsJSON = cmp.FilterValues(
	func(a, b json.RawMessage) bool { return len(a) > 0 && len(b) > 0 },
	cmp.Comparer(func(a, b json.RawMessage) bool { return match.SameJSON(a, b) }))

// decodeLike decodes payload into a new value of like's type.
func decodeLike(payload []byte, like reflect.Value) (reflect.Value, error) {
	switch like.Kind() {
	case reflect.Pointer, reflect.Map, reflect.Slice:
	default:
		if string(payload) == "null" { // the decoder would leave a zero value, equal to a zero want
			return reflect.Value{}, errors.New("it is null")
		}
	}
	got := reflect.New(like.Type())
	if err := jsonv2.Unmarshal(payload, got.Interface(), lossless()); err != nil {
		return reflect.Value{}, err
	}
	return retype(got.Elem(), like), nil
}

// lossless is how encoding/json decodes, less the ways in which it drops part of a payload:
// unknown members, the end of a list that is longer than its array, and digits of a number.
var lossless = sync.OnceValue(func() json.Options {
	exactNumbers := jsonv2.UnmarshalFromFunc(func(dec *jsontext.Decoder, v *any) error {
		if dec.PeekKind() != jsontext.KindNumber {
			return errors.ErrUnsupported
		}
		number, err := dec.ReadValue()
		*v = json.Number(number)
		return err
	})
	return jsonv2.JoinOptions(json.DefaultOptionsV1(),
		jsonv2.RejectUnknownMembers(true), json.UnmarshalArrayFromAnyLength(false), jsonv2.WithUnmarshalers(exactNumbers))
})

// retype gives each value that got holds in an interface the type of its
// counterpart in like, where it fits.
func retype(got, like reflect.Value) reflect.Value {
	set := func(got, like reflect.Value) {
		if got.CanSet() {
			got.Set(retype(got, like))
		}
	}
	switch got.Kind() {
	case reflect.Interface:
		if got.IsNil() || like.IsNil() {
			break
		}
		if got.Elem().Type() == like.Elem().Type() {
			return retype(got.Elem(), like.Elem())
		}
		if payload, err := json.Marshal(got.Interface()); err == nil {
			if v, err := decodeLike(payload, like.Elem()); err == nil {
				return v
			}
		}
	case reflect.Pointer:
		if !got.IsNil() && !like.IsNil() {
			set(got.Elem(), like.Elem())
		}
	case reflect.Struct:
		for i := range got.NumField() {
			set(got.Field(i), like.Field(i))
		}
	case reflect.Slice, reflect.Array:
		for i := range min(got.Len(), like.Len()) {
			set(got.Index(i), like.Index(i))
		}
	case reflect.Map:
		for _, key := range got.MapKeys() {
			if other := like.MapIndex(key); other.IsValid() {
				got.SetMapIndex(key, retype(got.MapIndex(key), other))
			}
		}
	}
	return got
}

// differences lists where two values differ. It stands in for cmp.Diff, whose
// text is unstable on purpose, and may split a secret where no mask finds it.
type differences struct {
	subject
	path  cmp.Path
	lines []string
}

func (d *differences) PushStep(step cmp.PathStep) { d.path = append(d.path, step) }

func (d *differences) PopStep() { d.path = d.path[:len(d.path)-1] }

func (d *differences) Report(result cmp.Result) {
	if result.Equal() {
		return
	}
	var at, field string
	for i, step := range d.path {
		switch step := step.(type) {
		case cmp.StructField:
			at += step.String()
			// The name that marks a secret is the one in the payload.
			if field, _, _ = strings.Cut(d.path[i-1].Type().Field(step.Index()).Tag.Get("json"), ","); field == "" {
				field = step.Name()
			}
		case cmp.MapIndex:
			at, field = at+step.String(), fmt.Sprint(step.Key())
		case cmp.SliceIndex:
			i, j := step.SplitKeys()
			at += fmt.Sprintf("[%d]", max(i, j))
		}
	}
	if at != "" {
		at = "at " + at + ": "
	}
	got, want := d.path.Last().Values()
	d.lines = append(d.lines, fmt.Sprintf("%sgot %s, want %s", at, d.show(field, got), d.show(field, want)))
}

// show masks a value under its field's name, which may be what marks it as a secret.
func (d *differences) show(field string, v reflect.Value) string {
	if !v.IsValid() {
		return "nothing"
	}
	var member map[string]json.RawMessage
	if v.CanInterface() {
		if b, err := jsonscan.Marshal(map[string]any{field: v.Interface()}); err == nil && json.Unmarshal([]byte(d.Redact(string(b))), &member) == nil {
			for _, value := range member {
				return d.preview(value)
			}
		}
	}
	return "a value of type " + v.Type().String()
}
