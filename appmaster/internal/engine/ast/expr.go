package ast

import (
	"math"
	"slices"
	"strings"

	"github.com/bobbin/bobbin/appmaster/engine/vector"
)

// Expr is an operation applied to arguments. Make one with NewExpr.
type Expr struct {
	Op   ExprOp
	Args []*Expr
	Site Site // if empty, a mistake is blamed on what the expression is part of

	depth, size int
}

// ExprOp is one of the operations in this file.
type ExprOp interface{ isExprOp() }

type (
	// Column names a column. Of its parts, the first may be a relation's alias. If Of isn't nil, it is the column that
	// has that name in Of, wherever it has got to since.
	Column struct {
		Parts []string
		Of    *Relation
		// Dotted, as in Go's frames, lets the dots between parts be those of a column's own name.
		Dotted bool
	}
	// Star is all columns, or those with an alias, or those of Of. Any arguments are Columns to leave out.
	Star struct {
		Alias string
		Of    *Relation
		// Pattern, unless empty, is a regular expression of Java's that the whole of a name must match, in any case.
		Pattern string
	}
	// Ordinal is the column or result at a position from 1, as a key of a Sort or of an Aggregate with OnlyResults.
	Ordinal struct{ Position int }
	// Literal is the constant in Value's only row.
	Literal struct {
		Value *vector.Vector
		// NegativeScale is for a decimal that was written like 1E3, whose type in Spark depends on a setting.
		NegativeScale bool
	}
	// Call applies a function of package function's registry. Operators are functions too.
	Call struct {
		Name     string
		Distinct bool
		Filtered bool // the last argument is SQL's FILTER: a condition on the rows that an aggregate sees
		// Ordered is how many arguments, last but for that, are the keys of SQL's WITHIN GROUP.
		Ordered     int
		IgnoreNulls bool
		Seed        int64 // unless 0, what a random function draws from if it is given no seed
		// Bound has a struct name its fields once its arguments are resolved, as for a DataFrame, and not as SQL spells them.
		Bound bool
	}
	// Cast converts its argument. With Try, a value that doesn't fit is null.
	Cast struct {
		To  vector.Type
		Try bool
	}
	// Alias names its argument, or each column of a table function.
	Alias struct{ Names []string }
	// SortKey gives its argument a direction. Without one, a key ascends with nulls first.
	SortKey struct{ Descending, NullsLast bool }
	// Over computes the aggregate and window functions in its first argument over a window. Partition of the other
	// arguments divide the rows, and the rest order them.
	Over struct {
		Partition int
		Frame     *Frame
	}
	// Subquery is a value that comes from Rows. A name that Rows lacks is a column of the query around it.
	Subquery struct {
		Kind SubqueryKind
		Rows *Relation
	}
	// Keyword passes its argument to the parameter of that name, as SQL's name => value does.
	Keyword struct{ Name string }
	// Lambda is a function of Params, for a Call to apply. Its argument is its body.
	Lambda struct{ Params []string }
)

func (Column) isExprOp()   {}
func (Star) isExprOp()     {}
func (Ordinal) isExprOp()  {}
func (Literal) isExprOp()  {}
func (Call) isExprOp()     {}
func (Cast) isExprOp()     {}
func (Alias) isExprOp()    {}
func (SortKey) isExprOp()  {}
func (Over) isExprOp()     {}
func (Subquery) isExprOp() {}
func (Keyword) isExprOp()  {}
func (Lambda) isExprOp()   {}
func (Invalid) isExprOp()  {}

// SubqueryKind says what a Subquery makes of its rows.
type SubqueryKind string

// The kinds of subquery.
const (
	Scalar SubqueryKind = "scalar" // the only value, or null
	Exists SubqueryKind = "exists" // whether there is a row
	In     SubqueryKind = "in"     // whether the arguments equal some row
)

// Unbounded is, as a Frame's To, the end of the partition; negated, as its From, the start.
const Unbounded = math.MaxInt64

// Frame is the rows that a window function sees, counted from the current one, or with Range by their sort key.
type Frame struct {
	From, To int64
	Range    bool
	// FromValue and ToValue, unless nil, are constants that take the place of From and To. Those are then -1 or 1, for
	// PRECEDING or FOLLOWING.
	FromValue, ToValue *Expr
}

