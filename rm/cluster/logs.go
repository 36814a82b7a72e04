package cluster

import (
	"slices"
	"time"

	"github.com/tidwall/btree"

	pb "github.com/bobbin/bobbin/proto"
)

// inherited reports whether an application may have had containers that this leader never heard of.
func (a *application) inherited() bool {
	summary, began := a.record.Application, a.cluster.began.UnixMilli()
	return summary.SubmittedMs <= began && (!a.over() || summary.FinishedMs >= began) && len(a.record.Attempts) > 0
}

// FindLogs asks which nodes may have an application's logs.
type FindLogs struct {
	Call[LogNodes]
	Target
	MastersOnly bool
	// Seen is that of the last answer, whose nodes need not be named again.
	Seen int
}

// LogNodes is the caller's own.
type LogNodes struct {
	// Names has the app masters' nodes first, and may repeat one.
	Names []string
	Seen  int
	Over  bool
	// Awaited may have some too, but have yet to tell this leader. Missed were lost before they did.
	Awaited, Missed *btree.Set[string]
	// TermAge is how long this leader has led.
	TermAge time.Duration
}

func (e *FindLogs) apply(c *Cluster) error {
	a, err := e.find(c)
	if err != nil {
		return err
	}
	found := LogNodes{Seen: len(a.nodes), Over: a.over(), TermAge: c.now, Awaited: new(btree.Set[string]), Missed: new(btree.Set[string])}
	for _, attempt := range a.record.Attempts {
		if attempt.Node != "" {
			found.Names = append(found.Names, attempt.Node)
		}
	}
	if !e.MastersOnly {
		found.Names = slices.Concat(found.Names, namesOf(a.nodes[min(e.Seen, len(a.nodes)):]), a.record.Nodes)
		if a.inherited() {
			found.Awaited, found.Missed = c.nodes.awaited.Copy(), c.nodes.missed.Copy()
		}
	}
	return e.answer(c, found)
}

// GetLogSource asks how one node stands with regard to an application's logs.
type GetLogSource struct {
	Call[LogSource]
	Target
	Node string
}

// LogSource is a node that may have logs.
type LogSource struct {
	// Address is its agent's, or empty if the node is lost or gone.
	Address string
	// Writing says that more may come.
	Writing bool
	// Awaited says that the node has yet to tell this leader what runs there.
	Awaited bool
	// Unsaved says that what a drain saved of its logs may not be all.
	Unsaved bool
}

func (e *GetLogSource) apply(c *Cluster) error {
	a, err := e.find(c)
	if err != nil {
		return err
	}
	n := c.nodes.byName[e.Node]
	source := LogSource{Writing: !a.over(), Unsaved: n != nil && n.logsUnsaved()}
	if n != nil && !n.lost() {
		source.Address, source.Awaited = n.record.Endpoint.AgentAddress, n.awaited
		source.Writing = source.Writing || slices.ContainsFunc(n.containers.all, func(c *container) bool { return c.application == a && c.booked != nil })
	}
	return e.answer(c, source)
}

// GetOutput asks what an application is known to have printed on each of some nodes, whose logs can't be read.
type GetOutput struct {
	Call[[]Output]
	Target
	MastersOnly bool
	Nodes       []string
}

// Output is one node's.
type Output struct {
	// Printed says that the exits that an ended application's record keeps show some.
	Printed bool
	// OwedNs is LogGap.EndedNs.
	OwedNs int64
}

func (e *GetOutput) apply(c *Cluster) error {
	a, err := e.find(c)
	if err != nil {
		return err
	}
	outputs := make([]Output, len(e.Nodes))
	for i, name := range e.Nodes {
		printed := func(c *pb.Container) bool { return c.Node == name && c.Exit.GetOutputEndedNs() > NoOutput }
		outputs[i] = Output{slices.ContainsFunc(a.record.Ended, printed), a.outputOwed(name, e.MastersOnly)}
	}
	return e.answer(c, outputs)
}

func (a *application) outputOwed(node string, mastersOnly bool) int64 {
	ended, known := a.relay.outputEnded[node]
	switch attempts := a.record.Attempts; {
	case mastersOnly && len(attempts) > 0 && attempts[len(attempts)-1].Node == node:
		return UnknownOutput
	case mastersOnly:
		return NoOutput
	case known:
		return ended
	case a.inherited() || a.relay.forgotten:
		return UnknownOutput
	default:
		return NoOutput
	}
}

// GetHosting asks how some applications stand with the calling node, which wants to fetch their files or send their logs.
type GetHosting struct {
	Call[Hosting]
	Node         *pb.Identity
	Applications []string
}

// Hosting is one node's.
type Hosting struct {
	Awaited, Attached bool
	// Address is its agent's.
	Address string
	// Of has an entry for each application that was asked after.
	Of []Hosted
	// Applications counts the live ones that it hosts, and Nodes those in the roster.
	Applications, Nodes int
}

// Hosted is the zero value for an application that is unknown.
type Hosted struct {
	User       string
	Here, Over bool
}

func (e *GetHosting) apply(c *Cluster) error {
	n, err := c.nodes.admit(e.Node)
	if err != nil {
		return err
	}
	hosting := Hosting{Of: make([]Hosted, len(e.Applications)), Nodes: len(c.nodes.byName)}
	if n != nil {
		hosting.Address = n.record.Endpoint.AgentAddress
		hosting.Awaited, hosting.Attached, hosting.Applications = n.awaited, n.link != nil, len(n.applications)
	}
	for i, id := range e.Applications {
		if a := c.applications.get(id); a != nil {
			hosting.Of[i] = Hosted{a.record.Application.User, n.hosts(a), a.over()}
		}
	}
	return e.answer(c, hosting)
}
