package settings

import (
	"fmt"
	"math"
	"time"

	"github.com/bobbin/bobbin/internal/conf"
)

// What `bobbin submit` reads.
var (
	AppName        = textKey("spark.app.name", "")
	Master         = textKey("spark.master", "")
	DeployMode     = textKey("spark.submit.deployMode", "client")
	Queue          = textKey("spark.yarn.queue", "")
	Files          = textKey("spark.files", "")
	Archives       = textKey("spark.archives", "")
	MaxAppAttempts = intKey("spark.yarn.maxAppAttempts", 1, 1)
)

// The driver.
var (
	DriverHost          = textKey("spark.driver.host", "")
	DriverBindAddress   = textKey("spark.driver.bindAddress", "")
	DriverPort          = intKey("spark.driver.port", 0, 0)
	MaxResultSize       = sizeKey("spark.driver.maxResultSize", conf.GiB, conf.Byte)
	DefaultParallelism  = intKey("spark.default.parallelism", 0, 1)
	LocalityWait        = timeKey("spark.locality.wait", 3*time.Second, time.Millisecond)
	NetworkTimeout      = timeKey("spark.network.timeout", 120*time.Second, time.Second)
	ShowConsoleProgress = boolKey("spark.ui.showConsoleProgress", true)
)

// How many executors there are, and what becomes of their shuffle output.
var (
	ExecutorInstances = intKey("spark.executor.instances", 2, 0)
	DynamicAllocation = boolKey("spark.dynamicAllocation.enabled", true)
	MinExecutors      = intKey("spark.dynamicAllocation.minExecutors", 0, 0)
	MaxExecutors      = intKey("spark.dynamicAllocation.maxExecutors", math.MaxInt32, 1)
	InitialExecutors  = intKey("spark.dynamicAllocation.initialExecutors", 2, 0)
	AllocationRatio   = floatKey("spark.dynamicAllocation.executorAllocationRatio", 1, 0.0001, 1)
	BacklogTimeout    = timeKey("spark.dynamicAllocation.schedulerBacklogTimeout", time.Second, time.Second)
	sustainedBacklog  = timeKey("spark.dynamicAllocation.sustainedSchedulerBacklogTimeout", time.Second, time.Second)
	IdleTimeout       = timeKey("spark.dynamicAllocation.executorIdleTimeout", time.Minute, time.Second)
	CachedIdleTimeout = timeKey("spark.dynamicAllocation.cachedExecutorIdleTimeout", Never, time.Second)
	ShuffleTracking   = boolKey("spark.dynamicAllocation.shuffleTracking.enabled", true)
	TrackingTimeout   = timeKey("spark.dynamicAllocation.shuffleTracking.timeout", Never, time.Millisecond)

	ShuffleService       = boolKey("spark.shuffle.service.enabled", true)
	Decommission         = boolKey("spark.decommission.enabled", true)
	MigrateBlocks        = boolKey("spark.storage.decommission.enabled", true)
	MigrateShuffleBlocks = boolKey("spark.storage.decommission.shuffleBlocks.enabled", true)
	MigrateCachedBlocks  = boolKey("spark.storage.decommission.rddBlocks.enabled", true)
)

// Failures.
var (
	TaskMaxFailures         = intKey("spark.task.maxFailures", 4, 1)
	StageMaxAttempts        = intKey("spark.stage.maxConsecutiveAttempts", 4, 1)
	executorMaxFailures     = intKey("spark.executor.maxNumFailures", 0, 1)
	FetchRetries            = intKey("spark.shuffle.io.maxRetries", 3, 0)
	FetchRetryWait          = timeKey("spark.shuffle.io.retryWait", 5*time.Second, time.Second)
	ExcludeOnFailure        = boolKey("spark.excludeOnFailure.enabled", true)
	ExcludeTimeout          = timeKey("spark.excludeOnFailure.timeout", time.Hour, time.Millisecond)
	ExcludeTasksPerExecutor = intKey("spark.excludeOnFailure.application.maxFailedTasksPerExecutor", 2, 1)
	ExcludeExecutorsPerNode = intKey("spark.excludeOnFailure.application.maxFailedExecutorsPerNode", 2, 1)
)

// Speculation.
var (
	Speculation           = boolKey("spark.speculation", false)
	SpeculationInterval   = timeKey("spark.speculation.interval", 100*time.Millisecond, time.Millisecond)
	SpeculationQuantile   = floatKey("spark.speculation.quantile", 0.75, 0, 1)
	SpeculationMultiplier = floatKey("spark.speculation.multiplier", 1.5, 0, 1e6)
	SpeculationMinRuntime = timeKey("spark.speculation.minTaskRuntime", 100*time.Millisecond, time.Millisecond)
	SpeculationThreshold  = timeKey("spark.speculation.task.duration.threshold", Never, time.Millisecond)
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
	if timeout, set := sustainedBacklog.Lookup(v); set {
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
	for _, key := range []Key[time.Duration]{BacklogTimeout, sustainedBacklog, SpeculationInterval, NetworkTimeout} {
		if key.Get(v) <= 0 {
			return fmt.Errorf("%s must be more than 0", key.Name)
		}
	}
	return nil
}

// FetchPatience is how long a shuffle service that doesn't answer is tried again.
func (v Values) FetchPatience() time.Duration {
	retries := int64(FetchRetries.Get(v))
	return time.Duration(retries * min(int64(FetchRetryWait.Get(v)), int64(Never)/max(retries, 1)))
}
