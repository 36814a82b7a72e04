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

	wantLines(t, c.Run("sql", "-o", "csv", "-- a = 1\nSELECT 1 AS a;\nSELECT b; SELECT 3").Expect(1, "statement 2 of 3, from line 3", "UNRESOLVED_COLUMN").Stdout, "a", "1")
	c.Run("sql", "SELECT 1;\nSELECT 'é'; SELCT 3").Expect(1, "syntax error at line 2, column 13")
	c.Run("sql", "SELECT 1;\n\n  SELECT\n)").Expect(1, "syntax error at line 4, column 1")
	wantLines(t, c.Must("sql", "-o", "csv", "-f", putFile(t, c.Dir, "utf16.sql", "\xff\xfeV\x00A\x00L\x00U\x00E\x00S\x00'\x00\xeb\x00'\x00")).Stdout, "col1", "ë")
	c.Run("sql", "SELECT\n'Zo\xeb'").Expect(2, "line 2 of the statements is not UTF-8")
	c.Run("sql", "q.sql").Expect(2, "put -f before it")
	c.Run("submit", "q.sql").Expect(2, "`bobbin sql -f`")
	c.Run("sql", "--table", "t=book.xlsx", "SELECT 1").Expect(1, "save it as CSV")
	c.Run("sql", "--table", "t=absent.csv", "SELECT 1").Expect(1, "--table t:", "absent.csv")
	c.Run("sql", "--table", "t=q.sql", "SELECT 1").Expect(1, "no extension", "--option Format=")
	c.Run("sql", "--table", "t", "SELECT 1").Expect(2, "NAME=PATH")
	c.Run("sql", " ; ").Expect(2, "no statement")
}

func TestSQLNamesTheOptionsThatASpreadsheetsFileNeeds(t *testing.T) {
	t.Parallel()
	inBothModes(t, func(t *testing.T, mode string) {
		c := withoutJava(t, "")
		c.Env = append(c.Env, "HOME="+c.Dir)
		must.Do(os.Mkdir(c.Dir+"/sales", 0o700))
		putFile(t, c.Dir, "sales/may.csv", "Sales in May,,\r\nname,units,price\r\nZo\xeb,2,1.5\r\nAl,5,2.25\r\nTotal,7,3.75\r\n")
		putFile(t, c.Dir, "sales/may.csv.bak", "")
		putFile(t, c.Dir, "rates", "Zoë\t10\nAl\t100\n")
		args := []string{
			"sql", "--deploy-mode", mode, "-o", "csv", "--table", "sales=~/sales", "--table", "rates=rates",
			"--option", "rates.format=csv", "--option", "rates.header=false", "--option", `rates.delimiter=\t`,
			"SELECT name, units * _c1 AS pay FROM sales JOIN rates ON name = _c0 ORDER BY 2",
		}
		for _, step := range [][2]string{{"SkipLines=N", "SkipLines=1"}, {"SkipTotals", "SkipTotals"}, {"Encoding='windows-1252'", "Encoding=windows-1252"}} {
			wantText(t, statusOf(c, c.Run(args...).Expect(1, "--option "+step[0])), "--option "+step[0])
			args = append(args, "--option", "sales."+step[1])
		}
		wantLines(t, c.Run(args...).Expect(0, "may.csv.bak was left out", "--option AllFiles").Stdout, "name,pay", "Zoë,20", "Al,500")
	})
}

func TestSQLWarnsOfAHeaderThatMayBeData(t *testing.T) {
	t.Parallel()
	c := withoutJava(t, "")
	c.Must("sql", "INSERT OVERWRITE DIRECTORY 'out' USING csv VALUES ('a', 1), ('b', 2)")
	count := []string{"sql", "-o", "csv", "--table", "t=out", "SELECT count(*) AS n FROM t"}
	c.Run(count...).Expect(0, "is taken for the header", "--option t.Header=false")
	result := c.Must(append(count, "--option", "t.Header=false")...)
	if wantLines(t, result.Stdout, "n", "2"); strings.Contains(result.Stderr, "warning") {
		t.Errorf("the option should end the warning\n%v", result)
	}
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
		{"help\r", "SHOW TABLES", "sql> "},
		{"SELECT 'a;\r", "  -> "},
		{"\x03", "sql> "},
		{"CREATE TEMP VIEW v AS\rSELECT 6 * 8\x7f7;\r", "sql> "},
		{"SELECT max(id % 7) FROM range(1000000000000000);\r", "running"},
		{"\x03", "cancelled", "sql> "},
		{"SELECT nothing;\r", "UNRESOLVED_COLUMN", "sql> "},
		{"SELECT * FROM v;\r", "\n42\r\n", "sql> "},
		{"SELECT\t'a\tb'\rAS\tc;\r", "\nc\r\na\tb\r\n", "sql> "},
		{"\x1b[A\r", "\nc\r\na\tb\r\n", "sql> "},
		{"SELECT 1" + strings.Repeat(" ", 4096) + "+ 1\r;\r", "a line may have 4096", "a line may have 4096", "  -> "},
		{"\x03", "sql> "},
		{"SELECT 5 * 5;\r", "\n25\r\n", "sql> "},
		{"\x04"},
	} {
		// A long line fills the terminal, unless its echo is read meanwhile.
		go func() { _, _ = screen.WriteString(step[0]) }()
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
