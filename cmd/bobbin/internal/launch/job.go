package launch

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/bobbin/bobbin/appmaster/settings"
	"github.com/bobbin/bobbin/client"
	"github.com/bobbin/bobbin/cmd/bobbin/internal/cmdline"
	"github.com/bobbin/bobbin/cmd/bobbin/internal/program"
	"github.com/bobbin/bobbin/cmd/bobbin/internal/shipping"
	"github.com/bobbin/bobbin/internal/tap"
	pb "github.com/bobbin/bobbin/proto"
)

// driverGrace is how long a driver on this machine has to stop once it is told to.
const driverGrace = 5 * time.Second

// Job runs a Go job, which name gives as a package or a binary.
func (l Launcher) Job(ctx context.Context, name string, args []string, values settings.Values) error {
	if err := values.Check(); err != nil {
		return cmdline.WithStatus(cmdline.Refused, err)
	}
	for _, warning := range values.Warnings() {
		l.Console.Notef("warning: %s", warning)
	}
	on, err := l.targetOf(values)
	if err != nil {
		return err
	}
	files, err := planFiles(values)
	if err != nil {
		return err
	}
	job, err := program.Prepare(ctx, name, func() { l.Console.Progress("building " + name) })
	l.Console.Progress("")
	if err != nil {
		return cmdline.WithStatus(cmdline.Refused, program.OrOtherCommand(err, name, args))
	}
	defer job.Close()

	// The program comes first: that is how the driver finds it.
	binary := client.File{Path: job.ForNodes, Name: job.Name, Kind: pb.LocalResource_KIND_EXECUTABLE}
	for shipping.Taken(files, binary.Name) {
		binary.Name += "_"
	}
	return l.use(ctx, on, nodeForJob(values), settings.AtMostOnce.Get(values), func(cluster *client.Client) error {
		hdfs, err := l.accessHDFS(ctx, cluster, values, files, args, nil)
		if err != nil {
			return err
		}
		shipped, err := shipping.Send(ctx, l.Console, cluster, append([]client.File{binary}, files...)...)
		if err != nil {
			return err
		}
		a, err := jobApplication(job, args, hdfs.values, shipped)
		if err != nil {
			return err
		}
		a.hdfs = hdfs
		return l.submit(ctx, cluster, a)
	})
}

func jobApplication(job *program.Program, args []string, values settings.Values, files []*pb.LocalResource) (application, error) {
	a := application{submission: jobSubmission(job.Name, values, files)}
	if !inClientMode(values) {
		err := placeDriver(a.submission, values, files, append([]string{files[0].Name}, args...))
		return a, errors.Join(err, job.Close())
	}
	stdout, stderr, finish := tap.Streams()
	a.finishOutput = finish
	a.master = func(ctx context.Context, credentials *pb.AttemptCredentials) error {
		if err := job.RunDriver(ctx, args, stdout, stderr, credentials, driverGrace); err != nil {
			return fmt.Errorf("the driver %w", err)
		}
		return nil
	}
	return a, nil
}
