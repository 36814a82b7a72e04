package spark_test

import (
	"errors"
	"math"
	"math/rand/v2"
	"reflect"
	"testing"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"

	"github.com/bobbin/bobbin/internal/hadoop/ipc"
	"github.com/bobbin/bobbin/internal/hadoop/yarnwire"
	"github.com/bobbin/bobbin/proto/yarn"
	"github.com/bobbin/bobbin/test/cluster"
)

// scrambler fills messages with missing parts and odd values, and often with real ids, which let them get further.
type scrambler struct {
	*rand.Rand
	known []proto.Message
}

func (s scrambler) fill(message protoreflect.Message) {
	for _, known := range s.known {
		if known.ProtoReflect().Descriptor() == message.Descriptor() && s.IntN(4) > 0 {
			proto.Merge(message.Interface(), known)
			return
		}
	}
	fields := message.Descriptor().Fields()
	for i := range fields.Len() {
		switch field := fields.Get(i); {
		case s.IntN(3) == 0:
		case field.IsMap():
			entries := message.Mutable(field).Map()
			entries.Set(s.value(field.MapKey(), field.MapKey().Default()).MapKey(), s.value(field.MapValue(), entries.NewValue()))
		case field.IsList():
			list := message.Mutable(field).List()
			list.Append(s.value(field, list.NewElement()))
		default:
			message.Set(field, s.value(field, message.NewField(field)))
		}
	}
}

func (s scrambler) value(field protoreflect.FieldDescriptor, zero protoreflect.Value) protoreflect.Value {
	number := []int64{0, 1, 2, -1, 64, math.MaxInt32, math.MinInt32, math.MaxInt64}[s.IntN(8)]
	text := []string{"", "*", "default", "root", "/", "a=b", "..", yarnwire.GPU, yarnwire.StagingScheme, yarnwire.StagingHost}[s.IntN(10)]
	if field.Message() != nil {
		s.fill(zero.Message())
		return zero
	}
	for _, value := range []any{number, int32(number), protoreflect.EnumNumber(number), float32(number), number > 0, text, []byte(text)} {
		if reflect.TypeOf(value) == reflect.TypeOf(zero.Interface()) {
			return protoreflect.ValueOf(value)
		}
	}
	return zero
}

func TestEveryOddCallGetsAnAnswer(t *testing.T) {
	c := cluster.Start(t, "--nodes", "1")
	u := userOf(t, c.Shell)
	m := u.startMaster("")
	container := m.grant()
	node, s := m.node(container), scrambler{rand.New(rand.NewPCG(1, 2)), nil}
	for _, method := range []struct {
		caller
		name    string
		request proto.Message
	}{
		{node, "startContainers", new(yarn.StartContainers)}, {node, "getContainerStatuses", new(yarn.ContainerIds)},
		{u.caller, "getApplicationReport", new(yarn.ApplicationRef)}, {u.caller, "getApplications", new(yarn.ListApplications)},
		{u.caller, "getApplicationAttemptReport", new(yarn.AttemptRef)}, {u.caller, "getContainerReport", new(yarn.ContainerRef)},
		{u.caller, "getClusterNodes", new(yarn.ListNodes)}, {u.caller, "getQueueInfo", new(yarn.QueueRef)},
		{u.caller, "moveApplicationAcrossQueues", new(yarn.Move)}, {node, "stopContainers", new(yarn.ContainerIds)},
		{m.caller, "allocate", new(yarn.Allocate)}, {m.caller, "registerApplicationMaster", new(yarn.Register)},
		{u.caller, "submitApplication", new(yarn.Submit)}, {u.caller, "forceKillApplication", new(yarn.Kill)},
	} {
		for range 40 {
			s.known = []proto.Message{m.id, container.Id, container.Token, small}
			if method.name == "submitApplication" {
				s.known[0] = u.newID()
			}
			proto.Reset(method.request)
			s.fill(method.request.ProtoReflect())
			answer := proto.Message(new(yarn.Empty))
			if allocate, ok := method.request.(*yarn.Allocate); ok {
				allocate.ResponseId, allocate.Updates, allocate.ConstrainedAsks, answer = m.response, nil, nil, new(yarn.Allocation)
			}
			err := method.try(method.name, method.request, answer)
			if _, refused := errors.AsType[*ipc.Error](err); err != nil && !refused {
				t.Fatalf("%s {%v}: %v", method.name, method.request, err)
			}
			if allocation, ok := answer.(*yarn.Allocation); ok && err == nil {
				m.response = allocation.ResponseId
			}
		}
	}
}
