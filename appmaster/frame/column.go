package frame

import (
	"errors"
	"fmt"
	"math"
	"reflect"
	"strings"

	"github.com/bobbin/bobbin/appmaster/engine/vector"
	"github.com/bobbin/bobbin/appmaster/internal/engine/ast"
	"github.com/bobbin/bobbin/appmaster/internal/engine/govalue"
)

// Column is an expression of a frame's columns.
type Column struct {
	name string
	tree *ast.Expr

	ownName               bool // a result takes its name from what it finds, or makes
	openWhen              bool // it is a When that has no Otherwise yet
	descending, nullsLast bool
}

// String is the name that the column gets in a result, unless As gives another.
func (c Column) String() string { return c.name }

func newColumn(name string, op ast.ExprOp, args ...Column) Column {
	tree := ast.NewExpr(op, each(args, Column.value)...)
	if _, invalid := tree.Op.(ast.Invalid); invalid {
		name = "" // which may have been doubling
	}
	return Column{name: name, tree: tree}
}

func failed(err error) Column { return newColumn("", ast.Invalid{Err: err}) }

// value is c within another expression.
func (c Column) value() *ast.Expr {
	if c.tree == nil {
		return failed(errors.New("a Column is empty; make it with Col, Lit or a function")).tree
	}
	return c.tree
}

// item is c in a list of columns.
func (c Column) item() *ast.Expr {
	if c.ownName {
		return c.tree
	}
	return c.value().As(c.name)
}

func (c Column) sortKey() *ast.Expr {
	return ast.NewExpr(ast.SortKey{Descending: c.descending, NullsLast: c.nullsLast}, c.item())
}

func each(columns []Column, as func(Column) *ast.Expr) []*ast.Expr {
	trees := make([]*ast.Expr, len(columns))
	for i, c := range columns {
		trees[i] = as(c)
	}
	return trees
}

// items reads arguments that are a list of columns; see cols.
func items(xs ...any) []*ast.Expr { return each(cols(xs), Column.item) }

// Col is the column of that name, in any case. "o.id" is id of the frame with the Alias o, and "*" or "o.*" is all.
func Col(name string) Column {
	return Column{name: name, tree: ast.ParseDottedName(name, nil), ownName: true}
}

// Col is df's column of that name, in a frame made from df. It tells apart the columns of a join, and in Filter and
// OrderBy it is still df's after WithColumn has replaced it.
func (df *DataFrame) Col(name string) Column {
	return Column{name: name, tree: ast.ParseDottedName(name, treeOf(df)), ownName: true}
}

// col reads an argument in which a string names a column.
func col(x any) Column {
	if name, ok := x.(string); ok {
		return Col(name)
	}
	return Lit(x)
}

// cols is col for a list, in which a []string or []Column stands for its elements.
func cols(xs []any) (columns []Column) {
	for _, x := range xs {
		switch x := x.(type) {
		case []Column:
			columns = append(columns, x...)
		case []string:
			for _, name := range x {
				columns = append(columns, Col(name))
			}
		default:
			columns = append(columns, col(x))
		}
	}
	return columns
}

// Lit is a constant: nil, or a Go value of a type that a column can hold. Given a Column, it returns it.
func Lit(x any) Column {
	switch x := x.(type) {
	case Column:
		return x
	case nil:
		null := vector.New(vector.Null)
		null.AppendNull()
		return constant(null)
	case Decimal:
		return constant(x.Vector())
	case int:
		if x >= math.MinInt32 && x <= math.MaxInt32 {
			return Lit(int32(x))
		}
	}
	if _, ok := x.(*DataFrame); ok {
		return failed(errors.New("a frame is no column; add Scalar or Exists"))
	}
	t := reflect.TypeOf(x)
	mapping, err := govalue.OfValue(t)
	if err != nil {
		return failed(err)
	}
	b := vector.NewBatch(mapping.Schema().Types())
	if err := mapping.Write(b, reflect.Append(reflect.Zero(reflect.SliceOf(t)), reflect.ValueOf(x))); err != nil {
		return failed(err)
	}
	return constant(b.Columns[0])
}

