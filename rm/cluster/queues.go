package cluster

import (
	"encoding/json"

	"go.uber.org/zap"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/bobbin/bobbin/internal/version"
	pb "github.com/bobbin/bobbin/proto"
	"github.com/bobbin/bobbin/rm/records"
	"github.com/bobbin/bobbin/rm/scheduler"
)

func (c *Cluster) recoverQueues(stored []byte) (err error) {
	queues := scheduler.DefaultConfig()
	if stored != nil {
		queues = scheduler.Config{}
		if err := json.Unmarshal(stored, &queues); err != nil {
			return err
		}
	}
	c.scheduler, err = scheduler.New(queues)
	return err
}

// GetQueues asks for the configuration in force and, with the flags, for more.
type GetQueues struct {
	Call[Queues]
	Paths, Usage, Demand bool
}

// Queues is as the scheduler's methods of the same names return.
type Queues struct {
	Config scheduler.Config
	Total  scheduler.QueueUsage
	Paths  []string
	Usage  []scheduler.QueueUsage
	Demand []scheduler.Demand
}

func (e *GetQueues) apply(c *Cluster) error {
	queues := Queues{Config: c.scheduler.Config(), Total: c.scheduler.Total()}
	if e.Paths {
		queues.Paths = c.scheduler.Paths()
	}
	if e.Usage {
		queues.Usage = c.scheduler.Queues()
	}
	if e.Demand {
		queues.Demand = c.scheduler.Demand()
	}
	return e.answer(c, queues)
}

// GetOpenQueues asks for the paths of those whose lists let User submit.
type GetOpenQueues struct {
	Call[[]string]
	User *pb.User
}

func (e *GetOpenQueues) apply(c *Cluster) error {
	return e.answer(c, c.scheduler.OpenTo(e.User.Name, e.User.Groups))
}

// Configure stores a configuration that has passed its Check, and only then puts it in force. One is made at a time.
type Configure struct {
	Call[Done]
	By     *pb.User
	Config scheduler.Config
	// JSON is Config's. Without it, the change is only checked against the applications.
	JSON []byte
	// Changes are for the audit.
	Changes []string
}

func (e *Configure) apply(c *Cluster) error {
	if c.facts.Format < version.Format {
		if settings := e.Config.NeedsFormat2(); settings != "" {
			return errNotFinalized(settings)
		}
	}
	if err := c.scheduler.CheckConfig(e.Config); err != nil {
		return status.Error(codes.FailedPrecondition, err.Error())
	} else if e.JSON == nil {
		return e.answer(c, Done{})
	}
	c.try(func(err error) {
		if err == nil {
			c.audit(e.By, "change queues", zap.Strings("changes", e.Changes))
			err = c.scheduler.Configure(e.Config)
		}
		e.finish(c, Done{}, err)
	}, records.PutQueues(e.JSON))
	return nil
}

func errNotFinalized(what string) error {
	return status.Errorf(codes.FailedPrecondition, "an earlier release would not keep to %s, so the cluster's upgrade must be finalised first; "+
		"have an administrator upgrade every machine and run `bobbin admin upgrade finalize`", what)
}
