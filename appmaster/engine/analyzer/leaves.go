package analyzer

import (
	"errors"
	"math"

	"github.com/bobbin/bobbin/appmaster/engine/ast"
	"github.com/bobbin/bobbin/appmaster/engine/operator"
	"github.com/bobbin/bobbin/appmaster/engine/plan"
	"github.com/bobbin/bobbin/appmaster/engine/vector"
)

func readTable(_ *scope, op ast.Read) (relation, error) {
	return made(plan.Scan{Table: op.Table}, op.Table.Schema()), nil
}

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
	return made(values, op.Schema).nullableAs(op.Nullable), nil
}

func readCheckpoint(_ *scope, op ast.Checkpoint) (relation, error) {
	return made(plan.Checkpoint{Stored: op.Stored, Rows: op.Rows}, op.Schema).nullableAs(op.Nullable), nil
}

// nullableAs is for a relation that was just made.
func (r relation) nullableAs(nullable []bool) relation {
	for i, is := range nullable {
		r.fields[i].nullable = is
	}
	return r
}

func refuse(_ *scope, op ast.Invalid) (relation, error) { return relation{}, op.Err }
