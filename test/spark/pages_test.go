package spark_test

import (
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/bobbin/bobbin/test/cluster"
)

func TestSparkHasStagesFindingsAndItsOwnUI(t *testing.T) {
	needSpark(t)
	for _, mode := range []string{"client", "cluster"} {
		t.Run(mode, func(t *testing.T) {
			c, dir := cluster.Start(t, "--nodes", "1"), t.TempDir()
			job := cluster.Launch(t, c.WithEnv("spark-submit", "--deploy-mode="+mode, "--num-executors=1", "--executor-memory=512m",
				testdata("skewed.py"), filepath.Join(dir, "stop")))
			id := newest(c.Shell).ID
			page, visit := c.Browse(id)
			cluster.Eventually(t, "the skew shows while the application runs", func() bool {
				stages, _ := visit(page + "/stages")
				if job.Ended() {
					t.Fatal(job.SoFar())
				}
				return strings.Contains(stages, "Skew in stage 1")
			})

			ui, landed := visit(page + "/ui")
			wantText(t, ui, "Spark Jobs", "Completed Jobs")
			origin, _, _ := strings.Cut(landed, "/proxy/")
			style, _ := visit(origin + regexp.MustCompile(`/proxy/\w+/static/webui\.css`).FindString(ui))
			wantText(t, style, ".navbar")

			writeFile(t, dir, "stop", "")
			if result := job.Wait().Expect(0); strings.Contains(result.Stderr, "Exception") {
				t.Error(result)
			}
			wantText(t, c.Must("app", "why", id).Stdout, "Skew in stage 1. Task 0 read")
		})
	}
}
