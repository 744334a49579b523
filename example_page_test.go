package agenttrace_test

import (
	"bytes"
	"context"
	"fmt"
	"log"
	"net/http"
	"net/http/httptest"
	"strings"

	"github.com/agenttrace/agenttrace"
)

func ExampleTrace_WriteHTML() {
	tracer := agenttrace.New()
	_, span := agenttrace.Start(agenttrace.NewContext(context.Background(), tracer), agenttrace.Tool, "lookup")
	span.SetInput("order A17")
	span.End(nil)

	var page bytes.Buffer // or a file
	if err := tracer.Snapshot().WriteHTML(&page); err != nil {
		log.Fatal(err)
	}
	fmt.Println(strings.Contains(page.String(), "order A17"))
	// Output: true
}

func ExampleHandler() {
	tracer := agenttrace.New(agenttrace.MaxRuns(10_000))
	mux := http.NewServeMux()
	mux.Handle("/debug/agent", agenttrace.Handler(tracer))

	reply := httptest.NewRecorder()
	mux.ServeHTTP(reply, httptest.NewRequest("GET", "/debug/agent", nil))
	fmt.Println(reply.Code, reply.Header().Get("Content-Type"))
	// Output: 200 text/html; charset=utf-8
}
