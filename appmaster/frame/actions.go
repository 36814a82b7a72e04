package frame

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"reflect"
	"slices"
	"time"

	"github.com/bobbin/bobbin/appmaster/engine/source"
	"github.com/bobbin/bobbin/appmaster/engine/vector"
	"github.com/bobbin/bobbin/appmaster/internal/engine/ast"
	"github.com/bobbin/bobbin/appmaster/internal/engine/govalue"
	"github.com/bobbin/bobbin/appmaster/internal/session"
)

func (df *DataFrame) analyze(site ast.Site) (*session.Query, error) {
	q, err := df.session.state.Analyze(string(site), df.tree)
	return q, site.Blame(err)
}

// act analyses df and hands it to an action, whose errors get the site.
func (df *DataFrame) act(site ast.Site, action func(*session.Query) error) error {
	q, err := df.analyze(site)
	if err == nil {
		err = action(q)
	}
	return site.Blame(err)
}

// Schema returns the columns' names and types. It runs nothing.
func (df *DataFrame) Schema(context.Context) (StructType, error) {
	q, err := df.analyze(callSite())
	if err != nil {
		return nil, err
	}
	return q.Schema, nil
}

// Count returns the number of rows.
func (df *DataFrame) Count(ctx context.Context) (rows int64, err error) {
	err = df.act(callSite(), func(q *session.Query) (err error) {
		rows, err = q.Count(ctx)
		return err
	})
	return rows, err
}

// Save writes the rows to a sink, whole or not at all.
func (df *DataFrame) Save(ctx context.Context, sink source.Sink) error {
	return df.act(callSite(), func(q *session.Query) error { return q.Save(ctx, sink) })
}

// Row is a row whose type isn't known beforehand. Its values are nil, or a bool, int64, float64, Decimal, string,
// []byte, time.Time, time.Duration, Months, []any, StructValue or MapValue.
type Row []any

// Rows is Collect into a slice of Row.
func (df *DataFrame) Rows(ctx context.Context) (rows []Row, err error) {
	err = df.Collect(ctx, &rows)
	return rows, err
}

// Collect brings all rows to the driver, and sets the slice that into points to. Its elements are structs, Rows, or
// plain values if there is one column. More than spark.driver.maxResultSize is an error; see [Iterate].
func (df *DataFrame) Collect(ctx context.Context, into any) error {
	site, target := callSite(), reflect.ValueOf(into)
	if target.Kind() != reflect.Pointer || target.Elem().Kind() != reflect.Slice {
		return site.Blame(fmt.Errorf("it takes a pointer to a slice, not a %T", into))
	}
	all := reflect.New(target.Elem().Type()).Elem()
	err := df.readAs(site, all.Type().Elem(), func(q *session.Query, read rowReader) error {
		return q.Collect(ctx, all.Grow, func(b *vector.Batch) error {
			from := all.Len()
			all.SetLen(from + b.Len)
			return read(b, all.Slice(from, all.Len()))
		})
	})
	if err == nil {
		target.Elem().Set(all)
	}
	return err
}

// Take is Collect for the first n rows. It reads no more partitions than it needs.
func (df *DataFrame) Take(ctx context.Context, n int, into any) error {
	return df.Limit(n).Collect(ctx, into)
}

// Iterate yields df's rows in order, as Collect would give them, and holds only a few at a time. An error comes last.
//
//	for order, err := range frame.Iterate[Order](ctx, df) {
func Iterate[T any](ctx context.Context, df *DataFrame) iter.Seq2[T, error] {
	site := callSite()
	return func(yield func(T, error) bool) {
		var rows []T
		stopped := errors.New("the loop has ended")
		err := df.readAs(site, reflect.TypeFor[T](), func(q *session.Query, read rowReader) error {
			return q.Stream(ctx, func(b *vector.Batch) error {
				rows = vector.Sized(rows, b.Len)
				if err := read(b, reflect.ValueOf(rows)); err != nil {
					return err
				}
				if slices.ContainsFunc(rows, func(row T) bool { return !yield(row, nil) }) {
					return stopped
				}
				return nil
			})
		})
		if err != nil && !errors.Is(err, stopped) {
			yield(*new(T), err)
		}
	}
}

// A rowReader sets a slice's elements to a batch's rows.
type rowReader func(b *vector.Batch, rows reflect.Value) error

// readAs hands an action the query for the columns that a row type has, and their reader.
func (df *DataFrame) readAs(site ast.Site, row reflect.Type, action func(*session.Query, rowReader) error) error {
	read := readUntyped
	if row != reflect.TypeFor[Row]() {
		mapping, err := govalue.Of(row)
		if err != nil {
			return site.Blame(err)
		}
		df, read = &DataFrame{df.session, ast.At(site, ast.AsGo{Type: row}, df.tree)}, mapping.Read
	}
	return df.act(site, func(q *session.Query) error {
		return action(q, func(b *vector.Batch, rows reflect.Value) error { return read(b, rows, df.zone()) })
	})
}

func readUntyped(b *vector.Batch, into reflect.Value, zone *time.Location) error {
	rows := into.Convert(reflect.TypeFor[[]Row]()).Interface().([]Row)
	for i := range rows {
		rows[i] = make(Row, len(b.Columns))
		for c, column := range b.Columns {
			rows[i][c] = govalue.Value(column, i, zone)
		}
	}
	return nil
}
