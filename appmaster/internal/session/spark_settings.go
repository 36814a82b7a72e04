package session

import (
	_ "embed"
	"regexp"
	"slices"
	"strings"
)

// sparkNames has the first two parts of the names that Spark 4.1 knows under spark.sql. testdata/setting_names.py prints it.
//
//go:embed spark_setting_names.txt
var sparkNames string

// sparkMayRead is false for a name under spark.sql. that is misspelt or made up, which Spark keeps and ignores.
func sparkMayRead(name string) bool {
	return slices.ContainsFunc(strings.Fields(sparkNames), func(known string) bool { return strings.HasPrefix(name+".", known+".") })
}

// anyValue has Spark's defaults for the settings under spark.sql. that are followed here or by the client, or that change no answer.
var anyValue = map[string]string{
	"ansi.enabled":                         "true",
	"session.timeZone":                     "UTC",
	"warehouse.dir":                        "spark-warehouse",
	"shuffle.partitions":                   "200",
	"autoBroadcastJoinThreshold":           "10485760b",
	"adaptive.enabled":                     "true",
	"files.maxPartitionBytes":              "134217728b",
	"files.openCostInBytes":                "4194304b",
	"sources.partitionOverwriteMode":       "STATIC",
	"groupByAliases":                       "true",
	"mapKeyDedupPolicy":                    "EXCEPTION",
	"cteRecursionLevelLimit":               "100",
	"cteRecursionRowLimit":                 "1000000",
	"transposeMaxValues":                   "500",
	"files.maxRecordsPerFile":              "0",
	"parquet.compression.codec":            "snappy",
	"parquet.outputTimestampType":          "INT96",
	"parquet.mergeSchema":                  "false",
	"csv.parser.columnPruning.enabled":     "true",
	"decimalOperations.allowPrecisionLoss": "true",
	"pivotMaxValues":                       "10000",

	"adaptive.coalescePartitions.enabled": "true",
	"adaptive.skewJoin.enabled":           "true",
	"legacy.allowNegativeScaleOfDecimal":  "false", // Whatever would have such a scale is refused.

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
	"caseSensitive":                    "false",
	"catalogImplementation":            "in-memory",
	"crossJoin.enabled":                "true",
	"execution.arrow.useLargeVarTypes": "false",
	"files.ignoreCorruptFiles":         "false",
	"files.ignoreMissingFiles":         "false",
	"groupByOrdinal":                   "true",
	"legacy.timeParserPolicy":          "CORRECTED",
	"jsonGenerator.ignoreNullFields":   "true",
	"orderByOrdinal":                   "true",
	"parquet.binaryAsString":           "false",
	"parser.escapedStringLiterals":     "false",
	"parser.quotedRegexColumnNames":    "false",
	"retainGroupColumns":               "true",
	"sources.default":                  "parquet",
	"storeAssignmentPolicy":            "ANSI",
	"timestampType":                    "TIMESTAMP_LTZ",
	"function.concatBinaryAsString":    "false",
	"function.eltOutputAsString":       "false",
	"ansi.doubleQuotedIdentifiers":     "false",
	"ansi.enforceReservedKeywords":     "false",
	"parquet.writeLegacyFormat":        "false",

	"legacy.allowParameterlessCount":                                  "false",
	"legacy.allowStarWithSingleTableIdentifierInCount":                "false",
	"legacy.bangEqualsNot":                                            "false",
	"legacy.codingErrorAction":                                        "false",
	"legacy.consecutiveStringLiterals.enabled":                        "false",
	"legacy.interval.enabled":                                         "false",
	"legacy.javaCharsets":                                             "false",
	"legacy.negativeIndexInArrayInsert":                               "false",
	"legacy.nullInEmptyListBehavior":                                  "false",
	"legacy.parser.havingWithoutGroupByAsWhere":                       "false",
	"legacy.percentileDiscCalculation":                                "false",
	"legacy.raiseErrorWithoutErrorClass":                              "false",
	"legacy.scalarSubqueryAllowGroupByNonEqualityCorrelatedPredicate": "false",
	"legacy.scalarSubqueryCountBugBehavior":                           "false",
	"legacy.setopsPrecedence.enabled":                                 "false",
	"legacy.ctePrecedencePolicy":                                      "CORRECTED",

	"optimizer.decorrelateInnerQuery.enabled":                                 "true",
	"optimizer.decorrelateExistsSubqueryLegacyIncorrectCountHandling.enabled": "false",
	"optimizer.decorrelateSubqueryLegacyIncorrectCountHandling.enabled":       "false",
	"optimizer.pullOutNestedDataOuterRefExpressions.enabled":                  "true",
	"optimizer.scalarSubqueryUseSingleJoin":                                   "true",

	"parquet.datetimeRebaseModeInRead":             "CORRECTED",
	"parquet.datetimeRebaseModeInWrite":            "CORRECTED",
	"parquet.int96RebaseModeInRead":                "CORRECTED",
	"parquet.int96RebaseModeInWrite":               "CORRECTED",
	"sources.partitionColumnTypeInference.enabled": "true",
}

// tuning matches the settings under spark.sql. that only say how Spark gets its answers.
var tuning = regexp.MustCompile(`^(adaptive|cbo|codegen|statistics|inMemoryColumnarStorage|join|exchange|ui|debug|limit|streaming|` +
	`windowExec|sortMergeJoinExec|objectHashAggregate|subexpressionElimination|planChangeLog|broadcastTimeout|constraintPropagation|` +
	`maxPlanStringLength|maxMetadataStringLength|shuffledHashJoinFactor|optimizeNullAwareAntiJoin|leafNodeDefaultParallelism|` +
	`cteRecursionAnchorRowsLimitToConvertToLocalRelation|analyzer\.(maxIterations|failAmbiguousSelfJoin)|` +
	`optimizer\.(excludedRules|maxIterations|inSet\w+|dynamicPartitionPruning|runtime\w*|plannedWrite|nested\w+|windowGroupLimitThreshold|optimize\w+)|` +
	`files\.(minPartitionNum|maxPartitionNum)|sources\.(parallelPartitionDiscovery|bucketing|commitProtocolClass)|(csv|json)\.filterPushdown|` +
	`parquet\.(filterPushdown|enable\w*VectorizedReader|columnarReaderBatchSize|aggregatePushdown|output\.committer)|` +
	`execution\.(useObjectHashAggregateExec|reuseSubquery|arrow\.fallback|pyspark\.udf\.(faulthandler|simplifiedTraceback)))(\.|$)`)

// needsJVM matches the settings that load code into Spark.
var needsJVM = regexp.MustCompile(`^spark\.(jars|jars\.packages|yarn\.dist\.jars|plugins|extraListeners|(driver|executor)\.extraClassPath)$`)
