package llmtest_test

import (
	"os"
	"testing"
)

// The examples must replay their file even when other packages are being recorded.
func TestMain(m *testing.M) {
	if os.Getenv("LLMTEST_ENDING") == "" {
		os.Unsetenv("AGENTTRACE_RECORD")
	}
	m.Run()
}
