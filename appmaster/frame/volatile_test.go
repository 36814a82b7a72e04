package frame_test

import (
	"context"
	"errors"
	"iter"
	"math/rand/v2"
	"sync/atomic"
	"testing"

	"github.com/bobbin/bobbin/appmaster/frame"
	"github.com/bobbin/bobbin/appmaster/internal/frametest"
)

var (
	tosses atomic.Int64
	toss   = frame.Func1("toss", func(int64) (int64, error) {
		tosses.Add(1)
		return rand.Int64N(1000), nil
	})
	// failingOnce fails each task's first attempt when it has taken most of its rows.
	failingOnce = frame.PartitionFunc("failingOnce", func(ctx context.Context, rows iter.Seq[float64], emit func(float64) bool) error {
		taken := 0
		for row := range rows {
			if taken++; taken == 5000 && frame.Task(ctx).Attempt == 0 {
				return errors.New("the first attempt fails")
			}
			emit(row)
		}
		return nil
	})
)

func TestSeveralDistinctAggregatesSeeEachRowOnce(t *testing.T) {
	s, _ := frametest.Start(t)
	df := s.Range(0, 1000, 3).WithColumn("side", toss("id"))
	counts := []frame.Column{frame.Count("*").As("rows"), frame.CountDistinct("id").As("ids"), frame.CountDistinct(col("id").Neg()).As("others")}
	totals := []any{frame.Sum("rows"), frame.Sum("ids"), frame.Sum("others")}
	tosses.Store(0)
	frametest.WantRows(t, df.GroupBy("side").Agg(counts...).Select(totals...), "1000 1000 1000")
	frametest.WantRows(t, df.Cube("side", "id").Agg(counts...).Select(totals...), "4000 4000 4000")
	if tosses.Load() != 2000 {
		t.Errorf("two queries of 1000 rows called the function %d times", tosses.Load())
	}
}

func TestAFrameThatIsUsedTwiceHasTheSameRows(t *testing.T) {
	s, _ := frametest.Start(t)
	df := s.Range(0, 1000, 3).WithColumn("side", toss("id"))
	tosses.Store(0)
	frametest.WantRows(t, df.Join(df, []string{"id", "side"}, frame.Inner).Agg(frame.Count("*")), "1000")
	if tosses.Load() != 1000 {
		t.Errorf("the function was called %d times", tosses.Load())
	}
}

func TestRandIsTheSameWhenATaskIsRetried(t *testing.T) {
	s, local := frametest.Start(t)
	for _, rows := range []*frame.DataFrame{s.Range(0, 20_000, 2), s.Range(0, 20_000, 5).Repartition(2)} {
		df := rows.Select(frame.Rand().Add(col("id")))
		frametest.WantInOrder(t, df.MapPartitions(failingOnce), frametest.Lines(t, df)...)
	}
	failed := 0
	for _, stage := range frametest.History(t, local).Stages {
		failed += int(stage.Totals.Failed)
	}
	if failed != 4 {
		t.Errorf("%d attempts failed", failed)
	}
}
