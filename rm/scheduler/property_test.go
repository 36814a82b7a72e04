package scheduler

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/bobbin/bobbin/internal/conf"
	"github.com/bobbin/bobbin/internal/resource"
)

// world drives a scheduler with random events, and keeps its own books from the decisions alone.
type world struct {
	*rapid.T
	s          *Scheduler
	now        time.Duration
	apps       []*App
	containers []*Container
	warned     map[*Container]bool
	preempted  []*Container
	created    int
}

var leaves = []string{"a", "b.x", "b.y", "c"}

func (w *world) pick(n int) int { return rapid.IntRange(0, n-1).Draw(w.T, "pick") }

func oneOf[T any](w *world, choices ...T) T {
	if len(choices) == 0 {
		w.Skip()
	}
	return choices[w.pick(len(choices))]
}

func (w *world) randomConfig() Config {
	config := Config{Queues: map[string]QueueConfig{}}
	fixed := func(cores int64) Share { return Share{Amount: resource.Amount{Cores: cores}} }
	for _, path := range append([]string{"b"}, leaves...) {
		config.Queues[path] = QueueConfig{
			Guaranteed:      oneOf(w, Share{}, Share{}, Share{Percent: 25}, fixed(3)),
			Max:             oneOf(w, Share{}, Share{}, Share{Percent: 60}, fixed(8)),
			UserMax:         oneOf(w, Share{}, Share{}, Share{}, Share{Percent: 30}, fixed(5)),
			Labels:          oneOf(w, nil, nil, nil, []string{"ssd=yes"}),
			DefaultLabel:    oneOf(w, "", "", "", "", "ssd=yes"),
			Weight:          oneOf(w, 1.0, 2),
			Order:           oneOf(w, Fair, Fair, FIFO),
			MaxRunningApps:  oneOf(w, 0, 0, 0, 2, 3),
			PreemptionGrace: new(conf.Duration(oneOf(w, 3*time.Second, 0))),
		}
	}
	config.Queues[Root] = QueueConfig{
		Max:           oneOf(w, Share{}, Share{}, Share{Percents: map[string]Percent{memoryName: 90}, Amount: resource.Amount{Cores: 16}}),
		YARNIncrement: oneOf(w, Share{}, Share{Amount: resource.Amount{MemoryMiB: 2500}}),
	}
	parent := config.Queues["b"]
	parent.Guaranteed = oneOf(w, Share{}, Share{Percent: 50})
	config.Queues["b"] = parent
	return config
}

func (w *world) randomShape(most int) resource.Amount {
	shape := resource.Amount{Cores: int64(w.pick(most + 1)), MemoryMiB: int64(1+w.pick(most)) * 1000}
	if w.pick(6) == 5 {
		shape.Named = map[string]int64{resource.GPU: int64(1 + w.pick(2))}
	}
	return shape
}

func (w *world) nodeName() string { return fmt.Sprint("n", w.pick(5)) }

func (w *world) setNode() {
	spec := NodeSpec{Name: w.nodeName(), Capacity: w.randomShape(4).Add(resource.Amount{Cores: 4, MemoryMiB: 4000}),
		Rack: oneOf(w, "r1", "r2"), Labels: oneOf(w, nil, map[string]string{"ssd": "yes"}),
		Unschedulable: oneOf(w, "", "", "", "", "", "draining")}
	if w.pick(2) == 0 { // so that kinds have several nodes
		spec.Capacity = resource.Amount{Cores: 6, MemoryMiB: 6000}
	}
	spec.Exclusive = spec.Labels != nil && w.pick(4) == 3
	if _, err := w.s.SetNode(spec); err != nil {
		w.Fatal(err)
	}
}

func (w *world) addApp() *App {
	w.created++
	expected := &Ask{Shape: resource.Amount{Cores: int64(1 + w.pick(3)), MemoryMiB: 1024}, Count: 2, Gang: w.pick(3) == 0}
	a, err := w.s.AddApp(AppSpec{ID: fmt.Sprint("app", w.created), User: oneOf(w, "ada", "bo", "cy"), Expected: oneOf(w, nil, expected),
		YARN: w.pick(3) == 0, Queue: oneOf(w, leaves...), Priority: oneOf[int32](w, 0, 0, 0, 1)})
	if err != nil {
		w.Fatal(err)
	}
	w.apps = append(w.apps, a)
	return a
}

