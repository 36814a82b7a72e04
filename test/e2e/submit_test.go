package e2e

import (
	"encoding/csv"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/bobbin/bobbin/test/cluster"
)

const ordersFile = "examples/revenue/orders.csv"

// wantRevenue checks the table that the revenue job shows against sums made here.
func wantRevenue(t *testing.T, table string) {
	t.Helper()
	text, err := os.ReadFile(cluster.Root(ordersFile))
	if err != nil {
		t.Fatal(err)
	}
	orders, err := csv.NewReader(strings.NewReader(string(text))).ReadAll()
	if err != nil {
		t.Fatal(err)
	}
	want := map[string]float64{}
	for _, order := range orders[1:] {
		if amount, _ := strconv.ParseFloat(order[3], 64); order[2] == "paid" {
			want[order[1]] += amount
		}
	}
	rows := strings.Split(strings.TrimSpace(table), "\n")
	if len(rows) != len(want)+4 || strings.ReplaceAll(rows[1], " ", "") != "|customer_id|revenue|" {
		t.Fatalf("want %v, got:\n%s", want, table)
	}
	for _, row := range rows[3 : len(rows)-1] {
		cells := strings.Split(strings.ReplaceAll(row, " ", ""), "|")
		if got, err := strconv.ParseFloat(cells[2], 64); err != nil || math.Abs(got-want[cells[1]]) > 1e-9 {
			t.Fatalf("want %v, got:\n%s", want, table)
		}
		delete(want, cells[1])
	}
}

func TestRevenueJob(t *testing.T) {
	t.Parallel()
	inBothModes(t, func(t *testing.T, mode string) {
		c := cluster.Shared(t)
		result := c.Must("submit", "--deploy-mode", mode, cluster.Job(t, "examples/revenue"), ordersFile)
		wantRevenue(t, result.Stdout)
		if want := "bobbin: submitted " + result.ApplicationID() + "\n"; result.Stderr != want {
			t.Errorf("with no terminal there should be no progress, only %q\n%v", want, result)
		}
		if app := c.App(result.ApplicationID()); app.State != "SUCCEEDED" || app.Name != "revenue" || app.Queue != "default" || app.Attempt != 1 {
			t.Errorf("got %+v", app)
		}
	})
}

func TestPackageRunsOnThrowawayCluster(t *testing.T) {
	t.Parallel()
	cluster.NeedGo(t)
	shell, tmp := cluster.NewShell(t), t.TempDir()
	shell.Env = []string{"TMPDIR=" + tmp}
	wantRevenue(t, shell.Run("submit", "--deploy-mode", "cluster", "./examples/revenue", ordersFile).Expect(0, "throwaway").Stdout)
	if entries, _ := os.ReadDir(tmp); len(entries)+len(cluster.ProcessesMentioning(tmp)) > 0 {
		t.Errorf("left behind: %v, %v", entries, cluster.ProcessesMentioning(tmp))
	}
}

func TestThreeTasksRunAtOnceInFourSlots(t *testing.T) {
	t.Parallel()
	inBothModes(t, func(t *testing.T, mode string) {
		c := cluster.Shared(t)
		c.Dir = t.TempDir()
		job := c.Go("submit", "--deploy-mode", mode, "--num-executors", "2", "--executor-cores", "2",
			cluster.Job(t, "test/jobs/tasks"), "empty tasks=3 hold=go")
		// No task can end before all three have started.
		executors := map[string]bool{}
		for _, file := range awaitFiles(t, 3, filepath.Join(c.Dir, "go.*")) {
			executors[filepath.Ext(file)] = true
		}
		if len(executors) != 2 {
			t.Errorf("the tasks ran in the processes %v, want two", executors)
		}
		putFile(t, c.Dir, "go", "")
		job.Wait().Expect(0)
	})
}

func TestOnlyADriverThatReturnsSucceeds(t *testing.T) {
	t.Parallel()
	for step, cause := range map[string]string{
		"release": "", "error": "the shop is closed", "exit": "status 3", "panic": "the shop is on fire", "gate name=never": "killed by SIGKILL",
	} {
		t.Run(step, func(t *testing.T) {
			t.Parallel()
			inBothModes(t, func(t *testing.T, mode string) {
				c := cluster.Shared(t)
				c.Dir = t.TempDir()
				job := c.Go("submit", "--deploy-mode", mode, cluster.Job(t, "test/jobs/tasks"), step)
				if strings.HasPrefix(step, "gate") {
					if err := syscall.Kill(driverAtGate(t, c.Dir), syscall.SIGKILL); err != nil {
						t.Fatal(err)
					}
				}
				status, state := 1, "FAILED"
				if cause == "" {
					status, state = 0, "SUCCEEDED"
				}
				id := job.Wait().Expect(status, cause).ApplicationID()
				if app := c.App(id); app.State != state || !strings.Contains(app.Diagnostics, cause) {
					t.Errorf("got %+v, want %s with %q", app, state, cause)
				}
				c.Run("app", "wait", id).Expect(status, cause)
			})
		})
	}
}

