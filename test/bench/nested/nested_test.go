//go:build unix

// Package nested times queries over structs, arrays and maps.
//
// The figures are CPU time, the least of three runs, and the two answers must be equal. Each system has the table in
// memory. bobbin's executors are in the driver's process and shuffle through files, and DuckDB has one thread. A row has
// a struct of a number and a string, an array of 1 to 8 numbers, a map of 3 entries, and the struct as JSON.
package nested

import (
	"fmt"
	"os/exec"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/bobbin/bobbin/appmaster"
	"github.com/bobbin/bobbin/appmaster/frame"
	"github.com/bobbin/bobbin/test/bench/figure"
	"github.com/bobbin/bobbin/test/bench/peers"
)

const rows = 3_000_000

var col, lit = frame.Col, frame.Lit

const tableSQL = `create table t as select id, {a: n %% 1000, b: 'shop ' || n %% 499} as s,
	list_transform(range(id %% 8 + 1), lambda x: (n * (x + 7)) %% 1009) as l, map(['x', 'y', 'z'], [n, id, 1]) as m, to_json(s)::string as j
	from (select range as id, (id * 2654435761) %% 1000003 as n from range(%d))`

func table(s *frame.Session) *frame.DataFrame {
	id, n := col("id"), col("id").Mul(2654435761).Mod(1000003)
	return s.Range(0, rows, 2).Select(id, frame.Struct(n.Mod(1000).As("a"), frame.Concat(lit("shop "), n.Mod(499).Cast("string")).As("b")).As("s"),
		frame.Transform(frame.Sequence(int64(0), id.Mod(8)), func(x frame.Column) frame.Column { return n.Mul(x.Add(7)).Mod(1009) }).As("l"),
		frame.CreateMap(lit("x"), n, lit("y"), id, lit("z"), 1).As("m"), frame.ToJSON("s").As("j"))
}

// A query's answer is the sum of a column of its frame.
type query struct {
	name string
	df   *frame.DataFrame
	sum  any
	sql  string
}

func queries(t *frame.DataFrame) []query {
	add := func(x, y frame.Column) frame.Column { return x.Add(y) }
	shifted := func(x frame.Column) frame.Column { return x.Add(col("id")) }
	large := func(x frame.Column) frame.Column { return x.Gt(900) }
	ranked := func(key string) *frame.DataFrame {
		return t.Select("id", key).OrderBy(key, "id").Offset(rows - 10)
	}
	return []query{
		{"A field and a map's value", t, col("s.a").Add(col("m.z")), "select sum(s.a + m['z']) from t"},
		{"Transform", t, frame.ArrayMax(frame.Transform("l", shifted)), "select sum(list_max(list_transform(l, lambda x: x + id))) from t"},
		{"Filter an array", t, frame.Size(frame.Filter("l", large)), "select sum(len(list_filter(l, lambda x: x > 900))) from t"},
		{"Aggregate an array", t, frame.Aggregate("l", int64(0), add), "select sum(list_reduce(l, lambda s, x: s + x)) from t"},
		{"SortArray", t, frame.Get(frame.SortArray("l", true), 0), "select sum(list_sort(l)[1]) from t"},
		{"ArrayDistinct of Concat", t, frame.Size(frame.ArrayDistinct(frame.Concat("l", "l"))), "select sum(len(list_distinct(l || l))) from t"},
		{"ArrayContains", t, frame.ArrayContains("l", 5).Cast("int"), "select sum(list_contains(l, 5)::int) from t"},
		{"CreateMap", t, frame.CreateMap("id", "id", -1, 1).GetItem(-1), "select sum(map([id, -1], [id, 1])[-1]) from t"},
		{"Explode", t.Select(frame.Explode("l")), "col", "select sum(x) from (select unnest(l) as x from t)"},
		{"FromJSON", t, frame.FromJSON("j", "a bigint, b string").GetField("a"), `select sum(from_json(j, '{"a": "bigint", "b": "string"}').a) from t`},
		{"ToJSON", t, frame.Length(frame.ToJSON("s")), "select sum(length(to_json(s))) from t"},
		{"Group by a struct", t.GroupBy("s").Agg(frame.Max("id").As("id")), "id", "select sum(id) from (select max(id) as id from t group by s)"},
		{"Group by an array", t.GroupBy("l").Agg(frame.Max("id").As("id")), "id", "select sum(id) from (select max(id) as id from t group by l)"},
		{"Group by a map", t.GroupBy("m").Agg(frame.Max("id").As("id")), "id", "select sum(id) from (select max(id) as id from t group by m)"},
		{"Join on a struct", t.Join(t.Filter(col("id").Lt(300_000)).Select("s"), "s", frame.Inner), "id", "select sum(id) from t join (select s from t where id < 300000) using (s)"},
		{"Sort by a struct", ranked("s"), "id", fmt.Sprintf("select sum(id) from (select id from t order by s, id offset %d)", rows-10)},
		{"Sort by an array", ranked("l"), "id", fmt.Sprintf("select sum(id) from (select id from t order by l, id offset %d)", rows-10)},
	}
}

func cpuTime(b *testing.B) time.Duration {
	var usage syscall.Rusage
	if err := syscall.Getrusage(syscall.RUSAGE_SELF, &usage); err != nil {
		b.Fatal(err)
	}
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}

func measure(b *testing.B, q query) (least time.Duration, answer any) {
	least = time.Hour
	for range 3 {
		began := cpuTime(b)
		got, err := q.df.Agg(frame.Sum(q.sum)).Rows(b.Context())
		if err != nil {
			b.Fatal(q.name, ": ", err)
		}
		least, answer = min(least, cpuTime(b)-began), got[0][0]
	}
	return least, answer
}

func BenchmarkNested(b *testing.B) {
	all := queries(table(appmaster.NewSession(b, map[string]string{"spark.executor.instances": "2", "spark.executor.memory": "2g"})).Cache())
	args := []string{"peer.py", fmt.Sprintf(tableSQL, rows)}
	for _, q := range all {
		args = append(args, q.sql)
	}
	output, err := exec.CommandContext(b.Context(), peers.Python(b), args...).CombinedOutput()
	if err != nil {
		b.Fatalf("%v\n%s", err, output)
	}
	theirs := strings.NewReader(string(output))
	for _, q := range all {
		var seconds float64
		var want int64
		took, got := measure(b, q)
		if _, err := fmt.Fscanln(theirs, &seconds, &want); err != nil || got != want {
			b.Fatalf("%s: %v, where DuckDB has %d: %v", q.name, got, want, err)
		}
		figure.Row{
			Feature: q.name, Via: figure.InProcess, Size: "3 million rows", Bobbin: figure.Time(took),
			Peer: "DuckDB", Theirs: figure.Time(time.Duration(seconds * float64(time.Second))),
		}.Report()
	}
}
