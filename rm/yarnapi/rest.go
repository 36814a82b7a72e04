package yarnapi

import (
	"cmp"
	"maps"
	"net/http"
	"slices"
	"strings"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/bobbin/bobbin/internal/hadoop/yarnwire"
	pb "github.com/bobbin/bobbin/proto"
	"github.com/bobbin/bobbin/rm/api"
	"github.com/bobbin/bobbin/rm/scheduler"
)

func (s *server) restInfo(_ http.ResponseWriter, r *http.Request) (object, error) {
	summary, err := api.Admin{Manager: s.Manager}.Status(r.Context(), nil)
	return object{"clusterInfo": object{
		"id": summary.GetLeaderSinceMs(), "startedOn": summary.GetLeaderSinceMs(), "state": "STARTED", "haState": "ACTIVE",
		"resourceManagerVersion": "bobbin " + summary.GetVersion(),
	}}, err
}

func (s *server) restMetrics(_ http.ResponseWriter, r *http.Request) (object, error) {
	summary, err := api.Admin{Manager: s.Manager}.Status(r.Context(), nil)
	if err != nil {
		return nil, err
	}
	tree, err := s.queueTree(r.Context())
	if err != nil {
		return nil, err
	}
	apps := func(state pb.Application_State) int32 { return summary.Applications[state.String()] }
	var submitted int32
	for _, count := range summary.Applications {
		submitted += count
	}
	nodes, total, root := nodeMetrics(summary), summary.Capacity, tree[scheduler.Root]
	available := unused(total, root.Used)
	return object{"clusterMetrics": object{
		"appsSubmitted": submitted, "appsPending": apps(pb.Application_PENDING), "appsRunning": apps(pb.Application_RUNNING),
		"appsCompleted": apps(pb.Application_SUCCEEDED), "appsFailed": apps(pb.Application_FAILED), "appsKilled": apps(pb.Application_KILLED),

		"totalMB": total.GetMemoryMib(), "allocatedMB": root.Used.GetMemoryMib(), "availableMB": available.MemoryMib,
		"pendingMB": root.Pending.GetMemoryMib(), "reservedMB": root.Held.GetMemoryMib(),
		"totalVirtualCores": total.GetCores(), "allocatedVirtualCores": root.Used.GetCores(), "availableVirtualCores": available.Cores,
		"pendingVirtualCores": root.Pending.GetCores(), "reservedVirtualCores": root.Held.GetCores(),
		"containersAllocated": root.Containers, "containersPending": root.PendingContainers, "containersReserved": reservedContainers,

		"crossPartitionMetricsAvailable": true, "totalAllocatedContainersAcrossPartition": root.Containers,
		"totalClusterResourcesAcrossPartition": resourceObject(total), "totalUsedResourcesAcrossPartition": resourceObject(root.Used),
		"totalReservedResourcesAcrossPartition": resourceObject(root.Held),

		"totalNodes": nodes.Nodes + nodes.Lost + nodes.Decommissioned, "activeNodes": nodes.Active, "lostNodes": nodes.Lost,
		"unhealthyNodes": nodes.Unhealthy, "decommissioningNodes": nodes.Decommissioning, "decommissionedNodes": nodes.Decommissioned,
		"rebootedNodes": 0, "shutdownNodes": 0, // No node of bobbin's has those states.
	}}, nil
}

func unused(total, used *pb.Resources) *pb.Resources {
	return &pb.Resources{MemoryMib: max(total.GetMemoryMib()-used.GetMemoryMib(), 0), Cores: max(total.GetCores()-used.GetCores(), 0)}
}

func resourceObject(r *pb.Resources) object {
	return object{"memory": r.GetMemoryMib(), "vCores": r.GetCores()}
}

// restScheduler has the layout of the capacity scheduler's, which is the one that dashboards know.
func (s *server) restScheduler(_ http.ResponseWriter, r *http.Request) (object, error) {
	tree, err := s.countedQueueTree(r.Context())
	if err != nil {
		return nil, err
	}
	root := queueObject(tree[scheduler.Root], tree[scheduler.Root].Max)
	root["type"] = "capacityScheduler"
	return object{"scheduler": object{"schedulerInfo": root}}, nil
}

