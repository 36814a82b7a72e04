package e2e

import (
	"encoding/json"
	"fmt"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/bobbin/bobbin/test/cluster"
	"github.com/bobbin/bobbin/test/docs"
	"github.com/bobbin/bobbin/test/must"
)

// `bobbin ui` and `prometheus` don't end, and have tests of their own.
func TestTheCommandsOfTheMonitoringAndAPIPagesRun(t *testing.T) {
	t.Parallel()
	if _, err := exec.LookPath("curl"); err != nil {
		t.Skip("skipped, as curl is not on the PATH")
	}
	c, dir := cluster.Start(t, "--nodes", "1"), t.TempDir()
	id, pages := c.Must("run", "--", "sh", "-c", "echo famous last words >&2").ApplicationID(), openSite(t, c.Shell)
	var node struct{ Endpoint struct{ AgentAddress string } }
	must.Succeed(t, json.Unmarshal([]byte(pages.get("/api/v1/nodes/node-1")), &node))
	putFile(t, dir, "ca.pem", c.Client().Profile.CA)
	here := strings.NewReplacer(
		"manager-1:7440", c.Client().Profile.Managers[0],
		" ID", " "+id, "https://manager-1:7443", pages.base, "::worker-7:", "::"+node.Endpoint.AgentAddress, "prometheus --config.file", "test -s",
		"eventlog_v2_$ID/events_*", cluster.Root("internal/spark/sparklog/testdata/spark-4.1.jsonl"), "zstdcat", "cat")
	script := fmt.Sprintf("PATH=%q:$PATH BOBBIN_PROFILE=%q TOKEN=%q ID=%s no_proxy='*'\nexport BOBBIN_PROFILE no_proxy\n",
		filepath.Dir(cluster.Binary(t)), c.Profile, pages.token, id)
	for _, block := range append(docs.Blocks(t, "docs/monitoring.md", "sh"), docs.Blocks(t, "docs/api.md", "sh")...) {
		if !strings.HasPrefix(block, "bobbin ui") {
			script += here.Replace(block)
		}
	}
	shell := exec.CommandContext(t.Context(), "sh", "-ec", script)
	shell.Dir = dir
	wantText(t, cluster.Launch(t, shell).Wait().Expect(0).Stdout, "famous last words", "ok\n", "CORE-HOURS", `"applications"`, `"SKEW"`)
}
