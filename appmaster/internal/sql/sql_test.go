package sql_test

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/cockroachdb/datadriven"

	"github.com/bobbin/bobbin/appmaster/engine/vector"
	"github.com/bobbin/bobbin/appmaster/internal/engine/ast"
	"github.com/bobbin/bobbin/appmaster/internal/sql"
)

// anyTable has a table of every name but "missing", and the function "own".
type anyTable struct{}

func (anyTable) Table(name sql.Name) (*ast.Relation, error) {
	if name[0] == "missing" {
		return nil, errors.New("no such table")
	}
	return ast.New(ast.As{Alias: strings.Join(name, ".")}, ast.New(ast.Range{})), nil
}

func (anyTable) Function(name sql.Name, args []*ast.Expr) *ast.Expr {
	if name[0] != "own" {
		return nil
	}
	return ast.NewCall("the session's", args...)
}

var parser = sql.Parser{
	Catalog:    anyTable{},
	Positional: []*ast.Expr{ast.Int(vector.Int32, 7), ast.Text("second")},
	Variables:  map[string]string{"sum": "1 + 2", "db.url": "x"},
	Named:      map[string]*ast.Expr{"n": ast.Int(vector.Int32, 3), "name": ast.Text("db.t")},
}

func describe(err error) string {
	if _, is := errors.AsType[*ast.Unsupported](err); is {
		return "refused: " + err.Error()
	}
	return "error: " + err.Error()
}

func printStatement(statement sql.Statement) string {
	v := reflect.ValueOf(statement)
	text, rows := v.Type().Name(), ""
	for field, value := range v.Fields() {
		switch x := value.Interface().(type) {
		case *ast.Relation:
			if x != nil {
				rows = "\n" + ast.Format(x)
			}
		case sql.Statement:
			text += " " + printStatement(x)
		default:
			if !value.IsZero() {
				text += fmt.Sprintf(" %s=%+v", field.Name, reflect.Indirect(value))
			}
		}
	}
	return strings.TrimSpace(strings.TrimPrefix(text+rows, "Query"))
}

func read(command, text string) (string, error) {
	switch command {
	case "expr":
		e, err := parser.Expr(text)
		return fmt.Sprint(e), err
	case "type":
		t, err := sql.ParseType(text)
		return t.String(), err
	case "schema":
		schema, nullable, err := sql.ParseSchema(text)
		return fmt.Sprint(schema, nullable), err
	}
	statement, err := parser.Statement(text)
	if err != nil {
		return "", err
	}
	return printStatement(statement), nil
}

// The scripts' commands take a text on each line, and print it with what it is read as.
func TestScripts(t *testing.T) {
	datadriven.Walk(t, "testdata/scripts", func(t *testing.T, path string) {
		datadriven.RunTest(t, path, func(_ *testing.T, d *datadriven.TestData) string {
			var out strings.Builder
			for text := range strings.SplitSeq(d.Input, "\n") {
				result, err := read(d.Cmd, text)
				if err != nil {
					result = describe(err)
				}
				fmt.Fprintf(&out, "%s\n    %s\n", text, strings.ReplaceAll(result, "\n", "\n    "))
			}
			return out.String()
		})
	})
}

func TestSplit(t *testing.T) {
	got := sql.Split("select ';' -- a;\n, `;`; /* b; /* c; */ */ ;; set a=b;\n-- end\nselect 'open;")
	if want := []string{"select ';' -- a;\n, `;`", "set a=b", "select 'open;"}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestSyntaxErrorHasItsPlace(t *testing.T) {
	_, err := parser.Statement("select 'é',\n  'é' + ) from missing")
	if got, _ := errors.AsType[*sql.SyntaxError](err); got == nil || got.Line != 2 || got.Column != 9 {
		t.Errorf("got %v", err)
	}
}

func TestTextsPastTheLimitsAreRefused(t *testing.T) {
	const n = 10 * sql.MaxNesting
	for _, text := range []string{
		"select " + strings.Repeat(" ", sql.MaxBytes) + "1",
		"select " + strings.Repeat("(", n) + "1" + strings.Repeat(")", n),
		"select " + strings.Repeat("not ", n) + "a",
		"select " + strings.Repeat("- ", n) + "a",
		"select " + strings.Repeat("case when a then ", n),
		"select " + strings.Repeat("a[", n),
		"select " + strings.Repeat("x -> ", n),
		"select a::" + strings.Repeat("array<", n),
		"select 1 group by cube(" + strings.Repeat("a, ", 70) + "a)",
		"select " + strings.Repeat("1,", sql.MaxTokens/2) + "1",
		"select " + strings.Repeat("f() over w, ", n) + "1 window w as (order by " + strings.Repeat("a, ", n) + "a)",
		strings.Repeat("explain ", n),
	} {
		if _, err := parser.Statement(text); err == nil || !strings.HasPrefix(describe(err), "refused") {
			t.Errorf("%.40s: got %v", text, err)
		}
	}
}

// Each of these would take minutes if its time grew with the square of its length.
func TestLongTextsTakeLinearTime(t *testing.T) {
	const n = 100_000
	for _, text := range []string{
		"select a in (" + strings.Repeat("1, ", n) + "1)",
		"select " + strings.Repeat("a or ", n) + "a",
		"select a" + strings.Repeat(".b", n),
		"select ((a))" + strings.Repeat(".`b`", n),
		"select 1 group by " + strings.Repeat("a, ", n) + "rollup(b)",
		"select " + strings.Repeat("trim(", 900) + strings.Repeat("'a' ", n) + strings.Repeat(")", 900),
		"select interval" + strings.Repeat(" 1 day", n/10),
		"select " + strings.Repeat("a::struct<a:int>, ", n/10) + "1",
	} {
		if _, err := parser.Statement(text); err != nil {
			t.Errorf("%.40s: %v", text, err)
		}
	}
}

func FuzzParser(f *testing.F) {
	scripts, _ := filepath.Glob("testdata/scripts/*")
	for _, path := range scripts {
		script, err := os.ReadFile(path)
		if err != nil {
			f.Fatal(err)
		}
		for _, line := range slices.Compact(slices.Sorted(strings.SplitSeq(string(script), "\n"))) {
			if !strings.HasPrefix(line, " ") {
				f.Add(line)
			}
		}
	}
	f.Fuzz(func(t *testing.T, text string) {
		if statement, err := parser.Statement(text); err == nil {
			printStatement(statement)
			if parts := sql.Split(text); len(parts) != 1 && !strings.Contains(strings.ToLower(text), "set") {
				t.Errorf("one statement is split into %q", parts)
			}
		}
		if e, err := parser.Expr(text); err == nil {
			_ = e.String()
		}
		_, _ = sql.ParseName(text)
	})
}
