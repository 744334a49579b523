package assert

import (
	"strings"

	"github.com/agenttrace/agenttrace"
)

// GoldenText returns what Golden would write.
func GoldenText(tr *agenttrace.Trace, opts ...GoldenOption) string {
	var o goldenOptions
	for _, opt := range opts {
		opt(&o)
	}
	return strings.Join(subject{Trace: tr}.goldenLines(o), "\n") + "\n"
}
