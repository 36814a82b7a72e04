package frame

import (
	"context"
	"errors"
	"fmt"
	"math"
	"reflect"
	"sync"

	"github.com/bobbin/bobbin/appmaster/engine/govalue"
	"github.com/bobbin/bobbin/appmaster/engine/operator"
	"github.com/bobbin/bobbin/appmaster/engine/plan"
	"github.com/bobbin/bobbin/appmaster/engine/query"
	"github.com/bobbin/bobbin/appmaster/engine/source"
	"github.com/bobbin/bobbin/appmaster/engine/vector"
	"github.com/bobbin/bobbin/appmaster/settings"
	"github.com/bobbin/bobbin/appmaster/task"
)

type (
	// Type is the type of a column.
	Type = vector.Type
	// StructType is a frame's schema: the names and types of its columns.
	StructType = vector.Schema
	// Decimal is an exact number in Go.
	Decimal = govalue.Decimal
)

// ParseDecimal reads a number such as -12.50.
func ParseDecimal(text string) (Decimal, error) { return govalue.ParseDecimal(text) }

// Session is where a job's frames come from. appmaster.Main makes it.
type Session struct{ engine *query.Engine }

// NewSession returns a session whose queries run on runner. Its executors must run [Program].
func NewSession(runner task.Runner) *Session { return &Session{query.NewEngine(runner)} }

// Program runs a session's stages on an executor.
func Program(fragment []byte) (task.Prepared, error) { return operator.Program(fragment) }

// Settings are the job's, as given with --conf.
func (s *Session) Settings() settings.Values { return s.engine.Settings() }

// Read returns the rows of a source, which is opened by the first action that needs it.
func (s *Session) Read(from source.Source) *DataFrame {
	var (
		mu    sync.Mutex
		table source.Table
	)
	open := func(ctx context.Context) (source.Table, error) {
		mu.Lock()
		defer mu.Unlock()
		if table == nil {
			opened, err := from.Open(ctx, s.engine)
			if err != nil {
				return nil, err
			}
			table = opened
		}
		return table, nil
	}
	return s.frame(func(a *analysis) (relation, error) {
		table, err := open(a.ctx)
		if err != nil {
			return relation{}, err
		}
		return a.fresh(plan.Scan{Table: table}, table.Schema()), nil
	})
}

// Range has one bigint column, id, with the numbers from start up to but not including end. It has as many partitions
// as the executors have cores, unless partitions is given.
func (s *Session) Range(start, end int64, partitions ...int) *DataFrame {
	return s.RangeBy(start, end, 1, partitions...)
}

// RangeBy is Range with a step, which may be negative.
func (s *Session) RangeBy(start, end, step int64, partitions ...int) *DataFrame {
	return s.frame(func(a *analysis) (relation, error) {
		if step == 0 {
			return relation{}, errors.New("the step can't be 0")
		}
		var count uint64
		if step > 0 && end > start {
			count = (uint64(end-start)-1)/uint64(step) + 1
		} else if step < 0 && end < start {
			count = (uint64(start-end)-1)/uint64(-step) + 1
		}
		if count > math.MaxInt64 {
			return relation{}, errors.New("the range has more rows than a bigint can count")
		}
		n, err := s.partitions(partitions, int64(count))
		op := plan.Range{Range: operator.Range{Start: start, Step: step, Count: int64(count), Partitions: n}}
		return a.fresh(op, StructType{{Name: "id", Type: vector.Int64}}), err
	})
}

func (s *Session) partitions(given []int, rows int64) (int, error) {
	if len(given) == 0 {
		return int(max(1, min(rows, int64(s.engine.Parallelism())))), nil
	}
	return given[0], checkPartitions(given[0])
}

func checkPartitions(n int) error {
	const most = 1 << 24
	if n < 1 || n > most {
		return fmt.Errorf("the number of partitions must be from 1 to %d, not %d", most, n)
	}
	return nil
}

// FromSlice has a row for each element of a slice of structs; or, for a slice of plain values, one column named value.
// It copies the slice at once. The rows go to every executor with each query, so keep large data in files.
func (s *Session) FromSlice(slice any, partitions ...int) *DataFrame {
	values, schema, err := s.encode(reflect.ValueOf(slice), partitions)
	return s.frame(func(a *analysis) (relation, error) { return a.fresh(values, schema), err })
}

func (s *Session) encode(slice reflect.Value, partitions []int) (values plan.Values, schema StructType, err error) {
	if slice.Kind() != reflect.Slice {
		return values, nil, fmt.Errorf("it takes a slice, not a value of kind %v", slice.Kind())
	}
	mapping, err := govalue.Of(slice.Type().Elem())
	if err != nil {
		return values, nil, err
	}
	values.Rows, schema = slice.Len(), mapping.Schema()
	n, err := s.partitions(partitions, int64(values.Rows))
	var encoder vector.Encoder
	for b, i := vector.NewBatch(schema.Types()), 0; i < n && err == nil; i++ {
		b.Reset()
		if err = mapping.Write(b, slice.Slice(i*values.Rows/n, (i+1)*values.Rows/n)); err == nil {
			values.Frames = append(values.Frames, encoder.Encode(nil, b, nil))
		}
	}
	return values, schema, err
}
