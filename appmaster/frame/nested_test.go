package frame_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"pgregory.net/rapid"

	"github.com/bobbin/bobbin/appmaster/engine/vector"
	"github.com/bobbin/bobbin/appmaster/engine/vector/vectortest"
	"github.com/bobbin/bobbin/appmaster/frame"
	"github.com/bobbin/bobbin/appmaster/internal/engine/ast"
	"github.com/bobbin/bobbin/appmaster/internal/engine/govalue"
	"github.com/bobbin/bobbin/appmaster/internal/frametest"
)

// keyed has a column k of a vector's values, and id for their places, in three partitions.
func keyed(s *frame.Session, keys *vector.Vector) *frame.DataFrame {
	b := &vector.Batch{Columns: []*vector.Vector{keys, vector.New(vector.Int64)}, Len: keys.Len()}
	for id := range b.Len {
		b.Columns[1].AppendInt(int64(id))
	}
	values := ast.Values{Schema: vector.Schema{{Name: "k", Type: keys.Type}, {Name: "id", Type: vector.Int64}}}
	for part := range 3 {
		values.Frames = append(values.Frames, new(vector.Encoder).Encode(nil, b.Slice(part*b.Len/3, (part+1)*b.Len/3), nil))
	}
	return s.FromTree(ast.New(values))
}

// The operators, with shuffles and forced spills, must agree with what vector.Compare says of each two rows.
func TestKeysOfRandomTypes(t *testing.T) {
	const rows = 40
	s, _ := frametest.Start(t, "shuffle.spill.numElementsForceSpillThreshold=7", "sql.autoBroadcastJoinThreshold=-1", "sql.shuffle.partitions=3")
	vectors := rapid.Custom(func(t *rapid.T) *vector.Vector {
		some, keys := vectortest.Vector(t, vectortest.Type(t, 3), rows/2), new(vector.Vector)
		keys.Type = some.Type
		keys.Take(some, rapid.SliceOfN(rapid.Int32Range(0, rows/2-1), rows, rows).Draw(t, "repeats"))
		return keys
	})
	for seed := range 30 {
		keys := vectors.Example(seed)
		var values, groups, sorted, pairs, ranks []string
		order := vector.Sequence(nil, 0, rows)
		slices.SortStableFunc(order, func(a, b int32) int { return vector.Compare(keys, int(a), keys, int(b)) })
		for id := range rows {
			equal, less := []int{}, 0
			for other := range rows {
				if c := vector.Compare(keys, other, keys, id); c < 0 {
					less++
				} else if c == 0 {
					equal = append(equal, other)
				}
			}
			if equal[0] == id {
				groups = append(groups, fmt.Sprint(id, len(equal)))
			}
			if !keys.IsNull(id) {
				pairs = append(pairs, fmt.Sprint(id, len(equal)))
			}
			values = append(values, strings.ReplaceAll(strings.TrimSpace(fmt.Sprintln(id, govalue.Value(keys, id, time.UTC))), "<nil>", "-"))
			sorted, ranks = append(sorted, fmt.Sprint(order[id])), append(ranks, fmt.Sprint(id, less+1, len(equal)))
		}
		t.Run(fmt.Sprint(seed, keys.Type), func(t *testing.T) {
			df := keyed(s, keys)
			frametest.WantRows(t, df.GroupBy("k").Agg(frame.Min("id"), frame.Count("*")).Drop("k"), groups...)
			frametest.WantInOrder(t, df.Repartition(2, "k").Cache().OrderBy("id").Select("id", "k"), values...)
			frametest.WantRows(t, df.GroupBy("id").Agg(frame.First("k")), values...)
			frametest.WantRows(t, df.Select("id", frame.Lag("k", 0).Over(frame.Window{}.OrderBy("id"))), values...)
			if keys.Type.Has(vector.KindMap) {
				for _, refused := range []*frame.DataFrame{df.OrderBy("k"), df.Distinct(), df.Join(df, "k", frame.Inner), df.Intersect(df), df.Agg(frame.Max("k"))} {
					frametest.WantFailure(t, refused, "a map has no order")
				}
				return
			}
			frametest.WantInOrder(t, df.OrderBy("k", "id").Select("id"), sorted...)
			frametest.WantRows(t, df.Join(df.Select("k"), "k", frame.Inner).GroupBy("id").Count(), pairs...)
			frametest.WantRows(t, df.Select("id", frame.Rank().Over(frame.Window{}.OrderBy("k")), frame.Count("*").Over(frame.Window{}.PartitionBy("k"))), ranks...)
			frametest.WantRows(t, df.Select("k").Distinct().Agg(frame.Count("*")), fmt.Sprint(len(groups)))
		})
	}
}

