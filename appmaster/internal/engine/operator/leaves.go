package operator

import (
	"math/bits"

	"github.com/bobbin/bobbin/appmaster/engine/source"
	"github.com/bobbin/bobbin/appmaster/engine/vector"
	"github.com/bobbin/bobbin/appmaster/task"
)

// Scan reads a table, and decodes each column only for the rows that have passed the conditions so far.
type Scan struct {
	Source     source.Scan
	Types      []vector.Type // of the columns requested
	Conditions []*Condition
	Output     []int
}

func (op *Scan) open(s scope) Stream {
	f := newSieve(s, op.Types, op.Conditions, op.Output)
	return Stream{pick(op.Types, op.Output), func(emit Emit) error {
		return op.Source.Read(s.ctx, s.env, s.partition, func(chunk source.Chunk) error {
			if err := s.ctx.Err(); err != nil {
				return err
			}
			s.env.Metrics.InputRows += int64(chunk.Len())
			return f.pass(chunk, emit)
		})
	}}
}

// Range makes the numbers Start, Start+Step, ..., Count in all, split evenly over Partitions.
type Range struct {
	Start, Step, Count int64
	Partitions         int
}

func (op *Range) boundary(partition int) int64 {
	hi, lo := bits.Mul64(uint64(op.Count), uint64(partition))
	n, _ := bits.Div64(hi, lo, uint64(op.Partitions))
	return int64(n)
}

func (op *Range) open(s scope) Stream {
	types := []vector.Type{vector.Int64}
	return Stream{types, func(emit Emit) error {
		b := vector.NewBatch(types)
		for at, end := op.boundary(s.partition), op.boundary(s.partition+1); at < end; at += int64(b.Len) {
			if err := s.ctx.Err(); err != nil {
				return err
			}
			b.Len = int(min(end-at, vector.BatchRows))
			b.Columns[0].Resize(b.Len)
			numbers, next, step := b.Columns[0].Ints, op.Start+at*op.Step, op.Step
			for i := range numbers {
				numbers[i] = next
				next += step
			}
			if err := emit(b); err != nil {
				return err
			}
		}
		return nil
	}}
}

// Values holds rows that came from the driver: a frame for each partition.
type Values struct {
	Frames  [][]byte
	Columns []int
	Types   []vector.Type // of Columns
}

func (op *Values) open(s scope) Stream {
	return Stream{op.Types, func(emit Emit) error {
		return newUnframer(op.Types, op.Columns).run(emit, func(each func([]byte) error) error { return each(op.Frames[s.partition]) })
	}}
}

// Cached reads a partition's cached block, or runs Child and fills it.
type Cached struct {
	Child   Operator
	Dataset task.Dataset
	Disk    bool
	Columns []int
	Types   []vector.Type // of Columns
}

func (op *Cached) open(s scope) Stream {
	return Stream{op.Types, func(emit Emit) error {
		block, found := task.Block{Dataset: op.Dataset, Partition: int32(s.partition)}, false
		err := newUnframer(op.Types, op.Columns).run(emit, func(each func([]byte) error) (err error) {
			found, err = s.env.ReadCached(s.ctx, block, each)
			return err
		})
		if found || err != nil {
			return err
		}
		var f framer
		writer := s.env.Cache(block, op.Disk)
		err = op.Child.open(s).Run(func(b *vector.Batch) error {
			if err := f.each(b, writer.Write); err != nil {
				return err
			}
			return emit(view(b, op.Columns))
		})
		if err != nil {
			return err
		}
		return writer.Commit()
	}}
}
