package text

import (
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
)

func TestLine(t *testing.T) {
	for in, want := range map[string]string{
		"héllo":             "héllo",
		"héllo!":            "héllo… (1 byte more)",
		"a\n\x1b\u202e\xff": `a\n\x1b\u202e\xff`,
	} {
		if got := Line(in, 5); got != want {
			t.Errorf("Line(%q) = %q, want %q", in, got, want)
		}
	}
}

func TestDollars(t *testing.T) {
	for usd, want := range map[float64]string{0: "$0.000000", 2e-8: "$0.00000002", 1.5: "$1.500000"} {
		if got := Dollars(usd); got != want {
			t.Errorf("Dollars(%v) = %s, want %s", usd, got, want)
		}
	}
}

func TestDiff(t *testing.T) {
	got := Diff(strings.Split("abcdefghijk", ""), strings.Split("aXcdefghik", ""))
	want := []string{"@@ line 1", "  a", "- b", "+ X", "  c", "  d", "@@ line 8", "  h", "  i", "- j", "  k"}
	if !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestEditScriptIsWholeAndShortest(t *testing.T) {
	rng := rand.New(rand.NewPCG(1, 2))
	lines := func(n int) (list []string) {
		for range n {
			list = append(list, string(rune('a'+rng.IntN(4))))
		}
		return list
	}
	for round := range 2000 {
		old, new := lines(rng.IntN(10)), lines(rng.IntN(10))
		if round == 0 {
			old, new = lines(3000), lines(3000) // past maxEdits
		}
		var gotOld, gotNew []string
		script := editScript(old, new)
		for _, e := range script {
			if e.op != '+' {
				gotOld = append(gotOld, e.text)
			}
			if e.op != '-' {
				gotNew = append(gotNew, e.text)
			}
		}
		common := make([]int, len(new)+1)
		for _, a := range old {
			above := slices.Clone(common)
			for j, b := range new {
				if common[j+1] = max(above[j+1], common[j]); a == b {
					common[j+1] = above[j] + 1
				}
			}
		}
		if !slices.Equal(gotOld, old) || !slices.Equal(gotNew, new) || round > 0 && len(script) != len(old)+len(new)-common[len(new)] {
			t.Fatalf("%v to %v: %v", old, new, script)
		}
	}
}
