package assert

import (
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/agenttrace/agenttrace"
)

// pageT is a test with a given outcome. Its other methods are missing, so writePage cannot fail it unnoticed.
type pageT struct {
	testing.TB
	failed    bool
	artifacts string
	log       string
}

func (*pageT) Helper()                           {}
func (*pageT) Name() string                      { return "TestX/a b:*/" + strings.Repeat("é", 300) }
func (t *pageT) Failed() bool                    { return t.failed }
func (t *pageT) ArtifactDir() string             { return t.artifacts }
func (t *pageT) Logf(format string, args ...any) { t.log += fmt.Sprintf(format, args...) }

// pageSetting gives the test a cache of its own, which it returns, and sets what decides about pages.
func pageSetting(t *testing.T, always string, artifacts bool) string {
	home := t.TempDir()
	for _, name := range []string{"HOME", "XDG_CACHE_HOME", "LocalAppData"} {
		t.Setenv(name, home)
	}
	t.Setenv("AGENTTRACE_PAGE", always)
	setting := flag.Lookup("test.artifacts").Value
	before := setting.String()
	t.Cleanup(func() { _ = setting.Set(before) })
	if err := setting.Set(fmt.Sprint(artifacts)); err != nil {
		t.Fatal(err)
	}
	return home
}

func TestWritePage(t *testing.T) {
	for _, tc := range []struct {
		name, always               string
		failed, artifacts, written bool
	}{
		{"passed", "", false, false, false},
		{"passed, turned off", "0", false, true, false},
		{"passed, asked for", "1", false, false, true},
		{"failed", "", true, false, true},
		{"failed, with artifacts", "", true, true, true},
	} {
		t.Run(tc.name, func(t *testing.T) {
			ft := &pageT{failed: tc.failed, artifacts: t.TempDir()}
			dir := pageSetting(t, tc.always, tc.artifacts)
			if tc.artifacts {
				dir = ft.artifacts
			}
			synctest.Test(t, func(*testing.T) {
				writePage(ft, agenttrace.New().Snapshot(), []failedCheck{{message: "it held in 2 of 3 runs"}})
			})
			if !tc.written {
				if ft.log != "" {
					t.Errorf("logged %q, want nothing", ft.log)
				}
				return
			}
			path := strings.TrimPrefix(ft.log, "trace page: ")
			html, err := os.ReadFile(path)
			if err != nil || !strings.HasPrefix(path, dir) || !strings.Contains(string(html), "it held in 2 of 3 runs") {
				t.Fatalf("logged %q (%v), want a page under %s that lists the check", ft.log, err, dir)
			}
			if info, _ := os.Stat(path); runtime.GOOS != "windows" && info.Mode().Perm() != 0o600 {
				t.Errorf("the page's mode is %v, want it private", info.Mode())
			}
		})
	}
}

func TestWritePageTrouble(t *testing.T) {
	ft := &pageT{failed: true, artifacts: filepath.Join(t.TempDir(), "missing")}
	pageSetting(t, "", true)
	writePage(ft, agenttrace.New().Snapshot(), nil)
	if !strings.HasPrefix(ft.log, "no trace page: ") || !strings.Contains(ft.log, ft.artifacts) {
		t.Errorf("logged %q, want why there is no page", ft.log)
	}
}

func TestPrunePages(t *testing.T) {
	for _, tc := range []struct {
		count int
		size  int64
		want  []string
	}{
		{9, 99, []string{"a.html", "b.html", "c.html", "notes.txt"}},
		{2, 99, []string{"a.html", "c.html", "notes.txt"}},
		{9, 15, []string{"a.html", "notes.txt"}},
	} {
		dir := t.TempDir()
		for age, name := range []string{"a.html", "c.html", "b.html", "notes.txt"} {
			path, when := filepath.Join(dir, name), time.Now().Add(-time.Duration(age)*time.Hour)
			if err := os.WriteFile(path, make([]byte, 10), 0o600); err != nil {
				t.Fatal(err)
			}
			if err := os.Chtimes(path, when, when); err != nil {
				t.Fatal(err)
			}
		}
		prunePages(dir, tc.count, tc.size)
		var left []string
		entries, _ := os.ReadDir(dir)
		for _, entry := range entries {
			left = append(left, entry.Name())
		}
		if !slices.Equal(left, tc.want) {
			t.Errorf("keeping %d pages and %d bytes left %v, want %v", tc.count, tc.size, left, tc.want)
		}
	}
}
