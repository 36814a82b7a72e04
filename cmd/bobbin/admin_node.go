package main

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/urfave/cli/v2"

	"github.com/bobbin/bobbin/client"
	"github.com/bobbin/bobbin/cmd/bobbin/internal/cmdline"
	"github.com/bobbin/bobbin/cmd/bobbin/internal/display"
	"github.com/bobbin/bobbin/internal/child"
	"github.com/bobbin/bobbin/internal/conf"
	pb "github.com/bobbin/bobbin/proto"
)

func init() {
	register("admin", &cli.Command{Name: "node", Usage: "List, label, drain and remove nodes", Subcommands: []*cli.Command{
		{Name: "list", Usage: "List the nodes", Flags: []cli.Flag{outputFlag(), profileFlag()}, Action: withClient(listNodes)},
		{
			Name: "show", Usage: "Show a node and its containers", ArgsUsage: "NODE",
			Flags: []cli.Flag{outputFlag(), profileFlag()}, Action: withClient(showNode),
		},
		{
			Name: "drain", Usage: "Give a node no new containers, and let its work end", ArgsUsage: "NODE", Action: withClient(drainNode),
			Description: "The node is DRAINED once its containers have ended and no application needs its shuffle files.",
			Flags: []cli.Flag{
				cmdline.TimeFlag("timeout", "", "stop what still runs after `TIME`; an hour if not given"),
				&cli.BoolFlag{Name: "wait", Usage: "return only when the node is drained"},
				profileFlag(),
			},
		},
		{
			Name: "resume", Usage: "End a node's drain", ArgsUsage: "NODE", Flags: []cli.Flag{profileFlag()},
			Action: withClient(func(c *cli.Context, cluster *client.Client) error {
				return noteNodeState(cluster.Admin.ResumeNode(c.Context, &pb.NodeRef{Node: c.Args().First()}))
			}),
		},
		{
			Name: "label", Usage: "Set a node's labels with K=V, or remove one with K-", ArgsUsage: "NODE [K=V]...", Action: withClient(labelNode),
			Flags: []cli.Flag{
				&cli.BoolFlag{Name: "exclusive", Usage: "run only work that asks for the node's labels; --exclusive=false undoes it"},
				profileFlag(),
			},
		},
		{
			Name: "remove", Usage: "Forget an empty or lost node, and revoke its credentials", ArgsUsage: "NODE", Flags: []cli.Flag{profileFlag()},
			Action: withClient(func(c *cli.Context, cluster *client.Client) error {
				_, err := cluster.Admin.RemoveNode(c.Context, &pb.NodeRef{Node: c.Args().First()})
				return done(err, "removed the node %s", c.Args().First())
			}),
		},
	}})
}

type nodeView struct {
	Name          string            `json:"name"`
	State         string            `json:"state"`
	Reason        string            `json:"reason"`
	Containers    int32             `json:"containers"`
	Capacity      amountView        `json:"capacity"`
	Used          amountView        `json:"used"`
	Labels        map[string]string `json:"labels"`
	Exclusive     bool              `json:"exclusive"`
	Rack          string            `json:"rack"`
	Address       string            `json:"address"`
	Enforcement   string            `json:"enforcement"`
	Version       string            `json:"version"`
	DrainDeadline moment            `json:"drainDeadline,omitempty"`
	Warnings      []string          `json:"warnings,omitempty"`
	Running       []containerView   `json:"running,omitempty"`
}

func viewNode(n *pb.Node) nodeView {
	return nodeView{
		Name: n.Name, State: n.State.String(), Reason: n.Reason, Containers: n.Containers,
		Capacity: viewAmount(n.Capacity), Used: viewAmount(n.Used), Labels: orEmpty(n.Labels), Exclusive: n.Exclusive,
		Rack: n.Endpoint.GetRack(), Address: n.Endpoint.GetAgentAddress(), Enforcement: n.Enforcement, Version: n.Version,
		DrainDeadline: moment(n.DrainDeadlineMs), Warnings: n.Warnings, Running: viewAll(n.Running, viewContainer),
	}
}

