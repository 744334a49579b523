package mimic

import (
	"cmp"
	"encoding/base64"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"hash/crc32"
	"math"
	"strings"
	"unicode"

	"github.com/agenttrace/agenttrace/internal/wire"
)

const (
	defaultDimensions = 256
	maxDimensions     = 1 << 16
)

// An embedRequest has the members of OpenAI's, Ollama's and Gemini's requests.
type embedRequest struct {
	Input                            texts
	Format                           string `json:"encoding_format"`
	Dimensions, OutputDimensionality int
	Content                          *struct{ Parts []struct{ Text string } }
	Requests                         []embedRequest
}

// texts is a list of strings, or one alone.
type texts []string

func (t *texts) UnmarshalJSON(b []byte) error {
	if b[0] == '"' {
		b = fmt.Appendf(nil, "[%s]", b)
	}
	return json.Unmarshal(b, (*[]string)(t))
}

var errNoText = errors.New("only text can be embedded, by the APIs of OpenAI, Gemini and Ollama's /api/embed")

// Embed answers a request for embeddings. Texts that share words get vectors that are close.
func (r Request) Embed() (Body, error) {
	var req embedRequest
	if json.Unmarshal(r.Body, &req) != nil || strings.HasSuffix(r.Path, "/api/embeddings") {
		return Body{}, errNoText
	}
	var vectors [][]float32
	tokens := 0
	for _, each := range append(req.Requests, req) {
		size := cmp.Or(each.Dimensions, each.OutputDimensionality, defaultDimensions)
		if size < 0 || size > maxDimensions {
			return Body{}, fmt.Errorf("an embedding has 1 to %d dimensions, not %d", maxDimensions, size)
		}
		if each.Content != nil {
			var text strings.Builder
			for _, part := range each.Content.Parts {
				text.WriteString(part.Text + " ")
			}
			each.Input = texts{strings.TrimSpace(text.String())}
		}
		for _, text := range each.Input {
			vectors, tokens = append(vectors, vector(text, size)), tokens+Tokens(len(text))
		}
	}
	if len(vectors) == 0 {
		return Body{}, errNoText
	}

	var list []object
	switch r.API {
	case wire.OllamaEmbed:
		return jsonBody(object{"model": r.Model, "embeddings": vectors, "prompt_eval_count": tokens}), nil
	case wire.GeminiEmbed:
		for _, v := range vectors {
			list = append(list, object{"values": v})
		}
		usage := object{"promptTokenCount": tokens}
		if req.Content != nil {
			return jsonBody(object{"embedding": list[0], "usageMetadata": usage}), nil
		}
		return jsonBody(object{"embeddings": list, "usageMetadata": usage}), nil
	}
	for i, v := range vectors {
		list = append(list, object{"object": "embedding", "index": i, "embedding": v})
		if req.Format == "base64" {
			raw, _ := binary.Append(nil, binary.LittleEndian, v) // fails only on a type of no fixed size
			list[i]["embedding"] = base64.StdEncoding.EncodeToString(raw)
		}
	}
	return jsonBody(object{"object": "list", "model": r.Model, "data": list, "usage": object{"prompt_tokens": tokens, "total_tokens": tokens}}), nil
}

// vector counts the words of text by their hash, and scales the counts to a length of 1.
func vector(text string, size int) []float32 {
	words := strings.FieldsFunc(strings.ToLower(text), func(r rune) bool { return !unicode.IsLetter(r) && !unicode.IsDigit(r) })
	if len(words) == 0 {
		words = []string{text}
	}
	counts, squares := make([]int, size), 0
	for _, word := range words {
		n := &counts[crc32.ChecksumIEEE([]byte(word))%uint32(size)]
		squares, *n = squares+2**n+1, *n+1
	}
	v := make([]float32, size)
	for i, n := range counts {
		v[i] = float32(float64(n) / math.Sqrt(float64(squares)))
	}
	return v
}
