package agenttrace_test

import (
	"context"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"strings"

	"github.com/agenttrace/agenttrace"
)

func ExampleTransport() {
	tr := agenttrace.New()
	client := &http.Client{Transport: agenttrace.Transport(nil)} // give this to the provider's SDK

	askModel(agenttrace.NewContext(context.Background(), tr), client)
	fmt.Print(tr.Snapshot())
	// Output:
	// llm:gpt-4o 812 in, 40 out, $0.002430
}

func ExampleTracer_Transport() {
	tr := agenttrace.New()
	client := &http.Client{Transport: tr.Transport(nil)}

	askModel(context.Background(), client) // the slip: this context has no tracer
	fmt.Println(tr.Snapshot().Problems()[0])
	// Output:
	// lost context: llm:gpt-4o was called without the traced context, so its parent is unknown
}

// askModel stands in for an SDK and its provider.
func askModel(ctx context.Context, client *http.Client) {
	provider := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		_, _ = io.WriteString(w, `{"choices":[{"message":{"content":"The moon."}}],"usage":{"prompt_tokens":812,"completion_tokens":40}}`)
	}))
	defer provider.Close()

	body := `{"model":"gpt-4o","messages":[{"role":"user","content":"What makes tides?"}]}`
	req, err := http.NewRequestWithContext(ctx, http.MethodPost, provider.URL+"/v1/chat/completions", strings.NewReader(body))
	if err != nil {
		log.Panic(err)
	}
	resp, err := client.Do(req)
	if err != nil {
		log.Panic(err)
	}
	defer func() { _ = resp.Body.Close() }()
	if _, err := io.Copy(io.Discard, resp.Body); err != nil {
		log.Panic(err)
	}
}
