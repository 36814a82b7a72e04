package task

import (
	"fmt"
	"path"
	"runtime"
	"runtime/debug"
	"strings"
)

const maxStackFrames = 32

// Panicked turns a recovered value into an error with the stack that led to it. Call it from the deferred function.
// The stack ends at the job's outermost function, since how bobbin came to call that doesn't help its author.
// A stack with none of the job's functions is kept whole.
func Panicked(value any) error {
	var callers [2 * maxStackFrames]uintptr
	frames := runtime.CallersFrames(callers[:runtime.Callers(1, callers[:])])
	isJobs := jobFrames()
	var stack []string
	outermost := 0
	for more := true; more; {
		var frame runtime.Frame
		frame, more = frames.Next()
		switch {
		case frame.Function == "runtime.gopanic":
			stack, outermost = nil, 0 // All so far is the recovery.
		case !strings.HasPrefix(frame.Function, "runtime."):
			stack = append(stack, fmt.Sprintf("\n\tat %s (%s:%d)", frame.Function, frame.File, frame.Line))
			if isJobs(frame) {
				outermost = len(stack)
			}
		}
	}
	if outermost > 0 {
		stack = stack[:outermost]
	}
	return fmt.Errorf("panic: %v%s", value, strings.Join(stack[:min(len(stack), maxStackFrames)], ""))
}

// jobFrames returns a test of whether a frame is in the job's own code. Function names alone don't tell: a closure of
// bobbin's is named after the function that it was inlined into.
func jobFrames() func(runtime.Frame) bool {
	_, here, _, _ := runtime.Caller(0)
	bobbin := path.Dir(path.Dir(path.Dir(here))) + "/"
	module := "main"
	if build, ok := debug.ReadBuildInfo(); ok && build.Main.Path != "" {
		module = build.Main.Path
	}
	return func(frame runtime.Frame) bool {
		if strings.HasSuffix(frame.File, "_test.go") {
			return true
		}
		inMain := strings.HasPrefix(frame.Function, "main.")
		if file, ours := strings.CutPrefix(frame.File, bobbin); ours {
			return inMain && !strings.HasPrefix(file, "appmaster/") // A job within the clone, such as an example.
		}
		return inMain || strings.HasPrefix(frame.Function, module+".") || strings.HasPrefix(frame.Function, module+"/")
	}
}
