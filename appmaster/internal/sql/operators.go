package sql

import (
	"slices"
	"strings"
	"unicode/utf16"

	"github.com/bobbin/bobbin/appmaster/engine/vector"
	"github.com/bobbin/bobbin/appmaster/internal/engine/ast"
)

// namedExpr reads an expression with any alias.
func (p *parser) namedExpr() *ast.Expr {
	e := p.expr()
	if !p.startsAlias() && !p.is("(") {
		return e
	}
	return e.As(maybeList(p, p.identifier)...)
}

func (p *parser) exprs() []*ast.Expr { return commaList(p, p.expr) }

func (p *parser) expr() *ast.Expr {
	return p.chain("OR", func() *ast.Expr { return p.chain("AND", p.negation) })
}

func (p *parser) chain(operator string, operand func() *ast.Expr) *ast.Expr {
	operands := []*ast.Expr{operand()}
	for p.is(operator) && !p.ends(1) {
		p.at++
		operands = append(operands, operand())
	}
	return balanced(operator, operands)
}

// balanced keeps a long chain shallow. Its shape is Spark's, since that shows in a column's name.
func balanced(operator string, operands []*ast.Expr) *ast.Expr {
	if len(operands) == 1 {
		return operands[0]
	}
	half := (len(operands) + 1) / 2
	return ast.NewCall(operator, balanced(operator, operands[:half]), balanced(operator, operands[half:]))
}

func negatedIf(not bool, e *ast.Expr) *ast.Expr {
	if not {
		return ast.NewCall("NOT", e)
	}
	return e
}

func (p *parser) negation() *ast.Expr {
	switch {
	case p.isAny("NOT", "!") && !p.followsValue(1):
		defer p.nest()()
		p.at++
		return negatedIf(true, p.negation())
	case p.is("EXISTS") && p.groups[p.at+1].query:
		p.at++
		return p.subquery(ast.Exists)
	}
	return p.predicate(p.value(0))
}

func (p *parser) subquery(kind ast.SubqueryKind, args ...*ast.Expr) *ast.Expr {
	uses := len(p.windowUses)
	rows := inBrackets(p, p.query)
	p.defineWindows(uses, nil)
	return ast.NewExpr(ast.Subquery{Kind: kind, Rows: rows}, args...)
}

var predicates = []string{"BETWEEN", "IN", "LIKE", "ILIKE", "RLIKE", "REGEXP"}

func (p *parser) predicate(e *ast.Expr) *ast.Expr {
	if p.ends(1) {
		return e
	} else if p.accept("IS") {
		return p.test(e)
	}
	not := p.is("NOT") && slices.Contains(predicates, p.peek(1).key)
	if not {
		p.at++
	}
	switch kind := p.acceptAny(predicates...); kind {
	case "BETWEEN":
		low := p.value(0)
		p.expect("AND")
		e = ast.NewCall("between", e, low, p.value(0))
	case "IN":
		if g := p.groups[p.at]; g.query && !g.wrapped {
			e = p.subquery(ast.In, p.valuesOf(e)...)
		} else {
			e = ast.NewCall("in", append([]*ast.Expr{e}, bracketedList(p, p.expr)...)...)
		}
	case "RLIKE", "REGEXP":
		e = ast.NewCall("rlike", e, p.value(0))
	case "LIKE", "ILIKE":
		if p.peek(1).key == "(" && p.isAny("ANY", "SOME", "ALL") {
			return p.likeSeveral(strings.ToLower(kind), not, e)
		}
		e = p.like(strings.ToLower(kind), e)
	}
	return negatedIf(not, e)
}

// valuesOf takes (a, b) apart.
func (p *parser) valuesOf(e *ast.Expr) []*ast.Expr {
	values, isRow := p.rows[e]
	if !isRow {
		return []*ast.Expr{e}
	}
	values = slices.Clone(values)
	for i, value := range values {
		values[i] = value.Bare()
	}
	return values
}

// test reads what follows IS.
func (p *parser) test(e *ast.Expr) *ast.Expr {
	not := p.accept("NOT")
	switch what := p.expectAny("NULL", "TRUE", "FALSE", "UNKNOWN", "DISTINCT"); what {
	case "NULL", "UNKNOWN":
		// Spark forgets the difference once it has resolved a column, and until then it shows in the name.
		if what == "UNKNOWN" && !e.Any(is[ast.Column]) {
			p.refuse("IS UNKNOWN of a constant")
		} else if not {
			return ast.NewCall("isnotnull", e)
		}
		return ast.NewCall("isnull", e)
	case "DISTINCT":
		p.expect("FROM")
		return negatedIf(!not, ast.NewCall("<=>", e, p.value(0)))
	default:
		return negatedIf(not, ast.NewCall("<=>", e, boolean(what == "TRUE")))
	}
}

