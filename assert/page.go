package assert

import (
	"errors"
	"flag"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"

	"github.com/agenttrace/agenttrace"
	"github.com/agenttrace/agenttrace/internal/page"
)

// The newest pages in the private directory are kept, up to both of these.
const (
	keptPages = 500
	keptBytes = 256 << 20
)

// writePage is called when a recorded test ends. It writes the trace's page if the
// test failed or AGENTTRACE_PAGE asks for it, and reports through the log alone.
func writePage(t testing.TB, tr *agenttrace.Trace, failed []failedCheck) {
	t.Helper()
	// A stand-in for testing.T may lack the methods used here, and a page is never worth a panic.
	defer func() { _ = recover() }()
	if always, _ := strconv.ParseBool(os.Getenv("AGENTTRACE_PAGE")); !always && !t.Failed() {
		return
	}
	test := page.TestWriter{Test: t.Name()}
	for _, f := range failed {
		test.Failures = append(test.Failures, page.Failure{Message: f.message, RunIDs: f.runIDs})
	}

	var path string
	var err error
	// Without the flag, ArtifactDir is removed as soon as the test ends.
	if f := flag.Lookup("test.artifacts"); f != nil && f.Value.String() == "true" {
		path, err = savePage(t.ArtifactDir(), tr, test)
	} else {
		path, err = keepPage(tr, test)
	}
	if err != nil {
		t.Logf("no trace page: %v", err)
		return
	}
	t.Logf("trace page: %s", path)
}

// keepPage saves the page in the user's cache, or where there is none, in a temporary directory.
func keepPage(tr *agenttrace.Trace, test page.TestWriter) (string, error) {
	dir, err := os.UserCacheDir()
	if err == nil {
		dir = filepath.Join(dir, "agenttrace", "pages")
		err = os.MkdirAll(dir, 0o700)
	}
	if err != nil {
		if dir, err = sparePageDir(); err != nil {
			return "", err
		}
	}
	prunePages(dir, keptPages-1, keptBytes)
	return savePage(dir, tr, test)
}

var sparePageDir = sync.OnceValues(func() (string, error) { return os.MkdirTemp("", "agenttrace-pages-") })

// savePage writes a new file, named after the test, that only its owner can read.
func savePage(dir string, tr *agenttrace.Trace, test page.TestWriter) (string, error) {
	name := strings.Map(func(r rune) rune {
		if 'a' <= r && r <= 'z' || 'A' <= r && r <= 'Z' || '0' <= r && r <= '9' {
			return r
		}
		return '_'
	}, tr.Redact(test.Test))
	f, err := os.CreateTemp(dir, name[:min(len(name), 60)]+"-*.html")
	if err != nil {
		return "", err
	}
	test.Writer = f
	if err := errors.Join(tr.WriteHTML(test), f.Close()); err != nil {
		return "", errors.Join(err, os.Remove(f.Name()))
	}
	return f.Name(), nil
}

// prunePages removes the oldest pages beyond a count or a total size. It reads no clock, which may be
// synctest's, and ignores errors: another test binary may be pruning too.
func prunePages(dir string, count int, size int64) {
	entries, _ := os.ReadDir(dir)
	var pages []fs.FileInfo
	for _, entry := range entries {
		if info, err := entry.Info(); err == nil && filepath.Ext(info.Name()) == ".html" {
			pages = append(pages, info)
		}
	}
	slices.SortFunc(pages, func(a, b fs.FileInfo) int { return b.ModTime().Compare(a.ModTime()) })
	for i, info := range pages {
		if size -= info.Size(); i >= count || size < 0 {
			_ = os.Remove(filepath.Join(dir, info.Name()))
		}
	}
}
