package scheduler

import (
	"time"

	"github.com/bobbin/bobbin/internal/resource"
)

const coresName, memoryName = "cores", "memory"

func expand(path, user, group string) string { return path }

// Scheduler holds the cluster's queues, nodes and applications.
type Scheduler struct{}

// Node is a handle. Owner is the caller's own record.
type Node struct{ Owner any }

// App is a handle. Owner is the caller's own record.
type App struct{ Owner any }

// Container is a handle. Owner is the caller's own record; the other fields are read-only.
type Container struct {
	Owner any
	App   *App
	Node  *Node
	AskID int64
}

func (c *Container) Shape() resource.Amount   { return resource.Amount{} }
func (c *Container) Master() bool             { return false }
func (c *Container) Gang() bool               { return false }
func (c *Container) TimeLimit() time.Duration { return 0 }
func (c *Container) KillAt() time.Duration    { return 0 }
func (c *Container) PreemptedFor() string     { return "" }
func (n *Node) Spec() NodeSpec                { return NodeSpec{} }
func (a *App) Queue() string                  { return "" }
func (a *App) TimeLimit() time.Duration       { return 0 }

func New(config Config) (*Scheduler, error)          { return &Scheduler{}, config.Check() }
func (s *Scheduler) Config() Config                  { return Config{} }
func (s *Scheduler) CheckConfig(config Config) error { return nil }
func (s *Scheduler) Configure(config Config) error   { return nil }

// SetRecovering: while on, nothing is preempted and no ask is refused for want of a node.
func (s *Scheduler) SetRecovering(on bool) {}

// SetNode adds a node, or updates the one of that name.
func (s *Scheduler) SetNode(spec NodeSpec) (*Node, error) { return &Node{}, nil }

// RemoveNode forgets a node and releases its containers, which it returns.
func (s *Scheduler) RemoveNode(n *Node) []*Container { return nil }

// Place changes nothing: it returns the queue that the application would get, or a *Refusal of it or of an ask.
func (s *Scheduler) Place(spec AppSpec, asks ...Ask) (string, error) { return "", nil }

// AddApp places and adds an application. It never fails for a recovered one.
func (s *Scheduler) AddApp(spec AppSpec) (*App, error) { return &App{}, nil }

// RemoveApp drops the asks; containers hold their room until released.
func (s *Scheduler) RemoveApp(a *App) {}

// CheckMove changes nothing: it returns the path of the queue, or why user may not move a there.
func (s *Scheduler) CheckMove(a *App, queue, user string, groups []string, clusterAdmin bool) (string, error) {
	return "", nil
}

// MoveApp moves an application to a path that CheckMove returned.
func (s *Scheduler) MoveApp(a *App, path string) {}

// AddAsk changes the outstanding count of ask id by ask.Count, not below 0. With Count <= 0 the other fields are ignored.
func (s *Scheduler) AddAsk(a *App, id int64, ask Ask) error { return nil }

// SetAsk replaces ask id, count included.
func (s *Scheduler) SetAsk(a *App, id int64, ask Ask) error { return nil }
func (s *Scheduler) ClearAsks(a *App)                       {}

// Avoid replaces the nodes on which the application gets nothing.
func (s *Scheduler) Avoid(a *App, nodes []string) {}

// Recover books a container that an agent reports, even if that overbooks the node.
func (s *Scheduler) Recover(a *App, n *Node, spec ContainerSpec) *Container { return &Container{} }

// Release frees a container's room. A second call does nothing.
func (s *Scheduler) Release(c *Container)                  {}
func (s *Scheduler) Schedule(now time.Duration) *Decisions { return &Decisions{Wake: Never} }

// Why says what the application waits for; it is empty if it waits for nothing.
func (s *Scheduler) Why(a *App) string { return "" }

// Queues lists every queue, parents first, starting with Root (whose Max is the cluster).
func (s *Scheduler) Queues() []QueueUsage        { return nil }
func (s *Scheduler) NodeUsage(n *Node) NodeUsage { return NodeUsage{} }
func (s *Scheduler) AppUsage(a *App) AppUsage    { return AppUsage{} }

// Headroom is how much more the application could get now (YARN's availableResources).
func (s *Scheduler) Headroom(a *App) resource.Amount                               { return resource.Amount{} }
func (s *Scheduler) MayAdminister(user string, groups []string, queue string) bool { return false }
