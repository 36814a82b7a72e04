package scheduler

import (
	"maps"
	"slices"
)

// Node is a handle on a node.
type Node struct {
	// Owner is for the caller's own record.
	Owner any

	slot int // its number in every nodeSet; -1 once removed
	// usable is false while the node is unschedulable, or holds more than it has.
	usable, dirty bool
	// isFreeing is false only if freeing is zero.
	isFreeing bool
	// free is what the table's index of that name has for it, and so is freeing.
	free           vector
	capacity, used vector
	// promised is held for holds that preempt, and evicting is what their victims will give back.
	promised, evicting vector
	masters            vector
	// setAside is free room that waits for a new application's first ask.
	setAside vector
	// mastersOf has each user's part of masters, and the room that is held for more of theirs.
	mastersOf  map[string]vector
	containers []*Container
	// promises are served in order, and all before the reservation.
	promises    []*part
	reservation *part
	victims     []*Container
	searched    uint64 // the last search for victims that looked here
	freeing     vector
	// kind is nil while the node is not listed.
	kind    *kind
	counted counted
	spec    NodeSpec
}

// IsSpot reports whether a node with these labels may be taken away at short notice. App masters go there last.
func IsSpot(labels map[string]string) bool {
	value, labelled := labels["spot"]
	return labelled && value != "false"
}

// Spec returns what SetNode was last given.
func (n *Node) Spec() NodeSpec { return n.spec }

// SetNode adds a node, or updates the one of that name.
func (s *Scheduler) SetNode(spec NodeSpec) (*Node, error) {
	if err := spec.Capacity.Check(); err != nil {
		return nil, refuse(Invalid, "node %q: %v", spec.Name, err)
	}
	n := s.nodes.byName[spec.Name]
	if n != nil && n.spec.placesLike(spec) {
		n.spec = spec
		return n, nil
	}
	names, err := s.nodes.names.including(spec.Capacity)
	if err != nil {
		return nil, refuse(Invalid, "node %q: %v", spec.Name, err)
	}
	newResource := len(names) > len(s.nodes.names)
	s.nodes.names = names
	if n == nil {
		n = s.nodes.add(spec.Name)
	} else {
		s.listNode(n, false)
	}
	n.spec = spec
	n.capacity, _ = s.nodes.names.vector(spec.Capacity)
	s.listNode(n, true)
	s.nodes.roomChanged(n)
	s.nodes.markDirty(n)
	if newResource {
		for _, a := range s.apps.inOrder() {
			s.apps.reclassify(a)
		}
	}
	return n, nil
}

func (spec NodeSpec) placesLike(o NodeSpec) bool {
	return spec.Capacity.Equal(o.Capacity) && maps.Equal(spec.Labels, o.Labels) && spec.Rack == o.Rack &&
		spec.Exclusive == o.Exclusive && (spec.Unschedulable == "") == (o.Unschedulable == "")
}

// RemoveNode forgets a node and releases its containers, which it returns.
func (s *Scheduler) RemoveNode(n *Node) []*Container {
	if n.slot < 0 {
		return nil
	}
	s.listNode(n, false)
	dropped := slices.Clone(n.containers)
	for _, c := range dropped {
		s.Release(c)
	}
	s.nodes.remove(n)
	return dropped
}

// listNode tells all that depends on a node's spec that it has come into force, or is about to go out of it.
func (s *Scheduler) listNode(n *Node, listed bool) {
	if !listed {
		s.holds.dropOn(n)
	}
	s.nodes.list(n, listed)
	s.queues.resized, s.feasibility.nodesChanged, s.round.changed = true, true, true
}

func (n *Node) hasHold() bool { return n.reservation != nil || len(n.promises) > 0 }

// unpromised is the room that is free now, reserved or not.
func (n *Node) unpromised() vector {
	room := n.capacity
	room.add(&n.used, -1)
	room.add(&n.promised, -1)
	room.add(&n.setAside, -1)
	return room
}

// prospect is what unpromised will be once the victims are gone.
func (n *Node) prospect() vector {
	room := n.unpromised()
	room.add(&n.evicting, 1)
	return room
}

// besideMasters is the most room that waiting could bring. App masters don't count, as they may be what is waiting.
func (n *Node) besideMasters() vector { return n.capacity.plus(&n.masters, -1) }
