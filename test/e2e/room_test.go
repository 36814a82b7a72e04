package e2e

import (
	"strings"
	"testing"

	"github.com/bobbin/bobbin/test/cluster"
)

// awaitStart fails at once if the application is held back by a limit.
func awaitStart(s cluster.Shell, id string) {
	s.T.Helper()
	s.AwaitApp(id, "runs", func(app cluster.Application) bool {
		if strings.Contains(app.Waiting, "masterShare") || strings.Contains(app.Waiting, "to be admitted") {
			s.T.Fatalf("another user keeps it %s", app.Waiting)
		}
		return app.State == "SUCCEEDED"
	})
}

func TestAFloodOfJobsLeavesRoomForOtherUsers(t *testing.T) {
	t.Parallel()
	for limit, flags := range map[string]string{"masterShare": "--master-share 50%", "maxRunningApps": "--master-share 100% --max-running-apps 5"} {
		t.Run(limit, func(t *testing.T) {
			// Half of it holds four of run's app masters.
			c := sharedNode(t, "8", "1g")
			queueCommand(c.Shell, "set default "+flags).Expect(0)
			hog, other := c.AddUser("hog"), c.AddUser("bo")
			var flood []string
			for range 7 {
				flood = append(flood, hog.Detach("run", "--memory", "16m", "--", "sleep", "600"))
			}
			for _, id := range flood[:4] {
				awaitContainers(hog, id, 2)
			}
			awaitStart(other, other.Detach("run", "--memory", "16m", "--", "true"))

			wantText(t, hog.Must("app", "why", flood[6]).Stdout, `user "hog"`)
			status := c.Must("admin", "status")
			wantText(t, status.Stdout+status.Stderr, limit, `user "hog"`)
			for _, id := range flood[:4] {
				if app := hog.App(id); app.Attempt != 1 || app.State != "RUNNING" {
					t.Errorf("a running job paid for it: %+v", app)
				}
			}
		})
	}
}
