package rm

import (
	"context"
	"slices"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/bobbin/bobbin/internal/rpc"
	pb "github.com/bobbin/bobbin/proto"
)

// A driver that hands its script over to Apache Spark submits that as a second application, its child. On a node it has
// no profile, and one that was sent there would outlive it with all of the user's rights. So its own token serves, if its
// submission asks for that: for a few calls, as narrowly as a token for Hadoop's clients, and only while its attempt lasts.

var callsOfSubmit = []string{
	pb.Admin_Status_FullMethodName, pb.Admin_ListNodes_FullMethodName, pb.Blobs_Missing_FullMethodName, pb.Blobs_Put_FullMethodName,
	pb.Applications_SealSecrets_FullMethodName, pb.Applications_CreateHadoopToken_FullMethodName, pb.Applications_List_FullMethodName,
	pb.Applications_ReportDriver_FullMethodName, pb.Applications_PutHistory_FullMethodName, pb.Applications_Kill_FullMethodName,
}

// userOrParent returns the identity of a user, or of an app master that makes one of callsOfSubmit.
func userOrParent(ctx context.Context) (*pb.Identity, error) {
	if method, _ := grpc.Method(ctx); slices.Contains(callsOfSubmit, method) {
		return rpc.Caller(ctx, pb.Identity_KIND_USER, pb.Identity_KIND_ATTEMPT)
	}
	return rpc.Caller(ctx, pb.Identity_KIND_USER)
}

// ownerOf is manager.user for an attempt's token, or for one that was made with it.
func (m *manager) ownerOf(ctx context.Context, parent *pb.Identity) (*pb.User, error) {
	return query(ctx, m, func(l *leader) (*pb.User, error) {
		a, err := l.attemptOf(parent)
		if err != nil {
			return nil, err
		}
		if !a.submission.MaySubmit {
			return nil, status.Error(codes.PermissionDenied, `a token of kind "attempt" may not make this call`)
		}
		owner := &pb.User{Name: a.record.Application.User, Groups: a.record.Groups, Narrow: true}
		return owner, l.checkNotRevoked(owner)
	})
}

// children has the applications that each one's current attempt has submitted, by its id.
type children map[string][]*application

// noteChild follows an application's activation.
func (l *leader) noteChild(child *application) {
	if parent := child.submission.Parent; parent != "" {
		l.children[parent] = append(l.children[parent], child)
	}
}

func (l *leader) endChildren(parent *application) {
	for _, child := range l.children[parent.id] {
		l.end(child, pb.Application_KILLED, "the driver of "+parent.id+", which started it, has ended")
	}
	delete(l.children, parent.id)
}
