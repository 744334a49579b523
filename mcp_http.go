package agenttrace

import "net/http"

// mcpHTTP is a transport's state for MCP over HTTP. The zero value is ready.
type mcpHTTP struct{}

// roundTrip sends a traced request that is no model call. lost says that the
// request's context had no tracer, so that pos is the transport's own.
func (*mcpHTTP) roundTrip(base http.RoundTripper, req *http.Request, _ position, _ bool) (*http.Response, error) {
	return base.RoundTrip(req)
}
