package engine

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/bobbin/bobbin/internal/conf"
	"github.com/bobbin/bobbin/test/cluster"
)

// BenchmarkRevenue times all of `bobbin submit` with its default settings, against the query alone in the peers' sessions.
func BenchmarkRevenue(b *testing.B) {
	const name, containerLimit = "revenue", 1408 * conf.MiB
	peer(b, "generate", *data, name)
	c, job := startCluster(b), cluster.Job(b, "examples/revenue")
	var shown cluster.Result
	var seconds []float64
	for range *runs {
		start := time.Now()
		shown = c.Must("submit", job, *data+"/orders.csv")
		seconds = append(seconds, time.Since(start).Seconds())
	}
	var executors []cluster.Container
	cluster.Eventually(b, "the executors end", func() bool {
		app := c.App(shown.ApplicationID())
		executors = app.Ended
		return len(app.Running) == 0 && len(executors) > 0
	})
	for _, executor := range executors {
		peak := conf.Size(executor.Exit.PeakMemoryBytes)
		fmt.Printf("%s used at most %v of its %v\n", executor.Label, peak, containerLimit)
		if peak == 0 || peak >= containerLimit {
			b.Errorf("%s: %+v", executor.Label, executor.Exit)
		}
	}
	all := runJob(b, c, 1, []string{name})[name].Rows
	c.Stop()

	spark, duckdb := runPeers(b, []string{name})
	fmt.Printf("bobbin's runs: %.3f\n", seconds)
	report(os.Stdout, []string{name}, fastest{name: {Seconds: slices.Min(seconds)}}, spark, duckdb)
	sums := map[string][]string{}
	for _, row := range duckdb[name].Rows {
		sums[row[0]] = row
	}
	for what, rows := range map[string][][]string{"all sums": all, "the sums shown": rowsOfTable(shown.Stdout)} {
		var want [][]string
		for _, row := range rows {
			want = append(want, sums[row[0]])
		}
		checkRows(b, what, rows, want)
	}
	if len(all) != len(sums) {
		b.Errorf("%d customers, and DuckDB has %d", len(all), len(sums))
	}
}

func rowsOfTable(shown string) (rows [][]string) {
	for line := range strings.Lines(shown) {
		if strings.HasPrefix(line, "|") && !strings.Contains(line, "customer_id") {
			rows = append(rows, strings.Fields(strings.ReplaceAll(line, "|", " ")))
		}
	}
	return rows
}
