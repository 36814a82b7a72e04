// Package yarnwire translates between YARN's messages and bobbin's, for the front doors of the rm and the agent.
package yarnwire

import (
	"cmp"
	"maps"
	"net"
	"slices"
	"strconv"
	"strings"

	"github.com/bobbin/bobbin/internal/ids"
	"github.com/bobbin/bobbin/internal/resource"
	pb "github.com/bobbin/bobbin/proto"
	"github.com/bobbin/bobbin/proto/yarn"
)

// The protocols that the front doors serve.
const (
	ClientProtocol = "org.apache.hadoop.yarn.api.ApplicationClientProtocolPB"
	MasterProtocol = "org.apache.hadoop.yarn.api.ApplicationMasterProtocolPB"
	NodeProtocol   = "org.apache.hadoop.yarn.api.ContainerManagementProtocolPB"
)

// YARN's names for resources.
const (
	GPU    = "yarn.io/gpu"
	Memory = "memory-mb"
	Cores  = "vcores"
)

const epochShift = 40

func application(id *yarn.ApplicationId) ids.Application {
	return ids.Application{Cluster: id.GetCluster(), Sequence: id.GetSequence()}
}

func applicationID(id ids.Application) *yarn.ApplicationId {
	return &yarn.ApplicationId{Cluster: id.Cluster, Sequence: id.Sequence}
}

// ApplicationText returns an id as bobbin has it.
func ApplicationText(id *yarn.ApplicationId) string { return application(id).String() }

// ApplicationID undoes ApplicationText, for an id that bobbin made.
func ApplicationID(text string) *yarn.ApplicationId {
	id, _ := ids.ParseApplication(text)
	return applicationID(id)
}

// ContainerText returns an id as bobbin has it.
func ContainerText(id *yarn.ContainerId) string {
	return ids.Container{
		Application: application(id.GetAttempt().GetApplication()), Attempt: id.GetAttempt().GetNumber(),
		Epoch: id.GetNumber() >> epochShift, Sequence: id.GetNumber() & (1<<epochShift - 1),
	}.String()
}

// ContainerID undoes ContainerText. It returns nil for text that is no id.
func ContainerID(text string) *yarn.ContainerId {
	id, err := ids.ParseContainer(text)
	if err != nil {
		return nil
	}
	return &yarn.ContainerId{
		Attempt: &yarn.AttemptId{Application: applicationID(id.Application), Number: id.Attempt},
		Number:  id.Epoch<<epochShift | id.Sequence,
	}
}

// NodeID is the address of the node's agent.
func NodeID(endpoint *pb.Endpoint) *yarn.NodeId {
	host, portText, _ := net.SplitHostPort(endpoint.GetAgentAddress())
	port, _ := strconv.ParseInt(portText, 10, 32)
	return &yarn.NodeId{Host: host, Port: int32(port)}
}

// Resources returns r as bobbin has it.
func Resources(r *yarn.Resource) *pb.Resources {
	out := &pb.Resources{Cores: int64(r.GetCores()), MemoryMib: r.GetMemoryMib(), Named: map[string]int64{}}
	for _, named := range r.GetNamed() {
		switch value := named.GetValue(); {
		case named.Name == Memory || named.Name == Cores || value == 0:
		case named.Name == GPU:
			out.Named[resource.GPU] = value
		default:
			out.Named[named.Name] = value
		}
	}
	return out
}

// Resource undoes Resources.
func Resource(r *pb.Resources) *yarn.Resource {
	out := &yarn.Resource{Cores: int32(r.GetCores()), MemoryMib: r.GetMemoryMib()}
	for _, name := range slices.Sorted(maps.Keys(r.GetNamed())) {
		if name == resource.Disk {
			continue // Every node has it, and Hadoop's clients warn of each type that they don't know.
		}
		named := &yarn.NamedResource{Name: name, Value: new(r.Named[name]), Units: new(""), Type: new(int32(0))}
		if name == resource.GPU {
			named.Name = GPU
		}
		out.Named = append(out.Named, named)
	}
	return out
}

// ResourceTypes lists the kinds of resource in a cluster, given the most of each that any node has.
func ResourceTypes(largestNode *pb.Resources) []*yarn.ResourceType {
	countable := new(int32(0))
	types := []*yarn.ResourceType{{Name: Memory, Units: new("Mi"), Type: countable}, {Name: Cores, Units: new(""), Type: countable}}
	for _, named := range Resource(largestNode).Named {
		types = append(types, &yarn.ResourceType{Name: named.Name, Units: named.Units, Type: countable})
	}
	return types
}

// Status describes a container, which runs if exit is nil.
func Status(id string, exit *pb.Exit) *yarn.ContainerStatus {
	status := &yarn.ContainerStatus{Id: ContainerID(id), State: yarn.ContainerState_CONTAINER_RUNNING, Diagnostics: new("")}
	if exit == nil {
		return status
	}
	status.State, status.ExitStatus = yarn.ContainerState_CONTAINER_COMPLETE, new(exit.Status())
	if exit.Cause == pb.Exit_CAUSE_RELEASED && exit.Message == pb.StoppedByMaster {
		const killedByMaster = -105
		status.ExitStatus = new(int32(killedByMaster))
	}
	if !exit.Succeeded() {
		status.Diagnostics = new(strings.TrimSpace(exit.Summary() + "\n" + strings.ToValidUTF8(string(exit.StderrTail), "?")))
	}
	return status
}

// Rack is a node's rack as Hadoop writes it.
func Rack(endpoint *pb.Endpoint) string {
	return "/" + cmp.Or(strings.TrimPrefix(endpoint.GetRack(), "/"), "default-rack")
}
