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
	"testing/fstest"
	"testing/synctest"
	"time"

	"github.com/agenttrace/agenttrace"
	"github.com/agenttrace/agenttrace/internal/testenv"
)

// pageT is a test with a given outcome. Its other methods are missing, so writePage cannot fail it unnoticed.
type pageT struct {
	testing.TB
	failed    bool
	artifacts string
	log       string
}

func (*pageT) Helper()                           {}
func (*pageT) Name() string                      { return "TestX/az AZ 09{[:*/" + strings.Repeat("é", 300) }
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

func TestPagesAreKeptApartAndPruned(t *testing.T) {
	pageSetting(t, "", false)
	cache, _ := os.UserCacheDir()
	dir := filepath.Join(cache, "agenttrace", "pages")
	old := fstest.MapFS{}
	for i := range keptPages {
		old[fmt.Sprint(i, ".html")] = &fstest.MapFile{}
	}
	if err := os.CopyFS(dir, old); err != nil {
		t.Fatal(err)
	}
	ft := &pageT{failed: true}
	writePage(ft, agenttrace.New().Snapshot(), nil)
	if entries, _ := os.ReadDir(dir); len(entries) != keptPages || !strings.Contains(ft.log, filepath.Join(dir, "TestX_az_AZ_09______")) {
		t.Errorf("logged %q, and left %d pages", ft.log, len(entries))
	}

	for _, name := range []string{"HOME", "XDG_CACHE_HOME", "LocalAppData"} {
		t.Setenv(name, "")
	}
	ft = &pageT{failed: true}
	writePage(ft, agenttrace.New().Snapshot(), nil)
	spare, _ := sparePageDir()
	if err := os.Remove(strings.TrimPrefix(ft.log, "trace page: ")); err != nil || !strings.Contains(ft.log, spare) {
		t.Errorf("with no cache directory, logged %q (%v)", ft.log, err)
	}
}

func TestFailuresGoToTheirOwnPage(t *testing.T) {
	pageSetting(t, "", false)
	mine, theirs := &pageT{TB: testenv.Fake(t)}, &pageT{TB: testenv.Fake(t)}
	var recs []*recording
	for _, ft := range []*pageT{mine, mine, theirs} {
		_, tr := Record(ft)
		tr.Emit(agenttrace.Event{Type: agenttrace.ToolEnd, RunID: "unstarted", Name: "refund"})
		tr.Emit(agenttrace.Event{})
		for rec := range recordings.Range {
			if rec := rec.(*recording); rec.tracer == tr {
				recs = append(recs, rec)
			}
		}
	}
	Never(theirs, recs[0].tracer, "refund")
	Count(mine, recs[0].tracer.Snapshot(), "refund", 0)
	mine.failed = true
	mine.TB.(*testenv.FakeT).Finish()
	for i, want := range []string{"[never unstarted exactly unstarted the unstarted]", "[exactly unstarted the unstarted]", "[]"} {
		var got []string
		for _, f := range recs[i].failed {
			got = append(got, strings.Fields(f.message)[0], strings.Join(f.runIDs, ","))
		}
		if fmt.Sprint(got) != want {
			t.Errorf("page %d lists %v, want %s", i, got, want)
		}
	}
	if n := strings.Count(mine.log, "trace page: "); n != 2 {
		t.Errorf("logged %q, want two pages", mine.log)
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
		{9, 20, []string{"a.html", "c.html", "notes.txt"}},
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
