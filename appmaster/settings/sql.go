package settings

import (
	"math"

	"github.com/bobbin/bobbin/internal/conf"
)

// The DataFrame engine.
var (
	ShufflePartitions = intKey("spark.sql.shuffle.partitions", 200, 1)
	MaxPartitionBytes = sizeKey("spark.sql.files.maxPartitionBytes", 128*conf.MiB, conf.Byte)
	OpenCostInBytes   = sizeKey("spark.sql.files.openCostInBytes", 4*conf.MiB, conf.Byte)

	Adaptive              = boolKey("spark.sql.adaptive.enabled", true)
	AdvisoryPartitionSize = sizeKey("spark.sql.adaptive.advisoryPartitionSizeInBytes", 64*conf.MiB, conf.Byte)
	CoalescePartitions    = boolKey("spark.sql.adaptive.coalescePartitions.enabled", true)
	MinPartitionSize      = sizeKey("spark.sql.adaptive.coalescePartitions.minPartitionSize", conf.MiB, conf.Byte)
	ParallelismFirst      = boolKey("spark.sql.adaptive.coalescePartitions.parallelismFirst", true)
	SkewJoin              = boolKey("spark.sql.adaptive.skewJoin.enabled", true)
	SkewFactor            = floatKey("spark.sql.adaptive.skewJoin.skewedPartitionFactor", 5, 0, 1e6)
	SkewThreshold         = sizeKey("spark.sql.adaptive.skewJoin.skewedPartitionThresholdInBytes", 256*conf.MiB, conf.Byte)

	RuntimeFilters = boolKey("spark.sql.optimizer.runtime.bloomFilter.enabled", true)
	// ForceSpillRows makes operators spill once they hold that many rows, whatever the memory.
	ForceSpillRows = intKey("spark.shuffle.spill.numElementsForceSpillThreshold", math.MaxInt32, 1)

	// BroadcastThreshold is negative when broadcast joins are off.
	BroadcastThreshold = declare("spark.sql.autoBroadcastJoinThreshold", 10*conf.MiB, func(text string) (conf.Size, error) {
		if text == "-1" {
			return -1, nil
		}
		return conf.ParseSize(text, conf.Byte)
	})
)
