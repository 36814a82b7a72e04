package scheduler

import "slices"

// selector is the nodes that an ask may use, whatever their size and load.
type selector struct {
	key     string
	labels  map[string]string
	avoided []string // sorted
	// missing is resources that no node has.
	missing []string
	// The nodes that suit it are those in all of these sets, which the node table keeps current. There is at least one.
	sets []*nodeSet
}

// suits leaves aside what the application avoids for now.
func (sel *selector) suits(n *NodeSpec) bool {
	return len(sel.missing) == 0 && labelsSuit(sel.labels, n.Labels, n.Exclusive)
}

func (sel *selector) avoids(n *Node) bool {
	if len(sel.avoided) == 0 {
		return false
	}
	_, found := slices.BinarySearch(sel.avoided, n.spec.Name)
	return found
}

func (sel *selector) allows(n *Node) bool {
	for _, set := range sel.sets {
		if !set.has(n.slot) {
			return false
		}
	}
	return !sel.avoids(n)
}

func labelsSuit(wanted, labels map[string]string, exclusive bool) bool {
	for key, value := range wanted {
		if has, ok := labels[key]; !ok || has != value {
			return false
		}
	}
	return !exclusive || len(wanted) > 0
}

type label struct{ key, value string }

// labelled is the nodes that have one label.
type labelled struct {
	nodes nodeSet
	kinds map[*kind]struct{}
	// users counts its nodes, and the selectors that point to it.
	users int
}

// labelIndex has each label for as long as a node or a selector does, since a selector must see nodes that join later.
type labelIndex map[label]*labelled

func (x labelIndex) acquire(l label) *labelled {
	if x[l] == nil {
		x[l] = &labelled{kinds: map[*kind]struct{}{}}
	}
	x[l].users++
	return x[l]
}

func (x labelIndex) release(l label) {
	if x[l].users--; x[l].users == 0 {
		delete(x, l)
	}
}

// add and remove must be called while the node is in its kind.
func (x labelIndex) add(n *Node) {
	for key, value := range n.spec.Labels {
		with := x.acquire(label{key, value})
		with.nodes.put(n.slot, true)
		with.kinds[n.kind] = struct{}{}
	}
}

func (x labelIndex) remove(n *Node) {
	for key, value := range n.spec.Labels {
		with := x[label{key, value}]
		if with.nodes.put(n.slot, false); n.kind.nodes == 1 {
			delete(with.kinds, n.kind)
		}
		x.release(label{key, value})
	}
}
