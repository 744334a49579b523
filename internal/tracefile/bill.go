package tracefile

import (
	"cmp"
	"math"
	"slices"
	"strings"

	"github.com/agenttrace/agenttrace/internal/jsonscan"
	"github.com/agenttrace/agenttrace/internal/price"
	"github.com/agenttrace/agenttrace/internal/wire"
)

// A bill is the usage and cost that LangSmith holds for a run.
type bill struct {
	usage             Usage
	extras            price.Extras
	cost              float64
	hasUsage, hasCost bool

	hasInput, hasOutput, hasTotalCost bool
}

// readBill reads the usage_metadata of a run of the given kind.
func readBill(value []byte, kind string) bill {
	var b bill
	s := jsonscan.NewLenient(value)
	for key := range s.Object() {
		b.readMember(key, s)
	}
	b.hasUsage = b.counted(kind)
	return b
}

// readMember reads one member of usage_metadata, or the field of a run that means the same.
func (b *bill) readMember(key []byte, s *jsonscan.Scanner) {
	if s.Null() {
		return
	}
	switch string(key) {
	case "input_tokens", "prompt_tokens", "promptTokens":
		b.usage.Input, b.hasInput = readCount(s)
	case "output_tokens", "completion_tokens", "completionTokens":
		b.usage.Output, b.hasOutput = readCount(s)
	case "input_token_details", "prompt_token_details":
		b.readInputDetails(s)
	case "output_token_details", "completion_token_details":
		for key := range s.Object() {
			switch b.withoutTier(key) {
			case "reasoning":
				b.usage.Reasoning += s.Int()
			case "audio":
				b.extras.OutputAudio = s.Int()
			}
		}
	case "total_cost":
		if usd, ok := readAmount(s); ok {
			b.cost, b.hasCost, b.hasTotalCost = usd, true, true
		}
	case "input_cost", "output_cost":
		if usd, ok := readAmount(s); ok && !b.hasTotalCost {
			b.cost, b.hasCost = b.cost+usd, true
		}
	}
}

// counted reports whether the counts are all there. With one missing, usage is unknown rather than low.
func (b *bill) counted(kind string) bool { return b.hasInput && (b.hasOutput || kind != LLM) }

func readCount(s *jsonscan.Scanner) (int, bool) {
	if n, ok := readAmount(s); ok && n < math.MaxInt {
		return int(n), true
	}
	return 0, false
}

func readAmount(s *jsonscan.Scanner) (float64, bool) {
	strict := jsonscan.New(s.Raw())
	n := strict.Float()
	return n, strict.Err() == nil && n >= 0 && n <= math.MaxFloat64
}

func (b *bill) readInputDetails(s *jsonscan.Scanner) {
	var written, fiveMinutes int
	for key := range s.Object() {
		switch b.withoutTier(key) {
		case "cache_read":
			b.usage.CacheRead += s.Int()
		case "cache_creation":
			written = s.Int()
		case "ephemeral_5m_input_tokens":
			fiveMinutes = s.Int()
		case "ephemeral_1h_input_tokens":
			b.extras.CacheWrite1h = s.Int()
		case "audio":
			b.extras.InputAudio = s.Int()
		}
	}
	// Writers give the sum, its parts or both.
	b.usage.CacheWrite = max(written, fiveMinutes+b.extras.CacheWrite1h)
}

// withoutTier notes and removes the service tier that a class of token may be named after.
func (b *bill) withoutTier(class []byte) string {
	for _, tier := range []string{"priority", "flex"} {
		if rest, ok := strings.CutPrefix(string(class), tier); ok {
			b.extras.Tier = tier
			return strings.TrimPrefix(rest, "_")
		}
	}
	return string(class)
}

// charge gives run its model, usage and cost.
func (r *storedRun) charge(run *Run) {
	b := readBill([]byte(r.meta["usage_metadata"]), run.Kind)
	if !b.hasUsage {
		found := billIn(r.outputs, run.Kind)
		if b.hasCost {
			found.cost, found.hasCost = b.cost, true
		}
		b = found
	}
	if service := r.rolledUp; IsModel(run.Kind) && service != nil {
		if !b.hasUsage {
			b.usage, b.extras, b.hasUsage = service.usage, service.extras, service.hasUsage && service.counted(run.Kind)
		}
		if !b.hasCost {
			b.cost, b.hasCost = service.cost, service.hasCost
		}
	}
	run.Cost, run.HasCost = b.cost, b.hasCost
	if b.hasUsage {
		run.Usage = new(b.usage)
	}
	if IsModel(run.Kind) || b.hasUsage {
		run.Model = cmp.Or(r.meta["ls_model_name"], r.invokedModel, modelIn(r.inputs), modelIn(r.outputs))
	}
	if IsModel(run.Kind) && b.extras != (price.Extras{}) {
		run.Extras = new(b.extras)
	}
}

// billIn finds the usage in a run's outputs. In those of a run that is no model call, it looks only where
// a model's response would have it.
func billIn(outputs []byte, kind string) bill {
	b := readBill(member(outputs, "usage_metadata"), kind)
	if !b.hasUsage && !b.hasCost {
		b = readBill(member(unwrapConstructor(member(outputs, "generations", "0", "0", "message")), "usage_metadata"), kind)
	}
	if b.hasUsage || b.hasCost {
		return b
	}
	response := responseIn(outputs)
	api := responseAPI(response)
	if api == "" && IsModel(kind) {
		if b = readBill(member(response, "usage_metadata"), kind); b.hasUsage {
			return b
		}
		if b = readBill(member(outputs, "llmOutput", "tokenUsage"), kind); b.hasUsage {
			return b
		}
		usage := firstOf(member(outputs, "llm_output", "token_usage"), member(outputs, "llm_output", "usage"), member(response, "usage"))
		switch {
		case usage == nil:
		case kind == Embedding:
			api = wire.OpenAIEmbeddings
		case HasKey(usage, "cache_read_input_tokens", "cache_creation_input_tokens"):
			api = wire.AnthropicMessages
		default:
			api = wire.OpenAIChat
		}
		response = slices.Concat([]byte(`{"usage":`), usage, []byte(`}`))
	}
	if api == "" {
		return bill{}
	}
	reply := decodeResponse(api, response)
	return bill{usage: Usage(reply.Usage), hasUsage: reply.HasUsage, extras: reply.Extras, cost: reply.Cost, hasCost: reply.HasCost}
}

func modelIn(object []byte) string {
	return cmp.Or(textAt(object, "model"), textAt(object, "model_name"), textAt(object, "model_id"))
}

// dropEchoedUsage takes usage and cost from a step that only returned its child's response, figures and all.
func dropEchoedUsage(runs []*Run) {
	type claim struct {
		run           string
		input, output int
	}
	fromChild := map[claim]bool{}
	for i := range runs {
		if r := runs[i]; r.Usage != nil && r.ParentID != r.ID {
			fromChild[claim{r.ParentID, r.Usage.Input, r.Usage.Output}] = true
		}
	}
	for _, r := range runs {
		if r.Usage != nil && !IsModel(r.Kind) && fromChild[claim{r.ID, r.Usage.Input, r.Usage.Output}] {
			r.Usage, r.Cost, r.HasCost, r.Model = nil, 0, false, ""
		}
	}
}
