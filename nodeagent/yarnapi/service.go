// Package yarnapi is the agent's front door for YARN's app masters, which start, stop and look at containers through it.
package yarnapi

import (
	"context"
	"errors"
	"net"

	"google.golang.org/protobuf/proto"

	"github.com/bobbin/bobbin/internal/hadoop/framework"
	"github.com/bobbin/bobbin/internal/hadoop/ipc"
	"github.com/bobbin/bobbin/internal/hadoop/yarnwire"
	"github.com/bobbin/bobbin/internal/rpc"
	pb "github.com/bobbin/bobbin/proto"
	"github.com/bobbin/bobbin/proto/yarn"
)

// Core is the agent as this package needs it. It checks that a container is the caller's.
type Core interface {
	// Start adds the ticket's secrets to spec, and returns the id of the container that the ticket names.
	Start(ctx context.Context, caller *pb.Identity, ticket *yarn.Ticket, spec *pb.LaunchSpec) (string, error)
	Stop(caller *pb.Identity, id string) error
	// Status returns nil while the container lives.
	Status(caller *pb.Identity, id string) (*pb.Exit, error)
}

type service struct {
	core     Core
	services map[string][]byte
}

// Serve serves until ctx ends. services has what the node's services tell their clients.
func Serve(ctx context.Context, core Core, services map[string][]byte, passwords ipc.Passwords, listener net.Listener) error {
	s, server := service{core, services}, ipc.NewServer(passwords)
	ipc.Handle(server, yarnwire.NodeProtocol, "startContainers", s.start)
	ipc.Handle(server, yarnwire.NodeProtocol, "stopContainers", s.stop)
	ipc.Handle(server, yarnwire.NodeProtocol, "getContainerStatuses", s.statuses)
	return server.Serve(ctx, listener)
}

func failure(id *yarn.ContainerId, err error) *yarn.Failure {
	e := ipc.AsError(err)
	return &yarn.Failure{Id: id, Exception: &yarn.Exception{Class: string(e.Class), Message: e.Message}}
}

func (s service) start(ctx context.Context, request *yarn.StartContainers) (*yarn.Started, error) {
	caller, err := rpc.Caller(ctx, pb.Identity_KIND_APPLICATION)
	if err != nil {
		return nil, err
	}
	answer := &yarn.Started{Services: s.services}
	for _, one := range request.Containers {
		ticket := new(yarn.Ticket)
		if proto.Unmarshal(one.Token.GetIdentifier(), ticket) != nil {
			return nil, errors.New("the container's token is not one of this cluster's")
		}
		spec, err := yarnwire.LaunchSpec(one.Launch, ticket.StagedBlobs)
		if err != nil {
			return nil, err
		}
		role := framework.RoleOf(one.Launch.GetCommand())
		spec.Label, spec.MemorySetting = role.Label, role.MemorySetting
		text, err := s.core.Start(ctx, caller, ticket, spec)
		switch id := yarnwire.ContainerID(text); {
		case err == nil:
			answer.Started = append(answer.Started, id)
		case id != nil:
			answer.Failures = append(answer.Failures, failure(id, err))
		default:
			return nil, err
		}
	}
	return answer, nil
}

func (s service) stop(ctx context.Context, request *yarn.ContainerIds) (*yarn.Stopped, error) {
	caller, err := rpc.Caller(ctx, pb.Identity_KIND_APPLICATION)
	if err != nil {
		return nil, err
	}
	answer := new(yarn.Stopped)
	for _, id := range request.Ids {
		if err := s.core.Stop(caller, yarnwire.ContainerText(id)); err != nil {
			answer.Failures = append(answer.Failures, failure(id, err))
		} else {
			answer.Stopped = append(answer.Stopped, id)
		}
	}
	return answer, nil
}

func (s service) statuses(ctx context.Context, request *yarn.ContainerIds) (*yarn.Statuses, error) {
	caller, err := rpc.Caller(ctx, pb.Identity_KIND_APPLICATION)
	if err != nil {
		return nil, err
	}
	answer := new(yarn.Statuses)
	for _, id := range request.Ids {
		text := yarnwire.ContainerText(id)
		if exit, err := s.core.Status(caller, text); err != nil {
			answer.Failures = append(answer.Failures, failure(id, err))
		} else {
			answer.Statuses = append(answer.Statuses, yarnwire.Status(text, exit))
		}
	}
	return answer, nil
}
