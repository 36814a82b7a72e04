package frame_test

import (
	"fmt"
	"runtime"
	"slices"
	"testing"

	"github.com/bobbin/bobbin/appmaster/frame"
	"github.com/bobbin/bobbin/appmaster/internal/frametest"
)

const loopRows = 100

// loops use their last frame twice. Each adds 1 to every value, so the sum tells whether all rounds were computed.
var loops = map[string]func(*frame.DataFrame) *frame.DataFrame{
	"join": func(df *frame.DataFrame) *frame.DataFrame {
		next := df.Select(col("id").Add(1).Mod(loopRows).As("id"), col("value").As("next"))
		return df.Join(next, "id", frame.Inner).Select("id", frame.Greatest("value", "next").Add(1).As("value"))
	},
	"union": func(df *frame.DataFrame) *frame.DataFrame {
		return df.Union(df).GroupBy("id").Agg(frame.Max("value").Add(1).As("value"))
	},
	"no shuffle": func(df *frame.DataFrame) *frame.DataFrame {
		even := col("id").Mod(2).Eq(0)
		return df.Filter(even).Union(df.Filter(even.Not())).Coalesce(2).WithColumn("value", df.Col("value").Add(1))
	},
	"subquery": func(df *frame.DataFrame) *frame.DataFrame {
		return df.WithColumn("value", df.Agg(frame.Max("value")).Scalar().Add(1))
	},
}

func loopStart(s *frame.Session) *frame.DataFrame {
	return s.Range(0, loopRows, 2).WithColumn("value", lit(int64(0)))
}

// allocated measures work, of the driver and the executors, in a way that a busy machine doesn't disturb.
func allocated(do func()) (objects uint64) {
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	do()
	runtime.ReadMemStats(&after)
	return after.Mallocs - before.Mallocs
}

func TestEachRoundOfALoopCostsTheSame(t *testing.T) {
	for _, c := range []struct{ loop, keep string }{
		{"join", "cache"}, {"union", "unpersist"}, {"no shuffle", "cache"}, {"subquery", "checkpoint"},
	} {
		t.Run(c.loop+"/"+c.keep, func(t *testing.T) {
			s, local := frametest.Start(t, "sql.shuffle.partitions=4")
			df, costs := loopStart(s), []uint64{}
			for round := 1; round <= 100 && !t.Failed(); round++ {
				costs = append(costs, allocated(func() {
					var err error
					last := df
					if df = loops[c.loop](df); c.keep != "checkpoint" {
						df.Cache()
					} else if df, err = df.Checkpoint(t.Context()); err != nil {
						t.Fatal(err)
					}
					if frametest.WantRows(t, df.Agg(frame.Sum("value")), fmt.Sprint(round*loopRows)); c.keep == "unpersist" {
						last.Unpersist()
					}
				}))
			}
			median := func(costs []uint64) uint64 { return slices.Sorted(slices.Values(costs))[len(costs)/2] }
			early, late, stages := median(costs[5:20]), median(costs[len(costs)-15:]), len(frametest.History(t, local).Stages)
			t.Logf("early rounds allocate %d objects, and late ones %d; %d stages ran", early, late, stages)
			if late > early*5/4 || stages > 6*len(costs) {
				t.Error("later rounds cost more")
			}
		})
	}
}

func TestALoopWithOneActionCostsAsMuchAsItsRounds(t *testing.T) {
	for name, loop := range loops {
		for _, cached := range []bool{false, true} {
			s, _ := frametest.Start(t, "sql.shuffle.partitions=4")
			cost := func(rounds int) uint64 {
				df := loopStart(s)
				for range rounds {
					if df = loop(df); cached {
						df.Cache()
					}
				}
				return allocated(func() { frametest.WantRows(t, df.Agg(frame.Sum("value")), fmt.Sprint(rounds*loopRows)) })
			}
			if short, long := cost(12), cost(36); long > 5*short {
				t.Errorf("%s, cached %v: 12 rounds allocate %d objects, and 36 rounds %d", name, cached, short, long)
			}
		}
	}
}
