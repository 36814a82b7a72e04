package sparkdriver

import (
	"regexp"
	"strings"
)

// logLine starts a line of Spark's own log, in its usual layouts.
var logLine = regexp.MustCompile(`^(\d+[/-]\d\d[/-]\d\d[ T]|\{"ts")`)

// lastError finds the error that ended a driver in the end of its output, and leaves out Java's stack frames.
func lastError(output string, python bool) string {
	output = "\n" + strings.ToValidUTF8(strings.TrimSpace(output), "\uFFFD")
	start := "\nException in thread \"main\" "
	if python {
		start = "\nTraceback (most recent call last):"
	}
	at := strings.LastIndex(output, start)
	if at < 0 {
		// sys.exit prints only its message.
		if last := output[strings.LastIndexByte(output, '\n')+1:]; python && last != "" {
			return "its last line of output: " + last
		}
		return ""
	}
	var kept strings.Builder
	for line := range strings.Lines(output[at+1:]) {
		if logLine.MatchString(line) {
			break
		}
		if !strings.HasPrefix(line, "\t") && line != "\n" {
			kept.WriteString(line)
		}
	}
	return strings.TrimSpace(kept.String())
}
