package mcpwire

import (
	"hash/maphash"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"sync"

	"github.com/agenttrace/agenttrace/internal/wire"
)

const (
	sessionHeader = "Mcp-Session-Id"
	versionHeader = "Mcp-Protocol-Version"
	methodHeader  = "Mcp-Method"
	nameHeader    = "Mcp-Name"
	resumeHeader  = "Last-Event-Id"

	eventStream = "text/event-stream"
	plainJSON   = "application/json"

	maxSessions    = 1 << 12 // at least this many of the most recently used are kept
	maxUnannounced = 1 << 20 // the largest body that is searched for MCP when no header speaks of it
)

// HTTP follows the MCP sessions that pass through one RoundTripper, over streamable HTTP or the older HTTP+SSE.
// The zero value is ready, and safe for concurrent use.
type HTTP struct {
	mu            sync.RWMutex
	recent, older map[sessionKey]*Server // streamable HTTP, where clients often leave without a word
	streams       map[sessionKey]*inbox  // HTTP+SSE, by the address to post to, while the stream is open
}

// A sessionKey is a hash, because both an address and a session id may be credentials.
type sessionKey uint64

func keyOf(u *url.URL, sessionID string) sessionKey {
	return sessionKey(maphash.Comparable(seed, [...]string{u.Host, u.Path, u.RawQuery, sessionID}))
}

// address returns where the client sent req, before any redirect.
func address(req *http.Request) *url.URL { return wire.Origin(req).URL }

// Owns reports whether req is MCP for certain, whatever its path looks like. It does not allocate.
func (h *HTTP) Owns(req *http.Request) bool {
	return req.Header.Get(versionHeader) != "" || req.Header.Get(sessionHeader) != "" || h.stream(req) != nil
}

// Concerns reports whether req, which is no model call if it is traced, should go to [HTTP.RoundTrip].
// It does not allocate.
func (h *HTTP) Concerns(req *http.Request, traced bool) bool {
	if req.URL == nil {
		return false
	}
	switch req.Method {
	case http.MethodDelete:
		return req.Header.Get(sessionHeader) != ""
	case http.MethodGet, "":
		return accepts(req, eventStream)
	case http.MethodPost:
		if method := req.Header.Get(methodHeader); method != "" {
			return Follows(method, traced)
		}
		if h.Owns(req) {
			return true
		}
		if accepts(req, eventStream) && accepts(req, plainJSON) { // as every client of streamable HTTP must
			_, model := wire.Detect(req.Method, req.URL)
			return traced || !model
		}
		kind := req.Header.Get("Content-Type")
		inMemory := req.GetBody != nil && req.ContentLength > 0 && req.ContentLength <= maxUnannounced
		return traced && inMemory && (kind == "" || isType(kind, plainJSON))
	}
	return false
}

func accepts(req *http.Request, mediaType string) bool {
	return slices.ContainsFunc(req.Header["Accept"], func(list string) bool { return strings.Contains(list, mediaType) })
}

func isType(contentType, mediaType string) bool {
	base, _, _ := strings.Cut(contentType, ";")
	return strings.EqualFold(strings.TrimSpace(base), mediaType)
}

// RoundTrip sends req through base and follows the MCP messages in it and in its response. Neither is changed.
func (h *HTTP) RoundTrip(base http.RoundTripper, req *http.Request, rec Recorder) (*http.Response, error) {
	if req.Method == http.MethodPost {
		return (&exchange{http: h, req: req, rec: rec}).send(base)
	}
	resp, err := base.RoundTrip(req)
	if err != nil || resp == nil || resp.StatusCode/100 != 2 {
		return resp, err
	}
	switch {
	case req.Method == http.MethodDelete:
		h.forget(keyOf(address(req), req.Header.Get(sessionHeader)))
	case !isType(resp.Header.Get("Content-Type"), eventStream):
	case !h.Owns(req):
		_ = watch(req.Context(), resp, &sessionStream{http: h, url: address(req)}) // an unreadable stream stays unknown
	case req.Header.Get(resumeHeader) != "":
		_ = watch(req.Context(), resp, &resumedStream{server: h.server(req), rec: rec}) // its calls stay failed
	}
	return resp, nil
}

// server returns the server of the streamable session that req is part of.
// Where there is no session id, as in revision 2026-07-28, the address stands for the server.
func (h *HTTP) server(req *http.Request) *Server {
	key := keyOf(address(req), req.Header.Get(sessionHeader))
	h.mu.Lock()
	defer h.mu.Unlock()
	server := h.recent[key]
	if server == nil {
		if server = h.older[key]; server == nil {
			server = new(Server)
		}
		h.keep(key, server)
	}
	return server
}

// open returns the server of a new session.
func (h *HTTP) open(key sessionKey) *Server {
	h.mu.Lock()
	defer h.mu.Unlock()
	server := new(Server)
	h.keep(key, server)
	return server
}

func (h *HTTP) keep(key sessionKey, server *Server) {
	if h.recent == nil || len(h.recent) >= maxSessions {
		h.recent, h.older = map[sessionKey]*Server{}, h.recent
	}
	h.recent[key] = server
}

func (h *HTTP) forget(key sessionKey) {
	h.mu.Lock()
	defer h.mu.Unlock()
	delete(h.recent, key)
	delete(h.older, key)
}

// stream returns the inbox of the HTTP+SSE session that req posts to, or nil.
func (h *HTTP) stream(req *http.Request) *inbox {
	h.mu.RLock()
	defer h.mu.RUnlock()
	if len(h.streams) == 0 || req.Method != http.MethodPost || req.URL == nil {
		return nil
	}
	return h.streams[keyOf(address(req), "")]
}

func (h *HTTP) addStream(key sessionKey, in *inbox) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.streams == nil {
		h.streams = map[sessionKey]*inbox{}
	}
	h.streams[key] = in
}

func (h *HTTP) removeStream(key sessionKey, in *inbox) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.streams[key] == in {
		delete(h.streams, key)
	}
}
