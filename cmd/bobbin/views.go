package main

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/bobbin/bobbin/cmd/bobbin/internal/launch"
	"github.com/bobbin/bobbin/internal/conf"
	terminal "github.com/bobbin/bobbin/internal/console"
	"github.com/bobbin/bobbin/internal/resource"
	pb "github.com/bobbin/bobbin/proto"
)

// A view is a thing as `--output json` shows it. Scripts depend on these keys, so they don't follow the wire's.

func viewAll[From, To any](items []From, view func(From) To) []To {
	views := make([]To, len(items))
	for i, item := range items {
		views[i] = view(item)
	}
	return views
}

// someLines lists the first few items, one a line.
func someLines[T fmt.Stringer](items []T) string {
	const most = 10
	lines := viewAll(items[:min(len(items), most)], func(item T) string { return terminal.Line(item.String()) })
	if len(items) > most {
		lines = append(lines, fmt.Sprintf("and %d more; see --output json", len(items)-most))
	}
	return strings.Join(lines, "\n")
}

// moment is a time in Unix milliseconds, or 0 for none.
type moment int64

func (m moment) String() string {
	if m == 0 {
		return ""
	}
	return time.UnixMilli(int64(m)).Format(time.DateTime)
}

func (m moment) MarshalJSON() ([]byte, error) { return json.Marshal(time.UnixMilli(int64(m)).UTC()) }

type amountView struct {
	Cores     int64            `json:"cores"`
	MemoryMiB int64            `json:"memoryMib"`
	Named     map[string]int64 `json:"named,omitempty"`
}

func viewAmount(r *pb.Resources) amountView { return amountView(resource.FromProto(r)) }

func (a amountView) String() string { return resource.Amount(a).String() }

type applicationView struct {
	ID               string            `json:"id"`
	Name             string            `json:"name"`
	User             string            `json:"user"`
	Queue            string            `json:"queue"`
	State            string            `json:"state"`
	Attempt          int32             `json:"attempt"`
	Diagnostics      string            `json:"diagnostics"`
	Containers       int32             `json:"containers"`
	Used             amountView        `json:"used"`
	Waiting          string            `json:"waiting,omitempty"`
	TokenWarning     string            `json:"tokenWarning,omitempty"`
	Type             string            `json:"type"`
	Engine           string            `json:"engine,omitempty"`
	DeployMode       string            `json:"deployMode"`
	Priority         int32             `json:"priority"`
	Tags             []string          `json:"tags,omitempty"`
	Progress         float32           `json:"progress"`
	Notes            []string          `json:"notes,omitempty"`
	Submitted        moment            `json:"submitted"`
	Started          moment            `json:"started,omitempty"`
	Finished         moment            `json:"finished,omitempty"`
	TrackingURL      string            `json:"trackingUrl,omitempty"`
	CoreSeconds      float64           `json:"coreSeconds"`
	MemoryMiBSeconds float64           `json:"memoryMibSeconds"`
	Conf             map[string]string `json:"conf,omitempty"`
	Attempts         []attemptView     `json:"attempts,omitempty"`
	Running          []containerView   `json:"running,omitempty"`
	Ended            []containerView   `json:"ended,omitempty"`
}

func viewApplication(app *pb.Application) applicationView {
	view := applicationView{
		ID: app.Id, Name: app.Name, User: app.User, Queue: app.Queue, State: app.State.String(), Attempt: app.Attempt,
		Diagnostics: cmp.Or(app.Diagnostics, app.Waiting), Containers: app.Containers, Used: viewAmount(app.Used), Waiting: app.Waiting,
		Type: app.Type, Engine: app.Engine, DeployMode: launch.ClusterMode, Priority: app.Priority, Tags: app.Tags,
		Progress: app.Progress.GetFraction(), Notes: app.Progress.GetNotes(), TokenWarning: app.TokenWarning,
		Submitted: moment(app.SubmittedMs), Started: moment(app.StartedMs), Finished: moment(app.FinishedMs),
		TrackingURL: app.TrackingUrl, CoreSeconds: app.CoreSeconds, MemoryMiBSeconds: app.MemoryMibSeconds,
		Conf: app.Details.GetConf(), Attempts: viewAll(app.Details.GetAttempts(), viewAttempt),
		Running: viewAll(app.Details.GetRunning(), viewContainer), Ended: viewAll(app.Details.GetEnded(), viewContainer),
	}
	for i, running := range view.Running {
		if slices.ContainsFunc(view.Attempts, func(a attemptView) bool { return a.Container == running.ID }) {
			view.Running[i].Label = "app master"
		}
	}
	if app.ClientMode {
		view.DeployMode = launch.ClientMode
	}
	return view
}

func (a applicationView) ran() string {
	if a.Started == 0 {
		return ""
	}
	ran := max(0, time.Duration(cmp.Or(a.Finished, moment(time.Now().UnixMilli()))-a.Started)*time.Millisecond)
	if ran > 10*time.Second {
		ran = ran.Round(time.Second)
	}
	return ran.String()
}

type attemptView struct {
	Number    int32     `json:"number"`
	Container string    `json:"container,omitempty"`
	Node      string    `json:"node,omitempty"`
	Started   moment    `json:"started,omitempty"`
	Exit      *exitView `json:"exit,omitempty"`
}

func viewAttempt(a *pb.Attempt) attemptView {
	return attemptView{a.Number, a.Container, a.Node, moment(a.StartedMs), viewExit(a.Exit)}
}

func (a attemptView) String() string {
	return fmt.Sprintf("%d on %s%v", a.Number, cmp.Or(a.Node, "the submitting machine"), a.Exit)
}

type containerView struct {
	ID        string     `json:"id"`
	Label     string     `json:"label,omitempty"`
	Node      string     `json:"node"`
	Resources amountView `json:"resources"`
	DiskBytes int64      `json:"diskBytes,omitempty"`
	Granted   moment     `json:"granted,omitempty"`
	Exit      *exitView  `json:"exit,omitempty"`
}

func viewContainer(c *pb.Container) containerView {
	return containerView{c.Id, c.Exit.GetLabel(), c.Node, viewAmount(c.Resources), c.DiskBytes, moment(c.GrantedMs), viewExit(c.Exit)}
}

func (c containerView) String() string {
	about := cmp.Or(c.Label, c.Resources.String())
	if c.DiskBytes > 0 {
		about += fmt.Sprintf("; %v on disk", conf.Size(c.DiskBytes))
	}
	return fmt.Sprintf("%s on %s (%s)%v", c.ID, c.Node, about, c.Exit)
}

type exitView struct {
	Status          int32  `json:"status"`
	Cause           string `json:"cause"`
	Message         string `json:"message"`
	PeakMemoryBytes int64  `json:"peakMemoryBytes"`
	RanMs           int64  `json:"ranMs"`
}

func viewExit(e *pb.Exit) *exitView {
	if e == nil {
		return nil
	}
	return &exitView{e.Status(), strings.TrimPrefix(e.Cause.String(), "CAUSE_"), e.Summary(), e.PeakMemoryBytes, e.RanMs}
}

// String is a suffix for what has ended.
func (e *exitView) String() string {
	switch {
	case e == nil:
		return ""
	case e.Status < 0:
		return fmt.Sprintf(": %s (%d)", e.Message, e.Status)
	default:
		return ": " + e.Message
	}
}
