package yarn_test

import (
	"bytes"
	"encoding/json"
	"flag"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/bobbin/bobbin/test/bench/figure"
	"github.com/bobbin/bobbin/test/cluster"
	"github.com/bobbin/bobbin/test/hadoop"
	"github.com/bobbin/bobbin/test/must"
)

var tiny = flag.Bool("tiny", false, "run MapReduce and Flink once each and on little, to see that they work")

// quickJVM suits JVMs that live for seconds, and share few cores.
const quickJVM = "-XX:TieredStopAtLevel=1 -XX:+UseSerialGC -XX:+UnlockDiagnosticVMOptions -XX:-BytecodeVerificationRemote"

var mapReduceSettings = hadoop.Site{
	"mapreduce.framework.name": "yarn", "mapreduce.map.speculative": "false", "mapreduce.reduce.speculative": "false",
	"mapreduce.client.completion.pollinterval": "100", "mapreduce.client.progressmonitor.pollinterval": "100",
	"yarn.app.mapreduce.am.scheduler.heartbeat.interval-ms": "100", "mapreduce.task.io.sort.mb": "100",
	"mapreduce.map.java.opts": quickJVM, "mapreduce.reduce.java.opts": quickJVM, "yarn.app.mapreduce.am.command-opts": "-Xmx1g " + quickJVM,
	// YARN would round the default up to this, and have room for fewer tasks.
	"yarn.app.mapreduce.am.resource.mb": "2048",
}

// side is one of the two systems, and a user of it.
type side struct {
	system
	user *hadoop.User
}

func startBoth(b *testing.B) []side {
	c, settings := startBobbin(b, "1"), maps.Clone(bestSettings)
	maps.Copy(settings, bestShuffle)
	maps.Copy(settings, hadoop.Site{
		"yarn.nodemanager.aux-services":                            "mapreduce_shuffle",
		"yarn.nodemanager.env-whitelist":                           "PATH,JAVA_HOME,HADOOP_CONF_DIR,HADOOP_COMMON_HOME,HADOOP_HDFS_HOME,HADOOP_YARN_HOME,HADOOP_MAPRED_HOME",
		"yarn.scheduler.capacity.maximum-am-resource-percent":      "1",
		"yarn.client.application-client-protocol.poll-interval-ms": "20",
	})
	yarn := startYARN(b, settings)
	ours, theirs := side{user: hadoop.NewUser(b, c.Shell)}, side{yarn.system, hadoop.NewUser(b, c.Shell)}
	ours.user.Set("mapred-site.xml", mapReduceSettings)
	theirs.user.Set("mapred-site.xml", mapReduceSettings)
	theirs.user.Set("yarn-site.xml", yarn.site)
	c.Env = ours.user.Env
	ours.system, theirs.env = bobbinEnv(b, c, "--class-data=off"), theirs.user.Environ()
	return []side{ours, theirs}
}

func (s side) do(b *testing.B, command ...string) cluster.Result {
	cmd := exec.Command("env", command...)
	cmd.Env, cmd.Dir = s.env, s.user.Dir
	return cluster.Launch(b, cmd).Wait().Expect(0)
}

// run returns the time from a command's start until its application has succeeded.
func (s side) run(b *testing.B, command ...string) time.Duration {
	began := time.Now()
	for result := s.do(b, command...); ; time.Sleep(100 * time.Millisecond) {
		var report struct {
			App struct{ FinalStatus, Diagnostics string }
		}
		must.Do(json.Unmarshal(s.get(b, "apps/"+result.ApplicationID()), &report))
		if status := report.App.FinalStatus; status == "SUCCEEDED" {
			return time.Since(began)
		} else if status != "UNDEFINED" || time.Since(began) > cluster.Patience {
			b.Fatalf("%+v\n%v", report, result)
		}
	}
}

// inTurns reports the median of each side's runs.
func inTurns(b *testing.B, sides []side, feature, size string, runs int, run func(s side, output string) time.Duration) {
	var took [2][]time.Duration
	for range runs {
		for i, s := range sides {
			took[i] = append(took[i], run(s, filepath.Join(b.TempDir(), "output")))
		}
	}
	b.Log(took)
	figure.Row{
		Feature: feature, Via: figure.YARN, Size: size,
		Bobbin: figure.Time(figure.Middle(took[0])), Peer: "YARN with its best settings", Theirs: figure.Time(figure.Middle(took[1])),
	}.Report()
}

// teraRows returns the rows in a job's output folder, in order.
func teraRows(dir string) (rows [][]byte) {
	for _, part := range must.Get(filepath.Glob(dir + "/part-*")) {
		rows = slices.AppendSeq(rows, slices.Chunk(must.Get(os.ReadFile(part)), 100))
	}
	return rows
}

func BenchmarkFrameworks(b *testing.B) {
	rows, shortMaps, runs := 2_000_000, 200, 3
	if *tiny {
		rows, shortMaps, runs = 1000, 4, 1
	}
	sides := startBoth(b)
	example := func(words ...any) []string {
		return append([]string{"hadoop", "jar", hadoop.Jar(b, "hadoop-mapreduce-examples")}, strings.Fields(fmt.Sprintln(words...))...)
	}
	b.Run("terasort", func(b *testing.B) {
		input := filepath.Join(b.TempDir(), "input")
		sides[0].do(b, example("teragen -Dmapreduce.framework.name=local", rows, input)...)
		sorted := slices.SortedFunc(slices.Values(teraRows(input)), bytes.Compare)
		inTurns(b, sides, "MapReduce's terasort", humanize.Comma(int64(rows))+" rows", runs, func(s side, output string) time.Duration {
			// With files on local disk, tasks look for the list of partitions in the job's folder, not their own.
			took := s.run(b, example("terasort -Dmapreduce.job.reduces=4", "-Dmapreduce.job.working.dir="+output, input, output)...)
			if len(sorted) != rows || !slices.EqualFunc(teraRows(output), sorted, bytes.Equal) {
				b.Fatal("the output is not the input, sorted")
			}
			return took
		})
	})
	b.Run("maps", func(b *testing.B) {
		inTurns(b, sides, "MapReduce's short maps", fmt.Sprint(shortMaps, " of one row"), 1, func(s side, output string) time.Duration {
			took := s.run(b, example("teragen -D", fmt.Sprint("mapreduce.job.maps=", shortMaps), shortMaps, output)...)
			if parts := must.Get(filepath.Glob(output + "/part-*")); len(parts) != shortMaps || len(teraRows(output)) != shortMaps {
				b.Fatalf("the output is %q", parts)
			}
			return took
		})
	})
	b.Run("flink", func(b *testing.B) {
		inTurns(b, sides, "Flink's start", "a trivial job, application mode", runs, func(s side, output string) time.Duration {
			flink := hadoop.NewFlink(b, strings.TrimSpace(s.do(b, "hadoop", "classpath").Stdout))
			flink.Count, flink.Output, s.env = 10, "file://"+output, slices.Concat(s.env, flink.Env)
			maps.Copy(flink.Settings, map[string]string{
				"env.java.opts.jobmanager": quickJVM, "env.java.opts.taskmanager": quickJVM, "parallelism.default": "1", "yarn.heartbeat.container-request-interval": "100ms",
			})
			took := s.run(b, flink.Sums("yarn-application")...)
			flink.Check(flink.Written())
			return took
		})
	})
}
