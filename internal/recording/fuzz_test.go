package recording

import (
	"bytes"
	"errors"
	"net/http"
	"os"
	"strings"
	"testing"

	"github.com/agenttrace/agenttrace/internal/redact"
	"github.com/agenttrace/agenttrace/internal/wire"
)

func maskWith(r *redact.Redactor) Mask {
	return func(s string) string {
		if _, ok := document([]byte(s)); ok {
			return string(r.JSON([]byte(s)))
		}
		return r.Text(s)
	}
}

// Any file is refused with one of its lines, or else can be written again and played to its end.
func FuzzParse(f *testing.F) {
	frozen, err := os.ReadFile("../../assert/llmtest/testdata/version1.jsonl")
	if err != nil {
		f.Fatal(err)
	}
	f.Add(frozen)
	f.Add(frozen[:len(frozen)/2])
	f.Add([]byte(`{"format":"agenttrace-recording","version":1}
{"request":"POST /a?b=[REDACTED]","json":{"jsonrpc":"2.0","id":1,"method":"m","token":"[REDACTED]"}}
{"status":200}
{"sse":{"id":1}}
{"end":true}`))
	f.Fuzz(func(t *testing.T, data []byte) {
		exchanges, err := Parse(data)
		if err != nil {
			var fault *Error
			if !errors.As(err, &fault) || fault.Line < 1 || fault.Line > bytes.Count(data, []byte("\n"))+1 {
				t.Fatalf("got %v", err)
			}
			return
		}
		written := Format(exchanges)
		if again, err := Parse(written); err != nil || !bytes.Equal(Format(again), written) {
			t.Fatalf("%v in\n%s", err, written)
		}
		ix := NewIndex(exchanges, Volatile{}, maskWith(new(redact.Redactor)))
		for _, x := range exchanges {
			if m := ix.Take(x.Request); m.Next >= len(m.Recorded) || m.Recorded[m.Next] != x {
				t.Fatalf("line %d does not answer its own request", x.Line)
			}
			x.Answer(x.Request)
		}
		ix.Nearest(Request{Method: "GET", URL: "/"})
	})
}

// Any traffic makes a file that opens, answers the same request and lacks the secret.
func FuzzRecord(f *testing.F) {
	const secret = "FAKEKEY0123456789"
	types := []string{"application/json", "text/event-stream", "application/x-ndjson", "application/vnd.amazon.eventstream", "application/x-www-form-urlencoded"}
	f.Add(uint8(0), `{"tools":[{"required":["b","a"]}],"messages":[{"tool_calls":[{"id":"c"}]},{"tool_call_id":"c"}]}`, `[{"text":"FAKEKEY"},{"text":"0123456789"}]`)
	f.Add(uint8(1), "\xff", "event: e\r\ndata: {\"delta\":\"FAKEKEY\"}\r\n\r\ndata: {\"delta\":\"0123456789\"}\n\ndata: [DONE]")
	f.Add(uint8(2), `{"password":1}`, "{\"response\":\""+secret+"\"}\n{")
	f.Add(uint8(3), "", string(wire.AppendFrame(nil, "chunk", []byte(`{"bytes":"e30="}`))))
	f.Add(uint8(4), "a=1&key="+secret, secret)
	f.Fuzz(func(t *testing.T, kind uint8, request, response string) {
		redactor := new(redact.Redactor)
		redactor.Learn(secret)
		mask, header := maskWith(redactor), http.Header{"Content-Type": {types[int(kind)%len(types)]}}
		req, _ := http.NewRequest(http.MethodPost, "https://example.com/chat/completions", nil)
		req.Header = header
		x := &Exchange{Request: NewRequest(req, []byte(request), mask)}
		x.SetResponse(http.StatusOK, header, []byte(response), mask)
		file := Format([]*Exchange{x})
		exchanges, err := Parse(file)
		if err != nil {
			t.Fatalf("%v in\n%s", err, file)
		}
		recorded := NewIndex(exchanges, Volatile{}, mask).Take(x.Request).Recorded
		if len(recorded) != 1 {
			t.Fatalf("no match in\n%s", file)
		}
		got, want := bytes.Join(recorded[0].Answer(x.Request), nil), bytes.Join(x.Answer(x.Request), nil)
		if !bytes.Equal(got, want) || strings.Contains(string(file)+string(got), secret) {
			t.Fatalf("got %q, want %q, from\n%s", got, want, file)
		}
	})
}
