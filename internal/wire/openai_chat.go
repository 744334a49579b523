package wire

import (
	"bytes"
	"cmp"

	"github.com/agenttrace/agenttrace/internal/jsonscan"
)

// chat is OpenAI's chat completions, as the compatible services also speak it, and legacy completions.
type chat struct{}

func (chat) request(s *jsonscan.Scanner, t *transcript) {
	for key := range s.Object() {
		switch string(key) {
		case "messages":
			for range s.Array() {
				readChatMessage(s, t.add(stringAhead(s, "role")), false)
			}
		case "prompt":
			readOpenAIContent(s, t.add(roleUser))
		case "system": // Ollama's
			readOpenAIContent(s, t.addSystem())
		}
	}
}

func (chat) event(_ []byte, s *jsonscan.Scanner, d *draft) {
	counted, choices := false, 0
	for key := range s.Object() {
		switch string(key) {
		case "model":
			setString(s, &d.Model)
		case "service_tier":
			setString(s, &d.Extras.Tier)
		case "choices":
			for i := range s.Array() {
				choices++
				counted = readChoice(s, d, d.choice(indexAhead(s, "index", i))) || counted
			}
		case "usage":
			counted = readOpenAIUsage(s, d, false) || counted
		case "x_groq":
			for key := range s.Object() {
				switch string(key) {
				case "usage":
					counted = readOpenAIUsage(s, d, false) || counted
				case "error":
					d.readError(s)
				}
			}
		case "error":
			d.readError(s)
		}
	}
	if counted { // some services send a running count with every chunk
		d.settled = d.complete || choices == 0
	}
}

// readChoice reports whether the choice holds the usage, as in Moonshot's streams.
func readChoice(s *jsonscan.Scanner, d *draft, u *turn) (counted bool) {
	var message jsonscan.Scanner
	for key := range s.Object() {
		switch string(key) {
		case "delta":
			readChatMessage(s, u, true)
		case "message":
			message = *s
		case "text":
			u.write(s.Bytes())
		case "finish_reason":
			setString(s, &u.finish)
			d.complete = d.complete || u.finish != ""
			if u.finish == "error" { // Mistral's and OpenRouter's
				d.failure = cmp.Or(d.failure, unexplained)
			}
		case "usage":
			counted = readOpenAIUsage(s, d, false)
		case "error":
			d.readError(s)
		}
	}
	// Perplexity's chunks carry the message so far beside the delta.
	if message.Offset() > 0 && len(u.text) == 0 && len(u.calls) == 0 {
		readChatMessage(&message, u, false)
	}
	return counted
}

// readChatMessage reads a message of OpenAI's or Ollama's, or a fragment of one.
func readChatMessage(s *jsonscan.Scanner, u *turn, fragment bool) {
	for key := range s.Object() {
		switch string(key) {
		case "content", "refusal":
			readOpenAIContent(s, u)
		case "tool_call_id":
			u.answer = s.Str()
		case "tool_calls":
			for range s.Array() {
				readChatCall(s, u, fragment)
			}
		case "function_call":
			if s.Peek() == jsonscan.Object && !isBlank(*s) {
				readFunction(s, u, 0, "", fragment)
			}
		}
	}
}

func readChatCall(s *jsonscan.Scanner, u *turn, fragment bool) {
	index, id := indexAhead(s, "index", noIndex), stringAhead(s, "id")
	read := false
	for key := range s.Object() {
		if (string(key) == "function" || string(key) == "custom") && s.Peek() == jsonscan.Object {
			readFunction(s, u, index, id, fragment)
			read = true
		}
	}
	if !read && id != "" && u.streaming[index] == nil {
		u.call(index, id, "")
	}
}

const noIndex = -1

// readFunction begins a call or continues one. Some services give every call index 0, or none,
// so a name also begins a call when it comes with a new id, with nothing to place it by, or after
// the arguments of another name.
func readFunction(s *jsonscan.Scanner, u *turn, index int, id string, fragment bool) {
	c, name := u.streaming[index], stringAhead(s, "name")
	named := c != nil && name != "" && c.name != ""
	switch {
	case !fragment, c == nil, named && (id != "" && id != c.id || id == "" && index == noIndex),
		named && name != c.name && bytes.HasSuffix(c.args, []byte("}")):
		c = u.call(index, id, name)
	case name != c.name && (c.name == "" || len(c.args) == 0 && len(c.name) < maxLabel) && u.of.spend(len(name)):
		c.name += name
	}
	for key := range s.Object() {
		if string(key) == "arguments" || string(key) == "input" {
			c.readArgs(s)
		}
	}
}

// readOpenAIContent reads a string, or a list of strings and parts.
func readOpenAIContent(s *jsonscan.Scanner, u *turn) {
	if s.Peek() != jsonscan.Array {
		u.write(s.Bytes())
		return
	}
	for range s.Array() {
		if s.Peek() != jsonscan.Object {
			u.part(s.Bytes())
			continue
		}
		for key := range s.Object() {
			switch string(key) {
			case "text", "refusal":
				u.part(s.Bytes())
			case "type":
				switch string(s.Bytes()) {
				case "image_url", "input_image":
					u.media("image")
				case "input_audio":
					u.media("audio")
				case "file", "input_file":
					u.media("document")
				}
			}
		}
	}
}