// driverAtGate returns the process id of a driver that has reached the step "gate name=never".
func driverAtGate(t *testing.T, dir string) int {
	t.Helper()
	pid, err := strconv.Atoi(filepath.Ext(awaitFiles(t, 1, filepath.Join(dir, "never.*"))[0])[1:])
	if err != nil {
		t.Fatal(err)
	}
	return pid
}

func TestStoppingAJobStopsItsDriver(t *testing.T) {
	t.Parallel()
	for name, stop := range map[string]func(*cluster.Cluster, *cluster.Process){
		"interrupt": func(_ *cluster.Cluster, job *cluster.Process) { job.Signal(syscall.SIGINT) },
		"app kill":  func(c *cluster.Cluster, job *cluster.Process) { c.Must("app", "kill", job.ApplicationID()) },
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			inBothModes(t, func(t *testing.T, mode string) {
				c := cluster.Shared(t)
				c.Dir = t.TempDir()
				job := c.Go("submit", "--deploy-mode", mode, cluster.Job(t, "test/jobs/tasks"), "gate name=never")
				driver := driverAtGate(t, c.Dir)
				stop(c, job)
				id := job.Wait().Expect(1, "was killed").ApplicationID()
				cluster.Eventually(t, "all has stopped", func() bool { return !cluster.Alive(driver) && c.App(id).Containers == 0 })
			})
		})
	}
}

func TestKilledSubmitterLeavesNothing(t *testing.T) {
	t.Parallel()
	inBothModes(t, func(t *testing.T, mode string) {
		shell, tmp := cluster.NewShell(t), t.TempDir()
		shell.Dir, shell.Env = t.TempDir(), []string{"TMPDIR=" + tmp}
		job := shell.Go("submit", "--deploy-mode", mode, cluster.Job(t, "test/jobs/tasks"), "empty tasks=2", "gate name=never")
		driver := driverAtGate(t, shell.Dir)
		job.Signal(syscall.SIGKILL)
		awaitNothingLeft(t, tmp)
		if cluster.Alive(driver) {
			t.Error("the driver is still running")
		}
	})
}

func TestOwnAppMasterGetsArgumentsByteForByte(t *testing.T) {
	t.Parallel()
	inBothModes(t, func(t *testing.T, mode string) {
		c := cluster.Shared(t)
		const odd = "a 'b' \"c\" $HOME {{PWD}} --help \\ \xff,é"
		id := c.Must("submit", "--deploy-mode", mode, cluster.Job(t, "examples/hello-master"), "printf", `<%s><%s>\n`, odd, "").ApplicationID()
		line := fmt.Sprintf("<%s><>", odd)
		wantLines(t, c.Must("app", "logs", id, "-f").Stdout, line, line, line)
	})
}

func TestSettingsComeFromFlagsThenConfThenFile(t *testing.T) {
	t.Parallel()
	c := cluster.Shared(t)
	// As Notepad saves it.
	file := putFile(t, t.TempDir(), "job.conf",
		"\ufeffspark.app.name  café ${x} \r\n# comment\r\nspark.executor.cores=3\r\nspark.executor.memory: 3g\r\nspark.executor.memroy 1g\r\n")
	id := c.Run("submit", "--properties-file", file, "--conf", "spark.executor.cores=2", "--conf", "spark.executor.memory=2g",
		"--executor-memory", "512m", cluster.Job(t, "test/jobs/tasks")).Expect(0, `"spark.executor.memroy"`, "is spark.executor.memory").ApplicationID()
	var app struct {
		Name string
		Conf map[string]string
	}
	c.JSON(&app, "app", "status", id)
	if app.Name != "café ${x}" || app.Conf["spark.executor.cores"] != "2" || app.Conf["spark.executor.memory"] != "512m" {
		t.Errorf("got %+v", app)
	}
}
