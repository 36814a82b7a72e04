package translate

import (
	"cmp"
	"regexp"
	"slices"
	"strings"

	"github.com/bobbin/bobbin/appmaster/engine/vector"
	"github.com/bobbin/bobbin/appmaster/internal/connect/datatype"
	"github.com/bobbin/bobbin/appmaster/internal/engine/ast"
	"github.com/bobbin/bobbin/appmaster/internal/engine/textvalue"
	"github.com/bobbin/bobbin/appmaster/internal/sql"
	"github.com/bobbin/bobbin/proto/spark"
)

func (r *Request) exprs(list []*spark.Expression) []*ast.Expr { return each(list, r.expr) }

func (r *Request) expr(m *spark.Expression) *ast.Expr {
	require(m != nil, "an expression is missing")
	e := r.bareExpr(m)
	if site := siteOf(m.GetCommon().GetOrigin().GetPython()); site != "" {
		return e.At(site)
	}
	return e
}

// selected names a script's cast of a cast after the column, as Spark does without Connect.
func (r *Request) selected(m *spark.Expression) *ast.Expr {
	e := r.expr(m)
	for inner, casts := e, 0; r.session.BindNames; inner, casts = inner.Args[0], casts+1 {
		if c, ok := inner.Op.(ast.Column); ok && casts > 1 && len(c.Parts) == 1 {
			return e.As(c.Parts[0])
		} else if _, ok := inner.Op.(ast.Cast); !ok {
			break
		}
	}
	return e
}

func (r *Request) bareExpr(m *spark.Expression) *ast.Expr {
	switch kind := m.Kind.(type) {
	case *spark.Expression_Literal:
		return literal(kind.Literal)
	case *spark.Expression_Attribute:
		refuseIf(kind.Attribute.GetIsMetadata(), "metadataColumn")
		return ast.ParseName(kind.Attribute.Name, r.owner(kind.Attribute.PlanId))
	case *spark.Expression_Star:
		return ast.ParseName(cmp.Or(kind.Star.GetTarget(), "*"), r.owner(kind.Star.PlanId))
	case *spark.Expression_Regex:
		if parts := quotedPattern.FindStringSubmatch(kind.Regex.Pattern); parts != nil {
			return ast.NewExpr(ast.Star{Alias: parts[1], Pattern: parts[2]})
		}
		return ast.NewExpr(ast.Column{Parts: []string{kind.Regex.Pattern}, Of: r.owner(kind.Regex.PlanId)})
	case *spark.Expression_Function:
		if kind.Function.UserDefined {
			return r.callByName(kind.Function.Name, kind.Function.Distinct, kind.Function.Arguments)
		}
		return r.call(kind.Function.Name, kind.Function.Distinct, r.exprs(kind.Function.Arguments))
	case *spark.Expression_CallFunction:
		return r.callByName(kind.CallFunction.Name, false, kind.CallFunction.Arguments)
	case *spark.Expression_UserFunction:
		return r.userFunction(kind.UserFunction)
	case *spark.Expression_NamedArgument:
		return ast.NewExpr(ast.Keyword{Name: kind.NamedArgument.Name}, r.expr(kind.NamedArgument.Value))
	case *spark.Expression_Sql:
		return must(r.parser(siteOf(m.GetCommon().GetOrigin().GetPython()), nil).Expr(kind.Sql.Value))
	case *spark.Expression_Alias:
		return r.alias(kind.Alias)
	case *spark.Expression_Cast:
		return r.cast(kind.Cast)
	case *spark.Expression_SortOrder:
		return r.sortKey(kind.SortOrder)
	case *spark.Expression_Window:
		return r.over(kind.Window)
	case *spark.Expression_Lambda:
		params := each(kind.Lambda.Parameters, func(p *spark.LambdaVariable) string { return strings.Join(p.Parts, ".") })
		return ast.NewExpr(ast.Lambda{Params: params}, r.expr(kind.Lambda.Body))
	case *spark.Expression_LambdaVariable:
		return column(strings.Join(kind.LambdaVariable.Parts, "."))
	case *spark.Expression_Extract:
		return ast.NewCall("get_item", r.expr(kind.Extract.From), r.expr(kind.Extract.Key))
	case *spark.Expression_UpdateField:
		update := kind.UpdateField
		if update.Value == nil {
			return ast.NewCall("drop_fields", r.expr(update.Struct), ast.Text(update.Name))
		}
		return ast.NewCall("with_field", r.expr(update.Struct), ast.Text(update.Name), r.expr(update.Value))
	case *spark.Expression_Subquery:
		sub := kind.Subquery
		require(sub.Kind != spark.Subquery_NO_KIND, "a subquery has no kind")
		return ast.NewExpr(ast.Subquery{Kind: subqueryKinds[sub.Kind], Rows: r.frame(sub.PlanId)}, r.exprs(sub.Values)...)
	}
	panic(unsupported("expression", m))
}

