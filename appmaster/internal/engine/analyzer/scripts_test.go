package analyzer_test

import (
	"bufio"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/cockroachdb/datadriven"

	"github.com/bobbin/bobbin/appmaster"
	"github.com/bobbin/bobbin/appmaster/frame"
	"github.com/bobbin/bobbin/appmaster/internal/engine/analyzer"
	"github.com/bobbin/bobbin/appmaster/internal/engine/ast"
	"github.com/bobbin/bobbin/appmaster/internal/engine/plan"
	"github.com/bobbin/bobbin/appmaster/task"
)

// The scripts are in testdata; -rewrite replaces their outputs. Their commands:
//
//	let                      defines names for the rest of the file
//	query [ordered]          the columns, with ! if never null, and the rows
//	query tree=NAME          the same for one of trees, which stands for the text, in PySpark
//	sql [ordered]            the same for SQL, whose tables are the frames that have names
//	plan rule=(NAME, ...)    the analyzer's plan, for which those rules must be applied; also takes sql, tree=NAME and cache=NAME
//	optimize                 the plan after package plan's passes
//
// A query that is marked lenient is one that Spark refuses, and with differs it has another answer there. One that
// classic PySpark can't write ends in a comment, "// In SQL: ...".

const tables = `
emp = Table("id bigint, name string, boss bigint, dept int, pay bigint", "1 ann - 10 100", "2 bo 1 10 50", "3 cy 1 20 40", "4 di 2 20 40", "5 ed 2 - 25", "6 flo 3 30 -")
dept = Table("dept int, title string", "10 sales", "20 labs", "40 legal", "- none")
a = Table("k bigint, x string", "1 a1", "2 a2", "- a0")
b = Table("k bigint, y string", "2 b2", "3 b3", "- b0")`

func walk(t *testing.T, dir string, run func(*testing.T, *datadriven.TestData, language, *frame.DataFrame) string) {
	s := appmaster.NewSession(t, nil)
	datadriven.Walk(t, dir, func(t *testing.T, path string) {
		l := newLanguage(t.Context(), s)
		l["Parquet"] = func(df *frame.DataFrame) (*frame.DataFrame, error) {
			dir := t.TempDir() + "/table"
			err := df.WriteParquet(t.Context(), dir)
			return s.ReadParquet(dir), err
		}
		l.run(tables)
		datadriven.RunTest(t, path, func(t *testing.T, d *datadriven.TestData) string {
			if name := ""; d.MaybeScanArgs(t, "tree", &name) {
				return run(t, d, l, s.FromTree(trees(l)[name]))
			} else if d.Cmd == "sql" || d.HasArg("sql") {
				return run(t, d, l, s.FromTree(l.parse(d.Input)))
			} else if df := l.run(d.Input); d.Cmd != "let" {
				return run(t, d, l, df.(*frame.DataFrame))
			}
			return ""
		})
	})
}

var site = regexp.MustCompile(`^\w+ at \w+\.\w+:\d+: `)

func describeError(err error) string {
	if unsupported, ok := errors.AsType[*frame.Unsupported](err); ok {
		return "unsupported: " + unsupported.Error()
	}
	return "error: " + site.ReplaceAllString(err.Error(), "")
}

func TestQueries(t *testing.T) {
	walk(t, "testdata/queries", func(t *testing.T, d *datadriven.TestData, _ language, df *frame.DataFrame) string {
		result, err := analyzer.New(nil).Analyze(df.Tree())
		if err != nil {
			return describeError(err)
		}
		var (
			header, names, lines []string
			texts                []frame.Column
		)
		for i, f := range result.Schema {
			header = append(header, fmt.Sprintf("%s %v%s", f.Name, f.Type, map[bool]string{false: "!"}[result.Nullable[i]]))
			names = append(names, fmt.Sprint("_", i))
			texts = append(texts, frame.Col(names[i]).Cast("string"))
		}
		rows, err := df.ToDF(names...).Select(texts).Rows(t.Context())
		if err != nil {
			return describeError(err)
		}
		for _, row := range rows {
			lines = append(lines, strings.ReplaceAll(fmt.Sprintln(row...), "<nil>", "-"))
		}
		if !d.HasArg("ordered") {
			slices.Sort(lines)
		}
		return strings.Join(header, " | ") + "\n" + strings.Join(lines, "")
	})
}

