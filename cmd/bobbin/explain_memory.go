package main

import (
	"fmt"
	"slices"

	"github.com/urfave/cli/v2"

	"github.com/bobbin/bobbin/appmaster/memory"
	"github.com/bobbin/bobbin/appmaster/settings"
	"github.com/bobbin/bobbin/cmd/bobbin/internal/cmdline"
	"github.com/bobbin/bobbin/cmd/bobbin/internal/display"
	"github.com/bobbin/bobbin/internal/conf"
)

func init() {
	register("", &cli.Command{
		Name: "explain-memory", Category: forJobs, Usage: "Show how an executor's memory is divided", Action: explainMemory,
		ArgsUsage: "[PROGRAM] [ARG]...",
		Description: `Takes the flags of submit, and needs no cluster. PROGRAM and its arguments are ignored, so a
submit command can be used as it is.

  bobbin explain-memory --executor-memory 16g --executor-cores 4`,
		Flags: slices.Concat(submitFlags(), []cli.Flag{outputFlag()}),
	})
}

// memoryView has sizes in bytes.
type memoryView struct {
	Container          int64 `json:"container"`
	Heap               int64 `json:"heap"`
	Overhead           int64 `json:"overhead"`
	PySpark            int64 `json:"pyspark"`
	OffHeap            int64 `json:"offHeap"`
	Reserved           int64 `json:"reserved"`
	User               int64 `json:"user"`
	Pool               int64 `json:"pool"`
	ProtectedCache     int64 `json:"protectedCache"`
	Tasks              int   `json:"tasks"`
	TaskShare          int64 `json:"taskShare"`
	TaskShareWithCache int64 `json:"taskShareWithCache"`
	DriverContainer    int64 `json:"driverContainer"`
}

func explainMemory(c *cli.Context) error {
	values, err := readSettings(c)
	if err != nil {
		return err
	}
	if err := values.Check(); err != nil {
		return cmdline.Usagef("%w", err)
	}
	for _, warning := range values.Warnings() {
		console.Notef("%s", warning)
	}
	size, tasks := values.Executor(), values.Slots()
	layout := memory.NewLayout(size.Heap, settings.MemoryFraction.Get(values), settings.StorageFraction.Get(values))
	v := memoryView{
		Container: int64(size.Memory()), Heap: int64(size.Heap), Overhead: int64(size.Overhead), PySpark: int64(size.PySpark),
		OffHeap: int64(size.OffHeap), Reserved: int64(memory.Reserved), User: int64(size.Heap - memory.Reserved - layout.Pool),
		Pool: int64(layout.Pool), ProtectedCache: int64(layout.Protected), Tasks: tasks, TaskShare: int64(layout.TaskShare(tasks, 0)),
		TaskShareWithCache: int64(layout.TaskShare(tasks, layout.Protected)), DriverContainer: int64(values.Driver().Memory()),
	}
	if c.String("output") == "json" {
		return display.JSON(console.Stdout, v)
	}
	return display.Table(console.Stdout, []string{"region", "size", "MiB", "what it is"}, v.rows())
}

func (v memoryView) rows() (rows [][]any) {
	add := func(region string, bytes int64, what string) {
		rows = append(rows, []any{region, conf.Size(bytes), bytes >> 20, what})
	}
	add("executor container", v.Container, "heap + overhead + pyspark + off-heap; using more is fatal")
	add("- heap", v.Heap, settings.ExecutorMemory.Name)
	add("- - reserved", v.Reserved, "the runtime and small buffers")
	add("- - user", v.User, "Go functions and broadcast tables")
	add("- - pool", v.Pool, "running tasks and cache: (heap - reserved) x "+settings.MemoryFraction.Name)
	add("- - - protected cache", v.ProtectedCache, "never evicted by tasks: pool x "+settings.StorageFraction.Name)
	add("- overhead", v.Overhead, "spark.executor.memoryOverhead: by default 10% of the heap, at least 384 MiB")
	add("- pyspark", v.PySpark, settings.PySparkMemory.Name)
	add("- off-heap", v.OffHeap, settings.OffHeapSize.Name)
	add("each task, no cache", v.TaskShare, fmt.Sprintf("pool / %d running; a task that needs more spills", v.Tasks))
	add("each task, cache at its protected size", v.TaskShareWithCache, fmt.Sprintf("(pool - protected cache) / %d running", v.Tasks))
	add("driver container", v.DriverContainer, "in cluster mode: "+settings.DriverMemory.Name+" + overhead")
	return rows
}
