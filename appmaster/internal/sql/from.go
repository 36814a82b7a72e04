package sql

import (
	"fmt"
	"math/rand/v2"
	"strconv"
	"strings"

	"github.com/bobbin/bobbin/appmaster/internal/engine/ast"
)

// from reads what follows FROM. As in Spark, a comma binds as strongly as JOIN.
func (p *parser) from() *ast.Relation {
	r := p.joined()
	for p.accept(",") {
		join := ast.Join{Type: ast.Inner}
		right := p.rightSide(&join)
		r = p.extended(p.relation(join, r, right))
	}
	return p.lateralViews(r)
}

func (p *parser) joined() *ast.Relation {
	if p.is("LATERAL") && !p.ends(1) {
		p.at++
	}
	return p.extended(p.source())
}

// extended reads the joins and pivots that follow r.
func (p *parser) extended(r *ast.Relation) *ast.Relation {
	for {
		switch {
		case p.startsJoin():
			r = p.join(r)
		case p.startsPivot():
			r = p.pivot(r)
		default:
			return r
		}
	}
}

func (p *parser) startsJoin() bool {
	return p.isAny("JOIN", "NATURAL", "INNER", "CROSS", "LEFT", "RIGHT", "FULL", "SEMI", "ANTI")
}

var joinTypes = map[string]ast.JoinType{
	"": ast.Inner, "INNER": ast.Inner, "CROSS": ast.Inner, "LEFT": ast.Left, "RIGHT": ast.Right, "FULL": ast.Full, "SEMI": ast.Semi, "ANTI": ast.Anti,
}

func (p *parser) join(left *ast.Relation) *ast.Relation {
	join := ast.Join{Natural: p.accept("NATURAL")}
	kind := p.acceptAny("INNER", "CROSS", "LEFT", "RIGHT", "FULL", "SEMI", "ANTI")
	if kind == "LEFT" && p.isAny("SEMI", "ANTI") {
		kind = p.next().key
	} else if kind == "LEFT" || kind == "RIGHT" || kind == "FULL" {
		p.accept("OUTER")
	}
	p.expect("JOIN")
	join.Type = joinTypes[kind]
	right := p.rightSide(&join)
	switch {
	case join.Natural && (join.Lateral || kind == "CROSS" || kind == "SEMI" || kind == "ANTI"):
		p.failAs("INCOMPATIBLE_JOIN_TYPES", "this kind of join can't be NATURAL")
	case join.Lateral && join.Type != ast.Inner && join.Type != ast.Left:
		p.failAs("INVALID_LATERAL_JOIN_TYPE", "a %s join can't be LATERAL", kind)
	case join.Natural:
	case p.accept("ON"):
		join.On = p.expr()
	case !join.Lateral && p.accept("USING"):
		join.Using = p.identifiers()
	}
	return p.relation(join, left, right)
}

// rightSide reads a join's second input, and notes if it is LATERAL.
func (p *parser) rightSide(join *ast.Join) *ast.Relation {
	if join.Lateral = p.is("LATERAL") && !p.ends(1); join.Lateral {
		if p.at++; !p.groups[p.at].query && (!p.isIdentifier(0) || p.peek(1).key != "(" || p.is("VALUES")) {
			p.failAs("INVALID_SQL_SYNTAX.LATERAL_WITHOUT_SUBQUERY_OR_TABLE_VALUED_FUNC", "LATERAL needs a subquery or a table function")
		}
	}
	return p.source()
}

// anonymous is Spark's alias for a subquery that has none.
const anonymous = "__auto_generated_subquery_name"

// source reads a table, a subquery or the like, with its alias.
func (p *parser) source() *ast.Relation {
	defer p.nest()()
	var r *ast.Relation
	isQuery := p.groups[p.at].query
	switch {
	case isQuery:
		r = p.sample(inBrackets(p, func() *ast.Relation {
			values, rows := p.is("VALUES"), p.query()
			if isQuery = !values || !p.startsJoin(); !isQuery {
				return p.extended(rows)
			}
			return rows
		}))
	case p.is("("):
		r = p.sample(inBrackets(p, p.joined))
	case p.is("VALUES") && !p.followsValue(1) && !p.continuesAt(1):
		return p.values()
	case p.is("STREAM", "("):
		p.refuse("streaming")
	default:
		r = p.named()
	}
	r, aliased := p.tableAlias(r)
	if p.is("WATERMARK") {
		p.refuse("streaming")
	} else if isQuery && !aliased {
		return p.relation(ast.As{Alias: anonymous}, r)
	}
	return r
}

// continuesAt reports whether the token n after the next starts a clause, so that the word before it is a table's name.
func (p *parser) continuesAt(n int) bool {
	p.at += n
	defer func() { p.at -= n }()
	return p.startsClause() || p.startsJoin() && p.peek(1).key != "("
}

