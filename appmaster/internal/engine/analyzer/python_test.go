package analyzer_test

import (
	"maps"

	"github.com/bobbin/bobbin/appmaster/engine/vector"
	"github.com/bobbin/bobbin/appmaster/internal/engine/ast"
)

// withPython adds queries that call Python's functions on a and b, which both have a column k.
func withPython(a, b *ast.Relation, trees map[string]*ast.Relation) map[string]*ast.Relation {
	k := []*ast.Expr{ast.ParseName("k", nil)}
	call := func(kind ast.PythonKind, args ...*ast.Expr) *ast.Expr {
		return ast.NewExpr(ast.PythonCall{Function: ast.PythonFunction{Name: "f", Kind: kind, Result: vector.Double}}, args...).As("v")
	}
	cogroup := ast.PythonFunction{Name: "f", Kind: ast.CogroupInPandas, Result: vector.Struct(vector.Field{Name: "v", Type: vector.Double})}
	maps.Copy(trees, map[string]*ast.Relation{
		"pythonScalar":    ast.New(ast.Project{Columns: []*ast.Expr{call(ast.PlainUDF, ast.NewExpr(ast.Keyword{Name: "key"}, k...))}}, a),
		"pythonWindow":    ast.New(ast.Project{Columns: []*ast.Expr{ast.NewExpr(ast.Over{Partition: 1}, call(ast.PandasAggregate, k...), k[0]).As("v")}}, a),
		"pythonAggregate": ast.New(ast.Aggregate{Results: []*ast.Expr{call(ast.PandasAggregate, k...)}}, a),
		"pythonCogroup":   ast.New(ast.PythonMap{Function: cogroup, Keys: [][]*ast.Expr{k, k}}, a, b),
	})
	return trees
}
