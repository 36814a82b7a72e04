package rm

import (
	"fmt"
	"strings"
	"testing"

	"google.golang.org/grpc/codes"

	"github.com/bobbin/bobbin/internal/conf"
	pb "github.com/bobbin/bobbin/proto"
	"github.com/bobbin/bobbin/test/must"
)

func TestCheckpointsCountAgainstTheirUsersPartOfEtcd(t *testing.T) {
	c := startCluster(t, func(config *Config) { config.Etcd.Quota = 8 * conf.MiB })
	c.attach("node-1", nil)
	save := func() (string, error) {
		submitted := must.Get(c.Submit(c.ctx, &pb.Submission{}))
		_, err := pb.NewMastersClient(c.connect(submitted.Credentials.Token)).SaveCheckpoint(c.ctx, &pb.Checkpoint{Data: make([]byte, 256<<10)})
		return submitted.Application, err
	}
	first := must.Get(save())
	must.Get(save())
	must.Get(save())
	c.restart()
	_, err := save()
	wantError(t, err, codes.ResourceExhausted, "checkpoints of ada's")
	must.Get(c.applications().Kill(c.ctx, &pb.KillApplication{Application: first}))
	must.Get(save())
}

func TestLargeEndedRecordsPushOutOnlyTheirUsers(t *testing.T) {
	c := startCluster(t, func(config *Config) { config.Etcd.Quota = 8 * conf.MiB })
	kill := func(submitted *pb.Submitted, err error) {
		must.Get(c.applications().Kill(c.ctx, &pb.KillApplication{Application: must.Get(submitted, err).Application}))
	}
	kill(c.addUser(&pb.User{Name: "bob"}).Submit(c.ctx, managed()))
	// Their records come to more than the quota.
	for range 300 {
		large := managed()
		large.Conf = map[string]string{}
		for i := range 150 {
			large.Conf[fmt.Sprint("spark.x", i)] = strings.Repeat("x", 200)
		}
		kill(c.Submit(c.ctx, large))
	}
	if left := must.Get(c.List(c.ctx, &pb.ListApplications{})); len(left) > 100 || left[len(left)-1].User != "bob" {
		t.Errorf("%d are left, of which the oldest is %s's", len(left), left[len(left)-1].User)
	}
}
