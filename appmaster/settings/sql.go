package settings

import (
	"cmp"
	"fmt"
	"math"
	"strconv"
	"strings"
	"time"

	"github.com/bobbin/bobbin/appmaster/engine/vector"
	"github.com/bobbin/bobbin/internal/conf"
)

// The DataFrame engine.
var (
	ANSI     = boolKey("spark.sql.ansi.enabled", true, "fail on overflow, division by zero and a bad cast; see [types.md](types.md)")
	TimeZone = declare("spark.sql.session.timeZone", time.UTC, "the zone in which timestamps are read, printed and taken apart", vector.LoadZone)

	ShufflePartitions = intKey("spark.sql.shuffle.partitions", 200, 1, "the partitions of each shuffle, before they are merged")
	MaxPartitionBytes = sizeKey("spark.sql.files.maxPartitionBytes", 128*conf.MiB, conf.Byte, "the most input for one task")
	OpenCostInBytes   = sizeKey("spark.sql.files.openCostInBytes", 4*conf.MiB, conf.Byte,
		"what each file counts for besides its size, when files are packed into tasks")
	OverwriteMode = declare("spark.sql.sources.partitionOverwriteMode", "static",
		"dynamic has Overwrite replace only the key=value folders that it writes", func(text string) (string, error) {
			if mode := strings.ToLower(text); mode == "static" || mode == "dynamic" {
				return mode, nil
			}
			return "", fmt.Errorf("%q is neither static nor dynamic", text)
		})

	Adaptive              = boolKey("spark.sql.adaptive.enabled", true, "plan each stage from the measured sizes of those before it")
	AdvisoryPartitionSize = sizeKey("spark.sql.adaptive.advisoryPartitionSizeInBytes", 64*conf.MiB, conf.Byte,
		"the size that partitions are merged or split to")
	CoalescePartitions = boolKey("spark.sql.adaptive.coalescePartitions.enabled", true, "merge small partitions")
	MinPartitionSize   = sizeKey("spark.sql.adaptive.coalescePartitions.minPartitionSize", conf.MiB, conf.Byte,
		"the least size of a merged partition")
	ParallelismFirst = boolKey("spark.sql.adaptive.coalescePartitions.parallelismFirst", true,
		"merge less, so as to fill every core")
	SkewJoin   = boolKey("spark.sql.adaptive.skewJoin.enabled", true, "split a join's skewed partitions")
	SkewFactor = floatKey("spark.sql.adaptive.skewJoin.skewedPartitionFactor", 5, 0, 1e6,
		"a partition is skewed above this multiple of the median")
	SkewThreshold = sizeKey("spark.sql.adaptive.skewJoin.skewedPartitionThresholdInBytes", 256*conf.MiB, conf.Byte,
		"no smaller partition is skewed")

	ExcludedRules = declare("spark.sql.optimizer.excludedRules", nil,
		"passes to leave out, to track down a fault: EliminateSorts, PushDownPredicates, LimitPushDown, ReorderJoin, SchemaPruning", ruleNames)
	RuntimeFilters = boolKey("spark.sql.optimizer.runtime.bloomFilter.enabled", true,
		"let the keys of a join's small side filter the other's scans")
	ForceSpillRows = intKey("spark.shuffle.spill.numElementsForceSpillThreshold", math.MaxInt32, 1,
		"spill at this many rows whatever the memory, for tests")

	BroadcastThreshold = declare("spark.sql.autoBroadcastJoinThreshold", 10*conf.MiB,
		"the largest side of a join that is sent to every executor; -1 for none", func(text string) (conf.Size, error) {
			if text == "-1" {
				return -1, nil
			}
			return conf.ParseSize(text, conf.Byte)
		})
)

// Fixed is the settings that Spark fixes in a frame as it is made, as their text. "" is a setting that isn't set.
type Fixed struct{ ansi, zone, precisionLoss string }

// PrecisionLoss names the setting by which arithmetic on decimals may give up digits after the point.
const PrecisionLoss = "spark.sql.decimalOperations.allowPrecisionLoss"

// Fixed returns those of v.
func (v Values) Fixed() Fixed { return Fixed{v[ANSI.Name], v[TimeZone.Name], v[PrecisionLoss]} }

// WithFixed returns v with f in place of its own.
func (v Values) WithFixed(f Fixed) Values {
	if v.Fixed() == f {
		return v
	}
	v = v.With(ANSI.Name, cmp.Or(f.ansi, strconv.FormatBool(ANSI.Default))).With(PrecisionLoss, cmp.Or(f.precisionLoss, "true"))
	return v.With(TimeZone.Name, cmp.Or(f.zone, TimeZone.Default.String()))
}

// ruleNames takes the names of classes, with or without their packages. Spark has many more rules, so any name will do.
func ruleNames(text string) (names []string, _ error) {
	for class := range strings.SplitSeq(text, ",") {
		names = append(names, strings.TrimSpace(class[strings.LastIndex(class, ".")+1:]))
	}
	return names, nil
}
