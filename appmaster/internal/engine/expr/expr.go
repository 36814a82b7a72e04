// Package expr types scalar expressions and evaluates them a batch at a time.
//
// Build an expression with Column, the literals, and a Mode's Call and Cast, which apply Spark's typing rules. On the
// driver a column is known by an ID; Bind turns IDs into positions in a batch, and NewProjector or NewSelector then
// makes something that runs. A kernel is declared with register; package function gives it a name in queries.
package expr

import (
	"bytes"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/bobbin/bobbin/appmaster/engine/vector"
)

// ID names a column.
type ID int

// Expr is a typed expression. It never changes once built.
type Expr struct {
	Op    string // OpColumn, OpLiteral or a function's name
	Type  vector.Type
	Args  []*Expr
	ID    ID             // of a column; after Bind, its position
	Name  string         // of a column, for people
	Value *vector.Vector // of a literal: one row
	Body  *Expr          // of a Let, whose columns are positions in Args; or of a lambda (see LambdaParams)
	Mode  Mode           // of a call or a cast
	// Computed is set for a literal that the query wrote as a call or a cast. Spark types a few things otherwise for those.
	Computed bool
	// Inside is nil, or says of each child of a nested value where it can be null. It matters only to schemas.
	Inside []Nulls
}

// The operations that other packages look for.
const (
	OpColumn       = "column"
	OpOuter        = "outer" // a column of the query around a subquery; see plan.Subquery
	OpLiteral      = "literal"
	OpCast         = "cast"
	OpTryCast      = "try_cast"
	OpAnd          = "AND"
	OpOr           = "OR"
	OpNot          = "NOT"
	OpEqual        = "="
	OpNotEqual     = "!="
	OpLess         = "<"
	OpLessEqual    = "<="
	OpGreater      = ">"
	OpGreaterEqual = ">="
	OpSame         = "<=>"
	OpIn           = "in"
	OpIsNull       = "isnull"
	OpNotNull      = "isnotnull"
	OpCase         = "case" // condition, value, ..., otherwise
	OpCoalesce     = "coalesce"
)

// Column refers to a column.
func Column(id ID, name string, t vector.Type) *Expr {
	return &Expr{Op: OpColumn, ID: id, Name: name, Type: t}
}

// Literal is the constant in value's only row.
func Literal(value *vector.Vector) *Expr { return &Expr{Op: OpLiteral, Type: value.Type, Value: value} }

// Int is a constant of a type that is held in Ints.
func Int(t vector.Type, x int64) *Expr { return Literal(&vector.Vector{Type: t, Ints: []int64{x}}) }

// Float is a constant double.
func Float(x float64) *Expr {
	return Literal(&vector.Vector{Type: vector.Double, Floats: []float64{x}})
}

// Text is a constant string.
func Text(x string) *Expr {
	value := vector.New(vector.String)
	value.AppendString(x)
	return Literal(value)
}

// Null is the null of a type.
func Null(t vector.Type) *Expr {
	value := vector.New(t)
	value.AppendNull()
	return Literal(value)
}

// IsColumn reports whether e is a plain column.
func (e *Expr) IsColumn() bool { return e.Op == OpColumn }

// IsOperator reports whether e is written between its two arguments.
func (e *Expr) IsOperator() bool { return functions[e.Op].infix }

// IsConstant reports whether e is a literal other than null.
func (e *Expr) IsConstant() bool { return e.Op == OpLiteral && !e.Value.IsNull(0) }

// AsComputed returns e as the result of a call or a cast that left it as it was.
func (e *Expr) AsComputed() *Expr {
	if e.Op != OpLiteral || e.Computed {
		return e
	}
	return &Expr{Op: OpLiteral, Type: e.Type, Value: e.Value, Computed: true}
}

// Any reports whether test holds for e or any part of it.
func (e *Expr) Any(test func(*Expr) bool) bool {
	return test(e) || slices.ContainsFunc(e.Args, func(arg *Expr) bool { return arg.Any(test) })
}

// CanFail reports whether some row could make e fail. Such an expression must not see rows that a filter has dropped.
func (e *Expr) CanFail() bool {
	return e.Any(func(part *Expr) bool {
		if part.Op == OpCast {
			return !IsSafeCast(part.Args[0].Type, part.Type)
		}
		f, ok := functions[part.Op]
		return ok && !f.total && (f.totalIf == nil || !f.totalIf(part)) || part.Body != nil && part.Body.CanFail()
	})
}

// Volatile reports whether e may give another value when computed again for the same row: it is Positional, or calls
// one of the job's Go functions. It must be computed once for each row that it was written for.
func (e *Expr) Volatile() bool {
	return e.Any(func(part *Expr) bool {
		return functions[part.Op].user || functions[part.Op].positional || part.Body != nil && part.Body.Volatile()
	})
}

// Positional reports whether e depends on a row's place in its partition, as rand does. It must also see just the rows
// that it was written for, in their order.
func (e *Expr) Positional() bool {
	return e.Any(func(part *Expr) bool {
		return functions[part.Op].positional || part.Body != nil && part.Body.Positional()
	})
}

