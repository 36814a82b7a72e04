package analyzer

import (
	"errors"
	"fmt"
	"math"
	"strings"

	"github.com/bobbin/bobbin/appmaster/engine/vector"
	"github.com/bobbin/bobbin/appmaster/internal/engine/ast"
	"github.com/bobbin/bobbin/appmaster/internal/engine/operator"
	"github.com/bobbin/bobbin/appmaster/internal/engine/plan"
	"github.com/bobbin/bobbin/appmaster/settings"
)

func readTable(s *scope, op ast.Read) (relation, error) { return s.scan(op.Table), nil }

func readRange(_ *scope, op ast.Range) (relation, error) {
	var count uint64
	switch {
	case op.Step == 0:
		return relation{}, errors.New("the step can't be 0")
	case op.Step > 0 && op.End > op.Start:
		count = (uint64(op.End-op.Start)-1)/uint64(op.Step) + 1
	case op.Step < 0 && op.End < op.Start:
		count = (uint64(op.Start-op.End)-1)/uint64(-op.Step) + 1
	}
	if count > math.MaxInt64 {
		return relation{}, errors.New("the range has more rows than a bigint can count")
	}
	numbers := operator.Range{Start: op.Start, Step: op.Step, Count: int64(count), Partitions: op.Partitions}
	if op.AtMost {
		numbers.Partitions = int(max(1, min(numbers.Count, int64(op.Partitions))))
	}
	r := made(plan.Range{Range: numbers}, vector.Schema{{Name: "id", Type: vector.Int64}})
	return r.nullableAs([]bool{false}), ast.CheckPartitions(op.Partitions)
}

func readValues(_ *scope, op ast.Values) (relation, error) {
	values := plan.Values{Frames: op.Frames}
	for _, frame := range op.Frames {
		values.Rows += vector.FrameRows(frame)
	}
	return made(values, op.Schema).nullableAs(op.Nullable).withInside(op.Inside), nil
}

func readCheckpoint(_ *scope, op ast.Checkpoint) (relation, error) {
	return made(plan.Checkpoint{Stored: op.Stored, Rows: op.Rows}, op.Schema).nullableAs(op.Nullable).withInside(op.Inside), nil
}

// nullableAs is for a relation that was just made.
func (r relation) nullableAs(nullable []bool) relation {
	for i, is := range nullable {
		r.fields[i].nullable = is
	}
	return r
}

// withInside is for a relation whose fields were just made.
func (r relation) withInside(nulls []vector.Nulls) relation {
	for i, n := range nulls {
		if n.Inside != nil {
			r.fields[i].column = r.fields[i].column.WithInside(n.Inside)
		}
	}
	return r
}

func refuse(_ *scope, op ast.Invalid) (relation, error) { return relation{}, op.Err }

func callsRange(_ *scope, op any, _ *ast.Expr) bool {
	call, _ := op.(ast.TableCall).Call.Op.(ast.Call)
	return strings.EqualFold(call.Name, "range")
}

// callRange takes the end, or the start, the end, the step and the number of partitions, of which the last two are optional.
func callRange(s *scope, op ast.TableCall) (relation, error) {
	const rowsPerPartition = 1 << 20 // unless the settings say how many partitions there are
	args := op.Call.Args
	if len(args) == 1 {
		args = []*ast.Expr{ast.Int(vector.Int64, 0), args[0]}
	} else if len(args) == 0 || len(args) > 4 {
		return relation{}, fmt.Errorf("range takes 1 to 4 arguments, not %d (WRONG_NUM_ARGS.WITHOUT_SUGGESTION)", len(args))
	}
	numbers := []int64{0, 0, 1, int64(settings.DefaultParallelism.Get(s.settings))}
	for i, arg := range args {
		v, err := s.constant(arg)
		if err == nil && (v.Type.IsNumeric() || v.Type.Kind == vector.KindString) {
			v, err = s.constant(ast.NewExpr(ast.Cast{To: vector.Int64}, arg))
		}
		if err != nil {
			return relation{}, err
		} else if !v.IsConstant() || !v.Type.IsInteger() {
			return relation{}, fmt.Errorf("range takes numbers, not %v (UNEXPECTED_INPUT_TYPE)", arg)
		}
		numbers[i] = v.Value.Ints[0]
	}
	r := ast.Range{Start: numbers[0], End: numbers[1], Step: numbers[2], Partitions: int(numbers[3])}
	if len(args) < 4 && r.Partitions == 0 && r.Step != 0 {
		rows := max(0, (float64(r.End)-float64(r.Start))/float64(r.Step))
		r.Partitions = int(min(rows/rowsPerPartition+1, float64(settings.ShufflePartitions.Get(s.settings))))
	}
	return readRange(s, r)
}
