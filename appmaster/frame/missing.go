package frame

import "github.com/bobbin/bobbin/appmaster/internal/engine/ast"

// FillNa puts a number, string or bool in place of null and NaN, in the named columns or else in all. As in Spark, it
// leaves alone the columns of another kind than the value, and casts the value to the type of each of the rest.
func (df *DataFrame) FillNa(value any, names ...string) *DataFrame {
	return df.then(ast.FillNa{Value: Lit(value).value(), Columns: items(names)})
}

// DropNa leaves out the rows that have a null or NaN in any of the named columns, or if none is named, in any at all.
func (df *DataFrame) DropNa(names ...string) *DataFrame {
	return df.then(ast.DropNa{Columns: items(names)})
}
