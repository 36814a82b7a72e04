// Command report is the DataFrame job that the pages' tests look at. Its argument is "join" or "sort".
package main

import (
	"context"
	"iter"
	"time"

	"github.com/bobbin/bobbin/appmaster"
	"github.com/bobbin/bobbin/appmaster/frame"
)

type order struct{ ID, Customer int64 }

// price stands for work that takes time for each row.
var price = frame.PartitionFunc("price", func(_ context.Context, orders iter.Seq[order], emit func(order) bool) error {
	rows := 0
	for o := range orders {
		if rows++; rows%500 == 0 {
			time.Sleep(10 * time.Millisecond)
		}
		if !emit(o) {
			break
		}
	}
	return nil
})

func main() {
	appmaster.Main(func(ctx context.Context, s *frame.Session, args []string) error {
		id := frame.Col("id")
		if args[0] == "sort" {
			return s.Range(0, 4_000_000, 1).Select(id, id.Mul(7919).Mod(1_000_003).As("customer")).
				OrderBy("customer").ForeachPartition(ctx, discard)
		}
		// One customer has placed a third of the orders.
		orders := s.Range(0, 240_000, 16).Select(id, frame.When(id.Mod(3).Eq(0), 0).Otherwise(id.Mod(1000)).As("customer"))
		customers := s.Range(0, 1000, 4).Select(id.As("customer"), id.Mod(5).As("region")).Repartition(4).Cache()
		return orders.MapPartitions(price).Repartition(24, "customer").MapPartitions(price).Join(customers, "customer", frame.Inner).
			GroupBy("region").Agg(frame.Count("id").As("orders")).OrderBy("region").Show(ctx)
	})
}

var discard = frame.ForeachFunc("discard", func(_ context.Context, orders iter.Seq[order]) error {
	for range orders { //nolint:revive // Reading them is the work.
	}
	return nil
})
