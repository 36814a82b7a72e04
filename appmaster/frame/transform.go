package frame

import (
	"slices"

	"github.com/bobbin/bobbin/appmaster/engine/vector"
	"github.com/bobbin/bobbin/appmaster/internal/engine/ast"
)

// Select has just the given columns: names, Columns, or slices of either. With aggregate functions it has one row.
func (df *DataFrame) Select(columns ...any) *DataFrame {
	return df.then(ast.Project{Columns: items(columns...)})
}

// WithColumn adds a column, or replaces the one of that name.
func (df *DataFrame) WithColumn(name string, c Column) *DataFrame {
	return df.then(ast.WithColumns{Columns: []*ast.Expr{c.value().As(name)}})
}

// WithColumnRenamed renames a column. As in Spark, it does nothing if there is none of that name.
func (df *DataFrame) WithColumnRenamed(from, to string) *DataFrame {
	return df.then(ast.Rename{From: Col(from).tree, To: to})
}

// ToDF renames all columns, in order.
func (df *DataFrame) ToDF(names ...string) *DataFrame {
	return df.then(ast.RenameAll{Names: slices.Clone(names)})
}

// Drop leaves out columns. As in Spark, it ignores those that aren't there.
func (df *DataFrame) Drop(columns ...any) *DataFrame {
	return df.then(ast.Drop{Columns: items(columns...)})
}

// Alias names the frame, so that after a join "alias.column" means its column.
func (df *DataFrame) Alias(alias string) *DataFrame { return df.then(ast.As{Alias: alias}) }

// Filter keeps the rows for which condition is true.
func (df *DataFrame) Filter(condition Column) *DataFrame {
	return df.then(ast.Filter{Condition: condition.value()})
}

// OrderBy sorts all rows; see [Column.Desc]. Strings are ordered by their bytes.
func (df *DataFrame) OrderBy(columns ...any) *DataFrame {
	return df.then(ast.Sort{Keys: each(cols(columns), Column.sortKey)})
}

// SortWithinPartitions sorts each partition by itself, with no shuffle.
func (df *DataFrame) SortWithinPartitions(columns ...any) *DataFrame {
	return df.then(ast.Sort{Keys: each(cols(columns), Column.sortKey), WithinPartitions: true})
}

// Offset leaves out the first n rows. Unless a Limit follows, one task handles all the rest.
func (df *DataFrame) Offset(n int) *DataFrame {
	return df.then(ast.Offset{Rows: ast.Int(vector.Int64, int64(n))})
}

// Limit keeps the first n rows.
func (df *DataFrame) Limit(n int) *DataFrame {
	return df.then(ast.Limit{Rows: ast.Int(vector.Int64, int64(n))})
}

// Sample keeps each row with a probability. The same seed picks the same rows from the same partitions.
func (df *DataFrame) Sample(fraction float64, seed int64) *DataFrame {
	return df.then(ast.Sample{Fraction: fraction, Seed: seed})
}

// Repartition shuffles the rows into n partitions: by a hash of the columns, or evenly if none is given.
func (df *DataFrame) Repartition(n int, columns ...any) *DataFrame {
	return df.then(ast.Repartition{Partitions: n, Keys: items(columns...)})
}

// Coalesce joins neighbouring partitions until there are at most n, keeping the rows' order.
func (df *DataFrame) Coalesce(n int) *DataFrame { return df.then(ast.Coalesce{Partitions: n}) }
