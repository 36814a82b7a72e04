package function

import (
	"slices"

	"github.com/bobbin/bobbin/appmaster/engine/vector"
	"github.com/bobbin/bobbin/appmaster/internal/engine/expr"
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

// ifAnyBranch takes conditions and values in turn, and perhaps a last value. None after a literal true is reached.
func ifAnyBranch(args []Value) bool {
	for ; len(args) > 1; args = args[2:] {
		if condition := args[0]; args[1].Nullable || condition.IsConstant() && !condition.Computed && condition.Value.Ints[0] == 1 {
			return args[1].Nullable
		}
	}
	return len(args) == 0 || args[0].Nullable
}

// asCoerced returns args with the nullability that they have after the casts that the kernels gave them.
func (b *builder) asCoerced(args []Value) []Value {
	args = slices.Clone(args)
	for i, arg := range args {
		args[i].Nullable = arg.Nullable || slices.Contains(b.weakened, arg.Expr)
	}
	return args
}

// Cast converts v to t. With try, a value that doesn't fit is null.
func Cast(m expr.Mode, v Value, t vector.Type, try bool) (Value, error) {
	cast, nullable := m.Cast, castMakesNullable(v.Type, t)
	if try {
		cast, nullable = m.TryCast, !isUpCast(v.Type, t)
	}
	e, err := cast(v.Expr, t)
	if err != nil {
		return Value{}, err
	}
	return Value{e.AsComputed(), v.Nullable || nullable}, nil
}

// isUpCast holds for the casts that Spark takes never to fail.
func isUpCast(from, to vector.Type) bool {
	switch pair := [2]vector.Kind{from.Kind, to.Kind}; {
	case from.IsNested():
		return slices.EqualFunc(from.Children(), to.Children(), isUpCast)
	case from.IsNumeric() && to.IsNumeric() && from.Kind != vector.KindDecimal && to.Kind != vector.KindDecimal:
		return from.Kind <= to.Kind
	case from.Kind == vector.KindDecimal && to.Layout() == vector.LayoutFloats:
		return false
	case pair == [2]vector.Kind{vector.KindString, vector.KindBinary}, pair == [2]vector.Kind{vector.KindTimestamp, vector.KindInt64},
		pair == [2]vector.Kind{vector.KindInt64, vector.KindTimestamp}, from.Kind == vector.KindDate && to.Layout() == vector.LayoutInts:
		return true
	}
	return expr.IsSafeCast(from, to)
}

// failsToNull reports whether a call may give a null where in ANSI mode it would fail.
func failsToNull(call *expr.Expr) bool {
	switch call.Op {
	case "+", "-", "*":
		return call.Mode.Legacy && call.Type.Kind == vector.KindDecimal
	case expr.OpCast:
		return failsToNull(call.Args[0])
	}
	return false
}

// castMakesNullable holds for the casts that Spark takes to give nulls, even in ANSI mode.
func castMakesNullable(from, to vector.Type) bool {
	switch {
	case from.Equal(to), from.Kind == vector.KindNull, to.Kind == vector.KindString, to.Kind == vector.KindBinary:
		return false
	case from.Kind == vector.KindString:
		return true
	case from.Kind == vector.KindTimestamp && to.IsInteger():
		return to.Kind != vector.KindInt64
	case from.Kind == vector.KindDate:
		return to.Kind != vector.KindTimestamp
	case to.Kind == vector.KindDate:
		return from.Kind != vector.KindTimestamp
	case to.Kind == vector.KindDecimal:
		hasRoom := to.Precision-to.Scale > from.Precision-from.Scale && (from.Kind == vector.KindDecimal || from.Kind == vector.KindBool)
		return !hasRoom && !expr.IsSafeCast(from, to)
	case to.Kind == vector.KindTimestamp:
		return from.Layout() == vector.LayoutFloats
	}
	return from.IsNumeric() && !from.IsInteger() && to.IsInteger()
}
