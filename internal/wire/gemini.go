package wire

import (
	"cmp"
	"strconv"
	"strings"

	"github.com/agenttrace/agenttrace/internal/jsonscan"
)

// detectGoogle reads a path of the form .../models/MODEL:METHOD.
func detectGoogle(path string) Endpoint {
	path, method, ok := strings.CutLast(path, ":")
	if !ok {
		return Endpoint{}
	}
	e := Endpoint{model: path[strings.LastIndexByte(path, '/')+1:], stream: strings.HasPrefix(method, "stream"), sure: true}
	switch method {
	case "generateContent", "streamGenerateContent":
		e.API = GeminiGenerate
	case "embedContent", "batchEmbedContents":
		e.API = GeminiEmbed
	case "predict": // also serves images and custom models
		if strings.Contains(e.model, "embedding") {
			e.API = GeminiEmbed
		}
	case "rawPredict", "streamRawPredict":
		switch {
		case e.model == "count-tokens":
		case strings.Contains(path, "/publishers/anthropic/"):
			e.API = AnthropicMessages
		case strings.Contains(path, "/publishers/mistralai/") && !strings.Contains(e.model, "ocr"):
			e.API = OpenAIChat
		}
	}
	return e
}

// gemini is generateContent, on the Gemini API and on Vertex.
type gemini struct{ partial partialCall }

func (g *gemini) request(s *jsonscan.Scanner, t *transcript) {
	for key := range s.Object() {
		switch string(key) {
		case "systemInstruction", "system_instruction":
			if !s.Null() {
				g.readContent(s, t.addSystem())
			}
		case "contents":
			for range s.Array() {
				role := cmp.Or(stringAhead(s, "role"), roleUser)
				switch role {
				case "model":
					role = roleAssistant
				case "function", roleTool:
					role = roleUser
				}
				g.readContent(s, t.add(role))
			}
		}
	}
}

func (g *gemini) event(_ []byte, s *jsonscan.Scanner, d *draft) {
	counted := false
	for key := range s.Object() {
		switch string(key) {
		case "modelVersion":
			setString(s, &d.Model)
		case "candidates":
			for range s.Array() {
				g.readCandidate(s, d, d.choice(indexAhead(s, "index", 0)))
			}
		case "promptFeedback":
			member(s, "blockReason", func() {
				d.choice(0).finish, d.complete = enumName(s, "", "SAFETY", "OTHER", "BLOCKLIST", "PROHIBITED_CONTENT"), true
			})
		case "usageMetadata":
			counted = readGeminiUsage(s, d)
		case "error":
			d.readError(s)
		}
	}
	// Any chunk may have a running count, and the stream has no end marker.
	if counted {
		d.settled = d.complete
	} else if d.complete && !d.damaged {
		d.settled = true
	}
}

func (g *gemini) readCandidate(s *jsonscan.Scanner, d *draft, u *turn) {
	for key := range s.Object() {
		switch string(key) {
		case "content":
			g.readContent(s, u)
		case "finishReason":
			if reason := enumName(s, "", "STOP", "MAX_TOKENS", "SAFETY", "RECITATION", "OTHER"); reason != "" && reason != "FINISH_REASON_UNSPECIFIED" {
				u.finish, d.complete = reason, true
			}
		}
	}
}

func (g *gemini) readContent(s *jsonscan.Scanner, u *turn) {
	member(s, "parts", func() {
		for range s.Array() {
			g.readPart(s, u)
		}
	})
}

func (g *gemini) readPart(s *jsonscan.Scanner, u *turn) {
	ahead := *s
	if ahead.Find("thought") && ahead.Bool() && !hasMember(s, "functionCall") {
		return
	}
	for key := range s.Object() {
		if s.Null() {
			continue
		}
		switch string(key) {
		case "text":
			u.part(s.Bytes())
		case "inlineData", "inline_data", "fileData", "file_data":
			kind, _, _ := strings.Cut(cmp.Or(stringAhead(s, "mimeType"), stringAhead(s, "mime_type")), "/")
			if kind != "image" && kind != "audio" && kind != "video" {
				kind = "document"
			}
			u.media(kind)
		case "functionCall", "function_call":
			g.partial.read(s, u)
		case "functionResponse", "function_response":
			if u.role == roleUser {
				result := u.addResult(stringAhead(s, "id"))
				member(s, "response", func() { result.write(textOrJSON(s)) })
			}
		}
	}
}

func readGeminiUsage(s *jsonscan.Scanner, d *draft) bool {
	var u Usage
	var toolInput int
	var input, toolUse, cached, output modalities
	counted, x := false, &d.Extras
	for key := range s.Object() {
		switch string(key) {
		case "promptTokenCount":
			counted = setCount(s, &u.Input)
		case "toolUsePromptTokenCount":
			setCount(s, &toolInput)
		case "cachedContentTokenCount":
			setCount(s, &u.CacheRead)
		case "candidatesTokenCount":
			setCount(s, &u.Output)
		case "thoughtsTokenCount":
			setCount(s, &u.Reasoning)
		case "promptTokensDetails":
			input.read(s)
		case "toolUsePromptTokensDetails":
			toolUse.read(s)
		case "cacheTokensDetails":
			cached.read(s)
		case "candidatesTokensDetails":
			output.read(s)
		}
	}
	if !counted {
		return false
	}
	u.Input, u.Output = u.Input+toolInput, u.Output+u.Reasoning
	d.setUsage(u, true)
	x.InputAudio, x.InputImage, x.InputVideo = input.audio+toolUse.audio, input.image+toolUse.image, input.video+toolUse.video
	x.OutputAudio, x.OutputImage, x.OutputVideo = output.audio, output.image, output.video
	x.CacheReadAudio = cached.audio
	return true
}

type modalities struct{ image, video, audio int }

func (m *modalities) read(s *jsonscan.Scanner) {
	for range s.Array() {
		var modality string
		var n int
		for key := range s.Object() {
			switch string(key) {
			case "modality":
				modality = enumName(s, "", "TEXT", "IMAGE", "VIDEO", "AUDIO")
			case "tokenCount":
				setCount(s, &n)
			}
		}
		switch modality {
		case "IMAGE":
			m.image = n
		case "VIDEO":
			m.video = n
		case "AUDIO":
			m.audio = n
		}
	}
}

// enumName reads a protobuf enum, which comes as its name or as its number.
func enumName(s *jsonscan.Scanner, names ...string) string {
	if s.Peek() != jsonscan.Number {
		return s.Str()
	}
	n := s.Int()
	if 0 <= n && n < len(names) {
		return names[n]
	}
	return strconv.Itoa(n)
}
