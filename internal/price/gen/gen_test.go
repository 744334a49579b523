package main

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

const list = `{"computed_at": "2026-03-01T12:00:00Z", "source": "made up", "providers": [
{"id": "azure", "fallback": ["mistral"], "models": [
	{"id": "regional.m", "match": {"equals": ["M", "us.m"], "prefix": ["m-v1", "m-2025"]}, "price": {"input": 1, "file_search_per_1k": 9}}]},
{"id": "mistral", "models": [
	{"id": "long", "match": {"equals": ["long"]}, "price": {"input": 1, "output": 2}, "long_context": {"above": 100, "price": {"input": 3}},
		"service_tiers": {"batch": {"price": {"input": 0.5}}}},
	{"id": "long-2601", "match": {"equals": ["long"]}, "price": {"input": 4}},
	{"id": "small", "price": {"input": 1}},
	{"id": "small-2512", "price": {"input": 2}},
	{"id": "planned", "price": {"input": 1},
		"scheduled": [{"from": "2026-03-01", "price": {"input": 3}}, {"from": "2026-02-01", "price": {"input": 2}}, {"from": "2026-03-02", "price": {"input": 4}}]},
	{"id": "hourly", "price": {"input": 1},
		"time_of_day": [{"start": "12:00", "end": "24:00", "price": {"input": 2}}, {"start": "00:00", "end": "12:00", "price": {"input": 3}}]},
	{"id": "unpriced", "price": {}}]}]}`

const wantTable = `format 1
as-of 2026-03-01

provider mistral
model long
	standard input=1 output=2
	standard>100 input=3 output=2
	batch input=0.5
model long-2601
	standard input=4
model small
	standard input=1
model small-2512
	standard input=2
model planned
	standard input=3
model hourly
	standard input=2
model unpriced
model long-latest
model small-latest

provider azure mistral
model m
	standard input=1

unstated mistral azure
`

func generate(t *testing.T, input string) (dir string, err error) {
	t.Helper()
	dir = t.TempDir()
	path := filepath.Join(dir, "prices.json")
	if err := os.WriteFile(path, []byte(input), 0o666); err != nil {
		t.Fatal(err)
	}
	return dir, run(path, dir)
}

func TestTable(t *testing.T) {
	dir, err := generate(t, list)
	if err != nil {
		t.Fatal(err)
	}
	for name, want := range map[string]string{"prices.txt": wantTable, "asof.go": "const AsOf = \"2026-03-01\"\n"} {
		if got, err := os.ReadFile(filepath.Join(dir, name)); err != nil || !strings.HasSuffix(string(got), want) {
			t.Errorf("%s (error %v):\n%s\nwant it to end:\n%s", name, err, got, want)
		}
	}
}

func TestBadInputWritesNothing(t *testing.T) {
	for _, input := range []string{"", "[]", "{}", `{"computed_at": "2026-03-01T12:00:00Z"}`} {
		dir, err := generate(t, input)
		if files, _ := os.ReadDir(dir); err == nil || len(files) != 1 {
			t.Errorf("input %q: error %v and %d files; want an error and the input alone", input, err, len(files))
		}
	}
}
