package plans

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/bobbin/bobbin/appmaster/frame"
)

// relation is one query, for bobbin and for DuckDB.
type relation struct {
	df      *frame.DataFrame
	sql     string
	columns []term
	most    int // rows, at most
}

// planner draws queries. The same seed gives the same query in any session.
type planner struct {
	*rand.Rand
	t       *testing.T
	session *frame.Session
	dir     string
	names   int
	made    []relation // for use again, as in a self-join
}

func (p *planner) over(r relation) expressions { return expressions{p.Rand, r.columns} }

func columnsOf(terms []term) (columns []any) {
	for _, t := range terms {
		columns = append(columns, t.column)
	}
	return columns
}

func sqlOf(terms []term) string {
	texts := make([]string, len(terms))
	for i, t := range terms {
		texts[i] = t.sql
	}
	return strings.Join(texts, ", ")
}

// name gives terms new names. It returns them as a select list, and as the columns that result.
func (p *planner) name(terms []term) (named, columns []term) {
	for _, t := range terms {
		p.names++
		name := fmt.Sprint("c", p.names)
		named = append(named, term{t.column.As(name), t.sql + " as " + name, t.kind})
		columns = append(columns, term{frame.Col(name), name, t.kind})
	}
	return named, columns
}

func (p *planner) project(r relation, terms []term) relation {
	named, columns := p.name(terms)
	return relation{r.df.Select(columnsOf(named)...), fmt.Sprintf("select %s from (%s)", sqlOf(named), r.sql), columns, r.most}
}

func (p *planner) some(least, most int, draw func() term) (terms []term) {
	for range least + p.IntN(most-least+1) {
		terms = append(terms, draw())
	}
	return terms
}

func (p *planner) table() relation {
	rows := pick(p.Rand, tableSizes...)
	path := fmt.Sprintf("%s/%d", p.dir, rows)
	r := relation{df: p.session.ReadParquet(path), sql: "from '" + path + "/*.parquet'", most: rows}
	for i, k := range tableKinds {
		if name := fmt.Sprint("t", i); i < 2 || p.IntN(5) < 2 {
			r.columns = append(r.columns, term{frame.Col(name), name, k}.canonical())
		}
	}
	return p.project(r, r.columns)
}

func (p *planner) relation(depth int) relation {
	if len(p.made) > 0 && p.IntN(8) == 0 {
		return pick(p.Rand, p.made...)
	}
	if depth == 0 {
		return p.table()
	}
	r := p.relation(depth - 1)
	e := p.over(r)
	switch p.IntN(32) {
	case 27, 28:
		r = p.exploded(r)
	case 29:
		r = p.pivoted(r)
	case 13, 14, 15, 16:
		r = p.subquery(r, p.relation(p.IntN(depth)))
	case 17:
		r = p.groupBySets(r)
	case 18:
		r = p.offset(r)
	case 19:
		r = p.compared(p.withoutMaps(r))
	case 20, 21:
		r = p.noisy(r)
	case 22:
		r = p.seeded(r)
	case 23:
		r = p.selfJoin(r)
	case 24:
		r = p.doubled(r)
	case 25, 26:
		r = p.rerouted(r)
	case 0, 1:
		r = p.filtered(r, e.of(boolean, 1+p.IntN(3)))
	case 30, 31:
		r = p.opened(r)
	case 2:
		r = p.project(r, p.some(1, 5, func() term { return e.any(p.IntN(4)) }))
	case 3, 4, 5:
		r = p.join(r, p.relation(p.IntN(depth)))
	case 6, 7:
		r = p.group(r)
	case 8, 12:
		r = p.window(r)
	case 9:
		other := p.relation(p.IntN(depth))
		var matching []term
		for _, column := range r.columns {
			matching = append(matching, p.over(other).of(column.kind, p.IntN(2)))
		}
		r = union(r, p.project(other, matching))
	case 10:
		r = p.top(r, pick(p.Rand, 0, 1, 10, 5000))
	default:
		if r = p.project(r, p.some(1, 3, func() term { return e.any(0) })); p.IntN(2) == 0 {
			r.df = r.df.Repartition(3, r.columns[0].column)
		}
		r = p.withoutMaps(r)
		r.df, r.sql = r.df.Distinct(), fmt.Sprintf("select distinct * from (%s)", r.sql)
	}
	p.made = append(p.made, r)
	return r
}

func (p *planner) filtered(r relation, condition term) relation {
	r.df, r.sql = r.df.Filter(condition.column), fmt.Sprintf("from (%s) where %s", r.sql, condition.sql)
	return r
}

func union(r, other relation) relation {
	r.df, r.sql, r.most = r.df.Union(other.df), fmt.Sprintf("(%s) union all (%s)", r.sql, other.sql), r.most+other.most
	return r
}

