// Job runs the benchmarks' workloads as peer.py does for the peers: job DATA SCRATCH RUNS WORKLOAD...
package main

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"strconv"
	"time"

	"github.com/bobbin/bobbin/appmaster"
	"github.com/bobbin/bobbin/appmaster/frame"
	"github.com/bobbin/bobbin/examples/tpch/queries"
)

func main() {
	appmaster.Main(func(ctx context.Context, s *frame.Session, args []string) error {
		runs, err := strconv.Atoi(args[2])
		if err != nil {
			return err
		}
		tables := queries.Read(s, args[0])
		for range runs {
			for _, name := range args[3:] {
				w := workloads[name]
				if n, err := strconv.Atoi(name); err == nil {
					w.query = func(*frame.Session, string) *frame.DataFrame { return queries.All[n-1](tables) }
				}
				seconds, rows, err := run(ctx, s, w, args[0], args[1]+"/output")
				if err == nil {
					err = json.NewEncoder(os.Stdout).Encode(map[string]any{"name": name, "seconds": seconds, "rows": asText(rows)})
				}
				if err != nil {
					return fmt.Errorf("%s: %w", name, err)
				}
			}
		}
		return nil
	})
}

func run(ctx context.Context, s *frame.Session, w workload, data, output string) (seconds float64, rows []frame.Row, err error) {
	start := time.Now()
	if w.summary == nil {
		rows, err = w.query(s, data).Rows(ctx)
		return time.Since(start).Seconds(), rows, err
	}
	if err := w.query(s, data).WriteParquet(ctx, output); err != nil {
		return 0, nil, err
	}
	seconds = time.Since(start).Seconds()
	if rows, err = s.ReadParquet(output).Agg(w.summary...).Rows(ctx); err != nil {
		return 0, nil, err
	}
	return seconds, rows, os.RemoveAll(output)
}

func asText(rows []frame.Row) [][]string {
	texts := make([][]string, len(rows))
	for i, row := range rows {
		for _, cell := range row {
			switch value := cell.(type) {
			case time.Time:
				cell = value.Format(time.DateOnly)
			case float64:
				cell = strconv.FormatFloat(value, 'e', 16, 64)
			}
			texts[i] = append(texts[i], fmt.Sprint(cell))
		}
	}
	return texts
}