func constant(value *vector.Vector) Column {
	name := "NULL"
	if !value.IsNull(0) {
		name = string(value.AppendText(nil, 0))
	}
	return newColumn(name, ast.Literal{Value: value})
}

// literals is Lit for a list, in which a slice, other than a []byte, stands for its elements.
func literals(values []any) (columns []Column) {
	for _, value := range values {
		if slice := reflect.ValueOf(value); slice.Kind() == reflect.Slice && slice.Type().Elem().Kind() != reflect.Uint8 {
			for _, elem := range slice.Seq2() {
				columns = append(columns, Lit(elem.Interface()))
			}
		} else {
			columns = append(columns, Lit(value))
		}
	}
	return columns
}

// Dec is an exact constant such as Dec("0.05"). A float64 would make the arithmetic around it inexact.
func Dec(text string) Column {
	d, err := ParseDecimal(text)
	if err != nil {
		return failed(err)
	}
	return Lit(d)
}

// Date is a constant such as Date("2024-01-31").
func Date(text string) Column { return parsed(text, vector.Date, "2024-01-31") }

// Timestamp is a constant such as Timestamp("2024-01-31 23:59:00"), in UTC unless it has an offset.
func Timestamp(text string) Column { return parsed(text, vector.Timestamp, "2024-01-31 23:59:00") }

func parsed(text string, t Type, example string) Column {
	value := vector.New(t)
	if !value.AppendParsed([]byte(text)) {
		return failed(fmt.Errorf("%q is not a %v; write it as %s", text, t, example))
	}
	return constant(value)
}

// call applies a function of the registry.
func call(name string, args ...Column) Column { return callAs(name+"("+list(args)+")", name, args...) }

// callAs is call with another name for the result.
func callAs(shown, name string, args ...Column) Column {
	return newColumn(shown, ast.Call{Name: name}, args...)
}

func list(columns []Column) string {
	names := make([]string, len(columns))
	for i, c := range columns {
		names[i] = c.name
	}
	return strings.Join(names, ", ")
}

func (c Column) infix(op string, other any) Column {
	right := Lit(other)
	return callAs("("+c.name+" "+op+" "+right.name+")", op, c, right)
}

// As names the column.
func (c Column) As(name string) Column {
	c.name, c.ownName = name, false
	return c
}

// Cast converts to a type such as "bigint", "decimal(10,2)" or "array<string>". A value that doesn't fit is an error.
func (c Column) Cast(typeName string) Column { return c.cast(typeName, false) }

// TryCast is Cast with null for a value that doesn't fit.
func (c Column) TryCast(typeName string) Column { return c.cast(typeName, true) }

func (c Column) cast(typeName string, try bool) Column {
	t, err := vector.ParseType(typeName)
	if err != nil {
		return failed(err)
	}
	return newColumn(c.name, ast.Cast{To: t, Try: try}, c)
}

// Asc sorts by c from the least up, with nulls first. It is the default.
func (c Column) Asc() Column {
	c.descending, c.nullsLast = false, false
	return c
}

// Desc sorts by c from the greatest down, with nulls last.
func (c Column) Desc() Column {
	c.descending, c.nullsLast = true, true
	return c
}

// NullsFirst puts nulls before all values. It follows Asc or Desc.
func (c Column) NullsFirst() Column {
	c.nullsLast = false
	return c
}

// NullsLast puts nulls after all values. It follows Asc or Desc.
func (c Column) NullsLast() Column {
	c.nullsLast = true
	return c
}

// Asc is c.Asc() for a column or its name.
func Asc(c any) Column { return col(c).Asc() }

// Desc is c.Desc() for a column or its name.
func Desc(c any) Column { return col(c).Desc() }