func queueObject(q *queue, cluster *pb.Resources) object {
	info, running, pending := q.info(0), q.states[pb.Application_RUNNING], q.states[pb.Application_PENDING]
	out := object{
		"queueName": info.Name, "queuePath": info.Path, "state": strings.TrimPrefix(info.State.String(), "QUEUE_"), "weight": q.Weight,
		"capacity": 100 * info.GetCapacity(), "maxCapacity": 100 * info.GetMaxCapacity(), "usedCapacity": 100 * info.GetCurrentCapacity(),
		"absoluteCapacity": 100 * share(q.Guaranteed, cluster), "absoluteMaxCapacity": 100 * share(q.Max, cluster),
		"absoluteUsedCapacity": 100 * share(q.Used, cluster), "numApplications": running + pending,
		"resourcesUsed": resourceObject(q.Used), "minEffectiveCapacity": resourceObject(q.Guaranteed), "maxEffectiveCapacity": resourceObject(q.Max),
		"allocatedContainers": q.Containers, "pendingContainers": q.PendingContainers, "reservedContainers": reservedContainers,
		"nodeLabels": append([]string{}, info.Labels...), "defaultNodeLabelExpression": info.DefaultLabel,
		"resources": object{"resourceUsagesByPartition": []object{{
			"partitionName": "", "used": resourceObject(q.Used), "pending": resourceObject(q.Pending), "reserved": resourceObject(q.Held),
		}}},
	}
	if q.Leaf {
		maps.Copy(out, object{
			"type": "capacitySchedulerLeafQueueInfo", "queueType": "leaf", "isAutoCreatedLeafQueue": q.OnDemand, "orderingPolicyInfo": q.Order,
			"numActiveApplications": running, "numPendingApplications": pending, "numContainers": q.Containers, "usedAMResource": resourceObject(q.Masters),
		})
		return out
	}
	children := []object{}
	for _, child := range q.children {
		children = append(children, queueObject(child, cluster))
	}
	out["queueType"], out["queues"] = "parent", object{"queue": children}
	return out
}

func (s *server) restNodes(_ http.ResponseWriter, r *http.Request) (object, error) {
	all, err := api.Nodes{Manager: s.Manager}.Summaries(r.Context())
	states, nodes := listOf(r, "states"), []object{}
	for _, node := range all {
		if len(states) == 0 || slices.ContainsFunc(states, func(wanted string) bool { return strings.EqualFold(wanted, nodeStateName(node)) }) {
			nodes = append(nodes, nodeObject(node))
		}
	}
	return object{"nodes": object{"node": nodes}}, err
}

func (s *server) restNode(_ http.ResponseWriter, r *http.Request) (object, error) {
	all, err := api.Nodes{Manager: s.Manager}.Summaries(r.Context())
	for _, node := range all {
		if node.Endpoint.GetAgentAddress() == r.PathValue("id") {
			return object{"node": nodeObject(node)}, nil
		}
	}
	return nil, cmp.Or(err, status.Errorf(codes.NotFound, "there is no node %.200q; an id is HOST:PORT", r.PathValue("id")))
}

func nodeStateName(node *pb.Node) string {
	return strings.TrimPrefix(nodeStates[node.State].String(), "NODE_")
}

func nodeObject(n *pb.Node) object {
	address, available := n.Endpoint.GetAgentAddress(), unused(n.Capacity, n.Used)
	return object{
		"id": address, "nodeHostName": yarnwire.NodeID(n.Endpoint).Host, "nodeHTTPAddress": address, "rack": yarnwire.Rack(n.Endpoint),
		"state": nodeStateName(n), "healthReport": n.Reason, "version": n.Version, "numContainers": n.Containers,
		"nodeLabels": append([]string{}, labelNames(n)...), "usedMemoryMB": n.Used.GetMemoryMib(), "availMemoryMB": available.MemoryMib,
		"usedVirtualCores": n.Used.GetCores(), "availableVirtualCores": available.Cores,
		"totalResource": resourceObject(n.Capacity), "usedResource": resourceObject(n.Used), "availableResource": resourceObject(available),
	}
}