func (w *world) ask(a *App) {
	spec := Ask{Shape: w.randomShape(oneOf(w, 1, 2, 4)), Count: oneOf(w, 20, 1, 3, -2), Priority: int32(w.pick(2))}
	switch w.pick(10) {
	case 4:
		spec.Gang, spec.Count = true, 2+w.pick(4)
	case 5:
		spec.Master, spec.Count = true, 1
	case 6:
		spec.Labels = map[string]string{"ssd": "yes"}
	case 7:
		spec.Nodes = []string{w.nodeName()}
	case 8, 9:
		spec.TimeLimit = time.Duration(1+w.pick(20)) * time.Second
	}
	if err := w.s.AddAsk(a, int64(w.pick(3)), spec); err != nil {
		w.Log(err)
	}
}

func (w *world) release(c *Container) {
	w.s.Release(c)
	w.containers = without(w.containers, c)
	delete(w.warned, c)
}

func (w *world) node() *Node {
	return w.s.nodes.byName[oneOf(w, slices.Sorted(maps.Keys(w.s.nodes.byName))...)]
}

func (w *world) actions() map[string]func(*rapid.T) {
	actions := map[string]func(){
		"set node": w.setNode,
		"new app":  func() { w.ask(w.addApp()) },
		"ask":      func() { w.ask(oneOf(w, w.apps...)) },
		"release":  func() { w.release(oneOf(w, w.containers...)) },
		"schedule": w.settle,
		"wait":     func() { w.runFor(oneOf(w, 200*time.Millisecond, time.Second, 4*time.Second, 40*time.Second)) },
		"rare":     w.rareEvent,
	}
	wrapped := map[string]func(*rapid.T){}
	for name, action := range actions {
		wrapped[name] = func(*rapid.T) { action() }
	}
	return wrapped
}

func (w *world) rareEvent() {
	switch w.pick(8) {
	case 7:
		_ = w.s.SetPriority(oneOf(w, w.apps...), int32(w.pick(3))) // A refusal changes nothing.
	case 0:
		w.s.RemoveApp(oneOf(w, w.apps...))
	case 1:
		w.s.MoveApp(oneOf(w, w.apps...), oneOf(w, leaves...))
	case 2:
		w.s.Avoid(oneOf(w, w.apps...), oneOf(w, nil, []string{w.nodeName()}))
	case 3:
		for _, c := range w.s.RemoveNode(w.node()) {
			w.release(c)
		}
	case 4:
		if err := w.s.Configure(w.randomConfig()); err != nil {
			w.Log(err)
		}
	case 5:
		spec := ContainerSpec{Shape: resource.Amount{Cores: 1, MemoryMiB: 1000}, Started: w.now - time.Minute}
		w.containers = append(w.containers, w.s.Recover(oneOf(w, w.apps...), w.node(), spec))
	case 6:
		w.s.ClearAsks(oneOf(w, w.apps...))
	}
}

// step calls Schedule once, checks its decisions and carries them out.
func (w *world) step() (wake time.Duration) {
	d := w.s.Schedule(w.now)
	w.containers = append(w.containers, d.Granted...)
	for _, c := range d.Granted {
		w.checkGrant(c)
	}
	for _, c := range d.Warned {
		if w.warned[c] {
			w.Fatal("warned twice")
		}
		w.warned[c] = true
	}
	for _, c := range slices.Concat(d.Spared, d.Preempted) {
		if !w.warned[c] {
			w.Fatal("spared or preempted with no warning")
		}
		delete(w.warned, c)
	}
	for _, c := range d.Preempted {
		if c.KillAt() > w.now && c.gang == nil {
			w.Fatal("preempted before the end of its grace")
		}
		for range c.withGang(running) {
			w.Fatal("part of a gang was preempted")
		}
	}
	if err := w.s.recount(); err != nil {
		w.Fatal(err)
	}
	w.preempted = append(w.preempted, d.Preempted...)
	ended := slices.Concat(d.Preempted, d.Expired)
	for _, c := range ended {
		w.release(c)
	}
	if len(ended) > 0 {
		return w.now
	}
	return d.Wake
}

