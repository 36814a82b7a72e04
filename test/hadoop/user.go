package hadoop

import (
	"maps"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/bobbin/bobbin/test/cluster"
	"github.com/bobbin/bobbin/test/must"
)

// User is a Shell with a HADOOP_CONF_DIR of its own. Its commands start in an empty folder.
type User struct {
	cluster.Shell
	Conf  string
	sites map[string]Site
}

// NewUser returns one whose files are on this machine's disk, as if in a folder that all nodes share.
func NewUser(t testing.TB, s cluster.Shell) *User {
	u := &User{Shell: s, Conf: t.TempDir(), sites: map[string]Site{}}
	u.T, u.Dir = t, t.TempDir()
	u.Env = slices.Concat(s.Env, []string{"HADOOP_CONF_DIR=" + u.Conf, "HADOOP_OPTS=-XX:+UseSerialGC " + quickStart})
	must.Do(os.WriteFile(filepath.Join(u.Conf, "log4j.properties"), []byte(LogSettings), 0o644))
	u.Set("core-site.xml", Site{"hadoop.tmp.dir": t.TempDir()})
	u.Set("mapred-site.xml", Site{"yarn.app.mapreduce.am.staging-dir": t.TempDir(), "mapreduce.task.io.sort.mb": "16"})
	return u
}

// Set adds to one of the user's site files.
func (u *User) Set(name string, properties Site) {
	if u.sites[name] == nil {
		u.sites[name] = Site{}
	}
	maps.Copy(u.sites[name], properties)
	u.sites[name].Write(u.Conf, name)
}

// Start starts any command as after `eval "$(bobbin env)"`.
func (u *User) Start(command ...string) *cluster.Process {
	u.T.Helper()
	return cluster.Launch(u.T, u.WithEnv(command...))
}

// Do is Start for a command that has to succeed, and waits for it.
func (u *User) Do(command ...string) cluster.Result {
	u.T.Helper()
	return u.Start(command...).Wait().Expect(0)
}
