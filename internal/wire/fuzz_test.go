package wire_test

import (
	"bytes"
	"encoding/binary"
	"hash/crc32"
	"io"
	"net/http"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/agenttrace/agenttrace/internal/jsonscan"
	"github.com/agenttrace/agenttrace/internal/wire"
)

// addresses has one address of each API, and of each body that Bedrock's invoke may carry.
var addresses = []string{
	chatURL, responsesURL, embedURL, claudeURL, geminiURL, ollamaURL,
	vertexURL + "anthropic/models/claude@1:streamRawPredict", vertexURL + "google/models/g:embedContent",
	bedrockURL + "m/converse-stream", bedrockURL + "m/invoke-with-response-stream", bedrockURL + "amazon.titan-embed-text-v2:0/invoke",
	"http://localhost:11434/api/generate", "http://localhost:11434/api/embed",
}

// checkDecoding checks that a reply is the same however its body is split, and that it is honest.
func checkDecoding(t *testing.T, decoder func() *wire.Decoder, body []byte, size uint8) {
	whole, split := decoder(), decoder()
	feed(whole, body, len(body)+1)
	feed(split, body, int(size)+1)
	if summary(whole.Reply) != summary(split.Reply) || !reflect.DeepEqual(whole.Extras, split.Extras) || whole.Chunks != split.Chunks {
		t.Fatalf("whole: %s\nsplit: %s", summary(whole.Reply), summary(split.Reply))
	}
	if !whole.HasUsage && whole.Err == nil && whole.Unread == "" {
		t.Fatal("no usage and no reason")
	}
	if u := whole.Usage; min(u.Input, u.Output, u.CacheRead, u.CacheWrite, u.Reasoning) < 0 {
		t.Fatalf("usage %+v", u)
	}
	checkArguments(t, whole.Messages)
}

func checkArguments(t *testing.T, messages []wire.Message) {
	for _, m := range messages {
		for _, c := range m.ToolCalls {
			if !jsonscan.Valid(c.Args) {
				t.Fatalf("arguments %q are not JSON", c.Args)
			}
		}
	}
}

func FuzzDecoder(f *testing.F) {
	for i, tc := range replies {
		api := slices.IndexFunc(addresses, func(a string) bool { return endpoint(f, a).API == endpoint(f, tc.url).API })
		f.Add(uint8(api), uint8(i), tc.status != 0, tc.url == ollamaURL, []byte(tc.body))
	}
	f.Fuzz(func(t *testing.T, api, size uint8, refused, lines bool, body []byte) {
		status, header := http.StatusOK, http.Header{}
		if refused {
			status = http.StatusBadGateway
		}
		if lines {
			header.Set("Content-Type", "application/x-ndjson")
		}
		checkDecoding(t, func() *wire.Decoder { return newDecoder(t, addresses[int(api)%len(addresses)], status, header) }, body, size)
	})
}

// A fuzzer cannot guess a checksum, so this target frames its bytes for it.
func FuzzEventStream(f *testing.F) {
	const eventType = "\x0b:event-type\x07\x00"
	f.Add(false, uint8(3), []byte(eventType+"\x08metadata"), []byte(`{"usage":{"inputTokens":1,"outputTokens":2}}`))
	f.Add(false, uint8(0), []byte(eventType+"\x11contentBlockStart"), []byte(`{"start":{"toolUse":{"toolUseId":"1","name":"f"}},"contentBlockIndex":0}`))
	f.Add(false, uint8(9), []byte("\x01n\x04\x00\x00\x00\x01\x0f:exception-type\x07\x00\x04busy"), []byte(nil))
	f.Add(true, uint8(5), []byte(eventType+"\x05chunk"), []byte(`{"bytes":"eyJnZW5lcmF0aW9uIjoiaGkifQ=="}`))
	f.Fuzz(func(t *testing.T, invoke bool, size uint8, headers, payload []byte) {
		frame := binary.BigEndian.AppendUint32(nil, uint32(len(headers)+len(payload)+16))
		frame = binary.BigEndian.AppendUint32(frame, uint32(len(headers)))
		frame = slices.Concat(binary.BigEndian.AppendUint32(frame, crc32.ChecksumIEEE(frame)), headers, payload)
		frame = binary.BigEndian.AppendUint32(frame, crc32.ChecksumIEEE(frame))
		address := bedrockURL + "m/converse-stream"
		if invoke {
			address = bedrockURL + "m/invoke-with-response-stream"
		}
		checkDecoding(t, func() *wire.Decoder { return newDecoder(t, address, http.StatusOK, nil) }, bytes.Repeat(frame, 2), size)
	})
}

