package scheduler

import (
	"fmt"
	"math"
	"time"

	"github.com/bobbin/bobbin/internal/resource"
)

// Never is the Wake of a scheduler that has nothing to do until the next event.
const Never = time.Duration(math.MaxInt64)

// NodeSpec describes a node.
type NodeSpec struct {
	Name     string
	Capacity resource.Amount
	Labels   map[string]string
	Rack     string
	// Exclusive keeps the node for asks that require at least one of its labels.
	Exclusive bool
	// Unschedulable, when not empty, says why the node takes no new containers: "draining", "lost", "unhealthy: ...".
	// Such a node is still known, so an ask that only it could hold waits and is not refused.
	Unschedulable string
}

// AppSpec describes an application.
type AppSpec struct {
	ID     string
	User   string
	Groups []string
	// Queue is the queue asked for. Empty or "default" leaves the choice to the placement rules.
	Queue string
	// Priority orders the applications of one queue, highest first.
	Priority int32
	// TimeLimit counts from the first grant. Zero means the queue's limit, if any.
	TimeLimit time.Duration
	// YARN marks an application that speaks YARN's protocols. Its asks are rounded as its queue says.
	YARN bool
	// Expected, if known, is the first ask that its app master will make.
	Expected *Ask
	// Recovered marks an application that was accepted earlier: Queue is its queue's path, and nothing is checked.
	Recovered bool
	// Running marks a recovered application that had begun to run, at Started (which may be negative).
	Running bool
	Started time.Duration
}

// Ask is a request for containers that are all alike.
type Ask struct {
	Shape resource.Amount
	Count int
	// Priority orders the asks of one application, highest first.
	Priority int32
	// Master marks the container of a managed app master. An unmanaged application never asks for one.
	Master bool
	// Gang makes the containers start all at once, and be preempted all at once.
	Gang bool
	// Labels must all be on the node. With none, the ask gets its queue's default.
	Labels map[string]string
	// TaskLabels are those that an app master is going to ask for. It takes them if its queue requires a label.
	TaskLabels map[string]string
	// Nodes are tried first, then Racks and the racks of Nodes, then any node.
	Nodes, Racks []string
	// TimeLimit counts from each container's grant. It lets the container use reserved room that is not yet needed.
	TimeLimit time.Duration

	// given is nil unless resolve has changed Shape or Labels.
	given *givenAsk
}

// ContainerSpec describes a container that an earlier leader granted.
type ContainerSpec struct {
	AskID        int64
	Shape        resource.Amount
	Master, Gang bool
	// Started is when it was granted (which may be negative).
	Started, TimeLimit time.Duration
}

// Decisions is what one call of Schedule decided. It is valid until the next call.
type Decisions struct {
	// Admitted applications have passed the limits on running applications.
	Admitted []*App
	// Granted containers hold their room from now on. The members of a gang are adjacent.
	Granted []*Container
	// Warned containers will be preempted at their KillAt, unless they end or are spared first.
	Warned []*Container
	// Spared containers were warned by an earlier call and may now go on.
	Spared []*Container
	// Preempted containers must be killed now. PreemptedFor says why.
	Preempted []*Container
	// Expired containers and ExpiredApps have passed their time limits and must be killed now.
	Expired     []*Container
	ExpiredApps []*App
	// Refused asks were accepted earlier, but turn out never to fit. They have been dropped.
	Refused []RefusedAsk
	// Wake is when to call Schedule again if nothing happens first: now if work is left over, or Never.
	Wake time.Duration
}

// RefusedAsk is an ask that was dropped because it can never be met.
type RefusedAsk struct {
	App   *App
	AskID int64
	Err   *Refusal
}

// Refusal is the error for a request that the scheduler turns down. Its text is meant for the user.
type Refusal struct {
	Kind RefusalKind
	Text string
}

func (r *Refusal) Error() string { return r.Text }

// RefusalKind says what sort of request was refused.
type RefusalKind int

// The kinds of refusal.
const (
	Invalid      RefusalKind = iota // malformed, or past a stated limit
	UnknownQueue                    // no such queue, or one that holds only other queues
	Denied                          // by an access list
	QueueStopped                    // the queue takes no new applications
	QueueFull                       // the queue holds as many applications as it may
	NeverFits                       // over a fixed cap, or too large for every node
)

func refuse(kind RefusalKind, format string, args ...any) *Refusal {
	return &Refusal{Kind: kind, Text: fmt.Sprintf(format, args...)}
}

// QueueUsage is a snapshot of one queue, its descendants included.
type QueueUsage struct {
	Path     string // Root for the whole cluster
	Leaf     bool
	OnDemand bool // made by a placement rule, and gone once empty
	Stopped  bool // itself or through an ancestor
	Order    Order
	Weight   float64
	LabelPolicy
	// Guaranteed and Max are what the settings come to on today's cluster. With no cap, and for Root, Max is the cluster.
	Guaranteed, Max resource.Amount
	// Held is room kept for waiting asks. Pending is all that is asked for and not yet granted.
	Used, Masters, Held, Pending  resource.Amount
	Containers, PendingContainers int
	// WaitingApps have not been admitted yet.
	RunningApps, WaitingApps int
}

// NodeUsage is a snapshot of one node.
type NodeUsage struct {
	// Held is room kept for waiting asks.
	Used, Held resource.Amount
	Containers int
}

// AppUsage is a snapshot of one application.
type AppUsage struct {
	Used, Pending                 resource.Amount
	Containers, PendingContainers int
}
