package frame_test

import (
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/bobbin/bobbin/appmaster/frame"
	"github.com/bobbin/bobbin/appmaster/internal/frametest"
)

func TestAPassCanBeExcluded(t *testing.T) {
	for rules, sorts := range map[string]int{"ConstantFolding": 0, "PushDownPredicates, org.apache.spark.sql.catalyst.optimizer.EliminateSorts": 1} {
		s, local := frametest.Start(t, "sql.optimizer.excludedRules="+rules)
		frametest.WantRows(t, orders(s).OrderBy("amount").Agg(frame.Max("amount")), "100")
		frametest.WantPlan(t, local, map[string]int{"  Sort": sorts})
		// Without keys this would try a million million pairs.
		if n, err := s.Range(0, 1_000_000).Join(s.Range(0, 1_000_000), "id", frame.Inner).Count(t.Context()); n != 1_000_000 {
			t.Error(n, err)
		}
	}
}

func TestFilterGroupByOrderByMakesThreeStages(t *testing.T) {
	s, local := frametest.Start(t)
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
	frametest.WantInOrder(t, df, "11 100", "10 25.5", "- 1")
	var tasks []int32
	for _, stage := range frametest.History(t, local).Stages {
		tasks = append(tasks, stage.Tasks)
	}
	if !cmp.Equal(tasks, []int32{3, 1, 1}) {
		t.Errorf("adaptive execution ran stages of %v tasks", tasks)
	}
}

func TestASemiJoinMovesToTheTableThatItTests(t *testing.T) {
	s, local := frametest.Start(t)
	items, orders := frametest.Numbers(s, "item", 4000), frametest.Numbers(s, "ordered", 1000)
	df := items.Join(orders, frame.Expr("item % 1000 = ordered"), frame.Inner).Join(frametest.Numbers(s, "large", 2), frame.Expr("ordered = large"), frame.Semi)
	frametest.WantRows(t, df.Agg(frame.Sum("item")), "12004")
	plans := frametest.History(t, local).Plans
	if plan := plans[len(plans)-1].Final; strings.Index(plan, "join semi") > strings.Index(plan, "join inner") {
		t.Errorf("the inner join comes first in\n%s", plan)
	}
}
