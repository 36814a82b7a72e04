package client

import (
	"context"
	"crypto/rand"

	"google.golang.org/grpc"
	"google.golang.org/protobuf/proto"

	pb "github.com/bobbin/bobbin/proto"
)

// Submit returns once the application is stored. A failover neither loses nor doubles it.
func (c *Client) Submit(ctx context.Context, submission *pb.Submission) (*pb.Submitted, error) {
	if submission.Key == "" {
		submission.Key = rand.Text()
	}
	submitted, err := c.Applications.Submit(ctx, submission)
	if submitted.GetCredentials() != nil {
		submitted.Credentials.HadoopCredentials = submission.Secrets.GetHadoopCredentials()
	}
	return submitted, err
}

// List returns the newest applications that match filter: filter.Limit of them, or all if that is 0.
func (c *Client) List(ctx context.Context, filter *pb.ListApplications) ([]*pb.Application, error) {
	const pageSize = 1000
	var found []*pb.Application
	for request := proto.CloneOf(filter); ; {
		if filter.Limit > 0 {
			request.Limit = min(filter.Limit-int32(len(found)), pageSize)
		}
		page, err := c.Applications.List(ctx, request)
		if err != nil {
			return nil, err
		}
		found, request.After = append(found, page.Applications...), page.Next
		if page.Next == "" || (filter.Limit > 0 && len(found) >= int(filter.Limit)) {
			return found, nil
		}
	}
}

// Watch calls changed with the application now and as it changes, and returns it once it has ended.
func (c *Client) Watch(ctx context.Context, id string, changed func(*pb.Application)) (last *pb.Application, err error) {
	err = follow(ctx, c.leader, func(conn *grpc.ClientConn) (grpc.ServerStreamingClient[pb.Application], error) {
		return pb.NewApplicationsClient(conn).Watch(ctx, &pb.ApplicationRef{Application: id})
	}, func(app *pb.Application) error {
		last = app
		changed(app)
		return nil
	}, c.Outage)
	return last, err
}

// Wait returns the application once it has ended.
func (c *Client) Wait(ctx context.Context, id string) (*pb.Application, error) {
	return c.Watch(ctx, id, func(*pb.Application) {})
}
