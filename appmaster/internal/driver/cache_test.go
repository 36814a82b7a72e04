package driver_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/bobbin/bobbin/appmaster/task"
	pb "github.com/bobbin/bobbin/proto"
)

// cached is a dataset of blocks of 4 frames of 100 KiB.
type cached struct {
	id       task.Dataset
	disk     bool
	computed atomic.Int32
}

const cachedFrames, cachedFrameSize = 4, 100 << 10

func (c *cached) scan(ctx context.Context, env *task.Env, partition int) error {
	block, frames := task.Block{Dataset: c.id, Partition: int32(partition)}, 0
	want := func() []byte { return bytes.Repeat([]byte{byte(partition*cachedFrames + frames)}, cachedFrameSize) }
	found, err := env.ReadCached(ctx, block, func(frame []byte) error {
		if !bytes.Equal(frame, want()) {
			return task.Fatal(fmt.Errorf("frame %d of block %d is wrong", frames, partition))
		}
		frames++
		return nil
	})
	if !found {
		c.computed.Add(1)
		w := env.Cache(block, c.disk)
		for ; frames < cachedFrames; frames++ {
			err = errors.Join(err, w.Write(want()))
		}
		err = errors.Join(err, w.Commit())
	}
	if err == nil && frames != cachedFrames {
		err = task.Fatal(fmt.Errorf("block %d has %d frames", partition, frames))
	}
	return err
}

// wantComputed scans the first blocks of a dataset.
func (r *rig) wantComputed(c *cached, blocks int, want int32) {
	r.t.Helper()
	stage := r.stage(blocks, 0, func(ctx context.Context, env *task.Env) error { return c.scan(ctx, env, env.Index) })
	for p := range int32(blocks) {
		stage.Blocks = append(stage.Blocks, []task.Block{{Dataset: c.id, Partition: p}})
	}
	r.want(stage, "")
	if got := c.computed.Swap(0); got != want {
		r.t.Fatalf("%d blocks were computed, want %d", got, want)
	}
}

// A pool of 1.5 MiB holds three blocks, and protects one.
var smallPool = []string{"spark.executor.instances", "1", "spark.executor.cores", "1", "spark.executor.memory", "450m", "spark.memory.fraction", "0.01"}

func TestMemoryOnlyKeepsWhatFits(t *testing.T) {
	r := newRig(t, smallPool...)
	first, second := &cached{id: r.NewDataset("first")}, &cached{id: r.NewDataset("second")}
	r.wantComputed(first, 5, 5)
	r.wantComputed(first, 5, 2)
	r.wantComputed(second, 3, 3)
	r.wantComputed(second, 3, 0)
	r.wantComputed(first, 1, 1)
	r.Uncache(first.id)
	r.wantComputed(first, 1, 1)
	r.wantComputed(first, 1, 1)
}

func TestExecutionEvictsCacheToDisk(t *testing.T) {
	r := newRig(t, smallPool...)
	c := &cached{id: r.NewDataset("orders"), disk: true}
	r.wantComputed(c, 5, 5)
	r.want(r.stage(1, 0, func(ctx context.Context, env *task.Env) error {
		if !env.Memory.Acquire(ctx, 700<<10) {
			return errors.New("the cache did not give way")
		}
		return nil
	}), "")
	r.wantComputed(c, 5, 0)

	history, err := r.History()
	r.check(err)
	places := map[pb.BlockUpdate_Place]int{}
	for _, block := range history.Datasets[0].Blocks {
		places[block.Place]++
	}
	if places[pb.BlockUpdate_PLACE_MEMORY] != 2 || places[pb.BlockUpdate_PLACE_DISK] != 3 {
		t.Errorf("the blocks are in %v", places)
	}
}

func TestBlocksAreReadFromOtherExecutors(t *testing.T) {
	r := newRig(t, "spark.executor.cores", "1")
	c := &cached{id: r.NewDataset("orders")}
	var both sync.WaitGroup
	both.Add(2)
	r.want(r.stage(2, 0, func(ctx context.Context, env *task.Env) error {
		both.Done()
		both.Wait()
		return c.scan(ctx, env, env.Index)
	}), "")
	stage := r.stage(1, 0, func(ctx context.Context, env *task.Env) error {
		return errors.Join(c.scan(ctx, env, 0), c.scan(ctx, env, 1))
	})
	stage.Blocks = [][]task.Block{{{Dataset: c.id}, {Dataset: c.id, Partition: 1}}}
	r.want(stage, "")
	if c.computed.Load() != 2 {
		t.Errorf("%d blocks were computed, want 2", c.computed.Load())
	}
}

func TestShuffleIsRebuiltOnlyForABlockThatHasGone(t *testing.T) {
	r := newRig(t)
	c, runs, evicted := &cached{id: r.NewDataset("orders")}, new(atomic.Int32), new(atomic.Bool)
	maps := r.stage(2, 3, letters(runs))
	scan := func() *task.Stage {
		stage := r.stage(1, 0, func(ctx context.Context, env *task.Env) error {
			if evicted.Load() {
				return concatenate(ctx, env)
			}
			return c.scan(ctx, env, 0)
		}, maps)
		stage.Blocks, stage.Inputs[0].ForBlocks = [][]task.Block{{{Dataset: c.id}}}, true
		return stage
	}
	r.want(scan(), "")
	r.Release(maps)
	if r.want(scan(), ""); runs.Load() != 2 {
		t.Errorf("%d map tasks ran, want 2 while the block is cached", runs.Load())
	}
	evicted.Store(true)
	r.want(scan(), "0a1a")
}
