package yarnapi

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"slices"
	"strings"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/bobbin/bobbin/internal/hadoop/framework"
	"github.com/bobbin/bobbin/internal/hadoop/ipc"
	"github.com/bobbin/bobbin/internal/hadoop/yarnwire"
	pb "github.com/bobbin/bobbin/proto"
	"github.com/bobbin/bobbin/proto/yarn"
	"github.com/bobbin/bobbin/rm/cluster"
	"github.com/bobbin/bobbin/rm/leader"
	"github.com/bobbin/bobbin/rm/scheduler"
)

const (
	defaultAttempts = 2
	// labelSetting keeps the application's label expression, which holds for asks that have none.
	labelSetting = "yarn.nodeLabelExpression"
)

func (s *server) newApplication(ctx context.Context, _ *yarn.Empty) (*yarn.NewApplication, error) {
	if _, err := s.Callers.User(ctx); err != nil {
		return nil, err
	}
	reserved, err := leader.Ask(ctx, s.Role, new(cluster.Reserve))
	return &yarn.NewApplication{Id: yarnwire.ApplicationID(reserved.Application), Largest: largestContainer(reserved.Largest)}, err
}

// largestContainer sets no limit while there are no nodes, so that a client waits for one rather than give up.
func largestContainer(largestNode *pb.Resources) *yarn.Resource {
	if largestNode.GetMemoryMib() == 0 {
		return &yarn.Resource{MemoryMib: math.MaxInt32, Cores: math.MaxInt32}
	}
	return yarnwire.Resource(largestNode)
}

func (s *server) submit(ctx context.Context, request *yarn.Submit) (*yarn.Empty, error) {
	in := request.GetSubmission()
	out := &pb.Submission{
		Application: yarnwire.ApplicationText(in.GetId()), Name: in.GetName(), Queue: in.GetQueue(), Type: cmp.Or(in.GetType(), "YARN"),
		Priority: in.GetPriority().GetValue(), Tags: in.GetTags(), MaxAttempts: cmp.Or(in.GetMaxAttempts(), defaultAttempts),
		ProxyUser: in.GetMaster().GetEnv()[yarnwire.ProxyUserVariable], Conf: map[string]string{},
		KeepContainers: in.GetKeepContainers(), FailureValidityMs: min(max(in.GetFailureValidityMs(), 0), math.MaxInt32*1000),
	}
	if _, err := s.apps.Inspect(ctx, out.Application, false); err == nil {
		// A repeat of a call whose answer was lost. Its staged files are gone, and the core needs none to answer it.
		_, err := s.apps.Submit(ctx, out)
		return &yarn.Empty{}, err
	}
	switch value := in.GetMaster().GetEnv()[yarnwire.AtMostOnceVariable]; strings.ToLower(strings.TrimSpace(value)) {
	case "true":
		out.AtMostOnce, out.MaxAttempts = true, cmp.Or(in.GetMaxAttempts(), 1)
	case "", "false":
	default:
		return nil, ipc.Refused.Errorf("the app master's %s is %q; it must be true or false", yarnwire.AtMostOnceVariable, value)
	}
	if label := in.GetLabel(); label != "" {
		out.Conf[labelSetting] = label
	}
	keepACLs(out.Conf, in.GetMaster().GetAcls())
	for _, timeout := range in.GetTimeouts() {
		out.TimeLimitMs = min(max(timeout.Seconds, 0), math.MaxInt32) * 1000
	}
	out.Driver, out.Engine = in.GetMaster().GetEnv()[yarnwire.DriverVariable], in.GetMaster().GetEnv()[yarnwire.EngineVariable]
	if out.KeepTokens = in != nil && in.CancelTokens != nil && !*in.CancelTokens; in.GetUnmanaged() {
		out.UnmanagedTokens = in.GetMaster().GetCredentials()
	}
	staged, err := s.keepStaged(ctx, out, in.GetMaster())
	if err == nil && !in.GetUnmanaged() {
		err = addMaster(out, in, staged)
	}
	if err == nil {
		err = s.addSecrets(ctx, out, in.GetMaster())
	}
	if err == nil {
		_, err = s.apps.Submit(ctx, out)
	}
	if err != nil {
		return nil, err
	}
	return &yarn.Empty{}, s.staging.unstage(ctx, out.Application)
}

func addMaster(out *pb.Submission, in *yarn.Submission, staged map[string]string) (err error) {
	size, role := in.GetResource(), framework.RoleOf(in.GetMaster().GetCommand())
	label := in.GetLabel()
	for _, ask := range in.GetMasterAsks() {
		size, label = cmp.Or(ask.Resource, size), cmp.Or(ask.GetLabel(), label)
	}
	out.MasterResources, out.MasterLabels = yarnwire.Resources(size), labelsOf(label)
	if out.Master, err = yarnwire.LaunchSpec(in.GetMaster(), staged); err != nil {
		return err
	}
	out.Master.Label, out.Master.MemorySetting = cmp.Or(role.Label, "app master"), role.MemorySetting
	out.Master.Env = slices.Concat(out.Master.Env, role.Env, [][]byte{fmt.Append(nil, "APP_SUBMIT_TIME_ENV=", time.Now().UnixMilli())})
	out.Master.FailureHint = role.FailureHint(out.Application)
	if role.Driver {
		out.Driver = "" // The process that is watched only submits.
	}
	return nil
}

// labelsOf reads a label expression: KEY=VALUE, or the name of a partition, which is the label partition=NAME.
func labelsOf(expression string) map[string]string {
	if expression == "" {
		return nil
	}
	return scheduler.ParseLabel(strings.TrimSpace(expression))
}

// addSecrets opens what bobbin's client sealed in the app master's environment. out has its Master by now, if any.
func (s *server) addSecrets(ctx context.Context, out *pb.Submission, launch *yarn.Launch) error {
	sealed := launch.GetEnv()[yarnwire.SecretsVariable]
	if sealed == "" {
		return nil
	}
	secrets, err := s.Callers.Unseal(ctx, sealed)
	if err != nil {
		return err
	}
	// Containers have no files but those that the submission names, and most often all of those are staged here.
	if !yarnwire.FetchesFromStorage(launch) {
		secrets.Storage = nil
	}
	if out.Master != nil {
		yarnwire.AddSecrets(out.Master, secrets.Storage, secrets.MasterEnv)
	}
	if secrets.MasterEnv = nil; proto.Size(secrets) > 0 {
		out.Secrets = secrets
	}
	return nil
}
