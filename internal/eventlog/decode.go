package eventlog

import (
	"encoding/binary"

	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/proto"

	pb "github.com/bobbin/bobbin/proto"
)

const (
	taskEndTag = 10<<3 | byte(protowire.BytesType)
	metricsTag = 10<<3 | byte(protowire.BytesType)
	slabTasks  = 256
)

// decoder reads the ends of tasks, which are nearly all of a large log, several times faster than proto.Unmarshal.
// It leaves every other event, and a task with a cause or a field that it doesn't know, to that.
type decoder struct {
	slab []decodedTask
	// These two are used again for the next task, as a History keeps only what they point to.
	event pb.Event
	end   pb.Event_TaskEnd
}

type decodedTask struct {
	attempt pb.TaskAttempt
	metrics pb.TaskMetrics
}

func (d *decoder) decode(data []byte) (*pb.Event, error) {
	if d.taskEnd(data) {
		return &d.event, nil
	}
	event := new(pb.Event)
	return event, proto.Unmarshal(data, event)
}

func (d *decoder) taskEnd(data []byte) bool {
	var event [2]int64
	var a [9]int64
	var m [16]int64
	attempt, ok := numbersThen(data, event[:], taskEndTag)
	if !ok {
		return false
	}
	metrics, ok := numbersThen(attempt, a[:], metricsTag)
	if !ok || len(numbers(metrics, m[:])) > 0 {
		return false
	}
	if len(d.slab) == 0 {
		d.slab = make([]decodedTask, slabTasks)
	}
	task := &d.slab[0]
	task.metrics = pb.TaskMetrics{
		RunUs: m[1], Slot: int32(m[2]), InputBytes: m[3], InputRows: m[4], OutputBytes: m[5], OutputRows: m[6],
		ShuffleReadBytes: m[7], ShuffleReadRows: m[8], ShuffleWriteBytes: m[9], ShuffleWriteRows: m[10],
		SpillMemoryBytes: m[11], SpillDiskBytes: m[12], PeakMemoryBytes: m[13], ResultBytes: m[14], FetchWaitUs: m[15],
	}
	task.attempt = pb.TaskAttempt{
		Id: a[1], Stage: int32(a[2]), Index: int32(a[3]), Attempt: int32(a[4]), Executor: int32(a[5]), Speculative: a[6] != 0,
		LaunchedUs: a[7], Outcome: pb.TaskOutcome(a[8]), Metrics: &task.metrics,
	}
	d.slab, d.end.TaskEnd, d.event.AtUs, d.event.What = d.slab[1:], &task.attempt, event[1], &d.end
	return true
}

// numbers reads leading integer fields into their places, by number, and returns the rest.
func numbers(data []byte, fields []int64) []byte {
	for len(data) > 0 && protowire.Type(data[0]&7) == protowire.VarintType && data[0] > 0 && int(data[0]>>3) < len(fields) {
		value, n := binary.Uvarint(data[1:])
		if n <= 0 {
			break
		}
		fields[data[0]>>3], data = int64(value), data[1+n:]
	}
	return data
}

// numbersThen is numbers for a message that ends with one other, which it returns.
func numbersThen(data []byte, fields []int64, tag byte) (inner []byte, ok bool) {
	if data = numbers(data, fields); len(data) == 0 || data[0] != tag {
		return nil, false
	}
	inner, n := protowire.ConsumeBytes(data[1:])
	return inner, 1+n == len(data)
}
