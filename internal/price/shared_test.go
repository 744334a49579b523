package price

import (
	"bytes"
	"encoding/json"
	"math"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/agenttrace/agenttrace/internal/testenv"
)

func readShared(t *testing.T, name string) []byte {
	t.Helper()
	data, err := os.ReadFile(testenv.Shared(t, "wire", name))
	if err != nil {
		t.Fatal(err)
	}
	return data
}

// TestRecordedCalls prices the recorded calls whose cost follows from their token counts alone.
func TestRecordedCalls(t *testing.T) {
	var table Table
	priced, unknown := 0, 0
	for line := range bytes.Lines(readShared(t, "exchanges.jsonl")) {
		var row struct {
			ID   string
			Tags []string
			Want struct {
				Provider, Model string
				Input           *int     `json:"input_tokens"`
				Output          int      `json:"output_tokens"`
				CacheRead       int      `json:"cache_read_tokens"`
				CacheWrite      int      `json:"cache_write_tokens"`
				Reasoning       int      `json:"reasoning_tokens"`
				Cost            *float64 `json:"cost_usd"`
			}
		}
		if err := json.Unmarshal(line, &row); err != nil {
			t.Fatal(err)
		}
		w := row.Want
		if w.Input == nil || slices.ContainsFunc(row.Tags, func(tag string) bool {
			return tag == "cost_service_tier" || tag == "cost_modality" || tag == "cost_web_search" || tag == "cost_cache_write_1h"
		}) {
			continue
		}
		got, ok := table.Cost(w.Model, Tokens{*w.Input, w.Output, w.CacheRead, w.CacheWrite, w.Reasoning}, &Extras{Provider: w.Provider})
		if w.Cost == nil {
			unknown++
			if ok {
				t.Errorf("%s: %s at %q costs %v, want unknown", row.ID, w.Model, w.Provider, got)
			}
			continue
		}
		priced++
		if !ok || math.Abs(got-*w.Cost) > 1e-9 {
			t.Errorf("%s: %s at %q costs %v, %v; want %v", row.ID, w.Model, w.Provider, got, ok, *w.Cost)
		}
	}
	if priced != 150 || unknown == 0 {
		t.Errorf("checked %d costs and %d unknown ones, want 150 and some", priced, unknown)
	}
	t.Logf("%d costs, %d unknown", priced, unknown)
}

// TestSourceNames checks that each name the source lists has the source's price, at its provider.
func TestSourceNames(t *testing.T) {
	var source struct {
		AsOf      string `json:"as_of"`
		Providers []struct {
			ID     string
			Models []struct {
				ID    string
				Match struct{ Equals, Prefix, Suffix, Contains []string }
				Price map[string]float64
			}
		}
	}
	if err := json.Unmarshal(readShared(t, "prices.json"), &source); err != nil {
		t.Fatal(err)
	}
	var table Table
	checked := 0
	for _, p := range source.Providers {
		for _, m := range p.Models {
			for _, name := range slices.Concat(m.Match.Equals, m.Match.Prefix, m.Match.Suffix, m.Match.Contains) {
				if !slices.Contains(m.Match.Equals, name) && slices.ContainsFunc([]string{"-", "@", "-0", "-2025"}, func(cut string) bool {
					return strings.HasSuffix(name, cut)
				}) {
					continue // part of a name
				}
				tok := Tokens{Input: 1000}
				if m.Price["output"] > 0 {
					tok.Output = 10
				}
				want := m.Price["input"]/1e3 + m.Price["output"]/1e5 + m.Price["request_per_1k"]/1e3
				got, ok := table.Cost(name, tok, &Extras{Provider: p.ID})
				// After a refresh the prices may differ from the reference data's, but no name may go missing.
				if !ok || source.AsOf == AsOf && math.Abs(got-want) > 1e-12 {
					t.Errorf("%s at %s costs %v, %v; want %v", name, p.ID, got, ok, want)
				}
				checked++
			}
		}
	}
	if checked < 400 {
		t.Errorf("checked only %d names", checked)
	}
	t.Logf("%d names", checked)
}
