package chaos

import (
	"context"
	"math/rand/v2"
	"sync"
	"time"

	"github.com/bobbin/bobbin/internal/pause"
)

const (
	// A fault outlasts the time-outs of nodes and of the leader's lease about one time in four.
	longestFault = 8 * time.Second
	// A misdeed outlasts any wait that is allowed beside it about one time in two.
	longestMisdeed = 14 * time.Second
	clock          = "15:04:05.000"
)

// Plan says how hard a site is hit.
type Plan struct {
	// Seed fixes the faults and their order.
	Seed uint64
	// Faults is the most that there will be, and AtOnce how many may go on together.
	Faults, AtOnce int
	// Gap is the mean time from one fault's beginning to the next's.
	Gap time.Duration
	// Careless adds operators' slips and tenants' misdeeds. The site must have tenants.
	Careless bool
	// Spare, if set, says which faults to pass over.
	Spare func(Fault) bool
}

// pick ends each round of faults with misdeeds alone, since only a cluster that is whole for a while can be held to starting jobs.
func (s *Site) pick(plan Plan, random *rand.Rand, number int) Fault {
	round := min(plan.Faults, 50)
	switch draw := random.IntN(10); {
	case !plan.Careless:
	case number%round >= round*4/5 || draw < 1:
		return s.pickMisdeed(random)
	case draw < 4:
		return s.pickSlip(random)
	}
	return s.pickFault(random)
}

// Inflict follows the plan to its end or ctx's. It returns the number of faults of each kind once all are mended.
func (s *Site) Inflict(ctx context.Context, plan Plan) map[string]int {
	random, turns, counts := rand.New(rand.NewPCG(plan.Seed, 0)), make(chan struct{}, plan.AtOnce), map[string]int{}
	var faults sync.WaitGroup
	for i := 0; i < plan.Faults && pause.For(ctx, time.Duration(random.Int64N(2*int64(plan.Gap)))); i++ {
		f, share := s.pick(plan, random, i), random.Float64()
		for plan.Spare != nil && plan.Spare(f) {
			f = s.pick(plan, random, i)
		}
		length := time.Duration(share * share * float64(longestFault))
		if f.tenant != nil {
			length = time.Duration(share * float64(longestMisdeed))
		}
		turns <- struct{}{}
		release := f.hold()
		counts[f.Kind]++
		s.T.Logf("%s %s %s for %v", time.Now().Format(clock), f.Kind, f.target, length.Round(time.Millisecond))
		faults.Go(func() {
			defer func() { release(); <-turns }()
			mend := f.begin()
			time.Sleep(length)
			mend()
		})
	}
	faults.Wait()
	return counts
}

// hold keeps other faults from the machine or the tenant.
func (f Fault) hold() (release func()) {
	if f.tenant != nil {
		f.tenant.busy.Lock()
		return f.tenant.busy.Unlock
	}
	f.Machine.broken.Lock()
	f.Machine.disturb(1)
	f.other.disturb(1)
	return func() {
		f.other.disturb(-1)
		f.Machine.disturb(-1)
		f.Machine.broken.Unlock()
	}
}

func (m *Machine) disturb(faults int32) {
	if m != nil {
		m.disturbedAt.Store(new(time.Now()))
		m.disturbances.Add(faults)
	}
}

// wellFor is how long no fault has touched the machine, or 0 while one does.
func (m *Machine) wellFor() time.Duration {
	if m.disturbances.Load() > 0 {
		return 0
	}
	return time.Since(*m.disturbedAt.Load())
}
