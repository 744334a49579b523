package price

import (
	"math"
	"strings"
)

// A class is something with a rate: a million tokens of some sort, or a thousand searches or requests.
type class uint8

const (
	input class = iota
	output
	cacheRead
	cacheWrite
	cacheWrite1h
	cacheReadAudio
	inputAudio
	inputImage
	inputVideo
	outputAudio
	outputImage
	outputVideo
	webSearch
	request
	numClasses
)

var classNames = [numClasses]string{
	"input", "output", "cache_read", "cache_write", "cache_write_1h", "cache_read_audio",
	"input_audio", "input_image", "input_video", "output_audio", "output_image", "output_video",
	"web_search_per_1k", "request_per_1k",
}

type tier uint8

const (
	standard tier = iota
	flex
	priority
	batch
)

var tierNames = [...]string{"standard", "flex", "priority", "batch"}

func tierNamed(name string) tier {
	if name == "" {
		return standard
	}
	if strings.EqualFold(name, "fast") {
		return priority
	}
	for t, known := range tierNames {
		if strings.EqualFold(name, known) {
			return tier(t)
		}
	}
	return standard
}

// An entry is the price of one model. With no cards, its price is unknown.
type entry struct {
	cards []card // within a tier, by rising threshold
}

// A card holds the rates of one tier, for calls with more input tokens than above.
type card struct {
	tier   tier
	above  int
	listed uint16 // a bit per class
	rates  [numClasses]float64
}

// always is the threshold of a card that applies to a call of any length.
const always = -1

func (c *card) set(k class, rate float64) {
	c.listed |= 1 << k
	c.rates[k] = rate
}

func (c *card) has(k class) bool { return c.listed&(1<<k) != 0 }

func (c *card) rateOr(k class, otherwise float64) float64 {
	if c.has(k) {
		return c.rates[k]
	}
	return otherwise
}

func (e *entry) card(t tier, inputTokens int) *card {
	for i := len(e.cards) - 1; i >= 0; i-- {
		if c := &e.cards[i]; c.tier == t && inputTokens > c.above {
			return c
		}
	}
	if t != standard {
		return e.card(standard, inputTokens)
	}
	return nil
}

func (e *entry) cost(t tier, tok Tokens, x *Extras) (float64, bool) {
	counts := tok.Input | tok.Output | tok.CacheRead | tok.CacheWrite | tok.Reasoning |
		x.CacheWrite1h | x.WebSearches | x.CacheReadAudio |
		x.InputAudio | x.InputImage | x.InputVideo | x.OutputAudio | x.OutputImage | x.OutputVideo
	if counts < 0 || tok.CacheRead > tok.Input || tok.CacheWrite > tok.Input-tok.CacheRead {
		return 0, false
	}
	c := e.card(t, tok.Input)
	if c == nil || tok.Output > 0 && !c.has(output) {
		return 0, false
	}

	b := bill{card: c}
	in := c.rates[input]
	fresh := tok.Input - tok.CacheRead - tok.CacheWrite
	fresh = b.split(fresh, inputAudio, max(x.InputAudio-x.CacheReadAudio, 0))
	fresh = b.split(fresh, inputImage, x.InputImage)
	b.add(b.split(fresh, inputVideo, x.InputVideo), in)
	b.add(b.split(tok.CacheRead, cacheReadAudio, x.CacheReadAudio), c.rateOr(cacheRead, in))
	b.add(b.split(tok.CacheWrite, cacheWrite1h, x.CacheWrite1h), c.rateOr(cacheWrite, in))
	out := b.split(tok.Output, outputAudio, x.OutputAudio)
	out = b.split(out, outputImage, x.OutputImage)
	b.add(b.split(out, outputVideo, x.OutputVideo), c.rates[output])

	fees := float64(float64(x.WebSearches)*c.rates[webSearch]) + c.rates[request]
	usd := b.microUSD/1e6 + fees/1e3
	if b.impossible || math.IsInf(usd, 0) {
		return 0, false
	}
	return usd, true
}

// A bill adds up the token charges of one call.
type bill struct {
	card       *card
	microUSD   float64
	impossible bool // a part was larger than its whole
}

func (b *bill) add(tokens int, rate float64) {
	// The conversion forbids a fused multiply-add, so every processor gives the same bits.
	b.microUSD += float64(float64(tokens) * rate)
}

// split charges part of whole at the rate of k, if there is one, and returns what is left to charge.
func (b *bill) split(whole int, k class, part int) int {
	if part == 0 || !b.card.has(k) {
		return whole
	}
	if part > whole {
		b.impossible = true
		return 0
	}
	b.add(part, b.card.rates[k])
	return whole - part
}
