package settings

import (
	"fmt"
	"math"
	"time"

	"github.com/bobbin/bobbin/internal/conf"
)

// What `bobbin submit` reads.
var (
	AppName        = textKey("spark.app.name", "", "the same as --name")
	Master         = textKey("spark.master", "", "the same as --master")
	DeployMode     = textKey("spark.submit.deployMode", "client", "the same as --deploy-mode")
	Queue          = textKey("spark.yarn.queue", "", "the same as --queue")
	Files          = textKey("spark.files", "", "the same as --files")
	Archives       = textKey("spark.archives", "", "the same as --archives")
	FileSystems    = textKey("spark.kerberos.access.hadoopFileSystems", "", "more Kerberized HDFS clusters that the job uses, as hdfs://NAME,…")
	MaxAppAttempts = intKey("spark.yarn.maxAppAttempts", 1, 1,
		"how often a driver may fail by itself; a lost or preempted one doesn't count")
	AtMostOnce = boolKey(DriverEnvPrefix+"BOBBIN_AT_MOST_ONCE", false, "the same as --at-most-once, also for plain spark-submit")
)

// The driver.
var (
	DriverHost        = textKey("spark.driver.host", "", "where executors find the driver; else the address that reaches the manager")
	DriverBindAddress = textKey("spark.driver.bindAddress", "", "where the driver listens, if not on driver.host")
	DriverPort        = intKey("spark.driver.port", 0, 0, "the driver's port; 0 for any")
	MaxResultSize     = sizeKey("spark.driver.maxResultSize", conf.GiB, conf.Byte,
		"the most that one action may collect; 0 for no limit")
	DefaultParallelism = intKey("spark.default.parallelism", 0, 1,
		"the fewest tasks to split an input into; else the executors' slots")
	LocalityWait = timeKey("spark.locality.wait", 3*time.Second, time.Millisecond,
		"how long a task waits for the executor that has its block cached")
	NetworkTimeout      = timeKey("spark.network.timeout", 120*time.Second, time.Second, "how long a connection may make no progress")
	ShowConsoleProgress = boolKey("spark.ui.showConsoleProgress", true, "draw progress on a client-mode driver's terminal")
)

// How many executors there are, and what becomes of their shuffle output.
var (
	ExecutorInstances = intKey("spark.executor.instances", 2, 0, "if given, that many executors and no dynamic allocation")
	DynamicAllocation = boolKey("spark.dynamicAllocation.enabled", true, "ask for executors while tasks wait, and release idle ones")
	MinExecutors      = intKey("spark.dynamicAllocation.minExecutors", 0, 0, "the fewest executors")
	MaxExecutors      = intKey("spark.dynamicAllocation.maxExecutors", math.MaxInt32, 1, "the most executors")
	InitialExecutors  = intKey("spark.dynamicAllocation.initialExecutors", 2, 0, "the executors to start with")
	AllocationRatio   = floatKey("spark.dynamicAllocation.executorAllocationRatio", 1, 0.0001, 1,
		"the share of the tasks to have slots for")
	BacklogTimeout = timeKey("spark.dynamicAllocation.schedulerBacklogTimeout", time.Second, time.Second,
		"how long tasks wait before another executor is asked for")
	SustainedBacklogTimeout = timeKey("spark.dynamicAllocation.sustainedSchedulerBacklogTimeout", time.Second, time.Second,
		"the time between asks for 2, 4 and 8 more; follows schedulerBacklogTimeout")
	IdleTimeout = timeKey("spark.dynamicAllocation.executorIdleTimeout", time.Minute, time.Second,
		"an idle executor is released after this")
	CachedIdleTimeout = timeKey("spark.dynamicAllocation.cachedExecutorIdleTimeout", Never, time.Second,
		"one that holds cached blocks is released after this")
	ShuffleTracking = boolKey("spark.dynamicAllocation.shuffleTracking.enabled", true,
		"with no shuffle service, keep executors that serve shuffle output")
	TrackingTimeout = timeKey("spark.dynamicAllocation.shuffleTracking.timeout", Never, time.Millisecond,
		"release such an executor after this, if no running job needs its output")

	ShuffleService = boolKey("spark.shuffle.service.enabled", true, "have the node's shuffle service serve map output")
	Decommission   = boolKey("spark.decommission.enabled", true,
		"on a drain or a preemption warning, let an executor finish its tasks and go")
	MigrateBlocks        = boolKey("spark.storage.decommission.enabled", true, "move such an executor's blocks to others")
	MigrateShuffleBlocks = boolKey("spark.storage.decommission.shuffleBlocks.enabled", true, "move its map output")
	MigrateCachedBlocks  = boolKey("spark.storage.decommission.rddBlocks.enabled", true, "move its cached blocks")
)

