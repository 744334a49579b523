package wire

import (
	"encoding/base64"
	"net/http"
	"strconv"

	"github.com/agenttrace/agenttrace/internal/jsonscan"
)

// invoke is Bedrock's InvokeModel, whose bodies are each model's own. Claude's, Nova's and those shaped like
// OpenAI's are read in full. For the others there are Bedrock's counts, in the header or the last chunk.
type invoke struct {
	claude  anthropic
	payload []byte
}

func (v *invoke) request(s *jsonscan.Scanner, t *transcript) {
	switch {
	case stringAhead(s, "anthropic_version") != "":
		v.claude.request(s, t)
	case hasMember(s, "schemaVersion"), hasMember(s, "inferenceConfig"):
		converse{}.request(s, t)
	default:
		chat{}.request(s, t)
	}
}

func (v *invoke) event(name []byte, s *jsonscan.Scanner, d *draft) {
	if string(name) != "chunk" {
		v.readBody(s, d)
		return
	}
	member(s, "bytes", func() {
		var err error
		if v.payload, err = base64.StdEncoding.AppendDecode(v.payload[:0], s.Bytes()); err == nil {
			inner := jsonscan.NewLenient(v.payload)
			v.readBody(inner, d)
			err = inner.End()
		}
		if err != nil {
			s.Fail("in the chunk's bytes: " + err.Error())
		}
	})
}

func (v *invoke) readBody(s *jsonscan.Scanner, d *draft) {
	metrics := *s
	switch {
	case hasMember(s, "type"):
		v.claude.event(nil, s, d)
	case hasMember(s, "choices"):
		chat{}.event(nil, s, d)
	case hasMember(s, "output"):
		converse{}.event(nil, s, d)
	default:
		for key := range s.Object() {
			switch string(key) {
			case "contentBlockStart", "contentBlockDelta", "messageStop": // Nova's
				converse{}.event(nil, s, d)
			case "generation", "completion", "outputText": // Llama's, early Claude's and Titan's
				d.choice(0).write(s.Bytes())
			case "stop_reason", "completionReason":
				setString(s, &d.choice(0).finish)
			}
		}
	}
	if metrics.Find("amazon-bedrock-invocationMetrics") {
		d.done = true
		if !v.claude.counts.hasInput {
			readInvocationMetrics(&metrics, d)
		}
	}
}

func readInvocationMetrics(s *jsonscan.Scanner, d *draft) {
	var u Usage
	for key := range s.Object() {
		switch string(key) {
		case "inputTokenCount":
			setCount(s, &u.Input)
		case "outputTokenCount":
			setCount(s, &u.Output)
		case "cacheReadInputTokenCount":
			setCount(s, &u.CacheRead)
		case "cacheWriteInputTokenCount":
			setCount(s, &u.CacheWrite)
		}
	}
	if s.Err() == nil {
		d.setUsage(withCacheInInput(u), true)
	}
}

// readBedrockHeader takes the counts that come with a whole response. Any in the body replace them.
func (d *draft) readBedrockHeader(h http.Header) {
	count := func(class string) int {
		n, _ := strconv.Atoi(h.Get("X-Amzn-Bedrock-" + class + "-Token-Count"))
		return min(max(n, 0), maxCount)
	}
	if input := count("Input"); input > 0 {
		u := Usage{Input: input, Output: count("Output"), CacheRead: count("Cache-Read-Input"), CacheWrite: count("Cache-Write-Input")}
		d.setUsage(withCacheInInput(u), false)
	}
}