// Events are those that the HTML standard's plain reading gives, however the stream is split.
func FuzzSSE(f *testing.F) {
	f.Add(uint8(0), "\uFEFFevent: a\r\ndata: 1\rdata:2\n\r\n: note\n\ndata\ndata\n\nid: 1\ndata:  last")
	f.Add(uint8(4), sse(claudeEvents...))
	f.Fuzz(func(t *testing.T, size uint8, stream string) {
		if strings.Contains(stream, "[DONE]") {
			t.Skip("that event ends without a blank line")
		}
		var got [][2]string
		emit := func(e wire.Event) { got = append(got, [2]string{string(e.Name), string(e.Data)}) }
		var s wire.SSE
		for piece := range slices.Chunk([]byte(stream), int(size)+1) {
			s.Split(piece, emit)
		}
		s.Flush(emit)
		if want := plainSSE(stream); !slices.Equal(got, want) {
			t.Fatalf("got %q, want %q", got, want)
		}
	})
}

func plainSSE(stream string) (events [][2]string) {
	stream = strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(strings.TrimPrefix(stream, "\uFEFF"))
	var name string
	var data []string
	for line := range strings.SplitSeq(stream+"\n", "\n") {
		field, value, _ := strings.Cut(line, ":")
		switch value = strings.TrimPrefix(value, " "); {
		case field == "event":
			name = value
		case field == "data":
			data = append(data, value)
		case line == "":
			if text := strings.Join(data, "\n"); text != "" {
				events = append(events, [2]string{name, text})
			}
			name, data = "", nil
		}
	}
	return events
}

// A collector is an Observer that wants the first megabyte.
type collector struct {
	seen []byte
	ends int
}

func (c *collector) End(error) { c.ends++ }

func (c *collector) Observe(p []byte) bool {
	c.seen = append(c.seen, p...)
	return len(c.seen) > 1<<20
}

// What was compressed comes back, and any other bytes end the observer once, without a hang.
func FuzzInflate(f *testing.F) {
	encodings := []string{"gzip", "deflate", "x-gzip"}
	for i, encoding := range encodings {
		f.Add(uint8(i), uint8(i), compress(f, encoding, hi))
	}
	f.Fuzz(func(t *testing.T, which, size uint8, data []byte) {
		encoding := encodings[int(which)%len(encodings)]
		inflate := func(body []byte) []byte {
			var c collector
			o, err := wire.Inflate(encoding, &c)
			if err != nil {
				t.Fatal(err)
			}
			if feed(o, body, int(size)+1); c.ends != 1 {
				t.Fatalf("ended %d times", c.ends)
			}
			return c.seen
		}
		inflate(data)
		if got := inflate(compress(t, encoding, string(data))); !bytes.Equal(got, data) {
			t.Fatalf("got %q", got)
		}
	})
}

// A request's body is sent on as it was, and whatever it holds the arguments are JSON.
func FuzzRequest(f *testing.F) {
	for _, tc := range requests {
		f.Add(tc.url, []byte(tc.body))
	}
	f.Fuzz(func(t *testing.T, address string, body []byte) {
		req, err := http.NewRequestWithContext(t.Context(), http.MethodPost, address, bytes.NewReader(body))
		if err != nil {
			t.Skip(err)
		}
		e, ok := wire.Detect(req.Method, req.URL)
		if !ok {
			return
		}
		wire.CopyBody(req, func(copied []byte, _ bool) {
			e.Request(copied)
			checkArguments(t, e.Messages(copied))
		})
		if sent, err := io.ReadAll(req.Body); err != nil || !bytes.Equal(sent, body) {
			t.Fatalf("sent %q, %v", sent, err)
		}
	})
}
