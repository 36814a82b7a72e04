package rm

import (
	"testing"

	"google.golang.org/grpc/codes"

	pb "github.com/bobbin/bobbin/proto"
	"github.com/bobbin/bobbin/test/must"
)

func TestAnAttemptActsForItsOwnerOnlyIfAskedAndWhileItLasts(t *testing.T) {
	c := startCluster(t, nil)
	plain, _ := c.clientMode()
	_, err := c.connect(plain.Token).HadoopToken(c.ctx)
	wantError(t, err, codes.PermissionDenied, "may not make this call")

	parent := must.Get(c.Submit(c.ctx, &pb.Submission{MaySubmit: true})).Credentials
	must.Get(c.tryRegister(parent))
	driver := c.connect(parent.Token)
	must.Get(driver.HadoopToken(c.ctx))
	// The owner is an administrator, and the driver isn't.
	others := must.Get(c.addUser(&pb.User{Name: "ana"}).Submit(c.ctx, &pb.Submission{})).Application
	_, err = driver.Applications.Kill(c.ctx, &pb.KillApplication{Application: others})
	wantError(t, err, codes.PermissionDenied, "belongs to ana")
	_, err = driver.Submit(c.ctx, &pb.Submission{})
	wantError(t, err, codes.PermissionDenied, "may not make this call")
	_, err = driver.Admin.PutUsers(c.ctx, &pb.UserList{Users: []*pb.User{{Name: "bo"}}})
	wantError(t, err, codes.PermissionDenied, "may not make this call")

	must.Get(pb.NewMastersClient(driver).Describe(c.ctx, &pb.Description{Name: "renamed", Engine: "native"}))
	must.Get(c.applications().Kill(c.ctx, &pb.KillApplication{Application: parent.Application}))
	_, err = driver.HadoopToken(c.ctx)
	wantError(t, err, codes.FailedPrecondition, "has ended")
	c.restart()
	if app := c.get(parent.Application); app.Name != "renamed" || app.Engine != "native" {
		t.Errorf("the description wasn't kept: %v", app)
	}
}
