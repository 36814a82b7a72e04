package rm

import (
	"bytes"
	"flag"
	"fmt"
	"os"
	"strings"
	"testing"

	"golang.org/x/sync/errgroup"
	"google.golang.org/grpc/codes"

	"github.com/bobbin/bobbin/client"
	"github.com/bobbin/bobbin/internal/auth"
	"github.com/bobbin/bobbin/internal/conf"
	pb "github.com/bobbin/bobbin/proto"
	"github.com/bobbin/bobbin/test/must"
)

var saveSample = flag.String("save-sample", "", "write the snapshot that TestASnapshotRestoresTheCluster takes to this file")

func (c *testCluster) etcdBytes() conf.Size {
	return conf.Size(must.Get(c.admin().Status(c.ctx, &pb.Empty{})).EtcdBytes)
}

func TestEtcdsSizeLevelsOff(t *testing.T) {
	c := startCluster(t, func(config *Config) { config.Etcd.Quota, config.KeepApplications = 16*conf.MiB, 500 })
	var group errgroup.Group
	group.SetLimit(32)
	// Together they write three times the quota.
	padding := strings.Repeat("x", 10<<10)
	for range 5000 {
		group.Go(func() error {
			submission := managed()
			submission.Master.Directory = padding
			submitted, err := c.Submit(c.ctx, submission)
			if err == nil {
				_, err = c.applications().Kill(c.ctx, &pb.KillApplication{Application: submitted.Application})
			}
			return err
		})
	}
	if err := group.Wait(); err != nil {
		t.Fatalf("%v, with etcd at %v", err, c.etcdBytes())
	}
}

func TestAFullEtcdRefusesSubmissionsAndStopsNothing(t *testing.T) {
	c := startCluster(t, func(config *Config) { config.Etcd.Quota = 8 * conf.MiB })
	c.attach("node-1", nil)
	_, master := c.clientMode()
	var ids []string
	// One user alone can't fill it.
	users := make([]*client.Client, 20)
	for i := range users {
		users[i] = c.addUser(&pb.User{Name: fmt.Sprint("user", i)})
	}
	submitLarge := func() (*pb.Submitted, error) {
		return users[len(ids)%len(users)].Submit(c.ctx, &pb.Submission{Files: []*pb.LocalResource{{Url: strings.Repeat("x", 100<<10)}}})
	}
	// etcd raises its alarm early on, for space that compacting frees. It is really full once that no longer helps.
	eventually(t, "etcd is full of live data", func() bool {
		submitted, err := submitLarge()
		for ; err == nil; submitted, err = submitLarge() {
			ids = append(ids, submitted.Application)
		}
		wantError(t, err, codes.ResourceExhausted, "etcd is full")
		return len(ids) > 50 && strings.Contains(fmt.Sprint(c.status().Warnings), "etcd is full")
	})
	master.lease(1)
	c.restart()
	// Ending applications is the way out, so that must work.
	var group errgroup.Group
	for _, id := range ids {
		group.Go(func() error {
			_, err := c.applications().Kill(c.ctx, &pb.KillApplication{Application: id})
			return err
		})
	}
	if err := group.Wait(); err != nil {
		t.Fatal(err)
	}
	eventually(t, "submissions are taken again", func() bool {
		_, err := c.Submit(c.ctx, managed())
		return err == nil
	})
	c.restart()
	if got := len(must.Get(c.List(c.ctx, &pb.ListApplications{}))); got != len(ids)+2 {
		t.Errorf("%d applications are stored; %d were acknowledged", got, len(ids)+2)
	}
}

