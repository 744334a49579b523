package assert

import (
	"testing"

	"github.com/agenttrace/agenttrace"
)

// writePage is called when a recorded test ends.
func writePage(testing.TB, *agenttrace.Trace, []failedCheck) {}
