// Research runs a pipeline of six agents offline, and shows what a tracer makes of it.
package main

import (
	"context"
	"errors"
	"fmt"
	"log"
	"os"

	"github.com/agenttrace/agenttrace"
)

func main() {
	tracer := agenttrace.New(agenttrace.Callers())
	ctx := agenttrace.NewContext(context.Background(), tracer)
	p := newPipeline()
	for _, topic := range topics {
		if _, err := p.Research(ctx, topic); err != nil {
			log.Fatal(err)
		}
	}

	tr := tracer.Snapshot()
	roots, topology := tr.Runs(agenttrace.Filter{Root: true}), tr.Topology()
	total := tr.Runs(agenttrace.Filter{}).Totals()
	fmt.Printf("The first of %d topics:\n\n%s\n", len(roots), roots[0].Subtree())
	fmt.Printf("The topology of all, %d nodes and %d edges:\n\n%s\n", len(topology.Nodes), len(topology.Edges), topology)
	fmt.Printf("%d runs, %d model calls, %d tokens in, %d out, $%.6f\n",
		total.Runs, total.LLMCalls, total.Usage.Input, total.Usage.Output, total.Cost)

	path, err := savePage(tr)
	if err != nil {
		log.Fatal(err)
	}
	fmt.Printf("\nOpen this page to explore the trace: %s\n", path)
}

// savePage writes the trace's page to a new temporary file.
func savePage(tr *agenttrace.Trace) (path string, err error) {
	f, err := os.CreateTemp("", "research-*.html")
	if err != nil {
		return "", err
	}
	return f.Name(), errors.Join(tr.WriteHTML(f), f.Close())
}
