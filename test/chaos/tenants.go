package chaos

import (
	"context"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"github.com/bobbin/bobbin/internal/pause"
	pb "github.com/bobbin/bobbin/proto"
	"github.com/bobbin/bobbin/test/cluster"
	"github.com/bobbin/bobbin/test/must"
)

// tenant is a careless user. Whatever the cluster answers them is fine: what counts is what happens to others.
type tenant struct {
	cluster.Shell
	name string
	busy sync.Mutex
}

// misdeeds go on until their context ends, or leave applications that do.
var misdeeds = []struct {
	kind   string
	commit func(*tenant, context.Context)
}{
	{"disk hog", (*tenant).fillDisks}, {"output flood", (*tenant).floodOutput}, {"upload flood", (*tenant).floodUploads},
	{"bad launch", (*tenant).launchBadly}, {"stalled readers", (*tenant).stallReaders}, {"submit loop", (*tenant).submitInALoop},
}

func (s *Site) pickMisdeed(random *rand.Rand) Fault {
	t, misdeed := s.tenants[random.IntN(len(s.tenants))], misdeeds[random.IntN(len(misdeeds))]
	return Fault{Kind: misdeed.kind, tenant: t, target: "by " + t.name, begin: func() func() { return t.misbehave(misdeed.commit) }}
}

// AddTenants gives the site the users that a careless Plan needs.
func (s *Site) AddTenants(names ...string) {
	for _, name := range names {
		t := &tenant{Shell: s.Shell, name: name}
		t.Profile = filepath.Join(s.Dir, name+".yaml")
		s.Must("admin", "user", "add", name, "--out", t.Profile)
		s.tenants = append(s.tenants, t)
	}
}

// misbehave returns what stops it, and kills the tenant's applications.
func (t *tenant) misbehave(commit func(*tenant, context.Context)) (mend func()) {
	ctx, stop := context.WithCancel(t.T.Context())
	var doing sync.WaitGroup
	doing.Go(func() { commit(t, ctx) })
	return func() {
		stop()
		doing.Wait()
		t.killAll()
	}
}

func (t *tenant) killAll() {
	connected, ctx := t.Client(), t.T.Context()
	defer connected.Close()
	live := &pb.ListApplications{User: t.name, States: []pb.Application_State{pb.Application_PENDING, pb.Application_RUNNING}}
	cluster.Eventually(t.T, t.name+" has no applications", func() bool {
		list, err := connected.Applications.List(ctx, live)
		for _, app := range list.GetApplications() {
			_, _ = connected.Applications.Kill(ctx, &pb.KillApplication{Application: app.Id}) // The next list tells.
		}
		return err == nil && len(list.Applications) == 0
	})
}

// detach returns the application's id, if it was taken.
func (t *tenant) detach(args ...string) string {
	return applicationID.FindString(t.Run(slices.Concat([]string{"run", "--detach"}, args)...).Stdout)
}

func (t *tenant) fillDisks(context.Context) {
	t.detach("--tasks", "6", "--retries", "3", "--scratch", "--", "sh", "-c", "cat /dev/zero >big; sleep 600")
}

// floodOutput prints, in all, twice what a disk holds, and in text that packs badly.
func (t *tenant) floodOutput(context.Context) {
	t.detach("--tasks", "3", "--", "sh", "-c", "head -c 1M /dev/urandom | base64 >$BOBBIN_CONTAINER; "+
		"for i in $(seq 256); do cat $BOBBIN_CONTAINER; sleep 0.02; done; rm $BOBBIN_CONTAINER; sleep 600")
}

// floodUploads keeps each upload in use.
func (t *tenant) floodUploads(ctx context.Context) {
	file := must.Get(os.Create(filepath.Join(t.Dir, t.name+".upload")))
	defer func() { _ = file.Close() }()
	must.Do(file.Truncate(48 << 20))
	for pause.For(ctx, 100*time.Millisecond) {
		must.Get(file.WriteAt([]byte(time.Now().String()), 0))
		t.detach("--files", file.Name(), "--", "sleep", "600")
	}
}

func (t *tenant) launchBadly(ctx context.Context) {
	script := filepath.Join(t.Dir, t.name+".sh")
	must.Do(os.WriteFile(script, []byte("#!/bin/bash/\necho never\n"), 0o700))
	commands := []string{script, t.Dir, filepath.Join(script, "beneath"), "no-such-command"}
	for i := 0; ctx.Err() == nil; i++ {
		t.detach("--tasks", "100", "--retries", "2", "--", commands[i%len(commands)])
		pause.For(ctx, time.Second)
	}
}

func (t *tenant) stallReaders(ctx context.Context) {
	id := t.detach("--", "sh", "-c", "seq 6000000; sleep 600")
	for i := 0; id != "" && i < 75 && pause.For(ctx, 20*time.Millisecond); i++ {
		connected := t.Client()
		defer connected.Close()
		_, _ = connected.Applications.Logs(ctx, &pb.LogRequest{Application: id, Follow: true, Pace: i%2 == 0})
	}
	<-ctx.Done()
}

func (t *tenant) submitInALoop(ctx context.Context) {
	job := cluster.Job(t.T, "test/jobs/tasks")
	for i := 0; pause.For(ctx, 50*time.Millisecond); i++ {
		if i%2 == 0 {
			t.detach("--tasks", "20", "--", "sleep", "600")
		} else {
			t.Run("submit", "--detach", "--name", fmt.Sprint("loop ", i), job, "empty tasks=20 ms=600000")
		}
	}
}
