// Package wire reads the HTTP traffic of model providers.
//
// [Detect] tells a model call from other requests. [Endpoint.Request] and [Endpoint.Messages] read its body.
// A [Decoder] reads the response as it arrives, in bounded memory, and [Tee] shows it the bytes without
// changing what the caller reads. Each API's JSON is known to one file, behind the format interface.
package wire

import (
	"net/http"
	"net/url"
	"strings"

	"github.com/agenttrace/agenttrace/internal/jsonscan"
)

// An API is the shape of a provider's requests and responses.
type API string

// The APIs that are read.
const (
	OpenAIChat        API = "openai_chat" // also the compatible services, and legacy completions
	OpenAIResponses   API = "openai_responses"
	OpenAIEmbeddings  API = "openai_embeddings"
	AnthropicMessages API = "anthropic_messages" // also on Vertex
	GeminiGenerate    API = "gemini_generate"
	GeminiEmbed       API = "gemini_embed"
	BedrockConverse   API = "bedrock_converse"
	BedrockInvoke     API = "bedrock_invoke" // the body is the model's own; Claude's is that of AnthropicMessages
	BedrockEmbed      API = "bedrock_embed"
	OllamaChat        API = "ollama_chat"
	OllamaGenerate    API = "ollama_generate"
	OllamaEmbed       API = "ollama_embed"
)

// Embeds reports whether the API returns embeddings rather than messages.
func (a API) Embeds() bool {
	return a == OpenAIEmbeddings || a == GeminiEmbed || a == BedrockEmbed || a == OllamaEmbed
}

// A format knows the JSON of one API. A value serves one request or response.
type format interface {
	// request adds the conversation in a request's body to t.
	request(s *jsonscan.Scanner, t *transcript)

	// event adds to d a whole response, or one event of a stream.
	event(name []byte, s *jsonscan.Scanner, d *draft)
}

func (a API) format() format {
	switch a {
	case OpenAIChat:
		return chat{}
	case OpenAIResponses:
		return responses{}
	case AnthropicMessages:
		return new(anthropic)
	case GeminiGenerate:
		return new(gemini)
	case BedrockConverse:
		return converse{}
	case BedrockInvoke:
		return new(invoke)
	case OllamaChat, OllamaGenerate:
		return ollama{}
	default:
		return embeddings{}
	}
}

// An Endpoint is what a request's address says about a model call.
type Endpoint struct {
	API      API
	Provider string // by host; empty if the host is not known

	host   string
	model  string // in the path
	stream bool
	sure   bool // the path is no name that another kind of service might use
}

// Detect reports whether a request may be a model call, judging by its method and address alone.
// [Endpoint.Request] has the last word.
func Detect(method string, u *url.URL) (Endpoint, bool) {
	if method != http.MethodPost || u == nil {
		return Endpoint{}, false
	}
	e := detectPath(strings.TrimSuffix(u.Path, "/"))
	if e.API == "" {
		return Endpoint{}, false
	}
	e.host = strings.ToLower(u.Hostname())
	e.Provider = provider(e.host, u.Port())
	return e, true
}

// The path decides, not the host: gateways and several providers serve other providers' APIs.
func detectPath(path string) Endpoint {
	for _, p := range [...]struct {
		suffix string
		api    API
		sure   bool
	}{
		{"/chat/completions", OpenAIChat, true},
		{"/completions", OpenAIChat, false},
		{"/responses", OpenAIResponses, false},
		{"/responses/compact", OpenAIResponses, false},
		{"/api/embeddings", OllamaEmbed, false},
		{"/embeddings", OpenAIEmbeddings, false},
		{"/v1/messages", AnthropicMessages, false},
		{"/api/chat", OllamaChat, false},
		{"/api/generate", OllamaGenerate, false},
		{"/api/embed", OllamaEmbed, false},
	} {
		if rest, ok := strings.CutSuffix(path, p.suffix); ok {
			_, deployment, _ := strings.Cut(rest, "/openai/deployments/")
			return Endpoint{API: p.api, model: deployment, sure: p.sure || deployment != ""}
		}
	}
	if e := detectGoogle(path); e.API != "" {
		return e
	}
	return detectBedrock(path)
}

func provider(host, port string) string {
	switch host {
	case "api.anthropic.com":
		return "anthropic"
	case "generativelanguage.googleapis.com":
		return "google"
	case "api.groq.com":
		return "groq"
	case "api.deepseek.com":
		return "deepseek"
	case "api.mistral.ai":
		return "mistral"
	case "openrouter.ai":
		return "openrouter"
	case "api.x.ai":
		return "x-ai"
	case "api.cerebras.ai":
		return "cerebras"
	case "api.perplexity.ai":
		return "perplexity"
	case "api.z.ai":
		return "zai"
	case "ollama.com":
		return "ollama"
	}
	under := func(domain string) bool { return inDomain(host, domain) }
	switch {
	case under("api.openai.com"):
		return "openai"
	case under("googleapis.com") && strings.Contains(host, "aiplatform."):
		return "google"
	case strings.Contains(host, "bedrock-") && (under("amazonaws.com") || under("api.aws")):
		return "aws"
	case under("openai.azure.com"), under("services.ai.azure.com"), under("cognitiveservices.azure.com"):
		return "azure"
	case port == "11434":
		return "ollama"
	}
	return ""
}

func inDomain(host, domain string) bool {
	rest, ok := strings.CutSuffix(host, domain)
	return ok && (rest == "" || strings.HasSuffix(rest, "."))
}

// seller returns whose prices apply, or "" for those of the model's maker.
func (e Endpoint) seller() string {
	for _, domain := range [...]string{ // these serve open weights at prices of their own, which are not listed
		"together.xyz", "together.ai", "fireworks.ai", "deepinfra.com", "huggingface.co", "sambanova.ai",
		"nebius.com", "novita.ai", "baseten.co", "crusoecloud.com", "api.nvidia.com",
	} {
		if inDomain(e.host, domain) {
			return domain
		}
	}
	return e.Provider
}

// A Request is what is needed of a model call before its answer comes.
type Request struct {
	Model  string // empty if the request names none
	Stream bool
}

// Request reads the model and the stream flag, skipping the conversation. It reports false for a request that
// only looks like a model call, such as a POST to /api/chat on an unknown host that names no model.
func (e Endpoint) Request(body []byte) (Request, bool) {
	r := Request{Model: e.model, Stream: e.stream || e.API == OllamaChat || e.API == OllamaGenerate}
	s := jsonscan.NewLenient(trimLead(body))
	for key := range s.Object() {
		switch string(key) {
		case "model":
			if model := s.Str(); model != "" {
				r.Model = model
			}
		case "stream":
			if s.Peek() == jsonscan.Bool {
				r.Stream = s.Bool() || e.stream
			}
		}
	}
	r.Model = strings.TrimPrefix(r.Model, "models/")
	return r, e.sure || e.Provider != "" || r.Model != ""
}

// Messages returns the conversation in a request's body, system prompt first, as far as it can be read.
func (e Endpoint) Messages(body []byte) []Message {
	t := transcript{textRoom: len(body) * 2, callRoom: len(body) * callOverhead}
	e.API.format().request(jsonscan.NewLenient(trimLead(body)), &t)
	return t.messages()
}