// quotedPattern is what colRegex takes for a regular expression: `pattern` or alias.`pattern`.
var quotedPattern = regexp.MustCompile("(?s)^(?:(.+).)??`(.+)`$")

var subqueryKinds = map[spark.Subquery_Kind]ast.SubqueryKind{spark.Subquery_SCALAR: ast.Scalar, spark.Subquery_EXISTS: ast.Exists, spark.Subquery_IN: ast.In}

func literal(m *spark.Literal) *ast.Expr {
	return ast.NewExpr(ast.Literal{Value: must(datatype.Value(m)), NegativeScale: hasNegativeScale(m)})
}

func hasNegativeScale(m *spark.Literal) bool {
	_, scale, ok := textvalue.Digits([]byte(m.GetDecimal().GetValue()))
	return ok && scale < 0 || slices.ContainsFunc(m.GetArray().GetElements(), hasNegativeScale)
}

func constant(v *vector.Vector) *ast.Expr { return ast.NewExpr(ast.Literal{Value: v}) }

func double(x float64) *ast.Expr {
	return constant(&vector.Vector{Type: vector.Double, Floats: []float64{x}})
}

func integer[T int | int32 | int64](x T) *ast.Expr { return ast.Int(vector.Int32, int64(x)) }

func cast(e *ast.Expr, to vector.Type) *ast.Expr { return ast.NewExpr(ast.Cast{To: to}, e) }

// column is the one of exactly that name.
func column(name string) *ast.Expr { return ast.NewExpr(ast.Column{Parts: []string{name}}) }

// named is the column that col(name) is.
func named(name string) *ast.Expr { return ast.ParseName(name, nil) }

// owner returns the frame that a column was taken from, if it was.
func (r *Request) owner(id *int64) *ast.Relation {
	if id == nil {
		return nil
	}
	return r.frame(*id)
}

func (r *Request) callByName(text string, distinct bool, args []*spark.Expression) *ast.Expr {
	name := must(sql.ParseName(text))
	refuseIf(len(name) > 1, "the function %s of a database", text)
	return r.call(name[0], distinct, r.exprs(args))
}

// call prefers a function that the session has registered, as Spark does.
func (r *Request) call(name string, distinct bool, args []*ast.Expr) *ast.Expr {
	if own := (names{Request: r}).Function(sql.Name{name}, args); own != nil {
		refuseIf(distinct, "DISTINCT with the function %s", name)
		return own
	}
	return ast.NewExpr(ast.Call{Name: name, Distinct: distinct, Bound: strings.EqualFold(name, "struct")}, args...)
}

func (r *Request) alias(m *spark.Alias) *ast.Expr {
	check(datatype.CheckMetadata(m.GetMetadata()))
	require(len(m.Names) > 0, "an alias has no name")
	return r.expr(m.Value).As(m.Names...)
}

func (r *Request) cast(m *spark.Cast) *ast.Expr {
	refuseIf(m.Mode == spark.Cast_LEGACY || m.Mode == spark.Cast_ANSI, "a cast in the mode %v", m.Mode)
	op := ast.Cast{Try: m.Mode == spark.Cast_TRY}
	if m.TypeText != nil {
		op.To = must(sql.ParseType(*m.TypeText))
	} else {
		op.To = must(datatype.Of(m.Type)).Type
	}
	return ast.NewExpr(op, r.expr(m.Value))
}

func (r *Request) sortKey(m *spark.SortOrder) *ast.Expr {
	return ast.NewExpr(ast.SortKey{Descending: m.Direction != spark.SortOrder_ASCENDING, NullsLast: m.Nulls != spark.SortOrder_FIRST}, r.expr(m.Key))
}

func (r *Request) over(m *spark.Window) *ast.Expr {
	op := ast.Over{Partition: len(m.Partition)}
	if f := m.Frame; f != nil {
		op.Frame = &ast.Frame{From: bound(f.Lower, -ast.Unbounded), To: bound(f.Upper, ast.Unbounded), Range: f.Unit == spark.WindowFrame_RANGE}
	}
	return ast.NewExpr(op, slices.Concat([]*ast.Expr{r.expr(m.Function)}, r.exprs(m.Partition), each(m.Order, r.sortKey))...)
}

func bound(m *spark.FrameBound, unbounded int64) int64 {
	require(m != nil, "a window's frame lacks a bound")
	if m.Unbounded != nil {
		return unbounded
	} else if m.CurrentRow != nil {
		return 0
	}
	v := must(datatype.Value(m.Value.GetLiteral()))
	refuseIf(!v.Type.IsInteger() || v.IsNull(0), "a window's bound of the type %v", v.Type)
	return v.Ints[0]
}
