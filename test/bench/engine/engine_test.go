// Package engine compares DataFrame jobs with Spark and DuckDB.
//
// bobbin has two nodes, each with one executor of 1 core and 4g. Spark is local[2] with 8g, ParallelGC, 8 shuffle
// partitions and a 64m broadcast threshold; its function per row is in Java, and its collect stays in the JVM. DuckDB
// has 2 threads. Each has one session, warms up on smaller data, caches no data, and reads files that are in the page
// cache. All run a query equally often, from once for the longest to five times, and the best time counts. The revenue
// job is all of `bobbin submit` with default settings, against the query alone in the peers' warm sessions.
//
// TPC-H is examples/tpch on Parquet from tpchgen-cli, and is not an audited result. Its answers and the revenue job's
// must equal DuckDB's, and the others Spark's. Fractions may differ by half a millionth, or one part in 10^14.
package engine

import (
	"fmt"
	"path/filepath"
	"slices"
	"strconv"
	"testing"
	"time"

	"github.com/bobbin/bobbin/test/bench/figure"
	"github.com/bobbin/bobbin/test/bench/peers"
	"github.com/bobbin/bobbin/test/cluster"
)

func TestMain(m *testing.M) {
	cluster.Patience = time.Hour
	cluster.Main(m)
}

// workloadData returns the folder of the files that peer.py makes, and that of their small versions.
func workloadData(b *testing.B) (full, small string) {
	b.Helper()
	full = peers.Data(b, "workloads", func(dir string) { peer(b, "generate", dir) })
	return full, filepath.Join(full, "warm")
}

func queriesOn(data string) (queries []step) {
	for n := range 22 {
		queries = append(queries, step{data, strconv.Itoa(n + 1)})
	}
	return queries
}

func BenchmarkTPCH(b *testing.B) {
	one, ten := queriesOn(peers.TPCH(b, "1")), queriesOn(peers.TPCH(b, "10"))
	steps := slices.Concat(queriesOn(peers.TPCH(b, "0.1")), one, one, ten)
	bobbin, spark, duckdb := runBobbin(b, steps), runPeer(b, "spark", steps), runPeer(b, "duckdb", steps)
	for i, queries := range [][]step{one, ten} {
		size := []string{"scale 1", "scale 10"}[i]
		worst := queries[0]
		for _, query := range queries {
			checkRows(b, query, bobbin[query].Rows, duckdb[query].Rows)
			if spark[query].Seconds/bobbin[query].Seconds < spark[worst].Seconds/bobbin[worst].Seconds {
				worst = query
			}
		}
		report("TPC-H, all 22 queries", size, bobbin.time(queries...), "Spark", spark.time(queries...))
		report("TPC-H, all 22 queries", size, bobbin.time(queries...), "DuckDB", duckdb.time(queries...))
		report("TPC-H, the query with the least lead", fmt.Sprintf("%s, query %s", size, worst.Workload), bobbin.time(worst), "Spark", spark.time(worst))
	}
}

func report(feature, size string, ours figure.Amount, peer string, theirs figure.Amount) {
	figure.Row{Feature: feature, Via: figure.GoAPI, Size: size, Bobbin: ours, Peer: peer, Theirs: theirs}.Report()
}

// workload is one that both the job and peer.py know by name.
type workload struct {
	name          string
	runs          int
	feature, size string
}

func compareWithSpark(b *testing.B, full, small string, workloads []workload) {
	b.Helper()
	var warmUp, steps []step
	for _, w := range workloads {
		warmUp, steps = append(warmUp, step{small, w.name}), append(steps, slices.Repeat([]step{{full, w.name}}, w.runs)...)
	}
	steps = append(warmUp, steps...)
	bobbin, spark := runBobbin(b, steps), runPeer(b, "spark", steps)
	for _, w := range workloads {
		s := step{full, w.name}
		checkRows(b, s, bobbin[s].Rows, spark[s].Rows)
		report(w.feature, w.size, bobbin.time(s), "Spark", spark.time(s))
	}
}

func BenchmarkWorkloads(b *testing.B) {
	full, small := workloadData(b)
	compareWithSpark(b, full, small, []workload{
		{"function", 5, "A Go function per row", "50 million rows"},
		{"json", 1, "Infer, filter and group JSON lines", "5 million lines"},
		{"window", 1, "Three window functions", "20 million rows"},
		{"convert", 1, "Infer a CSV and write Parquet", "20 million rows"},
		{"group", 1, "Group by", "50 million keys"},
		{"sort", 1, "Sort and write Parquet", "100 million rows"},
		{"wide100", 2, "Change and sum every column", "100 columns"},
		{"wide1000", 2, "Change and sum every column", "1,000 columns"},
	})
}

// BenchmarkShapes has queries of other shapes than TPC-H's, on its largest table.
func BenchmarkShapes(b *testing.B) {
	const size = "6 million rows"
	compareWithSpark(b, peers.TPCH(b, "1"), peers.TPCH(b, "0.1"), []workload{
		{"collect", 3, "Collect into structs", size},
		{"keys", 1, "Join on four strings and a date", size},
		{"distinct", 1, "Three distinct counts", size},
		{"lists", 1, "collect_list", size},
		{"decimals", 1, "Decimal maths past 128 bits", size},
		{"range", 1, "A sliding range frame", size},
		{"regexp", 1, "regexp_extract", size},
	})
}
