package hadoop

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"testing"
	"time"

	"github.com/bobbin/bobbin/test/cluster"
	"github.com/bobbin/bobbin/test/must"
)

// homeVariable tells the isolated run of the tests from the one that starts it.
const homeVariable = "BOBBIN_TEST_HADOOP_HOME"

// Main takes the place of cluster.Main. App masters listen on every address, so the tests get a network that has only
// loopback. They, and all that they start, have Hadoop in HADOOP_HOME and on PATH.
func Main(m *testing.M) {
	switch home, jars := os.Getenv(homeVariable), filepath.Join(os.Getenv(Variable), "hadoop"); {
	case os.Getenv(Variable) == "":
	case home == "":
		home = must.Get(os.MkdirTemp("", "bobbin-hadoop-"))
		must.Do(os.Chmod(home, 0o755))
		Install(home, jars)
		status := cluster.RunIsolated(syscall.CLONE_NEWNET|syscall.CLONE_NEWUTS, homeVariable+"="+home)
		must.Do(os.RemoveAll(home))
		os.Exit(status)
	default:
		// Java gives others the address of this name.
		must.Do(syscall.Sethostname([]byte("localhost")))
		must.Do(exec.Command("ip", "link", "set", "lo", "up").Run())
		for name, value := range map[string]string{
			"HADOOP_HOME": home, "PATH": home + "/bin:" + os.Getenv("PATH"), "HADOOP_CONF_DIR": "", "YARN_CONF_DIR": "", "BOBBIN_TEST_HDFS_JARS": jars,
		} {
			must.Do(os.Setenv(name, value))
		}
		cluster.Patience = 6 * time.Minute
	}
	cluster.Main(m)
}

// quickStart suits JVMs that live for seconds. It names no collector, since some frameworks choose their own.
const quickStart = "-XX:TieredStopAtLevel=1"

// Start starts a cluster for Java's containers, with these further flags of `bobbin local`, or skips the test.
func Start(t testing.TB, flags ...string) *cluster.Cluster {
	t.Helper()
	Folder(t, "hadoop")
	options := fmt.Sprintf("agent.containers.env={JAVA_TOOL_OPTIONS: %q}", quickStart)
	c := cluster.Start(t, append([]string{"--cores", "4", "--memory", "8g", "--set", options}, flags...)...)
	t.Cleanup(func() {
		if t.Failed() {
			showApplications(c)
		}
	})
	return c
}

func showApplications(c *cluster.Cluster) {
	var apps []cluster.Application
	c.JSON(&apps, "app", "list")
	for _, app := range apps {
		c.T.Log(c.Run("app", "status", app.ID).Stdout, c.Run("app", "logs", app.ID, "--tail", "100").Stdout)
	}
}
