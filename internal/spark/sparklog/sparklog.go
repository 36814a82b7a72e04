// Package sparklog turns Apache Spark's event log, which is a JSON object a line, into bobbin's.
package sparklog

import (
	"bufio"
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"math"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/bobbin/bobbin/internal/conf"
	"github.com/bobbin/bobbin/internal/eventlog"
	pb "github.com/bobbin/bobbin/proto"
)

const (
	maxLine = 64 << 20
	maxText = 256 << 10
)

// A task's end is several KiB of JSON that is mostly skipped, which this decoder does three times as fast as encoding/json.
var lenient = json.JoinOptions(jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true))

// ErrNotSparks is for bytes that are not such a log.
var ErrNotSparks = errors.New("this is not Spark's event log as plain JSON lines; unpack it, or set spark.eventLog.compress=false")

// Convert reads Spark's log, which may still be growing, and writes bobbin's. The same input gives the same bytes.
// A last line that is cut short is left out, since a driver that was killed leaves one.
func Convert(to io.Writer, from io.Reader) error {
	c := converter{
		jobs: map[int32]int32{}, slots: map[string]*slots{}, datasets: map[int32]bool{},
		plans: map[int64]*pb.QueryPlan{}, shuffles: map[int32]int32{}, producers: map[int32]int32{},
	}
	output := bufio.NewWriter(to)
	lines := bufio.NewScanner(flushingReader{from, output})
	lines.Buffer(make([]byte, 256<<10), maxLine)
	for number := 1; lines.Scan(); number++ {
		if len(bytes.TrimSpace(lines.Bytes())) == 0 {
			continue
		}
		var e event
		// Listeners may add events of their own, in which a field's name means something else.
		if err := json.Unmarshal(lines.Bytes(), &e, lenient); e.Kind == "" || err != nil && !jsontext.Value(lines.Bytes()).IsValid(lenient) {
			if number == 1 || lines.Scan() {
				return errors.Join(fmt.Errorf("line %d: %w", number, ErrNotSparks), err)
			}
			break
		}
		c.convert(&e)
		if _, err := output.Write(c.converted); err != nil {
			return err
		}
		c.converted = c.converted[:0]
	}
	return cmp.Or(output.Flush(), lines.Err())
}

// flushingReader passes on all that is converted before it waits for more.
type flushingReader struct {
	io.Reader
	output *bufio.Writer
}

func (r flushingReader) Read(p []byte) (int, error) {
	if err := r.output.Flush(); err != nil {
		return 0, err
	}
	return r.Reader.Read(p)
}

type converter struct {
	converted []byte
	settings  map[string]string
	start     *pb.LogStart
	nowMs     int64
	// early are the events from before the application's start, which opens our log.
	early []*event

	jobs     map[int32]int32   // by stage
	slots    map[string]*slots // by executor
	datasets map[int32]bool
	plans    map[int64]*pb.QueryPlan // by execution
	// A job that reuses a shuffle names a new stage for it, which never runs. These two lead from such a stage to its
	// last RDD, and from there to the stage that did run.
	shuffles, producers map[int32]int32
}

func (c *converter) emit(unixMs int64, e *pb.Event) {
	c.nowMs = max(c.nowMs, unixMs)
	e.AtUs = c.since(cmp.Or(unixMs, c.nowMs))
	c.converted, _ = eventlog.Append(c.converted, e) // Its texts are short, and UTF-8.
}

func (c *converter) since(unixMs int64) int64 { return 1000 * max(0, unixMs-c.start.StartedMs) }

func (c *converter) convert(e *event) {
	kind := strings.TrimPrefix(e.Kind[strings.LastIndexByte(e.Kind, '.')+1:], "SparkListener")
	if c.start == nil {
		c.open(kind, e)
		return
	}
	switch kind {
	case "ExecutorAdded":
		added := &pb.ExecutorAdded{Executor: executorNumber(e.Executor), Node: shorten(e.ExecutorInfo.Host)}
		c.emit(e.Timestamp, &pb.Event{What: &pb.Event_ExecutorAdded{ExecutorAdded: added}})
	case "ExecutorRemoved":
		delete(c.slots, e.Executor)
		removed := &pb.ExecutorRemoved{Executor: executorNumber(e.Executor), Reason: shorten(e.RemovedReason)}
		c.emit(e.Timestamp, &pb.Event{What: &pb.Event_ExecutorRemoved{ExecutorRemoved: removed}})
	case "JobStart":
		c.startJob(e)
	case "JobEnd":
		end := &pb.JobEnd{Job: e.Job}
		if e.JobResult.Result != "JobSucceeded" {
			end.Failure = shorten(cmp.Or(e.JobResult.Exception.Message, "it failed"))
		}
		c.emit(e.Completed, &pb.Event{What: &pb.Event_JobEnd{JobEnd: end}})
	case "StageSubmitted":
		c.startStage(e.StageInfo)
	case "StageCompleted":
		end := &pb.StageEnd{Stage: e.StageInfo.ID, Attempt: e.StageInfo.Attempt, Failure: shorten(e.StageInfo.Failure)}
		c.emit(e.StageInfo.Completed, &pb.Event{What: &pb.Event_StageEnd{StageEnd: end}})
	case "TaskStart":
		c.startTask(e)
	case "TaskEnd":
		c.endTask(e)
	case "BlockUpdated":
		c.updateBlock(e)
	case "SQLExecutionStart", "SQLAdaptiveExecutionUpdate", "SQLExecutionEnd":
		c.followPlan(kind, e)
	case "ApplicationEnd":
		c.emit(e.Timestamp, &pb.Event{What: &pb.Event_End{End: true}})
	}
}

func (c *converter) open(kind string, e *event) {
	switch kind {
	case "EnvironmentUpdate":
		c.settings = e.Settings
	case "ExecutorAdded":
		c.early = append(c.early, e)
	case "ApplicationStart":
		c.start = c.describeExecutors()
		c.start.Format, c.start.StartedMs = eventlog.Format, e.Timestamp
		c.emit(e.Timestamp, &pb.Event{What: &pb.Event_Start{Start: c.start}})
		for _, early := range c.early {
			c.convert(early)
		}
	}
}

// describeExecutors follows Spark's defaults and its formula for unified memory.
func (c *converter) describeExecutors() *pb.LogStart {
	number := func(key string, usual float64) float64 {
		if n, err := strconv.ParseFloat(c.settings[key], 64); err == nil && n > 0 && n < math.MaxInt16 {
			return n
		}
		return usual
	}
	heap, err := conf.ParseSize(c.settings["spark.executor.memory"], conf.MiB)
	if err != nil {
		heap = conf.GiB
	}
	cores := number("spark.executor.cores", 1)
	if len(c.early) > 0 {
		cores = float64(c.early[0].ExecutorInfo.Cores)
	}
	return &pb.LogStart{
		Cores: int32(cores), Slots: int32(cores / number("spark.task.cpus", 1)),
		HeapBytes: int64(heap), PoolBytes: int64(float64(heap-eventlog.ReservedHeap) * number("spark.memory.fraction", 0.6)),
	}
}

// executorNumber is 0 for "driver", which runs the tasks in Spark's local mode.
func executorNumber(id string) int32 {
	n, _ := strconv.ParseInt(id, 10, 32)
	return int32(n)
}

func shorten(text string) string { return strings.ToValidUTF8(text[:min(len(text), maxText)], "") }