// checkGrant adds up, from the world's own books, what is on the node and under each cap.
func (w *world) checkGrant(granted *Container) {
	sum := func(counts func(*Container) bool) (total resource.Amount) {
		for _, c := range w.containers {
			if counts(c) {
				total = total.Add(c.Shape())
			}
		}
		return total
	}
	n := granted.Node.Spec()
	if used := sum(func(c *Container) bool { return c.Node == granted.Node }); !used.FitsIn(n.Capacity) || n.Unschedulable != "" {
		w.Fatalf("%s (%+v) now holds %v", n.Name, n, used)
	}
	var cluster resource.Amount
	for _, node := range w.s.nodes.byName {
		if node.spec.Unschedulable == "" {
			cluster = cluster.Add(node.spec.Capacity)
		}
	}
	for q := granted.App.leaf; q != nil; q = q.above {
		for user, most := range map[string]Share{"": q.config.Max, granted.App.spec.User: q.config.UserMax} {
			used := Share{Amount: sum(func(c *Container) bool {
				return slices.Contains(c.App.path, &q.group) && (user == "" || c.App.spec.User == user)
			})}.quantities()
			for name := range (Share{Amount: granted.Shape()}).quantities() {
				part := float64(Share{Amount: cluster}.quantities()[name]) * float64(most.Percent) / 100
				if fixed := most.quantities()[name]; fixed > 0 && used[name] > fixed || most.Percent > 0 && float64(used[name]) > part+1e-6 {
					w.Fatalf("queue %s, user %q: %v passes %v of %v", q.path, user, used, most, cluster)
				}
			}
		}
	}
}

func (w *world) settle() { w.runFor(0) }

func (w *world) runFor(d time.Duration) {
	end := w.now + d
	for steps := 0; ; steps++ {
		wake := w.step()
		if steps > 5000 {
			w.Fatal("the scheduler never comes to rest")
		}
		if wake > w.now {
			if err := w.s.idleRoom(); err != nil {
				w.Fatal(err)
			}
			if w.now == end {
				break
			}
		}
		w.now = min(wake, end)
	}
	for _, a := range w.apps {
		if (w.s.Why(a) == "") != (len(a.asks) == 0 && a.waiting == 0) {
			w.Fatalf("%s has %d asks, and its reason is %q", a.spec.ID, len(a.asks), w.s.Why(a))
		}
	}
}

func newWorld(t *rapid.T, config func(*world) Config) *world {
	w := &world{T: t, warned: map[*Container]bool{}}
	var err error
	if w.s, err = New(config(w)); err != nil {
		t.Skip(err)
	}
	return w
}

// No node is overbooked, no cap is passed, no room is idle while an allowed ask fits, and the totals equal a recount.
func TestRandomEventsKeepTheInvariants(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		w := newWorld(t, (*world).randomConfig)
		w.setNode()
		for range 4 {
			t.Repeat(w.actions())
		}
		w.settle()
		for _, a := range w.apps {
			w.s.RemoveApp(a)
		}
		for len(w.containers) > 0 {
			w.release(w.containers[0])
		}
		w.settle()
		if s := w.s; len(s.apps.all)+len(s.classes.byID)+len(s.holds.reservations)+s.round.timers.due.Len() > 0 || s.queues.root.usage != (usage{}) {
			t.Fatalf("something is left after all applications ended: %+v", s.queues.root.usage)
		}
		for name, n := range w.s.nodes.byName {
			if !n.setAside.isZero() {
				t.Fatalf("room is still set aside on %s", name)
			}
		}
	})
}

// Applications that ask again for all that they lose must not keep preemption going.
func TestPreemptionSettles(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		w := newWorld(t, (*world).randomConfig)
		for range 1 + w.pick(5) {
			w.setNode()
		}
		asks := map[*App]Ask{}
		round := func() {
			for _, a := range w.apps {
				if ask := asks[a]; !ask.Gang || a.containers == 0 {
					_ = w.s.SetAsk(a, 0, ask) // some never fit
				}
			}
			w.runFor(5 * time.Second)
		}
		for range 2 + w.pick(6) {
			asks[w.addApp()] = Ask{Shape: w.randomShape(oneOf(w, 1, 2, 4)), Count: oneOf(w, 50, 3), Gang: w.pick(5) == 4}
			round()
		}
		for range 30 {
			round()
		}
		w.preempted = nil
		for range 20 {
			round()
		}
		if len(w.preempted) > 0 {
			for a, ask := range asks {
				t.Logf("%s of %s in %s holds %d and asks for %s", a.spec.ID, a.spec.User, a.Queue(), a.containers, ask.describe())
			}
			for _, c := range w.preempted {
				t.Logf("%s on %s: %s", c.App.spec.ID, c.Node.spec.Name, c.PreemptedFor())
			}
			t.Fatalf("still preempting after 150 s, with queues %+v", w.s.Queues())
		}
	})
}

