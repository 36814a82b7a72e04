package session

import "github.com/bobbin/bobbin/appmaster/internal/engine/expr"

// Nulls says where a row, taken as a struct of the columns, can be null at any depth.
func (q *Query) Nulls() (row expr.Nulls) {
	for i, column := range q.plan.Columns {
		row.Inside = append(row.Inside, expr.Nulls{Never: !q.Nullable[i], Inside: column.Inside})
	}
	return row
}
