// Package sql reads Spark's SQL into the tree of package ast.
package sql

import (
	"github.com/bobbin/bobbin/appmaster/engine/ast"
	"github.com/bobbin/bobbin/appmaster/settings"
)

// Catalog says what names mean, since the tree has no names of tables.
type Catalog interface {
	// Table returns a view, a table or the files of format.`path`, under an ast.As.
	Table(name Name) (*ast.Relation, error)
	// Function returns the call of one of the session's own functions, or nil if it has none of that name.
	Function(name Name, args []*ast.Expr) *ast.Expr
}

// Parser has what a text's meaning depends on.
type Parser struct {
	Catalog  Catalog // nil has no tables
	Settings settings.Values
	// The values of ? and of :name.
	Positional []*ast.Expr
	Named      map[string]*ast.Expr
	Site       ast.Site // where the text was given
}

var errUnwritten = ast.Unsupportedf("SQL text")

// Statement reads one statement, which may end with semicolons.
func (p Parser) Statement(text string) (Statement, error) { return nil, errUnwritten }

// Expr reads an expression, which may have an alias or be a star.
func (p Parser) Expr(text string) (*ast.Expr, error) { return nil, errUnwritten }

// ParseName reads the name of a table or a function.
func ParseName(text string) (Name, error) { return nil, errUnwritten }

// Split cuts a script into its statements.
func Split(script string) []string { return []string{script} }
