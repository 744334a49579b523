package testenv

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
)

// A failed check takes several lines, unlike the log of its page.
var checkFailure = regexp.MustCompile(`(?m)^    \w+_test.go:\d+: .*\n(        .*\n)+`)

// DocShowsFailure runs go test with args, and requires that a check fails in
// the words that doc shows. The path of doc is from the top of the repository.
func DocShowsFailure(t testing.TB, doc string, args ...string) {
	t.Helper()
	cmd := exec.Command(Program(t, "go"), "test")
	cmd.Args = append(append(cmd.Args, args...), "-artifacts", "-outputdir", t.TempDir())
	out, _ := cmd.CombinedOutput()
	failure := checkFailure.Find(out)
	if failure == nil {
		t.Fatalf("the test in %s did not fail as it should:\n%s", doc, out)
	}
	text, err := os.ReadFile(filepath.Join(Root(), doc))
	if err != nil {
		t.Fatal(err)
	}
	if !strings.Contains(string(text), string(failure)) {
		t.Errorf("%s does not show this failure:\n%s", doc, failure)
	}
}
