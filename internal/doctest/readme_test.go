package doctest

import (
	"os"
	"os/exec"
	"regexp"
	"strings"
	"testing"

	"github.com/agenttrace/agenttrace/internal/testenv"
)

func TestREADMEShowsTheRealFailure(t *testing.T) {
	cmd := exec.Command(testenv.Program(t, "go"), "test", "./testdata/answer", "-artifacts", "-outputdir", t.TempDir())
	out, _ := cmd.CombinedOutput()
	failure := regexp.MustCompile(`(?m)^    answer_test.go:\d+: agent.*\n(        .*\n)+`).Find(out)
	if failure == nil {
		t.Fatalf("the README's test did not fail as it should:\n%s", out)
	}
	readme, err := os.ReadFile("../../README.md")
	if err != nil {
		t.Fatal(err)
	}
	if !strings.Contains(string(readme), string(failure)) {
		t.Errorf("the README does not show this failure:\n%s", failure)
	}
}