// named reads a table or the call of a table function.
func (p *parser) named() *ast.Relation {
	name := p.name()
	switch {
	case p.is("("):
		return p.relation(ast.TableCall{Call: p.tableFunction(name)})
	case p.is("FOR") && !p.ends(1), p.peek(1).key == "AS" && p.peek(2).key == "OF":
		p.refuse("reading an earlier version of a table")
	case p.is("WITH", "("):
		p.refuse("options after a table's name")
	}
	return p.sample(p.table(name))
}

func (p *parser) tableFunction(name Name) *ast.Expr {
	return p.function(name, ast.Call{Name: name[0]}, listOrNone(p, p.argument))
}

func (p *parser) table(name Name) *ast.Relation {
	if r := p.findCTE(name); r != nil {
		return r
	}
	err := p.mistake // after which there is no need to open more tables
	if err == nil && p.Catalog == nil {
		err = fmt.Errorf("there is no table %s (TABLE_OR_VIEW_NOT_FOUND)", strings.Join(name, "."))
	} else if err == nil {
		var r *ast.Relation
		if r, err = p.Catalog.Table(name); err == nil {
			return r
		}
	}
	return p.relation(p.postpone(err))
}

func (p *parser) sample(r *ast.Relation) *ast.Relation {
	if !p.accept("TABLESAMPLE", "(") {
		return r
	}
	var (
		op   = ast.Sample{Seed: rand.Int64N(1000)}
		rows *ast.Expr
	)
	if p.accept("BUCKET") {
		op.Fraction = float64(p.integer())
		p.expect("OUT", "OF")
		op.Fraction /= float64(p.integer())
	} else if amount := p.expr(); p.expectAny("PERCENT", "ROWS") == "ROWS" {
		rows = amount
	} else if literal, ok := amount.Op.(ast.Literal); ok && literal.Value.Type.IsNumeric() {
		percent, _ := strconv.ParseFloat(string(literal.Value.AppendText(nil, 0)), 64)
		op.Fraction = percent / 100
	} else {
		p.failf("PERCENT needs a number")
	}
	if !(op.Fraction >= 0 && op.Fraction <= 1) {
		p.failf("a sample can't be %v of the rows", op.Fraction)
	}
	if p.expect(")"); p.is("REPEATABLE", "(") {
		p.at++
		op.Seed = inBrackets(p, p.integer)
	}
	if rows != nil {
		return p.relation(ast.Limit{Rows: rows}, r)
	}
	return p.relation(op, r)
}

func (p *parser) lateralViews(r *ast.Relation) *ast.Relation {
	for p.accept("LATERAL", "VIEW") {
		view := ast.LateralView{Outer: p.accept("OUTER")}
		view.Call = p.tableFunction(p.name())
		if view.Alias = p.identifier(); p.startsAlias() {
			view.Names = commaList(p, p.identifier)
		}
		r = p.relation(view, r)
	}
	return r
}

// pivot reads PIVOT or UNPIVOT.
func (p *parser) pivot(r *ast.Relation) *ast.Relation {
	if p.accept("UNPIVOT") {
		return p.unpivot(r)
	}
	p.expect("PIVOT", "(")
	op := ast.Pivot{Results: commaList(p, p.namedExpr), OtherKeys: true}
	p.expect("FOR")
	columns := maybeList(p, func() *ast.Expr { return column(p.identifier()) })
	if op.Column = columns[0]; len(columns) > 1 {
		op.Column = ast.NewCall("struct", columns...)
	}
	p.expect("IN")
	op.Values = bracketedList(p, func() *ast.Expr {
		value := p.expr()
		if values, isRow := p.rows[value]; isRow {
			value = ast.NewCall("struct", values...)
		}
		if p.startsAlias() {
			return value.As(p.identifier())
		}
		return value
	})
	p.expect(")")
	return p.relation(op, r)
}

func (p *parser) unpivot(r *ast.Relation) *ast.Relation {
	op := ast.Unpivot{OtherIDs: true, SkipNulls: p.accept("EXCLUDE", "NULLS") || !p.accept("INCLUDE", "NULLS")}
	p.expect("(")
	several := p.is("(")
	op.ValueColumns = maybeList(p, p.identifier)
	p.expect("FOR")
	op.NameColumn = p.identifier()
	p.expect("IN")
	op.Values = bracketedList(p, func() []*ast.Expr {
		if p.is("(") != several {
			p.expected("as many columns as there are before FOR")
		}
		columns, label := maybeList(p, p.column), ""
		if p.startsAlias() {
			label = p.identifier()
		}
		op.Labels = append(op.Labels, label)
		return columns
	})
	p.expect(")")
	if r = p.relation(op, r); !p.startsJoin() && p.startsAlias() {
		return p.relation(ast.As{Alias: p.identifier()}, r)
	}
	return r
}