type place struct {
	City    string
	ZipCode *int32 `bobbin:"zip_code"`
}

type person struct {
	Name   string
	Height float32
	Home   place
	Work   *place
	Visits []*place
	Scores map[string][]float64
	Born   time.Time     `bobbin:",timestamp_ntz"`
	Sleeps time.Duration `bobbin:",interval hour to minute"`
	Notice frame.Months
}

var people = []person{
	{
		"ann", 1.7, place{"Oslo", new(int32(150))}, nil, []*place{{"Rome", nil}, nil}, map[string][]float64{"b": {1}, "a": nil},
		time.Date(1990, 1, 2, 3, 4, 5, 0, time.UTC), 450 * time.Minute, 14,
	},
	{Name: "bo", Work: &place{City: "Bern"}, Visits: []*place{}, Scores: map[string][]float64{}},
}

var cityOf = frame.Func1("cityOf", func(p *struct{ City string }) (map[string]bool, error) {
	if p == nil {
		return nil, nil
	}
	return map[string]bool{p.City: true}, nil
})

func TestNestedGoValues(t *testing.T) {
	s, _ := frametest.Start(t)
	df := s.FromSlice(people)
	var got []person
	if err := df.Repartition(2).OrderBy("name").Collect(t.Context(), &got); err != nil {
		t.Fatal(err)
	} else if diff := cmp.Diff(people, got); diff != "" {
		t.Error(diff)
	}
	var some []struct{ Home struct{ ZipCode *float64 } }
	if err := df.Take(t.Context(), 1, &some); err != nil || *some[0].Home.ZipCode != 150 {
		t.Errorf("reading one field, as a wider type: %v, %v", some, err)
	}
	frametest.WantRows(t, df.Select("home", "scores", "sleeps", "notice", cityOf("work")), "[Oslo 150] [{a -} {b [1]}] 7h30m0s 14 -", "[ -] [] 0s 0 [{Bern true}]")
	frametest.WantRows(t, df.Filter(col("home").Eq(people[0].Home)).Select(frame.Transform("visits", func(x frame.Column) frame.Column { return cityOf(x) })), "[[{Rome true}] -]")

	type tree struct{ Children []tree }
	frametest.WantFailure(t, s.FromSlice([]tree{{}}), "contains itself")
	for want, target := range map[string]any{
		"ZipCode: a value is null":     new([]struct{ Home struct{ ZipCode int } }),
		"Work: a value is null":        new([]struct{ Work place }),
		"where struct<Town:string> is": new([]struct{ Home struct{ Town string } }),
		"[]*frame_test.place":          new([]struct{ Visits []place }),
	} {
		if err := df.Collect(t.Context(), target); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("reading into %T: %v; want an error with %q", target, err, want)
		}
	}
}

func TestShowNestedValuesInTheSessionsZone(t *testing.T) {
	s, _ := frametest.Start(t, "sql.session.timeZone=Asia/Tokyo")
	df := s.FromSlice(people[:1]).Select("height", "sleeps", frame.Struct("scores", lit([]byte("j")).As("b"), lit(time.Unix(0, 0)).As("at")).As("s"))
	var text strings.Builder
	if err := df.Show(t.Context(), frame.ShowTo(&text), frame.ShowTruncate(0)); err != nil {
		t.Fatal(err)
	} else if err := df.PrintSchema(t.Context(), frame.ShowTo(&text)); err != nil {
		t.Fatal(err)
	}
	want := `+------+-------------------------------+----------------------------------------------------+
|height|sleeps                         |s                                                   |
+------+-------------------------------+----------------------------------------------------+
|1.7   |INTERVAL '07:30' HOUR TO MINUTE|{{a -> NULL, b -> [1.0]}, [6A], 1970-01-01 09:00:00}|
+------+-------------------------------+----------------------------------------------------+
root
 |-- height: float (nullable = true)
 |-- sleeps: interval hour to minute (nullable = true)
 |-- s: struct (nullable = false)
 |    |-- scores: map (nullable = true)
 |    |    |-- key: string
 |    |    |-- value: array (valueContainsNull = true)
 |    |    |    |-- element: double (containsNull = true)
 |    |-- b: binary (nullable = false)
 |    |-- at: timestamp (nullable = false)
`
	if diff := cmp.Diff(want, text.String()); diff != "" {
		t.Error(diff)
	}
}

