package doctest

import (
	"os/exec"
	"slices"
	"strings"
	"testing"

	"github.com/agenttrace/agenttrace/internal/testenv"
)

const module = "github.com/agenttrace/agenttrace"

func goList(t *testing.T, args ...string) []string {
	cmd := exec.Command(testenv.Program(t, "go"), append([]string{"list"}, args...)...)
	cmd.Dir = testenv.Root()
	out, err := cmd.Output()
	if err != nil {
		t.Fatalf("%v: %v", cmd, err)
	}
	return strings.Fields(string(out))
}

func TestOnlyDependencyIsGoCmp(t *testing.T) {
	if got := goList(t, "-m", "-f", "{{.Path}}", "all"); !slices.Equal(got, []string{module, "github.com/google/go-cmp"}) {
		t.Errorf("the build list is %q", got)
	}
}

func TestTracedProgramsLinkNoTestCode(t *testing.T) {
	for _, pkg := range goList(t, "-deps", ".") {
		if pkg == "testing" || pkg == "flag" || strings.Contains(pkg, "go-cmp") || strings.HasPrefix(pkg, module+"/assert") {
			t.Errorf("the root package depends on %s", pkg)
		}
	}
}
