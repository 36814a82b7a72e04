// Package memory measures, on real executors, jobs whose data is far larger than memory, and a skewed join.
//
//	go test ./test/bench/memory -bench . -timeout 30m
package memory

import (
	"strconv"
	"testing"
	"time"

	"github.com/bobbin/bobbin/test/cluster"
)

func TestMain(m *testing.M) {
	cluster.Patience = time.Hour
	cluster.Main(m)
}

// submit returns the workload's seconds, and its application. The job checks its own answer.
func submit(b *testing.B, c *cluster.Cluster, workload string, rows int, flags ...string) (float64, string) {
	b.Helper()
	result := c.Must(append(append([]string{"submit"}, flags...), cluster.Job(b, "test/bench/memory/job"), workload, strconv.Itoa(rows))...)
	seconds, err := strconv.ParseFloat(result.Stdout, 64)
	if err != nil {
		b.Fatal(result)
	}
	return seconds, result.ApplicationID()
}

// With 4 shuffle partitions, one partition alone is more than twice the heap.
func BenchmarkTenTimesMemory(b *testing.B) {
	const mib, heap, container, rowBytes = 1 << 20, 450, 450 + 384, 256
	for _, workload := range []string{"sort", "group", "join"} {
		b.Run(workload, func(b *testing.B) {
			c := cluster.Start(b, "--nodes", "1", "--cores", "2", "--memory", "2g")
			seconds, id := submit(b, c, workload, 10*heap*mib/rowBytes,
				"--num-executors", "1", "--executor-cores", "2", "--executor-memory", "450m", "--conf", "spark.sql.shuffle.partitions=4")
			var (
				stages        []struct{ SpillBytes, Failed int64 }
				spilled, peak int64
			)
			c.JSON(&stages, "app", "stages", id)
			for _, stage := range stages {
				if spilled += stage.SpillBytes; stage.Failed > 0 {
					b.Errorf("%d tasks failed", stage.Failed)
				}
			}
			for _, ended := range c.AwaitApp(id, "its executor has ended", func(app cluster.Application) bool { return len(app.Ended) > 0 }).Ended {
				peak = max(peak, ended.Exit.PeakMemoryBytes)
			}
			if spilled == 0 || peak > container*mib {
				b.Errorf("it spilled %d bytes, and its container peaked at %d", spilled, peak)
			}
			b.ReportMetric(seconds*1e9, "ns/op")
			b.ReportMetric(float64(spilled/mib), "MiB-spilled")
			b.ReportMetric(float64(peak/mib), "MiB-peak")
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
				seconds[split], _ = submit(b, c, workload, 24_000_000, "--num-executors", "2", "--executor-cores", cores, "--executor-memory", "2g",
					"--conf", "spark.sql.adaptive.skewJoin.enabled="+split)
			}
			b.ReportMetric(seconds["true"]*1e9, "ns/op")
			b.ReportMetric(seconds["false"], "s-unsplit")
			b.ReportMetric(seconds["false"]/seconds["true"], "speedup")
		})
	}
}
