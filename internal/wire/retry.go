package wire

import (
	"bytes"
	"context"
	"errors"
	"hash/maphash"
	"maps"
	"net/http"
	"net/url"
	"runtime"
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
	latest  time.Time // of any failure
}

// A Scope is where a call was made. Attempts in different scopes are different calls.
type Scope struct {
	Tracer uint64
	Parent int64

	goroutine string
}

// Scope returns the scope of a request that the calling goroutine is about to send.
func (r *Retries) Scope(tracer uint64, parent int64) Scope {
	r.mu.Lock()
	recent := len(r.failed) > 0 && time.Since(r.latest) <= retryWindow
	r.mu.Unlock()
	if !recent {
		return Scope{Tracer: tracer, Parent: parent}
	}
	return Scope{tracer, parent, goroutine()}
}

// goroutine names the calling goroutine. Nothing else tells a loop that tries again from
// workers that ask the same question side by side, whose failures must not hide each other.
func goroutine() string {
	var buf [32]byte
	name, _, _ := bytes.Cut(buf[:runtime.Stack(buf[:], false)], []byte(" ["))
	return string(name)
}

type retryKey struct {
	tracer  uint64
	parent  int64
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
	goroutine string
	transient bool
	at        time.Time
}

// Failed notes that an attempt got err, or else a response with the given status.
// The goroutine that sent it must make the call.
func (r *Retries) Failed(scope Scope, req *http.Request, body []byte, a Attempt, status int, err error) {
	f := failure{Attempt: a, url: Origin(req).URL, goroutine: goroutine(), transient: isTransient(status, err), at: time.Now()}
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.failed == nil {
		r.seed, r.failed = maphash.MakeSeed(), make(map[retryKey][]failure)
	}
	r.latest = f.at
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
// one of the same goroutine whose failure may pass. Following a redirect continues an attempt.
func (r *Retries) Resume(scope Scope, req *http.Request, body []byte) (Attempt, bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if len(r.failed) == 0 || scope.goroutine == "" {
		return Attempt{}, false
	}
	key, number, first := r.key(scope, req, body), attemptNumber(req.Header), Origin(req)
	alike, found := r.failed[key], -1
	for i, f := range slices.Backward(alike) {
		if time.Since(f.at) > retryWindow {
			break
		}
		own, next, again := f.goroutine == scope.goroutine, number == f.Number+1, number == 0 && f.transient
		if own && (next || f.url == first.URL && (first != req || again)) {
			found = i
			break
		}
		if found < 0 && (next || own && again && !f.resent) {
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
	u := Origin(req).URL
	return retryKey{scope.Tracer, scope.Parent, u.Host + u.Path, maphash.Bytes(r.seed, body)}
}

// Origin returns the request that redirects led from to req.
func Origin(req *http.Request) *http.Request {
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
