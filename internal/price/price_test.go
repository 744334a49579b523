package price

import (
	"fmt"
	"math"
	"strings"
	"sync"
	"testing"
)

const unknown = -1

func check(t *testing.T, table *Table, model string, tok Tokens, x *Extras, want float64) {
	t.Helper()
	got, ok := table.Cost(model, tok, x)
	if ok != (want != unknown) || math.Abs(got-max(want, 0)) > 1e-12 {
		t.Errorf("Cost(%q, %+v, %+v) = %v, %v; want %v (%v is unknown)", model, tok, x, got, ok, want, unknown)
	}
}

func TestOwnRates(t *testing.T) {
	some := Tokens{Input: 1000, Output: 200}
	for _, c := range []struct {
		name  string
		rates Rates
		tok   Tokens
		want  float64
	}{
		{"cache inside the input", Rates{2, 8, 0.5, 0}, Tokens{Input: 10000, CacheRead: 8000, Output: 500}, 0.012},
		{"cache read and written", Rates{3, 15, 0.3, 3.75}, Tokens{Input: 34020, CacheRead: 30000, CacheWrite: 4000, Output: 100}, 0.02556},
		{"thinking is billed once", Rates{Input: 1, Output: 10}, Tokens{Input: 200, Output: 1000, Reasoning: 950}, 0.0102},
		{"no cache rate", Rates{Input: 2}, Tokens{Input: 1000, CacheRead: 500, CacheWrite: 500}, 0.002},
		{"free on purpose", Rates{}, some, 0},
		{"negative rate", Rates{Input: 1, CacheRead: -1}, some, unknown},
		{"NaN rate", Rates{Output: math.NaN()}, some, unknown},
		{"infinite rate", Rates{CacheWrite: math.Inf(1)}, some, unknown},
		{"infinite cost", Rates{Input: math.MaxFloat64}, some, unknown},
		{"negative count", Rates{}, Tokens{Input: 1, Output: -1}, unknown},
		{"cache above input", Rates{Input: 1}, Tokens{Input: 10, CacheRead: 6, CacheWrite: 5}, unknown},
		{"cache that overflows", Rates{Input: 1}, Tokens{Input: 10, CacheRead: math.MaxInt, CacheWrite: math.MaxInt}, unknown},
	} {
		t.Run(c.name, func(t *testing.T) {
			var table Table
			table.Set("gpt-4o", c.rates) // the built-in price must not show through
			check(t, &table, "gpt-4o", c.tok, nil, c.want)
		})
	}
}

func TestOwnNames(t *testing.T) {
	var table Table
	for name, perMillion := range map[string]float64{
		"m-5": 1, "m-5-mini": 2, "m-5-2025-01-01": 3, "ft:m-5": 4, "models/Big-M": 5, "acme/m-5": 6, "llama3:8b": 7, "gpt-4o": 8, "m-6": 9,
	} {
		table.Set(name, Rates{Input: perMillion})
	}
	for want, names := range map[float64][]string{
		1: {
			"m-5", "M-5", " m-5 ", "m-5-20260115", "m-5-2026-01-15", "m-5@20260115", "m-5-0613", "m-5-2508", "m-5-05-06", "m-5-09-2025",
			"m-5-latest", "m-5-001", "m-5@002", "m-5-v2@20241022", "openai/m-5", "openai:m-5", "gateway/team.a/m-5", "models/m-5",
			"us.anthropic.m-5-20260115-v1:0", "amazon.m-5-v1:0:200k", "projects/p/locations/l/publishers/google/models/m-5",
			"arn:aws:bedrock:us-east-1:000000000000:inference-profile/eu.meta.m-5-v1:0",
		},
		2: {"m-5-mini", "m-5-mini-20260115"},
		3: {"m-5-2025-01-01", "m-5-20250101", "m-5@20250101", "us.amazon.m-5-20250101-v1:0"},
		4: {"ft:m-5-2026-01-15:org:name:id", "openai/ft:m-5:org::id"},
		5: {"big-m", "models/Big-M"},
		6: {"acme/m-5-latest"},
		7: {"ollama/llama3:8b"},
		8: {"gpt-4o-2024-05-13"},
		unknown: {
			"", "m-new", "m-5.4-mini", "m-5-pro", "m-5-1", "m-50", "xm-5", "x.m-5", "x-m-5", "m-5-8192", "m-5-2048", "m-5-20261340", "m-5-preview",
			"m-5-mini-pro-latest", "m-5:free", "m-5/other", "llama3:70b", "ft:m-6:org::id", "m-6.ft-abc", "-latest",
			strings.Repeat("a/", maxName) + "m-5",
		},
	} {
		for _, name := range names {
			check(t, &table, name, Tokens{Input: 1e6}, &Extras{Provider: "ollama"}, want)
		}
	}
}

