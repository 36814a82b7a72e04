package main

import (
	"errors"
	"flag"
	"fmt"
	"io"
	"strings"

	"github.com/urfave/cli/v2"

	"github.com/bobbin/bobbin/client"
	"github.com/bobbin/bobbin/cmd/bobbin/internal/cmdline"
	"github.com/bobbin/bobbin/internal/conf"
	terminal "github.com/bobbin/bobbin/internal/console"
	"github.com/bobbin/bobbin/internal/hadoop/clientconf"
	"github.com/bobbin/bobbin/internal/hadoop/yarnwire"
	pb "github.com/bobbin/bobbin/proto"
	"github.com/bobbin/bobbin/proto/yarn"
)

// Tools parse what the yarn command prints, so its layout here is YARN's.

const yarnUsage = "this yarn is bobbin's, and has `application -kill ID... | -status ID | -list [-appStates A,B] [-appTypes A,B] [-appTags A,B]` " +
	"and `logs -applicationId ID [-containerId ID] [-am 1] [-log_files stdout|stderr]`"

func init() {
	register("", &cli.Command{
		Name: "yarn", Hidden: true, Usage: "Stand in for YARN's command", ArgsUsage: "[ARG]...", Flags: []cli.Flag{profileFlag()},
		Action: func(c *cli.Context) error {
			flags := flag.NewFlagSet("yarn", flag.ContinueOnError)
			flags.SetOutput(io.Discard)
			switch c.Args().First() {
			case "application", "app":
				return yarnApplication(c, flags)
			case "logs": // Hadoop's own looks where bobbin keeps none.
				return withClient(func(c *cli.Context, cluster *client.Client) error { return yarnLogs(c, cluster, flags) })(c)
			case "rmadmin", "schedulerconf": // Hadoop's own would wait for ever, or change the YARN that the user's settings name.
				return cmdline.Usagef("bobbin has no `yarn %s`; see `bobbin admin --help`", c.Args().First())
			}
			return passToHadoop(c)
		},
	})
}

// passToHadoop replaces this process with Hadoop's yarn.
func passToHadoop(c *cli.Context) error {
	err := clientconf.ExecYarn(c.Args().Slice())
	return cmdline.Usagef("%s. It passes the rest to Hadoop's own, but %v", yarnUsage, err)
}

func yarnApplication(c *cli.Context, flags *flag.FlagSet) error {
	kill, status, list := flags.String("kill", "", ""), flags.String("status", "", ""), flags.Bool("list", false, "")
	states, types, tags := flags.String("appStates", "SUBMITTED,ACCEPTED,RUNNING", ""), flags.String("appTypes", "", ""), flags.String("appTags", "", "")
	if flags.Parse(c.Args().Tail()) != nil || *kill == "" && *status == "" && !*list {
		return passToHadoop(c)
	}
	return withClient(func(c *cli.Context, cluster *client.Client) error {
		switch {
		case *kill != "":
			var errs []error
			for _, id := range append([]string{*kill}, flags.Args()...) {
				errs = append(errs, yarnKill(c, cluster, id))
			}
			return errors.Join(errs...)
		case *status != "":
			app, err := cluster.Applications.Get(c.Context, &pb.ApplicationRef{Application: *status})
			if err != nil {
				return err
			}
			return printYarnStatus(yarnwire.Report(app))
		default:
			return yarnList(c, cluster, &yarn.ListApplications{Types: conf.CommaList(*types), Tags: conf.CommaList(*tags)}, *states)
		}
	})(c)
}

func yarnList(c *cli.Context, cluster *client.Client, request *yarn.ListApplications, states string) error {
	var ok bool
	if request.States, ok = yarnwire.ParseStates(conf.CommaList(states)); !ok {
		return cmdline.Usagef("-appStates: use ALL, NEW, NEW_SAVING, SUBMITTED, ACCEPTED, RUNNING, FINISHED, FAILED or KILLED")
	}
	reports, err := yarnwire.List(request, func(page *pb.ListApplications) (*pb.ApplicationList, error) {
		return cluster.Applications.List(c.Context, page)
	})
	if err != nil {
		return err
	}
	return printYarnList(request, states, reports)
}

