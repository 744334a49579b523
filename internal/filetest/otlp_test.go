package filetest

import (
	"bytes"
	"context"
	"errors"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/agenttrace/agenttrace"
)

func TestAnyTraceSurvivesOTLP(t *testing.T) {
	for seed := range uint64(2 * seeds) {
		tr := randomTrace(t, seed)
		back := read(t, written(t, tr.WriteOTLP))
		same(t, "topology and totals", shape(back), shape(tr))
		if !pricedWrapperOfUnpricedCall(tr) {
			same(t, "tree", back.String(), tr.String())
		}
		if t.Failed() {
			t.Fatalf("seed %d", seed)
		}
	}
	if runs := all(read(t, written(t, new(agenttrace.Trace).WriteOTLP))); len(runs) != 0 {
		t.Errorf("the zero trace came back as %v", runs)
	}
}

func TestSharedFilesSurviveOTLP(t *testing.T) {
	for _, path := range slices.Concat(sharedInputs(t, "langsmith", 7), sharedInputs(t, "otlp", 9)) {
		tr := read(t, readFile(t, path))
		same(t, filepath.Base(path), describe(read(t, written(t, tr.WriteOTLP)), canonically), describe(tr, canonically))
	}
}

func TestSharedOTLPHasNoProblems(t *testing.T) {
	for _, path := range sharedInputs(t, "otlp", 9) {
		if problems := read(t, readFile(t, path)).Problems(); len(problems) > 0 {
			t.Errorf("%s: %v", filepath.Base(path), problems)
		}
	}
}

func TestOTLPHoldsNoSecret(t *testing.T) {
	for _, secret := range []string{"sk-" + strings.Repeat("a1B2", 10), "customer-4711"} {
		tracer := agenttrace.New(agenttrace.Redact(regexp.MustCompile(`customer-\d+`)))
		tracer.RegisterMCP(secret, secret)
		for _, kind := range []agenttrace.Kind{agenttrace.LLM, agenttrace.Tool, agenttrace.Retriever, agenttrace.Agent} {
			_, span := agenttrace.Start(agenttrace.NewContext(context.Background(), tracer), kind, secret)
			span.SetInput(secret)
			span.SetOutput([]agenttrace.Document{{ID: secret, Content: secret, Meta: map[string]string{secret: secret}}})
			span.SetMeta(secret, secret)
			span.SetModel(secret)
			span.SetServer(secret)
			span.Tag(secret)
			span.End(new(errors.New(secret)))
		}
		if file := written(t, tracer.Snapshot().WriteOTLP); bytes.Contains(file, []byte(secret)) || len(all(read(t, file))) != 4 {
			t.Errorf("want 4 runs and no %s in\n%s", secret, file)
		}
	}
}
