package session_test

import (
	"cmp"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/bobbin/bobbin/appmaster/internal/driver"
	"github.com/bobbin/bobbin/appmaster/internal/engine/ast"
	"github.com/bobbin/bobbin/appmaster/internal/engine/operator"
	"github.com/bobbin/bobbin/appmaster/internal/session"
	"github.com/bobbin/bobbin/appmaster/settings"
	"github.com/bobbin/bobbin/appmaster/task"
	"github.com/bobbin/bobbin/test/must"
)

// Each line of testdata/*.txt is "SQL ⇒ answer", or a comment. An answer is "ok", or the columns and the rows in sorted
// order, or "error" and its class, or "unsupported". $DIR is an empty folder. TestScriptsAreSparks runs them in Spark.
const arrow = " ⇒ "

var rewrite = flag.Bool("rewrite", false, "replace the answers in testdata with the engine's")

func newApplication(t *testing.T) *session.Application {
	local := must.Get(driver.InProcess(operator.Program, settings.Values{"spark.sql.warehouse.dir": t.TempDir()}))
	t.Cleanup(func() { must.Succeed(t, local.Close()) })
	return session.On(local)
}

var errorClass = regexp.MustCompile(`\(([A-Z_]{5,})[A-Z_.]*\)`)

func answer(t *testing.T, s *session.Session, text string) string {
	rows, err := run(t, s, text)
	if _, refused := errors.AsType[*ast.Unsupported](err); refused {
		return "unsupported"
	} else if err == nil {
		return rows
	} else if class := errorClass.FindStringSubmatch(err.Error()); class != nil {
		return "error " + class[1]
	}
	return "error: " + err.Error()
}

func run(t *testing.T, s *session.Session, text string) (string, error) {
	tree, err := s.SQL(t.Context(), "test", text, nil, nil)
	if err != nil {
		return "", err
	}
	q := must.Get(s.Analyze("test", tree))
	b, err := q.Rows(t.Context())
	if len(q.Schema) == 0 {
		return "ok", err
	}
	rows := make([]string, b.Len)
	for i := range rows {
		var cells []string
		for _, column := range b.Columns {
			cells = append(cells, cmp.Or(string(column.AppendCast(nil, i)), "''"))
		}
		rows[i] = " | " + strings.Join(cells, " ")
	}
	slices.Sort(rows)
	return q.Schema.String() + strings.Join(rows, ""), err
}

func compare(t *testing.T, got, want []string) {
	t.Helper()
	for i := range want {
		if got[i] != want[i] {
			_, answer, _ := strings.Cut(got[i], arrow)
			t.Errorf("%s, but got %s", want[i], answer)
		}
	}
}

func lines(path string) []string { return strings.Split(string(must.Get(os.ReadFile(path))), "\n") }

func TestScripts(t *testing.T) {
	for _, path := range must.Get(filepath.Glob("testdata/*.txt")) {
		s, dir, got := newApplication(t).NewSession(session.SparkDefaults()), t.TempDir(), lines(path)
		for i, line := range got {
			if text, _, _ := strings.Cut(line, arrow); line != "" && line[0] != '#' {
				got[i] = text + arrow + answer(t, s, strings.ReplaceAll(text, "$DIR", dir))
			}
		}
		if *rewrite {
			must.Succeed(t, os.WriteFile(path, []byte(strings.Join(got, "\n")), 0o600))
		}
		compare(t, got, lines(path))
	}
}

func TestScriptsAreSparks(t *testing.T) {
	python := os.Getenv("BOBBIN_TEST_PYTHON")
	if python == "" {
		t.Skip("set BOBBIN_TEST_PYTHON to a Python that has pyspark")
	}
	var want []string
	for _, path := range must.Get(filepath.Glob("testdata/*.txt")) {
		want = append(want, lines(path)...)
	}
	var messages strings.Builder
	command := exec.CommandContext(t.Context(), python, must.Get(filepath.Abs("testdata/spark.py")), t.TempDir())
	command.Dir, command.Env = t.TempDir(), append(os.Environ(), "SPARK_LOCAL_IP=127.0.0.1", "PYTHONUTF8=1")
	command.Stdin, command.Stderr = strings.NewReader(strings.Join(want, "\n")+"\n"), &messages
	output, err := command.Output()
	if err != nil {
		t.Fatalf("%v\n%s", err, &messages)
	}
	compare(t, strings.Split(string(output), "\n"), want)
}

func TestSessionsShareTablesAndGlobalViewsButNothingElse(t *testing.T) {
	app := newApplication(t)
	first, second := app.NewSession(session.SparkDefaults()), app.NewSession(session.SparkDefaults())
	for _, text := range []string{
		"create table t using parquet as select 1 a", "create global temp view g as select 2 a", "create temp view v as select 3 a",
		"set spark.sql.ansi.enabled=false", "create database d", "use d",
	} {
		must.Get(run(t, first, text))
	}
	for text, want := range map[string]string{
		"select * from t, global_temp.g": "a int, a int | 1 2", "select * from v": "error TABLE_OR_VIEW_NOT_FOUND", "select 1/0": "error DIVIDE_BY_ZERO",
	} {
		if got := answer(t, second, text); got != want {
			t.Errorf("%s gives %s, and not %s", text, got, want)
		}
	}
}

func TestExecutorsStartAtTheFirstRunWithTheSettingsMadeByThen(t *testing.T) {
	var started []string
	app := session.NewApplication(nil, func(values settings.Values) (task.Runner, error) {
		started = append(started, values["spark.executor.memory"])
		return nil, errors.New("no room")
	})
	s := app.NewSession(nil)
	must.Succeed(t, s.Set("spark.executor.memory", "3g"))
	must.Get(s.SQL(t.Context(), "test", "create temp view v as select 1", nil, nil))
	if _, err := run(t, s, "select * from v"); fmt.Sprint(err, started) != "no room [3g]" {
		t.Errorf("the error is %v, after starts with %q", err, started)
	}
}

func TestASlipGetsTheNearestName(t *testing.T) {
	s := newApplication(t).NewSession(session.SparkDefaults())
	must.Get(run(t, s, "create temp view orders as select 1"))
	for text, want := range map[string]string{"select * from oders": `"orders"`, "select summ(1)": `"sum"`} {
		if _, err := run(t, s, text); !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("%s gives %v", text, err)
		}
	}
}
