package e2e

import (
	"os"
	"os/exec"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/bobbin/bobbin/nodeagent/keeper/isolate"
	"github.com/bobbin/bobbin/test/cluster"
)

// startWithCgroups returns a cluster of one node, and the cgroups of its containers.
func startWithCgroups(t *testing.T) (*cluster.Cluster, isolate.Home) {
	t.Helper()
	c := cluster.Start(t, "--nodes", "1")
	home := cluster.Cgroups(c.State + "/node-1/keeper")
	if home.Kind == isolate.Measured {
		t.Skip("no cgroup is writable")
	}
	return c, home
}

func TestContainerReadsItsLimitsAndCannotChangeThem(t *testing.T) {
	t.Parallel()
	if _, err := exec.LookPath("setpriv"); err != nil || os.Geteuid() != 0 {
		t.Skip("needs root and setpriv, to run a container as another account than the keeper's")
	}
	c, home := startWithCgroups(t)
	c.Dir = "/"
	asNobody := func(c *cluster.Cluster, script string) cluster.Result {
		return c.Run("run", "--memory", "512m", "--", "setpriv", "--reuid=65534", "--regid=65534", "--clear-groups", "sh", "-c", script)
	}
	t.Run("files", func(t *testing.T) {
		file := map[isolate.Kind]string{isolate.CgroupV1: "memory.limit_in_bytes", isolate.CgroupV2: "memory.max"}[home.Kind]
		limit := home.Memory + "/$BOBBIN_CONTAINER/" + file
		wantLines(t, asNobody(c.In(t), "cat "+limit+"; echo 1G >"+limit+" || echo refused").Expect(0).Stdout, "536870912", "refused")
	})
	t.Run("Java", func(t *testing.T) {
		if _, err := exec.LookPath("java"); err != nil {
			t.Skip("needs java")
		}
		flags := asNobody(c.In(t), "java -XX:+PrintFlagsFinal -version").Expect(0).Stdout
		found := strings.Fields(regexp.MustCompile(` MaxHeapSize += \d+`).FindString(flags))
		if heap, _ := strconv.Atoi(found[2]); heap > 512<<20 {
			t.Errorf("in 512 MiB, Java chose a heap of %d MiB", heap>>20)
		}
	})
}

func TestGoProgramCollectsGarbageWithinItsLimit(t *testing.T) {
	t.Parallel()
	c, _ := startWithCgroups(t)
	c.Must("run", "--memory", "128m", "--", cluster.Job(t, "test/jobs/garbage"))
	wantLines(t, c.Must("run", "--memory", "128m", "--env", "GOMEMLIMIT=off", "--", "printenv", "GOMEMLIMIT").Stdout, "off")
}

func TestNodeThatRunsOutOfMemoryIsBlamedWhateverTheJobsPeak(t *testing.T) {
	t.Parallel()
	c, home := startWithCgroups(t)
	if home.Kind != isolate.CgroupV2 {
		t.Skip("only cgroup v2 says whose limit was reached")
	}
	c.Dir = t.TempDir()
	// The page cache takes the peak to the limit.
	run := c.Go("run", "--memory", "64m", "--", "sh", "-c", "dd if=/dev/zero of=cached bs=1M count=96 oflag=dsync; echo $$ >pid; "+untilGo+"; tail /dev/zero")
	awaitTaskPID(t, c.Dir+"/pid")
	putFile(t, home.Memory, "memory.max", "32M")
	putFile(t, c.Dir, "go", "")
	run.Wait().Expect(1, "node-1 ran out of memory")
}
