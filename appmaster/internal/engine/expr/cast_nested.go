package expr

import (
	"slices"

	"github.com/bobbin/bobbin/appmaster/engine/vector"
)

// nested casts each child of a list, a map or a struct. Fields go by their positions.
func (c caster) nested(from, to vector.Type) Kernel {
	sources, targets := from.Children(), to.Children()
	if len(sources) != len(targets) && c.op != opReorder {
		return nil
	}
	// A key must not become null.
	if to.Kind == vector.KindMap && (c.Legacy || c.op == OpTryCast) && !IsSafeCast(sources[0], targets[0]) {
		return nil
	}
	origins, kernels := make([]int, len(targets)), make([]Kernel, len(targets))
	for k, target := range targets {
		if origins[k] = k; c.op == opReorder && to.Kind == vector.KindStruct {
			origins[k] = from.Fields().Index(to.Fields()[k].Name)
		}
		if source := sources[origins[k]]; !source.Equal(target) {
			if kernels[k] = c.kernel(source, target); kernels[k] == nil {
				return nil
			}
		}
	}
	var rows []int32
	taken := vector.NewBatch(sources).Columns // without what no row refers to, which must not fail the cast
	return func(out *vector.Vector, args []*vector.Vector) (err error) {
		if rows, err = packEntries(rows, out, args[0]); err != nil || len(rows) == 0 {
			return err
		}
		for k, child := range out.Children() {
			source, in := args[0].Children()[origins[k]], taken[origins[k]]
			if kernels[k] == nil {
				child.Take(source, rows)
				continue
			}
			in.Take(source, rows)
			child.Resize(len(rows))
			addNulls(child, in)
			if err := kernels[k](child, []*vector.Vector{in}); err != nil {
				return err
			}
		}
		return nil
	}
}

// Reorder puts the fields of e's structs, at any depth, in the order of like's, wherever both have the same names.
func Reorder(e *Expr, like vector.Type) *Expr {
	if t := reordered(e.Type, like); !t.Equal(e.Type) {
		return Rearrange(e, t)
	}
	return e
}

// Rearrange gives e a type whose structs have some of the same fields, in any order.
func Rearrange(e *Expr, t vector.Type) *Expr { return fold(ansi.castOf(opReorder, e, t)) }

func reordered(t, like vector.Type) vector.Type {
	models := like.Children()
	if t.Kind != like.Kind || len(t.Children()) != len(models) {
		return t
	}
	if t.Kind == vector.KindStruct {
		fields := slices.Clone(like.Fields())
		for k, field := range fields {
			at := t.Fields().Index(field.Name)
			if at < 0 || like.Fields().Index(field.Name) != k {
				return t
			}
			fields[k] = t.Fields()[at]
		}
		t = vector.Struct(fields...)
	}
	children := t.Children()
	for k, child := range children {
		children[k] = reordered(child, models[k])
	}
	return t.WithChildren(children)
}
