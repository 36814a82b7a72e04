package frame

import (
	"fmt"

	"github.com/bobbin/bobbin/appmaster/internal/engine/ast"
)

func distinct(name string, args ...Column) Column {
	return newColumn(name+"(DISTINCT "+list(args)+")", ast.Call{Name: name, Distinct: true}, args...)
}

// Count is the number of values that aren't null; Count("*") is the number of rows.
func Count(c any) Column {
	if arg := col(c); arg.ownName && arg.name == "*" {
		c = 1
	}
	return call("count", col(c))
}

// CountIf is the number of rows for which a condition is true.
func CountIf(condition any) Column { return call("count_if", col(condition)) }

// CountDistinct is the number of different values, or combinations of values, that have no null.
func CountDistinct(c any, more ...any) Column {
	return distinct("count", cols(append([]any{c}, more...))...)
}

// Sum adds the values: integers to a bigint, decimals to one with ten more digits. Like Avg, Min and Max, it skips
// nulls, and is null if there is nothing else.
func Sum(c any) Column { return call("sum", col(c)) }

// SumDistinct adds each different value once.
func SumDistinct(c any) Column { return distinct("sum", col(c)) }

// Avg is the mean: a double, or for decimals a decimal with four more digits after the point.
func Avg(c any) Column { return call("avg", col(c)) }

// Min is the least value.
func Min(c any) Column { return call("min", col(c)) }

// Max is the greatest value.
func Max(c any) Column { return call("max", col(c)) }

// First is the first value, even if null. Which that is depends on the order of the rows.
func First(c any) Column { return call("first", col(c)) }

// Last is the last value, even if null.
func Last(c any) Column { return call("last", col(c)) }

// FirstNotNull is PySpark's first(c, ignorenulls=True).
func FirstNotNull(c any) Column { return call("first", col(c), Lit(true)).As(First(c).name) }

// LastNotNull is PySpark's last(c, ignorenulls=True). Over an ordered window, it fills gaps with the value before them.
func LastNotNull(c any) Column { return call("last", col(c), Lit(true)).As(Last(c).name) }

// CollectList is an array of the values that aren't null. A group's array must fit in a task's memory.
func CollectList(c any) Column { return call("collect_list", col(c)) }

// CollectSet is an array of the different values that aren't null, in any order.
func CollectSet(c any) Column { return call("collect_set", col(c)) }

// Stddev is the sample standard deviation; null for fewer than two values.
func Stddev(c any) Column { return call("stddev", col(c)) }

// StddevPop is the population standard deviation.
func StddevPop(c any) Column { return call("stddev_pop", col(c)) }

// Variance is the sample variance; null for fewer than two values.
func Variance(c any) Column { return call("var_samp", col(c)) }

// VarPop is the population variance.
func VarPop(c any) Column { return call("var_pop", col(c)) }

// Percentile is the exact value at a fraction from 0 to 1 of the way through the sorted numbers, between two if need
// be. A group's numbers must fit in a task's memory.
func Percentile(c any, fraction float64) Column {
	return call("percentile", col(c), Lit(fraction)).As(fmt.Sprintf("percentile(%v, %v)", col(c), fraction))
}

// Median is the [Percentile] at 0.5.
func Median(c any) Column { return callAs("median("+col(c).name+")", "percentile", col(c), Lit(0.5)) }

// Grouping is 1 in the rows of a grouping set that lacks this key, and otherwise 0; see [DataFrame.GroupingSets].
func Grouping(key any) Column { return call("grouping", col(key)) }

// GroupingID has the [Grouping] of each key, or of all if none is given, as the bits of a number. The last is the lowest.
func GroupingID(keys ...any) Column { return call("grouping_id", cols(keys)...) }
