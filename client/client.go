// Package client talks to a bobbin cluster, as a user or as an app master.
//
// A user's program reads a [Profile], and with a [Client] submits, follows and administers:
//
//	profile, err := client.ReadProfile(path)
//	cluster, err := client.Connect(profile)
//	files, err := cluster.Ship(ctx, []client.File{{Path: "./master", Name: "master"}}, nil)
//	submitted, err := cluster.Submit(ctx, submission)
//	app, err := cluster.Follow(ctx, submitted, client.FollowOptions{Relay: submission.Relay})
//
// An app master calls [Register], and with the [Master] asks for containers and starts them.
//
// Both follow the leader through failovers. An error from the cluster carries its gRPC code, and a message
// that is fit to print as it is; the code is Unavailable when no manager answered in time.
package client

import (
	"cmp"
	"context"
	"errors"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/bobbin/bobbin/internal/auth"
	"github.com/bobbin/bobbin/internal/rpc"
	pb "github.com/bobbin/bobbin/proto"
)

const (
	// defaultTimeout outlasts a failover.
	defaultTimeout = 10 * time.Second
	// followingFactor times as long is what a cluster gets once it has answered, to outlast a restart.
	followingFactor = 6
)

// Client is a user's connection to a cluster. It is safe for concurrent use.
//
// It is also a grpc.ClientConnInterface to whichever manager leads, so it serves every generated client.
type Client struct {
	Profile      Profile
	Applications pb.ApplicationsClient
	Admin        pb.AdminClient
	// Outage is told when Watch has lost the cluster for longer than a failover takes, or Relay is refused, and goes on trying.
	Outage func(error)

	leader
}

// Connect returns a client that connects on first use.
func Connect(profile Profile) (*Client, error) {
	trust, err := auth.NewTrust(profile.CA)
	if err != nil {
		return nil, err
	}
	managers, err := rpc.NewManagers(profile.Managers, trust.ClientTLS(auth.ManagerServer), rpc.FixedToken(profile.Token))
	if err != nil {
		return nil, err
	}
	c := &Client{Profile: profile, Outage: func(error) {}, leader: leader{managers, cmp.Or(profile.Timeout.Std(), defaultTimeout)}}
	c.Applications, c.Admin = pb.NewApplicationsClient(c), pb.NewAdminClient(c)
	return c, nil
}

// Close ends every call.
func (c *Client) Close() { c.managers.Close() }

// leader is a connection to whichever manager leads.
type leader struct {
	managers *rpc.Managers
	timeout  time.Duration
}

func (l leader) do(ctx context.Context, call func(*grpc.ClientConn) error) error {
	return plain(l.managers.Do(ctx, l.timeout, call))
}

// Invoke makes a call, and makes it again at the next leader if need be.
func (l leader) Invoke(ctx context.Context, method string, request, reply any, options ...grpc.CallOption) error {
	return l.do(ctx, func(conn *grpc.ClientConn) error { return conn.Invoke(ctx, method, request, reply, options...) })
}

// NewStream opens a stream to the leader, which a failover breaks. Watch and Logs go on through one.
func (l leader) NewStream(
	ctx context.Context, desc *grpc.StreamDesc, method string, options ...grpc.CallOption,
) (stream grpc.ClientStream, err error) {
	err = l.do(ctx, func(conn *grpc.ClientConn) error {
		// A standby would refuse the stream only once it is read.
		if _, err := pb.NewAdminClient(conn).Ping(ctx, &pb.Empty{}); err != nil {
			return err
		}
		stream, err = conn.NewStream(ctx, desc, method, options...)
		return err
	})
	return stream, err
}

// follow reads a stream to its end, and opens it again after a failover.
func follow[T any](
	ctx context.Context, l leader, open func(*grpc.ClientConn) (grpc.ServerStreamingClient[T], error), each func(*T) error,
	outage ...func(error),
) error {
	answered := false
	read := func(conn *grpc.ClientConn) error {
		stream, err := open(conn)
		if err != nil {
			return err
		}
		return rpc.Each(stream.Recv, func(message *T) error { answered = true; return each(message) })
	}
	err := l.do(ctx, read)
	if answered && status.Code(err) == codes.Unavailable {
		for _, tell := range outage {
			tell(err)
		}
		l.timeout *= followingFactor
		err = l.do(ctx, read)
	}
	return err
}

// clusterError is a gRPC status that prints as its message alone.
type clusterError struct{ status *status.Status }

func (e clusterError) Error() string              { return e.status.Message() }
func (e clusterError) GRPCStatus() *status.Status { return e.status }

func plain(err error) error {
	if errors.Is(err, rpc.ErrUnreachable) {
		return clusterError{status.New(codes.Unavailable, err.Error())}
	}
	if answer, ok := status.FromError(err); ok && err != nil {
		return clusterError{answer}
	}
	return err
}
