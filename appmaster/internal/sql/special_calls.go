package sql

import (
	"slices"

	"github.com/bobbin/bobbin/appmaster/internal/engine/ast"
)

var timeUnits = []string{"YEAR", "QUARTER", "MONTH", "WEEK", "DAY", "DAYOFYEAR", "HOUR", "MINUTE", "SECOND", "MILLISECOND", "MICROSECOND"}

// specialCall reads a call that has a syntax of its own, or returns nil if this is none.
func (p *parser) specialCall() *ast.Expr {
	var read func() *ast.Expr
	switch key := p.peek(0).key; key {
	case "CAST", "TRY_CAST":
		read = p.ifHas("AS", func() *ast.Expr {
			e := p.expr()
			p.expect("AS")
			return ast.NewExpr(ast.Cast{To: p.dataType(true), Try: key == "TRY_CAST"}, e)
		})
	case "STRUCT":
		read = p.structCall
	case "POSITION":
		read = p.ifHas("IN", p.position)
	case "EXTRACT":
		read = p.ifHas("FROM", p.extract)
	case "SUBSTR", "SUBSTRING":
		if read = p.ifHas("FROM", p.substring); read == nil {
			read = p.ifHas("FOR", p.substring)
		}
	case "TRIM":
		read = p.ifHas("FROM", p.trim)
	case "OVERLAY":
		read = p.ifHas("PLACING", p.overlay)
	case "TIMESTAMPADD", "DATEADD", "DATE_ADD":
		read = p.withUnit("timestampadd")
	case "TIMESTAMPDIFF", "DATEDIFF", "DATE_DIFF", "TIMEDIFF":
		read = p.withUnit("timestampdiff")
	}
	if read == nil {
		return nil
	}
	p.at++
	return inBrackets(p, read)
}

// count says how often key is in the brackets after the next token, outside any others and after something else.
func (p *parser) count(key string) (n int) {
	for i, end := p.at+2, p.groups[p.at+1].end; i < end; i++ {
		switch t := p.tokens[i]; {
		case t.key == "(":
			i = p.groups[i].end
		case t.key == key && !p.followsValue(i+1-p.at) && p.tokens[i-1].key != "." && p.tokens[i-1].key != "DISTINCT":
			n++
		}
	}
	return n
}

func (p *parser) ifHas(key string, read func() *ast.Expr) func() *ast.Expr {
	if p.count(key) == 0 {
		return nil
	}
	return read
}

func (p *parser) structCall() *ast.Expr {
	var values []*ast.Expr
	if !p.is(")") {
		values = commaList(p, p.namedExpr)
	}
	e := ast.NewCall("struct", values...)
	p.rows[e] = values
	return e
}

func (p *parser) position() *ast.Expr {
	part := p.value(0)
	p.expect("IN")
	return ast.NewCall("locate", part, p.value(0))
}

func (p *parser) extract() *ast.Expr {
	field := p.plainIdentifier()
	p.expect("FROM")
	return ast.NewCall("extract", ast.Text(field), p.value(0))
}

func (p *parser) substring() *ast.Expr {
	text := p.value(0)
	p.expectAny("FROM", ",")
	args := []*ast.Expr{text, p.value(0)}
	if p.acceptAny("FOR", ",") != "" {
		args = append(args, p.value(0))
	}
	return ast.NewCall("substring", args...)
}

func (p *parser) trim() *ast.Expr {
	name := map[string]string{"": "trim", "BOTH": "trim", "LEADING": "ltrim", "TRAILING": "rtrim"}[p.acceptAny("BOTH", "LEADING", "TRAILING")]
	var args []*ast.Expr
	if !p.is("FROM") {
		args = append(args, p.value(0))
	}
	p.expect("FROM")
	return ast.NewCall(name, append(args, p.value(0))...)
}

func (p *parser) overlay() *ast.Expr {
	args := []*ast.Expr{p.value(0)}
	for _, key := range []string{"PLACING", "FROM"} {
		p.expect(key)
		args = append(args, p.value(0))
	}
	if p.accept("FOR") {
		args = append(args, p.value(0))
	}
	return ast.NewCall("overlay", args...)
}

// withUnit reads three arguments of which the first is a unit, if that is what comes.
func (p *parser) withUnit(name string) func() *ast.Expr {
	unit := p.peek(2)
	if p.peek(3).key != "," || p.count(",") != 2 || unit.kind != tokenString && !slices.Contains(timeUnits, unit.key) {
		return nil
	}
	return func() *ast.Expr {
		if unit.kind == tokenString {
			p.failAs("INVALID_PARAMETER_VALUE.DATETIME_UNIT", "write the unit without quotes")
		}
		p.at += 2
		return ast.NewCall(name, append([]*ast.Expr{ast.Text(p.textOf(unit))}, p.exprs()...)...)
	}
}
