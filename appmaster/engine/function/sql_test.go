package function_test

import (
	"regexp"
	"slices"
	"strings"

	"github.com/bobbin/bobbin/appmaster/engine/ast"
	"github.com/bobbin/bobbin/appmaster/engine/expr"
	"github.com/bobbin/bobbin/appmaster/engine/function"
	"github.com/bobbin/bobbin/appmaster/engine/vector"
	"github.com/bobbin/bobbin/appmaster/frame"
)

// parser reads the little of Spark's SQL that these tests are written in. Its operators have no precedence.
type parser struct{ tokens []string }

var token = regexp.MustCompile(`'[^']*'|-?\d[\d.]*(?:e-?\d+)?[LSYFD]?|\w+|->|<=>|[<>!]=|\S`)

func parse(sql string) *ast.Expr {
	p := &parser{append(token.FindAllString(sql, -1), "", "", "", "", "")}
	e := p.expression()
	p.want("")
	return e
}

func must[T any](x T, err error) T {
	if err != nil {
		panic(err)
	}
	return x
}

func (p *parser) next() (token string) {
	token, p.tokens = p.tokens[0], p.tokens[1:]
	return token
}

func (p *parser) skip(token string) bool { return p.tokens[0] == token && p.next() == token }

func (p *parser) want(token string) {
	if !p.skip(token) {
		panic("expected " + token + " at " + strings.Join(p.tokens, " "))
	}
}

func (p *parser) expression() *ast.Expr {
	if arrow := slices.Index(p.tokens, "->"); arrow == 1 || arrow > 1 && p.tokens[0] == "(" && slices.Index(p.tokens, ")") == arrow-1 {
		params := strings.Split(strings.Trim(strings.Join(p.tokens[:arrow], ""), "()"), ",")
		p.tokens = p.tokens[arrow+1:]
		return ast.NewExpr(ast.Lambda{Params: params}, p.expression())
	}
	e := p.operand()
	for !slices.Contains([]string{"", ")", "]", ",", "as"}, p.tokens[0]) {
		op := p.next()
		e = ast.NewCall(op, e, p.operand())
	}
	return e
}

func (p *parser) operand() *ast.Expr {
	for e := p.primary(); ; {
		switch {
		case p.skip("."):
			e = ast.NewCall(function.GetItem, e, literal(vector.String, p.next()))
		case p.skip("["):
			e = ast.NewCall(function.GetItem, e, p.expression())
			p.want("]")
		default:
			return e
		}
	}
}

func literal(t vector.Type, text string) *ast.Expr {
	v := vector.New(t)
	if !v.AppendParsed([]byte(text)) {
		panic(text + " is no " + t.String())
	}
	return ast.NewExpr(ast.Literal{Value: v})
}

var suffixes = map[byte]vector.Type{'L': vector.Int64, 'S': vector.Int16, 'Y': vector.Int8, 'F': vector.Float, 'D': vector.Double}

func number(text string) *ast.Expr {
	if t, ok := suffixes[text[len(text)-1]]; ok {
		return literal(t, text[:len(text)-1])
	} else if strings.Contains(text, ".") {
		return ast.NewExpr(ast.Literal{Value: must(frame.ParseDecimal(text)).Vector()})
	}
	return literal(vector.Int32, text)
}

// typeName reads up to the end of an operand.
func (p *parser) typeName(words ...string) vector.Type {
	for depth := 0; depth > 0 || p.tokens[0] != ")"; words = append(words, p.next()) {
		depth += strings.Count(p.tokens[0], "(") - strings.Count(p.tokens[0], ")")
	}
	return must(vector.ParseType(strings.Join(words, " ")))
}

func (p *parser) primary() (e *ast.Expr) {
	switch word := p.next(); {
	case word == "(":
		e = p.expression()
	case word[0] == '\'':
		return literal(vector.String, word[1:len(word)-1])
	case word[0] == '-' || word[0]-'0' <= 9:
		return number(word)
	case word == "null":
		return ast.NewExpr(ast.Literal{Value: expr.Null(vector.Null).Value})
	case word == "true" || word == "false":
		return literal(vector.Bool, word)
	case word == "interval":
		text, name := strings.Trim(p.next(), "'"), "interval "+p.next()
		if p.skip("to") {
			name += " to " + p.next()
		}
		return literal(must(vector.ParseType(name)), text)
	case strings.HasPrefix(p.tokens[0], "'"): // as in date '2024-01-31'
		return ast.NewExpr(ast.Cast{To: must(vector.ParseType(word))}, p.primary())
	case !p.skip("("):
		return ast.ParseName(word, nil)
	case word == "cast" || word == "try_cast":
		e = p.expression()
		p.want("as")
		e = ast.NewExpr(ast.Cast{To: p.typeName(), Try: word != "cast"}, e)
	default:
		var args []*ast.Expr
		for p.tokens[0] != ")" {
			if args = append(args, p.expression()); p.skip("as") {
				args[len(args)-1] = args[len(args)-1].As(p.next())
			}
			p.skip(",")
		}
		e = ast.NewCall(word, args...)
	}
	p.want(")")
	return e
}
