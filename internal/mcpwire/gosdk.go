package mcpwire

import (
	"maps"
	"sync"
	"weak"

	"github.com/agenttrace/agenttrace/internal/peek"
)

// Sessions tells apart the sessions of one client of the official Go SDK, and forgets each once the program has.
// The zero value is ready, and safe for concurrent use.
type Sessions struct {
	mu      sync.Mutex
	servers map[weak.Pointer[byte]]*Server
	sweepAt int
}

// Server returns the server that the SDK's request is for.
func (ss *Sessions) Server(request any) *Server {
	session := peek.Of(request).Result("GetSession")
	server := ss.at(weak.Make(session.Address()))
	if server.Name() == "" { // the hook may have been added after the handshake
		server.SetName(session.Result("InitializeResult").Field("ServerInfo", "Name").Text())
	}
	return server
}

func (ss *Sessions) at(session weak.Pointer[byte]) *Server {
	ss.mu.Lock()
	defer ss.mu.Unlock()
	if server, ok := ss.servers[session]; ok {
		return server
	}
	if ss.servers == nil {
		ss.servers = map[weak.Pointer[byte]]*Server{}
	}
	if len(ss.servers) >= ss.sweepAt {
		maps.DeleteFunc(ss.servers, func(p weak.Pointer[byte], _ *Server) bool {
			return p != weak.Pointer[byte]{} && p.Value() == nil
		})
		ss.sweepAt = len(ss.servers) + len(ss.servers)/4 + 16
	}
	ss.servers[session] = new(Server)
	return ss.servers[session]
}
