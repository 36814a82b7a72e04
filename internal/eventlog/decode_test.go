package eventlog

import (
	"slices"
	"testing"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"
	"pgregory.net/rapid"

	pb "github.com/bobbin/bobbin/proto"
)

func fillIntegers(t *rapid.T, message protoreflect.Message) {
	for fields, i := message.Descriptor().Fields(), 0; i < fields.Len(); i++ {
		if field := fields.Get(i); field.Kind() == protoreflect.Int64Kind {
			message.Set(field, protoreflect.ValueOf(rapid.Int64().Draw(t, field.TextName())))
		} else if field.Kind() == protoreflect.Int32Kind {
			message.Set(field, protoreflect.ValueOf(rapid.Int32().Draw(t, field.TextName())))
		}
	}
}

func TestTasksDecodeAsProtobufDecodesThem(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		attempt := &pb.TaskAttempt{
			Speculative: rapid.Bool().Draw(t, "copy"), Outcome: pb.TaskOutcome(rapid.Int32Range(0, 8).Draw(t, "outcome")), Metrics: new(pb.TaskMetrics),
		}
		event := &pb.Event{What: &pb.Event_TaskEnd{TaskEnd: attempt}}
		for _, message := range []proto.Message{event, attempt, attempt.Metrics} {
			fillIntegers(t, message.ProtoReflect())
		}
		var d decoder
		data, _ := proto.Marshal(event)
		if !d.taskEnd(data) || !proto.Equal(&d.event, event) {
			t.Fatalf("got %v, want %v", &d.event, event)
		}
		data[rapid.IntRange(0, len(data)-1).Draw(t, "damaged")] = rapid.Byte().Draw(t, "byte")
		got, err := d.decode(data)
		if wanted := proto.Unmarshal(data, event); (err == nil) != (wanted == nil) || err == nil && !proto.Equal(got, event) {
			t.Fatalf("got %v and %v, want %v and %v", got, err, event, wanted)
		}
	})
}

func TestNthAgreesWithSorting(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		values := rapid.SliceOfN(rapid.OneOf(rapid.Int64(), rapid.Int64Range(0, 2)), 1, 60).Draw(t, "values")
		for n, want := range slices.Sorted(slices.Values(values)) {
			if got := Nth(values, n); got != want {
				t.Fatalf("number %d is %d, want %d", n, got, want)
			}
		}
	})
}
