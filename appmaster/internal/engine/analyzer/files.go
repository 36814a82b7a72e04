package analyzer

import (
	"reflect"
	"strings"

	"github.com/bobbin/bobbin/appmaster/engine/source"
	"github.com/bobbin/bobbin/appmaster/internal/engine/ast"
	"github.com/bobbin/bobbin/appmaster/internal/engine/expr"
	"github.com/bobbin/bobbin/appmaster/internal/engine/function"
	"github.com/bobbin/bobbin/appmaster/internal/engine/plan"
)

// scan reads a table, with source.FileColumns out of view if an earlier pass has found a use for them.
func (s *scope) scan(table source.Table) relation {
	own := len(table.Schema())
	if reflect.ValueOf(table).Comparable() && s.withFiles[table] {
		table = source.WithFileColumns{Table: table}
	}
	r := made(plan.Scan{Table: table}, table.Schema())
	r.fields = r.fields[:own:own]
	return r
}

// fileColumnOf returns the name of what an expression asks about its row's file, as input_file_name() and
// _metadata.file_size do, or else nothing.
func (s *scope) fileColumnOf(e *ast.Expr) string {
	switch op := e.Op.(type) {
	case ast.Call:
		if strings.EqualFold(op.Name, "input_file_name") && len(e.Args) == 0 {
			return "input_file_name"
		}
	case ast.Column:
		if strings.EqualFold(op.Parts[0], "_metadata") && !s.has(ast.Column{Parts: op.Parts[:1]}) {
			return op.Parts[len(op.Parts)-1]
		}
	}
	return ""
}

// fileColumn binds such an expression. Past a shuffle Spark no longer knows a row's file, and where it shuffles is its own choice.
func (s *scope) fileColumn(name string, e *ast.Expr) (function.Value, error) {
	_, isCall := e.Op.(ast.Call)
	at := source.FileColumns.Index(name)
	for n := s.node; n != nil && s.groups == nil && at >= 0 && isCall == (at == 0); n = n.Inputs[0] {
		switch op := n.Op.(type) {
		case plan.Filter, plan.Compute, plan.Explode, plan.Hint:
			continue
		case plan.Range, plan.Values:
			if isCall {
				return function.Value{Expr: expr.Text("")}, nil
			}
		case plan.Scan:
			if _, ok := op.Table.(source.WithFileColumns); ok {
				return function.Value{Expr: n.Made[len(n.Made)-len(source.FileColumns)+at]}, nil
			} else if op.Table.Stats().FromFiles && !s.withFiles[op.Table] {
				s.withFiles[op.Table], s.again = true, true
			}
		}
		break
	}
	return function.Value{}, ast.Unsupportedf("%v here", e).
		Instead("input_file_name() and _metadata's file_path, file_name, file_size and file_modification_time can be selected right after files are read")
}
