package settings

// What a query means.
var (
	GroupByAliases      = boolKey("spark.sql.groupByAliases", true, "let SQL's GROUP BY name a result")
	RecursionLevelLimit = intKey("spark.sql.cteRecursionLevelLimit", 100, -1, "the most rounds of a recursive query; -1 for any number")
	RecursionRowLimit   = intKey("spark.sql.cteRecursionRowLimit", 1_000_000, -1, "the most rows of a recursive query; -1 for any number")
)
