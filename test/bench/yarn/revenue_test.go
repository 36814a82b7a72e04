package yarn_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/bobbin/bobbin/test/bench/figure"
	"github.com/bobbin/bobbin/test/cluster"
	"github.com/bobbin/bobbin/test/hadoop"
	"github.com/bobbin/bobbin/test/must"
)

// withSettingsOf returns YARN with all of bobbin's Spark settings that it can use.
func (s system) withSettingsOf(b *testing.B, bobbin system) system {
	dir := b.TempDir()
	lacks := regexp.MustCompile(`(?m)^(spark.shuffle.service|spark.yarn.stagingDir|spark.yarn.appMasterEnv.BOBBIN_SPARK_EVENTS|bobbin_sender=|export HADOOP_CONF_DIR).*$`)
	moved := strings.NewReplacer("${env:BOBBIN_SPARK_EVENTS}", "file://"+b.TempDir(), bobbin.conf, s.conf, bobbin.variable("SPARK_CONF_DIR"), dir)
	for _, name := range []string{"spark-defaults.conf", "spark-env.sh"} {
		text := string(must.Get(os.ReadFile(filepath.Join(bobbin.variable("SPARK_CONF_DIR"), name))))
		must.Do(os.WriteFile(filepath.Join(dir, name), []byte(moved.Replace(lacks.ReplaceAllString(text, ""))), 0o600))
	}
	s.env = append(slices.Clone(s.env), "SPARK_CONF_DIR="+dir)
	return s
}

// revenue returns the median time of the job. In cluster mode, output returns what its driver printed.
func (s system) revenue(b *testing.B, runs int, output func(application string) string, flags ...string) time.Duration {
	var results []cluster.Result
	median := figure.Median(runs, func() {
		job := []string{cluster.Root("examples/revenue/revenue_job.py"), cluster.Root("examples/revenue/orders.csv")}
		cmd := exec.Command("env", slices.Concat([]string{"spark-submit", "--master", "yarn"}, flags, job)...)
		cmd.Env, cmd.Dir = s.env, b.TempDir()
		results = append(results, cluster.Launch(b, cmd).Wait().Expect(0))
	})
	for _, result := range results {
		if !strings.Contains(result.Stdout, "150.75") && !strings.Contains(output(result.ApplicationID()), "150.75") {
			b.Fatalf("the totals are missing\n%v", result)
		}
	}
	return median
}

func BenchmarkRevenue(b *testing.B) {
	c, logs := startBobbin(b, "1"), b.TempDir()
	bobbinEnv(b, c, "--class-data=wait", "--spark-on-nodes=false") // One build makes both archives.
	yarn := startYARN(b, hadoop.Site{"yarn.nodemanager.log-dirs": logs}).system
	staging := "--conf=spark.yarn.stagingDir=file://" + b.TempDir()
	ourOutput := func(application string) string { return c.Must("app", "logs", application).Stdout }
	theirOutput := func(application string) string {
		text, _ := os.ReadFile(must.Get(filepath.Glob(filepath.Join(logs, application, "*_000001", "stdout")))[0])
		return string(text)
	}
	for _, mode := range []string{"client", "cluster"} {
		b.Run(mode, func(b *testing.B) {
			flag, bobbin := "--deploy-mode="+mode, bobbinEnv(b, c)
			report := func(size string, ours time.Duration, peer string, theirs time.Duration) {
				figure.Row{
					Feature: "Spark's revenue job, " + mode + " mode", Via: figure.YARN, Size: size,
					Bobbin: figure.Time(ours), Peer: peer, Theirs: figure.Time(theirs),
				}.Report()
			}
			ours, asItComes := bobbin.revenue(b, 3, ourOutput, flag), yarn.revenue(b, 1, theirOutput, flag, staging)
			report("local cluster", ours, "YARN as it comes", asItComes)
			report("local cluster", ours, "YARN with the same settings", yarn.withSettingsOf(b, bobbin).revenue(b, 3, theirOutput, flag, staging))
			if mode == "cluster" {
				report("nodes with no Spark", bobbinEnv(b, c, "--spark-on-nodes=false").revenue(b, 3, ourOutput, flag), "YARN as it comes", asItComes)
			}
		})
	}
}
