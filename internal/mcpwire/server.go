package mcpwire

import (
	"slices"
	"sync"

	"github.com/agenttrace/agenttrace/internal/wire"
)

const (
	maxName       = 1 << 10 // bytes in the name of a server or a listed tool; the protocol advises 128
	maxTools      = 10_000
	maxUnfinished = 1 << 10
)

// A Server is what one session has shown of the server at its other end. It holds no tracer and no
// context, since a session outlives both. The zero value is ready, and safe for concurrent use.
type Server struct {
	mu         sync.Mutex
	name       string
	tools      []string        // replaced or appended to, never changed
	known      map[string]bool // the same, as a set
	unfinished []unfinished
}

// An unfinished call has failed for now, but the client may take it up again.
type unfinished struct {
	wire.Attempt
	scope   wire.Scope
	request uint64 // a hash of the tool's name and arguments

	id        string  // the request to be sent again, or its reply to be resumed
	needInput bool    // or else a new request is awaited
	asked     bool    // that brings what the server asked for
	task      taskKey // or else a request for this task's result
}

// Name returns the server's name, or "" if it has given none.
func (s *Server) Name() string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.name
}

// SetName names the server, for a session whose handshake was not seen.
func (s *Server) SetName(name string) { s.learn(result{server: name}, false) }

// learn takes in what r says of the server, and returns all that is known.
// Pages add up, since tests that share a session may list them at once; only a whole list replaces the last.
func (s *Server) learn(r result, wholeList bool) (name string, tools []string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if r.server != "" && r.server != s.name && len(r.server) <= maxName {
		if s.name != "" { // another server has taken over the address
			s.tools, s.known = nil, nil
		}
		s.name = r.server
	}
	if wholeList {
		s.tools, s.known = nil, nil
	}
	if s.known == nil && len(r.tools) > 0 {
		s.known = map[string]bool{}
	}
	for _, tool := range r.tools {
		if !s.known[tool] && len(s.tools) < maxTools {
			s.known[tool], s.tools = true, append(s.tools, tool)
		}
	}
	return s.name, s.tools
}

func (s *Server) leave(u unfinished) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.unfinished = append(s.unfinished[max(0, len(s.unfinished)+1-maxUnfinished):], u)
}

// take removes and returns the latest unfinished call that matches.
func (s *Server) take(matches func(unfinished) bool) (unfinished, bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for i, u := range slices.Backward(s.unfinished) {
		if matches(u) {
			s.unfinished = slices.Delete(s.unfinished, i, i+1)
			return u, true
		}
	}
	return unfinished{}, false
}