func TestASnapshotRestoresTheCluster(t *testing.T) {
	c := startCluster(t, func(config *Config) { config.KeepApplications = 1 })
	must.Get(pb.NewQueuesClient(c.Client).Apply(c.ctx, &pb.QueueFile{Yaml: []byte("queues: {default: {}, etl: {guaranteed: 40%, weight: 3}}")}))
	c.addUser(&pb.User{Name: "bob", Groups: []string{"analysts"}})
	c.attach("node-1", nil)
	must.Get(c.admin().LabelNode(c.ctx, &pb.NodeLabels{Node: "node-1", Set: map[string]string{"disk": "ssd"}}))
	must.Get(c.admin().DrainNode(c.ctx, &pb.Drain{Node: "node-1"}))
	for range 2 { // The first is forgotten, and leaves only its usage.
		must.Get(c.applications().Kill(c.ctx, &pb.KillApplication{Application: must.Get(c.Submit(c.ctx, managed())).Application}))
	}
	credentials, _ := c.clientMode()
	must.Get(pb.NewMastersClient(c.connect(credentials.Token)).SaveCheckpoint(c.ctx, &pb.Checkpoint{Data: []byte("half done")}))
	waiting := managed()
	waiting.Master.Files = []*pb.LocalResource{must.Get(c.Upload(c.ctx, "job", bytes.NewReader([]byte("program")), func(int64) {}))}
	must.Get(c.Submit(c.ctx, waiting))
	var snapshot bytes.Buffer
	if err := c.SaveSnapshot(c.ctx, &snapshot); err != nil {
		t.Fatal(err)
	}
	if *saveSample != "" {
		if err := os.WriteFile(*saveSample, snapshot.Bytes(), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	c.managers[0].stop()

	refused := func(config Config, content []byte, want string) {
		if _, err := Restore(c.ctx, config, bytes.NewReader(content)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v; want %q", err, want)
		}
	}
	config := c.managers[0].config
	refused(config, snapshot.Bytes(), "already holds")
	config.Dir = t.TempDir()
	refused(config, snapshot.Bytes()[:snapshot.Len()-4], "cut short")
	refused(config, []byte("hello"), "not a snapshot")
	c.checkRestore(snapshot.Bytes())
}

// The sample holds one of each record, an authority and a blob. Its secrets belong to no cluster.
func TestASnapshotOfFormat1Opens(t *testing.T) {
	newCluster(t).checkRestore(must.Get(os.ReadFile("testdata/snapshot-format-1.tar.gz")))
}

func (c *testCluster) checkRestore(snapshot []byte) {
	t, m, secrets := c.t, c.addManager(nil), new(pb.Authority)
	m.config.Dir = t.TempDir()
	if _, err := Restore(c.ctx, m.config, bytes.NewReader(snapshot)); err != nil {
		t.Fatal(err)
	}
	if err := auth.Load(m.config.AuthorityFile(), secrets); err != nil {
		t.Fatal(err)
	}
	c.authority = must.Get(auth.OpenAuthority(secrets))
	c.Client = c.connect(c.authority.FounderToken())
	m.config.KeepFor = conf.Duration(100 * 365 * day)
	c.start(m)

	applications, users := must.Get(c.List(c.ctx, &pb.ListApplications{})), must.Get(c.admin().ListUsers(c.ctx, &pb.Empty{})).Users
	if len(applications) != 3 || applications[2].State != pb.Application_KILLED || len(users) != 2 || users[1].Groups[0] != "analysts" {
		t.Fatalf("got %v and %v", applications, users)
	}
	attempt := &pb.Identity{Kind: pb.Identity_KIND_ATTEMPT, User: "ada", Application: applications[1].Id, Attempt: 1}
	checkpoint := must.Get(c.tryRegister(&pb.AttemptCredentials{Token: c.authority.FirstKeys().Sign(attempt).String()})).events.Registered.Checkpoint
	queues := string(must.Get(pb.NewQueuesClient(c.Client).Export(c.ctx, &pb.Empty{})).Yaml)
	usage := must.Get(pb.NewMonitoringClient(c.Client).GetUsage(c.ctx, &pb.UsageRequest{})).Usage
	if string(checkpoint) != "half done" || !strings.Contains(queues, "40%") || usage[0].Applications != 4 {
		t.Errorf("got %q, %q and %v", checkpoint, queues, usage)
	}
	if node := c.node("node-1"); node.Labels["disk"] != "ssd" || node.DrainDeadlineMs == 0 {
		t.Errorf("got %v", node)
	}
	agent := c.attach("node-2", nil)
	hash := agent.launch(1).Spec.Files[0].Blob
	if missing := must.Get(pb.NewBlobsClient(c.Client).Missing(c.ctx, &pb.BlobHashes{Hashes: []string{hash}})); len(missing.Hashes) > 0 || agent.orders.Welcome.Epoch < 1000 {
		t.Errorf("got %v and %v", missing, agent.orders.Welcome)
	}
}
