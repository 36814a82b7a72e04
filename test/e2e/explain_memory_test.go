package e2e

import (
	"fmt"
	"testing"

	"github.com/bobbin/bobbin/test/cluster"
)

func TestExplainMemory(t *testing.T) {
	t.Parallel()
	shell := cluster.NewShell(t)
	for cores, want := range map[string]string{"2": "17.6 4.7 2.4", "4": "17.6 2.4 1.2", "8": "17.6 1.2 0.6"} {
		var v struct{ Container, TaskShare, TaskShareWithCache float64 }
		shell.JSON(&v, "explain-memory", "--executor-memory", "16g", "--executor-cores", cores)
		if got := fmt.Sprintf("%.1f %.1f %.1f", v.Container/(1<<30), v.TaskShare/(1<<30), v.TaskShareWithCache/(1<<30)); got != want {
			t.Errorf("with %s cores, the container and a task's shares are %s GiB, want %s", cores, got, want)
		}
	}
	shell.Run("explain-memory", "--executor-memory", "100m").Expect(2, "spark.executor.memory", "at least 450 MiB")
}
