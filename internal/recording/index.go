package recording

import (
	"bytes"
	"crypto/sha256"
	"maps"
	"regexp"
	"slices"
	"strings"
	"sync"
	"unicode"

	"github.com/agenttrace/agenttrace/internal/match"
	"github.com/agenttrace/agenttrace/internal/redact"
)

// An Index hands out each recorded exchange once. It is safe for concurrent use.
type Index struct {
	volatile  Volatile
	exchanges []*Exchange
	queues    map[[sha256.Size]byte][]*queue // for each host

	mu     sync.Mutex
	used   map[*Exchange]bool
	masked []*queue // those whose request has a mask in it
}

// A queue holds the exchanges of identical requests, in order.
type queue struct {
	essence   // with no value, unless the request has a mask in it
	exchanges []*Exchange
	next      int // guarded by the Index
}

var maskedMember = regexp.MustCompile(`"[\w.-]+":\[?"` + regexp.QuoteMeta(redact.Mask))

// NewIndex returns an index of exchanges, whose requests it masks as new ones will be.
func NewIndex(exchanges []*Exchange, v Volatile, mask Mask) *Index {
	// Where a real credential was masked, a test may now send none, or a stand-in that is not.
	v.Fields = slices.Clone(v.Fields)
	for _, x := range exchanges {
		if x.Request = x.masked(mask); !bytes.Contains(x.Body.Data, []byte(redact.Mask)) {
			continue
		}
		for _, member := range maskedMember.FindAll(x.Body.Data, -1) {
			name, _, _ := bytes.Cut(member[1:], []byte(`"`))
			if name := string(name); !slices.Contains(v.Fields, name) && hidden(`{"`+name+`":"`+probe+`"}`) {
				v.Fields = append(v.Fields, name)
			}
		}
	}

	ix := &Index{volatile: v, exchanges: exchanges, queues: map[[sha256.Size]byte][]*queue{}, used: map[*Exchange]bool{}}
	for _, x := range exchanges {
		e := v.essence(x.Request)
		key := e.key()
		i := slices.IndexFunc(ix.queues[key], func(q *queue) bool { return q.host == e.host })
		if i < 0 {
			q := &queue{essence: e}
			if bytes.Contains(x.Body.Data, []byte(redact.Mask)) || strings.Contains(x.URL, redact.Mask) {
				ix.masked = append(ix.masked, q)
			} else {
				q.value = nil
			}
			i, ix.queues[key] = len(ix.queues[key]), append(ix.queues[key], q)
		}
		q := ix.queues[key][i]
		q.exchanges = append(q.exchanges, x)
	}
	return ix
}

func (e essence) key() [sha256.Size]byte { return sha256.Sum256([]byte(match.Key(e.value))) }

// Take returns the exchanges recorded for r, and the position of the one to answer it with, which it uses up.
// The position is past the end if there is none left.
// learn is given any secrets of r that only the recording knew to mask.
func (ix *Index) Take(r Request, learn func(secret string)) (recorded []*Exchange, next int) {
	e := ix.volatile.essence(r)
	queues := ix.queues[e.key()]
	ix.mu.Lock()
	defer ix.mu.Unlock()
	if queues == nil {
		queues = ix.throughMasks(e, learn)
	}
	i := slices.IndexFunc(queues, func(q *queue) bool { return q.host == e.host })
	if i < 0 {
		// A model's host is a setting of the machine, unless it is another provider's or the agent calls several.
		if i = 0; len(queues) != 1 || e.provider != "" && queues[0].provider != "" && e.provider != queues[0].provider {
			return nil, 0
		}
	}
	q := queues[i]
	if next = q.next; next < len(q.exchanges) {
		q.next, ix.used[q.exchanges[next]] = next+1, true
	}
	return q.exchanges, next
}

// throughMasks finds the request that is e with some words masked. A recording is masked knowing all of a
// test's secrets, and a replay may not yet have seen that a word in a prompt is a password.
func (ix *Index) throughMasks(e essence, learn func(string)) []*queue {
	usedUp := func(q *queue) bool { return q.next == len(q.exchanges) }
	for len(ix.masked) > 0 && usedUp(ix.masked[0]) {
		ix.masked = ix.masked[1:]
	}
	for _, q := range ix.masked {
		var secrets []string
		if !usedUp(q) && unmasks(q.value, e.value, &secrets) {
			for _, secret := range secrets {
				learn(secret)
			}
			return ix.queues[q.key()]
		}
	}
	return nil
}

// unmasks reports whether sent is recorded with a word in the place of each mask, and collects those words.
func unmasks(recorded, sent any, words *[]string) bool {
	same := func(a, b any) bool { return unmasks(a, b, words) }
	switch recorded := recorded.(type) {
	case map[string]any:
		sent, ok := sent.(map[string]any)
		return ok && maps.EqualFunc(recorded, sent, same)
	case []any:
		sent, ok := sent.([]any)
		return ok && slices.EqualFunc(recorded, sent, same)
	case string:
		sent, ok := sent.(string)
		return ok && unmasksText(recorded, sent, words)
	}
	return recorded == sent
}

func unmasksText(recorded, sent string, words *[]string) bool {
	const shortest = 8 // of the secrets that a redactor learns
	parts := strings.Split(recorded, redact.Mask)
	sent, ok := strings.CutPrefix(sent, parts[0])
	for i, part := range parts[1:] {
		if !ok || len(sent) < shortest {
			return false
		}
		n := shortest + strings.Index(sent[shortest:], part)
		if i == len(parts)-2 {
			n = len(sent) - len(part)
		}
		if n < shortest || strings.ContainsFunc(sent[:n], unicode.IsSpace) {
			return false
		}
		*words = append(*words, sent[:n])
		sent, ok = strings.CutPrefix(sent[n:], part)
	}
	return ok && sent == ""
}
