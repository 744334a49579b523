package list

import (
	"math/rand/v2"
	"slices"
	"testing"
)

func TestNumberingAgreesWithASearch(t *testing.T) {
	rng := rand.New(rand.NewPCG(1, 2))
	for distinct := 1; distinct < 40; distinct++ {
		var n Numbering[int]
		var seen []int
		for range 300 {
			key := rng.IntN(distinct)
			isNew := !slices.Contains(seen, key)
			if isNew {
				seen = Push(seen, key)
			}
			if i, gotNew := n.Number(key); int(i) != slices.Index(seen, key) || gotNew != isNew {
				t.Fatalf("after %v, Number(%d) = %d, %v", seen, key, i, gotNew)
			}
		}
	}
}

func TestExtendClearsReusedRoom(t *testing.T) {
	list := []int{1, 2}[:1]
	*Extend(&list) += 5
	*Extend(&list) += 6
	if !slices.Equal(list, []int{1, 5, 6}) {
		t.Errorf("got %v, want [1 5 6]", list)
	}
}
