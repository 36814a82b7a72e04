package yarnapi

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/bobbin/bobbin/internal/budget"
	"github.com/bobbin/bobbin/internal/hadoop/yarnwire"
	pb "github.com/bobbin/bobbin/proto"
	"github.com/bobbin/bobbin/proto/yarn"
	"github.com/bobbin/bobbin/rm/scheduler"
)

func statesOf(r *http.Request) ([]yarn.ApplicationState, error) {
	states, ok := yarnwire.ParseStates(listOf(r, "state", "states"))
	if !ok {
		return nil, errors.New("states: use NEW, NEW_SAVING, SUBMITTED, ACCEPTED, RUNNING, FINISHED, FAILED or KILLED")
	}
	return states, nil
}

func (s *server) restApplications(_ http.ResponseWriter, r *http.Request) (object, error) {
	states, err := statesOf(r)
	if err != nil {
		return nil, err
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
	final := strings.ToUpper(r.URL.Query().Get("finalStatus"))
	if final == "" {
		request.Limit = limit
	} else if _, ok := yarn.FinalStatus_value["FINAL_"+final]; !ok {
		return nil, errors.New("finalStatus: use UNDEFINED, SUCCEEDED, FAILED or KILLED")
	}
	list, err := s.applications(r.Context(), request)
	if err != nil {
		return nil, err
	}
	tree, err := s.queueTree(r.Context())
	if err != nil {
		return nil, err
	}
	apps := []object{}
	for _, report := range list.Applications {
		if (final == "" || final == yarnwire.FinalName(report.GetFinalStatus())) && (limit == 0 || int64(len(apps)) < limit) {
			apps = append(apps, s.applicationObject(report, tree))
		}
	}
	return object{"apps": object{"app": apps}}, nil
}

// logsURL is the page with an application's logs, or those of one container.
func (s *server) logsURL(application, container string) string {
	return strings.TrimSuffix("https://"+s.Self.WebAddress+"/applications/"+application+"/logs?container="+container, "?container=")
}

func (s *server) applicationObject(a *yarn.Application, tree queueTree) object {
	used := yarnwire.Resources(a.Usage.Used)
	return object{
		"id": yarnwire.ApplicationText(a.Id), "clusterId": a.Id.Cluster, "user": a.User, "name": a.Name, "queue": a.Queue,
		"state": yarnwire.StateName(a.State), "finalStatus": yarnwire.FinalName(a.GetFinalStatus()), "progress": 100 * a.Progress,
		"trackingUrl": a.TrackingUrl, "diagnostics": a.GetDiagnostics(), "applicationType": a.Type,
		"applicationTags": strings.Join(a.Tags, ","), "priority": a.Priority.Value, "unmanagedApplication": a.Unmanaged,
		"startedTime": a.StartedMs, "launchTime": a.LaunchedMs, "finishedTime": a.FinishedMs,
		"elapsedTime": max(cmp.Or(a.FinishedMs, time.Now().UnixMilli())-a.StartedMs, 0),
		"allocatedMB": a.Usage.Used.MemoryMib, "allocatedVCores": a.Usage.Used.Cores, "runningContainers": a.Usage.Containers,
		"memorySeconds": a.Usage.MemorySeconds, "vcoreSeconds": a.Usage.CoreSeconds, "amContainerLogs": s.logsURL(yarnwire.ApplicationText(a.Id), ""),
		"queueUsagePercentage": 100 * share(used, tree.nearest(a.Queue).size()), "clusterUsagePercentage": 100 * share(used, tree[scheduler.Root].Max),
	}
}

func (s *server) restApplication(_ http.ResponseWriter, r *http.Request) (object, error) {
	app, err := s.apps.Report(r.Context(), r.PathValue("id"))
	if err != nil {
		return nil, err
	}
	tree, err := s.queueTree(r.Context())
	if err != nil {
		return nil, err
	}
	return object{"app": s.applicationObject(yarnwire.Report(app.Application), tree)}, nil
}

func (s *server) restStatistics(_ http.ResponseWriter, r *http.Request) (object, error) {
	states, err := statesOf(r)
	if err != nil {
		return nil, err
	}
	const anyType = "*"
	types := listOf(r, "applicationTypes")
	if len(types) > 1 {
		return nil, errors.New("applicationTypes: give at most one")
	}
	kind := strings.ToLower(cmp.Or(strings.Join(types, ""), anyType))
	all, err := s.apps.All(r.Context())
	if err != nil {
		return nil, err
	}
	counts, items := map[yarn.ApplicationState]int{}, []object{}
	for app := range all {
		if kind == anyType || strings.EqualFold(kind, app.Type) {
			counts[yarnwire.State(app.State)]++
		}
	}
	for state := yarn.ApplicationState_STATE_NEW; state <= yarn.ApplicationState_STATE_KILLED; state++ {
		if len(states) == 0 || slices.Contains(states, state) {
			items = append(items, object{"state": yarnwire.StateName(state), "type": kind, "count": counts[state]})
		}
	}
	return object{"appStatInfo": object{"statItem": items}}, nil
}

func (s *server) restAttempts(_ http.ResponseWriter, r *http.Request) (object, error) {
	app, err := s.apps.Get(r.Context(), &pb.ApplicationRef{Application: r.PathValue("id")})
	if err != nil {
		return nil, err
	}
	endpoints, err := s.endpoints(r.Context())
	attempts := []object{}
	for _, a := range app.Details.GetAttempts() {
		report, node := attemptReport(app, a), endpoints[a.Node].GetAgentAddress()
		attempts = append(attempts, object{
			"id": a.Number, "appAttemptId": fmt.Sprintf("appattempt_%s_%06d", strings.TrimPrefix(app.Id, "application_"), a.Number),
			"appAttemptState": strings.TrimPrefix(report.State.String(), "ATTEMPT_"), "startTime": report.StartedMs, "finishedTime": report.FinishedMs,
			"containerId": a.Container, "nodeId": node, "nodeHttpAddress": node, "logsLink": s.logsURL(app.Id, a.Container),
		})
	}
	return object{"appAttempts": object{"appAttempt": attempts}}, err
}

func (s *server) restNewApplication(_ http.ResponseWriter, r *http.Request) (object, error) {
	reserved, err := s.newApplication(r.Context(), nil)
	if err != nil {
		return nil, err
	}
	return object{
		"application-id": yarnwire.ApplicationText(reserved.Id), "maximum-resource-capability": resourceObject(yarnwire.Resources(reserved.Largest)),
	}, nil
}

func (s *server) restSubmit(w http.ResponseWriter, r *http.Request) (object, error) {
	const held = 3 * yarnwire.MaxRESTSubmission // Read, decoded and translated.
	account := budget.Of(r.Context())
	if err := account.Take(held); err != nil {
		return nil, err
	}
	defer account.Give(held)
	body, err := io.ReadAll(io.LimitReader(r.Body, yarnwire.MaxRESTSubmission+1))
	if err != nil {
		return nil, err
	}
	submission, err := yarnwire.ParseSubmission(body)
	if err == nil {
		_, err = s.submit(r.Context(), &yarn.Submit{Submission: submission})
	}
	if err == nil {
		w.Header().Set("Location", "https://"+r.Host+r.URL.Path+"/"+yarnwire.ApplicationText(submission.Id))
		w.WriteHeader(http.StatusAccepted)
	}
	return nil, err
}

// restField serves one field of an application.
func (s *server) restField(name string) endpoint {
	return func(_ http.ResponseWriter, r *http.Request) (object, error) {
		app, err := s.apps.Inspect(r.Context(), r.PathValue("id"), false)
		if err != nil {
			return nil, err
		}
		fields := object{"state": yarnwire.StateName(yarnwire.State(app.State)), "queue": app.Queue, "priority": app.Priority}
		return object{name: fields[name]}, nil
	}
}

// readChange reports whether the body is JSON that fits change.
func readChange(r *http.Request, change any) bool {
	const limit = 16 << 10
	return json.NewDecoder(io.LimitReader(r.Body, limit)).Decode(change) == nil
}

func (s *server) restKill(_ http.ResponseWriter, r *http.Request) (object, error) {
	var body struct{ State, Diagnostics string }
	if !readChange(r, &body) || !strings.EqualFold(body.State, "KILLED") {
		return nil, errors.New(`the body must be {"state": "KILLED"}`)
	}
	app, err := s.apps.Kill(r.Context(), &pb.KillApplication{Application: r.PathValue("id"), Reason: body.Diagnostics})
	return object{"state": yarnwire.StateName(yarnwire.State(app.GetState()))}, err
}

func (s *server) restMove(_ http.ResponseWriter, r *http.Request) (object, error) {
	var body struct{ Queue string }
	if !readChange(r, &body) || body.Queue == "" {
		return nil, errors.New(`the body must be {"queue": "NAME"}`)
	}
	app, err := s.apps.Move(r.Context(), &pb.MoveApplication{Application: r.PathValue("id"), Queue: body.Queue})
	return object{"queue": app.GetQueue()}, err
}

func (s *server) restSetPriority(_ http.ResponseWriter, r *http.Request) (object, error) {
	var body struct{ Priority *yarnwire.Lenient[int32] }
	if !readChange(r, &body) || body.Priority == nil {
		return nil, errors.New(`the body must be {"priority": NUMBER}`)
	}
	app, err := s.apps.SetPriority(r.Context(), r.PathValue("id"), body.Priority.Value)
	return object{"priority": app.GetPriority()}, err
}