// Exceeds reports whether e has more than that many parts.
func (e *Expr) Exceeds(parts int) bool {
	return e.Any(func(*Expr) bool {
		parts--
		return parts < 0
	})
}

// Columns returns the columns that the expressions use, each once.
func Columns(exprs ...*Expr) []*Expr {
	var found []*Expr
	seen := map[ID]bool{}
	for _, e := range exprs {
		e.Any(func(part *Expr) bool {
			if part.IsColumn() && !seen[part.ID] {
				seen[part.ID] = true
				found = append(found, part)
			}
			return false
		})
	}
	return found
}

// Position finds a column among columns, or returns -1.
func Position(columns []*Expr, id ID) int {
	return slices.IndexFunc(columns, func(column *Expr) bool { return column.ID == id })
}

// Positions is Position for many look-ups.
func Positions(columns []*Expr) map[ID]int {
	positions := make(map[ID]int, len(columns))
	for i, column := range slices.Backward(columns) {
		positions[column.ID] = i
	}
	return positions
}

// Within reports whether e uses no columns but these.
func (e *Expr) Within(columns []*Expr) bool {
	return !e.Any(func(part *Expr) bool { return part.IsColumn() && Position(columns, part.ID) < 0 })
}

// Replace returns e with each part for which with returns an expression replaced by that.
func (e *Expr) Replace(with func(*Expr) *Expr) *Expr {
	if replacement := with(e); replacement != nil {
		return replacement
	}
	if len(e.Args) == 0 {
		return e
	}
	changed := *e
	changed.Args = make([]*Expr, len(e.Args))
	for i, arg := range e.Args {
		changed.Args[i] = arg.Replace(with)
	}
	return &changed
}

// Bind returns the expressions with each column's ID replaced by its position in layout.
func Bind(layout []*Expr, exprs ...*Expr) []*Expr {
	bound, positions := make([]*Expr, len(exprs)), Positions(layout)
	for i, e := range exprs {
		bound[i] = e.BindAt(positions)
	}
	return bound
}

// BindAt is Bind with the positions at hand.
func (e *Expr) BindAt(positions map[ID]int) *Expr {
	return e.Replace(func(part *Expr) *Expr {
		if !part.IsColumn() {
			return nil
		}
		position, ok := positions[part.ID]
		if !ok {
			panic(fmt.Sprintf("the column %v was planned away, but %v needs it", part, e))
		}
		return Column(ID(position), part.Name, part.Type)
	})
}

// Types lists the expressions' types.
func Types(exprs []*Expr) []vector.Type {
	types := make([]vector.Type, len(exprs))
	for i, e := range exprs {
		types[i] = e.Type
	}
	return types
}

// Equal reports whether e and o are the same expression.
func (e *Expr) Equal(o *Expr) bool {
	if e.Op != o.Op || e.ID != o.ID || e.Mode != o.Mode || !e.Type.Equal(o.Type) {
		return false
	}
	if e.Op == OpLiteral {
		// Compare alone would take maps in different orders for the same, and 0.0 and -0.0.
		exact := !e.Type.Has(vector.KindMap) && !e.Type.Has(vector.KindDouble) && !e.Type.Has(vector.KindFloat)
		return vector.Compare(e.Value, 0, o.Value, 0) == 0 &&
			(exact || e.Value.IsNull(0) || bytes.Equal(e.Value.AppendText(nil, 0), o.Value.AppendText(nil, 0)))
	}
	return slices.EqualFunc(e.Args, o.Args, (*Expr).Equal) && (e.Body == nil || e.Body.Equal(o.Body))
}

// String reads like SQL.
func (e *Expr) String() string {
	switch {
	case e.IsColumn() || e.Op == OpOuter:
		return e.Name
	case e.Op == OpLiteral:
		return describe(e.Value, 0)
	case e.Op == OpCast || e.Op == OpTryCast:
		return fmt.Sprintf("%s(%v as %v)", e.Op, e.Args[0], e.Type)
	case functions[e.Op].secret:
		return e.Op + "(...)"
	case e.Body != nil:
		return fmt.Sprintf("%s(%s -> %v)", e.Op, List(e.Args), e.Body)
	case e.IsOperator():
		return fmt.Sprintf("(%v %s %v)", e.Args[0], e.Op, e.Args[1])
	default:
		return e.Op + "(" + List(e.Args) + ")"
	}
}

// List prints items with commas between them.
func List[T fmt.Stringer](items []T) string {
	parts := make([]string, len(items))
	for i, item := range items {
		parts[i] = item.String()
	}
	return strings.Join(parts, ", ")
}

// describe prints a value for a plan or a message.
func describe(v *vector.Vector, i int) string {
	if v.IsNull(i) {
		return "NULL"
	}
	text := fmt.Sprintf("%.100s", v.AppendText(nil, i))
	if v.Type.Layout() == vector.LayoutBytes || v.Type.IsNested() {
		return strconv.Quote(text)
	}
	return text
}
