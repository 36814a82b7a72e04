package plans

import (
	"fmt"
	"slices"
	"strings"

	"github.com/bobbin/bobbin/appmaster/frame"
)

// nested draws a term of a nested kind, of which a and b are two more.
func (e expressions) nested(a, b term, depth int) term {
	switch a.kind {
	case pair:
		key, value := e.of(text, depth), e.of(integer, depth)
		return pick(e.Rand,
			of(frame.Struct(key.column.As("key"), value.column.As("value")), pair, "{key: %s, value: %s}", key, value),
			of(a.column.WithField("value", value.column), pair, "if(%[1]s is not null, {key: %[1]s.key, value: %[2]s}, null)", a, value))
	case record:
		one, many, weight := e.of(pair, depth), e.of(pairs, depth), e.of(double, depth)
		return of(frame.Struct(weight.column.As("weight"), one.column.As("one"), many.column.As("many")), record, "{weight: %s, one: %s, many: %s}", weight, one, many)
	case index:
		return e.index(a, b, depth)
	}
	return e.list(a, b, depth)
}

// lambda draws a body of a kind, over the columns and a parameter of each of the other kinds. It returns the body for
// bobbin, the whole lambda for DuckDB, and the parameters' names.
func (e expressions) lambda(result kind, depth int, kinds ...kind) (body func(...frame.Column) frame.Column, sql term, params []term) {
	for _, k := range kinds {
		params = append(params, term{frame.Lit(nil), fmt.Sprint("x", e.Uint32()), k})
	}
	seed := e.Uint64()
	draw := func(columns ...frame.Column) term {
		known := slices.Clone(params)
		for i, column := range columns {
			known[i].column = column
		}
		// Repeats make the parameters likely.
		return expressions{seeded(seed), slices.Concat(e.columns, known, known, known)}.of(result, depth+1)
	}
	return func(columns ...frame.Column) frame.Column { return draw(columns...).column }, draw(), params
}

func (e expressions) elementLambda(result, element kind, depth int) (func(frame.Column) frame.Column, term) {
	body, sql, params := e.lambda(result, depth, element)
	sql.sql = "lambda " + params[0].sql + ": " + sql.sql
	return func(x frame.Column) frame.Column { return body(x) }, sql
}

func (e expressions) list(a, b term, depth int) term {
	k, element := a.kind, elements[a.kind]
	switch e.IntN(7) {
	case 0:
		source := e.of(pick(e.Rand, numbers, pairs), depth)
		f, sql := e.elementLambda(element, elements[source.kind], depth)
		return of(frame.Transform(source.column, f), k, "list_transform(%s, %s)", source, sql)
	case 1, 3:
		f, sql := e.elementLambda(boolean, element, depth)
		return of(frame.Filter(a.column, f), k, "list_filter(%s, %s)", a, sql)
	case 2:
		if m := e.of(index, depth); k == pairs {
			return of(frame.MapValues(m.column), k, "map_values(%s)", m).inOrder()
		}
		source := e.of(pairs, depth)
		return of(source.column.GetField("value"), k, "list_transform(%s, lambda p: p.value)", source)
	}
	x, y := e.of(element, depth), e.leaf(element)
	return pick(e.Rand,
		of(frame.Array(x.column, y.column), k, "[%s, %s]", x, y), of(frame.Reverse(a.column), k, "%s[:-:-1]", a), a.inOrder(),
		of(frame.Slice(frame.Concat(a.column, b.column), 2, 4), k, "(%s || %s)[2:5]", a, b),
		of(frame.ArrayCompact(a.column), k, "list_filter(%s, lambda e: e is not null)", a),
		of(frame.ArrayDistinct(a.column), k, "once(%s)", a),
		of(frame.ArrayIntersect(a.column, b.column), k, "if(%[2]s is not null, list_filter(once(%[1]s), lambda e: list_position(%[2]s, e) > 0), null)", a, b))
}

// inOrder sorts a list.
func (t term) inOrder() term {
	return of(frame.SortArray(t.column, true), t.kind,
		"list_transform(list_sort(list_transform(%s, lambda e: {known: e is not null, key: %s, e: e})), lambda s: s.e)", t, term{sql: "e", kind: elements[t.kind]}.key())
}

