// Package memory measures, on real executors, jobs whose data is far larger than memory, and a skewed join.
//
//	go test ./test/bench/memory -bench . -timeout 30m
package memory

import (
	"fmt"
	"strconv"
	"testing"
	"time"

	"github.com/bobbin/bobbin/test/cluster"
)

func TestMain(m *testing.M) {
	cluster.Patience = time.Hour
	cluster.Main(m)
}

// submit returns the workload's seconds, an executor's peak memory, and its application. The job checks its own answer.
func submit(b *testing.B, c *cluster.Cluster, workload string, rows int, flags ...string) (seconds float64, peakKiB int64, id string) {
	b.Helper()
	result := c.Must(append(append([]string{"submit"}, flags...), cluster.Job(b, "test/bench/memory/job"), workload, strconv.Itoa(rows))...)
	if _, err := fmt.Sscan(result.Stdout, &seconds, &peakKiB); err != nil {
		b.Fatal(result)
	}
	return seconds, peakKiB, result.ApplicationID()
}

// With 4 shuffle partitions, one partition alone is more than twice the heap.
func BenchmarkTenTimesMemory(b *testing.B) {
	const mib, heap, container, rowBytes = 1 << 20, 450, 450 + 384, 256
	for _, workload := range []string{"sort", "group", "join"} {
		b.Run(workload, func(b *testing.B) {
			c := cluster.Start(b, "--nodes", "1", "--cores", "2", "--memory", "2g")
			seconds, peakKiB, id := submit(b, c, workload, 10*heap*mib/rowBytes,
				"--num-executors", "1", "--executor-cores", "2", "--executor-memory", "450m", "--conf", "spark.sql.shuffle.partitions=4")
			var (
				stages  []struct{ SpillBytes, Failed int64 }
				spilled int64
			)
			c.JSON(&stages, "app", "stages", id)
			for _, stage := range stages {
				if spilled += stage.SpillBytes; stage.Failed > 0 {
					b.Errorf("%d tasks failed", stage.Failed)
				}
			}
			if spilled == 0 || peakKiB>>10 > container {
				b.Errorf("it spilled %d bytes, and its executor peaked at %d KiB", spilled, peakKiB)
			}
			b.ReportMetric(seconds*1e9, "ns/op")
			b.ReportMetric(float64(spilled/mib), "MiB-spilled")
			b.ReportMetric(float64(peakKiB>>10), "MiB-peak")
		})
	}
}

// Two cores can at best halve the time of a skewed join, so paced-skew stands in for eight.
func BenchmarkSkewedJoin(b *testing.B) {
	for workload, cores := range map[string]string{"skew": "1", "paced-skew": "4"} {
		b.Run(workload, func(b *testing.B) {
			c := cluster.Start(b, "--nodes", "2", "--cores", cores, "--memory", "4g")
			seconds := map[string]float64{}
			for _, split := range []string{"true", "false"} {
				seconds[split], _, _ = submit(b, c, workload, 24_000_000, "--num-executors", "2", "--executor-cores", cores, "--executor-memory", "2g",
					"--conf", "spark.sql.adaptive.skewJoin.enabled="+split)
			}
			b.ReportMetric(seconds["true"]*1e9, "ns/op")
			b.ReportMetric(seconds["false"], "s-unsplit")
			b.ReportMetric(seconds["false"]/seconds["true"], "speedup")
		})
	}
}
