package frame

import "github.com/bobbin/bobbin/appmaster/internal/engine/ast"

// Grouped is a frame whose rows are in groups.
type Grouped struct {
	df     *DataFrame
	groups ast.Groups
	pivot  *ast.Expr
	values []*ast.Expr
}

func (df *DataFrame) grouped(kind ast.GroupsKind, keys []any) Grouped {
	return Grouped{df: df, groups: ast.Groups{Kind: kind, Keys: items(keys...), Site: callSite()}}
}

// GroupBy groups the rows that agree on some columns or expressions. Nulls agree with each other.
func (df *DataFrame) GroupBy(keys ...any) Grouped { return df.grouped(ast.GroupBy, keys) }

// Rollup groups by all the keys, by all but the last, and so on down to none; see [DataFrame.GroupingSets].
func (df *DataFrame) Rollup(keys ...any) Grouped { return df.grouped(ast.Rollup, keys) }

// Cube groups by every subset of up to 12 keys; see [DataFrame.GroupingSets].
func (df *DataFrame) Cube(keys ...any) Grouped { return df.grouped(ast.Cube, keys) }

// GroupingSets groups by each of some sets of the keys, in one pass. In a set's rows the other keys are null, which
// [Grouping] tells from a null in the data.
//
//	df.GroupingSets([][]any{{"city", "model"}, {"city"}, {}}, "city", "model").Agg(frame.Sum("quantity"))
func (df *DataFrame) GroupingSets(sets [][]any, keys ...any) Grouped {
	g := df.grouped(ast.GroupingSets, keys)
	for _, set := range sets {
		g.groups.Sets = append(g.groups.Sets, items(set...))
	}
	return g
}

// Agg has a row for each group: its keys, and then the columns, which are made of keys and aggregate functions.
func (g Grouped) Agg(columns ...Column) *DataFrame {
	if g.pivot != nil {
		return g.df.then(ast.Pivot{Groups: g.groups, Column: g.pivot, Values: g.values, Results: items(columns)})
	}
	return g.df.then(ast.Aggregate{Groups: g.groups, Results: items(columns)})
}

// Pivot has Agg make its columns once for each of the values, from the rows in which c has it. A column is named by
// its value, followed by _ and its own name if Agg has several. As in Spark, a cell with no rows is null if Agg has only
// numbers and booleans; otherwise it is the aggregate of no rows, such as a Count of 0 or an empty CollectList.
//
//	df.GroupBy("year").Pivot("status", "paid", "open").Agg(frame.Sum("amount"))
func (g Grouped) Pivot(c any, values ...any) Grouped {
	g.pivot, g.values = col(c).item(), each(literals(values), func(value Column) *ast.Expr {
		if value.name == "NULL" { // which Spark spells otherwise here
			return value.value()
		}
		return value.item()
	})
	return g
}

// Count has each group's keys, and its number of rows as count.
func (g Grouped) Count() *DataFrame { return g.Agg(Count("*").As("count")) }

// Agg aggregates all rows into one.
func (df *DataFrame) Agg(columns ...Column) *DataFrame { return df.GroupBy().Agg(columns...) }

// Distinct has each different row once.
func (df *DataFrame) Distinct() *DataFrame { return df.DropDuplicates() }

// DropDuplicates keeps one of the rows that agree on the named columns, or on all if none is named.
func (df *DataFrame) DropDuplicates(names ...string) *DataFrame {
	return df.then(ast.Deduplicate{Columns: items(names)})
}
