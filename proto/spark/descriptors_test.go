package spark

import (
	"os"
	"os/exec"
	"testing"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protodesc"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/types/descriptorpb"
)

// TestMessagesAgreeWithTheClients compares each field that both have. We may have more, from a later Spark.
func TestMessagesAgreeWithTheClients(t *testing.T) {
	python := os.Getenv("BOBBIN_TEST_PYTHON")
	if python == "" {
		t.Skip("BOBBIN_TEST_PYTHON names no Python with PySpark")
	}
	encoded, err := exec.CommandContext(t.Context(), python, "testdata/descriptors.py").Output()
	if err != nil {
		t.Fatal(err)
	}
	var set descriptorpb.FileDescriptorSet
	if err := proto.Unmarshal(encoded, &set); err != nil {
		t.Fatal(err)
	}
	files, err := protodesc.NewFiles(&set)
	if err != nil {
		t.Fatal(err)
	}
	service := File_spark_service_proto.Services().Get(0)
	found, err := files.FindDescriptorByName(service.FullName())
	if err != nil {
		t.Fatal(err)
	}
	c, methods := comparison{t, map[[2]protoreflect.FullName]bool{}}, found.(protoreflect.ServiceDescriptor).Methods()
	for i := range methods.Len() {
		theirs := methods.Get(i)
		ours := service.Methods().ByName(theirs.Name())
		if ours == nil || ours.IsStreamingClient() != theirs.IsStreamingClient() || ours.IsStreamingServer() != theirs.IsStreamingServer() {
			t.Fatalf("the call %s is missing, or streams otherwise", theirs.Name())
		}
		c.messages(ours.Input(), theirs.Input())
		c.messages(ours.Output(), theirs.Output())
	}
	if len(c.seen) < 150 {
		t.Errorf("only %d pairs of messages were compared", len(c.seen))
	}
}

type comparison struct {
	*testing.T
	seen map[[2]protoreflect.FullName]bool
}

func (c comparison) messages(ours, theirs protoreflect.MessageDescriptor) {
	pair := [2]protoreflect.FullName{ours.FullName(), theirs.FullName()}
	if c.seen[pair] {
		return
	}
	c.seen[pair] = true
	for i := range ours.Fields().Len() {
		a := ours.Fields().Get(i)
		if b := theirs.Fields().ByNumber(a.Number()); b != nil && !c.agree(a, b) {
			c.Errorf("%s is %v %v, and the client's %s is %v %v", a.FullName(), a.Cardinality(), a.Kind(), b.FullName(), b.Cardinality(), b.Kind())
		}
	}
}

func (c comparison) agree(ours, theirs protoreflect.FieldDescriptor) bool {
	switch kinds := [2]protoreflect.Kind{ours.Kind(), theirs.Kind()}; kinds {
	case [2]protoreflect.Kind{protoreflect.MessageKind, protoreflect.MessageKind}:
		c.messages(ours.Message(), theirs.Message())
	case [2]protoreflect.Kind{protoreflect.BytesKind, protoreflect.MessageKind}, [2]protoreflect.Kind{protoreflect.Int32Kind, protoreflect.EnumKind}: // ignored
	default:
		if kinds[0] != kinds[1] {
			return false
		}
	}
	return ours.Cardinality() == theirs.Cardinality()
}

func TestUnknownFieldsSurvive(t *testing.T) {
	sent := []byte{0x8a, 0x02, 3, 0x12, 1, 'x'} // with_watermark, and its column
	var m Relation
	if err := proto.Unmarshal(sent, &m); err != nil {
		t.Fatal(err)
	}
	if again, err := proto.Marshal(&m); err != nil || string(again) != string(sent) || KindName(&m) != "with_watermark" {
		t.Errorf("got %x, %v, of the kind %s", again, err, KindName(&m))
	}
}
