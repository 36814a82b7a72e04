package yarnapi

import (
	"cmp"
	"encoding/json"
	"errors"
	"net"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/bobbin/bobbin/internal/hadoop/yarnwire"
	pb "github.com/bobbin/bobbin/proto"
	"github.com/bobbin/bobbin/proto/yarn"
	"github.com/bobbin/bobbin/rm/api"
)

const maxRESTBody = 16 << 10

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
	apps := func(state pb.Application_State) int32 { return summary.Applications[state.String()] }
	var submitted int32
	for _, count := range summary.Applications {
		submitted += count
	}
	nodes, total, used := nodeMetrics(summary), summary.Capacity, summary.Used
	return object{"clusterMetrics": object{
		"appsSubmitted": submitted, "appsPending": apps(pb.Application_PENDING), "appsRunning": apps(pb.Application_RUNNING),
		"appsCompleted": apps(pb.Application_SUCCEEDED), "appsFailed": apps(pb.Application_FAILED), "appsKilled": apps(pb.Application_KILLED),
		"totalMB": total.GetMemoryMib(), "allocatedMB": used.GetMemoryMib(), "availableMB": max(total.GetMemoryMib()-used.GetMemoryMib(), 0),
		"totalVirtualCores": total.GetCores(), "allocatedVirtualCores": used.GetCores(), "availableVirtualCores": max(total.GetCores()-used.GetCores(), 0),
		"containersAllocated": summary.Containers, "totalNodes": nodes.Nodes + nodes.Lost + nodes.Decommissioned, "activeNodes": nodes.Active,
		"lostNodes": nodes.Lost, "unhealthyNodes": nodes.Unhealthy, "decommissioningNodes": nodes.Decommissioning,
		"decommissionedNodes": nodes.Decommissioned, "rebootedNodes": 0,
	}}, nil
}

// listOf returns the values of query parameters, each of which may be a list with commas.
func listOf(r *http.Request, names ...string) (values []string) {
	for _, name := range names {
		values = append(values, strings.FieldsFunc(strings.Join(r.URL.Query()[name], ","), func(c rune) bool { return c == ',' })...)
	}
	return values
}

func (s *server) restNodes(_ http.ResponseWriter, r *http.Request) (object, error) {
	all, err := s.nodes(r.Context(), &yarn.ListNodes{})
	if err != nil {
		return nil, err
	}
	states, nodes := listOf(r, "states"), []object{}
	for _, n := range all.Nodes {
		id, state := net.JoinHostPort(n.Id.Host, strconv.Itoa(int(n.Id.Port))), strings.TrimPrefix(n.State.String(), "NODE_")
		node := object{
			"id": id, "nodeHostName": n.Id.Host, "nodeHTTPAddress": n.HttpAddress, "rack": n.Rack, "state": state,
			"healthReport": n.GetHealth(), "numContainers": n.Containers, "nodeLabels": append([]string{}, n.Labels...),
			"usedMemoryMB": n.Used.MemoryMib, "availMemoryMB": max(n.Capacity.MemoryMib-n.Used.MemoryMib, 0),
			"usedVirtualCores": n.Used.Cores, "availableVirtualCores": max(n.Capacity.Cores-n.Used.Cores, 0),
		}
		if id == r.PathValue("id") {
			return object{"node": node}, nil
		}
		if len(states) == 0 || slices.ContainsFunc(states, func(wanted string) bool { return strings.EqualFold(wanted, state) }) {
			nodes = append(nodes, node)
		}
	}
	if id := r.PathValue("id"); id != "" {
		return nil, status.Errorf(codes.NotFound, "there is no node %.200q", id)
	}
	return object{"nodes": object{"node": nodes}}, nil
}

func (s *server) restApplications(_ http.ResponseWriter, r *http.Request) (object, error) {
	states, ok := yarnwire.ParseStates(listOf(r, "state", "states"))
	if !ok {
		return nil, errors.New("states: use NEW, NEW_SAVING, SUBMITTED, ACCEPTED, RUNNING, FINISHED, FAILED or KILLED")
	}
	request := &yarn.ListApplications{
		States: states, Users: listOf(r, "user"), Queues: listOf(r, "queue"), Name: r.URL.Query().Get("name"),
		Types: listOf(r, "applicationTypes"), Tags: listOf(r, "applicationTags"),
	}
	var limit int64
	if err := readNumbers(r, map[string]*int64{
		"limit": &limit, "startedTimeBegin": &request.StartedFrom, "startedTimeEnd": &request.StartedTo,
		"finishedTimeBegin": &request.FinishedFrom, "finishedTimeEnd": &request.FinishedTo,
	}); err != nil {
		return nil, err
	}
	final := r.URL.Query().Get("finalStatus")
	if final == "" {
		request.Limit = limit
	}
	list, err := s.applications(r.Context(), request)
	apps := []object{}
	for _, report := range list.Applications {
		if (final == "" || strings.EqualFold(final, yarnwire.FinalName(report.GetFinalStatus()))) && (limit == 0 || int64(len(apps)) < limit) {
			apps = append(apps, applicationObject(report))
		}
	}
	return object{"apps": object{"app": apps}}, err
}

func applicationObject(a *yarn.Application) object {
	return object{
		"id": yarnwire.ApplicationText(a.Id), "clusterId": a.Id.Cluster, "user": a.User, "name": a.Name, "queue": a.Queue,
		"state": yarnwire.StateName(a.State), "finalStatus": yarnwire.FinalName(a.GetFinalStatus()), "progress": 100 * a.Progress,
		"trackingUrl": a.TrackingUrl, "diagnostics": a.GetDiagnostics(), "applicationType": a.Type,
		"applicationTags": strings.Join(a.Tags, ","), "priority": a.Priority.Value, "unmanagedApplication": a.Unmanaged,
		"startedTime": a.StartedMs, "launchTime": a.LaunchedMs, "finishedTime": a.FinishedMs,
		"elapsedTime": max(cmp.Or(a.FinishedMs, time.Now().UnixMilli())-a.StartedMs, 0),
		"allocatedMB": a.Usage.Used.MemoryMib, "allocatedVCores": a.Usage.Used.Cores, "runningContainers": a.Usage.Containers,
		"memorySeconds": a.Usage.MemorySeconds, "vcoreSeconds": a.Usage.CoreSeconds,
	}
}

func (s *server) restApplication(_ http.ResponseWriter, r *http.Request) (object, error) {
	app, err := s.apps.Inspect(r.Context(), r.PathValue("id"), true)
	if err != nil {
		return nil, err
	}
	return object{"app": applicationObject(yarnwire.Report(app.Application))}, nil
}

func (s *server) restState(_ http.ResponseWriter, r *http.Request) (object, error) {
	app, err := s.apps.Inspect(r.Context(), r.PathValue("id"), true)
	if err != nil {
		return nil, err
	}
	return object{"state": yarnwire.StateName(yarnwire.Report(app.Application).State)}, nil
}

func (s *server) restKill(w http.ResponseWriter, r *http.Request) (object, error) {
	var body struct{ State, Diagnostics string }
	if err := json.NewDecoder(http.MaxBytesReader(w, r.Body, maxRESTBody)).Decode(&body); err != nil || !strings.EqualFold(body.State, "KILLED") {
		return nil, errors.New(`the body must be {"state": "KILLED"}`)
	}
	if _, err := s.apps.Kill(r.Context(), &pb.KillApplication{Application: r.PathValue("id"), Reason: body.Diagnostics}); err != nil {
		return nil, err
	}
	return s.restState(w, r)
}
