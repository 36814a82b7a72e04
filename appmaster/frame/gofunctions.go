package frame

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"reflect"

	"github.com/bobbin/bobbin/appmaster/engine/vector"
	"github.com/bobbin/bobbin/appmaster/internal/engine/ast"
	"github.com/bobbin/bobbin/appmaster/internal/engine/govalue"
	"github.com/bobbin/bobbin/appmaster/internal/engine/operator"
	"github.com/bobbin/bobbin/appmaster/internal/session"
	"github.com/bobbin/bobbin/appmaster/settings"
	"github.com/bobbin/bobbin/appmaster/task"
)

// Function is a registered Go function of rows. Its rows in and out are structs, or plain values for one column.
// An error that it returns, or a panic, fails the task, which is tried up to spark.task.maxFailures times.
type Function struct {
	name string
	in   reflect.Type
	out  *govalue.Mapping
	err  error
}

// rowOutput gathers a function's rows into batches.
type rowOutput[T any] struct {
	mapping *govalue.Mapping
	rows    []T // not yet converted
	// held is how many rows are converted at a time: one if the function could change them by reusing a buffer.
	held  int
	batch *vector.Batch
	emit  operator.Emit
	err   error
}

func newRowOutput[T any](mapping *govalue.Mapping, emit operator.Emit) *rowOutput[T] {
	o := &rowOutput[T]{mapping: mapping, held: vector.BatchRows, batch: vector.NewBatch(mapping.Schema().Types()), emit: emit}
	if mapping.HasReferences() {
		o.held = 1
	}
	return o
}

func (o *rowOutput[T]) add(row T) bool {
	if o.rows = append(o.rows, row); len(o.rows) == o.held {
		if o.convert(); o.batch.Len == vector.BatchRows {
			o.flush()
		}
	}
	return o.err == nil
}

func (o *rowOutput[T]) convert() {
	if o.err == nil {
		o.err = task.Fatal(o.mapping.Write(o.batch, reflect.ValueOf(&o.rows).Elem()))
	}
	o.rows = o.rows[:0]
}

func (o *rowOutput[T]) flush() {
	if o.convert(); o.err == nil && o.batch.Len > 0 {
		o.err = o.emit(o.batch)
	}
	o.batch.Reset()
}

// register adapts a function of a partition's rows, which it is given a batch at a time.
func register[In, Out any](name string, run func(ctx context.Context, batches iter.Seq[[]In], out *rowOutput[Out]) error) Function {
	in, inErr := govalue.Of(reflect.TypeFor[In]())
	out, outErr := govalue.Of(reflect.TypeFor[Out]())
	operator.RegisterTransform(name, func(ctx context.Context, env *task.Env, input operator.Stream, emit operator.Emit) error {
		output, zone := newRowOutput[Out](out, emit), settings.TimeZone.Get(env.Settings)
		stopped := errors.New("the function has stopped reading")
		var (
			rows    []In
			readErr error
			started bool
		)
		ctx, fail := context.WithCancelCause(context.WithValue(ctx, taskKey{}, env))
		defer fail(nil)
		err := run(ctx, func(yield func([]In) bool) {
			if started {
				readErr = task.Fatal(fmt.Errorf("%s: a partition's rows can be read only once", name))
				return
			}
			started = true
			readErr = input.Run(func(b *vector.Batch) error {
				rows = vector.Sized(rows, b.Len)
				if err := in.Read(b, reflect.ValueOf(rows), zone); err != nil {
					return task.Fatal(fmt.Errorf("%s: %w", name, err))
				}
				if output.err != nil || !yield(rows) {
					return stopped
				}
				return nil
			})
			if readErr != nil && !errors.Is(readErr, stopped) {
				fail(readErr) // so that the function can't commit a part of the rows as if it were all
			}
		}, output)
		switch {
		case readErr != nil && !errors.Is(readErr, stopped):
			return readErr
		case err != nil && output.err == nil:
			return fmt.Errorf("%s: %w", name, err)
		}
		output.flush()
		return output.err
	})
	return Function{name, reflect.TypeFor[In](), out, errors.Join(inErr, outErr)}
}

// MapFunc registers a function that turns each row into one other, for [DataFrame.Map].
//
//	var taxed = frame.MapFunc("taxed", func(o Order) (Taxed, error) { ... })
func MapFunc[In, Out any](name string, f func(In) (Out, error)) Function {
	return register(name, func(_ context.Context, batches iter.Seq[[]In], out *rowOutput[Out]) (err error) {
		for rows := range batches {
			out.rows = vector.Sized(out.rows, len(rows))
			for i, results := 0, out.rows; i < len(rows); i++ {
				if results[i], err = f(rows[i]); err != nil {
					return err
				}
			}
			out.flush()
		}
		return nil
	})
}

// FlatMapFunc registers a function that turns each row into any number, for [DataFrame.FlatMap]. emit returns false
// once no more are wanted. It copies the row.
func FlatMapFunc[In, Out any](name string, f func(row In, emit func(Out) bool) error) Function {
	return PartitionFunc(name, func(_ context.Context, rows iter.Seq[In], emit func(Out) bool) error {
		for row := range rows {
			if err := f(row, emit); err != nil {
				return err
			}
		}
		return nil
	})
}

// PartitionFunc registers a function of a whole partition, for [DataFrame.MapPartitions]. emit is as in [FlatMapFunc].
// If reading fails, rows ends early, ctx is cancelled, and the task fails whatever f returns.
func PartitionFunc[In, Out any](name string, f func(ctx context.Context, rows iter.Seq[In], emit func(Out) bool) error) Function {
	return register(name, func(ctx context.Context, batches iter.Seq[[]In], out *rowOutput[Out]) error {
		return f(ctx, func(yield func(In) bool) {
			for rows := range batches {
				for _, row := range rows {
					if !yield(row) {
						return
					}
				}
			}
		}, out.add)
	})
}

// ForeachFunc registers a function that consumes a partition, for [DataFrame.ForeachPartition].
func ForeachFunc[In any](name string, f func(ctx context.Context, rows iter.Seq[In]) error) Function {
	return PartitionFunc(name, func(ctx context.Context, rows iter.Seq[In], _ func(struct{}) bool) error { return f(ctx, rows) })
}

// Map has the rows that a [MapFunc] returns.
func (df *DataFrame) Map(f Function) *DataFrame { return df.MapPartitions(f) }

// FlatMap has the rows that a [FlatMapFunc] emits.
func (df *DataFrame) FlatMap(f Function) *DataFrame { return df.MapPartitions(f) }

// MapPartitions has the rows that a [PartitionFunc] emits.
func (df *DataFrame) MapPartitions(f Function) *DataFrame {
	if f.err != nil {
		return df.then(ast.Invalid{Err: fmt.Errorf("%s: %w", f.name, f.err)})
	} else if f.in == nil {
		return df.then(ast.Invalid{Err: errors.New("the Function is empty; make it with MapFunc or the like")})
	}
	return df.then(ast.AsGo{Type: f.in}).then(ast.Apply{Name: f.name, Schema: f.out.Schema()})
}

// ForeachPartition runs a [ForeachFunc] on each partition, on the executors.
func (df *DataFrame) ForeachPartition(ctx context.Context, f Function) error {
	return df.MapPartitions(f).act(callSite(), func(q *session.Query) error {
		return q.Stream(ctx, func(*vector.Batch) error { return nil })
	})
}
