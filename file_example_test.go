package agenttrace_test

import (
	"bytes"
	"context"
	"fmt"
	"log"
	"strings"

	"github.com/agenttrace/agenttrace"
)

const langSmithExport = `
{"id":"1","name":"answer","run_type":"chain","start_time":"2026-03-01T10:00:00Z","end_time":"2026-03-01T10:00:02Z"}
{"id":"2","parent_run_id":"1","name":"house-model","run_type":"llm","start_time":"2026-03-01T10:00:01Z","end_time":"2026-03-01T10:00:02Z",
 "outputs":{"usage_metadata":{"input_tokens":800,"output_tokens":40}}}`

func ExampleRead() {
	tr, err := agenttrace.Read(strings.NewReader(langSmithExport))
	if err != nil {
		log.Fatal(err)
	}
	fmt.Print(tr)
	// Output:
	// agent:answer
	// └─ llm:house-model 800 in, 40 out, cost unknown
}

func ExampleReadWith() {
	price := agenttrace.WithPrice("house-model", agenttrace.Price{Input: 2, Output: 10})
	tr, err := agenttrace.ReadWith(strings.NewReader(langSmithExport), price)
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(tr.Runs(agenttrace.Filter{}).Totals().Cost)
	// Output: 0.002
}

func ExampleTrace_WriteJSON() {
	tracer := agenttrace.New()
	_, span := agenttrace.Start(agenttrace.NewContext(context.Background(), tracer), agenttrace.Tool, "login")
	span.SetInput(map[string]string{"user": "ada", "password": "correct horse"})
	span.End(nil)

	var file bytes.Buffer
	if err := tracer.Snapshot().WriteJSON(&file); err != nil {
		log.Fatal(err)
	}
	tr, err := agenttrace.Read(&file)
	if err != nil {
		log.Fatal(err)
	}
	fmt.Printf("%s\n", tr.Runs(agenttrace.Filter{})[0].Input())
	// Output: {"password":"[REDACTED]","user":"ada"}
}

func ExampleTrace_WriteOTLP() {
	tr := agenttrace.New()
	ctx := agenttrace.NewContext(context.Background(), tr)
	_ = agenttrace.Do(ctx, agenttrace.Agent, "answer", func(ctx context.Context) error {
		return agenttrace.Do(ctx, agenttrace.Tool, "lookup", func(context.Context) error { return nil })
	})

	var request bytes.Buffer // the body to POST to a collector's /v1/traces
	if err := tr.Snapshot().WriteOTLP(&request); err != nil {
		log.Fatal(err)
	}
	back, err := agenttrace.Read(&request)
	if err != nil {
		log.Fatal(err)
	}
	fmt.Print(back)
	// Output:
	// agent:answer
	// └─ tool:lookup
}
