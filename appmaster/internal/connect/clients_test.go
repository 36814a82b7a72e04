package connect

import (
	"fmt"
	"os"
	"os/exec"
	"sync/atomic"
	"testing"

	"google.golang.org/grpc"

	"github.com/bobbin/bobbin/proto/spark"
)

func interpreter(t *testing.T) string {
	t.Helper()
	python := os.Getenv("BOBBIN_TEST_PYTHON")
	if python == "" {
		t.Skip("BOBBIN_TEST_PYTHON names no Python with PySpark")
	}
	return python
}

func (s *served) script(args ...string) *exec.Cmd {
	script := exec.CommandContext(s.t.Context(), interpreter(s.t), args...)
	script.Env = append(os.Environ(), "SPARK_REMOTE=sc://"+s.Addr().String(), "TZ=UTC", "PYTHONWARNINGS=ignore")
	script.Stdout, script.Stderr = s.t.Output(), s.t.Output()
	return script
}

func TestAnswersAreSparks(t *testing.T) {
	t.Parallel()
	ok(t, serve(t, Config{}).script("testdata/examples.py").Run())
}

// cutting is a stream whose connection breaks as it is about to send a third batch.
type cutting struct {
	grpc.ServerStream
	batches int
	cut     func()
}

func (c *cutting) SendMsg(m any) error {
	if response, _ := m.(*spark.ExecutePlanResponse); response.GetBatch() != nil {
		if c.batches++; c.batches == 3 {
			c.cut()
		}
	}
	return c.ServerStream.SendMsg(m)
}

func TestALostConnectionChangesNoAnswerAndRepeatsNoWrite(t *testing.T) {
	t.Parallel()
	var (
		server       atomic.Pointer[served]
		writes, cuts atomic.Int32
	)
	cut := func() { server.Load().cut() }
	server.Store(serve(t, Config{Around: func(req *spark.ExecutePlanRequest, run func() error) error {
		if req.Plan.Command.GetWrite() != nil {
			if writes.Add(1) == 1 {
				cut() // while it runs
			} else {
				defer cut() // once it has committed
			}
		}
		return run()
	}}, grpc.ChainStreamInterceptor(func(server any, stream grpc.ServerStream, _ *grpc.StreamServerInfo, handle grpc.StreamHandler) error {
		return handle(server, &cutting{ServerStream: stream, cut: func() {
			if cuts.Add(1) <= 2 {
				cut()
			}
		}})
	})))
	ok(t, server.Load().script("testdata/reconnect.py", t.TempDir()).Run())
	if writes.Load() != 2 || cuts.Load() < 2 {
		t.Errorf("%d writes ran, and results were cut %d times", writes.Load(), cuts.Load())
	}
}

func TestCtrlCCancels(t *testing.T) {
	t.Parallel()
	interpreter(t)
	input, typed, err := os.Pipe()
	ok(t, err)
	defer input.Close()
	script := serve(t, Config{Around: func(req *spark.ExecutePlanRequest, run func() error) error {
		if len(req.Tags) > 0 {
			fmt.Fprintln(typed)
			defer typed.Close()
		}
		return run()
	}}).script("testdata/interrupt.py")
	script.Stdin = input
	ok(t, script.Run())
}
