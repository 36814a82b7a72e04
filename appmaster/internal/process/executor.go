package process

import (
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"os"
	"strings"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/bobbin/bobbin/appmaster/internal/executor"
	"github.com/bobbin/bobbin/appmaster/settings"
	"github.com/bobbin/bobbin/appmaster/task"
	pb "github.com/bobbin/bobbin/proto"
)

// executorVariable makes the program an executor. It holds a pb.ExecutorStart in base 64.
const executorVariable = "BOBBIN_EXECUTOR"

// IsExecutor is whether this process was started as one.
var _, IsExecutor = os.LookupEnv(executorVariable)

// RunExecutor works for the driver that started this process, until that dismisses it.
func RunExecutor(program task.Program) error {
	start := new(pb.ExecutorStart)
	encoded, err := base64.StdEncoding.DecodeString(os.Getenv(executorVariable))
	// It holds a token, which programs that a task starts have no use for.
	if err = errors.Join(err, proto.Unmarshal(encoded, start), os.Unsetenv(executorVariable)); err != nil {
		return fmt.Errorf("%s is set, and not by a driver; unset it: %w", executorVariable, err)
	}
	_, err = executor.Run(context.Background(), executor.Config{
		Start: start, Program: program, Node: os.Getenv("BOBBIN_NODE"), Host: os.Getenv("BOBBIN_HOST"),
		LocalDirs: strings.Split(os.Getenv("BOBBIN_LOCAL_DIRS"), ","), Scratch: os.Getenv("BOBBIN_SCRATCH"),
	})
	if errors.Is(err, executor.ErrUnreachable) {
		// One that started just as its job ended is about to be stopped, and shouldn't leave an error in a good job's logs.
		time.Sleep(500 * time.Millisecond)
		return fmt.Errorf("%w; use --deploy-mode cluster, or set %s and %s to an address that the nodes can reach",
			err, settings.DriverHost.Name, settings.DriverPort.Name)
	}
	return err
}
