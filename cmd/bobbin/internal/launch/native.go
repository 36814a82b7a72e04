package launch

import (
	"context"
	"os/signal"
	"slices"
	"strings"
	"syscall"

	"github.com/bobbin/bobbin/appmaster/native"
	"github.com/bobbin/bobbin/appmaster/settings"
	"github.com/bobbin/bobbin/client"
	"github.com/bobbin/bobbin/cmd/bobbin/internal/cmdline"
	"github.com/bobbin/bobbin/cmd/bobbin/internal/shipping"
	"github.com/bobbin/bobbin/cmd/bobbin/internal/target"
	"github.com/bobbin/bobbin/internal/conf"
	"github.com/bobbin/bobbin/internal/console"
	pb "github.com/bobbin/bobbin/proto"
)

// What `submit --engine native`, `session` and `sql` share.

// The kinds of work that a cluster-mode driver is given, and what follows each among its arguments.
const (
	scriptKind  = "script"  // its name in the container, and its arguments
	sqlKind     = "sql"     // nothing: it is all in queryFile
	sessionKind = "session" // the digest of its secret
)

// DriveNative is the native engine's driver in cluster mode. args has the kind of work, and what follows that.
func DriveNative(ctx context.Context, out *console.Console, args []string) error {
	credentials, err := client.AttemptCredentials()
	if err != nil {
		return err
	}
	var (
		work native.Work
		port int
	)
	switch kind, rest := args[0], args[1:]; {
	case kind == scriptKind && len(rest) > 0:
		work = native.Script{Path: rest[0], Args: rest[1:]}.RunInContainer
	case kind == sqlKind:
		work, err = shippedSQL(out)
	case kind == sessionKind && len(rest) > 0:
		work, port, err = native.RemoteSession(ctx, rest[0])
	default:
		err = cmdline.Usagef("this node's bobbin knows no work of the kind %q; upgrade the node", kind)
	}
	if err != nil {
		return err
	}
	return native.Drive(ctx, credentials, port, out, work)
}

// nativeJob is an application whose driver and executors are bobbin itself.
type nativeJob struct {
	name   string
	values settings.Values
	target target.Target
	files  []client.File // for every container
	texts  []string      // in which paths may be seen

	// work is what the driver does in client mode.
	work native.Work
	// In cluster mode it gets these arguments, and a file if driverFile isn't nil.
	args       []string
	driverFile func(context.Context, *client.Client) (*pb.LocalResource, error)
	// beside is that of application.
	beside func(ctx context.Context, cluster *client.Client, id string) error
}

func (l Launcher) planNative(name string, values settings.Values) (*nativeJob, error) {
	if err := values.Check(); err != nil {
		return nil, cmdline.WithStatus(cmdline.Refused, err)
	}
	on, err := l.targetOf(values)
	if err != nil {
		return nil, err
	}
	pyFiles := conf.CommaList(settings.PyFiles.Get(values))
	modules, err := shipping.Plan(pyFiles, nil)
	if err != nil {
		return nil, cmdline.Usagef("--py-files%s", strings.TrimPrefix(err.Error(), "--files"))
	}
	var names []string
	for _, module := range modules {
		names = append(names, module.Name)
	}
	values = values.WithPythonPath(names)
	if settings.Engine.Get(values) == settings.AutoEngine {
		values = native.WithOwnSpark(values, l.Spark.Flags())
	}
	j := &nativeJob{name: name, values: values, target: on}
	j.files, err = planFiles(values, pyFiles...)
	return j, err
}

// runNative submits the application and follows it. engine is for `app status`.
func (l Launcher) runNative(ctx context.Context, j *nativeJob, engine string) error {
	// What can't outlive this command is cleared away when its terminal closes, unless that is under nohup.
	if (inClientMode(j.values) || j.target.Throwaway()) && !signal.Ignored(syscall.SIGHUP) {
		var stop func()
		ctx, stop = signal.NotifyContext(ctx, syscall.SIGHUP)
		defer stop()
	}
	node, mayHandOver := nodeForJob(j.values), settings.Engine.Get(j.values) == settings.AutoEngine
	if mayHandOver {
		node = nodeForSpark(j.values)
	}
	return l.use(ctx, j.target, node, settings.AtMostOnce.Get(j.values), func(cluster *client.Client) error {
		hdfs, err := l.accessHDFS(ctx, cluster, j.values, j.files, j.texts, nil)
		if err != nil {
			return err
		}
		files, err := shipping.Send(ctx, l.Console, cluster, j.files...)
		if err != nil {
			return err
		}
		a := application{submission: jobSubmission(j.name, hdfs.values, files), hdfs: hdfs}
		a.submission.Engine, a.submission.MaySubmit = engine, mayHandOver
		if inClientMode(j.values) {
			a.master = func(running context.Context, credentials *pb.AttemptCredentials) error {
				return native.Drive(running, credentials, 0, l.Console, j.work.Until(ctx))
			}
			return l.submit(ctx, cluster, a)
		}
		if j.driverFile != nil {
			own, err := j.driverFile(ctx, cluster)
			if err != nil {
				return err
			}
			files = append(slices.Clip(files), own)
		}
		if err := placeDriver(a.submission, hdfs.values, files, append([]string{native.DriverCommand}, j.args...)); err != nil {
			return err
		}
		a.submission.Master.NodeBobbin, a.beside = true, j.beside
		return l.submit(ctx, cluster, a)
	})
}
