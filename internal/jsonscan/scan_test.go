package jsonscan

import (
	"bytes"
	"encoding/json"
	"errors"
	"math/rand/v2"
	"reflect"
	"strings"
	"testing"
	"unicode/utf8"
)

const sample = `{"model":"m-5","n":-12.5e+1,"ok":true,"no":false,"nil":null,"é\u00e9":"a\"b\\\/\b\f\n\r\t\ud83d\ude00\ud83d!",
	"tags": [ "a long enough string to fill words" , [ ], { }, 0, 10 ],"usage":{"in":"12","out":3}}`

func decode(s *Scanner) any {
	switch s.Peek() {
	case Object:
		m := map[string]any{}
		for key := range s.Object() {
			m[string(key)] = decode(s)
		}
		return m
	case Array:
		list := []any{}
		for range s.Array() {
			list = append(list, decode(s))
		}
		return list
	case String:
		return s.Str()
	case Number:
		return s.Float()
	case Bool:
		return s.Bool()
	}
	s.Skip()
	return nil
}

// agree holds the package to encoding/json on one input.
func agree(t *testing.T, data []byte) {
	t.Helper()
	if quoted, err := Marshal(string(data)); err != nil || !bytes.Equal(AppendString(nil, data), quoted) {
		t.Fatalf("AppendString(%q) = %s, want %s", data, AppendString(nil, data), quoted)
	}
	if len(data) > 10_000 {
		return // may pass the depth limit of encoding/json
	}
	if got, want := Valid(data), json.Valid(data); got != want {
		t.Fatalf("Valid(%q) = %v, want %v", data, got, want)
	}
	s := New(data)
	got := decode(s)
	var want any
	err := json.Unmarshal(data, &want)
	if (s.End() == nil) != (err == nil) {
		t.Fatalf("%q: got error %v, want %v", data, s.Err(), err)
	}
	if err != nil || !utf8.Valid(data) {
		return
	}
	if value := bytes.TrimSpace(data); value[0] == '{' || value[0] == '[' {
		var f Framer
		for n := range len(value) + 1 {
			if end, ok := f.End(value[:n]); ok != (n == len(value)) || ok && end != n {
				t.Fatalf("Framer.End(%q) = %d, %v", value[:n], end, ok)
			}
		}
	}
	if !reflect.DeepEqual(got, want) {
		t.Fatalf("%q: got %#v, want %#v", data, got, want)
	}
	var compact bytes.Buffer
	if err := json.Compact(&compact, data); err != nil || !bytes.Equal(AppendCompact(nil, data), compact.Bytes()) {
		t.Fatalf("AppendCompact(%q) = %q, want %q", data, AppendCompact(nil, data), compact.Bytes())
	}
}

func TestAgreesWithEncodingJSON(t *testing.T) {
	const alphabet = "{}[]\",:\\u0 1-.eE\n\x00\x1f\xa2\xdc\xff!#]tn"
	rng := rand.New(rand.NewPCG(1, 2))
	for range 20_000 {
		data := []byte(sample)
		for range rng.IntN(3) {
			data[rng.IntN(len(data))] = alphabet[rng.IntN(len(alphabet))]
		}
		agree(t, data)
	}
}

func FuzzScanner(f *testing.F) {
	f.Add([]byte(sample))
	f.Add([]byte("\b\f\u2028\u2029\ufffd\xff\x7f<&"))
	f.Fuzz(agree)
}

func TestEveryPrefixIsTruncated(t *testing.T) {
	for n := range len(sample) {
		s := New([]byte(sample[:n]))
		s.Skip()
		if e, ok := errors.AsType[*Error](s.Err()); !ok || !e.Truncated || e.Offset != n {
			t.Fatalf("first %d bytes: got %v, want a cut at that offset", n, s.Err())
		}
	}
}

func TestInt(t *testing.T) {
	for text, want := range map[string]int64{
		`12`: 12, `"12"`: 12, `-3`: -3, `12.0`: 12, `1e3`: 1000, `null`: 0,
		`"9223372036854775807"`: 1<<63 - 1, `-9223372036854775808`: -1 << 63,
	} {
		if s := New([]byte(text)); s.Int64() != want || s.End() != nil {
			t.Errorf("%s: want %d; error %v", text, want, s.Err())
		}
	}
	for _, text := range []string{`1.5`, `""`, `"x"`, `"NaN"`, `9223372036854775808`, `true`, `[1]`} {
		if s := New([]byte(text)); s.Int64() != 0 || s.Err() == nil {
			t.Errorf("%s: want an error", text)
		}
		if s := NewLenient([]byte(text)); s.Int64() != 0 || s.End() != nil {
			t.Errorf("%s, lenient: want zero and no error, got %v", text, s.Err())
		}
	}
}

func TestBreakAndFind(t *testing.T) {
	s := New([]byte(`[{"a":1,"b":[2]},7]`))
	last := 0
	for i := range s.Array() {
		if i == 1 {
			last = s.Int()
			break
		}
		for range s.Object() {
			break
		}
	}
	if err := s.End(); err != nil || last != 7 {
		t.Errorf("got %d, %v; want 7", last, err)
	}
	if s := New([]byte(sample)); !s.Find("usage") || !s.Find("out") || s.Int() != 3 {
		t.Error("usage.out was not found")
	}
	if New([]byte(sample)).Find("out") {
		t.Error("Find matched a nested key")
	}
}

func TestDepthLimit(t *testing.T) {
	nested := func(n int) []byte { return []byte(strings.Repeat("[", n) + strings.Repeat("]", n)) }
	if !Valid(nested(MaxDepth)) || Valid(nested(MaxDepth+1)) {
		t.Errorf("the limit is not at %d", MaxDepth)
	}
}

func TestNoAllocation(t *testing.T) {
	data := []byte(`{"model":"m","skip":{"a":[1.5]},"ns":[1,"2",3.0]}`)
	sum := 0
	allocs := testing.AllocsPerRun(10, func() {
		s := New(data)
		for key := range s.Object() {
			if string(key) == "ns" {
				for range s.Array() {
					sum += s.Int()
				}
			}
		}
	})
	if allocs != 0 || sum != 66 {
		t.Errorf("got %v allocations and sum %d, want 0 and 66", allocs, sum)
	}
}

func BenchmarkValid(b *testing.B) {
	data := []byte("[" + strings.Repeat(sample+",", 1000) + "0]")
	b.SetBytes(int64(len(data)))
	for b.Loop() {
		Valid(data)
	}
}
