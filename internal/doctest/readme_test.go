package doctest

import (
	"testing"

	"github.com/agenttrace/agenttrace/internal/testenv"
)

func TestREADMEShowsTheRealFailure(t *testing.T) {
	testenv.DocShowsFailure(t, "README.md", "./testdata/answer")
}