// index draws a map, which in DuckDB is canonical.
func (e expressions) index(a, b term, depth int) term {
	switch e.IntN(4) {
	case 0:
		x, y := e.of(pair, depth), e.leaf(pair)
		return of(frame.CreateMap(frame.Lit("ab"), x.column, frame.Lit("a"), y.column), index, "map(['a', 'ab'], [%s, %s])", y, x)
	case 1:
		return of(frame.MapZipWith(a.column, b.column, func(_, x, y frame.Column) frame.Column { return frame.Coalesce(x, y) }), index,
			"map_from_entries(list_transform(list_sort(once(map_keys(%[1]s) || map_keys(%[2]s))), lambda k: {key: k, value: coalesce(%[1]s[k], %[2]s[k])}))", a, b)
	}
	result := pick(e.Rand, boolean, pair)
	body, sql, params := e.lambda(result, depth, text, pair)
	f := func(key, value frame.Column) frame.Column { return body(key, value) }
	// Each inner lambda binds one parameter, for one value.
	applied := of(sql.column, result, "list_transform([n.key], lambda %s: list_transform([n.value], lambda %s: %s)[1])[1]", params[0], params[1], sql)
	if result == boolean {
		return of(frame.MapFilter(a.column, f), index, "map_from_entries(list_filter(map_entries(%s), lambda n: %s))", a, applied)
	}
	return of(frame.TransformValues(a.column, f), index, "map_from_entries(list_transform(map_entries(%s), lambda n: {key: n.key, value: %s}))", a, applied)
}

// field is a struct's only field of a kind.
func (t term) field(k kind) term {
	name := fields[t.kind][k]
	return of(t.column.GetField(name), k, "%s."+name, t)
}

// part draws a part of a nested value, or something computed from one. Not every kind has such a term.
func (e expressions) part(k kind, depth int) (term, bool) {
	element := func(list kind) (term, bool) {
		t := e.of(list, depth)
		return pick(e.Rand, of(frame.Get(t.column, 1), k, "%s[2]", t), of(frame.TryElementAt(t.column, -1), k, "%s[-1]", t),
			of(frame.ArrayMax(t.column), k, "%s[-1]", t.inOrder())), true
	}
	switch choice := e.IntN(4); {
	case k == text, k == integer && choice == 0:
		return e.of(pair, depth).field(k), true
	case k == double, k == pairs, k == pair && choice < 2:
		return e.of(record, depth).field(k), true
	case k == pair && choice == 2:
		return element(pairs)
	case k == pair:
		m, key := e.of(index, depth), pick(e.Rand, constant(text, "a"), e.leaf(text))
		return of(m.column.GetItem(key.column), k, "%s[%s]", m, key), true
	case k == integer && choice == 1:
		return element(numbers)
	case k == integer:
		return e.count(depth), true
	case k == boolean:
		list := e.of(pick(e.Rand, numbers, pairs), depth)
		f, sql := e.elementLambda(boolean, elements[list.kind], depth)
		return pick(e.Rand, of(frame.Exists(list.column, f), k, "some_true(list_transform(%s, %s))", list, sql),
			of(frame.ForAll(list.column, f), k, "not some_true(list_transform(list_transform(%s, %s), lambda b: not b))", list, sql)), true
	}
	return term{}, false
}

func (e expressions) count(depth int) term {
	list, m, start := e.of(pick(e.Rand, numbers, pairs), depth), e.leaf(index), e.leaf(integer).small()
	f, sql := e.elementLambda(integer, elements[list.kind], depth)
	fold := func(soFar, x frame.Column) frame.Column { return soFar.Mul(3).Add(f(x).Mod(100)).Mod(1000) }
	return pick(e.Rand,
		of(frame.ArraySize(list.column), integer, "len(%s)", list), of(frame.ArraySize(frame.MapKeys(m.column)), integer, "cardinality(%s)", m),
		of(frame.Aggregate(list.column, start.column, fold), integer,
			"list_reduce([%s] || list_transform(%s, %s), lambda s, v: (s * 3 + v %% 100) %% 1000)", start, list, sql)).as(integer)
}

