package frame

import (
	"fmt"
	"slices"
	"strings"

	"github.com/bobbin/bobbin/appmaster/internal/engine/ast"
)

// Eq is c = other. Like every comparison, it is null if either side is.
func (c Column) Eq(other any) Column { return c.infix("=", other) }

// EqNullSafe is Eq where null equals null, and differs from any value.
func (c Column) EqNullSafe(other any) Column { return c.infix("<=>", other) }

// Ne is c != other.
func (c Column) Ne(other any) Column { return c.infix("!=", other) }

// Lt is c < other.
func (c Column) Lt(other any) Column { return c.infix("<", other) }

// Le is c <= other.
func (c Column) Le(other any) Column { return c.infix("<=", other) }

// Gt is c > other.
func (c Column) Gt(other any) Column { return c.infix(">", other) }

// Ge is c >= other.
func (c Column) Ge(other any) Column { return c.infix(">=", other) }

// Between is low <= c <= high.
func (c Column) Between(low, high any) Column {
	return callAs(c.Ge(low).And(c.Le(high)).name, "between", c, Lit(low), Lit(high))
}

// In is whether c equals any of the values. A slice, other than a []byte, stands for its elements. A lone
// *DataFrame is a subquery (see [DataFrame.Scalar]) of one column. If none equals c but one is null, the answer is null.
func (c Column) In(values ...any) Column {
	if len(values) == 1 {
		if df, ok := values[0].(*DataFrame); ok {
			return newColumn("("+c.name+" IN (listquery()))", ast.Subquery{Kind: ast.In, Rows: treeOf(df)}, c)
		}
	}
	members := literals(values)
	return callAs("("+c.name+" IN ("+list(members)+"))", "in", append([]Column{c}, members...)...)
}

// And is c AND other.
func (c Column) And(other any) Column { return c.infix("AND", other) }

// Or is c OR other.
func (c Column) Or(other any) Column { return c.infix("OR", other) }

// Not is NOT c.
func (c Column) Not() Column { return call("NOT", c).As("(NOT " + c.name + ")") }

// IsNull is whether c is null.
func (c Column) IsNull() Column { return call("isnull", c).As("(" + c.name + " IS NULL)") }

// IsNotNull is whether c has a value.
func (c Column) IsNotNull() Column { return call("isnotnull", c).As("(" + c.name + " IS NOT NULL)") }

// Add is c + other.
func (c Column) Add(other any) Column { return c.infix("+", other) }

// Sub is c - other.
func (c Column) Sub(other any) Column { return c.infix("-", other) }

// Mul is c * other.
func (c Column) Mul(other any) Column { return c.infix("*", other) }

// Div is c / other: a decimal if both are exact and one is a decimal, else a double.
func (c Column) Div(other any) Column { return c.infix("/", other) }

// Mod is the remainder of c / other, with the sign of c.
func (c Column) Mod(other any) Column { return c.infix("%", other) }

// Neg is -c.
func (c Column) Neg() Column { return call("negative", c).As("(- " + c.name + ")") }

// When is value where condition is true, and null elsewhere unless When or Otherwise follows. A value is computed only
// for the rows that choose it.
func When(condition Column, value any) Column {
	return Column{name: "CASE", tree: ast.NewCall("when"), openWhen: true}.When(condition, value)
}

// When adds a branch to [When].
func (c Column) When(condition Column, value any) Column {
	then := Lit(value)
	c = c.continued("When", " WHEN "+condition.name+" THEN "+then.name, condition, then)
	_, c.openWhen = c.tree.Op.(ast.Call)
	return c
}

// Otherwise gives [When] its value for the rows that no branch takes.
func (c Column) Otherwise(value any) Column {
	otherwise := Lit(value)
	return c.continued("Otherwise", " ELSE "+otherwise.name, otherwise)
}

func (c Column) continued(method, text string, more ...Column) Column {
	if _, invalid := c.value().Op.(ast.Invalid); invalid {
		return Column{tree: c.value()}
	} else if !c.openWhen {
		return failed(fmt.Errorf("the method %s must follow the function When", method))
	}
	return Column{name: strings.TrimSuffix(c.name, " END") + text + " END", tree: ast.NewCall("when", slices.Concat(c.tree.Args, each(more, Column.value))...)}
}

// Coalesce is the first of the columns that isn't null.
func Coalesce(columns ...any) Column { return call("coalesce", cols(columns)...) }

// Explode makes a row of each element of a list, in Select or WithColumn. A null or empty list makes none.
// Of a map it makes two columns, key and value.
func Explode(list any) Column { return explode("explode", list) }

// ExplodeOuter is [Explode] with one row, of null, for a null or empty list.
func ExplodeOuter(list any) Column { return explode("explode_outer", list) }

// PosExplode is [Explode] with two columns, for Select: pos, the element's index from 0, and col.
func PosExplode(list any) Column { return generator("posexplode", list) }
