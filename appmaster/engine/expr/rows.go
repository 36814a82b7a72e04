package expr

import (
	"fmt"

	"github.com/bobbin/bobbin/appmaster/engine/vector"
)

// maxBatchText keeps a batch's strings well within what a span can address.
const maxBatchText = 1 << 30

var errTextTooLong = fmt.Errorf("the strings of one batch pass %d MiB; make shorter ones", maxBatchText>>20)

// perRow makes a kernel of a function that sets one row, which isn't null.
func perRow(set func(out *vector.Vector, args []*vector.Vector, i int) error) Kernel {
	return func(out *vector.Vector, args []*vector.Vector) error {
		clear(out.Spans)
		for i := range out.Len() {
			if !out.IsNull(i) {
				if err := set(out, args, i); err != nil {
					return err
				}
			}
		}
		return nil
	}
}

// buildsText makes a kernel of a function that appends one row's string.
func buildsText(appendRow func(dst []byte, args []*vector.Vector, i int) []byte) Kernel {
	return perRow(func(out *vector.Vector, args []*vector.Vector, i int) error {
		start := len(out.Bytes)
		if out.Bytes = appendRow(out.Bytes, args, i); len(out.Bytes) > maxBatchText {
			return errTextTooLong
		}
		out.Spans[i] = vector.Span{Start: uint32(start), End: uint32(len(out.Bytes))}
		return nil
	})
}

// cutsText makes a kernel of a function that picks a part of its first argument, which is then not copied.
func cutsText(part func(text []byte, args []*vector.Vector, i int) (from, to int)) Kernel {
	return func(out *vector.Vector, args []*vector.Vector) error {
		out.Borrow(args[0].Bytes)
		for i, span := range args[0].Spans {
			from, to := part(args[0].BytesAt(i), args, i)
			out.Spans[i] = vector.Span{Start: span.Start + uint32(from), End: span.Start + uint32(to)}
		}
		return nil
	}
}

// computesInt makes a kernel of a function that can't fail, even on what lies under a null.
func computesInt(compute func(args []*vector.Vector, i int) int64) Kernel {
	return func(out *vector.Vector, args []*vector.Vector) error {
		for i := range out.Ints {
			out.Ints[i] = compute(args, i)
		}
		return nil
	}
}

// registerTotal declares a function that no row makes fail, and that needs no preparation.
func registerTotal(name string, bind binder, kernel Kernel) {
	register(name, function{bind: bind, kernel: stateless(kernel), total: true})
}

// registerPrepared declares a function whose argument at a position is a constant string, such as a pattern. prepare
// also runs when the call is made, so that a wrong pattern is an error then.
func registerPrepared(name string, f function, position int, prepare func(constant string) (Kernel, error)) {
	registerPreparedIn(name, f, position, func(_ Mode, constant string) (Kernel, error) { return prepare(constant) })
}

// registerPreparedIn is registerPrepared for a kernel that depends on the mode.
func registerPreparedIn(name string, f function, position int, prepare func(m Mode, constant string) (Kernel, error)) {
	bind := f.bind
	f.bind = func(m Mode, args []*Expr) (vector.Type, error) {
		t, err := bind(m, args)
		if err != nil {
			return t, err
		}
		if !args[position].IsConstant() {
			return t, fmt.Errorf("%v must be a constant", args[position])
		}
		_, err = prepare(m, args[position].Value.StringAt(0))
		return t, err
	}
	f.kernel = func(call *Expr) Kernel {
		kernel, _ := prepare(call.Mode, call.Args[position].Value.StringAt(0))
		return kernel
	}
	register(name, f)
}

// takesAll binds a function of at least one argument, all of one type.
func takesAll(result, param vector.Type) binder {
	return func(m Mode, args []*Expr) (vector.Type, error) {
		params := make([]vector.Type, max(1, len(args)))
		for i := range params {
			params[i] = param
		}
		return takes(result, params...)(m, args)
	}
}
