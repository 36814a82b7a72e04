// Package script plays scenarios that are written as text, in datadriven's format. A case is one or more commands, a line
// of four dashes, and what the last command prints. `go test -rewrite` brings that up to date.
package script

import (
	"strings"
	"testing"

	"github.com/cockroachdb/datadriven"
)

// Run plays each file in testdata. start is called for each, and returns what carries out a command and writes to out.
func Run(t *testing.T, start func(out *strings.Builder) (run func(line string))) {
	datadriven.Walk(t, "testdata", func(t *testing.T, path string) {
		if !strings.HasSuffix(path, ".txt") {
			return
		}
		var out strings.Builder
		run := start(&out)
		datadriven.RunTest(t, path, func(_ *testing.T, d *datadriven.TestData) string {
			first := d.Cmd
			for _, arg := range d.CmdArgs {
				first += " " + arg.String()
			}
			out.Reset()
			for line := range strings.Lines(first + "\n" + d.Input) {
				if line = strings.TrimSpace(line); line == "" || line[0] == '#' {
					continue
				}
				if out.Len() > 0 { // Output that comes a command too early must not pass.
					out.WriteString("> " + line + "\n")
				}
				run(line)
			}
			return out.String()
		})
	})
}
