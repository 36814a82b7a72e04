package frame_test

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/bobbin/bobbin/appmaster/frame"
	"github.com/bobbin/bobbin/appmaster/internal/frametest"
)

func TestWindowFramesAgreeWithALoop(t *testing.T) {
	type row struct{ ID, Part, Key int64 }
	type result struct {
		Count            int64
		Sum, First, Last *int64
	}
	const before, after = frame.UnboundedPreceding, frame.UnboundedFollowing
	random, rows := rand.New(rand.NewPCG(1, 1)), make([]row, 5000)
	for i := 1; i < len(rows); i++ {
		rows[i] = row{int64(i), int64(max(0, i-4500) / 100), rows[i-1].Key + random.Int64N(5)/2}
	}
	s, _ := frametest.Start(t, "shuffle.spill.numElementsForceSpillThreshold=1000")
	for _, bounds := range [][2]int64{{0, after}, {-3, after}, {before, 2}, {before, -1}, {-4200, -7}, {1, 300}, {0, 0}, {before + 1, after - 1}} {
		for _, byRange := range []bool{false, true} {
			w, measure := frame.Window{}.PartitionBy("part").OrderBy("id").RowsBetween(bounds[0], bounds[1]), func(r row) int64 { return r.ID }
			if byRange {
				w, measure = w.OrderBy("key").RangeBetween(bounds[0], bounds[1]), func(r row) int64 { return r.Key }
			}
			var got []result
			err := s.FromSlice(rows).Select("id", frame.Count("*").Over(w).As("count"), frame.Sum("id").Over(w).As("sum"),
				frame.First("key").Over(w).As("first"), frame.LastNotNull("key").Over(w).As("last")).OrderBy("id").Collect(t.Context(), &got)
			if err != nil {
				t.Fatal(err)
			}
			for i := len(rows) - 1; i >= 0; i -= 1 + i%17 {
				var want result
				for _, other := range rows {
					if gap := measure(other) - measure(rows[i]); other.Part == rows[i].Part && bounds[0] <= gap && gap <= bounds[1] {
						if want.Count++; want.Count == 1 {
							want.Sum, want.First, want.Last = new(int64), new(other.Key), new(int64)
						}
						*want.Sum, *want.Last = *want.Sum+other.ID, other.Key
					}
				}
				if diff := cmp.Diff(want, got[i]); diff != "" {
					t.Fatalf("row %d in the frame %v (range: %v) (-want +got):\n%s", i, bounds, byRange, diff)
				}
			}
		}
	}
}

func TestRangeFramesOfAwkwardKeys(t *testing.T) {
	s, _ := frametest.Start(t)
	sizes := func(keys any, order frame.Column, from, to int64) *frame.DataFrame {
		return s.FromSlice(keys).Select("value", frame.Count("*").Over(frame.Window{}.OrderBy(order).RangeBetween(from, to)))
	}
	doubles := []*float64{nil, nil, new(math.NaN()), new(math.Inf(1)), new(1.5), new(2.5), new(4.0)}
	frametest.WantRows(t, sizes(doubles, frame.Desc("value"), -1, 0), "- 2", "- 2", "NaN 1", "+Inf 1", "1.5 2", "2.5 1", "4 1")
	frametest.WantRows(t, sizes([]int64{math.MaxInt64, math.MaxInt64 - 1, math.MinInt64}, col("value"), 1, 5), fmt.Sprint(int64(math.MaxInt64), 0),
		fmt.Sprint(int64(math.MaxInt64-1), 1), fmt.Sprint(int64(math.MinInt64), 0))
	frametest.WantRows(t, sizes([]string{"2024-02-28", "2024-03-01", "2024-03-02"}, col("value").Cast("date"), -2, -1), "2024-02-28 0", "2024-03-01 1", "2024-03-02 1")
	frametest.WantRows(t, sizes([]string{"0.1", "0.9"}, col("value").Cast("decimal(38,37)"), -1000, 0), "0.1 1", "0.9 2")
	frametest.WantFailure(t, sizes([]string{"a"}, col("value"), -1, 0), "a number or a date")
	frametest.WantFailure(t, sizes([]int{1}, col("value"), 1, 0), "ends before it starts")
}

func TestListsOverSlidingFramesKeepTheirOrder(t *testing.T) {
	s, _ := frametest.Start(t)
	var got [][]int
	err := s.Range(0, 20).Select(frame.CollectList("id").Over(frame.Window{}.OrderBy("id").RowsBetween(1, 11))).Collect(t.Context(), &got)
	if err != nil || len(got[19]) != 0 || !slices.Equal(got[2], []int{3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13}) {
		t.Error(got, err)
	}
}

func TestWindows(t *testing.T) {
	s, _ := frametest.Start(t)
	w := frame.Window{}.PartitionBy("status").OrderBy("amount")
	byID := w.OrderBy("orderid")
	frametest.WantRows(t, orders(s).Select("orderid", frame.RowNumber().Over(byID), frame.Rank().Over(w), frame.Sum("amount").Over(w),
		frame.Sum("amount").Over(byID.RowsBetween(-1, 0)), frame.Lag("customer_id", 1, -1).Over(byID), frame.Lead("orderid", 2).Over(byID),
		frame.Count("*").Over(frame.Window{}), frame.Ntile(3).Over(byID), frame.CumeDist().Over(w)),
		"1 1 3 26.5 20 -1 4 6 1 0.75", "2 2 2 6.5 25.5 10 5 6 1 0.5", "4 3 4 126.5 105.5 10 - 6 2 1", "5 4 1 1 101 11 - 6 3 0.25",
		"3 1 1 14 7 -1 - 6 1 1", "6 2 1 14 14 11 - 6 2 1")
}
