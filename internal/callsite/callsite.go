// Package callsite finds the line of a program's own code that led, through an SDK, to a request.
package callsite

import (
	"runtime"
	"strings"
	"sync"
	"sync/atomic"
)

// Find returns the program counter of the nearest caller that is the program's own, looking past this
// module, the standard library, other transports and dependencies. It returns 0 if there is none, as
// on a goroutine that a framework started.
func Find() uintptr {
	var pcs [192]uintptr // AWS's middleware alone is over 64 deep
	for _, depth := range [...]int{int(lastDepth.Load()), len(pcs)} {
		for i, pc := range pcs[:runtime.Callers(2, pcs[:depth])] {
			if isOwnPC(pc) {
				lastDepth.Store(int32(i + 1))
				return pc
			}
		}
	}
	return 0
}

// lastDepth is how deep the last site lay. Unwinding is most of the cost, and the next is likely to lie as deep.
var lastDepth atomic.Int32

func isOwnPC(pc uintptr) bool {
	own, ok := judged.Load(pc)
	if !ok {
		frame, _ := runtime.CallersFrames([]uintptr{pc}).Next()
		own = isOwn(frame.Function, frame.File)
		judged.Store(pc, own)
	}
	return own.(bool)
}

// judged holds isOwn by program counter, since naming a frame costs far more than finding it.
var judged sync.Map

func isOwn(function, file string) bool {
	const module = "github.com/agenttrace/agenttrace"
	if strings.Contains(file, "@v") || strings.Contains(file, "/vendor/") || strings.HasSuffix(function, ".RoundTrip") {
		return false
	}
	// A program's module may have a path without a dot too, so the standard packages that call back are listed.
	for _, prefix := range [...]string{
		module + ".", module + "/internal/callsite.", module + "/internal/wire.", module + "/internal/mcpwire.",
		"net/http.", "net/http/", "iter.", "reflect.", "runtime.", "sync.",
	} {
		if strings.HasPrefix(function, prefix) {
			return false
		}
	}
	return true
}
