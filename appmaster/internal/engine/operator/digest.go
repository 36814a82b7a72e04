package operator

import (
	"errors"

	"github.com/bobbin/bobbin/appmaster/engine/vector"
	"github.com/bobbin/bobbin/appmaster/task"
)

// Digest sums up a partition's rows, in any order. Without Want it gives that number. With it, it passes the rows on,
// and then fails unless they are those that were summed up before.
type Digest struct {
	Child Operator
	Want  []int64 // for each partition
}

func (op *Digest) open(s scope) Stream {
	child := op.Child.open(s)
	sum := func(emit Emit) (digest int64, err error) {
		var hashes []uint64
		err = child.Run(func(b *vector.Batch) error {
			digest += int64(b.Len)
			hashes = b.Hash(hashes)
			for _, hash := range hashes {
				digest += int64(hash)
			}
			return emit(b)
		})
		return digest, err
	}
	if op.Want == nil {
		return Stream{[]vector.Type{vector.Int64}, func(emit Emit) error {
			digest, err := sum(func(*vector.Batch) error { return nil })
			if err != nil {
				return err
			}
			return emit(&vector.Batch{Columns: []*vector.Vector{{Type: vector.Int64, Ints: []int64{digest}}}, Len: 1})
		}}
	}
	return Stream{child.Types, func(emit Emit) error {
		digest, err := sum(emit)
		if err == nil && digest != op.Want[s.partition] {
			return task.Fatal(errors.New("a checkpoint's rows were lost with a node, and came out otherwise when computed again; write such a frame to files instead"))
		}
		return err
	}}
}
