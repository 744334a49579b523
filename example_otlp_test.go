package agenttrace_test

import (
	"bytes"
	"context"
	"fmt"
	"log"

	"github.com/agenttrace/agenttrace"
)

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
