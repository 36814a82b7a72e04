package spark

import "google.golang.org/protobuf/proto"

// KindName names what the oneof kind of a message holds, for errors.
func KindName(m proto.Message) string {
	r := m.ProtoReflect()
	if field := r.WhichOneof(r.Descriptor().Oneofs().ByName("kind")); field != nil {
		return string(field.Name())
	}
	return "none"
}
