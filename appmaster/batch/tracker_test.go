package batch

import (
	"maps"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	pb "github.com/bobbin/bobbin/proto"
)

func restored(t rapid.TB, l *taskTracker) *taskTracker {
	saved, err := l.save()
	if err != nil || len(saved) > 256<<10 {
		t.Fatalf("the checkpoint has %d bytes: %v", len(saved), err)
	}
	next := newTaskTracker(l.tasks, l.retries)
	next.atMostOnce = l.atMostOnce
	if err := next.restore(saved); err != nil {
		t.Fatal(err)
	}
	return next
}

func TestEveryTaskFinishesOnceThroughAnyFaults(t *testing.T) {
	exits := []*pb.Exit{{}, {Code: 1}, {Cause: pb.Exit_CAUSE_PREEMPTED}, {Cause: pb.Exit_CAUSE_LOST}}
	rapid.Check(t, func(t *rapid.T) {
		l := newTaskTracker(rapid.IntRange(1, 40).Draw(t, "tasks"), rapid.IntRange(0, 2).Draw(t, "retries"))
		running, starts, failures, finished := map[int]bool{}, map[int]int{}, map[int]int{}, map[int]bool{}
		failed := 0
		for step := 0; !l.finished(); step++ {
			action, exit := 1, exits[0]
			if step < 200 {
				action, exit = rapid.IntRange(0, 9).Draw(t, "action"), rapid.SampledFrom(exits).Draw(t, "exit")
			}
			switch {
			case action == 9:
				l, running = restored(t, l), map[int]bool{}
			case l.wanted() > 0 && (action < 5 || len(running) == 0):
				task, attempt := l.start()
				if starts[task]++; finished[task] || running[task] || attempt != starts[task] {
					t.Fatalf("task %d got attempt %d, at its start number %d; finished %v", task, attempt, starts[task], finished[task])
				}
				running[task] = true
			default:
				task := rapid.SampledFrom(slices.Sorted(maps.Keys(running))).Draw(t, "task")
				delete(running, task)
				l.end(task, "node", exit)
				if exit.OwnFault() {
					failures[task]++
				}
				if failures[task] > l.retries {
					failed++
				}
				if exit.Succeeded() || failures[task] > l.retries {
					finished[task] = true
				}
			}
		}
		if len(finished) != l.tasks || l.Failed != failed || (l.outcome() == nil) != (failed == 0) {
			t.Fatalf("%d finished and %d failed, but the ledger has %+v", len(finished), failed, l.tally)
		}
	})
}

func TestAtMostOnceStartsOnlyWhatNeverRan(t *testing.T) {
	exits := []*pb.Exit{{}, {Cause: pb.Exit_CAUSE_PREEMPTED}, {Cause: pb.Exit_CAUSE_PREEMPTED, NeverStarted: true}}
	rapid.Check(t, func(t *rapid.T) {
		l := newTaskTracker(rapid.IntRange(1, 20).Draw(t, "tasks"), 2)
		l.atMostOnce = true
		var running []int
		ran, succeeded := map[int]bool{}, 0
		for !l.finished() {
			switch action := rapid.IntRange(0, 9).Draw(t, "action"); {
			case action == 9:
				l, running = restored(t, l), nil
			case l.wanted() > 0 && (action < 5 || len(running) == 0):
				task, _ := l.start()
				if ran[task] {
					t.Fatalf("task %d is started again", task)
				}
				ran[task], running = true, append(running, task)
			default:
				exit := rapid.SampledFrom(exits).Draw(t, "exit")
				if l.end(running[0], "node", exit); exit.Succeeded() {
					succeeded++
				}
				ran[running[0]], running = !exit.NeverStarted, running[1:]
			}
		}
		for task := range l.tasks {
			if !ran[task] {
				t.Fatalf("task %d was given up, though it never started", task)
			}
		}
		if (l.outcome() == nil) != (succeeded == l.tasks) {
			t.Fatalf("%d of %d succeeded, and the outcome is %v", succeeded, l.tasks, l.outcome())
		}
	})
}

func TestLargestCheckpointFits(t *testing.T) {
	l := newTaskTracker(MaxTasks, 1)
	for range MaxTasks {
		l.start()
	}
	exit := &pb.Exit{Code: 1, StderrTail: []byte(strings.Repeat("\x01", 2048))}
	for task := MaxTasks - 5000; task < MaxTasks; task++ {
		for range 1 + task%2 {
			l.end(task, "node", exit)
		}
	}
	if next := restored(t, l); next.wanted() != MaxTasks-2500 || next.Failed != 2500 {
		t.Errorf("%d are wanted and %d failed", next.wanted(), next.Failed)
	}
}

func TestSavedFormatsOpen(t *testing.T) {
	l := newTaskTracker(10, 0)
	err := l.restore([]byte(`{"Format":1,"Value":{"Next":5,"Open":"BQ==","Histories":{"2":{"Starts":3}},"Tally":{"Succeeded":3}}}`))
	if task, attempt := l.start(); err != nil || task != 2 || attempt != 4 || l.wanted() != 6 {
		t.Errorf("got task %d, attempt %d, %d wanted, %v", task, attempt, l.wanted(), err)
	}
	job, err := DecodeJob([]byte(`{"Format":1,"Value":{"Tasks":2,"Shape":{"resources":{"memory_mib":64}},"Launch":{"command":["bHM="]}}}`))
	if err != nil || job.Tasks != 2 || job.Shape.Resources.MemoryMib != 64 || string(job.Launch.Command[0]) != "ls" {
		t.Errorf("got %+v, %v", job, err)
	}
	if _, err := DecodeJob([]byte(`{"Format":2,"Value":[]}`)); err == nil || !strings.Contains(err.Error(), "format 2") {
		t.Errorf("a newer format gave %v", err)
	}
}