// NewExpr makes an expression. One beyond MaxDepth or MaxExprSize is Invalid, so nothing ever walks such a tree.
func NewExpr(op ExprOp, args ...*Expr) *Expr {
	e := &Expr{Op: op, Args: args, depth: 1, size: 1}
	for _, arg := range args {
		if _, invalid := arg.Op.(Invalid); invalid {
			return arg
		}
		e.depth, e.size = max(e.depth, arg.depth+1), e.size+arg.size
	}
	if sub, ok := op.(Subquery); ok {
		e.depth = max(e.depth, sub.Rows.depth+1)
	}
	switch {
	case e.depth > MaxDepth:
		return NewExpr(Invalid{Unsupportedf("an expression more than %d deep", MaxDepth).Instead("compute parts of it as columns first")})
	case e.size > MaxExprSize:
		return NewExpr(Invalid{Unsupportedf("an expression of more than %d parts", MaxExprSize).Instead("compute what it repeats as a column first")})
	}
	return e
}

// NewCall applies the function of that name.
func NewCall(name string, args ...*Expr) *Expr { return NewExpr(Call{Name: name}, args...) }

// Int is a constant of a type that is held in Ints.
func Int(t vector.Type, x int64) *Expr {
	return NewExpr(Literal{Value: &vector.Vector{Type: t, Ints: []int64{x}}})
}

// Text is a constant string.
func Text(x string) *Expr {
	value := vector.New(vector.String)
	value.AppendString(x)
	return NewExpr(Literal{Value: value})
}

// Null is the null of a type.
func Null(t vector.Type) *Expr {
	value := vector.New(t)
	value.AppendNull()
	return NewExpr(Literal{Value: value})
}

// At returns e with a site.
func (e *Expr) At(site Site) *Expr {
	placed := *e
	placed.Site = site
	return &placed
}

// As names e.
func (e *Expr) As(names ...string) *Expr { return NewExpr(Alias{names}, e) }

// Bare returns e without the names and the direction that it was given.
func (e *Expr) Bare() *Expr {
	switch e.Op.(type) {
	case Alias, SortKey:
		return e.Args[0].Bare()
	}
	return e
}

// Any reports whether test holds for e or any part of it, outside its subqueries.
func (e *Expr) Any(test func(*Expr) bool) bool {
	return test(e) || slices.ContainsFunc(e.Args, func(arg *Expr) bool { return arg.Any(test) })
}

// Replace returns e with each part, outside its subqueries, for which with returns an expression replaced by that.
func (e *Expr) Replace(with func(*Expr) *Expr) *Expr {
	if replacement := with(e); replacement != nil {
		return replacement
	}
	args := make([]*Expr, len(e.Args))
	for i, arg := range e.Args {
		args[i] = arg.Replace(with)
	}
	if slices.Equal(args, e.Args) {
		return e
	}
	return NewExpr(e.Op, args...).At(e.Site)
}

// ParseName reads a column's name as DataFrames take it: dots divide it except within `backquotes`, and * is a Star.
func ParseName(name string, of *Relation) *Expr {
	var (
		parts  []string
		part   []byte
		quoted bool
	)
	for i := 0; i < len(name); i++ {
		switch c := name[i]; {
		case quoted && strings.HasPrefix(name[i:], "``"):
			part, i = append(part, c), i+1
		case c == '`' && (quoted || len(part) == 0):
			quoted = !quoted
		case c == '.' && !quoted:
			parts, part = append(parts, string(part)), nil
		default:
			part = append(part, c)
		}
	}
	switch {
	case quoted:
		return NewExpr(Column{Parts: []string{name}, Of: of})
	case name == "*" || strings.HasSuffix(name, ".*"):
		return NewExpr(Star{Alias: strings.Join(parts, "."), Of: of})
	}
	return NewExpr(Column{Parts: append(parts, string(part)), Of: of})
}

// ParseDottedName is ParseName for a Column that is Dotted.
func ParseDottedName(name string, of *Relation) *Expr {
	e := ParseName(name, of)
	if c, ok := e.Op.(Column); ok && len(c.Parts) > 1 {
		c.Dotted = true
		return NewExpr(c)
	}
	return e
}

func (c Column) String() string { return strings.Join(c.Parts, ".") }
