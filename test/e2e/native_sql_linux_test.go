package e2e

import (
	"bufio"
	"bytes"
	"debug/elf"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/bobbin/bobbin/test/cluster"
	"github.com/bobbin/bobbin/test/must"
)

const revenueSQL = "SELECT customer_id, sum(amount) AS revenue FROM orders WHERE status = 'paid' GROUP BY 1"

func TestSQLGivesTheRevenue(t *testing.T) {
	t.Parallel()
	args := []string{"sql", "--table", "orders=examples/revenue/orders.csv", revenueSQL}
	inBothModes(t, func(t *testing.T, mode string) {
		wantRevenue(t, cluster.Shared(t).Must(append(args, "--deploy-mode", mode)...).Stdout)
	})
	wantRevenue(t, cluster.NewShell(t).Must(args...).Expect(0, "throwaway").Stdout)
}

func TestSQLReadsScriptsAndPrintsForPrograms(t *testing.T) {
	t.Parallel()
	c := withoutJava(t, "")
	must.Do(os.MkdirAll(c.Dir+"/codes/day=1", 0o700))
	putFile(t, c.Dir, "codes/day=1/a.jsonl", `{"id":1,"code":"007"}`+"\n"+`{"id":2,"code":""}`+"\n"+`{"id":3}`+"\n"+`{"id":4,"code":"a,\"b\";"}`)
	const text = "SET spark.sql.shuffle.partitions=2; CREATE TEMP VIEW v AS SELECT id, code FROM t; -- a comment;\nSELECT * FROM v ORDER BY id;"
	if got := c.Must("sql", "--table", "t=codes", "-o", "csv", "-f", putFile(t, c.Dir, "q.sql", text)).Stdout; got != "id,code\n1,007\n2,\"\"\n3,\n4,\"a,\"\"b\"\";\"\n" {
		t.Errorf("the CSV is %q", got)
	}
	piped := c.Command("sql", "--table", "t=codes", "--output", "json")
	piped.Stdin = strings.NewReader(text + "SELECT 1 WHERE false")
	wantLines(t, cluster.Launch(t, piped).Wait().Expect(0).Stdout,
		"[", `{"id":1,"code":"007"},`, `{"id":2,"code":""},`, `{"id":3,"code":null},`, `{"id":4,"code":"a,\"b\";"}`, "]", "[]")

	wantLines(t, c.Run("sql", "-o", "csv", "SELECT 1 AS a; SELECT b; SELECT 3").Expect(1, "statement 2 of 3", "UNRESOLVED_COLUMN").Stdout, "a", "1")
	c.Run("sql", "--table", "t=absent.csv", "SELECT 1").Expect(1, "--table t:", "absent.csv")
	c.Run("sql", "--table", "t=q.sql", "SELECT 1").Expect(1, "no extension")
	c.Run("sql", "--table", "t", "SELECT 1").Expect(2, "NAME=PATH")
	c.Run("sql", " ; ").Expect(2, "no statement")
}

func TestSQLStreamsRowsUntilItsReaderLeaves(t *testing.T) {
	t.Parallel()
	cmd := cluster.Shared(t).Command("sql", "-o", "csv", "SELECT id FROM range(0, 100000000000, 1, 100000)")
	rows := must.Get(cmd.StdoutPipe())
	must.Do(cmd.Start())
	must.Get(awaitOnScreen(bufio.NewReader(rows), "id\n0\n1\n"))
	must.Do(rows.Close())
	if cmd.Wait() == nil {
		t.Error("a result that was cut short should be a failure")
	}
}

func TestCtrlCCancelsOneStatementOfTheShell(t *testing.T) {
	t.Parallel()
	c := cluster.Shared(t)
	c.Env = []string{"TERM=xterm"}
	screen, program := openTerminal(t)
	shell := c.Command("sql", "-o", "csv")
	shell.Stdin, shell.Stdout, shell.Stderr, shell.SysProcAttr = program, program, program, &syscall.SysProcAttr{Setsid: true, Setctty: true}
	must.Do(shell.Start())
	t.Cleanup(func() { _ = shell.Process.Kill() })
	must.Do(program.Close())
	must.Do(screen.SetReadDeadline(time.Now().Add(cluster.Patience)))
	reader := bufio.NewReader(screen)
	for _, step := range [][]string{
		{"", "sql> "},
		{"SELECT 'a;\r", "  -> "},
		{"\x03", "sql> "},
		{"CREATE TEMP VIEW v AS\rSELECT 6 * 8\x7f7;\r", "sql> "},
		{"SELECT max(id % 7) FROM range(1000000000000000);\r", "running"},
		{"\x03", "cancelled", "sql> "},
		{"SELECT nothing;\r", "UNRESOLVED_COLUMN", "sql> "},
		{"SELECT * FROM v;\r", "\n42\r\n", "sql> "},
		{"\x04"},
	} {
		must.Get(screen.WriteString(step[0]))
		for _, want := range step[1:] {
			if shown, err := awaitOnScreen(reader, want); err != nil {
				t.Fatalf("after %q, want %q and got %q: %v", step[0], want, shown, err)
			}
		}
	}
	must.Do(shell.Wait())
}

func TestExecutorsOfAnotherBuildAreRefused(t *testing.T) {
	t.Parallel()
	c, own := cluster.Shared(t), cluster.Binary(t)
	image := must.Get(elf.Open(own))
	defer image.Close()
	note, binary := image.Section(".note.go.buildid"), must.Get(os.ReadFile(own))
	binary[note.Offset+note.Size/2] ^= 1
	c.Binary = filepath.Join(t.TempDir(), "bobbin")
	// Written by another process, since one that forks meanwhile would keep this one's file busy.
	write := exec.CommandContext(t.Context(), "install", "/dev/stdin", c.Binary)
	write.Stdin = bytes.NewReader(binary)
	must.Do(write.Run())
	c.Run("sql", "SELECT count(*) FROM range(5)").Expect(1, "needs one build for both", "--deploy-mode cluster")
	wantText(t, c.Must("sql", "--deploy-mode", "cluster", "SELECT count(*) FROM range(5)").Stdout, "|5 ")
}
