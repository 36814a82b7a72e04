package launch

import (
	"cmp"
	"slices"

	"github.com/bobbin/bobbin/appmaster/settings"
	"github.com/bobbin/bobbin/client"
	"github.com/bobbin/bobbin/cmd/bobbin/internal/cmdline"
	"github.com/bobbin/bobbin/cmd/bobbin/internal/local"
	"github.com/bobbin/bobbin/cmd/bobbin/internal/shipping"
	"github.com/bobbin/bobbin/cmd/bobbin/internal/target"
	"github.com/bobbin/bobbin/internal/child"
	"github.com/bobbin/bobbin/internal/conf"
	pb "github.com/bobbin/bobbin/proto"
)

// What a Go job and the native engine share: a driver and executors, which settings describe.

// JobType is that of an application on bobbin's engine.
const JobType = "bobbin"

// targetOf is chooseTarget with the master that the settings give.
func (l Launcher) targetOf(values settings.Values) (target.Target, error) {
	master := settings.Master.Get(values)
	if !slices.Contains([]string{"", "local", "yarn"}, master) {
		return target.Target{}, cmdline.Usagef("%s: %q is not one of local, yarn", settings.Master.Name, master)
	}
	return l.chooseTarget(master)
}

func inClientMode(values settings.Values) bool { return settings.DeployMode.Get(values) == ClientMode }

// planFiles returns those that the settings name, after first.
func planFiles(values settings.Values, first ...string) ([]client.File, error) {
	return shipping.Plan(slices.Concat(first, conf.CommaList(settings.Files.Get(values))), conf.CommaList(settings.Archives.Get(values)))
}

// jobSubmission is that of a driver in client mode.
func jobSubmission(name string, values settings.Values, files []*pb.LocalResource) *pb.Submission {
	return &pb.Submission{
		Name: cmp.Or(settings.AppName.Get(values), name), Type: JobType, Queue: settings.Queue.Get(values),
		MaxAttempts: int32(settings.MaxAppAttempts.Get(values)), Conf: values.WithOwnUmask(), Files: files,
		ExpectedAsk: &pb.Ask{Id: 1, Change: 1, Resources: values.Executor().Amount().Proto()}, AtMostOnce: settings.AtMostOnce.Get(values),
	}
}

// placeDriver has a node run it instead.
func placeDriver(submission *pb.Submission, values settings.Values, files []*pb.LocalResource, command []string) error {
	directory, err := WorkingDirectory()
	submission.MasterResources = values.Driver().Amount().Proto()
	submission.Master = &pb.LaunchSpec{
		Command: client.Bytes(command...), Env: client.Bytes(child.Environ(values.Prefixed(settings.DriverEnvPrefix))...),
		Files: files, Storage: values.Prefixed(settings.HadoopPrefix), Directory: directory, DirectoryOptional: true,
		Label: "driver", MemorySetting: settings.DriverMemory.Name,
	}
	return err
}

// nodeForJob has room for the driver, and for the executors that were asked for or else enough to use this machine.
func nodeForJob(values settings.Values) local.NodeShape {
	allocation := values.Allocation()
	node := local.NodeShape{Each: values.Executor().Amount(), Least: max(allocation.Initial, allocation.Min, 1)}
	if allocation.Dynamic {
		node.Most = allocation.Max
	}
	if !inClientMode(values) {
		node.Fixed = values.Driver().Amount()
	}
	return node
}
