package support

import (
	"testing"

	"github.com/agenttrace/agenttrace/internal/testenv"
)

// The guide starts with the faulty tools.go in testdata, and ends with the one beside this file.
func TestGuideShowsTheRealFailure(t *testing.T) {
	testenv.DocShowsFailure(t, "docs/guide.md", "-overlay", "testdata/overlay.json", "-run", "^TestRefund$")
}
