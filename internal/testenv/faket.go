package testenv

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"
)

// A FakeT keeps the failures of a check, for a test of what they say.
type FakeT struct {
	testing.TB

	mu       sync.Mutex
	failures []string
	cleanups []func()
}

// Fake returns a FakeT that leaves all else to t.
func Fake(t testing.TB) *FakeT {
	f := &FakeT{TB: t}
	t.Cleanup(f.Finish)
	return f
}

// Errorf keeps the message.
func (f *FakeT) Errorf(format string, args ...any) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.failures = append(f.failures, fmt.Sprintf(format, args...))
}

// Cleanup keeps fn for Finish.
func (f *FakeT) Cleanup(fn func()) { f.cleanups = append(f.cleanups, fn) }

// Finish runs the clean-ups, as the end of a test would.
func (f *FakeT) Finish() {
	cleanups := f.cleanups
	f.cleanups = nil
	for _, fn := range slices.Backward(cleanups) {
		fn()
	}
}

var lineNumber = regexp.MustCompile(`\.go:\d+`)

// Failures returns the failures so far, with N for each line number in a Go file.
func (f *FakeT) Failures() string {
	f.mu.Lock()
	defer f.mu.Unlock()
	return lineNumber.ReplaceAllString(strings.Join(f.failures, "\n"), ".go:N")
}

// Want fails the real test unless the output is want, blank lines around it aside.
func (f *FakeT) Want(want string) {
	f.Helper()
	if got, want := f.Failures(), strings.Trim(want, "\n"); got != want {
		f.TB.Errorf("got the message:\n%s\n\nwant:\n%s", got, want)
	}
}
