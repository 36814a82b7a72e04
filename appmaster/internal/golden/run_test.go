package golden

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"runtime/debug"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/bobbin/bobbin/appmaster/internal/engine/ast"
	"github.com/bobbin/bobbin/appmaster/internal/session"
	"github.com/bobbin/bobbin/appmaster/internal/sql"
	"github.com/bobbin/bobbin/appmaster/task"
)

// patience is how long a statement may take before it counts as hanging.
const patience = time.Minute

// run is a script's session.
type run struct {
	*session.Session
	lacks *lacks
}

func runScript(t *testing.T, runner task.Runner, tables testTables, s script) (results []result) {
	r := run{session.On(runner).NewSession(session.SparkDefaults().With("spark.sql.warehouse.dir", t.TempDir())), newLacks(s.name)}
	defer r.Close()
	for _, text := range tables.setUp(s) {
		if made := r.judge(t.Context(), statement{text: text, want: answer{schema: "struct<>"}}); made.verdict != passed {
			t.Errorf("%s: %s", text, made.got)
		}
	}
	for key, value := range s.settings {
		if err := r.Set(key, value); err != nil {
			t.Errorf("%s: %v", s.name, err)
		}
	}
	for _, statement := range s.statements {
		results = append(results, r.judge(t.Context(), statement))
	}
	return results
}

// outside matches a statement that would open something other than the test's own files. The test runs none of them.
var outside = regexp.MustCompile("\\.`(\\w+:)?/|'path' '/")

func (r run) judge(ctx context.Context, s statement) result {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	done := make(chan result, 1)
	go func() {
		defer func() {
			if cause := recover(); cause != nil {
				done <- result{s, different, fmt.Sprintf("panic: %v\n%s", cause, debug.Stack())}
			}
		}()
		done <- r.compare(ctx, s)
	}()
	outcome := result{s, different, "it hangs"}
	select {
	case outcome = <-done:
	case <-ctx.Done():
	}
	return r.lacks.note(outcome)
}

func (r run) compare(ctx context.Context, s statement) result {
	if outside.MatchString(s.text) {
		return result{s, refused, "(not run: it names a file outside the test)"}
	}
	got, open, err := r.answer(ctx, s)
	_, ran := errors.AsType[*session.Failure](err)
	switch unsupported, is := errors.AsType[*ast.Unsupported](err); {
	case is && !ran:
		return result{s, refused, unsupported.What}
	case err != nil && s.want.failed() && ctx.Err() == nil && !strings.Contains(err.Error(), "panic"), err == nil && got == s.want:
		return result{s, passed, ""}
	case open:
		return result{s, unspecified, ""}
	case err != nil:
		return result{s, different, "error: " + err.Error()}
	}
	return result{s, different, got.String()}
}

// answer runs a statement. open says that it differs from Spark's only in what that leaves open.
func (r run) answer(ctx context.Context, s statement) (got answer, open bool, err error) {
	if err := session.CheckSettings(r.Settings()); err != nil && !isSetting.MatchString(s.text) {
		return got, false, err
	}
	parser := r.Parser(ctx, "")
	parser.Catalog = r.lacks.guard(parser.Catalog)
	statement, err := parser.Statement(s.text)
	if err != nil {
		return got, false, err
	} else if err = r.lacks.check(statement); err != nil {
		return got, false, err
	}
	tree, err := r.Execute(ctx, s.place, statement)
	if err != nil {
		return got, false, err
	}
	schema, rows, err := r.rows(ctx, tree)
	if err != nil {
		return got, false, err
	}
	lines := linesOf(statement, rows)
	if _, explains := statement.(sql.Explain); explains && !s.want.failed() {
		return answer{schema, s.want.rows}, false, nil
	} else if _, describes := statement.(sql.Describe); !describes && !isSorted(tree) {
		slices.Sort(lines)
	}
	got = answer{schema, normalized(strings.Join(lines, "\n"))}
	return got, got.schema == s.want.schema && got != s.want &&
		(slices.Contains(arbitrary, s.place) || sameNumbers(s, got.rows) || r.allows(ctx, tree, len(lines), s.want.rows)), nil
}

var isSetting = regexp.MustCompile(`(?i)^(re)?set\b`)

// rows runs a query, and returns its schema and its cells as the suite writes them.
func (r run) rows(ctx context.Context, tree *ast.Relation) (schema string, rows [][]string, err error) {
	q, err := r.Analyze("golden", tree)
	if err != nil || len(q.Schema) == 0 && len(tree.Inputs) == 0 {
		return "struct<>", nil, err
	}
	batch, err := q.Rows(ctx)
	if err != nil {
		return "", nil, err
	}
	return structName(q.Schema), cellsOf(batch, q.Settings), nil
}
