package scheduler

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"
)

// recount works out from the containers, asks and holds all that the scheduler keeps incrementally, and compares.
func (s *Scheduler) recount() error {
	want := map[*usage]*usage{}
	own := map[*App]*usage{}
	for a := range s.apps.all {
		own[a] = &usage{running: a.running, waiting: a.waiting}
		for _, k := range a.asks {
			own[a].countAsk(k)
		}
	}
	if err := s.recountKinds(); err != nil {
		return err
	}
	var total vector
	for _, n := range s.nodes.bySlot {
		if n == nil {
			continue
		}
		if n.spec.Unschedulable == "" {
			total.add(&n.capacity, 1)
		}
		if err := s.recountNode(n, own); err != nil {
			return fmt.Errorf("node %s: %w", n.spec.Name, err)
		}
	}
	if total != s.nodes.total {
		return fmt.Errorf("the cluster's total is %v, recounted %v", s.nodes.total, total)
	}
	for _, q := range s.queues.byPath {
		want[&q.usage] = &usage{}
	}
	for a, u := range own {
		for _, kept := range a.totals {
			if want[kept] == nil {
				want[kept] = &usage{}
			}
			want[kept].add(u, 1)
		}
	}
	for kept, u := range want {
		if *kept != *u {
			return fmt.Errorf("totals are %+v, recounted %+v", *kept, *u)
		}
	}
	for _, q := range s.queues.byPath {
		if err := q.recountUsers(own); err != nil {
			return err
		}
	}
	return s.recountGroup(&s.queues.root.group)
}

func (q *queue) recountUsers(own map[*App]*usage) error {
	want := map[string]userUsage{}
	for a, u := range own {
		if h := want[a.spec.User]; slices.Contains(a.path, &q.group) {
			want[a.spec.User] = userUsage{a.spec.User, h.masters.plus(&u.masters, 1), h.running + u.running, h.waiting + u.waiting, h.apps + 1}
		}
	}
	if !maps.EqualFunc(q.byUser.all, want, func(kept *userUsage, h userUsage) bool { return *kept == h }) {
		return fmt.Errorf("the users of %s differ from the recounted %+v", q.path, want)
	}
	return nil
}

func (u *usage) countAsk(k *ask) {
	u.asked += k.spec.Count
	u.pending.add(&k.class.shape, k.spec.Count)
	for _, h := range k.holds {
		u.held.add(&k.class.need, 1)
		if h.promise {
			u.load.add(&k.class.need, 1)
		}
		if k.class.master {
			u.masters.add(&k.class.need, 1)
		}
	}
}

func (s *Scheduler) recountNode(n *Node, own map[*App]*usage) error {
	var used, evicting, masters, promised vector
	for at, c := range n.containers {
		shape, u := &c.class.shape, own[c.App]
		if int(c.at) != at || c.state == released || slices.Contains(n.victims, c) == (c.state == running) {
			return fmt.Errorf("container %d is filed wrongly", c.seq)
		}
		used.add(shape, 1)
		u.used.add(shape, 1)
		u.containers++
		if c.state == running {
			u.load.add(shape, 1)
		} else {
			evicting.add(shape, 1)
		}
		if c.class.master {
			masters.add(shape, 1)
			u.masters.add(shape, 1)
		}
	}
	for _, p := range n.promises {
		promised.add(&p.need, 1)
	}
	byUser := masters
	for _, p := range append(slices.Clone(n.promises), n.reservation) {
		if p != nil && p.hold.ask.class.master {
			byUser.add(&p.need, 1)
		}
	}
	for _, held := range n.mastersOf {
		byUser.add(&held, -1)
	}
	if !byUser.isZero() {
		return fmt.Errorf("its users' masters are out by %v", byUser)
	}
	if got, want := [...]vector{n.used, n.evicting, n.masters, n.promised}, [...]vector{used, evicting, masters, promised}; got != want {
		return fmt.Errorf("totals are %v, recounted %v", got, want)
	}
	if room := n.prospect(); !promised.isZero() && !promised.fitsIn(new(room.plus(&promised, 1))) {
		return fmt.Errorf("promises %v that its victims won't free", promised)
	}
	free, freeing := n.free, n.freeing
	n.isFreeing = true
	if s.nodes.roomChanged(n); free != n.free || freeing != n.freeing {
		return fmt.Errorf("is indexed with %v and %v", free, freeing)
	}
	return nil
}

func (s *Scheduler) recountGroup(g *group) error {
	var wants classSet
	for e := g.children.head(); e != nil; e = e.next() {
		if next := e.next(); next != nil && !e.rank.before(&next.rank) {
			return fmt.Errorf("%v is ranked before %v", e.rank, next.rank)
		}
		wants.unite(&e.wants)
		if k := e.ask; k != nil {
			if k.wants.empty() == (k.app.running > 0 && k.grants() > len(k.holds)) || len(k.holds) > k.grants() {
				return fmt.Errorf("ask %d of %s wants %v", k.id, k.app.spec.ID, k.wants)
			}
			continue
		}
		if want := s.queues.standing(e.group); !e.group.byAge && e.rank.share != want {
			return fmt.Errorf("a share is ranked as %v, recounted %v", e.rank.share, want)
		}
		if err := s.recountGroup(e.group); err != nil {
			return err
		}
	}
	if !wants.equal(g.children.wants()) {
		return fmt.Errorf("children want %v, recounted %v", g.children.wants(), wants)
	}
	if wants.subtract(&g.blocked); !wants.equal(&g.wants) {
		return fmt.Errorf("a group wants %v, recounted %v", g.wants, wants)
	}
	return nil
}

