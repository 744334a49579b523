package mcptest

import (
	"context"
	"fmt"
	"hash/crc32"
	"io"
	"net/http"
	"runtime"
	"strings"
	"testing"
	"time"
	"weak"

	"github.com/agenttrace/agenttrace"
	"github.com/agenttrace/agenttrace/assert"
)

const mib = 1 << 20

// padded returns a reader of text with size bytes in place of its %s.
func padded(text string, size int) io.Reader {
	before, after, _ := strings.Cut(text, "%s")
	parts, block := []io.Reader{strings.NewReader(before)}, strings.Repeat("x", mib)
	for range size / mib {
		parts = append(parts, strings.NewReader(block))
	}
	return io.MultiReader(append(parts, strings.NewReader(after))...)
}

func sum(r io.Reader) uint32 {
	h := crc32.NewIEEE()
	_, _ = io.Copy(h, r)
	return h.Sum32()
}

func TestOversizedReply(t *testing.T) {
	const size, huge = 48 * mib, `{"jsonrpc":"2.0","id":7,"result":{"content":[{"data":"%s"}]}}`
	for _, tc := range []struct{ kind, body, unread string }{
		{plain, huge, "the reply was over 16 MiB"},
		{events, "data: " + huge + "\n\n", "the reply was over 16 MiB"},
		{events, `data: {"method":"notifications/message","params":"%s"}` + "\n\ndata: " + found + "\n\n", ""},
	} {
		ctx, tr := assert.Record(t)
		rt := serving(respond(200, tc.kind, padded(tc.body, size)))
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		resp, _ := rt.RoundTrip(post(ctx, mcpURL, search))
		got := sum(resp.Body)
		runtime.ReadMemStats(&after)
		run, allocated := only(t, tr), (after.TotalAlloc-before.TotalAlloc)/mib
		if got != sum(padded(tc.body, size)) || run.Meta()["unread"] != tc.unread || (run.Err() != nil) != (tc.unread != "") || allocated > 80 {
			t.Errorf("%.30s: got %s with %v after allocating %d MiB", tc.body, run, run.Meta(), allocated)
		}
	}
}

func TestOversizedRequest(t *testing.T) {
	const size, huge = 65 * mib, `{"method":"tools/call","params":{"arguments":{"data":"%s"},"name":"search"},"jsonrpc":"2.0","id":7}`
	ctx, tr := assert.Record(t)
	req := post(ctx, mcpURL, "")
	req.Body, req.GetBody, req.ContentLength = io.NopCloser(padded(huge, size)), nil, int64(size+len(huge)-2)
	req.Header.Set("Mcp-Name", "search")
	fetch(t, agenttrace.Transport(roundTripFunc(func(req *http.Request) (*http.Response, error) {
		if sum(req.Body) != sum(padded(huge, size)) {
			t.Error("the request changed")
		}
		return respond(200, plain, strings.NewReader(found)), nil
	})), req)
	if run := only(t, tr); run.Name() != "search" || run.Err() != nil || run.Input() != nil || run.Meta()["unread"] == "" {
		t.Errorf("got %s with %v", run, run.Meta())
	}
}

func TestSessionKeepsNoContextOrTracer(t *testing.T) {
	for _, transport := range transports {
		t.Run(transport.name, func(t *testing.T) {
			docs := open(t.Context(), t, transport.new()(t, &server{name: "docs"}), false)
			value, tr := new([64]byte), agenttrace.New()
			weakValue, weakTracer := weak.Make(value), weak.Make(tr)
			agent(agenttrace.NewContext(context.WithValue(t.Context(), weakValue, value), tr), func(ctx context.Context) {
				_, _ = docs.call(ctx, "confirm", nil)
				_, _ = docs.call(ctx, "search", nil)
			})
			_, _ = docs.call(t.Context(), "search", nil) // net/http holds on to a connection's last request
			for tries := 0; weakValue.Value() != nil || weakTracer.Value() != nil; tries++ {
				if runtime.GC(); tries == 200 {
					t.Fatalf("still held: the context %t, the tracer %t", weakValue.Value() != nil, weakTracer.Value() != nil)
				}
				time.Sleep(time.Millisecond)
			}
			runtime.KeepAlive(docs)
		})
	}
}

func TestNoTracerNoAllocation(t *testing.T) {
	resp := respond(200, plain, http.NoBody)
	rt := agenttrace.Transport(roundTripFunc(func(req *http.Request) (*http.Response, error) {
		if req.URL.Path == "/sse" {
			return respond(200, events, strings.NewReader("event: endpoint\ndata: /inbox\n\n")), nil
		}
		return resp, nil
	}))
	request := func(method, path string, header ...string) *http.Request {
		req := post(t.Context(), "https://tools.test"+path, search)
		req.Method = method
		req.Header.Set(header[0], header[1])
		return req
	}
	stream, _ := rt.RoundTrip(request("GET", "/sse", "Accept", events)) // so that each POST is looked up
	defer stream.Body.Close()
	_, _ = stream.Body.Read(make([]byte, 100))

	for _, req := range []*http.Request{
		request("POST", "/rpc?a=1", "Accept", plain),
		request("POST", "/v1/chat/completions", "Accept", plain+", "+events),
		request("POST", "/mcp", "Mcp-Method", "tools/call"),
		request("GET", "/feed", "Accept", events),
		request("DELETE", "/item", "Accept", plain),
	} {
		if n := testing.AllocsPerRun(20, func() { _, _ = rt.RoundTrip(req) }); n != 0 {
			t.Errorf("%s %s: %v allocations", req.Method, req.URL, n)
		}
	}

	handler := agenttrace.MCPMiddleware(func(context.Context, string, *sdkRequest) (*response, error) { return nil, nil })
	if req := new(sdkRequest); testing.AllocsPerRun(20, func() { _, _ = handler(t.Context(), "tools/call", req) }) != 0 {
		t.Error("the middleware allocates")
	}
}

func BenchmarkCall(b *testing.B) {
	base := roundTripFunc(func(*http.Request) (*http.Response, error) { return respond(200, plain, strings.NewReader(found)), nil })
	for _, traced := range []bool{false, true} {
		b.Run(fmt.Sprint("traced=", traced), func(b *testing.B) {
			ctx, rt := b.Context(), http.RoundTripper(base)
			if traced {
				ctx, rt = agenttrace.NewContext(ctx, agenttrace.New(agenttrace.MaxRuns(1000))), agenttrace.Transport(base)
			}
			b.ReportAllocs()
			for b.Loop() {
				resp, _ := rt.RoundTrip(post(ctx, mcpURL, search))
				_, _ = io.Copy(io.Discard, resp.Body)
			}
		})
	}
}