func TestLambdasOverLongLists(t *testing.T) {
	s, _ := frametest.Start(t)
	numbers := frame.Sequence(1, col("id").Mul(5000))
	even := frame.Filter(numbers, func(x, index frame.Column) frame.Column { return x.Add(index).Mod(4).Eq(3) })
	shifted := frame.Transform(even, func(x frame.Column) frame.Column { return x.Add(col("id")) })
	total := frame.Aggregate(shifted, int64(0), func(sum, x frame.Column) frame.Column { return sum.Add(x) })
	frametest.WantRows(t, s.Range(1, 3, 1).Select(total), fmt.Sprint(2500*2501+2500), fmt.Sprint(5000*5001+2*5000))

	draws := frame.Transform(frame.Array(1, 2, 3), func(frame.Column) frame.Column { return frame.Rand(1) })
	frametest.WantRows(t, s.Range(0, 4, 2).Select(frame.Explode(draws)).Distinct().Agg(frame.Count("*")), "12")
}

func TestInputsOfAUnionMayReadDifferentFields(t *testing.T) {
	s, _ := frametest.Start(t)
	path := t.TempDir() + "/people"
	if err := s.FromSlice(people).WriteParquet(t.Context(), path); err != nil {
		t.Fatal(err)
	}
	df := s.ReadParquet(path)
	all := df.Filter(col("home.city").Eq("Oslo")).Union(df.Filter(col("work.city").Eq("Bern"))).Union(s.FromSlice(people[:1]))
	frametest.WantRows(t, all.Select("home.zip_code", col("work").IsNull(), "visits.city"), "150 true [Rome -]", "- false []", "150 true [Rome -]")
}

func TestLimitsOfNesting(t *testing.T) {
	s, _ := frametest.Start(t)
	deep, wide := s.Range(0, 1), s.Range(0, 1)
	for range vector.MaxDepth {
		deep, wide = deep.Select(frame.Struct("id").As("id")), wide.Select(frame.Struct("id", col("id").As("twin")).As("id"))
	}
	frametest.WantRows(t, deep.Distinct().Select(strings.Repeat("id.", vector.MaxDepth)+"id"), "0")
	frametest.WantFailure(t, deep.Select(frame.Array("id")), "at most 100 deep")
	frametest.WantFailure(t, wide, "at most 100000 nested fields")
	frametest.WantFailure(t, s.Range(0, 1).Select(frame.ArrayRepeat("id", 2_000_000_000)), "67 million elements")
}

// Package function has the same cases among those that it checks in Spark.
func TestTimesAndFloatsHaveSparksValues(t *testing.T) {
	s, _ := frametest.Start(t)
	for want, c := range map[string]frame.Column{
		"2024-03-01": frame.Date("2024-02-28").Add(2),
		"INTERVAL '-0 22:59:59.75' DAY TO SECOND": frame.Timestamp("2024-03-01 01:00:00.25").Sub(frame.Timestamp("2024-03-02 00:00:00")),
		"1970-01-01 00:00:01.5":                   lit(1.5).Cast("timestamp"),
		"-1.25":                                   frame.Timestamp("1969-12-31 23:59:58.75").Cast("double"),
		"1969-12-31 23:59:58.5":                   frame.TimestampSeconds(-1.5),
		"1970-01-01 00:00:00":                     frame.ToTimestamp(lit("12:00"), "hh:mm"),
		"0.1":                                     lit(float32(0.1)),
	} {
		frametest.WantRows(t, s.Range(0, 1).Select(c.Cast("string")), want)
	}
}

