// Tpch runs queries of TPC-H on a folder of Parquet files: those whose numbers are given, or else all 22.
//
//	tpchgen-cli parquet -s 1 --output-dir data
//	bobbin submit ./examples/tpch data 1 6
package main

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"time"

	"github.com/bobbin/bobbin/appmaster"
	"github.com/bobbin/bobbin/appmaster/frame"
	"github.com/bobbin/bobbin/examples/tpch/queries"
)

func main() {
	appmaster.Main(func(ctx context.Context, s *frame.Session, args []string) error {
		if len(args) == 0 {
			return errors.New("name the folder of the tables, and then the numbers of any queries")
		}
		tables, numbers := queries.Read(s, args[0]), args[1:]
		for n := 1; len(args) == 1 && n <= len(queries.All); n++ {
			numbers = append(numbers, strconv.Itoa(n))
		}
		for _, number := range numbers {
			n, _ := strconv.Atoi(number)
			if n < 1 || n > len(queries.All) {
				return fmt.Errorf("%q is not a query; they are numbered 1 to %d", number, len(queries.All))
			}
			start := time.Now()
			if err := queries.All[n-1](tables).Show(ctx); err != nil {
				return fmt.Errorf("query %d: %w", n, err)
			}
			fmt.Printf("query %d took %v\n", n, time.Since(start).Round(time.Millisecond))
		}
		return nil
	})
}
