package spark_test

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/bobbin/bobbin/test/cluster"
	"github.com/bobbin/bobbin/test/must"
)

func TestOurYarnPassesTheRestToHadoops(t *testing.T) {
	c, dir := cluster.Shared(t), t.TempDir()
	for path, script := range map[string]string{
		"home/bin": `echo "Hadoop's, as $$:" "$(printf '[%s]' "$@")" "$(command -v yarn)"; exit 5`,
		"node":     "echo a package manager",
		"other":    `exec /home/hadoop/bobbin yarn -- "$@"`,
	} {
		must.Do(os.MkdirAll(filepath.Join(dir, path), 0o755))
		must.Do(os.WriteFile(filepath.Join(dir, path, "yarn"), []byte("#!/bin/sh\n"+script+"\n"), 0o755))
	}
	start := func(path, home string, args ...string) *cluster.Process {
		cmd := c.Command()
		shell := exec.Command("bash", append([]string{"-c", `eval "$("$0" env --class-data=off)" && PATH=${PATH%%:*}:$1 exec yarn "${@:2}"`, cmd.Path, path}, args...)...)
		shell.Env = append(cmd.Env, "XDG_CACHE_HOME="+t.TempDir(), "HADOOP_HOME="+home, "HADOOP_YARN_HOME=")
		return cluster.Launch(t, shell)
	}
	others := dir + "/other:" + dir + "/node"
	// It is the same process, so it gets the signals.
	p := start(others+":"+dir+"/home/bin", "", "jar", "a b", "", "--help", "--", "--profile")
	wantText(t, p.Wait().Expect(5).Stdout, fmt.Sprintf("Hadoop's, as %d: [jar][a b][][--help][--][--profile] %s/node/yarn", p.PID(), dir))
	wantText(t, start(others, dir+"/home", "app", "-appId", "x", "-updatePriority", "1").Wait().Expect(5).Stdout, "[app][-appId][x][-updatePriority][1]")
	start(others, dir+"/home", "rmadmin", "-refreshQueues").Wait().Expect(2, "bobbin admin")
	start(others, "", "version").Wait().Expect(2, "there is none on PATH, or in $HADOOP_HOME/bin")
}
