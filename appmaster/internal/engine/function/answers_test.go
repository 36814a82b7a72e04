package function_test

import (
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/bobbin/bobbin/test/must"

	"github.com/bobbin/bobbin/appmaster/frame"
	"github.com/bobbin/bobbin/appmaster/internal/driver"
	"github.com/bobbin/bobbin/appmaster/internal/engine/ast"
	"github.com/bobbin/bobbin/appmaster/internal/sql"
	"github.com/bobbin/bobbin/appmaster/settings"
)

// Each line of testdata/*.txt is "SQL ⇒ answer", or a comment, or "set ANSI ZONE" for the lines after it. An answer is a
// type and a value, or "error". TestAnswersAreSparks checks those in Spark itself.
const arrow = " ⇒ "

var (
	rewrite = flag.Bool("rewrite", false, "replace the answers in testdata with the engine's")
	matrix  = flag.Bool("matrix", false, "compare every cast and operator of every two types with Spark, which takes minutes")
)

type sessions map[string]*frame.Session

func (all sessions) in(t *testing.T, mode string) *frame.Session {
	if all[mode] == nil {
		words := strings.Fields(mode)
		local := must.Get(driver.InProcess(frame.Program, settings.Values{
			settings.ANSI.Name: words[1], settings.TimeZone.Name: words[2], "spark.executor.instances": "1",
		}))
		t.Cleanup(func() { _ = local.Close() })
		all[mode] = frame.NewSession(local)
	}
	return all[mode]
}

// answer evaluates an expression over one row, which may be aggregated.
func answer(t *testing.T, s *frame.Session, sql string) string {
	df := s.FromTree(ast.New(ast.Project{Columns: []*ast.Expr{parse(s, sql).As("x")}}, s.Range(0, 1, 1).Tree()))
	rows, err := df.Select(frame.Coalesce(frame.Col("x").Cast("string"), frame.Lit("NULL"))).Rows(t.Context())
	if err != nil {
		return "error"
	}
	return fmt.Sprint(must.Get(df.Schema(t.Context()))[0].Type, " ", strings.ToValidUTF8(rows[0][0].(string), "\uFFFD"))
}

// answered returns the lines with the engine's answers.
func answered(t *testing.T, all sessions, lines []string) (results []string) {
	mode := "set true UTC"
	for _, line := range lines {
		if strings.HasPrefix(line, "set ") {
			mode = line
		} else if sql, _, _ := strings.Cut(line, arrow); line != "" && line[0] != '#' {
			line = sql + arrow + answer(t, all.in(t, mode), sql)
		}
		results = append(results, line)
	}
	return results
}

func readLines(path string) []string { return strings.Split(string(must.Get(os.ReadFile(path))), "\n") }

func compareLines(t *testing.T, got, want []string) {
	t.Helper()
	for i := range want {
		if got[i] != want[i] {
			_, answer, _ := strings.Cut(got[i], arrow)
			t.Errorf("%s, but got %s", want[i], answer)
		}
	}
}

func TestAnswers(t *testing.T) {
	all := sessions{}
	for _, path := range must.Get(filepath.Glob("testdata/*.txt")) {
		want := readLines(path)
		if got := answered(t, all, want); !*rewrite {
			compareLines(t, got, want)
		} else if err := os.WriteFile(path, []byte(strings.Join(got, "\n")), 0o600); err != nil {
			t.Fatal(err)
		}
	}
}

func answeredBySpark(t *testing.T, lines []string) []string {
	python := os.Getenv("BOBBIN_TEST_PYTHON")
	if python == "" {
		t.Skip("set BOBBIN_TEST_PYTHON to a Python that has pyspark")
	}
	var messages strings.Builder
	command := exec.CommandContext(t.Context(), python, "testdata/spark.py")
	command.Env = append(os.Environ(), "SPARK_LOCAL_IP=127.0.0.1", "PYTHONUTF8=1")
	command.Stdin, command.Stderr = strings.NewReader(strings.Join(lines, "\n")+"\n"), &messages
	output, err := command.Output()
	if err != nil {
		t.Fatalf("%v\n%s", err, &messages)
	}
	return strings.Split(string(output), "\n")
}

func TestAnswersAreSparks(t *testing.T) {
	var lines []string
	for _, path := range must.Get(filepath.Glob("testdata/*.txt")) {
		lines = append(append(lines, "set true UTC"), readLines(path)...)
	}
	compareLines(t, answeredBySpark(t, lines), lines)
}

func TestEveryPairOfTypesAgreesWithSpark(t *testing.T) {
	if !*matrix {
		t.Skip("give -matrix")
	}
	values := []string{
		"null", "true", "7Y", "-300", "9007199254740993L", "0.1F", "-2.5D", "12.75", "'3'", "date '2024-03-31'", "timestamp '2024-03-30 12:00:00.5'",
		"timestamp_ntz '2024-03-31 02:30:00'", "interval '1-2' year to month", "interval '-2' day", "interval '1 02:03:04.5' day to second",
	}
	extremes := []string{"1e30D", "cast('NaN' as float)", "-99999999999999999999.5", "'1.5'", "' x'", "'1e50'", "'2024-03-31 02:30:00+05:00'", "'1-2'", "'.'", "array(1)"}
	types := []string{
		"boolean", "tinyint", "int", "bigint", "float", "double", "decimal(5,1)", "string", "date", "timestamp", "timestamp_ntz",
		"interval year", "interval year to month", "interval hour", "interval day to second",
	}
	for _, mode := range []string{"set true Europe/Paris", "set false Europe/Paris"} {
		lines := []string{mode}
		for _, x := range append(extremes, values...) {
			for _, typ := range types {
				lines = append(lines, fmt.Sprintf("cast(%s as %s)", x, typ))
			}
		}
		for _, x := range values {
			for _, y := range values {
				for _, form := range []string{"%s + %s", "%s - %s", "%s * %s", "%s / %s", "%s < %s", "coalesce(%s, %s)"} {
					lines = append(lines, fmt.Sprintf(form, x, y))
				}
			}
		}
		t.Run(mode, func(t *testing.T) {
			lines = answered(t, sessions{}, lines)
			compareLines(t, answeredBySpark(t, lines), lines)
		})
	}
}

func parse(s *frame.Session, text string) *ast.Expr {
	e, err := sql.Parser{Settings: s.Settings()}.Expr(text)
	if err != nil {
		return ast.NewExpr(ast.Invalid{Err: err})
	}
	return e
}
