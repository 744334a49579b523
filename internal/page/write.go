package page

import (
	"crypto/sha256"
	"embed"
	"encoding/base64"
	"fmt"
	"io"
	"strings"
	"sync"
)

//go:embed assets
var assets embed.FS

// scripts are joined, in this order, into one module.
var scripts = [...]string{"text.js", "trace.js", "payload.js", "graph.js", "timeline.js", "replay.js", "detail.js", "summary.js", "main.js"}

// A frame is the page around its data.
type frame struct{ style, body, script, policy string }

var loadFrame = sync.OnceValue(func() frame {
	read := func(names ...string) string {
		var text strings.Builder
		for _, name := range names {
			b, err := assets.ReadFile("assets/" + name)
			if err != nil {
				panic(err) // embedded, so only a misspelt name gets here
			}
			text.Write(b)
		}
		return text.String()
	}
	hash := func(text string) string {
		sum := sha256.Sum256([]byte(text))
		return "'sha256-" + base64.StdEncoding.EncodeToString(sum[:]) + "'"
	}
	f := frame{style: read("page.css"), body: read("body.html"), script: read(scripts[:]...)}
	f.policy = "default-src 'none'; script-src " + hash(f.script) + "; style-src " + hash(f.style) +
		"; img-src data:; base-uri 'none'; form-action 'none'; require-trusted-types-for 'script'; trusted-types 'none'"
	return f
})

// The empty icon keeps browsers from asking for /favicon.ico.
const head = `<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta http-equiv="Content-Security-Policy" content="%s">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>agenttrace</title>
<link rel="icon" href="data:,">
<style>%s</style>
%s<script type="application/x-ndjson" id="data" data-version="%s">`

// Write writes the page as a file that needs nothing else.
func (p *Page) Write(w io.Writer) error {
	data, err := p.data()
	if err != nil {
		return err
	}
	return writeHTML(w, data, "")
}

// writeHTML writes the page around its data. A page with a version is live: it asks its own address for newer data.
func writeHTML(w io.Writer, data []byte, version string) error {
	f := loadFrame()
	policy := f.policy
	if version != "" {
		policy += "; connect-src 'self'"
	}
	if _, err := fmt.Fprintf(w, head, policy, f.style, f.body, version); err != nil {
		return err
	}
	if _, err := w.Write(data); err != nil {
		return err
	}
	_, err := fmt.Fprintf(w, "</script>\n<script type=\"module\">%s</script>\n</html>\n", f.script)
	return err
}

// data returns the page's own fields on line 0, then the lines that they refer to.
func (p *Page) data() ([]byte, error) {
	first := p.marshal(struct {
		*Page
		Names   []name `json:"names,omitempty"`
		Clipped int    `json:"clipped,omitempty"`
	}{p, p.names, p.clipped})
	if p.err != nil {
		return nil, fmt.Errorf("agenttrace: encoding the page: %w", p.err)
	}
	return append(first, p.lines.Bytes()...), nil
}

// A TestWriter is a destination for a page that also says which test the trace is from.
// It lets package assert reach the page through Trace.WriteHTML.
type TestWriter struct {
	io.Writer
	Test     string
	Failures []Failure
}

// A Failure is a check that did not hold.
type Failure struct {
	Message string
	RunIDs  []string // the offending runs
}