// TestBuiltinNames compares entries, not dollars, so that it outlives a refresh of the prices.
func TestBuiltinNames(t *testing.T) {
	for _, c := range []struct{ provider, model, seller, listed string }{
		{"", "openai/gpt-4o", "openai", "gpt-4o"},
		{"", "gpt-4o-latest", "openai", "gpt-4o"},
		{"", "gpt-4o-2024-05-13", "openai", "gpt-4o-20240513"},
		{"", "azure/gpt-4o", "openai", "gpt-4o"},
		{"", "ft:gpt-4o-mini-2024-07-18:org::id", "openai", "ft:gpt-4o-mini"},
		{"azure", "gpt-4o-mini-2024-07-18.ft-0a1b", "openai", "gpt-4o-mini-20240718.ft"},
		{"", "claude-sonnet-4-5-20250929", "anthropic", "claude-sonnet-4-5"},
		{"", "claude-sonnet-4@20250514", "anthropic", "claude-sonnet-4"},
		{"", "anthropic:claude-3-5-sonnet-latest", "anthropic", "claude-3-5-sonnet"},
		{"gcp.vertex_ai", "claude-3-5-sonnet-v2@20241022", "google", "claude-3-5-sonnet"},
		{"", "us.anthropic.claude-sonnet-4-5-20250929-v1:0", "aws", "anthropic.claude-sonnet-4-5-20250929"},
		{"", "bedrock/converse/global.anthropic.claude-sonnet-4-6", "aws", "global.anthropic.claude-sonnet-4-6"},
		{"", "arn:aws:bedrock:us-east-1::foundation-model/amazon.nova-pro-v1:0", "aws", "amazon.nova-pro"},
		{"", "models/gemini-2.0-flash-001", "google", "gemini-2.0-flash"},
		{"Google", "gemini-2.5-pro-preview-05-06", "google", "gemini-2.5-pro"},
		{"", "openai/gpt-oss-120b", "openai", "gpt-oss-120b"},
		{"", "groq/openai/gpt-oss-120b", "groq", "openai/gpt-oss-120b"},
		{"", "llama-3.3-70b-versatile", "groq", "llama-3.3-70b-versatile"},
		{"", "meta-llama/llama-4-scout-17b-16e-instruct", "groq", "meta-llama/llama-4-scout-17b-16e-instruct"},
		{"zai", "GLM-5.2", "zai", "glm-5.2"},
	} {
		want := builtin().providers[c.seller].models[c.listed]
		if got := builtin().find(c.provider, c.model).entry; want == nil || got != want {
			t.Errorf("%s at %q is not priced as %s at %s", c.model, c.provider, c.listed, c.seller)
		}
	}
	for _, name := range []string{
		"gpt-5-ultra", "gpt-5-nano-ultra", "claude-sonnet-4-9", "claude-opus-4-1-turbo", "gemini-2.5-pro-preview-tts", "gemini-2.5-pro-max",
		"ollama/gpt-oss-20b", "deepseek-r1:8b", "accounts/fireworks/models/deepseek-r1", "ft:gpt-5:org::id", "davinci-002",
		"ministral-3b-latest",
	} {
		check(t, &Table{}, name, Tokens{Input: 1}, nil, unknown)
	}
	check(t, &Table{}, "gpt-oss-20b", Tokens{Input: 1}, &Extras{Provider: "ollama"}, unknown)
	check(t, &Table{}, "text-embedding-3-small", Tokens{Input: 1, Output: 1}, nil, unknown)
}

