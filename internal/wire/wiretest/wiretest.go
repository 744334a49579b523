// Package wiretest loads the reference exchanges with model providers, for tests.
package wiretest

import (
	"encoding/json"
	"os"
	"testing"

	"github.com/agenttrace/agenttrace/internal/testenv"
)

// An Exchange is a request, its response, and what a tracer should read from them.
type Exchange struct {
	ID, API  string
	Stream   bool
	Request  struct{ Method, URL, Body string }
	Response struct {
		Status      int
		ContentType string `json:"content_type"`
		Body        string
		Binary      []byte `json:"body_base64"`
	}
	Want struct {
		Kind, Provider, Model string

		Input      *int     `json:"input_tokens"`
		Output     *int     `json:"output_tokens"`
		CacheRead  int      `json:"cache_read_tokens"`
		CacheWrite int      `json:"cache_write_tokens"`
		Reasoning  int      `json:"reasoning_tokens"`
		ToolCalls  []string `json:"tool_calls"`
		Error      bool
		Cost       *float64 `json:"cost_usd"`
		Reported   *float64 `json:"reported_cost_usd"`
	}
}

// Body returns the response's body.
func (x Exchange) Body() []byte { return append([]byte(x.Response.Body), x.Response.Binary...) }

// Exchanges returns all the reference exchanges.
func Exchanges(t testing.TB) []Exchange {
	t.Helper()
	f, err := os.Open(testenv.Shared(t, "wire", "exchanges.jsonl"))
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = f.Close() }()
	var all []Exchange
	for dec := json.NewDecoder(f); dec.More(); {
		var x Exchange
		if err := dec.Decode(&x); err != nil {
			t.Fatalf("exchange %d: %v", len(all)+1, err)
		}
		all = append(all, x)
	}
	if len(all) == 0 {
		t.Fatal("no exchanges")
	}
	return all
}
