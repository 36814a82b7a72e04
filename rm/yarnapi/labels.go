package yarnapi

import (
	"context"
	"maps"
	"slices"
	"strings"

	"github.com/bobbin/bobbin/internal/hadoop/yarnwire"
	pb "github.com/bobbin/bobbin/proto"
	"github.com/bobbin/bobbin/proto/yarn"
	"github.com/bobbin/bobbin/rm/api"
	"github.com/bobbin/bobbin/rm/scheduler"
)

// labelName writes KEY=VALUE as labelsOf reads it.
func labelName(label string) string { return strings.TrimPrefix(label, scheduler.Partition+"=") }

// labelNames returns a node's, in order.
func labelNames(node *pb.Node) (names []string) {
	for key, value := range node.Labels {
		names = append(names, labelName(key+"="+value))
	}
	slices.Sort(names)
	return names
}

// labelled returns the nodes that have each label.
func (s *server) labelled(ctx context.Context) (map[string][]*pb.Node, error) {
	nodes, err := api.Nodes{Manager: s.Manager}.Summaries(ctx)
	byLabel := map[string][]*pb.Node{}
	for _, node := range nodes {
		for _, name := range labelNames(node) {
			byLabel[name] = append(byLabel[name], node)
		}
	}
	return byLabel, err
}

// labels calls one exclusive if all of its nodes are.
func (s *server) labels(ctx context.Context, _ *yarn.Empty) (*yarn.Labels, error) {
	byLabel, err := s.labelled(ctx)
	list := new(yarn.Labels)
	for _, name := range slices.Sorted(maps.Keys(byLabel)) {
		shared := slices.ContainsFunc(byLabel[name], func(node *pb.Node) bool { return !node.Exclusive })
		list.Labels = append(list.Labels, &yarn.Labels_Label{Name: name, Exclusive: new(!shared)})
	}
	return list, err
}

func (s *server) nodesByLabel(ctx context.Context, request *yarn.LabelNames) (*yarn.NodesByLabel, error) {
	byLabel, err := s.labelled(ctx)
	list := new(yarn.NodesByLabel)
	for name, nodes := range byLabel {
		if len(request.Names) == 0 || slices.Contains(request.Names, name) {
			entry := &yarn.NodesByLabel_Entry{Label: name}
			for _, node := range nodes {
				entry.Nodes = append(entry.Nodes, yarnwire.NodeID(node.Endpoint))
			}
			list.Labels = append(list.Labels, entry)
		}
	}
	return list, err
}

func (s *server) labelsByNode(ctx context.Context, _ *yarn.Empty) (*yarn.LabelsByNode, error) {
	nodes, err := api.Nodes{Manager: s.Manager}.Summaries(ctx)
	list := new(yarn.LabelsByNode)
	for _, node := range nodes {
		if len(node.Labels) > 0 {
			list.Nodes = append(list.Nodes, &yarn.LabelsByNode_Entry{Node: yarnwire.NodeID(node.Endpoint), Labels: labelNames(node)})
		}
	}
	return list, err
}
