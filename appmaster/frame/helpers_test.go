package frame_test

import (
	"os"
	"os/exec"
	"strings"
	"testing"

	"github.com/bobbin/bobbin/appmaster/frame"
)

type order struct {
	OrderID    int
	CustomerID *int32 `bobbin:"customer_id"`
	Status     string
	Amount     float64
}

func orders(s *frame.Session) *frame.DataFrame {
	return s.FromSlice([]order{
		{1, new(int32(10)), "paid", 20}, {2, new(int32(10)), "paid", 5.5}, {3, new(int32(11)), "open", 7},
		{4, new(int32(11)), "paid", 100}, {5, nil, "paid", 1}, {6, new(int32(13)), "open", 7},
	}, 3)
}

func customers(s *frame.Session) *frame.DataFrame {
	return s.FromSlice([]struct {
		ID   *int `bobbin:"customer_id"`
		Name string
	}{{new(10), "ann"}, {new(11), "bo"}, {new(12), "cy"}, {nil, "nobody"}})
}

// runPython returns what a script that uses the peers prints, or skips the test.
func runPython(t *testing.T, args ...string) string {
	t.Helper()
	python := os.Getenv("BOBBIN_TEST_PYTHON")
	if python == "" {
		t.Skip("set BOBBIN_TEST_PYTHON to a Python that has duckdb and pyspark")
	}
	var messages strings.Builder
	command := exec.CommandContext(t.Context(), python, args...)
	command.Env, command.Stderr = append(os.Environ(), "SPARK_LOCAL_IP=127.0.0.1", "PYTHONUTF8=1"), &messages
	output, err := command.Output()
	if err != nil {
		t.Fatalf("%v\n%s%s", err, output, &messages)
	}
	return string(output)
}
