package tracefile

import (
	"cmp"
	"fmt"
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

	hasInput, hasOutput bool
	partsCost           float64 // of the input and the output
	costParts           int
	fault               string // a figure of the wrong form
}

// readBill reads the usage_metadata of a run of the given kind.
func readBill(value []byte, kind string) bill {
	var b bill
	s := jsonscan.NewLenient(value)
	for key := range s.Object() {
		b.readMember(key, s)
	}
	b.hasUsage = b.counted(kind)
	b.addUpCost(kind)
	return b
}

// readMember reads one member of usage_metadata, or the field of a run that means the same.
func (b *bill) readMember(key []byte, s *jsonscan.Scanner) {
	if s.Null() {
		return
	}
	switch string(key) {
	case "input_tokens", "prompt_tokens", "promptTokens":
		b.usage.Input, b.hasInput = b.count(key, s), true
	case "output_tokens", "completion_tokens", "completionTokens":
		b.usage.Output, b.hasOutput = b.count(key, s), true
	case "total_tokens":
		b.count(key, s)
	case "input_token_details", "prompt_token_details":
		b.readInputDetails(s)
	case "output_token_details", "completion_token_details":
		for key := range s.Object() {
			switch b.withoutTier(key) {
			case "reasoning":
				b.usage.Reasoning += b.count(key, s)
			case "audio":
				b.extras.OutputAudio = b.count(key, s)
			}
		}
	case "total_cost":
		b.cost, b.hasCost = b.amount(key, s), true
	case "input_cost", "output_cost", "prompt_cost", "completion_cost":
		b.partsCost, b.costParts = b.partsCost+b.amount(key, s), b.costParts+1
	}
}

func (b *bill) found() bool { return b.hasUsage || b.hasCost || b.fault != "" }

// counted reports whether the counts are all there. With one missing, usage is unknown rather than low.
// On a run that is no model call, any count shows that it should have been one.
func (b *bill) counted(kind string) bool {
	return b.hasInput && (b.hasOutput || kind != LLM) || b.hasOutput && !IsModel(kind)
}

// addUpCost stands in for a missing total. Half of an llm call's cost is not its cost.
func (b *bill) addUpCost(kind string) {
	if !b.hasCost && (b.costParts > 1 || b.costParts == 1 && kind != LLM) {
		b.cost, b.hasCost = b.partsCost, true
	}
}

func (b *bill) count(key []byte, s *jsonscan.Scanner) int {
	value := s.Raw()
	strict := jsonscan.New(value)
	n := strict.Int()
	if strict.Err() != nil || n < 0 {
		b.fault = fmt.Sprintf("%s is %.40s, want a count of tokens", key, value)
	}
	return n
}

func (b *bill) amount(key []byte, s *jsonscan.Scanner) float64 {
	value := s.Raw()
	strict := jsonscan.New(value)
	usd := strict.Float()
	if strict.Err() != nil || !(usd >= 0 && usd <= math.MaxFloat64) {
		b.fault = fmt.Sprintf("%s is %.40s, want an amount of dollars", key, value)
	}
	return usd
}

func (b *bill) readInputDetails(s *jsonscan.Scanner) {
	var written, fiveMinutes int
	for key := range s.Object() {
		switch b.withoutTier(key) {
		case "cache_read":
			b.usage.CacheRead += b.count(key, s)
		case "cache_creation":
			written = b.count(key, s)
		case "ephemeral_5m_input_tokens":
			fiveMinutes = b.count(key, s)
		case "ephemeral_1h_input_tokens":
			b.extras.CacheWrite1h = b.count(key, s)
		case "audio":
			b.extras.InputAudio = b.count(key, s)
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

// charge gives run its model, usage and cost, and returns what is wrong with the figures, if anything.
func (r *storedRun) charge(run *Run) (fault string) {
	b := readBill([]byte(r.meta["usage_metadata"]), run.Kind)
	if !b.hasUsage && b.fault == "" {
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
	return b.fault
}

// billIn finds the usage in a run's outputs. In those of a run that is no model call, it looks only where
// a model's response would have it.
func billIn(outputs []byte, kind string) bill {
	b := readBill(member(outputs, "usage_metadata"), kind)
	if !b.found() {
		b = readBill(member(unwrapConstructor(member(outputs, "generations", "0", "0", "message")), "usage_metadata"), kind)
	}
	if b.found() {
		return b
	}
	response := responseIn(outputs)
	api := responseAPI(response)
	if api == "" && (IsModel(kind) || HasKey(outputs, "generations")) {
		if b = readBill(member(response, "usage_metadata"), kind); b.found() {
			return b
		}
		if b = readBill(member(outputs, "llmOutput", "tokenUsage"), kind); b.found() {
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
	b = bill{usage: Usage(reply.Usage), hasUsage: reply.HasUsage, extras: reply.Extras, cost: reply.Cost, hasCost: reply.HasCost}
	// Package wire passes over a cost that it cannot read, which would leave the list price in its place.
	if cost := member(response, "usage", "cost"); !b.hasCost && cost != nil && cost[0] != '{' {
		b.amount([]byte("cost"), jsonscan.New(cost))
	}
	return b
}

func modelIn(object []byte) string {
	return cmp.Or(textAt(object, "model"), textAt(object, "model_name"), textAt(object, "model_id"))
}

// chargeLeaves finds the model calls among steps with no children: it gives them the service's tokens,
// which there is nothing to roll up from, or marks a reply that came with none.
// A root is left to missingTokens, since exports of roots alone are common.
func (d *langSmithDecoder) chargeLeaves(runs []*Run) {
	parents := map[string]bool{}
	for _, r := range d.runs {
		parents[r.parent] = true
	}
	for i, r := range d.runs {
		switch run := runs[i]; {
		case IsModel(run.Kind) || run.Usage != nil || parents[r.id] || len(r.childIDs) > 0:
		case r.rolledUp != nil && r.rolledUp.hasUsage:
			if r.parent != "" {
				run.Usage = new(r.rolledUp.usage)
			}
		case isModelReply(responseIn(r.outputs)):
			run.Flags |= Answered
		}
	}
}

// isModelReply tells a provider's response from other data that has "choices" or "candidates".
func isModelReply(response []byte) bool {
	api := responseAPI(response)
	if api == "" {
		return false
	}
	reply := decodeResponse(api, response)
	return reply.Model != "" && slices.ContainsFunc(reply.Messages, func(m wire.Message) bool { return m.Content != "" || len(m.ToolCalls) > 0 })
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