func (n nodeView) labels() string {
	text := strings.Join(child.Environ(n.Labels), ",")
	if n.Exclusive {
		text += " (exclusive)"
	}
	return text
}

func listNodes(c *cli.Context, cluster *client.Client) error {
	nodes, err := cluster.Nodes(c.Context)
	if err != nil {
		return err
	}
	slices.SortFunc(nodes, func(a, b *pb.Node) int { return strings.Compare(a.Name, b.Name) })
	header := []string{"name", "state", "containers", "cores", "memory", "labels", "note"}
	return printList(c, viewAll(nodes, viewNode), header, func(n nodeView) []any {
		return []any{
			n.Name, n.State, n.Containers, fmt.Sprintf("%d/%d", n.Used.Cores, n.Capacity.Cores),
			fmt.Sprintf("%v/%v", conf.Size(n.Used.MemoryMiB)*conf.MiB, conf.Size(n.Capacity.MemoryMiB)*conf.MiB),
			n.labels(), cmp.Or(n.Reason, strings.Join(n.Warnings, "; ")),
		}
	})
}

func showNode(c *cli.Context, cluster *client.Client) error {
	node, err := cluster.Admin.GetNode(c.Context, &pb.NodeRef{Node: c.Args().First()})
	if err != nil {
		return err
	}
	n := viewNode(node)
	return printOne(c, n, []display.Field{
		{Name: "Name", Value: n.Name},
		{Name: "State", Value: n.State},
		{Name: "Reason", Value: n.Reason},
		{Name: "Drain ends", Value: n.DrainDeadline},
		{Name: "Warnings", Value: strings.Join(n.Warnings, "\n")},
		{Name: "Address", Value: n.Address},
		{Name: "Rack", Value: n.Rack},
		{Name: "Labels", Value: n.labels()},
		{Name: "Capacity", Value: n.Capacity},
		{Name: "Used", Value: n.Used},
		{Name: "Enforcement", Value: n.Enforcement},
		{Name: "Version", Value: n.Version},
		{Name: "Containers", Value: n.Containers},
		{Name: "Running", Value: someLines(n.Running)},
	})
}

func noteNodeState(node *pb.Node, err error) error {
	return done(err, "%s", strings.TrimSuffix(fmt.Sprintf("%s is %v: %s", node.GetName(), node.GetState(), node.GetReason()), ": "))
}

func drainNode(c *cli.Context, cluster *client.Client) error {
	request := &pb.Drain{Node: c.Args().First()}
	if c.IsSet("timeout") {
		// To the rm, 0 means that none was given.
		request.TimeoutMs = max(1, cmdline.Time(c, "timeout").Milliseconds())
	}
	node, err := cluster.Admin.DrainNode(c.Context, request)
	if err := noteNodeState(node, err); err != nil || !c.Bool("wait") || node.State != pb.Node_DRAINING {
		return err
	}
	node, err = cluster.Admin.AwaitDrained(c.Context, &pb.NodeRef{Node: request.Node})
	if err == nil && node.State != pb.Node_DRAINED {
		return fmt.Errorf("the drain did not finish: %s is now %v", node.Name, node.State)
	}
	return noteNodeState(node, err)
}

func labelNode(c *cli.Context, cluster *client.Client) error {
	request := &pb.NodeLabels{Node: c.Args().First(), Set: map[string]string{}}
	if c.IsSet("exclusive") {
		request.Exclusive = new(c.Bool("exclusive"))
	} else if c.NArg() == 1 {
		return cmdline.Usagef("nothing to change; give K=V, K- or --exclusive")
	}
	for _, change := range c.Args().Tail() {
		if key, value, ok := strings.Cut(change, "="); ok {
			request.Set[key] = value
		} else if key, ok := strings.CutSuffix(change, "-"); ok {
			request.Unset = append(request.Unset, key)
		} else {
			return cmdline.Usagef("%q is not a label; write K=V to set one, or K- to remove it", change)
		}
	}
	node, err := cluster.Admin.LabelNode(c.Context, request)
	if err != nil {
		return err
	}
	console.Notef("the labels of %s: %s", node.Name, cmp.Or(viewNode(node).labels(), "none"))
	return nil
}
