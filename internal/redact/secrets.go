package redact

import (
	"hash/maphash"
	"slices"
	"sync"
	"sync/atomic"
)

const (
	minSecret      = 8 // bytes; the search slides a window of this size
	maxSecret      = 16 << 10
	generationSize = 1 << 15
	searchChunk    = 32 << 10 // bytes searched under one hold of the lock, so that learning never waits long
)

// secrets is a bounded set of strings that can be searched for all at once.
// It keeps each one's length, hash and last bytes, so an entry's size does not depend on the secret's.
// When the newer generation is full the older is forgotten; a secret still in use is by then in both.
type secrets struct {
	any          atomic.Bool
	mu           sync.RWMutex
	newer, older *generation
}

type generation struct {
	seed    maphash.Seed
	hashes  map[uint64]struct{}
	lengths map[uint64][]uint16 // by a secret's last 8 bytes
	filter  []uint64            // a bit for each key of lengths; its size is a power of two
}

func (set *secrets) add(secret string) {
	set.mu.RLock()
	known := set.newer != nil && set.newer.has(secret)
	set.mu.RUnlock()
	if known {
		return
	}
	set.mu.Lock()
	defer set.mu.Unlock()
	if set.newer == nil || len(set.newer.hashes) >= generationSize {
		set.older = set.newer
		set.newer = &generation{seed: maphash.MakeSeed(), hashes: map[uint64]struct{}{}, lengths: map[uint64][]uint16{}}
	}
	set.newer.add(secret)
	set.any.Store(true)
}

// find appends the places of the secrets in s to spans.
func (set *secrets) find(s string, spans []span) []span {
	if !set.any.Load() {
		return spans
	}
	for from := minSecret - 1; from < len(s); from += searchChunk {
		set.mu.RLock()
		for _, g := range [...]*generation{set.newer, set.older} {
			if g != nil {
				spans = g.find(s[:min(from+searchChunk, len(s))], from, spans)
			}
		}
		set.mu.RUnlock()
	}
	return spans
}

func (g *generation) has(secret string) bool {
	_, ok := g.hashes[maphash.String(g.seed, secret)]
	return ok
}

func (g *generation) add(secret string) {
	g.hashes[maphash.String(g.seed, secret)] = struct{}{}
	tail, n := window(secret[len(secret)-minSecret:]), uint16(len(secret))
	if !slices.Contains(g.lengths[tail], n) {
		g.lengths[tail] = append(g.lengths[tail], n)
	}
	// A word of filter for each tail lets under 2% of ordinary text through to the map.
	if len(g.lengths) > len(g.filter) {
		g.filter = make([]uint64, max(16, 2*len(g.filter)))
		for tail := range g.lengths {
			word, bit := filterBit(g.filter, tail)
			*word |= bit
		}
	}
	word, bit := filterBit(g.filter, tail)
	*word |= bit
}

func window(s string) (w uint64) {
	for i := range len(s) {
		w = w<<8 | uint64(s[i])
	}
	return w
}

func filterBit(filter []uint64, tail uint64) (word *uint64, bit uint64) {
	h := tail * 0x9e3779b97f4a7c15 // the golden ratio spreads the bytes over the high bits
	return &filter[h>>40&uint64(len(filter)-1)], 1 << (h >> 58)
}

// find appends the secrets whose last byte is in s[from:].
func (g *generation) find(s string, from int, spans []span) []span {
	filter, tail := g.filter, window(s[from+1-minSecret:from])
	for i := from; i < len(s); i++ {
		tail = tail<<8 | uint64(s[i])
		if word, bit := filterBit(filter, tail); *word&bit != 0 {
			spans = g.endingAt(s[:i+1], tail, spans)
		}
	}
	return spans
}

func (g *generation) endingAt(s string, tail uint64, spans []span) []span {
	for _, n := range g.lengths[tail] {
		if start := len(s) - int(n); start >= 0 && g.has(s[start:]) {
			spans = append(spans, span{start: start, end: len(s)})
		}
	}
	return spans
}
