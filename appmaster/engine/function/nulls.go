package function

import (
	"slices"

	"github.com/bobbin/bobbin/appmaster/engine/expr"
	"github.com/bobbin/bobbin/appmaster/engine/vector"
)

// nulls says whether Spark calls a function's result nullable. That may be so where no row is ever null.
type nulls func(args []Value) bool

func always([]Value) bool { return true }

func never([]Value) bool { return false }

func ifAny(args []Value) bool {
	return slices.ContainsFunc(args, func(v Value) bool { return v.Nullable })
}

func ifAll(args []Value) bool {
	return !slices.ContainsFunc(args, func(v Value) bool { return !v.Nullable })
}

func ifFirst(args []Value) bool { return args[0].Nullable }

func ifAnyBranch(args []Value) bool {
	for i, arg := range args {
		if arg.Nullable && (i%2 == 1 || i == len(args)-1) {
			return true
		}
	}
	return len(args)%2 == 0
}

// asCoerced returns args with the nullability that they have after the casts that a kernel gave them.
func asCoerced(args []Value, call *expr.Expr) []Value {
	args = slices.Clone(args)
	for i, arg := range call.Args[:min(len(call.Args), len(args))] {
		if arg.Op == expr.OpCast && arg.Args[0] == args[i].Expr {
			args[i].Nullable = args[i].Nullable || castMakesNullable(args[i].Type, arg.Type)
		}
	}
	return args
}

// Cast converts v to t. With try, a value that doesn't fit is null.
func Cast(m expr.Mode, v Value, t vector.Type, try bool) (Value, error) {
	if try {
		e, err := m.TryCast(v.Expr, t)
		return Value{e, v.Nullable || !expr.IsSafeCast(v.Type, t)}, err
	}
	e, err := m.Cast(v.Expr, t)
	return Value{e, v.Nullable || castMakesNullable(v.Type, t)}, err
}

// failsToNull reports whether a call may give a null where in ANSI mode it would fail.
func failsToNull(call *expr.Expr) bool {
	switch call.Op {
	case "+", "-", "*", "make_date", "to_timestamp", "to_date":
		return call.Mode.Legacy && (call.Type.Kind == vector.KindDecimal || !call.Type.IsNumeric() && !call.Type.IsInterval())
	case expr.OpCast:
		return failsToNull(call.Args[0])
	}
	return false
}

// castMakesNullable holds for the casts that Spark takes to give nulls, even in ANSI mode.
func castMakesNullable(from, to vector.Type) bool {
	switch {
	case from.Equal(to), to.Kind == vector.KindString, to.Kind == vector.KindBinary:
		return false
	case from.Kind == vector.KindString:
		return true
	case from.Kind == vector.KindTimestamp && to.IsInteger():
		return to.Kind != vector.KindInt64
	case from.Kind == vector.KindDate:
		return to.IsNumeric() || to.Kind == vector.KindBool
	case to.Kind == vector.KindDecimal:
		return !expr.IsSafeCast(from, to)
	case to.Kind == vector.KindTimestamp:
		return from.Layout() == vector.LayoutFloats
	}
	return from.IsNumeric() && !from.IsInteger() && to.IsInteger()
}
