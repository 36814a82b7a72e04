// Command tasks is the job with which tests and benchmarks work the driver and executors, without the DataFrame engine.
//
// Each argument is a step: a verb, and KEY=VALUE options. It talks to its test through files in its working directory.
//
//	bobbin submit ./test/jobs/tasks "ids tasks=8 partitions=4" write "gate name=go" count
package main

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/bobbin/bobbin/appmaster"
	"github.com/bobbin/bobbin/appmaster/task"
	"github.com/bobbin/bobbin/test/jobs/gate"
)

func main() {
	if appmaster.IsExecutor() && os.Getenv("DIE_AT_START") != "" {
		fmt.Fprintln(os.Stderr, "cannot open the licence file")
		os.Exit(7)
	}
	appmaster.MainTasks(prepare, func(ctx context.Context, runner task.Runner, args []string) error {
		d := driver{runner: runner, dataset: runner.NewDataset("ids")}
		for _, arg := range args {
			if err := d.take(ctx, parse(arg)); err != nil {
				return err
			}
		}
		return nil
	})
}

type step struct {
	text, verb string
	options    map[string]string
}

func parse(text string) step {
	verb, rest, _ := strings.Cut(text, " ")
	s := step{text: text, verb: verb, options: map[string]string{}}
	for word := range strings.FieldsSeq(rest) {
		key, value, _ := strings.Cut(word, "=")
		s.options[key] = value
	}
	return s
}

func (s step) number(key string) int {
	n, _ := strconv.Atoi(s.options[key]) // An option left out is 0.
	return n
}

func (s step) has(key string) bool {
	_, ok := s.options[key]
	return ok
}

type driver struct {
	runner  task.Runner
	dataset task.Dataset
	chain   []*task.Stage // map stages, each reading the one before
}

func (d *driver) take(ctx context.Context, s step) error {
	switch s.verb {
	case "ids", "deal", "hash", "wide":
		if s.verb == "ids" || s.verb == "wide" {
			d.release()
		}
		d.chain = append(d.chain, d.stage(s))
	case "write":
		_, err := d.runner.RunMap(ctx, s.verb, d.chain[len(d.chain)-1])
		return err
	case "release":
		d.release()
	case "count":
		return d.count(ctx, s)
	case "gate":
		return gate.Wait(ctx, s.options["name"], "driver")
	case "peak":
		var usage syscall.Rusage
		err := syscall.Getrusage(syscall.RUSAGE_SELF, &usage)
		fmt.Println("peak", usage.Maxrss<<10)
		return err
	case "error":
		return errors.New("the shop is closed")
	case "panic":
		panic("the shop is on fire")
	case "exit":
		os.Exit(3)
	default:
		return d.timed(ctx, s)
	}
	return nil
}

func (d *driver) release() {
	for _, stage := range d.chain {
		d.runner.Release(stage)
	}
	d.chain = nil
}

func (d *driver) stage(s step) *task.Stage {
	stage := &task.Stage{Name: s.verb, Fragment: []byte(s.text), Tasks: s.number("tasks"), Partitions: s.number("partitions")}
	if !s.has("tasks") {
		parent := d.chain[len(d.chain)-1]
		stage.Tasks, stage.Inputs = parent.Partitions, []task.Input{{Stage: parent}}
	}
	if s.verb == "cache" {
		for p := range int32(stage.Tasks) {
			stage.Blocks = append(stage.Blocks, []task.Block{{Dataset: d.dataset, Partition: p}})
		}
	}
	return stage
}

// count prints the sums of the numbers that its tasks emit.
func (d *driver) count(ctx context.Context, s step) error {
	var sums [3]int64
	err := d.runner.Run(ctx, task.Job{Name: s.verb, Stage: d.stage(s), Each: func(_ int, chunk []byte) error {
		var part [3]int64
		_, err := binary.Decode(chunk, binary.LittleEndian, &part)
		sums = [3]int64{sums[0] + part[0], sums[1] + part[1], sums[2] + part[2]}
		return err
	}})
	if err == nil {
		fmt.Printf("%d rows, %d distinct, sum %d\n", sums[0], sums[1], sums[2])
	}
	return err
}

// timed runs a stage, as many times as its `times`, and prints what its tasks emit and the median of its seconds.
func (d *driver) timed(ctx context.Context, s step) error {
	var seconds []float64
	for range max(s.number("times"), 1) {
		began := time.Now()
		if err := d.runner.Run(ctx, task.Job{Name: s.verb, Stage: d.stage(s), Each: func(_ int, chunk []byte) error {
			_, err := fmt.Printf("%s\n", chunk)
			return err
		}}); err != nil {
			return err
		}
		seconds = append(seconds, time.Since(began).Seconds())
	}
	slices.Sort(seconds)
	fmt.Println(s.verb, seconds[len(seconds)/2])
	return nil
}
