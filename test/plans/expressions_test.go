package plans

import (
	"fmt"
	"math/rand/v2"
	"strings"

	"github.com/bobbin/bobbin/appmaster/frame"
)

// term is one expression, for bobbin and for DuckDB.
type term struct {
	column frame.Column
	sql    string
	kind   kind
}

func of(column frame.Column, k kind, sql string, args ...term) term {
	texts := make([]any, len(args))
	for i, arg := range args {
		texts[i] = arg.sql
	}
	return term{column, "(" + fmt.Sprintf(sql, texts...) + ")", k}
}

func (t term) as(k kind) term {
	return of(t.column.Cast(string(k)), k, "cast(%s as "+k.inDuckDB()+")", t)
}

// call is the SQL of a function's call, which a clause can follow.
func (t term) call() string { return t.sql[1 : len(t.sql)-1] }

func constant(k kind, value string) term {
	return term{frame.Lit(value), "'" + value + "'", text}.parsed(k)
}

// small brings a number down to where arithmetic neither overflows nor depends on its order.
func (t term) small() term {
	if t.kind == double {
		return of(frame.When(frame.Abs(t.column).Between(0.25, 1e6), t.column), double, "case when abs(%[1]s) between 0.25 and 1e6 then %[1]s end", t)
	}
	return of(t.column.Mod(100), t.kind, "%s %% 100", t).as(t.kind)
}

func seeded(seed uint64) *rand.Rand { return rand.New(rand.NewPCG(seed, 1)) }

func pick[T any](random *rand.Rand, from ...T) T { return from[random.IntN(len(from))] }

// expressions draws terms over some columns.
type expressions struct {
	*rand.Rand
	columns []term
}

// any prefers the kinds that there are columns of.
func (e expressions) any(depth int) term {
	if len(e.columns) > 0 && e.IntN(2) == 0 {
		return e.of(pick(e.Rand, e.columns...).kind, depth)
	}
	return e.of(pick(e.Rand, kinds...), depth)
}

func (e expressions) constant(k kind) term { return constant(k, pick(e.Rand, values[k]...)) }

func (e expressions) leaf(k kind) term {
	for _, i := range e.Perm(len(e.columns)) {
		if c := e.columns[i]; c.kind == k && e.IntN(10) > 0 {
			return c
		} else if fields[c.kind][k] != "" && e.IntN(4) > 0 {
			return c.field(k)
		}
	}
	if e.IntN(6) == 0 {
		return term{frame.Lit(nil), "null", k}.as(k)
	}
	return e.constant(k)
}

func (e expressions) of(k kind, depth int) term {
	if depth == 0 {
		return e.leaf(k)
	}
	if e.IntN(4) == 0 {
		if part, ok := e.part(k, depth-1); ok {
			return part
		}
	}
	a, b := e.of(k, e.IntN(depth)), e.of(k, e.IntN(depth))
	switch e.IntN(12) {
	case 0:
		condition := e.of(boolean, depth-1)
		return of(frame.When(condition.column, a.column).Otherwise(b.column), k, "case when %s then %s else %s end", condition, a, b)
	case 1:
		return of(frame.Coalesce(a.column, b.column), k, "coalesce(%s, %s)", a, b)
	case 2:
		if k != index {
			return pick(e.Rand, of(frame.Greatest(a.column, b.column), k, "if(%s < %s or %[3]s is null, %s, %[3]s)", a.key(), b.key(), a, b),
				of(frame.NullIf(a.column, b.column), k, "if(%s = %s, null, %s)", a.key(), b.key(), a))
		}
	}
	switch k {
	case numbers, pair, pairs, record, index:
		return e.nested(a, b, depth-1)
	case instant, clock, span, months:
		return e.time(a, b, depth-1)
	case float:
		x, y := a.as(double).small().as(k), b.as(double).small().as(k)
		return pick(e.Rand, of(x.column.Add(y.column), k, "%s + %s", x, y), of(x.column.Mul(y.column), k, "%s * %s", x, y), e.of(double, depth-1).small().as(k))
	case boolean:
		return e.condition(a, b, depth-1)
	case text:
		number := e.of(integer, depth-1)
		return pick(e.Rand,
			of(frame.Concat(a.column, b.column), k, "%s || %s", a, b), of(frame.Upper(a.column), k, "upper(%s)", a),
			of(frame.Trim(a.column), k, "trim(%s)", a), of(frame.Substring(a.column, 2, 8), k, "substring(%s, 2, 8)", a),
			of(frame.Replace(a.column, "a", b.column), k, "replace(%s, 'a', %s)", a, b), number.as(text))
	case date:
		n := e.of(integer, depth-1).small().as("int")
		return pick(e.Rand,
			of(a.column.Sub(n.column), k, "%s - %s", a, n), e.of(pick(e.Rand, instant, clock), depth-1).as(k),
			of(frame.DateAdd(a.column, n.column), k, "%s + %s", a, n), of(frame.LastDay(a.column), k, "last_day(%s)", a),
			of(frame.AddMonths(a.column, n.column), k, "%s + to_months(%s)", a, n).as(k))
	default:
		return e.number(a, b, depth-1)
	}
}

