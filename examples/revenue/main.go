// Revenue sums the paid orders of each customer.
//
//	bobbin submit ./examples/revenue examples/revenue/orders.csv
package main

import (
	"context"
	"errors"

	"github.com/bobbin/bobbin/appmaster"
	"github.com/bobbin/bobbin/appmaster/frame"
)

func main() {
	appmaster.Main(func(ctx context.Context, s *frame.Session, args []string) error {
		if len(args) != 1 {
			return errors.New("name one file of orders, such as examples/revenue/orders.csv")
		}
		return s.ReadCSV(args[0], frame.Header, frame.InferSchema).
			Filter(frame.Col("status").Eq("paid")).
			GroupBy("customer_id").
			Agg(frame.Sum("amount").As("revenue")).
			Show(ctx)
	})
}
