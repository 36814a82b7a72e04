package api

import (
	"context"
	"iter"
	"regexp"

	pb "github.com/bobbin/bobbin/proto"
	"github.com/bobbin/bobbin/rm/cluster"
	"github.com/bobbin/bobbin/rm/internal/invalid"
	"github.com/bobbin/bobbin/rm/leader"
)

var labelPart = regexp.MustCompile(`^\w[\w./:-]*$`)

// Nodes is what agents do, and what users and administrators do with them.
type Nodes struct{ *Manager }

// All returns every node, in order of name, for any user. None may be changed.
func (s Nodes) All(ctx context.Context) (iter.Seq[cluster.NodeView], error) {
	if _, err := s.Callers.User(ctx); err != nil {
		return nil, err
	}
	views, err := leader.Ask(ctx, s.Role, new(cluster.ListNodes))
	if err != nil {
		return nil, err
	}
	return views.Scan, nil
}

// Summaries is All, as users see them.
func (s Nodes) Summaries(ctx context.Context) (nodes []*pb.Node, _ error) {
	all, err := s.All(ctx)
	if err != nil {
		return nil, err
	}
	for n := range all {
		nodes = append(nodes, n.Node)
	}
	return nodes, nil
}

// GetNode returns one with its containers, for any user.
func (s Nodes) GetNode(ctx context.Context, ref *pb.NodeRef) (*pb.Node, error) {
	if _, err := s.Callers.User(ctx); err != nil {
		return nil, err
	}
	return leader.Ask(ctx, s.Role, &cluster.GetNode{Node: ref.Node})
}

// change makes a request for an administrator. common is the request's.
func (s Nodes) change(ctx context.Context, common *cluster.NodeChange, request cluster.Request[*pb.Node]) (_ *pb.Node, err error) {
	if common.By, err = s.Callers.Administrator(ctx); err != nil {
		return nil, err
	}
	return leader.Ask(ctx, s.Role, request)
}

// DrainNode has a node take no more containers, and end those that it has by a deadline.
func (s Nodes) DrainNode(ctx context.Context, request *pb.Drain) (*pb.Node, error) {
	if request.TimeoutMs < 0 || request.TimeoutMs > maxTimeLimit.Milliseconds() {
		return nil, invalid.Errorf("the time-out must be between 0 and 100 years")
	}
	event := &cluster.DrainNode{Request: request}
	return s.change(ctx, &event.NodeChange, event)
}

// AwaitDrained returns once a node is not DRAINING.
func (s Nodes) AwaitDrained(ctx context.Context, ref *pb.NodeRef) (*pb.Node, error) {
	if _, err := s.Callers.Administrator(ctx); err != nil {
		return nil, err
	}
	return leader.Ask(ctx, s.Role, &cluster.AwaitDrained{Node: ref.Node})
}

// ResumeNode undoes DrainNode.
func (s Nodes) ResumeNode(ctx context.Context, ref *pb.NodeRef) (*pb.Node, error) {
	event := &cluster.ResumeNode{Request: ref}
	return s.change(ctx, &event.NodeChange, event)
}

// LabelNode changes the labels that operators have given a node.
func (s Nodes) LabelNode(ctx context.Context, request *pb.NodeLabels) (*pb.Node, error) {
	for key, value := range request.Set {
		if max(len(key), len(value)) > 128 || !labelPart.MatchString(key) || !labelPart.MatchString(value) {
			return nil, invalid.Errorf("%.300q is not a label; write KEY=VALUE, each of up to 128 letters, digits and _ . / : -", key+"="+value)
		}
	}
	event := &cluster.LabelNode{Request: request}
	return s.change(ctx, &event.NodeChange, event)
}

// RemoveNode takes a node out of the cluster, until it joins anew.
func (s Nodes) RemoveNode(ctx context.Context, ref *pb.NodeRef) (*pb.Empty, error) {
	event := &cluster.RemoveNode{Request: ref}
	_, err := s.change(ctx, &event.NodeChange, event)
	return &pb.Empty{}, err
}
