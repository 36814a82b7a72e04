package plans

import (
	"slices"

	"github.com/bobbin/bobbin/appmaster/frame"
)

// subquery filters r by a subquery, or adds one as a column.
func (p *planner) subquery(r, rows relation) relation {
	// With new names on both sides, each name means the same in a frame as in SQL.
	rows = p.renamed(p.fewEnough(rows, r))
	r = p.withoutMaps(p.renamed(r))
	value, isIn := p.subqueryOf(r, rows)
	not := of(value.column.Not(), boolean, "not %s", value)
	if isIn { // As in Spark, both are false where SQL has null.
		value, not = of(value.column, boolean, "coalesce(%s, false)", value), of(not.column, boolean, "coalesce(%s, false)", not)
	}
	if value.kind != boolean || p.IntN(3) == 0 {
		return p.project(r, append(slices.Clone(r.columns), value))
	}
	other := p.over(r).of(boolean, 1)
	return p.filtered(r, pick(p.Rand, value, value, not, not,
		of(value.column.And(other.column), boolean, "%s and %s", value, other), of(other.column.Or(value.column), boolean, "%s or %s", other, value)))
}

func (p *planner) subqueryOf(outer, rows relation) (_ term, isIn bool) {
	correlated := p.IntN(4) > 0
	if correlated {
		rows = p.correlated(outer, rows)
	}
	switch p.IntN(5) {
	case 0:
		return term{rows.df.Exists(), "(exists (" + rows.sql + "))", boolean}, false
	case 1, 2:
		wanted := p.over(outer).any(0)
		rows, wanted = p.project(rows, []term{p.over(rows).of(wanted.kind, 0).key()}), wanted.key()
		return term{wanted.column.In(rows.df), "(" + wanted.sql + " in (" + rows.sql + "))", boolean}, true
	case 3:
		if correlated {
			rows = p.comparing(outer, rows)
		}
		rows = p.top(p.project(rows, []term{pick(p.Rand, rows.columns...)}), 1)
	default:
		// In SQL, an aggregate of just constants may belong to either query.
		value := pick(p.Rand, rows.columns...)
		choices := []term{of(frame.Count("*"), integer, "count(*)"), of(frame.CountDistinct(value.column), integer, "count(distinct %s)", value)}
		if value.kind != index {
			choices = append(choices, value.extreme("max", frame.Max))
		}
		rows = p.project(rows, []term{pick(p.Rand, choices...)})
	}
	return term{rows.df.Scalar(), "(" + rows.sql + ")", rows.columns[0].kind}, false
}

// comparing keeps all rows, by a condition on both queries. Without one, a correlated subquery can't have a top.
func (p *planner) comparing(outer, rows relation) relation {
	o, own := outer.columns[0], rows.columns[0]
	rows.df = rows.df.Filter(o.column.IsNull().Eq(own.column.IsNull()).IsNotNull())
	return rows
}

// correlated has rows depend on outer's columns, and may put more operators above that.
func (p *planner) correlated(outer, rows relation) relation {
	rows = p.filtered(rows, p.joinCondition(outer, rows))
	switch p.IntN(10) {
	case 0:
		return p.group(rows)
	case 1:
		return p.window(rows)
	case 2:
		return p.top(p.comparing(outer, rows), 2)
	case 3:
		return p.project(rows, p.some(1, 3, func() term { return expressions{p.Rand, slices.Concat(rows.columns, outer.columns)}.any(1) }))
	case 4:
		return union(rows, rows)
	case 5:
		return p.subquery(rows, p.top(p.table(), 20))
	}
	return rows
}
