package e2e

import (
	"bufio"
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/bobbin/bobbin/test/cluster"
)

func TestStagesShowProgressOnATerminal(t *testing.T) {
	t.Parallel()
	inBothModes(t, func(t *testing.T, mode string) {
		t.Helper()
		c := cluster.Shared(t)
		c.Dir, c.Env = t.TempDir(), []string{"TERM=xterm"}
		screen, program := openTerminal(t)
		job := c.Command("submit", "--deploy-mode", mode, cluster.Job(t, "test/jobs/tasks"), "ids tasks=3 partitions=2 hold=go from=2", "count")
		job.Stdout, job.Stderr = program, program
		if err := errors.Join(job.Start(), program.Close(), screen.SetReadDeadline(time.Now().Add(cluster.Patience))); err != nil {
			t.Fatal(err)
		}
		reader := bufio.NewReader(screen)
		shown, err := awaitOnScreen(reader, "stage 0 (ids) [=============       ] 2/3, 1 running")
		putFile(t, c.Dir, "go", "")
		rest, _ := reader.ReadString(0) // It fails once the command has ended.
		if err = errors.Join(err, job.Wait()); err != nil || !strings.Contains(rest, "\r\x1b[K100000 rows") {
			t.Errorf("the line should be shown, then erased before the result; got %q, then %q: %v", shown, rest, err)
		}
	})
}

func awaitOnScreen(screen *bufio.Reader, text string) (shown string, err error) {
	for err == nil && !strings.HasSuffix(shown, text) {
		var next byte
		next, err = screen.ReadByte()
		shown += string(next)
	}
	return shown, err
}
