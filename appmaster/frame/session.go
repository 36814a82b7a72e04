package frame

import (
	"context"
	"fmt"
	"reflect"

	"github.com/bobbin/bobbin/appmaster/engine/source"
	"github.com/bobbin/bobbin/appmaster/engine/vector"
	"github.com/bobbin/bobbin/appmaster/internal/engine/ast"
	"github.com/bobbin/bobbin/appmaster/internal/engine/govalue"
	"github.com/bobbin/bobbin/appmaster/internal/engine/operator"
	"github.com/bobbin/bobbin/appmaster/internal/engine/physical"
	"github.com/bobbin/bobbin/appmaster/internal/session"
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
type Session struct {
	state *session.Session
	ctx   context.Context // for opening sources
}

// NewSession returns a session whose queries run on runner. Its executors must run [Program].
func NewSession(runner task.Runner) *Session {
	return &Session{session.On(runner).NewSession(nil), context.Background()}
}

// WithContext returns the same session, which gives up opening a source when ctx ends. appmaster.Main's has the job's.
func (s *Session) WithContext(ctx context.Context) *Session {
	return &Session{s.state, ctx}
}

// Program runs a session's stages on an executor.
func Program(fragment []byte) (task.Prepared, error) { return operator.Program(fragment) }

// Settings are the job's, as given with --conf or changed by SQL's SET.
func (s *Session) Settings() settings.Values { return s.state.Settings() }

func (s *Session) engine() *physical.Engine {
	engine, _ := s.state.Engine() // Only starting a runner can fail, and this one was given.
	return engine
}

// Read returns the rows of a source. It opens it at once, which fixes its files and its schema; an error in that comes
// back from the action.
func (s *Session) Read(from source.Source) *DataFrame {
	table, err := from.Open(s.ctx, s.engine())
	return s.frameUnless(err, ast.Read{Table: table})
}

func (s *Session) frameUnless(err error, op ast.Op) *DataFrame {
	if err != nil {
		op = ast.Invalid{Err: err}
	}
	return s.frame(op)
}

// Range has one bigint column, id, with the numbers from start up to but not including end. It has as many partitions
// as the executors have cores, unless partitions is given.
func (s *Session) Range(start, end int64, partitions ...int) *DataFrame {
	return s.RangeBy(start, end, 1, partitions...)
}

// RangeBy is Range with a step, which may be negative.
func (s *Session) RangeBy(start, end, step int64, partitions ...int) *DataFrame {
	op := ast.Range{Start: start, End: end, Step: step, Partitions: s.engine().Parallelism(), AtMost: true}
	if len(partitions) > 0 {
		op.Partitions, op.AtMost = partitions[0], false
	}
	return s.frame(op)
}

// FromSlice has a row for each element of a slice of structs; or, for a slice of plain values, one column named value.
// It copies the slice at once. The rows go to every executor with each query, so keep large data in files.
func (s *Session) FromSlice(slice any, partitions ...int) *DataFrame {
	values, err := s.encode(reflect.ValueOf(slice), partitions)
	return s.frameUnless(err, values)
}

func (s *Session) encode(slice reflect.Value, partitions []int) (values ast.Values, _ error) {
	if slice.Kind() != reflect.Slice {
		return values, fmt.Errorf("it takes a slice, not a value of kind %v", slice.Kind())
	}
	mapping, err := govalue.Of(slice.Type().Elem())
	if err != nil {
		return values, err
	}
	rows, n := slice.Len(), max(1, min(slice.Len(), s.engine().Parallelism()))
	if len(partitions) > 0 {
		n, err = partitions[0], ast.CheckPartitions(partitions[0])
	}
	var encoder vector.Encoder
	values.Schema = mapping.Schema()
	for b, i := vector.NewBatch(values.Schema.Types()), 0; i < n && err == nil; i++ {
		b.Reset()
		if err = mapping.Write(b, slice.Slice(i*rows/n, (i+1)*rows/n)); err == nil {
			values.Frames = append(values.Frames, encoder.Encode(nil, b, nil))
		}
	}
	return values, err
}
