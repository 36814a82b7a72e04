package api

import (
	"cmp"
	"context"
	"regexp"
	"slices"
	"strings"
	"time"

	pb "github.com/bobbin/bobbin/proto"
	"github.com/bobbin/bobbin/rm/internal/abridge"
)

const (
	lastErrorLines, lastErrorBytes = 500, 256 << 10
	lastErrorTimeout               = 2 * time.Second
)

// Hadoop's clients report a manager that they can't reach only at INFO, and by these phrases.
var (
	errorLine   = regexp.MustCompile(`\w(Exception|Error)(:|$)|\b(ERROR|FATAL|SEVERE|panic:|[Ee]rror:)|Retrying connect to server`)
	warningLine = regexp.MustCompile(`\bWARN(ING)?\b|Failing over to`)
	stackFrame  = regexp.MustCompile(`^\s+(at |\.\.\. \d+ )`)
)

// addLastError explains an app master that has never registered, from the end of its output. Nothing else knows why.
func (s Applications) addLastError(ctx context.Context, app *pb.Application) {
	attempts, text := app.Details.Attempts, &app.Waiting
	if app.State == pb.Application_FAILED {
		text = &app.Diagnostics
	}
	if *text == "" || len(attempts) == 0 || !attempts[len(attempts)-1].Unregistered {
		return
	}
	ctx, cancel := context.WithTimeout(ctx, lastErrorTimeout)
	defer cancel()
	var output []byte
	request := &pb.LogRequest{Application: app.Id, Container: attempts[len(attempts)-1].Container, MastersOnly: true, TailLines: lastErrorLines}
	// What can't be read in time is left unsaid.
	_ = s.Logs.ReadLogs(ctx, request, func(batch *pb.LogChunks) error {
		for _, chunk := range batch.Chunks {
			output = append(output[max(0, len(output)-lastErrorBytes):], chunk.Data...)
		}
		return nil
	})
	if what, line := lastError(string(output)); !strings.Contains(*text, line) {
		*text += "\nits app master's last " + what + ": " + abridge.Text(line, 1<<10)
	}
}

// lastError returns the last line that looks like an error, or else like a warning, or else the last of all.
func lastError(output string) (what, line string) {
	lines := slices.DeleteFunc(strings.Split(strings.ToValidUTF8(output, "?"), "\n"), func(line string) bool {
		return strings.TrimSpace(line) == "" || stackFrame.MatchString(line)
	})
	var warning, last string
	for _, line := range slices.Backward(lines) {
		if line = strings.TrimSpace(line); errorLine.MatchString(line) {
			return "error", line
		} else if warning == "" && warningLine.MatchString(line) {
			warning = line
		}
		last = cmp.Or(last, line)
	}
	if warning != "" {
		return "warning", warning
	}
	return "line", last
}
