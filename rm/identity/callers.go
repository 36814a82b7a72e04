// Package identity says who is calling, and makes the tokens and certificates by which that is known.
//
// Users and root keys are in the directory, which every manager follows, so checking a caller costs no turn on the
// leader's loop. Only a driver that acts for its owner needs one.
package identity

import (
	"cmp"
	"context"
	"slices"
	"time"

	"go.uber.org/zap"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/bobbin/bobbin/internal/ids"
	"github.com/bobbin/bobbin/internal/rpc"
	pb "github.com/bobbin/bobbin/proto"
	"github.com/bobbin/bobbin/rm/cluster"
	"github.com/bobbin/bobbin/rm/internal/invalid"
	"github.com/bobbin/bobbin/rm/leader"
	"github.com/bobbin/bobbin/rm/store"
)

const day = 24 * time.Hour

// A driver that hands its script over to Apache Spark submits that as a second application, its child. On a node it has
// no profile, and one that was sent there would outlive it with all of the user's rights. So its own token serves, if its
// submission asks for that: for these calls, as narrowly as a token for Hadoop's clients, and only while its attempt lasts.
var callsOfSubmit = []string{
	pb.Admin_Status_FullMethodName, pb.Admin_ListNodes_FullMethodName, pb.Blobs_Missing_FullMethodName, pb.Blobs_Put_FullMethodName,
	pb.Applications_SealSecrets_FullMethodName, pb.Applications_CreateHadoopToken_FullMethodName, pb.Applications_List_FullMethodName,
	pb.Applications_ReportDriver_FullMethodName, pb.Applications_PutHistory_FullMethodName, pb.Applications_Kill_FullMethodName,
}

// Callers checks tokens, and the rights of those who bring them.
type Callers struct {
	store *store.Store
	role  *leader.Role
	uses  *tokenUses
	log   *zap.Logger
}

// NewCallers takes rm.hadoopTokenIdle.
func NewCallers(store *store.Store, role *leader.Role, hadoopTokenIdle time.Duration, log *zap.Logger) *Callers {
	return &Callers{store, role, &tokenUses{idle: hadoopTokenIdle}, log.Named("audit")}
}

// Verify checks a signature. It leaves it to the leader to refuse one, since a standby's keys may be out of date.
func (c *Callers) Verify(token string) (*pb.Identity, error) {
	keys := c.store.Directory().Keys
	if keys == nil {
		return nil, c.role.NotLeader()
	}
	id, err := keys.Verify(token)
	if err != nil {
		_, standby := c.role.Leading()
		return nil, cmp.Or(standby, err)
	}
	return id, nil
}

// UserOrParent returns the identity of a user, or of a driver that makes one of the calls that submit needs.
func UserOrParent(ctx context.Context) (*pb.Identity, error) {
	if method, _ := grpc.Method(ctx); slices.Contains(callsOfSubmit, method) {
		return rpc.Caller(ctx, pb.Identity_KIND_USER, pb.Identity_KIND_ATTEMPT)
	}
	return rpc.Caller(ctx, pb.Identity_KIND_USER)
}

// User returns the user who makes the call, as they are on record now.
func (c *Callers) User(ctx context.Context) (*pb.User, error) {
	id, err := UserOrParent(ctx)
	if err != nil {
		return nil, err
	}
	if id.Attempt != 0 { // A session for one application's UI names it too, but no attempt.
		return c.ownerOf(ctx, id)
	}
	record := c.store.Directory().Users[id.User]
	if record == nil || record.Serial != id.Serial {
		return nil, status.Errorf(codes.Unauthenticated, "the token of user %s has been revoked; ask an administrator for a new profile", id.User)
	}
	if user := record.User; len(id.From) > 0 {
		if err := c.useHadoopToken(id); err != nil {
			return nil, err
		}
		return &pb.User{Name: user.Name, Groups: user.Groups, ProxyFor: user.ProxyFor, Narrow: true}, nil
	}
	return record.User, nil
}

// ownerOf is User for an attempt's token, or for one that was made with it.
func (c *Callers) ownerOf(ctx context.Context, parent *pb.Identity) (*pb.User, error) {
	attempt, err := leader.Ask(ctx, c.role, &cluster.GetAttempt{Attempt: cluster.AttemptOf(parent)})
	switch {
	case err != nil:
		return nil, err
	case !attempt.Submission.MaySubmit:
		return nil, status.Error(codes.PermissionDenied, `a token of kind "attempt" may not make this call`)
	case c.store.Directory().Users[parent.User] == nil:
		return nil, cluster.RevokedError(parent.User)
	}
	return &pb.User{Name: parent.User, Groups: attempt.Groups, Narrow: true}, nil
}

// Target pairs an application with the calling user, for a request that only those who may manage it can make.
func (c *Callers) Target(ctx context.Context, application string) (cluster.Target, error) {
	user, err := c.User(ctx)
	return cluster.Target{User: user, Application: application}, err
}

// Attempt returns the one whose app master makes the call.
func Attempt(ctx context.Context) (cluster.Attempt, error) {
	id, err := rpc.Caller(ctx, pb.Identity_KIND_ATTEMPT)
	if err != nil {
		return cluster.Attempt{}, err
	}
	return cluster.AttemptOf(id), nil
}

// Administrator is User, for calls that only the cluster's administrators may make.
func (c *Callers) Administrator(ctx context.Context) (*pb.User, error) {
	user, err := c.User(ctx)
	if err == nil && !user.Admin {
		return nil, status.Errorf(codes.PermissionDenied, "only an administrator may do that, and %s is not one", user.Name)
	}
	return user, err
}

// ActingFor returns the caller and whom the call is made for: the caller again, unless a service account names another.
func (c *Callers) ActingFor(ctx context.Context, name string) (caller, owner *pb.User, err error) {
	if caller, err = c.User(ctx); err != nil || name == "" || name == caller.Name {
		return caller, caller, err
	}
	if err := ids.CheckUser(name); err != nil {
		return nil, nil, invalid.Err(err)
	}
	owner = &pb.User{Name: name}
	if record := c.store.Directory().Users[name]; record != nil {
		owner = record.User
	}
	if !slices.Contains(caller.ProxyFor, name) && (owner.Admin || !slices.Contains(caller.ProxyFor, "*")) {
		return nil, nil, status.Errorf(codes.PermissionDenied, "%s may not submit for %s; an administrator can allow that with `bobbin admin user`", caller.Name, name)
	}
	return caller, owner, nil
}

// Audit records that a user changed something for the whole cluster, or for another user.
func (c *Callers) Audit(user, action string, fields ...zap.Field) {
	c.log.Info(action, append(fields, zap.String("by", user))...)
}
