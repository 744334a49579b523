package mcpwire

import (
	"cmp"
	"errors"
	"strings"

	"github.com/agenttrace/agenttrace/internal/jsonscan"
)

// A result is that of any followed request.
type result struct {
	server string

	tools     []string
	morePages bool

	content, structured []byte
	isError             bool
	inputRequired       bool // the call must be made again
	asks                bool // with answers, or with the server's state
	isTask              bool // the call goes on in the background
	task                taskKey
}

func readResult(data []byte) (r result) {
	s := jsonscan.NewLenient(data)
	for key := range s.Object() {
		if s.Null() {
			continue
		}
		switch string(key) {
		case "serverInfo":
			r.server = cmp.Or(readName(s), r.server)
		case "_meta":
			for key := range s.Object() {
				if string(key) == "io.modelcontextprotocol/serverInfo" {
					r.server = cmp.Or(r.server, readName(s))
				}
			}
		case "tools":
			for range s.Array() {
				if name := readName(s); name != "" && len(name) <= maxName && len(r.tools) < maxTools {
					r.tools = append(r.tools, name)
				}
			}
		case "nextCursor":
			r.morePages = len(s.Bytes()) > 0
		case "content":
			r.content = s.Raw()
		case "structuredContent":
			r.structured = s.Raw()
		case "isError":
			r.isError = s.Bool()
		case "resultType":
			kind := string(s.Bytes())
			r.inputRequired, r.isTask = kind == "input_required", r.isTask || kind == "task"
		case "inputRequests", "requestState":
			r.asks = r.asks || hasContent(s)
		case "task":
			r.isTask = true
			for key := range s.Object() {
				if string(key) == "taskId" {
					r.task = readTaskKey(s)
				}
			}
		}
	}
	return r
}

func readName(s *jsonscan.Scanner) (name string) {
	for key := range s.Object() {
		if string(key) == "name" {
			name = s.Str()
		}
	}
	return name
}

// output returns what the tool gave, without the fields that differ between revisions and transports.
func (r result) output() []byte {
	out := make([]byte, 0, len(r.content)+len(r.structured)+64)
	out = append(out, `{"content":`...)
	if r.content == nil {
		out = append(out, "[]"...)
	}
	out = jsonscan.AppendCompact(out, r.content)
	if r.structured != nil {
		out = jsonscan.AppendCompact(append(out, `,"structuredContent":`...), r.structured)
	}
	if r.isError {
		out = append(out, `,"isError":true`...)
	}
	return append(out, '}')
}

// failure returns the tool's own account of what went wrong, or nil.
func (r result) failure() error {
	if !r.isError {
		return nil
	}
	var lines []string
	s := jsonscan.NewLenient(r.content)
	for range s.Array() {
		for key := range s.Object() {
			if string(key) == "text" {
				lines = append(lines, s.Str())
			}
		}
	}
	return errors.New(cmp.Or(strings.Join(lines, "\n"), string(r.structured), "the tool gave an error with no text"))
}
