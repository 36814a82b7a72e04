package dag

import (
	"time"

	"github.com/bobbin/bobbin/appmaster/settings"
	"github.com/bobbin/bobbin/internal/conf"
)

// config is the settings, read once.
type config struct {
	settings.Allocation
	slots         int
	localityWait  time.Duration
	maxResultSize conf.Size

	ratio                                            float64
	backlogTimeout, sustainedBacklog                 time.Duration
	idleTimeout, cachedTimeout, trackingTimeout      time.Duration
	service, tracking                                bool
	decommission, migrateShuffle, migrateCached      bool
	maxTaskFailures, stageAttempts, executorFailures int

	exclude                            bool
	excludeTimeout                     time.Duration
	tasksPerExecutor, executorsPerNode int

	speculate                           bool
	quantile, multiplier                float64
	interval, minRuntime, durationLimit time.Duration
}

func readConfig(v settings.Values) config {
	migrate := settings.Decommission.Get(v) && settings.MigrateBlocks.Get(v)
	return config{
		Allocation:    v.Allocation(),
		slots:         v.Slots(),
		localityWait:  settings.LocalityWait.Get(v),
		maxResultSize: settings.MaxResultSize.Get(v),

		ratio:            settings.AllocationRatio.Get(v),
		backlogTimeout:   settings.BacklogTimeout.Get(v),
		sustainedBacklog: v.SustainedBacklog(),
		idleTimeout:      settings.IdleTimeout.Get(v),
		cachedTimeout:    settings.CachedIdleTimeout.Get(v),
		trackingTimeout:  settings.TrackingTimeout.Get(v),
		service:          settings.ShuffleService.Get(v),
		tracking:         settings.ShuffleTracking.Get(v),
		decommission:     settings.Decommission.Get(v),
		migrateShuffle:   migrate && settings.MigrateShuffleBlocks.Get(v),
		migrateCached:    migrate && settings.MigrateCachedBlocks.Get(v),
		maxTaskFailures:  settings.TaskMaxFailures.Get(v),
		stageAttempts:    settings.StageMaxAttempts.Get(v),
		executorFailures: v.ExecutorFailureLimit(),

		exclude:          settings.ExcludeOnFailure.Get(v),
		excludeTimeout:   settings.ExcludeTimeout.Get(v),
		tasksPerExecutor: settings.ExcludeTasksPerExecutor.Get(v),
		executorsPerNode: settings.ExcludeExecutorsPerNode.Get(v),

		speculate:     settings.Speculation.Get(v),
		quantile:      settings.SpeculationQuantile.Get(v),
		multiplier:    settings.SpeculationMultiplier.Get(v),
		interval:      settings.SpeculationInterval.Get(v),
		minRuntime:    settings.SpeculationMinRuntime.Get(v),
		durationLimit: settings.SpeculationThreshold.Get(v),
	}
}
