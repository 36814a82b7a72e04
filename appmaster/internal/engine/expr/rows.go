package expr

import (
	"errors"
	"fmt"
	"unicode/utf8"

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
		return setText(out, i, appendRow(out.Bytes, args, i))
	})
}

// setText makes row i what has been appended to out.Bytes.
func setText(out *vector.Vector, i int, extended []byte) error {
	if len(extended) > maxBatchText {
		return errTextTooLong
	}
	out.Bytes, out.Spans[i] = extended, vector.Span{Start: uint32(len(out.Bytes)), End: uint32(len(extended))}
	return nil
}

// errNull is not an error, but has buildsTextOrFails give null.
var errNull = errors.New("null")

// buildsTextOrFails is buildsText for a function that may have no string to give.
func buildsTextOrFails(appendRow func(dst []byte, args []*vector.Vector, i int) ([]byte, error)) Kernel {
	return perRow(func(out *vector.Vector, args []*vector.Vector, i int) error {
		extended, err := appendRow(out.Bytes, args, i)
		if err == nil {
			return setText(out, i, extended)
		} else if errors.Is(err, errNull) {
			out.SetNull(i)
			return nil
		}
		return err
	})
}

// onValidText gives a kernel its first argument as Java would read it, with U+FFFD for what isn't UTF-8.
func onValidText(kernel Kernel) Kernel {
	return func(out *vector.Vector, args []*vector.Vector) error {
		for i := range args[0].Spans {
			if !utf8.Valid(args[0].BytesAt(i)) {
				mended := vector.New(vector.String)
				mended.Resize(out.Len())
				if err := buildsText(makeValidUTF8)(mended, args); err != nil {
					return err
				}
				return kernel(out, append([]*vector.Vector{mended}, args[1:]...))
			}
		}
		return kernel(out, args)
	}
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
