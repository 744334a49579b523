package wire

import "github.com/agenttrace/agenttrace/internal/jsonscan"

// ollama is Ollama's own chat and generate APIs.
type ollama struct{}

func (ollama) request(s *jsonscan.Scanner, t *transcript) { chat{}.request(s, t) }

func (ollama) event(_ []byte, s *jsonscan.Scanner, d *draft) {
	var u Usage
	counted := false
	for key := range s.Object() {
		switch string(key) {
		case "model":
			setString(s, &d.Model)
		case "message":
			readChatMessage(s, d.choice(0), false) // a tool call always comes whole
		case "response":
			d.choice(0).write(s.Bytes())
		case "done":
			d.done = s.Bool() || d.done
		case "done_reason":
			setString(s, &d.choice(0).finish)
		case "prompt_eval_count": // left out when it is zero
			counted = setCount(s, &u.Input) || counted
		case "prompt_eval_cached_count":
			setCount(s, &u.CacheRead)
		case "eval_count":
			counted = setCount(s, &u.Output) || counted
		case "error":
			d.readError(s)
		}
	}
	if counted {
		d.setUsage(u, d.done)
	}
}
