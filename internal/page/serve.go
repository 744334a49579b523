package page

import (
	"crypto/rand"
	"net"
	"net/http"
	"sync"
	"weak"
)

// Handler serves a live page. snapshot returns the same pointer for as long as nothing
// changes, and describe says what it holds.
//
// The page polls its own address with ?after=VERSION, so it works under any prefix. The answer
// is the data alone, or 204 if there is nothing new.
func Handler[T any](snapshot func() *T, describe func(*T) Trace) http.Handler {
	return &handler[T]{snapshot: snapshot, describe: describe}
}

type handler[T any] struct {
	snapshot func() *T
	describe func(*T) Trace

	mu      sync.Mutex      // also keeps many viewers from taking more than one core of the program
	last    weak.Pointer[T] // weak, so that a page once viewed pins no memory
	version string
}

func (h *handler[T]) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	header := w.Header()
	if r.Method != http.MethodGet && r.Method != http.MethodHead {
		header.Set("Allow", "GET, HEAD")
		http.Error(w, "agenttrace: the page is read-only", http.StatusMethodNotAllowed)
		return
	}
	after := r.URL.Query().Get("after")
	data, version, err := h.since(after)
	if err != nil {
		http.Error(w, err.Error(), http.StatusInternalServerError)
		return
	}
	header.Set("Agenttrace-Version", version)
	header.Set("Cache-Control", "no-store")
	header.Set("X-Content-Type-Options", "nosniff")
	header.Set("Cross-Origin-Resource-Policy", "same-origin")
	header.Set("Content-Security-Policy", "frame-ancestors 'self'") // the one rule that the page cannot state itself

	// A failed write means that the viewer has gone.
	switch {
	case data == nil:
		w.WriteHeader(http.StatusNoContent)
	case after != "":
		header.Set("Content-Type", "application/x-ndjson")
		_, _ = data.WriteTo(w)
	default:
		header.Set("Content-Type", "text/html; charset=utf-8")
		_ = writeHTML(w, data, version)
	}
}

// since returns the current version, and its data unless the viewer has it.
func (h *handler[T]) since(seen string) (data net.Buffers, version string, err error) {
	h.mu.Lock()
	defer h.mu.Unlock()
	now := h.snapshot()
	if h.last.Value() != now {
		h.last, h.version = weak.Make(now), rand.Text()
	}
	if h.version == seen {
		return nil, seen, nil
	}
	data, err = build(h.describe(now), TestWriter{}, true)
	return data, h.version, err
}
