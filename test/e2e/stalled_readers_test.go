package e2e

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/bobbin/bobbin/client"
	pb "github.com/bobbin/bobbin/proto"
	"github.com/bobbin/bobbin/test/cluster"
	"github.com/bobbin/bobbin/test/must"
)

const floodLines = 2_000_000

// flood starts a job that has printed 15 MB, and goes on running.
func flood(t *testing.T, user cluster.Shell) string {
	t.Helper()
	id := user.Detach("run", "--", "sh", "-c", fmt.Sprintf("seq %d; sleep 600", floodLines))
	cluster.Eventually(t, "all is printed", func() bool { return user.Must("app", "logs", id, "--tail", "1").Stdout == fmt.Sprintln(floodLines) })
	return id
}

// stall opens a connection that follows logs, reads one batch, and no more.
func stall(t *testing.T, user cluster.Shell, id string) error {
	t.Helper()
	stream, err := user.Client().Applications.Logs(t.Context(), &pb.LogRequest{Application: id, Follow: true})
	if err == nil {
		_, err = stream.Recv()
	}
	return err
}

func wantNamed(t *testing.T, c *cluster.Cluster, heavy, light string) {
	t.Helper()
	warnings := c.Must("admin", "status").Stdout
	if wantText(t, warnings, heavy+" held the most", "rm.streamMemory"); strings.Contains(warnings, light+" held") {
		t.Fatalf("%s is named:\n%s", light, warnings)
	}
}

func TestStalledReadersAreBoundedAndNamed(t *testing.T) {
	t.Parallel()
	c := cluster.Start(t, "--nodes", "1", "--cores", "4")
	ada, bob := c.AddUser("ada"), c.AddUser("bob")
	heavy, light := flood(t, ada), flood(t, bob)
	var refusal error
	for readers := 1; readers <= 200 && refusal == nil; readers++ {
		refusal = stall(t, ada, heavy)
		for daemon, bound := range map[string]float64{"rm-1": 600, "agent-1": 400} {
			if used := cluster.MemoryMiB(c.PID(daemon), "VmHWM"); used > bound {
				t.Fatalf("%d stalled readers took %s to %.0f MiB", readers, daemon, used)
			} else if readers == 75 || refusal != nil {
				t.Logf("%d stalled readers: %s has had %.0f MiB", readers, daemon, used)
			}
		}
	}
	if status.Code(refusal) != codes.ResourceExhausted || !strings.Contains(refusal.Error(), "ada held the most") {
		t.Fatalf("got %v", refusal)
	}
	for range 10 {
		must.Succeed(t, stall(t, bob, light))
	}
	wantNumbers(t, bob.Must("app", "logs", light).Stdout, floodLines)
	wantNumbers(t, bob.Must("run", "--", "seq", "1000").Stdout, 1000)
	wantNamed(t, c, "ada", "bob")
	ada.Must("app", "kill", heavy)
}

func TestEveryKindOfStreamDrawsOnTheSameBudget(t *testing.T) {
	t.Parallel()
	c := cluster.Start(t, "--nodes", "1", "--cores", "8", "--set", "rm.streamMemory=16m")
	bob := c.AddUser("bob")
	light := flood(t, bob)
	for name, open := range map[string]func(*testing.T, cluster.Shell, string) func(){
		"watcher": func(t *testing.T, user cluster.Shell, id string) func() {
			connection := user.Client()
			return func() {
				for range 100 {
					_, _ = connection.Applications.Watch(t.Context(), &pb.ApplicationRef{Application: id}) // The last are refused.
				}
			}
		},
		"downloader": func(t *testing.T, user cluster.Shell, id string) func() {
			s := openSite(t, user)
			return func() {
				request, err := http.NewRequestWithContext(t.Context(), http.MethodGet, s.base+"/api/v1/applications/"+id+"/logs.txt", nil)
				must.Succeed(t, err)
				request.Header.Set("Authorization", "Bearer "+s.token)
				if response, err := s.client.Do(request); err == nil {
					t.Cleanup(func() { _ = response.Body.Close() })
				}
			}
		},
		"master": func(t *testing.T, user cluster.Shell, _ string) func() { return deafMaster(t, user) },
	} {
		t.Run(name, func(t *testing.T) {
			c := c.In(t)
			user := c.AddUser(name)
			more := open(t, user, flood(t, user))
			cluster.Eventually(t, "the budget runs short", func() bool {
				more()
				return strings.Contains(c.Must("admin", "status").Stdout, name+" held the most")
			})
			wantNumbers(t, c.AddUser(name+"s-friend", "--admin").Must("app", "logs", light).Stdout, floodLines)
		})
	}
}

// deafMaster registers an app master that reads nothing. Each call of the result has it ask for what is refused.
func deafMaster(t *testing.T, user cluster.Shell) func() {
	t.Helper()
	connection := user.Client()
	submitted, err := connection.Submit(t.Context(), &pb.Submission{Name: "deaf"})
	must.Succeed(t, err)
	profile := connection.Profile
	profile.Token = submitted.Credentials.Token
	attempt, err := client.Connect(profile)
	must.Succeed(t, err)
	t.Cleanup(attempt.Close)
	stream, err := pb.NewMastersClient(attempt).Negotiate(t.Context())
	must.Succeed(t, err)
	must.Succeed(t, stream.Send(&pb.MasterUpdate{Register: &pb.Register{Protocol: pb.Protocol}}))
	return func() {
		_ = stream.Send(&pb.MasterUpdate{Asks: slices.Repeat([]*pb.Ask{{Id: -1}}, 30_000)}) // In the end it is cut off.
	}
}

func TestAServiceAccountFollowsHundredsOfJobs(t *testing.T) {
	t.Parallel()
	c := cluster.Start(t, "--nodes", "1")
	id := c.Detach("run", "--", "sh", "-c", "echo begun; sleep 600")
	for range 500 {
		connection := c.Client()
		watch, err := connection.Applications.Watch(t.Context(), &pb.ApplicationRef{Application: id})
		must.Succeed(t, err)
		_, err = watch.Recv()
		must.Succeed(t, err)
		logs, err := connection.Applications.Logs(t.Context(), &pb.LogRequest{Application: id, Follow: true})
		must.Succeed(t, err)
		_, err = logs.Recv()
		must.Succeed(t, err)
	}
	t.Logf("the manager has %.0f MiB", cluster.MemoryMiB(c.PID("rm-1"), "VmRSS"))
	if warnings := c.Must("admin", "status").Stdout; strings.Contains(warnings, "held the most") {
		t.Fatal(warnings)
	}
}
