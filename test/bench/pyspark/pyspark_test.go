// Package pyspark runs the same PySpark scripts on bobbin's engine, on Apache Spark and on Sail.
//
// bobbin has two nodes, each with one executor of 1 core and 4g. Spark is local[2] with 8g, ParallelGC, Arrow, 8 shuffle
// partitions and a 64m broadcast threshold. Sail is its own Connect server, with its defaults. Each has one session,
// warms up first (on scale 1 for TPC-H), caches no data, and reads files that are in the page cache. The best time counts.
//
// TPC-H and TPC-DS are Spark's own texts of them, on Parquet from tpchgen-cli and tpcgen-cli, and are not audited results.
// A time runs from spark.sql to the end of collect. bobbin's column names, types and rows must equal Spark's, up to the
// order of ties and one part in 10^9 of a double. The Python functions are cheap, so that the way to Python and back
// is what counts; 10 million rows go through each, or 1 million in groups of 100, or 5 million in 16 groups.
package pyspark

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/bobbin/bobbin/test/bench/figure"
	"github.com/bobbin/bobbin/test/bench/peers"
	"github.com/bobbin/bobbin/test/cluster"
	"github.com/bobbin/bobbin/test/must"
)

func TestMain(m *testing.M) {
	cluster.Patience = time.Hour
	cluster.Main(m)
}

// run is a line that queries.py prints.
type run struct {
	Data, Workload, Schema, Error string
	Seconds                       float64
	Rows                          [][]string
}

// best returns the fastest run of each query on some data.
func best(b *testing.B, output, data string) map[string]run {
	runs := map[string]run{}
	for line := range strings.Lines(output) {
		var r run
		must.Succeed(b, json.Unmarshal([]byte(line), &r))
		if earlier, ok := runs[r.Workload]; r.Data == data && (!ok || r.Seconds < earlier.Seconds) {
			runs[r.Workload] = r
		}
	}
	return runs
}

func seconds(x float64) figure.Amount { return figure.Time(time.Duration(x * float64(time.Second))) }

func report(feature, size string, ours float64, peer string, theirs float64) {
	figure.Row{Feature: feature, Via: figure.PySpark, Size: size, Bobbin: seconds(ours), Peer: peer, Theirs: seconds(theirs)}.Report()
}

// compareSuite runs a suite on each folder in turn, and reports the last.
func compareSuite(b *testing.B, title, suite, size string, queries int, folders ...string) {
	args := []string{"testdata/queries.py", peers.SparkTests(b)}
	for _, folder := range folders {
		args = append(args, suite+"@"+folder)
	}
	data := folders[len(folders)-1]
	ours, spark, sail := best(b, onBobbin(b, args...), data), best(b, onSpark(b, args...), data), best(b, onSail(b, args...), data)
	if len(ours) != queries {
		b.Fatalf("%d queries ran, and not %d", len(ours), queries)
	}
	for name, r := range ours {
		if problem := difference(r, spark[name]); problem != "" {
			b.Errorf("%s %s: %s", title, name, problem)
		}
	}
	for i, theirs := range []map[string]run{spark, sail} {
		peer, names := []string{"Spark", "Sail"}[i], slices.Sorted(maps.Keys(ours))
		names = slices.DeleteFunc(names, func(name string) bool { return theirs[name].Error != "" })
		var totals [2]float64
		for _, name := range names {
			totals[0], totals[1] = totals[0]+ours[name].Seconds, totals[1]+theirs[name].Seconds
		}
		report(fmt.Sprintf("%s, %d of %d queries", title, len(names), queries), size, totals[0], peer, totals[1])
		worst := slices.MinFunc(names, func(x, y string) int {
			return cmp.Compare(theirs[x].Seconds/ours[x].Seconds, theirs[y].Seconds/ours[y].Seconds)
		})
		report(title+", the query with the least lead", size+", "+worst, ours[worst].Seconds, peer, theirs[worst].Seconds)
	}
}

func sameCell(got, want string) bool {
	x, xErr := strconv.ParseFloat(got, 64)
	y, yErr := strconv.ParseFloat(want, 64)
	return got == want || xErr == nil && yErr == nil && len(got) > 14 && math.Abs(x-y) <= 1e-9*math.Abs(y)
}

func difference(got, want run) string {
	if got.Error+want.Error != "" || got.Schema != want.Schema || len(got.Rows) != len(want.Rows) {
		return fmt.Sprintf("%d rows of %s%s, and Spark has %d of %s%s", len(got.Rows), got.Schema, got.Error, len(want.Rows), want.Schema, want.Error)
	}
	left := slices.Clone(want.Rows)
	for _, row := range got.Rows {
		at := slices.IndexFunc(left, func(other []string) bool { return slices.EqualFunc(row, other, sameCell) })
		if at < 0 {
			return fmt.Sprintf("Spark has no row %q", row)
		}
		left = slices.Delete(left, at, at+1)
	}
	return ""
}

func BenchmarkTPCH(b *testing.B) {
	one := peers.TPCH(b, "1")
	compareSuite(b, "TPC-H", "tpch", "scale 10", 22, one, one, peers.TPCH(b, "10"))
}

func BenchmarkTPCDS(b *testing.B) {
	one := peers.TPCDS(b, "1")
	compareSuite(b, "TPC-DS", "tpcds", "scale 1", 103, one, one)
}

func BenchmarkPythonFunctions(b *testing.B) {
	var ours, spark map[string]float64
	for into, on := range map[*map[string]float64]func(*testing.B, ...string) string{&ours: onBobbin, &spark: onSpark} {
		output := on(b, "testdata/udfs.py", "10000000", "1")
		must.Succeed(b, json.Unmarshal([]byte(output[strings.LastIndex(output, "{"):]), into)) // Spark puts Python's warnings before it.
	}
	for _, name := range slices.Sorted(maps.Keys(ours)) {
		kind, size, _ := strings.Cut(name, ", ")
		report("Python function: "+kind, size, ours[name], "Spark", spark[name])
	}
}
