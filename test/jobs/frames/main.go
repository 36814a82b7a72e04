// Command frames is the DataFrame job with which tests work the runtime's failures. Its arguments are the names of steps.
package main

import (
	"context"
	"fmt"
	"iter"
	"os"
	"strconv"

	"github.com/bobbin/bobbin/appmaster"
	"github.com/bobbin/bobbin/appmaster/frame"
	"github.com/bobbin/bobbin/test/jobs/gate"
)

const total = 100_000

type row struct{ ID int64 }

// holding passes rows on, but waits at a gate wherever held says so, even if its task is killed.
func holding(name string, held func(position int, r row) bool) frame.Function {
	return frame.PartitionFunc(name, func(ctx context.Context, rows iter.Seq[row], emit func(row) bool) error {
		position := 0
		for r := range rows {
			if held(position, r) {
				if err := gate.Wait(context.WithoutCancel(ctx), name, strconv.FormatInt(r.ID, 10)); err != nil {
					return err
				}
			}
			if position++; !emit(r) {
				break
			}
		}
		return nil
	})
}

// first is true for one caller among all processes.
func first(name string) bool { return os.Mkdir("first-"+name, 0o700) == nil }

var (
	// The first attempt of the last task stops when most of its file is written.
	holdOriginal = holding("original", func(_ int, r row) bool { return r.ID == total-1 && first("original") })
	// Four tasks get through.
	holdHalf = holding("half", func(position int, _ row) bool {
		return position == 0 && !first("1") && !first("2") && !first("3") && !first("4")
	})
)

func main() {
	appmaster.Main(func(ctx context.Context, s *frame.Session, args []string) (err error) {
		ids := s.Range(0, total, 4)
		for i := 0; i < len(args) && err == nil; i++ {
			switch args[i] {
			case "write":
				err = ids.MapPartitions(holdOriginal).WriteCSV(ctx, "out", frame.Header)
			case "read":
				err = summarise(ctx, s.ReadCSV("out", frame.Header, frame.InferSchema))
			case "repartition":
				err = summarise(ctx, ids.Repartition(4, "id").Repartition(7).MapPartitions(holdHalf))
			case "checkpoint":
				ids, err = ids.Repartition(4).WithColumn("luck", frame.Rand()).Checkpoint(ctx)
			case "analyse":
				err = analyse(ctx, ids)
			case "nest":
				err = nest(ctx, ids)
			case "collect":
				var rows []row
				err := ids.Collect(ctx, &rows)
				fmt.Println(len(rows), "rows:", err)
			case "iterate":
				err = iterate(ctx, ids)
			default:
				err = gate.Wait(ctx, args[i], "driver")
			}
		}
		return err
	})
}

const summary = "%d rows, %d distinct, sum %d\n"

func summarise(ctx context.Context, df *frame.DataFrame) error {
	var sums []struct{ Rows, Different, Sum int64 }
	err := df.Agg(frame.Count("id").As("rows"), frame.CountDistinct("id").As("different"), frame.Sum("id").As("sum")).Collect(ctx, &sums)
	if err == nil {
		fmt.Printf(summary, sums[0].Rows, sums[0].Different, sums[0].Sum)
	}
	return err
}

// analyse prints a line that depends on the column luck, and then one that doesn't.
func analyse(ctx context.Context, df *frame.DataFrame) error {
	col := frame.Col
	df = df.WithColumn("digit", col("id").Mod(10)).SortWithinPartitions("luck")
	a, b := df.Alias("a"), df.Alias("b")
	luckiest := a.Filter(col("luck").Eq(b.Filter(col("b.digit").Eq(col("a.digit"))).Agg(frame.Max("luck")).Scalar()))
	others := df.Filter(col("id").In(luckiest.Select("id")).Not())
	counts := others.Join(frame.Broadcast(luckiest.Select("digit")), "digit", frame.Inner).
		Rollup("digit").Agg(frame.CountDistinct("id"), frame.CountDistinct("digit")).OrderBy(frame.Grouping("digit"), "digit").Offset(9)
	for _, query := range []*frame.DataFrame{luckiest.Agg(frame.Sum("id")), counts} {
		rows, err := query.Rows(ctx)
		if err != nil {
			return err
		}
		fmt.Println(rows)
	}
	return nil
}

type shelf struct {
	Aisle int64
	Name  string
}

// nest groups, joins and sorts by a struct, with lists and maps as cargo, and prints the first two rows as Go values.
func nest(ctx context.Context, df *frame.DataFrame) error {
	id := frame.Col("id")
	items := df.Select(id, frame.Struct(id.Mod(100).As("aisle"), id.Mod(4).Cast("string").As("name")).As("shelf"),
		frame.CreateMap(id.Cast("string"), frame.Sequence(0, id.Mod(3))).As("sizes"))
	shelves := items.GroupBy("shelf").Agg(frame.Max("id").As("last"), frame.Sum(frame.Size(frame.Flatten(frame.MapValues("sizes")))).As("total"))
	var rows []struct {
		Shelf shelf
		Sizes map[string][]int64
		Total int64
	}
	err := items.Join(shelves.Hint("merge"), "shelf", frame.Inner).Filter(id.Eq(frame.Col("last"))).OrderBy(frame.Desc("shelf")).Collect(ctx, &rows)
	if err == nil {
		fmt.Println(len(rows), rows[:2])
	}
	return err
}

func iterate(ctx context.Context, df *frame.DataFrame) error {
	var rows, inOrder, sum int64
	for r, err := range frame.Iterate[row](ctx, df) {
		if err != nil {
			return err
		}
		if r.ID == rows {
			inOrder++
		}
		rows, sum = rows+1, sum+r.ID
	}
	fmt.Printf(summary, rows, inOrder, sum)
	return nil
}
