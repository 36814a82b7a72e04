package expr

import (
	"errors"

	"github.com/bobbin/bobbin/appmaster/engine/vector"
)

// OpConcatLists has the elements of any number of lists. It is null if one is.
const OpConcatLists = "concat_lists"

func init() {
	register("array", function{bind: bindArray, kernel: array, total: true, seesNulls: true})
	register(OpConcatLists, function{bind: func(m Mode, args []*Expr) (vector.Type, error) { return m.unify(args) }, kernel: concatLists, total: true})
	register("array_insert", function{kernel: arrayInsert, seesNulls: true, bind: onList(func(m Mode, list vector.Type, args []*Expr) (vector.Type, error) {
		common, err := ElementType(*list.Elem, args[2].Type, false)
		if err != nil {
			return list, err
		}
		return takes(vector.List(common), vector.List(common), vector.Int32, common)(m, args)
	})})
}

var errPositionZero = errors.New("there is no position 0 (INVALID_INDEX_OF_ZERO); the first is 1, and the last -1")

func bindArray(m Mode, args []*Expr) (vector.Type, error) {
	element, err := m.unify(args)
	return vector.List(element), err
}

// array copies each argument at once, and then takes their rows in turn.
func array(call *Expr) Kernel {
	var rows []int32
	all := vector.New(*call.Type.Elem)
	return func(out *vector.Vector, args []*vector.Vector) error {
		all.Reset()
		rows = vector.Sized(rows, out.Len()*len(args))
		for k, arg := range args {
			for i := range out.Spans {
				rows[i*len(args)+k] = int32(k*len(out.Spans) + i)
			}
			all.Append(arg, nil)
		}
		for i := range out.Spans {
			out.Spans[i] = vector.Span{Start: uint32(i * len(args)), End: uint32((i + 1) * len(args))}
		}
		out.Elems.Take(all, rows)
		return nil
	}
}

// pool holds copies of the elements of several vectors, so that a result can take its rows from one.
type pool struct {
	values *vector.Vector
	rows   []int32
}

// add copies the elements of the lists that out has no null for, and sets spans to where they are.
func (p *pool) add(spans []vector.Span, out, lists *vector.Vector) ([]vector.Span, error) {
	spans, p.rows = vector.Sized(spans, out.Len()), p.rows[:0]
	for i, span := range lists.Spans {
		start := p.values.Len() + len(p.rows)
		if start+span.Len() > maxBatchEntries {
			return spans, errTooManyEntries
		} else if !out.IsNull(i) {
			p.rows = appendSpan(p.rows, span)
		}
		spans[i] = vector.Span{Start: uint32(start), End: uint32(p.values.Len() + len(p.rows))}
	}
	if len(p.rows) > 0 {
		p.values.Append(lists.Elems, p.rows)
	}
	return spans, nil
}

// arrange makes out's lists of rows of the pool.
func (p *pool) arrange(out *vector.Vector, args []*vector.Vector, next arranger) (err error) {
	if p.rows, err = arrange(p.rows, out, args, next); err == nil {
		out.Elems.TakeOrNull(p.values, p.rows)
	}
	return err
}

func concatLists(call *Expr) Kernel {
	p, spans := pool{values: vector.New(*call.Type.Elem)}, make([][]vector.Span, len(call.Args))
	return func(out *vector.Vector, args []*vector.Vector) (err error) {
		p.values.Reset()
		for k, lists := range args {
			if spans[k], err = p.add(spans[k], out, lists); err != nil {
				return err
			}
		}
		return p.arrange(out, args, func(rows []int32, _ *vector.Vector, _ []*vector.Vector, i int) ([]int32, error) {
			for _, of := range spans {
				rows = appendSpan(rows, of[i])
			}
			return rows, nil
		})
	}
}

// arrayInsert fills with nulls up to a position that lies outside the list.
func arrayInsert(call *Expr) Kernel {
	var spans []vector.Span
	p := pool{values: vector.New(*call.Type.Elem)}
	return func(out *vector.Vector, args []*vector.Vector) (err error) {
		addNulls(out, args[0])
		addNulls(out, args[1])
		p.values.Reset()
		p.values.Append(args[2], nil)
		if spans, err = p.add(spans, out, args[0]); err != nil {
			return err
		}
		return p.arrange(out, args, func(rows []int32, _ *vector.Vector, args []*vector.Vector, i int) ([]int32, error) {
			position, n := args[1].Ints[i], int64(spans[i].Len())
			if position == 0 {
				return rows, errPositionZero
			} else if max(position, -position) > maxBatchEntries {
				return rows, errTooManyEntries
			}
			at := fromOne(spans[i], position) + int64(vector.Bit(position < 0))
			for k := min(at, 0); k <= max(at, n); k++ {
				if k == at {
					rows = append(rows, int32(i))
				}
				if k < max(at, n) {
					rows = append(rows, int32(rowAt(spans[i], k)))
				}
			}
			return rows, nil
		})
	}
}
