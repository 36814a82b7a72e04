package chaos

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/bobbin/bobbin/test/cluster"
)

// JobKind is what to submit under a name, and what must come of it.
type JobKind struct {
	Name, State string
	// Command is `submit` or `run`. Args follow the flags that Submit adds.
	Command string
	Args    []string
	// Right reports whether the job's result is, and what it found.
	Right func(Job) (right bool, found string)
}

// Job is one submission. Its ID is empty unless the cluster acknowledged it.
type Job struct {
	JobKind
	Title, ID string
	Submitted cluster.Result
	lasted    span
}

// JobKinds returns a shuffle in each deploy mode, a `bobbin run` of several tasks, and one that must fail.
func (s *Site) JobKinds() []JobKind {
	const tasks, sums = 8, "100000 rows, 100000 distinct, sum 4999950000\n"
	// The pause between the stages is when shuffle files are most at risk.
	shuffle := []string{"--num-executors", "2", cluster.Job(s.T, "test/jobs/tasks"), "ids tasks=8 partitions=4", "write", "empty tasks=2 ms=500", "count"}
	hasSums := func(printed string) (bool, string) {
		return strings.Contains(printed, sums) && strings.Count(printed, sums) == strings.Count(printed, " rows, "), printed
	}
	return []JobKind{
		{"cluster", "SUCCEEDED", "submit", append([]string{"--detach"}, shuffle...), func(j Job) (bool, string) { return hasSums(s.Run("app", "logs", j.ID).Stdout) }},
		{"client", "SUCCEEDED", "submit", shuffle, func(j Job) (bool, string) { return hasSums(j.Submitted.Stdout) }},
		{"tasks", "SUCCEEDED", "run", []string{"--detach", "--tasks", strconv.Itoa(tasks), "--", "sh", "-c", `sleep 0.4; echo $BOBBIN_TASK >> $BOBBIN_APPLICATION`}, func(j Job) (bool, string) {
			done, _ := os.ReadFile(filepath.Join(s.Dir, j.ID))
			return EachTaskRan(string(done), tasks), string(done)
		}},
		{"failing", "FAILED", "run", []string{"--detach", "--", "sh", "-c", "sleep 1; exit 3"}, func(j Job) (bool, string) {
			status := s.Run("app", "status", j.ID).Stdout
			return strings.Contains(status, "status 3"), status
		}},
	}
}

// EachTaskRan reports whether the words are the tasks' numbers. Under faults a task may run more than once.
func EachTaskRan(words string, tasks int) bool {
	numbers := make([]string, tasks)
	for i := range numbers {
		numbers[i] = strconv.Itoa(i)
	}
	slices.Sort(numbers)
	return slices.Equal(numbers, slices.Compact(slices.Sorted(strings.FieldsSeq(words))))
}

var applicationID = regexp.MustCompile(`application_\d+_\d+`)

// Submit returns when the job has ended, or when the command that waits for it gives up on a cluster that is down.
func (s *Site) Submit(kind JobKind, number int, flags ...string) Job {
	j := Job{JobKind: kind, Title: fmt.Sprint(kind.Name, "-", number)}
	j.lasted.from = time.Now()
	j.Submitted = s.Run(slices.Concat([]string{kind.Command, "--name", j.Title}, flags, kind.Args)...)
	// Spark is told its id before it uploads, and a failover meanwhile makes it say this.
	if strings.Contains(j.Submitted.Stderr, "submit again") {
		j.Submitted.Status = 2
	} else if j.ID = applicationID.FindString(j.Submitted.Stdout + j.Submitted.Stderr); j.ID != "" {
		s.Run("app", "wait", j.ID)
	}
	j.lasted.to = time.Now()
	return j
}

// Check returns what is wrong with a job, given the applications that the cluster lists.
func (j Job) Check(listed []cluster.Application) error {
	// A Spark job may name itself.
	named := slices.DeleteFunc(slices.Clone(listed), func(a cluster.Application) bool { return a.Name != j.Title && a.ID != j.ID })
	switch status := j.Submitted.Status; {
	case len(named) > 1:
		return fmt.Errorf("%s became several applications: %+v", j.Title, named)
	case j.ID == "" && (status == 2 || status == 3):
		return nil
	case j.ID == "":
		return fmt.Errorf("%s neither was acknowledged nor failed clearly: %v", j.Title, j.Submitted)
	case len(named) == 0 || named[0].ID != j.ID || named[0].State != j.State:
		return fmt.Errorf("%s (%s) should have %s: %+v\n%v", j.Title, j.ID, j.State, named, j.Submitted)
	}
	if right, found := j.Right(j); !right {
		return fmt.Errorf("%s (%s) has a wrong result:\n%.4000s\n%v", j.Title, j.ID, found, j.Submitted)
	}
	return nil
}
