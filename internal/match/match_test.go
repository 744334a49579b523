package match

import (
	"bytes"
	"encoding/json"
	"encoding/json/jsontext"
	"fmt"
	"math/big"
	"math/rand/v2"
	"reflect"
	"testing"
	"time"
)

func TestSameJSON(t *testing.T) {
	for pair, want := range map[[2]string]bool{
		{`100`, `1e2`}: true, {`0.10`, `1E-1`}: true, {`-0`, `0.0e5`}: true, {`{"a":1,"b":"\u0078"}`, `{"b":"x", "a":1}`}: true,
		{`9007199254740993`, `9007199254740992`}: false, {`1`, `-1`}: false, {`1`, `10`}: false, {`1`, `"1"`}: false, {`[]`, `{}`}: false,
		{`[1,2]`, `[2,1]`}: false, {`["a","b"]`, `["ab"]`}: false, {`{"a":null}`, `{}`}: false, {`true`, `false`}: false, {`1 1`, `1`}: false,
		{`1e999999999999999999999`, `1e999999999999999999998`}: false, {`[[],1]`, `[[1]]`}: false,
	} {
		if got := SameJSON([]byte(pair[0]), []byte(pair[1])); got != want {
			t.Errorf("SameJSON%q = %v", pair, got)
		}
	}
}

func TestEssence(t *testing.T) {
	for pair, want := range map[[2]string]bool{
		{`{"q":"a"}`, `{"q":"a","n":0,"s":"","b":false,"l":[],"p":null,"o":{"n":0}}`}: true,
		{`{"l":[{"n":0}]}`, `{"l":[{}]}`}:                                             true, {``, `null`}: true, {`{"n":1}`, `" {\"n\":1}"`}: true,
		{`{"l":[0]}`, `{"l":[]}`}: false, {`{"b":true}`, `{}`}: false, {`{"n":1}`, `{}`}: false, {`{"s":"x"}`, `{}`}: false,
	} {
		a, _ := Essence([]byte(pair[0]))
		if b, _ := Essence([]byte(pair[1])); (a == b) != want {
			t.Errorf("%q: essences %q and %q", pair, a, b)
		}
	}
}

// TestBestIsMaximal compares the flow with plain augmenting paths, on lists long enough to need several phases.
func TestBestIsMaximal(t *testing.T) {
	rng := rand.New(rand.NewPCG(1, 1))
	for round := range 1000 {
		calls := func() (list []Call, sets []int) {
			for range rng.IntN(40) {
				set, args := rng.IntN(64), `{"z":0`
				for bit := range 6 {
					if set>>bit&1 != 0 {
						args += fmt.Sprintf(`,"k%d":1`, bit)
					}
				}
				list, sets = append(list, Call{"t", []byte(args + "}")}), append(sets, set)
			}
			return list, sets
		}
		want, wantSets := calls()
		got, gotSets := calls()
		rule, partner, size := []ArgRule{Subset, Superset}[round%2], map[int]int{}, 0
		var place func(w int, tried map[int]bool) bool
		place = func(w int, tried map[int]bool) bool {
			for g, set := range gotSets {
				if both := set & wantSets[w]; tried[g] || rule == Subset && both != set || rule == Superset && both != wantSets[w] {
					continue
				}
				tried[g] = true
				if other, taken := partner[g]; !taken || place(other, tried) {
					partner[g] = w
					return true
				}
			}
			return false
		}
		for w := range want {
			if place(w, map[int]bool{}) {
				size++
			}
		}
		if extra, missing := New(want, rule).Best(got); len(extra) != len(got)-size || len(missing) != len(want)-size {
			t.Fatalf("round %d: %d extra and %d missing, but %d of %d and %d can pair", round, len(extra), len(missing), size, len(got), len(want))
		}
	}
}

func FuzzDecode(f *testing.F) {
	for _, seed := range []string{` {"a": [1.50, true, null], "a\u00e9": {}} `, "\"\xff\\ud800\"", `[] 1`, `{"a":}`, `-`, ``} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, b []byte) {
		var want any
		dec := json.NewDecoder(bytes.NewReader(b))
		dec.UseNumber()
		valid := json.Valid(b) && dec.Decode(&want) == nil
		if got, ok := Decode(b); ok != valid || !reflect.DeepEqual(got, want) {
			t.Errorf("got %#v, %v; encoding/json gives %#v, %v", got, ok, want, valid)
		}
	})
}

// These two encode their unexported field by the newer of the methods that encoding/json calls.
type (
	streamed struct{ n int64 }
	appended struct{ text string }
)

func (s streamed) MarshalJSONTo(enc *jsontext.Encoder) error {
	return enc.WriteToken(jsontext.Int(s.n))
}
func (a appended) AppendText(b []byte) ([]byte, error) { return append(b, a.text...), nil }

func TestWanted(t *testing.T) {
	type inner struct {
		ID   int
		page int
	}
	type outer struct {
		inner
		When time.Time
		Aid  inner `json:"-"`
	}
	for _, tc := range []struct {
		v  any
		ok bool
	}{
		{inner{ID: 1}, true},
		{outer{inner{ID: 1}, time.Unix(1, 0), inner{page: 1}}, true},
		{[]any{nil, (*inner)(nil), big.NewInt(1)}, true},
		{[]any{streamed{1}, appended{"a"}}, true},
		{&inner{page: 1}, false},
		{outer{inner: inner{page: 1}}, false},
		{map[string]any{"list": []inner{{}, {page: 1}}}, false},
	} {
		if _, err := Wanted(tc.v); (err == nil) != tc.ok {
			t.Errorf("Wanted(%+v): %v", tc.v, err)
		}
	}
}
