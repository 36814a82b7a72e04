package e2e

import (
	"encoding/json"
	"fmt"
	"math"
	"net/http"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/bobbin/bobbin/internal/auth"
	"github.com/bobbin/bobbin/internal/storage/storagetest"
	pb "github.com/bobbin/bobbin/proto"
	"github.com/bobbin/bobbin/test/cluster"
	"github.com/bobbin/bobbin/test/must"
)

func readText(t *testing.T, path ...string) string {
	t.Helper()
	text, err := os.ReadFile(filepath.Join(path...))
	must.Succeed(t, err)
	return strings.TrimSpace(string(text))
}

func TestEveryDaemonCanBeProbedAndScraped(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	c := cluster.Start(t, "--nodes", "1", "--cores", "2", "--memory", "8g", "--set", "agent.health.scriptInterval=200ms",
		"--set", "agent.health.script="+putFile(t, dir, "health", "#!/bin/sh\n! [ -e "+dir+"/sick ]\n"))
	c.Must("admin", "node", "label", "node-1", "disk=ssd")
	c.Detach("run", "--tasks", "5", "--label", "disk=ssd", "--", "sleep", "600")
	c.Must("admin", "scrape-token", "--out", dir)
	c.Run("admin", "scrape-token", "--out", dir).Expect(2, "already")
	c.AddUser("sam").Run("admin", "scrape-token", "--out", t.TempDir()).Expect(2, "administrator")
	asUser := openSite(t, c.Shell)
	manager := asUser.withToken(readText(t, dir, "bobbin.token"))
	cluster.Eventually(t, "demand shows by label", func() bool {
		return strings.Contains(manager.get("/metrics"), `bobbin_demand_cores{labels="disk=ssd",queue="default"} 3`)
	})
	manager.want(http.StatusUnauthorized, http.MethodGet, "/api/v1/applications")
	wantRefusedByGRPC(t, c.Shell, manager.token)

	var groups []struct {
		Targets []string
		Labels  map[string]string
	}
	must.Succeed(t, json.Unmarshal([]byte(manager.get("/discovery")), &groups))
	daemons, scrapes := map[string]site{"rm": manager}, map[string]string{}
	for _, g := range groups {
		daemons[g.Labels["daemon"]] = site{t, "https://" + g.Targets[0], g.Labels["__param_token"], trusting(t, readText(t, dir, "bobbin-ca.pem"), auth.AnyNodeServer)}
	}
	for name, daemon := range daemons {
		open := daemon.withToken("")
		wantText(t, open.get("/healthz")+open.get("/readyz"), "ok\nok\n")
		open.want(http.StatusUnauthorized, http.MethodGet, "/metrics")
		daemon.withToken(asUser.token).want(http.StatusUnauthorized, http.MethodGet, "/metrics")
		scrapes[name] = open.get("/metrics?token=" + daemon.token)
	}
	wantText(t, scrapes["shuffle"], `bobbin_ready{check="disks"} 1`)
	wantText(t, scrapes["agent"], `bobbin_ready{check="keeper"} 1`, "bobbin_node_capacity_cores 2")

	rules := cluster.Root("deploy", "monitoring")
	for _, name := range regexp.MustCompile(`bobbin_[a-z_]+`).FindAllString(readText(t, rules, "alerts.yml")+readText(t, rules, "grafana.json"), -1) {
		wantText(t, scrapes["rm"]+scrapes["agent"], "# TYPE "+name+" ")
	}
	t.Run("promtool", func(t *testing.T) { checkWithPromtool(t, rules, filepath.Join(dir, "prometheus.yml"), scrapes) })

	c.Must("admin", "user", "revoke", "prometheus")
	manager.want(http.StatusUnauthorized, http.MethodGet, "/metrics")
	manager.want(http.StatusUnauthorized, http.MethodGet, "/discovery")
	putFile(t, dir, "sick", "")
	cluster.Eventually(t, "the agent is not ready", func() bool { return daemons["agent"].send(http.MethodGet, "/readyz", "").body == "not ready: node\n" })
	daemons["agent"].get("/healthz")
}