func (e expressions) number(a, b term, depth int) term {
	k, x, y := a.kind, a.small(), b.small()
	choices := []term{of(x.column.Add(y.column), k, "%s + %s", x, y), of(frame.Abs(x.column), k, "abs(%s)", x), e.of(integer, depth).small()}
	switch k {
	case integer:
		day, s, amount := e.of(date, depth), e.of(text, depth), e.of(decimal, depth).small()
		choices = append(choices, of(x.column.Mul(y.column), k, "%s * %s", x, y), of(frame.Year(day.column), k, "year(%s)", day),
			of(frame.Length(s.column), k, "length(%s)", s), of(frame.Floor(amount.column), k, "floor(%s)", amount))
		moment := e.of(pick(e.Rand, instant, clock), depth)
		choices = append(choices, of(frame.Hour(moment.column), k, "hour(%s)", moment))
	case decimal:
		x, y = x.as("decimal(6,2)"), y.as("decimal(6,2)")
		choices = append(choices, of(a.column.Sub(b.column), k, "%s - %s", a, b), of(x.column.Mul(y.column), k, "%s * %s", x, y),
			of(frame.Round(a.column, 1), k, "round(%s, 1)", a))
	default:
		choices = append(choices, of(a.column.Add(y.column), k, "%s + %s", a, y))
	}
	return pick(e.Rand, choices...).as(k)
}

// time draws a timestamp or an interval. Only clocks are added to, as DuckDB has other rules for when the clocks change.
func (e expressions) time(a, b term, depth int) term {
	n := e.of(integer, depth).small()
	switch k := a.kind; k {
	case instant:
		seconds := of(n.column.Mul(500_000).Add(0.25), double, "%s * 500000 + 0.25", n)
		return pick(e.Rand, of(seconds.column.Cast(string(k)), k, "to_timestamp(%s)", seconds), of(frame.TimestampSeconds(seconds.column), k, "to_timestamp(%s)", seconds))
	case clock:
		short, long := e.of(span, depth), e.of(months, depth)
		return pick(e.Rand, e.of(instant, depth).as(k),
			of(a.column.Sub(short.column), k, "%s - to_microseconds(%s)", a, short), of(a.column.Add(long.column), k, "%s + to_months(%s)", a, long))
	case span:
		from, to := e.of(clock, depth), e.leaf(clock)
		return pick(e.Rand, of(a.column.Add(b.column), k, "%s + %s", a, b), of(frame.MakeDTInterval(0, n.column, 0, 0), k, "%s * 3600000000", n),
			of(to.column.Sub(from.column).Div(64), k, "round((epoch_us(%s) - epoch_us(%s)) / 64)", to, from)).as(k)
	default:
		return pick(e.Rand, of(a.column.Sub(b.column), k, "%s - %s", a, b), of(frame.Abs(a.column), k, "abs(%s)", a), n.as(k))
	}
}

func (e expressions) condition(p, q term, depth int) term {
	a, s := e.any(e.IntN(depth+1)), e.of(text, depth)
	b, c, pattern := pick(e.Rand, e.constant(a.kind), e.of(a.kind, depth)), e.constant(a.kind), pick(e.Rand, "a%", "%b%h%", "_", "%more")
	a, b, c = a.key(), b.key(), c.key()
	x, y := a.column, b.column
	return pick(e.Rand,
		of(p.column.And(q.column), boolean, "%s and %s", p, q), of(p.column.Or(q.column), boolean, "%s or %s", p, q),
		of(p.column.Not(), boolean, "not %s", p), of(x.IsNull(), boolean, "%s is null", a), of(x.IsNotNull(), boolean, "%s is not null", a),
		of(x.Eq(y), boolean, "%s = %s", a, b), of(x.Ne(y), boolean, "%s <> %s", a, b), of(x.Lt(y), boolean, "%s < %s", a, b),
		of(x.Ge(y), boolean, "%s >= %s", a, b), of(x.Gt(y), boolean, "%s > %s", a, b), of(x.Between(y, c.column), boolean, "%s between %s and %s", a, b, c),
		of(x.EqNullSafe(y), boolean, "%s is not distinct from %s", a, b), of(x.In(y, c.column), boolean, "%s in (%s, %s)", a, b, c),
		of(s.column.Like(pattern), boolean, "%s like '"+strings.ReplaceAll(pattern, "%", "%%")+"'", s))
}

// aggregate draws an aggregate. over turns it into a window function, or does nothing.
func (e expressions) aggregate(over func(term) term) term {
	a, number := e.any(e.IntN(2)), e.of(pick(e.Rand, integer, double, decimal), e.IntN(2))
	if number.kind != decimal {
		number = number.small()
	}
	choices := []term{
		of(frame.Count("*"), integer, "count(*)"), of(frame.Count(a.column), integer, "count(%s)", a), of(frame.Sum(number.column), number.kind, "sum(%s)", number),
	}
	if a.kind != index {
		choices = append(choices, a.extreme("min", frame.Min), a.extreme("max", frame.Max))
	}
	choice := pick(e.Rand, choices...)
	return over(choice).as(choice.kind)
}

func (t term) extreme(name string, aggregate func(any) frame.Column) term {
	if t.kind.parse().IsNested() {
		return of(aggregate(t.column), t.kind, "arg_"+name+"(%s, %s)", t, t.key())
	}
	return of(aggregate(t.column), t.kind, name+"(%s)", t)
}

// positional draws an aggregate whose result depends on the order of its rows.
func (e expressions) positional(over func(term) term) term {
	a := e.any(0)
	return over(pick(e.Rand,
		of(frame.First(a.column), a.kind, "first_value(%s)", a), of(frame.FirstNotNull(a.column), a.kind, "first_value(%s ignore nulls)", a),
		of(frame.Last(a.column), a.kind, "last_value(%s)", a), of(frame.LastNotNull(a.column), a.kind, "last_value(%s ignore nulls)", a)))
}

// measure draws a sort key for a range frame. DuckDB fails where an offset takes an integer past its limits.
func (e expressions) measure() term {
	key := e.leaf(pick(e.Rand, integer, integer, double, decimal, date))
	if key.kind == integer {
		return of(key.column.Mod(10_000), integer, "%s %% 10000", key)
	}
	return key
}