func TestSumsWithoutANSIMode(t *testing.T) {
	s, _ := frametest.Start(t, "sql.ansi.enabled=false")
	huge := frame.Dec(strings.Repeat("9", 38))
	frametest.WantRows(t, s.Range(0, 4).Agg(frame.Sum(int64(1<<62+1)), frame.Sum(frame.When(col("id").Eq(0), huge).Otherwise(1)), frame.Sum(huge), frame.Avg(huge)), "4 - - -")
	strict, _ := frametest.Start(t)
	for _, total := range []frame.Column{frame.Sum(huge), frame.Avg(huge)} {
		frametest.WantFailure(t, strict.Range(0, 100_000).Agg(total), "NUMERIC_VALUE_OUT_OF_RANGE")
	}
}

// Each function's Go name must call the registry's function of Spark's name, with the arguments in Spark's order.
func TestNestedFunctionsByTheirGoNames(t *testing.T) {
	s, _ := frametest.Start(t)
	l, m := lit([]int32{3, 1, 3}), lit(map[string]int32{"a": 1, "b": 2})
	gaps, point := frame.Array(1, lit(nil)), frame.Struct(lit(1).As("x"), lit(2).As("y"))
	big := func(x frame.Column) frame.Column { return x.Gt(1) }
	add := func(x, y frame.Column) frame.Column { return x.Add(y) }
	for want, columns := range map[string][]any{
		"- 2 1 3 3":                     {frame.TryElementAt(l, 4), frame.ArrayPosition(l, 1), frame.ArrayMin(l), frame.ArrayMax(l), frame.ArraySize(l)},
		"[1, 3, 3] [3, 3, 1] [1]":       {frame.ArraySort(l), frame.ArraySortBy(l, func(x, y frame.Column) frame.Column { return y.Sub(x) }), frame.ArrayCompact(gaps)},
		"[3, 1, 3, 0] [0, 3, 1, 3] [1]": {frame.ArrayAppend(l, 0), frame.ArrayPrepend(l, 0), frame.ArrayRemove(l, 3)},
		"[3, 1, null] [1] [3] true":     {frame.ArrayUnion(l, gaps), frame.ArrayIntersect(l, gaps), frame.ArrayExcept(l, gaps), frame.ArraysOverlap(l, gaps)},
		"1+? [1] [0, 0] [1, 3]":         {frame.ArrayJoin(gaps, "+", "?"), frame.Slice(l, 2, 1), frame.Flatten(frame.ArrayRepeat(frame.Array("id"), 2)), frame.Sequence(1, 4, 2)},
		"[3, 1, 3] [4, null, null]":     {frame.ArraysZip(l.As("l"), gaps).GetField("l"), frame.ZipWith(l, gaps, add)},
		"true false -8":                 {frame.Exists(l, big), frame.ForAll(l, big), frame.Aggregate(l, 1, add, frame.Column.Neg)},
		"{5, 2, 6} {2}":                 {point.WithField("x", 5).WithField("z", 6), point.DropFields("x", "w")},
		"2 true [a, b] [1, 2]":          {m.GetItem("b"), frame.MapContainsKey(m, "a"), frame.MapKeys(m), frame.MapValues(frame.MapFromEntries(frame.MapEntries(m)))},
		"{0 -> 1, 2 -> 3}":              {frame.MapConcat(frame.CreateMap("id", 1), frame.MapFromArrays(frame.Array(2), frame.Array(3)))},
		"{b -> 2} {1 -> 1, 2 -> 2}":     {frame.MapFilter(m, func(_, v frame.Column) frame.Column { return big(v) }), frame.TransformKeys(m, func(_, v frame.Column) frame.Column { return v })},
		"{a -> a, b -> b}":              {frame.TransformValues(m, func(k, _ frame.Column) frame.Column { return k })},
		"{a -> 2, b -> 4}":              {frame.MapZipWith(m, m, func(_, x, y frame.Column) frame.Column { return add(x, y) })},
		`{"x":1,"y":2} {2}`:             {frame.ToJSON(point), frame.FromJSON(frame.ToJSON(point), "y int")},
		"2025-02-28 01:00:00 true": {
			frame.TimestampNTZ("2024-01-31").Add(frame.MakeYMInterval(1, 1)).Add(frame.Interval(time.Hour)), frame.MakeDTInterval(0, 1, 30, 0).Eq(frame.Interval(90 * time.Minute)),
		},
	} {
		for i, c := range columns {
			columns[i] = c.(frame.Column).Cast("string")
		}
		frametest.WantRows(t, s.Range(0, 1).Select(columns...), want)
	}
}

