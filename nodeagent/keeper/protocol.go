package keeper

import (
	"errors"
	"net"
	"os"
	"strconv"
	"time"

	"github.com/bobbin/bobbin/nodeagent/diskuse"
	"github.com/bobbin/bobbin/nodeagent/keeper/isolate"
	"github.com/bobbin/bobbin/nodeagent/output"
)

// The agent and the keeper exchange gob-encoded batches, since gob keeps arguments byte for byte and ignores
// fields that it doesn't know. The two upgrade separately, so changes only add.
const protocolVersion = 1

// Request is an order to the keeper. One field is set.
type Request struct {
	Launch *Launch
	Stop   *Stop
	// Forget drops an exited container.
	Forget string
	Call   *Call
	Pace   *Pace
	Watch  *Watch
}

// Watch lists the disks to survey, unasked, if they are over MaxUse percent when a container ends.
type Watch struct {
	Disks  []string
	MaxUse float64
}

// AppsDir is the folder on each work disk that holds applications' folders, and in those, containers'.
const AppsDir = "apps"

// Launch starts a container, unless its id is known. Send it again if the next Hello lacks it.
type Launch struct {
	ID string
	// Note is handed back in Hello, so that the agent need store nothing.
	Note []byte
	User string
	Args []string
	// Env gains USER, LOGNAME and HOME unless it has them, and PWD.
	Env    []string
	Limits isolate.Limits
	// Scratch, if set, is made for the user with Links and Files in it, and removed at the exit.
	Scratch Place
	Links   map[string]string
	Files   map[string][]byte
	// LogFolder, if set, is a folder in Scratch whose text files are passed on: *.out to the standard output, and the rest to the standard error.
	LogFolder string
	// Dir is where the command starts; Scratch if empty.
	Dir string
	// DirOptional falls back on Scratch if the user can't enter Dir.
	DirOptional bool
	// Output is the folder for what the container prints, and OutputCap bounds each stream.
	Output    Place
	OutputCap int64
	// Probe tries the node itself, with a command of the keeper's. It takes no User, Args, Env, Links or Files.
	Probe bool
}

// Place is a path beneath a folder that the agent owns. The keeper touches files nowhere else.
type Place struct {
	Root string `json:"root"`
	Path string `json:"path"`
}

func (p Place) String() string { return p.Root + "/" + p.Path }

// Stop ends a container: SIGTERM to every process, then SIGKILL after Grace. A later one can only hasten the SIGKILL.
type Stop struct {
	ID    string        `json:"-"`
	Grace time.Duration `json:"grace"`
	// Status and Message are the agent's reason, handed back in the Exit.
	Status  int32  `json:"status"`
	Message string `json:"message"`
}

// Pace says how far a reader has got in a stream. The container then waits rather than push unread output past the
// cap, until a negative offset, or until another agent has come and not sent one.
type Pace struct {
	ID     string
	Stream int
	Offset int64
}

// Call is a request with a Reply.
type Call struct {
	Number uint64
	Place  Place
	// MakeFor makes the folder for that user, readable by the agent's group, and writable by it if AgentWrites.
	MakeFor     string
	AgentWrites bool
	// Remove deletes the place and all beneath it.
	Remove bool
	// Measure asks only for the keeper's own size.
	Measure bool
	// Survey asks what the disk at Place.Root holds; see diskuse.Scope for Thorough. Set Measure too, for an older keeper.
	Survey, Thorough bool
}

// Event is news from the keeper. One field is set.
type Event struct {
	Hello *Hello
	// Started and Output carry a container's id. Output says that it has printed since the last such event.
	Started string
	Output  string
	Exit    *Exit
	Reply   *Reply
	// Survey comes before the Exit that led to it; see Watch.
	Survey *diskuse.Survey
}

// Hello is the first event on a connection, and holds all that the keeper knows.
type Hello struct {
	Version int
	// Format is the newest cluster format that the keeper knows; 0 means 1.
	Format     int32
	Isolation  isolate.Kind
	Containers []Known
}

// Known is a container that has not been forgotten.
type Known struct {
	ID   string
	Note []byte
	Ran  time.Duration
	Exit *Exit
}

// Cause is why a container ended.
type Cause string

// The causes.
const (
	Exited        Cause = "exited"  // by itself, or by a signal from elsewhere
	Stopped       Cause = "stopped" // by a Stop
	OverMemory    Cause = "overMemory"
	OverProcesses Cause = "overProcesses"
	BadLaunch     Cause = "badLaunch" // it could not start, for a fault in the Launch
	NodeFault     Cause = "nodeFault" // it could not start, perhaps for a fault of this machine
	Lost          Cause = "lost"      // the keeper was stopped or killed
)

// Exit is sent once every process of a container has gone and all its output is on disk.
type Exit struct {
	ID    string `json:"-"`
	Cause Cause  `json:"cause"`
	// Code is as a shell gives it: 128 plus the number of a fatal signal, 127 for a command not found.
	Code      int           `json:"code,omitempty"`
	Signal    int           `json:"signal,omitempty"`
	Ran       time.Duration `json:"ran,omitempty"`
	Message   string        `json:"message,omitempty"`
	Stop      *Stop         `json:"stop,omitempty"`
	PeakBytes int64         `json:"peakBytes,omitempty"`
	Printed   bool          `json:"printed,omitempty"`
	// NodeOutOfMemory says of OverMemory that the container was within its own limit.
	NodeOutOfMemory bool `json:"nodeOutOfMemory,omitempty"`
	// LostTo is the length of each stream whose last bytes could not be stored, and 0 for the others.
	LostTo [output.Streams]int64 `json:"lostTo,omitzero"`
}

// Reply answers a Call.
type Reply struct {
	Number  uint64
	Failure *Failure
	// These answer Measure.
	Goroutines int
	HeapBytes  uint64
	Survey     *diskuse.Survey
}

// Failure is why something could not be done: BadLaunch or NodeFault.
type Failure struct {
	Cause   Cause
	Code    int
	Message string
}

func (f *Failure) Error() string { return f.Message }

// AsFailure suspects the node for any error that isn't already a Failure.
func AsFailure(err error) *Failure {
	if err == nil {
		return nil
	}
	failure := &Failure{Cause: NodeFault, Message: err.Error()}
	if inner, ok := errors.AsType[*Failure](err); ok {
		failure.Cause, failure.Code = inner.Cause, inner.Code
	}
	// It may quote an argument of a megabyte, and the cause comes last.
	if text, half := failure.Message, 400; len(text) > 2*half {
		failure.Message = text[:half] + "..." + text[len(text)-half:]
	}
	return failure
}

const socketName = "keeper.sock"

// atSocket gives use an address of dir's socket that fits in the 108 bytes allowed, however long dir is.
func atSocket[T any](dir string, use func(*net.UnixAddr) (T, error)) (T, error) {
	file, err := os.Open(dir)
	if err != nil {
		var none T
		return none, err
	}
	defer func() { _ = file.Close() }()
	return use(&net.UnixAddr{Net: "unix", Name: "/proc/self/fd/" + strconv.Itoa(int(file.Fd())) + "/" + socketName})
}
