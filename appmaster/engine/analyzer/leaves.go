package analyzer

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/bobbin/bobbin/appmaster/engine/ast"
	"github.com/bobbin/bobbin/appmaster/engine/expr"
	"github.com/bobbin/bobbin/appmaster/engine/function"
	"github.com/bobbin/bobbin/appmaster/engine/operator"
	"github.com/bobbin/bobbin/appmaster/engine/plan"
	"github.com/bobbin/bobbin/appmaster/engine/vector"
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

// readRows evaluates constants, and casts those of each column to one type.
func readRows(s *scope, op ast.Rows) (relation, error) {
	columns := make([][]function.Value, len(op.Rows[0]))
	for n, row := range op.Rows {
		if len(row) != len(columns) {
			return relation{}, fmt.Errorf("row %d has %d values, and the first %d (INVALID_INLINE_TABLE.NUM_COLUMNS_MISMATCH)", n+1, len(row), len(columns))
		}
		for i, e := range row {
			v, err := s.constant(e)
			if err != nil {
				return relation{}, err
			}
			columns[i] = append(columns[i], v)
		}
	}
	fields, rows := make([]*field, len(columns)), &vector.Batch{Len: len(op.Rows)}
	for i, column := range columns {
		f, err := s.widen(fmt.Sprint("col", i+1), column, "INVALID_INLINE_TABLE.INCOMPATIBLE_TYPES_IN_INLINE_TABLE")
		if err != nil {
			return relation{}, err
		}
		fields[i], rows.Columns = f, append(rows.Columns, vector.New(f.column.Type))
		for _, v := range column {
			value, err := plan.Evaluate(v.Expr)
			if err != nil {
				return relation{}, err
			}
			rows.Columns[i].AppendRow(value.Value, 0)
		}
	}
	return constantRows(fields, rows), nil
}

func constantRows(fields []*field, rows *vector.Batch) relation {
	values := plan.Values{Frames: [][]byte{new(vector.Encoder).Encode(nil, rows, nil)}, Rows: rows.Len}
	return relation{node: plan.New(values, columnsOf(fields)), fields: fields}
}

// widen casts values in place to the type that holds them all, in which strings mix with nothing else. It returns a new
// field of that type. class is that of the error if there is no such type.
func (s *scope) widen(name string, values []function.Value, class string) (*field, error) {
	common, nulls := vector.Null, expr.Nulls{Never: true, Inside: values[0].Inside}
	for _, v := range values {
		wider, err := expr.Mode{Legacy: true}.CommonType(common, v.Type)
		if err != nil || mixesStrings(common, v.Type) {
			return nil, fmt.Errorf("the values of %q have the types %v and %v, which don't mix (%s); cast one", name, common, v.Type, class)
		}
		common, nulls = wider, nulls.Or(expr.Nulls{Never: !v.Nullable, Inside: v.Inside})
	}
	for i, v := range values {
		var err error
		if values[i].Expr, err = s.mode().Cast(v.Expr, common); err != nil {
			return nil, err
		}
	}
	f := newField(name, nil, true)
	f.makeNew(common, nulls)
	return f, nil
}

// mixesStrings takes types that have a common one.
func mixesStrings(a, b vector.Type) bool {
	switch {
	case a.Kind == vector.KindNull || b.Kind == vector.KindNull:
		return false
	case a.IsNested():
		return !slices.EqualFunc(a.Children(), b.Children(), func(a, b vector.Type) bool { return !mixesStrings(a, b) })
	}
	return (a.Kind == vector.KindString) != (b.Kind == vector.KindString)
}