// Whoever came first, weighted shares are restored roughly by preemption alone, and to a container as containers end.
func TestSharesConverge(t *testing.T) {
	const slots = 120
	rapid.Check(t, func(t *rapid.T) {
		w := newWorld(t, func(w *world) Config {
			config := Config{Queues: map[string]QueueConfig{}}
			for i := range 2 + w.pick(4) {
				config.Queues[fmt.Sprint("q", i)] = QueueConfig{Weight: float64(1 + w.pick(3))}
			}
			return config
		})
		slot, weights := resource.Amount{Cores: 1, MemoryMiB: 1024}, 0.0
		for i := range 4 {
			_, _ = w.s.SetNode(NodeSpec{Name: fmt.Sprint(i), Capacity: slot.Times(slots / 4)})
		}
		for _, path := range slices.Sorted(maps.Keys(w.s.queues.config.Queues)) {
			a, _ := w.s.AddApp(AppSpec{User: "ada", Queue: path})
			_ = w.s.SetAsk(a, 0, Ask{Shape: slot, Count: 10 * slots})
			w.apps, weights = append(w.apps, a), weights+a.leaf.weight
			w.runFor(time.Duration(w.pick(20)) * time.Second)
		}
		check := func(margin float64) {
			for _, a := range w.apps {
				if fair := slots * a.leaf.weight / weights; float64(a.containers) < fair*margin-2 {
					t.Fatalf("%s holds %d, and its fair share is %.1f", a.Queue(), a.containers, fair)
				}
			}
		}
		w.runFor(time.Minute)
		check(starvedBelow)
		random := rand.New(rand.NewPCG(uint64(w.pick(1000)), 0))
		for range 20 {
			for range slots / 10 {
				w.release(w.containers[random.IntN(len(w.containers))])
			}
			w.settle()
		}
		check(1)
	})
}

// With more kinds of ask than fit in one word of a classSet, every one is still served.
func TestManyClasses(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		w := newWorld(t, func(*world) Config { return DefaultConfig() })
		_, _ = w.s.SetNode(NodeSpec{Name: "n", Capacity: resource.Amount{MemoryMiB: 8000}})
		for i := range 150 {
			if i%10 == 0 {
				a, _ := w.s.AddApp(AppSpec{User: fmt.Sprint(w.pick(4))})
				w.apps = append(w.apps, a)
			}
			_ = w.s.SetAsk(oneOf(w, w.apps...), int64(i), Ask{Shape: resource.Amount{MemoryMiB: int64(100 + 7*i)}, Count: 1})
		}
		for w.settle(); len(w.containers) > 0; w.settle() {
			for range min(8, len(w.containers)) {
				w.release(oneOf(w, w.containers...))
			}
		}
		if w.s.queues.root.asked > 0 {
			t.Fatalf("%d asks were never served", w.s.queues.root.asked)
		}
	})
}

// On a cluster too large for one search, the only node where eviction helps is still found, and soon.
func TestVictimsAreFoundOnALargeCluster(t *testing.T) {
	const nodes = 3000
	s, _ := New(Config{Queues: map[string]QueueConfig{"hog": {}, "kept": {Preemptible: new(false)}, "owner": {Guaranteed: Share{Percent: 50}}}})
	hog, _ := s.AddApp(AppSpec{Queue: "hog"})
	kept, _ := s.AddApp(AppSpec{Queue: "kept"})
	core := resource.Amount{Cores: 1}
	for i := range nodes {
		n, _ := s.SetNode(NodeSpec{Name: fmt.Sprint(i), Capacity: core.Times(2)})
		if i == nodes-100 {
			s.Recover(hog, n, ContainerSpec{Shape: core.Times(2), Started: -time.Hour})
		} else {
			s.Recover(hog, n, ContainerSpec{Shape: core})
			s.Recover(kept, n, ContainerSpec{Shape: core})
		}
	}
	owner, _ := s.AddApp(AppSpec{Queue: "owner"})
	_ = s.AddAsk(owner, 1, Ask{Shape: core.Times(2), Count: 1})
	for now := time.Duration(0); now < 2*time.Second; {
		d := s.Schedule(now)
		if len(d.Warned) > 0 {
			if len(d.Warned) != 1 || d.Warned[0].Node.spec.Name != fmt.Sprint(nodes-100) {
				t.Fatalf("warned %d, the first on %s", len(d.Warned), d.Warned[0].Node.spec.Name)
			}
			return
		}
		now = d.Wake
	}
	t.Fatal("no victim within 2 s")
}