func TestExtras(t *testing.T) {
	c, err := parse(`provider p
model m
	standard input=1 output=2 cache_read=0.1 cache_write=3 cache_write_1h=4 web_search_per_1k=10000
	standard>1000000 input=10 output=20
	priority input=5 output=6
model media
	standard input=1 output=2 cache_read=0.1 input_audio=3 input_image=4 input_video=5 cache_read_audio=0.5
model maker
	standard input=1 output=2 output_audio=6 output_image=7 output_video=8 request_per_1k=500
model unpriced
`)
	if err != nil {
		t.Fatal(err)
	}
	const M, k = 1_000_000, 100_000
	for _, tc := range []struct {
		why, model string
		tok        Tokens
		x          Extras
		want       float64
	}{
		{"at the threshold", "m", Tokens{Input: M, Output: M}, Extras{}, 3},
		{"past it, every token", "m", Tokens{Input: 2 * M, CacheRead: M, Output: M}, Extras{}, 40},
		{"a tier", "m", Tokens{Input: 2 * M, Output: M}, Extras{Tier: "fast"}, 16},
		{"an unlisted tier", "m", Tokens{Input: M}, Extras{Tier: "flex"}, 1},
		{"hour-long cache", "m", Tokens{Input: M, CacheWrite: M}, Extras{CacheWrite1h: 2 * k}, 3.2},
		{"more of it than was written", "m", Tokens{Input: M}, Extras{CacheWrite1h: 1}, unknown},
		{"searches", "m", Tokens{}, Extras{WebSearches: 3}, 30},
		{"negative searches", "m", Tokens{}, Extras{WebSearches: -1}, unknown},
		{"media with no rate", "m", Tokens{Input: M, CacheRead: M}, Extras{InputImage: M}, 0.1},
		{"media in", "media", Tokens{Input: M}, Extras{InputAudio: k, InputImage: 2 * k, InputVideo: 3 * k}, 3},
		{"cached audio", "media", Tokens{Input: M, CacheRead: 5 * k}, Extras{InputAudio: 3 * k, CacheReadAudio: 2 * k}, 0.83},
		{"media out and a fee", "maker", Tokens{Output: M}, Extras{OutputAudio: k, OutputImage: 2 * k, OutputVideo: 3 * k}, 5.7},
		{"no rates", "unpriced", Tokens{}, Extras{}, unknown},
	} {
		got, ok := c.providers["p"].models[tc.model].cost(tierNamed(tc.x.Tier), tc.tok, &tc.x)
		if ok != (tc.want != unknown) || math.Abs(got-max(tc.want, 0)) > 1e-12 {
			t.Errorf("%s: got %v, %v; want %v", tc.why, got, ok, tc.want)
		}
	}
}

func TestTiersApplyAtTheMakerAlone(t *testing.T) {
	var table Table
	tok := Tokens{Input: 1000}
	list, _ := table.Cost("gpt-5", tok, nil)
	if got, ok := table.Cost("gpt-5", tok, &Extras{Tier: "flex"}); !ok || got >= list {
		t.Errorf("flex costs %v, %v; want less than %v", got, ok, list)
	}
	check(t, &table, "gpt-5", tok, &Extras{Provider: "azure", Tier: "flex"}, list)
}

func TestConcurrentUse(t *testing.T) {
	var table Table
	tok := Tokens{Input: 1000}
	want, _ := table.Cost("gpt-5", tok, nil)
	var wg sync.WaitGroup
	for range 4 {
		wg.Go(func() {
			for i := range 2000 { // more names than are remembered
				check(t, &table, fmt.Sprintf("gpt-5-20%02d-01-%02d", i/20, i%20+1), tok, nil, want)
				check(t, &table, fmt.Sprintf("gpt-5-x%d", i), tok, nil, unknown)
			}
		})
	}
	wg.Wait()
}

var lookUps = []struct{ name, model string }{
	{"exact", "gpt-4o"},
	{"affixed", "us.anthropic.claude-sonnet-4-5-20250929-v1:0"},
	{"own", "m-5"},
	{"own affixed", "openai/m-5-2026-01-15"},
	{"unknown", "m-new"},
}

func tableFor(lookUp string) *Table {
	table := new(Table)
	if strings.HasPrefix(lookUp, "own") {
		table.Set("m-5", Rates{Input: 1, Output: 2})
	}
	return table
}

func TestCostDoesNotAllocate(t *testing.T) {
	table := tableFor("own")
	for _, c := range lookUps {
		if n := testing.AllocsPerRun(10, func() { table.Cost(c.model, Tokens{Input: 1}, nil) }); n != 0 {
			t.Errorf("%s: %v allocations, want 0", c.name, n)
		}
	}
}

func BenchmarkCost(b *testing.B) {
	for _, c := range lookUps {
		b.Run(c.name, func(b *testing.B) {
			table := tableFor(c.name)
			for b.Loop() {
				table.Cost(c.model, Tokens{Input: 812, Output: 40}, nil)
			}
		})
	}
}

func FuzzCost(f *testing.F) {
	for _, c := range lookUps {
		f.Add(c.model, "", 10, 5, 2)
	}
	f.Add("arn:ft:@2026-01-15.ft-", "aws", 0, -1, math.MaxInt)
	f.Fuzz(func(t *testing.T, model, provider string, in, out, cached int) {
		var table Table
		usd, ok := table.Cost(model, Tokens{Input: in, Output: out, CacheRead: cached}, &Extras{Provider: provider})
		if !validRate(usd) || !ok && usd != 0 || ok && in > cached && usd == 0 {
			t.Errorf("the built-in cost is %v, %v", usd, ok)
		}
		table.Set(model, Rates{Input: 123})
		if strings.TrimPrefix(strings.TrimSpace(model), "models/") != "" {
			check(t, &table, model, Tokens{Input: 1e6}, nil, 123)
		}
	})
}
