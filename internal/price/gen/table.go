package main

import (
	"bytes"
	"cmp"
	_ "embed"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"
)

//go:embed header.txt
var header string

// unstated puts makers before the hosts that sell others' models. A gateway's prices apply only at that gateway.
var unstated = []string{
	"openai", "anthropic", "google", "deepseek", "mistral", "x-ai", "perplexity", "zai",
	"aws", "azure", "groq", "cerebras",
}

type priceList struct {
	At        time.Time `json:"computed_at"`
	Source    string
	Providers []provider
}

type provider struct {
	ID       string
	Fallback []string
	Models   []model
}

type model struct {
	ID    string
	Match struct{ Equals, Prefix, Suffix, Contains []string }
	tier
	Tiers     map[string]tier `json:"service_tiers"`
	TimeOfDay []window        `json:"time_of_day"`
	Scheduled []change
}

type rates map[string]float64

type tier struct {
	Price       rates
	LongContext *longContext `json:"long_context"`
}

type longContext struct {
	Above int
	Price rates // overrides
}

type window struct {
	Start, End string // 15:04 in UTC; End is excluded
	Price      rates
}

type change struct {
	From  string // a date
	Price rates
}

func (l *priceList) date() string { return l.At.UTC().Format(time.DateOnly) }

func (l *priceList) table() []byte {
	var b bytes.Buffer
	b.WriteString(strings.ReplaceAll(header, "\r\n", "\n"))
	fmt.Fprintf(&b, "#\n# Source: %s\n\nformat 1\nas-of %s\n", l.Source, l.date())

	// A provider must follow those it resells, which in the source resell nothing themselves.
	providers := slices.Clone(l.Providers)
	slices.SortStableFunc(providers, func(a, b provider) int { return cmp.Compare(len(a.Fallback), len(b.Fallback)) })
	for _, p := range providers {
		fmt.Fprintf(&b, "\nprovider %s\n", strings.Join(append([]string{p.ID}, p.Fallback...), " "))
		names, owner := p.names()
		for i, m := range p.Models {
			if len(names[i]) == 0 {
				continue
			}
			fmt.Fprintf(&b, "model %s\n", strings.Join(names[i], " "))
			tier{m.priceAt(l.At.UTC()), m.LongContext}.write(&b, "standard")
			for _, name := range slices.Sorted(maps.Keys(m.Tiers)) {
				m.Tiers[name].write(&b, name)
			}
		}
		for _, name := range p.unpriced(owner) {
			fmt.Fprintf(&b, "model %s\n", name)
		}
	}
	listed := slices.DeleteFunc(slices.Clone(unstated), func(id string) bool {
		return !slices.ContainsFunc(providers, func(p provider) bool { return p.ID == id })
	})
	fmt.Fprintf(&b, "\nunstated %s\n", strings.Join(listed, " "))
	return b.Bytes()
}

// priceAt returns the standard rates in force at t. Settling them here keeps the clock out of every cost.
func (m *model) priceAt(t time.Time) rates {
	price, since := m.Price, ""
	date, clock := t.Format(time.DateOnly), t.Format("15:04")
	for _, c := range m.Scheduled {
		if since < c.From && c.From <= date {
			price, since = c.Price, c.From
		}
	}
	for _, w := range m.TimeOfDay {
		if w.Start <= clock && clock < w.End {
			price = w.Price
		}
	}
	return price
}

func (t tier) write(b *bytes.Buffer, name string) {
	t.Price.write(b, name)
	if long := t.LongContext; long != nil {
		price := rates{}
		maps.Copy(price, t.Price)
		maps.Copy(price, long.Price)
		price.write(b, name+">"+strconv.Itoa(long.Above))
	}
}

// classes are the rates that a call can be charged, in the order they are written.
var classes = strings.Fields(`input output cache_read cache_write cache_write_1h cache_read_audio
	input_audio input_image input_video output_audio output_image output_video web_search_per_1k request_per_1k`)

func (r rates) write(b *bytes.Buffer, head string) {
	if _, ok := r["input"]; !ok {
		return
	}
	b.WriteString("\t" + head)
	for _, class := range classes {
		if rate, ok := r[class]; ok {
			fmt.Fprintf(b, " %s=%s", class, strconv.FormatFloat(rate, 'f', -1, 64))
		}
	}
	b.WriteByte('\n')
}