func TestSlipsAreNamed(t *testing.T) {
	s, _ := frametest.Start(t)
	df, o := s.FromSlice(people), orders(s)
	inner, renamed := o.Alias("i"), o.Select("customer_id", "amount")
	for want, query := range map[string]*frame.DataFrame{
		"use withField":      df.FillNa("?", "home.city"),
		"as column.field":    df.Select(frame.GetJSONObject("home", "$.city")),
		"use an interval":    df.Select(col("born").Add(time.Hour)),
		"can't be moved":     df.Select(col("born").Cast("date").Sub(24 * time.Hour)),
		"add Scalar":         o.Filter(col("amount").Gt(o.Agg(frame.Max("amount")))),
		"the subquery's own": o.Filter(inner.Filter(col("i.OrderID").Lt(o.Col("customer_id"))).Exists()),
		"give each an alias": o.Filter(renamed.Filter(renamed.Col("customer_id").Eq(o.Col("customer_id"))).Exists()),
	} {
		frametest.WantFailure(t, query, want)
	}
	wantError(t, df.Collect(t.Context(), new([]struct{ name string })), "no exported fields")
}

func TestTheOrderOfAMapsEntriesChangesNoGroup(t *testing.T) {
	s, _ := frametest.Start(t)
	maps := s.Range(0, 2, 1).Select(frame.CreateMap("id", 0, lit(1).Sub(col("id")), 0).As("m"))
	firstKey := frame.Get(frame.MapKeys("m"), 0)
	frametest.WantRows(t, maps.GroupBy("m").Count().Filter(firstKey.Eq(0)).Select("count"), "2")
	frametest.WantRows(t, maps.WithColumn("n", frame.Count("*").Over(frame.Window{}.PartitionBy("m"))).Filter(firstKey.Eq(0)).Select("n"), "2")
	frametest.WantFailure(t, maps.Select(s.Range(0, 1).Select(firstKey).Scalar()), "holds a map")
}

var sameTime = frame.Func1("sameTime", func(t time.Time) (time.Time, error) { return t, nil })

func TestDatesAndClocksPassThroughGoInAnyZone(t *testing.T) {
	for _, zone := range []string{"America/New_York", "Asia/Tokyo"} {
		s, _ := frametest.Start(t, "sql.session.timeZone="+zone)
		df := s.Range(0, 1).Select(frame.Date("2024-01-02").As("day"), frame.TimestampNTZ("2024-03-10 02:30:00").As("skipped"), frame.TimestampNTZ("2024-01-02").As("clock"))
		frametest.WantRows(t, df.Select(sameTime("day").Cast("date").Cast("string"), sameTime("clock").Cast("string")), "2024-01-02 2024-01-02 00:00:00")
		var rows []struct{ Day, Skipped time.Time }
		must(t, df.Collect(t.Context(), &rows))
		if got := rows[0].Day.Format(time.DateTime) + ", " + rows[0].Skipped.Format(time.DateTime); got != "2024-01-02 00:00:00, 2024-03-10 02:30:00" {
			t.Error(zone, got)
		}
		frametest.WantRows(t, df.Select(col("day").Eq(rows[0].Day)), "true")
	}
}

func TestGoValuesNeverWrapAround(t *testing.T) {
	s, _ := frametest.Start(t, "sql.ansi.enabled=false")
	wantError(t, s.Range(3e9, 3e9+1).Collect(t.Context(), new([]int32)), "doesn't fit int")
	frametest.WantFailure(t, s.FromSlice([]struct{ *place }{{}}), "embedded pointer")
}
