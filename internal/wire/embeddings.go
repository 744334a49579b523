package wire

import "github.com/agenttrace/agenttrace/internal/jsonscan"

// embeddings is every provider's embedding API: they differ only in where the count is. Vectors are not kept.
type embeddings struct{}

func (embeddings) request(*jsonscan.Scanner, *transcript) {}

func (embeddings) event(_ []byte, s *jsonscan.Scanner, d *draft) {
	total := 0
	count := func() {
		var n int
		setCount(s, &n)
		total += n
	}
	for key := range s.Object() {
		switch string(key) {
		case "model":
			setString(s, &d.Model)
		case "usage":
			readOpenAIUsage(s, d, true)
		case "prompt_eval_count", "inputTextTokenCount": // Ollama's and Titan's
			count()
		case "usageMetadata": // Gemini's
			var input modalities
			for key := range s.Object() {
				switch string(key) {
				case "promptTokenCount":
					count()
				case "promptTokenDetails", "promptTokensDetails": // the second on Vertex
					input.read(s)
				}
			}
			d.Extras.InputAudio, d.Extras.InputImage, d.Extras.InputVideo = input.audio, input.image, input.video
		case "predictions": // Vertex's
			for range s.Array() {
				member(s, "embeddings", func() {
					member(s, "statistics", func() { member(s, "token_count", count) })
				})
			}
		case "error":
			d.readError(s)
		}
	}
	if total > 0 {
		d.setUsage(Usage{Input: total}, true)
	}
}
