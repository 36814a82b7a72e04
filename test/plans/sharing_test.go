package plans

import (
	"fmt"
	"math/rand/v2"
	"slices"

	"github.com/bobbin/bobbin/appmaster/frame"
)

// noise is another number each time that it is called.
var noise = frame.Func1("noise", func(int) (int64, error) { return rand.Int64(), nil })

// randomSeed is that of Rand, whose first numbers are in a table for DuckDB.
const randomSeed, randomRows = 7, 20_000

// noisy uses a random column in ways that give known rows only if it is computed once for each row.
func (p *planner) noisy(r relation) relation {
	p.names++
	name := fmt.Sprint("noise", p.names)
	n := frame.Col(name)
	marked := r.df.WithColumn(name, pick(p.Rand, noise(0), noise(0), frame.Rand().Mul(float64(1<<53)).Cast("bigint")))
	heads := n.Mod(2).Eq(0)
	switch p.IntN(4) {
	case 0:
		r.df = marked.Filter(heads).Union(marked.Filter(heads.Not())).Drop(name)
	case 1:
		r.df = marked.Select(name).Join(marked, name, pick(p.Rand, frame.Inner, frame.Left, frame.Full)).Drop(name)
	case 2:
		r.df = marked.Filter(n.In(marked.Select(name))).Drop(name)
	default:
		groups := marked.GroupBy(n.Mod(5)).Agg(frame.Count("*").As("rows"), frame.CountDistinct(n).As("a"), frame.CountDistinct(n.Neg()).As("b"))
		total := frame.Coalesce(frame.Sum(frame.Col("rows").Add(frame.Col("a")).Add(frame.Col("b"))), 0)
		return p.project(relation{groups, r.sql, nil, 1}, []term{of(total, integer, "3 * count(*)")})
	}
	return r
}

// seeded adds Rand to rows that are in one order by every route.
func (p *planner) seeded(r relation) relation {
	r = p.top(r, randomRows)
	keys := p.order(r.columns)
	r.df = r.df.OrderBy(columnsOf(keys)...).Coalesce(1)
	r.sql = fmt.Sprintf("from (select *, row_number() over (order by %s) - 1 as place from (%s)) join '%s/random/*.parquet' using (place)", sqlOf(keys), r.sql, p.dir)
	return p.project(r, append(slices.Clone(r.columns), of(frame.Floor(frame.Rand(randomSeed).Mul(1000)), integer, "floor(drawn * 1000)").as(integer)))
}

// selfJoin joins a frame with itself, or with what is made from it, and tells the sides apart by their aliases.
func (p *planner) selfJoin(r relation) relation {
	if r.most > 300 {
		r = p.top(r, 300)
	}
	right := r
	if p.IntN(2) == 0 {
		right = p.filtered(r, p.over(r).of(boolean, 1))
	}
	side := func(r relation, alias string) relation {
		r.df, r.columns = r.df.Alias(alias), slices.Clone(r.columns[:min(len(r.columns), 7)])
		for i, c := range r.columns {
			r.columns[i] = term{frame.Col(alias + "." + c.sql), alias + "." + c.sql, c.kind}
		}
		return r
	}
	left, right := side(r, "l"), side(right, "r")
	on, how := p.joinCondition(left, right), pick(p.Rand, frame.Inner, frame.Left, frame.Full)
	named, columns := p.name(slices.Concat(left.columns, right.columns))
	sql := fmt.Sprintf("select %s from (%s) l %s join (%s) r on %s", sqlOf(named), left.sql, how, right.sql, on.sql)
	return relation{left.df.Join(right.df, on.column, how).Select(columnsOf(named)...), sql, columns, (r.most + 1) * (r.most + 1)}
}

// doubled uses each frame twice, several times over, which the planner must cut short.
func (p *planner) doubled(r relation) relation {
	for range 2 + p.IntN(5) {
		e := p.over(r)
		condition, changed := e.of(boolean, 1), slices.Clone(r.columns)
		at := p.IntN(len(changed))
		changed[at] = e.of(changed[at].kind, 1)
		p.names++
		shared := r
		shared.sql = fmt.Sprint("from s", p.names)
		both := union(p.filtered(shared, condition), p.project(p.filtered(shared, of(condition.column.Not(), boolean, "not %s", condition)), changed))
		r.df, r.sql = both.df, fmt.Sprintf("with s%s as materialized (%s) %s", shared.sql[len("from s"):], r.sql, both.sql)
	}
	return r
}

// rerouted changes how r is computed, and not its rows.
func (p *planner) rerouted(r relation) relation {
	switch p.IntN(5) {
	case 0:
		r.df = r.df.Hint(pick(p.Rand, "broadcast", "merge"))
	case 1:
		r.df = r.df.SortWithinPartitions(columnsOf(p.order(r.columns))...)
	case 2:
		r.df = r.df.Select("*").Cache()
	default:
		df, err := r.df.Checkpoint(p.t.Context())
		if err != nil {
			p.t.Errorf("%v\n%s", err, r.sql)
			return r
		}
		r.df = df
	}
	return r
}
