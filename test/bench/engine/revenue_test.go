package engine

import (
	"fmt"
	"maps"
	"os"
	"regexp"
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
	peaks := peakMemory(c.Go("submit", job, *data+"/orders.csv"))
	fmt.Printf("the executors' peak resident memory, of %v each: %v\n", containerLimit, peaks)
	if len(peaks) == 0 || slices.Max(peaks) >= containerLimit {
		b.Error("the executors were not seen to stay within their containers' limit")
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

var highWaterMark = regexp.MustCompile(`VmHWM:\s+(\d+) kB`)

// peakMemory watches the containers of a running submit.
func peakMemory(submit *cluster.Process) []conf.Size {
	id, peaks := submit.ApplicationID(), map[int]conf.Size{}
	for ; !submit.Ended(); time.Sleep(20 * time.Millisecond) {
		for pid := range cluster.ProcessesMentioning(id) {
			status, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", pid))
			if match := highWaterMark.FindSubmatch(status); match != nil {
				peaks[pid], _ = conf.ParseSize(string(match[1]), conf.KiB)
			}
		}
	}
	submit.Wait().Expect(0)
	return slices.Sorted(maps.Values(peaks))
}

func rowsOfTable(shown string) (rows [][]string) {
	for line := range strings.Lines(shown) {
		if strings.HasPrefix(line, "|") && !strings.Contains(line, "customer_id") {
			rows = append(rows, strings.Fields(strings.ReplaceAll(line, "|", " ")))
		}
	}
	return rows
}
