package settings

import (
	"fmt"

	"github.com/bobbin/bobbin/internal/conf"
	"github.com/bobbin/bobbin/internal/resource"
)

// The sizes of containers.
var (
	ExecutorCores  = intKey("spark.executor.cores", 1, 1, "cores of each executor")
	ExecutorMemory = sizeKey("spark.executor.memory", conf.GiB, conf.MiB, "each executor's heap; at least 450m")
	DriverCores    = intKey("spark.driver.cores", 1, 1, "cores of a cluster-mode driver")
	DriverMemory   = sizeKey("spark.driver.memory", conf.GiB, conf.MiB, "a cluster-mode driver's heap; at least 450m")
	TaskCPUs       = intKey("spark.task.cpus", 1, 1, "cores of each task")

	ExecutorDisk = sizeKey("spark.bobbin.executor.disk", 0, conf.MiB, "local disk kept for each executor's spills and map output; one that uses more is killed")
	DriverDisk   = sizeKey("spark.bobbin.driver.disk", 0, conf.MiB, "the same for a cluster-mode driver")

	PySparkMemory  = sizeKey("spark.executor.pyspark.memory", 0, conf.MiB, "added to each executor's container")
	OffHeapEnabled = boolKey("spark.memory.offHeap.enabled", false, "add offHeap.size to each executor's container")
	OffHeapSize    = sizeKey("spark.memory.offHeap.size", 0, conf.Byte, "see offHeap.enabled")

	MemoryFraction = floatKey("spark.memory.fraction", 0.6, 0.01, 1,
		"the share of the heap, less 300 MiB, that is the pool for tasks and cache")
	StorageFraction = floatKey("spark.memory.storageFraction", 0.5, 0, 1,
		"the share of that pool from which tasks can't evict the cache")

	executorOverhead = declareOverhead("spark.executor.")
	driverOverhead   = declareOverhead("spark.driver.")
)

// MinHeap is the least memory that a driver or executor may have.
const MinHeap = 450 * conf.MiB

type overheadKeys struct {
	exact, least Key[conf.Size]
	factor       Key[float64]
}

func declareOverhead(prefix string) overheadKeys {
	return overheadKeys{
		exact:  sizeKey(prefix+"memoryOverhead", 0, conf.MiB, "what the container has besides the heap; else a share of the heap"),
		least:  sizeKey(prefix+"minMemoryOverhead", 384*conf.MiB, conf.MiB, "the least overhead"),
		factor: floatKey(prefix+"memoryOverheadFactor", 0.1, 0, 100, "the overhead, as a share of the heap"),
	}
}

func (k overheadKeys) of(heap conf.Size, v Values) conf.Size {
	if exact, ok := k.exact.Lookup(v); ok {
		return exact
	}
	return max(k.least.Get(v), conf.Size(k.factor.Get(v)*float64(heap.MiB()))*conf.MiB)
}

// Container is the size of a driver's or an executor's container, by region.
type Container struct {
	Cores                            int
	Heap, Overhead, PySpark, OffHeap conf.Size
	Disk                             conf.Size
}

// Memory is the container's limit.
func (c Container) Memory() conf.Size { return c.Heap + c.Overhead + c.PySpark + c.OffHeap }

// Amount is what to ask the cluster for.
func (c Container) Amount() resource.Amount {
	return resource.Amount{Cores: int64(c.Cores), MemoryMiB: c.Memory().MiB()}.Add(resource.OfDisk(c.Disk))
}

// Executor returns the size of each executor.
func (v Values) Executor() Container {
	heap := ExecutorMemory.Get(v)
	c := Container{Cores: ExecutorCores.Get(v), Heap: heap, Overhead: executorOverhead.of(heap, v), PySpark: PySparkMemory.Get(v), Disk: ExecutorDisk.Get(v)}
	if OffHeapEnabled.Get(v) {
		c.OffHeap = OffHeapSize.Get(v)
	}
	return c
}

// Driver returns the size of the driver in cluster mode.
func (v Values) Driver() Container {
	heap := DriverMemory.Get(v)
	return Container{Cores: DriverCores.Get(v), Heap: heap, Overhead: driverOverhead.of(heap, v), Disk: DriverDisk.Get(v)}
}

// Slots is how many tasks an executor runs at once.
func (v Values) Slots() int { return ExecutorCores.Get(v) / TaskCPUs.Get(v) }

func (v Values) checkSizes() error {
	for _, key := range []Key[conf.Size]{ExecutorMemory, DriverMemory} {
		if heap := key.Get(v); heap < MinHeap {
			return fmt.Errorf("%s is %v, and must be at least %v; write it as 512m or 4g", key.Name, heap, MinHeap)
		}
	}
	if v.Slots() == 0 {
		return fmt.Errorf("%s (%d) is more than %s (%d), so no task could run",
			TaskCPUs.Name, TaskCPUs.Get(v), ExecutorCores.Name, ExecutorCores.Get(v))
	}
	return nil
}
