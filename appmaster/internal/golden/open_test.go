package golden

import (
	"context"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/bobbin/bobbin/appmaster/internal/engine/ast"
	"github.com/bobbin/bobbin/appmaster/internal/sql"
)

// arbitrary lists the statements whose rows are Spark's choice.
var arbitrary = []string{
	"mode.sql#2", "mode.sql#3", "mode.sql#5", "mode.sql#6", // one of several values that are equally frequent
	"subquery/subquery-offset.sql#9", "subquery/subquery-offset.sql#13", // OFFSET in a subquery that has no order
	"pipe-operators.sql#261", "pipe-operators.sql#262", // the first of the rows that tie in a window's order
	"cte-recursion.sql#13",           // a LIMIT within a round of a recursion
	"random.sql#26", "random.sql#61", // random numbers, which depend on the number of partitions
	"postgreSQL/aggregates_part1.sql#34", // a variance of large numbers, whose ninth digit does too
}

// inexact lists the statements that are known to differ, in the last binary digit of a power. Java's isn't always the nearest.
var inexact = []string{"postgreSQL/numeric.sql#497"}

var (
	fraction = regexp.MustCompile(`\d+\.\d+(E-?\d+)?`)
	sums     = regexp.MustCompile(`(?i)\b(sum|avg|mean|var\w+|std\w*|covar\w+|corr|regr_\w+|skewness|kurtosis)\s*\(`)
)

// sameNumbers compares floats and doubles by their values, since Java 17 writes some with a digit too many. The last digits of
// those that come of sums depend on how the rows are partitioned.
func sameNumbers(s statement, got string) bool {
	floats := strings.Contains(s.want.schema, ":float")
	if !floats && !strings.Contains(s.want.schema, ":double") || strings.Contains(s.want.schema, ":decimal") || strings.Contains(s.want.schema, ":string") && !sums.MatchString(s.text) ||
		fraction.ReplaceAllString(got, "0.0") != fraction.ReplaceAllString(s.want.rows, "0.0") {
		return false
	}
	return slices.EqualFunc(fraction.FindAllString(got, -1), fraction.FindAllString(s.want.rows, -1), func(a, b string) bool {
		x, _ := strconv.ParseFloat(a, 64) // The pattern has only numbers.
		y, _ := strconv.ParseFloat(b, 64)
		return x == y || floats && max(len(a), len(b)) <= len("1.23456789E-10") && float32(x) == float32(y) || sums.MatchString(s.text) && math.Abs(x-y) < 1e-14*y
	})
}

// isSorted is the rule by which Spark's suite keeps the order of a query's rows.
func isSorted(r *ast.Relation) bool {
	switch op := r.Op.(type) {
	case ast.Join, ast.Aggregate, ast.Pivot, ast.LateralView, ast.Sample, ast.Deduplicate:
		return false
	case ast.Sort:
		if !op.WithinPartitions {
			return true
		}
	}
	return slices.ContainsFunc(r.Inputs, isSorted)
}

// allows reports whether Spark's rows differ from a query's n only in what SQL leaves open: the order of those that
// its last ORDER BY doesn't tell apart, and which of them its last LIMIT takes.
func (r run) allows(ctx context.Context, tree *ast.Relation, n int, want string) bool {
	wanted := strings.Split(want, "\n")
	if _, limited := tree.Op.(ast.Limit); limited {
		tree = tree.Inputs[0]
	}
	ties := r.ties(ctx, tree)
	if len(wanted) != n {
		return false
	}
	for _, tie := range ties {
		for range min(len(tie), len(wanted)) {
			i := slices.Index(tie, normalized(wanted[0]))
			if i < 0 {
				return false
			}
			tie, wanted = slices.Delete(tie, i, i+1), wanted[1:]
		}
	}
	return len(wanted) == 0
}

// ties divides a query's rows into the runs that may come in any order. A run ends where sorting by every column
// besides gives the same rows so far, whether that is upwards or downwards.
func (r run) ties(ctx context.Context, tree *ast.Relation) (ties [][]string) {
	linesAt := func(tree *ast.Relation) (lines []string, columns int) {
		_, rows, _ := r.rows(ctx, tree) // Without rows, nothing is allowed.
		for i, line := range linesOf(sql.Query{}, rows) {
			lines, columns = append(lines, normalized(line)), len(rows[i])
		}
		return lines, columns
	}
	all, columns := linesAt(tree)
	sort, sorted := tree.Op.(ast.Sort)
	if !isSorted(tree) {
		return [][]string{all}
	} else if !sorted {
		return nil
	}
	var orders [2][]string
	for way := range orders {
		keys := slices.Clone(sort.Keys)
		for i := range columns {
			keys = append(keys, ast.NewExpr(ast.SortKey{Descending: way == 1, NullsLast: way == 1}, ast.NewExpr(ast.Ordinal{Position: i + 1})))
		}
		if orders[way], _ = linesAt(ast.New(ast.Sort{Keys: keys}, tree.Inputs...)); len(orders[way]) != len(all) {
			return nil
		}
	}
	start, surplus := 0, map[string]int{}
	for i := range all {
		for way, lines := range orders {
			if surplus[lines[i]] += 1 - 2*way; surplus[lines[i]] == 0 {
				delete(surplus, lines[i])
			}
		}
		if len(surplus) == 0 {
			ties, start = append(ties, orders[0][start:i+1]), i+1
		}
	}
	return ties
}
