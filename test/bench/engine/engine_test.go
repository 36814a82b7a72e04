// Package engine compares Go jobs with Spark and DuckDB, and checks that their answers agree.
//
//	go test ./test/bench/engine -bench Revenue -timeout 1h -python PYTHON -data DIR
//
// PYTHON has pyspark and duckdb. Data that DIR lacks is generated there, except TPC-H's, which tpchgen-cli makes.
package engine

import (
	"encoding/json"
	"flag"
	"fmt"
	"io"
	"math"
	"os"
	"os/exec"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/jedib0t/go-pretty/v6/table"

	"github.com/bobbin/bobbin/test/cluster"
)

var (
	python    = flag.String("python", "python3", "a Python that has pyspark and duckdb")
	data      = flag.String("data", "", "the folder of the data")
	only      = flag.String("only", "", "the workloads or queries to run, with commas between them")
	runs      = flag.Int("runs", 3, "how often bobbin and DuckDB run each; the best time counts")
	sparkRuns = flag.Int("spark-runs", 2, "the same for Spark, which with 0 is left out")
	memory    = flag.String("memory", "4g", "the memory of each of bobbin's two executors")
)

func TestMain(m *testing.M) {
	cluster.Patience = time.Hour
	cluster.Main(m)
}

// run is a line that the job or peer.py prints.
type run struct {
	Name    string
	Seconds float64
	Rows    [][]string
}

// fastest has the best run of each workload.
type fastest map[string]run

func parseRuns(b *testing.B, output string) fastest {
	b.Helper()
	best := fastest{}
	for line := range strings.Lines(output) {
		var r run
		if err := json.Unmarshal([]byte(line), &r); err != nil {
			b.Fatalf("%v: %s", err, line)
		}
		if earlier, ok := best[r.Name]; !ok || r.Seconds < earlier.Seconds {
			best[r.Name] = r
		}
	}
	return best
}

func peer(b *testing.B, args ...string) string {
	b.Helper()
	if *data == "" {
		b.Fatal("name the folder of the data with -data")
	}
	var messages strings.Builder
	command := exec.CommandContext(b.Context(), *python, append([]string{"peer.py"}, args...)...)
	command.Stderr = &messages
	output, err := command.Output()
	if err != nil {
		b.Fatalf("peer.py %v: %v\n%s", args, err, &messages)
	}
	return string(output)
}

// runPeers has Spark warm up first, if there is smaller data for that.
func runPeers(b *testing.B, names []string) (spark, duckdb fastest) {
	b.Helper()
	duckdb = parseRuns(b, peer(b, append([]string{"duckdb", *data, b.TempDir(), strconv.Itoa(*runs)}, names...)...))
	if *sparkRuns == 0 {
		return nil, duckdb
	}
	args := []string{"spark", *data, b.TempDir(), strconv.Itoa(*sparkRuns)}
	if _, err := os.Stat(*data + "/warm"); err == nil {
		for _, name := range names {
			args = append(args, "warm:"+name)
		}
	}
	return parseRuns(b, peer(b, append(args, names...)...)), duckdb
}

// startCluster gives bobbin the peers' two cores, as two nodes.
func startCluster(b *testing.B) *cluster.Cluster {
	b.Helper()
	return cluster.Start(b, "--nodes", "2", "--cores", "1", "--memory", "10g")
}

func runJob(b *testing.B, c *cluster.Cluster, times int, names []string) fastest {
	b.Helper()
	args := []string{
		"submit", "--num-executors", "2", "--executor-memory", *memory, cluster.Job(b, "test/bench/engine/job"),
		*data, b.TempDir(), strconv.Itoa(times),
	}
	return parseRuns(b, c.Must(append(args, names...)...).Stdout)
}

// sameCell allows for the order in which doubles are summed, and for DuckDB dividing decimals as doubles where Spark's
// rules round the quotient, to six places or more.
func sameCell(got, want string) bool {
	x, xErr := strconv.ParseFloat(got, 64)
	y, yErr := strconv.ParseFloat(want, 64)
	if xErr != nil || yErr != nil || !strings.Contains(got, ".") {
		return got == want
	}
	return math.Abs(x-y) <= max(0.51e-6, 1e-14*math.Abs(y))
}

func checkRows(b *testing.B, name string, got, want [][]string) {
	b.Helper()
	if len(got) != len(want) || len(got) == 0 {
		b.Errorf("%s: %d rows, and DuckDB has %d", name, len(got), len(want))
		return
	}
	for i := range got {
		if !slices.EqualFunc(got[i], want[i], sameCell) {
			b.Errorf("%s: row %d is %q, and DuckDB has %q", name, i, got[i], want[i])
			return
		}
	}
}

func report(w io.Writer, names []string, bobbin, spark, duckdb fastest) {
	t := table.NewWriter()
	t.AppendHeader(table.Row{"", "bobbin s", "Spark s", "DuckDB s", "Spark ÷ bobbin", "bobbin ÷ DuckDB"})
	add := func(name string, s [3]float64) {
		t.AppendRow(table.Row{
			name, fmt.Sprintf("%.3f", s[0]), fmt.Sprintf("%.3f", s[1]), fmt.Sprintf("%.3f", s[2]),
			fmt.Sprintf("%.1f", s[1]/s[0]), fmt.Sprintf("%.2f", s[0]/s[2]),
		})
	}
	var total [3]float64
	for _, name := range names {
		seconds := [3]float64{bobbin[name].Seconds, spark[name].Seconds, duckdb[name].Seconds}
		add(name, seconds)
		for i := range total {
			total[i] += seconds[i]
		}
	}
	if len(names) > 1 {
		add("all", total)
	}
	_, _ = fmt.Fprintln(w, t.RenderMarkdown())
}

func compare(b *testing.B, names []string) {
	b.Helper()
	c := startCluster(b)
	bobbin := runJob(b, c, *runs, names)
	c.Stop()
	spark, duckdb := runPeers(b, names)
	report(os.Stdout, names, bobbin, spark, duckdb)
	for _, name := range names {
		checkRows(b, name, bobbin[name].Rows, duckdb[name].Rows)
	}
}

func chosen(all ...string) []string {
	if *only == "" {
		return all
	}
	return strings.Split(*only, ",")
}

func BenchmarkTPCH(b *testing.B) {
	var queries []string
	for n := range 22 {
		queries = append(queries, strconv.Itoa(n+1))
	}
	compare(b, chosen(queries...))
}

func BenchmarkWorkloads(b *testing.B) {
	names := chosen("sort", "group", "json", "window", "function", "convert")
	peer(b, append([]string{"generate", *data}, names...)...)
	compare(b, names)
}
