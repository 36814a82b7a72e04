package frame_test

import (
	"errors"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/bobbin/bobbin/appmaster/driver"
	"github.com/bobbin/bobbin/appmaster/frame"
	"github.com/bobbin/bobbin/internal/eventlog"
)

func history(t *testing.T, local *driver.Local) *eventlog.History {
	t.Helper()
	h, err := local.History()
	if err != nil {
		t.Fatal(err)
	}
	return h
}

// wantPlan checks how often each text occurs in the plan by which the last query ran.
func wantPlan(t *testing.T, local *driver.Local, counts map[string]int) {
	t.Helper()
	plans := history(t, local).Plans
	plan := plans[len(plans)-1].Final
	for text, want := range counts {
		if got := strings.Count(plan, text); got != want {
			t.Errorf("%q occurs %d times, not %d, in\n%s", text, got, want, plan)
		}
	}
}

func TestAPassCanBeExcluded(t *testing.T) {
	for rules, sorts := range map[string]int{"ConstantFolding": 0, "PushDownPredicates, org.apache.spark.sql.catalyst.optimizer.EliminateSorts": 1} {
		s, local := start(t, "sql.optimizer.excludedRules="+rules)
		wantRows(t, orders(s).OrderBy("amount").Agg(frame.Max("amount")), "100")
		wantPlan(t, local, map[string]int{"  Sort": sorts})
		// Without keys this would try a million million pairs.
		if n, err := s.Range(0, 1_000_000).Join(s.Range(0, 1_000_000), "id", frame.Inner).Count(t.Context()); n != 1_000_000 {
			t.Error(n, err)
		}
	}
}

func TestFilterGroupByOrderByMakesThreeStages(t *testing.T) {
	s, local := start(t)
	df := revenue(s).OrderBy(frame.Desc("revenue"))
	want := `
Stage A (values, partial aggregate): 3 tasks
  Values 6 rows
  Filter (Status = "paid")
  Partial aggregate [sum(Amount)] by [customer_id]
  Shuffle by hash of customer_id into 200 partitions
Stage B (final aggregate): 200 tasks
  Read <- stage A
  Final aggregate [sum(Amount)] by [customer_id]
  Shuffle by range of sum(Amount) desc into 200 partitions
Stage C (sort, result): 200 tasks
  Read <- stage B
  Sort by sum(Amount) desc
  Result
`
	if diff := cmp.Diff(want, printed(t, df.Explain)); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
	wantInOrder(t, df, "11 100", "10 25.5", "- 1")
	var tasks []int32
	for _, stage := range history(t, local).Stages {
		tasks = append(tasks, stage.Tasks)
	}
	if !cmp.Equal(tasks, []int32{3, 1, 1}) {
		t.Errorf("adaptive execution ran stages of %v tasks", tasks)
	}
}

func numbers(s *frame.Session, name string, n int64) *frame.DataFrame {
	return s.Range(0, n, 4).Select(col("id").As(name))
}

func TestPlannerChoices(t *testing.T) {
	s, local := start(t, "sql.autoBroadcastJoinThreshold=20k")
	a, b, c := numbers(s, "a", 100_000), numbers(s, "b", 90_000), numbers(s, "c", 80_000)
	count := func(df *frame.DataFrame, want string, plan map[string]int) {
		t.Helper()
		wantRows(t, df.Select(frame.Count("*")), want)
		wantPlan(t, local, plan)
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
		wantInOrder(t, a.OrderBy(frame.Desc("a")).Select(col("a").Add(1)).Limit(2), "100000", "99999")
		wantPlan(t, local, map[string]int{"Top 2": 2, "by range": 0})
	})
}

func TestSkewedPartitionsAreSplit(t *testing.T) {
	s, local := start(t, "sql.autoBroadcastJoinThreshold=-1",
		"sql.adaptive.skewJoin.skewedPartitionThresholdInBytes=100k", "sql.adaptive.advisoryPartitionSizeInBytes=200k")
	skewed := s.Range(0, 100_000, 8).Select("id", frame.When(col("id").Mod(10).Eq(0), col("id")).Otherwise(7).As("key"))
	for how, splits := range map[frame.JoinType]int{frame.Inner: 1, frame.Left: 1, frame.Semi: 1, frame.Right: 0, frame.Full: 0} {
		wantRows(t, skewed.Join(numbers(s, "key", 100_000), "key", how).Select(frame.Count("id"), frame.Sum("id")), "100000 4999950000")
		wantPlan(t, local, map[string]int{"1 skewed partition split": splits})
	}
}

