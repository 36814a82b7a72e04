package sparkenv

import (
	"context"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"syscall"

	"google.golang.org/grpc"

	pb "github.com/bobbin/bobbin/proto"
)

const (
	defaultShufflePort = "7337"
	// sealingFormat is the first in which every node opens sealed secrets and speaks Spark's encryption.
	sealingFormat = 2
)

// Client is what this package needs of a client.Client.
type Client interface {
	grpc.ClientConnInterface
	HadoopToken(ctx context.Context, alsoFrom ...string) (string, error)
	Nodes(ctx context.Context) ([]*pb.Node, error)
}

// Connection is a user's to a cluster.
type Connection struct {
	Client
	CA string
	// Upload returns the hash of the blob that a file has become.
	Upload func(path, name string) (string, error)
	// Notef is told what the user should know.
	Notef func(format string, args ...any)
}

// Cluster is what Spark must know of a cluster.
type Cluster struct {
	Managers    []*pb.Manager
	CA, Token   string
	ShufflePort string
	// Finalized says that every node speaks Spark's encryption, and can open what Seal returns.
	Finalized bool
	Seal      func(*pb.LaunchSecrets) (string, error)
}

// OnThisMachine reports whether the cluster is one of `bobbin local`.
func (c Cluster) OnThisMachine() bool {
	return !slices.ContainsFunc(c.Managers, func(m *pb.Manager) bool {
		host, _, _ := net.SplitHostPort(m.Address)
		return !net.ParseIP(host).IsLoopback()
	})
}

// Prepare fills in Cluster, Bobbin, DynamicCheck and where Spark's jars are. It sends those unless the nodes have them.
func (e *Environment) Prepare(ctx context.Context, cluster Connection, options Options) error {
	status, err := pb.NewAdminClient(cluster).Status(ctx, &pb.Empty{})
	if err != nil {
		return err
	}
	e.Cluster = Cluster{Managers: status.Managers, CA: cluster.CA, Finalized: status.Format >= sealingFormat}
	e.DynamicCheck = []string{CheckDynamicCommand}
	e.Seal = func(secrets *pb.LaunchSecrets) (string, error) {
		sealed, err := pb.NewApplicationsClient(cluster).SealSecrets(ctx, secrets)
		return sealed.GetText(), err
	}
	if e.Token, err = cluster.HadoopToken(ctx, options.TokenFrom...); err != nil {
		return err
	}
	if e.ShufflePort, err = shufflePort(ctx, cluster); err != nil {
		return err
	}
	if e.Bobbin, err = os.Executable(); err != nil || e.Home == nil {
		return err
	}
	onNodes := e.OnThisMachine()
	if options.OnNodes != nil {
		onNodes = *options.OnNodes
	}
	archive := e.prepareClassData(ctx, options.ClassData, !onNodes, cluster.Notef)
	if archive != nil {
		e.ClassData = archive.Path
	}
	if onNodes {
		return nil
	}
	return e.sendJars(cluster, archive)
}

// shufflePort is the one that most nodes use. Spark takes one port for all.
func shufflePort(ctx context.Context, cluster Connection) (string, error) {
	nodes, err := cluster.Nodes(ctx)
	commonest, counts := defaultShufflePort, map[string]int{}
	for _, node := range nodes {
		// One that has yet to report has no address.
		if _, port, err := net.SplitHostPort(node.Endpoint.GetShuffleAddress()); err == nil {
			if counts[port]++; counts[port] > counts[commonest] {
				commonest = port
			}
		}
	}
	if len(counts) > 1 {
		cluster.Notef("warning: the nodes' shufflePort differs, and Spark's executors will start only on those where it is %s", commonest)
	}
	return commonest, err
}

func (e *Environment) sendJars(cluster Connection, archive *ClassData) (err error) {
	var jars string
	if e.BlobHasClassData = archive.readyForNodes(); e.BlobHasClassData {
		jars = archive.ForNodes
	} else if jars, err = e.Home.jarsArchive(); err != nil {
		return fmt.Errorf("pack Spark's jars: %w", err)
	}
	if e.JarsBlob, err = cluster.Upload(jars, jarsName); err != nil {
		return err
	}
	e.PythonBlobs = map[string]string{}
	for _, path := range e.Home.pythonArchives() {
		name := filepath.Base(path)
		if e.PythonBlobs[name], err = cluster.Upload(path, name); err != nil {
			return err
		}
	}
	return nil
}

// prepareClassData returns nil to go without. Spark runs without it, so no failure here is fatal.
func (e *Environment) prepareClassData(ctx context.Context, when string, forNodes bool, notef func(string, ...any)) *ClassData {
	if when == ClassDataOff {
		return nil
	}
	archive, err := e.Home.ClassData(forNodes)
	switch {
	case err != nil:
		return nil
	case !archive.wanted():
	case when == ClassDataWait:
		notef("building a class-data archive for this Spark, once")
		err = archive.Build(ctx, true)
	default:
		notef("building a class-data archive for this Spark in the background, once; later jobs start sooner")
		builder := exec.Command("nice", "-n", "19", e.Bobbin, ClassDataCommand, fmt.Sprint("--for-nodes=", forNodes)) //nolint:noctx // It outlives this command.
		builder.Dir, builder.Env = "/", append(os.Environ(), "SPARK_HOME="+e.Home.Dir)
		builder.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
		err = builder.Start()
	}
	if err != nil {
		notef("warning: %v", err)
	}
	return archive
}
