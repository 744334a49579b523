// Package testenv finds what some of the project's tests need from outside the repository.
package testenv

import (
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"testing"
)

// Root returns the top directory of the repository.
func Root() string {
	_, file, _, _ := runtime.Caller(0)
	return filepath.Join(filepath.Dir(file), "..", "..")
}

// Shared returns the path of a file or directory in the reference data kept beside the repository.
func Shared(t testing.TB, elem ...string) string {
	t.Helper()
	path := filepath.Join(Root(), "..", "shared", filepath.Join(elem...))
	if _, err := os.Stat(path); err != nil {
		missing(t, "the reference data in ../shared", err)
	}
	return path
}

// Program returns the path of the named program.
func Program(t testing.TB, name string) string {
	t.Helper()
	path, err := exec.LookPath(name)
	if err != nil {
		missing(t, name, err)
	}
	return path
}

// missing skips the test, except under .ci/run, where every test must run.
func missing(t testing.TB, what string, err error) {
	t.Helper()
	if os.Getenv("AGENTTRACE_NO_SKIP") != "" {
		t.Fatalf("this test needs %s: %v", what, err)
	}
	t.Skipf("this test needs %s: %v", what, err)
}
