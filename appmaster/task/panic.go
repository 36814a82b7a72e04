package task

import (
	"fmt"
	"runtime"
	"strings"
)

const maxStackFrames = 32

// Panicked turns a recovered value into an error with the stack that led to it. Call it from the deferred function.
func Panicked(value any) error {
	var callers [2 * maxStackFrames]uintptr
	frames := runtime.CallersFrames(callers[:runtime.Callers(1, callers[:])])
	var stack []string
	for more := true; more; {
		var frame runtime.Frame
		frame, more = frames.Next()
		switch {
		case frame.Function == "runtime.gopanic":
			stack = nil // All so far is the recovery.
		case !strings.HasPrefix(frame.Function, "runtime."):
			stack = append(stack, fmt.Sprintf("\n\tat %s (%s:%d)", frame.Function, frame.File, frame.Line))
		}
	}
	return fmt.Errorf("panic: %v%s", value, strings.Join(stack[:min(len(stack), maxStackFrames)], ""))
}
