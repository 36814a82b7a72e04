package main

import (
	"context"
	"os/signal"
	"slices"
	"strings"
	"syscall"

	"github.com/urfave/cli/v2"

	"github.com/bobbin/bobbin/appmaster/native"
	"github.com/bobbin/bobbin/appmaster/settings"
	"github.com/bobbin/bobbin/client"
	"github.com/bobbin/bobbin/cmd/bobbin/internal/cmdline"
	"github.com/bobbin/bobbin/cmd/bobbin/internal/shipping"
	"github.com/bobbin/bobbin/internal/conf"
	pb "github.com/bobbin/bobbin/proto"
)

// What `submit --engine native`, `session` and `sql` share.

func init() {
	register("", &cli.Command{
		Name: native.DriverCommand, Hidden: true, Usage: "Be the native engine's driver in cluster mode", ArgsUsage: "KIND [ARG]...", Action: beNativeDriver,
	}, &cli.Command{
		Name: native.ExecutorCommand, Hidden: true, Usage: "Be an executor of the native engine", ArgsUsage: "BUILD",
		Action: func(c *cli.Context) error { return native.RunExecutor(c.Args().First()) },
	})
}

// The kinds of work that a cluster-mode driver is given, and what follows each among its arguments.
const (
	scriptKind  = "script"  // its name in the container, and its arguments
	sqlKind     = "sql"     // nothing: it is all in queryFile
	sessionKind = "session" // the digest of its secret
)

func beNativeDriver(c *cli.Context) error {
	credentials, err := client.AttemptCredentials()
	if err != nil {
		return err
	}
	var (
		work native.Work
		port int
	)
	switch kind, first := c.Args().Get(0), c.Args().Get(1); {
	case kind == scriptKind && first != "":
		work = native.Script{Path: first, Args: c.Args().Slice()[2:]}.RunInContainer
	case kind == sqlKind:
		work, err = shippedSQL()
	case kind == sessionKind:
		work, port, err = native.RemoteSession(c.Context, first)
	default:
		err = cmdline.Usagef("this node's bobbin knows no work of the kind %q; upgrade the node", kind)
	}
	if err != nil {
		return err
	}
	return native.Drive(c.Context, credentials, port, console, work)
}

// nativeJob is an application whose driver and executors are bobbin itself.
type nativeJob struct {
	name      string
	values    settings.Values
	profile   *client.Profile
	shipments []client.File // for every container

	// work is what the driver does in client mode.
	work native.Work
	// In cluster mode it gets these arguments, and a file if driverFile isn't nil.
	args       []string
	driverFile func(*client.Client) (*pb.LocalResource, error)
	// beside is that of launch.
	beside func(ctx context.Context, cluster *client.Client, id string) error
}

func planNative(c *cli.Context, name string, values settings.Values) (*nativeJob, error) {
	if err := values.Check(); err != nil {
		return nil, cmdline.WithStatus(cmdline.Refused, err)
	}
	profile, err := profileFor(c, values)
	if err != nil {
		return nil, err
	}
	pyFiles := conf.CommaList(settings.PyFiles.Get(values))
	modules, err := shipping.Plan(pyFiles, nil)
	if err != nil {
		return nil, cmdline.Usagef("--py-files%s", strings.TrimPrefix(err.Error(), "--files"))
	}
	values = values.WithPythonPath(viewAll(modules, func(f client.File) string { return f.Name }))
	if settings.Engine.Get(values) == settings.AutoEngine {
		values = native.WithOwnSpark(values, sparkSetupArgs(c))
	}
	j := &nativeJob{name: name, values: values, profile: profile}
	j.shipments, err = shipping.Plan(append(pyFiles, conf.CommaList(settings.Files.Get(values))...), conf.CommaList(settings.Archives.Get(values)))
	return j, err
}

func (j *nativeJob) inClientMode() bool { return settings.DeployMode.Get(j.values) == clientMode }

// run submits the application and follows it. engine is for `app status`.
func (j *nativeJob) run(c *cli.Context, engine string) error {
	// What can't outlive this command is cleared away when its terminal closes, unless that is under nohup.
	if (j.inClientMode() || j.profile == nil) && !signal.Ignored(syscall.SIGHUP) {
		var stop func()
		c.Context, stop = signal.NotifyContext(c.Context, syscall.SIGHUP)
		defer stop()
	}
	node, mayHandOver := nodeForJob(j.values), settings.Engine.Get(j.values) == settings.AutoEngine
	if mayHandOver {
		node = nodeForSpark(j.values)
	}
	return withCluster(c.Context, j.profile, node, func(cluster *client.Client) error {
		if err := checkAtMostOnce(c.Context, cluster, settings.AtMostOnce.Get(j.values)); err != nil {
			return err
		}
		files, err := shipping.Send(c.Context, console, cluster, j.shipments...)
		if err != nil {
			return err
		}
		l := launch{submission: jobSubmission(c, j.name, j.values, files), beside: j.beside}
		l.submission.Engine, l.submission.MaySubmit = engine, mayHandOver
		if j.inClientMode() {
			l.master = func(ctx context.Context, credentials *pb.AttemptCredentials) error {
				return native.Drive(ctx, credentials, 0, console, j.work.Until(c.Context))
			}
			return l.run(c, cluster)
		}
		if j.driverFile != nil {
			own, err := j.driverFile(cluster)
			if err != nil {
				return err
			}
			files = append(slices.Clip(files), own)
		}
		if err := placeDriver(l.submission, j.values, files, append([]string{native.DriverCommand}, j.args...)); err != nil {
			return err
		}
		l.submission.Master.NodeBobbin = true
		return l.run(c, cluster)
	})
}
