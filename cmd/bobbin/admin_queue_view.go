package main

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"

	"github.com/urfave/cli/v2"

	"github.com/bobbin/bobbin/client"
	"github.com/bobbin/bobbin/cmd/bobbin/internal/cmdline"
	"github.com/bobbin/bobbin/cmd/bobbin/internal/display"
	terminal "github.com/bobbin/bobbin/internal/console"
	pb "github.com/bobbin/bobbin/proto"
	"github.com/bobbin/bobbin/rm/queues"
	"github.com/bobbin/bobbin/rm/scheduler"
)

type queueView struct {
	// Name is the path.
	Name                string            `json:"name"`
	State               string            `json:"state"`
	Leaf                bool              `json:"leaf"`
	OnDemand            bool              `json:"onDemand"`
	Order               string            `json:"order"`
	Weight              float64           `json:"weight"`
	Guaranteed          amountView        `json:"guaranteed"`
	Max                 amountView        `json:"max"`
	Used                amountView        `json:"used"`
	Masters             amountView        `json:"masters"`
	Held                amountView        `json:"held"`
	Pending             amountView        `json:"pending"`
	Containers          int64             `json:"containers"`
	PendingContainers   int64             `json:"pendingContainers"`
	RunningApplications int64             `json:"runningApplications"`
	WaitingApplications int64             `json:"waitingApplications"`
	Labels              []string          `json:"labels"`
	DefaultLabel        string            `json:"defaultLabel"`
	RequireLabel        bool              `json:"requireLabel"`
	Settings            map[string]string `json:"settings"`
}

func viewQueue(q *pb.Queue) queueView {
	view := queueView{
		Name: q.Path, State: "RUNNING", Leaf: q.Leaf, OnDemand: q.OnDemand, Order: q.Order, Weight: q.Weight,
		Guaranteed: viewAmount(q.Guaranteed), Max: viewAmount(q.Max), Used: viewAmount(q.Used), Masters: viewAmount(q.Masters),
		Held: viewAmount(q.Held), Pending: viewAmount(q.Pending), Containers: q.Containers, PendingContainers: q.PendingContainers,
		RunningApplications: q.RunningApplications, WaitingApplications: q.WaitingApplications,
		Labels: append([]string{}, q.Labels...), DefaultLabel: q.DefaultLabel, RequireLabel: q.RequireLabel, Settings: maps.Collect(maps.All(q.Settings)),
	}
	if q.Stopped {
		view.State = "STOPPED"
	}
	return view
}

// fetchQueues returns the queues, root first.
func fetchQueues(c *cli.Context, cluster *client.Client) ([]queueView, error) {
	list, err := pb.NewQueuesClient(cluster).List(c.Context, &pb.Empty{})
	return viewAll(list.GetQueues(), viewQueue), err
}

// partOf returns the largest part that a is of any resource in whole.
func (a amountView) partOf(whole amountView) float64 {
	part := max(float64(a.Cores)/float64(max(whole.Cores, 1)), float64(a.MemoryMiB)/float64(max(whole.MemoryMiB, 1)))
	for name, n := range a.Named {
		part = max(part, float64(n)/float64(max(whole.Named[name], 1)))
	}
	return min(part, 1)
}

// bar draws the queue on the scale of the cluster: # used within its guarantee, + borrowed, - guaranteed but idle,
// . within its reach, and blank beyond its cap.
func (q queueView) bar(cluster amountView) string {
	const width = 20
	cells := func(a amountView) int { return int(math.Ceil(a.partOf(cluster)*width - 1e-9)) }
	used, guaranteed, most := cells(q.Used), cells(q.Guaranteed), cells(q.Max)
	bar := strings.Repeat("#", min(used, guaranteed)) + strings.Repeat("+", max(used-guaranteed, 0)) +
		strings.Repeat("-", max(guaranteed-used, 0)) + strings.Repeat(".", max(most-max(used, guaranteed), 0))
	return fmt.Sprintf("[%-*s] %3.0f%%", width, bar, 100*q.Used.partOf(cluster))
}

// branches returns each queue's path, drawn at its place in the tree.
func branches(queues []queueView) map[string]string {
	last := map[string]string{}
	for _, q := range queues[1:] {
		last[scheduler.ParentPath(q.Name)] = q.Name
	}
	drawn, indent := map[string]string{scheduler.Root: scheduler.Root}, map[string]string{}
	for _, q := range queues[1:] {
		parent, fork, trunk := scheduler.ParentPath(q.Name), "├─ ", "│  "
		if last[parent] == q.Name {
			fork, trunk = "└─ ", "   "
		}
		drawn[q.Name], indent[q.Name] = indent[parent]+fork+q.Name, indent[parent]+trunk
	}
	return drawn
}

func listQueues(c *cli.Context, cluster *client.Client) error {
	queues, err := fetchQueues(c, cluster)
	if err != nil {
		return err
	}
	drawn, whole := branches(queues), queues[0].Max
	if c.String("output") == "json" {
		queues = queues[1:] // root takes no applications; `show root` has it
	}
	header := []string{"QUEUE", "STATE", "SHARE OF CLUSTER", "USED", "GUARANTEED", "MAX", "WEIGHT", "APPS", "PENDING"}
	return printList(c, queues, header, func(q queueView) []any {
		return []any{
			drawn[q.Name], q.State, q.bar(whole), q.Used, cmp.Or(q.Settings["guaranteed"], "-"), cmp.Or(q.Settings["max"], "-"),
			q.Weight, q.applications(), q.PendingContainers,
		}
	})
}

func (q queueView) applications() string {
	if q.WaitingApplications == 0 {
		return fmt.Sprint(q.RunningApplications)
	}
	return fmt.Sprintf("%d (+%d waiting)", q.RunningApplications, q.WaitingApplications)
}

func (q queueView) labels() string {
	text := cmp.Or(strings.Join(q.Labels, ", "), "any")
	if q.DefaultLabel != "" {
		text += "; " + q.DefaultLabel + " by default"
	}
	if q.RequireLabel {
		text += "; one is required"
	}
	return text
}

func showQueue(c *cli.Context, cluster *client.Client) error {
	all, err := fetchQueues(c, cluster)
	if err != nil {
		return err
	}
	paths := viewAll(all, func(q queueView) string { return q.Name })
	path, err := queues.Find(scheduler.CleanPath(c.Args().First()), paths)
	if err != nil {
		return cmdline.WithStatus(cmdline.Refused, err)
	}
	q := all[slices.Index(paths, path)]
	var settings []string
	for _, key := range slices.Sorted(maps.Keys(q.Settings)) {
		settings = append(settings, key+": "+terminal.Line(q.Settings[key]))
	}
	return printOne(c, q, []display.Field{
		{Name: "Queue", Value: q.Name},
		{Name: "State", Value: q.State},
		{Name: "Share", Value: q.bar(all[0].Max)},
		{Name: "Guaranteed", Value: q.Guaranteed},
		{Name: "Max", Value: q.Max},
		{Name: "Used", Value: fmt.Sprintf("%v, by %d containers", q.Used, q.Containers)},
		{Name: "App masters", Value: q.Masters},
		{Name: "Pending", Value: fmt.Sprintf("%v, for %d containers", q.Pending, q.PendingContainers)},
		{Name: "Held for them", Value: q.Held},
		{Name: "Applications", Value: q.applications()},
		{Name: "Order", Value: q.Order},
		{Name: "Weight", Value: q.Weight},
		{Name: "Labels", Value: terminal.Line(q.labels())},
		{Name: "Settings", Value: strings.Join(settings, "\n")},
	})
}
