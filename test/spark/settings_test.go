package spark_test

import (
	"os/exec"
	"regexp"
	"strings"
	"testing"

	"github.com/bobbin/bobbin/test/cluster"
)

// settingsFor returns the settings that spark-submit would have after `bobbin env`, given these arguments.
func settingsFor(t *testing.T, shell cluster.Shell, args ...string) map[string]string {
	const script = `eval "$("$0" env --class-data=off)"; . "$SPARK_CONF_DIR/spark-env.sh"; cat "$SPARK_CONF_DIR/spark-defaults.conf"; printf '%s\n' "$@"`
	cmd := exec.Command("bash", append([]string{"-c", script, shell.Command().Path, "org.apache.spark.deploy.SparkSubmit"}, args...)...)
	cmd.Env = append(shell.Environ(), "XDG_CACHE_HOME="+t.TempDir())
	settings := map[string]string{}
	for _, match := range regexp.MustCompile(`(?m)^(spark\.[^ =]+) ?= ?(.*)$`).FindAllStringSubmatch(cluster.Launch(t, cmd).Wait().Expect(0).Stdout, -1) {
		settings[match[1]] = match[2]
	}
	return settings
}

func TestOnlyAProgramThatCanTakeItGetsDynamicAllocation(t *testing.T) {
	t.Parallel()
	c, dir := cluster.Shared(t), t.TempDir()
	library := cluster.Zip(t, "library.zip", "training/__init__.py", []byte("def fit(rdd): return rdd.barrier()"))
	for args, want := range map[string]bool{
		cluster.Root("examples/revenue/revenue_job.py"):                                         true,
		writeFile(t, dir, "barrier.py", "rdd.barrier().mapPartitions(f)"):                       false,
		writeFile(t, dir, "fixed.py", `builder.config("spark.executor.instances", 3)`):          false,
		"--py-files " + library + " " + writeFile(t, dir, "fit.py", "import os, training"):      false,
		"--conf spark.dynamicAllocation.enabled=true " + dir + "/fit.py":                        true,
		"--py-files " + cluster.Zip(t, "plain.zip", "training.py", nil) + " " + dir + "/fit.py": true,
	} {
		settings := settingsFor(t, c.Shell, strings.Fields(args)...)
		if (settings["spark.dynamicAllocation.enabled"] == "true") != want || (settings["spark.scheduler.minRegisteredResourcesRatio"] == "0") != want {
			t.Errorf("%s: dynamic allocation should be %t, and the settings are %v", args, want, settings)
		}
	}
}

func TestEncryptionIsTheDefaultAndAJobMayTurnItOff(t *testing.T) {
	t.Parallel()
	c := cluster.Shared(t)
	const enabled = "spark.network.crypto.enabled"
	if settings := settingsFor(t, c.Shell, "job.py"); settings[enabled] != "true" || settings["spark.network.crypto.saslFallback"] != "false" {
		t.Errorf("the settings are %v", settings)
	}
	shell, dir := c.Shell, t.TempDir()
	writeFile(t, dir, "spark-defaults.conf", enabled+" false")
	shell.Env = []string{"SPARK_CONF_DIR=" + dir}
	if got := settingsFor(t, shell, "job.py")[enabled]; got != "false" {
		t.Errorf("the user's own setting became %q", got)
	}
}
