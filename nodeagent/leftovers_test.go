package nodeagent_test

import (
	"strings"
	"testing"

	pb "github.com/bobbin/bobbin/proto"
)

// Without cgroup.kill, the keeper forbids forks before it kills, and the kernel counts each that it refuses.
func TestAFailureIsNotBlamedOnTheForksThatTheKeeperForbade(t *testing.T) {
	n := newNode(t)
	n.needCgroups()
	a := n.app(1, alice)
	for range 20 {
		id := a.start(shell("for i in 1 2 3 4 5 6 7 8; do (while :; do (:); done) & done; exit 3"))
		if message := a.expectExit(id, pb.Exit_CAUSE_EXITED, 3, "").GetMessage(); strings.Contains(message, "processes") {
			t.Fatalf("it is said that %s", message)
		}
	}
}
