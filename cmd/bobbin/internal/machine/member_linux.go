package machine

import (
	"context"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/bobbin/bobbin/internal/auth"
	"github.com/bobbin/bobbin/internal/rpc"
	pb "github.com/bobbin/bobbin/proto"
)

// wasRemoved asks the cluster about a machine that has joined it before. No answer counts as no, since
// a second join may be what starts the managers, and its token may have expired.
func (m *Machine) wasRemoved(ctx context.Context, invitation auth.Invitation, token, peerAddress string) bool {
	const timeout = 3 * time.Second
	managers, err := rpc.NewManagers(invitation.Managers, invitation.ClientTLS(), rpc.FixedToken(token))
	if err == nil {
		defer managers.Close()
		_, err = rpc.Call(ctx, managers, timeout, func(connection *grpc.ClientConn) (*pb.Empty, error) {
			return pb.NewAdminClient(connection).CheckMember(ctx, &pb.JoinRequest{PeerAddress: peerAddress})
		})
	}
	removed := status.Code(err) == codes.FailedPrecondition
	if err != nil && !removed {
		m.Note("keeping what an earlier join made, unchecked: %s", rpc.Describe(err))
	}
	return removed
}

// ReadInvitation reads what `bobbin admin join-token` printed, and reports whether it is for a manager.
func ReadInvitation(text string) (invitation auth.Invitation, forManager bool, err error) {
	if invitation, err = auth.ParseInvitation(text); err != nil {
		return invitation, false, err
	}
	token, err := auth.ParseToken(invitation.Token)
	if err != nil {
		return invitation, false, err
	}
	identity, err := token.Claims()
	return invitation, identity.GetManager(), err
}
