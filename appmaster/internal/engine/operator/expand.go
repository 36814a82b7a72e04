package operator

import (
	"slices"

	"github.com/bobbin/bobbin/appmaster/engine/vector"
	"github.com/bobbin/bobbin/appmaster/internal/engine/expr"
)

// Explode replaces the last Lists columns, which in each row are lists of one length, with their elements, one to a row.
type Explode struct {
	Child Operator
	Lists int
}

func (op *Explode) open(s scope) Stream {
	child := op.Child.open(s)
	first, types := len(child.Types)-op.Lists, slices.Clone(child.Types)
	for i := first; i < len(types); i++ {
		types[i] = *types[i].Elem
	}
	out := vector.NewBatch(types)
	var rows, places, elems []int32
	flush := func(b *vector.Batch, emit Emit) error {
		for i, column := range b.Columns[:first] {
			out.Columns[i].Take(column, rows)
		}
		for i, list := range b.Columns[first:] {
			elems = vector.Sized(elems, len(rows))
			spans, places, elems := list.Spans, places[:len(rows)], elems[:len(rows)] // which the loop then needn't load again
			for j, row := range rows {
				elems[j] = int32(spans[row].Start) + places[j]
			}
			out.Columns[first+i].Take(list.Elems, elems)
		}
		out.Len, rows, places = len(rows), rows[:0], places[:0]
		return out.Each(emit)
	}
	return Stream{types, func(emit Emit) error {
		return child.Run(func(b *vector.Batch) error {
			for row, span := range b.Columns[first].Spans {
				if b.Columns[first].IsNull(row) {
					continue
				}
				for place := range span.Len() {
					if rows, places = append(rows, int32(row)), append(places, int32(place)); len(rows) == vector.BatchRows {
						if err := flush(b, emit); err != nil {
							return err
						}
					}
				}
			}
			return flush(b, emit)
		})
	}}
}

// Expand gives each batch once for each of its variants, which list the output as columns and constants.
type Expand struct {
	Child    Operator
	Variants [][]*expr.Expr
}

func (op *Expand) open(s scope) Stream {
	child, types := op.Child.open(s), expr.Types(op.Variants[0])
	constants, out := vector.NewBatch(types), vector.NewBatch(types)
	return Stream{types, func(emit Emit) error {
		return child.Run(func(b *vector.Batch) error {
			for _, variant := range op.Variants {
				for i, e := range variant {
					if e.IsColumn() {
						out.Columns[i] = b.Columns[e.ID]
					} else {
						out.Columns[i] = constants.Columns[i]
						out.Columns[i].Repeat(e.Value, 0, b.Len)
					}
				}
				out.Len = b.Len
				if err := emit(out); err != nil {
					return err
				}
			}
			return s.ctx.Err()
		})
	}}
}
