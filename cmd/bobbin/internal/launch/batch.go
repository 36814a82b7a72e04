package launch

import (
	"bytes"
	"context"
	"os"
	"slices"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/bobbin/bobbin/appmaster/batch"
	"github.com/bobbin/bobbin/appmaster/settings"
	"github.com/bobbin/bobbin/client"
	"github.com/bobbin/bobbin/cmd/bobbin/internal/local"
	"github.com/bobbin/bobbin/cmd/bobbin/internal/shipping"
	"github.com/bobbin/bobbin/internal/resource"
	pb "github.com/bobbin/bobbin/proto"
)

const (
	// BatchMasterCommand is the one of bobbin's that runs MasterBatch.
	BatchMasterCommand = "batch-master"
	batchJobFile       = "job.json"
	// The app master is bobbin's own, so a crash says nothing of the job, and the checkpoint makes another try cheap.
	batchMasterAttempts = 3
)

var batchMasterRoom = resource.Amount{MemoryMiB: 128}

// Batch is what `bobbin run` runs.
type Batch struct {
	Job                     batch.Job
	Name, Queue, DeployMode string
	Files                   []client.File
}

// Batch runs one, and shows its tasks' output.
func (l Launcher) Batch(ctx context.Context, b Batch) error {
	on, err := l.chooseTarget(l.Master)
	if err != nil {
		return err
	}
	job := b.Job
	return l.use(ctx, on, nodeForBatch(job), job.AtMostOnce, func(cluster *client.Client) error {
		// A command may log in by itself.
		words := string(bytes.Join(slices.Concat(job.Launch.Command, job.Launch.Env), []byte(" ")))
		hdfs, err := l.accessHDFS(ctx, cluster, settings.Values{}, b.Files, nil, []string{words})
		if err != nil {
			return err
		}
		job.Launch.Storage = hdfs.values.Prefixed(settings.HadoopPrefix)
		if job.Launch.Files, err = shipping.Send(ctx, l.Console, cluster, b.Files...); err != nil {
			return err
		}
		a := application{relayTasks: true, hdfs: hdfs, submission: &pb.Submission{
			Name: b.Name, Type: "run", Queue: b.Queue, Files: job.Launch.Files, ExpectedAsk: job.Shape, TasksAtMostOnce: job.AtMostOnce,
		}}
		if b.DeployMode == ClientMode {
			a.master = func(ctx context.Context, credentials *pb.AttemptCredentials) error {
				return batch.Run(ctx, credentials, job)
			}
		} else if err := placeBatchMaster(ctx, cluster, job, a.submission); err != nil {
			return err
		}
		return l.submit(ctx, cluster, a)
	})
}

// placeBatchMaster has a node run the app master. The job goes as a file, since it may be large and hold secrets.
func placeBatchMaster(ctx context.Context, cluster *client.Client, job batch.Job, submission *pb.Submission) error {
	encoded, err := job.Encode()
	if err != nil {
		return err
	}
	file, err := cluster.Upload(ctx, batchJobFile, bytes.NewReader(encoded), nil)
	submission.MasterResources, submission.MaxAttempts = batchMasterRoom.Proto(), batchMasterAttempts
	submission.Master = &pb.LaunchSpec{
		NodeBobbin: true, Command: client.Bytes(BatchMasterCommand, batchJobFile), Files: []*pb.LocalResource{file}, Label: "app master",
		Env: client.Bytes("GOMEMLIMIT=96MiB"),
	}
	return err
}

// MasterBatch is the app master of a Batch in cluster mode.
func MasterBatch(ctx context.Context, jobFile string) error {
	credentials, err := client.AttemptCredentials()
	if err != nil {
		return err
	}
	encoded, err := os.ReadFile(jobFile)
	if err != nil {
		return err
	}
	job, err := batch.DecodeJob(encoded)
	if err != nil {
		return err
	}
	// An attempt that the cluster has ended has nothing to add to the tasks' output.
	if err := batch.Run(ctx, credentials, job); status.Code(err) != codes.FailedPrecondition {
		return err
	}
	return nil
}

// nodeForBatch has room for a whole gang, or else for as many tasks as this machine can run at once.
func nodeForBatch(job batch.Job) local.NodeShape {
	return local.NodeShape{
		Fixed: batchMasterRoom, Each: resource.FromProto(job.Shape.Resources),
		Least: int(job.Shape.Change), Most: job.Tasks, Labels: job.Shape.Labels,
	}
}
