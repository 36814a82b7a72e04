package session

import "regexp"

// anyValue has Spark's defaults for the settings under spark.sql. that are followed here or by the client, or that change no answer.
var anyValue = map[string]string{
	"ansi.enabled":                   "true",
	"session.timeZone":               "UTC",
	"warehouse.dir":                  "spark-warehouse",
	"shuffle.partitions":             "200",
	"autoBroadcastJoinThreshold":     "10485760b",
	"adaptive.enabled":               "true",
	"files.maxPartitionBytes":        "134217728b",
	"files.openCostInBytes":          "4194304b",
	"sources.partitionOverwriteMode": "STATIC",
	"pivotMaxValues":                 "10000",

	"adaptive.coalescePartitions.enabled": "true",
	"adaptive.skewJoin.enabled":           "true",

	"session.localRelationCacheThreshold":         "1048576",
	"session.localRelationChunkSizeRows":          "10000",
	"session.localRelationChunkSizeBytes":         "16777216",
	"session.localRelationBatchOfChunksSizeBytes": "1073741824",
	"session.localRelationSizeLimit":              "3221225472",

	"execution.arrow.enabled":                      "false",
	"execution.arrow.pyspark.enabled":              "false",
	"execution.arrow.pyspark.fallback.enabled":     "true",
	"execution.arrow.pyspark.selfDestruct.enabled": "false",
	"execution.arrow.maxRecordsPerBatch":           "10000",
	"execution.pandas.structHandlingMode":          "legacy",
	"execution.pandas.convertToArrowArraySafely":   "true",
	"execution.pandas.inferPandasDictAsMap":        "false",
	"execution.pyspark.binaryAsBytes":              "true",
	"execution.pythonUDF.arrow.enabled":            "false",

	"pyspark.inferNestedDictAsStruct.enabled":               "false",
	"pyspark.legacy.inferArrayTypeFromFirstElement.enabled": "false",
	"pyspark.legacy.inferMapTypeFromFirstPair.enabled":      "false",
	"pyspark.jvmStacktrace.enabled":                         "false",
	"connect.serverStacktrace.enabled":                      "false",
	"repl.eagerEval.enabled":                                "false",
	"repl.eagerEval.maxNumRows":                             "20",
	"repl.eagerEval.truncate":                               "20",
}

// onlyDefault has the settings under spark.sql. that change answers, and of which only Spark's default is supported.
var onlyDefault = map[string]string{
	"caseSensitive":                        "false",
	"catalogImplementation":                "in-memory",
	"crossJoin.enabled":                    "true",
	"decimalOperations.allowPrecisionLoss": "true",
	"execution.arrow.useLargeVarTypes":     "false",
	"files.ignoreCorruptFiles":             "false",
	"files.ignoreMissingFiles":             "false",
	"groupByAliases":                       "true",
	"groupByOrdinal":                       "true",
	"legacy.timeParserPolicy":              "CORRECTED",
	"mapKeyDedupPolicy":                    "EXCEPTION",
	"orderByOrdinal":                       "true",
	"parquet.binaryAsString":               "false",
	"parser.escapedStringLiterals":         "false",
	"parser.quotedRegexColumnNames":        "false",
	"retainGroupColumns":                   "true",
	"sources.default":                      "parquet",
	"storeAssignmentPolicy":                "ANSI",
	"timestampType":                        "TIMESTAMP_LTZ",

	"sources.partitionColumnTypeInference.enabled": "true",
}

// tuning matches the settings under spark.sql. that only say how Spark gets its answers.
var tuning = regexp.MustCompile(`^(adaptive|cbo|codegen|optimizer|statistics|inMemoryColumnarStorage|join|exchange|ui|debug|` +
	`windowExec|sortMergeJoinExec|objectHashAggregate|subexpressionElimination|planChangeLog|analyzer\.(maxIterations|failAmbiguousSelfJoin)|` +
	`broadcastTimeout|constraintPropagation|maxPlanStringLength|shuffledHashJoinFactor|limit|scripting|streaming|` +
	`files\.(minPartitionNum|maxPartitionNum)|sources\.(parallelPartitionDiscovery|bucketing)|` +
	`parquet\.(filterPushdown|enableVectorizedReader|enableNestedColumnVectorizedReader|columnarReaderBatchSize|aggregatePushdown)|` +
	`execution\.(useObjectHashAggregateExec|arrow\.fallback|pyspark\.udf\.(faulthandler|simplifiedTraceback)))(\.|$)`)

// needsJVM matches the settings that load code into Spark.
var needsJVM = regexp.MustCompile(`^spark\.(jars|jars\.packages|yarn\.dist\.jars|plugins|extraListeners|(driver|executor)\.extraClassPath)$`)
