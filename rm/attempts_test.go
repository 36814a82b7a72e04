package rm

import (
	"strings"
	"testing"
	"time"

	pb "github.com/bobbin/bobbin/proto"
	"github.com/bobbin/bobbin/test/must"
)

func TestKeptContainersAndTheirExitsPassToTheNextAttempt(t *testing.T) {
	c := startCluster(t, nil)
	agent, submission := c.attach("node-1", nil), managed()
	submission.KeepContainers, submission.MaxAttempts = true, 3
	must.Get(c.Submit(c.ctx, submission))
	first := agent.launch(1)
	leases := must.Get(c.tryRegister(first.Credentials)).lease(2)
	running, ended := leases[0].Grant, leases[1].Grant
	agent.exit(&pb.Exit{Container: first.Grant.Container, Code: 1})
	agent.exit(&pb.Exit{Container: ended.Container, Code: 7})
	second := agent.launch(2)

	check := func(when string) {
		got := must.Get(c.tryRegister(second.Credentials)).until(func(e *pb.MasterEvents) bool { return len(e.Exits) > 0 })
		if len(got.Leases) != 1 || got.Leases[0].Grant.Container != running.Container || !got.Leases[0].Earlier || len(got.Exits) != 1 || got.Exits[0].Code != 7 {
			t.Errorf("%s, the second app master is told %v", when, got)
		}
		if len(agent.orders.Kills) > 0 {
			t.Errorf("%s, the agent is told %v", when, agent.orders.Kills)
		}
	}
	check("at first")
	c.restart()
	agent = c.attach("node-1", []*pb.Grant{running, second.Grant}, &pb.Exit{Container: first.Grant.Container, Code: 1}, &pb.Exit{Container: ended.Container, Code: 7})
	check("after a failover")
}

func TestHowManyAttemptsAnApplicationGets(t *testing.T) {
	for name, test := range map[string]struct {
		allowed     int32
		validityMs  int64
		cause       pb.Exit_Cause
		attempts    int
		diagnostics string
	}{
		"more than fifty":          {allowed: 60, attempts: 60, diagnostics: "attempt 60"},
		"within the interval":      {allowed: 3, validityMs: 3_600_000, attempts: 3, diagnostics: "attempt 3"},
		"more than are remembered": {allowed: 1000, validityMs: 3_600_000, attempts: 100, diagnostics: "attempt 100"},
		"lost again and again":     {allowed: 1, cause: pb.Exit_CAUSE_LOST, attempts: 50, diagnostics: "50 times in a day"},
	} {
		t.Run(name, func(t *testing.T) {
			c := startCluster(t, nil)
			agent, submission := c.attach("node-1", nil), managed()
			submission.MaxAttempts, submission.FailureValidityMs = test.allowed, test.validityMs
			id := must.Get(c.Submit(c.ctx, submission)).Application
			for number := range test.attempts {
				agent.exit(&pb.Exit{Container: agent.launch(number + 1).Grant.Container, Cause: test.cause, Code: 1})
			}
			if ended := must.Get(c.Wait(c.ctx, id)); ended.State != pb.Application_FAILED || !strings.Contains(ended.Diagnostics, test.diagnostics) {
				t.Errorf("got %v", ended)
			}
		})
	}
}

func TestOldFailuresExpire(t *testing.T) {
	c := startCluster(t, nil)
	agent, submission := c.attach("node-1", nil), managed()
	submission.MaxAttempts, submission.FailureValidityMs = 2, 1
	id := must.Get(c.Submit(c.ctx, submission)).Application
	for number := 1; number <= 105; number++ {
		launch := agent.launch(number)
		eventually(t, "the last failure has expired", func() bool { return time.Now().UnixMilli() > launch.Grant.GrantedMs+1 })
		agent.exit(&pb.Exit{Container: launch.Grant.Container, Code: 1})
	}
	agent.launch(106)
	if attempts := c.get(id).Details.Attempts; len(attempts) != 100 || attempts[0].Number != 7 {
		t.Errorf("%d attempts are remembered, from %v", len(attempts), attempts[0])
	}
}