// idleRoom finds, by trying every ask on every node, an ask that is allowed and fits in room that nothing holds.
func (s *Scheduler) idleRoom() error {
	for a := range s.apps.all {
		if a.waiting > 0 && a.fullLimit() == nil {
			return fmt.Errorf("%s could be admitted", a.spec.ID)
		}
		for _, k := range a.asks {
			if a.running == 0 || k.limitAgainst() != nil {
				continue
			}
			room := 0
			for _, n := range s.nodes.byName {
				free := n.capacity.plus(&n.used, -1)
				held, _ := s.nodes.names.vector(s.NodeUsage(n).Held)
				if n.spec.Unschedulable == "" && n.used.fitsIn(&n.capacity) && k.class.mayUse(n) {
					room += k.class.shape.timesIn(new(free.plus(&held, -1)), k.class.members)
				}
			}
			if room >= k.class.members {
				return fmt.Errorf("%s waits for %s, which fits", a.spec.ID, k.spec.describe())
			}
		}
	}
	return nil
}

func (s *classSet) equal(o *classSet) bool { return s.low == o.low && slices.Equal(s.high, o.high) }

// recountKinds checks, for each class with asks, all that is read from kinds and indexes against a walk over the nodes.
func (s *Scheduler) recountKinds() error {
	users := map[label]int{}
	for _, n := range s.nodes.byName {
		for key, value := range n.spec.Labels {
			users[label{key, value}]++
		}
	}
	for _, sel := range s.classes.selectors {
		for key, value := range sel.labels {
			users[label{key, value}]++
		}
	}
	if !maps.EqualFunc(s.nodes.labels, users, func(kept *labelled, n int) bool { return kept.users == n }) {
		return fmt.Errorf("the labels' users differ from the recounted %v", users)
	}
	s.nodes.kinds.update()
	lists := map[[2]any]bool{}
	for _, n := range s.nodes.byName {
		if n.spec.Unschedulable == "" {
			lists[[2]any{n.kind, n.free}] = true
		}
	}
	if s.nodes.kinds.lists != len(lists) {
		return fmt.Errorf("the kinds have %d lists, recounted %d", s.nodes.kinds.lists, len(lists))
	}
	for _, c := range s.classes.byID {
		if c == nil {
			continue
		}
		if err := s.recountClass(c); err != nil {
			return fmt.Errorf("class %v on %s: %w", c.need, c.selector.key, err)
		}
	}
	return nil
}

func (s *Scheduler) recountClass(c *class) error {
	var want roomCount
	var free, freeing []int
	var unusable []string
	known, idle, usable, beside, bestFit := 0, 0, 0, 0, math.Inf(-1)
	for _, n := range s.nodes.bySlot {
		if n == nil {
			continue
		}
		suits, avoided := c.selector.suits(&n.spec), slices.Contains(c.selector.avoided, n.spec.Name)
		if c.selector.allows(n) != (suits && !avoided) {
			return fmt.Errorf("the selector is wrong about %s", n.spec.Name)
		}
		if !suits || !c.shape.fitsIn(&n.capacity) {
			continue
		}
		if c.shape.fitsIn(&n.free) {
			free = append(free, n.slot)
		}
		if c.shape.fitsIn(&n.freeing) {
			freeing = append(freeing, n.slot)
		}
		times := c.shape.timesIn(&n.capacity, c.members)
		if known += times; avoided || n.spec.Unschedulable != "" {
			unusable = append(unusable, n.spec.Name+" is "+cmp.Or(n.spec.Unschedulable, "avoided by this application"))
			continue
		}
		if idle += times; n.usable {
			usable, beside = usable+times, beside+c.shape.timesIn(new(n.besideMasters()), c.members)
		}
		if want.nodes++; n.hasHold() {
			want.withHolds++
		}
		if !c.mayUse(n) {
			want.kept++
		}
		want.room, bestFit = min(want.room+s.finder.roomFor(c, n, c.members), c.members), max(bestFit, covers(&n.free, &c.shape))
	}
	got, noNode := s.explainer.countRoom(c), s.explainer.whyNoNode(c)
	want.mostFree = got.mostFree
	switch {
	case !slices.Equal(slices.Collect(c.free.slots(0)), free) || !slices.Equal(slices.Collect(c.freeing.slots(0)), freeing):
		return fmt.Errorf("the indexes differ from the recounted %v and %v", free, freeing)
	case (s.nodes.someWithRoom(c, 0, nil) == nil) != (free == nil):
		return fmt.Errorf("the kinds are wrong about the free room on %v", free)
	case got != want:
		return fmt.Errorf("its room is %+v, recounted %+v", got, want)
	case want.nodes > 0 && (covers(&got.mostFree.free, &c.shape) != bestFit || !c.selector.allows(got.mostFree)):
		return fmt.Errorf("%s is not the node with most free", got.mostFree.spec.Name)
	case (noNode == "") != (idle >= c.members) || noNode != "" && !strings.Contains(noNode, someOf(unusable)+";"):
		return fmt.Errorf("idle nodes hold %d and %v are unusable, yet its reason is %q", idle, unusable, noNode)
	case s.nodes.blockedByMasters(c) != (beside < c.members && usable >= c.members):
		return fmt.Errorf("it is wrong about masters, which leave room for %d of %d", beside, usable)
	case (s.feasibility.fitsNoNode(&Ask{}, c) == nil) != (known >= c.members):
		return fmt.Errorf("it is wrong about whether it fits the known nodes, which hold %d", known)
	}
	return nil
}
