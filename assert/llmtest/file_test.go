package llmtest_test

import (
	"context"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/agenttrace/agenttrace"
	"github.com/agenttrace/agenttrace/assert"
)

// Version 1 must open in every release, however it was saved.
func TestVersion1(t *testing.T) {
	frozen, err := os.ReadFile(filepath.Join("testdata", "version1.jsonl"))
	if err != nil {
		t.Fatal(err)
	}
	clean := strings.ReplaceAll(string(frozen), "\r\n", "\n")
	for name, text := range map[string]string{
		"clean":           clean,
		"CRLF and BOM":    "\uFEFF" + strings.ReplaceAll(clean, "\n", "\r\n"),
		"blank lines":     "\n" + strings.ReplaceAll(clean, "\n", " \n\t\n"),
		"no last newline": strings.TrimSpace(clean),
		"spaces":          strings.ReplaceAll(clean, `,"`, `, "`),
		"a later key":     strings.ReplaceAll(clean, `{"status":`, `{"note":[1],"status":`),
	} {
		t.Run(name, func(t *testing.T) {
			tp := newTape(t)
			tp.write(text)
			ft, tr := tp.session("", func(ctx context.Context, c *http.Client) {
				post(ctx, c, chatURL, chat("why?"))
				for _, a := range apis {
					if strings.Contains("chat|anthropic stream|converse stream|ollama stream|", a.name+"|") {
						post(ctx, c, a.url, a.body)
					}
				}
				if r := post(ctx, c, "https://example.com/logo?key=x", "small"); r.body != "\x89PNG" || fmt.Sprint(r.err) != "connection reset" {
					t.Errorf("got %+v", r)
				}
				req, _ := http.NewRequestWithContext(ctx, http.MethodGet, "https://example.com/news", nil)
				resp, err := c.Do(req)
				if err != nil {
					t.Fatal(err)
				}
				defer resp.Body.Close()
				b := make([]byte, 100)
				if n, _ := resp.Body.Read(b); string(b[:n]) != ": hello\n\n" {
					t.Errorf("got %q", b[:n])
				}
			})
			ft.Want("")
			assert.Count(t, tr, "llm:*[ok]", 4)
			assert.Each(t, tr, "llm:*", func(r agenttrace.Run) error {
				if u, _ := r.Usage(); r.Messages()[1].Content != "The moon." || u.Input != 12 || u.Output != 3 {
					return fmt.Errorf("got %+v and %+v", r.Messages(), u)
				}
				return nil
			})
		})
	}
}

func TestDamagedFile(t *testing.T) {
	const (
		head    = `{"format":"agenttrace-recording","version":1}` + "\n"
		request = `{"request":"POST https://example.com/"}` + "\n"
		status  = `{"status":200}` + "\n"
		end     = `{"end":true}` + "\n"
	)
	for text, want := range map[string]string{
		"\n": `1: the file is empty`,
		`{"format":"agenttrace-recording","version":2,"status":{}}`: `1: the recording has version 2, and this release of agenttrace reads version 1; upgrade it`,
		"\n" + `{"format":"agenttrace","version":1}`:                `2: not a recording, which begins {"format":"agenttrace-recording","version":1}`,
		"\xff\xfe{\x00":                               `1: the line is not UTF-8`,
		head + request + status + "\n":                `3: the file is cut off: its last line is not {"end":true}`,
		head + request + `{"status":200`:              `3: column 14: the JSON is cut off`,
		head + "\r\n<<<<<<< HEAD\r\n":                 `3: column 1: invalid JSON: found "<", want a value`,
		head + request + request:                      `3: the request on line 2 has no response`,
		head + request + end:                          `3: the request on line 2 has no response`,
		head + status:                                 `2: a status with no request before it`,
		head + request + status + status:              `4: a status with no request before it`,
		head + request + `{"text":"a"}`:               `3: part of a body with no status before it`,
		head + request + `{"status":42}`:              `3: column 13: a status is from 200 to 999`,
		head + request + status + `{"txet":"a"}`:      `4: the line is no request, status, part of a body or ending`,
		head + request + status + `{"json":"a"}`:      `4: column 9: "json" needs an object or an array`,
		head + request + status + `{"base64":"é"}`:    `4: column 14: illegal base64 data at input byte 0`,
		head + request + `{"status":200,"text":"ok"}`: `3: "status" and "text" on one line`,
		head + `{"request":"/a"}`:                     `2: column 16: a request is a method, a space and an address`,
		head + end + head:                             `3: text after the end of the recording`,
	} {
		tp := newTape(t)
		tp.write(text)
		tp.replay(func(ctx context.Context, c *http.Client) {
			if r := post(ctx, c, "https://example.com/", ""); r.err == nil {
				t.Errorf("%q answered", text)
			}
		}).Want("tape.jsonl:" + want)
	}
}

func TestNoFile(t *testing.T) {
	newTape(t).replay(posting(chatURL, chat("why?"))).Want("tape.jsonl: there is no such recording; to make it, run the test with AGENTTRACE_RECORD=1")
}
