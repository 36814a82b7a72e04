package rm

import (
	"context"
	"fmt"

	"github.com/tidwall/btree"

	"github.com/bobbin/bobbin/internal/resource"
	"github.com/bobbin/bobbin/internal/version"
	pb "github.com/bobbin/bobbin/proto"
	"github.com/bobbin/bobbin/rm/store"
)

// adminService is the door for operators.
type adminService struct {
	pb.UnimplementedAdminServer
	m *manager
}

func (adminService) Ping(context.Context, *pb.Empty) (*pb.Empty, error) { return &pb.Empty{}, nil }

func (s adminService) Status(ctx context.Context, _ *pb.Empty) (*pb.ClusterStatus, error) {
	if _, err := s.m.user(ctx); err != nil {
		return nil, err
	}
	var nodes *btree.BTreeG[nodeBrief]
	status, err := query(ctx, s.m, func(l *leader) (*pb.ClusterStatus, error) { nodes = l.briefs.Copy(); return l.status(), nil })
	if err != nil {
		return nil, err
	}
	countNodes(status, nodes)
	status.Warnings = append(status.Warnings, s.m.roomWarnings()...)
	status.EtcdBytes, status.EtcdLeader = s.m.store.Size(), s.m.store.EtcdLeader()
	return status, nil
}

func (l *leader) status() *pb.ClusterStatus {
	root := l.scheduler.Total()
	status := &pb.ClusterStatus{
		Leader: l.self.Name, Epoch: l.term.Meta.Epoch, Version: version.Version, Format: l.term.Format(), LeaderSinceMs: l.began.UnixMilli(),
		Managers: l.directory.Managers, Cluster: l.cluster(), Used: root.Used.Proto(), Containers: int64(root.Containers),
		Nodes: map[string]int32{}, Applications: map[string]int32{}, Warnings: l.warnings(),
	}
	for state, count := range l.states {
		status.Applications[pb.Application_State(state).String()] = count
	}
	return status
}

func countNodes(status *pb.ClusterStatus, nodes *btree.BTreeG[nodeBrief]) {
	var capacity resource.Amount
	var states [5]int32
	var ailing, warned []string
	for n := range nodes.Scan {
		if states[n.state]++; n.state == pb.Node_RUNNING {
			capacity = capacity.Add(n.capacity)
		} else if n.state == pb.Node_UNHEALTHY || n.state == pb.Node_LOST {
			ailing = append(ailing, "node "+n.name+" is "+n.hindrance)
		}
		for _, warning := range n.warnings {
			warned = append(warned, "node "+n.name+": "+warning)
		}
	}
	for state, count := range states {
		status.Nodes[pb.Node_State(state).String()] = count
	}
	status.Capacity, status.Warnings = capacity.Proto(), append(status.Warnings, firstFew(ailing, "more nodes are lost or unhealthy")...)
	status.Warnings = append(status.Warnings, firstFew(warned, "more warnings are in `bobbin admin node list`")...)
}

func (l *leader) warnings() []string {
	warnings := append(l.streamBudget.Warnings(), l.refused.warnings(l.now())...)
	if l.term.Full() {
		warnings = append(warnings, store.ErrFull.Error())
	}
	if trouble := l.store.Trouble(); trouble != "" {
		warnings = append(warnings, trouble)
	}
	for _, manager := range l.directory.Managers {
		if !manager.Alive {
			warnings = append(warnings, fmt.Sprintf("manager %s (%s) is down", manager.Name, manager.Address))
		}
	}
	for _, address := range l.store.Unstarted() {
		warnings = append(warnings, fmt.Sprintf("a manager has joined from %s and has yet to start; to give it up, `bobbin admin manager remove %[1]s`", address))
	}
	if len(l.directory.Managers) == 2 && len(l.config.Etcd.Endpoints) == 0 {
		warnings = append(warnings, "with two managers the cluster stops if either does; add a third")
	}
	warnings = append(warnings, firstFew(l.scheduler.Crowding(), "more limits keep applications waiting")...)
	if !l.finalized() {
		warnings = append(warnings, notFinalized)
	}
	if l.awaited > 0 {
		warnings = append(warnings, fmt.Sprintf("%d nodes have yet to report to this leader", l.awaited))
	}
	return warnings
}
