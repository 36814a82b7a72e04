package python_test

import (
	"net"
	"os"
	"os/exec"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"google.golang.org/grpc"

	"github.com/bobbin/bobbin/appmaster/internal/connect"
	"github.com/bobbin/bobbin/appmaster/internal/driver"
	"github.com/bobbin/bobbin/appmaster/internal/engine/operator"
	"github.com/bobbin/bobbin/appmaster/internal/engine/python"
	"github.com/bobbin/bobbin/appmaster/internal/session"
	"github.com/bobbin/bobbin/appmaster/settings"
	"github.com/bobbin/bobbin/proto/spark"
)

// TestAnswersAreSparks runs testdata/cases.py, which says how its answers were got from Apache Spark.
func TestAnswersAreSparks(t *testing.T) {
	interpreter := python.UseInTest(t)
	t.Setenv("TZ", "America/New_York")
	local, err := driver.InProcess(operator.Program, map[string]string{settings.PySparkPython.Name: interpreter, "spark.task.maxFailures": "1"})
	if err != nil {
		t.Fatal(err)
	}
	defer local.Close()
	listener, err := new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	server, listening := connect.NewServer(session.On(local), connect.Config{}), grpc.NewServer(connect.ServerOptions()...)
	defer server.Close()
	defer listening.Stop()
	spark.RegisterSparkConnectServiceServer(listening, server)
	go listening.Serve(listener) //nolint:errcheck // The script would fail.

	script := exec.CommandContext(t.Context(), interpreter, "testdata/cases.py")
	script.Env, script.Stderr = append(os.Environ(), "SPARK_REMOTE=sc://"+listener.Addr().String()), os.Stderr
	got, err := script.Output()
	if err != nil {
		t.Fatal(err)
	}
	want, err := os.ReadFile("testdata/answers.txt")
	if err != nil {
		t.Fatal(err)
	}
	if diff := cmp.Diff(strings.Split(string(want), "\n"), strings.Split(string(got), "\n")); diff != "" {
		t.Errorf("- in Spark, + here:\n%s", diff)
	}
}
