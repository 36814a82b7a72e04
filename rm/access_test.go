package rm

import (
	"bytes"
	"slices"
	"testing"

	"google.golang.org/grpc/codes"

	"github.com/bobbin/bobbin/internal/auth"
	"github.com/bobbin/bobbin/internal/rpc"
	pb "github.com/bobbin/bobbin/proto"
	"github.com/bobbin/bobbin/test/must"
)

func TestEachTokenReachesOnlyItsOwn(t *testing.T) {
	c := startCluster(t, nil)
	credentials, _ := c.clientMode()
	ref := &pb.ApplicationRef{Application: credentials.Application}
	bob := c.addUser(&pb.User{Name: "bob"})

	anonymous := must.Get(rpc.Dial(c.addresses()[0], must.Get(auth.NewTrust(c.authority.Secrets.Ca.Chain)).ClientTLS(auth.ManagerServer), nil))
	defer anonymous.Close()
	_, err := pb.NewApplicationsClient(anonymous).Get(c.ctx, ref)
	wantError(t, err, codes.Unauthenticated, "no token")
	_, err = pb.NewApplicationsClient(c.connect(must.Get(auth.NewAuthority("ada")).FounderToken())).Get(c.ctx, ref)
	wantError(t, err, codes.Unauthenticated, "not valid")

	_, err = pb.NewApplicationsClient(bob).Kill(c.ctx, &pb.KillApplication{Application: ref.Application})
	wantError(t, err, codes.PermissionDenied, "belongs to ada")
	wantError(t, bob.Logs(c.ctx, &pb.LogRequest{Application: ref.Application}, nil), codes.PermissionDenied, "belongs to ada")
	_, err = pb.NewAdminClient(bob).CreateJoinToken(c.ctx, &pb.JoinTokenRequest{})
	wantError(t, err, codes.PermissionDenied, "administrator")

	for _, token := range []string{credentials.Token, c.nodeToken("node-1")} {
		_, err = c.connect(token).Submit(c.ctx, managed())
		wantError(t, err, codes.PermissionDenied, "may not make this call")
	}
	_, err = c.tryAttach(c.nodeToken("node-1"), "node-2", nil)
	wantError(t, err, codes.PermissionDenied, "can't speak for")

	must.Get(c.admin().RevokeUser(c.ctx, &pb.User{Name: "bob"}))
	c.addUser(&pb.User{Name: "bob"})
	_, err = bob.Submit(c.ctx, managed())
	wantError(t, err, codes.Unauthenticated, "revoked")
	_, err = c.admin().RevokeUser(c.ctx, &pb.User{Name: "ada"})
	wantError(t, err, codes.FailedPrecondition, "no administrator")
}

func TestAProgramIsItsOwnersAndTheirNodes(t *testing.T) {
	c := startCluster(t, nil)
	submission := managed()
	submission.Files = []*pb.LocalResource{must.Get(c.Upload(c.ctx, "job", bytes.NewReader([]byte("program")), func(int64) {}))}
	_, err := c.addUser(&pb.User{Name: "bob"}).Submit(c.ctx, submission)
	wantError(t, err, codes.FailedPrecondition, "not been uploaded")

	agent := c.attach("node-1", nil)
	ref := &pb.BlobRef{Application: must.Get(c.Submit(c.ctx, submission)).Application, Hash: submission.Files[0].Blob}
	agent.launch(1)
	c.attach("node-2", nil)
	fetch := func(node string) (*pb.BlobChunk, error) {
		connection := must.Get(rpc.Dial(c.addresses()[0], must.Get(auth.NewTrust(c.authority.Secrets.Ca.Chain)).ClientTLS(auth.ManagerServer), rpc.FixedToken(c.nodeToken(node))))
		defer connection.Close()
		return must.Get(pb.NewBlobsClient(connection).Get(c.ctx, ref)).Recv()
	}
	if got := string(must.Get(fetch("node-1")).Data); got != "program" {
		t.Errorf("got %q", got)
	}
	_, err = fetch("node-2")
	wantError(t, err, codes.PermissionDenied, "doesn't run")
}

func TestAServiceAccountSubmitsForOthersButNotForAnAdministrator(t *testing.T) {
	c := startCluster(t, nil)
	service := c.addUser(&pb.User{Name: "airflow", ProxyFor: []string{"*"}})
	id := must.Get(service.Submit(c.ctx, &pb.Submission{ProxyUser: "bob"})).Application
	if got := must.Get(pb.NewApplicationsClient(service).Kill(c.ctx, &pb.KillApplication{Application: id})); got.User != "bob" {
		t.Errorf("got %v", got)
	}
	_, err := service.Submit(c.ctx, &pb.Submission{ProxyUser: "ada"})
	wantError(t, err, codes.PermissionDenied, "may not submit for ada")
}

func TestARemovedNodeMustJoinAgain(t *testing.T) {
	c := startCluster(t, nil)
	old := c.nodeToken("node-1")
	must.Get(c.tryAttach(old, "node-1", nil))
	invitation := must.Get(auth.ParseInvitation(must.Get(c.admin().CreateJoinToken(c.ctx, &pb.JoinTokenRequest{})).Text))
	joining := pb.NewAdminClient(c.connect(invitation.Token))
	_, err := joining.Join(c.ctx, &pb.JoinRequest{Name: "node-1"})
	wantError(t, err, codes.FailedPrecondition, "has a working node")
	_, err = joining.Join(c.ctx, &pb.JoinRequest{Name: "rm-2", Manager: true})
	wantError(t, err, codes.PermissionDenied, "only workers")

	must.Get(c.admin().RemoveNode(c.ctx, &pb.NodeRef{Node: "node-1"}))
	c.restart()
	_, err = c.tryAttach(old, "node-1", nil)
	wantError(t, err, codes.PermissionDenied, "was removed")
	must.Get(c.tryAttach(must.Get(joining.Join(c.ctx, &pb.JoinRequest{Name: "node-1"})).Credentials.Token, "node-1", nil))
	if got := c.node("node-1"); got.State != pb.Node_RUNNING {
		t.Errorf("got %v", got)
	}
}

func TestANodeGetsNewCredentialsWhenItsOwnAreOutOfDate(t *testing.T) {
	c := startCluster(t, nil)
	renewed := c.attach("node-1", nil).until(func(o *pb.NodeOrders) bool { return o.Credentials != nil }).Credentials
	if !slices.Equal(renewed.Cluster.Managers, c.addresses()[:1]) {
		t.Errorf("got the managers %v", renewed.Cluster.Managers)
	}
	agent := must.Get(c.tryAttach(renewed.Token, "node-1", nil))
	must.Get(c.Submit(c.ctx, managed()))
	if agent.launch(1); agent.orders.Credentials != nil {
		t.Error("current credentials were replaced")
	}
}
