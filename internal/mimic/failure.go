package mimic

import (
	"cmp"
	"net/http"

	"github.com/agenttrace/agenttrace/internal/wire"
)

// errorTypes has each provider's name for a status.
var errorTypes = map[int]struct{ openAI, anthropic, google, aws string }{
	400: {"invalid_request_error", "invalid_request_error", "INVALID_ARGUMENT", "ValidationException"},
	401: {"invalid_request_error", "authentication_error", "UNAUTHENTICATED", "UnrecognizedClientException"},
	403: {"invalid_request_error", "permission_error", "PERMISSION_DENIED", "AccessDeniedException"},
	404: {"invalid_request_error", "not_found_error", "NOT_FOUND", "ResourceNotFoundException"},
	413: {"invalid_request_error", "request_too_large", "INVALID_ARGUMENT", "ValidationException"},
	429: {"rate_limit_exceeded", "rate_limit_error", "RESOURCE_EXHAUSTED", "ThrottlingException"},
	500: {"server_error", "api_error", "INTERNAL", "InternalServerException"},
	503: {"server_error", "api_error", "UNAVAILABLE", "ServiceUnavailableException"},
	504: {"server_error", "timeout_error", "DEADLINE_EXCEEDED", "InternalServerException"},
	529: {"server_error", "overloaded_error", "UNAVAILABLE", "ServiceUnavailableException"},
}

// Failure returns the body that goes with a status of 400 to 599, and sets in h what the provider's SDK needs
// to read it.
func Failure(api wire.API, status int, message string, h http.Header) Body {
	kind := cmp.Or(errorTypes[status], errorTypes[status/100*100])
	switch api {
	case wire.AnthropicMessages:
		return jsonBody(object{"type": "error", "error": object{"type": kind.anthropic, "message": message}})
	case wire.GeminiGenerate, wire.GeminiEmbed:
		return jsonBody(object{"error": object{"code": status, "status": kind.google, "message": message}})
	case wire.BedrockConverse, wire.BedrockInvoke, wire.BedrockEmbed:
		h.Set("X-Amzn-Errortype", kind.aws)
		return jsonBody(object{"message": message})
	case wire.OllamaChat, wire.OllamaGenerate, wire.OllamaEmbed:
		return jsonBody(object{"error": message})
	}
	return jsonBody(object{"error": object{"type": kind.openAI, "code": kind.openAI, "param": nil, "message": message}})
}