// compared intersects r with some of its own rows, or subtracts them.
func (p *planner) compared(r relation) relation {
	other, how := p.filtered(r, p.over(r).of(boolean, 1)), p.IntN(4)
	if p.IntN(2) == 0 {
		r = union(r, r)
	}
	r.df = []func(*frame.DataFrame) *frame.DataFrame{r.df.Intersect, r.df.IntersectAll, r.df.Subtract, r.df.ExceptAll}[how](other.df)
	r.sql = fmt.Sprintf("(%s) %s (%s)", r.sql, []string{"intersect", "intersect all", "except", "except all"}[how], other.sql)
	return r
}

func (p *planner) offset(r relation) relation {
	r = p.sorted(r)
	skipped, kept := pick(p.Rand, 0, 1, 20, 4100), pick(p.Rand, 3, r.most)
	r.df, r.sql = r.df.Offset(skipped), fmt.Sprintf("%s offset %d", r.sql, skipped)
	if kept < r.most {
		r.df, r.sql, r.most = r.df.Limit(kept), fmt.Sprintf("%s limit %d", r.sql, kept), kept
	}
	return r
}

// order sorts by the columns in some order, so that only equal rows tie.
func (p *planner) order(columns []term) (keys []term) {
	for _, i := range p.Perm(len(columns)) {
		c := columns[i].key()
		keys = append(keys, pick(p.Rand, term{c.column, c.sql + " nulls first", c.kind}, term{c.column.Desc(), c.sql + " desc nulls last", c.kind},
			term{c.column.Asc().NullsLast(), c.sql + " nulls last", c.kind}))
	}
	return keys
}

func (p *planner) sorted(r relation) relation {
	keys := p.order(r.columns)
	r.df, r.sql = r.df.OrderBy(columnsOf(keys)...), fmt.Sprintf("from (%s) order by %s", r.sql, sqlOf(keys))
	return r
}

func (p *planner) top(r relation, n int) relation {
	r = p.sorted(r)
	r.df, r.sql, r.most = r.df.Limit(n), fmt.Sprintf("%s limit %d", r.sql, n), min(r.most, n)
	return r
}

// fewEnough cuts r down to where it can be paired with each row of other.
func (p *planner) fewEnough(r, other relation) relation {
	const mostPairs = 400_000
	if r.most*other.most > mostPairs {
		return p.top(r, mostPairs/other.most)
	}
	return r
}

func (p *planner) renamed(r relation) relation {
	return p.project(r, r.columns[:min(len(r.columns), 9)])
}

func (p *planner) joinCondition(left, right relation) term {
	both := slices.Concat(left.columns, right.columns)
	conditions := p.some(0, 2, func() term {
		a := p.over(left).any(p.IntN(4) / 3)
		b := p.over(right).of(a.kind, 0)
		a, b = a.key(), b.key()
		equal := of(a.column.Eq(b.column), boolean, "%s = %s", a, b)
		return pick(p.Rand, equal, equal, of(a.column.EqNullSafe(b.column), boolean, "%s is not distinct from %s", a, b))
	})
	if len(conditions) == 0 || p.IntN(2) == 0 {
		conditions = append(conditions, expressions{p.Rand, both}.of(boolean, 2))
	}
	on := conditions[0]
	for _, condition := range conditions[1:] {
		on = of(on.column.And(condition.column), boolean, "%s and %s", on, condition)
	}
	return on
}

func (p *planner) join(left, right relation) relation {
	right = p.renamed(p.fewEnough(right, left))
	on, both := p.joinCondition(left, right), slices.Concat(left.columns, right.columns)
	if p.IntN(5) == 0 {
		right.df = right.df.Hint(pick(p.Rand, "broadcast", "merge"))
	}
	how := pick(p.Rand, frame.Inner, frame.Inner, frame.Left, frame.Right, frame.Full, frame.Semi, frame.Anti)
	joined := relation{df: left.df.Join(right.df, on.column, how), columns: both, most: (left.most + 1) * (right.most + 1)}
	joined.sql = fmt.Sprintf("from (%s) %s join (%s) on %s", left.sql, how, right.sql, on.sql)
	if how == frame.Semi || how == frame.Anti {
		joined.columns, joined.most = left.columns, left.most
	}
	return joined
}

// aggregates draws the results of an aggregation, after any that are given.
func (p *planner) aggregates(r relation, given ...term) (computed []frame.Column, aggregates, results []term) {
	e := p.over(r)
	aggregates, results = p.name(append(given, p.some(1, 4, func() term {
		switch a, n := e.any(0), e.leaf(integer).small(); p.IntN(9) {
		case 0, 1:
			return of(frame.CountDistinct(a.column), integer, "count(distinct %s)", a)
		case 2:
			return of(frame.SumDistinct(n.column), integer, "sum(distinct %s)", n).as(integer)
		case 3:
			k := pick(p.Rand, numbers, pairs)
			a = e.of(elements[k], p.IntN(2))
			all := pick(p.Rand, of(frame.CollectList(a.column), k, "list(%s)", a), of(frame.CollectSet(a.column), k, "list(distinct %s)", a))
			all = of(all.column, k, "coalesce(list_filter(%s, lambda e: e is not null), [])", all).inOrder()
			return of(frame.Slice(all.column, 1, 5), k, "%s[1:5]", all)
		}
		return e.aggregate(func(t term) term { return t })
	})...))
	for _, aggregate := range aggregates {
		computed = append(computed, aggregate.column)
	}
	return computed, aggregates, results
}

