package nodeagent_test

import (
	"testing"
	"time"

	pb "github.com/bobbin/bobbin/proto"
)

func TestANoticeSparesExecutorsAndAKillHastensIt(t *testing.T) {
	n := newNode(t)
	a := n.app(1, alice)
	start := func(label, name string) string {
		spec := shell(`trap 'echo $$ >%s' TERM; echo $$ >%s; while :; do sleep 0.02; done`, n.path(name+".term"), n.path(name))
		spec.Label = label
		id := a.start(spec)
		n.awaitPID(name)
		return id
	}
	executor, task, unstarted := start("executor 1", "executor"), start("task 0", "task"), a.grant()
	orders := new(pb.NodeOrders)
	for _, id := range []string{executor, task, unstarted} {
		orders.Notices = append(orders.Notices, &pb.Kill{Container: id, Cause: pb.Exit_CAUSE_DRAINED, Message: "drained", DueInMs: time.Hour.Milliseconds()})
	}
	n.order(orders)
	expect(t, "a grant never started", n.exit(unstarted).GetNeverStarted(), true)
	n.awaitPID("task.term")

	n.kill(task)
	expect(t, "the task never started", a.expectExit(task, pb.Exit_CAUSE_DRAINED, 137, "drained").GetNeverStarted(), false)
	expect(t, "the executor was signalled", exists(n.path("executor.term")), false)
}