// TestEverythingSpills leaves tasks no memory beyond each operator's small allowance.
func TestEverythingSpills(t *testing.T) {
	const n = 400_000
	s, local := start(t, "executor.memory=450m", "memory.fraction=0.01", "sql.shuffle.partitions=1", "sql.autoBroadcastJoinThreshold=-1")
	df := s.Range(0, n, 2).Select("id", col("id").Mul(7919).Mod(n).As("key"), col("id").Mul(1<<30).Cast("string").As("text"))
	spilled := func() (bytes int64) {
		for _, stage := range history(t, local).Stages {
			bytes += stage.Totals.Metrics.SpillDiskBytes
		}
		return bytes
	}
	byKey := frame.Window{}.OrderBy("key")
	for name, c := range map[string]struct {
		df   *frame.DataFrame
		want string
	}{
		"aggregate": {df.GroupBy("text").Agg(frame.Max("key").As("key")).Select(frame.Count("*"), frame.Sum("key")), "400000 79999800000"},
		"join":      {df.Join(df.Select(col("key").As("id")), "id", frame.Inner).Select(frame.Count("*"), frame.Sum("key")), "400000 79999800000"},
		"join on one key": {df.WithColumn("one", frame.Lit(1)).Join(numbers(s, "other", 4*n).WithColumn("one", col("other").Add(1)), "one", frame.Full).
			Select(frame.Count("*"), frame.Count("text")), "1999999 400000"},
		"range frame":     {df.Select(frame.Count(frame.When(col("key").Ge(0), col("text"))).Over(byKey.RangeBetween(1, frame.UnboundedFollowing)).Add(col("key"))).Distinct(), "399999"},
		"sort and window": {df.Select(col("key").Sub(frame.RowNumber().Over(byKey)).As("gap"), frame.Count("text").Over(frame.Window{})).Distinct(), "-1 400000"},
	} {
		before := spilled()
		if wantRows(t, c.df, c.want); spilled() == before {
			t.Errorf("%s didn't spill", name)
		}
	}
	wantFailure(t, s.Range(0, 4*n).Select(frame.CollectList("id")), "aggregate: one group", "collect_list", "spark.executor.memory")
	wantFailure(t, s.FromSlice([]string{strings.Repeat("x", 8<<20)}).OrderBy("value"), "sort: one row", "spark.executor.memory")
}

func TestJoinKeysSkipFoldersAndRowGroups(t *testing.T) {
	ctx, dir := t.Context(), t.TempDir()
	s, local := start(t)
	facts := s.Range(0, 100_000, 1).WithColumn("day", col("id").Mod(10))
	if err := errors.Join(facts.WriteCSV(ctx, dir+"/days", frame.Header, frame.PartitionBy("day")), facts.WriteParquet(ctx, dir+"/ids", frame.RowGroupRows(10_000))); err != nil {
		t.Fatal(err)
	}
	scanned := func() (rows int64) {
		for _, stage := range history(t, local).Stages {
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
	s, local := start(t, "sql.autoBroadcastJoinThreshold=20k")
	large, larger, small := numbers(s, "k", 90_000), numbers(s, "k", 100_000), numbers(s, "k", 10)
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
		lines(t, c.df.Agg(frame.Count("*")))
		wantPlan(t, local, map[string]int{"Broadcast join": c.broadcasts, "Shuffled join": 1 - c.broadcasts})
	}
}

func TestASemiJoinMovesToTheTableThatItTests(t *testing.T) {
	s, local := start(t)
	items, orders := numbers(s, "item", 4000), numbers(s, "ordered", 1000)
	df := items.Join(orders, frame.Expr("item % 1000 = ordered"), frame.Inner).Join(numbers(s, "large", 2), frame.Expr("ordered = large"), frame.Semi)
	wantRows(t, df.Agg(frame.Sum("item")), "12004")
	plans := history(t, local).Plans
	if plan := plans[len(plans)-1].Final; strings.Index(plan, "join semi") > strings.Index(plan, "join inner") {
		t.Errorf("the inner join comes first in\n%s", plan)
	}
}
