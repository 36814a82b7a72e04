package frame

import (
	"context"

	"github.com/bobbin/bobbin/appmaster/internal/engine/ast"
	"github.com/bobbin/bobbin/appmaster/internal/sql"
)

// Params are the values of a statement's :name parameters.
type Params map[string]any

// SQL returns the rows of a statement in Spark's SQL. A query runs when an action needs it, and any other statement at
// once. args are the values of its ? parameters, or else one [Params]. They are never read as SQL.
//
//	big, err := s.SQL(ctx, "SELECT * FROM orders WHERE amount > ?", 100)
func (s *Session) SQL(ctx context.Context, text string, args ...any) (*DataFrame, error) {
	var positional []*ast.Expr
	site, named := callSite(), map[string]*ast.Expr{}
	for _, arg := range args {
		params, ok := arg.(Params)
		for name, value := range params {
			named[name] = Lit(value).value()
		}
		if !ok {
			positional = append(positional, Lit(arg).value())
		}
	}
	rows, err := s.state.SQL(ctx, site, text, positional, named)
	if err != nil {
		return nil, site.Blame(err)
	}
	return s.FromTree(rows), nil
}

// Expr is an expression in Spark's SQL, which can call every function that the engine has.
//
//	df.Select(frame.Expr("max_by(name, pay) AS best"))
func Expr(text string) Column {
	tree, err := sql.Parser{}.Expr(text)
	if err != nil {
		return failed(err)
	}
	return Column{name: text, tree: tree, ownName: true}
}

// CreateOrReplaceTempView gives df a name for [Session.SQL].
func (df *DataFrame) CreateOrReplaceTempView(name string) error {
	view := sql.CreateView{Name: sql.Name{name}, Rows: df.tree, Temporary: true, Replace: true}
	_, err := df.session.state.Execute(df.session.ctx, "", view)
	return callSite().Blame(err)
}
