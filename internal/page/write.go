package page

import (
	"crypto/sha256"
	"embed"
	"encoding/base64"
	"fmt"
	"io"
	"net"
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

// Write writes the trace's page, as a file that needs nothing else.
func Write(w io.Writer, tr Trace) error {
	test, _ := w.(TestWriter)
	data, err := build(tr, test, false)
	if err != nil {
		return err
	}
	return writeHTML(w, data, "")
}

// writeHTML writes the page around its data. A page with a version is live: it asks its own address for newer data.
func writeHTML(w io.Writer, data net.Buffers, version string) error {
	f := loadFrame()
	policy := f.policy
	if version != "" {
		policy += "; connect-src 'self'"
	}
	if _, err := fmt.Fprintf(w, head, policy, f.style, f.body, version); err != nil {
		return err
	}
	if _, err := data.WriteTo(w); err != nil {
		return err
	}
	_, err := fmt.Fprintf(w, "</script>\n<script type=\"module\">%s</script>\n</html>\n", f.script)
	return err
}