func yarnKill(c *cli.Context, cluster *client.Client, id string) error {
	app, err := cluster.Applications.Get(c.Context, &pb.ApplicationRef{Application: id})
	if err != nil {
		return err
	}
	said := "Application " + id + " has already finished "
	if !app.State.Ended() {
		if _, err := cluster.Applications.Kill(c.Context, &pb.KillApplication{Application: id}); err != nil {
			return err
		}
		said = "Killing application " + id
	}
	_, err = fmt.Fprintln(console.Stdout, said)
	return err
}

func percent(a *yarn.Application) string { return fmt.Sprintf("%.0f%%", 100*a.Progress) }

func printYarnStatus(a *yarn.Application) error {
	text := "Application Report : \n"
	for _, row := range []struct {
		name  string
		value any
	}{
		{"Application-Id", yarnwire.ApplicationText(a.Id)}, {"Application-Name", a.Name}, {"Application-Type", a.Type},
		{"User", a.User}, {"Queue", a.Queue}, {"Application Priority", a.Priority.Value},
		{"Start-Time", a.StartedMs}, {"Finish-Time", a.FinishedMs}, {"Progress", percent(a)},
		{"State", yarnwire.StateName(a.State)}, {"Final-State", yarnwire.FinalName(a.GetFinalStatus())},
		{"Tracking-URL", a.TrackingUrl}, {"RPC Port", a.Port}, {"AM Host", a.Host},
		{"Aggregate Resource Allocation", fmt.Sprintf("%d MB-seconds, %d vcore-seconds", a.Usage.MemorySeconds, a.Usage.CoreSeconds)},
		{"Diagnostics", a.GetDiagnostics()}, {"Unmanaged Application", a.Unmanaged},
	} {
		text += "\t" + row.name + " : " + terminal.Line(fmt.Sprint(row.value)) + "\n"
	}
	_, err := io.WriteString(console.Stdout, text)
	return err
}

func printYarnList(request *yarn.ListApplications, states string, reports []*yarn.Application) error {
	const row = "%30s\t%20s\t%20s\t%10s\t%10s\t%18s\t%18s\t%15s\t%35s\n"
	text := fmt.Appendf(nil, "Total number of applications (application-types: [%s], states: [%s] and tags: [%s]):%d\n",
		strings.Join(request.Types, ", "), strings.Join(conf.CommaList(states), ", "), strings.Join(request.Tags, ", "), len(reports))
	text = fmt.Appendf(text, row, "Application-Id", "Application-Name", "Application-Type", "User", "Queue", "State", "Final-State", "Progress", "Tracking-URL")
	for _, a := range reports {
		text = fmt.Appendf(text, row, yarnwire.ApplicationText(a.Id), terminal.Line(a.Name), terminal.Line(a.Type), a.User, a.Queue,
			yarnwire.StateName(a.State), yarnwire.FinalName(a.GetFinalStatus()), percent(a), terminal.Line(a.TrackingUrl))
	}
	_, err := console.Stdout.Write(text)
	return err
}

func yarnLogs(c *cli.Context, cluster *client.Client, flags *flag.FlagSet) error {
	request := new(pb.LogRequest)
	flags.StringVar(&request.Application, "applicationId", "", "")
	flags.StringVar(&request.Container, "containerId", "", "")
	flags.String("appOwner", "", "")
	master, files := flags.String("am", "", ""), flags.String("log_files", "", "")
	flags.StringVar(files, "logFiles", "", "")
	if err := flags.Parse(c.Args().Tail()); err != nil {
		return cmdline.Usagef("%v; "+yarnUsage, err)
	} else if request.Application == "" {
		return cmdline.Usagef(yarnUsage)
	}
	request.MastersOnly = *master != ""
	return showLogs(c.Context, cluster, request, *files)
}
