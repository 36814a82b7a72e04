package sparklog

import pb "github.com/bobbin/bobbin/proto"

// event has the fields that matter, of every kind of Spark's events. Times are Unix milliseconds.
type event struct {
	Kind       string `json:"Event"`
	Timestamp  int64
	Properties struct {
		Description string `json:"spark.job.description"`
		Execution   string `json:"spark.sql.execution.id"`
	}
	Settings map[string]string `json:"Spark Properties"`

	Executor     string `json:"Executor ID"`
	ExecutorInfo struct {
		Host  string
		Cores int32 `json:"Total Cores"`
	} `json:"Executor Info"`
	RemovedReason string `json:"Removed Reason"`

	Job       int32       `json:"Job ID"`
	Submitted int64       `json:"Submission Time"`
	Completed int64       `json:"Completion Time"`
	Stages    []stageInfo `json:"Stage Infos"`
	JobResult struct {
		Result    string
		Exception struct{ Message string }
	} `json:"Job Result"`

	StageInfo stageInfo `json:"Stage Info"`
	Stage     int32     `json:"Stage ID"`
	Task      taskInfo  `json:"Task Info"`
	Metrics   *metrics  `json:"Task Metrics"`
	TaskEnd   taskEnd   `json:"Task End Reason"`

	Block struct {
		Manager struct {
			Executor string `json:"Executor ID"`
		} `json:"Block Manager ID"`
		ID     string `json:"Block ID"`
		Memory int64  `json:"Memory Size"`
		Disk   int64  `json:"Disk Size"`
	} `json:"Block Updated Info"`

	Execution int64  `json:"executionId"`
	Plan      string `json:"physicalPlanDescription"`
}

type stageInfo struct {
	ID        int32   `json:"Stage ID"`
	Attempt   int32   `json:"Stage Attempt ID"`
	Name      string  `json:"Stage Name"`
	Tasks     int32   `json:"Number of Tasks"`
	Parents   []int32 `json:"Parent IDs"`
	Submitted int64   `json:"Submission Time"`
	Completed int64   `json:"Completion Time"`
	Failure   string  `json:"Failure Reason"`
	RDDs      []struct {
		ID   int32 `json:"RDD ID"`
		Name string
		Kept struct {
			Disk   bool `json:"Use Disk"`
			Memory bool `json:"Use Memory"`
		} `json:"Storage Level"`
	} `json:"RDD Info"`
}

type taskInfo struct {
	ID          int64 `json:"Task ID"`
	Index       int32
	Attempt     int32
	Executor    string `json:"Executor ID"`
	Speculative bool
	Launched    int64 `json:"Launch Time"`
	Finished    int64 `json:"Finish Time"`
}

type taskEnd struct {
	Reason      string
	Class       string `json:"Class Name"`
	Description string
	Message     string
	Loss        string `json:"Loss Reason"`
	Kill        string `json:"Kill Reason"`
}

var outcomes = map[string]pb.TaskOutcome{
	"Success":             pb.TaskOutcome_TASK_SUCCEEDED,
	"FetchFailed":         pb.TaskOutcome_TASK_FETCH_FAILED,
	"TaskKilled":          pb.TaskOutcome_TASK_KILLED,
	"TaskCommitDenied":    pb.TaskOutcome_TASK_DENIED,
	"ExecutorLostFailure": pb.TaskOutcome_TASK_LOST,
}

type metrics struct {
	Result      int64 `json:"Result Size"`
	Peak        int64 `json:"Peak Execution Memory"`
	SpillMemory int64 `json:"Memory Bytes Spilled"`
	SpillDisk   int64 `json:"Disk Bytes Spilled"`
	ShuffleRead struct {
		Remote int64 `json:"Remote Bytes Read"`
		Local  int64 `json:"Local Bytes Read"`
		Rows   int64 `json:"Total Records Read"`
		WaitMs int64 `json:"Fetch Wait Time"`
	} `json:"Shuffle Read Metrics"`
	ShuffleWrite struct {
		Bytes int64 `json:"Shuffle Bytes Written"`
		Rows  int64 `json:"Shuffle Records Written"`
	} `json:"Shuffle Write Metrics"`
	Input struct {
		Bytes int64 `json:"Bytes Read"`
		Rows  int64 `json:"Records Read"`
	} `json:"Input Metrics"`
	Output struct {
		Bytes int64 `json:"Bytes Written"`
		Rows  int64 `json:"Records Written"`
	} `json:"Output Metrics"`
}

func (m *metrics) proto() *pb.TaskMetrics {
	if m == nil {
		return new(pb.TaskMetrics)
	}
	return &pb.TaskMetrics{
		InputBytes: m.Input.Bytes, InputRows: m.Input.Rows, OutputBytes: m.Output.Bytes, OutputRows: m.Output.Rows,
		ShuffleReadBytes: m.ShuffleRead.Remote + m.ShuffleRead.Local, ShuffleReadRows: m.ShuffleRead.Rows, FetchWaitUs: 1000 * m.ShuffleRead.WaitMs,
		ShuffleWriteBytes: m.ShuffleWrite.Bytes, ShuffleWriteRows: m.ShuffleWrite.Rows,
		SpillMemoryBytes: m.SpillMemory, SpillDiskBytes: m.SpillDisk, PeakMemoryBytes: m.Peak, ResultBytes: m.Result,
	}
}
