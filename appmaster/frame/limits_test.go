package frame_test

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/bobbin/bobbin/appmaster/frame"
	"github.com/bobbin/bobbin/appmaster/internal/frametest"
)

func TestMaxResultSizeCountsRowsAsTheDriverWouldHoldThem(t *testing.T) {
	s, _ := frametest.Start(t, "driver.maxResultSize=1m")
	frametest.WantFailure(t, s.Range(0, 200_000).Select(frame.Lit(1)), "spark.driver.maxResultSize")
	frametest.WantRows(t, s.Range(0, 1), "0")
}

func TestRuntimeFiltersChangeNoOutcome(t *testing.T) {
	s, _ := frametest.Start(t)
	a, few := frametest.Numbers(s, "a", 1000), frametest.Numbers(s, "key", 2)
	pairs := a.Join(frametest.Numbers(s, "b", 1000), col("a").Eq(col("b").Add(1)), frame.Inner)
	frametest.WantRows(t, pairs.WithColumn("key", frame.Greatest("a", "b")).Join(few, "key", frame.Inner), "1 1 0")
	// The first join drops the row whose a is 0.
	frametest.WantRows(t, pairs.WithColumn("key", frame.Lit(1).Mod(col("a"))).Join(few.Filter(col("key").Eq(0).Or(col("key").Eq(5))), "key", frame.Inner), "0 1 0")
}

func TestAnOrderWithinPartitionsIsNoOrderOfAllRows(t *testing.T) {
	s, _ := frametest.Start(t, "sql.adaptive.coalescePartitions.minPartitionSize=64m")
	df := s.Range(0, 200_000).WithColumn("one", frame.Count("*").Over(frame.Window{}.PartitionBy("id"))).
		Select(frame.Sum("one").Over(frame.Window{}.OrderBy("id")).Sub(col("id")))
	frametest.WantRows(t, df.Distinct(), "1")
}

func TestPlansBuiltInLoops(t *testing.T) {
	const n = 500
	s, _ := frametest.Start(t)
	wide, long := s.Range(0, 2).WithColumn("c0", col("id")), s.Range(0, 1)
	for i := 1; i <= n; i++ {
		wide = wide.WithColumn(fmt.Sprint("c", i), col(fmt.Sprint("c", i-1)).Add(1))
		long = long.Union(s.Range(int64(i), int64(i+1)))
	}
	t.Run("columns", func(t *testing.T) {
		rows, err := wide.Join(s.Range(1, 2), "id", frame.Inner).OrderBy("c7").Rows(t.Context())
		if err != nil || len(rows) != 1 || rows[0][n+1] != int64(n+1) {
			t.Errorf("%d rows (%v)", len(rows), err)
		}
	})
	t.Run("unions", func(t *testing.T) { frametest.WantRows(t, long.Select(frame.Sum("id")), "125250") })
}

func TestALargeSlice(t *testing.T) {
	s, _ := frametest.Start(t)
	values := make([]int64, 3_000_000)
	for i := range values {
		values[i] = int64(i) << 40
	}
	frametest.WantRows(t, s.FromSlice(values).Select(frame.Count("value")), "3000000")
}

func TestQueriesPastTheLimitsAreRefused(t *testing.T) {
	s, _ := frametest.Start(t)
	one := s.Range(0, 1)
	long, doubled, nested := one, col("id"), one.Filter(col("typo"))
	for range 20_000 {
		long = long.Limit(1)
	}
	for range 60 {
		doubled, nested = doubled.Add(doubled).As("twice"), one.Filter(nested.Exists())
	}
	for what, df := range map[string]*frame.DataFrame{
		"20000 steps deep": long, "2000000 parts": one.Select(doubled), "4096 sets": one.Cube(slices.Repeat([]string{"id"}, 13)).Count(),
	} {
		_, err := df.Count(t.Context())
		if unsupported, ok := errors.AsType[*frame.Unsupported](err); !ok || !strings.Contains(unsupported.What, what) {
			t.Errorf("a query of more than %s gives %v", what, err)
		}
	}
	frametest.WantFailure(t, nested, `no column "typo"`)
}
