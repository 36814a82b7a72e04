package api

import (
	"context"
	"fmt"
	"iter"
	"slices"

	"github.com/bobbin/bobbin/internal/resource"
	"github.com/bobbin/bobbin/internal/version"
	pb "github.com/bobbin/bobbin/proto"
	"github.com/bobbin/bobbin/rm/cluster"
	"github.com/bobbin/bobbin/rm/internal/abridge"
	"github.com/bobbin/bobbin/rm/leader"
	"github.com/bobbin/bobbin/rm/renewer"
	"github.com/bobbin/bobbin/rm/store"
)

// Admin is what concerns the cluster as a whole.
type Admin struct{ *Manager }

// Status is for any user.
func (s Admin) Status(ctx context.Context, _ *pb.Empty) (*pb.ClusterStatus, error) {
	nodes, err := Nodes(s).All(ctx)
	if err != nil {
		return nil, err
	}
	l, err := s.Role.Leading()
	if err != nil {
		return nil, err
	}
	status, err := leader.Ask(ctx, l, new(cluster.GetStatus))
	if err != nil {
		return nil, err
	}
	status.Leader, status.Version, status.Managers, status.Cluster = s.Self.Name, version.Version, s.Store.Directory().Managers, s.Issuer.Cluster()
	status.EtcdBytes, status.EtcdLeader = s.Store.Size(), s.Store.EtcdLeader()
	status.Warnings = slices.Concat(s.Streams.Warnings(), s.managerWarnings(l.Term), status.Warnings)
	countNodes(status, nodes)
	status.Warnings = append(status.Warnings, abridge.Lines(s.HeavyUsers.Warnings(), "more warnings of heavy users")...)
	if shortage := s.Blobs.Shortage(); shortage != "" {
		status.Warnings = append(status.Warnings, shortage)
	}
	return status, nil
}

func countNodes(status *pb.ClusterStatus, nodes iter.Seq[cluster.NodeView]) {
	var capacity resource.Amount
	var ailing, warned []string
	status.Nodes = map[string]int32{}
	for _, state := range pb.Node_State_name {
		status.Nodes[state] = 0
	}
	for n := range nodes {
		if status.Nodes[pb.Node_State_name[int32(n.State)]]++; n.State == pb.Node_RUNNING {
			capacity = capacity.Add(resource.FromProto(n.Capacity))
		} else if n.State == pb.Node_UNHEALTHY || n.State == pb.Node_LOST {
			ailing = append(ailing, "node "+n.Name+" is "+n.Hindrance)
		}
		for _, warning := range n.Warnings[:n.OwnWarnings] {
			warned = append(warned, "node "+n.Name+": "+warning)
		}
	}
	status.Capacity = capacity.Proto()
	status.Warnings = slices.Concat(status.Warnings,
		abridge.Lines(ailing, "more nodes are lost or unhealthy"), abridge.Lines(warned, "more warnings are in `bobbin admin node list`"))
}

func (s Admin) managerWarnings(term *store.Term) (warnings []string) {
	if term.Full() {
		warnings = append(warnings, store.ErrFull.Error())
	}
	if trouble := s.Store.Trouble(); trouble != "" {
		warnings = append(warnings, trouble)
	}
	managers := s.Store.Directory().Managers
	for _, manager := range managers {
		if !manager.Alive {
			warnings = append(warnings, fmt.Sprintf("manager %s (%s) is down", manager.Name, manager.Address))
		}
	}
	warnings = append(warnings, renewer.Mismatches(managers)...)
	for _, address := range s.Store.Unstarted() {
		warnings = append(warnings, fmt.Sprintf("a manager has joined from %s and has yet to start; to give it up, `bobbin admin manager remove %[1]s`", address))
	}
	if len(managers) == 2 && s.Store.Embedded() {
		warnings = append(warnings, "with two managers the cluster stops if either does; add a third")
	}
	if !term.Finalized() {
		warnings = append(warnings, notFinalized)
	}
	return warnings
}
