package analyzer

import (
	"slices"

	"github.com/bobbin/bobbin/appmaster/internal/engine/ast"
)

// originOf returns the origin by which Spark without Connect knows a given frame's column. It is nil if a self-join
// within that frame has made the column a new one.
func (r *relation) originOf(c ast.Column) (origin *field) {
	if c.Of == nil {
		return nil
	}
	r.follow(c.Of, func(of *relation) []*field {
		found := matching(of.fields, func(f *field) bool { return f.answersTo(c) })
		if len(found) == 1 && slices.Contains(of.leftmost(found[0].origin), found[0]) {
			origin = found[0].origin
		}
		return nil
	})
	return origin
}

// leftmost returns the fields of r that come from the first use of an origin, which are none if that use left it out.
func (r *relation) leftmost(origin *field) []*field {
	lacks := map[*relation]bool{}
	var visit func(r *relation) (_ []*field, used bool)
	visit = func(r *relation) ([]*field, bool) {
		if lacks[r] {
			return nil, false
		}
		for _, input := range r.from {
			if found, used := visit(input); used {
				return r.carried(found), true
			}
		}
		own := matching(r.fields, func(f *field) bool { return f.origin == origin })
		lacks[r] = len(own) == 0
		return own, len(own) > 0
	}
	found, _ := visit(r)
	return found
}
