package settings_test

import (
	"math"
	"strings"
	"testing"

	"github.com/bobbin/bobbin/appmaster/settings"
)

func values(pairs string) settings.Values {
	v := settings.Values{}
	for pair := range strings.FieldsSeq(pairs) {
		key, value, _ := strings.Cut(pair, "=")
		v["spark."+key] = value
	}
	return v
}

func TestContainerSizes(t *testing.T) {
	for pairs, wantMiB := range map[string]int64{
		"":                     1408,
		"executor.memory=512m": 896,
		"executor.memory=16g":  18022,
		"executor.memory=2048 executor.memoryOverhead=100":                             2148,
		"executor.pyspark.memory=1g memory.offHeap.size=1g":                            2432,
		"memory.offHeap.enabled=TRUE memory.offHeap.size=1073741824 driver.memory=64g": 2432,
	} {
		if got := values(pairs).Executor().Amount().MemoryMiB; got != wantMiB {
			t.Errorf("%q: %d MiB, want %d", pairs, got, wantMiB)
		}
	}
}

func TestAllocation(t *testing.T) {
	for pairs, want := range map[string]settings.Allocation{
		"":                                 {Dynamic: true, Initial: 2, Max: math.MaxInt32},
		"executor.instances=5":             {Min: 5, Initial: 5, Max: 5},
		"dynamicAllocation.enabled=false":  {Min: 2, Initial: 2, Max: 2},
		"dynamicAllocation.maxExecutors=1": {Dynamic: true, Initial: 1, Max: 1},
		"dynamicAllocation.minExecutors=3": {Dynamic: true, Min: 3, Initial: 3, Max: math.MaxInt32},
		"executor.instances=5 dynamicAllocation.enabled=true": {Dynamic: true, Initial: 5, Max: math.MaxInt32},
	} {
		if got := values(pairs).Allocation(); got != want {
			t.Errorf("%q: %+v, want %+v", pairs, got, want)
		}
	}
}

func TestBadValuesNameTheirKey(t *testing.T) {
	for _, pairs := range []string{
		"executor.memory=4", "executor.memory=lots", "speculation=yes", "task.maxFailures=0", "speculation.quantile=NaN", "task.cpus=2",
		"executor.instances=0", "dynamicAllocation.minExecutors=3 dynamicAllocation.maxExecutors=2", "dynamicAllocation.schedulerBacklogTimeout=0",
		"shuffle.service.enabled=false dynamicAllocation.shuffleTracking.enabled=false decommission.enabled=false",
	} {
		key, _, _ := strings.Cut(pairs, "=")
		if err := values(pairs).Check(); err == nil || !strings.Contains(err.Error(), "spark."+key) {
			t.Errorf("%q: %v", pairs, err)
		}
	}
}

func TestAnUnusedKeyDrawsAWarning(t *testing.T) {
	warnings := values("executor.memroy=2g executorEnv.TZ=UTC hadoop.fs.s3a.endpoint=x").With("shop.region", "north").Warnings()
	if len(warnings) != 1 || !strings.HasSuffix(warnings[0], " spark.executor.memory") {
		t.Errorf("%q", warnings)
	}
}
