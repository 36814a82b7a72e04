package driver

import (
	"bytes"
	"fmt"
	"regexp"
	"strings"
	"time"

	"github.com/bobbin/bobbin/appmaster/internal/dag"
	"github.com/bobbin/bobbin/appmaster/settings"
	"github.com/bobbin/bobbin/internal/auth"
	"github.com/bobbin/bobbin/internal/mailbox"
	pb "github.com/bobbin/bobbin/proto"
	"github.com/bobbin/bobbin/shuffleservice/blocks"
)

// Apply takes what the cluster has to say.
func (d *Driver) Apply(events *pb.MasterEvents) {
	d.do(func() {
		if events.Registered != nil {
			d.scheduler.ClusterHas(int(events.Registered.Nodes))
		}
		for _, lease := range events.Leases {
			d.granted(lease)
		}
		for _, exit := range events.Exits {
			if r := d.containers[exit.Container]; r != nil {
				d.exited(r, exit)
			}
		}
		for _, warning := range events.Warnings {
			if r := d.containers[warning.Container]; r != nil && warning.Withdrawn {
				d.scheduler.WithdrawWarning(r.id)
			} else if r != nil {
				d.scheduler.Warn(r.id, warning.Reason)
			}
		}
		for _, change := range events.Nodes {
			d.nodeChanged(change)
		}
		for _, refusal := range events.Refusals {
			d.scheduler.Fail("the cluster refuses this job's executors: " + refusal.Reason)
		}
	})
}

// startTimeouts is how many times spark.network.timeout an executor has to fetch its files and join.
const startTimeouts = 5

func (d *Driver) granted(lease *pb.Lease) {
	container, node := lease.Grant.Container, lease.Endpoint.Node
	if d.containers[container] != nil {
		return
	}
	d.leases[node] = lease
	id, wanted := d.scheduler.Granted(node)
	if !wanted {
		d.config.Cluster.Release(container)
		return
	}
	r := &remote{id: id, container: container, node: node, outbox: mailbox.New[pb.ExecutorOrders]()}
	d.executors[id], d.containers[container] = r, r
	timeout := startTimeouts * min(settings.NetworkTimeout.Get(d.config.Settings), dag.Never/startTimeouts)
	r.overdue = time.AfterFunc(timeout, func() {
		d.do(func() {
			if r.hello == nil && d.executors[id] == r {
				d.config.Cluster.Release(container)
				d.exited(r, &pb.Exit{Cause: pb.Exit_CAUSE_OVER_TIME, Message: fmt.Sprintf(
					"it did not join within %v; main must call appmaster.Main at once, and large files may need a longer %s", timeout, settings.NetworkTimeout.Name)})
			}
		})
	})
	credentials := d.config.Credentials
	d.config.Cluster.Start(lease, &pb.ExecutorStart{
		Executor: int32(id), Application: credentials.Application, Driver: d.config.Address, Ca: credentials.Cluster.Ca,
		Token: d.keys.Sign(&pb.Identity{Kind: pb.Identity_KIND_CONTAINER, Container: container}).String(),
	})
}

func (d *Driver) exited(r *remote, exit *pb.Exit) {
	cause, blame := explain(exit), dag.Blameless
	switch {
	case exit.Cause == pb.Exit_CAUSE_NODE_FAULT:
		blame = dag.BlameNode
	case exit.Cause == pb.Exit_CAUSE_OVER_MEMORY:
		blame = dag.BlameTasks
	case exit.OwnFault(), exit.Cause == pb.Exit_CAUSE_EXITED: // No executor ends by itself with good reason.
		blame = dag.BlameProgram
	}
	d.forget(r, cause, exit.PeakMemoryBytes)
	if r.hello != nil {
		lost := fmt.Sprintf("lost executor %d on %s", r.id, r.node)
		if status := fmt.Sprint("status ", exit.Status()); !strings.Contains(exit.Summary(), status) {
			lost += " (exit " + status + ")"
		}
		d.notify(lost + ": " + cause)
	}
	d.scheduler.Exited(r.id, blame, cause)
}

// crashLine finds what Go's runtime, or an executor itself, said on dying. A stack trace may follow it.
var crashLine = regexp.MustCompile(`(?m)^(?:bobbin: (.*)|(panic: .*|fatal error: .*))$`)

// explain says in a line why an executor ended.
func explain(exit *pb.Exit) string {
	tail := bytes.TrimSpace(exit.StderrTail)
	words := tail[bytes.LastIndexByte(tail, '\n')+1:]
	if match := crashLine.FindSubmatch(tail); match != nil {
		words = bytes.Join(match[1:], nil)
	}
	if len(words) == 0 || exit.Cause != pb.Exit_CAUSE_EXITED || exit.Signal != 0 {
		return exit.Summary()
	}
	return exit.Summary() + ": " + strings.ToValidUTF8(string(words), "\uFFFD")
}

func (d *Driver) dismiss(e dag.Dismiss) {
	r := d.executors[e.Executor]
	d.config.Cluster.Release(r.container)
	d.forget(r, e.Reason, 0)
}

func (d *Driver) forget(r *remote, reason string, peakMemory int64) {
	r.hangUp()
	delete(d.executors, r.id)
	delete(d.containers, r.container)
	d.log.add(d.now, &pb.Event{What: &pb.Event_ExecutorRemoved{ExecutorRemoved: &pb.ExecutorRemoved{
		Executor: int32(r.id), Reason: shorten(reason), PeakMemoryBytes: peakMemory,
	}}})
}

func (d *Driver) nodeChanged(change *pb.NodeChange) {
	if lease := d.leases[change.Node]; lease != nil && change.Endpoint != nil {
		d.leases[change.Node] = &pb.Lease{Endpoint: change.Endpoint, NodeToken: lease.NodeToken}
	}
	switch change.State {
	case pb.NodeChange_RUNNING:
		d.scheduler.Resume(change.Node)
	case pb.NodeChange_DRAINING:
		d.scheduler.Drain(change.Node)
	case pb.NodeChange_LOST:
		d.scheduler.NodeLost(change.Node)
	}
}

// removeShuffle asks each node's shuffle service, or an executor there if the job does without the service.
// What can't be removed now goes with the application.
func (d *Driver) removeShuffle(e dag.RemoveShuffle) {
	onNode := map[string]dag.ExecutorID{}
	if !settings.ShuffleService.Get(d.config.Settings) {
		for id, r := range d.executors {
			if r.hello != nil && !r.lost {
				onNode[r.node] = id
			}
		}
	}
	shuffle := blocks.Shuffle{AppAttempt: uint32(d.config.Credentials.Attempt), ID: uint32(e.Stage)}
	for _, node := range e.Nodes {
		if id, ok := onNode[node]; ok {
			orders := d.ordersFor(id)
			orders.RemoveShuffles = append(orders.RemoveShuffles, e.Stage)
		} else if lease := d.leases[node]; lease.Endpoint.ShuffleAddress != "" {
			source := &blocks.Source{Address: lease.Endpoint.ShuffleAddress, ServerName: auth.NodeServer(node), Token: lease.NodeToken}
			d.workers.Go(func() { _ = d.shuffles.Remove(d.closing, source, shuffle) })
		}
	}
}