// Failures.
var (
	TaskMaxFailures     = intKey("spark.task.maxFailures", 4, 1, "failures of one task that fail its job")
	StageMaxAttempts    = intKey("spark.stage.maxConsecutiveAttempts", 4, 1, "losses of the same map output that fail its job")
	executorMaxFailures = intKey("spark.executor.maxNumFailures", 0, 1,
		"crashes of executors that fail the application; else twice the most executors, and at least 3")
	FetchRetries     = intKey("spark.shuffle.io.maxRetries", 3, 0, "how often a shuffle service that doesn't answer is tried again")
	FetchRetryWait   = timeKey("spark.shuffle.io.retryWait", 5*time.Second, time.Second, "the time allowed for each of those tries")
	ExcludeOnFailure = boolKey("spark.excludeOnFailure.enabled", true,
		"replace executors, and avoid nodes, where tasks fail that succeed elsewhere")
	ExcludeTimeout          = timeKey("spark.excludeOnFailure.timeout", time.Hour, time.Millisecond, "how long such a node is avoided")
	ExcludeTasksPerExecutor = intKey("spark.excludeOnFailure.application.maxFailedTasksPerExecutor", 2, 1,
		"such tasks before an executor is replaced")
	ExcludeExecutorsPerNode = intKey("spark.excludeOnFailure.application.maxFailedExecutorsPerNode", 2, 1,
		"such executors before a node is avoided")
)

// Speculation.
var (
	Speculation           = boolKey("spark.speculation", false, "run a copy of a slow task on another node")
	SpeculationInterval   = timeKey("spark.speculation.interval", 100*time.Millisecond, time.Millisecond, "how often tasks are checked")
	SpeculationQuantile   = floatKey("spark.speculation.quantile", 0.75, 0, 1, "the share of a stage that must have finished first")
	SpeculationMultiplier = floatKey("spark.speculation.multiplier", 1.5, 0, 1e6, "a task is slow past this multiple of the median")
	SpeculationMinRuntime = timeKey("spark.speculation.minTaskRuntime", 100*time.Millisecond, time.Millisecond,
		"no task is slow before this")
	SpeculationThreshold = timeKey("spark.speculation.task.duration.threshold", Never, time.Millisecond,
		"copy the tasks of a stage that fits one executor after this")
)

// Allocation is how many executors an application may have.
type Allocation struct {
	Dynamic           bool
	Min, Initial, Max int
}

// Allocation is dynamic unless it is turned off, or spark.executor.instances is given and it isn't turned on.
func (v Values) Allocation() Allocation {
	instances, fixed := ExecutorInstances.Lookup(v)
	if dynamic, set := DynamicAllocation.Lookup(v); !dynamic || fixed && !set {
		return Allocation{Min: instances, Initial: instances, Max: instances}
	}
	a := Allocation{Dynamic: true, Min: MinExecutors.Get(v), Max: MaxExecutors.Get(v)}
	initial, set := InitialExecutors.Lookup(v)
	if fixed && (!set || instances > initial) {
		initial = instances
	}
	a.Initial = min(max(initial, a.Min), a.Max)
	return a
}

// SustainedBacklog is the time between the steps by which a dynamic allocation grows.
func (v Values) SustainedBacklog() time.Duration {
	if timeout, set := SustainedBacklogTimeout.Lookup(v); set {
		return timeout
	}
	return BacklogTimeout.Get(v)
}

// ExecutorFailureLimit is how many executors may crash before the application fails.
func (v Values) ExecutorFailureLimit() int {
	if limit, set := executorMaxFailures.Lookup(v); set {
		return limit
	}
	return max(3, 2*v.Allocation().Max)
}

func (v Values) checkAllocation() error {
	switch a := v.Allocation(); {
	case a.Max == 0:
		return fmt.Errorf("%s is 0, so no task could run; give at least 1, or leave it out for dynamic allocation", ExecutorInstances.Name)
	case a.Min > a.Max:
		return fmt.Errorf("%s (%d) is more than %s (%d)", MinExecutors.Name, a.Min, MaxExecutors.Name, a.Max)
	case a.Dynamic && !ShuffleService.Get(v) && !ShuffleTracking.Get(v) && !Decommission.Get(v):
		return fmt.Errorf("dynamic allocation would lose shuffle output; turn on %s, %s or %s",
			ShuffleService.Name, ShuffleTracking.Name, Decommission.Name)
	}
	for _, key := range []Key[time.Duration]{BacklogTimeout, SustainedBacklogTimeout, SpeculationInterval, NetworkTimeout} {
		if key.Get(v) <= 0 {
			return fmt.Errorf("%s must be more than 0", key.Name)
		}
	}
	return nil
}

// FetchRetryTime is how long a shuffle service that doesn't answer is tried again.
func (v Values) FetchRetryTime() time.Duration {
	retries := int64(FetchRetries.Get(v))
	return time.Duration(retries * min(int64(FetchRetryWait.Get(v)), int64(Never)/max(retries, 1)))
}