func (p *planner) groupBySets(r relation) relation {
	keys := slices.Clone(r.columns[:min(len(r.columns), 3)])
	p.Shuffle(len(keys), func(i, j int) { keys[i], keys[j] = keys[j], keys[i] })
	first, all := keys[0], columnsOf(keys)
	groups, clause := r.df.Rollup(all...), "rollup("+sqlOf(keys)+")"
	switch p.IntN(3) {
	case 0:
		groups, clause = r.df.Cube(all...), "cube("+sqlOf(keys)+")"
	case 1:
		groups, clause = r.df.GroupingSets([][]any{all, {}, all[:1], {}}, all...), "grouping sets (("+sqlOf(keys)+"), (), ("+first.sql+"), ())"
	}
	computed, aggregates, results := p.aggregates(r, of(frame.Grouping(first.column), integer, "grouping(%s)", first).as(integer),
		of(frame.GroupingID(), integer, "grouping("+sqlOf(keys)+")"))
	// Of no rows, Spark makes no grand total, and DuckDB does.
	sql := fmt.Sprintf("select %s from (%s) group by %s having count(*) > 0", sqlOf(slices.Concat(keys, aggregates)), r.sql, clause)
	return relation{groups.Agg(computed...), sql, slices.Concat(keys, results), 8 * r.most}
}

func (p *planner) group(r relation) relation {
	e := p.over(r)
	keys, columns := p.name(p.some(0, 3, func() term { return e.any(p.IntN(2)) }))
	computed, aggregates, results := p.aggregates(r)
	sql := fmt.Sprintf("select %s from (%s)", sqlOf(slices.Concat(keys, aggregates)), r.sql)
	if len(keys) > 0 {
		sql += " group by " + "1,2,3"[:2*len(keys)-1]
	}
	return relation{r.df.GroupBy(columnsOf(keys)...).Agg(computed...), sql, slices.Concat(columns, results), max(r.most, 1)}
}

// bounds draws a window's frame, whose ends are unbounded, the current row, or one of the distances away.
func (p *planner) bounds(distances ...int64) (from, to int64, sql string) {
	draw := func(unbounded int64) int64 {
		return pick(p.Rand, unbounded, frame.CurrentRow, pick(p.Rand, distances...), -pick(p.Rand, distances...))
	}
	from, to = draw(frame.UnboundedPreceding), draw(frame.UnboundedFollowing)
	from, to = min(from, to), max(from, to)
	words := strings.NewReplacer(fmt.Sprint(int64(frame.UnboundedFollowing)), "unbounded")
	spell := func(bound int64) string {
		switch {
		case bound < 0:
			return words.Replace(fmt.Sprint(-bound, " preceding"))
		case bound > 0:
			return words.Replace(fmt.Sprint(bound, " following"))
		}
		return "current row"
	}
	return from, to, " between " + spell(from) + " and " + spell(to)
}

func (p *planner) window(r relation) relation {
	e, total := p.over(r), p.IntN(2) == 0
	partition, order := p.some(0, 2, func() term { return pick(p.Rand, r.columns...) }), p.order(r.columns)
	measured := !total && p.IntN(3) > 0
	if measured {
		order = p.order([]term{e.measure()})
	} else if !total {
		order = order[:1]
	}
	window, clause := frame.Window{}.PartitionBy(columnsOf(partition)...).OrderBy(columnsOf(order)...), "order by "+sqlOf(order)
	if len(partition) > 0 {
		clause = "partition by " + sqlOf(partition) + " " + clause
	}
	within := func(w frame.Window, rows string) func(term) term {
		return func(t term) term {
			return term{t.column.Over(w), t.call() + " over (" + clause + rows + ")", t.kind}
		}
	}
	over, a := within(window, ""), e.any(0)
	choices := []term{over(of(frame.Rank(), integer, "rank()")), over(of(frame.DenseRank(), integer, "dense_rank()")), e.aggregate(over)}
	from, to, between := p.bounds(0)
	choices = append(choices, e.aggregate(within(window.RangeBetween(from, to), " range"+between)))
	if from, to, between = p.bounds(1, 2, 3, 50, 5000); total {
		rows := within(window.RowsBetween(from, to), " rows"+between)
		choices = append(choices, e.aggregate(rows), e.aggregate(rows), e.positional(rows))
		choices = append(choices, over(of(frame.RowNumber(), integer, "row_number()")), over(of(frame.Ntile(3), integer, "ntile(3)")),
			over(of(frame.Lag(a.column, 2), a.kind, "lag(%s, 2)", a)), over(of(frame.Lead(a.column, 1), a.kind, "lead(%s, 1)", a)))
	} else if measured {
		choices = []term{e.aggregate(within(window.RangeBetween(from, to), " range"+between))}
	}
	// Equal rows may swap the results of two functions, so there is one.
	result := pick(p.Rand, choices...)
	return p.project(r, append(slices.Clone(r.columns), result.as(result.kind)))
}
