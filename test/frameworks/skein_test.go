package frameworks_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/bobbin/bobbin/test/cluster"
	"github.com/bobbin/bobbin/test/hadoop"
	"github.com/bobbin/bobbin/test/must"
)

// skeinUser also returns the folder of commands in the Python environment that testdata/dask.txt describes.
func skeinUser(t *testing.T) (c *cluster.Cluster, u *hadoop.User, bin string) {
	bin = hadoop.Folder(t, "dask") + "/bin/"
	c, u = startWithHomes(t)
	u.Env = append(u.Env, "SKEIN_CONFIG="+t.TempDir(), "SKEIN_DRIVER_JAVA_OPTIONS=-XX:TieredStopAtLevel=1 -XX:+UseSerialGC")
	return c, u, bin
}

func TestSkein(t *testing.T) {
	c, u, bin := skeinUser(t)
	skein := func(args ...string) string { return u.Do(append([]string{bin + "skein"}, args...)...).Stdout }
	must.Do(os.WriteFile(filepath.Join(u.Dir, "word"), []byte("hello"), 0o644))
	must.Do(os.WriteFile(filepath.Join(u.Dir, "spec.yaml"), []byte(`
name: greeter
acls: {enable: true}
services:
  greet:
    instances: 2
    resources: {memory: 256 MiB, vcores: 1}
    files: {word: word}
    script: |
      echo "$SKEIN_CONTAINER_ID says $(cat word)"
      `+bin+`skein kv put current --key $SKEIN_CONTAINER_ID --value up
      sleep 900
`), 0o644))
	id := strings.TrimSpace(skein("application", "submit", "spec.yaml"))
	cluster.WantText(t, skein("kv", "get", id, "--key", "greet_1", "--wait"), "up")
	cluster.WantText(t, skein("application", "ls"), id, "greeter", "RUNNING")

	page, visit := c.Browse(id)
	ui, _ := visit(page + "/ui")
	cluster.WantText(t, ui, "greeter", "greet_0", "greet_1")

	skein("application", "kill", id)
	cluster.WantText(t, skein("application", "status", id), "KILLED")
	cluster.WantText(t, u.Do("yarn", "logs", "-applicationId", id).Stdout, "greet_1 says hello")
}

func TestDask(t *testing.T) {
	c, u, bin := skeinUser(t)
	result := u.Do(bin+"python", must.Get(filepath.Abs("testdata/squares.py")))
	cluster.WantText(t, result.Stdout, "sum 332833500 from 2 containers\n")
	c.AwaitApp(result.ApplicationID(), "it succeeds", func(a cluster.Application) bool { return a.State == "SUCCEEDED" })
}
