package operator_test

import (
	"strings"
	"testing"

	"github.com/bobbin/bobbin/appmaster/frame"
	"github.com/bobbin/bobbin/appmaster/internal/frametest"
)

var col = frame.Col

// TestEverythingSpills leaves tasks no memory beyond each operator's small allowance.
func TestEverythingSpills(t *testing.T) {
	const n = 400_000
	s, local := frametest.Start(t, "executor.memory=450m", "memory.fraction=0.01", "sql.shuffle.partitions=1", "sql.autoBroadcastJoinThreshold=-1")
	df := s.Range(0, n, 2).Select("id", col("id").Mul(7919).Mod(n).As("key"), col("id").Mul(1<<30).Cast("string").As("text"))
	spilled := func() (bytes int64) {
		for _, stage := range frametest.History(t, local).Stages {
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
		"join on one key": {df.WithColumn("one", frame.Lit(1)).Join(frametest.Numbers(s, "other", 4*n).WithColumn("one", col("other").Add(1)), "one", frame.Full).
			Select(frame.Count("*"), frame.Count("text")), "1999999 400000"},
		"range frame":     {df.Select(frame.Count(frame.When(col("key").Ge(0), col("text"))).Over(byKey.RangeBetween(1, frame.UnboundedFollowing)).Add(col("key"))).Distinct(), "399999"},
		"sort and window": {df.Select(col("key").Sub(frame.RowNumber().Over(byKey)).As("gap"), frame.Count("text").Over(frame.Window{})).Distinct(), "-1 400000"},
	} {
		before := spilled()
		if frametest.WantRows(t, c.df, c.want); spilled() == before {
			t.Errorf("%s didn't spill", name)
		}
	}
	frametest.WantFailure(t, s.Range(0, 4*n).Select(frame.CollectList("id")), "aggregate: one group", "collect_list", "spark.executor.memory")
	frametest.WantFailure(t, s.FromSlice([]string{strings.Repeat("x", 8<<20)}).OrderBy("value"), "sort: one row", "spark.executor.memory")
}
