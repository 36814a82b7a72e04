package analyzer_test

import (
	"reflect"

	"github.com/bobbin/bobbin/appmaster/engine/ast"
	"github.com/bobbin/bobbin/appmaster/frame"
)

// trees are the queries that package frame has no words for.
func trees(l language) map[string]*ast.Relation {
	view := func(name string) *ast.Relation { return l[name].(*frame.DataFrame).Alias(name).Tree() }
	emp, a, b := view("emp"), view("a"), view("b")
	list := func(columns string) []*ast.Expr {
		return l.run("a.Select(" + columns + ")").(*frame.DataFrame).Tree().Op.(ast.Project).Columns
	}
	one := func(column string) *ast.Expr { return list(column)[0] }
	position := func(n int) []*ast.Expr { return []*ast.Expr{ast.NewExpr(ast.Ordinal{Position: n})} }
	group := func(keys, results []*ast.Expr) *ast.Relation {
		return ast.New(ast.Aggregate{Groups: ast.Groups{Keys: keys}, Results: results, OnlyResults: true}, emp)
	}
	filtered := func(name string, distinct bool, args string) *ast.Expr {
		return ast.NewExpr(ast.Call{Name: name, Distinct: distinct, Filtered: true}, list(args)...).As(name)
	}
	return map[string]*ast.Relation{
		"sortByPosition":  ast.New(ast.Sort{Keys: append(position(2), position(1)...)}, ast.New(ast.Project{Columns: list(`"name", "pay"`)}, emp)),
		"sortBeyond":      ast.New(ast.Sort{Keys: position(3)}, a),
		"groupByPosition": group(position(2), list(`Count("*").As("n"), Col("id").Mod(2).As("odd")`)),
		"groupByAlias":    group(list(`"odd"`), list(`Col("id").Mod(2).As("odd"), Sum("pay").As("total"), Col("total").Add(1).As("more")`)),
		"groupByColumn":   group(list(`"pay"`), list(`Col("pay").Gt(45).As("pay")`)),
		"groupedStar":     group(list(`"id"`), list(`"*"`)),
		"having":          ast.New(ast.Filter{Condition: one(`Col("dept").Gt(15).And(Count("*").Gt(1))`), Having: true}, group(list(`"dept"`), list(`Col("dept").Neg().As("dept")`))),
		"sortByHiddenKey": ast.New(ast.Sort{Keys: list(`"emp.dept"`)}, group(list(`"dept"`), list(`Sum("pay").As("total")`))),
		"filtered": group(list(`"dept"`), []*ast.Expr{
			one(`"dept"`), filtered("sum", false, `"pay", Col("id").Gt(1)`), filtered("count", true, `"pay", Col("boss").Lt(3)`),
		}),
		"filteredFirst": group(nil, []*ast.Expr{filtered("first", false, `"pay", Col("id").Gt(5)`)}),
		"starExcept":    ast.New(ast.Project{Columns: []*ast.Expr{ast.NewExpr(ast.Star{}, list(`"boss", "emp.pay"`)...)}}, emp),
		"natural":       ast.New(ast.Join{Type: ast.Full, Natural: true}, a, b),
		"allowMissing":  ast.New(ast.Union{ByName: true, AllowMissing: true}, a, b),
		"withColumns":   ast.New(ast.WithColumns{Columns: list(`Col("x").As("k"), Col("k").As("z")`)}, a),
		"atLeast":       ast.New(ast.DropNa{Columns: list(`"boss", "dept", "pay"`), AtLeast: new(3)}, emp),
		"unknown":       ast.New(ast.Project{Columns: []*ast.Expr{ast.NewCall("xpath_string", list(`Lit("<a>b</a>"), Lit("a")`)...)}}, a),
		"goRows":        ast.New(ast.Apply{Name: "f", Schema: a.Inputs[0].Op.(ast.Values).Schema}, ast.New(ast.AsGo{Type: reflect.TypeFor[struct{ Dept float64 }]()}, emp)),
	}
}
