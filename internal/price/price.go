// Package price works out what a model call cost, from the user's rates or a built-in table of list prices.
//
// A cost that cannot be worked out is unknown, never zero. The rules are in docs/cost.md.
package price

import "math"

// Rates are a model's prices in USD per million tokens.
// A zero cache rate means the input rate, so the zero Rates is free.
type Rates struct{ Input, Output, CacheRead, CacheWrite float64 }

// Tokens are the counts of one call. Input includes CacheRead and CacheWrite; Output includes Reasoning.
type Tokens struct{ Input, Output, CacheRead, CacheWrite, Reasoning int }

// Extras are the facts about a call, beyond its Tokens, that the built-in table prices.
// Tokens of a class that has no rate of its own cost what the count they are part of does.
type Extras struct {
	// Provider is who served the call, such as "openai" or "aws". Empty means the model's maker.
	// The built-in table has no price for a provider it does not list, such as "ollama".
	Provider string
	// Tier is the service tier: "flex", "priority" (or "fast") or "batch".
	// Any other, or one the model does not list, has the standard price.
	Tier string

	CacheWrite1h int // the part of CacheWrite that is kept for an hour
	WebSearches  int // searches billed one by one

	InputAudio, InputImage, InputVideo    int // parts of Input, cached tokens included
	CacheReadAudio                        int // the part of InputAudio that is also part of CacheRead
	OutputAudio, OutputImage, OutputVideo int // parts of Output
}

// A Table holds the user's own prices, in front of the built-in ones. The zero Table is ready to use.
type Table struct {
	own index
}

// Set gives model a price. It must not be called once the Table is in use.
// Rates that are negative or not finite make the model's cost unknown.
func (t *Table) Set(model string, r Rates) {
	if t.own == nil {
		t.own = index{}
	}
	t.own[string(canonical(nil, model))] = r.entry()
}

// Cost returns the cost in USD of one call to model, and whether it is known.
// x may be nil. Cost is safe for concurrent use.
func (t *Table) Cost(model string, tok Tokens, x *Extras) (usd float64, ok bool) {
	if x == nil {
		x = &Extras{}
	}
	if e := t.find(model); e != nil {
		return e.cost(standard, tok, x)
	}
	found := builtin().find(x.Provider, model)
	switch {
	case found.entry == nil:
		return 0, false
	case found.resold:
		return found.entry.cost(standard, tok, x)
	}
	return found.entry.cost(tierNamed(x.Tier), tok, x)
}

// find returns the user's entry for model, or nil. It holds whoever serves the model, so any provider prefix may go.
func (t *Table) find(model string) *entry {
	if len(t.own) == 0 {
		return nil
	}
	if e := t.own[model]; e != nil {
		return e
	}
	var buf [usualName]byte
	name := canonical(buf[:0], model)
	if len(name) > maxName {
		return t.own[string(name)]
	}
	for len(name) > 0 {
		if e := t.own.find(name); e != nil {
			return e
		}
		_, name = cutPrefix(name)
	}
	return nil
}

func (r Rates) entry() *entry {
	for _, v := range [...]float64{r.Input, r.Output, r.CacheRead, r.CacheWrite} {
		if !validRate(v) {
			return &entry{}
		}
	}
	c := card{above: always}
	c.set(input, r.Input)
	c.set(output, r.Output)
	if r.CacheRead != 0 {
		c.set(cacheRead, r.CacheRead)
	}
	if r.CacheWrite != 0 {
		c.set(cacheWrite, r.CacheWrite)
	}
	return &entry{cards: []card{c}}
}

func validRate(v float64) bool { return v >= 0 && !math.IsInf(v, 1) }
