package main

import (
	"cmp"
	"fmt"
	"math"
	"strings"

	"github.com/urfave/cli/v2"

	"github.com/bobbin/bobbin/client"
	"github.com/bobbin/bobbin/cmd/bobbin/internal/cmdline"
	"github.com/bobbin/bobbin/cmd/bobbin/internal/display"
	"github.com/bobbin/bobbin/cmd/bobbin/internal/launch"
	"github.com/bobbin/bobbin/internal/conf"
	terminal "github.com/bobbin/bobbin/internal/console"
	pb "github.com/bobbin/bobbin/proto"
)

func init() {
	register("app", &cli.Command{
		Name: "list", Usage: "List applications, newest first", Action: withClient(listApplications),
		Flags: []cli.Flag{
			cmdline.ListFlag("state", "only those that are `pending|running|succeeded|failed|killed`"),
			&cli.StringFlag{Name: "user", Usage: "only those of `USER`"},
			&cli.StringFlag{Name: "queue", Usage: "only those in or below `QUEUE`"},
			&cli.StringFlag{Name: "search", Usage: "only those with `TEXT` in their id or name"},
			cmdline.CountFlag("limit", 0, 0, math.MaxInt32, "only the newest `N`"),
			outputFlag(), profileFlag(),
		},
	}, &cli.Command{
		Name: "status", Usage: "Show an application's state, attempts and containers", ArgsUsage: "ID",
		Flags: []cli.Flag{outputFlag(), profileFlag()}, Action: withApplication(printApplication),
	}, &cli.Command{
		Name: "why", Usage: "Say what an application waits for, or why it ended", ArgsUsage: "ID",
		Flags: []cli.Flag{outputFlag(), profileFlag()}, Action: withApplication(explainApplication),
	}, &cli.Command{
		Name: "wait", Usage: "Wait for an application to end; exit with 0 only if it succeeded", ArgsUsage: "ID",
		Flags: []cli.Flag{outputFlag(), profileFlag()}, Action: withClient(waitForApplication),
	}, &cli.Command{
		Name: "kill", Usage: "Stop an application and all its containers", ArgsUsage: "ID",
		Flags:  []cli.Flag{&cli.StringFlag{Name: "reason", Usage: "record `TEXT` as why"}, profileFlag()},
		Action: withClient(killApplication),
	}, &cli.Command{
		Name: "move", Usage: "Move an application to another queue", ArgsUsage: "ID",
		Flags:  []cli.Flag{&cli.StringFlag{Name: "queue", Required: true, Usage: "the queue `Q` to move it to"}, profileFlag()},
		Action: withClient(moveApplication),
	})
}

func withApplication(action func(*cli.Context, *client.Client, *pb.Application) error) cli.ActionFunc {
	return withClient(func(c *cli.Context, cluster *client.Client) error {
		app, err := cluster.Applications.Get(c.Context, &pb.ApplicationRef{Application: c.Args().First()})
		if err != nil {
			return err
		}
		return action(c, cluster, app)
	})
}

func listApplications(c *cli.Context, cluster *client.Client) error {
	filter := &pb.ListApplications{User: c.String("user"), Queue: c.String("queue"), Search: c.String("search"), Limit: int32(c.Int("limit"))}
	for _, name := range conf.CommaList(c.StringSlice("state")...) {
		state, ok := pb.Application_State_value[strings.ToUpper(name)]
		if !ok {
			return cmdline.Usagef("--state: %q is not one of pending, running, succeeded, failed, killed", name)
		}
		filter.States = append(filter.States, pb.Application_State(state))
	}
	apps, err := cluster.List(c.Context, filter)
	if err != nil {
		return err
	}
	header := []string{"id", "name", "user", "queue", "state", "containers", "submitted", "ran"}
	return printList(c, viewAll(apps, viewApplication), header, func(a applicationView) []any {
		return []any{a.ID, a.Name, a.User, a.Queue, a.State, a.Containers, a.Submitted, a.ran()}
	})
}

func printApplication(c *cli.Context, _ *client.Client, app *pb.Application) error {
	a := viewApplication(app)
	return printOne(c, a, []display.Field{
		{Name: "ID", Value: a.ID},
		{Name: "Name", Value: terminal.Line(a.Name)},
		{Name: "User", Value: a.User},
		{Name: "Queue", Value: a.Queue},
		{Name: "Type", Value: terminal.Line(a.Type) + ", " + a.DeployMode + " mode"},
		{Name: "Engine", Value: terminal.Line(a.Engine)},
		{Name: "State", Value: a.State},
		{Name: "Diagnostics", Value: app.Diagnostics},
		{Name: "Waiting", Value: a.Waiting},
		{Name: "Tokens", Value: a.TokenWarning},
		{Name: "Progress", Value: strings.Join(append([]string{terminal.Bars(app.Progress)}, a.Notes...), "\n")},
		{Name: "Submitted", Value: a.Submitted},
		{Name: "Ran", Value: a.ran()},
		{Name: "Attempt", Value: a.Attempt},
		{Name: "Containers", Value: fmt.Sprintf("%d (%v)", a.Containers, a.Used)},
		{Name: "Page", Value: a.TrackingURL},
		{Name: "Attempts", Value: someLines(a.Attempts)},
		{Name: "Running", Value: someLines(a.Running)},
		{Name: "Ended", Value: someLines(a.Ended)},
	})
}

func explainApplication(c *cli.Context, cluster *client.Client, app *pb.Application) error {
	why := cmp.Or(app.Waiting, "it waits for nothing: it has all the containers that it asked for")
	found := findingList{}
	switch {
	case app.State.Ended():
		found = findingsOf(c.Context, cluster, app)
		why = "it " + display.HowItEnded(app)
	case app.State == pb.Application_PENDING && app.Waiting == "":
		why = cmp.Or(app.Diagnostics, "its app master is starting")
	}
	if app.TokenWarning != "" {
		why += "\n" + app.TokenWarning
	}
	if c.String("output") == "json" {
		return display.JSON(console.Stdout, map[string]any{"id": app.Id, "state": app.State.String(), "why": why, "findings": found})
	}
	_, err := fmt.Fprintln(console.Stdout, terminal.Lines(why+found.String()))
	return err
}

func waitForApplication(c *cli.Context, cluster *client.Client) error {
	progress := display.NewProgress(console, true)
	defer progress.Close()
	app, err := cluster.Watch(c.Context, c.Args().First(), progress.Update)
	if err != nil {
		return err
	}
	if c.String("output") == "json" {
		err = display.JSON(console.Stdout, viewApplication(app))
	} else {
		_, err = fmt.Fprintln(console.Stdout, app.State)
	}
	return cmp.Or(launch.Outcome(app), err)
}

func killApplication(c *cli.Context, cluster *client.Client) error {
	app, err := cluster.Applications.Kill(c.Context, &pb.KillApplication{Application: c.Args().First(), Reason: c.String("reason")})
	if err != nil {
		return err
	}
	if app.State == pb.Application_KILLED {
		console.Notef("%s was killed", app.Id)
	} else {
		console.Notef("%s had ended already: it %s", app.Id, display.PastTense[app.State])
	}
	return nil
}

func moveApplication(c *cli.Context, cluster *client.Client) error {
	app, err := cluster.Applications.Move(c.Context, &pb.MoveApplication{Application: c.Args().First(), Queue: c.String("queue")})
	return done(err, "%s is now in queue %s", app.GetId(), app.GetQueue())
}
