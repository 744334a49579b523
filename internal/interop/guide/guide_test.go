package support

import (
	"os"
	"os/exec"
	"regexp"
	"strings"
	"testing"

	"github.com/agenttrace/agenttrace/internal/testenv"
)

// The guide starts with the faulty tools.go in testdata, and ends with the one beside this file.
func TestGuideShowsTheRealFailure(t *testing.T) {
	cmd := exec.Command(testenv.Program(t, "go"), "test", "-overlay", "testdata/overlay.json", "-run", "^TestRefund$", "-artifacts", "-outputdir", t.TempDir())
	out, _ := cmd.CombinedOutput()
	failure := regexp.MustCompile(`(?m)^    agent_test.go:\d+: tool.*\n(        .*\n)+`).Find(out)
	if failure == nil {
		t.Fatalf("the guide's test did not fail as it should:\n%s", out)
	}
	guide, err := os.ReadFile("../../../docs/guide.md")
	if err != nil {
		t.Fatal(err)
	}
	if !strings.Contains(string(guide), string(failure)) {
		t.Errorf("the guide does not show this failure:\n%s", failure)
	}
}