func TestPrometheusFindsAndScrapesEveryDaemonThroughAFailover(t *testing.T) {
	t.Parallel()
	if _, err := exec.LookPath("prometheus"); err != nil {
		t.Skip("skipped, as prometheus is not on the PATH")
	}
	c, dir := cluster.Start(t, "--managers", "3", "--nodes", "2"), t.TempDir()
	c.Must("admin", "scrape-token", "--out", dir)
	// Only the intervals differ from what the command wrote.
	config := putFile(t, dir, "prometheus.yml", strings.ReplaceAll(readText(t, dir, "prometheus.yml"), "30s", "1s")+"\nglobal: {scrape_interval: 1s}\n")
	address := "127.0.0.1:" + storagetest.FreePorts(t, 1)[0]
	cluster.Launch(t, exec.CommandContext(t.Context(), "prometheus", "--config.file", config,
		"--storage.tsdb.path", filepath.Join(dir, "data"), "--web.listen-address", address)).Await("ready to receive web requests")
	prometheus := site{t: t, base: "http://" + address, client: http.DefaultClient}
	await := func(query string) {
		t.Helper()
		cluster.Eventually(t, query, func() bool {
			return strings.Contains(prometheus.get("/api/v1/query?query="+url.QueryEscape(query)), `"value"`)
		})
	}
	const everyDaemon = `sum(up{job="bobbin-managers"}) == 3 and sum(up{daemon=~"agent|shuffle",node=~"node-[12]"}) == 4 and count(up) == 7`
	await(everyDaemon + ` and sum(bobbin_leader) == 1 and sum(bobbin_node_capacity_cores) == sum(bobbin_capacity_cores)`)
	var status struct {
		Leader string
		Epoch  int
	}
	c.JSON(&status, "admin", "status")
	c.Crash(status.Leader)
	await(fmt.Sprintf(`%s and sum(bobbin_leader) == 1 and max(bobbin_epoch) > %d`, everyDaemon, status.Epoch))
}

func checkWithPromtool(t *testing.T, rules, config string, scrapes map[string]string) {
	t.Helper()
	if _, err := exec.LookPath("promtool"); err != nil {
		t.Skip("skipped, as promtool is not on the PATH")
	}
	run := func(input string, args ...string) {
		promtool := exec.CommandContext(t.Context(), "promtool", args...)
		promtool.Dir, promtool.Stdin = rules, strings.NewReader(input)
		if said, err := promtool.CombinedOutput(); err != nil {
			t.Errorf("promtool %q: %v\n%s", args, err, said)
		}
	}
	for _, scrape := range scrapes {
		run(scrape, "check", "metrics")
	}
	run("", "check", "config", config)
	run("", "check", "rules", "alerts.yml")
	run("", "test", "rules", "alerts_test.yml")
	var dashboard struct {
		Panels []struct{ Targets []struct{ Expr string } }
	}
	must.Succeed(t, json.Unmarshal([]byte(readText(t, rules, "grafana.json")), &dashboard))
	asRules := "groups:\n- name: dashboard\n  rules:\n"
	for i, panel := range dashboard.Panels {
		for j, target := range panel.Targets {
			asRules += fmt.Sprintf("  - {record: 'panel:%d:%d', expr: %q}\n", i, j, target.Expr)
		}
	}
	run("", "check", "rules", putFile(t, t.TempDir(), "dashboard.yml", asRules))
}

func TestUsageOutlivesApplicationsAndManagers(t *testing.T) {
	t.Parallel()
	c := cluster.Start(t, "--nodes", "1", "--cores", "4", "--set", "rm.keepApplications=1")
	maria := c.AddUser("maria")
	var coreSeconds float64
	for range 3 {
		id := maria.Must("run", "--cores", "2", "--", "sleep", "0.2").ApplicationID()
		app, err := maria.Client().Applications.Get(t.Context(), &pb.ApplicationRef{Application: id})
		must.Succeed(t, err)
		coreSeconds += app.CoreSeconds
	}
	c.Crash("rm-1")
	type usage struct {
		User, Queue  string
		Applications int
		CoreHours    float64
	}
	var all []usage
	c.JSON(&all, "admin", "usage")
	if len(all) != 1 || all[0].User != "maria" || all[0].Applications != 3 || coreSeconds < 1.2 || math.Abs(3600*all[0].CoreHours-coreSeconds) > 1e-6 {
		t.Fatalf("got %+v, want %v core-seconds", all, coreSeconds)
	}
	c.Detach("run", "--", "sleep", "600")
	cluster.Eventually(t, "a running container counts", func() bool {
		c.JSON(&all, "admin", "usage", "--by", "queue")
		return len(all) == 1 && all[0].Applications == 4 && 3600*all[0].CoreHours > coreSeconds+0.01
	})
	if c.JSON(&all, "admin", "usage", "--to", "2020-01"); len(all) != 0 {
		t.Fatalf("got %+v long ago", all)
	}
	c.Run("admin", "usage", "--from", "1/2027").Expect(2, "2027-01")
}