func TestPlans(t *testing.T) {
	shown := map[string]bool{}
	walk(t, "testdata/plans", func(t *testing.T, d *datadriven.TestData, l language, df *frame.DataFrame) string {
		a := analyzer.New(nil)
		if name := ""; d.MaybeScanArgs(t, "cache", &name) {
			a.Cache(l[name].(*frame.DataFrame).Tree(), true, func() task.Dataset { return 1 })
		}
		result, err := a.Analyze(df.Tree())
		rules, _ := d.Arg("rule")
		for _, rule := range rules.Vals {
			if shown[rule] = true; result.Rules[rule] == 0 {
				d.Fatalf(t, "the rule %s is not among %v (%v)", rule, result.Rules, err)
			}
		}
		if err != nil {
			return describeError(err)
		} else if d.Cmd == "optimize" {
			result.Root = plan.Optimize(result.Root, result.Columns, true)
		}
		return regexp.MustCompile(` \S+/table`).ReplaceAllString(plan.Format(result.Root, result.Columns), "")
	})
	if all := slices.Sorted(slices.Values(analyzer.RuleNames())); !t.Failed() && !slices.Equal(all, slices.Sorted(maps.Keys(shown))) {
		t.Errorf("these rules have no plan: %v", slices.DeleteFunc(all, func(rule string) bool { return shown[rule] }))
	}
}

// TestQueriesAgreeWithSpark checks the scripts' outputs themselves. Spark must refuse what is an error, and run what is unsupported.
func TestQueriesAgreeWithSpark(t *testing.T) {
	ask := startSpark(t)
	var differences []string // a script would end at its first
	datadriven.Walk(t, "testdata/queries", func(t *testing.T, path string) {
		ask("let", tables, false)
		datadriven.RunTest(t, path, func(t *testing.T, d *datadriven.TestData) string {
			answer := ask(d.Cmd, d.Input, d.HasArg("ordered"))
			refused, mustRefuse := strings.HasPrefix(answer, "error: "), strings.HasPrefix(d.Expected, "error: ") || d.HasArg("lenient")
			mustEqual := !d.HasArg("differs") && !strings.HasPrefix(d.Expected, "unsupported: ")
			if refused != mustRefuse || !refused && (answer == d.Expected) != mustEqual {
				differences = append(differences, fmt.Sprintf("%s\n%s\n---- here\n%s---- in Spark\n%s", d.Pos, d.Input, d.Expected, answer))
			}
			return d.Expected
		})
	})
	for _, difference := range differences {
		t.Error(difference)
	}
}

func startSpark(t *testing.T) func(command, text string, ordered bool) string {
	python := os.Getenv("BOBBIN_TEST_PYTHON")
	if python == "" {
		t.Skip("set BOBBIN_TEST_PYTHON to a Python that has pyspark")
	}
	var messages strings.Builder
	command := exec.CommandContext(t.Context(), python, "testdata/spark.py", t.TempDir())
	command.Env, command.Stderr = append(os.Environ(), "SPARK_LOCAL_IP=127.0.0.1", "PYSPARK_PYTHON="+python), &messages
	in, out := json.NewEncoder(must(command.StdinPipe())), json.NewDecoder(bufio.NewReader(must(command.StdoutPipe())))
	if err := command.Start(); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = command.Wait() })
	return func(name, text string, ordered bool) (answer string) {
		if err := errors.Join(in.Encode([]any{name, text, ordered}), out.Decode(&answer)); err != nil {
			_ = command.Wait()
			panic(fmt.Sprintln(text, err, messages.String()[max(0, messages.Len()-3000):]))
		}
		return answer
	}
}

func TestAnExpressionsSiteIsBlamedBeforeItsRelations(t *testing.T) {
	numbers := ast.New(ast.Range{End: 1, Step: 1, Partitions: 1})
	for want, column := range map[string]*ast.Expr{
		"line 1, position 12: there is no column": ast.NewCall("abs", ast.ParseName("x", nil).At("line 1, position 12")).At("line 1, position 8"),
		"line 1, position 8: the function":        ast.NewCall("nothing", ast.ParseName("id", nil).At("line 1, position 12")).At("line 1, position 8"),
		"line 1: there is no column":              ast.ParseName("x", nil),
	} {
		_, err := analyzer.New(nil).Analyze(ast.At("line 1", ast.Project{Columns: []*ast.Expr{column}}, numbers))
		if err == nil || !strings.HasPrefix(err.Error(), want) {
			t.Errorf("%v; want %s", err, want)
		}
	}
}
