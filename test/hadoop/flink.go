package hadoop

import (
	_ "embed"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/bobbin/bobbin/test/cluster"
	"github.com/bobbin/bobbin/test/must"
)

//go:embed Sums.java
var sumsSource []byte

// Flink is an installation as pip leaves apache-flink and apache-flink-libraries, and the job Sums.java to run with it.
type Flink struct {
	t    testing.TB
	home string
	dir  string
	// Env has the variables that its commands need, and Settings what they are given with -D.
	Env      []string
	Settings map[string]string
	// Count is how many numbers the job adds up, and Output the folder or URL that it writes to.
	Count  int
	Output string
}

// NewFlink builds the job, or skips the test. hadoopClassPath is what `hadoop classpath` prints.
func NewFlink(t testing.TB, hadoopClassPath string) *Flink {
	t.Helper()
	home, dir := filepath.Join(Folder(t, "flink"), "pyflink"), t.TempDir()
	f := &Flink{t: t, home: home, dir: dir, Count: 200_000, Output: "file://" + dir + "/output"}
	// Each job ships all of lib and plugins, and this one needs only some.
	for _, folder := range []string{"lib", "plugins", "log"} {
		must.Do(os.Mkdir(filepath.Join(dir, folder), 0o755))
	}
	for _, pattern := range []string{"flink-dist-*", "flink-connector-files-*", "log4j-*"} {
		for _, jar := range must.Get(filepath.Glob(filepath.Join(home, "lib", pattern))) {
			must.Do(os.Symlink(jar, filepath.Join(dir, "lib", filepath.Base(jar))))
		}
	}
	must.Do(os.WriteFile(dir+"/Sums.java", sumsSource, 0o644))
	build := exec.Command("bash", "-ec", `javac -J`+quickStart+` -proc:none -cp "lib/*" -d classes Sums.java; jar cfe sums.jar Sums -C classes .`)
	build.Dir = dir
	cluster.Launch(t, build).Wait().Expect(0)
	f.Env = []string{
		"HADOOP_CLASSPATH=" + hadoopClassPath, "JVM_ARGS=" + quickStart,
		"FLINK_LIB_DIR=" + dir + "/lib", "FLINK_PLUGINS_DIR=" + dir + "/plugins", "FLINK_LOG_DIR=" + dir + "/log",
	}
	f.Settings = map[string]string{
		"jobmanager.memory.process.size": "1024m", "taskmanager.memory.process.size": "1024m", "parallelism.default": "2",
		"yarn.staging-directory": "file://" + dir + "/staging", "yarn.properties-file.location": dir,
		"execution.checkpointing.dir": "file://" + dir + "/checkpoints", "execution.checkpointing.interval": "1s",
	}
	return f
}

// Command returns one of Flink's scripts, with its first words, then the settings, and then rest.
func (f *Flink) Command(script, words string, rest ...string) []string {
	command := append([]string{filepath.Join(f.home, "bin", script)}, strings.Fields(words)...)
	for _, key := range slices.Sorted(maps.Keys(f.Settings)) {
		command = append(command, "-D"+key+"="+f.Settings[key])
	}
	return append(command, rest...)
}

// Sums returns the command that runs the job. target is yarn-application or yarn-session.
func (f *Flink) Sums(target string) []string {
	return f.Command("flink", "run -t "+target, f.dir+"/sums.jar", strconv.Itoa(f.Count), f.Output, f.dir+"/gate")
}

// Hold keeps the job from ending until release is called. It goes on working, slowly.
func (f *Flink) Hold() (release func()) {
	must.Do(os.WriteFile(f.dir+"/gate", nil, 0o644))
	return func() { must.Do(os.Remove(f.dir + "/gate")) }
}

// Written returns the job's committed output, when that is on this machine's disk.
func (f *Flink) Written() (text string) {
	for _, part := range must.Get(filepath.Glob(strings.TrimPrefix(f.Output, "file://") + "/*/part-*")) {
		text += string(must.Get(os.ReadFile(part)))
	}
	return text
}

// Check fails the test unless text is the job's right output.
func (f *Flink) Check(text string) {
	f.t.Helper()
	var sums [10]int
	for n := 1; n <= f.Count; n++ {
		sums[n%10] += n
	}
	var want []string
	for digit, sum := range sums {
		want = append(want, fmt.Sprintln(digit, sum))
	}
	if got := slices.Sorted(strings.Lines(text)); !slices.Equal(got, want) {
		f.t.Errorf("Flink wrote %q; want %q", got, want)
	}
}

// UseZooKeeper starts the one that is inside Flink, and turns on the JobManager's high availability.
func (f *Flink) UseZooKeeper(port string) {
	const server = "org.apache.flink.shaded.zookeeper3.org.apache.zookeeper.server.ZooKeeperServerMain"
	config := fmt.Sprintf("clientPortAddress=127.0.0.1\nclientPort=%s\ndataDir=%s/zookeeper\ntickTime=1000\nadmin.enableServer=false\n", port, f.dir)
	must.Do(os.WriteFile(f.dir+"/zoo.cfg", []byte(config), 0o644))
	cluster.Launch(f.t, exec.Command("java", quickStart, "-XX:+UseSerialGC", "-cp", f.dir+"/lib/*", server, f.dir+"/zoo.cfg"))
	maps.Copy(f.Settings, map[string]string{
		"high-availability.type": "zookeeper", "high-availability.zookeeper.quorum": "127.0.0.1:" + port,
		"high-availability.storageDir": "file://" + f.dir + "/ha", "high-availability.zookeeper.client.session-timeout": "10s",
	})
}

// Flink returns one for the user, who gets its variables.
func (u *User) Flink() *Flink {
	classPath := exec.Command("hadoop", "classpath")
	classPath.Env = u.Environ()
	f := NewFlink(u.T, strings.TrimSpace(cluster.Launch(u.T, classPath).Wait().Expect(0).Stdout))
	u.Env = append(u.Env, f.Env...)
	return f
}
