package operator

import (
	"encoding/binary"
	"slices"

	"github.com/bobbin/bobbin/appmaster/engine/vector"
)

// Read reads the task's range of a shuffle.
type Read struct {
	Input   int
	Columns []int         // nil means all
	Types   []vector.Type // of Columns
}

func (op *Read) open(s scope) Stream {
	input, u := s.firstInput+op.Input, newUnframer(op.Types, op.Columns)
	return Stream{op.Types, func(emit Emit) error {
		return u.run(emit, func(each func([]byte) error) error {
			frames, sliced := s.slice[input]
			if !sliced {
				return readNumbered(s, input, func(_ int, frame []byte) error { return each(frame) })
			}
			for _, frame := range frames {
				if err := each(frame); err != nil {
					return err
				}
			}
			return s.ctx.Err()
		})
	}}
}

func readNumbered(s scope, input int, each func(partition int, frame []byte) error) error {
	return s.env.Read(s.ctx, input, func(_ int, frame []byte) error {
		if err := s.ctx.Err(); err != nil {
			return err
		}
		partition, size := binary.Uvarint(frame)
		return each(int(partition), frame[size:])
	})
}

// Sliced runs Child on a few of the task's shuffle partitions at a time. Small partitions are merged into one task to
// save fetches and scheduling; slicing them apart again keeps hash tables and sorts within the processor's cache.
type Sliced struct {
	Child  Operator
	Inputs []int
	Starts [][]int // for each task, the first partition of each slice
	Bytes  []int64 // for each task, the size of its input
}

func (op *Sliced) open(s scope) Stream {
	starts := op.Starts[s.partition]
	s.slice = map[int][][]byte{}
	child := op.Child.open(s)
	return Stream{child.Types, func(emit Emit) error {
		memory := reservation{scope: s}
		defer memory.release()
		if len(starts) < 2 || !memory.cover(op.Bytes[s.partition]) {
			return child.Run(emit)
		}
		fetched := map[int][][][]byte{}
		for _, input := range op.Inputs {
			var err error
			if fetched[s.firstInput+input], err = fetchSlices(s, s.firstInput+input, starts, op.Bytes[s.partition]); err != nil {
				return err
			}
		}
		for i := range starts {
			for input, frames := range fetched {
				s.slice[input], frames[i] = frames[i], nil
			}
			if err := child.Run(emit); err != nil {
				return err
			}
		}
		return nil
	}}
}

func fetchSlices(s scope, input int, starts []int, bytes int64) ([][][]byte, error) {
	frames := make([][][]byte, len(starts))
	var arena []byte
	return frames, readNumbered(s, input, func(partition int, frame []byte) error {
		if len(frame) > cap(arena)-len(arena) {
			arena = make([]byte, 0, max(len(frame), int(min(bytes/4, frameBytes))))
		}
		arena = append(arena, frame...)
		next, _ := slices.BinarySearch(starts, partition+1)
		frames[next-1] = append(frames[next-1], arena[len(arena)-len(frame):])
		return nil
	})
}
