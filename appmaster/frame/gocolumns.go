package frame

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/bobbin/bobbin/appmaster/engine/vector"
	"github.com/bobbin/bobbin/appmaster/internal/engine/expr"
	"github.com/bobbin/bobbin/appmaster/internal/engine/function"
	"github.com/bobbin/bobbin/appmaster/internal/engine/govalue"
	"github.com/bobbin/bobbin/appmaster/task"
)

// Func1 registers a Go function of one value, and returns it as a function of a column: PySpark's udf. To get or give
// null, use a pointer. It is called for each row, in any order, and may keep its argument.
//
//	var domain = frame.Func1("domain", func(email string) (string, error) { ... })
//	df.WithColumn("domain", domain("email"))
func Func1[A, R any](name string, f func(A) (R, error)) func(a any) Column {
	a, err := govalue.ColumnOf[A]()
	registered := registerScalar(name, err, []govalue.Field{a.Field}, func(zone *time.Location) scalarLoop[R] {
		a := a
		return func(results []R, args []*vector.Vector, order *callOrder) error {
			as, err := a.Read(args[0], zone)
			if err != nil {
				return task.Fatal(err)
			}
			for i, next := order.first, order.next; i < len(results); i = int(next[i]) {
				if results[i], err = f(as[i]); err != nil {
					return err
				}
			}
			return nil
		}
	})
	return func(a any) Column { return registered(a) }
}

// Func2 is [Func1] for two values. For more, use [MapFunc].
func Func2[A, B, R any](name string, f func(A, B) (R, error)) func(a, b any) Column {
	a, aErr := govalue.ColumnOf[A]()
	b, bErr := govalue.ColumnOf[B]()
	registered := registerScalar(name, errors.Join(aErr, bErr), []govalue.Field{a.Field, b.Field}, func(zone *time.Location) scalarLoop[R] {
		a, b := a, b
		return func(results []R, args []*vector.Vector, order *callOrder) error {
			as, aErr := a.Read(args[0], zone)
			bs, bErr := b.Read(args[1], zone)
			err := task.Fatal(cmp.Or(aErr, bErr))
			if err != nil {
				return err
			}
			for i, next := order.first, order.next; i < len(results); i = int(next[i]) {
				if results[i], err = f(as[i], bs[i]); err != nil {
					return err
				}
			}
			return nil
		}
	})
	return func(a, b any) Column { return registered(a, b) }
}

// A scalarLoop calls a Go function for the rows of a batch, in the given order. There is one for each number of
// arguments, since a second indirect call for each row costs as much as a short function does.
type scalarLoop[R any] func(results []R, args []*vector.Vector, order *callOrder) error

func registerScalar[R any](name string, paramsErr error, params []govalue.Field, newLoop func(*time.Location) scalarLoop[R]) func(...any) Column {
	result, resultErr := govalue.ColumnOf[R]()
	bind := func(m expr.Mode, args []*expr.Expr) (_ Type, err error) {
		err = errors.Join(paramsErr, resultErr)
		for i := 0; i < len(args) && err == nil; i++ {
			args[i], err = m.Pass(args[i], params[i].Reads(args[i].Type))
		}
		return result.Type, err
	}
	op := function.RegisterUser(name, len(params), bind, func(call *expr.Expr) expr.Kernel {
		var order callOrder
		result, loop := result, newLoop(call.Mode.Location())
		return func(v *vector.Vector, args []*vector.Vector) error {
			order.arrange(args)
			if err := loop(result.Slots(v), args, &order); err != nil {
				return fmt.Errorf("%s: %w", name, err)
			}
			return task.Fatal(result.Write(v))
		}
	})
	return func(args ...any) Column {
		columns := make([]Column, len(args))
		for i, arg := range args {
			columns[i] = col(arg)
		}
		return call(op, columns...).As(name + "(" + list(columns) + ")")
	}
}

// callOrder puts together the rows that share a string, where a column has few different ones. Whatever a function
// does with such a string (compare it, loop over it, look it up), the processor then predicts its branches.
//
// It is a linked list, which takes one cheap pass to make, where a counting sort costs nearly all that the order gains.
type callOrder struct {
	first        int
	next         []int32 // of the last row, the number of rows
	links, tails []int32
}

var inTurn = vector.Sequence(nil, 1, vector.BatchRows+1)

func (o *callOrder) arrange(args []*vector.Vector) {
	const leastRun = 16
	n := args[0].Len()
	at := slices.IndexFunc(args, func(v *vector.Vector) bool { return v.Dict != nil && v.Dict.Len() <= n/leastRun })
	if at < 0 {
		o.first, o.next = 0, inTurn
		return
	}
	// Each entry's rows hang from a link of its own, after those of the rows.
	entries := args[at].Dict.Len()
	links, tails := vector.Sized(o.links, n+entries), vector.Sequence(o.tails, n, n+entries)
	for i, code := range args[at].Codes {
		links[tails[code]], tails[code] = int32(i), int32(i)
	}
	following := int32(n)
	for code, tail := range tails {
		links[tail] = following
		following = links[n+code]
	}
	*o = callOrder{int(following), links, links, tails}
}
