package sql

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/bobbin/bobbin/appmaster/engine/vector"
	"github.com/bobbin/bobbin/appmaster/internal/engine/ast"
)

func (p *parser) primary() *ast.Expr {
	if e := p.literal(); e != nil {
		return e
	}
	switch {
	case p.is("*"):
		return p.star(nil)
	case p.is("("):
		return p.bracketed()
	case !p.isIdentifier(0):
		p.expected("an expression")
	case p.is("CASE") && !p.followsValue(1) && !p.endsItem(1):
		return p.caseExpr()
	case p.peek(1).key == "->":
		return p.lambda([]string{p.identifier()})
	case p.peek(1).key == "(":
		if e := p.specialCall(); e != nil {
			return e
		}
	}
	dotted := p.is("IDENTIFIER", "(") && p.peek(p.groups[p.at+1].end+1-p.at).key == "."
	name := p.name()
	switch {
	case p.is(".", "*"):
		p.at++
		return p.star(name)
	case p.is("("):
		return p.call(name)
	case dotted:
		p.refuse("a field of IDENTIFIER(...)")
	}
	return column(name...)
}

func (p *parser) star(of Name) *ast.Expr {
	p.expect("*")
	var except []*ast.Expr
	if p.is("EXCEPT", "(") && !p.groups[p.at+1].query {
		p.at++
		except = bracketedList(p, p.column)
	}
	return ast.NewExpr(ast.Star{Alias: strings.Join(of, ".")}, except...)
}

func (p *parser) bracketed() *ast.Expr {
	g := p.groups[p.at]
	if g.query {
		return p.subquery(ast.Scalar)
	} else if p.peek(g.end+1-p.at).key == "->" && p.peek(2).key != ")" {
		return p.lambda(p.identifiers())
	}
	values := bracketedList(p, p.namedExpr)
	if len(values) > 1 {
		return p.row(values)
	} else if is[ast.Alias](values[0]) {
		p.failf("a value in brackets can't have an alias")
	}
	return values[0]
}

func (p *parser) lambda(params []string) *ast.Expr {
	p.expect("->")
	return ast.NewExpr(ast.Lambda{Params: params}, p.expr())
}

// row makes the struct that (a, b) is.
func (p *parser) row(values []*ast.Expr) *ast.Expr {
	var args []*ast.Expr
	for i, value := range values {
		name := fmt.Sprint("col", i+1)
		switch op := value.Op.(type) {
		case ast.Star:
			p.refuse("a * among values in brackets")
		case ast.Column:
			name = op.Parts[len(op.Parts)-1]
		case ast.Alias:
			name = op.Names[0]
		case ast.Call:
			if op.Name == "get_item" && len(value.Args) == 2 && constantOf(value.Args[1], vector.String) != nil {
				name = constantOf(value.Args[1], vector.String).StringAt(0)
			}
		}
		args = append(args, ast.Text(name), value)
	}
	e := ast.NewCall("named_struct", args...)
	p.rows[e] = values
	return e
}

func (p *parser) caseExpr() *ast.Expr {
	p.expect("CASE")
	var (
		subject *ast.Expr
		args    []*ast.Expr
	)
	if !p.is("WHEN") || p.is("WHEN", "WHEN") {
		subject = p.expr()
	}
	for len(args) == 0 || p.is("WHEN") {
		p.expect("WHEN")
		condition := p.expr()
		if subject != nil {
			condition = ast.NewCall("=", subject, condition)
		}
		p.expect("THEN")
		args = append(args, condition, p.expr())
	}
	if p.accept("ELSE") {
		args = append(args, p.expr())
	}
	p.expect("END")
	return ast.NewCall("when", args...)
}

// dataType leaves the reading to the grammar that schemas have too.
func (p *parser) dataType(inCast bool) vector.Type {
	t, rest, err := vector.ReadType(p.code[p.peek(0).start:], inCast)
	if ast.IsUnsupported(err) {
		panic(stop{err})
	} else if errors.Is(err, vector.ErrTooDeep) {
		p.refuse("a type nested more than %d deep", vector.MaxDepth)
	} else if err != nil {
		p.failAs("UNSUPPORTED_DATATYPE", "%v", err)
	}
	end := len(p.code) - len(rest)
	for p.peek(0).end <= end && p.peek(0).kind != tokenEnd {
		p.at++
	}
	if p.peek(0).start < end {
		p.expected("the end of the type")
	}
	return t
}

// call reads the arguments of a function, and the clauses that may follow them.
func (p *parser) call(name Name) *ast.Expr {
	p.expect("(")
	var (
		op   = ast.Call{Name: name[0]}
		args []*ast.Expr
	)
	if !p.is(")") {
		op.Distinct = p.quantifier() == "DISTINCT"
		args = commaList(p, p.argument)
	}
	if len(name) == 1 && len(args) == 1 && !op.Distinct {
		switch strings.ToLower(op.Name) {
		case "count":
			if star, ok := args[0].Op.(ast.Star); ok && star.Alias == "" && len(args[0].Args) == 0 {
				args[0] = ast.Int(vector.Int32, 1)
			}
		case "first", "last", "any_value":
			if p.accept("IGNORE", "NULLS", ")") {
				return ast.NewExpr(ast.Call{Name: strings.ToLower(op.Name), IgnoreNulls: true}, args...)
			}
		}
	}
	p.expect(")")
	if p.accept("WITHIN", "GROUP") {
		keys := inBrackets(p, func() []*ast.Expr {
			p.expect("ORDER", "BY")
			return commaList(p, p.sortKey)
		})
		op.Ordered, args = len(keys), append(args, keys...)
	}
	if op.Filtered = p.accept("FILTER", "(", "WHERE"); op.Filtered {
		args = append(args, p.expr())
		p.expect(")")
	}
	op.IgnoreNulls = !p.accept("RESPECT", "NULLS") && p.accept("IGNORE", "NULLS")
	e := p.function(name, op, args)
	if p.is("OVER") && !p.endsItem(1) {
		p.at++
		return p.over(e)
	}
	return e
}

// quantifier reads any DISTINCT or ALL.
func (p *parser) quantifier() string {
	if p.followsValue(1) || p.endsItem(1) {
		return ""
	}
	return p.acceptAny("DISTINCT", "ALL")
}

func (p *parser) argument() *ast.Expr {
	if !p.isIdentifier(0) || p.peek(1).key != "=>" {
		return p.argumentValue()
	}
	name := p.identifier()
	p.expect("=>")
	return ast.NewExpr(ast.Keyword{Name: name}, p.argumentValue())
}

func (p *parser) argumentValue() *ast.Expr {
	if p.is("TABLE", "(") {
		p.refuse("a table as an argument")
	}
	return p.expr()
}

// notFunctions are in the registry for the sake of operators.
var notFunctions = []string{"get_item", "likeany", "likeall", "notlikeany", "notlikeall"}

// function prefers the session's own functions.
func (p *parser) function(name Name, op ast.Call, args []*ast.Expr) *ast.Expr {
	if p.Catalog != nil {
		if e := p.Catalog.Function(name, args); e != nil && op == (ast.Call{Name: op.Name}) {
			return e
		} else if e != nil {
			p.refuse("a clause in the call of %s", op.Name)
		}
	}
	if len(name) > 1 || strings.ContainsAny(op.Name, " :") || slices.Contains(notFunctions, strings.ToLower(op.Name)) {
		p.refuse("the function %q", strings.Join(name, "."))
	}
	return ast.NewExpr(op, args...)
}
