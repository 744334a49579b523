package price

import (
	"bytes"
	"strings"
)

const (
	usualName = 128  // a name this long is matched without allocating
	maxName   = 2048 // Bedrock's limit for a model id; a longer name matches only as it stands
)

// An index holds entries by canonical name.
type index map[string]*entry

// find returns the entry for name, dropping as few suffixes as it can, or nil.
func (ix index) find(name []byte) *entry {
	for ; len(name) > 0; name = trimSuffix(name) {
		if e := ix[string(name)]; e != nil {
			return e
		}
	}
	return nil
}

// canonical appends name to the empty dst, trimmed, in lower case and with full dates spelt -YYYYMMDD.
func canonical(dst []byte, name string) []byte {
	name = strings.TrimPrefix(strings.TrimSpace(name), "models/")
	for i := 0; i < len(name); i++ {
		c := name[i]
		switch {
		case 'A' <= c && c <= 'Z':
			c += 'a' - 'A'
		case c == '@' && startsWith(name[i+1:], "20######"):
			c = '-'
		case (c == '-' || c == '@') && startsWith(name[i+1:], "20##-##-##"):
			dst = append(append(append(append(dst, '-'), name[i+1:i+5]...), name[i+6:i+8]...), name[i+9:i+11]...)
			i += len("2026-01-15")
			continue
		}
		dst = append(dst, c)
	}
	return dst
}

// startsWith reports whether s starts with shape, in which # stands for a digit.
func startsWith[S string | []byte](s S, shape string) bool {
	if len(s) < len(shape) {
		return false
	}
	for i := range len(shape) {
		if shape[i] == '#' && (s[i] < '0' || s[i] > '9') || shape[i] != '#' && s[i] != shape[i] {
			return false
		}
	}
	return true
}

// cutShape returns name without its last len(shape) bytes, and those bytes, if they fit shape.
func cutShape(name []byte, shape string) (rest, suffix []byte, ok bool) {
	n := len(name) - len(shape)
	if n <= 0 || !startsWith(name[n:], shape) {
		return name, nil, false
	}
	return name[:n], name[n:], true
}

var versionShapes = [...]string{
	"-latest", "@latest", "@default", "-00#", "@00#",
	"-v#", ":#", ":#k", ":##k", ":###k", // Bedrock: -v1:0, and :200k for provisioned throughput
}

// trimSuffix returns name without its last date, version or fine-tune suffix, or nil if it has none.
func trimSuffix(name []byte) []byte {
	// A fine-tune keeps its mark, because it does not cost what its base model does.
	if bytes.HasPrefix(name, []byte("ft:")) {
		if i := bytes.IndexByte(name[len("ft:"):], ':'); i >= 0 {
			return name[:len("ft:")+i]
		}
	}
	if i := bytes.Index(name, []byte(".ft-")); i >= 0 {
		return name[:i+len(".ft")]
	}
	if rest, ok := cutDate(name); ok {
		return rest
	}
	for _, shape := range versionShapes {
		if rest, _, ok := cutShape(name, shape); ok {
			return rest
		}
	}
	return nil
}

// cutDate removes -YYYYMMDD, -MM-YYYY, -MM-DD, -MMDD or -YYMM. Numbers such as -8192 are no dates.
func cutDate(name []byte) ([]byte, bool) {
	if rest, s, ok := cutShape(name, "-20######"); ok {
		return rest, isMonth(s[5:]) && isDay(s[7:])
	}
	if rest, s, ok := cutShape(name, "-##-20##"); ok {
		return rest, isMonth(s[1:])
	}
	if rest, s, ok := cutShape(name, "-##-##"); ok {
		return rest, isMonth(s[1:]) && isDay(s[4:])
	}
	rest, s, ok := cutShape(name, "-####")
	return rest, ok && (isMonth(s[1:]) && isDay(s[3:]) || s[1] == '2' && s[2] >= '3' && isMonth(s[3:]))
}

func isMonth(digits []byte) bool { return isDay(digits) && string(digits[:2]) <= "12" }
func isDay(digits []byte) bool   { return string(digits[:2]) >= "01" && string(digits[:2]) <= "31" }

// cutPrefix removes the first provider, region or resource prefix of name. rest is empty if there is none.
// host is the provider that the prefix names, known or not; it is empty for a prefix that names none.
func cutPrefix(name []byte) (host, rest []byte) {
	i := bytes.IndexAny(name, "/:.")
	if i < 0 {
		return nil, nil
	}
	head, rest := name[:i], name[i+1:]
	switch string(name[:i+1]) {
	case "arn:":
		_, rest, _ = bytes.Cut(rest, []byte("/"))
		return nil, rest
	case "projects/", "publishers/":
		_, rest, _ = bytes.Cut(rest, []byte("/models/"))
		return nil, rest
	case "models/", "converse/",
		"global.", "us.", "us-gov.", "eu.", "apac.", "au.", "ca.", "in.", "jp.",
		"amazon.", "anthropic.", "cohere.", "deepseek.", "google.", "meta.", "minimax.", "mistral.",
		"moonshot.", "nvidia.", "openai.", "qwen.", "writer.", "zai.":
		return nil, rest
	}
	if name[i] == ':' && providerID(string(head)) != "" {
		return head, rest
	}
	host, rest, _ = bytes.Cut(name, []byte("/"))
	return host, rest
}

// providerID returns the table's name for a provider as SDKs, gateways and trace formats spell it, or "".
func providerID(name string) string {
	switch name {
	case "openai", "openai-chat", "openai-responses", "openai.chat", "openai.responses", "openai.embedding":
		return "openai"
	case "anthropic", "anthropic.messages":
		return "anthropic"
	case "google", "gemini", "googleai", "google-gla", "google_genai", "google-vertex", "google_vertexai",
		"vertex", "vertexai", "vertex_ai", "google.generative-ai", "gcp.gemini", "gcp.gen_ai", "gcp.vertex_ai":
		return "google"
	case "aws", "bedrock", "aws.bedrock", "amazon_bedrock", "amazon-bedrock", "bedrock_converse":
		return "aws"
	case "azure", "azure_ai", "azure_openai", "azure.ai.openai", "azure.ai.inference", "az.ai.openai", "az.ai.inference":
		return "azure"
	case "deepseek":
		return "deepseek"
	case "groq":
		return "groq"
	case "mistral", "mistralai", "mistral_ai":
		return "mistral"
	case "x-ai", "xai", "x_ai":
		return "x-ai"
	case "cerebras":
		return "cerebras"
	case "perplexity":
		return "perplexity"
	case "openrouter":
		return "openrouter"
	}
	return ""
}
