package scheduler

import (
	"cmp"
	"maps"
	"slices"
	"time"
)

type queue struct {
	group
	limit
	path      string
	config    QueueConfig
	above     *queue
	subqueues []*queue
	lanes     map[laneKey]*lane
	// users has a limit for each user with applications here, if this queue limits that user.
	users    map[string]*userLimit
	byUser   userUsages
	onDemand bool

	weight     float64
	guarantee  vector
	guaranteed bool
	// reach is the lowest cap on the path, or the cluster.
	reach vector
	inherited
}

// inherited is the settings that come from above unless a queue has its own.
type inherited struct {
	order       Order
	preemptible bool
	grace       time.Duration
	maxRunTime  time.Duration
	maxPriority *int32
	stoppedBy   *queue
	limitsUsers bool
	labels      LabelPolicy
	sizes       containerSizes
}

// newQueue makes a queue that knows its place, but isn't in the tree yet.
func newQueue(path string, config QueueConfig, above *queue) *queue {
	q := &queue{path: path, config: config, above: above, weight: cmp.Or(config.Weight, 1),
		inherited: inherited{order: Fair, preemptible: true, grace: DefaultGrace}}
	q.queue = q
	q.limit = limit{of: q, totals: &q.usage, maxRunning: config.MaxRunningApps}
	if above != nil {
		q.inherited = above.inherited
	}
	q.order = cmp.Or(config.Order, q.order)
	q.maxRunTime = cmp.Or(config.MaxRunTime.Std(), q.maxRunTime)
	q.maxPriority = cmp.Or(config.MaxPriority, q.maxPriority)
	q.limitsUsers = q.limitsUsers || !config.UserMax.IsZero() || len(config.Users) > 0
	q.labels, q.sizes = q.labels.below(config), q.sizes.below(config)
	if config.Preemptible != nil {
		q.preemptible = *config.Preemptible
	}
	if config.PreemptionGrace != nil {
		q.grace = config.PreemptionGrace.Std()
	}
	if config.Stopped {
		q.stoppedBy = q
	}
	return q
}

func (q *queue) isLeaf() bool {
	return q.above != nil && len(q.subqueues) == 0 && q.config.Template == nil
}

// queueTree holds the queues, what their settings come to on today's cluster, and the order in which their applications
// are served. Whoever changes what a group holds or asks for calls refresh on it.
type queueTree struct {
	round   *round
	nodes   *nodeTable
	classes *classTable

	// config has passed Check.
	config Config
	root   *queue
	// byPath has the configured queues, and those made on demand that are not empty.
	byPath map[string]*queue
	// perUnit is one over the cluster's total, to within scaleDrift. Every rank was worked out with it.
	perUnit [dimensions]float64
	// resized is set while caps and guarantees are out of date. Whoever reads them calls resize first.
	resized bool
	// loosened has each limit whose loosened flag is set, once.
	loosened []*limit
	scratch  classSet
}

// Config returns the configuration in force, which the caller must not change.
func (s *Scheduler) Config() Config { return s.queues.config }

// Paths returns those of all queues, in no order. Root and the queues made on demand are among them.
func (s *Scheduler) Paths() []string { return slices.Collect(maps.Keys(s.queues.byPath)) }

// CheckConfig is Config.Check, and also refuses to take a queue away from its applications.
func (s *Scheduler) CheckConfig(config Config) error {
	if err := config.Check(); err != nil {
		return err
	}
	parents := map[string]bool{}
	for path, q := range config.Queues {
		parents[ParentPath(path)] = true
		parents[path] = parents[path] || q.Template != nil
	}
	for _, path := range slices.Sorted(maps.Keys(s.queues.byPath)) {
		switch q := s.queues.byPath[path]; {
		case q.running+q.waiting == 0:
		case !q.onDemand && !config.has(path):
			return refuse(Invalid, "queue %q still has %s; stop it and let them end, or move them with `bobbin app move`",
				path, count(q.running+q.waiting, "application"))
		case q.isLeaf() && parents[path]:
			return refuse(Invalid, "queue %q has %s, so it can't hold other queues; let them end, or move them with `bobbin app move`",
				path, count(q.running+q.waiting, "application"))
		}
	}
	return nil
}

// Configure replaces the configuration, or changes nothing if Config.Check fails. An application that arrived in a
// queue since CheckConfig allowed its removal keeps the queue until it ends.
func (s *Scheduler) Configure(config Config) error {
	if err := config.Check(); err != nil {
		return err
	}
	apps := s.apps.inOrder()
	for _, a := range apps {
		s.apps.detach(a)
	}
	s.queues.config, s.queues.byPath = config, map[string]*queue{}
	s.queues.root = s.queues.insert(newQueue(Root, config.Queues[Root], nil))
	for _, path := range slices.Sorted(maps.Keys(config.Queues)) { // a parent sorts before its children
		if path != Root {
			s.queues.insert(newQueue(path, config.Queues[path], s.queues.byPath[ParentPath(path)]))
		}
	}
	for _, a := range apps {
		s.apps.attach(a, a.leaf.path)
		s.apps.reclassify(a)
	}
	s.nodes.version++
	s.queues.resized, s.feasibility.recheck = true, true
	return nil
}

func (t *queueTree) insert(q *queue) *queue {
	t.byPath[q.path] = q
	q.rank.seq = t.round.nextSeq()
	if q.above != nil {
		q.above.subqueues = append(q.above.subqueues, q)
		q.above.adopt(&q.group)
	}
	return q
}

// queueAt returns the queue at path, or what it would be if made on demand.
func (t *queueTree) queueAt(path string) *queue {
	if q := t.byPath[path]; q != nil {
		return q
	}
	q := newQueue(path, t.config.Of(path), t.queueAt(ParentPath(path)))
	q.onDemand = true
	return q
}

func (t *queueTree) ensureInserted(q *queue) {
	if t.byPath[q.path] == q {
		return
	}
	t.ensureInserted(q.above)
	t.insert(q)
	t.sizeLimits(q)
	t.resized = t.resized || !q.config.Guaranteed.IsZero()
}

// prune removes queues made on demand that are empty again.
func (t *queueTree) prune(q *queue) {
	for ; q.onDemand && q.children.top == nil; q = q.above {
		delete(t.byPath, q.path)
		q.above.children.remove(&q.entry)
		q.above.subqueues = without(q.above.subqueues, q)
		t.resized = t.resized || q.guaranteed
	}
}

func without[T comparable](list []T, item T) []T {
	if at := slices.Index(list, item); at >= 0 {
		return slices.Delete(list, at, at+1)
	}
	return list
}
