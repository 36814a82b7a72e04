// Package sql reads Spark's SQL into the tree of package ast.
//
// An error is a *SyntaxError if Spark's parser refuses the text too, an *ast.Unsupported if Spark may well run it, and
// otherwise a mistake in what the text names. The parser descends recursively, in linear time. Spark reserves almost
// no word, so a keyword is told from a name by the tokens after it; where that leads nowhere, the text is read again a
// few times, each with one of the last words as a name.
//
//	statement, err := sql.Parser{Catalog: tables}.Statement("SELECT city, count(*) FROM orders GROUP BY 1")
package sql

import (
	"fmt"

	"github.com/bobbin/bobbin/appmaster/engine/vector"
	"github.com/bobbin/bobbin/appmaster/internal/engine/ast"
	"github.com/bobbin/bobbin/appmaster/settings"
)

// The limits of a text. One beyond them is unsupported.
const (
	MaxBytes        = 16 << 20
	MaxTokens       = 2_000_000
	MaxNesting      = 1000 // of brackets, subqueries, CASEs and prefix operators
	MaxGroupingSets = 4096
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
	Variables  settings.Values // the values of ${name}
	Site       ast.Site        // where the text was given
}

// SyntaxError is a text that isn't SQL.
type SyntaxError struct {
	Line, Column int    // from 1
	Problem      string // such as what was expected
	Class        string // Spark's
}

func (e *SyntaxError) Error() string {
	return fmt.Sprintf("syntax error at line %d, column %d: %s (%s)", e.Line, e.Column, e.Problem, e.Class)
}

// Statement reads one statement, which may end with semicolons.
func (p Parser) Statement(text string) (Statement, error) {
	return parse(p, text, func(p *parser) Statement {
		statement := p.statement()
		for p.accept(";") {
		}
		return statement
	})
}

// Expr reads an expression, which may have an alias or be a star.
func (p Parser) Expr(text string) (*ast.Expr, error) {
	return parse(p, text, func(p *parser) *ast.Expr {
		e := p.namedExpr()
		p.defineWindows(0, nil)
		return e.At(p.Site)
	})
}

// ParseName reads the name of a table or a function.
func ParseName(text string) (Name, error) { return parse(Parser{}, text, (*parser).name) }

// ParseType reads the type of a cast, in which char and varchar are string. Unlike vector.ParseType it takes only what Spark does.
func ParseType(text string) (vector.Type, error) {
	return parse(Parser{}, text, func(p *parser) vector.Type { return p.dataType(true) })
}

// ParseSchema reads columns as in "id bigint NOT NULL, name: string", and says which of them are nullable.
func ParseSchema(text string) (schema vector.Schema, nullable []bool, err error) {
	schema, err = parse(Parser{}, text, func(p *parser) vector.Schema {
		return commaList(p, func() vector.Field {
			name := p.identifier()
			p.accept(":")
			field := vector.Field{Name: name, Type: p.dataType(false)}
			if nullable = append(nullable, !p.accept("NOT", "NULL")); p.is("COMMENT") {
				p.refuse("COMMENT in a schema")
			}
			return field
		})
	})
	return schema, nullable, err
}
