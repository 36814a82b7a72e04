// Package spark_test runs YARN's and Spark's clients against real clusters.
//
// The tests with real Spark take minutes, so they run only with BOBBIN_TEST_SPARK=1 and spark-submit on PATH.
// The rest speak the same protocols from Go.
package spark_test

import (
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/bobbin/bobbin/test/cluster"
	"github.com/bobbin/bobbin/test/must"
)

const (
	sparkVariable = "BOBBIN_TEST_SPARK"
	s3aVariable   = "BOBBIN_TEST_S3A_JARS"
)

func TestMain(m *testing.M) {
	if os.Getenv(sparkVariable) != "" {
		cluster.Patience = 4 * time.Minute
		must.Do(os.Setenv("AWS_EC2_METADATA_DISABLED", "true"))
	}
	cluster.Main(m)
}

func needSpark(t *testing.T) {
	t.Helper()
	if os.Getenv(sparkVariable) == "" {
		t.Skipf("needs Java and Spark: set %s=1, with spark-submit on PATH", sparkVariable)
	}
}

func sparkSubmit(s cluster.Shell, args ...string) cluster.Result {
	s.T.Helper()
	return cluster.Launch(s.T, s.WithEnv(append([]string{"spark-submit", "--master", "yarn"}, args...)...)).Wait()
}

func testdata(name string) string { return cluster.Root("test/spark/testdata", name) }

func writeFile(t *testing.T, dir, name, text string) string {
	t.Helper()
	path := filepath.Join(dir, name)
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

var wantText = cluster.WantText

func newest(s cluster.Shell) cluster.Application {
	s.T.Helper()
	var apps []cluster.Application
	cluster.Eventually(s.T, "an application is submitted", func() bool {
		s.JSON(&apps, "app", "list")
		return len(apps) > 0
	})
	latest := apps[0]
	for _, app := range apps {
		if app.ID > latest.ID {
			latest = app
		}
	}
	return s.App(latest.ID)
}

// steps is testdata/steps.py, running in client mode.
type steps struct {
	*cluster.Process
	t     *testing.T
	id    string
	input io.WriteCloser
	count int
}

func startSteps(t *testing.T, c *cluster.Cluster, settings ...string) *steps {
	args := []string{"spark-submit", "--executor-memory=512m"}
	for _, setting := range append(settings, "spark.shuffle.readHostLocalDisk=false", "spark.ui.enabled=false") {
		args = append(args, "--conf", setting)
	}
	// spark-submit gives Python no standard input.
	pipe := filepath.Join(t.TempDir(), "steps")
	must.Do(syscall.Mkfifo(pipe, 0o600))
	s := &steps{t: t, input: must.Get(os.OpenFile(pipe, os.O_RDWR, 0))}
	s.Process = cluster.Launch(t, c.WithEnv(append(args, testdata("steps.py"), pipe)...))
	s.Await("ready for steps")
	s.id = newest(c.Shell).ID
	return s
}

func (s *steps) begin(step string) {
	s.count++
	must.Get(fmt.Fprintln(s.input, s.count, step))
}

// finish checks the step's answer, and returns how many map tasks the application has run in all.
func (s *steps) finish() (maps string) {
	s.t.Helper()
	line := s.Await(fmt.Sprintf(`step %d: .*\n`, s.count))
	wantText(s.t, line, "total 4999950000,")
	return strings.TrimSpace(line[strings.Index(line, ",")+1:])
}

func (s *steps) stop(c *cluster.Cluster) {
	s.t.Helper()
	_ = s.input.Close()
	s.Wait().Expect(0)
	c.Must("app", "wait", s.id)
}
