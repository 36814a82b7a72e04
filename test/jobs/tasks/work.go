package main

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"runtime"
	"strconv"
	"time"

	"github.com/bobbin/bobbin/appmaster/task"
	"github.com/bobbin/bobbin/test/jobs/gate"
)

// totalIDs is how many ids the tasks of an `ids` stage share out, from 0 up.
const totalIDs = 100_000

// prepare gives every verb these options: `hold=NAME` has the tasks from `from` on wait at a gate, and `ms` has each
// sleep, 30 times as long on the node `slow`; on the node `full`, or all, the disk is full.
func prepare(fragment []byte) (task.Prepared, error) {
	s := parse(string(fragment))
	work, ok := verbs[s.verb]
	if !ok {
		return nil, task.Fatal(fmt.Errorf("%q is no step", s.verb))
	}
	return task.Func(func(ctx context.Context, env *task.Env) (err error) {
		if s.has("hold") && env.Index >= s.number("from") {
			err = gate.Wait(ctx, s.options["hold"], strconv.Itoa(env.Index))
		}
		if sleep := time.Duration(s.number("ms")) * time.Millisecond; sleep > 0 && err == nil {
			if env.Node == s.options["slow"] {
				sleep *= 30
			}
			err = gate.Sleep(ctx, sleep)
		}
		if err == nil && (env.Node == s.options["full"] || s.options["full"] == "all") {
			err = fillDisk(env)
		}
		if err != nil {
			return err
		}
		return work(ctx, env, s)
	}), nil
}

// fillDisk spills to a scratch file that has no room.
func fillDisk(env *task.Env) error {
	dir, err := env.Scratch()
	if err != nil {
		return err
	}
	spill := filepath.Join(dir, "spill")
	if err := os.Symlink("/dev/full", spill); err != nil {
		return err
	}
	return os.WriteFile(spill, []byte("rows"), 0o600)
}

var verbs = map[string]func(context.Context, *task.Env, step) error{
	"empty": func(context.Context, *task.Env, step) error { return nil },
	"ids":   generate, "deal": deal, "hash": hash, "wide": wide, "count": count, "meet": meet, "cache": cache,
	"crash": func(context.Context, *task.Env, step) error { os.Exit(9); return nil },
	"hog":   hog,
}

func scatter(env *task.Env, s step, ids []uint64, partitionOf func(row int, id uint64) int) (err error) {
	frames := make([][]byte, s.number("partitions"))
	for row, id := range ids {
		p := partitionOf(row, id) % len(frames)
		frames[p] = binary.LittleEndian.AppendUint64(frames[p], id)
	}
	for p, frame := range frames {
		if frame != nil {
			err = errors.Join(err, env.Write(p, len(frame)/8, frame))
		}
	}
	return err
}

func gather(ctx context.Context, env *task.Env) (ids []uint64, err error) {
	err = env.Read(ctx, 0, func(_ int, frame []byte) error {
		for ; len(frame) > 0; frame = frame[8:] {
			ids = append(ids, binary.LittleEndian.Uint64(frame))
		}
		return nil
	})
	return ids, err
}

// generate with `skewed` sends nine ids in ten to partition 0.
func generate(_ context.Context, env *task.Env, s step) error {
	var ids []uint64
	for id := env.Index; id < totalIDs; id += s.number("tasks") {
		ids = append(ids, uint64(id))
	}
	return scatter(env, s, ids, func(row int, _ uint64) int {
		if s.has("skewed") && row%10 != 0 {
			return 0
		}
		return row / 10
	})
}

// deal starts at a random partition, so that a rerun writes other rows to each.
func deal(ctx context.Context, env *task.Env, s step) error {
	ids, err := gather(ctx, env)
	if err != nil {
		return err
	}
	first := rand.IntN(s.number("partitions"))
	return scatter(env, s, ids, func(row int, _ uint64) int { return first + row })
}

func hash(ctx context.Context, env *task.Env, s step) error {
	ids, err := gather(ctx, env)
	if err != nil {
		return err
	}
	return scatter(env, s, ids, func(_ int, id uint64) int { return int(id) })
}

// wide writes a byte to every partition.
func wide(_ context.Context, env *task.Env, s step) (err error) {
	frame := []byte{1}
	for p, n := 0, s.number("partitions"); p < n && err == nil; p++ {
		err = env.Write(p, 1, frame)
	}
	return err
}

// count takes `us` microseconds for each row.
func count(ctx context.Context, env *task.Env, s step) error {
	ids, err := gather(ctx, env)
	if err != nil {
		return err
	}
	distinct, sum := map[uint64]bool{}, int64(0)
	for _, id := range ids {
		distinct[id] = true
		sum += int64(id)
	}
	chunk, err := binary.Append(nil, binary.LittleEndian, [3]int64{int64(len(ids)), int64(len(distinct)), sum})
	return errors.Join(err, gate.Sleep(ctx, time.Duration(len(ids)*s.number("us"))*time.Microsecond), env.Emit(chunk))
}

// meet ends only once all the stage's tasks run at the same time.
func meet(ctx context.Context, env *task.Env, s step) error {
	prefix := fmt.Sprintf("meet.%s.%d.", env.Application, env.Stage)
	if err := os.WriteFile(prefix+strconv.Itoa(env.Index), nil, 0o600); err != nil {
		return err
	}
	return gate.Until(ctx, func() bool {
		present, _ := filepath.Glob(prefix + "*")
		return len(present) == s.number("tasks")
	})
}

// cache says whether it computed its block or found it cached.
func cache(ctx context.Context, env *task.Env, _ step) error {
	block := task.Block{Dataset: 1, Partition: int32(env.Index)}
	if found, err := env.ReadCached(ctx, block, env.Emit); found || err != nil {
		return err
	}
	w := env.Cache(block, true)
	return errors.Join(w.Write(fmt.Appendf(nil, "cached %d", env.Index)), w.Commit(), env.Emit(fmt.Appendf(nil, "computed %d", env.Index)))
}

// hog takes memory that it never asked the pool for, up to `mib`, and keeps it.
func hog(ctx context.Context, _ *task.Env, s step) error {
	held := make([]byte, s.number("mib")<<20)
	for i := 0; i < len(held); i += os.Getpagesize() {
		held[i] = 1
	}
	<-ctx.Done()
	runtime.KeepAlive(held)
	return ctx.Err()
}
