package executor

import (
	"slices"
	"sync"
	"time"

	pb "github.com/bobbin/bobbin/proto"
)

// maxQueueing is how long a task waits for a slot before it goes back to the driver. The driver queues tasks here only
// when they have been very short, but the next may not be, and another executor may be idle.
const maxQueueing = 10 * time.Millisecond

// slots starts attempts in the order of their arrival.
type slots struct {
	executor *executor

	mu       sync.Mutex
	free     []int32
	queue    []*attempt
	attempts map[int64]*attempt // running and queued
	timing   bool               // a call of returnStale is due
}

func newSlots(e *executor) *slots {
	s := &slots{executor: e, attempts: map[int64]*attempt{}}
	for slot := range int32(e.values.Slots()) {
		s.free = append(s.free, slot)
	}
	slices.Reverse(s.free)
	return s
}

func (s *slots) add(a *attempt) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.attempts[a.ID] = a
	if n := len(s.free); n > 0 {
		s.start(a, s.free[n-1])
		s.free = s.free[:n-1]
		return
	}
	a.queuedAt = time.Now()
	s.queue = append(s.queue, a)
	if !s.timing {
		s.timing = true
		time.AfterFunc(maxQueueing, s.returnStale)
	}
}

func (s *slots) start(a *attempt, slot int32) {
	a.report.Metrics.Slot = slot
	s.executor.running.Go(func() {
		// Deferred, so that even runtime.Goexit in a user's function ends in a report.
		defer s.finish(a, slot)
		a.run()
	})
}

// finish frees the slot before it reports, so the driver's next task for that slot never has to queue.
func (s *slots) finish(a *attempt, slot int32) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if len(s.queue) > 0 {
		s.start(s.queue[0], slot)
		s.queue = s.queue[1:]
	} else {
		s.free = append(s.free, slot)
	}
	s.end(a)
}

func (s *slots) end(a *attempt) {
	delete(s.attempts, a.ID)
	a.cancel()
	a.stage.release()
	s.executor.reports.Put(func(r *pb.ExecutorReports) { r.Tasks = append(r.Tasks, a.report) })
}

func (s *slots) returnStale() {
	s.mu.Lock()
	defer s.mu.Unlock()
	for len(s.queue) > 0 && time.Since(s.queue[0].queuedAt) >= maxQueueing {
		s.queue[0].report.Outcome = pb.TaskOutcome_TASK_RETURNED
		s.end(s.queue[0])
		s.queue = s.queue[1:]
	}
	if s.timing = len(s.queue) > 0; s.timing {
		time.AfterFunc(maxQueueing-time.Since(s.queue[0].queuedAt), s.returnStale)
	}
}

// kill leaves a queued attempt where it is: it ends as soon as it starts, or is returned.
func (s *slots) kill(id int64) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if a := s.attempts[id]; a != nil {
		a.cancel()
	}
}

func (s *slots) answer(permit *pb.ExecutorOrders_Permit) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if a := s.attempts[permit.Task]; a != nil {
		select {
		case a.permits <- permit.Granted:
		default: // It gave up on an earlier answer, which says the same.
		}
	}
}
