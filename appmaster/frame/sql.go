package frame

import (
	"context"

	"github.com/bobbin/bobbin/appmaster/engine/ast"
	"github.com/bobbin/bobbin/appmaster/sql"
)

// Params are the values of a statement's :name parameters.
type Params map[string]any

// SQL returns the rows of a statement in Spark's SQL. A query runs when an action needs it, and any other statement at
// once. args are the values of its ? parameters, or else one [Params]. They are never read as SQL.
//
//	big, err := s.SQL(ctx, "SELECT * FROM orders WHERE amount > ?", 100)
func (s *Session) SQL(ctx context.Context, text string, args ...any) (*DataFrame, error) {
	site := callSite()
	parser := s.state.Parser(ctx, site)
	for _, arg := range args {
		named, ok := arg.(Params)
		if !ok {
			parser.Positional = append(parser.Positional, Lit(arg).value())
			continue
		}
		parser.Named = map[string]*ast.Expr{}
		for name, value := range named {
			parser.Named[name] = Lit(value).value()
		}
	}
	statement, err := parser.Statement(text)
	if err != nil {
		return nil, site.Blame(err)
	}
	rows, err := s.state.Execute(ctx, string(site), statement)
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
