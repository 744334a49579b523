package wire

import (
	"strings"

	"github.com/agenttrace/agenttrace/internal/jsonscan"
)

// detectBedrock reads a path of the form /model/MODEL/OPERATION, where the model may be an ARN.
func detectBedrock(path string) Endpoint {
	_, path, _ = strings.Cut(path, "/model/")
	model, operation, ok := strings.CutLast(path, "/")
	if !ok || model == "" {
		return Endpoint{}
	}
	e := Endpoint{model: model, stream: strings.HasSuffix(path, "-stream"), sure: true}
	switch operation {
	case "converse", "converse-stream":
		e.API = BedrockConverse
	case "invoke", "invoke-with-response-stream":
		if e.API = BedrockInvoke; strings.Contains(e.model, "embed") {
			e.API = BedrockEmbed
		}
	}
	return e
}

// converse is Bedrock's Converse API.
type converse struct{}

func (converse) request(s *jsonscan.Scanner, t *transcript) {
	for key := range s.Object() {
		switch string(key) {
		case "system":
			for i := range s.Array() {
				readConverseBlock(s, t.addSystem(), i)
			}
		case "messages":
			for range s.Array() {
				readConverseContent(s, t.add(stringAhead(s, "role")))
			}
		}
	}
}

// A stream's events have different members from each other and from a whole response, so names are not needed.
func (converse) event(_ []byte, s *jsonscan.Scanner, d *draft) {
	index := indexAhead(s, "contentBlockIndex", 0)
	for key := range s.Object() {
		switch string(key) {
		case "output":
			member(s, "message", func() { readConverseContent(s, d.choice(0)) })
		case "start", "delta":
			readConverseBlock(s, d.choice(0), index)
		case "stopReason":
			setString(s, &d.choice(0).finish)
			d.complete = true
			d.done = d.HasUsage
		case "usage":
			readConverseUsage(s, d)
			d.done = d.complete
		}
	}
}

func readConverseUsage(s *jsonscan.Scanner, d *draft) {
	var u Usage
	var hasInput, hasOutput bool
	for key := range s.Object() {
		switch string(key) {
		case "inputTokens":
			hasInput = setCount(s, &u.Input)
		case "outputTokens":
			hasOutput = setCount(s, &u.Output)
		case "cacheReadInputTokens", "cacheReadInputTokenCount":
			setCount(s, &u.CacheRead)
		case "cacheWriteInputTokens", "cacheWriteInputTokenCount":
			setCount(s, &u.CacheWrite)
		case "cacheDetails":
			for range s.Array() {
				if stringAhead(s, "ttl") == "1h" {
					member(s, "inputTokens", func() { setCount(s, &d.Extras.CacheWrite1h) })
				}
			}
		}
	}
	if hasInput && hasOutput {
		d.setUsage(withCacheInInput(u), true)
	}
}

func readConverseContent(s *jsonscan.Scanner, u *turn) {
	member(s, "content", func() {
		for i := range s.Array() {
			readConverseBlock(s, u, i)
		}
	})
}

// readConverseBlock reads a content block, or the start or a delta of one.
func readConverseBlock(s *jsonscan.Scanner, u *turn, index int) {
	for key := range s.Object() {
		switch string(key) {
		case "text", "json":
			u.part(textOrJSON(s))
		case "image", "document", "video", "audio":
			u.media(string(key))
		case "toolUse":
			c := u.streaming[index]
			if name := stringAhead(s, "name"); name != "" && stringAhead(s, "type") != "server_tool_use" {
				c = u.call(index, stringAhead(s, "toolUseId"), name)
			}
			member(s, "input", func() { c.readArgs(s) })
		case "toolResult":
			if u.role == roleUser {
				readConverseContent(s, u.addResult(stringAhead(s, "toolUseId")))
			}
		}
	}
}