func (p *parser) like(name string, e *ast.Expr) *ast.Expr {
	pattern := p.value(0)
	if !p.is("ESCAPE") || !p.isString(1) {
		return ast.NewCall(name, e, pattern)
	}
	p.at++
	escape := p.stringValue()
	if len(utf16.Encode([]rune(escape))) != 1 {
		p.failAs("INVALID_ESC", "ESCAPE takes one character, not %q", escape)
	} else if escape == `\` {
		return ast.NewCall(name, e, pattern)
	}
	return ast.NewCall(name, e, pattern, ast.Text(escape))
}

// likeSeveral reads LIKE's ANY or ALL. With constant patterns it is a function of its own, for the sake of its name.
func (p *parser) likeSeveral(name string, not bool, e *ast.Expr) *ast.Expr {
	quantifier, operator := "likeany", "OR"
	if p.next().key == "ALL" {
		quantifier, operator = "likeall", "AND"
	}
	patterns := listOrNone(p, p.expr)
	if patterns == nil {
		p.failf("LIKE needs a pattern in its brackets")
	} else if slices.ContainsFunc(patterns, func(pattern *ast.Expr) bool { return constantOf(pattern, vector.String) == nil }) {
		if !slices.ContainsFunc(patterns, func(pattern *ast.Expr) bool { return pattern.Any(is[ast.Column]) }) &&
			slices.ContainsFunc(patterns, func(pattern *ast.Expr) bool { return !is[ast.Literal](pattern) }) {
			p.refuse("LIKE ANY or ALL with computed constants") // Whether Spark folds them shows in the name.
		}
		all := negatedIf(not, ast.NewCall(name, e, patterns[0]))
		for _, pattern := range patterns[1:] {
			all = ast.NewCall(operator, all, negatedIf(not, ast.NewCall(name, e, pattern)))
		}
		return all
	}
	if not {
		quantifier = "not" + quantifier
	}
	args := append([]*ast.Expr{e}, patterns...)
	if name == "ilike" {
		for i, arg := range args {
			args[i] = ast.NewCall("lower", arg)
		}
	}
	return ast.NewCall(quantifier, args...)
}

// infix has each operator's strength and function.
var infix = map[string]struct {
	binds int
	name  string
}{
	"=": {1, "="}, "==": {1, "="}, "<=>": {1, "<=>"}, "<>": {1, "="}, "!=": {1, "="},
	"<": {1, "<"}, "<=": {1, "<="}, "!>": {1, "<="}, ">": {1, ">"}, ">=": {1, ">="}, "!<": {1, ">="},
	"|": {2, "|"}, "^": {3, "^"}, "&": {4, "&"},
	"<<": {5, "<<"}, ">>": {5, ">>"}, ">>>": {5, ">>>"},
	"+": {6, "+"}, "-": {6, "-"}, "||": {6, "concat"},
	"*": {7, "*"}, "/": {7, "/"}, "%": {7, "%"}, "DIV": {7, "div"},
}

// value reads an expression of the operators that bind more strongly than above.
func (p *parser) value(above int) *ast.Expr {
	e := p.operand()
	for {
		key := p.peek(0).key
		operator := infix[key]
		if operator.binds <= above || key == "DIV" && p.endsItem(1) {
			return e
		}
		p.at++
		e = negatedIf(key == "<>" || key == "!=", ast.NewCall(operator.name, e, p.value(operator.binds)))
	}
}

func (p *parser) operand() *ast.Expr {
	defer p.nest()()
	if p.isAny("-", "+", "~") && !p.isNumber() {
		return ast.NewCall(p.next().key, p.operand())
	}
	for e := p.primary(); ; {
		switch {
		case p.accept("["):
			e = ast.NewCall("get_item", e, p.value(0))
			p.expect("]")
		case p.accept("::"):
			e = ast.NewExpr(ast.Cast{To: p.dataType(true)}, e)
		case p.accept("."):
			if c, ok := e.Op.(ast.Column); ok {
				e = column(slices.Concat(c.Parts, p.name())...)
			} else {
				e = ast.NewCall("get_item", e, ast.Text(p.identifier()))
			}
		case p.is(":") && (p.isIdentifier(1) || p.peek(1).key == "["):
			p.refuse("taking a variant apart with a colon")
		case p.is("COLLATE") && p.isIdentifier(1) && !p.endsItem(1):
			p.refuse("COLLATE")
		default:
			return e
		}
	}
}