// exploded adds a row for each element of a list or entry of a map.
func (p *planner) exploded(r relation) relation {
	const longest = 5
	value, outer := p.over(r).of(pick(p.Rand, numbers, pairs, index), p.IntN(2)), p.IntN(2) == 0
	// Each choice has the generator, its outer form, and for DuckDB a list of structs with the fields that they make.
	generators, list := [2]func(any) frame.Column{frame.PosExplode, frame.PosExplodeOuter}, "list_transform(%s, lambda e, i: {pos: i - 1, col: e})"
	made := []term{{sql: "pos", kind: integer}, {sql: "col", kind: elements[value.kind]}}
	switch {
	case value.kind == index:
		generators, list = [2]func(any) frame.Column{frame.Explode, frame.ExplodeOuter}, "map_entries(%s)"
		made = []term{{sql: "key", kind: text}, {sql: "value", kind: pair}}
	case value.kind == pairs && p.IntN(2) == 0:
		generators, list = [2]func(any) frame.Column{frame.Inline, frame.InlineOuter}, "%s"
		made = []term{{sql: "key", kind: text}, {sql: "value", kind: integer}}
	}
	generator := generators[0]
	if list = fmt.Sprintf(list, value.sql); outer {
		generator, list = generators[1], fmt.Sprintf("if(len(%[1]s) > 0, %[1]s, [null])", list)
	}
	for i, t := range made {
		made[i] = term{frame.Col(t.sql), "made." + t.sql, t.kind}.as(t.kind)
	}
	rows := relation{df: r.df.Select("*", generator(value.column)), sql: fmt.Sprintf("select *, unnest(%s) as made from (%s)", list, r.sql), most: longest * r.most}
	return p.project(rows, slices.Concat(r.columns, made))
}

// opened replaces nested columns by parts of them, so that scans have fields to leave out.
func (p *planner) opened(r relation) relation {
	columns := slices.Clone(r.columns)
	for i, c := range columns {
		for try := 0; try < 10 && c.kind.parse().IsNested(); try++ {
			part, _ := expressions{p.Rand, []term{c}}.part(pick(p.Rand, integer, text, double, boolean, pair, pairs), p.IntN(3))
			if strings.Contains(part.sql, c.sql) {
				columns[i] = part
				if part.kind == pair {
					columns[i] = part.field(pick(p.Rand, integer, text))
				}
				break
			}
		}
	}
	return p.project(r, columns)
}

// withoutMaps replaces the maps, which have no equality, by their values.
func (p *planner) withoutMaps(r relation) relation {
	columns := slices.Clone(r.columns)
	for i, c := range columns {
		if c.kind == index {
			columns[i] = of(frame.MapValues(c.column), pairs, "map_values(%s)", c).inOrder()
		}
	}
	return p.project(r, columns)
}

// pivoted aggregates once for each of two values of a column.
func (p *planner) pivoted(r relation) relation {
	e := p.over(r)
	keys, columns := p.name([]term{e.any(0), e.of(boolean, 1), e.any(0)})
	key, side, value := columns[0], columns[1], columns[2]
	r = relation{r.df.Select(columnsOf(keys)...), fmt.Sprintf("select %s from (%s)", sqlOf(keys), r.sql), columns, r.most}
	total := of(frame.Count(value.column), integer, "count(%s)", value)
	if value.kind != index && p.IntN(3) > 0 {
		total = value.extreme("max", frame.Max)
	}
	cell := func(name string) term {
		// In Spark, even the count of a cell with no rows is null.
		sql := fmt.Sprintf("if(bool_or(%[1]s = %[2]s), %[3]s filter (%[1]s = %[2]s), null)", side.sql, name, total.call())
		return term{frame.Col(name), sql, total.kind}
	}
	r.df = r.df.GroupBy(key.column).Pivot(side.column, true, false).Agg(total.column)
	r = p.project(r, []term{key, cell("true"), cell("false")})
	r.sql += " group by 1"
	return r
}
