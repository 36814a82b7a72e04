package launch

import (
	"context"
	"maps"
	"os"
	"strings"

	"github.com/bobbin/bobbin/appmaster/settings"
	"github.com/bobbin/bobbin/client"
	"github.com/bobbin/bobbin/cmd/bobbin/internal/cmdline"
	"github.com/bobbin/bobbin/cmd/bobbin/internal/engine"
	"github.com/bobbin/bobbin/cmd/bobbin/internal/local"
	"github.com/bobbin/bobbin/cmd/bobbin/internal/shipping"
	"github.com/bobbin/bobbin/internal/console"
	"github.com/bobbin/bobbin/internal/spark/sparkenv"
	"github.com/bobbin/bobbin/internal/spark/sparksubmit"
	pb "github.com/bobbin/bobbin/proto"
)

func (l Launcher) onSpark(ctx context.Context, script Script, choice engine.Choice) error {
	if !strings.Contains(script.Path, ":") {
		if _, err := os.Stat(script.Path); err != nil {
			return cmdline.WithStatus(cmdline.Refused, err)
		}
	}
	home, err := choice.FindSpark(ctx, script.Path)
	if err != nil {
		return err
	}
	all, err := home.Defaults()
	if err != nil {
		return cmdline.WithStatus(cmdline.Refused, err)
	}
	maps.Copy(all, script.Settings)
	on, err := l.chooseTarget(l.Master)
	if err != nil {
		return err
	}
	l.Console.Notef("engine: %s", choice)
	// Only Spark can judge the settings, so sizes are read from them only if there is a node to size.
	var node local.NodeShape
	if on.Throwaway() {
		node = nodeForSpark(all)
	}
	return l.use(ctx, on, node, settings.AtMostOnce.Get(all), func(cluster *client.Client) error {
		id, err := sparksubmit.Job{
			Home: home, Command: append([]string{script.Path}, script.Args...), Flags: script.Flags, Settings: script.Settings,
			Engine: choice.String(), Priority: l.Priority, Notef: l.Console.Notef,
			Configure: func(setup sparkenv.Environment) (map[string]string, error) {
				return ConfigureSpark(ctx, l.Console, cluster, setup, l.Spark)
			},
		}.Run(ctx, cluster.Applications)
		if err != nil || inClientMode(script.Settings) {
			return err
		}
		return l.follow(ctx, cluster, application{submission: &pb.Submission{Relay: pb.Submission_RELAY_MASTER}}, &pb.Submitted{Application: id})
	})
}

// ConfigureSpark writes an Environment for a cluster, and returns the variables that put it in force.
func ConfigureSpark(
	ctx context.Context, out *console.Console, cluster *client.Client, setup sparkenv.Environment, options sparkenv.Options,
) (map[string]string, error) {
	connection := sparkenv.Connection{Client: cluster, CA: cluster.Profile.CA, Notef: out.Notef}
	connection.Upload = func(path, name string) (string, error) {
		shipped, err := shipping.Send(ctx, out, cluster, client.File{Path: path, Name: name})
		if err != nil {
			return "", err
		}
		return shipped[0].Blob, nil
	}
	if err := setup.Prepare(ctx, connection, options); err != nil {
		return nil, err
	}
	env, err := setup.Write()
	return env, cmdline.WithStatus(cmdline.Refused, err)
}

// nodeForSpark allows for Spark's further kinds of overhead, and for a container for its app master in client mode.
func nodeForSpark(values settings.Values) local.NodeShape {
	node := nodeForJob(values)
	node.Fixed = values.Driver().Amount()
	node.Fixed.MemoryMiB += node.Fixed.MemoryMiB + node.Each.MemoryMiB*int64(node.Least)
	return node
}
