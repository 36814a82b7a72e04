package yarnwire

import (
	"cmp"
	"slices"
	"strings"

	pb "github.com/bobbin/bobbin/proto"
	"github.com/bobbin/bobbin/proto/yarn"
)

// LiveStates are those of applications that have not ended.
var LiveStates = []yarn.ApplicationState{
	yarn.ApplicationState_STATE_SUBMITTED, yarn.ApplicationState_STATE_ACCEPTED, yarn.ApplicationState_STATE_RUNNING,
}

var states = map[pb.Application_State]struct {
	state yarn.ApplicationState
	final yarn.FinalStatus
}{
	pb.Application_PENDING:   {yarn.ApplicationState_STATE_ACCEPTED, yarn.FinalStatus_FINAL_UNDEFINED},
	pb.Application_RUNNING:   {yarn.ApplicationState_STATE_RUNNING, yarn.FinalStatus_FINAL_UNDEFINED},
	pb.Application_SUCCEEDED: {yarn.ApplicationState_STATE_FINISHED, yarn.FinalStatus_FINAL_SUCCEEDED},
	pb.Application_FAILED:    {yarn.ApplicationState_STATE_FAILED, yarn.FinalStatus_FINAL_FAILED},
	pb.Application_KILLED:    {yarn.ApplicationState_STATE_KILLED, yarn.FinalStatus_FINAL_KILLED},
}

// State is YARN's for one of bobbin's.
func State(state pb.Application_State) yarn.ApplicationState { return states[state].state }

// StateName is a state as YARN prints it.
func StateName(state yarn.ApplicationState) string {
	return strings.TrimPrefix(state.String(), "STATE_")
}

// FinalName is a final status as YARN prints it.
func FinalName(final yarn.FinalStatus) string { return strings.TrimPrefix(final.String(), "FINAL_") }

// ParseStates reads states' names, in any letter case. It returns false if one is unknown. ALL gives none.
func ParseStates(names []string) (states []yarn.ApplicationState, ok bool) {
	for _, name := range names {
		if strings.EqualFold(name, "all") {
			return nil, true
		}
		state := yarn.ApplicationState_value["STATE_"+strings.ToUpper(name)]
		if state == 0 {
			return nil, false
		}
		states = append(states, yarn.ApplicationState(state))
	}
	return states, true
}

// Report describes an application as YARN would. Its diagnostics say why it waits, if it does.
func Report(app *pb.Application) *yarn.Application {
	id, state := ApplicationID(app.Id), states[app.State]
	memory, cores := int64(app.MemoryMibSeconds), int64(app.CoreSeconds)
	report := &yarn.Application{
		Id: id, User: app.User, Queue: app.Queue, Name: app.Name, Type: app.Type, Tags: app.Tags, Unmanaged: app.ClientMode,
		Priority: &yarn.Priority{Value: app.Priority}, Attempt: &yarn.AttemptId{Application: id, Number: max(app.Attempt, 1)},
		Host: cmp.Or(app.MasterHost, "N/A"), Port: cmp.Or(app.MasterPort, -1),
		TrackingUrl: cmp.Or(app.TrackingUrl, "N/A"), OriginalTrackingUrl: cmp.Or(app.TrackingUrl, "N/A"),
		State: state.state, FinalStatus: &state.final, Progress: app.Progress.GetFraction(),
		Diagnostics: new(strings.TrimSpace(app.Diagnostics + "\n" + app.Waiting)),
		SubmittedMs: app.SubmittedMs, StartedMs: app.SubmittedMs, LaunchedMs: app.StartedMs, FinishedMs: app.FinishedMs,
		Usage: &yarn.Usage{
			Containers: app.Containers, Used: Resource(app.Used), Needed: Resource(app.Used), Reserved: Resource(nil),
			MemorySeconds: memory, CoreSeconds: cores, Seconds: map[string]int64{Memory: memory, Cores: cores},
		},
	}
	if app.State.Ended() {
		report.Progress = 1
	}
	return report
}

// List returns the reports that request asks for, from as many pages as it takes.
func List(request *yarn.ListApplications, page func(*pb.ListApplications) (*pb.ApplicationList, error)) ([]*yarn.Application, error) {
	query := &pb.ListApplications{Types: request.Types, Tags: request.Tags}
	for own, theirs := range states {
		if len(request.States) == 0 || slices.Contains(request.States, theirs.state) {
			query.States = append(query.States, own)
		}
	}
	var reports []*yarn.Application
	for more := len(query.States) > 0; more; more = query.After != "" {
		list, err := page(query)
		if err != nil {
			return nil, err
		}
		for _, app := range list.Applications {
			if !matches(request, app) {
				continue
			}
			if reports = append(reports, Report(app)); int64(len(reports)) == request.Limit {
				return reports, nil
			}
		}
		query.After = list.Next
	}
	return reports, nil
}

func matches(request *yarn.ListApplications, app *pb.Application) bool {
	within := func(ms, from, to int64) bool { return ms >= from && (to == 0 || ms <= to) }
	inQueue := func(queue string) bool { return strings.Contains(".root."+app.Queue+".", "."+queue+".") }
	return (len(request.Users) == 0 || slices.Contains(request.Users, app.User)) &&
		(len(request.Queues) == 0 || slices.ContainsFunc(request.Queues, inQueue)) &&
		(request.Name == "" || request.Name == app.Name) &&
		within(app.SubmittedMs, request.StartedFrom, request.StartedTo) && within(app.FinishedMs, request.FinishedFrom, request.FinishedTo)
}
