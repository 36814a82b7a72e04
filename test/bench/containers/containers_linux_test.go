// Package containers_test measures what a container costs on a node.
//
//	go test ./test/bench/containers -bench . -benchtime 3x
package containers_test

import (
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/prometheus/procfs"

	"github.com/bobbin/bobbin/nodeagent/keeper/isolate"
	"github.com/bobbin/bobbin/test/cluster"
)

const tasks = 10_000

func TestMain(m *testing.M) { cluster.Main(m) }

// BenchmarkRun sets `bobbin run --tasks 10000 -- true`, from the command's start to its end, beside the bare loop:
// once with fresh cgroups for each task, and once reusing them as the keeper does.
func BenchmarkRun(b *testing.B) {
	home, err := isolate.MakeHome(fmt.Sprint("bobbin-bench-", os.Getpid()))
	if err != nil {
		b.Skipf("no cgroup is writable: %v", err)
	}
	b.Cleanup(func() { _ = home.Remove() })
	c := cluster.Start(b, "--nodes", "1", "--cores", "8", "--memory", "8g")
	var spares isolate.Spares
	defer spares.Clear()
	rates := map[string][]float64{}
	for b.Loop() {
		for name, newGroup := range map[string]func(string, isolate.Limits) isolate.Group{
			"bare-fresh/s":   home.Group,
			"bare-reusing/s": func(name string, limits isolate.Limits) isolate.Group { return spares.Group(home, name, limits) },
		} {
			took, err := bareLoop(newGroup, tasks, 4)
			if spares.Clear(); err != nil {
				b.Fatal(err)
			}
			rates[name] = append(rates[name], tasks/took.Seconds())
		}
		began := time.Now()
		c.Must("run", "--tasks", strconv.Itoa(tasks), "--", "true")
		rates["tasks/s"] = append(rates["tasks/s"], tasks/time.Since(began).Seconds())
	}
	b.Log(home.Kind, rates)
	for name, values := range rates {
		b.ReportMetric(median(values), name)
	}
	b.ReportMetric(median(rates["tasks/s"])/median(rates["bare-reusing/s"]), "of-bare")
}

// BenchmarkEachOnce has every task print its number, which also shows the cost of output.
func BenchmarkEachOnce(b *testing.B) {
	c := cluster.Start(b, "--nodes", "1", "--cores", "8", "--memory", "8g")
	for b.Loop() {
		printed := strings.Fields(c.Must("run", "--tasks", strconv.Itoa(tasks), "--", "printenv", "BOBBIN_TASK").Stdout)
		if lines, distinct := len(printed), len(slices.Compact(slices.Sorted(slices.Values(printed)))); lines != tasks || distinct != tasks {
			b.Fatalf("%d tasks printed %d lines, %d distinct", tasks, lines, distinct)
		}
	}
	b.ReportMetric(float64(b.N*tasks)/b.Elapsed().Seconds(), "tasks/s")
}

// BenchmarkIdleMemory reads the node's daemons' resident memory after they have run a job.
func BenchmarkIdleMemory(b *testing.B) {
	c := cluster.Start(b, "--nodes", "1")
	for b.Loop() {
		c.Must("submit", "--deploy-mode", "cluster", cluster.Job(b, "examples/revenue"), "examples/revenue/orders.csv")
	}
	time.Sleep(15 * time.Second)
	var total float64
	for _, daemon := range []string{"agent", "keeper", "shuffle"} {
		proc, err := procfs.NewProc(c.PID(daemon + "-1"))
		if err != nil {
			b.Fatal(err)
		}
		status, err := proc.NewStatus()
		if err != nil {
			b.Fatal(err)
		}
		total += float64(status.VmRSS) / (1 << 20)
		b.ReportMetric(float64(status.VmRSS)/(1<<20), daemon+"-MiB")
	}
	b.ReportMetric(total, "total-MiB")
}

func median(values []float64) float64 { return slices.Sorted(slices.Values(values))[len(values)/2] }
