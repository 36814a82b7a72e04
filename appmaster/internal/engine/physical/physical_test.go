package physical_test

import (
	"errors"
	"testing"

	"github.com/bobbin/bobbin/appmaster/frame"
	"github.com/bobbin/bobbin/appmaster/internal/frametest"
)

var col = frame.Col

func TestPlannerChoices(t *testing.T) {
	s, local := frametest.Start(t, "sql.autoBroadcastJoinThreshold=20k")
	a, b, c := frametest.Numbers(s, "a", 100_000), frametest.Numbers(s, "b", 90_000), frametest.Numbers(s, "c", 80_000)
	count := func(df *frame.DataFrame, want string, plan map[string]int) {
		t.Helper()
		frametest.WantRows(t, df.Select(frame.Count("*")), want)
		frametest.WantPlan(t, local, plan)
	}
	t.Run("joins and an aggregate on one key share their shuffles", func(*testing.T) {
		count(a.Join(b, col("a").Eq(col("b")), frame.Inner).Join(c, col("b").Eq(col("c")), frame.Left).GroupBy("a").Count(),
			"90000", map[string]int{"Shuffled join": 2, "Shuffle by hash": 3})
	})
	t.Run("sides that are partitioned alike stay in place", func(*testing.T) {
		count(a.Repartition(3, "a").Join(b.Repartition(3, "b"), col("a").Eq(col("b")), frame.Inner), "90000", map[string]int{"Shuffle by hash": 2})
	})
	t.Run("a side that proves small is broadcast, and filters the other below its aggregate", func(*testing.T) {
		few := b.Filter(col("b").Mod(10_000).Lt(1))
		count(a.GroupBy("a").Count().Join(few, col("a").Eq(col("b")), frame.Inner), "9",
			map[string]int{"Broadcast join": 1, "by join keys <- stage A\n  Partial aggregate": 1})
	})
	t.Run("joins are ordered so that none is a cross join", func(*testing.T) {
		count(a.CrossJoin(b).CrossJoin(c).Filter(col("a").Eq(col("c")).And(col("b").Eq(col("c")))), "80000", map[string]int{"on []": 0})
	})
	t.Run("a limit on a sort is a top-k", func(*testing.T) {
		frametest.WantInOrder(t, a.OrderBy(frame.Desc("a")).Select(col("a").Add(1)).Limit(2), "100000", "99999")
		frametest.WantPlan(t, local, map[string]int{"Top 2": 2, "by range": 0})
	})
}

func TestSkewedPartitionsAreSplit(t *testing.T) {
	s, local := frametest.Start(t, "sql.autoBroadcastJoinThreshold=-1",
		"sql.adaptive.skewJoin.skewedPartitionThresholdInBytes=100k", "sql.adaptive.advisoryPartitionSizeInBytes=200k")
	skewed := s.Range(0, 100_000, 8).Select("id", frame.When(col("id").Mod(10).Eq(0), col("id")).Otherwise(7).As("key"))
	for how, splits := range map[frame.JoinType]int{frame.Inner: 1, frame.Left: 1, frame.Semi: 1, frame.Right: 0, frame.Full: 0} {
		frametest.WantRows(t, skewed.Join(frametest.Numbers(s, "key", 100_000), "key", how).Select(frame.Count("id"), frame.Sum("id")), "100000 4999950000")
		frametest.WantPlan(t, local, map[string]int{"1 skewed partition split": splits})
	}
}

func TestJoinKeysSkipFoldersAndRowGroups(t *testing.T) {
	ctx, dir := t.Context(), t.TempDir()
	s, local := frametest.Start(t)
	facts := s.Range(0, 100_000, 1).WithColumn("day", col("id").Mod(10))
	if err := errors.Join(facts.WriteCSV(ctx, dir+"/days", frame.Header, frame.PartitionBy("day")), facts.WriteParquet(ctx, dir+"/ids", frame.RowGroupRows(10_000))); err != nil {
		t.Fatal(err)
	}
	scanned := func() (rows int64) {
		for _, stage := range frametest.History(t, local).Stages {
			rows += stage.Totals.Metrics.InputRows
		}
		return rows
	}
	days, ids := s.ReadCSV(dir+"/days", frame.Header), s.ReadParquet(dir+"/ids")
	for name, c := range map[string]struct {
		df           *frame.DataFrame
		rows, inputs int64
	}{
		"folders":            {days.Join(s.FromSlice([]*int64{new(int64(9)), nil, new(int64(0))}).ToDF("day"), "day", frame.Inner), 20_000, 20_000},
		"a few keys":         {ids.Join(s.RangeBy(5, 100_000, 90_000), "id", frame.Semi), 2, 20_000},
		"many keys":          {ids.Join(s.Range(19_000, 30_000).Filter(col("id").Gt(19_999)), "id", frame.Inner), 10_000, 10_000},
		"two columns":        {ids.Filter(col("id").Lt(col("day").Add(1))).Filter(col("id").Ge(col("day"))), 10, 100_000},
		"no keys":            {ids.Join(s.Range(0, 0), "id", frame.Inner), 0, 0},
		"an outer join":      {ids.Join(s.Range(0, 2), "id", frame.Left), 100_000, 100_000},
		"keys that may vary": {ids.Join(s.Range(0, 9).Limit(2), "id", frame.Inner), 2, 100_000},
	} {
		before := scanned()
		if rows, err := c.df.Count(ctx); err != nil || rows != c.rows || scanned()-before != c.inputs {
			t.Errorf("%s: %d rows from %d, not %d from %d (%v)", name, rows, scanned()-before, c.rows, c.inputs, err)
		}
	}
}

func TestHintsDecideHowAJoinRuns(t *testing.T) {
	s, local := frametest.Start(t, "sql.autoBroadcastJoinThreshold=20k")
	large, larger, small := frametest.Numbers(s, "k", 90_000), frametest.Numbers(s, "k", 100_000), frametest.Numbers(s, "k", 10)
	for _, c := range []struct {
		df         *frame.DataFrame
		broadcasts int
	}{
		{larger.Join(large, "k", frame.Inner), 0},
		{frame.Broadcast(larger).Join(large, "k", frame.Inner), 1},
		{larger.Join(frame.Broadcast(large).Filter(col("k").Gt(0)).Cache(), "k", frame.Left), 1},
		{frame.Broadcast(larger).Join(large, "k", frame.Left), 0}, // whose unmatched rows no one task could know
		{large.Join(small, "k", frame.Left), 1},
		{large.Join(small.Hint("merge"), "k", frame.Left), 0},
	} {
		frametest.Lines(t, c.df.Agg(frame.Count("*")))
		frametest.WantPlan(t, local, map[string]int{"Broadcast join": c.broadcasts, "Shuffled join": 1 - c.broadcasts})
	}
}
