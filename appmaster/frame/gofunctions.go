package frame

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"reflect"

	"github.com/bobbin/bobbin/appmaster/engine/expr"
	"github.com/bobbin/bobbin/appmaster/engine/govalue"
	"github.com/bobbin/bobbin/appmaster/engine/operator"
	"github.com/bobbin/bobbin/appmaster/engine/plan"
	"github.com/bobbin/bobbin/appmaster/engine/query"
	"github.com/bobbin/bobbin/appmaster/engine/vector"
	"github.com/bobbin/bobbin/appmaster/task"
)

// Function is a registered Go function of rows. Its rows in and out are structs, or plain values for one column.
// An error that it returns, or a panic, fails the task, which is tried up to spark.task.maxFailures times.
type Function struct {
	name    string
	in, out *govalue.Mapping
	err     error
}

// rowOutput gathers a function's rows into batches.
type rowOutput[T any] struct {
	mapping *govalue.Mapping
	rows    []T
	batch   *vector.Batch
	emit    operator.Emit
	err     error
}

func (o *rowOutput[T]) add(row T) bool {
	if o.rows = append(o.rows, row); len(o.rows) == vector.BatchRows {
		o.flush()
	}
	return o.err == nil
}

func (o *rowOutput[T]) flush() {
	if o.err == nil && len(o.rows) > 0 {
		o.batch.Reset()
		if o.err = task.Fatal(o.mapping.Write(o.batch, reflect.ValueOf(o.rows))); o.err == nil {
			o.err = o.emit(o.batch)
		}
	}
	o.rows = o.rows[:0]
}

// register adapts a function of a partition's rows, which it is given a batch at a time.
func register[In, Out any](name string, run func(ctx context.Context, batches iter.Seq[[]In], out *rowOutput[Out]) error) Function {
	in, inErr := govalue.Of(reflect.TypeFor[In]())
	out, outErr := govalue.Of(reflect.TypeFor[Out]())
	operator.RegisterTransform(name, func(ctx context.Context, env *task.Env, input operator.Stream, emit operator.Emit) error {
		output := &rowOutput[Out]{mapping: out, batch: vector.NewBatch(out.Schema().Types()), emit: emit}
		stopped := errors.New("the function has stopped reading")
		var (
			rows    []In
			readErr error
			started bool
		)
		err := run(context.WithValue(ctx, taskKey{}, env), func(yield func([]In) bool) {
			if started {
				readErr = task.Fatal(fmt.Errorf("%s: a partition's rows can be read only once", name))
				return
			}
			started = true
			readErr = input.Run(func(b *vector.Batch) error {
				rows = vector.Sized(rows, b.Len)
				if err := in.Read(b, reflect.ValueOf(rows)); err != nil {
					return task.Fatal(fmt.Errorf("%s: %w", name, err))
				}
				if output.err != nil || !yield(rows) {
					return stopped
				}
				return nil
			})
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
	return Function{name, in, out, errors.Join(inErr, outErr)}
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
// once no more are wanted. It may keep the row until the batch is full, so don't reuse the slices in it.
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
// If reading fails, rows just ends early, and the task fails whatever f returns.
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
	return df.derive(func(s *scope) (relation, error) {
		if f.err != nil {
			return relation{}, fmt.Errorf("%s: %w", f.name, f.err)
		} else if f.in == nil {
			return relation{}, errors.New("the Function is empty; make it with MapFunc or the like")
		}
		args, err := s.bindMapping(f.in)
		return s.fresh(plan.Apply{Name: f.name, Args: relation{fields: args}.columns()}, f.out.Schema(), s.finish().node), err
	})
}

// ForeachPartition runs a [ForeachFunc] on each partition, on the executors.
func (df *DataFrame) ForeachPartition(ctx context.Context, f Function) error {
	return df.MapPartitions(f).act(ctx, callSite(), func(q query.Query, _ StructType) error {
		return df.session.engine.Collect(ctx, q, true, func(*vector.Batch) error { return nil })
	})
}

// Func1 registers a Go function of one value, and returns it as a function of a column. To get or give null, use a
// pointer.
//
//	var domain = frame.Func1("domain", func(email string) (string, error) { ... })
//	df.WithColumn("domain", domain("email"))
func Func1[A, R any](name string, f func(A) (R, error)) func(a any) Column {
	type args struct{ Argument A }
	registered := registerScalar(name, func(in args) (R, error) { return f(in.Argument) })
	return func(a any) Column { return registered(a) }
}

// Func2 is [Func1] for two values.
func Func2[A, B, R any](name string, f func(A, B) (R, error)) func(a, b any) Column {
	type args struct {
		First  A
		Second B
	}
	registered := registerScalar(name, func(in args) (R, error) { return f(in.First, in.Second) })
	return func(a, b any) Column { return registered(a, b) }
}

func registerScalar[Args, R any](name string, f func(Args) (R, error)) func(...any) Column {
	type result struct{ Result R }
	in, inErr := govalue.Of(reflect.TypeFor[Args]())
	out, outErr := govalue.Of(reflect.TypeFor[result]())
	bind := func(args []*expr.Expr) (t Type, err error) {
		err = errors.Join(inErr, outErr)
		for i := 0; i < len(args) && err == nil; i++ {
			t = out.Fields[0].Type
			args[i], err = expr.Coerce(args[i], in.Fields[i].Reads(args[i].Type))
		}
		return t, err
	}
	op := "go:" + name // apart from the built-in functions
	expr.RegisterUser(op, bind, func(*expr.Expr) expr.Kernel {
		var (
			rows    []Args
			results []result
		)
		return func(v *vector.Vector, args []*vector.Vector) (err error) {
			rows, results = vector.Sized(rows, v.Len()), vector.Sized(results, v.Len())
			err = task.Fatal(in.Read(&vector.Batch{Columns: args, Len: v.Len()}, reflect.ValueOf(rows)))
			for i := 0; i < len(rows) && err == nil; i++ {
				results[i].Result, err = f(rows[i])
			}
			if v.Reset(); err != nil {
				return fmt.Errorf("%s: %w", name, err)
			}
			return task.Fatal(out.Write(&vector.Batch{Columns: []*vector.Vector{v}}, reflect.ValueOf(results)))
		}
	})
	return func(args ...any) Column {
		columns := make([]Column, len(args))
		for i, arg := range args {
			columns[i] = col(arg)
		}
		return call(op, columns...).As(name + "(" + expr.List(columns) + ")")
	}
}
