package wire

import (
	"encoding/json"
	"strconv"
	"strings"

	"github.com/agenttrace/agenttrace/internal/jsonscan"
)

// A partialCall reads Gemini's function calls. Vertex can stream one's arguments, as values placed by JSON path.
type partialCall struct {
	call *call
	args any
}

// maxPathLength bounds how deeply a path can nest arguments.
const maxPathLength = 4 << 10

func (p *partialCall) read(s *jsonscan.Scanner, u *turn) {
	if name := stringAhead(s, "name"); name != "" {
		*p = partialCall{call: u.call(0, stringAhead(s, "id"), name)}
	}
	continues := false
	for key := range s.Object() {
		switch string(key) {
		case "args":
			p.call.readArgs(s)
		case "partialArgs":
			for range s.Array() {
				p.readArg(s)
			}
		case "willContinue":
			continues = s.Bool()
		}
	}
	if p.args != nil && !continues {
		if text, err := json.Marshal(p.args); err == nil {
			p.call.args = text
		}
		*p = partialCall{}
	}
}

func (p *partialCall) readArg(s *jsonscan.Scanner) {
	path := strings.TrimPrefix(stringAhead(s, "jsonPath"), "$")
	for key := range s.Object() {
		var value any
		size := callOverhead * (strings.Count(path, ".") + strings.Count(path, "["))
		switch string(key) {
		case "stringValue":
			piece := streamedText(s.Str())
			value, size = &piece, size+len(piece)
		case "numberValue", "boolValue":
			raw := json.RawMessage(string(s.Raw()))
			value, size = raw, size+len(raw)
		case "nullValue":
		default:
			continue
		}
		if p.call != nil && len(path) <= maxPathLength && p.call.of.spend(size+len(path)) {
			p.args = place(p.args, path, value)
		}
	}
}

// streamedText is a string argument, which may come in pieces.
type streamedText []byte

func (t *streamedText) MarshalJSON() ([]byte, error) { return jsonscan.AppendString(nil, *t), nil }

// place returns tree with value at a path such as .stops[0]['first name'].
func place(tree any, path string, value any) any {
	if path == "" {
		before, wasText := tree.(*streamedText)
		if piece, isText := value.(*streamedText); wasText && isText {
			*before = append(*before, *piece...)
			return before
		}
		return value
	}
	var step string
	if path[0] == '[' {
		step, path, _ = strings.Cut(path[1:], "]")
		if i, err := strconv.Atoi(step); err == nil {
			list, _ := tree.([]any)
			if i < 0 || i >= len(list) { // elements come in order
				i, list = len(list), append(list, nil)
			}
			list[i] = place(list[i], path, value)
			return list
		}
		step = strings.Trim(step, `'"`)
	} else {
		path = strings.TrimPrefix(path, ".")
		end := strings.IndexAny(path+".", ".[")
		step, path = path[:end], path[end:]
	}
	object, ok := tree.(map[string]any)
	if !ok {
		object = make(map[string]any)
	}
	object[step] = place(object[step], path, value)
	return object
}
