// Package frame is the DataFrame API of bobbin jobs. It follows PySpark's, so most jobs port line by line.
//
//	func main() {
//		appmaster.Main(func(ctx context.Context, s *frame.Session, args []string) error {
//			return s.ReadCSV(args[0], frame.Header, frame.InferSchema).
//				Filter(frame.Col("status").Eq("paid")).
//				GroupBy("customer_id").
//				Agg(frame.Sum("amount").As("revenue")).
//				Show(ctx)
//		})
//	}
//
// # Frames and actions
//
// A [DataFrame] comes from a [Session]: from files, [Session.Range] or [Session.FromSlice]. Its transformations are
// lazy and return no error. The actions, which take a context, run the query; a mistake in any transformation comes
// back from there, with the line that made it. Frames never change, and actions may run side by side.
//
// # Columns
//
// As in PySpark, a string given to a frame or a function names a column, in any case: Sum("amount"). A Go value given
// to a method of [Column] is a constant: Col("status").Eq("paid"). [Col] and [Lit] say the other thing. Go has no
// operators for columns, so a+b is a.Add(b), a==b is a.Eq(b), a&b is a.And(b), and ~a is a.Not().
//
// Methods and functions have PySpark's names in Go's spelling: withColumn is WithColumn, and F.date_add is [DateAdd].
// Where PySpark has several names for one thing, this package has one. Those that differ:
//
//	where, sort, isin, alias         Filter, OrderBy, In, As (a frame's is Alias)
//	mean, nvl                        Avg, Coalesce
//	approx_count_distinct            CountDistinct
//	percentile_approx                Percentile
//	to_date(c), to_timestamp(c)      Cast("date"), Cast("timestamp")
//	ts + INTERVAL 1 HOUR             ts.Add(Interval(time.Hour))
//	createDataFrame, toLocalIterator FromSlice, Iterate
//	df.columns                       Schema, and its Names
//	udf, rdd.map, mapPartitions      see Go functions, below
//	localCheckpoint                  Checkpoint
//	col.outer()                      nothing: a name that a subquery lacks is the outer query's
//
// In strings, positions and lengths count characters, and the first position is 1. Regular expressions are in Go's
// syntax, which is Java's without look-around and back-references. Date functions take dates, timestamps, and strings
// that hold them.
//
// # Types
//
// Typing follows Spark 4, by default in ANSI mode and in UTC: overflow, division by zero and a bad cast are errors, null
// follows SQL's three-valued logic, and NaN equals itself and is greater than any number. docs/types.md has the rules.
//
//	boolean                          bool
//	tinyint, smallint, int, bigint   int8, int16, int32, int64 or int
//	float, double                    float32, float64
//	decimal(p,s)                     Decimal
//	string, binary                   string, []byte
//	timestamp, timestamp_ntz, date   time.Time
//	interval day to second           time.Duration, given that tag
//	interval year to month           Months
//	array<T>, map<K,V>, struct<...>  a slice, a map, a struct
//
// A struct stands for a row. A field matches the column of its name, ignoring case and underscores, so CustomerID
// reads customer_id. A tag such as `bobbin:"day,date"` or `bobbin:"price,decimal(10,2)"` gives another name, and the
// type that the field is written as. Only a pointer, a slice or a map can be null.
//
// # Go functions
//
// Executors run the job's own binary, and closures don't travel. So a function is registered by name in a
// package-level variable, with [MapFunc], [FlatMapFunc], [PartitionFunc], [ForeachFunc], [Func1] or [Func2]. Pass
// what it needs from the driver as a column made with [Lit]. It may be called again for the same rows, when a task is
// retried or a sort samples its input.
package frame
