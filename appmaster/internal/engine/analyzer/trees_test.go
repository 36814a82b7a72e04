package analyzer_test

import (
	"reflect"

	"github.com/bobbin/bobbin/appmaster/engine/vector"
	"github.com/bobbin/bobbin/appmaster/frame"
	"github.com/bobbin/bobbin/appmaster/internal/engine/ast"
	"github.com/bobbin/bobbin/appmaster/internal/sql"
	"github.com/bobbin/bobbin/appmaster/settings"
)

// Table implements sql.Catalog.
func (l language) Table(name sql.Name) (*ast.Relation, error) {
	return l[name[0]].(*frame.DataFrame).Alias(name[0]).Tree(), nil
}

// Function implements sql.Catalog.
func (language) Function(sql.Name, []*ast.Expr) *ast.Expr { return nil }

func (l language) parse(text string) *ast.Relation {
	statement, err := sql.Parser{Catalog: l}.Statement(text)
	if err != nil {
		return ast.New(ast.Invalid{Err: err})
	}
	return statement.(sql.Query).Rows
}

// trees are the queries that neither package frame nor SQL has words for.
func trees(l language) map[string]*ast.Relation {
	emp, a, b, ten := l.parse("TABLE emp"), l.parse("TABLE a"), l.parse("TABLE b"), l.parse("SELECT * FROM range(0, 10, 1, 2)")
	list := func(columns string) []*ast.Expr { return l.parse("SELECT " + columns).Op.(ast.Project).Columns }
	schema := vector.Schema{
		{Name: "S", Type: vector.Struct(vector.Field{Name: "b", Type: vector.String}, vector.Field{Name: "c", Type: vector.Int32})},
		{Name: "none", Type: vector.Date}, {Name: "k", Type: vector.Double},
	}
	byRange := ast.New(ast.Repartition{Partitions: 3, Keys: list("id"), ByRange: true}, ten)
	return withPython(a, b, map[string]*ast.Relation{
		"with":         ast.New(ast.With{}, ast.New(ast.Seal{}, a), b),
		"allowMissing": ast.New(ast.Union{ByName: true, AllowMissing: true}, a, b),
		"padFields":    ast.New(ast.Union{ByName: true, AllowMissing: true}, l.parse("SELECT struct(k, x) s FROM a"), l.parse("SELECT struct(y, k) s FROM b")),
		"withColumns":  ast.New(ast.WithColumns{Columns: list("x AS k, k AS z")}, a),
		"atLeast":      ast.New(ast.DropNa{Columns: list("boss, dept, pay"), AtLeast: new(3)}, emp),
		"fillEach":     ast.New(ast.FillNa{Columns: list("boss, dept"), Values: list("0, '7'")}, emp),
		"replace":      ast.New(ast.Replace{From: list("1, 2"), To: list("2, NULL")}, a),
		"toSchema":     ast.New(ast.ToSchema{Schema: schema}, l.parse("SELECT k, x, if(k > 1, struct(x AS a, k AS b), NULL) AS s FROM a")),
		"regex":        ast.New(ast.Project{Columns: []*ast.Expr{ast.NewExpr(ast.Star{Pattern: "D.*|.d"})}}, emp),
		"split":        ast.New(ast.Sample{From: 0.3, Fraction: 0.8, Seed: 7, Sorted: true}, ten),
		"sampleBy":     ast.New(ast.SampleBy{Column: list("id % 2")[0], Strata: list("0, 1"), Fractions: []float64{0.9, 0.3}, Seed: 3}, ten),
		"byRange":      ast.New(ast.Project{Columns: list("id, spark_partition_id()")}, byRange),
		"melt":         ast.New(ast.Unpivot{IDs: list("id, name"), NameColumn: "what", ValueColumns: []string{"n"}}, l.parse("TABLE emp LIMIT 1")),
		"under":        ast.New(ast.Under{Settings: settings.Values{settings.ANSI.Name: "false"}}, l.parse("SELECT k + x FROM a")),
		"goRows":       ast.New(ast.Apply{Name: "f", Schema: a.Inputs[0].Op.(ast.Values).Schema}, ast.New(ast.AsGo{Type: reflect.TypeFor[struct{ Dept float64 }]()}, emp)),
	})
}
