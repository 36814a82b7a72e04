package main

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"os"
	"strconv"

	"github.com/urfave/cli/v2"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/bobbin/bobbin/client"
	"github.com/bobbin/bobbin/cmd/bobbin/internal/cmdline"
	"github.com/bobbin/bobbin/cmd/bobbin/internal/launch"
	terminal "github.com/bobbin/bobbin/internal/console"
	"github.com/bobbin/bobbin/internal/loglines"
	pb "github.com/bobbin/bobbin/proto"
)

func init() {
	register("app", &cli.Command{
		Name: "logs", Usage: "Print what an application's containers wrote", ArgsUsage: "ID", Action: withClient(printLogs),
		Description: `Both streams of every container go to standard output, in whole lines. A heading on standard
error says whose lines follow. It works while the application runs, and after it has ended.
If any output is or may be missing, it prints the rest, says so on standard error, and exits
with status 1.`,
		Flags: []cli.Flag{
			&cli.BoolFlag{Name: "follow", Aliases: []string{"f"}, Usage: "go on until the application has ended"},
			cmdline.CountFlag("tail", 0, 0, math.MaxInt32, "only the last `N` lines of each log; 0 with --follow for only new ones"),
			cmdline.ChoiceFlag("stream", "both", "only `stdout|stderr|both`"),
			&cli.BoolFlag{Name: "driver", Usage: "only the app master's"},
			cmdline.CountFlag("executor", 0, 0, math.MaxInt32, "only those of executor `N`"),
			cmdline.CountFlag("task", 0, 0, math.MaxInt32, "only those of task `N` of a run"),
			&cli.StringFlag{Name: "label", Usage: "only those with the label `LABEL`, such as \"map 3\""},
			&cli.StringFlag{Name: "container", Usage: "only those of the container `CONTAINER`"},
			profileFlag(),
		},
	})
}

var streamNames = map[pb.Stream]string{pb.Stream_STREAM_STDOUT: "stdout", pb.Stream_STREAM_STDERR: "stderr"}

func printLogs(c *cli.Context, cluster *client.Client) error {
	request := &pb.LogRequest{
		Application: c.Args().First(), Container: c.String("container"), Label: c.String("label"), MastersOnly: c.Bool("driver"),
		TailLines: int32(c.Int("tail")), Follow: c.Bool("follow"),
	}
	if c.IsSet("tail") && request.TailLines == 0 {
		if !request.Follow {
			return cmdline.Usagef("--tail 0 prints only new lines, so it needs --follow")
		}
		request.TailLines = client.NewLinesOnly
	}
	for _, kind := range []string{"executor", "task"} {
		if c.IsSet(kind) {
			request.Label = kind + " " + strconv.Itoa(c.Int(kind))
		}
	}
	return showLogs(c.Context, cluster, request, c.String("stream"))
}

// showLogs prints only the stream of that name, if there is one.
func showLogs(ctx context.Context, cluster *client.Client, request *pb.LogRequest, streamName string) error {
	for stream, name := range streamNames {
		if streamName == name {
			request.Stream = stream
		}
	}
	if request.Follow {
		if why, unstarted := whyNoOutput(ctx, cluster, request.Application); unstarted {
			console.Notef("%s", why)
		}
	}
	// These may be somebody else's logs, and an administrator's terminal.
	onTerminal, last := terminal.IsTerminal(os.Stdout), loglines.Source{}
	out := loglines.New(console.Stdout, console.Stderr, func(notice string) { console.Notef("%s", notice) })
	out.Show = func(from loglines.Source, lines []byte) {
		if from != last {
			heading := fmt.Sprintf("==> %s on %s, %s (%s) <==", cmp.Or(from.Label, "container"), from.Node, streamNames[from.Stream], from.Container)
			out.Write(pb.Stream_STREAM_STDERR, []byte(terminal.Line(heading)+"\n"))
			last = from
		}
		if onTerminal {
			lines = []byte(terminal.Lines(string(lines)))
		}
		out.Write(pb.Stream_STREAM_STDOUT, lines)
	}
	err := cmp.Or(cluster.Logs(ctx, request, out.Add), out.Close())
	if (err == nil || status.Code(err) == codes.DataLoss) && last == (loglines.Source{}) && request.TailLines != client.NewLinesOnly {
		explainNoOutput(ctx, cluster, request)
	}
	return err
}

// whyNoOutput is what an application's state says of why it has no output, if anything. Errors are left to the read of the logs.
func whyNoOutput(ctx context.Context, cluster *client.Client, id string) (why string, unstarted bool) {
	app, err := cluster.Applications.Get(ctx, &pb.ApplicationRef{Application: id})
	switch {
	case err == nil && app.State == pb.Application_PENDING && app.StartedMs == 0:
		return fmt.Sprintf("%s hasn't started yet; `bobbin app why %[1]s` says what it waits for", app.Id), true
	case err == nil && app.ClientMode && app.Type == launch.JobType:
		why = id + " is in client mode, so its driver's output goes only to the command that submitted it"
		if app.State == pb.Application_FAILED {
			why += fmt.Sprintf("; `bobbin app why %s` has the error", id)
		}
		return why, false
	case err == nil && app.State == pb.Application_FAILED:
		return fmt.Sprintf("%s failed; `bobbin app why %[1]s` has the error", app.Id), false
	default:
		return "", false
	}
}

// explainNoOutput is for a request that brought nothing.
func explainNoOutput(ctx context.Context, cluster *client.Client, request *pb.LogRequest) {
	why, unstarted := whyNoOutput(ctx, cluster, request.Application)
	if narrowed := request.Container != "" || request.Label != ""; why == "" || narrowed && !unstarted {
		console.Notef("no output: no container matches, those that do wrote nothing, or the logs are no longer kept")
	} else {
		why = "no output: " + why
	}
	if why != "" {
		console.Notef("%s", why)
	}
}
