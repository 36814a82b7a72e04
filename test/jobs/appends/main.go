// Command appends is a job that appends to a table ("out", or its argument) twice, with a gate between, and then counts its rows.
package main

import (
	"context"
	"fmt"

	"github.com/bobbin/bobbin/appmaster"
	"github.com/bobbin/bobbin/appmaster/frame"
	"github.com/bobbin/bobbin/test/jobs/gate"
)

func main() {
	appmaster.Main(func(ctx context.Context, s *frame.Session, args []string) error {
		out := append(args, "out")[0]
		if err := s.Range(0, 1000).WriteParquet(ctx, out, frame.Append); err != nil {
			return err
		}
		if err := gate.Wait(ctx, "appended", "driver"); err != nil {
			return err
		}
		if err := s.Range(1000, 1500).WriteParquet(ctx, out, frame.Append); err != nil {
			return err
		}
		rows, err := s.ReadParquet(out).Count(ctx)
		fmt.Println(rows, "rows")
		return err
	})
}
