package recording

import (
	"bytes"
	"container/list"
	"crypto/sha256"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/agenttrace/agenttrace/internal/match"
	"github.com/agenttrace/agenttrace/internal/redact"
)

// An Index hands out each recorded exchange once. It is safe for concurrent use.
type Index struct {
	groups []*group // those that leave out the least come first

	mu   sync.Mutex // also guards the queues, and each group's list
	used map[*Exchange]bool
}

// A group holds the requests that have the same credential fields masked. Those fields do not count,
// since a test may now send none, or a stand-in that is not masked. In other requests they do.
type group struct {
	Volatile
	exchanges []*Exchange
	queues    map[[sha256.Size]byte][]*queue // for each host
	masked    list.List                      // of the queues whose request has a mask in it
}

// A queue holds the exchanges of identical requests, in order.
type queue struct {
	essence   // with no value, unless the request has a mask in it
	exchanges []*Exchange
	next      int
}

func (q *queue) usedUp() bool { return q.next == len(q.exchanges) }

// NewIndex returns an index of exchanges, whose requests it masks as new ones will be.
func NewIndex(exchanges []*Exchange, v Volatile, mask Mask) *Index {
	ix := &Index{used: map[*Exchange]bool{}}
	groups := map[string]*group{}
	for _, x := range exchanges {
		x.Request = x.masked(mask)
		own := v.of(x.Request)
		name := strings.Join(own.Fields, " ")
		if groups[name] == nil {
			groups[name] = &group{Volatile: own, queues: map[[sha256.Size]byte][]*queue{}}
			ix.groups = append(ix.groups, groups[name])
		}
		groups[name].add(x)
	}
	slices.SortStableFunc(ix.groups, func(a, b *group) int { return len(a.Fields) - len(b.Fields) })
	return ix
}

var maskedMember = regexp.MustCompile(`"([\w.-]+)":\[?"` + regexp.QuoteMeta(redact.Mask))

// of returns v with the credential fields that are masked in r.
func (v Volatile) of(r Request) Volatile {
	if !bytes.Contains(r.Body.Data, []byte(redact.Mask)) {
		return v
	}
	var names []string
	for _, member := range maskedMember.FindAllSubmatch(r.Body.Data, -1) {
		names = append(names, string(member[1]))
	}
	slices.Sort(names)
	names = slices.DeleteFunc(slices.Compact(names), func(name string) bool { return !hidden(`{"` + name + `":"` + probe + `"}`) })
	v.Fields = slices.Concat(v.Fields, names)
	return v
}

func (g *group) add(x *Exchange) {
	g.exchanges = append(g.exchanges, x)
	e := g.essence(x.Request)
	key := e.key()
	i := slices.IndexFunc(g.queues[key], func(q *queue) bool { return q.host == e.host })
	if i < 0 {
		q := &queue{essence: e}
		if bytes.Contains(x.Body.Data, []byte(redact.Mask)) || strings.Contains(x.URL, redact.Mask) {
			g.masked.PushBack(q)
		} else {
			q.value = nil
		}
		i, g.queues[key] = len(g.queues[key]), append(g.queues[key], q)
	}
	q := g.queues[key][i]
	q.exchanges = append(q.exchanges, x)
}

func (e essence) key() [sha256.Size]byte { return sha256.Sum256([]byte(match.Key(e.value))) }

// A Match is what a recording has for a request.
type Match struct {
	Recorded []*Exchange // of identical requests; empty for a miss
	Next     int         // the position of the one to answer with; past the end if none is left
	Secrets  []string    // the request's words where the recording has masks; it is a match only if they are secrets
}

// Take finds the exchanges recorded for r, and uses one up.
func (ix *Index) Take(r Request) Match {
	essences := make([]essence, len(ix.groups))
	for i, g := range ix.groups {
		essences[i] = g.essence(r)
		if q := essences[i].choose(g.queues[essences[i].key()]); q != nil {
			ix.mu.Lock()
			defer ix.mu.Unlock()
			return ix.take(q, nil)
		}
	}
	ix.mu.Lock()
	defer ix.mu.Unlock()
	for i, g := range ix.groups {
		queues, words := g.throughMasks(essences[i])
		if q := essences[i].choose(queues); q != nil {
			return ix.take(q, words)
		}
	}
	return Match{}
}

func (ix *Index) take(q *queue, secrets []string) Match {
	m := Match{q.exchanges, q.next, secrets}
	if !q.usedUp() {
		q.next, ix.used[q.exchanges[m.Next]] = m.Next+1, true
	}
	return m
}

// choose returns the queue for e's host, or nil. A model's host is a setting of the machine,
// unless it is another provider's or the agent calls several.
func (e essence) choose(queues []*queue) *queue {
	if i := slices.IndexFunc(queues, func(q *queue) bool { return q.host == e.host }); i >= 0 {
		return queues[i]
	}
	if len(queues) == 1 && (e.provider == "" || queues[0].provider == "" || e.provider == queues[0].provider) {
		return queues[0]
	}
	return nil
}
