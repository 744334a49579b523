package wire

import (
	"context"
	"errors"
	"hash/maphash"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"
)

const (
	retryWindow = 5 * time.Minute // SDKs wait a minute or two at most
	maxFailures = 1 << 16
	maxAlike    = 1 << 10 // failures kept of identical requests
)

// Retries remembers failed requests, to tell when a request is another attempt at the same call.
// The zero value is ready, and safe for concurrent use.
type Retries struct {
	mu      sync.Mutex
	seed    maphash.Seed
	failed  map[retryKey][]failure
	added   int // since the last sweep
	sweepAt int
}

// A Scope is where a call was made. Attempts in different scopes are different calls.
type Scope struct {
	Tracer uint64
	Parent int64
}

type retryKey struct {
	Scope
	address string
	body    uint64
}

// An Attempt is one request of a call.
type Attempt struct {
	Run    int64 // the caller's name for the call
	Number int   // from 1

	resent bool // the client retries by sending the very same request again
}

type failure struct {
	Attempt
	url       *url.URL // identifies the request, even through shallow copies
	transient bool
	at        time.Time
}

// Failed notes that an attempt got err, or else a response with the given status.
func (r *Retries) Failed(scope Scope, req *http.Request, body []byte, a Attempt, status int, err error) {
	f := failure{Attempt: a, url: origin(req).URL, transient: isTransient(status, err), at: time.Now()}
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.failed == nil {
		r.seed, r.failed = maphash.MakeSeed(), make(map[retryKey][]failure)
	}
	if r.added++; r.added > r.sweepAt {
		r.sweep(f.at)
	}
	key := r.key(scope, req, body)
	alike := r.failed[key]
	r.failed[key] = append(alike[max(0, len(alike)+1-maxAlike):], f)
}

// sweep forgets what has expired, or everything if that is not enough.
func (r *Retries) sweep(now time.Time) {
	kept := 0
	maps.DeleteFunc(r.failed, func(_ retryKey, alike []failure) bool {
		expired := now.Sub(alike[len(alike)-1].at) > retryWindow
		if !expired {
			kept += len(alike)
		}
		return expired
	})
	if kept > maxFailures {
		clear(r.failed)
		kept = 0
	}
	r.added, r.sweepAt = 0, kept+16
}

// Resume reports whether req continues a call whose last attempt failed, and if so which attempt it is.
//
// Where the client numbers its attempts, that decides. Otherwise a request is a retry if it repeats
// one whose failure may pass. Following a redirect continues an attempt.
func (r *Retries) Resume(scope Scope, req *http.Request, body []byte) (Attempt, bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if len(r.failed) == 0 {
		return Attempt{}, false
	}
	key, number, first := r.key(scope, req, body), attemptNumber(req.Header), origin(req)
	alike, found := r.failed[key], -1
	for i, f := range slices.Backward(alike) {
		if time.Since(f.at) > retryWindow {
			break
		}
		if f.url == first.URL && (first != req || number == 0 && f.transient) {
			found = i
			break
		}
		if found < 0 && (number == f.Number+1 || number == 0 && f.transient && !f.resent) {
			found = i
		}
	}
	if found < 0 {
		return Attempt{}, false
	}
	f := alike[found]
	if r.failed[key] = slices.Delete(alike, found, found+1); len(alike) == 1 {
		delete(r.failed, key)
	}
	if first == req {
		f.Number, f.resent = f.Number+1, f.url == req.URL
	}
	return f.Attempt, true
}

func (r *Retries) key(scope Scope, req *http.Request, body []byte) retryKey {
	u := origin(req).URL
	return retryKey{scope, u.Host + u.Path, maphash.Bytes(r.seed, body)}
}

// origin returns the request that redirects led from to req.
func origin(req *http.Request) *http.Request {
	for req.Response != nil && req.Response.Request != nil && req.Response.Request != req {
		req = req.Response.Request
	}
	return req
}

// attemptNumber returns which attempt the client says a request is, from 1, or 0 if it does not say.
func attemptNumber(h http.Header) int {
	if retries, err := strconv.Atoi(h.Get("X-Stainless-Retry-Count")); err == nil { // OpenAI's and Anthropic's SDKs
		return retries + 1
	}
	for field := range strings.SplitSeq(h.Get("Amz-Sdk-Request"), ";") {
		if text, ok := strings.CutPrefix(strings.TrimSpace(field), "attempt="); ok {
			n, _ := strconv.Atoi(text)
			return n
		}
	}
	return 0
}

func isTransient(status int, err error) bool {
	if err != nil {
		return !errors.Is(err, context.Canceled)
	}
	return status == http.StatusRequestTimeout || status == http.StatusConflict ||
		status == http.StatusTooManyRequests || status >= http.StatusInternalServerError
}
