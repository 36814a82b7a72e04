package operator

import (
	"github.com/bobbin/bobbin/appmaster/engine/source"
	"github.com/bobbin/bobbin/appmaster/engine/vector"
)

// Result sends rows to the driver, a frame to a chunk. They go unpacked, so that spark.driver.maxResultSize limits
// what the driver will hold.
type Result struct{ Child Operator }

func (op *Result) open(s scope) Stream {
	return Stream{Run: func(Emit) error {
		f := framer{encoder: vector.Encoder{Unpacked: true}}
		return op.Child.open(s).Run(func(b *vector.Batch) error { return f.each(b, s.env.Emit) })
	}}
}

// Save writes rows to a sink. Its result is the writer's receipt.
type Save struct {
	Child Operator
	Write source.Write
}

func (op *Save) open(s scope) Stream {
	return Stream{Run: func(Emit) error {
		writer, err := op.Write.Open(s.ctx, s.env)
		if err != nil {
			return err
		}
		done := false
		defer func() { // also if a Go function panics
			if !done {
				writer.Abort()
			}
		}()
		err = op.Child.open(s).Run(func(b *vector.Batch) error {
			s.env.Metrics.OutputRows += int64(b.Len)
			return writer.Write(b)
		})
		if err != nil {
			return err
		}
		receipt, err := writer.Close()
		if done = err == nil; !done {
			return err
		}
		return s.env.Emit(receipt)
	}}
}

// Job runs a source's own work.
type Job struct{ Job source.Job }

func (op *Job) open(s scope) Stream {
	return Stream{Run: func(Emit) error {
		result, err := op.Job.RunTask(s.ctx, s.env)
		if err != nil {
			return err
		}
		return s.env.Emit(result)
	}}
}
