package cluster

import (
	"strings"
	"testing"
	"time"

	pb "github.com/bobbin/bobbin/proto"
	"github.com/bobbin/bobbin/rm/records"
	"github.com/bobbin/bobbin/test/must"
)

func TestAMasterThatNeverRegistersIsWaitedForAndThenBlamed(t *testing.T) {
	const id = "application_1_0001"
	began, user := time.UnixMilli(1e12), &pb.User{Name: "ada"}
	facts := Facts{Users: map[string]*pb.UserRecord{user.Name: {User: user}}, Quota: 1 << 30}
	c := must.Get(New(Config{Epoch: 2, ClusterMs: 2, NodeTimeout: time.Hour, KeepFor: time.Hour, KeepApplications: 1}, &records.State{
		Nodes: []*pb.NodeRecord{{Endpoint: &pb.Endpoint{Node: "vm3"}, Capacity: &pb.Resources{Cores: 1, MemoryMib: 1}}},
		Applications: []*pb.ApplicationRecord{{
			Application: &pb.Application{Id: id, User: user.Name, Queue: "default", Attempt: 1, StartedMs: began.UnixMilli()},
			Attempts:    []*pb.Attempt{{Number: 1, Container: "container_e01_1_0001_01_000001", Node: "vm3", StartedMs: began.UnixMilli(), Unregistered: true}},
		}},
		Submissions: map[string]*pb.Submission{id: {Master: new(pb.LaunchSpec), MaxAttempts: 2, MasterResources: &pb.Resources{Cores: 1, MemoryMib: 1}}},
	}, began, facts))
	after := func(d time.Duration) *pb.Application {
		c.Step(began.Add(d), facts)
		get := &GetApplication{Target: Target{User: user, Application: id}, Why: true}
		c.Step(began.Add(d), facts, get)
		return get.Result.Application
	}
	if waiting := after(slowStart / 2).Waiting; waiting != "" {
		t.Errorf("at first it is %s", waiting)
	}
	if waiting := after(2 * slowStart).Waiting; !strings.Contains(waiting, "app master to register: it was placed on vm3") {
		t.Errorf("later it is %q", waiting)
	}
	if diagnostics := after(masterTimeout + time.Second).Diagnostics; !strings.Contains(diagnostics, "never registered") {
		t.Errorf("in the end it says %q", diagnostics)
	}
}
