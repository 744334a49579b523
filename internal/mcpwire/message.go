// Package mcpwire follows a Model Context Protocol client's conversation with a server.
//
// A [Server] holds what one session has shown of the server, and begins a [Call] for each request worth
// following. Calls reach a trace through a [Recorder]. The requests come from [HTTP], which reads them off the
// wire, or from an SDK's hook, which [Sessions] and [Intercept] serve.
package mcpwire

import (
	"cmp"
	"fmt"
	"hash/maphash"
	"iter"
	"strconv"
	"strings"

	"github.com/agenttrace/agenttrace/internal/jsonscan"
)

// The methods that are followed.
const (
	initialize = "initialize"      // the handshake up to revision 2025-11-25
	discover   = "server/discover" // the handshake since revision 2026-07-28
	listTools  = "tools/list"
	callTool   = "tools/call"
	taskResult = "tasks/result" // fetches the result of a call that became a task
	cancelled  = "notifications/cancelled"
)

// Follows reports whether requests with this method are of use. Without a tracer, only those that describe the server are.
func Follows(method string, traced bool) bool {
	return isHandshake(method) || method == listTools || traced && (method == callTool || method == taskResult)
}

func isHandshake(method string) bool { return method == initialize || method == discover }

// A message is a JSON-RPC request, notification or response. Its slices are part of the text it was read from.
type message struct {
	versioned      bool   // it says that it is JSON-RPC 2.0
	id             string // "" for none
	method         string
	params, result []byte
	err            error
}

func (m message) isResponse() bool { return m.method == "" && (m.result != nil || m.err != nil) }

// messages yields the message in data, or each one of a batch. Of a text that is cut off or malformed it yields
// what came before the fault; params then run to the end of data, and a result is left out.
func messages(data []byte) iter.Seq[message] {
	return func(yield func(message) bool) {
		s := jsonscan.NewLenient(data)
		if s.Peek() != jsonscan.Array {
			yield(readMessage(s, data))
			return
		}
		for range s.Array() {
			if !yield(readMessage(s, data)) {
				return
			}
		}
	}
}

func readMessage(s *jsonscan.Scanner, data []byte) (m message) {
	for key := range s.Object() {
		switch string(key) {
		case "jsonrpc":
			m.versioned = string(s.Bytes()) == "2.0"
		case "id":
			m.id = readID(s)
		case "method":
			m.method = s.Str()
		case "params":
			rest := data[s.Offset():]
			if m.params = s.Raw(); m.params == nil {
				m.params = rest
			}
		case "result":
			m.result = s.Raw()
		case "error":
			m.err = readError(s)
		}
	}
	return m
}

// readID returns a text that is equal for equal ids, however they are spelt.
func readID(s *jsonscan.Scanner) string {
	switch s.Peek() {
	case jsonscan.String:
		return `"` + s.Str()
	case jsonscan.Number:
		id := string(s.Raw())
		if f, err := strconv.ParseFloat(id, 64); err == nil && strings.ContainsAny(id, ".eE") {
			return strconv.FormatFloat(f, 'f', -1, 64)
		}
		return id
	}
	return ""
}

// A taskKey is the hash of a task's id, which may be of any length. Zero is no task.
type taskKey uint64

func readTaskKey(s *jsonscan.Scanner) taskKey { return taskKey(maphash.Bytes(seed, s.Bytes()) | 1) }

// An rpcError is the error member of a response.
type rpcError struct {
	code    int
	message string
}

func (e rpcError) Error() string {
	if e.code == 0 {
		return cmp.Or(e.message, "the server gave an error with no message")
	}
	return strings.TrimSpace(fmt.Sprintf("%s (JSON-RPC error %d)", e.message, e.code))
}

func readError(s *jsonscan.Scanner) error {
	if s.Null() {
		return nil
	}
	var e rpcError
	if s.Peek() == jsonscan.String { // as OAuth and many gateways spell it
		e.message = s.Str()
		return e
	}
	for key := range s.Object() {
		switch string(key) {
		case "code":
			e.code = s.Int()
		case "message":
			e.message = s.Str()
		}
	}
	return e
}

// params are the parameters of any followed request.
type params struct {
	tool      string
	args      []byte // valid JSON, or nil if the text is broken
	hasCursor bool   // it asks for a later page
	continues bool   // it brings what an earlier result asked for
	task      taskKey
	requestID string // the request that is cancelled
}

func readParams(data []byte) params {
	p := params{args: []byte("{}")}
	s := jsonscan.NewLenient(data)
	for key := range s.Object() {
		if s.Null() {
			continue
		}
		switch string(key) {
		case "name":
			p.tool = s.Str()
		case "arguments":
			p.args = s.Raw()
		case "cursor":
			p.hasCursor = len(s.Bytes()) > 0
		case "inputResponses", "requestState":
			p.continues = p.continues || hasContent(s)
		case "taskId":
			p.task = readTaskKey(s)
		case "requestId":
			p.requestID = readID(s)
		}
	}
	if s.Err() != nil && len(data) > 0 {
		p.args = nil
	}
	return p
}

// hasContent reads a string or an object, and reports whether it is not empty.
func hasContent(s *jsonscan.Scanner) bool {
	if s.Peek() == jsonscan.String {
		return len(s.Bytes()) > 0
	}
	for range s.Object() {
		return true
	}
	return false
}
