package main

import (
	"context"
	"io"
	"time"

	"github.com/urfave/cli/v2"

	"github.com/bobbin/bobbin/client"
	"github.com/bobbin/bobbin/cmd/bobbin/internal/cmdline"
	"github.com/bobbin/bobbin/cmd/bobbin/internal/target"
	pb "github.com/bobbin/bobbin/proto"
)

func init() {
	register("", &cli.Command{
		Name: "completion", Category: forOther, Usage: "Print a shell's completion script", ArgsUsage: "bash|fish|zsh",
		Description: `Packages install these. Otherwise, add one of these lines to your shell's start-up file:

  source <(bobbin completion bash)
  source <(bobbin completion zsh)
  bobbin completion fish | source`,
		Action: func(c *cli.Context) error {
			script, err := cmdline.CompletionScript(c.Args().First())
			if err == nil {
				_, err = io.WriteString(console.Stdout, script)
			}
			return err
		},
	})
}

// namesInCluster is for completion, which has nowhere to show an error and mustn't keep the shell waiting.
func namesInCluster(placeholder string, typed func(flag string) string) (names []string) {
	profile, err := client.ReadProfile(typed("profile"))
	if err != nil {
		return nil
	}
	ctx, cancel := context.WithTimeout(context.Background(), 2*time.Second)
	defer cancel()
	_ = target.Connect(console, profile, func(cluster *client.Client) error {
		switch placeholder {
		case "ID":
			apps, _ := cluster.List(ctx, &pb.ListApplications{User: profile.User, Limit: 100})
			names = viewAll(apps, (*pb.Application).GetId)
		case "Q", "QUEUE":
			list, _ := pb.NewQueuesClient(cluster).List(ctx, &pb.Empty{})
			for _, q := range list.GetQueues() {
				if placeholder == "QUEUE" || q.Leaf && !q.Stopped { // Q is a queue to run in.
					names = append(names, q.Path)
				}
			}
		case "NODE":
			nodes, _ := cluster.Nodes(ctx)
			names = viewAll(nodes, (*pb.Node).GetName)
		}
		return nil
	})
	return names
}
