package arrowipc

import (
	"encoding/binary"
	"io"
	"math"

	"github.com/apache/arrow-go/v18/arrow/ipc"
	"github.com/apache/arrow-go/v18/arrow/memory"
	flatbuffers "github.com/google/flatbuffers/go"

	"github.com/bobbin/bobbin/appmaster/engine/vector"
)

// messages is an ipc.MessageReader that copies nothing. Like Arrow's own code, it panics at damage.
type messages struct{ rest []byte }

func (m *messages) Message() (*ipc.Message, error) {
	const continuation = math.MaxUint32
	size := uint32(continuation)
	for size == continuation && len(m.rest) > 0 {
		size = binary.LittleEndian.Uint32(m.cut(4))
	}
	if size == 0 || size == continuation {
		return nil, io.EOF
	}
	meta := memory.NewBufferBytes(m.cut(int64(size)))
	checkCounts(meta.Bytes())
	body := m.cut(ipc.NewMessage(meta, memory.NewBufferBytes(nil)).BodyLen())
	return ipc.NewMessage(meta, memory.NewBufferBytes(body)), nil
}

func (m *messages) cut(n int64) (head []byte) {
	if n < 0 || n > int64(len(m.rest)) {
		panic(io.ErrUnexpectedEOF)
	}
	head, m.rest = m.rest[:n:n], m.rest[n:]
	return head
}

func (*messages) Retain()  {}
func (*messages) Release() {}

// bounded refuses the size that a damaged compressed buffer may claim.
type bounded struct{ memory.Allocator }

func (a bounded) Allocate(size int) []byte {
	if size > 1<<30 {
		panic("a buffer is larger than 1 GiB")
	}
	return a.Allocator.Allocate(size)
}

// The places of fields in the tables of Arrow's Message.fbs and Schema.fbs.
const (
	messageKind, messageHeader, messageMetadata = 1, 2, 4
	schemaFields, schemaMetadata                = 1, 2
	fieldChildren, fieldMetadata                = 5, 6
)

// checkCounts panics if a message lists more fields or metadata than its bytes could hold. Arrow's reader would make
// room for them before it looks, and running out of memory can't be recovered from.
func checkCounts(meta []byte) {
	room := len(meta)
	place := func(t flatbuffers.Table, slot int) flatbuffers.UOffsetT {
		return flatbuffers.UOffsetT(t.Offset(flatbuffers.VOffsetT(4 + 2*slot)))
	}
	count := func(t flatbuffers.Table, slot int) (n int) {
		if at := place(t, slot); at != 0 {
			n = t.VectorLen(at)
		}
		if room -= n; room < 0 {
			panic("a count is out of range")
		}
		return n
	}
	var walk func(t flatbuffers.Table, fields, metadata, depth int)
	walk = func(t flatbuffers.Table, fields, metadata, depth int) {
		if count(t, metadata); depth > 2*vector.MaxDepth+1 { // a map is two levels
			panic(vector.ErrTooDeep)
		}
		for i := range count(t, fields) {
			field := t.Indirect(t.Vector(place(t, fields)) + flatbuffers.UOffsetT(4*i))
			walk(flatbuffers.Table{Bytes: meta, Pos: field}, fieldChildren, fieldMetadata, depth+1)
		}
	}
	message := flatbuffers.Table{Bytes: meta, Pos: flatbuffers.GetUOffsetT(meta)}
	count(message, messageMetadata)
	if ipc.MessageType(message.GetByteSlot(4+2*messageKind, 0)) == ipc.MessageSchema {
		var schema flatbuffers.Table
		message.Union(&schema, place(message, messageHeader))
		walk(schema, schemaFields, schemaMetadata, 0)
	}
}
