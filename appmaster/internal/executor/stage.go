package executor

import (
	"io"
	"sync"
	"sync/atomic"

	"github.com/bobbin/bobbin/appmaster/task"
	pb "github.com/bobbin/bobbin/proto"
)

type stage struct {
	order  *pb.StageOrder
	inputs []*mapOutputs // replaced when outputs move; each attempt keeps those it began with
	users  atomic.Int32  // its attempts, and the driver until it says to forget the stage

	mu       sync.Mutex
	prepared task.Prepared
}

func newStage(order *pb.StageOrder) *stage {
	st := &stage{order: order}
	st.users.Store(1)
	return st
}

func (st *stage) prepare(program task.Program) (task.Prepared, error) {
	st.mu.Lock()
	defer st.mu.Unlock()
	if st.prepared == nil {
		prepared, err := program(st.order.Fragment)
		if err != nil {
			return nil, err
		}
		st.prepared = prepared
	}
	return st.prepared, nil
}

func (st *stage) release() {
	if st.users.Add(-1) > 0 {
		return
	}
	if closer, ok := st.prepared.(io.Closer); ok {
		_ = closer.Close() // The stage's results are in, so nobody is left to tell.
	}
}
